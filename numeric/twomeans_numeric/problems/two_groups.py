"""What all methods share under two spherical groups, and generalized 2-means."""

from functools import partial

import numpy as np

from twomeans_numeric.asymptotics import Asymptotics
from twomeans_numeric.core.escalation import (
    FLOAT64_ONLY,
    USE_EXTENDED,
    USE_FLOAT64,
    PrecisionSchedule,
    evaluate_to_precision,
)
from twomeans_numeric.core.newton import RootResult
from twomeans_numeric.core.precision import HAS_EXTENDED_PRECISION, Precision
from twomeans_numeric.core.types import Number
from twomeans_numeric.equations import Linearization, solve_equations
from twomeans_numeric.estimators.base import TRANSVERSE
from twomeans_numeric.estimators.kmeans import KMeansEstimator
from twomeans_numeric.estimators.penalty import ScaledPenalty
from twomeans_numeric.measures.base import PopulationMeasure
from twomeans_numeric.models import (
    KMeansMethod,
    TwoGroupModel,
    TwoMeansCase,
)
from twomeans_numeric.problems import existence
from twomeans_numeric.problems.base import CLOSED_FORM_OPTIONS, OffAxisError, Optimum, Problem
from twomeans_numeric.problems.frames import AxisFrame
from twomeans_numeric.search.axis_grid import Start, find_starts
from twomeans_numeric.search.axis_optimum import find_axis_optimum
from twomeans_numeric.search.off_axis import find_best_tilted_pair, find_better_pair, needs_search
from twomeans_numeric.search.off_axis_model import build_planar_model

# The cost of a double integral grows with the third power of the digits.
MAX_QUADRATURE_DIGITS = 100
MAX_MATRIX_DIMENSION = 4000
CLOSED_FORM_ACCURACY = 1e-13
# A relative difference of objectives that leaves no doubt for nearby values of Δ.
CLEAR_MARGIN = 0.02


def build_schedule(
    model: TwoGroupModel, digits: int | None, is_closed_form: bool, is_float64_only: bool
) -> PrecisionSchedule:
    """Return the working precisions for a result under ``model``."""
    if is_float64_only:
        return FLOAT64_ONLY
    lost = model.lost_digits
    if digits is None:
        fallbacks = (32, 60, 400) if is_closed_form else (22, 42)
        hardware = [USE_FLOAT64, *[USE_EXTENDED] * (HAS_EXTENDED_PRECISION and not is_closed_form)]
        return PrecisionSchedule(None, (*hardware, *(count + lost for count in fallbacks)))
    if digits > MAX_QUADRATURE_DIGITS and not is_closed_form:
        raise ValueError(
            f"digits must be at most {MAX_QUADRATURE_DIGITS} for a result that needs quadrature; "
            f"got {digits}"
        )
    # Fewer working digits would be no faster.
    guards = (6, 9, *(24 * 2**n for n in range(8 if is_closed_form else 2)))
    working = [max(digits, 16) + lost + guard for guard in guards]
    # Quadrature is too slow for the digits of an entry that is nearly zero by cancellation.
    return PrecisionSchedule(digits, working, is_closed_form, 0 if is_closed_form else 1e-6)


def _get_objective(root: RootResult[Linearization]) -> Number:
    assert root.iterate.objective is not None
    return root.iterate.objective


def _is_stable(asymptotics: Asymptotics) -> bool:
    """Return whether a small tilt raises the objective."""
    # The two traces differ by the factor of the determinant that does not cancel.
    blocks = asymptotics.blocks[TRANSVERSE:]
    return all(block.response.trace() >= 0 >= block.jacobian.trace() for block in blocks)


class TwoGroupProblem(Problem):
    group_count = 2
    max_matrix_size = 2 * MAX_MATRIX_DIMENSION

    def __init__(
        self, model: TwoGroupModel, digits: int | None, is_closed_form: bool, is_float64_only: bool
    ) -> None:
        self.model, self.frame = model, AxisFrame(model.p, model.sigma, model.half_delta)
        self.schedule = build_schedule(model, digits, is_closed_form, is_float64_only)
        if not is_closed_form:
            self.rounding_factor += model.p / 2
        elif not is_float64_only:
            self.float64_accuracy = CLOSED_FORM_ACCURACY

    def build_measure(self, precision: Precision) -> PopulationMeasure:
        return self.model.build_measure(precision)


class TwoMeansProblem(TwoGroupProblem):
    """Generalized 2-means."""

    def __init__(
        self,
        model: TwoGroupModel,
        method: KMeansMethod,
        digits: int | None = None,
        *,
        is_float64_only: bool = False,
    ) -> None:
        is_closed_form = model.family.is_normal and method.is_quadratic
        super().__init__(model, digits, is_closed_form, is_float64_only)
        self.method = method
        self.newton_options = CLOSED_FORM_OPTIONS if is_closed_form else None
        existence.require_objective(model, method, self.schedule)
        error = existence.find_variance_error(model, method, self.schedule)
        self.variance_errors = [error] * (3 if method.trim else 2), [error] * 2

    def build_estimator(
        self, measure: PopulationMeasure, anchors: tuple[int, ...]
    ) -> KMeansEstimator:
        penalty = ScaledPenalty(self.method.penalty, self.model.sigma, measure.precision)
        return KMeansEstimator(measure, penalty, self.method.trim, measure.means[list(anchors)])

    def _solve_from(self, measure: PopulationMeasure, start: Start) -> RootResult[Linearization]:
        estimator, options = self.build_estimator(measure, start.anchors), self.newton_options
        return solve_equations(estimator, measure, start.parameters, options, self.variance_errors)

    def find_optimum(self, measure: PopulationMeasure) -> Optimum:
        starts = find_starts(self.model, self.method)
        best, is_unique = find_axis_optimum(measure, starts, partial(self._solve_from, measure))
        return Optimum(best.anchors, best.root.parameters, is_unique, best.root)

    def check_optimum(self, optimum: Optimum, asymptotics: Asymptotics) -> None:
        if self.model.p == 1:
            return
        if not _is_stable(asymptotics):
            raise OffAxisError(
                "the best pair on the axis is not stable against tilting, so the optimal centres "
                "lie off the axis and are not unique",
                np.outer(self.get_float_centers(optimum), [0.9, 0.4]),
            )
        model = build_planar_model(TwoMeansCase.from_parts(self.model, self.method))
        if better := find_better_pair(model, self.get_float_centers(optimum)):
            first, second = (
                f"({x:.4g}, {y:.4g})" for x, y in better.centers.round(4) * model.sigma + 0
            )
            objectives = np.array([better.objective, better.on_axis_objective]) / (1 - model.trim)
            raise OffAxisError(
                f"the pair {first}, {second} is better than any on the axis, with the objective "
                f"{objectives[0]:.10g} against {objectives[1]:.10g}, so the optimal centres lie "
                "off the axis and are not unique",
                better.centers,
            )

    def is_clearly_best(
        self, measure: PopulationMeasure, optimum: Optimum, asymptotics: Asymptotics
    ) -> bool:
        """Return whether every other pair is worse by a margin that a small change of Δ keeps."""
        assert optimum.root is not None
        centers = np.array(self.get_float_centers(optimum))
        threshold = _get_objective(optimum.root) + CLEAR_MARGIN * abs(_get_objective(optimum.root))

        def is_near(other: Optimum, tolerance: float) -> bool:
            return bool(
                abs(self.get_float_centers(other) - centers).max() < tolerance * measure.spread
            )

        for start in find_starts(self.model, self.method):
            if not is_near(Optimum(*start), 0.2):
                root = self._solve_from(measure, start)
                is_worse = _get_objective(root) > threshold
                if not (is_worse or is_near(Optimum(start.anchors, root.parameters), 1e-6)):
                    return False
        model = build_planar_model(TwoMeansCase.from_parts(self.model, self.method))
        return _is_stable(asymptotics) and not (
            needs_search(model)
            and find_best_tilted_pair(model, centers.tolist()).margin < CLEAR_MARGIN
        )

    def get_float_centers(self, optimum: Optimum) -> list[float]:
        """Return the centres' axial coordinates, in units of σ."""
        pairs = zip(optimum.anchors, optimum.parameters, strict=False)
        return [float((2 * i - 1) * self.model.half_delta) + float(offset) for i, offset in pairs]

    def describe_tie(self) -> str:
        other = "their mirror image" if self.model.is_balanced else "another pair"
        return f"{other} is just as good, and any contamination picks one of the two"

    def find_suboptimality_cause(self) -> str | None:
        return (
            None if self.model.is_balanced else "pi1 is not 1/2, so the rule is not the Bayes rule"
        )

    def describe_suboptimality(self) -> str:
        return "the best centres are asymmetric, and miss the Bayes cut-off 0"


def compute_bayes_error_rate(model: TwoGroupModel) -> float:
    """Return the least error rate of any rule. It exists even where no method has a root."""
    return float(
        evaluate_to_precision(
            lambda precision: model.build_measure(precision).compute_bayes_error_rate(),
            build_schedule(model, None, False, False),
            "the Bayes error rate",
        )
    )
