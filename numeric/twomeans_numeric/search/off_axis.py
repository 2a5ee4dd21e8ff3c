"""The search for a pair of centres off the axis that is better than the best pair on it.

A group's share of the objective (1) grows with its distance from the line through the centres,
since g does not increase. So a best pair lies in one plane with both groups, whatever p is, and
four numbers are left: the line's tilt and offset, and the positions of the centres on it.

Descents start from the pair on the axis, rotated, and from the best pairs of a grid across the
axis. They use a coarse quadrature rule, and finer ones only where the comparison is close.
"""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy import optimize

from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import FloatArray
from twomeans_numeric.search.off_axis_model import PlanarModel, is_moderate_penalty
from twomeans_numeric.search.off_axis_objective import ComplexArray, PairObjective, QuadratureRule


class Stage(NamedTuple):
    rule: QuadratureRule
    min_tilt: float  # in degrees
    gtol: float
    # A margin above this is positive in spite of the errors of the rule and of the descent.
    resolution: float


STAGES = (
    Stage(QuadratureRule(4, 4, 5e-4, 2.5, clustered=False), 15, 3e-3, 2e-2),
    Stage(QuadratureRule(6, 8, 1e-6, 3.5, clustered=False), 15, 1e-4, 1e-3),
    Stage(QuadratureRule(14, 20, 1e-9, 5), 3, 1e-5, 0),
)
CHECK_RULE = QuadratureRule(20, 28, 1e-11, 6)
# A smaller difference of objectives, relative to the second centre's gain, is a tie.
TIE_RTOL = 1e-9
# Outside this range of Δ/2 over the group's radius, only the leading term in the tilt is resolved.
# Its sign is that of the transverse block of M, which the solver checks.
MIN_SEPARATION, MAX_SEPARATION = 1e-4, 1e6
# A grid pair is a start if a Newton step would bring it this close, relative to the gain.
MAX_START_EXCESS = 0.3
MAX_EVALUATIONS = 60  # in one descent


class TiltedPair(NamedTuple):
    """Two centres off the axis, and their comparison with the best pair on it."""

    centers: FloatArray  # a row for each centre: along the axis and across it, in units of σ
    objective: float  # E Ω over the kept mass, in the model's units
    on_axis_objective: float
    # The difference of the objectives, over sin²(tilt) and over the second centre's gain.
    # It is 0 for a tie. Under trimming, a positive margin can be a lower bound.
    margin: float


class _Candidate(NamedTuple):
    excess: float  # of the objective over that on the axis, relative to the gain
    pair: ComplexArray
    radius: float

    @property
    def squared_sine(self) -> float:
        return math.sin(cmath.phase(self.pair[1] - self.pair[0])) ** 2

    @property
    def margin(self) -> float:
        return self.excess / self.squared_sine


def needs_search(model: PlanarModel) -> bool:
    """Whether ``model`` is outside the two classes in which no counterexample is known."""
    if model.p == 1 or model.family.is_normal:
        return False
    if not model.trim and is_moderate_penalty(model.penalty):
        return False
    with FLOAT64.activate():
        scales = model.get_radial_scales()
    spread = scales.inner_radius / math.sqrt(model.p)
    return MIN_SEPARATION * spread < model.half_delta < MAX_SEPARATION * scales.outer_radius


def find_better_pair(model: PlanarModel, on_axis: Sequence[float]) -> TiltedPair | None:
    """The best pair off the axis, if it is better than the centres ``on_axis``, in units of σ."""
    if not needs_search(model):
        return None
    best = find_best_tilted_pair(model, on_axis)
    return best if best.margin < 0 else None


def find_best_tilted_pair(model: PlanarModel, on_axis: Sequence[float]) -> TiltedPair:
    """The strongest competitor of the centres ``on_axis``, for any model with p ≥ 2."""
    with FLOAT64.activate():
        return _TiltedPairSearch(model, np.array(on_axis, complex)).find_best_pair()


class _TiltedPairSearch:
    def __init__(self, model: PlanarModel, on_axis: ComplexArray) -> None:
        self.model, self.on_axis, self.scales = model, on_axis, model.get_radial_scales()
        self.coarse = PairObjective(model, STAGES[0].rule)
        self.radius = self.coarse.solve_radius(on_axis, self.scales.trim_radius)
        pairs = np.vstack([on_axis, np.repeat(on_axis[:, None], 2, axis=1)])
        self.initial = self.coarse.evaluate_pairs(pairs, self.radius)
        # The unit of all comparisons: what removing the less important centre would cost, or,
        # where distant groups make that huge, how the objective varies with the groups' size.
        removal_cost = self.initial.value[1:].min() - self.initial.value[0]
        self.gain = float(min(removal_cost, self.initial.dilation_slope[0]))
        if not 0 < self.gain < math.inf:
            raise PrecisionError(
                f"the search off the axis needs a finite, positive gain from the second centre; "
                f"got {self.gain:g} for the penalty {model.penalty.name} at sigma={model.sigma:g}"
            )

    def find_best_pair(self) -> TiltedPair:
        starts = [_Candidate(0, pair, self.radius) for pair in self._select_starts()]
        if self.model.trim:
            # At a fixed radius the objective is a lower bound, and needs no root finding.
            bounds = self._refine_candidates(starts, STAGES[:-1], fixed_radius=True)
            if bounds[0].margin > STAGES[-2].resolution:
                return self._build_result(bounds[0])
            starts += [bound for bound in bounds if bound.margin < 0]
        return self._build_result(self._refine_candidates(starts, STAGES, fixed_radius=False)[0])

    def _select_starts(self) -> list[ComplexArray]:
        model, scales = self.model, self.scales
        pivot = np.average(self.on_axis, weights=self.initial.curvature[0] + FLOAT64.tiny)
        starts = [pivot + (self.on_axis - pivot) * cmath.rect(1, math.radians(60))]

        # The grid's axes: the outer centre's distance from the axis, the inner centre's relative
        # distance, and the position along the axis.
        inner = min(scales.inner_radius, scales.trim_radius) / math.sqrt(model.p) / 2.5
        outer = max(scales.outer_radius / math.sqrt(model.p), 4 * inner)
        distances = np.geomspace(inner, outer, min(round(1 + math.log2(outer / inner)), 10))
        positions = np.linspace(-1, 1, 5) if model.half_delta > 2 * inner else np.zeros(1)
        positions = positions[positions >= 0] if model.pi1 == 0.5 else positions
        positions = np.union1d(positions, 1 - 2 * model.pi1) * model.half_delta
        # Not quite perpendicular, where symmetry would hold a descent on a saddle.
        lines = np.array([[-1, 1], [-0.15, 1]]) * cmath.rect(1, math.radians(87))
        grid = distances[:, None, None, None] * lines[:, None] + positions[:, None]
        result = self.coarse.evaluate_pairs(grid.reshape(-1, 2), self.radius)
        decrease = (abs(result.gradient) ** 2 / (2 * result.curvature + FLOAT64.tiny)).sum(axis=1)
        excess = np.nan_to_num(result.value - self.initial.value[0], nan=np.inf) / self.gain
        promising = excess - decrease / self.gain < MAX_START_EXCESS
        values = np.where(promising, excess, np.inf).reshape(grid.shape[:-1])
        # For symmetric and for asymmetric pairs, each local minimum over the distance.
        lowest = np.pad(values.min(axis=2), [(1, 1), (0, 0)], constant_values=np.inf)
        for index in np.argwhere((lowest[1:-1] < lowest[:-2]) & (lowest[1:-1] <= lowest[2:])):
            starts.append(grid[*index, values[*index].argmin()])
        return starts

    def _refine_candidates(
        self, starts: list[_Candidate], stages: Sequence[Stage], *, fixed_radius: bool
    ) -> list[_Candidate]:
        """Descend from each start until a stage shows that it loses. The best comes first."""
        finished: list[_Candidate] = []
        for stage in stages:
            objective = PairObjective(self.model, stage.rule)
            radius = self.radius
            if not fixed_radius or stage is not STAGES[0]:
                radius = objective.solve_radius(self.on_axis, radius)
            reference = objective.evaluate_pairs(self.on_axis[None], radius).value[0]
            candidates = [
                self._minimize_locally(objective, stage, start, reference, radius, fixed_radius)
                for start in starts
            ]
            starts, lowest = [], min(candidate.excess for candidate in candidates)
            for candidate in candidates:
                # A lower bound that is clearly negative gains nothing from a finer rule.
                margin = abs(candidate.margin) if fixed_radius else candidate.margin
                is_dominated = (
                    not fixed_radius and candidate.excess > min(lowest, 0) + stage.resolution
                )
                if margin > stage.resolution or is_dominated:
                    finished.append(candidate)
                elif not any(self._is_same_pair(candidate.pair, other.pair) for other in starts):
                    starts.append(candidate)
            if not starts:
                break
        # Of the pairs that win, the best has the lowest objective, not the lowest margin.
        return sorted(finished + starts, key=lambda c: c.excess if c.excess < 0 else c.margin)

    def _is_same_pair(self, first: ComplexArray, second: ComplexArray) -> bool:
        images = [second, second.conj()]
        images += [-image for image in images] if self.model.pi1 == 0.5 else []
        images += [image[::-1] for image in images]
        return bool(abs(first - images).max(axis=1).min() < 0.03 * abs(first[1] - first[0]))

    def _minimize_locally(
        self,
        objective: PairObjective,
        stage: Stage,
        start: _Candidate,
        reference: float,
        axis_radius: float,
        fixed_radius: bool,
    ) -> _Candidate:
        """The local minimum below ``start``, among the pairs tilted by at least ``min_tilt``."""
        radius, baseline = axis_radius if fixed_radius else start.radius, 0.0
        if self.model.trim and not fixed_radius:
            baseline = objective.compute_baseline(axis_radius)

        # Rotating about the centres' weighted mean, and scaling, makes the Hessian nearly 1.
        pair = start.pair if start.pair[1].imag >= start.pair[0].imag else start.pair.conj()
        curvatures = self.coarse.evaluate_pairs(pair[None], radius).curvature[0] / self.gain
        curvatures = np.nan_to_num(curvatures) + 1e-3 / abs(pair[1] - pair[0]) ** 2
        limit, tilt = self.model.half_delta, cmath.phase(pair[1] - pair[0])
        pivot = np.average(pair.real, weights=curvatures).clip(-limit, limit)
        rotated = (pair - pivot) / cmath.rect(1, tilt)
        positions = rotated.real
        # Close groups make the objective nearly invariant under the rotation.
        anisotropy = min(1, (limit / abs(positions).max()) ** 2) / 2
        scale = np.sqrt([*curvatures, curvatures.sum(), anisotropy * curvatures @ positions**2])

        def build_pair(variables: FloatArray) -> tuple[ComplexArray, complex]:
            first, second, offset, angle = variables / scale
            direction = cmath.rect(1, angle)
            return pivot + (np.array([first, second]) + 1j * offset) * direction, direction

        def compute_excess(variables: FloatArray) -> tuple[float, FloatArray]:
            nonlocal radius
            centers, direction = build_pair(variables)
            excess = -reference
            if self.model.trim and not fixed_radius:
                radius = objective.solve_radius(centers, radius)
                excess += objective.compute_baseline(radius) - baseline
            result = objective.evaluate_pairs(centers[None], radius)
            local = result.gradient[0] / direction
            torque = (result.gradient[0] * (centers - pivot).conj()).imag.sum()
            gradient = np.array([*local.real, local.imag.sum(), torque]) / scale
            return (excess + result.value[0]) / self.gain, gradient / self.gain

        min_tilt = math.radians(stage.min_tilt)
        solution = optimize.minimize(
            compute_excess,
            np.array([*positions, rotated[0].imag, tilt]) * scale,
            jac=True,
            method="L-BFGS-B",
            bounds=[(None, None)] * 3 + [(min_tilt * scale[3], (math.pi - min_tilt) * scale[3])],
            options={
                "gtol": stage.gtol,
                "ftol": stage.gtol**2,
                "maxfun": MAX_EVALUATIONS,
                "maxls": 6,
            },
        )
        excess = float(np.nan_to_num(solution.fun, nan=np.inf))
        return _Candidate(excess, build_pair(solution.x)[0], radius)

    def _compute_objectives(self, candidate: _Candidate, rule: QuadratureRule) -> FloatArray:
        """The objective of the pair on the axis, and the candidate's excess over it."""
        objective, terms = PairObjective(self.model, rule), []
        for pair, guess in ((self.on_axis, self.radius), (candidate.pair, candidate.radius)):
            radius = objective.solve_radius(pair, guess)
            value = objective.evaluate_pairs(pair[None], radius).value[0]
            terms.append(np.array([objective.compute_baseline(radius), value]))
        return np.array([terms[0].sum(), (terms[1] - terms[0]).sum()])

    def _build_result(self, best: _Candidate) -> TiltedPair:
        """A close margin counts only if it exceeds the difference between two fine rules."""
        margin, unit = best.margin, self.gain * best.squared_sine
        on_axis = self.initial.value[0] + self.coarse.compute_baseline(self.radius)
        excess = margin * unit
        if margin < STAGES[-2].resolution:
            on_axis, excess = self._compute_objectives(best, STAGES[-1].rule)
            margin = excess / unit
        if abs(margin) < STAGES[-2].resolution:
            error = abs(excess - self._compute_objectives(best, CHECK_RULE)[1])
            margin = margin if abs(excess) > 3 * error + TIE_RTOL * self.gain else 0.0
        factor = self.scales.objective_factor
        centers = np.column_stack([best.pair.real, best.pair.imag])
        return TiltedPair(
            centers, float((on_axis + excess) * factor), float(on_axis * factor), float(margin)
        )
