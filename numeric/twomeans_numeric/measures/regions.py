"""Convex regions: polyhedra in the active coordinates, optionally cut by a ball."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.types import Array, IndexArray, Number

# Unbounded facets in a plane end here, a hundred times as far as any mean may be.
MAX_FACET_LENGTH = 10**6


class Facets(NamedTuple):
    """The flat faces of a batch of regions, one to a row, sorted by region.

    A facet's foot, its nearest point to the region's origin, is ``anchor + offset``. In a plane the
    facet is ``foot + y * tangent``, for y from ``start`` to ``end``.
    """

    region: IndexArray
    # Which of the region's constraints this is; in a partition, the region beyond.
    side: IndexArray
    normal: Array
    distance: Array
    anchor: Array
    offset: Array
    start: Array
    end: Array

    @property
    def tangent(self) -> Array:
        return np.asarray(self.normal[:, ::-1] * [-1, 1])

    def select_rows(self, selection: Array) -> Facets:
        return Facets(*(column[selection] for column in self))

    def compute_foot_offsets(self, means: Array) -> Array:
        """Return each foot as seen from each mean: (facets, groups, d)."""
        return np.asarray((self.anchor[:, None] - means) + self.offset[:, None])

    def compute_mean_distances(self, means: Array) -> Array:
        """Return how far each mean is inside each facet: (facets, groups)."""
        return np.asarray((self.compute_foot_offsets(means) * self.normal[:, None]).sum(axis=-1))


class RadialStructure(NamedTuple):
    """An integrand is smooth in the direction from the origin, and in the distance but for this."""

    kinks: Sequence[Number]
    is_singular_at_origin: bool


@dataclass(frozen=True)
class Regions:
    """A batch of regions.

    Each origin is ``anchors + offsets``. An anchor is a group's mean, so that the origin's position
    within that group keeps its digits however far the group is from 0. A region with an entry in
    ``groups`` counts only the points of that group.
    """

    anchors: Array
    offsets: Array
    facets: Facets
    radius: Number = np.inf
    groups: IndexArray | None = None
    radial: RadialStructure | None = None
    # Whether an integrand may have a power singularity on the facets.
    has_singular_facets: bool = False

    def __len__(self) -> int:
        return len(self.anchors)

    def compute_mean_offsets(self, means: Array) -> Array:
        """Return each mean as seen from each origin: (regions, groups, d)."""
        return np.asarray((means - self.anchors[:, None]) - self.offsets[:, None])

    def select_first(self, count: int) -> Regions:
        facets = self.facets.select_rows(self.facets.region < count)
        return replace(
            self, anchors=self.anchors[:count], offsets=self.offsets[:count], facets=facets
        )

    def tabulate_sides(self, values: Array) -> Array:
        """On a line: the least of each region's left and right facets' values, or infinity."""
        table = np.full((2, len(self), *values.shape[1:]), np.inf, values.dtype)
        is_right = (self.facets.normal[:, 0] > 0).astype(np.intp)
        np.minimum.at(table, (is_right, self.facets.region), values)
        return table

    def sum_over_facets(self, values: Array) -> Array:
        total = np.zeros((len(self), *values.shape[1:]), values.dtype)
        np.add.at(total, self.facets.region, values)
        return total


def clip_facets(precision: Precision, facets: Facets, region_count: int) -> Facets:
    """On a line or in a plane: cut each facet by its region's others, and drop empty ones.

    Every region has the same number of candidates.
    """
    side_count, dimension = len(facets.region) // region_count, facets.normal.shape[1]
    if side_count < 2 or dimension > 2:
        return facets
    normals = facets.normal.reshape(region_count, side_count, dimension)
    distances = facets.distance.reshape(region_count, side_count)
    # Along candidate j, constraint l leaves the y with rate[j, l] * y <= room[j, l].
    alignment = normals @ normals.mT
    room = distances[:, None] - alignment * distances[..., None]
    rate = alignment * 0 if dimension == 1 else facets.tangent.reshape(normals.shape) @ normals.mT
    rounding = 64 * precision.eps
    slack = rounding * (1 + abs(facets.anchor + facets.offset).sum(axis=1) + abs(facets.distance))
    slack = slack.reshape(region_count, side_count, 1)
    is_parallel = abs(rate) <= rounding
    # Of constraints that coincide, only the first is a facet.
    is_repeated = (alignment > 0) & np.tri(side_count, k=-1, dtype=bool)
    is_hidden = (is_parallel & (room < np.where(is_repeated, slack, -slack))).any(axis=-1)
    cuts, far = room / np.where(is_parallel, 1, rate), facets.end[0]
    start = np.where(~is_parallel & (rate < 0), cuts, -far).max(axis=-1, initial=-far).ravel()
    end = np.where(~is_parallel & (rate > 0), cuts, far).min(axis=-1, initial=far).ravel()
    return facets._replace(start=start, end=end).select_rows(~is_hidden.ravel() & (start < end))


def build_voronoi_cells(
    precision: Precision, anchors: Array, offsets: Array, shifts: Array | None = None
) -> Regions:
    """Return the cells of the sites. ``shifts[i, j]`` moves the facet of i and j towards j."""
    own, other = np.nonzero(~np.eye(len(anchors), dtype=bool))
    steps = (anchors[other] - anchors[own]) + (offsets[other] - offsets[own])
    gaps = precision.fn.sqrt((steps * steps).sum(axis=1))
    normal, distance = steps / gaps[:, None], gaps / 2
    foot_offset = (offsets[own] + offsets[other]) / 2
    if shifts is not None:
        distance = distance + shifts[own, other]
        foot_offset = foot_offset + normal * shifts[own, other, None]
    far = np.full(len(own), precision.to_number(MAX_FACET_LENGTH))
    foot_anchor = (anchors[own] + anchors[other]) / 2
    facets = Facets(own, other, normal, distance, foot_anchor, foot_offset, -far, far)
    return Regions(anchors, offsets, clip_facets(precision, facets, len(anchors)))


def build_polyhedra(precision: Precision, levels: Array, *, is_partition: bool = False) -> Regions:
    """Return the regions where ``levels[region, side] @ (1, x)`` is negative for every side.

    A partition is two half-spaces.
    """
    region_count, side_count, column_count = levels.shape
    region, side = np.divmod(np.arange(region_count * side_count), max(side_count, 1))
    rows = levels.reshape(-1, column_count)
    norms = precision.fn.sqrt((rows[:, 1:] * rows[:, 1:]).sum(axis=1))
    normal, distance = rows[:, 1:] / norms[:, None], -rows[:, 0] / norms
    far = np.full(len(rows), precision.to_number(MAX_FACET_LENGTH))
    side = 1 - region if is_partition else side
    facets = Facets(
        region, side, normal, distance, normal * 0, normal * distance[:, None], -far, far
    )
    origins = np.full((region_count, column_count - 1), precision.to_number(0))
    return Regions(origins, origins, clip_facets(precision, facets, region_count))
