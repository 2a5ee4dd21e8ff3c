"""Generalized k-means, with or without trimming.

The parameters are the centres' offsets from their anchors, centre by centre, and then any trimming
radius. The interior term of M has its derivative moved to the density by Gauss's theorem. That form
needs no Ω'', and so covers kinks, and medoids at p = 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Protocol

import numpy as np

from twomeans_generated.estimators import kmeans
from twomeans_numeric.core.errors import PrecisionError, UndefinedResultError
from twomeans_numeric.core.linalg import Reflection
from twomeans_numeric.core.newton import StepControl
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.types import Array, IndexArray, Number
from twomeans_numeric.estimators.base import (
    ACTIVE,
    Estimator,
    LinearRuleJacobian,
    PerBlock,
    PointScores,
    Rule,
    Term,
)
from twomeans_numeric.estimators.penalty import ScaledPenalty
from twomeans_numeric.measures.base import Degree, MatrixTerm, Nodes
from twomeans_numeric.measures.regions import (
    Facets,
    RadialStructure,
    Regions,
    build_voronoi_cells,
)


class MeasureSummary(Protocol):
    """What k-means reads of its measure."""

    precision: Precision
    spread: float
    is_mirror_symmetric: bool


def _get_offset(nodes: Nodes, block: int) -> Sequence[Number] | Array:
    return nodes.offset if block == ACTIVE else [nodes.transverse]


def compute_facet_speeds(
    facets: Facets, nodes: Nodes, block: int, *, is_relative: bool = False
) -> list[Number]:
    """Return the speeds with the own centre's coordinates, and then with the neighbour's."""
    gap, own = 2 * facets.distance[nodes.index], _get_offset(nodes, block)
    steps = facets.normal.T[:, nodes.index] * gap if block == ACTIVE else [0]
    speeds = [kmeans.compute_facet_speeds(x, x - s, gap) for x, s in zip(own, steps, strict=True)]
    return [s.own_relative if is_relative else s.own for s in speeds] + [s.other for s in speeds]


class KMeansTerm(Term):
    """All cells at once. A cell's score is ω, and under trimming also its indicator."""

    def __init__(self, estimator: KMeansEstimator, regions: Regions) -> None:
        self.estimator, self.regions = estimator, regions
        count = len(regions)
        self.rows = estimator.rows[0][:count], estimator.rows[1][:count]
        self.interior_columns = estimator.columns[0][:count], estimator.columns[1][:count]
        self.facet_columns = estimator.get_facet_columns(regions.facets)
        # A sphere moves with its centre, so in this form only the radius gives it a speed.
        self.sphere_columns = self.rows[0][:, estimator.dimension :], self.rows[1][:, :0]
        score, interior = (Degree(1, 1), Degree(2, 2)) if estimator.is_quadratic else [Degree()] * 2
        self.score_degrees = [score] * self.rows[0].shape[1], [score]
        self.interior_degrees = interior, interior

    def compute_score(self, nodes: Nodes, block: int) -> Sequence[Number]:
        if block == ACTIVE:
            return nodes.compute_once(self._compute_active_score)
        return nodes.compute_once(self._compute_transverse_score)

    def _compute_gain(self, nodes: Nodes) -> Number:
        return self.estimator.compute_gain(nodes.distance)

    def _compute_active_score(self, nodes: Nodes) -> list[Number]:
        gain = nodes.compute_once(self._compute_gain)
        return [gain * part for part in nodes.offset] + [1] * self.estimator.is_trimmed

    def _compute_transverse_score(self, nodes: Nodes) -> list[Number]:
        return [nodes.compute_once(self._compute_gain) * nodes.transverse]

    def compute_loss(self, nodes: Nodes) -> Number:
        return self.estimator.penalty.compute_value(self.estimator.clip_distance(nodes.distance))

    def compute_interior(self, nodes: Nodes, block: int) -> MatrixTerm:
        active, transverse_gain = nodes.gradient
        gradient = active if block == ACTIVE else [transverse_gain * nodes.transverse]
        return MatrixTerm(self.compute_score(nodes, block), gradient)

    def compute_facet_terms(self, nodes: Nodes, block: int) -> MatrixTerm:
        speeds = compute_facet_speeds(self.regions.facets, nodes, block, is_relative=True)
        return MatrixTerm(self.compute_score(nodes, block), speeds)

    def compute_sphere_terms(self, nodes: Nodes, block: int) -> MatrixTerm:
        code = self.estimator.precision.bind_module(kmeans)
        speeds = code.compute_sphere_speeds(nodes.distance, self.regions.radius)
        return MatrixTerm(self.compute_score(nodes, block), [speeds.radius])


class KMeansEstimator(Estimator):
    """k centres near the ``anchors``, which are (k, d)."""

    has_objective = True

    def __init__(
        self, measure: MeasureSummary, penalty: ScaledPenalty, trim: Fraction, anchors: Array
    ) -> None:
        self.measure, self.precision, self.penalty = measure, measure.precision, penalty
        self.anchors, self.trim, self.is_trimmed = anchors, trim, bool(trim)
        self.cluster_count, self.dimension = anchors.shape
        self.primary_count = anchors.size
        self.sizes = anchors.size + self.is_trimmed, len(anchors)
        self.is_quadratic = penalty.degree == 2 and not trim
        self.parameter_unit, self.jacobian_unit = penalty.sigma, penalty.jacobian_unit
        self._kept_mass = self.precision.to_number(1 - trim)
        self.score_offset = np.zeros(self.sizes[ACTIVE], self.precision.dtype)
        self.score_offset[self.primary_count :] = -self._kept_mass
        centers = np.arange(anchors.size).reshape(anchors.shape)
        self.columns = centers, np.arange(len(anchors))[:, None]
        radius_column = np.full((len(anchors), self.is_trimmed * 1), anchors.size)
        self.rows = np.hstack([centers, radius_column]), self.columns[1]
        self._radial = RadialStructure(penalty.kinks, not penalty.is_smooth_near_origin)
        # Nearer to a centre a bounded slope adds nothing, but a formula such as x/tanh(x) would
        # add its rounding errors.
        self._min_distance = self.precision.eps * measure.spread * (penalty.orders[0] >= 1)
        one = self.precision.to_number(1)
        self._quadratic_gain = kmeans.compute_score_gain(one, penalty.compute_slope(one))

    def split_parameters(self, parameters: Array) -> tuple[Array, Number]:
        """Return the centres' offsets, and the radius."""
        offsets = parameters[: self.primary_count].reshape(self.anchors.shape)
        return offsets, parameters[-1] if self.is_trimmed else np.inf

    def compute_centers(self, parameters: Array) -> Array:
        return np.asarray(self.anchors + self.split_parameters(parameters)[0])

    def clip_distance(self, distance: Array) -> Array:
        if self.penalty.degree is not None:
            return distance
        return np.asarray(np.maximum(distance, self._min_distance))

    def compute_gain(self, distance: Array) -> Number:
        """Return the score per unit of offset."""
        if self.penalty.degree == 2:
            return self._quadratic_gain
        slope = self.penalty.compute_slope(self.clip_distance(distance))
        return kmeans.compute_score_gain(distance, slope)

    def get_facet_columns(self, facets: Facets) -> PerBlock[IndexArray]:
        active, transverse = (
            np.concatenate([columns[facets.region], columns[facets.side]], axis=1)
            for columns in self.columns
        )
        return active, transverse

    def get_symmetry(self, parameters: Array) -> PerBlock[Reflection] | None:
        if not (self.measure.is_mirror_symmetric and self.anchors.shape == (2, 1)):
            return None
        if self.anchors[0, 0] != -self.anchors[1, 0] or parameters[0] != -parameters[1]:
            return None
        size = self.sizes[ACTIVE]
        active = Reflection(np.array([1, 0, 2][:size]), np.array([-1, -1, 1][:size]))
        return active, Reflection(np.array([1, 0]), np.array([1, 1]))

    def build_cells(self, parameters: Array) -> Regions:
        offsets, radius = self.split_parameters(parameters)
        cells = build_voronoi_cells(self.precision, self.anchors, offsets)
        return replace(cells, radius=radius, radial=self._radial)

    def build_terms(self, parameters: Array) -> Sequence[Term]:
        cells = self.build_cells(parameters)
        return [KMeansTerm(self, cells.select_first(1) if self.get_symmetry(parameters) else cells)]

    def control_step(
        self, parameters: Array, residual: Array, jacobian: Array, masses: Array
    ) -> StepControl:
        offsets, radius = self.split_parameters(parameters)
        scales = self.measure.spread + abs(offsets.ravel())
        # Centres must not cross each other.
        steps = (self.anchors - self.anchors[:, None]) + (offsets - offsets[:, None])
        gaps = abs(steps).max(axis=-1)
        np.fill_diagonal(gaps, np.inf)
        max_steps = np.minimum(scales, gaps.min(axis=1).repeat(self.dimension) / 4)
        if not self.is_trimmed:
            metric = self._quadratic_gain * masses.repeat(self.dimension)
            return StepControl(scales, max_steps, 0, metric if self.is_quadratic else None)
        if not jacobian[-1, -1] > 0:
            raise PrecisionError(f"the trimming sphere of radius {float(radius):g} meets no mass")
        # The radius matters through the mass that it sweeps. The objective is a maximum over the
        # radius, so a better radius may raise it.
        swept_mass = self._kept_mass * max(float(self.trim), 0.01)
        slack = np.append(scales * 0, 2 * residual[-1] * self.penalty.compute_slope(radius))
        return StepControl(
            np.append(scales, swept_mass / jacobian[-1, -1]),
            np.append(max_steps, radius / 2),
            slack,
        )

    def get_constraint_tolerance(self) -> float:
        return float(min(self.trim, 1 - self.trim)) / 100

    def correct_objective(self, parameters: Array, objective: Number, residual: Array) -> Number:
        if not self.is_trimmed:
            return objective
        return objective - residual[-1] * self.penalty.compute_value(parameters[-1])

    def convert_objective(self, objective: Number) -> Number:
        return self.penalty.convert_mean(objective / self._kept_mass)

    def estimate_condition(self, parameters: Array, jacobian: Array) -> Number:
        if not self.is_trimmed:
            return 1
        return max(10 / float(self.trim), 1 / (jacobian[-1, -1] * parameters[-1]))

    def build_rule(self, parameters: Array) -> Rule:
        """Every point goes to its nearest centre, trimmed or not."""
        offsets, _ = self.split_parameters(parameters)
        cells = build_voronoi_cells(self.precision, self.anchors, offsets)
        speeds = partial(compute_facet_speeds, cells.facets)
        return Rule(cells, self.get_facet_columns(cells.facets), speeds)

    def compute_rule_jacobian(self, parameters: Array) -> LinearRuleJacobian:
        if self.cluster_count != 2:
            raise UndefinedResultError(
                f"a direction and an intercept exist for k = 2; got k = {self.cluster_count}"
            )
        slopes = kmeans.compute_rule_jacobian(
            *self.compute_centers(parameters) * self.penalty.sigma
        )
        rows = np.zeros((1 + self.dimension, self.sizes[ACTIVE]), self.precision.dtype)
        rows[0, : self.primary_count] = np.concatenate(slopes.intercept)
        rows[1:, : self.primary_count] = np.kron(
            slopes.direction, np.eye(self.dimension, dtype=int)
        )
        return LinearRuleJacobian(rows[:1], rows[1:], np.array([slopes.direction]))

    def build_point_scorer(
        self, parameters: Array, resolution: Number
    ) -> Callable[[Sequence[Array], Array, Number], PointScores]:
        precision, (offsets, radius) = self.precision, self.split_parameters(parameters)
        centers, one = self.compute_centers(parameters), precision.to_number(1)
        steps = centers - centers[:, None]
        gaps = precision.fn.sqrt((steps * steps).sum(axis=-1) + np.eye(len(steps), dtype=int))
        normals = steps / gaps[..., None]
        feet = (self.anchors + self.anchors[:, None]) / 2 + (offsets + offsets[:, None]) / 2
        limits = (normals * feet).sum(axis=-1) - resolution

        def locate_points(active: Sequence[Array]) -> Number:
            """A point on a facet goes to the later cell, as in rule (2)."""
            cell: Number = 0
            for other in range(1, len(centers)):
                parts = [normals[cell, other, axis] * x for axis, x in enumerate(active)]
                is_beyond = sum(parts[1:], parts[0]) >= limits[cell, other]
                cell = is_beyond.astype(np.intp) if other == 1 else np.where(is_beyond, other, cell)
            return cell

        def score_points(active: Sequence[Array], square: Array, _: Number) -> PointScores:
            cell = locate_points(active)
            offset = [x - column.take(cell) for x, column in zip(active, centers.T, strict=True)]
            if self.is_quadratic:
                gain = self._quadratic_gain
                return PointScores(cell, self.rows, ([gain * x for x in offset], [gain]))
            distance = precision.fn.sqrt(sum(x * x for x in offset) + square)
            if not (distance < np.inf).all():
                raise PrecisionError("x is too large for float64")
            is_kept, is_center = distance <= radius, distance == 0
            if is_center.any() and not self.penalty.slope_limits[0] < np.inf:
                raise ValueError("x is a centre, where this penalty's influence is infinite")
            # At a centre the score is 0: the mean of its limits.
            distance = np.where(is_kept & ~is_center, distance, one)
            slope = self.penalty.compute_slope(distance)
            gain = np.where(is_kept, kmeans.compute_score_gain(distance, slope), 0 * one)
            excess = [np.where(is_kept, one, 0 * one) - self._kept_mass] if self.is_trimmed else []
            return PointScores(cell, self.rows, ([gain * x for x in offset] + excess, [gain]))

        return score_points
