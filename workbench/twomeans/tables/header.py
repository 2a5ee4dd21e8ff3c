"""Detection of the header row, and its alignment with the columns."""

from collections import Counter
from itertools import islice, pairwise

import numpy as np

from twomeans.tables.cells import Kind, Row, find_cells, format_cell, parse_number, parse_sample
from twomeans.tables.grid import Rows
from twomeans.tables.identifiers import is_counter
from twomeans.tables.profile import ColumnProfile, is_comment

# Metadata such as "Rows,200" resembles data. More such rows than this are data.
MAX_METADATA_ROWS = 3


def align_header(row: Row, profile: ColumnProfile, may_be_split: bool) -> Row:
    """Remove the comment prefix that NumPy writes, and add the cell that R's write.table omits.

    If `may_be_split`, the extra cell of the data may be a number's part after an unquoted comma.
    """
    if profile.has_comments and is_comment(row):
        name = str(row[0]).lstrip("# ")
        is_prefix = profile.separator == " " or len(row) > profile.width  # else "#" is a name
        row = (name, *row[1:]) if name else row[is_prefix:]
    if len(row) != profile.width - 1 or len(row) not in profile.filled:
        return row
    data = [other for other in profile.data if other != row]
    mark = "." if any("." in str(x[i]) for x in data for i in find_cells(x, Kind.NUMBER)) else ","
    pairs = ([parse_number(f"{a},{b}", mark) for a, b in pairwise(x)] for x in data)
    is_split = may_be_split and not is_counter(profile.keys) and all(set(x) - {None} for x in pairs)
    # One cell above two columns may also be a title.
    has_keys = profile.has_row_names or (profile.has_integer_keys and len(row) > 1)
    return ("", *row) if has_keys and not is_split and len(set(map(len, data))) == 1 else row


def find_header(rows: Rows, profile: ColumnProfile, may_be_split: bool) -> int:
    """Return the line above the data that names most columns, or 0 if there is none."""
    ranks, data_row_count, start = dict[int, tuple[bool, int, bool]](), 0, None
    stop = max(i for i, row in enumerate(profile.rows) if profile.has_numbers(row)) + 1
    for line, row in islice(rows.items(), stop):
        names = align_header(row, profile, may_be_split)
        if names != row and len(names) != profile.width:
            continue  # a comment that does not fit the columns
        has_text = profile.has_words(names) or profile.is_remark(names)
        if has_text and profile.is_full(names) and not profile.has_category(row):
            if line - 1 not in rows and row not in map(rows.get, ranks):
                ranks, data_row_count = {}, 0  # everything above a blank line is a preamble
            if not ranks or not (data_row_count or profile.has_numbers(names)):
                # Group names above a header repeat, and units below it are often in brackets.
                texts = {format_cell(cell) for cell in names[: profile.width]}
                name_count = sum(text[:1] not in ("", "(", "[") for text in texts)
                name_count -= len(find_cells(names[profile.width :]))
                is_plain = name_count > 0 and not str(row[0]).startswith("#")
                ranks[line] = (is_plain, name_count, names == row)
        elif not profile.is_remark(names):
            start = start or (line, names)
            data_row_count += profile.is_full(row) and names == row
            if data_row_count > MAX_METADATA_ROWS:
                break
    best = [line for line, rank in ranks.items() if rank == max(ranks.values())]
    if len({rows[line] for line in best}) > 1:
        options = " or ".join(f"--header-line {line}" for line in best[:5])
        raise ValueError(f"several lines could be the header; give {options}")
    return best[0] if best else _find_numeric_header(rows, profile, *start) if start else 0


def _find_numeric_header(rows: Rows, profile: ColumnProfile, line: int, row: Row) -> int:
    """Decide whether `row`, the first with numbers, is a header such as ``,0,1`` or is data."""
    if len(find_cells(above := rows.get(line - 1, ()))) > 1 and not is_comment(above):
        return line - 1  # it does not fit the columns, which is reported later
    columns = sorted(profile.numeric & find_cells(row, Kind.NUMBER))
    below = [x for x in profile.data if x is not rows[line] and len(x) >= len(row)]
    if profile.has_category(row) or not columns or not below:
        return 0
    numbers, *values = (parse_sample([x[column] for column in columns]) for x in (row, *below))
    are_integers = all(format_cell(row[column]).isdigit() for column in columns)
    is_sequence = are_integers and len(numbers) > 1 and (np.diff(numbers) == 1).all()
    has_empty_corner = min(profile.filled, default=0) < min(find_cells(row))
    has_default_names = (is_sequence or not numbers.any()) and not (profile.keys % 1 > 0).any()
    if has_empty_corner and (profile.has_row_names or has_default_names):
        return line
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    is_distant = ((low < high) & (abs(numbers - (low + high) / 2) > 1.5 * (high - low))).all()
    # Such as "group" above a column in which every other text recurs.
    texts = Counter((column, count > 1) for (column, _), count in profile.text_counts.items())
    is_unique = any(texts[i, True] and texts[i, False] == 1 for i, _ in profile.list_texts(row))
    is_marked = row != rows[line] or (has_empty_corner and profile.has_integer_keys)
    if is_sequence or is_distant or is_unique or is_marked:
        raise ValueError(
            f"line {line} contains numbers, but is unlike the other rows; give "
            f"--header-line {line} if it is the header, or --header-line 0 if there is none"
        )
    return 0
