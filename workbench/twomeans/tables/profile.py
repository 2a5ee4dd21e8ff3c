"""Column types inferred from the first rows, by which any row is then classified."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice, zip_longest
from statistics import mode

from twomeans.tables.cells import Kind, Row, classify_cell, find_cells, format_cell, parse_sample
from twomeans.tables.grid import SAMPLE_SIZE
from twomeans.tables.identifiers import is_counter


def is_comment(row: Row) -> bool:
    """Test for a leading "#" that is not part of a value such as #12 or #N/A."""
    if not (text := str(row[0])).startswith("#") or classify_cell(text) is not Kind.TEXT:
        return False
    return text.lstrip("#")[:1] == " " or text == "#" or not find_cells(row, Kind.NUMBER)


class ColumnProfile:
    """The `numeric` and the mostly `filled` columns of the sampled `rows` that are `data`."""

    def __init__(self, all_rows: Iterable[Row], separator: str | None) -> None:
        rows, self.separator = list(islice(all_rows, SAMPLE_SIZE)), separator
        # Fewer rows of a very wide table are as informative.
        self.rows = rows[: max(12, 100 * SAMPLE_SIZE // max(map(len, rows)))]
        rows = [row for row in self.rows if not is_comment(row)]
        # If only comments contain numbers, they are values such as "# 12".
        self.has_comments = any(find_cells(row, Kind.NUMBER) for row in rows)
        rows = rows if self.has_comments else self.rows
        self.numeric = set()
        for index, kinds in enumerate(zip_longest(*(map(classify_cell, row) for row in rows))):
            if Kind.NUMBER in kinds:
                below = kinds[kinds.index(Kind.NUMBER) :]
                if below.count(Kind.NUMBER) >= max(below.count(Kind.TEXT), 2 * (None in below)):
                    self.numeric.add(index)
        self.data = [row for row in rows if self.has_numbers(row) and not self.has_words(row)]
        self.width = mode([len(row) for row in self.data[::-1]] or [0])
        counts = Counter(index for row in self.data for index in find_cells(row))
        self.filled = {index for index, count in counts.items() if 2 * count >= len(self.data)}
        self.text_counts = Counter(item for row in self.data for item in self.list_texts(row))
        # The first column may be row names: certainly if it is distinct text, or counts.
        first = min(self.filled, default=0)
        keys = [x[first] for x in self.data if len(x) == self.width > first and x[first] != ""]
        self.keys, is_distinct = parse_sample(keys), len(set(keys)) == len(keys) > 1
        self.has_integer_keys = is_distinct and not (self.keys % 1 > 0).any()
        is_text = set(map(classify_cell, keys)) == {Kind.TEXT}
        self.has_row_names = (is_distinct and is_text) or is_counter(self.keys, min_length=2)

    def list_texts(self, row: Row) -> list[tuple[int, str]]:
        return [(index, format_cell(row[index])) for index in find_cells(row, Kind.TEXT)]

    def has_numbers(self, row: Row) -> bool:
        return bool(self.numeric & find_cells(row, Kind.NUMBER))

    def has_words(self, row: Row) -> bool:
        """Test for text in a numeric column."""
        return bool(self.numeric & find_cells(row, Kind.TEXT))

    def has_category(self, row: Row) -> bool:
        """Test for text, such as a group's name, that recurs in its column."""
        return any(self.text_counts[item] > 1 for item in self.list_texts(row))

    def is_remark(self, row: Row) -> bool:
        """Test for text without a number, a category or a missing-value marker."""
        has_marker = self.numeric & find_cells(row, Kind.MISSING) and not self.has_words(row)
        is_observation = self.has_numbers(row) or self.has_category(row) or has_marker
        return bool(find_cells(row, Kind.TEXT)) and not is_observation

    def is_full(self, row: Row) -> bool:
        """Test whether `row` fills the columns. Row names, in the first, often have no header."""
        filled = find_cells(row)
        return self.filled - {0} <= filled or 3 < len(self.filled) <= len(filled) + 1
