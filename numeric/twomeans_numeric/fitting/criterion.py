"""What is minimised: a penalty, summed over the rows that trimming keeps."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np

from twomeans_numeric.core.formulas import Penalty
from twomeans_numeric.core.types import Array
from twomeans_numeric.core.validation import validate_proportion
from twomeans_numeric.fitting.compiled_penalty import PenaltyCallback, compile_penalty
from twomeans_numeric.fitting.descent import allocate_workspace, run_descents

# Relative size of the last step: enough to rank optima, and enough to report one.
SEARCH_RTOL, FINAL_RTOL = 1e-6, 1e-13
MAX_ITERATIONS = 3000


def parse_trim(name: str, value: object) -> Fraction:
    """A trimming proportion as the fraction that it stands for.

    The number of kept rows jumps at multiples of 1/n, where a float's rounding error would decide
    it. So a float within rounding of a simple fraction is that fraction: 3 * 0.05 is 3/20, and
    1 / 11 is 1/11. Any other float is the decimal that it prints as.
    """
    if type(value) in (float, Fraction) and value == 0:
        return Fraction(0)
    value = value[()] if isinstance(value, np.ndarray) else value
    if not isinstance(value, float | np.floating):
        return validate_proportion(name, value, zero=True)
    validate_proportion(name, value, zero=True)
    decimal = Fraction(str(value))
    tolerance = 4 * float(max(np.finfo(type(value)).eps, np.finfo(float).eps))
    # Fractions with such denominators are at least 100 tolerances apart.
    simple = decimal.limit_denominator(max(1, int(0.1 / math.sqrt(tolerance))))
    return simple if 0 < simple < 1 and abs(simple - decimal) <= tolerance else decimal


def compute_target_weight(
    row_count: int,
    weights: Array | None,
    trim: Fraction,
    name: str = "trim",
    *,
    cluster_count: int = 2,
    is_sampling: bool = False,
) -> float:
    """floor(n(1 − α)), or infinity for all. Weights that are not counts are not rounded."""
    if not trim:
        return math.inf
    total = row_count if weights is None else float(weights.sum())
    target_weight = Fraction(total) * (1 - trim)
    if weights is not None and (is_sampling or (weights % 1).any()):
        return float(target_weight)
    if target_weight < cluster_count:
        raise ValueError(
            f"{name}={float(trim):g} keeps {math.floor(target_weight)} of {total:g} rows, but "
            f"each of the {cluster_count} clusters needs one"
        )
    return float(math.floor(target_weight))


@dataclass
class DescentMonitor:
    """The limits on the descents of one fit, and what they have used."""

    max_iterations: int = MAX_ITERATIONS
    # The relative decrease of the objective at which a descent may stop.
    tolerance: float | None = None
    # Of the longest descent, and of the latest call.
    iteration_count: int = 1
    has_converged: bool = True

    def record_iterations(self, count: int) -> None:
        self.has_converged = count <= self.max_iterations
        self.iteration_count = min(max(self.iteration_count, count), self.max_iterations)


@dataclass(frozen=True)
class Criterion:
    """A penalty on a set of rows, ready for descents."""

    columns: Array
    weights: Array
    target_weight: float
    penalty: Penalty
    monitor: DescentMonitor = field(default_factory=DescentMonitor)

    @classmethod
    def from_rows(
        cls,
        rows: Array,
        weights: Array | None,
        target_weight: float,
        penalty: Penalty,
        monitor: DescentMonitor | None = None,
    ) -> Self:
        weights = np.ones(len(rows)) if weights is None else weights
        columns = np.array(rows.T, order="C")
        return cls(columns, weights, target_weight, penalty, monitor or DescentMonitor())

    @cached_property
    def _penalty_arguments(self) -> tuple[PenaltyCallback | None, Array, bool, bool]:
        """The callback, its parameters, whether Ω has a cusp at 0, and whether it is linear."""
        if (degree := self.penalty.degree) == 2:
            return None, np.empty(0), False, False
        return *compile_penalty(self.penalty), not self.penalty.orders[0] > 1, degree == 1

    def run_descents(
        self,
        starts: Array,
        rtol: float = SEARCH_RTOL,
        shifted_rows: Array | None = None,
        offsets: Array | None = None,
    ) -> tuple[Array, Array]:
        """The local optima (m, k, p) reached from ``starts``, and their objectives.

        The objectives are comparable with each other, but may be an affine image of the true ones.
        """
        centers = np.array(starts, order="C")
        if shifted_rows is None or offsets is None:
            shifted_rows, offsets = np.empty((len(centers), 0), np.intp), np.empty((0, 0))
        callback, parameters, has_cusp, is_medoids = self._penalty_arguments
        objectives = np.empty(len(centers))
        iteration_count = run_descents(
            self.columns,
            self.weights,
            self.target_weight,
            centers,
            shifted_rows,
            offsets,
            callback,
            parameters,
            has_cusp,
            is_medoids,
            # Means reach their fixed point in finitely many steps.
            max(0.0 if callback is None else rtol, math.sqrt(self.monitor.tolerance or 0)),
            self.monitor.max_iterations,
            objectives,
            *allocate_workspace(centers.shape, len(self.weights), shifted_rows.shape[1]),
        )
        self.monitor.record_iterations(iteration_count)
        return centers, objectives
