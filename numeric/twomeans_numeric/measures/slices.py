"""Integrals over slabs on a line, of integrands that are polynomials across the axis.

Each hyperplane then needs only one or two nodes, which follow from its moments.
"""

import numpy as np

from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.quadrature import (
    Points,
    RadialInterval,
    build_radial_panels,
    integrate_panels,
)
from twomeans_numeric.core.types import Array, IndexArray, Number
from twomeans_numeric.measures.base import Integrand, Nodes
from twomeans_numeric.measures.regions import Regions
from twomeans_numeric.measures.spherical_group import SphericalGroup

# Of an integrand: in all coordinates for ``integrate_polynomial``, else in the transverse ones.
MAX_DEGREE = 5
# Groups farther than this many spreads from the origin get panels that narrow towards it.
MAX_UNGRADED_DISTANCE = 4
# So do groups whose log density falls by more than this for each spread there.
MAX_UNGRADED_SLOPE = 8


def _compute_weighted_entries(integrand: Integrand, nodes: Nodes, weight: Array) -> Array:
    return np.array([entry * weight for entry in integrand.list_entries(nodes)])


def integrate_polynomial(
    group: SphericalGroup, centers: Array, region: IndexArray, integrand: Integrand
) -> Array:
    """Integrate a polynomial over the whole space, under a group at each of ``centers``.

    The rule is a Gauss-Radau rule in the squared radius, times one in the cosine to the axis.
    """
    precision, p, degree = group.precision, group.p, integrand.degree.total
    one = precision.to_number(1)
    second = group.compute_moment(2) if degree > 1 else one
    square = group.compute_moment(4) / second if degree > 3 else second
    cosine_square = one * 3 / (p + 2)
    axial = precision.fn.sqrt(square * cosine_square) * np.array([0, 0, -1, 1])
    transverse = square * np.array([0, 1, 1 - cosine_square, 1 - cosine_square]) / max(p - 1, 1)
    shell, pole = second / square, 1 / (2 * p * cosine_square)
    weights = np.array([1 - shell, shell * (1 - 2 * pole), shell * pole, shell * pole])
    nodes = Nodes(precision, region[:, None], [centers[:, None] + axial], transverse)
    values = _compute_weighted_entries(integrand, nodes, np.tile(weights, (len(centers), 1)))
    return np.asarray(values.sum(axis=-1))


class SliceIntegrator:
    """Keeps the hyperplanes' moments, since Newton's method asks for the same ones again."""

    def __init__(self, group: SphericalGroup) -> None:
        self.group = group
        # The asymptotics will need the first moment, which costs little beside the density.
        self._min_order = int(group.p > 1 and not group.family.get_tail_index(group.p) <= 2)
        self._moments: dict[int, dict[Number, Array]] = {}

    def _get_moments(self, z: Array, order: int) -> Array:
        known, requested = self._moments.setdefault(order, {}), z.ravel().tolist()
        if missing := [point for point in dict.fromkeys(requested) if point not in known]:
            moments = self.group.compute_slice_moments(np.array(missing, z.dtype), order)
            known.update(zip(missing, moments.T, strict=True))
        return np.array([known[point] for point in requested]).T.reshape(-1, *z.shape)

    def _build_transverse_rule(self, z: Array, degree: float) -> list[tuple[Array, Array]]:
        """Return mean squares and their weights, exact to ``degree`` on each hyperplane."""
        order, tiny = int(degree) // 2 if self.group.p > 1 else 0, self.group.precision.tiny
        moments = self._get_moments(z, max(order, self._min_order))[: order + 1]
        if not order:
            return [(z * 0, moments[0])]
        node = moments[-1] / (moments[-2] + tiny)
        if order == 1:
            return [(node, moments[0])]
        weight = moments[1] / (node + tiny)
        return [(z * 0, moments[0] - weight), (node, weight)]

    def integrate_slabs(
        self, centers: Array, region: IndexArray, regions: Regions, integrand: Integrand
    ) -> Array:
        """Integrate over each ``region``, under a group at the matching one of ``centers``."""
        group, precision = self.group, self.group.precision
        left, right = regions.tabulate_sides(regions.facets.distance)[:, region]
        spread = precision.to_number(group.profile.spread)
        intervals, farthest = [], abs(centers).max()
        slope = abs(group.compute_gradient(farthest, farthest**2)[0][0]) if farthest else 0
        is_steep = bool(slope * spread > MAX_UNGRADED_SLOPE)
        # Both sides of a group's centre have the same breaks, and so share their hyperplanes.
        lows, highs = -left - centers, right - centers
        for center, low, high in zip(centers, lows, highs, strict=True):
            breaks = [spread, *group.breakpoints[:1], abs(center)]
            singularities = [*group.kinks, *[0] * group.profile.has_cusp]
            singularities += [abs(center)] * bool(
                is_steep or abs(center) > MAX_UNGRADED_DISTANCE * spread
            )
            for start, end in ((-high, -low), (low, high)):
                ends = [point for point in (start, end) if point < np.inf]
                singular = singularities + ends * regions.has_singular_facets
                intervals.append(RadialInterval(breaks, end, singular, (), max(start, 0)))
        if not any(interval.start < interval.end for interval in intervals):
            # Rounding has left the slabs without width.
            probe = Nodes(precision, region, [centers], centers * 0, (centers, centers))
            return np.full((len(integrand.list_entries(probe)), len(centers)), spread * 0)
        # The largest values at the edge of the density's range of exponents.
        edge_values: list[Array] = []
        # An entry may cancel across the axis to rounding noise, so errors count against its parts.
        part_sizes: list[Array] = []

        def compute_integrand(points: Points) -> Array:
            pair, is_right = np.divmod(points.owner[:, None], 2)
            sign = 2 * is_right - 1
            axial = (centers[pair] + sign * points.anchor) + sign * points.step
            rule = self._build_transverse_rule(points.position, integrand.degree.transverse)
            distances = None
            if regions.has_singular_facets:
                anchor, step = sign * points.anchor, sign * points.step
                distances = (anchor - lows[pair]) + step, (highs[pair] - anchor) - step
            weighted = [
                (Nodes(precision, region[pair], [axial], square, distances), mass * points.jacobian)
                for square, mass in rule
            ]
            # Where no mass is left, an overflow of the integrand counts as zero.
            values, *others = (
                np.where(rule[-1][1] != 0, _compute_weighted_entries(integrand, *part), 0)
                for part in weighted
            )
            if not part_sizes and group.p > 1 and integrand.degree.transverse >= 2:
                nodes = Nodes(precision, region[pair], [axial], axial * 0, distances)
                part = (
                    values
                    if others
                    else _compute_weighted_entries(integrand, nodes, weighted[0][1])
                )
                sizes = np.where(rule[-1][1] != 0, abs(part), 0)
                part_sizes.append(sizes.mean(axis=2).sum(axis=1, keepdims=True) / 4)
            values = sum(others, values)
            if (is_at_edge := rule[-1][1] < precision.tiny).any():
                edge_values.append(abs(values[:, is_at_edge]).max(axis=1))
            return values

        def get_error_scale(norms: Array) -> Array:
            return np.broadcast_to(sum(part_sizes, norms.sum(axis=1, keepdims=True)), norms.shape)

        panels = build_radial_panels(precision, intervals)
        if is_steep:
            # A steep rule's integrands vanish on the first panel towards it, and peak further in.
            panels = panels.append_successors(2)
        values = integrate_panels(
            precision, compute_integrand, panels, len(intervals), get_error_scale
        )
        if edge_values and (np.max(edge_values) > precision.eps * abs(values).max()):
            raise PrecisionError(
                f"an integral is infinite, or has its mass where the density underflows at "
                f"{precision.digits} digits"
            )
        return np.asarray(values[:, ::2] + values[:, 1::2])
