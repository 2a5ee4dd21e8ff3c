"""First-order bounds on the float64 rounding error of an expression, on a grid."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import sympy as sp
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]

UNIT_ROUNDOFF = 2.0**-53
_FLOAT64 = np.finfo(np.float64)
# By SymPy's name; every other function has the same name in NumPy.
_FUNCTIONS: dict[str, Callable[..., FloatArray]] = {
    "Abs": np.abs,
    "Pow": np.power,
    "Add": np.add,
    "Mul": np.multiply,
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "expit": lambda z: 1 / (1 + np.exp(-z)),
    "sech": lambda z: 1 / np.cosh(z),
    "Or": np.logical_or,
    "LessThan": np.less_equal,
    "StrictLessThan": np.less,
    "GreaterThan": np.greater_equal,
    "StrictGreaterThan": np.greater,
}


class RoundingModel:
    """Evaluates expressions in ``inputs``, which are exact, and the symbols of ``assignments``.

    Overflow and division by zero are expected, so the caller silences NumPy's warnings.
    """

    def __init__(
        self, inputs: Mapping[sp.Symbol, FloatArray], assignments: Mapping[sp.Symbol, sp.Expr]
    ) -> None:
        self._results = {symbol: (value, np.zeros_like(value)) for symbol, value in inputs.items()}
        self._assignments = assignments

    def evaluate_with_error(self, node: sp.Basic) -> tuple[FloatArray, FloatArray]:
        """The value, and a bound on its absolute error, which may be infinite or NaN."""
        if node not in self._results:
            self._results[node] = self._evaluate_node(self._assignments.get(node, node))
        return self._results[node]

    def _evaluate_node(self, node: sp.Basic) -> tuple[FloatArray, FloatArray]:
        if node in self._results or node in self._assignments:
            return self.evaluate_with_error(node)
        if node is sp.true:
            return np.array(True), np.array(0)
        if node.is_Atom:
            value = np.array(float(node) if node.is_extended_real else np.nan)
            return value, np.array(0 if node.is_Integer else UNIT_ROUNDOFF * abs(value))
        if isinstance(node, sp.Piecewise):
            conditions = [
                self.evaluate_with_error(piece.cond)[0].astype(bool) for piece in node.args
            ]
            values, errors = zip(
                *(self.evaluate_with_error(p.expr) for p in node.args), strict=True
            )
            return np.select(conditions, values), np.select(conditions, errors)
        name = node.func.__name__
        function = _FUNCTIONS.get(name) or getattr(np, name)
        values, errors = zip(*map(self.evaluate_with_error, node.args), strict=True)
        if node.is_Add or node.is_Mul:
            return _fold_operands(node.is_Add, values, errors)
        value = function(*values)
        if node.is_Relational or node.is_Boolean or name == "Abs":
            return value, errors[0]
        if node.is_Pow:
            base, exponent = values
            slopes = [exponent * base ** (exponent - 1), value * np.log(abs(base))]
        else:
            slopes = [self._evaluate_slope(node, index) for index in range(len(values))]
        error = sum(np.where(e == 0, 0, abs(s) * e) for s, e in zip(slopes, errors, strict=True))
        # An overflowed argument is at least the largest float, which bounds the error of 1/cosh(z).
        saturated = function(*(np.clip(v, -_FLOAT64.max, _FLOAT64.max) for v in values))
        error = np.where(np.isinf(values[0]), abs(saturated - value), error)
        return value, error + UNIT_ROUNDOFF * abs(value) + _FLOAT64.smallest_subnormal

    def _evaluate_slope(self, call: sp.Function, index: int) -> FloatArray:
        symbols = sp.symbols(f"z:{len(call.args)}")
        values = [self.evaluate_with_error(argument)[0] for argument in call.args]
        return _evaluate_value(
            call.func(*symbols).fdiff(index + 1), dict(zip(symbols, values, strict=True))
        )


def _evaluate_value(node: sp.Expr, inputs: Mapping[sp.Symbol, FloatArray]) -> FloatArray:
    if node.is_Atom:
        return inputs[node] if node.is_Symbol else np.array(float(node))
    function = _FUNCTIONS.get(node.func.__name__) or getattr(np, node.func.__name__)
    value, *others = (_evaluate_value(argument, inputs) for argument in node.args)
    for other in others:
        value = function(value, other)
    return value if others else function(value)


def _fold_operands(
    is_sum: bool, values: tuple[FloatArray, ...], errors: tuple[FloatArray, ...]
) -> tuple[FloatArray, FloatArray]:
    value, error = values[0], errors[0]
    for operand, operand_error in zip(values[1:], errors[1:], strict=True):
        if is_sum:
            value, error = value + operand, error + operand_error
        else:
            value, error = value * operand, error * abs(operand) + operand_error * abs(value)
        error = error + UNIT_ROUNDOFF * abs(value) + _FLOAT64.smallest_subnormal
    if is_sum and len(values) > 2:
        # The printer chooses the order of the terms.
        error = error + UNIT_ROUNDOFF * sum(map(abs, values))
    return value, error
