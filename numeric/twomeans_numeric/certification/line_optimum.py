"""The global optimum of 2-means for a symmetric mixture of normal distributions on the line.

Any two centres split the line at their midpoint c. Their objective is at least the variance within
the two half-lines, with equality only if they are the half-lines' means. That variance is
E X² - B(c), where B is the variance between the half-lines. So the optimal pairs are exactly the
means at the global maxima of B, and a search over c covers both centres.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from flint import arb, arb_series

from twomeans_generated import gaussian
from twomeans_numeric.certification.balls import (
    bind_to_balls,
    convert_to_ball,
    enclose_interval,
    use_bits,
)
from twomeans_numeric.certification.isolation import Box, isolate_roots, refine_root
from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.types import Number


class ScaleComponent(NamedTuple):
    """A normal component of each group, about the group's centre."""

    weight: Fraction
    scale: Fraction


class LineOptimum(NamedTuple):
    """Enclosures for the optimal pair with a cut-off of at least 0. Only its mirror image ties."""

    is_symmetric: bool
    centers: tuple[arb, arb]
    objective: arb
    symmetric_objective: arb
    error_rate: arb
    bayes_error_rate: arb


class _SymmetricMixture(NamedTuple):
    """Two groups of equal weight at ±``half_delta``."""

    half_delta: Fraction
    components: Sequence[ScaleComponent]

    def integrate_group(self, side: int, cutoff: Number) -> list[Number]:
        """Return the integrals of 1, x and x² over x > ``cutoff``, times the group's weight."""
        code, totals = bind_to_balls(gaussian), [arb(0)] * 3
        for component in self.components:
            weight, scale = map(convert_to_ball, component)
            mean, start = side * convert_to_ball(self.half_delta) / scale, cutoff / scale
            # The facet's outward normal is -1.
            mass, outflow = code.compute_tail(start - mean), -code.compute_density(start - mean)
            first = code.compute_first_moment(mean, mass, outflow)
            second = code.compute_second_moment(mean, mass, first, outflow * start, 1)
            moments = mass, first * scale, second * scale * scale
            totals = [a + b * weight / 2 for a, b in zip(totals, moments, strict=True)]
        return totals

    def integrate_above(self, cutoff: Number) -> list[Number]:
        left, right = (self.integrate_group(side, cutoff) for side in (-1, 1))
        return [a + b for a, b in zip(left, right, strict=True)]

    def compute_between_variance(self, cutoff: Number) -> Number:
        """The mean is 0, so the half-lines' first moments are opposite."""
        mass, first, _ = self.integrate_above(cutoff)
        return first * first / (mass * (1 - mass))

    def expand_slope(self, cutoff: arb_series) -> arb_series:
        longer = arb_series([cutoff[0], 1], prec=cutoff.prec + 1)
        variance: arb_series = self.compute_between_variance(longer)
        return variance.derivative()

    def bound_tail(self, cutoff: arb) -> arb:
        """Bound B on every larger cut-off, by the Cauchy-Schwarz inequality."""
        mass, _, second = self.integrate_above(cutoff)
        return arb(second / (1 - mass))

    def compute_error_rate(self, cutoff: arb) -> arb:
        """The right group's mass below a cut-off is the left group's above its mirror image."""
        return arb(self.integrate_group(-1, cutoff)[0] + self.integrate_group(-1, -cutoff)[0])


def certify_line_optimum(
    half_delta: Fraction, components: Sequence[ScaleComponent], digits: int
) -> LineOptimum:
    """Prove which pair of centres is optimal, to about ``digits`` digits after the point."""
    mixture, bits = _SymmetricMixture(half_delta, components), math.ceil(3.33 * digits) + 64
    with use_bits(bits):
        at_zero, end = mixture.compute_between_variance(arb(0)), 2
        while not mixture.bound_tail(arb(end)) < at_zero:
            end *= 2
    # B is even. Its stationary point 0 lies inside this box, and is no point of bisection.
    boxes = [
        refine_root(
            mixture.expand_slope, box, lambda b: (b.high - b.low) * 1000 * 10**digits < 1, bits
        )
        for box in isolate_roots(mixture.expand_slope, Box(Fraction(-1), Fraction(end)))
    ]
    with use_bits(bits):
        cutoffs = [enclose_interval(*box) for box in boxes if box.high >= 0]
        *others, cutoff = sorted(cutoffs, key=lambda c: float(mixture.compute_between_variance(c)))
        between = mixture.compute_between_variance(cutoff)
        if not all(mixture.compute_between_variance(other) < between for other in others):
            raise PrecisionError(f"two local optima tie to digits={digits}")
        mass, first, _ = mixture.integrate_above(cutoff)
        variance = 2 * mixture.integrate_above(arb(0))[2]
        return LineOptimum(
            cutoff.contains(0),
            (-first / (1 - mass), first / mass),
            variance - between,
            variance - at_zero,
            mixture.compute_error_rate(cutoff),
            mixture.compute_error_rate(arb(0)),
        )
