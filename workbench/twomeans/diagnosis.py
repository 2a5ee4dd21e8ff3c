"""Which rows are faulty now, and what would happen if they moved: the diagnostic plot."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from matplotlib.axes import Axes

from twomeans.display import Table, Tabular
from twomeans.resolve import resolve_penalty
from twomeans.types import FormulaLike
from twomeans_numeric.core.errors import UndefinedResultError
from twomeans_numeric.core.types import FloatArray, IndexArray
from twomeans_numeric.core.validation import format_value, validate_choice, validate_integer
from twomeans_numeric.diagnostics.curves import ProgressCallback, ShiftExperiment
from twomeans_numeric.diagnostics.faults import find_captured_clusters, find_faults
from twomeans_numeric.diagnostics.inputs import (
    check_alignment,
    validate_direction,
    validate_fraction_of_rows,
    validate_indices,
    validate_rows,
    validate_shifts,
)
from twomeans_numeric.diagnostics.labels import encode_labels
from twomeans_numeric.diagnostics.limits import MAX_GROUP_SIZE, check_search_size, plan_refits
from twomeans_numeric.diagnostics.ranking import (
    CurveStatistics,
    compute_change_threshold,
    compute_joint_distances,
    search_by_curves,
    search_subsets,
    summarize_curves,
)
from twomeans_numeric.diagnostics.removal import RemovalSearch
from twomeans_numeric.fitting.assignment import assign_clusters
from twomeans_numeric.fitting.criterion import parse_trim
from twomeans_numeric.fitting.fit import MAX_CLUSTERS, fit_kmeans
from twomeans_numeric.fitting.matching import match_groups_to_clusters
lazy from twomeans.plots.diagnostics import plot_curves, plot_distances, plot_replacement

type RowNames = Iterable[object]
type CurveCount = int | Literal["all"] | None

RANKINGS = ("influence", "shift")
_MAX_LISTED_ROWS = 10


class _Details(TypedDict):
    """What a pickle of format 1 lacks. Plain values only, so that pickles outlive refactoring."""

    rows: FloatArray
    penalty: FormulaLike
    trim: Fraction
    distances: FloatArray
    joint_distances: FloatArray
    distance_threshold: float
    outliers: IndexArray
    captured_clusters: IndexArray
    mislabels: IndexArray
    suggested_labels: list[Hashable]


@dataclass(frozen=True, eq=False)
class Removal:
    """The result of :meth:`Diagnosis.find_removal`.

    Attributes
    ----------
    rows : int array
        The rows to remove, from 0, in increasing order.
    centers : array (k, p)
        Of the refit without them.
    error_rate : float
        Of that refit on all rows, the removed ones too, with clusters matched to groups anew.
    change : float
        That error rate minus the original one.

    Examples
    --------
    >>> import twomeans as tm
    >>> removal = tm.diagnose([0, 1, 2, 10, 11, 12, 13, 90], list("aaabbbbb")).find_removal()
    >>> removal.rows.tolist(), removal.error_rate, removal.change
    ([7], 0.0, -0.5)
    """

    rows: IndexArray
    centers: FloatArray
    error_rate: float
    change: float


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Tabular):
    """The result of :func:`diagnose`. Rows and subsets are indexed from 0.

    The attributes from ``curves`` on need the curves of all subsets, and compute them on first use.

    Attributes
    ----------
    subsets : int array (m, group_size)
        The sets of rows that are ranked and shifted. With ``group_size=1``, row i is subset i.
    ranking : int array (m,)
        Indices into ``subsets``, the most influential first, in the order ``rank_by``.
    rank_by : {"influence", "shift"}
        By ``joint_distances``, or as ``shift_ranking``.
    distances, joint_distances : arrays (n,) and (m,)
        The robust distance of each row, and of each subset.
    distance_threshold : float
        The distance that clean data exceed anywhere with a probability of about 1%.
    outliers : int array
        The rows beyond it, the farthest first.
    captured_clusters : int array
        The small clusters that consist mostly of outliers.
    mislabels, suggested_labels : int array and list
        The rows whose label is suspect, the most suspect first, and the label that each resembles.
    error_rate : float
        Of the rule fitted to the data as they are.
    centers : array (k, p)
        Of that fit.
    clusters, memberships : int arrays (n,)
        Each row's nearest centre, and the centre that its group is matched to.
    groups : tuple or None
        The label matched to each centre; None where memberships were estimated.
    exhaustive : bool
        Whether ``subsets`` holds all subsets, and not only the last step of a search.
    index : sequence or None
        A data frame's index, by which tables and plots then name the rows.
    shifts : array (s,)
        The shifts ξ, in the units of X.
    direction : array (p,)
        The unit vector along which rows are shifted.
    unit : float
        The standard deviation of X along it.
    positions : array (n,)
        Each row's coordinate along it.
    threshold : float
        The change in a curve that counts as large: max(1, n/20) rows.
    leader_count : int
        How many curves the plots draw by default.
    curves, hairs : arrays (m, s)
        n·[ER(shifted) − ER(unshifted)], the change in misclassified rows; and ER(shifted) itself.
    critical_shifts : array (m,)
        The smallest shift at which ``abs(curve)`` reaches the threshold; infinite if none does.
    scores : array (m,)
        ``unit / abs(critical_shifts)``; 0 for a curve that never reaches the threshold.
    areas : array (m,)
        Under ``abs(curve)``, with shifts in units of ``unit``.
    shift_ranking : int array (m,)
        Indices into ``subsets`` by score, then by area.

    Examples
    --------
    >>> import twomeans as tm
    >>> result = tm.diagnose([0, 1, 2, 10, 11, 12, 13, 90], list("aaabbbbb"))
    >>> result.outliers.tolist(), result.captured_clusters.tolist(), result.error_rate
    ([7], [1], 0.5)
    """

    subsets: IndexArray
    ranking: IndexArray
    rank_by: str
    error_rate: float
    centers: FloatArray
    clusters: NDArray[np.int32]
    memberships: NDArray[np.int32]
    groups: tuple[Hashable, ...] | None
    exhaustive: bool
    index: Sequence[Hashable] | None
    shifts: FloatArray
    direction: FloatArray
    unit: float
    positions: FloatArray
    threshold: float
    _details: _Details | None
    _progress: ProgressCallback | None = None
    _curve_cache: dict[int, FloatArray] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        derived = ("_experiment", "_statistics")
        return {k: v for k, v in vars(self).items() if k not in derived} | {"_progress": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "rank_by" not in state:  # Format 1 has all curves and their ranking, but not the data.
            state = state | {"rank_by": "shift", "shift_ranking": state["ranking"]}
            state |= {"_details": None, "_progress": None, "_curve_cache": {}}
        vars(self).update(state)

    def _get_details(self) -> _Details:
        if self._details is None:
            raise UndefinedResultError(
                "this diagnosis was stored without its data, and holds only the curves; "
                "call diagnose again"
            )
        return self._details

    @property
    def distances(self) -> FloatArray:
        """Each row's robust distance from its nearest robust centre, (n,)."""
        return self._get_details()["distances"]

    @property
    def joint_distances(self) -> FloatArray:
        """The length of each subset's summed residuals, (m,). For single rows, ``distances``."""
        return self._get_details()["joint_distances"]

    @property
    def distance_threshold(self) -> float:
        """The distance beyond which a row is an outlier."""
        return self._get_details()["distance_threshold"]

    @property
    def outliers(self) -> IndexArray:
        """The rows beyond ``distance_threshold``, the farthest first."""
        return self._get_details()["outliers"]

    @property
    def captured_clusters(self) -> IndexArray:
        """The small clusters in which most of the rows that the fit keeps are outliers."""
        return self._get_details()["captured_clusters"]

    @property
    def mislabels(self) -> IndexArray:
        """The rows that lie deeper in another group than overlap explains."""
        return self._get_details()["mislabels"]

    @property
    def suggested_labels(self) -> list[Hashable]:
        """For each of ``mislabels``, the label of the group that it lies in."""
        return self._get_details()["suggested_labels"]

    @property
    def leader_count(self) -> int:
        """All with ``rank_by="shift"``; otherwise up to 20, as many as take a few seconds."""
        count = len(self.subsets)
        return count if self.rank_by == "shift" else min(count, self._experiment.plan.leader_count)

    @cached_property
    def curves(self) -> FloatArray:
        """The change in the number of misclassified rows, for every subset and shift, (m, s)."""
        curves = self._refit_subsets(self.subsets)
        for index, curve in self._curve_cache.items():  # What was shown before stays the same.
            curves[index] = curve
        return curves

    @property
    def hairs(self) -> FloatArray:
        """The error rates themselves, (m, s): the curves of the hair plot."""
        return self.error_rate + self.curves / len(self.positions)

    @cached_property
    def critical_shifts(self) -> FloatArray:
        """The smallest shift at which each curve reaches ±``threshold``, (m,)."""
        return self._statistics.critical_shifts

    @cached_property
    def scores(self) -> FloatArray:
        """``unit`` over the size of each critical shift, (m,)."""
        return self._statistics.scores

    @cached_property
    def areas(self) -> FloatArray:
        """The area under each absolute curve, (m,)."""
        return self._statistics.areas

    @cached_property
    def shift_ranking(self) -> IndexArray:
        """Indices into ``subsets``, by score and then by area."""
        return self._statistics.ranking

    @cached_property
    def _statistics(self) -> CurveStatistics:
        return summarize_curves(self.curves, self.shifts, self.unit, self.threshold)

    @cached_property
    def _experiment(self) -> ShiftExperiment:
        details = self._get_details()
        method = resolve_penalty(details["penalty"]), details["trim"]
        return ShiftExperiment(details["rows"], self.centers, *method, self.direction, self.shifts)

    def _refit_subsets(self, subsets: IndexArray) -> FloatArray:
        return self._experiment.compute_curves(subsets, self.memberships, self._progress)

    def compute_curves(self, subsets: ArrayLike | None = None) -> FloatArray:
        """Compute the curves of some subsets only. They are kept for later calls.

        Parameters
        ----------
        subsets : sequence of int, optional
            Indices into ``subsets``. By default the leaders, ``ranking[:leader_count]``.

        Returns
        -------
        array (len(subsets), s)
            The change in the number of misclassified rows at each of ``shifts``.

        Examples
        --------
        >>> import twomeans as tm
        >>> result = tm.diagnose([0, 1, 2, 10, 11, 12], shifts=[-40, 0, 40])
        >>> result.compute_curves([0]).tolist()
        [[3.0, 0.0, 3.0]]
        """
        if subsets is None:
            subsets = self.ranking[: self.leader_count]
        indices, cache = validate_indices("subsets", subsets, len(self.subsets)), self._curve_cache
        if "curves" in vars(self) or len(np.unique(indices)) == len(self.subsets):
            return self.curves[indices]
        if missing := sorted(set(indices.tolist()) - cache.keys()):
            cache.update(zip(missing, self._refit_subsets(self.subsets[missing]), strict=True))
        return np.reshape([cache[index] for index in indices], (len(indices), len(self.shifts)))

    def find_removal(
        self, change: float | Fraction = 0.05, *, max_fraction: float | Fraction = 0.25
    ) -> Removal | None:
        """Search for the fewest rows whose removal changes the error rate by ``change`` or more.

        Every candidate is refitted, so the result is confirmed. A smaller set may still exist.

        Parameters
        ----------
        change : float or Fraction, default 0.05
            The least change, up or down. 0.05 is five percentage points.
        max_fraction : float or Fraction, default 0.25
            The largest fraction of the rows that may be removed.

        Returns
        -------
        Removal or None
            The rows and the refit; None if no such rows were found.

        Examples
        --------
        >>> import twomeans as tm
        >>> result = tm.diagnose([0, 1, 2, 10, 11, 12, 13, 90], list("aaabbbbb"))
        >>> result.find_removal(0.1).rows.tolist()
        [7]
        """
        details, n = self._get_details(), len(self.clusters)
        min_change = math.ceil(n * validate_fraction_of_rows("change", change))
        max_count = math.floor(n * validate_fraction_of_rows("max_fraction", max_fraction))
        method = resolve_penalty(details["penalty"]), details["trim"]
        search = RemovalSearch(details["rows"], self.centers, self.memberships, *method)
        order = np.argsort(-self.distances, kind="stable")
        if (
            refit := search.find_smallest(min_change, max_count, order, len(self.outliers))
        ) is None:
            return None
        difference = (refit.error_count - round(self.error_rate * n)) / n
        return Removal(np.sort(refit.removed), refit.centers, refit.error_count / n, difference)

    def replacement(self, subset: int = -1) -> tuple[FloatArray, FloatArray]:
        """Return a row's empirical influence function with replacement.

        Parameters
        ----------
        subset : int, default -1
            An index into ``subsets``; by default the last.

        Returns
        -------
        values : array (s,)
            The values that replace the row's coordinate along ``direction``.
        curve : array (s,)
            The change in the number of misclassified rows at each.

        Examples
        --------
        >>> import twomeans as tm
        >>> result = tm.diagnose([0, 1, 2, 10, 11, 12], shifts=[-40, 0, 40])
        >>> values, curve = result.replacement()
        >>> values.tolist(), curve.tolist()
        ([-28.0, 12.0, 52.0], [3.0, 0.0, 3.0])
        """
        index = validate_integer("subset", subset, -len(self.subsets), len(self.subsets) - 1)
        return self.positions[self.subsets[index]].mean() + self.shifts, self.compute_curves(
            [index]
        )[0]

    def describe_faults(self, names: RowNames | None = None) -> list[str]:
        """State the outliers, the captured clusters and the suspected mislabels.

        Parameters
        ----------
        names : sequence of n, optional
            A name for each row of X. By default a data frame's index, or the position from 0.

        Returns
        -------
        list of str
            A sentence for each finding.

        Examples
        --------
        >>> import twomeans as tm
        >>> result = tm.diagnose([0, 1, 2, 10, 11, 12, 13, 90])
        >>> result.describe_faults(names="abcdefgh")[1]
        'Outliers have captured cluster 1, which holds only row h.'
        """
        row_names = self._get_row_names(names)

        def list_rows(rows: IndexArray) -> str:
            listed = ", ".join(str(row_names[row]) for row in rows[:_MAX_LISTED_ROWS])
            remaining = len(rows) - _MAX_LISTED_ROWS
            return f"row{'s' * (len(rows) > 1)} {listed}" + f" and {remaining:,} more" * (
                remaining > 0
            )

        limit = f"a robust distance of {self.distance_threshold:.3g}"
        verdict = "No outliers" if len(self.mislabels) else "Nothing stands out"
        sentences = [
            f"Outliers, beyond {limit}: {list_rows(self.outliers)}."
            if len(self.outliers)
            else f"{verdict}: no row is beyond {limit}."
        ]
        for cluster in self.captured_clusters:
            members = list_rows(np.flatnonzero(self.clusters == cluster))
            sentences.append(
                f"Outliers have captured cluster {cluster}, which holds only {members}."
            )
        if len(self.mislabels):
            sentences.append(f"Suspected mislabels: {list_rows(self.mislabels)}.")
        return sentences

    def table(self, top: int = 10, names: RowNames | None = None) -> Table:
        """Tabulate the leading subsets, under the findings of :meth:`describe_faults`.

        Parameters
        ----------
        top : int, default 10
            The maximum number of subsets. With ``rank_by="shift"``, flat curves are left out.
        names : sequence of n, optional
            A name for each row of X. By default a data frame's index, or the position from 0.

        Returns
        -------
        Table
            A line for each subset, in the order of ``ranking``.

        Examples
        --------
        >>> import twomeans as tm
        >>> result = tm.diagnose([0, 1, 2, 10, 11, 12, 13, 90])
        >>> result.table(top=1, names="abcdefgh").rows[0][:2]
        (1, 'h')
        """
        indices = self.ranking[: validate_integer("top", top, 0, 10**9)]
        subject, names = (
            self._row_noun + self._describe_numbering(names),
            self._get_row_names(names),
        )
        columns: dict[str, Sequence[object]]
        if self.rank_by == "shift":
            indices = indices[self.areas[indices] > 0]
            shifts = self.critical_shifts[indices].tolist()
            columns = {
                "critical shift": [shift if math.isfinite(shift) else None for shift in shifts],
                "score": self.scores[indices].tolist(),
                "area": self.areas[indices].tolist(),
                "largest change": [
                    int(curve[abs(curve).argmax()]) for curve in self.curves[indices]
                ],
            }
        else:
            columns = {
                "distance": self.joint_distances[indices].tolist(),
                "outlying": self._mark_outstanding(indices).tolist(),
            }
        ranks, subsets = range(1, len(indices) + 1), self._format_subsets(indices, names)
        title = f"Error rate {self.error_rate:.4g} on {len(self.positions):,} rows"
        title += ", against estimated memberships" if self.groups is None else ""
        title += "" if self.exhaustive else "; groups of rows found by search"
        title = (
            ".\n".join([title, "\n".join(self.describe_faults(names))]) if self._details else title
        )
        lines = list(zip(ranks, subsets, *columns.values(), strict=True))
        return Table(title, ("rank", subject, *columns), lines, digits=4)

    def plot_distances(
        self,
        ax: Axes | None = None,
        *,
        top: int = 5,
        names: RowNames | None = None,
        row_numbers: ArrayLike | None = None,
    ) -> Axes:
        """Draw every row's robust distance, and the threshold.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.
        top : int, 0 to 20, default 5
            How many of the outliers are coloured and named, at most.
        names : sequence of n, optional
            A name for each row of X. By default a data frame's index, or the position from 0.
        row_numbers : array (n,), optional
            Each row's coordinate on the horizontal axis. By default its position from 0.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import twomeans as tm
        >>> from matplotlib.figure import Figure
        >>> result = tm.diagnose([0, 1, 2, 10, 11, 12, 13, 90])
        >>> result.plot_distances(Figure().add_subplot()).lines[0].get_label()
        'row 7'
        """
        row_names, n = self._get_row_names(names), len(self.distances)
        numbers = np.arange(n) if row_numbers is None else np.asarray(row_numbers, float)
        if numbers.shape != (n,):
            raise ValueError(f"row_numbers must have shape ({n},); got {numbers.shape}")
        named = self.outliers[: validate_integer("top", top, 0, 20)].tolist()
        return plot_distances(
            self.distances,
            self.distance_threshold,
            [(row, f"row {row_names[row]}") for row in named],
            row_numbers=numbers,
            heading=self._format_heading(bool(len(self.outliers)), bool(named), names),
            label="Row (from 0)" if row_numbers is None else "Row",
            ax=ax,
        )

    def plot(
        self,
        ax: Axes | None = None,
        *,
        top: int = 3,
        names: RowNames | None = None,
        curve_count: CurveCount = None,
    ) -> Axes:
        """Draw the diagnostic plot: the leaders' curves against the shift, and the threshold.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.
        top : int, 0 to 20, default 3
            How many of the rows that stand out are coloured and named, at most.
        names : sequence of n, optional
            A name for each row of X. By default a data frame's index, or the position from 0.
        curve_count : int or "all", optional
            How many of the leading curves are drawn. By default ``leader_count``, or at least one.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import twomeans as tm
        >>> result = tm.diagnose([0, 1, 2, 10, 11, 12], shifts=[-40, 0, 40])
        >>> from matplotlib.figure import Figure
        >>> result.plot(Figure().add_subplot()).get_ylabel()
        'Change in misclassified rows'
        """
        return self._draw_curves(ax, top, names, curve_count, is_hair=False)

    def plot_hair(
        self,
        ax: Axes | None = None,
        *,
        top: int = 3,
        names: RowNames | None = None,
        curve_count: CurveCount = None,
    ) -> Axes:
        """Draw the hair plot: the error rate itself against the shift.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.
        top : int, 0 to 20, default 3
            How many of the rows that stand out are coloured and named, at most.
        names : sequence of n, optional
            A name for each row of X. By default a data frame's index, or the position from 0.
        curve_count : int or "all", optional
            How many of the leading curves are drawn. By default ``leader_count``, or at least one.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import twomeans as tm
        >>> result = tm.diagnose([0, 1, 2, 10, 11, 12], shifts=[-40, 0, 40])
        >>> from matplotlib.figure import Figure
        >>> result.plot_hair(Figure().add_subplot()).get_ylabel()
        'Error rate'
        """
        return self._draw_curves(ax, top, names, curve_count, is_hair=True)

    def plot_replacement(
        self, ax: Axes | None = None, *, subset: int = -1, names: RowNames | None = None
    ) -> Axes:
        """Draw the curve of :meth:`replacement` and the row's actual value, above a rug.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.
        subset : int, default -1
            An index into ``subsets``; by default the last.
        names : sequence of n, optional
            A name for each row of X. By default a data frame's index, or the position from 0.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import twomeans as tm
        >>> result = tm.diagnose([0, 1, 2, 10, 11, 12], shifts=[-40, 0, 40])
        >>> from matplotlib.figure import Figure
        >>> result.plot_replacement(Figure().add_subplot(), subset=2).get_title()
        'Replacing row 2 (from 0)'
        """
        values, curve = self.replacement(subset)
        [name] = self._format_subsets([int(subset)], names)
        title = f"{self._row_noun} {name}{self._describe_numbering(names)}"
        actual_value = float(self.positions[self.subsets[int(subset)]].mean())
        return plot_replacement(
            values, curve, actual_value, self.positions, len(self.direction), title, ax=ax
        )

    @property
    def _row_noun(self) -> str:
        return "row" if self.subsets.shape[1] == 1 else "rows"

    def _mark_outstanding(self, indices: IndexArray) -> NDArray[np.bool_]:
        """Which subsets hold an outlier or, by shift, have a score above the typical one."""
        if self.rank_by == "shift":
            return self.scores[indices] > np.median(self.scores)
        return np.asarray(np.isin(self.subsets[indices], self.outliers).any(axis=1))

    def _draw_curves(
        self,
        ax: Axes | None,
        top: int,
        names: RowNames | None,
        curve_count: CurveCount,
        *,
        is_hair: bool,
    ) -> Axes:
        n, total, top = len(self.positions), len(self.subsets), validate_integer("top", top, 0, 20)
        if curve_count is None or curve_count == "all":
            curve_count = total if curve_count else max(1, self.leader_count)
        indices = self.ranking[: validate_integer("curve_count", curve_count, 1, 10**9)]
        outstanding = np.flatnonzero(self._mark_outstanding(indices))
        named = outstanding[:top].tolist()
        entries = [
            f"{self._row_noun} {name}" for name in self._format_subsets(indices[named], names)
        ]
        curves = self.compute_curves(indices)
        # The number of errors cannot fall below 0.
        can_fall = round(self.error_rate * n) >= self.threshold
        thresholds = [self.threshold, -self.threshold][: 1 + can_fall]
        return plot_curves(
            self.shifts,
            self.error_rate + curves / n if is_hair else curves,
            list(zip(named, entries, strict=True)),
            thresholds=[self.error_rate + x / n if is_hair else x for x in thresholds],
            title=f"The leading {len(indices):,} of {total:,} curves" * (len(indices) < total),
            heading=self._format_heading(bool(len(outstanding)), bool(named), names),
            label="Error rate" if is_hair else "Change in misclassified rows",
            unit=self.unit,
            ax=ax,
        )

    def _format_heading(
        self, has_outstanding: bool, has_names: bool, names: RowNames | None
    ) -> str:
        if not has_outstanding:
            return "Nothing stands out"
        return f"Most influential{self._describe_numbering(names)}" if has_names else ""

    def _describe_numbering(self, names: RowNames | None) -> str:
        return "" if names is not None else " (from 0)" if self.index is None else " (by index)"

    def _get_row_names(self, names: RowNames | None) -> Sequence[object]:
        names = (self.index or range(len(self.positions))) if names is None else names
        row_names = names if isinstance(names, list | range) else list(names)
        if len(row_names) != len(self.positions):
            raise ValueError(f"names must name {len(self.positions)} rows; got {len(row_names)}")
        return row_names

    def _format_subsets(self, indices: Iterable[int], names: RowNames | None) -> list[str]:
        row_names = self._get_row_names(names)
        return [", ".join(str(row_names[row]) for row in self.subsets[index]) for index in indices]


def diagnose(
    X: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    n_clusters: int = 2,
    rank_by: str = "influence",
    shifts: ArrayLike | None = None,
    direction: ArrayLike | None = None,
    group_size: int = 1,
    penalty: FormulaLike = "means",
    trim: float | Fraction = 0.0,
    label_trim: float | Fraction = 0.1,
    progress: ProgressCallback | None = None,
) -> Diagnosis:
    """Rank the rows by their present influence on a fit, and find outliers and mislabels.

    The ranking is by a robust Cook distance: the residual from the nearest centre of a trimmed
    fit, in the metric of a robust pooled covariance. The result computes the diagnostic curves on
    demand: a row is shifted, the rule is refitted, and it is scored on the unshifted sample.

    Parameters
    ----------
    X : array or data frame, (n,) or (n, p)
        Finite numbers.
    labels : sequence of n, optional
        The groups: ``n_clusters`` distinct values, none missing. Left out, they are estimated by
        k-means with ``label_trim`` trimming, trimmed rows going to the nearest centre.
    n_clusters : int, default 2
        The number of clusters, k.
    rank_by : {"influence", "shift"}, default "influence"
        With "shift", all curves are computed at once, and the rows are ranked by how small a
        shift changes the error rate markedly.
    shifts : array, optional
        In the units of X. By default 201, over ±10 standard deviations of X along ``direction``,
        or as far as brings the farthest row back to the median.
    direction : array (p,), optional
        Its length is ignored. By default from the first to the second of the closest two centres.
    group_size : int, 1 to 20
        How many rows are ranked and shifted together. All subsets are tried up to 50,000 of them
        for untrimmed 2-means of one column, and up to 2,000 otherwise; beyond that a search
        extends the top subsets a row at a time.
    penalty : str or SymPy expression, default "means"
        Of the method that is diagnosed, as for :class:`TwoMeans`.
    trim : float or Fraction, default 0
        Of the method that is diagnosed.
    label_trim : float or Fraction, default 0.1
        Of the robust fit, which the distances start from and which estimates missing ``labels``.
        It should exceed the fraction of faulty rows.
    progress : callable, optional
        Called as ``progress(done, total)`` whenever curves are computed, from the calling thread.

    Returns
    -------
    Diagnosis
        The ranking, the findings, and the curves.

    Examples
    --------
    >>> import twomeans as tm
    >>> result = tm.diagnose([-9, 0, 1, 2, 3, 10, 11, 12, 13], list("aaaaabbbb"))
    >>> int(result.ranking[0])
    0
    """
    rows = validate_rows(X).copy()  # The curves are computed later, after X may have changed.
    row_count, column_count = rows.shape
    cluster_count = validate_integer("n_clusters", n_clusters, 2, min(MAX_CLUSTERS, row_count))
    rank_by = validate_choice("rank_by", rank_by, RANKINGS)
    group_size = validate_integer("group_size", group_size, 1, min(MAX_GROUP_SIZE, row_count - 1))
    method = resolve_penalty(penalty), parse_trim("trim", trim)
    robust_method = resolve_penalty("means"), parse_trim("label_trim", label_trim)
    if progress is not None and not callable(progress):
        raise ValueError(
            f"progress must be a function of done and total; got {format_value(progress)}"
        )
    check_alignment("labels", labels, X, "index")
    check_alignment("direction", direction, X, "columns")
    steps, axis = validate_shifts(shifts), validate_direction(direction, column_count)
    groups: IndexArray | None = None
    group_names: tuple[Hashable, ...] = ()
    if labels is not None:
        groups, group_names = encode_labels(labels, row_count, cluster_count)
    plan = plan_refits(rows, cluster_count, *method, axis, steps, group_size)
    if rank_by == "shift":
        plan.check_curve_count(plan.curve_count)
    check_search_size(plan, group_size)

    fit = fit_kmeans(rows, *method, cluster_count=cluster_count)
    experiment = ShiftExperiment(rows, fit.centers, *method, axis, steps)
    faults = find_faults(rows, groups, cluster_count, *robust_method)
    clusters, positions = assign_clusters(rows, fit.centers), rows @ experiment.direction
    memberships = match_groups_to_clusters(faults.groups, clusters, cluster_count).astype(np.int32)
    matched_groups = np.zeros(cluster_count, np.intp)
    matched_groups[memberships] = faults.groups

    def rank_by_distance(subsets: IndexArray) -> IndexArray:
        return np.argsort(-compute_joint_distances(faults.residuals, subsets), kind="stable")

    computed: dict[str, object] = {"_experiment": experiment}
    if rank_by == "shift":
        subsets, ranking, computed["curves"] = search_by_curves(
            experiment, memberships, group_size, plan, progress
        )
    else:
        subsets, ranking = search_subsets(positions, group_size, plan.beam_width, rank_by_distance)
    distances, outliers = (
        np.sqrt(faults.residuals.squared_distances),
        np.flatnonzero(faults.is_outlier),
    )
    result = Diagnosis(
        subsets=subsets,
        ranking=ranking,
        rank_by=rank_by,
        error_rate=float(np.mean(clusters != memberships)),
        centers=fit.centers,
        clusters=clusters,
        memberships=memberships,
        groups=None if labels is None else tuple(group_names[index] for index in matched_groups),
        exhaustive=plan.beam_width is None,
        index=list(getattr(X, "index", ())) if hasattr(X, "iloc") else None,
        shifts=experiment.shifts,
        direction=experiment.direction,
        unit=experiment.unit,
        positions=positions,
        threshold=compute_change_threshold(row_count),
        _details={
            "rows": rows,
            "penalty": penalty,
            "trim": method[1],
            "distances": distances,
            "joint_distances": compute_joint_distances(faults.residuals, subsets),
            "distance_threshold": faults.threshold,
            "outliers": outliers[np.argsort(-distances[outliers], kind="stable")],
            "captured_clusters": find_captured_clusters(fit, faults.is_outlier, robust_method[1]),
            "mislabels": faults.mislabels,
            "suggested_labels": [group_names[index] for index in faults.suggested_groups],
        },
        _progress=progress,
    )
    vars(result).update(computed)
    return result
