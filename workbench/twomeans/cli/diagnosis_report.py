"""A diagnosis in the row numbers of the user's file: as text, JSON, CSV and a page."""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import TypedDict

import numpy as np

from twomeans.cli.fit_report import FitReport
from twomeans.cli.preprocessing import PreprocessedDataset
from twomeans.diagnosis import Diagnosis
from twomeans.display import Table, format_cell
from twomeans.page import Block, Heading, Image
from twomeans.tables.layout import format_numbered_list
from twomeans_numeric.core.types import Array
from twomeans_numeric.diagnostics.ranking import summarize_curves

MAX_COLUMNS_SHOWN, MAX_REMOVED_FRACTION = 6, Fraction(1, 4)
FOLLOW_UP_ADVICE = "Wider --shifts or a larger --group-size show what it takes to upset the rule."
# The plots on the page.
CAPTIONS = {
    "distances": "Each row's distance from the nearest robust centre. Rows above the threshold are "
    "outliers.",
    "diagnostic": "The change in the number of errors when a leading row is shifted and the rule "
    "is refitted. The threshold is 5% of the rows.",
    "replacement": "The same for the first row of the ranking, against the value that replaces it.",
}
_MAX_LISTED_MISLABELS = 200


class _SubsetRecord(TypedDict):
    """One ranked subset, as ``--json`` prints it. The last four are None without a curve."""

    rank: int
    rows: list[int]
    lines: list[int]
    labels: list[str] | None
    values: list[list[float]]
    distance: float
    outlying: bool
    critical_shift: float | None
    score: float | None
    area: float | None
    largest_change: int | None


class DiagnosisReport:
    """Computes the leading ``curve_count`` curves, and the removal that makes ``change``."""

    def __init__(
        self,
        result: Diagnosis,
        table: PreprocessedDataset,
        top: int,
        curve_count: int,
        change: Fraction,
    ) -> None:
        self.result, self.table, self.change = result, table, change
        self.is_by_shift, self.is_single_row = (
            result.rank_by == "shift",
            result.subsets.shape[1] == 1,
        )
        # Both are in the order of the ranking.
        self.curves = result.compute_curves(
            result.ranking[: None if self.is_by_shift else curve_count]
        )
        self.statistics = summarize_curves(
            self.curves, result.shifts, result.unit, result.threshold
        )
        self.curve_count = curve_count
        self.removal = result.find_removal(change, max_fraction=MAX_REMOVED_FRACTION)
        self.leaders = [
            self._describe_subset(position)
            for position in range(min(top, len(result.ranking)))
            if not self.is_by_shift or self.curves[position].any()
        ]

    def _describe_subset(self, position: int) -> _SubsetRecord:
        result, table, statistics = self.result, self.table, self.statistics
        members, has_curve = result.subsets[result.ranking[position]], position < len(self.curves)
        shift = float(statistics.critical_shifts[position]) if has_curve else math.inf
        return {
            "rank": position + 1,
            "rows": table.rows[members].tolist(),
            "lines": table.lines[members].tolist(),
            "labels": None if table.labels is None else table.labels[members].tolist(),
            "values": table.raw_values[members].tolist(),
            "distance": float(result.joint_distances[result.ranking[position]]),
            "outlying": bool(np.isin(members, result.outliers).any()),
            "critical_shift": shift if math.isfinite(shift) else None,
            "score": float(statistics.scores[position]) if has_curve else None,
            "area": float(statistics.areas[position]) if has_curve else None,
            "largest_change": int(max(self.curves[position], key=abs)) if has_curve else None,
        }

    def build_summary(self) -> dict[str, object]:
        result, numbers, removal = self.result, self.table.rows, self.removal
        suggestions = zip(numbers[result.mislabels].tolist(), result.suggested_labels, strict=True)
        return {
            "error_rate": result.error_rate,
            "groups": result.groups,
            "direction": result.direction,
            "threshold": result.threshold,
            "exhaustive": result.exhaustive,
            "leaders": self.leaders,
            "distance_threshold": result.distance_threshold,
            "outliers": numbers[result.outliers],
            "captured_clusters": result.captured_clusters,
            "mislabels": [{"row": row, "suggested_label": label} for row, label in suggestions],
            "removal": removal
            and {
                "rows": numbers[removal.rows],
                "error_rate": removal.error_rate,
                "change": removal.change,
            },
        }

    def list_notes(self) -> Iterator[str]:
        result, label = self.result, self.table.dataset.label
        chance_error_rate = 1 - 1 / len(result.centers)
        is_explained = len(result.captured_clusters) > 0
        if label and not is_explained and result.error_rate > 2 / 3 * chance_error_rate:
            yield f"The clusters hardly match {label}, so no rule here classifies well."
        if not self.curve_count and not result.leader_count:
            yield "Curves are slow for a table of this size; --curves 1 computes the first."

    def build_sections(self) -> list[str | Table]:
        result, table = self.result, self.table
        n, reference = len(table.rows), table.dataset.label or "the groups of a trimmed fit"
        title = (
            f"Error rate {result.error_rate:.4g} against {reference}: "
            f"{round(result.error_rate * n):,} of {n:,} rows, on {', '.join(table.columns[:20])}"
            + (", ..." if len(table.columns) > 20 else "")
        )
        findings = "\n".join(
            [*result.describe_faults(table.rows.tolist()), self._describe_removal()]
        )
        if not self.leaders:
            subject = "one row" if self.is_single_row else "these rows"
            return [title, f"No shift of {subject} changes it.\n{FOLLOW_UP_ADVICE}", findings]
        sections = title, self._tabulate_leaders(), "\n".join(self._explain_ranking()), findings
        return [section for section in sections if section]

    def build_blocks(
        self, images: Mapping[str, bytes], fit_report: FitReport, settings: Mapping[str, object]
    ) -> list[Block]:
        """The content of the HTML page. ``images`` has some of the keys of ``CAPTIONS``."""
        title, *ranking, findings = self.build_sections()
        distances, *curves = (Image(content, CAPTIONS[name]) for name, content in images.items())
        settings = {
            "columns": ", ".join(self.table.columns),
            "label": self.table.dataset.label,
            **settings,
        }
        low, high, count = self.result.shifts[0], self.result.shifts[-1], len(self.result.shifts)
        lines = [
            (name.replace("_", " "), format_cell(value))
            for name, value in {
                **settings,
                "shifts": f"{count} from {low:.4g} to {high:.4g}",
            }.items()
            if value is not None
        ]
        return [
            f"{title}.",
            *str(findings).splitlines(),
            *self.table.notes,
            *self.list_notes(),
            Heading("Ranking"),
            *ranking,
            distances,
            *self._tabulate_mislabels(),
            *[Heading("What a shift would do")] * bool(curves),
            *curves,
            Heading("The diagnosed fit"),
            fit_report.tabulate_intervals(),
            *fit_report.notes,
            Heading("Settings"),
            Table("", ("setting", "value"), lines),
        ]

    def _tabulate_mislabels(self) -> list[Block]:
        table, rows = self.table, self.result.mislabels[:_MAX_LISTED_MISLABELS]
        if table.labels is None or not len(rows):
            return []
        columns = (values[rows].tolist() for values in (table.rows, table.lines, table.labels))
        lines = list(zip(*columns, self.result.suggested_labels[: len(rows)], strict=True))
        total = len(self.result.mislabels)
        title = f"The first {len(rows)} of {total:,}; rows.csv has all" * (len(rows) < total)
        header = "row", "line", str(table.dataset.label), "resembles"
        return [Heading("Suspected mislabels"), Table(title, header, lines)]

    def _describe_removal(self) -> str:
        amount = f"the error rate by {float(self.change):g} or more"
        if self.removal is None:
            limit = f"{MAX_REMOVED_FRACTION:.0%} of the rows"
            return f"No removal of up to {limit} was found to change {amount}."
        numbers = self.table.rows[self.removal.rows].tolist()
        return (
            f"The fewest rows found whose removal changes {amount}: {len(numbers):,} "
            f"({format_numbered_list('row', numbers, 10)}).\n"
            f"A refit without {'them' if numbers[1:] else 'it'} has an error rate of "
            f"{self.removal.error_rate:.4g} on all rows."
        )

    def _tabulate_leaders(self) -> Table:
        table, is_single_row = self.table, self.is_single_row
        is_narrow = is_single_row and len(table.columns) <= MAX_COLUMNS_SHOWN
        has_critical_shift = any(record["critical_shift"] is not None for record in self.leaders)

        def join_items(items: Sequence[object]) -> object:
            return items[0] if is_single_row else " ".join(map(str, items))

        def build_cells(record: _SubsetRecord) -> Iterator[tuple[str, object]]:
            yield "rank", record["rank"]
            yield "row" if is_single_row else "rows", join_items(record["rows"])
            yield "line" if is_single_row else "lines", join_items(record["lines"])
            if record["labels"]:
                yield str(table.dataset.label), join_items(record["labels"])
            if is_narrow:
                yield from zip(table.columns, record["values"][0], strict=True)
            if not self.is_by_shift:
                yield "distance", float(f"{record['distance']:.3g}")
                yield "outlying", record["outlying"]
            shift, area = record["critical_shift"], record["area"]
            if has_critical_shift:
                yield "critical shift", shift and float(f"{shift:.4g}")
                yield "in SDs", shift and round(shift / self.result.unit, 2)
            if self.is_by_shift:
                yield "largest change", record["largest_change"]
                yield "area", area and round(area, 1)

        lines = [list(build_cells(record)) for record in self.leaders]
        header = [name for name, _ in lines[0]]
        return Table("", header, [[value for _, value in line] for line in lines], 12)

    def _explain_ranking(self) -> Iterator[str]:
        result, scores, areas = self.result, self.statistics.scores, self.statistics.areas
        change = f"changes the number of errors by {math.ceil(result.threshold):,} or more"
        if not self.is_by_shift:
            yield "The distance is from the nearest robust centre, in pooled standard deviations."
        if scores[: len(self.leaders)].any():
            yield f"The critical shift is the smallest that {change}."
        elif self.is_by_shift:
            yield f"No shift {change}.\n{FOLLOW_UP_ADVICE}"
        if 0 < len(scores) < len(self.leaders) and scores.any():
            yield f"It is computed up to rank {len(scores)}; --curves gives more."
        if self.is_by_shift:
            if self.leaders[-1]["critical_shift"] is None:
                yield "Rows without a critical shift are ranked by the area under their curves."
            has_same_score = scores == scores[0]
            tied_count = np.sum(has_same_score & (abs(areas - areas[0]) <= 1e-9 * areas[0]))
            if tied_count > 1:
                yield f"The first {tied_count:,} are tied."
            if scores[0] and (count := has_same_score.sum()) > tied_count:
                yield f"The first {count:,} share the smallest critical shift, so none stands out."
        if not result.exhaustive:
            yield "There are too many sets of rows to try them all; these were found by search."

    def format_rows_csv(self) -> str:
        """A row that is in several sets gets the statistics of the one that ranks highest."""
        result, statistics = self.result, self.statistics
        n, subset_count = len(result.clusters), len(result.ranking)
        positions = np.full(n, subset_count)
        np.minimum.at(positions, result.subsets, result.ranking.argsort()[:, None])

        def gather_values(ranked: Array) -> Array:
            cells = np.append(np.where(np.isfinite(ranked), ranked.astype(object), ""), "")
            return np.asarray(cells[np.minimum(positions, len(ranked))])

        suggestions = np.full(n, "", object)
        suggestions[result.mislabels] = result.suggested_labels
        is_ranked = positions.max() < subset_count
        return self.table.format_row_csv(
            {
                "cluster": result.clusters,
                "misclassified": result.clusters != result.memberships,
                "rank": positions + 1 if is_ranked else gather_values(np.arange(subset_count) + 1),
                "critical_shift": gather_values(statistics.critical_shifts),
                "score": gather_values(statistics.scores),
                "area": gather_values(statistics.areas.round(9)),
                "distance": result.distances,
                "outlier": np.isin(np.arange(n), result.outliers),
                "suggested_group": suggestions,
                "removed": np.isin(np.arange(n), self.removal.rows if self.removal else []),
            }
        )

    def format_curves_csv(self) -> str:
        """A line per curve, by rank, and a column per shift. It holds numbers only."""
        result = self.result
        lines = [",".join(["rank", "rows", *(f"{shift:.12g}" for shift in result.shifts)])]
        for position, curve in enumerate(self.curves[: self.curve_count]):
            rows = " ".join(map(str, self.table.rows[result.subsets[result.ranking[position]]]))
            changes = ",".join(map(str, curve.round().astype(int).tolist()))
            lines.append(f"{position + 1},{rows},{changes}")
        return "\n".join(lines) + "\n"
