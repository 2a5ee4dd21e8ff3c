"""The tail of a long text file, parsed by NumPy once the head has determined the layout."""

import numpy as np
from numpy.typing import NDArray

from twomeans.tables.delimited import iterate_lines
from twomeans.tables.grid import check_cell_count
from twomeans.tables.profile import is_comment
from twomeans.tables.summaries import FOOTNOTE, NAME_CELLS, POSSIBLE_STATISTIC, STATISTIC


def read_bulk(
    text: str, separator: str, marks: set[str], width: int, numeric: list[int], label: int | None
) -> tuple[dict[int, NDArray[np.float64]], list[str]]:
    """Return the `numeric` columns by index, and the labels.

    Raises ValueError unless every line is a plain row. The caller then parses cell by cell.
    """
    last_row = text[text.rfind("\n") + 1 :].replace('"', "").split(separator)
    if any(FOOTNOTE.match(cell.strip()) or POSSIBLE_STATISTIC.fullmatch(cell) for cell in last_row):
        raise ValueError("the last line may be a footer")
    mark, row_count = min(marks, default="," if separator == ";" else "."), text.count("\n") + 1
    if mark == "," and ("." in text or separator == "," or (marks != {","} and "," in text)):
        raise ValueError("the decimal mark is not known, or cannot be replaced by a point")
    check_cell_count(row_count * width)
    leading = range(min([NAME_CELLS, *numeric]))
    types = dict.fromkeys([label, *leading], "O") | dict.fromkeys(numeric, "f8")
    table = np.loadtxt(
        iterate_lines(text.replace(mark, ".")),
        # A field for every column makes NumPy check the width of each row.
        dtype=[(str(index), types.get(index, "U1")) for index in range(width)],
        delimiter=None if separator == " " else separator,
        quotechar='"',
        comments=None,
        ndmin=1,
    )
    columns = {index: table[str(index)] for index in numeric}
    labels: list[str] = [] if label is None else table[str(label)].tolist()
    texts = (cell for index in leading for cell in set(table[str(index)]) if not cell.isdigit())
    if (
        len(table) != row_count
        or any(np.isinf(column).any() for column in columns.values())
        or any('"' in cell for cell in set(labels))
        or any(STATISTIC.fullmatch(x) or is_comment([x, 0.0]) for x in texts)
    ):
        raise ValueError("found a blank line, infinity, stray quote, summary or comment")
    return columns, [cell.replace(".", ",") for cell in labels] if mark == "," else labels
