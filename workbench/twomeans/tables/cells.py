"""Classification and parsing of single cells."""

import math
import re
import unicodedata
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

# A spreadsheet's numbers are floats, and so independent of the decimal mark.
type Cell = str | float
type Row = Sequence[Cell]

Kind = Enum("Kind", "EMPTY MISSING NUMBER TEXT")

MISSING_LABEL = re.compile(r"(?i:|n/?a|n\.a\.|nan|null|<na>|#n/a|[?.])|#[A-Z/0]+[!?]|#NV|Err:\d+")
# These are valid labels.
_MISSING_NUMBER = re.compile(rf"{MISSING_LABEL.pattern}|(?i:--?|[–—]|none|missing|-nan|n\.d\.)")
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)
# "7." is a number, but "7," is a number and a separator.
_NUMBER = {
    mark: re.compile(
        r"(?P<sign>[+-]?)(?:[$€£¥] ?)?(?P<digits>-?(?:"
        rf"(?:[1-9]\d{{0,2}}(?P<group>[{grouping} '’])\d{{3}}(?:(?P=group)\d{{3}})*|\d+)"
        rf"(?:{fraction})?|[{mark}]\d+))"
        r"(?:[eE](?P<exponent>[+-]?\d{1,4}))?(?: ?(?:(?P<percent>%)|[$€£¥]))?"
    )
    for mark, grouping, fraction in [(".", ",", r"\.\d*"), (",", ".", r",\d+")]
}
# The minus sign, no-break spaces and full-width forms. NFKC would also turn 10² into 102.
_TO_ASCII = str.maketrans("−\xa0\u2007\u202f", "-   ") | {c + 0xFEE0: c for c in range(33, 127)}


def parse_number(cell: Cell, mark: str) -> float | None:
    """Return the value under the decimal `mark`: NaN if missing, None if it is not a number."""
    if isinstance(cell, float):
        return cell
    text = (cell if cell.isascii() else cell.translate(_TO_ASCII)).strip()
    if match := _NUMBER[mark].fullmatch(text):
        sign, digits, group, exponent, percent = match.groups("")
        if sign and digits.startswith("-"):
            return None
        power = int(exponent or 0) - (2 if percent else 0)
        return float(f"{sign}{digits.replace(group, '').replace(mark, '.')}e{power}")
    if _MISSING_NUMBER.fullmatch(text):
        return math.nan
    return math.inf if _INFINITY.fullmatch(text) else None


def parse_sample(cells: Row) -> NDArray[np.float64]:
    """Parse each cell with a decimal mark that is valid for it. Return NaN for non-numbers."""
    marks = ("," if parse_number(cell, ".") is None else "." for cell in cells)
    return np.array(list(map(parse_number, cells, marks, strict=True)), dtype=float)


@lru_cache(maxsize=2**15)
def classify_cell(cell: Cell) -> Kind:
    if isinstance(cell, str) and not cell.strip():
        return Kind.EMPTY
    if (value := parse_number(cell, ".")) is None and (value := parse_number(cell, ",")) is None:
        return Kind.TEXT
    return Kind.MISSING if math.isnan(value) else Kind.NUMBER


def find_cells(row: Row, *kinds: Kind) -> set[int]:
    """Return the indices of the cells of one of `kinds`; by default, of all non-empty cells."""
    kinds = kinds or (Kind.MISSING, Kind.NUMBER, Kind.TEXT)
    return {index for index, cell in enumerate(row) if classify_cell(cell) in kinds}


def format_cell(cell: Cell) -> str:
    """Return `cell` as a name or label: one line, without control characters."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    text = " ".join(unicodedata.normalize("NFC", cell).split())
    return text if text.isprintable() else "".join(filter(str.isprintable, text))
