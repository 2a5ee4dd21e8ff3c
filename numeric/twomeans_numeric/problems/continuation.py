"""A-Loss at many values of Δ, from a few that are solved one from another.

log A-Loss is analytic in log Δ, but for the points where a sphere of the method first touches the
boundary. Between those it is interpolated, and the interpolated root starts each new solution.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction

import numpy as np

from twomeans_numeric.core.errors import UndefinedResultError
from twomeans_numeric.core.interpolation import interpolate_adaptively
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import FloatArray
from twomeans_numeric.problems.base import Optimum, Problem
from twomeans_numeric.problems.solver import Solution, Solver
from twomeans_numeric.problems.two_groups import TwoMeansProblem

# Fewer points than this are not interpolated.
MIN_POINT_COUNT = 20
# A node gets the search for the global optimum unless one within this distance in log Δ has had it.
SEARCH_DISTANCE = 0.2
MAX_EXTRAPOLATION_WEIGHT = 20
MIN_LOSS = 1e-270
# Of a contact's position in log Δ.
CONTACT_TOLERANCE, MAX_CONTACT_ITERATIONS = 1e-13, 20


class _Unresolved(Exception):
    """These points must be solved one by one, with every check and every precision."""


class _Continuation:
    def __init__(self, build_problem: Callable[[Fraction], Problem], has_fixed_sizes: bool) -> None:
        self._build_problem, self._has_fixed_sizes = build_problem, has_fixed_sizes
        self._solutions: dict[float, Solution] = {}
        self._searched: list[float] = []

    def _solve_at(self, x: float, parameters: FloatArray | None = None) -> Solution:
        """Return the solution at Δ/(2σ) = exp(x), from ``parameters`` or else from a search."""
        if x in self._solutions:
            return self._solutions[x]
        problem, start = self._build_problem(Fraction(math.exp(x))), None
        if parameters is not None:
            start = Optimum(next(iter(self._solutions.values())).optimum.anchors, parameters)
        solution = Solver(problem, self._has_fixed_sizes, start).get_solution(FLOAT64)
        if problem.find_suboptimality_cause() or not (
            solution.optimum.is_unique and solution.is_optimal()
        ):
            raise _Unresolved
        if all(abs(x - other) > SEARCH_DISTANCE for other in self._searched):
            self._searched.append(x)
            if isinstance(problem, TwoMeansProblem) and not problem.is_clearly_best(
                solution.measure, solution.optimum, solution.asymptotics
            ):
                raise _Unresolved
        return self._solutions.setdefault(x, solution)

    def _measure_clearances(self, solution: Solution) -> FloatArray:
        """Return the log ratios of the radii at which 2-means' integrands are not smooth.

        They are the distance to the boundary, the trimming radius and the penalty's kinks.
        """
        assert solution.optimum.root is not None
        regions = solution.optimum.root.iterate.terms[0].regions
        if regions.radial is None:
            return np.zeros(0)
        radii = [regions.facets.distance[0], *[regions.radius] * bool(regions.radius < math.inf)]
        logs = np.log([*radii, *regions.radial.kinks])
        return np.concatenate([logs[i] - logs[i + 1 :] for i in range(len(radii))])

    def _find_contact(self, low: float, high: float, index: int) -> float:
        """Return where one clearance changes its sign, by the secant method on the solutions."""
        xs = [low, high]
        for _ in range(MAX_CONTACT_ITERATIONS):
            first, second = (self._solutions[x] for x in xs[-2:])
            before, after = (self._measure_clearances(item)[index] for item in (first, second))
            fraction = before / (before - after)
            xs.append(xs[-2] + fraction * (xs[-1] - xs[-2]))
            if not low <= xs[-1] <= high:
                break
            # The method converges faster than the product of the last two steps.
            if abs((xs[-1] - xs[-2]) * (xs[-1] - xs[-3])) < CONTACT_TOLERANCE:
                return xs[-1]
            self._solve_at(
                xs[-1], first.parameters + fraction * (second.parameters - first.parameters)
            )
        raise _Unresolved

    def _interpolate_piece(self, xs: FloatArray, contact: float | None) -> FloatArray | None:
        """Beside a ``contact``, a sphere cuts a disc from the boundary, which grows like a root."""
        side = 1 if contact is None or xs[0] > contact else -1

        def evaluate_node(node: float, prediction: FloatArray | None) -> FloatArray:
            x = node if contact is None else contact + side * node * node
            nearest = min(self._solutions, key=lambda other: abs(other - x))
            x = nearest if abs(nearest - x) < 1e-15 else x
            start = self._extrapolate_root(x) if prediction is None else prediction[1:]
            solution = self._solve_at(x, start)
            return np.append(self._compute_log_loss(solution), solution.parameters)

        nodes = xs if contact is None else side * np.sqrt(abs(xs - contact))
        # A well-predicted node needs one iteration, and a point of its own about three.
        return interpolate_adaptively(evaluate_node, nodes, 2 * len(xs))

    def _fill_each(self, xs: FloatArray, values: FloatArray) -> None:
        for index, x in enumerate(xs):
            with suppress(_Unresolved, UndefinedResultError):
                values[index] = self._compute_log_loss(self._solve_at(x, self._extrapolate_root(x)))

    def _extrapolate_root(self, x: float) -> FloatArray | None:
        """Return the value at ``x`` of the polynomial through the nearest roots, if any is near."""
        nearest = sorted(self._solutions, key=lambda other: abs(other - x))[:3]
        if not (near := [other for other in nearest if abs(other - x) < SEARCH_DISTANCE]):
            return None
        weights = [math.prod((x - b) / (a - b) for b in near if b != a) for a in near]
        if max(map(abs, weights)) > MAX_EXTRAPOLATION_WEIGHT:
            return self._solutions[near[0]].parameters
        terms = [w * self._solutions[a].parameters for w, a in zip(weights, near, strict=True)]
        return np.asarray(np.sum(terms, axis=0))

    @staticmethod
    def _compute_log_loss(solution: Solution) -> float:
        if not (loss := solution.compute_loss()) > MIN_LOSS:
            raise _Unresolved
        return math.log(loss)

    def fill_values(self, xs: FloatArray, values: FloatArray, contact: float | None = None) -> None:
        """Write log A-Loss at the ascending ``xs`` into ``values``, where it can be resolved."""
        if len(xs) < MIN_POINT_COUNT:
            self._fill_each(xs, values)
            return
        contacts: list[float | None] = [contact, contact]
        middle = (xs[0] + xs[-1]) / 2
        try:
            first, last = (self._measure_clearances(self._solve_at(x)) for x in xs[[0, -1]])
            if len(changes := np.flatnonzero(first * last < 0)):
                middle = self._find_contact(xs[0], xs[-1], changes[0])
                contacts[int(last[changes[0]] < 0)] = middle
            elif (piece := self._interpolate_piece(xs, contact)) is not None:
                values[:] = piece
                return
        except _Unresolved, UndefinedResultError:
            pass
        split = min(max(int(np.searchsorted(xs, middle)), 1), len(xs) - 1)
        self.fill_values(xs[:split], values[:split], contacts[0])
        self.fill_values(xs[split:], values[split:], contacts[1])


def interpolate_losses(
    build_problem: Callable[[Fraction], Problem], has_fixed_sizes: bool, half_deltas: FloatArray
) -> FloatArray:
    """Return A-Loss at the ascending ``half_deltas``, and NaN where it must be solved directly.

    That is wherever a result does not exist, needs more than float64, or has a close competitor.
    """
    values = np.full(len(half_deltas), np.nan)
    with FLOAT64.activate():
        _Continuation(build_problem, has_fixed_sizes).fill_values(np.log(half_deltas), values)
    return np.exp(values)
