"""One problem's solutions: one for each working precision, each started from the last."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from twomeans_numeric import error_rate
from twomeans_numeric.asymptotics import compute_asymptotics
from twomeans_numeric.core.errors import EvaluationLimitError, PrecisionError
from twomeans_numeric.core.escalation import evaluate_to_precision
from twomeans_numeric.core.linalg import factor_semidefinite
from twomeans_numeric.core.newton import NewtonOptions, RootResult
from twomeans_numeric.core.precision import FLOAT64, Precision
from twomeans_numeric.core.types import Array, IndexArray, Number
from twomeans_numeric.equations import Linearization, assume_finite_variances
from twomeans_numeric.estimators.base import ACTIVE, Estimator, Rule
from twomeans_numeric.measures.base import PopulationMeasure
from twomeans_numeric.problems.base import Optimum, Problem


class Solution:
    """A root and its asymptotics in one precision, in the measure's units.

    Construction raises ``PrecisionError`` where rounding would spoil the results.
    """

    def __init__(
        self,
        problem: Problem,
        measure: PopulationMeasure,
        estimator: Estimator,
        optimum: Optimum,
        root: RootResult[Linearization],
        has_fixed_sizes: bool,
    ) -> None:
        self.problem, self.measure, self.estimator = problem, measure, estimator
        self.precision, self.optimum = measure.precision, optimum
        self.parameters, self.objective = root.parameters, root.iterate.objective
        self.asymptotics = compute_asymptotics(
            estimator,
            measure,
            root.iterate,
            has_fixed_sizes,
            problem.variance_errors,
            problem.get_max_condition(self.precision),
            optimum.is_singular,
        )
        self.resolution = problem.get_resolution(measure)
        self.resolution += problem.estimate_root_error(self.asymptotics)

    @cached_property
    def rule(self) -> Rule:
        return self.estimator.build_rule(self.parameters)

    @cached_property
    def _matching_and_tie(self) -> tuple[IndexArray, bool]:
        if not self.problem.matches_by_error:
            return np.arange(self.problem.class_count), False
        size, resolution = self.estimator.sizes[ACTIVE], self.resolution / 100
        return error_rate.find_best_matching(self.measure, self.rule, size, resolution)

    def get_matching(self) -> IndexArray:
        """Return the group of each class."""
        return self._matching_and_tie[0]

    def has_tied_matching(self) -> bool:
        """Return whether another matching is as good, and has another influence function."""
        return self._matching_and_tie[1]

    def is_optimal(self) -> bool:
        return self.measure.is_bayes_rule(self.rule.partition, self.get_matching(), self.resolution)

    def compute_error_rate(self) -> Number:
        return self.measure.compute_error_rate(self.rule.partition, self.get_matching())

    def get_parameter_coefficients(self) -> list[Array]:
        """Return each block's coefficients of its primary parameters, in the model's units."""
        unit = self.estimator.parameter_unit
        return [block.response[: block.primary_count] * unit for block in self.asymptotics.blocks]

    def compute_influence_coefficients(self) -> Array:
        """Return the coefficients of the error rate, whose gradient is active by symmetry."""
        size, matchings = self.estimator.sizes[ACTIVE], [self.get_matching()]
        gradients = error_rate.compute_gradients(self.measure, self.rule, matchings, size)
        return np.asarray(np.array(gradients) @ self.asymptotics.blocks[ACTIVE].response)

    @cached_property
    def influence2_coefficients(self) -> Sequence[Array]:
        """For each block, those of functionals whose squared influences add up to IF2."""
        sizes = self.estimator.sizes
        hessians = error_rate.compute_hessians(self.measure, self.rule, self.get_matching(), sizes)
        return [
            self.asymptotics.compute_coefficients(
                block, factor_semidefinite(self.precision, hessian)
            )
            for block, hessian in enumerate(hessians)
        ]

    def compute_loss(self) -> Number:
        """Return A-Loss, for a rule that is optimal."""
        return self.asymptotics.compute_loss(self.influence2_coefficients)


class Solver:
    """Solves ``problem`` at the precisions of its schedule, as results ask for them.

    A ``start`` replaces the search, and the caller then vouches for the optimum being global.
    """

    def __init__(
        self, problem: Problem, has_fixed_sizes: bool, start: Optimum | None = None
    ) -> None:
        self.problem, self.has_fixed_sizes = problem, has_fixed_sizes
        self._solutions: dict[Precision, Solution | PrecisionError] = {}
        self._optimum, self._is_checked = start, start is not None
        self._optimum_digits = problem.start_digits

    def _solve_root(self, precision: Precision) -> tuple[PopulationMeasure, Estimator, Optimum]:
        measure = self.problem.build_measure(precision)
        optimum = self._optimum or self.problem.find_optimum(measure)
        estimator = self.problem.build_estimator(measure, optimum.anchors)
        is_accurate = self._optimum_digits > precision.digits - 4
        options = replace(
            self.problem.newton_options or NewtonOptions(), is_start_accurate=is_accurate
        )
        errors = self.problem.variance_errors or assume_finite_variances(estimator)
        root = optimum.root or self.problem.solve_root(
            estimator, measure, optimum.parameters, options, errors
        )
        self._optimum_digits = precision.digits
        self._optimum = optimum._replace(parameters=root.parameters, root=None)
        return measure, estimator, self._optimum._replace(root=root)

    def _solve(self, precision: Precision) -> Solution:
        if precision.is_multiple and not self._solutions:
            # The search is much cheaper in float64.
            with suppress(PrecisionError), FLOAT64.activate():
                self._solve_root(FLOAT64)
        with precision.activate():
            measure, estimator, optimum = self._solve_root(precision)
            assert optimum.root is not None
            solution = Solution(
                self.problem, measure, estimator, optimum, optimum.root, self.has_fixed_sizes
            )
            if not self._is_checked:
                self.problem.check_optimum(optimum, solution.asymptotics)
                self._is_checked = True
        return solution

    def get_solution(self, precision: Precision) -> Solution:
        if precision not in self._solutions:
            for earlier in self._solutions.values():
                if isinstance(earlier, EvaluationLimitError):
                    raise earlier
            try:
                self._solutions[precision] = self._solve(precision)
            except PrecisionError as error:
                self._solutions[precision] = error
        if isinstance(result := self._solutions[precision], PrecisionError):
            raise result
        return result

    def evaluate_result(
        self, read: Callable[[Solution], Number], name: str, scale: Number = 0
    ) -> Number:
        """Return ``read`` of the solution, to the promised accuracy."""

        def compute(precision: Precision) -> Number:
            return read(self.get_solution(precision))

        return evaluate_to_precision(compute, self.problem.schedule, name, scale)

    def read_discrete[T](self, read: Callable[[Solution], T]) -> T:
        """Return ``read`` of the first solution that was found."""
        solution = next(item for item in self._solutions.values() if isinstance(item, Solution))
        with solution.precision.activate():
            return read(solution)

    def confirm_equality(self, holds: Callable[[Solution], bool]) -> bool:
        """Return whether an equality holds, up to the digits at which cancellation means zero."""
        schedule = self.problem.schedule
        if not self.read_discrete(holds):
            return False
        if schedule.zero_digits is None:
            return True
        digits = next(n for n in schedule.working_digits if n > schedule.zero_digits + 7)
        precision = schedule.get_precision(digits)
        with precision.activate():
            return holds(self.get_solution(precision))
