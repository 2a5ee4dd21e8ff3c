"""The results of ``twomeans fit``, in the row numbers and the units of the user's file."""

import math

import numpy as np

import twomeans
from twomeans import fit_tables
from twomeans.cli.preprocessing import PreprocessedDataset
from twomeans.display import Table, format_cell
from twomeans.page import Block, Heading, Image
from twomeans.plots.fit import FitFigure
from twomeans.tables.layout import format_numbered_list
from twomeans_numeric.core.types import Array
from twomeans_numeric.fitting.assignment import compute_distances
from twomeans_numeric.fitting.fit import Fit
from twomeans_numeric.fitting.matching import match_groups_to_clusters
from twomeans_numeric.fitting.problem import FitProblem
from twomeans_numeric.fitting.uncertainty import Uncertainty

# The page lists at most this many of the rows that are misclassified, trimmed or unstable.
_MAX_LISTED_ROWS, _MIN_STABILITY = 200, 0.9


class FitReport:
    """``uncertainty`` is text if there are no standard errors, and then says why."""

    def __init__(
        self,
        table: PreprocessedDataset,
        problem: FitProblem,
        fit: Fit,
        uncertainty: Uncertainty | str,
        level: float,
        seed: int,
    ) -> None:
        self._table, self._problem, self._fit = table, problem, fit
        self._level, self._seed, k = level, seed, len(fit.centers)
        self._uncertainty = None if isinstance(uncertainty, str) else uncertainty
        self._reason = uncertainty if isinstance(uncertainty, str) else None
        nearest, _, self._clusters = compute_distances(table.values, fit.centers, with_labels=True)
        self._distances, self._is_trimmed = np.sqrt(nearest), fit.labels < 0
        self._sizes = np.bincount(fit.labels + 1, minlength=k + 1)[1:]
        self._centers = fit.centers * table.scales
        # Enough digits to tell the centres apart, even far from the origin.
        extent = np.ptp(self._centers if k > 1 else table.raw_values, axis=0).max()
        self._digits = 5 + int(math.log10(max(abs(self._centers).max() / extent, 1)))

        self._groups = self._is_misclassified = None
        if table.labels is not None:
            indices = {name: index for index, name in enumerate(table.dataset.groups)}
            self._groups = np.fromiter(map(indices.__getitem__, table.labels), np.intp)
            targets = match_groups_to_clusters(self._groups, self._clusters, k)
            self._is_misclassified = targets != self._clusters
        self._errors = self._limits = self._stability = self._error_limits = None
        if (result := self._uncertainty) is not None:
            self._errors = result.standard_errors * table.scales
            self._limits = result.compute_intervals(level) * table.scales[:, None]
            self._stability = result.compute_stability(table.values)
            if self._groups is not None:
                estimate = result.estimate_error_rate(
                    table.values, self._groups, None, False, level
                )
                self._error_limits = estimate[1:]
        self.notes = self._list_notes()

    def _list_notes(self) -> list[str]:
        notes = []
        if (
            10 * len(self._sizes) * self._sizes.min() <= self._sizes.sum()
            and not self._problem.trim
        ):
            notes += [
                "One cluster is tiny and may hold only outliers; --trim 0.05 would set them aside."
            ]
        if not self._fit.has_converged:
            notes += [f"The fit did not converge in {self._fit.iteration_count:,} iterations."]
        if self._uncertainty is None:
            notes += [f"No standard errors: {self._reason}."]
        elif self._uncertainty.reason is not None:
            notes += [f"Standard errors are from a bootstrap, because {self._uncertainty.reason}."]
        return notes

    def _build_settings(self) -> dict[str, object]:
        uncertainty = self._uncertainty
        replicates = None if uncertainty is None else uncertainty.replicates
        return {
            "version": twomeans.__version__,
            "k": len(self._sizes),
            "penalty": self._problem.penalty.name,
            "trim": float(self._problem.trim),
            "standardized": self._table.standardized,
            "seed": self._seed,
            "level": self._level,
            "covariance_method": None if uncertainty is None else uncertainty.method,
            "bootstrap_replicates": None if replicates is None else len(replicates),
        }

    def _count_groups(self) -> dict[str, Array]:
        return {
            name: np.bincount(self._clusters[self._groups == index], minlength=len(self._sizes))
            for index, name in enumerate(self._table.dataset.groups)
        }

    def build_summary(self) -> dict[str, object]:
        summary = self._table.build_summary() | self._build_settings()
        summary |= {
            "scales": self._table.scales,
            "centers": self._centers,
            "standard_errors": self._errors,
            "intervals": self._limits,
            "why_no_standard_errors": self._reason,
            "why_bootstrap": None if self._uncertainty is None else self._uncertainty.reason,
            "sizes": self._sizes,
            "trimmed_rows": self._table.rows[self._is_trimmed],
            "objective": self._fit.objective,
            "converged": self._fit.has_converged,
        }
        if self._is_misclassified is None:
            return summary
        return summary | {
            "groups": self._count_groups(),
            "error_rate": self._is_misclassified.mean(),
            "error_rate_interval": self._error_limits,
        }

    def format_rows_csv(self) -> str:
        columns = {
            "cluster": self._fit.labels,
            "nearer_center": self._clusters,
            "distance": self._distances,
            "stability": np.full(len(self._clusters), "")
            if self._stability is None
            else self._stability,
        }
        if self._is_misclassified is not None:
            columns["misclassified"] = self._is_misclassified
        return self._table.format_row_csv(columns)

    def tabulate_intervals(self) -> Table:
        title = f"Centres with {100 * self._level:g}% confidence intervals"
        values = self._centers, self._errors, self._limits
        return fit_tables.tabulate_intervals(title, self._table.columns, *values, self._digits)

    def _describe_fit(self) -> str:
        text = fit_tables.describe_sizes(self._sizes)
        if trimmed_rows := self._table.rows[self._is_trimmed].tolist():
            text += f"; trimmed {format_numbered_list('row', trimmed_rows, 10)}"
        text += f"; objective {self._fit.objective:.8g}"
        return text + " on the standardized columns" * self._table.standardized

    def _tabulate_groups(self) -> list[Table]:
        if self._is_misclassified is None:
            return []
        count, total = self._is_misclassified.sum(), len(self._clusters)
        title = f"Error rate {count / total:.4g}: {count:,} of {total:,} rows"
        if self._error_limits is not None:
            title += "; {:g}% interval {:.3g} to {:.3g}".format(
                100 * self._level, *self._error_limits
            )
        clusters = (f"nearer centre {index}" for index in range(len(self._sizes)))
        lines = [[name, *counts.tolist()] for name, counts in self._count_groups().items()]
        return [Table(title, (str(self._table.dataset.label), *clusters), lines)]

    def build_tables(self) -> list[Table]:
        """What the command prints."""
        errors = self._errors
        if errors is not None:
            errors = np.array([[float(f"{error:.3g}") for error in row] for row in errors])
        centers = fit_tables.tabulate_centers(
            self._describe_fit(), self._table.columns, self._centers, errors, self._digits
        )
        return [centers, *self._tabulate_groups()]

    def build_figure(self) -> FitFigure:
        table, uncertainty = self._table, self._uncertainty
        return FitFigure(
            table.values,
            [f"{name} / SD" if table.standardized else name for name in table.columns],
            self._fit.centers,
            self._clusters,
            self._is_trimmed,
            table.rows,
            self._groups,
            table.dataset.groups,
            self._is_misclassified,
            None if uncertainty is None else uncertainty.covariance,
            None if self._limits is None else self._limits / table.scales[:, None],
            self._level,
        )

    def _tabulate_notable_rows(self) -> list[Block]:
        flags = {"misclassified": self._is_misclassified, "trimmed": self._is_trimmed}
        flags["unstable"] = None if self._stability is None else self._stability < _MIN_STABILITY
        marked = {name: flag for name, flag in flags.items() if flag is not None}
        if not len(indices := np.flatnonzero(np.any(list(marked.values()), axis=0))):
            return []
        table, title = self._table, "Rows that are misclassified, trimmed or unstable"
        if len(indices) > _MAX_LISTED_ROWS:
            title += f": the first {_MAX_LISTED_ROWS} of {len(indices):,}; fit.csv has all"
        columns: dict[str, Array | None] = {
            "row": table.rows,
            "line": table.lines,
            "group": table.labels,
        }
        columns |= {"nearer centre": self._clusters, "distance": self._distances}
        columns["stability"] = self._stability
        given = {name: values for name, values in columns.items() if values is not None}
        lines = [
            [
                *(values.item(index) for values in given.values()),
                ", ".join(name for name, flag in marked.items() if flag[index]),
            ]
            for index in indices[:_MAX_LISTED_ROWS]
        ]
        explanation = (
            "Stability is the estimated probability that a fit of another sample would assign the "
            f"row to the same cluster; below {_MIN_STABILITY:g} the row is listed as unstable."
        )
        return [Heading("Rows"), Table(title, [*given, "remark"], lines, 3), explanation]

    def build_blocks(self, image: bytes) -> list[Block]:
        """The content of the HTML page."""
        caption = "The rows by cluster, and the centres. Numbers are those of rows of the table."
        settings = {"columns": ", ".join(self._table.columns), "label": self._table.dataset.label}
        lines = [
            (name.replace("_", " "), format_cell(value))
            for name, value in (settings | self._build_settings()).items()
            if value is not None
        ]
        return [
            f"{self._describe_fit()}.",
            *self._table.notes,
            *self.notes,
            Image(image, caption),
            self.tabulate_intervals(),
            *self._tabulate_groups(),
            *self._tabulate_notable_rows(),
            Heading("Settings"),
            Table("", ("setting", "value"), lines),
        ]
