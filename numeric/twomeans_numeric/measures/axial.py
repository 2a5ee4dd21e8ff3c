"""Groups of one spherical family whose means lie on a line, in any dimension."""

import numpy as np

from twomeans_generated import spherical
from twomeans_numeric.core.types import Array, IndexArray, Number
from twomeans_numeric.measures import slices
from twomeans_numeric.measures.base import Integrand, Nodes, PopulationMeasure
from twomeans_numeric.measures.bayes import compute_dominated_fraction
from twomeans_numeric.measures.radial_sweep import RadialSweep
from twomeans_numeric.measures.regions import Regions
from twomeans_numeric.measures.spherical_group import SphericalGroup


def compute_two_center_determinant(
    means: Array, interior: Array, regions: Regions
) -> tuple[Number, Number] | None:
    """Return ``Measure.compute_transverse_determinant`` for two centres and two groups."""
    if regions.radial is None or interior.shape != (2, 2, 2) or means.shape[1] != 1:
        return None
    entries = interior.diagonal(axis1=1, axis2=2).T.ravel().tolist()
    delta, facets = means[1, 0] - means[0, 0], regions.facets
    half_gap = facets.distance[0] * facets.normal[0, 0]
    determinant = spherical.compute_transverse_determinant(entries, delta, half_gap)
    magnitudes = (np.abs(entries) * [1, -1, 1, 1]).tolist()
    return determinant, abs(spherical.compute_transverse_determinant(magnitudes, delta, half_gap))


class AxialMixture(PopulationMeasure):
    """Every integral reduces to the axis and the distance from it, so no cost depends on p."""

    dimension = 1

    def __init__(self, group: SphericalGroup, means: Array, weights: Array) -> None:
        self.group, self.means, self.weights = group, means, weights
        self.precision, self.p, self.spread = group.precision, group.p, group.profile.spread
        self.is_mirror_symmetric = bool(
            len(means) == 2 and weights[0] == weights[1] and means[0, 0] == -means[1, 0]
        )
        self._slices = slices.SliceIntegrator(group)

    def integrate_regions(self, integrand: Integrand, regions: Regions) -> list[Array]:
        if regions.radial is not None:
            sweep = RadialSweep(self.group, self.means, regions, integrand)
            values = sweep.integrate_interior(regions.radial, self.weights)
            return integrand.split_integrals(values * self.weights)
        region, group = np.nonzero(self._select_groups(regions, np.arange(len(regions))))
        centers = regions.compute_mean_offsets(self.means)[region, group, 0]
        if integrand.degree.total <= slices.MAX_DEGREE and not len(regions.facets.region):
            values = slices.integrate_polynomial(self.group, centers, region, integrand)
        elif integrand.degree.transverse <= slices.MAX_DEGREE or self.p == 1:
            values = self._slices.integrate_slabs(centers, region, regions, integrand)
        else:
            raise ValueError(
                "the method's integrands must be polynomials of degree at most "
                f"{slices.MAX_DEGREE} in the coordinates across the axis"
            )
        return self._tabulate_pairs(integrand, values, len(regions), region, group)

    def _select_groups(self, regions: Regions, region: IndexArray) -> Array:
        """Return whether each of ``region`` counts the points of each group."""
        if regions.groups is None:
            return np.ones((len(region), len(self.means)), bool)
        return np.asarray(regions.groups[region, None] == np.arange(len(self.means)))

    def _tabulate_pairs(
        self, integrand: Integrand, values: Array, count: int, index: Array, group: Array
    ) -> list[Array]:
        table = np.zeros((len(values), count, len(self.means)), self.precision.dtype)
        table[:, index, group] = values * self.weights[group]
        return integrand.split_integrals(table)

    def integrate_facets(self, integrand: Integrand, regions: Regions) -> list[Array]:
        fn, facets = self.precision.fn, regions.facets
        meets_ball = (facets.distance < regions.radius)[:, None]
        facet, group = np.nonzero(self._select_groups(regions, facets.region) & meets_ball)
        z = facets.compute_foot_offsets(self.means)[facet, group, 0]
        height, normal = facets.distance[facet], facets.normal[facet, 0]

        def list_entries(index: Array, y_square: Array, square: Array) -> list[Number]:
            nodes = Nodes(
                self.precision,
                facet[index],
                [(height * normal)[index]],
                y_square / max(self.p - 1, 1),
                fn.sqrt((height**2)[index] + y_square) if regions.radial else None,
                lambda: self.group.compute_gradient(z[index], square),
            )
            return integrand.list_entries(nodes)

        def intersect_sphere(radius: Number) -> Array:
            return np.asarray(fn.sqrt(np.maximum(radius**2 - height**2, height * 0)))

        breaks = [height, *map(intersect_sphere, regions.radial.kinks)] if regions.radial else []
        end = intersect_sphere(regions.radius) if regions.radius < np.inf else np.inf
        values = self.group.integrate_hyperplanes(z, list_entries, breaks, end)
        return self._tabulate_pairs(integrand, values, len(facets.region), facet, group)

    def integrate_spheres(self, integrand: Integrand, regions: Regions) -> list[Array]:
        sweep = RadialSweep(self.group, self.means, regions, integrand)
        return integrand.split_integrals(sweep.integrate_spheres() * self.weights)

    def compute_transverse_determinant(
        self, interior: Array, regions: Regions
    ) -> tuple[Number, Number] | None:
        return compute_two_center_determinant(self.means, interior, regions)

    def _compute_tails(self, z: Array) -> Array:
        """Return the probability that a group's first coordinate exceeds each z."""
        tails: dict[Number, Number] = {0: self.precision.to_number(0.5), np.inf: 0}
        if missing := list(dict.fromkeys(size for size in abs(z).flat if size not in tails)):
            tails |= zip(missing, self.group.compute_tail(np.array(missing, z.dtype)), strict=True)
        values = [tails[point] if point >= 0 else 1 - tails[-point] for point in z.flat]
        return np.array(values, z.dtype).reshape(z.shape)

    def compute_masses(self, partition: Regions) -> Array:
        sides = partition.tabulate_sides(partition.facets.compute_mean_distances(self.means))
        near, far = self._compute_tails(np.array([-sides.min(axis=0), sides.max(axis=0)]))
        return np.asarray((near - far) * self.weights)

    def compute_bayes_error_rate(self) -> Number:
        delta, weights = abs(self.means[1, 0] - self.means[0, 0]), self.weights
        if weights[0] == weights[1]:
            return self._compute_tails(np.array([delta / 2]))[0]
        log_odds = self.precision.fn.log(weights[0] / weights[1])
        fractions = [compute_dominated_fraction(self.group, delta, s * log_odds) for s in (1, -1)]
        return weights @ fractions

    def is_bayes_rule(self, partition: Regions, matching: IndexArray, resolution: Number) -> bool:
        # With unequal weights, only normal groups have a flat Bayes boundary in general.
        facets = partition.facets
        distances = facets.compute_mean_distances(self.means)[0]
        own, other = distances[matching[[facets.region[0], facets.side[0]]]]
        return bool(self.is_mirror_symmetric and own > 0 and abs(own + other) <= resolution)
