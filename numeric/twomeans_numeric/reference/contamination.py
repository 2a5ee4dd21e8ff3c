"""Solve estimating equations under contamination, and differentiate in its amount ε."""

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import cache, cached_property

import numpy as np

from twomeans_numeric.reference.arithmetic import (
    Arithmetic,
    Array,
    ArrayFunction,
    Number,
    invert_matrix,
    iterate_cholesky_columns,
)
from twomeans_numeric.reference.quadrature import (
    integrate_to_convergence,
    refine_quadrature,
    try_panel_rules,
)

type Results = dict[str, Number]

MAX_ITERATIONS = 60


class Problem:
    """Parameters θ such that the mean of ``compute_score(θ, X)`` over the groups is ``target``."""

    weights: Array  # of the groups
    initial_parameters: Array
    parameter_scales: Array  # the typical magnitude of each parameter
    multiplicities: list[int]  # how many dimensions each equation stands for
    target: Number = 0

    def compute_score(self, parameters: Array, x: Array) -> Number:
        raise NotImplementedError

    def compute_mean_score(self, parameters: Array, group: int) -> Number:
        """The score's mean in one group."""
        raise NotImplementedError

    def compute_second_moment(self, parameters: Array, group: int) -> Number:
        """The mean of the score's outer product in one group."""
        raise NotImplementedError

    def compute_results(self, parameters: Array) -> Results:
        """What θ determines: the ``error_rate`` under the clean model, and more."""
        raise NotImplementedError

    def compute_residual(self, parameters: Array) -> Number:
        means = (
            self.compute_mean_score(parameters, group) * weight
            for group, weight in enumerate(self.weights)
        )
        return sum(means) - self.target


class Solution:
    """The root near the initial parameters of the problem that ``build_problem`` returns.

    Values are floats, or with ``digits`` gmpy2 numbers.
    """

    def __init__(
        self,
        build_problem: Callable[[Arithmetic], Problem],
        digits: int | None = None,
        guard_digits: int = 0,
    ) -> None:
        self.build_problem = cache(build_problem)
        self.arithmetic = arithmetic = Arithmetic(digits, guard_digits)
        with arithmetic.activate():
            # The change of θ in a difference: large in float64, where the stencil is wide.
            if digits is None:
                self.displacement, self.tolerance = arithmetic.get_tolerance(2.3), 1e-15
            else:
                exponent = (arithmetic.target_digits + 1) / 2 + guard_digits
                self.displacement = arithmetic.get_tolerance(exponent)
                self.tolerance = arithmetic.get_tolerance(exponent + digits + 2)
            try_panel_rules(self._find_root, arithmetic)
            self.values = self.problem.compute_results(self.parameters)

    def _find_root(self, arithmetic: Arithmetic) -> None:
        self.arithmetic, self.problem = arithmetic, self.build_problem(arithmetic)
        self.parameters: Array = self.problem.initial_parameters
        self._run_newton()
        if self._refine_quadrature() > self.displacement / 1000:
            self._run_newton()
        self.parameters = self._solve_contaminated(0, lambda _: 0, self.parameters)

    def _measure_step(self, step: Array) -> Number:
        return max(abs(step / self.problem.parameter_scales))

    def _run_newton(self) -> None:
        """Approach the root. The Jacobian affects only the rate of convergence."""
        problem = self.problem
        relative_step = self.arithmetic.get_tolerance(self.arithmetic.working_digits / 2)
        for _ in range(MAX_ITERATIONS):
            residual = problem.compute_residual(self.parameters)
            jacobian_columns = [
                (problem.compute_residual(self.parameters + shift) - residual) / sum(shift)
                for shift in np.diag(problem.parameter_scales * relative_step)
            ]
            self.inverse_jacobian = invert_matrix(np.array(jacobian_columns).T)
            step = self.inverse_jacobian @ residual
            size = self._measure_step(step)
            self.parameters = self.parameters - step / max(1, size)
            if size < self.displacement / 1000:
                return
        raise ArithmeticError(
            f"Reference Newton iteration did not converge in {MAX_ITERATIONS} steps: "
            f"the last was {float(size):.1e}"
        )

    def _refine_quadrature(self) -> Number:
        """Add quadrature nodes until the results converge. Return how far that moves the root."""
        # Probe beside the root, where symmetry hides no error.
        pattern = np.resize([1, 2, -1], len(self.parameters))
        probe = self.parameters + self.problem.parameter_scales * pattern / 64

        @cache
        def evaluate_probe(arithmetic: Arithmetic) -> tuple[Array, Number]:
            problem = self.build_problem(arithmetic)
            error_rate = problem.compute_results(self.parameters).get("error_rate", 1)
            return self.inverse_jacobian @ problem.compute_residual(probe), error_rate

        def measure_change(coarse: Arithmetic, fine: Arithmetic) -> Number:
            (step, rate), (fine_step, fine_rate) = evaluate_probe(coarse), evaluate_probe(fine)
            rate_change = abs(fine_rate - rate) / rate if fine_rate != rate else 0
            return max(self._measure_step(fine_step - step), rate_change)

        initial = self.arithmetic
        self.arithmetic, _ = refine_quadrature(measure_change, initial, initial.target_digits)
        self.problem = self.build_problem(self.arithmetic)
        return measure_change(initial, self.arithmetic)

    def _solve_contaminated(
        self, epsilon: Number, contamination: ArrayFunction, start: Array | None = None
    ) -> Number:
        """The root of (1 − ε)·residual(θ) + ε·contamination(θ), by the chord method."""
        parameters = self.parameters if start is None else start
        residual = parameters * 0 if start is None else self.problem.compute_residual(start)
        previous_size = 0
        for _ in range(MAX_ITERATIONS):
            equations = residual * (1 - epsilon) + epsilon * contamination(parameters)
            step = self.inverse_jacobian @ equations
            parameters, size = parameters - step, self._measure_step(step)
            # Steps shrink geometrically, so the next would be size²/previous_size.
            if size * size <= self.tolerance * max(previous_size, self.tolerance):
                return parameters
            if 0 < previous_size <= size < self.tolerance * 10**4:  # only rounding error is left
                return parameters
            residual, previous_size = self.problem.compute_residual(parameters), size
        raise ArithmeticError(
            f"Reference equations at ε = {float(epsilon):.1e} did not converge in "
            f"{MAX_ITERATIONS} steps: the last was {float(size):.1e}"
        )

    @property
    def _stencil(self) -> list[int]:
        """The multiples of ε in a central difference, nearest first."""
        half_width = 4 if self.arithmetic.digits is None else 1
        return [sign * k for k in range(1, half_width + 1) for sign in (1, -1)]

    def _solve_stencil(
        self, contamination: ArrayFunction, epsilon: Number, smoothness_tolerance: float
    ) -> dict[int, Array]:
        roots = {0: self.parameters}
        for k in self._stencil:
            # The polynomial through the previous roots saves iterations, and reveals a kink.
            guess: Number = sum(
                roots[i] * math.prod((k - j) / (i - j) for j in roots if j != i) for i in roots
            )
            start = guess if abs(k) > 1 else None
            roots[k] = self._solve_contaminated(k * epsilon, contamination, start)
            if len(roots) > 7 and self._measure_step(roots[k] - guess) > smoothness_tolerance:
                raise ArithmeticError(f"Reference roots are not smooth at ε = {k * epsilon:.1e}")
        return roots

    def _solve_path(self, contamination: ArrayFunction) -> tuple[dict[int, Array], Number]:
        """The contaminated roots at the stencil's multiples of a small ε, and that ε."""
        speed = self._measure_step(self.inverse_jacobian @ contamination(self.parameters))
        epsilon = self.displacement / max(1, speed)
        # Nearly singular equations, and a ball that nearly meets the hyperplane, need a smaller ε.
        for _ in range(3):
            with suppress(ArithmeticError):
                return self._solve_stencil(contamination, epsilon, 1e-9), epsilon
            epsilon /= 3
        return self._solve_stencil(contamination, epsilon, math.inf), epsilon

    def _differentiate(self, values: dict[int, Number], step: Number) -> tuple[Number, Number]:
        """First and second derivatives from ``values`` at the stencil's multiples of ``step``."""
        half_width, first, second = max(values), 0, 0
        for k in range(1, half_width + 1):
            ratio = Fraction(math.perm(half_width, k), math.perm(half_width + k, k))
            weight = self.arithmetic(ratio * (-1) ** (k + 1)) / (k * step)
            first += (values[k] - values[-k]) * weight
            second += (values[k] + values[-k] - 2 * values[0]) * (2 * weight / (k * step))
        return first, second

    def _differentiate_results(
        self, path: dict[int, Array], step: Number
    ) -> tuple[Results, Results]:
        results = {k: self.problem.compute_results(path[k]) for k in self._stencil}
        first: Results = {}
        second: Results = {}
        for name, value in self.values.items():
            values = {0: value} | {k: result[name] for k, result in results.items()}
            first[name], second[name] = self._differentiate(values, step)
        return first, second

    def compute_influence(self, x: Number) -> tuple[Results, Results]:
        """The first and second order influence functions of the results, at the point x.

        Second derivatives have all their digits only for the error rate of an optimal rule.
        """
        with self.arithmetic.activate():
            point, problem = self.arithmetic(x), self.problem
            return self._differentiate_results(
                *self._solve_path(
                    lambda theta: problem.compute_score(theta, point) - problem.target
                )
            )

    def _differentiate_root(self, score: Array) -> Number:
        """dθ/dε under a contamination with this constant score."""
        speed = self._measure_step(self.inverse_jacobian @ score)
        return self._differentiate(*self._solve_path(lambda _: score / speed))[0] * speed

    @cached_property
    def _sensitivity(self) -> Array:
        """Column j is dθ/dε when equation j alone is contaminated. dθ/dε is linear in the score."""
        unit_scores = self.arithmetic(np.eye(len(self.parameters)))
        return np.array([self._differentiate_root(score) for score in unit_scores]).T

    def integrate(self, function: Callable[[Problem], Number]) -> Number:
        """Another integral of the problem, with as many nodes as it needs."""
        return integrate_to_convergence(
            lambda arithmetic: function(self.build_problem(arithmetic)), self.arithmetic
        )

    @cached_property
    def _score_covariances(self) -> dict[str, Array]:
        """The score's covariance overall, and within the groups for fixed group sizes."""
        problem, root = self.problem, self.parameters
        groups = list(enumerate(problem.weights))
        second_moment = self.integrate(
            lambda refined: sum(refined.compute_second_moment(root, j) * w for j, w in groups)
        )
        target = root * 0 + problem.target
        means = [problem.compute_mean_score(root, j) for j, _ in groups]
        return {
            "mixture": second_moment - np.outer(target, target),
            "fixed": second_moment - sum(np.outer(means[j], means[j]) * w for j, w in groups),
        }

    def compute_asymptotics(self, sampling: str = "mixture") -> Results:
        """The ``a_loss`` E[IF2]/2 of an optimal rule, and the ``covariance`` of any centres.

        IF is linear in the score. So is the tangent of θ(ε), along which an optimal rule's error
        rate has the second derivative IF2. Their second moments are therefore sums over the
        columns of a square root of the score's covariance.
        """
        arithmetic = self.arithmetic
        with arithmetic.activate():
            total: Results = {"a_loss": 0, "covariance": 0}
            tolerance = arithmetic.get_tolerance(arithmetic.working_digits - 3)
            for j, column in iterate_cholesky_columns(self._score_covariances[sampling], tolerance):
                tangent = self._sensitivity @ column
                step = self.displacement / self._measure_step(tangent)
                path = {k: self.parameters + tangent * (k * step) for k in self._stencil}
                first, second = self._differentiate_results(path, step)
                total["a_loss"] += second.get("error_rate", 0) * self.problem.multiplicities[j] / 2
                center_derivative = first.get("centers", 0)
                total["covariance"] += np.outer(center_derivative, center_derivative)
            return total

    def compute_matrix(self) -> Array:
        """The matrix whose inverse takes the centres' scores to their influence function.

        The centres must be the leading parameters.
        """
        with self.arithmetic.activate():
            size = self.values["centers"].size
            return invert_matrix(self._sensitivity[:size, :size])
