"""Standard normal groups on a line or in a plane, with closed forms for quadratic integrands.

A quadratic is fixed by its values on a small stencil about a group's mean, and the moments of a
polyhedron reduce to its facets. The stencil's weights follow from those moments.
"""

import math
from collections.abc import Sequence

import numpy as np

from twomeans_generated import gaussian, spherical
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.types import Array, IndexArray, Number
from twomeans_numeric.measures.axial import compute_two_center_determinant
from twomeans_numeric.measures.base import Integrand, Nodes, PopulationMeasure
from twomeans_numeric.measures.regions import Regions, build_voronoi_cells

# By dimension: the stencil's points, and the integer matrix that takes values there to twice the
# coefficients of 1, the coordinates, their squares and, in a plane, their product.
STENCILS = {
    0: (np.zeros((0, 1), int), np.array([[2]])),
    1: (np.array([[0, 1, -1]]), np.array([[2, 0, 0], [0, 1, -1], [-2, 1, 1]])),
    2: (
        np.array([[0, 1, -1, 0, 0, 1], [0, 0, 0, 1, -1, 1]]),
        np.array(
            [
                [2, 0, 0, 0, 0, 0],
                [0, 1, -1, 0, 0, 0],
                [0, 0, 0, 1, -1, 0],
                [-2, 1, 1, 0, 0, 0],
                [-2, 0, 0, 1, 1, 0],
                [2, -2, 0, -2, 0, 2],
            ]
        ),
    ),
}


class NormalGroups(PopulationMeasure):
    """Groups with the covariance I. ``fallback`` integrates what has no closed form."""

    spread = 1.0

    def __init__(
        self,
        precision: Precision,
        p: int,
        means: Array,
        weights: Array,
        fallback: PopulationMeasure | None = None,
    ) -> None:
        self.precision, self.p, self.means, self.weights = precision, p, means, weights
        self.dimension, self._fallback = means.shape[1], fallback
        self.is_mirror_symmetric = fallback is not None and fallback.is_mirror_symmetric
        self._code = precision.bind_module(gaussian)
        self._latest: tuple[Regions, tuple[Array, Array, Sequence[Array]]] | None = None

    def _get_fallback(self) -> PopulationMeasure:
        if self._fallback is None:
            raise ValueError("this integrand has no closed form, and the measure has no fallback")
        return self._fallback

    @staticmethod
    def has_closed_form(integrand: Integrand, regions: Regions) -> bool:
        return integrand.degree.total <= 2 and regions.groups is None and regions.radius == np.inf

    def _get_facet_moments(self, regions: Regions) -> tuple[Array, Array, Sequence[Array]]:
        """Return each mean's distance inside each facet, its position along it, and moments."""
        latest = self._latest
        if latest is not None and latest[0] is regions:
            return latest[1]
        facets = regions.facets
        feet = facets.compute_foot_offsets(self.means)
        distance = (feet * facets.normal[:, None]).sum(axis=-1)
        if self.dimension == 1:
            position, moments = distance * 0, [self._code.compute_density(distance)]
        else:
            position = -(feet * facets.tangent[:, None]).sum(axis=-1)
            ends = facets.start[:, None] - position, facets.end[:, None] - position
            moments = self._code.compute_facet_moments(distance, 0, *ends)
        self._latest = regions, (distance, position, moments)
        return distance, position, moments

    def _compute_probabilities(self, regions: Regions) -> Array:
        """Return (regions, groups), right in relative terms. A plane needs a partition."""
        distance, position, _ = self._get_facet_moments(regions)
        facets, precision = regions.facets, self.precision
        is_empty = (np.bincount(facets.region, minlength=len(regions)) == 0) & (len(regions) > 1)
        if self.dimension == 1:
            sides = regions.tabulate_sides(distance)
            near, far = sides.min(axis=0), sides.max(axis=0)
            # With an infinite argument, mpmath's erfc would return a float.
            tails = self._code.compute_tail(precision.to_array([-near, far]))
            return np.asarray((tails[0] - tails[1]) * ~is_empty[:, None])
        least = np.full((len(regions), len(self.means)), np.inf, distance.dtype)
        np.minimum.at(least, facets.region, distance)
        own_cell = np.where(is_empty[:, None], -np.inf, least).argmax(axis=0)
        # The whole region lies beyond the facet that the mean violates most.
        violated = np.zeros(least.shape, np.intp)
        facet, group = np.nonzero(distance == least[facets.region])
        violated[facets.region[facet], group] = facet
        facet, group = np.nonzero(facets.region[:, None] != own_cell)
        direction = -facets.normal[violated[facets.region[facet], group]]
        alignment = (direction * facets.normal[facet]).sum(axis=1)
        slant = (direction * facets.tangent[facet]).sum(axis=1)
        height = distance[facet, group]
        ends = (end[facet] - position[facet, group] for end in (facets.start, facets.end))
        y, widths = _build_line_rule(precision, *ends)
        depth, lateral = height * alignment + y * slant, y * alignment - height * slant
        flux = (self._code.compute_mass_flux(alignment, depth, lateral) * widths).sum(axis=0)
        masses = np.full(least.shape, precision.to_number(0))
        np.add.at(masses, (facets.region[facet], group), flux)
        masses[own_cell, np.arange(len(own_cell))] = 1 - masses.sum(axis=0)
        return masses

    def _compute_region_moments(self, regions: Regions) -> list[Array]:
        """Return the moments about each mean, in the order of the stencil's coefficients."""
        distance, _, moments = self._get_facet_moments(regions)
        code, mass = self._code, self._compute_probabilities(regions)
        normal = regions.facets.normal.T[..., None]
        on_facets = normal * (distance * moments[0])
        if self.dimension == 2:
            on_facets = on_facets + regions.facets.tangent.T[..., None] * moments[1]
        pairs = [(0, 0)] if self.dimension == 1 else [(0, 0), (1, 1), (0, 1)]
        flows = np.array([*(normal * moments[0]), *(normal[a] * on_facets[b] for a, b in pairs)])
        flows = regions.sum_over_facets(flows.swapaxes(0, 1)).swapaxes(0, 1)
        first = code.compute_first_moment(0, mass, flows[: self.dimension])
        second = [
            code.compute_second_moment(0, mass, first[b], flow, int(a == b))
            for (a, b), flow in zip(pairs, flows[self.dimension :], strict=True)
        ]
        return [mass, *first, *second]

    def _integrate_stencil(
        self,
        integrand: Integrand,
        offset: Sequence[Array],
        from_mean: Sequence[Array],
        moments: Sequence[Array],
    ) -> list[Array]:
        """Contract the coefficients with the moments. Nodes are (stencil, count, groups)."""
        precision, compute = self.precision, spherical.compute_log_density_gradient
        nodes = Nodes(
            precision,
            np.arange(len(moments[0]))[:, None],
            offset,
            precision.to_number(1),
            precision.fn.sqrt(sum(part * part for part in offset) + self.transverse_count),
            lambda: ([compute(part, 1) for part in from_mean], compute(1, 1)),
        )
        entries = integrand.list_entries(nodes)
        values = np.empty((len(entries), len(moments), *moments[0].shape), precision.dtype)
        for row, entry in zip(values, entries, strict=True):
            row[...] = entry
        matrix = STENCILS[len(moments) // 3][1].astype(precision.dtype)
        coefficients = (matrix @ values.reshape(*values.shape[:2], -1)).reshape(values.shape)
        weighted = np.array(moments) * (self.weights / 2)
        return integrand.split_integrals((coefficients * weighted).sum(axis=1))

    def integrate_regions(self, integrand: Integrand, regions: Regions) -> list[Array]:
        if not self.has_closed_form(integrand, regions):
            return self._get_fallback().integrate_regions(integrand, regions)
        stencil = STENCILS[self.dimension][0][..., None, None].astype(self.precision.dtype)
        offset = regions.compute_mean_offsets(self.means).transpose(2, 0, 1)[:, None] + stencil
        moments = self._compute_region_moments(regions)
        return self._integrate_stencil(integrand, list(offset), list(stencil), moments)

    def integrate_facets(self, integrand: Integrand, regions: Regions) -> list[Array]:
        if not self.has_closed_form(integrand, regions):
            return self._get_fallback().integrate_facets(integrand, regions)
        facets, (distance, position, moments) = regions.facets, self._get_facet_moments(regions)
        normal = facets.normal.T[:, None, :, None]
        offset, from_mean = normal * facets.distance[:, None], normal * distance
        if self.dimension == 2:
            tangent, steps = facets.tangent.T[:, None, :, None], STENCILS[1][0][0, :, None, None]
            offset, from_mean = offset + tangent * (position + steps), from_mean + tangent * steps
        return self._integrate_stencil(integrand, list(offset), list(from_mean), moments)

    def integrate_spheres(self, integrand: Integrand, regions: Regions) -> list[Array]:
        return self._get_fallback().integrate_spheres(integrand, regions)

    def compute_transverse_determinant(
        self, interior: Array, regions: Regions
    ) -> tuple[Number, Number] | None:
        return compute_two_center_determinant(self.means, interior, regions)

    def compute_masses(self, partition: Regions) -> Array:
        return np.asarray(self._compute_probabilities(partition) * self.weights)

    def _compute_bayes_shifts(self) -> tuple[Array, Array]:
        """Return the steps between the means, and each Bayes boundary's shift."""
        steps = self.means - self.means[:, None]
        squares = (steps * steps).sum(axis=-1) + np.eye(len(steps), dtype=int)
        gaps = self.precision.fn.sqrt(squares)
        shifts = self._code.compute_bayes_cutoff(gaps / 2, self.weights[:, None], self.weights)
        return steps / gaps[..., None], shifts

    def compute_bayes_error_rate(self) -> Number:
        shifts = self._compute_bayes_shifts()[1]
        cells = build_voronoi_cells(self.precision, self.means, self.means * 0, shifts)
        return self.compute_error_rate(cells, np.arange(len(self.means)))

    def is_bayes_rule(self, partition: Regions, matching: IndexArray, resolution: Number) -> bool:
        facets, (normals, shifts) = partition.facets, self._compute_bayes_shifts()
        own, other = matching[facets.region], matching[facets.side]
        normal, shift = normals[own, other], shifts[own, other]
        foot = (facets.anchor - (self.means[own] + self.means[other]) / 2) + facets.offset
        error = abs(normal - facets.normal).sum(axis=1) + abs((normal * foot).sum(axis=1) - shift)
        # Where four cells meet, rounding leaves a facet without length.
        has_length = facets.end - facets.start > 10 * resolution
        return bool((error <= resolution * (1 + abs(shift)))[has_length].all())


def _build_line_rule(precision: Precision, start: Array, end: Array) -> tuple[Array, Array]:
    """Return a quadrature rule for the part of each interval where a normal density matters."""
    nearest = np.minimum(np.maximum(start, 0), end)
    limit = precision.fn.sqrt(nearest * nearest - 2 * precision.fn.log(precision.eps / 10))
    start, end = np.maximum(start, -limit), np.minimum(end, limit)
    nodes, weights, _ = precision.get_gauss_rule(math.ceil(1.5 * precision.digits) + 2)
    half = (end - start) / 2
    return start + np.append(nodes, nodes + 1)[:, None] * half, np.tile(weights, 2)[:, None] * half
