"""The influence functions at given points: coefficients times the points' scores."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from twomeans_numeric.core import validation
from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.parallelism import BLOCK_SIZE, apply_in_blocks
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.estimators.base import ACTIVE, TRANSVERSE, PointScores
from twomeans_numeric.estimators.generated import LABELS
from twomeans_numeric.problems.solver import Solution

type PointFunction = Callable[[Array, Array | None], Array]


def validate_points(x: object, p: int, *, is_exact: bool = False) -> Array:
    """Return an array of the shape (..., p). One number is a point if p is 1."""
    parse = validation.parse_fraction_array if is_exact else validation.validate_float_array
    array = parse("x", x)
    if array.shape[-1:] != (p,) and (array.ndim, p) != (0, 1):
        hint = ". Pass several points as a column, x[:, None]" if p == 1 else ""
        raise ValueError(f"x must have the shape (..., {p}), as p is {p}; got {array.shape}{hint}")
    return np.atleast_1d(array)


def validate_labels(label: object, shape: tuple[int, ...]) -> Array:
    """Return one label for each point of an array of points with the leading ``shape``."""
    labels = None if label is None else validation.validate_float_array("label", label)
    if labels is None or not np.isin(labels, LABELS).all():
        raise ValueError(
            "label must be -1 for a point of the first group and 1 for one of the second, as this "
            f"method learns from labels; got {validation.format_value(label)}"
        )
    try:
        return np.broadcast_to(labels, shape).ravel()
    except ValueError:
        raise ValueError(f"label must broadcast to the shape {shape}; got {labels.shape}") from None


class _Batch(NamedTuple):
    scores: PointScores
    transverse: Array
    transverse_square: Array


class PointwiseInfluence:
    """Builds functions of points (n, p) and labels that compute in ``precision``.

    The solution may have more digits, and still gives coefficients for fast float64 code.
    """

    def __init__(self, solution: Solution, precision: Precision) -> None:
        self.solution, self.precision, problem = solution, precision, solution.problem
        self._frame, estimator = problem.frame, solution.estimator
        if precision is not solution.precision:
            measure = problem.build_measure(precision)
            estimator = problem.build_estimator(measure, solution.optimum.anchors)
        # Only a search's ties make a facet's position uncertain.
        resolution = precision.to_number(solution.resolution * problem.matches_by_error)
        parameters = precision.to_array(solution.parameters)
        self._score_points = estimator.build_point_scorer(parameters, resolution)

    def _select_by_cell(self, values: Array, cell: Number) -> Number:
        if (abs(values - values[0]) <= 4 * self.precision.eps * abs(values[0])).all():
            return values[0]
        return values.take(cell)

    def _apply_coefficients(self, coefficients: Array, block: int, batch: _Batch) -> list[Number]:
        cell, rows, scores = batch.scores.cell, batch.scores.rows[block], batch.scores.scores[block]
        results = []
        for functional in coefficients:
            pairs = zip(functional[rows.T], scores, strict=True)
            parts = [self._select_by_cell(values, cell) * score for values, score in pairs]
            results.append(sum(parts[1:], parts[0]))
        return results

    def _sum_squares(self, coefficients: Array, block: int, batch: _Batch) -> Number:
        rows, scores = batch.scores.rows[block], batch.scores.scores[block]
        if len(scores) > 1:
            return sum(x * x for x in self._apply_coefficients(coefficients, block, batch))
        weights = (coefficients * coefficients).sum(axis=0)[rows[:, 0]]
        return self._select_by_cell(weights, batch.scores.cell) * scores[0] ** 2

    def _stack_vectors(self, coefficients: Sequence[Array], batch: _Batch) -> tuple[Array, Number]:
        """Return the active values (n, m), and the transverse ones (n, m, coordinates) or None."""
        zero = batch.transverse_square * 0
        active, *gains = (
            np.stack([x + zero for x in self._apply_coefficients(rows, block, batch)], axis=1)
            for block, rows in enumerate(coefficients)
        )
        return active, gains[0][..., None] * batch.transverse[:, None] if gains else None

    def _build_function(
        self, coefficients: Sequence[Array], combine: Callable[[Sequence[Array], _Batch], Array]
    ) -> PointFunction:
        precision = self.precision
        converted = [precision.to_array(rows) for rows in coefficients]

        def evaluate_block(points: Array, labels: Array | None = None) -> Array:
            active, rest = self._frame.split_points(precision, points)
            square = rest[:, 0] ** 2 if rest.shape[1] == 1 else np.einsum("ij,ij->i", rest, rest)
            label = 0 if labels is None else precision.to_array(labels)
            batch = _Batch(self._score_points(active, square, label), rest, square)
            values = combine(converted, batch)
            if not precision.is_multiple and not np.isfinite(values).all():
                raise PrecisionError("the influence at x overflows in float64")
            return values

        def evaluate_points(points: Array, labels: Array | None) -> Array:
            if labels is not None:
                return evaluate_block(points, labels)
            # A working precision is local to its thread.
            use_threads = not precision.is_multiple
            return apply_in_blocks(evaluate_block, points, 4 * BLOCK_SIZE, use_threads=use_threads)

        return evaluate_points

    def _join_vectors(self, coefficients: Sequence[Array], batch: _Batch) -> Array:
        active, transverse = self._stack_vectors(coefficients, batch)
        dimension = self.solution.measure.dimension
        shaped = active.reshape(len(active), active.shape[1] // dimension, dimension)
        return self._frame.join_vectors(self.precision, shaped, transverse)

    def build_center_influence(self) -> PointFunction:
        return self._build_function(self.solution.get_parameter_coefficients(), self._join_vectors)

    def build_parameter_influence(self) -> PointFunction:
        def concatenate_blocks(coefficients: Sequence[Array], batch: _Batch) -> Array:
            active, transverse = self._stack_vectors(coefficients, batch)
            if transverse is None:
                return active
            return np.hstack([active, *transverse.swapaxes(0, 1)])

        return self._build_function(self.solution.get_parameter_coefficients(), concatenate_blocks)

    def _get_rule_coefficients(self) -> tuple[Array, list[Array]]:
        """Return those of the intercept, and each block's of the direction."""
        solution = self.solution
        jacobian = solution.estimator.compute_rule_jacobian(solution.parameters)
        unit, blocks = solution.estimator.parameter_unit, solution.asymptotics.blocks
        functionals = jacobian.direction, jacobian.transverse_direction
        direction = [f @ b.response * unit for f, b in zip(functionals, blocks, strict=False)]
        # Without a fused multiply-add, mirror images cancel exactly.
        intercept = (jacobian.intercept.T * blocks[ACTIVE].response).sum(axis=0, keepdims=True)
        return intercept * unit, direction

    def build_direction_influence(self) -> PointFunction:
        _, direction = self._get_rule_coefficients()
        return self._build_function(direction, lambda c, batch: self._join_vectors(c, batch)[:, 0])

    def build_intercept_influence(self) -> PointFunction:
        (intercept, direction), origin = self._get_rule_coefficients(), self._frame.origin

        def compute_intercept(coefficients: Sequence[Array], batch: _Batch) -> Array:
            (values,) = self._apply_coefficients(coefficients[0], ACTIVE, batch)
            if origin is not None:
                moves = self._join_vectors(coefficients[1:], batch)[:, 0]
                values = values - moves @ self.precision.to_array(origin)
            return np.asarray(values)

        return self._build_function([intercept, *direction], compute_intercept)

    def build_influence(self, is_optimal: bool) -> PointFunction:
        if is_optimal:
            return lambda points, _: np.full(len(points), self.precision.to_number(0))

        def compute_influence(coefficients: Sequence[Array], batch: _Batch) -> Array:
            # Adding zero turns -0 into 0.
            return np.asarray(self._apply_coefficients(coefficients[0], ACTIVE, batch)[0] + 0)

        coefficients = self.solution.compute_influence_coefficients()
        return self._build_function([coefficients], compute_influence)

    def build_influence2(self) -> PointFunction:
        def compute_influence2(coefficients: Sequence[Array], batch: _Batch) -> Array:
            total = self._sum_squares(coefficients[ACTIVE], ACTIVE, batch)
            if len(coefficients) > 1:
                gain = self._sum_squares(coefficients[TRANSVERSE], TRANSVERSE, batch)
                total = total + gain * batch.transverse_square
            return np.broadcast_to(total, batch.transverse_square.shape)

        return self._build_function(self.solution.influence2_coefficients, compute_influence2)
