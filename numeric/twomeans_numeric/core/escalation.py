"""Repeating a computation at rising precisions, until its result has the promised digits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.precision import FLOAT64, Precision
from twomeans_numeric.core.quadrature import NODE_BUDGET, NodeBudget
from twomeans_numeric.core.types import Array, Number
lazy from twomeans_numeric.core import extended, multiprecision

# In a schedule, in the place of a number of digits.
USE_FLOAT64, USE_EXTENDED = 0, -1
# The most work for one result, in multiple-precision nodes: a few seconds for a float64 result, and
# a few minutes for each working precision with digits.
MAX_FALLBACK_NODES, MAX_NODES_PER_DIGIT = 150_000, 150_000


@dataclass(frozen=True)
class PrecisionSchedule:
    """The working precisions of one problem.

    Attributes
    ----------
    digits : int or None
        The digits on which two working precisions must agree. With None the result is float64,
        from the first working precision that raises no ``PrecisionError``.
    working_digits : sequence of int
    unbounded_exponent : bool
        Whether to compute on mpmath, which is slower than MPFR but cannot underflow.
    relative_floor : float
        An entry below this fraction of the largest has its digits counted from that size.
    zero_digits : int or None
        An entry that cancels to this many digits of the result's scale is zero.
    """

    digits: int | None
    working_digits: Sequence[int]
    unbounded_exponent: bool = False
    relative_floor: float = 0
    zero_digits: int | None = None

    def get_precision(self, working_digits: int) -> Precision:
        if working_digits == USE_FLOAT64:
            return FLOAT64
        if working_digits == USE_EXTENDED:
            return extended.EXTENDED
        if self.unbounded_exponent:
            return multiprecision.get_mpmath_precision(working_digits)
        return multiprecision.get_mpfr_precision(working_digits)


FLOAT64_ONLY = PrecisionSchedule(None, (USE_FLOAT64,))


def _merge_results(
    schedule: PrecisionSchedule, previous: Array, current: Array, zero_bound: Number
) -> Array | None:
    """Return ``current``, with its zeros made exact, if the two agree on the digits."""
    # A few digits could agree by chance.
    factor = 10 ** max((schedule.digits or 0) + 1, 16)
    magnitude = abs(current)
    floor = schedule.relative_floor and schedule.relative_floor * magnitude.max(initial=0)
    agrees = np.array(
        [
            a == b or abs(a - b) * factor <= max(size, floor)
            for a, b, size in zip(previous, current, magnitude, strict=True)
        ],
        bool,
    )
    is_zero = (magnitude * factor < floor) | (~agrees & (magnitude <= zero_bound))
    if not (agrees | is_zero).all():
        return None
    return np.where(is_zero, multiprecision.convert_to_mpf(0), current)


def evaluate_to_precision(
    compute: Callable[[Precision], Number],
    schedule: PrecisionSchedule,
    name: str,
    scale: Number = 0,
) -> Number:
    """Return the number or array that ``compute`` gives, as float64 or as ``mpmath.mpf``.

    ``scale`` is the size of the result's terms, and ``name`` is for the error message.
    """
    previous, cause = None, "its terms cancel"
    budget = NodeBudget(MAX_FALLBACK_NODES, "; with the argument digits, the limit is higher")
    for working_digits in schedule.working_digits:
        precision = schedule.get_precision(working_digits)
        if schedule.digits is not None:
            budget = NodeBudget(MAX_NODES_PER_DIGIT * precision.digits)
        try:
            with precision.activate(), NODE_BUDGET.set(budget):
                value = np.asarray(compute(precision))
                if (value != value).any():
                    raise PrecisionError(f"a term overflows at {precision.digits} digits")
                if schedule.digits is None:
                    return value.astype(float, copy=False)[()]
        except PrecisionError as error:
            previous, cause = None, str(error)
            continue
        current, zero_bound = multiprecision.convert_to_mpf(value.ravel()), -1
        if schedule.zero_digits is not None and working_digits > schedule.zero_digits:
            with precision.activate():
                bound = precision.to_number(scale) / 10**schedule.zero_digits
            zero_bound = multiprecision.convert_to_mpf(bound)
        if previous is not None:
            merged = _merge_results(schedule, previous, current, zero_bound)
            if merged is not None:
                return merged.reshape(value.shape)[()]
        previous = current
    target = f" to {schedule.digits} digits" if schedule.digits else ""
    raise PrecisionError(
        f"cannot give {name}{' in float64' if schedule is FLOAT64_ONLY else target}: {cause}"
    )
