"""The rows of a user's table as they go into a fit, and the mapping back to that table."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from twomeans.display import Table
from twomeans.tables.dataset import Dataset
from twomeans_numeric.core.types import Array
from twomeans_numeric.fitting.coordinates import compute_standard_deviations

# A column with this fraction of the total variance decides the clusters almost alone.
DOMINANT_VARIANCE_FRACTION = 0.9


class PreprocessedDataset:
    """`values` are the complete rows divided by `scales`; `rows` and `lines` number them."""

    def __init__(self, dataset: Dataset, standardize: bool) -> None:
        self.dataset, self.columns = dataset, dataset.columns
        used = dataset.used_indices
        self.rows, self.lines = used + 1, dataset.lines[used]
        self.labels = None if dataset.labels is None else dataset.labels[used]
        self.raw_values = dataset.values[used]
        self.notes = list(dataset.notes)
        deviations = compute_standard_deviations(self.raw_values)
        if not deviations.any():
            raise ValueError(
                f"all rows agree in {', '.join(self.columns)}: fewer than two distinct points"
            )
        self.standardized = standardize
        self.scales = np.where(standardize & (deviations > 0), deviations, 1.0)
        self.values = self.raw_values / self.scales
        variance_fraction = 1 / np.sum((deviations / deviations.max()) ** 2)
        if (
            len(deviations) > 1
            and variance_fraction > DOMINANT_VARIANCE_FRACTION
            and not standardize
        ):
            self.notes.append(
                f"{self.columns[deviations.argmax()]} holds over "
                f"{math.ceil(100 * variance_fraction) - 1}% of the variance, so it decides the "
                "clusters; if the units differ, give --standardize."
            )

    def build_summary(self) -> dict[str, object]:
        excluded_rows = np.setdiff1d(np.arange(len(self.dataset.lines)) + 1, self.rows, True)
        return {
            "columns": self.columns,
            "label": self.dataset.label,
            "standardized": self.standardized,
            "rows_used": len(self.rows),
            "rows_left_out": excluded_rows,
            "notes": self.notes,
        }

    def format_row_csv(self, results: Mapping[str, Array]) -> str:
        """A line for every row of the table. One that was left out says why, and has no results."""
        dataset = self.dataset
        columns = {
            "row": _format_fields(np.arange(len(dataset.lines)) + 1),
            "line": _format_fields(dataset.lines),
            "status": _format_fields(dataset.status),
        }
        if dataset.labels is not None:
            columns["group"] = _format_fields(dataset.labels)
        for name, values in results.items():
            column = np.full(len(dataset.lines), "", dtype=object)
            column[self.rows - 1] = _format_fields(values)
            columns[name] = column.tolist()
        lines = map(",".join, zip(*columns.values(), strict=True))
        return "\n".join([",".join(columns), *lines, ""])


def _format_fields(values: Array) -> list[str]:
    """A column as `Table.csv` writes it, which quotes text and escapes formulas, but faster."""
    items = values.tolist()
    if values.dtype.kind in "if":
        return list(map(repr, items))

    # Typed, because 1, 1.0 and True are equal.
    @lru_cache(maxsize=None, typed=True)
    def format_field(item: Any) -> str:
        return "" if item == "" else Table("", [item], []).format_csv().removesuffix("\n")

    return list(map(format_field, items))
