"""A weighted sample as a measure.

An integral over a face is estimated from the rows near it, projected onto it and weighted by a
kernel in their distance from it.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import Array, FloatArray, IndexArray
from twomeans_numeric.measures.base import Integrand, Measure, Nodes
from twomeans_numeric.measures.regions import Facets, Regions

# Silverman's constant for Epanechnikov's kernel.
BANDWIDTH_FACTOR = 2.34
# Noise in M costs intervals more of their coverage than smoothing does, so the noisiest terms, at
# the trimming spheres and at a cusp, are taken over windows this much wider.
OVERSMOOTHING = 1.5


def compute_kernel(gaps: Array, bandwidth: float) -> FloatArray:
    """Return Epanechnikov's kernel."""
    return np.asarray(np.maximum(1 - (gaps / bandwidth) ** 2, 0) * (0.75 / bandwidth))


def compute_quantile(values: Array, weights: Array, level: float) -> float:
    if (weights == weights[0]).all():
        return float(np.quantile(values, level, method="inverted_cdf"))
    return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))


def compute_spread(values: Array, weights: Array) -> float:
    """Return Silverman's scale: the standard deviation, or less where the quartiles say so."""
    mean = weights @ values / weights.sum()
    deviation = math.sqrt(weights @ (values - mean) ** 2 / weights.sum())
    # Each quartile from its own side, so that a mirror image has the same scale.
    quartiles = compute_quantile(values, weights, 0.75) + compute_quantile(-values, weights, 0.75)
    return min(deviation, quartiles / 1.349) or deviation


def _compute_norms(offsets: Array) -> FloatArray:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", offsets, offsets)))


class _Slab(NamedTuple):
    """The rows near the facet of two cells, with their heights towards the later cell."""

    indices: IndexArray
    heights: FloatArray
    weights: FloatArray


class Sample(Measure):
    """Rows that a fit has assigned to its ``centers``, as one group of total weight 1.

    ``labels`` are the rows' cells, and ``masses`` the parts of ``row_weights`` that trimming keeps.
    They decide which region a row is in, so that ties go as in the fit.
    """

    precision = FLOAT64
    spread = 0.0
    is_mirror_symmetric = False

    def __init__(
        self, rows: Array, row_weights: Array, masses: Array, labels: Array, centers: Array
    ) -> None:
        self.rows, self.row_weights, self.masses, self.centers = rows, row_weights, masses, centers
        self.p = self.dimension = rows.shape[1]
        self.weights, self.total_weight = np.ones(1), float(row_weights.sum())
        self.assigned = [np.flatnonzero(labels == cell) for cell in range(len(centers))]
        self.members = [index[masses[index] > 0] for index in self.assigned]
        self.counts = np.array([masses[members].sum() for members in self.members])
        # Each row's distance from its centre. Two cells are adjacent if they are some row's
        # nearest two, which leaves few of the k² facets to integrate.
        self.distances, is_adjacent = np.empty(len(rows)), np.eye(len(centers), dtype=bool)
        for cell, assigned in enumerate(self.assigned):
            others = np.delete(np.arange(len(centers)), cell)
            for index in self._split_blocks(assigned):
                offsets = rows.take(index, axis=0) - centers[cell]
                self.distances[index] = _compute_norms(offsets)
                if len(others) > 1:
                    nearest = self._compute_levels(offsets, cell, others).argmax(axis=1)
                    is_adjacent[cell, others[nearest]] = True
        is_adjacent |= is_adjacent.T | (len(centers) == 2)
        np.fill_diagonal(is_adjacent, False)
        self._is_adjacent, self._slabs = is_adjacent, dict[tuple[int, int], _Slab]()

    def _compute_levels(self, offsets: Array, cell: int, others: IndexArray) -> Array:
        """Return values that are positive where one of ``others`` is nearer than ``cell``."""
        steps = self.centers[others] - self.centers[cell]
        return np.asarray(offsets @ steps.T - (steps * steps).sum(axis=1) / 2)

    def build_facets(self) -> Facets:
        """Return the facets of adjacent cells. Their extent is tested row by row."""
        own, other = np.nonzero(self._is_adjacent)
        steps = self.centers[other] - self.centers[own]
        gaps, ends = _compute_norms(steps), np.full(len(own), np.inf)
        normals = steps / gaps[:, None]
        return Facets(own, other, normals, gaps / 2, self.centers[own], steps / 2, -ends, ends)

    def _split_blocks(self, index: IndexArray) -> Iterator[IndexArray]:
        """Yield blocks of rows that stay in the cache; at least one."""
        step = max(2**16 // self.p, 256)
        return (index[start : start + step] for start in range(0, max(len(index), 1), step))

    def compute_bandwidth(self, spread: float, count: float | None = None) -> float:
        """Return Silverman's bandwidth for ``count`` rows, by default those of two mean cells."""
        return float(BANDWIDTH_FACTOR * spread * (count or 2 * self.counts.mean()) ** -0.2)

    def _sum_terms(
        self, integrand: Integrand, index: int, blocks: Iterable[tuple[Array, Array, Array]]
    ) -> list[Array]:
        """Return each term's sum over blocks of offsets, their lengths and their weights."""
        totals: list[Array] = []
        for offsets, distances, weights in blocks:
            nodes, sums = Nodes(FLOAT64, [index], offsets.T.copy(), 0, distances), []
            for left, right, diagonal in integrand.compute_terms(nodes):
                factors = [np.empty((len(side), len(weights))) for side in (left, right)]
                for factor, side in zip(factors, (left, right), strict=True):
                    for row, values in zip(factor, side, strict=True):
                        row[:] = values
                sums.append((factors[0] * weights) @ factors[1].T)
                if diagonal is not None:
                    sums[-1][np.diag_indices(len(right))] += weights @ diagonal
            totals = [a + b for a, b in zip(totals, sums, strict=True)] if totals else sums
        return totals

    def _stack_integrals(self, sums: list[list[Array]]) -> list[Array]:
        return [np.array(term)[:, None] / self.total_weight for term in zip(*sums, strict=True)]

    def integrate_regions(self, integrand: Integrand, regions: Regions) -> list[Array]:
        def generate_blocks(cell: int) -> Iterator[tuple[Array, Array, Array]]:
            for index in self._split_blocks(self.members[cell]):
                offsets = self.rows.take(index, axis=0) - self.centers[cell]
                yield offsets, self.distances[index], self.masses[index]

        cells = range(len(regions))
        return self._stack_integrals(
            [self._sum_terms(integrand, i, generate_blocks(i)) for i in cells]
        )

    def _is_in_cell(self, offsets: Array, cell: int, skipped: int) -> Array:
        """Return whether no centre but ``skipped`` is nearer than that of ``cell``."""
        others = np.flatnonzero(self._is_adjacent[cell])
        return np.asarray(
            (self._compute_levels(offsets, cell, others[others != skipped]) < 0).all(axis=1)
        )

    def _find_slab(self, first: int, second: int) -> _Slab:
        if (first, second) not in self._slabs:
            step = self.centers[second] - self.centers[first]
            gap, indices = math.hypot(*step), np.append(self.assigned[first], self.assigned[second])
            along = np.concatenate(
                [
                    (self.rows.take(index, axis=0) - self.centers[cell]) @ (step / gap)
                    for cell in (first, second)
                    for index in self._split_blocks(self.assigned[cell])
                ]
            )
            masses = self.masses[indices]
            spread = compute_spread(along[masses > 0], masses[masses > 0])
            bandwidth = self.compute_bandwidth(spread, masses.sum())
            heights = along + np.where(
                np.arange(len(along)) < len(self.assigned[first]), -gap / 2, gap / 2
            )
            (near,) = np.nonzero(abs(heights) < bandwidth)
            weights = self.row_weights[indices[near]] * compute_kernel(
                heights[near], bandwidth or 1
            )
            self._slabs[first, second] = _Slab(indices[near], heights[near], weights)
        return self._slabs[first, second]

    def integrate_facets(self, integrand: Integrand, regions: Regions) -> list[Array]:
        facets = regions.facets

        def generate_blocks(facet: int) -> Iterator[tuple[Array, Array, Array]]:
            own, other = int(facets.region[facet]), int(facets.side[facet])
            slab = self._find_slab(min(own, other), max(own, other))
            normal = facets.normal[facet] * (1 if own < other else -1)
            for block in self._split_blocks(np.arange(len(slab.indices))):
                offsets = self.rows.take(slab.indices[block], axis=0) - self.centers[own]
                offsets -= np.outer(slab.heights[block], normal)
                distances = _compute_norms(offsets)
                is_inside = (distances <= regions.radius) & self._is_in_cell(offsets, own, other)
                yield offsets[is_inside], distances[is_inside], slab.weights[block][is_inside]

        indices = range(len(facets.region))
        return self._stack_integrals(
            [self._sum_terms(integrand, i, generate_blocks(i)) for i in indices]
        )

    def integrate_spheres(self, integrand: Integrand, regions: Regions) -> list[Array]:
        radius = regions.radius

        def generate_blocks(cell: int) -> Iterator[tuple[Array, Array, Array]]:
            members = self.members[cell]
            spread = compute_spread(self.distances[members], self.masses[members]) or radius
            bandwidth = min(OVERSMOOTHING * self.compute_bandwidth(spread), radius)
            # A row is at least as far from this centre as from its own.
            cells = [cell, *np.flatnonzero(self._is_adjacent[cell])]
            rows = np.concatenate([self.assigned[other] for other in cells])
            for index in self._split_blocks(rows[self.distances[rows] < radius + bandwidth]):
                offsets = self.rows.take(index, axis=0) - self.centers[cell]
                distances = _compute_norms(offsets)
                (near,) = np.nonzero((abs(distances - radius) < bandwidth) & (distances > 0))
                projected = offsets[near] * (radius / distances[near, None])
                is_exposed = self._is_in_cell(projected, cell, cell)
                near = near[is_exposed]
                weights = self.row_weights[index[near]] * compute_kernel(
                    distances[near] - radius, bandwidth
                )
                yield projected[is_exposed], np.full(len(near), radius), weights

        cells = range(len(regions))
        return self._stack_integrals(
            [self._sum_terms(integrand, i, generate_blocks(i)) for i in cells]
        )
