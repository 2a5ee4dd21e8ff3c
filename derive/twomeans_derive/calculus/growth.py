"""How fast an integrand grows, which decides the moments that it needs."""

from collections.abc import Callable, Collection, Mapping, Sequence

import sympy as sp

from twomeans_derive.errors import FormulaError

_BOUNDED_FUNCTIONS = {"expit", "tanh", "sech", "erf", "erfc", "atan", "sin", "cos", "sign", "log"}
_PIECEWISE_LINEAR = {"logaddexp", "Abs", "Choice", "Piecewise", "ExprCondPair"}
_EVALUATION_DIGITS = 60
_DEFINITIONS: dict[str, Callable[..., sp.Expr]] = {
    "expit": lambda a: 1 / (1 + sp.exp(-a)),
    "logaddexp": lambda a, b: max(a, b) + sp.log(1 + sp.exp(-abs(a - b))),
}
# Growth is measured between these distances from the origin, along these directions.
_NEAR, _FAR = 10**8, 10**16
_DIRECTIONS = ((1, 0), (0, 1), (-1, 0), (0, -1), (3, 2), (-2, 3), (-3, -2), (2, -3))
# The parser's limits allow no larger power.
_MAX_POWER = 10**4


def bound_growth_order(expression: sp.Expr, variables: Collection[sp.Symbol]) -> sp.Expr:
    """Return a power of the variables that bounds ``expression`` up to logarithms, or infinity."""
    if not expression.has(*variables):
        return sp.S.Zero
    if expression.is_Symbol:
        return sp.S.One
    orders = [bound_growth_order(argument, variables) for argument in expression.args]
    if expression.is_Mul:
        return sp.Add(*orders)
    if expression.is_Pow and expression.exp.is_number:
        return orders[0] * expression.exp if expression.exp > 0 else sp.S.Zero
    name = expression.func.__name__
    if name in _BOUNDED_FUNCTIONS:
        return sp.S.Zero
    return sp.Max(*orders) if expression.is_Add or name in _PIECEWISE_LINEAR else sp.oo


def get_polynomial_degree(
    expressions: Collection[sp.Expr], variables: Collection[sp.Symbol]
) -> int | None:
    """Return a bound on the total degree, or None unless all are polynomials in the variables."""
    if not all(expression.is_polynomial(*variables) for expression in expressions):
        return None
    return int(max((bound_growth_order(item, variables) for item in expressions), default=0))


def require_simple_growth(expression: sp.Expr, variables: Collection[sp.Symbol]) -> None:
    """Refuse a function of an exponential, whose value far out would take too long to compute."""
    for node in expression.atoms(sp.Function, sp.Pow):
        argument = node.exp if node.is_Pow else node.args[0]
        is_safe = node.func.__name__ in {"log", "atan", "asinh", *_PIECEWISE_LINEAR}
        if not is_safe and bound_growth_order(argument, variables) is sp.oo:
            raise FormulaError("it nests exponentials, and the limit is one level")


def evaluate_at_point(expression: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """Return the value in many digits and with an unlimited exponent, or NaN if it is not real."""
    results = {symbol: sp.N(value, _EVALUATION_DIGITS) for symbol, value in values.items()}

    def evaluate_node(node: sp.Basic) -> sp.Basic:
        if node not in results:
            function = _DEFINITIONS.get(node.func.__name__, node.func)
            results[node] = function(*map(evaluate_node, node.args)) if node.args else node
        return results[node]

    try:
        value = evaluate_node(expression).evalf(_EVALUATION_DIGITS)
    except TypeError, ZeroDivisionError:
        return sp.nan
    return value if value.is_real else sp.nan


def measure_growth(
    expressions: Sequence[sp.Expr],
    levels: Sequence[sp.Expr],
    point: Sequence[sp.Symbol],
    values: Mapping[sp.Symbol, sp.Expr],
) -> list[tuple[sp.Expr, sp.Expr]]:
    """Return (a, b) for each expression that grows like exp(r**a) or r**b where levels are < 0.

    Both are rounded down to quarters, and are measured along a few rays. So they are lower bounds,
    and quadrature reports any divergence that they miss.
    """

    def round_down(order: sp.Expr) -> sp.Expr:
        return sp.floor(4 * order / sp.log(_FAR // _NEAR).evalf() + sp.S.One / 3) / 4

    orders = [(sp.S.Zero, sp.S.Zero)] * len(expressions)
    for first, second in _DIRECTIONS:
        near, far = (
            {**values, **dict(zip(point, (r * first, r * second, r * second), strict=True))}
            for r in (_NEAR, _FAR)
        )
        if not all(evaluate_at_point(level, far).is_negative for level in levels):
            continue
        for index, expression in enumerate(expressions):
            sizes = [abs(evaluate_at_point(expression, at)) for at in (near, far)]
            if all(size.is_positive for size in sizes):
                low, high = (sp.log(size).evalf() for size in sizes)
                is_exponential = low > 1 and high - low > 20 * _MAX_POWER
                order = (
                    (round_down(sp.log(high / low)), 0)
                    if is_exponential
                    else (0, round_down(max(high - low, 0)))
                )
                orders[index] = max(orders[index], order)
    return orders
