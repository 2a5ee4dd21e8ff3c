"""The values of Δ at which ARCE equals 1, as enclosures between adjacent decimals."""

import math
from collections.abc import Iterator
from contextlib import suppress
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from functools import cache
from itertools import groupby, pairwise

import numpy as np
lazy from flint import arb_series
lazy from scipy import optimize

from twomeans_numeric.core import validation
from twomeans_numeric.core.errors import NONEXISTENCE_ERRORS, PrecisionError, UndefinedResultError
from twomeans_numeric.problems.curves import Curve
lazy from twomeans_numeric.certification import isolation
lazy from twomeans_numeric.certification.arce import expand_arce

# The scan of a curve without a closed form.
POINTS_PER_OCTAVE = 6
# A float64 ARCE is right to this many digits. Nearer to 1, its side of 1 is unknown.
FLOAT64_DIGITS = 9
# The extra digits of ARCE that decide its side of 1 at the ends of an enclosure.
GUARD_DIGITS = 6
MAX_SECANT_ITERATIONS = 12

type Enclosure = tuple[Fraction, Fraction]


def _round_outward(low: Fraction, high: Fraction, digits: int) -> Enclosure:
    """Return decimals of ``digits + 1`` digits, whose relative spacing is at most 10**-digits."""
    first, last = (
        Fraction(Context(digits + 1, rounding).divide(Decimal(end.numerator), end.denominator))
        for end, rounding in ((low, ROUND_FLOOR), (high, ROUND_CEILING))
    )
    return first, last


def _prove_crossings(curve: Curve, interval: Enclosure, digits: int) -> Iterator[Enclosure]:
    unit = 2 * curve.model.sigma

    def expand_excess(half_delta: arb_series) -> arb_series:
        return expand_arce(str(curve.method), curve.sampling, curve.model.p, half_delta) - 1

    def round_box(box: isolation.Box) -> Enclosure:
        return _round_outward(box.low * unit, box.high * unit, digits)

    def is_converged(box: isolation.Box) -> bool:
        low, high = round_box(box)
        return bool(
            (high - low) * 10**digits <= low and (box.high - box.low) * unit * 2 < high - low
        )

    bits = math.ceil((digits + 4) * math.log2(10))
    try:
        initial_box = isolation.Box(interval[0] / unit, interval[1] / unit)
        for box in isolation.isolate_roots(expand_excess, initial_box):
            low, high = round_box(isolation.refine_root(expand_excess, box, is_converged, bits))
            # The root is known to be alone only within its box.
            yield max(low, box.low * unit), min(high, box.high * unit)
    except isolation.IsolationError as error:
        raise PrecisionError(
            f"the proof for ARCE - 1 stops at delta = {float(error.point * unit):.4g}, where "
            f"{error.cause}; choose an interval that excludes this value"
        ) from None


class _CrossingScanner:
    """Finds sign changes of log ARCE on a grid. It proves nothing."""

    def __init__(self, curve: Curve) -> None:
        self.curve, self.errors = curve, list[ValueError]()
        self._ratios: dict[float, float] = {}

    def compute_log_ratio(self, delta: float) -> float:
        if delta not in self._ratios:
            self._ratios[delta] = self.curve.evaluate_float64(delta)
        return math.log(self._ratios[delta])

    def _try_log_ratio(self, delta: float) -> float:
        """NaN where ARCE does not exist."""
        try:
            return self.compute_log_ratio(delta)
        except NONEXISTENCE_ERRORS as error:
            self.errors.append(error)
            return math.nan
        except PrecisionError as error:
            raise PrecisionError(
                f"at delta = {delta:.4g}: {error}; choose an interval that excludes this value"
            ) from None

    def _find_turning_points(self, points: list[tuple[float, float]]) -> Iterator[float]:
        """Yield the extrema near 0, which may hide two crossings between grid points."""
        for (low, before), (_, value), (high, after) in zip(
            points, points[1:], points[2:], strict=False
        ):
            ratios = before / value, after / value
            if min(ratios) > 1 and max(ratios) > 2:
                yield optimize.minimize_scalar(
                    lambda delta, scale: self.compute_log_ratio(delta) / scale,
                    bounds=(low, high),
                    args=(value,),
                    options={"xatol": 1e-5 * low},
                ).x

    def _tabulate_decided(self, deltas: list[float]) -> list[tuple[float, float]]:
        points = ((delta, self.compute_log_ratio(delta)) for delta in sorted(deltas))
        return [point for point in points if abs(point[1]) > 10.0**-FLOAT64_DIGITS]

    def find_roots(self, low: float, high: float) -> Iterator[float]:
        point_count = 1 + math.ceil(POINTS_PER_OCTAVE * math.log2(high / low))
        grid = np.geomspace(low, high, max(point_count, 2)).tolist()
        # A whole curve is faster than its points, but fails if one of them does.
        with suppress(UndefinedResultError):
            self._ratios.update(zip(grid, self.curve.evaluate_float64(grid), strict=True))
        for is_missing, run in groupby(grid, lambda delta: math.isnan(self._try_log_ratio(delta))):
            if is_missing:
                continue
            deltas = list(run)
            deltas += self._find_turning_points(self._tabulate_decided(deltas))
            for (start, before), (end, after) in pairwise(self._tabulate_decided(deltas)):
                if before * after < 0:
                    yield optimize.brentq(self.compute_log_ratio, start, end, xtol=1e-13 * start)
        if len(self.errors) == len(grid):
            raise self.errors[0]
        if not self._tabulate_decided(list(self._ratios)):
            raise PrecisionError(
                f"ARCE equals 1 to {FLOAT64_DIGITS} digits throughout interval, so its crossings "
                "cannot be located"
            )

    def enclose_root(self, root: float, digits: int) -> Enclosure:
        """Refine a float64 root by the secant method, until ARCE - 1 changes sign in its cell."""

        @cache
        def compute_excess(delta: Fraction) -> Fraction:
            if digits <= FLOAT64_DIGITS:
                return Fraction(self.curve.evaluate_float64(float(delta))) - 1
            ratio = self.curve.evaluate_each(np.array(delta, object), digits + GUARD_DIGITS)
            return validation.parse_fraction("ARCE", ratio[()]) - 1

        step, delta = root * 1e-5, Fraction(root)
        rise = self.compute_log_ratio(root + step) - self.compute_log_ratio(root - step)
        slope = Fraction(rise / (2 * step))
        for _ in range(MAX_SECANT_ITERATIONS):
            change = compute_excess(delta) / slope
            estimate = _round_outward(delta - change, delta - change, digits + GUARD_DIGITS)[0]
            # The slope is right to at least GUARD_DIGITS, and so is the change.
            if abs(change) * 10 ** (digits + 2 - GUARD_DIGITS) < delta:
                neighbor = estimate * (1 + Fraction(1, 10 ** (digits + 2 * GUARD_DIGITS)))
                low, high = _round_outward(estimate, neighbor, digits)
                if compute_excess(low) * compute_excess(high) <= 0:
                    return low, high
            if estimate == delta:
                break
            slope = (compute_excess(estimate) - compute_excess(delta)) / (estimate - delta) or slope
            delta = estimate
        raise PrecisionError(f"the crossing near delta = {root:.9g} did not reach digits={digits}")


def enclose_crossings(curve: Curve, interval: Enclosure, digits: int) -> list[Enclosure]:
    """Return an enclosure of each Δ in ``interval`` at which the ratio ``curve`` equals 1.

    If the curve has a closed form, each provably holds exactly one root, and there is no other.
    """
    if curve.is_closed_form:
        return list(_prove_crossings(curve, interval, digits))
    scanner = _CrossingScanner(curve)
    return [
        scanner.enclose_root(root, digits) for root in scanner.find_roots(*map(float, interval))
    ]
