"""Reading a formula. The text is parsed into a syntax tree and never evaluated."""

import ast
import operator
import warnings
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial, reduce
from itertools import pairwise

import sympy as sp

from twomeans_derive.errors import FormulaError

MAX_LENGTH = 300
MAX_DEPTH = 20
MAX_EXPONENT = 100
MAX_EXPONENT_DENOMINATOR = 10_000
MAX_MAGNITUDE = 40  # constants lie within 1e-40 and 1e40
MAX_FRACTION_DIGITS = 100
_RANGE_MESSAGE = f"a constant lies outside the limits 1e-{MAX_MAGNITUDE} to 1e{MAX_MAGNITUDE}"

FUNCTIONS: dict[str, Callable[..., sp.Expr]] = {
    "sqrt": sp.sqrt,
    "exp": lambda z: _build_power(sp.E, z),
    "expm1": lambda z: _build_power(sp.E, z) - 1,
    "log": sp.log,
    "log1p": lambda z: sp.log(1 + z),
    "sin": sp.sin,
    "cos": sp.cos,
    "sinh": sp.sinh,
    "cosh": sp.cosh,
    "tanh": sp.tanh,
    "sech": lambda z: 1 / sp.cosh(z),
    "atan": sp.atan,
    "asinh": sp.asinh,
    "erf": sp.erf,
    "erfc": sp.erfc,
    "abs": lambda z: Choice(z, -z, z),
    "sign": lambda z: Choice(z, -1, 1),
    "heaviside": lambda z: Choice(z, 0, 1),
    "min": lambda a, b: Choice(a - b, a, b),
    "max": lambda a, b: Choice(a - b, b, a),
}
# As textbooks, NumPy and SymPy spell them.
_ALIASES = {
    "ln": "log",
    "arctan": "atan",
    "arcsinh": "asinh",
    "Abs": "abs",
    "Heaviside": "heaviside",
    "Min": "min",
    "Max": "max",
}
FUNCTIONS |= {alias: FUNCTIONS[name] for alias, name in _ALIASES.items()}
_VARIADIC = {"min", "max", "Min", "Max"}
# The sign that makes left - right negative where the comparison holds.
_SIGNS = {ast.Lt: 1, ast.LtE: 1, ast.Gt: -1, ast.GtE: -1}
_CONSTANTS = {"pi": sp.pi, "e": sp.E, "E": sp.E}
_TYPOGRAPHY = str.maketrans({"^": "**", "−": "-", "×": "*", "·": "*", "²": "**2", "³": "**3"})


class Choice(sp.Function):  # type: ignore[misc]
    """``Choice(switch, a, b)`` is a where the switch is negative, and b elsewhere."""

    @classmethod
    def eval(cls, switch: sp.Expr, negative: sp.Expr, other: sp.Expr) -> sp.Expr | None:
        return (negative if switch.evalf() < 0 else other) if switch.is_number else None


def _build_power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    # SymPy evaluates powers of integers at once, and turns exp(n*log(2)) into one.
    if base is not sp.E or exponent.has(sp.log) or exponent.is_number:
        _check_exponent(exponent)
    return base**exponent


def _check_exponent(exponent: sp.Expr) -> None:
    for number in exponent.atoms(sp.Rational):
        if abs(number) > MAX_EXPONENT:
            raise FormulaError(f"an exponent is too large: the limit is {MAX_EXPONENT}")
        if number.q > MAX_EXPONENT_DENOMINATOR:
            raise FormulaError(
                f"an exponent has the denominator {number.q:,}, and the limit is "
                f"{MAX_EXPONENT_DENOMINATOR:,}; use four decimals, or a fraction such as 4/3"
            )


_OPERATORS: dict[type, Callable[..., sp.Expr]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: _build_power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def _check_magnitude(value: sp.Expr) -> sp.Expr:
    """Reject a subexpression beyond the limits, before anything is built on it."""
    for power in value.atoms(sp.Pow):
        _check_exponent(power.exp)
    for number in value.atoms(sp.Rational):
        if number and not 1 <= abs(number) * 10**MAX_MAGNITUDE <= 10 ** (2 * MAX_MAGNITUDE):
            raise FormulaError(_RANGE_MESSAGE)
        if max(abs(number.p), number.q) > 10**MAX_FRACTION_DIGITS:
            raise FormulaError(
                f"a constant exceeds the limit of {MAX_FRACTION_DIGITS} digits in its numerator "
                "or denominator"
            )
    size = value.evalf() if value.is_number else sp.S.One
    if value.has(sp.zoo, sp.nan, sp.oo, -sp.oo, sp.I) or not size.is_real:
        raise FormulaError("part of it is not a finite real number")
    if size != 0 and not 10.0**-MAX_MAGNITUDE / 2 < abs(size) < 2 * 10.0**MAX_MAGNITUDE:
        raise FormulaError(_RANGE_MESSAGE)
    return value


def parse_formula(formula: str | sp.Expr, symbols: Sequence[sp.Symbol]) -> sp.Expr:
    """The expression in ``symbols`` that a string or a SymPy expression stands for."""
    text = formula if isinstance(formula, str) else format_expression(formula)
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"it has {len(text):,} characters, and the limit is {MAX_LENGTH}")
    text = " ".join(text.translate(_TYPOGRAPHY).split())
    try:
        if "#" in text:
            raise SyntaxError
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
    except SyntaxError, ValueError, MemoryError, RecursionError:
        raise FormulaError(
            "it is not a well-formed formula (write products with *, and decimals with a point)"
        ) from None
    return _TreeConverter(text, symbols).convert_node(tree, 0)


class _TreeConverter:
    """Converts the permitted nodes of Python's syntax tree to SymPy."""

    def __init__(self, text: str, symbols: Sequence[sp.Symbol]) -> None:
        self.text, self.symbols = text, {symbol.name: symbol for symbol in symbols}

    def convert_node(self, node: ast.expr, depth: int) -> sp.Expr:
        if depth > MAX_DEPTH:
            raise FormulaError(f"it exceeds the limit of {MAX_DEPTH} levels of nesting")
        return _check_magnitude(self._build_expression(node, depth))

    def _build_expression(self, node: ast.expr, depth: int) -> sp.Expr:
        convert_child = partial(self.convert_node, depth=depth + 1)
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                return _parse_literal(value, ast.get_source_segment(self.text, node) or "")
            case ast.Name(id=name) if name in self.symbols or name in _CONSTANTS:
                return (_CONSTANTS | self.symbols)[name]
            case ast.BinOp(op=op) if type(op) in _OPERATORS:
                # Python nests a + b + c to the left, but as written it is one level.
                operations = []
                while isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
                    operations.append((_OPERATORS[type(node.op)], node.right))
                    node = node.left
                result = convert_child(node)
                for operation, operand in reversed(operations):
                    result = _check_magnitude(operation(result, convert_child(operand)))
                return result
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](convert_child(operand))
            case ast.IfExp(test, body, other):
                # An else-if chain is one level too.
                alternative = self.convert_node(other, depth + (not isinstance(other, ast.IfExp)))
                return self._build_choice(test, convert_child(body), alternative, depth + 1)
            case ast.Call(ast.Name(id=name), arguments, []) if name in FUNCTIONS:
                if name in _VARIADIC and len(arguments) < 2:
                    raise FormulaError(f"{name} takes at least 2 arguments")
                if name not in _VARIADIC and len(arguments) != 1:
                    raise FormulaError(f"{name} takes 1 argument; got {len(arguments)}")
                values = map(convert_child, arguments)
                function = FUNCTIONS[name]
                return reduce(function, values) if name in _VARIADIC else function(*values)
            case ast.Name(id=name) | ast.Call(func=ast.Name(id=name)) if name not in FUNCTIONS:
                raise FormulaError(
                    f"unknown name {name!r}; a formula may use {', '.join(self.symbols)}, pi, e "
                    f"and the functions {', '.join(FUNCTIONS)}"
                )
        raise self._create_syntax_error(node)

    def _build_choice(
        self, test: ast.expr, if_true: sp.Expr, if_false: sp.Expr, depth: int
    ) -> sp.Expr:
        match test:
            case ast.Compare(left, operators, others) if {*map(type, operators)} <= {*_SIGNS}:
                operands = [self.convert_node(operand, depth) for operand in (left, *others)]
                for op, (a, b) in zip(operators, pairwise(operands), strict=True):
                    if_true = Choice(_SIGNS[type(op)] * (a - b), if_true, if_false)
                return if_true
            case ast.BoolOp(ast.And(), tests):
                for part in tests:
                    if_true = self._build_choice(part, if_true, if_false, depth)
                return if_true
            case ast.BoolOp(ast.Or(), tests):
                for part in tests:
                    if_false = self._build_choice(part, if_true, if_false, depth)
                return if_false
        raise self._create_syntax_error(test)

    def _create_syntax_error(self, node: ast.expr) -> FormulaError:
        return FormulaError(
            f"{ast.get_source_segment(self.text, node)!r} is not allowed; a formula holds numbers, "
            "+ - * / ^, function calls and 'a if x < c else b'"
        )


def _parse_literal(value: float, source: str) -> sp.Rational:
    if isinstance(value, int):
        return sp.Integer(value)
    if len(source.lower().partition("e")[2]) > 4:
        raise FormulaError(_RANGE_MESSAGE)
    return sp.Rational(*Decimal(source).as_integer_ratio())


class _FormulaPrinter(sp.StrPrinter):  # type: ignore[misc]
    """Writes a SymPy expression in the language of formulas, so that one parser guards both."""

    def _print_Float(self, number: sp.Float) -> str:
        return f"({sp.nsimplify(number, rational=True)})"

    def _print_Dummy(self, symbol: sp.Dummy) -> str:
        return str(symbol.name)

    def _print_And(self, condition: sp.And) -> str:
        return f"({self.stringify(condition.args, ' and ')})"

    def _print_Or(self, condition: sp.Or) -> str:
        return f"({self.stringify(condition.args, ' or ')})"

    def _print_Piecewise(self, pieces: sp.Piecewise) -> str:
        *first, (last, condition) = pieces.args
        if condition is not sp.true:
            raise FormulaError("the last condition of a Piecewise must be True")
        chain = "".join(f"{self._print(a)} if {self._print(test)} else " for a, test in first)
        return f"({chain}{self._print(last)})"


def format_expression(expression: object) -> str:
    if not isinstance(expression, sp.Expr):
        raise FormulaError("it must be a string or a SymPy expression")
    return str(_FormulaPrinter().doprint(expression))
