"""Any method that ``twomeans_derive`` generated from a definition, for two groups.

The parameters are in the model's units, so the equations need not be equivariant.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from types import ModuleType

import numpy as np

from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.linalg import solve_linear
from twomeans_numeric.core.newton import StepControl
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.estimators.base import (
    ACTIVE,
    BLOCKS,
    Estimator,
    LinearRuleJacobian,
    PerBlock,
    PointScores,
    Rule,
    Term,
)
from twomeans_numeric.measures.base import Degree, MatrixTerm, Nodes, PopulationMeasure
from twomeans_numeric.measures.conic import ConicMeasure, build_conic_regions
from twomeans_numeric.measures.regions import Regions, build_polyhedra

# Of the first and the second group.
LABELS = np.array([-1, 1])
# Of the monomials whose coefficients make up a level: 1, u, y, u², uy and y².
DEGREES = (0, 1, 1, 2, 2, 2)


def get_block_indices(module: ModuleType, p: int, dimension: int = 1) -> PerBlock[list[int]]:
    """Return which of a generated module's parameters are active, and which transverse.

    ``dimension`` is the number of active coordinates.
    """
    count = len(module.PARAMETERS)
    split = count - module.TRANSVERSE_COUNT * (dimension == 1)
    if p == 1:
        return list(range(split - module.ISOTROPIC_COUNT)), []
    return list(range(split)), list(range(split, count))


def compute_separation(measure: PopulationMeasure) -> Number:
    """Return about half the distance between two groups, in spreads."""
    return abs(measure.means[1] - measure.means[0]).max() / (2 * measure.spread)


def evaluate_level(level: Sequence[Number], u: Array, y: Array) -> Array:
    """Return a generated level, a line or a conic, at points (u, y)."""
    value = level[0] + level[1] * u + level[2] * y
    if len(level) > 3:
        value = value + u * (level[3] * u + level[4] * y) + level[5] * y * y
    return np.asarray(value)


def _is_inside_level(level: Sequence[Number], value: Array) -> Array:
    """Return where a level is negative. A point on its curve goes to exactly one of the sides."""
    is_inside, is_tied = value < 0, value == 0
    for coefficient in level[1:] if is_tied.any() else ():
        is_inside, is_tied = is_inside | (is_tied & (coefficient < 0)), is_tied & (coefficient == 0)
    return np.asarray(is_inside)


def evaluate_piecewise(
    code: Number, kind: str, point: Sequence[Array], label: Number, values: Number, p: Number
) -> list[Array]:
    """Return the entries of the "score" or the "loss" at points (u, y, z), each in its region."""
    total: list[Array] = []
    for name in code.REGIONS:
        is_inside, depths = np.ones(point[0].shape, bool), []
        for level in getattr(code, f"compute_{name}_levels", lambda *_: ())(label, values):
            depths.append(abs(value := evaluate_level(level, *point[:2])))
            is_inside &= _is_inside_level(level, value)
        extra = [depths] * (name in code.SINGULAR_REGIONS)
        result = getattr(code, f"compute_{name}_{kind}")(point, label, values, p, *extra)
        entries = result if isinstance(result, tuple) else [result]
        total = total or [point[0] * 0] * len(entries)
        total = [a + np.where(is_inside, b, 0) for a, b in zip(total, entries, strict=True)]
    return total


def list_levels(module: ModuleType, p: int, parameters: Array, label: int) -> list[Sequence[float]]:
    """Return the level of every face at which a score of this label may jump."""
    values = np.zeros(len(module.PARAMETERS))
    active = get_block_indices(module, p, 2 if p == 2 else 1)[ACTIVE]
    values[active] = parameters[: len(active)]
    functions = [getattr(module, f"compute_{name}_levels", None) for name in module.REGIONS]
    return [level for function in filter(None, functions) for level in function(label, values)]


def _convert_degree(total: str | None, transverse: int | None, is_polynomial: bool) -> Degree:
    return Degree(
        float(Fraction(total)) if is_polynomial and total is not None else math.inf,
        math.inf if transverse is None else transverse,
    )


class GeneratedTerm(Term):
    """One region of the definition, once for each label that it holds."""

    def __init__(self, estimator: GeneratedEstimator, name: str, values: list[Number]) -> None:
        self.estimator, self._values, self._name = estimator, values, name
        code = estimator.code
        labels = code.REGION_LABELS[code.REGIONS.index(name)]
        self._labels = estimator.precision.to_array(labels)
        compute_levels = getattr(code, f"compute_{name}_levels", lambda *_: ())
        self._levels = [compute_levels(label, values) for label in self._labels]
        self.regions = regions = replace(
            estimator.build_regions(self._levels),
            groups=np.searchsorted(LABELS, labels),
            has_singular_facets=name in code.SINGULAR_REGIONS,
        )
        self.rows = self.interior_columns = estimator.repeat_indices(len(regions))
        self.facet_columns = estimator.repeat_indices(len(regions.facets.region))
        self.score_degrees = estimator.score_degrees
        self.interior_degrees = estimator.interior_degrees

    def _get_function(self, kind: str) -> Number:
        return getattr(self.estimator.code, f"compute_{self._name}_{kind}")

    def _compute_depths(self, nodes: Nodes, region: Number, side: Number) -> list[Number]:
        """Return minus each face's level: in a slab, or on the facets of the given ``side``."""
        table = self.estimator.precision.to_array(self._levels)[region]
        depths = []
        for number, (constant, slope, _) in enumerate(np.moveaxis(table, (-2, -1), (0, 1))):
            slope = slope * self.estimator.sigma
            if side is None:
                depths.append(abs(slope) * np.where(slope < 0, *nodes.distance))
            else:
                depths.append(abs(constant + slope * nodes.offset[0]) * (side != number))
        return depths

    def _evaluate(self, kind: str, nodes: Nodes, region: Number, side: Number = None) -> Number:
        point = nodes.compute_once(self.estimator.convert_nodes)
        arguments = [point, self._labels[region], self._values, self.estimator.p]
        if self.regions.has_singular_facets:
            arguments.append(self._compute_depths(nodes, region, side))
        return self._get_function(kind)(*arguments)

    def _compute_all_scores(self, nodes: Nodes) -> Number:
        return self._evaluate("score", nodes, nodes.index)

    def _compute_all_rows(self, nodes: Nodes) -> Number:
        has_shortcut = hasattr(self.estimator.code, f"compute_{self._name}_axis_interior")
        is_on_axis = has_shortcut and self.estimator.measure.dimension == 1
        return self._evaluate("axis_interior" if is_on_axis else "interior", nodes, nodes.index)

    def compute_score(self, nodes: Nodes, block: int) -> Sequence[Number]:
        scores = nodes.compute_once(self._compute_all_scores)
        return [scores[index] for index in self.estimator.indices[block]]

    def compute_loss(self, nodes: Nodes) -> Number:
        return self._evaluate("loss", nodes, nodes.index) if self.estimator.has_objective else 0

    def compute_interior(self, nodes: Nodes, block: int) -> MatrixTerm:
        indices, rows = self.estimator.indices[block], nodes.compute_once(self._compute_all_rows)
        return MatrixTerm([rows[row][column] for row in indices for column in indices])

    def compute_facet_terms(self, nodes: Nodes, block: int) -> MatrixTerm:
        estimator, facets = self.estimator, self.regions.facets
        region, side = facets.region[nodes.index], facets.side[nodes.index]
        scores = self._evaluate("score", nodes, region, side)
        point = nodes.compute_once(estimator.convert_nodes)
        faces = self._get_function("speeds")(point, self._labels[region], self._values)
        indices = estimator.indices[block]
        # Another face's speed may be undefined at these points.
        speeds = [
            faces[side][index]
            if np.ndim(side) == 0
            else sum(face[index] * (side == number) for number, face in enumerate(faces))
            for index in indices
        ]
        speeds = [speed / estimator.sigma for speed in speeds]
        return MatrixTerm([scores[index] for index in indices], speeds)


class GeneratedEstimator(Estimator):
    """``summary`` describes the model in its own units, as the generated start takes it."""

    def __init__(
        self, module: ModuleType, measure: PopulationMeasure, sigma: Number, summary: list[Number]
    ) -> None:
        self.measure, self.precision, self.sigma = measure, measure.precision, sigma
        self.code = code = self.precision.bind_module(module)
        self.one, self.p = self.precision.to_number(1), self.precision.to_number(measure.p)
        self.indices = get_block_indices(module, measure.p, measure.dimension)
        self.sizes = len(self.indices[0]), len(self.indices[1])
        self.primary_count, self.is_labelled = self.sizes[ACTIVE], code.IS_LABELLED
        self.has_objective = all(hasattr(code, f"compute_{name}_loss") for name in code.REGIONS)
        self.score_offset = np.zeros(self.sizes[ACTIVE], self.precision.dtype)
        self._start_values = self.precision.to_array(code.compute_start(summary))
        self.start = self._start_values[self.indices[ACTIVE]]
        convert = partial(_convert_degree, is_polynomial=code.IS_POLYNOMIAL)
        degrees = list(map(convert, code.SCORE_ORDERS, code.SCORE_TRANSVERSE_DEGREES, strict=True))
        active, transverse = ([degrees[index] for index in self.indices[block]] for block in BLOCKS)
        self.score_degrees = active, transverse
        total = max(degree.total for degree in degrees)
        first, second = (
            Degree(total, convert(None, degree).transverse)
            for degree in code.INTERIOR_TRANSVERSE_DEGREES
        )
        self.interior_degrees = first, second

    def _expand_parameters(self, parameters: Array) -> list[Number]:
        """Return all of the definition's parameters. The others keep their starting values."""
        return [*parameters, *self._start_values[len(parameters) :]]

    def repeat_indices(self, count: int) -> PerBlock[Array]:
        active, transverse = (np.tile(np.arange(size), (count, 1)) for size in self.sizes)
        return active, transverse

    def convert_nodes(self, nodes: Nodes) -> list[Number]:
        """Return the point (u, y, z) in the model's units."""
        if self.measure.dimension == 2:
            return [nodes.offset[0] * self.sigma, nodes.offset[1] * self.sigma, 0]
        y = nodes.transverse * self.sigma
        others = self.precision.fn.sqrt(max(self.p - 2, self.one * 0))
        return [nodes.offset[0] * self.sigma, y, y * others]

    def _build_half_spaces(self, table: Array, *, is_partition: bool = False) -> Regions:
        """Return polyhedra from the coefficients of 1, u and y in the model's units."""
        slopes = table[..., 1 : 1 + self.measure.dimension] * self.sigma
        if not (abs(slopes).sum(axis=-1) > 0).all():
            raise PrecisionError(
                f"{self.code.TITLE} has the direction 0, so all points go to the same group"
            )
        levels = np.concatenate([table[..., :1], slopes], axis=-1)
        return build_polyhedra(self.precision, levels, is_partition=is_partition)

    def build_regions(self, levels: Sequence[Sequence[Sequence[Number]]]) -> Regions:
        table = self.precision.to_array(levels)
        if not isinstance(self.measure, ConicMeasure):
            return self._build_half_spaces(table.reshape(len(levels), -1, 3))
        table = table.reshape(len(levels), -1, 6 if self.code.DIMENSION else 3)
        table = np.concatenate([table, table * 0], axis=2)[..., :6] * np.array(
            [self.sigma**n for n in DEGREES]
        )
        return build_conic_regions(self.precision, table, self.measure.dimension)

    def build_terms(self, parameters: Array) -> Sequence[Term]:
        values = self._expand_parameters(parameters)
        return [GeneratedTerm(self, name, values) for name in self.code.REGIONS]

    def control_step(
        self, parameters: Array, residual: Array, jacobian: Array, masses: Array
    ) -> StepControl:
        scales, condition = self._compute_scales(parameters), 1
        if not self.code.IS_MARGIN_LOSS:
            identity = self.precision.to_array(np.eye(len(jacobian)))
            condition = abs(solve_linear(jacobian, identity).T * jacobian).sum()
            if not condition * self.precision.eps < 1e-4:
                raise PrecisionError(
                    f"M is singular, or too nearly so: its condition is {float(condition):.1e} at "
                    f"{self.precision.digits} digits"
                )
        # Rounding noise in a step grows with the condition. A full step could take a slope to
        # exactly 0, where integrals may diverge.
        return StepControl(scales * max(1, condition / 100), scales * 0.6)

    def _compute_scales(self, parameters: Array) -> Array:
        """Return each parameter's size. One that is 0 by symmetry has none of its own."""
        if self.code.IS_MARGIN_LOSS:
            slopes = abs(parameters[1:])
            return np.append(max(abs(parameters[0]), self.one), slopes * 0 + slopes.max())
        sizes = abs(self.start)
        largest = sizes.max() or self.sigma
        floor = largest / 100 if isinstance(self.measure, ConicMeasure) else 0
        return np.asarray(np.maximum(abs(parameters), np.where(sizes > floor, sizes, largest)))

    def estimate_condition(self, parameters: Array, jacobian: Array) -> Number:
        measure = self.measure
        extent = abs(measure.means).max() / measure.spread
        # Moments about a group's mean are taken from coordinates that include that mean.
        condition = 1 + extent * (self.code.IS_POLYNOMIAL or isinstance(measure, ConicMeasure))
        if self.code.IS_MARGIN_LOSS:
            # The groups' mean scores cancel, up to a multiple of their distance.
            return condition + 1 / compute_separation(measure)
        if self.code.DIMENSION:
            # The direction may be a difference of parameters.
            terms = abs(self.compute_rule_jacobian(parameters).direction)
            size = abs(self.compute_direction(parameters)).max() + self.precision.tiny
            return condition + (terms @ self._compute_scales(parameters)).max() / size
        return condition

    def compute_direction(self, parameters: Array) -> Array:
        """Return A of rule (2), in the coordinates u and y."""
        (level,) = self.code.compute_rule_levels(0, self._expand_parameters(parameters))
        return -self.precision.to_array(level[1:])

    def build_rule(self, parameters: Array) -> Rule:
        values = self._expand_parameters(parameters)
        level = self.precision.to_array(self.code.compute_rule_levels(0, values))
        partition = self._build_half_spaces(np.array([level, -level]), is_partition=True)

        def compute_speeds(nodes: Nodes, block: int) -> list[Number]:
            point = nodes.compute_once(self.convert_nodes)
            (speeds,) = self.code.compute_rule_speeds(point, 0, values)
            factor = -LABELS[nodes.index] / self.sigma
            return [speeds[index] * factor for index in self.indices[block]]

        return Rule(partition, self.repeat_indices(2), compute_speeds)

    def compute_rule_jacobian(self, parameters: Array) -> LinearRuleJacobian:
        rows = self.code.compute_rule_jacobian(self._expand_parameters(parameters))
        table, (active, transverse) = self.precision.to_array(rows), self.indices
        direction = table[1 : 1 + self.measure.dimension, active]
        return LinearRuleJacobian(table[:1, active], direction, table[2:, transverse])

    def build_point_scorer(
        self, parameters: Array, resolution: Number
    ) -> Callable[[Sequence[Array], Array, Number], PointScores]:
        values, rows = self._expand_parameters(parameters), self.repeat_indices(1)

        def score_points(active: Sequence[Array], square: Array, label: Number) -> PointScores:
            # By symmetry, the point may be rotated to lie along the representative coordinate.
            across = active[1] if len(active) == 2 else self.precision.fn.sqrt(square)
            u, y = active[0] * self.sigma, across * self.sigma
            total = evaluate_piecewise(self.code, "score", (u, y, y * 0), label, values, self.p)
            per_unit = self.sigma / np.where(y > 0, y, self.one)
            scores = (
                [total[index] for index in self.indices[0]],
                [total[index] * per_unit for index in self.indices[1]],
            )
            return PointScores(0, rows, scores)

        return score_points
