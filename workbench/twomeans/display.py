"""Results as tables, in a terminal and in a notebook."""

import csv
import io
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from html import escape
from numbers import Integral, Real
from typing import Any

lazy import mpmath
lazy import pandas as pd


def format_cell(value: object, digits: int = 8) -> str:
    """One value as text. Multiple-precision numbers keep ``digits`` digits too."""
    if hasattr(value, "_mpf_"):
        return str(mpmath.nstr(value, digits))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{float(value) + 0.0:.{digits}g}"
    return "" if value is None else str(value)


def convert_to_json_value(value: object, digits: int | None = None) -> Any:
    """For strict JSON: arrays as lists, and as text what a float cannot hold."""
    if hasattr(value, "_mpf_"):
        return format_cell(value, digits or 17)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: convert_to_json_value(item, digits) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert_to_json_value(item, digits) for item in value]
    if isinstance(value, Fraction):
        return str(value) if digits else float(value)
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def _make_names_unique(names: Sequence[str]) -> list[str]:
    """Prefix a repeated name with the last unrepeated one, and number any that still collide."""
    counts, prefix, result = Counter(names), "", list[str]()
    for name in names:
        prefix = f"{name} " if counts[name] == 1 else prefix
        stem = candidate = name if counts[name] == 1 else prefix + name
        number = 1
        while candidate in result or (counts[name] > 1 and counts[candidate] == 1):
            candidate = f"{stem} {(number := number + 1)}"
        result.append(candidate)
    return result


@dataclass(frozen=True, repr=False)
class Table:
    """A titled table, shown as text in a terminal and as HTML in a notebook.

    Parameters
    ----------
    title : str
        The caption; may be empty.
    columns : sequence of str
        The column headers.
    rows : sequence of sequence
        The values. A string is text, never markup.
    digits : int, default=8
        Significant digits of the numbers shown.

    Examples
    --------
    >>> from twomeans.display import Table
    >>> Table("Losses", ["method", "loss"], [["2-means", 0.281753]], digits=3)
    Losses
    method    loss
    2-means  0.282
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    digits: int = 8

    def format_cells(self) -> list[list[str]]:
        """Format the values as they are shown.

        Returns
        -------
        list of list of str
            One list for each row.

        Examples
        --------
        >>> from twomeans.display import Table
        >>> Table("", ["x", "unique"], [[1 / 3, True]], digits=3).format_cells()
        [['0.333', 'yes']]
        """
        return [[format_cell(value, self.digits) for value in row] for row in self.rows]

    @property
    def numeric_columns(self) -> list[bool]:
        """Which columns hold no text, and so align to the right."""
        return [
            not any(isinstance(row[index], str) for row in self.rows)
            for index in range(len(self.columns))
        ]

    def __repr__(self) -> str:
        lines = [list(self.columns), *self.format_cells()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        align = [str.rjust if right else str.ljust for right in self.numeric_columns]
        body = (
            "  ".join(pad(text, w) for pad, text, w in zip(align, line, widths, strict=True))
            for line in lines
        )
        return "\n".join(line.rstrip() for line in (self.title, *body) if line.strip())

    def _repr_html_(self) -> str:
        sides = ["right" if right else "left" for right in self.numeric_columns]

        def format_row(tag: str, texts: Sequence[str]) -> str:
            cells = (
                f'<{tag} style="text-align:{side}">{escape(text)}</{tag}>'
                for side, text in zip(sides, texts, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        caption = f"<caption>{escape(self.title)}</caption>" if self.title else ""
        body = "".join(format_row("td", texts) for texts in self.format_cells())
        head = format_row("th", self.columns)
        return f"<table>{caption}<thead>{head}</thead><tbody>{body}</tbody></table>"

    def to_frame(self) -> pd.DataFrame:
        """Convert the table to a data frame, with the values unrounded.

        Returns
        -------
        pandas.DataFrame
            A header that is repeated is prefixed with the one before it, so that all are unique.

        Examples
        --------
        >>> from twomeans.display import Table
        >>> Table("", ["a", "error", "b", "error"], [[1, 0.1, 2, 0.2]]).to_frame()
           a  a error  b  b error
        0  1      0.1  2      0.2
        """
        rows = [[math.nan if value is None else value for value in row] for row in self.rows]
        return pd.DataFrame(rows, columns=_make_names_unique(self.columns))

    def format_csv(self) -> str:
        """Format the table as CSV.

        Returns
        -------
        str
            CSV in which floats keep every digit, and no text is a spreadsheet formula.

        Examples
        --------
        >>> from twomeans.display import Table
        >>> Table("", ["name", "x"], [["=A1", 0.25]]).format_csv()
        "name,x\\n'=A1,0.25\\n"
        """

        def format_field(value: object) -> str:
            if isinstance(value, str):
                return f"'{value}" if value.startswith(tuple("=+-@\t\r")) else value
            return (
                repr(float(value)) if isinstance(value, float) else format_cell(value, self.digits)
            )

        text = io.StringIO()
        lines = ([format_field(value) for value in row] for row in (self.columns, *self.rows))
        csv.writer(text, lineterminator="\n").writerows(lines)
        return text.getvalue()


class Tabular:
    """A result that shows as its ``table()``."""

    def table(self) -> Table:
        raise NotImplementedError

    def to_frame(self) -> pd.DataFrame:
        """Convert the result's table to a data frame.

        Returns
        -------
        pandas.DataFrame
            With unique column names, and the values unrounded.

        Examples
        --------
        >>> import twomeans as tm
        >>> tm.analyze(tm.Mixture(3)).to_frame().columns.is_unique
        True
        """
        return self.table().to_frame()

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()
