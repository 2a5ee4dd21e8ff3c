"""The table within a grid: its header and data, without the titles and totals around them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from twomeans.tables.cells import Cell, find_cells, format_cell
from twomeans.tables.grid import Grid, ReadOptions, Rows, check_cell_count
from twomeans.tables.header import align_header, find_header
from twomeans.tables.profile import ColumnProfile, is_comment
from twomeans.tables.summaries import remove_footer
from twomeans_numeric.core.validation import format_value


@dataclass(frozen=True)
class Layout:
    """Columns of cells. A column whose header cell is empty has the name ""."""

    names: list[str]
    columns: list[Sequence[Cell]]
    lines: list[int]
    notes: list[str]

    def describe_cell(self, index: int, row: int) -> str:
        name, cell = self.names[index] or f"#{index + 1}", self.columns[index][row]
        return f"line {self.lines[row]}, column {name}, contains {format_value(cell)}"


def join_items(items: Sequence[object], limit: int = 12) -> str:
    suffix = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(str(item)[:70] for item in items[:limit]) + suffix


def format_numbered_list(noun: str, numbers: Sequence[int], limit: int = 20) -> str:
    """Return text such as "lines 4, 9"."""
    return f"{noun}{'s' * (len(numbers) > 1)} {join_items(numbers, limit)}"


def find_layout(grid: Grid, options: ReadOptions) -> Layout:
    rows, header_line = grid.rows, options.header_line
    if len(rows) < 2:
        raise ValueError("the file has a single line" if rows else "the file is empty")
    if header_line and (header_line not in rows or header_line == max(rows)):
        raise ValueError(f"--header-line {header_line} is blank or has no rows below it")
    profile = ColumnProfile((rows[n] for n in rows if n > (header_line or 0)), grid.separator)
    if not profile.numeric:
        advice = "; if its cells are split wrongly, give --separator" if grid.separator else ""
        example = format_value(list(rows[max(rows)]))
        raise ValueError(f"found no numeric column in rows such as {example}{advice}")
    may_be_split = grid.separator == "," and options.mark != "."
    if header_line is None:
        header_line = find_header(rows, profile, may_be_split)
    header = rows.get(header_line, ())
    names = list(map(format_cell, align_header(header, profile, may_be_split))) if header else []
    names = names or [str(index + 1) for index in range(profile.width)]

    body, summaries = _select_body(rows, header_line, profile, options.summary_lines)
    if not body:
        raise ValueError("found only titles and summaries, and no rows of data")
    skipped = sorted(rows.keys() - body.keys() - {header_line, *summaries})

    width, widths = len(names), set(map(len, body.values()))
    for line, row in body.items() if widths != {width} else ():
        # Between spaces, an empty cell would shift the later ones to the left.
        if find_cells(row[width:]) or (len(row) < width and grid.separator == " "):
            advice = f"write NA for an empty cell, and quote cells that contain {grid.separator!r}"
            if header and len(widths) == 1:
                advice += ", or give --header-line 0 to number the columns"
                if len(align_header(header, profile, may_be_split=False)) > width:
                    advice += ", or --decimal point if the first column contains row names"
            raise ValueError(f"line {line} has {len(row)} cells, but expected {width}; {advice}")

    # As in R and pandas, a row of empty cells is an observation, and a blank line is not.
    start, bottom = min(body), max(body)
    top = max(line for line in (header_line, *skipped) if line < start)
    top = start if top and not header else top
    blanks = {line: n >= min(2, width) for line, n in grid.blank_widths.items() if line > top}
    empty_rows = {line: () for line, has_cells in blanks.items() if has_cells and line < bottom}
    check_cell_count((len(body) + len(empty_rows)) * width)
    if empty_rows or widths != {width}:
        body = {n: (*row, *[""] * width)[:width] for n, row in sorted((body | empty_rows).items())}

    notes = [] if header else ["Found no header, so the columns are named 1, 2, ..."]
    advice = "; --summary-lines 0 keeps such rows" if options.summary_lines is None else ""
    for lines, template in [
        (skipped, "Skipped {}: titles, units or remarks."),
        (summaries, f"Skipped {{}}: totals or other summaries{advice}."),
        ([n for n, has_cells in blanks.items() if has_cells != (n < bottom)], "Skipped blank {}."),
    ]:
        notes += [template.format(format_numbered_list("line", lines))] if lines else []
    cells = list(chain.from_iterable(body.values()))
    return Layout(names, [cells[index::width] for index in range(width)], list(body), notes)


def _select_body(
    rows: Rows, header_line: int, profile: ColumnProfile, summary_lines: Sequence[int] | None
) -> tuple[Rows, list[int]]:
    """Return the observations below `header_line`, and the lines of the summaries among them."""
    header = rows.get(header_line, ())
    # A row that equals a full header of numbers may be an observation.
    repeated = header if profile.has_words(header) or profile.filled - find_cells(header) else ()
    body: Rows = {}
    for line, row in rows.items():
        if line <= header_line or row == repeated or (profile.has_comments and is_comment(row)):
            continue
        # Titles or units precede the first observation.
        if body or not profile.is_remark(row) or (header and not profile.has_words(row)):
            body[line] = row
    return body, remove_footer(body, profile, summary_lines)
