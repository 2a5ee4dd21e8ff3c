"""Groups on a line or in a plane, for methods that have no symmetry and whose faces may curve."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.types import Array, IndexArray, Number
from twomeans_numeric.measures.axial import AxialMixture
from twomeans_numeric.measures.base import Integrand, Nodes, PopulationMeasure
from twomeans_numeric.measures.conic_quadrature import Density, PointIntegrand, RegionQuadrature
from twomeans_numeric.measures.regions import Facets, Regions, build_polyhedra
from twomeans_numeric.measures.spherical_group import SphericalGroup


@dataclass(frozen=True)
class ConicRegions(Regions):
    """``levels[region, side]`` has the coefficients of 1, x, y, x², xy and y², and is negative.

    Of each facet, only its region and its side are given.
    """

    levels: Array = field(kw_only=True)


def build_conic_regions(precision: Precision, levels: Array, dimension: int) -> ConicRegions:
    region, side = np.indices(levels.shape[:2]).reshape(2, -1)
    origins = np.full((len(levels), dimension), precision.to_number(0))
    vectors, numbers = origins[region], origins[region, 0]
    facets = Facets(region, side, vectors, numbers, vectors, vectors, numbers, numbers)
    return ConicRegions(origins, origins, facets, levels=levels)


def _get_levels(regions: Regions, region: int) -> Array:
    if isinstance(regions, ConicRegions):
        return np.asarray(regions.levels[region])
    facets = regions.facets.select_rows(regions.facets.region == region)
    levels = np.zeros((len(facets.region), 6), facets.normal.dtype)
    levels[:, 0], levels[:, 1 : 1 + facets.normal.shape[1]] = -facets.distance, facets.normal
    return levels


class ConicMeasure(PopulationMeasure):
    """Any densities at p ≤ 2. Every coordinate is active, and every region has its origin at 0."""

    def __init__(self, precision: Precision, densities: Sequence[Density], weights: Array) -> None:
        self.precision, self.densities, self.weights = precision, densities, weights
        self.means = np.array([density.mean for density in densities])
        self.p = self.dimension = self.means.shape[1]
        self.spread = min(density.spread for density in densities)
        self._latest: tuple[Regions | None, dict[tuple[int, int], RegionQuadrature]] = None, {}

    def _get_quadrature(self, regions: Regions, region: int, group: int) -> RegionQuadrature:
        if self._latest[0] is not regions:
            self._latest = regions, {}
        if (region, group) not in (known := self._latest[1]):
            levels = _get_levels(regions, region)
            known[region, group] = RegionQuadrature(self.precision, self.densities[group], levels)
        return known[region, group]

    def _bind_integrand(self, integrand: Integrand, index: int, group: int) -> PointIntegrand:
        density, zero = self.densities[group], self.precision.to_number(0)

        def list_entries(offset: Sequence[Array]) -> list[Number]:
            def compute_gradient() -> tuple[Sequence[Number], Number]:
                return density.compute_log_gradient(offset), zero

            point = [mean + part for mean, part in zip(density.mean, offset, strict=True)]
            nodes = Nodes(self.precision, index, point, zero, None, compute_gradient)
            return integrand.list_entries(nodes)

        return list_entries

    def _integrate_entries(
        self, quadrature: RegionQuadrature, list_entries: PointIntegrand, side: int | None
    ) -> Array:
        """Integrate the entries that vary. The others are multiples of the mass."""
        probe = list_entries([self.precision.to_array([0.375])] * self.dimension)
        varying = [index for index, entry in enumerate(probe) if np.ndim(entry)]

        def list_varying(offset: Sequence[Array]) -> list[Number]:
            entries = list_entries(offset) if varying else []
            return [1, *(entries[index] for index in varying)]

        mass, *values = (
            quadrature.integrate_interior(list_varying, len(varying) + 1)
            if side is None
            else quadrature.integrate_face(list_varying, len(varying) + 1, side)
        )
        integrals = dict(zip(varying, values, strict=True))
        return np.array([integrals[i] if np.ndim(c) else c * mass for i, c in enumerate(probe)])

    def _integrate_domains(
        self, integrand: Integrand, regions: Regions, domains: Sequence[tuple[int, int | None]]
    ) -> list[Array]:
        """Integrate over each region's interior, or over its face on the given side."""
        table = None
        for index, (region, side) in enumerate(domains):
            groups = (
                range(len(self.weights)) if regions.groups is None else [regions.groups[region]]
            )
            for group in groups:
                quadrature = self._get_quadrature(regions, region, group)
                list_entries = self._bind_integrand(integrand, index, group)
                values = self._integrate_entries(quadrature, list_entries, side)
                if table is None:
                    shape = len(values), len(domains), len(self.weights)
                    table = np.full(shape, self.precision.to_number(0))
                table[:, index, group] = values * self.weights[group]
        assert table is not None
        return integrand.split_integrals(table)

    def integrate_regions(self, integrand: Integrand, regions: Regions) -> list[Array]:
        domains = [(region, None) for region in range(len(regions))]
        return self._integrate_domains(integrand, regions, domains)

    def integrate_facets(self, integrand: Integrand, regions: Regions) -> list[Array]:
        owners = regions.facets.region.tolist()
        domains = [(region, owners[:index].count(region)) for index, region in enumerate(owners)]
        return self._integrate_domains(integrand, regions, domains)

    def integrate_spheres(self, integrand: Integrand, regions: Regions) -> list[Array]:
        raise NotImplementedError("a circle is a face of ConicRegions, which have no radius")


class SphericalDensity:
    """A ``SphericalGroup`` at p ≤ 2, moved to ``mean``."""

    def __init__(self, group: SphericalGroup, mean: Array) -> None:
        self.group, self.mean, self.spread = group, mean, group.profile.spread
        self.root = group.precision.to_array(np.eye(len(mean)))
        self.kinks: Sequence[Number] = group.kinks
        # In a plane, each angle to the axis occurs on both of its sides.
        side_count = group.precision.to_number(group.p)
        self._log_constant = (
            group.log_constant + group.log_angular_constant - group.precision.fn.log(side_count)
        )

    def compute_log_density(self, offset: Sequence[Array]) -> Array:
        square = sum(part * part for part in offset)
        return np.asarray(self._log_constant + self.group.code.compute_log_generator(square))

    def compute_log_gradient(self, offset: Sequence[Array]) -> Sequence[Number]:
        _, gain = self.group.compute_gradient(0, sum(part * part for part in offset))
        return [gain * part for part in offset]


class PlanarMixture(ConicMeasure):
    """Two spherical groups. ``axial`` is the same model, with only its first coordinate active."""

    def __init__(self, axial: PopulationMeasure, group: SphericalGroup) -> None:
        means = axial.precision.to_array([[*mean, 0][: axial.p] for mean in axial.means])
        super().__init__(
            axial.precision, [SphericalDensity(group, m) for m in means], axial.weights
        )
        self._axial, self._group = axial, group

    def _build_line_partition(self, distance: Number, slope: Number) -> Regions:
        """Return the two half-lines, of which the first has slope * x < distance."""
        level = np.array([[-distance, slope]])
        return build_polyhedra(self.precision, np.array([level, -level]), is_partition=True)

    def compute_masses(self, partition: Regions) -> Array:
        facets = partition.facets
        projected = AxialMixture(self._group, self.means @ facets.normal[:1].T, self.weights)
        return projected.compute_masses(self._build_line_partition(facets.distance[0], 1))

    def compute_bayes_error_rate(self) -> Number:
        return self._axial.compute_bayes_error_rate()

    def is_bayes_rule(self, partition: Regions, matching: IndexArray, resolution: Number) -> bool:
        slope, *tilt = partition.facets.normal[0]
        if any(abs(entry) > resolution for entry in tilt):
            return False
        on_axis = self._build_line_partition(partition.facets.distance[0], slope)
        return self._axial.is_bayes_rule(on_axis, matching, resolution)
