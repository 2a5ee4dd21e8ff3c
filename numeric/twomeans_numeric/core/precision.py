"""The numbers that the engine computes with. Subclasses supply more digits."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from twomeans_numeric.core.types import Array, Number

# Of numpy.longdouble, where it is the x87 format. Elsewhere it is float64, or emulated and slow.
EXTENDED_DIGITS = 19
HAS_EXTENDED_PRECISION = np.finfo(np.longdouble).nmant == 63


def rebind_module(module: ModuleType, replacements: Mapping[str, Any]) -> SimpleNamespace:
    """A generated module's own code, with its imported names replaced."""
    scope = {**vars(module), **replacements}
    for name, item in vars(module).items():
        if isinstance(item, FunctionType) and item.__globals__ is vars(module):
            scope[name] = FunctionType(item.__code__, scope, name, item.__defaults__)
    return SimpleNamespace(**scope)


class Precision:
    """float64."""

    digits = 16
    is_multiple = False
    # Of an operation, in units of one in multiple precision.
    relative_cost = 0.005
    eps: Number = float(np.finfo(float).eps)
    # A size that counts as zero, and a log weight that is zero against any finite factor.
    tiny: Number = 1e-295
    min_log_weight = -1500
    pi: Number = np.pi
    dtype: Any = np.float64
    # Elementary functions of numbers and arrays, under NumPy's names.
    fn: Any = np

    def to_number(self, value: Any) -> Number:
        try:
            return np.float64(value)
        except OverflowError:
            return np.float64(np.inf if value > 0 else -np.inf)

    def to_array(self, values: Any) -> Array:
        return np.asarray(values, dtype=np.float64)

    def bind_module(self, module: ModuleType) -> Any:
        """The generated module, computing in these numbers."""
        return module

    @contextmanager
    def activate(self) -> Iterator[None]:
        """The block in which to compute. Results are checked, so NumPy need not warn."""
        with np.errstate(all="ignore"):
            yield

    def get_gauss_rule(self, order: int) -> tuple[Array, Array, Array]:
        """Gauss-Legendre nodes and weights on (0, 1), and the two last Legendre projections."""
        return _build_gauss_rule(self, order)


@cache
def _build_gauss_rule(precision: Precision, order: int) -> tuple[Array, Array, Array]:
    roots = precision.to_array(np.polynomial.legendre.leggauss(order)[0])
    for _ in range(1 + max(1, int(np.ceil(np.log2(precision.digits / 12))))):
        polynomials = [roots * 0 + 1, roots]
        for k in range(1, order):
            polynomials.append(
                ((2 * k + 1) * roots * polynomials[-1] - k * polynomials[-2]) / (k + 1)
            )
        slope = order * (roots * polynomials[-1] - polynomials[-2]) / (roots * roots - 1)
        roots = roots - polynomials[-1] / slope
    weights = 1 / ((1 - roots * roots) * slope * slope)
    projections = np.stack([weights * polynomials[-2], weights * polynomials[-3]], axis=1)
    return (roots + 1) / 2, weights, projections


FLOAT64 = Precision()
