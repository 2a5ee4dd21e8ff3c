"""The Newton driver for systems of estimating equations, in any precision."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from twomeans_numeric.core.linalg import (
    Reflection,
    eliminate_trailing,
    is_positive_definite,
    solve_linear,
)
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.types import Array, FloatArray, Number


class StepControl(NamedTuple):
    """How steps are measured at one iterate. Each array has an entry for each parameter."""

    # A step counts as converged relative to this size.
    scales: Array
    max_steps: Array
    # How far the objective may rise per unit of change, while a constraint is not yet met.
    objective_slack: Number = 0
    # The positive size of the Hessian's diagonal, for the primary parameters; by default its own.
    metric: Array | None = None


@dataclass(frozen=True)
class Iterate:
    """The equations at one point.

    With an ``objective``, the residual is minus its gradient in the first ``primary_count``
    parameters, and the other equations are constraints. A ``symmetry`` maps the point to itself.
    """

    parameters: Array
    residual: Array
    jacobian: Array
    objective: Number | None
    primary_count: int
    symmetry: Reflection | None
    build_control: Callable[[], StepControl]

    @cached_property
    def control(self) -> StepControl:
        return self.build_control()

    @cached_property
    def reduced_system(self) -> tuple[Array, Array]:
        """The Hessian and the descent direction, with the constraints eliminated."""
        table = np.column_stack([self.jacobian, self.residual])
        table = eliminate_trailing(table, self.primary_count)
        return -table[:, :-1], table[:, -1]

    @cached_property
    def metric(self) -> Array:
        if self.control.metric is not None:
            return self.control.metric
        diagonal = abs(self.reduced_system[0].diagonal())
        return np.where(diagonal > 0, diagonal, 1)

    @cached_property
    def spectrum(self) -> tuple[FloatArray, Array]:
        """The Hessian's eigenvalues relative to the metric, ascending, and their vectors."""
        scale = self.metric**-0.5
        scaled = (self.reduced_system[0] * scale * scale[:, None]).astype(float)
        values, vectors = np.linalg.eigh(scaled)
        return values, vectors * scale[:, None]

    @cached_property
    def gradient_step_size(self) -> Number:
        """The length of the step that takes the metric for the Hessian."""
        return abs(self.reduced_system[1] / self.metric).max()


class Status(Enum):
    CONVERGED = "converged"
    ABORTED = "was aborted"
    MAX_ITERATIONS = "reached max_iterations"


@dataclass(frozen=True)
class NewtonOptions[State: Iterate]:
    """The tolerances of the driver.

    Attributes
    ----------
    max_iterations : int
    residual_tolerance : float
        Converge once ``gradient_step_size`` is below this, however flat the objective is.
    damping : float
        Add this multiple of ``gradient_step_size`` to the eigenvalues, to follow a curved valley.
    saddle_tolerance : float
        Leave a stationary point whose least eigenvalue is below minus this.
    saddle_step : float
        The length of that move, relative to the scales.
    polish_count : int
        The most extra iterations for parameters that still shrink by orders of magnitude.
    is_start_accurate : bool
        Whether the start is expected to meet the tolerance already.
    get_status : callable or None
        Ends the iteration early by returning a status.
    """

    max_iterations: int = 80
    residual_tolerance: float = 0
    damping: float = 0
    saddle_tolerance: float = 1e-12
    saddle_step: float = 0.2
    polish_count: int = 0
    is_start_accurate: bool = False
    get_status: Callable[[State], Status | None] | None = None


@dataclass(frozen=True)
class RootResult[State: Iterate]:
    """``parameters`` include the last step, which ``iterate`` precedes."""

    status: Status
    parameters: Array
    iterate: State
    relative_step: float


# In units of the precision's eps: a converged step, and one that has stopped shrinking.
STEP_TOLERANCE = {False: 10**3, True: 10**5}
STAGNATION_FACTOR = 10**4
# Steps below this fraction of max_steps skip the line search, since rounding hides their gain.
MIN_SEARCHED_STEP = 0.01


def _compute_step(precision: Precision, iterate: Iterate, damping: float) -> Array:
    """Return Newton's step, turned downhill where the objective is not convex."""
    if iterate.objective is None or (
        not damping
        and (
            is_positive_definite(iterate.reduced_system[0])
            if precision.is_multiple
            else iterate.spectrum[0][0] > 0
        )
    ):
        step = -solve_linear(iterate.jacobian, iterate.residual[:, None])[:, 0]
    else:
        (values, vectors), count = iterate.spectrum, iterate.primary_count
        shift = min(damping * float(iterate.gradient_step_size), 1) + 1e-300
        step = vectors @ (iterate.reduced_system[1] @ vectors / (abs(values) + shift))
        if count < len(iterate.parameters):
            violation = iterate.residual[count:] + iterate.jacobian[count:, :count] @ step
            rest = -solve_linear(iterate.jacobian[count:, count:], violation[:, None])
            step = np.append(step, rest)
    if iterate.symmetry is not None:
        step = (step + iterate.symmetry.reflect_vector(step)) / 2
    return np.asarray(step)


def _is_improvement(before: Iterate, after: Iterate, step: Array) -> bool:
    if before.objective is None:
        # The natural monotonicity test, which does not depend on the equations' scales.
        remainder = solve_linear(before.jacobian, after.residual[:, None])[:, 0]
        scales = before.control.scales
        return bool(abs(remainder / scales).max() < abs(step / scales).max())
    slack = abs((after.parameters - before.parameters) * before.control.objective_slack).sum()
    return bool(after.objective <= before.objective + slack)


def _add_step(precision: Precision, parameters: Array, step: Array) -> Array:
    """Return the sum, with 0 where it is only rounding, so that the next step starts clean."""
    moved = parameters + step
    return np.where(abs(moved) < 100 * precision.eps * abs(parameters), parameters * 0, moved)


def run_newton[State: Iterate](
    precision: Precision,
    evaluate: Callable[[Array, bool], State],
    start: Array,
    options: NewtonOptions[State],
) -> RootResult[State]:
    """Return the root, or with an objective the local minimum, that ``start`` leads to.

    ``evaluate`` may adjust the parameters that it is given, to meet the constraints. Its second
    argument says whether convergence is expected there.
    """
    tolerance = precision.eps * STEP_TOLERANCE[precision.is_multiple]
    iterate = evaluate(start, options.is_start_accurate)
    previous_size, polish_count = np.inf, options.polish_count
    for _ in range(options.max_iterations):
        status = options.get_status(iterate) if options.get_status else None
        if status is not None:
            return RootResult(status, iterate.parameters, iterate, float(previous_size))
        step, control = _compute_step(precision, iterate, options.damping), iterate.control
        size, stride = abs(step / control.scales).max(), abs(step / control.max_steps).max()
        has_stagnated = previous_size < 2 * size < 2 * STAGNATION_FACTOR * tolerance
        if ((size <= tolerance or has_stagnated) and stride < 1e-3) or (
            options.residual_tolerance and iterate.gradient_step_size < options.residual_tolerance
        ):
            if iterate.objective is not None and iterate.spectrum[0][0] < -options.saddle_tolerance:
                direction = np.zeros_like(step)
                direction[: iterate.primary_count] = iterate.spectrum[1][:, 0]
                direction *= options.saddle_step / abs(direction / control.max_steps).max()
                iterate, previous_size = evaluate(iterate.parameters + direction, False), np.inf
                continue
            parameters = iterate.parameters + step
            if not polish_count or not (1000 * abs(parameters) < abs(iterate.parameters)).any():
                return RootResult(Status.CONVERGED, parameters, iterate, float(size))
            polish_count -= 1
        fraction = 1 / max(1, stride)
        while True:
            moved = _add_step(precision, iterate.parameters, fraction * step)
            trial = evaluate(moved, bool(size * size < 10 * tolerance))
            if not fraction * stride >= MIN_SEARCHED_STEP or _is_improvement(iterate, trial, step):
                break
            fraction /= 3
        iterate, previous_size = trial, size
    return RootResult(Status.MAX_ITERATIONS, iterate.parameters, iterate, float(previous_size))
