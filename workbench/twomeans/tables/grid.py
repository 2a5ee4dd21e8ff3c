"""The reader's input: its options, and rows of cells by line number."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from twomeans.tables.cells import Row

MAX_CELLS = 2 * 10**7
# The number of rows from which the separator, the header and the column types are inferred.
SAMPLE_SIZE = 200

type Rows = dict[int, Row]


@dataclass(frozen=True)
class ReadOptions:
    """The options of docs/files.md, with `mark` for --decimal. None means inferred."""

    columns: Sequence[str] | None = None
    label: str | None = None
    groups: Sequence[str] | None = None
    sheet: str | None = None
    separator: str | None = None
    mark: str | None = None
    header_line: int | None = None
    summary_lines: Sequence[int] | None = None
    quotes: bool | None = None
    encoding: str = "utf-8"
    cluster_count: int | None = None


class Grid:
    """The non-blank `rows`, and the `blank_widths` of the other lines, in cells."""

    def __init__(self, numbered_rows: Iterable[tuple[int, Row]], separator: str | None) -> None:
        self.separator, self.rows, self.blank_widths = separator, dict[int, Row](), dict[int, int]()
        cell_count = 0
        for line, row in numbered_rows:
            check_cell_count(cell_count := cell_count + len(row))
            for cell in row:
                if isinstance(cell, float) or cell.strip():
                    self.rows[line] = tuple(row)
                    break
            else:
                self.blank_widths[line] = len(row)


def check_cell_count(cell_count: int) -> None:
    if cell_count > MAX_CELLS:
        raise ValueError(f"the table exceeds the limit of {MAX_CELLS:,} cells")
