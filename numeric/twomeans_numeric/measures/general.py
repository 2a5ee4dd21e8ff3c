"""A mixture of any components: elliptical with their own scatter and family, or skew-normal."""

from collections.abc import Callable, Sequence

import numpy as np

from twomeans_numeric.core.types import Array, IndexArray, Number
from twomeans_numeric.measures import general_bayes
from twomeans_numeric.measures.affine_normal import AffineNormal
from twomeans_numeric.measures.axial import AxialMixture
from twomeans_numeric.measures.base import Degree, Integrand, MatrixTerm, Nodes, PopulationMeasure
from twomeans_numeric.measures.components import EllipticalComponent, are_standard_copies
from twomeans_numeric.measures.half_spaces import Cubature, HalfSpace
from twomeans_numeric.measures.normal import NormalGroups
from twomeans_numeric.measures.polar_sweep import (
    Flat,
    PolarSweep,
    list_facet_flats,
    list_region_flats,
)
from twomeans_numeric.measures.regions import Regions


class ComponentMixture(PopulationMeasure):
    """Each integral takes the cheapest way that applies to it.

    Quadratics on half-spaces reduce to one dimension. Anything else needs at most two active
    coordinates, where normal components have closed forms for quadratics, and the rest is swept.
    """

    def __init__(self, components: Sequence[EllipticalComponent], weights: Array) -> None:
        first = components[0]
        self.components, self.weights, self.precision = components, weights, first.precision
        self.p, self.dimension = first.group.p, first.dimension
        self.means = np.array([component.mean for component in components])
        self.spread = min(
            component.group.profile.spread
            * float(np.sqrt(component.scatter.diagonal().astype(float).mean()))
            for component in components
        )
        is_axial = self.dimension == 1 and are_standard_copies(components)
        self._axial = AxialMixture(first.group, self.means, weights) if is_axial else None
        self.is_normal = all(
            item.group.family.is_normal and item.slant is None for item in components
        )

    def select_fastest(self) -> PopulationMeasure:
        """Return this measure, or one that overrides it with the closed forms of normal groups."""
        if self.is_normal and self.dimension <= 2 and are_standard_copies(self.components):
            return NormalGroups(self.precision, self.p, self.means, self.weights, self)
        return self

    def _has_half_space_rule(self, integrand: Integrand, regions: Regions) -> bool:
        return (
            integrand.degree.total <= 2
            and regions.radius == np.inf
            and self.p > 1
            and np.array_equal(regions.facets.region, np.arange(len(regions)))
            and all(component.tail_index > 2 for component in self.components)
        )

    def _has_closed_form(self, integrand: Integrand, regions: Regions) -> bool:
        return (
            self.is_normal
            and self.dimension <= 2
            and NormalGroups.has_closed_form(integrand, regions)
        )

    def _integrate_normals(
        self, regions: Regions, integrate: Callable[[AffineNormal], list[Array]]
    ) -> list[Array]:
        by_group = [integrate(AffineNormal(item, regions)) for item in self.components]
        return [
            np.stack(term, axis=1) * self.weights[:, None, None]
            for term in zip(*by_group, strict=True)
        ]

    def _list_groups(self, regions: Regions, region: int) -> Sequence[int]:
        return range(len(self.weights)) if regions.groups is None else [regions.groups[region]]

    def _build_probe(self) -> Nodes:
        """Return one node, at which an integrand shows its shapes."""
        ones = self.precision.to_array([1] * self.dimension)
        return Nodes(self.precision, 0, ones, ones[0], ones[0], lambda: (list(ones), ones[0]))

    def _integrate_rules(
        self,
        integrand: Integrand,
        regions: Regions,
        build_rule: Callable[[int, int], Cubature | None],
    ) -> list[Array]:
        precision, mean_offsets = self.precision, regions.compute_mean_offsets(self.means)
        tables = [
            np.zeros((*mean_offsets.shape[:2], len(term.left), len(term.right)), precision.dtype)
            for term in integrand.compute_terms(self._build_probe())
        ]
        for region in range(len(regions)):
            for group in self._list_groups(regions, region):
                if (rule := build_rule(region, group)) is not None:
                    matrices = rule.integrate_terms(
                        integrand, self.precision, region, mean_offsets[region, group]
                    )
                    for table, matrix in zip(tables, matrices, strict=True):
                        table[region, group] = matrix * self.weights[group]
        return tables

    def _integrate_half_spaces(
        self,
        integrand: Integrand,
        regions: Regions,
        build_rule: Callable[[HalfSpace], Cubature | None],
    ) -> list[Array]:
        normals, distances = (
            regions.facets.normal,
            regions.facets.compute_mean_distances(self.means),
        )
        return self._integrate_rules(
            integrand,
            regions,
            lambda i, j: build_rule(HalfSpace(self.components[j], normals[i], distances[i, j])),
        )

    def _integrate_flats(
        self,
        integrand: Integrand,
        regions: Regions,
        flats: Sequence[Flat],
        count: int,
        integrate: Callable[[PolarSweep], Array],
        *,
        is_relative: bool = False,
    ) -> list[Array]:
        """Unless ``is_relative``, errors count against the sum over the groups."""
        mean_offsets = regions.compute_mean_offsets(self.means)
        entry_count = len(integrand.list_entries(self._build_probe()))
        table = np.zeros((entry_count, count, len(self.weights)), self.precision.dtype)
        for flat in flats:
            offsets, norms = mean_offsets[flat.region], table[:, 0, 0] * 0
            squares = ((offsets - flat.base) ** 2).sum(axis=1)
            for group in sorted(self._list_groups(regions, flat.region), key=squares.__getitem__):
                component, weight = self.components[group], self.weights[group]
                floor = norms * 0 if is_relative else norms / weight
                sweep = PolarSweep(component, offsets[group], flat, regions, integrand, floor)
                table[:, flat.index, group] = integrate(sweep) * weight
                norms = norms + sweep.norms * weight
        return integrand.split_integrals(table)

    def integrate_regions(self, integrand: Integrand, regions: Regions) -> list[Array]:
        if self._has_half_space_rule(integrand, regions):
            return self._integrate_half_spaces(integrand, regions, HalfSpace.build_region_rule)
        if self._has_closed_form(integrand, regions):
            return self._integrate_normals(regions, lambda item: item.integrate_regions(integrand))
        if self._axial:
            return self._axial.integrate_regions(integrand, regions)
        if self.dimension > 2:
            # One centre: both sides of any hyperplane through it.
            normal, zeros = self.precision.to_array(np.eye(self.dimension)[0]), self.means[0, 0] * 0

            def integrate_side(side: Array) -> list[Array]:
                rules = [
                    HalfSpace(item, side, zeros).build_region_rule() for item in self.components
                ]
                return self._integrate_rules(integrand, regions, lambda _, group: rules[group])

            return list(map(np.add, integrate_side(normal), integrate_side(-normal), strict=True))
        flats = list_region_flats(regions)
        return self._integrate_flats(
            integrand, regions, flats, len(regions), PolarSweep.integrate_interior
        )

    def integrate_facets(self, integrand: Integrand, regions: Regions) -> list[Array]:
        if self._has_half_space_rule(integrand, regions):
            return self._integrate_half_spaces(integrand, regions, HalfSpace.build_facet_rule)
        if self._has_closed_form(integrand, regions):
            return self._integrate_normals(regions, lambda item: item.integrate_facets(integrand))
        if self._axial:
            return self._axial.integrate_facets(integrand, regions)
        # A rule's facets give the error rate's derivatives, which need each group's own digits.
        flats, count = list_facet_flats(regions), len(regions.facets.region)
        return self._integrate_flats(
            integrand,
            regions,
            flats,
            count,
            PolarSweep.integrate_interior,
            is_relative=not regions.radial,
        )

    def integrate_spheres(self, integrand: Integrand, regions: Regions) -> list[Array]:
        if self._axial:
            return self._axial.integrate_spheres(integrand, regions)
        flats = list_region_flats(regions)
        return self._integrate_flats(
            integrand, regions, flats, len(regions), PolarSweep.integrate_sphere
        )

    def compute_masses(self, partition: Regions) -> Array:
        if self._axial:
            return self._axial.compute_masses(partition)
        integrand = Integrand(lambda _: [MatrixTerm([1])], Degree(0, 0))
        if self.is_normal or self.dimension > 2 or self._has_half_space_rule(integrand, partition):
            (masses,) = self.integrate_regions(integrand, partition)
        else:
            flats = list_region_flats(partition)
            (masses,) = self._integrate_flats(
                integrand,
                partition,
                flats,
                len(partition),
                PolarSweep.integrate_interior,
                is_relative=True,
            )
        return masses[..., 0, 0]

    def compute_bayes_error_rate(self) -> Number:
        return general_bayes.compute_error_rate(self.components, self.weights)

    def is_bayes_rule(self, partition: Regions, matching: IndexArray, resolution: Number) -> bool:
        weighted = [(self.components[group], self.weights[group]) for group in matching]
        return general_bayes.is_bayes_partition(weighted, partition, resolution)
