"""Every root of an analytic function on an interval, each proved to be alone in its enclosure."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from flint import arb, arb_poly, arb_series

from twomeans_numeric.certification.balls import (
    SINGULARITY_ERRORS,
    convert_to_ball,
    enclose_interval,
    get_bounds,
    use_bits,
)
from twomeans_numeric.core.errors import PrecisionError

MIN_BITS = 32
# The most bits with which to decide a sign. They resolve exp(-Δ²/8) up to Δ = 50.
MAX_BITS = 512
MAX_BOX_COUNT = 2000
# A Taylor model gains a term for this many bits by which the function is smaller than 1.
BITS_PER_TERM = 3

type SeriesFunction = Callable[[arb_series], arb_series]


class Box(NamedTuple):
    low: Fraction
    high: Fraction

    @property
    def middle(self) -> Fraction:
        return (self.low + self.high) / 2


class IsolationError(PrecisionError):
    """The proof could not be completed near ``point``."""

    def __init__(self, cause: str, point: Fraction) -> None:
        super().__init__(cause, point)
        self.cause, self.point = cause, point


def _expand_function(function: SeriesFunction, box: Box, term_count: int, bits: int) -> list[arb]:
    """Return balls that hold the Taylor coefficients at every point of ``box``."""
    with use_bits(bits, term_count + 1):
        try:
            series = function(arb_series([enclose_interval(*box), 1], prec=term_count))
        except SINGULARITY_ERRORS:
            return [arb.nan()] * term_count
        # Past its length a series reads as 0, which would pass for a proof.
        return [series[k] if k < series.prec else arb.nan() for k in range(term_count)]


def _is_nonzero(ball: arb) -> bool:
    # A comparison is true only if it holds for every point of the ball.
    return ball > 0 or ball < 0


class _RootIsolator:
    def __init__(self, function: SeriesFunction) -> None:
        self.function = function
        self.evaluate_point = cache(self._evaluate_point)

    def _evaluate_point(self, point: Fraction) -> tuple[arb, int]:
        """Return a ball of the value that excludes 0, and the bits that this took."""
        bits = MIN_BITS
        while bits <= MAX_BITS:
            (value,) = _expand_function(self.function, Box(point, point), 1, bits)
            if value.is_finite() and value.rel_accuracy_bits() > 8 and _is_nonzero(value):
                return value, bits
            bits *= 2
        raise IsolationError(f"its sign is undecided at {MAX_BITS} bits", point)

    def _enclose_by_taylor_model(self, box: Box) -> tuple[arb, arb]:
        """Return the ranges of the function and its derivative, with Lagrange's remainder.

        Terms that cancel do so in the coefficients at the midpoint, which are narrow.
        """
        value, bits = self.evaluate_point(box.middle)
        lost_bits = -float(abs(value).log()) / math.log(2)
        degree = 2 + max(0, int(lost_bits / BITS_PER_TERM))
        head = _expand_function(self.function, Box(box.middle, box.middle), degree, bits)
        remainder = _expand_function(self.function, box, degree + 1, bits)[-1]
        with use_bits(bits):
            offset = enclose_interval(box.low - box.middle, box.high - box.middle)
            polynomial = arb_poly([*head, remainder])
            return polynomial(offset), polynomial.derivative()(offset)

    def count_roots(self, box: Box) -> int | None:
        """Return 0 or 1 if that is proved, and None if the box must be split."""
        # The rounding of the box's ends must be small against its width.
        bits = MIN_BITS + int(max(map(abs, box)) / (box.high - box.low)).bit_length()
        value, slope = _expand_function(self.function, box, 2, bits)
        if not (value.is_finite() and slope.is_finite()):
            return None
        if not (_is_nonzero(value) or _is_nonzero(slope)):
            value, slope = self._enclose_by_taylor_model(box)
        if _is_nonzero(value):
            return 0
        if not _is_nonzero(slope):
            return None
        first, last = (self.evaluate_point(end)[0] > 0 for end in box)
        return int(first != last)


def _split_box(box: Box) -> tuple[Box, Box]:
    """Bisect it, in the logarithm if it spans several octaves."""
    octave_count = int(box.high / box.low).bit_length() - 1 if box.low > 0 else 0
    middle = box.low * 2 ** (octave_count // 2) if octave_count >= 2 else box.middle
    return Box(box.low, middle), Box(middle, box.high)


def isolate_roots(function: SeriesFunction, interval: Box) -> list[Box]:
    """Return ascending boxes, each with exactly one root. The rest of ``interval`` has none.

    On each box the function is strictly monotonic. No root may lie at a point of bisection.
    """
    isolator, pending, roots = _RootIsolator(function), [interval], []
    # An undecided end would stop the proof in any case, but only after the rest is done.
    for end in interval:
        isolator.evaluate_point(end)
    for _ in range(MAX_BOX_COUNT):
        box = pending.pop()
        root_count = isolator.count_roots(box)
        if root_count is None:
            pending += reversed(_split_box(box))
        elif root_count:
            roots.append(box)
        if not pending:
            return roots
    raise IsolationError(f"it exceeds the limit of {MAX_BOX_COUNT:,} boxes", pending[-1].low)


def refine_root(
    function: SeriesFunction, box: Box, is_converged: Callable[[Box], bool], max_bits: int
) -> Box:
    """Shrink an isolating box by the interval Newton method, or by bisection where that is slow."""
    isolator, extra_bits = _RootIsolator(function), MIN_BITS
    while not is_converged(box):
        width = box.high - box.low
        known_bits = int(max(map(abs, box)) / width).bit_length()
        bits = min(2 * known_bits, max(max_bits, known_bits)) + extra_bits
        (value,) = _expand_function(function, Box(box.middle, box.middle), 1, bits)
        _, slope = _expand_function(function, box, 2, bits - known_bits)
        if _is_nonzero(slope) and value.is_finite():
            with use_bits(bits):
                low, high = get_bounds(convert_to_ball(box.middle) - value / slope)
            box = Box(max(low, box.low), min(high, box.high))
        if 2 * (box.high - box.low) > width:
            extra_bits += 8
            signs = [isolator.evaluate_point(point)[0] > 0 for point in (box.low, box.middle)]
            box = Box(box.middle, box.high) if signs[0] == signs[1] else Box(box.low, box.middle)
    return box
