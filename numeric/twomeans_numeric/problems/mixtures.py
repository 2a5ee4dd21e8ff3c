"""Generalized k-means under a mixture of any components."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cmp_to_key, partial

import numpy as np

from twomeans_numeric.core import validation
from twomeans_numeric.core.errors import NotUniqueError, UndefinedResultError
from twomeans_numeric.core.escalation import FLOAT64_ONLY, USE_FLOAT64, PrecisionSchedule
from twomeans_numeric.core.newton import NewtonOptions, RootResult
from twomeans_numeric.core.precision import FLOAT64, Precision
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.equations import (
    Linearization,
    VarianceErrors,
    linearize_equations,
    solve_equations,
)
from twomeans_numeric.estimators.base import Estimator
from twomeans_numeric.estimators.kmeans import KMeansEstimator
from twomeans_numeric.estimators.penalty import ScaledPenalty
from twomeans_numeric.measures.base import PopulationMeasure
from twomeans_numeric.measures.spherical_group import get_spherical_group
from twomeans_numeric.mixture_models import MAX_FULL_DIMENSION, MAX_GROUP_COUNT, MixtureModel
from twomeans_numeric.models import KMeansMethod, TwoGroupModel
from twomeans_numeric.problems import existence
from twomeans_numeric.problems.base import CLOSED_FORM_OPTIONS, Optimum, Problem
from twomeans_numeric.problems.frames import MIN_MEAN_DISTANCE, SpanFrame
from twomeans_numeric.search.mixture_optimum import (
    MIN_CURVATURE,
    LocalOptimum,
    MixtureSearch,
    find_anchors,
)
from twomeans_numeric.search.pins import Pins

# Above p = 1, the most clusters and groups for which the search is dependable and quick.
MAX_COUNT_IN_SPACE = 12
# The cost of a single integral grows like the cube of the digits, and that of a double one faster.
MAX_DIGITS_SINGLE_INTEGRAL, MAX_DIGITS_DOUBLE_INTEGRAL = 60, 30
# The relative error of a float64 result that needs quadrature.
QUADRATURE_ACCURACY = 1e-9
# Differences between the inputs beyond this digit are not looked for.
_MAX_INPUT_DIGITS = 100


def count_input_digits(numbers: Iterable[Fraction]) -> int:
    """Return the digits that it takes to write the longest of the numbers."""
    bit_count = 0
    for number in numbers:
        bit_count = max(bit_count, number.numerator.bit_length(), number.denominator.bit_length())
    return min(int(bit_count * math.log10(2)), _MAX_INPUT_DIGITS)


def _compare_lexicographically(first: Array, second: Array) -> int:
    steps = (first - second).ravel()
    significant = steps[abs(steps) > 1e-7 * max(float(abs(steps).max()), 1e-2)]
    return int(np.sign(significant[0])) if len(significant) else 0


class MixtureProblem(Problem):
    """Construction finds the optimal centres, and refuses what is not covered.

    ``hints`` are further starts, as centres (k, p) in the model's coordinates.
    """

    frame: SpanFrame
    matches_by_error = True

    def __init__(
        self,
        model: MixtureModel,
        method: KMeansMethod,
        k: object,
        digits: int | None = None,
        *,
        hints: Sequence[Array] = (),
        is_float64_only: bool = False,
    ) -> None:
        limit, where = (
            (MAX_GROUP_COUNT, "at p = 1") if model.p == 1 else (MAX_COUNT_IN_SPACE, "for p > 1")
        )
        self.group_count = validation.validate_integer(
            f"the number of groups, {where},", len(model.means), 1, limit
        )
        count = self.group_count if k is None else k
        self.class_count = validation.validate_integer(f"k, {where},", count, 1, limit)
        self.model, self.method, self._digits = model, method, digits
        self.max_matrix_size = 6000 if digits is None else 1000
        self._require_moments(FLOAT64_ONLY if is_float64_only else PrecisionSchedule(None, (42,)))
        with FLOAT64.activate():
            self.frame = self._build_frame(bool(hints))
            search, optima = self._find_optima(hints)
            self._search = search
            self._pins: Pins | None = None
            best = min(
                optima, key=lambda optimum: (optimum.curvature > MIN_CURVATURE, optimum.objective)
            )
            is_isolated, self._curvature = True, min(optimum.curvature for optimum in optima)
            if self._curvature <= MIN_CURVATURE:
                best = self._orient_optimum(best)
                (self._pins, is_isolated), self._curvature = search.pin_optimum(best), 1e-2
                gaps = [
                    abs(np.sort(item.centers, axis=0) - np.sort(best.centers, axis=0)).max()
                    for item in optima
                ]
                is_isolated, optima = (
                    is_isolated and float(max(gaps)) < 1e-2 * search.mixture.spread,
                    [best],
                )
        can_rotate = bool(search.mixture.transverse_count) and self._is_outside_span(search, best)
        self._is_isolated = is_isolated and not can_rotate
        # A flat objective amplifies rounding, and a large one cancels in the covariance.
        size = best.objective if method.is_quadratic and search.is_closed_form else 1
        self._lost_digits = max(math.ceil(math.log10(max(size, 1) / self._curvature)), 0)
        self.schedule = FLOAT64_ONLY if is_float64_only else self._build_schedule(digits)
        self.start_digits = 14
        if search.is_closed_form:
            self.newton_options = CLOSED_FORM_OPTIONS
        else:
            self.float64_accuracy = QUADRATURE_ACCURACY
            self.rounding_factor += search.mixture.transverse_count / 2
        candidates, means = [], search.mixture.means
        for optimum in self._sort_optima(optima):
            anchors = find_anchors(means, optimum.centers)
            parameters = np.append(optimum.centers - means[anchors], optimum.radius)
            candidates.append(Optimum(tuple(anchors.tolist()), parameters))
        if digits is not None and self._is_isolated:
            candidates = self._break_ties(candidates)
        self._optimum = candidates[0]._replace(
            is_unique=len(candidates) == 1 and self._is_isolated,
            is_singular=can_rotate or self._pins is not None,
        )

    def _require_moments(self, schedule: PrecisionSchedule) -> None:
        """Refuse an infinite objective, and note why the variance is infinite, if it is."""
        self._variance_error = None
        for shape in self.model.shapes:
            scale = (
                Fraction(float(shape.eigenvalue_range[1] / self.model.sigma**2) ** 0.5)
                * self.model.sigma
            )
            pair = TwoGroupModel(Fraction(1), self.model.p, Fraction(1, 2), scale, shape.family)
            if not (self.method.is_quadratic and shape.family.is_normal):
                existence.require_objective(pair, self.method, schedule)
                self._variance_error = self._variance_error or existence.find_variance_error(
                    pair, self.method, schedule
                )

    def _build_frame(self, needs_plane: bool) -> SpanFrame:
        """Return the frame with the fewest active coordinates that may hold the optimum."""
        model, k = self.model, self.class_count
        is_alike = (
            model.is_spherical and len({(item.scatter, item.family) for item in model.shapes}) == 1
        )
        min_distance = MIN_MEAN_DISTANCE if is_alike else Fraction(0)
        frame = SpanFrame(model.means, model.sigma, self._digits is not None, min_distance)
        if model.is_spherical and frame.span_count <= 2:
            needs_plane = needs_plane or (frame.span_count == 0 and k > 2)
            return frame.extend_span(2) if needs_plane and model.p > 1 else frame
        if model.p > 2 and not (
            self.method.is_quadratic and k <= 2 and model.p <= MAX_FULL_DIMENSION
        ):
            cause = (
                "the means span more than a plane"
                if model.is_spherical
                else "a component is not spherical"
            )
            cause += " (with digits, floats stand for their exact binary values)" * (
                model.is_spherical and frame.is_exact
            )
            raise ValueError(
                f"p = {model.p} and {cause}, which is covered only for k ≤ 2, the penalty means, "
                f"no trim and p ≤ {MAX_FULL_DIMENSION}. Anything else needs p ≤ 2, or spherical "
                "components whose means span at most a plane"
            )
        for shape in (
            model.shapes if model.p == 2 and not (self.method.is_quadratic and k <= 2) else ()
        ):
            if not shape.is_spherical and get_spherical_group(shape.family, 2).kinks:
                raise ValueError(
                    f"the family {shape.family.name} has kinks, so its scatter must be a number, "
                    "unless k ≤ 2 with the penalty means and no trim"
                )
        return frame.extend_span(model.p)

    def _is_outside_span(self, search: MixtureSearch, optimum: LocalOptimum) -> bool:
        """Return whether the centres lie outside the span of the means."""
        if self.frame.span_count >= search.mixture.dimension:
            return False
        means, offsets = search.mixture.means, optimum.centers - search.middle
        if self.frame.span_count:
            step = means[abs(means).max(axis=1).argmax()]
            offsets = offsets @ (step[::-1] * [-1, 1]) / np.linalg.norm(step)
        return bool(abs(offsets).max() > 1e-5 * search.mixture.spread)

    def _find_optima(self, hints: Sequence[Array]) -> tuple[MixtureSearch, list[LocalOptimum]]:
        """Search the frame, and extend it from a line to a plane if the optimum leaves the line."""
        frame, k, digits = self.frame, self.class_count, self._digits or 0
        penalty = ScaledPenalty(self.method.penalty, self.model.sigma, FLOAT64)
        mixture = self.model.build_measure(FLOAT64, frame.project_means(FLOAT64))
        search = MixtureSearch(mixture, penalty, self.method.trim, frame.mean_error)
        is_normal = all(shape.family.is_normal for shape in self.model.shapes)
        has_moments = self.method.is_quadratic and (mixture.is_normal or (is_normal and k <= 2))
        is_single = has_moments or mixture.p == 1
        limit = MAX_DIGITS_SINGLE_INTEGRAL if is_single else MAX_DIGITS_DOUBLE_INTEGRAL
        if digits > limit and not (search.is_closed_form and mixture.dimension == 1):
            raise ValueError(
                f"digits must be at most {limit} for this model, which needs quadrature; "
                f"got {digits}"
            )
        error, size = self._variance_error, k * mixture.dimension + bool(self.method.trim)
        self.variance_errors = [error] * size, [error] * k
        starts = [np.stack(frame.split_points(FLOAT64, hint)[0], axis=1) for hint in hints]
        optima = search.find_optima(k, starts)
        if not mixture.transverse_count or search.is_span_sufficient(k):
            return search, optima
        curvatures = [
            search.compute_transverse_curvature(item, self.variance_errors) for item in optima
        ]
        weakest = optima[int(np.argmin(curvatures))]
        tolerance = (
            10 * MIN_CURVATURE if self._is_outside_span(search, weakest) else 50 * search.tolerance
        )
        if min(curvatures) >= -tolerance and not search.is_beaten_outside(weakest):
            return search, optima
        if mixture.dimension == 2:
            raise ValueError(
                f"the {k} optimal centres leave the plane that holds the group means, or come too "
                f"close to leaving it to tell; at p = {mixture.p} only centres within a plane "
                "are covered"
            )
        self.frame = frame.extend_span(2)
        anchors = [0] * k
        return self._find_optima(
            [frame.locate_centers(FLOAT64, anchors, weakest.centers - mixture.means[0])]
        )

    def _orient_optimum(self, optimum: LocalOptimum) -> LocalOptimum:
        """Sort the centres. Of concentric groups, first turn the farthest centre to an axis."""
        centers = optimum.centers
        if self.model.is_spherical and not self.frame.span_count and centers.shape[1] == 2:
            points = centers @ [1, 1j]
            farthest = points[abs(points).argmax()]
            points = points * -abs(farthest) / farthest
            centers = np.stack([points.real, points.imag], axis=1)
        return self._sort_optima([replace(optimum, centers=centers)])[0]

    def _build_schedule(self, digits: int | None) -> PrecisionSchedule:
        lost, is_closed_form = self._lost_digits, self._search.is_closed_form
        if digits is None:
            fallbacks = (24 + lost, 48 + lost) if is_closed_form else (20 + lost,)
            return PrecisionSchedule(None, (USE_FLOAT64, *fallbacks))
        if not is_closed_form:
            # Quadrature is too slow for the digits of an entry that is nearly zero by cancellation.
            working = [max(digits, 16) + lost + guard for guard in (6, 9, 18)]
            return PrecisionSchedule(digits, working, relative_floor=1e-4)
        base = max(
            digits, count_input_digits([*self.model.iterate_numbers(), self.model.sigma]), 12
        )
        # What still cancels at this many digits is taken to be zero.
        depth = base + max(digits, 12)
        counts = (base + 8, base + 16, depth + 8, depth + 16, depth + 40, 2 * depth + 40)
        return PrecisionSchedule(digits, [count + lost for count in counts], zero_digits=depth)

    def _sort_optima(self, optima: list[LocalOptimum]) -> list[LocalOptimum]:
        """Sort centres, and then optima, in the lexicographic order of the model's coordinates."""
        axes = self.frame.get_axes(FLOAT64)
        key = cmp_to_key(lambda a, b: _compare_lexicographically(a @ axes, b @ axes))
        optima = [replace(item, centers=np.array(sorted(item.centers, key=key))) for item in optima]
        return sorted(optima, key=lambda item: key(item.centers))

    def _break_ties(self, candidates: list[Optimum]) -> list[Optimum]:
        """Break float64 ties between ``candidates`` at higher precision."""
        for digits in self.schedule.working_digits[0 : 3 if self._search.is_closed_form else 1 : 2]:
            if len(candidates) == 1:
                break
            precision = self.schedule.get_precision(digits)
            with precision.activate():
                measure = self.build_measure(precision)
                roots = [
                    solve_equations(self.build_estimator(measure, anchors), measure, start)
                    for anchors, start, *_ in candidates
                ]
                objectives = np.array([root.iterate.objective for root in roots])
                bound = objectives.min() * (1 + precision.eps * 10 ** (6 + self._lost_digits))
                candidates = [
                    candidate._replace(parameters=root.parameters)
                    for candidate, root, value in zip(candidates, roots, objectives, strict=True)
                    if value <= bound
                ]
        return candidates

    def build_measure(self, precision: Precision) -> PopulationMeasure:
        return self.model.build_measure(
            precision, self.frame.project_means(precision)
        ).select_fastest()

    def build_estimator(
        self, measure: PopulationMeasure, anchors: tuple[int, ...]
    ) -> KMeansEstimator:
        penalty = ScaledPenalty(self.method.penalty, self.model.sigma, measure.precision)
        return KMeansEstimator(measure, penalty, self.method.trim, measure.means[list(anchors)])

    def find_optimum(self, measure: PopulationMeasure) -> Optimum:
        return self._optimum

    def solve_root(
        self,
        estimator: Estimator,
        measure: PopulationMeasure,
        start: Array,
        options: NewtonOptions[Linearization],
        variance_errors: Sequence[VarianceErrors],
    ) -> RootResult[Linearization]:
        if self._pins is None:
            return super().solve_root(estimator, measure, start, options, variance_errors)
        assert isinstance(estimator, KMeansEstimator)
        adjust, precision = partial(self._pins.add_violation, estimator, measure), measure.precision
        root = solve_equations(estimator, measure, start, options, adjust=adjust)
        iterate = linearize_equations(estimator, measure, root.parameters, variance_errors)
        tolerance = 10**7 * precision.eps if precision.is_multiple else MIN_CURVATURE
        if iterate.gradient_step_size > tolerance * self._search.extent:
            raise NotUniqueError(
                "the optimal centres lie in a valley of the objective that float64 finds flat, but "
                f"that is not flat at {precision.digits} digits"
            )
        return replace(root, iterate=iterate)

    def get_resolution(self, measure: PopulationMeasure) -> Number:
        extent, factor = self._search.extent, 1 if self._search.is_closed_form else 300
        if self.schedule.digits is None:
            rounding = factor * FLOAT64.eps * extent + self.frame.mean_error / 4
            rounding /= max(self._curvature, 1e-3)
        else:
            rounding = factor * measure.precision.eps * 10**self._lost_digits * extent
        return min(32 * rounding, 1e-9)

    def describe_tie(self) -> str:
        if not self._is_isolated:
            return (
                f"the {self.class_count} centres are not isolated: they can move together, as by a "
                "rotation, without changing the objective"
            )
        return (
            f"several sets of {self.class_count} centres are optimal, to the working precision, so "
            "contamination can make the optimum jump from one to another"
        )

    def describe_suboptimality(self) -> str:
        return f"{self.class_count}-means is not the Bayes rule of this model"


def compute_bayes_error_rate(model: MixtureModel) -> float:
    """Return the least error rate of any rule. It exists even where k-means has no optimum."""
    with FLOAT64.activate():
        frame = SpanFrame(model.means, model.sigma, False, Fraction(0))
        if frame.span_count > 2 or not model.is_spherical:
            if model.p > MAX_FULL_DIMENSION:
                raise UndefinedResultError(
                    f"the Bayes error rate of this model needs p ≤ {MAX_FULL_DIMENSION}"
                )
            frame = frame.extend_span(model.p)
        return float(
            model.build_measure(FLOAT64, frame.project_means(FLOAT64)).compute_bayes_error_rate()
        )
