"""Closed forms for one normal component with any scatter, on a partition of a line or a plane.

The map to its standardized coordinates keeps polygons polygons, and quadratics quadratics.
"""

from dataclasses import replace

import numpy as np

from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.measures.base import Integrand, MatrixTerm, Nodes
from twomeans_numeric.measures.components import EllipticalComponent, multiply_matrix
from twomeans_numeric.measures.normal import NormalGroups
from twomeans_numeric.measures.regions import Regions


class AffineNormal:
    """Each method returns, for each term, the matrices of every region or facet."""

    def __init__(self, component: EllipticalComponent, regions: Regions) -> None:
        self.component, precision, facets = component, component.precision, regions.facets
        zero = component.mean[None] * 0
        self.standard = NormalGroups(precision, component.group.p, zero, precision.to_array([1]))
        origins = -regions.compute_mean_offsets(component.mean[None])[:, 0] @ component.whitening.T
        normal = facets.normal @ component.root
        self.stretch = precision.fn.sqrt((normal * normal).sum(axis=1))
        normal, distance = normal / self.stretch[:, None], facets.distance / self.stretch
        mapped = facets._replace(
            normal=normal,
            distance=distance,
            anchor=origins[facets.region],
            offset=normal * distance[:, None],
        )
        if component.dimension == 2:
            along = mapped.tangent @ component.whitening
            foot, rate = ((along * step).sum(axis=1) for step in (facets.normal, facets.tangent))
            ends = np.sort(
                [foot * facets.distance + rate * end for end in (facets.start, facets.end)], axis=0
            )
            mapped = mapped._replace(start=ends[0], end=ends[1])
        self.regions = replace(regions, anchors=origins, offsets=origins * 0, facets=mapped)

    def _standardize_integrand(self, integrand: Integrand) -> Integrand:
        component, variance = self.component, self.component.scatter[0, 0]

        def compute_terms(nodes: Nodes) -> list[MatrixTerm]:
            def compute_gradient() -> tuple[list[Number], Number]:
                active, gain = nodes.gradient
                return multiply_matrix(component.whitening.T, active), gain / variance

            offset, square = (
                multiply_matrix(component.root, nodes.offset),
                nodes.transverse_square * variance,
            )
            distance = nodes.precision.fn.sqrt(
                sum(x * x for x in offset) + component.transverse_count * square
            )
            return integrand.compute_terms(
                Nodes(nodes.precision, nodes.index, offset, square, distance, compute_gradient)
            )

        return Integrand(compute_terms, integrand.degree)

    def integrate_regions(self, integrand: Integrand) -> list[Array]:
        tables = self.standard.integrate_regions(
            self._standardize_integrand(integrand), self.regions
        )
        return [table[:, 0] for table in tables]

    def integrate_facets(self, integrand: Integrand) -> list[Array]:
        tables = self.standard.integrate_facets(
            self._standardize_integrand(integrand), self.regions
        )
        return [table[:, 0] / self.stretch[:, None, None] for table in tables]
