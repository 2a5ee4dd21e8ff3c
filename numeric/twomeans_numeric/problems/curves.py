"""A-Loss and ARCE as functions of Δ."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from twomeans_numeric.core import validation
from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.escalation import evaluate_to_precision
from twomeans_numeric.core.formulas import Family, Penalty
from twomeans_numeric.core.parallelism import apply_in_blocks
from twomeans_numeric.core.precision import FLOAT64, Precision
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.models import (
    MAX_DECADES,
    SAMPLINGS,
    TWO_MEANS,
    KMeansMethod,
    Method,
    TwoGroupModel,
    load_method,
    validate_half_delta,
    validate_method,
)
from twomeans_numeric.problems.base import Problem
from twomeans_numeric.problems.closed_curves import build_closed_curve, has_closed_curve
from twomeans_numeric.problems.continuation import MIN_LOSS, interpolate_losses
from twomeans_numeric.problems.methods import GeneratedProblem
from twomeans_numeric.problems.results import require_optimal, require_positive
from twomeans_numeric.problems.solver import Solver
from twomeans_numeric.problems.two_groups import TwoMeansProblem, build_schedule

_MIN_HALF_DELTA, _MAX_HALF_DELTA = 0.5 / 10**MAX_DECADES, 0.5 * 10**MAX_DECADES


@dataclass(frozen=True)
class Curve:
    """The A-Loss of ``method``, or as a ratio that loss over the loss of ``baseline``."""

    model: TwoGroupModel  # at any Δ
    two_means: KMeansMethod
    method: Method
    is_ratio: bool
    sampling: str
    is_float64_only: bool = False
    baseline: Method = TWO_MEANS

    @classmethod
    def from_arguments(
        cls,
        method: object,
        is_ratio: bool,
        p: object,
        sigma: object,
        family: Family,
        penalty: Penalty,
        trim: object,
        sampling: object,
        pi1: object = 0.5,
        baseline: object = TWO_MEANS,
        *,
        is_float64_only: bool = False,
    ) -> Curve:
        name = validate_method("versus" if is_ratio else "method", method)
        denominator = validate_method("method", baseline)
        if is_ratio and name == denominator:
            raise ValueError(f"versus must differ from method; both are {name!r}")
        scale = validation.validate_positive("sigma", sigma)
        return cls(
            TwoGroupModel.from_arguments(scale, p, pi1, scale, family),
            KMeansMethod.from_arguments(penalty, trim),
            name,
            is_ratio,
            validation.validate_choice("sampling", sampling, SAMPLINGS),
            is_float64_only,
            denominator,
        )

    def _has_closed_loss(self, method: Method) -> bool:
        is_derived = (
            self.two_means.is_quadratic if method == TWO_MEANS else has_closed_curve(method)
        )
        return self.model.family.is_normal and self.model.is_balanced and is_derived

    @cached_property
    def is_closed_form(self) -> bool:
        # Only a ratio to 2-means has a closed form of its own.
        methods = [self.method, *[self.baseline] * self.is_ratio]
        return self.baseline == TWO_MEANS and all(map(self._has_closed_loss, methods))

    def _build_closed(
        self, precision: Precision, method: Method, is_ratio: bool
    ) -> Callable[[Array], Array]:
        return build_closed_curve(precision, str(method), is_ratio, self.sampling, self.model.p)

    @cached_property
    def _vectorized(self) -> tuple[Callable[[Array], Array], float] | None:
        """The closed form in float64, and 2σ."""
        if not (self.is_closed_form and 1e-300 < self.model.sigma < 1e300):
            return None
        return self._build_closed(FLOAT64, self.method, self.is_ratio), 2 * float(self.model.sigma)

    def _build_problem(self, model: TwoGroupModel, method: Method, digits: int | None) -> Problem:
        options = {"is_float64_only": self.is_float64_only}
        if method == TWO_MEANS:
            return TwoMeansProblem(model, self.two_means, digits, **options)
        if isinstance(method, str):
            # The built-in methods are equivariant, so their loss does not depend on σ.
            model = replace(model, sigma=Fraction(1))
        return GeneratedProblem(model, load_method(method), digits, **options)

    def _interpolate_losses(self, method: Method, half_deltas: Array) -> Array:
        """Return the A-Loss of ``method`` in float64, and NaN where it must be solved directly."""
        if self._has_closed_loss(method):
            losses = self._build_closed(FLOAT64, method, False)(half_deltas)
            return np.where(losses > MIN_LOSS, losses, np.nan)

        def build_problem(half_delta: Fraction) -> Problem:
            return self._build_problem(replace(self.model, half_delta=half_delta), method, None)

        return interpolate_losses(build_problem, self.sampling == "fixed", half_deltas)

    def _evaluate_by_quadrature(self, deltas: Array) -> Array:
        distinct, inverse = np.unique(deltas, return_inverse=True)
        values = np.full(len(distinct), np.nan)
        if len(distinct) > 2 and not self.is_closed_form:
            _, largest = (validate_half_delta(d, self.model.sigma) for d in distinct[[0, -1]])
            half_deltas = distinct / distinct[-1] * float(largest)
            with FLOAT64.activate():
                values = self._interpolate_losses(self.method, half_deltas)
                if self.is_ratio:
                    values /= self._interpolate_losses(self.baseline, half_deltas)
        is_missing = np.isnan(values)
        values[is_missing] = self.evaluate_each(distinct[is_missing], names_delta=deltas.size > 1)
        return values[inverse].reshape(deltas.shape)

    def _build_loss(
        self, model: TwoGroupModel, method: Method, digits: int | None
    ) -> Callable[[Precision], Number]:
        """Return the A-Loss of ``method``, or a closed ARCE, as a function of the precision."""
        if self._has_closed_loss(method):
            is_ratio = self.is_ratio and self.is_closed_form
            return lambda precision: self._build_closed(precision, method, is_ratio)(
                precision.to_array([model.half_delta])
            )[0]
        problem = self._build_problem(model, method, digits)
        solver = Solver(problem, self.sampling == "fixed")

        def compute_loss(precision: Precision) -> Number:
            solution = solver.get_solution(precision)
            require_optimal(problem, solution.is_optimal(), solution.optimum.is_unique, "A-Loss")
            return solution.compute_loss()

        return compute_loss

    def _evaluate_model(self, model: TwoGroupModel, digits: int | None) -> Number:
        name = "ARCE" if self.is_ratio else "A-Loss"
        schedule = build_schedule(model, digits, self.is_closed_form, self.is_float64_only)
        has_quotient = self.is_ratio and not self.is_closed_form
        denominator = self._build_loss(model, self.baseline, digits) if has_quotient else None
        numerator = self._build_loss(model, self.method, digits)

        def compute_value(precision: Precision) -> Number:
            if denominator is None:
                return numerator(precision)
            losses = denominator(precision), numerator(precision)
            if not min(losses) > precision.tiny * 10**20:
                raise PrecisionError(f"the losses underflow at {precision.digits} digits")
            return losses[1] / losses[0]

        return require_positive(evaluate_to_precision(compute_value, schedule, name), digits, name)

    def evaluate_each(
        self, deltas: Array, digits: int | None = None, *, names_delta: bool = False
    ) -> Array:
        """Return an object array. Every delta is checked before any is solved.

        An error names its delta if there are several, or with ``names_delta``.
        """
        half_deltas = [validate_half_delta(delta, self.model.sigma) for delta in deltas.flat]
        values = {}
        for half_delta in dict.fromkeys(half_deltas):
            try:
                model = replace(self.model, half_delta=half_delta)
                values[half_delta] = self._evaluate_model(model, digits)
            except ValueError as error:
                if names_delta or len(half_deltas) > 1:
                    delta = deltas.flat[half_deltas.index(half_delta)]
                    error.args = (f"at delta = {delta}: {error}",)
                raise
        return np.array([values[key] for key in half_deltas], object).reshape(deltas.shape)

    def evaluate_float64(self, delta: object) -> Number:
        """Return the values in float64, with the shape of ``delta``."""
        deltas = validation.validate_float_array("delta", delta)
        if self._vectorized is None:
            return self._evaluate_by_quadrature(deltas)[()]
        function, unit = self._vectorized

        def evaluate_block(part: Array) -> Array:
            half_delta = part * 0.5 if unit == 2 else part / unit
            if (
                len(part)
                and not _MIN_HALF_DELTA < half_delta.min() <= half_delta.max() < _MAX_HALF_DELTA
            ):
                for extreme in (part.min(), part.max()):
                    validate_half_delta(extreme, self.model.sigma)
            return function(half_delta)

        with FLOAT64.activate():
            return apply_in_blocks(evaluate_block, deltas.ravel()).reshape(deltas.shape)[()]
