"""A penalty or generator as it was written, evaluated without the code generator."""

import operator
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property, reduce
from itertools import pairwise

import gmpy2
import mpmath
import numpy as np
import sympy as sp

from twomeans.verification.comparison import convert_to_mpf, create_context
from twomeans_derive.formulas.parser import Choice
from twomeans_numeric.reference import arithmetic
from twomeans_numeric.reference.arithmetic import Number

# A built-in's name, or a formula as text or as a SymPy expression.

# exp(z) needs as many bits of log 2 as z has before its point.
_MAX_ARGUMENT_BITS = 20_000
_OPERATORS: dict[type, Callable[[Number, Number], Number]] = {
    sp.Add: operator.add,
    sp.Mul: operator.mul,
    sp.Pow: operator.pow,
}


class _Branch(sp.Function):  # type: ignore[misc]
    """A ``Choice`` that is differentiated branch by branch."""

    def _eval_derivative(self, variable: sp.Symbol) -> sp.Expr:
        switch, negative, other = self.args
        return _Branch(switch, negative.diff(variable), other.diff(variable))


def _evaluate_expression(
    node: sp.Expr,
    points: Number,
    convert_number: Callable[[Fraction], Number],
    call_function: Callable[..., Number],
) -> Number:
    def evaluate_node(node: sp.Expr) -> Number:
        if node.is_Symbol:
            return points[node] if isinstance(points, dict) else points
        if node.is_Rational:
            return convert_number(Fraction(node.p, node.q))
        if node is sp.pi or node is sp.E:
            one = convert_number(Fraction(1))
            return call_function("exp", one) if node is sp.E else 4 * call_function("atan", one)
        if node.is_Pow and node.exp.is_Rational and node.exp.q <= 2:
            base = evaluate_node(node.base)  # far quicker than a general power
            return (call_function("sqrt", base) if node.exp.q == 2 else base) ** node.exp.p
        arguments = [evaluate_node(argument) for argument in node.args]
        if isinstance(node, _Branch):
            return np.where(arguments[0] < 0, *arguments[1:])[()]
        if binary_operator := _OPERATORS.get(node.func):
            return reduce(binary_operator, arguments)
        return call_function(node.func.__name__.lower(), *arguments)

    return evaluate_node(node)


def evaluate_formula(expression: sp.Expr, values: dict[sp.Symbol, Number], like: Number) -> Number:
    """An expression in several symbols, in the arithmetic of the reference's array ``like``."""
    return _evaluate_expression(
        expression.replace(Choice, _Branch),
        values,
        gmpy2.mpfr if arithmetic.is_multiprecision(like) else float,
        lambda name, z: arithmetic.get_elementary_function(name)(z),
    )


class Formula:
    """An expression in one variable. Calling it evaluates it on the reference's arrays."""

    def __init__(self, expression: sp.Expr, variable: sp.Symbol) -> None:
        self.expression, self.variable = expression.replace(Choice, _Branch), variable

    @cached_property
    def derivative(self) -> Formula:
        return Formula(self.expression.diff(self.variable), self.variable)

    def evaluate_at(self, point: Number) -> Number:
        """The value at an mpmath number, in that number's context."""
        ctx = point.context

        def call_function(name: str, argument: Number) -> Number:
            if ctx.mag(argument) > _MAX_ARGUMENT_BITS and name not in ("log", "sqrt"):
                return ctx.nan
            return getattr(ctx, name)(argument)

        return _evaluate_expression(
            self.expression, point, lambda value: convert_to_mpf(value, ctx), call_function
        )

    def __call__(self, points: Number) -> Number:
        convert_number = gmpy2.mpfr if arithmetic.is_multiprecision(points) else float
        values = _evaluate_expression(
            self.expression,
            points,
            convert_number,
            lambda name, z: arithmetic.get_elementary_function(name)(z),
        )
        values = values + 0 * points if np.ndim(values) == 0 else values
        # As written, sinh(x)/cosh(x) overflows far out. mpmath's exponents have no limit.
        if (is_nonfinite := (values != values) | (abs(values) == np.inf)).any():
            ctx = create_context(mpmath.libmp.prec_to_dps(gmpy2.get_context().precision) + 5)
            values[is_nonfinite] = [
                arithmetic.to_mpfr(self.evaluate_at(convert_to_mpf(z, ctx)))
                for z in points[is_nonfinite]
            ]
        return values

    def _select_branches(self, point: Number) -> sp.Expr:
        return self.expression.replace(
            _Branch,
            lambda switch, a, b: a if Formula(switch, self.variable).evaluate_at(point) < 0 else b,
        )

    def find_kinks(self, digits: int) -> list[Number]:
        """Where the formula changes branch, by a scan and bisection."""
        if not self.expression.has(_Branch):
            return []
        ctx = create_context(digits + 5)
        powers = np.union1d(np.arange(-41, 41, 0.25), np.arange(-3, 3, 1 / 64))
        grid = [ctx.mpf(10 ** (power + 0.003)) for power in powers]
        kinks: list[Number] = []
        for branch in self.expression.atoms(_Branch):
            switch = Formula(branch.args[0], self.variable)
            for (low, below), (high, above) in pairwise(
                (z, switch.evaluate_at(z) < 0) for z in grid
            ):
                while below != above and high - low > high * ctx.eps * 4:
                    middle = (low + high) / 2
                    low, high = (
                        (middle, high)
                        if (switch.evaluate_at(middle) < 0) == below
                        else (low, middle)
                    )
                if below != above and not any(ctx.almosteq(high, z, 1e-12, 0) for z in kinks):
                    kinks.append(high)
        return sorted(
            z
            for z in kinks
            if self._select_branches(z * (1 - 1e-12)) != self._select_branches(z * (1 + 1e-12))
        )
