"""The two orders of subsets, and how to find the leading ones among too many."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from twomeans_numeric.core.types import Array
from twomeans_numeric.diagnostics.curves import ProgressCallback, ShiftExperiment
from twomeans_numeric.diagnostics.limits import RefitPlan
from twomeans_numeric.diagnostics.scatter import Residuals


@dataclass(frozen=True)
class CurveStatistics:
    critical_shifts: Array  # the smallest shift with a large change; infinite if there is none
    scores: Array  # the standard deviation over that shift's size
    areas: Array  # under |curve|, with shifts in standard deviations
    ranking: Array  # by score, then by area


def compute_change_threshold(row_count: int) -> float:
    """The change in the number of errors that counts as large."""
    return max(1.0, row_count / 20)


def summarize_curves(
    curves: Array, shifts: Array, unit: float, threshold: float
) -> CurveStatistics:
    """How small a shift changes the number of errors by ``threshold``, and each curve's area."""
    # Rounded, so that a change of units cannot make or break a tie.
    mantissas, exponents = np.frexp(shifts / unit)
    standardized_shifts = np.ldexp(np.round(mantissas, 10), exponents)
    sizes = np.abs(curves)

    by_magnitude = np.lexsort((standardized_shifts, np.abs(standardized_shifts)))
    is_large = (sizes >= threshold)[:, by_magnitude]
    first, is_reached = by_magnitude[is_large.argmax(axis=1)], is_large.any(axis=1)
    scores = np.divide(
        1, np.abs(standardized_shifts[first]), out=np.zeros(len(curves)), where=is_reached
    )

    ascending = np.argsort(standardized_shifts)
    widths, gaps = np.empty(len(shifts)), np.diff(standardized_shifts[ascending])
    widths[ascending] = (np.append(gaps, 0) + np.append(0, gaps)) / 2 if gaps.any() else 1
    areas = sizes @ widths
    ranking = np.lexsort((-np.round(areas / (areas.max(initial=0) or 1), 9), -scores))
    return CurveStatistics(np.where(is_reached, shifts[first], np.inf), scores, areas, ranking)


def compute_joint_distances(residuals: Residuals, subsets: Array) -> Array:
    """Cook's distance of a subset: the residuals add up within each cluster, as in its mean.

    So rows that pull a centre the same way count for more than rows that cancel.
    """
    squares = residuals.squared_distances[subsets].sum(axis=1)
    if subsets.shape[1] > 1:
        lengths = np.linalg.norm(residuals.vectors, axis=1) + np.finfo(float).tiny
        vectors = residuals.vectors / lengths[:, None]
        vectors *= np.sqrt(residuals.squared_distances)[:, None]
        for first, second in itertools.combinations(subsets.T, 2):
            is_same_cluster = residuals.clusters[first] == residuals.clusters[second]
            squares += 2 * is_same_cluster * np.einsum("ij,ij->i", vectors[first], vectors[second])
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def search_subsets(
    positions: Array, size: int, beam_width: int | None, rank_subsets: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """All subsets of ``size`` rows or, with a ``beam_width``, those of a search; and their ranking.

    The search ranks the single rows, adds every other row to each of the top ones, ranks those
    pairs, and so on. Rows with adjacent ``positions`` can matter together and not alone, so each
    step also tries all runs of them. The last call of ``rank_subsets`` is on the returned subsets.
    """
    n = len(positions)
    subsets = np.arange(n)[:, None]
    if size > 1 and beam_width is None:
        subsets = np.array(list(itertools.combinations(range(n), size)), np.intp)
    ranking = rank_subsets(subsets)
    while subsets.shape[1] < size:
        leaders = subsets[ranking[:beam_width]]
        extended = np.column_stack(
            [np.repeat(leaders, n, axis=0), np.tile(np.arange(n), len(leaders))]
        )
        runs = sliding_window_view(np.argsort(positions), extended.shape[1])
        extended = np.sort(np.concatenate([extended, runs]), axis=1)
        subsets = np.unique(extended[(np.diff(extended) > 0).all(axis=1)], axis=0)
        ranking = rank_subsets(subsets)
    return subsets, ranking


def search_by_curves(
    experiment: ShiftExperiment,
    memberships: Array,
    size: int,
    plan: RefitPlan,
    progress: ProgressCallback | None,
) -> tuple[Array, Array, Array]:
    """`search_subsets` by critical shift. Returns the subsets, their ranking and their curves."""
    threshold, finished_count, curves = compute_change_threshold(len(memberships)), 0, np.empty(0)

    def report_progress(done: int, _: int) -> None:
        if progress is not None:
            progress(finished_count + done, plan.curve_count)

    def rank_subsets(subsets: Array) -> Array:
        nonlocal finished_count, curves
        curves = experiment.compute_curves(subsets, memberships, report_progress)
        finished_count += len(subsets)
        return summarize_curves(curves, experiment.shifts, experiment.unit, threshold).ranking

    positions = (experiment.rows - experiment.centers[0]) @ experiment.direction
    subsets, ranking = search_subsets(positions, size, plan.beam_width, rank_subsets)
    if finished_count < plan.curve_count:
        report_progress(plan.curve_count - finished_count, 0)
    return subsets, ranking, curves
