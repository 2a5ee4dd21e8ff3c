"""The problem of any method under two spherical groups."""

from abc import abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from types import ModuleType

import numpy as np

from twomeans_numeric.asymptotics import Asymptotics
from twomeans_numeric.core.errors import (
    EvaluationLimitError,
    MomentError,
    PrecisionError,
    RootNotFoundError,
)
from twomeans_numeric.core.newton import NewtonOptions, RootResult, Status
from twomeans_numeric.core.precision import FLOAT64, Precision
from twomeans_numeric.core.roots import find_bracketed_root
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.equations import Linearization, linearize_equations, solve_equations
from twomeans_numeric.estimators.generated import (
    GeneratedEstimator,
    compute_separation,
    get_block_indices,
)
from twomeans_numeric.measures.base import PopulationMeasure
from twomeans_numeric.measures.conic import PlanarMixture
from twomeans_numeric.measures.spherical_group import SphericalGroup
from twomeans_numeric.models import (
    TWO_MEANS,
    KMeansMethod,
    TwoGroupModel,
    load_method,
    validate_method,
)
from twomeans_numeric.problems.base import Optimum, Problem
from twomeans_numeric.problems.frames import AxisFrame
from twomeans_numeric.problems.two_groups import TwoGroupProblem, TwoMeansProblem


class PlaneFrame(AxisFrame):
    """Both coordinates of a plane are active."""

    def split_points(self, precision: Precision, points: Array) -> tuple[Sequence[Array], Array]:
        (first,), second = super().split_points(precision, points)
        return [first, second[:, 0]], second[:, :0]

    def join_vectors(self, precision: Precision, active: Array, transverse: Array | None) -> Array:
        return active


def _compare_exponential_orders(group: SphericalGroup, module: ModuleType) -> int:
    """Return the sign of a - b, for scores like exp(r**a) and a density like exp(-r**b)."""
    if not (order := Fraction(module.EXPONENTIAL_ORDER)):
        return -1
    with FLOAT64.activate():
        near, far = group.code.compute_log_generator(np.array([1e40, 1e80]))
        difference = float(order) - np.log10(far / near) / 20
    return 1 if difference > 0.01 else 0 if difference > -0.01 else -1


def _find_moment_error(
    group: SphericalGroup, module: ModuleType, index: int, power: int
) -> MomentError | None:
    """Return why a power of the score ``index`` has no finite mean, if its growth shows that."""
    subject = f"{'the variance of ' * (power == 2)}{module.TITLE}"
    if (order := module.SCORE_ORDERS[index]) is not None:
        try:
            group.require_moment(power * Fraction(order), subject)
        except MomentError as error:
            return error
        return None
    if _compare_exponential_orders(group, module) > 0:
        return MomentError(
            f"{subject} needs a finite exponential moment, but its score grows faster than the "
            f"density of the family {group.family.name} decays"
        )
    return None


def _describe_constant_rule(module: ModuleType) -> str:
    return (
        f"{module.TITLE} has no boundary here: its objective improves as the direction tends "
        "to 0, where all points go to the same group"
    )


def _scale_slope(
    estimator: GeneratedEstimator, measure: PopulationMeasure, may_diverge: bool
) -> Array:
    """Return about the multiple of the start that minimises a convex loss.

    Newton's method alone fails where a kink lies so far out that M vanishes, and it creeps where
    the loss comes from a tail of the groups.
    """
    start, max_step = estimator.start, 1 / (4 + compute_separation(measure) ** 2)
    max_step /= 100 if may_diverge else 1

    last_steps: list[Number] = [0]

    def evaluate_on_ray(factor: Array) -> tuple[Array, Array]:
        if factor[0] < 1e-60:
            raise RootNotFoundError(_describe_constant_rule(estimator.code))
        if factor[0] > 1e60:
            raise RootNotFoundError(
                f"no root was found for {estimator.code.TITLE}: its mean loss decreases without "
                "end as the slope grows"
            )
        try:
            iterate = linearize_equations(estimator, measure, factor * start)
        except PrecisionError:
            if not may_diverge:
                raise
            return -factor, factor * 0
        value, slope = iterate.residual[None] @ start, start[None] @ iterate.jacobian @ start
        if abs(value[0]) < -slope[0] * factor[0] * max_step:
            last_steps.append(-value[0] / slope[0])
            value = value * 0
        # A slope of 0 makes the search bisect.
        return value, slope * 0

    one = measure.precision.to_array([1])
    factor = find_bracketed_root(measure.precision, evaluate_on_ray, one, np.inf)
    return np.asarray((factor + last_steps[-1]) * start)


class EquationProblem(Problem):
    """A method whose module ``twomeans_derive`` generated from a definition."""

    _estimator: GeneratedEstimator | None = None

    def _set_method(
        self, module: ModuleType, groups: Sequence[SphericalGroup], dimension: int
    ) -> None:
        """Refuse a method that these groups lack the moments for. ``dimension`` is active."""
        self.module, p = module, groups[0].p
        if module.DIMENSION not in (None, p):
            raise ValueError(
                f"p must be {module.DIMENSION}, the length of the equations' direction; got {p}"
            )
        # Whether an integral is finite for some values of the parameters only.
        self._may_diverge = any(_compare_exponential_orders(g, module) == 0 for g in groups)

        def find_error(index: int, power: int) -> MomentError | None:
            errors = (_find_moment_error(group, module, index, power) for group in groups)
            return next(filter(None, errors), None)

        indices = get_block_indices(module, p, dimension)
        for index in indices[0]:
            if error := find_error(index, 1):
                raise error
        active, transverse = ([find_error(index, 2) for index in block] for block in indices)
        self.variance_errors = active, transverse

    @abstractmethod
    def _summarize_model(self, measure: PopulationMeasure) -> list[Number]:
        """Return what the generated start takes, in the model's units."""

    def build_estimator(
        self, measure: PopulationMeasure, anchors: tuple[int, ...]
    ) -> GeneratedEstimator:
        if self._estimator is None or self._estimator.measure is not measure:
            sigma, summary = (
                measure.precision.to_number(self.frame.sigma),
                self._summarize_model(measure),
            )
            self._estimator = GeneratedEstimator(self.module, measure, sigma, summary)
        return self._estimator

    def _find_root(
        self, estimator: GeneratedEstimator, measure: PopulationMeasure
    ) -> RootResult[Linearization]:
        module, iterates = self.module, list[Array]()
        start = estimator.start
        if module.IS_MARGIN_LOSS:
            start = _scale_slope(estimator, measure, self._may_diverge)

        def measure_slope(parameters: Array) -> Number:
            return abs(estimator.compute_direction(parameters)).max()

        # A mixture's likelihood is too flat to follow its means far towards each other.
        min_slope = measure_slope(start) / (10**4 if module.IS_MARGIN_LOSS else 30)

        def get_status(iterate: Linearization) -> Status | None:
            iterates.append(iterate.parameters)
            if estimator.has_objective and measure_slope(iterate.parameters) < min_slope:
                raise RootNotFoundError(_describe_constant_rule(module))
            return None

        # Moment equations are solved by the model's own moments.
        is_accurate = module.IS_POLYNOMIAL and not (module.IS_MARGIN_LOSS or module.DIMENSION)
        options = NewtonOptions(get_status=get_status, is_start_accurate=is_accurate)
        # The scores' variances are tested at the root, where that depends on the parameters.
        errors = None if self._may_diverge else self.variance_errors
        try:
            root = solve_equations(estimator, measure, start, options, errors)
            if root.status is Status.CONVERGED:
                return root
            cause = f"its relative step is still {root.relative_step:.1e}"
            is_final = root.relative_step > 1e-2
        except EvaluationLimitError:
            raise
        except PrecisionError as error:
            # More digits may help at the start, but not where the iteration has left the domain.
            if module.IS_MARGIN_LOSS or len(iterates) < 3:
                raise
            cause, is_final = str(error), True
        last = ", ".join(f"{float(value):.4g}" for value in iterates[-1])
        raise (RootNotFoundError if is_final else PrecisionError)(
            f"no root was found for {module.TITLE}: Newton's method went from the start to "
            f"({last}), where {cause}"
        )

    def _test_variances(
        self, estimator: GeneratedEstimator, measure: PopulationMeasure, parameters: Array
    ) -> None:
        try:
            linearize_equations(estimator, measure, parameters, self.variance_errors)
        except PrecisionError:
            error = MomentError(
                f"the variance of {self.module.TITLE} needs an exponential moment that is "
                "infinite, or nearly so, under this model"
            )
            self.variance_errors = [error] * estimator.sizes[0], [error] * estimator.sizes[1]

    def find_optimum(self, measure: PopulationMeasure) -> Optimum:
        estimator = self.build_estimator(measure, ())
        root = self._find_root(estimator, measure)
        if self._may_diverge:
            self._test_variances(estimator, measure, root.parameters)
        is_unique = True
        if estimator.has_objective and measure.is_mirror_symmetric and not estimator.is_labelled:
            cutoff = estimator.build_rule(root.parameters).partition.facets.distance[0]
            is_unique = bool(abs(cutoff) < 1e-3 * measure.spread)
        return Optimum((), root.parameters, is_unique, root)

    def get_resolution(self, measure: PopulationMeasure) -> Number:
        return (
            measure.precision.eps * 10**5 * (1 + 1 / (compute_separation(measure) * measure.spread))
        )

    def estimate_root_error(self, asymptotics: Asymptotics) -> Number:
        return asymptotics.precision.eps * self.rounding_factor * 10 * asymptotics.condition

    def describe_tie(self) -> str:
        return "their mirror image is just as good, and any contamination picks one of the two"

    def describe_suboptimality(self) -> str:
        return f"{self.module.TITLE} does not tend to the Bayes rule of this model"


class GeneratedProblem(EquationProblem, TwoGroupProblem):
    """Such a method under two spherical groups."""

    def __init__(
        self,
        model: TwoGroupModel,
        module: ModuleType,
        digits: int | None = None,
        *,
        is_float64_only: bool = False,
    ) -> None:
        # With more digits, double integrals are too slow to serve as a fallback.
        is_float64_only |= module.DIMENSION == 2 and digits is None
        super().__init__(model, digits, False, is_float64_only)
        if module.DIMENSION == 2:
            self.frame = PlaneFrame(model.p, model.sigma, model.half_delta)
        self._set_method(module, [model.get_group(FLOAT64)], 1)

    def build_measure(self, precision: Precision) -> PopulationMeasure:
        measure = super().build_measure(precision)
        if self.module.DIMENSION is None:
            return measure
        return PlanarMixture(measure, self.model.get_group(precision))

    def _summarize_model(self, measure: PopulationMeasure) -> list[Number]:
        precision, group = measure.precision, self.model.get_group(measure.precision)
        sigma, mu = precision.to_number(self.model.sigma), measure.means[1, 0]
        spread = precision.to_number(measure.spread)
        gradient = group.compute_marginal_log_slope(-mu) if self.module.IS_MARGIN_LOSS else 0
        first, second = measure.weights
        log_odds = [precision.fn.log(second / first), 2 * gradient / sigma, 0]
        variance = (spread * sigma) ** 2
        if "2" in self.module.SCORE_ORDERS and not (
            self.module.DIMENSION or self.module.IS_MARGIN_LOSS
        ):
            # The method estimates the variance, which is therefore finite.
            variance = group.compute_moment(2) / measure.p * sigma**2
        return [-mu * sigma, 0, mu * sigma, 0, first, variance, 0, variance, *log_odds]


def build_two_group_problem(
    model: TwoGroupModel,
    method: object,
    two_means: KMeansMethod,
    digits: int | None = None,
    *,
    is_float64_only: bool = False,
) -> TwoGroupProblem:
    """Return the problem of ``method``. ``two_means`` holds the options of 2-means."""
    name = validate_method("method", method)
    if name == TWO_MEANS:
        return TwoMeansProblem(model, two_means, digits, is_float64_only=is_float64_only)
    if not two_means.is_quadratic:
        raise ValueError(f"penalty and trim apply to the method 2-means; got method={name!r}")
    return GeneratedProblem(model, load_method(name), digits, is_float64_only=is_float64_only)
