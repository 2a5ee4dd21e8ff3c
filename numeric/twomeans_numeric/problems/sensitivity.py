"""The gross-error sensitivity of two centres on an axis: the supremum of their influence."""

from functools import partial

import numpy as np

from twomeans_numeric.core.errors import UndefinedResultError
from twomeans_numeric.core.roots import find_maximum
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.estimators.kmeans import KMeansEstimator
from twomeans_numeric.problems.frames import AxisFrame
from twomeans_numeric.problems.solver import Solution

# Past the range of a penalty's constants.
_PENALTY_SCALES = np.geomspace(1e-45, 1e45, 181)


def _get_slope_limits(estimator: KMeansEstimator) -> list[Number]:
    """Return the limits of Ω' that a kept point can approach."""
    return estimator.penalty.slope_limits[: 1 if estimator.is_trimmed else 2]


def has_bounded_influence(estimator: KMeansEstimator) -> bool:
    """Return whether the centres' influence is bounded, from the derived limits of Ω'."""
    limits = _get_slope_limits(estimator)
    if not any(limit == np.inf for limit in limits) and any(limit != limit for limit in limits):
        raise UndefinedResultError("SymPy finds no limit of the slope of this penalty")
    return all(limit < np.inf for limit in limits)


def compute_gross_error_sensitivity(solution: Solution, estimator: KMeansEstimator) -> Number:
    """Return sup ‖IF(x; T1, T2)‖ in units of σ."""
    precision, penalty, p = solution.precision, estimator.penalty, solution.measure.p
    if not has_bounded_influence(estimator):
        return precision.to_number(np.inf)
    if not isinstance(solution.problem.frame, AxisFrame):
        raise UndefinedResultError(
            "gross_error_sensitivity is finite here, but is computed only for a Mixture whose "
            "centres lie on its axis"
        )
    active, *transverse = (block.response[:2] for block in solution.asymptotics.blocks)
    # What a kept point, and a trimmed one, add through the equation of the kept mass.
    on_trimmed = active @ estimator.score_offset
    on_kept = on_trimmed + active[:, 2:].sum(axis=1)

    def compute_square(cell: int, slope: Array, cosine: Array) -> Array:
        """For a kept point; the cosine is 1 towards the other centre."""
        score = slope * cosine * (1 - 2 * cell)
        total = sum((a * score + b) ** 2 for a, b in zip(active[:, cell], on_kept, strict=True))
        for response in transverse:
            total = total + (response[:, cell] ** 2).sum() * slope**2 * (1 - cosine**2)
        return np.asarray(total)

    def maximize_over_sphere(cell: int, slope: Array, max_cosine: Array) -> Array:
        """The square is a parabola in the cosine, which runs from -1 to ``max_cosine``."""
        back, middle, front = (compute_square(cell, slope, slope * 0 + c) for c in (-1, 0, 1))
        if p == 1:
            return np.where(max_cosine < 1, back, np.maximum(back, front))
        concavity = np.maximum(2 * middle - back - front, precision.tiny)
        vertex = np.clip((front - back) / 2, -concavity, concavity * max_cosine) / concavity
        ends = [compute_square(cell, slope, cosine) for cosine in (max_cosine, vertex)]
        return np.asarray(np.maximum.reduce([back, *ends]))

    def maximize_at_distance(cell: int, distance: Array) -> Array:
        max_cosine = np.minimum(solution.rule.partition.facets.distance[0] / distance, 1)
        return maximize_over_sphere(cell, penalty.compute_slope(distance), max_cosine)

    end = solution.parameters[-1] if estimator.is_trimmed else precision.to_number(10**12)
    fractions = np.concatenate([np.geomspace(1e-24, 1, 1500), np.linspace(0.001, 1, 200)])
    points = [*(precision.to_array(fractions) * end), *(k for k in penalty.kinks if k < end)]
    if penalty.degree is None:
        # A slope that redescends peaks at the penalty's own scale, however far that is from σ.
        distances = precision.to_array(_PENALTY_SCALES) / penalty.sigma
        is_finite = penalty.compute_slope(distances) < np.inf
        points += list(distances[is_finite & ((distances < end) | (not estimator.is_trimmed))])
    grid = np.unique(points)
    limits = precision.to_array(_get_slope_limits(estimator))
    squares = [(on_trimmed**2).sum()]
    for cell in (0, 1):
        squares.append(find_maximum(precision, partial(maximize_at_distance, cell), grid))
        squares += list(
            maximize_over_sphere(cell, limits, precision.to_array([1, 0][: len(limits)]))
        )
    return precision.fn.sqrt(max(squares))
