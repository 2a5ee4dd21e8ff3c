"""Fitting the other methods to simulated samples.

A fitter takes samples (count, p, n) in units of σ, and whether each row is in the first group. It
returns the rows (b, A) of rule (2), with NaN where it found no fit. Every fitter pickles.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy.special import expit
lazy from scipy.optimize import minimize
lazy from sklearn.base import clone

from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.newton import Iterate, NewtonOptions, Status, StepControl, run_newton
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import FloatArray
from twomeans_numeric.estimators.generated import evaluate_piecewise
from twomeans_numeric.models import Method, load_method
from twomeans_numeric.simulation.discriminants import BoolArray
from twomeans_numeric.simulation.populations import Population
lazy from twomeans_numeric.simulation.mixtures import MixturePopulation

MAX_RESTARTS = 30
MAX_EM_ITERATIONS, EM_TOLERANCE = 100_000, 1e-8
# Sample equations with jumps have no exact root; stop after this many steps without a gain.
MAX_STALLED_ITERATIONS = 6


@runtime_checkable
class Classifier(Protocol):
    """A scikit-learn classifier."""

    def fit(self, X: Any, y: Any) -> Any: ...
    def predict(self, X: Any) -> Any: ...
    def get_params(self) -> Any: ...


class RuleFitter(ABC):
    def __call__(self, samples: FloatArray, in_first: BoolArray) -> FloatArray:
        rules = np.zeros((len(samples), samples.shape[1] + 1))
        with FLOAT64.activate():
            for rule, points, is_first in zip(rules, samples, in_first, strict=True):
                if is_first.all() or not is_first.any():
                    rule[0] = 1 if is_first[0] else -1
                else:
                    rule[:] = self.fit_rule(points, is_first)
        return rules

    @abstractmethod
    def fit_rule(self, points: FloatArray, is_first: BoolArray) -> FloatArray:
        """Return (b, A) for the columns of ``points``, among which both groups occur."""


def _build_bisector(first: FloatArray, second: FloatArray) -> FloatArray:
    return np.append((second @ second - first @ first) / 2, first - second)


def _compute_group_means(points: FloatArray, is_first: BoolArray) -> FloatArray:
    return np.array([points[:, is_first].mean(axis=1), points[:, ~is_first].mean(axis=1)])


class NearestCentroidFitter(RuleFitter):
    def fit_rule(self, points: FloatArray, is_first: BoolArray) -> FloatArray:
        return _build_bisector(*_compute_group_means(points, is_first))


@dataclass(frozen=True)
class MixtureFitter(RuleFitter):
    """EM. The labels give its start, and so select the local maximum that the theory describes."""

    is_spherical: bool

    def fit_rule(self, points: FloatArray, is_first: BoolArray) -> FloatArray:
        (p, n), center = points.shape, points.mean(axis=1)
        centered = points - center[:, None]
        total, posterior = centered @ centered.T / n, is_first.astype(float)
        for _ in range(MAX_EM_ITERATIONS):
            weight, moment = posterior.mean(), centered @ posterior / n
            first, second = moment / weight, -moment / (1 - weight)
            scatter = total - np.outer(moment, first - second)
            if self.is_spherical:
                scatter = np.eye(p) * scatter.trace() / p
            if not 0 < weight < 1 or not np.linalg.det(scatter) > 0:
                break
            direction = np.linalg.solve(scatter, first - second)
            intercept = np.log(weight / (1 - weight)) - direction @ (first + second) / 2
            previous, posterior = posterior, expit(direction @ centered + intercept)
            if abs(posterior - previous).max() < EM_TOLERANCE:
                return np.append(intercept - direction @ center, direction)
        return np.full(p + 1, np.nan)


@dataclass(frozen=True)
class MarginFitter(RuleFitter):
    """Quasi-Newton steps with restarts, which also minimise a convex loss that has kinks."""

    method: Method

    def fit_rule(self, points: FloatArray, is_first: BoolArray) -> FloatArray:
        code, zero = load_method(self.method), np.zeros(len(is_first))
        signed = np.vstack([zero + 1, points]) * np.where(is_first, 1, -1)

        def compute_objective(rule: FloatArray) -> tuple[float, FloatArray]:
            # With these coefficients and this label, the margin is the first coordinate.
            arguments = (rule @ signed, zero, zero), 1, (0.0, 1.0, 0.0), 1
            (loss,) = evaluate_piecewise(code, "loss", *arguments)
            score = evaluate_piecewise(code, "score", *arguments)[0]
            return loss.mean(), -signed @ score / len(score)

        rule = np.zeros(len(signed))
        value = start_value = compute_objective(rule)[0]
        for _ in range(MAX_RESTARTS):
            options = {"ftol": 1e-13, "maxiter": 500}
            result = minimize(compute_objective, rule, jac=True, method="SLSQP", options=options)
            gain = value - result.fun
            if gain > 0:
                rule, value = result.x, result.fun
            if not gain > 1e-9 * (start_value - value):
                return rule if np.isfinite(gain) else rule * np.nan
        return rule * np.nan


@dataclass(frozen=True)
class EquationFitter(RuleFitter):
    """Newton's method on the sample's equations, with wide differences for M, as they may jump."""

    method: Method
    start: FloatArray
    sigma: float

    def fit_rule(self, points: FloatArray, is_first: BoolArray) -> FloatArray:
        code, (p, n), start = load_method(self.method), points.shape, self.start
        point = [*points * self.sigma, *np.zeros((3 - p, n))]
        label = np.where(is_first, -1.0, 1.0)
        scales = np.maximum(abs(start), abs(start).max() / 2 or self.sigma)
        shifts = np.diag(np.minimum(scales / 2, self.sigma) / n**0.2)
        history: list[tuple[float, FloatArray]] = []
        jacobians: list[FloatArray] = []
        gains, last_step = np.ones(len(start)), np.zeros(len(start))

        def compute_scores(parameters: FloatArray) -> FloatArray:
            return np.array(evaluate_piecewise(code, "score", point, label, parameters, p))

        def estimate_jacobian(parameters: FloatArray) -> FloatArray:
            """Widen the differences until rows fall between their ends."""
            for steps in (shifts * 2**count for count in range(5)):
                changes = [
                    compute_scores(parameters + h) - compute_scores(parameters - h) for h in steps
                ]
                jacobian = np.mean(changes, axis=2).T / (2 * steps.diagonal())
                if np.isfinite(jacobian).all() and np.linalg.matrix_rank(jacobian) == len(start):
                    return np.asarray(jacobian)
            raise PrecisionError("M is singular")

        def evaluate_equations(parameters: FloatArray, _: bool) -> Iterate:
            scores = compute_scores(parameters)
            residual = scores.mean(axis=1)
            # In units of what one row can add to each equation.
            size = n * np.nan_to_num(abs(residual) / abs(scores).max(axis=1), nan=np.inf).max()
            history.append((size, parameters))
            # Within sampling error of the root, M hardly changes, and a line search would stall
            # between two jumps.
            is_near = size < 2 * n**0.5
            if not (jacobians and is_near):
                jacobians.append(estimate_jacobian(parameters))
            # Kesten's rule: shorten a step that reverses the last one, and lengthen any other.
            step = np.linalg.solve(jacobians[-1], residual)
            factors = np.where(step * last_step < 0, 0.5, np.where(step * last_step > 0, 1.2, 1))
            gains[:], last_step[:] = gains * factors if is_near else 1, step
            control = StepControl(scales, scales * (1000 if is_near else 0.6))
            return Iterate(
                parameters, residual, jacobians[-1] / gains, None, len(start), None, lambda: control
            )

        def get_status(_: Iterate) -> Status | None:
            sizes = [size for size, _ in history]
            has_stalled = len(sizes) - np.argmin(sizes) > MAX_STALLED_ITERATIONS
            is_close = min(sizes) < 1e-4 or (has_stalled and min(sizes) <= 2)
            return Status.CONVERGED if is_close else None

        try:
            run_newton(FLOAT64, evaluate_equations, start, NewtonOptions(get_status=get_status))
        except PrecisionError:
            return np.full(p + 1, np.nan)
        size, parameters = min(history, key=lambda entry: entry[0])
        (level,) = code.compute_rule_levels(0, parameters)
        rule = -np.array(level[: p + 1], float) * [1, *[self.sigma] * p]
        return np.asarray(rule if size <= 2 * len(start) else rule * np.nan)


@dataclass(frozen=True)
class ClassifierFitter(RuleFitter):
    """A clone of ``classifier`` learns the labels -1 and 1, in the model's units."""

    classifier: Classifier
    sigma: float

    def fit_rule(self, points: FloatArray, is_first: BoolArray) -> FloatArray:
        rows = points.T * self.sigma
        fitted = clone(self.classifier).fit(rows, np.where(is_first, -1, 1))
        if hasattr(fitted, "centroids_"):
            rule = _build_bisector(*fitted.centroids_ / self.sigma)
        elif hasattr(fitted, "decision_function"):
            values = -fitted.decision_function(np.eye(len(points) + 1)[:, 1:] * self.sigma)
            rule = np.append(values[0], values[1:] - values[0])
        else:
            rule = np.zeros(len(points) + 1)
        # Points just on either side of the hyperplane, one pair beside each row.
        step = rule[1:] / (np.linalg.norm(rule[1:]) or 1)
        feet = points.T - np.outer(rule[0] + rule[1:] @ points, step / (step @ rule[1:] or 1))
        probes = np.vstack([points.T, feet + step / 1000, feet - step / 1000])
        margins = rule[0] + probes @ rule[1:]
        is_wrong = (fitted.predict(probes * self.sigma) == -1) != (margins > 0)
        if not rule.any() or (is_wrong & (abs(margins) > 1e-6 * abs(rule).max())).any():
            raise ValueError(
                f"methods: {type(fitted).__name__} is not a linear classifier, whose predictions "
                "are the sign of a linear decision_function"
            )
        return rule


def build_fitter(
    method: Method | Classifier, population: Population | MixturePopulation, sigma: float
) -> Callable[[FloatArray, BoolArray], FloatArray]:
    """Return the fitter of a method that has no compiled one."""
    if isinstance(method, Classifier):
        return ClassifierFitter(method, sigma)
    code = load_method(method)
    if code.DIMENSION not in (None, population.p):
        raise ValueError(
            f"p must be {code.DIMENSION}, the length of the equations' direction; "
            f"got {population.p}"
        )
    if code.DIMENSION:
        first, second = (
            (-population.delta / 2, population.delta / 2)
            if isinstance(population, Population)
            else (component.mean[0] for component in population.components)
        )
        summary = (
            first * sigma,
            0,
            second * sigma,
            0,
            population.pi1,
            sigma**2,
            0,
            sigma**2,
            0,
            0,
            0,
        )
        return EquationFitter(method, np.array(code.compute_start(summary), float), sigma)
    if code.IS_MARGIN_LOSS:
        return MarginFitter(method)
    fitters: dict[Method, RuleFitter] = {
        "nearest-centroid": NearestCentroidFitter(),
        "gaussian-mixture(tied)": MixtureFitter(is_spherical=False),
        "gaussian-mixture(spherical)": MixtureFitter(is_spherical=True),
    }
    if method not in fitters:
        raise ValueError(f"methods: {method} has no fitter for samples")
    return fitters[method]
