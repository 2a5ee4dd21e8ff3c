"""Integrals against one group's density over a region bounded by lines and conics, and its faces.

In a plane they are iterated integrals in axes that suit the region. On a line only the inner
integral is left.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Protocol

import numpy as np

from twomeans_numeric.core.errors import EvaluationLimitError
from twomeans_numeric.core.linalg import solve_linear
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.quadrature import (
    MAX_LINEAR_RATIO,
    SQUARE,
    Panels,
    Points,
    apply_log_weight,
    build_interval_panels,
    integrate_panels,
)
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.measures import conic_curves
from twomeans_numeric.measures.conic_curves import Conic, evaluate_level

# The most nodes of one integral, in float64 and with more digits.
MAX_NODES = {False: 3_000_000, True: 1_000_000}
# The first breaks on each half-line, in spreads. A normal density needs no others in float64.
INITIAL_BREAKS = (0, 4.5, 9)

# Takes the coordinates of points as seen from the group's mean, and returns the components.
type PointIntegrand = Callable[[Sequence[Array]], Sequence[Number]]


class Density(Protocol):
    """One group on a line or in a plane. Offsets are taken from its ``mean``.

    The points ``mean + root @ z`` are about spherical in z. ``spread`` and ``kinks`` refer to z.
    """

    mean: Array
    root: Array
    spread: float
    # The radii of the circles about the mean on which the density is not smooth.
    kinks: Sequence[Number]

    def compute_log_density(self, offset: Sequence[Array]) -> Array: ...
    def compute_log_gradient(self, offset: Sequence[Array]) -> Sequence[Number]: ...


def _build_half_line_panels(
    precision: Precision, breaks: list[Number], branch_points: list[Number], width: Number
) -> Panels:
    """Return panels from 0 to infinity. The density varies over lengths like ``width``.

    An integrand behaves like a square root at each branch point. So a panel near one is spaced by
    the root of the distance from it, and is near no other on its far side.
    """
    ends = {*breaks, *branch_points}
    for point in branch_points:
        ends |= {point / 2, 2 * point} if point > width / 2 else set()
    ordered = sorted(end for end in ends if 0 <= end < conic_curves.MAX_DISTANCE)

    def find_near_branches(low: Number, high: Number) -> list[Number]:
        max_gap = min(high - low, max(low, width))
        below = [point for point in branch_points if low - max_gap < point <= low]
        above = [point for point in branch_points if high <= point < high + max_gap]
        is_graded = high > MAX_LINEAR_RATIO * max(low, width)
        return [] if is_graded else sorted(below)[-1:] + sorted(above)[:1]

    pairs = pairwise(ordered)
    middles = [(low + high) / 2 for low, high in pairs if len(find_near_branches(low, high)) == 2]
    edges = precision.to_array([*sorted({*ordered, *middles}), np.inf])
    panels = build_interval_panels(precision, edges[None], graded=True)
    for index, (low, high) in enumerate(pairwise(edges)):
        if near := find_near_branches(low, high):
            point = min(near, key=lambda point: abs(2 * point - low - high))
            first, last = sorted(precision.fn.sqrt(abs(end - point)) for end in (low, high))
            panels.kind[index], panels.anchor[index] = SQUARE, point
            panels.length[index] = precision.to_number(1 if point <= low else -1)
            panels.low[index], panels.width[index] = first, last - first
    return panels


class RegionQuadrature:
    """The region where each row of ``levels``, as ``conic_curves`` defines them, is negative."""

    def __init__(self, precision: Precision, density: Density, levels: Array) -> None:
        self.precision, self.density, self.dimension = precision, density, len(density.mean)
        origin = precision.to_array([*density.mean, 0][:2])
        if self.dimension == 2:
            whitened = [conic_curves.transform_level(row, origin, density.root.T) for row in levels]
            rotation = conic_curves.select_axes(precision, np.reshape(whitened, (-1, 6)))
            self._axes = rotation @ density.root.T
        else:
            self._axes = precision.to_array([[0, 1], [density.root[0, 0], 0]])
        (a, b), (c, d) = self._axes
        self._area = abs(a * d - b * c)
        self._inverse_axes = solve_linear(self._axes, precision.to_array(np.eye(2)))
        rows = [conic_curves.transform_level(level, origin, self._axes) for level in levels]
        self._faces = [Conic(precision, precision.to_array(row)) for row in rows]
        circles = [precision.to_array([-r * r, 0, 0, 1, 0, 1]) for r in density.kinks]
        self._curves = [face for face in self._faces if any(face.level[1:])]
        self._curves += [Conic(precision, circle) for circle in circles]
        self._breaks = precision.to_array(np.multiply(INITIAL_BREAKS, density.spread))
        self._node_count = 0

    def _convert_to_offset(self, s: Array, t: Array) -> list[Array]:
        return [s * outer + t * inner for outer, inner in self._axes.T[: self.dimension]]

    def _compute_weighted_entries(
        self, integrand: PointIntegrand, s: Array, t: Array, factor: Array
    ) -> Array:
        self._node_count += t.size
        if self._node_count > (max_nodes := MAX_NODES[self.precision.is_multiple]):
            raise EvaluationLimitError(
                f"quadrature at {self.precision.digits} digits exceeds max_nodes={max_nodes}; a "
                "score must be smooth inside each of its regions"
            )
        offset = self._convert_to_offset(s, t)
        log_density = self.density.compute_log_density(offset)
        return apply_log_weight(self.precision, integrand(offset), log_density, factor * self._area)

    @cached_property
    def _outer_panels(self) -> Panels:
        """Panels in s, on both sides of 0."""
        branch_points = [point for curve in self._curves for point in curve.branch_points]
        points = [point for curve in self._curves for point in curve.list_landmarks()]
        points += conic_curves.find_intersections(self.precision, self._curves)
        halves = []
        for sign in (-1, 1):
            breaks = [*self._breaks, *(sign * point for point in points)]
            branches = [sign * point for point in branch_points]
            panels = _build_half_line_panels(self.precision, breaks, branches, self._breaks[-1])
            halves.append(panels._replace(anchor=sign * panels.anchor, length=sign * panels.length))
        return Panels(*map(np.concatenate, zip(*halves, strict=True)))

    def _build_inner_panels(self, anchor: Array, step: Array) -> Panels:
        """Return the panels in t that lie inside the region, with an owner for each s."""
        s, zero = anchor + step, step * 0
        roots = [root for curve in self._curves for root in curve.find_roots(anchor, step)]
        # Under heavy tails, a distant line has its mass spread as widely as it is far.
        scale = np.maximum(abs(s) / self._breaks[-1], zero + 1)
        fixed = [*(scale * point for point in self._breaks), zero + np.inf]
        halves = [
            [*fixed, *(np.where((sign * t > 0) & (t < np.inf), sign * t, zero) for t in roots)]
            for sign in (-1, 1)
        ]
        breaks = np.sort(np.array(halves).transpose(2, 0, 1).reshape(2 * len(s), -1), axis=1)
        panels = build_interval_panels(self.precision, breaks, graded=True)
        owner, sign = panels.owner // 2, panels.owner % 2 * 2 - 1
        panels = panels._replace(
            owner=owner, anchor=sign * panels.anchor, length=sign * panels.length
        )
        middle = panels.map_nodes(self.precision, self.precision.to_array([0.5])).position[:, 0]
        is_inside = np.ones(len(owner), bool)
        for face in self._faces:
            is_inside &= evaluate_level(face.level, s[owner], middle) < 0
        return Panels(*(column[is_inside] for column in panels))

    def integrate_interior(self, integrand: PointIntegrand, entry_count: int) -> Array:
        """Return the integral of each of the ``entry_count`` components over the region."""
        precision = self.precision
        # The largest inner integral of each component's absolute value. Errors count against it,
        # since an inner integral may itself cancel to rounding noise.
        largest = np.full((entry_count, 1), precision.to_number(0))

        def get_inner_scale(norms: Array) -> Array:
            np.maximum(largest, norms.max(axis=1, keepdims=True), out=largest)
            return np.broadcast_to(largest, norms.shape)

        def integrate_lines(outer: Points) -> Array:
            anchor, step, jacobian = (a.ravel() for a in np.broadcast_arrays(*outer[1:]))
            panels = self._build_inner_panels(anchor, step)
            shape = entry_count, *outer.step.shape
            if not len(panels.owner):
                return np.full(shape, precision.to_number(0))

            def compute_entries(inner: Points) -> Array:
                owner = inner.owner[:, None]
                factor = inner.jacobian * jacobian[owner]
                if not largest.any():
                    # A region that rounding has left as a sliver has a width that is only noise.
                    middle = inner.position[:, len(inner.position[0]) // 2, None]
                    size = middle * 0 + self.density.spread**self.dimension / 30
                    sample = self._compute_weighted_entries(
                        integrand, (anchor + step)[owner], middle, size
                    )
                    largest[:] = abs(sample).max(axis=1)
                return self._compute_weighted_entries(
                    integrand, (anchor + step)[owner], inner.position, factor
                )

            values = integrate_panels(
                precision, compute_entries, panels, len(step), get_inner_scale
            )
            return values.reshape(shape)

        if self.dimension == 1:
            return integrate_lines(self._build_single_node()).ravel()
        return integrate_panels(
            precision, integrate_lines, self._outer_panels, 1, lambda n: np.maximum(n, largest / 8)
        )[:, 0]

    def _build_single_node(self) -> Points:
        zero = self.precision.to_array([[0]])
        return Points(np.zeros(1, int), zero, zero, zero + 1)

    def _is_on_region(self, side: int, s: Array, t: Array) -> Array:
        """Return whether points of one curve satisfy the other constraints.

        Of two curves that coincide, the later one counts as shifted to a fixed side of the
        earlier one. Adjacent regions then agree on which of their faces exist.
        """
        face, is_inside = self._faces[side], np.ones(t.shape, bool)
        for index, other in enumerate(self._faces):
            if index == side:
                continue
            if any(other.level[1:]) and face.get_orientation(other):
                is_upward = other.level @ np.array([17, 29, 43, 61, 83, 107]) > 0
                is_inside &= is_upward == (index > side)
            else:
                is_inside &= evaluate_level(other.level, s, t) < 0
        return is_inside

    def integrate_face(self, integrand: PointIntegrand, entry_count: int, side: int) -> Array:
        """Return the integrals against the density and arc length, over one face."""
        precision, face = self.precision, self._faces[side]
        if not any(face.level[1:]):
            return np.full(entry_count, precision.to_number(0))

        def compute_entries(outer: Points, function: PointIntegrand = integrand) -> Array:
            anchor, step, jacobian = np.broadcast_arrays(*outer[1:])
            total = np.full((entry_count, *step.shape), precision.to_number(0))
            for roots in face.find_roots(anchor, step):
                is_used = roots < np.inf
                if function is integrand:
                    s, t = (anchor + step)[is_used], roots[is_used]
                    is_used[is_used] = self._is_on_region(side, s, t)
                if not is_used.any():
                    continue
                s, t = (anchor + step)[is_used], roots[is_used]
                # The element of area over the level's slope in t, times its gradient's length in x.
                gradient = self._inverse_axes @ conic_curves.compute_level_gradient(
                    face.level, s, t
                )
                square = face.compute_discriminant(anchor[is_used], step[is_used])
                arc = precision.fn.sqrt((gradient**2).sum(axis=0) / square) * jacobian[is_used]
                total[:, is_used] += self._compute_weighted_entries(function, s, t, arc)
            return total

        if self.dimension == 1:
            return compute_entries(self._build_single_node()).ravel()
        # A score may vanish on the face, and a face may have no length, up to rounding noise. So
        # errors count against the score's size beside the whole curve.
        nodes, weights, _ = precision.get_gauss_rule(8)
        shift = self._axes.sum(axis=0) * self.density.spread / 4

        def evaluate_nearby(offset: Sequence[Array]) -> Sequence[Number]:
            return integrand([offset[0] + shift[0], offset[1] + shift[1]])

        sizes = abs(
            compute_entries(self._outer_panels.map_nodes(precision, nodes), evaluate_nearby)
        )
        floor = (np.where(sizes < np.inf, sizes, 0) @ weights).sum(axis=1)[:, None]
        return integrate_panels(
            precision, compute_entries, self._outer_panels, 1, lambda n: np.maximum(n, floor)
        )[:, 0]
