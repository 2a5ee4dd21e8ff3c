"""Columns of cells as float64, with the decimal mark inferred from the cells."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from twomeans.tables.cells import Cell, Kind, classify_cell, parse_number
from twomeans.tables.grid import SAMPLE_SIZE
from twomeans.tables.layout import Layout

# Such as 12 kg, <0.5, (3.1) or 3.1-: a measurement, which must not be ignored as text.
_MALFORMED_NUMBER = re.compile(
    r"[<>~(] ?-?[\d.,]+\)?|[\d.,]+-|-?[\d.,]+ [^\d\s]{1,4}|-?\d+[.,]\d+[^\d\s]{1,4}"
)


def count_kinds(cells: Sequence[Cell]) -> Counter[Kind]:
    """Count the numbers and the texts among the first `SAMPLE_SIZE` of them."""
    if np.isfinite(head := parse_column(cells[:SAMPLE_SIZE], ".")).all():
        return Counter({Kind.NUMBER: len(head)})
    texts = (str(cell).strip() for cell in cells if cell != "")
    kinds = (Kind.NUMBER if _MALFORMED_NUMBER.fullmatch(x) else classify_cell(x) for x in texts)
    return Counter(islice((x for x in kinds if x in (Kind.NUMBER, Kind.TEXT)), SAMPLE_SIZE))


def parse_column(cells: Sequence[Cell], mark: str) -> NDArray[np.float64]:
    """Return NaN for a missing cell, and infinity for one that is not a finite number."""
    values = np.empty(len(cells))
    for start in range(0, len(cells), 64):
        chunk = cells[start : start + 64]
        # Fast path. `float` also accepts 1_000, and a point where the mark is a comma.
        with suppress(TypeError, ValueError):
            text = "\0".join(chunk)  # type: ignore[arg-type]
            if "_" not in text and (mark == "." or "." not in text):
                values[start : start + 64] = list(map(float, text.replace(mark, ".").split("\0")))
                continue
        numbers = (x if isinstance(x, float) else parse_number(x, mark) for x in chunk)
        values[start : start + 64] = [math.inf if x is None else x for x in numbers]
    return values


def _iterate_marked_numbers(cells: Sequence[Cell]) -> Iterator[tuple[int, str]]:
    """Yield the index of each number with a point or a comma, and its valid decimal marks."""
    for index, cell in enumerate(cells):
        is_marked = isinstance(cell, str) and ("." in cell or "," in cell)
        if is_marked and classify_cell(cell) is Kind.NUMBER:
            yield index, "".join(mark for mark in ".," if parse_number(cell, mark) is not None)


def _infer_mark(cells: Sequence[Cell]) -> str | None:
    """Return the decimal mark of most of the first unambiguous numbers, if there are any."""
    votes = list(islice((x for _, x in _iterate_marked_numbers(cells) if len(x) == 1), 9))
    return max(".,", key=votes.count) if votes else None


def resolve_marks(
    table: Layout, selected: list[int], numeric: list[int], given: str | None, separator: str | None
) -> tuple[dict[int, str], set[str]]:
    """Return the mark of each `selected` column, and the marks that the table is known to use."""
    own = {index: given or _infer_mark(table.columns[index]) for index in {*numeric, *selected}}
    known = set(filter(None, own.values()))
    advice = "use one decimal mark" if known else "give --decimal point or --decimal comma"
    for index in (index for index in selected if not own[index] and len(known) != 1):
        row, _ = next(_iterate_marked_numbers(cells := table.columns[index]), (None, None))
        # Without other evidence 1.234 has a point, unless semicolons suggest a decimal comma.
        if row is not None and (known or "," in str(cells[row]) or separator == ";"):
            readings = " or ".join(f"{parse_number(cells[row], mark):g}" for mark in ".,")
            raise ValueError(f"{table.describe_cell(index, row)}, which is {readings}; {advice}")
    return {index: own[index] or max(known, default=".") for index in selected}, known


def check_finite(table: Layout, index: int, values: NDArray[np.float64], mark: str) -> None:
    """Raise at the first cell that `parse_column` could not parse."""
    if np.isinf(values).any():
        row = int(np.isinf(values).argmax())
        raise ValueError(
            f"{table.describe_cell(index, row)}, which is not a finite number with the decimal "
            f"mark {mark!r}; correct it, write NA if it is missing, or choose other --columns"
        )
