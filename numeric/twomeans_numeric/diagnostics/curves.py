"""The error rate of the rule that is fitted to a shifted sample and scored on the clean one."""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property, partial

import numpy as np
lazy import joblib

from twomeans_numeric.core.formulas import Penalty
from twomeans_numeric.core.types import Array
from twomeans_numeric.diagnostics.estimator_refits import EstimatorRefitter
from twomeans_numeric.diagnostics.limits import STANDARD_SHIFTS, plan_refits
from twomeans_numeric.diagnostics.line import LineRefitter
from twomeans_numeric.diagnostics.space import SpaceRefitter
from twomeans_numeric.fitting.assignment import assign_clusters, compute_boundary_tolerance
from twomeans_numeric.fitting.criterion import Criterion, compute_target_weight
from twomeans_numeric.fitting.fit import check_scale, compute_column_ranges
from twomeans_numeric.fitting.matching import match_centers

type ProgressCallback = Callable[[int, int], object]

# A cosine below this is the convergence error of a refit.
_PERPENDICULAR_RTOL = 1e-6


class ShiftExperiment:
    """A fitted sample, and the shifts to apply to subsets of its rows."""

    def __init__(
        self,
        rows: Array,
        centers: Array,
        penalty: Penalty,
        trim: Fraction = Fraction(0),
        direction: Array | None = None,
        shifts: Array | None = None,
    ) -> None:
        """``centers`` are those of the fit. ``direction`` has length 1; ``shifts`` any order."""
        self.rows, self.centers, self.penalty, self.trim = rows, centers, penalty, trim
        self.plan = plan_refits(rows, len(centers), penalty, trim, direction, shifts)
        first, second = find_closest_pairs(centers)[0]
        self.axis = centers[second] - centers[first]
        self.direction = self.axis / np.linalg.norm(self.axis) if direction is None else direction
        low, high = compute_column_ranges(rows)
        positions = (rows - self.centers[0]) @ self.direction
        self.unit = float(np.std(positions, ddof=1))
        if not self.unit > 1e-12 * np.linalg.norm(self.axis):
            raise ValueError("direction must be one along which X varies")
        # A lone outlier lies about √n deviations out, and the shifts must be able to undo it.
        farthest = np.abs(positions - np.median(positions)).max() / STANDARD_SHIFTS[-1]
        self.shifts = STANDARD_SHIFTS * max(self.unit, farthest) if shifts is None else shifts
        max_offset = np.abs(self.shifts).max() * np.abs(self.direction)
        try:
            check_scale(low - max_offset, high + max_offset, penalty)
        except ValueError as error:
            raise ValueError(f"shifts are too large: after shifting, {error}") from None

        self._varying = np.flatnonzero((high > low) | (self.direction != 0))
        sign = self.direction[self._varying] if self.plan.method == "line" else 1
        self._steps, self._step_indices = np.unique(self.shifts * sign, return_inverse=True)

    @cached_property
    def _origin(self) -> Array:
        """A central row. Refits are relative to it, so that an offset costs no precision."""
        distances = np.abs(self.rows - np.median(self.rows, axis=0)).sum(axis=1)
        return np.asarray(self.rows[distances.argmin()])

    @cached_property
    def _centered(self) -> Array:
        return np.asarray((self.rows - self._origin)[:, self._varying])

    @cached_property
    def _refitter(self) -> Callable[[Array], Array]:
        """Maps subsets to centres (subsets, steps, k, varying columns), relative to the origin."""
        rows, steps = self._centered, self._steps
        if self.plan.method == "estimator":
            offsets = np.outer(steps, self.direction)
            refit = EstimatorRefitter(
                self.rows, len(self.centers), self.penalty, self.trim, offsets
            )
            return lambda subsets: (refit(subsets) - self._origin)[..., self._varying]
        target_weight = compute_target_weight(len(rows), None, self.trim)
        if self.plan.method == "line":
            return LineRefitter(rows[:, 0], steps, target_weight, self.penalty.degree == 2)
        criterion = Criterion.from_rows(rows, None, target_weight, self.penalty)
        centers = (self.centers - self._origin)[:, self._varying]
        return SpaceRefitter(criterion, centers, self.direction[self._varying], steps, self.unit)

    def _map_batches(
        self, subsets: Array, task: Callable[[Array], Array], progress: ProgressCallback | None
    ) -> Array:
        """``task`` of the refitted centres of all subsets, computed in batches by threads."""
        self.plan.check_curve_count(len(subsets))
        refit, size = self._refitter, self.plan.batch_size
        batches = [subsets[start : start + size] for start in range(0, len(subsets), size)]

        def process_batch(batch: Array) -> Array:
            return task(refit(batch))[:, self._step_indices]

        # The estimator spends its time in the interpreter, where threads do not help.
        if len(batches) == 1 or self.plan.method == "estimator":
            outputs = (process_batch(batch) for batch in batches)
        else:
            parallel = joblib.Parallel(-1, backend="threading", return_as="generator")
            outputs = parallel(map(joblib.delayed(process_batch), batches))
        results = []
        for output in outputs:
            results.append(output)
            try:
                if progress is not None:
                    progress(min(len(results) * size, len(subsets)), len(subsets))
            except BaseException as error:
                outputs.throw(error)  # Cancels the pending batches, and raises the error again.
        return np.concatenate(results)

    def refit_centers(self, subsets: Array) -> Array:
        """The centres (subsets, shifts, k, p) behind the curves, each set in any order."""
        centers = np.tile(self._origin, (len(subsets), len(self.shifts), len(self.centers), 1))
        centers[..., self._varying] += self._map_batches(subsets, np.asarray, None)
        return centers

    def compute_curves(
        self, subsets: Array, memberships: Array, progress: ProgressCallback | None
    ) -> Array:
        """n times the change in the error rate, (subsets, shifts): a count of rows."""
        varying = self._varying
        rows, origin = self._centered, self._origin[varying]
        count_errors: Callable[[Array], Array]
        if len(self.centers) == 2:
            count_errors = _ErrorCounter(rows, memberships, self.axis[varying], origin)
        else:
            clean_centers = self.centers[:, varying] - origin
            count_errors = partial(_count_matched_errors, rows, memberships, clean_centers)
        clean_errors = np.count_nonzero(assign_clusters(self.rows, self.centers) != memberships)
        curves = self._map_batches(
            subsets, lambda centers: count_errors(centers) - float(clean_errors), progress
        )
        curves[:, self.shifts == 0] = 0
        return curves


def find_closest_pairs(centers: Array) -> Array:
    """All pairs of indices into ``centers``, by increasing distance."""
    pairs = np.column_stack(np.triu_indices(len(centers), 1))
    distances = np.linalg.norm(centers[pairs[:, 0]] - centers[pairs[:, 1]], axis=1)
    return np.asarray(pairs[np.argsort(distances, kind="stable")])


def _count_matched_errors(
    rows: Array, memberships: Array, clean_centers: Array, centers: Array
) -> Array:
    """For any k. Centres are paired with the clean ones at the least sum of squared distances.

    For k = 2, that is the order along the clean axis, which `_ErrorCounter` applies in bulk.
    """
    errors = np.empty(centers.shape[:2], np.intp)
    for cell in np.ndindex(errors.shape):
        clusters = assign_clusters(rows, match_centers(centers[cell], clean_centers))
        errors[cell] = np.count_nonzero(clusters != memberships)
    return errors


class _ErrorCounter:
    """How many clean rows each pair of centres misclassifies."""

    def __init__(self, rows: Array, memberships: Array, axis: Array, origin: Array) -> None:
        self.rows, self.second, self.axis, self.origin = rows, memberships == 1, axis, origin
        if rows.shape[1] == 1:
            order = np.argsort(rows[:, 0])
            self.values = rows[order, 0]
            # With every row in the second cluster, then with one more in the first at each step.
            changes = np.where(self.second[order], 1, -1)
            self.errors_by_split = np.cumsum(np.append(np.count_nonzero(~self.second), changes))

    def _orient_normals(self, normals: Array) -> Array:
        """Along the clean fit's axis or, if perpendicular to it, in the order of sorted centres."""
        alignments = normals @ self.axis
        squared_lengths = np.einsum("ij,ij->i", normals, normals)
        tolerances = _PERPENDICULAR_RTOL * np.sqrt(squared_lengths)
        tied = np.flatnonzero(np.abs(alignments) <= tolerances * np.linalg.norm(self.axis))
        leading = (np.abs(normals[tied]) > tolerances[tied, None]).argmax(axis=1)
        alignments[tied] = normals[tied, leading]
        return np.where(alignments[:, None] < 0, -normals, normals)

    def __call__(self, centers: Array) -> Array:
        pairs = centers.reshape(-1, *centers.shape[2:])
        normals, middles = pairs[:, 1] - pairs[:, 0], (pairs[:, 0] + pairs[:, 1]) / 2
        tolerances = compute_boundary_tolerance(pairs + self.origin) / 2
        if self.rows.shape[1] == 1:
            gaps = np.abs(normals[:, 0])
            cutoffs = middles[:, 0] - tolerances / np.maximum(gaps, np.finfo(float).tiny)
            errors = self.errors_by_split[
                np.searchsorted(self.values, np.where(gaps > 0, cutoffs, -np.inf))
            ]
        else:
            normals = self._orient_normals(normals)
            levels = np.einsum("ij,ij->i", normals, middles) - tolerances
            errors = np.empty(len(pairs), np.intp)
            size = max(1, 2**16 // len(self.rows))
            for block in (slice(start, start + size) for start in range(0, len(pairs), size)):
                second = normals[block] @ self.rows.T >= levels[block, None]
                errors[block] = np.count_nonzero(second != self.second, axis=1)
        return np.asarray(errors.reshape(centers.shape[:2]))
