"""Detection of the footer, and of rows that summarize the others by name or by value."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, takewhile

import numpy as np
from numpy.typing import NDArray

from twomeans.tables.cells import Kind, find_cells, format_cell
from twomeans.tables.grid import Rows
from twomeans.tables.profile import ColumnProfile
from twomeans_numeric.core.validation import format_value

# The number of leading cells that are searched for the name of a statistic.
NAME_CELLS = 3
# The length of a table of descriptive statistics.
MAX_SUMMARY_ROWS = 8
FOOTNOTE = re.compile(r"(sources?|notes?):", re.IGNORECASE)
_WORDS = (
    r"(total|sum|mean|average|median|count|variance)s?|avg|minimum|maximum|summe|gesamt|mittelwert"
    r"|moyenne|std|(std?|standard)\W*(dev(iation)?|err(or)?)"
)
STATISTIC = re.compile(rf"(?i)\W*((grand|sub|overall|group|column)\W*)?({_WORDS})\W*(\(.*\)\W*)?")
# These can also name a person, a town or a film.
POSSIBLE_STATISTIC = re.compile(
    rf"(?i)\W*(min|max|n|s\.?[de]|sem|var|cv|iqr|range|mode|all|overall)\W*"
    rf"|.*\b(sub|grand)?({_WORDS})\b.*"
)


def remove_footer(rows: Rows, profile: ColumnProfile, given: Sequence[int] | None) -> list[int]:
    """Delete trailing remarks and the summaries, `given` or detected. Return the latter's lines."""
    summaries = sorted(set(given or ()) - {0})
    if unknown := [line for line in summaries if line not in rows]:
        raise ValueError(f"--summary-lines {unknown[0]} is blank or not a row of the table")
    names = _find_statistic_names(rows, profile) if given is None else {}

    def is_text(line: int) -> bool:
        row = rows[line]
        is_footnote = FOOTNOTE.match(format_cell(row[min(find_cells(row))]))
        return profile.is_remark(row) or bool(is_footnote and not profile.has_category(row))

    last = next((n for n in reversed(rows) if not (n in summaries or n in names or is_text(n))), 0)
    last_row, names = rows.get(last, ()), {n: name for n, name in names.items() if not is_text(n)}
    certain = [line for line, name in names.items() if STATISTIC.fullmatch(name)]
    if suspects := [line for line in names if certain or line > last]:
        first = suspects[0]
        # "Max" above "Mean" can be a person only if the rows have names, and not groups.
        is_certain = first in certain or (certain and profile.has_category(last_row))
        if first < last or not is_certain or any(profile.has_category(rows[n]) for n in suspects):
            late = min((n for n in certain if n > last - MAX_SUMMARY_ROWS), default=last)
            lines = sorted({*suspects, *(n for n in rows if late < n <= last)})
            raise _build_ambiguity_error(lines, f"is named {format_value(names[first])}")
        summaries = suspects
    # A name directly below another name, with empty cells for numbers, is an observation.
    name_columns = {x[0] for x in profile.list_texts(last_row) if profile.text_counts[x] < 2}
    while len(row := rows.get(last + 1, ())) > 1 and find_cells(row) <= name_columns:
        if FOOTNOTE.match(str(row[0])):
            break
        last += 1
    for line in {*takewhile(lambda n: n > last, reversed(rows)), *summaries}:
        del rows[line]
    return summaries


def _find_statistic_names(rows: Rows, profile: ColumnProfile) -> dict[int, str]:
    """Return, by line, the names of statistics that precede the numbers and name no group."""
    counts = Counter(chain.from_iterable(row[:NAME_CELLS] for row in rows.values()))
    max_count = max(2, min(len(rows) / 4, 10))
    rare = (cell for cell, count in counts.items() if count < max_count and isinstance(cell, str))
    # Comparing the cases rejects numbers faster than the pattern does.
    names = {x for x in rare if x.lower() != x.upper() and POSSIBLE_STATISTIC.fullmatch(x)}
    return {
        line: format_cell(cell)
        for line, row in (rows.items() if names else ())
        for column, cell in enumerate(row[:NAME_CELLS])
        if cell in names and not find_cells(row[:column], Kind.NUMBER)
        if STATISTIC.fullmatch(str(cell)) or not profile.has_category(row)
    }


def _build_ambiguity_error(lines: Sequence[int], reason: str) -> ValueError:
    return ValueError(
        f"line {lines[0]} {reason}, and may be an observation or a summary; give --summary-lines "
        f"{','.join(map(str, lines))} to skip the summaries, or --summary-lines 0 if there are none"
    )


def has_unnamed_sums(values: NDArray[np.float64]) -> bool:
    """Test for unnamed totals in the last row. In a short table they could be a coincidence."""
    if len(values) < 10 or (values < 0).any() or not np.nansum(values[-1]):
        return False
    return all(
        math.isnan(last) or (math.isclose(last, np.nansum(column)) and (column > 0).sum() > 5)
        for last, column in zip(values[-1], values[:-1].T, strict=True)
    )


def check_no_unnamed_means(values: NDArray[np.float64], lines: NDArray[np.intp]) -> None:
    """Raise at a late row that equals the mean of those above it and has more decimals."""
    for index in range(max(10, len(values) - MAX_SUMMARY_ROWS), len(values)):
        row, head = values[index], values[: min(index, 1000)]
        has_more_decimals = any(
            ((row.round(d) != row) & ~(abs(head.round(d) - head) > 0).any(axis=0)).any()
            for d in range(7)
        )
        if has_more_decimals and not np.isnan(row).any():
            above = np.ma.masked_invalid(values[:index])
            if (abs(row - above.mean(axis=0)) <= 0.06 * above.std(axis=0)).all():
                raise _build_ambiguity_error(lines[index:].tolist(), "contains the column means")
