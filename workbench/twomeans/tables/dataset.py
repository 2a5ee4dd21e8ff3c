"""The measurements and labels of a table, with a note on everything that is excluded."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from twomeans.tables.bulk import read_bulk
from twomeans.tables.cells import MISSING_LABEL, Cell, Kind, format_cell
from twomeans.tables.columns import check_finite, count_kinds, parse_column, resolve_marks
from twomeans.tables.delimited import decode_text, read_delimited, resolve_separator
from twomeans.tables.grid import SAMPLE_SIZE, Grid, ReadOptions
from twomeans.tables.identifiers import find_identifiers
from twomeans.tables.layout import find_layout, format_numbered_list, join_items
from twomeans.tables.spreadsheet import SUFFIXES, read_spreadsheet
from twomeans.tables.summaries import check_no_unnamed_means, has_unnamed_sums
from twomeans_numeric.core.validation import format_value

MAX_TEXT_BYTES = 200 * 10**6
MAX_SPREADSHEET_BYTES = 50 * 10**6
# With --k, a label may have this many values, or k if that is more.
MAX_GROUPS = 50
# The lines of a text file that are always parsed cell by cell.
HEAD_LINES = 1000
USED, MISSING, OTHER_GROUP = "used", "missing value", "other group"


@dataclass(frozen=True)
class Dataset:
    """Every data row of a table. Missing measurements are NaN, and missing labels are ""."""

    columns: list[str]
    values: NDArray[np.float64]
    label: str | None
    labels: NDArray[np.object_] | None
    groups: list[str]
    lines: NDArray[np.intp]
    notes: list[str]

    @cached_property
    def status(self) -> NDArray[np.object_]:
        """`USED`, `MISSING` or `OTHER_GROUP` for each row."""
        status = np.full(len(self.values), USED, dtype=object)
        status[np.isnan(self.values).any(axis=1)] = MISSING
        if self.labels is not None:
            is_selected = np.fromiter(map(set(self.groups).__contains__, self.labels), bool)
            status[~is_selected] = OTHER_GROUP
            status[self.labels == ""] = MISSING
        return status

    @cached_property
    def used_indices(self) -> NDArray[np.intp]:
        """The indices of the rows that are used."""
        return np.flatnonzero(self.status == USED)


@np.errstate(all="ignore")  # the detection rules may overflow on values near 1e308
def read_dataset(path: Path, options: ReadOptions) -> Dataset:
    """Read the table in `path`. A ValueError names the fault, and the option that resolves it."""
    if options.groups is not None and options.label is None:
        raise ValueError("--groups needs --label, the column that contains them")
    dataset = _parse_file(path, options)
    if options.summary_lines is None:
        values, labels, lines = dataset.values, dataset.labels, dataset.lines
        if has_unnamed_sums(values):
            dataset.notes.append(f"Skipped line {lines[-1]}: totals; --summary-lines 0 keeps it.")
            labels = None if labels is None else labels[:-1]
            dataset = replace(dataset, values=values[:-1], labels=labels, lines=lines[:-1])
        check_no_unnamed_means(dataset.values, dataset.lines)
    dataset = replace(dataset, groups=_select_groups(dataset, options))
    _report_excluded_rows(dataset)
    return dataset


def _parse_file(path: Path, options: ReadOptions) -> Dataset:
    suffix = path.suffix.lower()
    max_bytes = MAX_SPREADSHEET_BYTES if suffix in SUFFIXES else MAX_TEXT_BYTES
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > max_bytes:
        raise ValueError(f"{path} exceeds the limit of {max_bytes // 10**6} MB")
    if suffix in SUFFIXES:
        return _parse_grid(read_spreadsheet(content, suffix, options.sheet), options)
    if options.sheet is not None:
        raise ValueError(f"--sheet is for spreadsheets ({', '.join(SUFFIXES)}), not {path}")
    text, separator = resolve_separator(decode_text(content, options.encoding), options.separator)
    del content
    *head, tail = text.split("\n", HEAD_LINES)
    if len(head) == HEAD_LINES and (tail := tail.rstrip("\n")) and options.quotes is None:
        with suppress(ValueError):  # any irregularity is left to the general path
            return _parse_grid(read_delimited("\n".join(head), separator, None), options, tail)
    return _parse_grid(read_delimited(text, separator, options.quotes), options)


def _parse_grid(grid: Grid, options: ReadOptions, tail: str = "") -> Dataset:
    """Parse `grid`, followed by the lines in `tail`."""
    table = find_layout(grid, options)
    counts = Counter(table.names)
    names = [
        name if name and counts[name] == 1 else f"{name or 'column'} #{index + 1}"
        for index, name in enumerate(table.names)
    ]
    label = None if options.label is None else find_name_index(options.label, names, "--label")
    kinds = list(map(count_kinds, table.columns))
    numeric = [i for i, count in enumerate(kinds) if count[Kind.NUMBER] >= max(count[Kind.TEXT], 1)]
    selected = [index for index in numeric if index != label]
    if options.columns is not None:
        selected = [find_name_index(name, names, "--columns") for name in options.columns]
        if label in selected or len(set(selected)) < len(selected) or not selected:
            raise ValueError("--columns must name each measurement once, and not the label")

    marks, known = resolve_marks(table, selected, numeric, options.mark, grid.separator)
    values = {index: parse_column(table.columns[index], marks[index]) for index in selected}
    cells, lines = [] if label is None else list(table.columns[label]), np.array(table.lines)
    if tail and grid.separator:
        if lines[-1] != HEAD_LINES or any(count.total() < SAMPLE_SIZE for count in kinds):
            raise ValueError("the head does not determine the column types")
        columns, texts = read_bulk(tail, grid.separator, known, len(names), selected, label)
        values = {index: np.append(values[index], columns[index]) for index in selected}
        cells += texts
        lines = np.append(lines, HEAD_LINES + 1 + np.arange(tail.count("\n") + 1))

    if options.columns is None:
        identifiers = find_identifiers(values, table.names)
        selected = [index for index in selected if index not in identifiers]
        unused = [
            f"{names[i]} ({'identifier' if i in identifiers else 'text' if kinds[i] else 'empty'})"
            for i in sorted({*range(len(names))}.difference(selected, [label]))
            if kinds[i] or table.names[i]
        ]
        if not selected:
            advice = "; --columns can select an identifier" if identifiers else ""
            raise ValueError(f"found no measurements: {join_items(unused) or 'no columns'}{advice}")
        table.notes.extend([f"Columns not used: {join_items(unused)}."] if unused else [])
    for index in selected:
        check_finite(table, index, values[index], marks[index])
    matrix = np.column_stack([values[index] for index in selected])
    name, labels = (None, None) if label is None else (names[label], _parse_labels(cells))
    return Dataset([names[i] for i in selected], matrix, name, labels, [], lines, table.notes)


def find_name_index(query: str, names: list[str], option: str, description: str = "columns") -> int:
    """Return the index of the one of `names` that equals `query`, or else resembles it."""
    for normalize in (str, lambda name: name.casefold().replace("_", " ").lstrip("# ")):
        key = normalize(format_cell(query))
        if len(matches := [i for i, name in enumerate(names) if normalize(name) == key]) == 1:
            return matches[0]
    raise ValueError(
        f"{option} {format_value(query)} is not one of the {description}: {join_items(names, 60)}"
    )


def _parse_labels(cells: Sequence[Cell]) -> NDArray[np.object_]:
    texts = {cell: format_cell(cell) for cell in set(cells)}
    labels = {cell: "" if MISSING_LABEL.fullmatch(text) else text for cell, text in texts.items()}
    return np.fromiter(map(labels.__getitem__, cells), object, len(cells))


def _select_groups(dataset: Dataset, options: ReadOptions) -> list[str]:
    """Without --k there must be two groups, so that a mistyped label is not taken for a third."""
    if dataset.labels is None:
        return []
    labels, name = dataset.labels.tolist(), dataset.label
    counts = Counter(filter(None, labels))
    values = list(counts)
    max_count = 2 if options.cluster_count is None else max(options.cluster_count, MAX_GROUPS)
    if options.groups is not None:
        description = f"values of {name}"
        chosen = {
            values[find_name_index(x, values, "--groups", description)] for x in options.groups
        }
        if not 2 <= len(chosen) <= max_count:
            advice = "; for more, give --k" * (len(chosen) > 2 and max_count == 2)
            raise ValueError(f"--groups must name two {description}: {join_items(values)}{advice}")
        return sorted(chosen)
    if 2 <= len(values) <= max_count:
        return sorted(values)
    expected = "exactly two" if max_count == 2 else f"from 2 to {max_count}"
    descriptions = [
        f"{text[:40]!r} "
        + (f"(line {dataset.lines[labels.index(text)]})" if count == 1 else f"({count:,} rows)")
        for text, count in counts.most_common(12)
    ]
    raise ValueError(
        f"--label {name} must have {expected} values, but has {len(values):,}"
        + (f": {', '.join(descriptions)}{', ...' * (len(values) > 12)}" if values else "")
        + ("; choose two with --groups A,B" if len(values) > 2 else "")
        + (f", or give --k {len(values)}" if 2 < len(values) <= MAX_GROUPS else "")
    )


def _report_excluded_rows(dataset: Dataset) -> None:
    """Append notes on the rows that are not used; raise if too few remain."""
    total, rows = len(dataset.values), np.flatnonzero(dataset.status == MISSING)
    if count := total - len(rows) - len(dataset.used_indices):
        dataset.notes.append(f"Left out {count:,} of {total:,} rows that belong to other groups.")
    counts = dict(zip(dataset.columns, np.isnan(dataset.values[rows]).sum(axis=0), strict=True))
    advice = "; choose other --columns" if any(counts.values()) and len(counts) > 1 else ""
    if dataset.labels is not None:
        counts[str(dataset.label)] = np.sum(dataset.labels[rows] == "")
    columns = join_items([f"{name} ({count:,})" for name, count in counts.items() if count])
    cause = f": values are missing in {columns}{advice}" if len(rows) else ""
    if len(dataset.used_indices) < 2:
        raise ValueError(f"fewer than two rows are complete{cause}")
    for group in dataset.groups:
        if dataset.labels is not None and group not in dataset.labels[dataset.used_indices]:
            raise ValueError(f"no row of the group {format_value(group)} is complete{cause}")
    if len(rows):
        dataset.notes.append(
            f"Left out {len(rows):,} of {total:,} rows for missing values in {columns}: "
            f"{format_numbered_list('row', (rows + 1).tolist())}."
        )
