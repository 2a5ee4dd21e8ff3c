"""One quantity computed three ways, and the two errors between them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import gmpy2
import mpmath
import numpy as np

from twomeans_numeric.core.types import Number

FLOAT64_MIN_NORMAL = float(np.finfo(float).tiny)
FLOAT64_MAX = float(np.finfo(float).max)


def create_context(digits: int) -> mpmath.MPContext:
    """A private mpmath context."""
    ctx = mpmath.MPContext()
    ctx.dps = digits
    return ctx


def convert_to_mpf(value: Number, ctx: mpmath.MPContext) -> Number:
    """A number of any kind in an mpmath context."""
    if isinstance(value, Fraction):
        return ctx.mpf(value.numerator) / value.denominator
    if isinstance(value, gmpy2.mpfr):
        finite = gmpy2.is_finite(value)
        return ctx.mpf(tuple(map(int, value.as_mantissa_exp())) if finite else float(value))
    return ctx.mpf(value.item() if isinstance(value, np.generic | np.ndarray) else value)


def _compute_relative_error(
    value: Number, expected: Number, scale: Number, ctx: mpmath.MPContext
) -> Number:
    if value == expected:
        return ctx.zero
    ratio = abs(value - expected) / scale if scale else ctx.inf
    return ctx.inf if ctx.isnan(ratio) else ratio


@dataclass(frozen=True)
class Comparison:
    """Errors are relative to the expected value, or to ``scale`` where that is larger.

    Without ``reference`` only rounding is measured. Without more digits only the derivation is.
    """

    quantity: str
    actual: Sequence[Number]  # in float64, and with more digits
    reference: Number = None
    scale: Number = 0

    def compute_errors(self, ctx: mpmath.MPContext) -> dict[str, Number]:
        """The worst error of each kind. A NaN or a wrong shape counts as infinite."""

        def compute_max_error(
            results: Number, expected_values: Number, *, is_float64: bool = False
        ) -> Number:
            arrays = [
                np.asarray(values, object) for values in (results, expected_values, self.scale)
            ]
            if arrays[0].shape != arrays[1].shape:
                return ctx.inf
            errors = [ctx.zero]
            for values in np.broadcast(*arrays):
                value, expected, scale = (convert_to_mpf(value, ctx) for value in values)
                # A correctly signed overflow or an underflow is no rounding error.
                if not (is_float64 and abs(expected) > FLOAT64_MAX and value == expected * ctx.inf):
                    scale = max(scale, abs(expected), FLOAT64_MIN_NORMAL * is_float64)
                    errors.append(_compute_relative_error(value, expected, scale, ctx))
            return max(errors)

        float64_values, precise_values = self.actual
        if precise_values is None:
            return {"derivation": compute_max_error(float64_values, self.reference)}
        errors = {"rounding": compute_max_error(float64_values, precise_values, is_float64=True)}
        if self.reference is not None:
            errors["derivation"] = compute_max_error(precise_values, self.reference)
        return errors


@dataclass(frozen=True)
class Check:
    """Comparisons over a declared domain, and the tolerance of each kind of error.

    In place of a result that does not exist, ``compare`` yields the reason.
    """

    subject: str
    domain: str
    compare: Callable[[], Iterable[Comparison | ValueError]]
    rounding_budget: float
    required_digits: int
    is_expensive: bool = False  # worth starting a worker process for
