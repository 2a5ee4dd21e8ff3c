"""Delimited text as a grid, tokenized by the csv module."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from twomeans.tables.cells import Kind, Row, classify_cell
from twomeans.tables.grid import SAMPLE_SIZE, Grid

# In order of precedence: a comma or a space is the most likely to be part of a value.
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}


def decode_text(content: bytes, encoding: str) -> str:
    """Return `content` with universal newlines and without a byte-order mark."""
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is not a known text encoding") from None
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise ValueError(
            f"the file is not {encoding} text; give --encoding cp1252 for Excel's CSV on Windows, "
            "or --encoding utf-16 for its Unicode text and PowerShell's >; a spreadsheet needs a "
            "name that ends in .xlsx"
        )
    return text.replace("\ufeff", "")


def iterate_lines(text: str) -> Iterable[str]:
    """Split lazily, at newlines only. StringIO would take four bytes per character."""
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")


def resolve_separator(text: str, separator: str | None) -> tuple[str, str]:
    """Return `text` without Excel's ``sep=`` line, and the given, declared or inferred one."""
    if declaration := re.match(r'"?sep=(.)"?(?=\n)', text, re.IGNORECASE):
        separator, text = separator or declaration[1], text[declaration.end() :]
    if separator is None:
        lines = (match[0] for match in re.finditer(r"(?m)^.*\S.*", text))
        separator = _infer_separator([line[:10_000] for line in islice(lines, SAMPLE_SIZE)])
    separator = SEPARATORS.get(separator, separator).replace(r"\t", "\t")
    if len(separator) != 1 or separator in '"\r\n':
        names = ", ".join(SEPARATORS)
        raise ValueError(f"--separator must be one character or one of {names}; got {separator!r}")
    return text, separator


def read_delimited(text: str, separator: str, quotes: bool | None) -> Grid:
    """If `quotes` is None, quotation marks enclose cells unless they appear to enclose rows."""
    return Grid(_tokenize_lines(iterate_lines(text), separator, quotes), separator)


def _tokenize_lines(
    lines: Iterable[str], separator: str, quotes: bool | None
) -> Iterator[tuple[int, Row]]:
    reader = csv.reader(
        (line.expandtabs().strip() + "\n" for line in lines) if separator == " " else lines,
        delimiter=separator,
        quotechar=None if quotes is False else '"',
        skipinitialspace=True,
        strict=True,
    )
    advice = "give --no-quotes if quotation marks are plain text, such as ditto marks"
    line = 1
    try:
        for row in reader:
            if reader.line_num > line and quotes is None and _has_quoted_rows(row, separator):
                raise ValueError(
                    f"the quotation from line {line} to line {reader.line_num} appears to contain "
                    f"rows; {advice}, or --quotes if it is one cell"
                )
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        suffix = "" if quotes is False else f", or {advice}"
        raise ValueError(f"line {line} is not valid CSV ({error}); correct it{suffix}") from None


def _has_quoted_rows(row: list[str], separator: str) -> bool:
    """Test for a multi-line cell that contains a full row of cells, as opposed to prose."""
    return any(
        cell[0] in (separator, "\n")
        or Kind.NUMBER in map(classify_cell, cell.replace("\n", separator).split(separator))
        for cell in row
        if "\n" in cell and cell.count(separator) >= len(row) - 1
    )


def _infer_separator(sample: list[str]) -> str:
    """Return the separator under which most characters are numbers, in rows of equal width.

    Unlike `csv.Sniffer`, this distinguishes a decimal comma from a separator.
    """

    def split_line(line: str, separator: str) -> list[str]:
        return next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))

    def score_separator(separator: str) -> tuple[int, int, str]:
        scores = Counter({1: 0})
        for row in (split_line(line, separator) for line in sample):
            numbers = (cell for cell in row if classify_cell(cell) is Kind.NUMBER)
            scores[len(row)] += sum(len(cell.strip()) for cell in numbers)
        return *scores.most_common(1)[0], separator

    width, score, best = max(map(score_separator, SEPARATORS.values()), key=lambda item: item[1])
    if width > 1 or not score:
        return best
    # A line such as 77,182 is one number or two, and only a header can decide.
    numbers = [line for line in sample if classify_cell(line) is Kind.NUMBER]
    header = sample[index - 1] if numbers and (index := sample.index(numbers[0])) else None
    for name in ("comma", "space"):
        separator = SEPARATORS[name]
        example = next((line.strip() for line in numbers if separator in line.strip()), None)
        if example is None or (header and len(split_line(header, separator)) == 1):
            continue
        if header and separator == "," and ", " not in header:  # unlike "Mass, kg"
            return separator
        raise ValueError(
            f"a line such as {example!r} may be one number or several; give --separator {name} "
            f"if the {name} separates columns, or --separator tab if it does not"
        )
    return best
