"""A report as data, and its two renderings. Every string in it is text, never markup."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from latex2mathml.converter import convert
from markupsafe import Markup

from twomeans.display import Table
from twomeans_derive import typeset
from twomeans_derive.derivation import Derivation


@dataclass(frozen=True)
class FigureBlock:
    """A figure that is saved as figures/<name> in each format."""

    name: str
    caption: str


@dataclass(frozen=True)
class CollapsedBlock:
    """Blocks that the HTML page shows collapsed."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class BadgeList:
    """A list. Each item has a badge, a lead in bold, and a text."""

    title: str
    items: Sequence[tuple[str, str, str]]


type Block = str | Table | FigureBlock | CollapsedBlock | BadgeList | Derivation


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass
class Document:
    title: str
    subtitle: str
    sections: list[Section] = field(default_factory=list)
    # Figures, data and code that are written beside the report.
    files: dict[str, str | bytes] = field(default_factory=dict)

    def render_html(self) -> str:
        def encode_figure(name: str) -> str:
            content = self.files[f"figures/{name}.svg"]
            content = content.encode() if isinstance(content, str) else content
            return f"data:image/svg+xml;base64,{base64.b64encode(content).decode()}"

        environment = _create_environment(autoescape=True)
        environment.filters |= {
            "data_url": encode_figure,
            "mathml": lambda latex: Markup(convert(latex, display="block")),
            "inline_mathml": _convert_inline,
            "prose": _format_prose,
        }
        return environment.get_template("report.html.jinja").render(report=self)

    def render_latex(self) -> str:
        environment = _create_environment(
            block_start_string="<%", block_end_string="%>",
            variable_start_string="<<", variable_end_string=">>",
            comment_start_string="<#", comment_end_string="#>",
        )  # fmt: skip
        environment.filters |= {"text": typeset.escape_latex, "column_spec": _format_column_spec}
        template = environment.get_template("report.tex.jinja")
        return template.render(report=self, preamble=typeset.PREAMBLE)


@cache
def _convert_inline(latex: str) -> Markup:
    return Markup(convert(latex))


def _format_prose(text: str) -> Markup:
    """A derivation's sentence, escaped, with its symbols set as in the formulas."""
    runs = typeset.split_prose(text)
    return Markup().join(_convert_inline(run) if is_math else run for run, is_math in runs)


def _create_environment(**options: Any) -> Environment:
    loader = PackageLoader("twomeans")
    environment = Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, **options
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment


def _format_column_spec(table: Table) -> str:
    """LaTeX's column specification. In a wide table, the columns wrap and divide the line width."""
    columns = list(zip(table.columns, *table.format_cells(), strict=True))
    lengths = [max(map(len, column)) for column in columns]
    if sum(lengths) + 3 * len(lengths) < 100:
        return "".join("r" if right else "l" for right in table.numeric_columns)
    word_lengths = [
        max(len(word) for text in column for word in f"{text} .".split()) for column in columns
    ]
    widths = [
        max(word + 2, min(length, 60) * 0.7)
        for word, length in zip(word_lengths, lengths, strict=True)
    ]
    template = r">{{\raggedright\arraybackslash}}p{{\dimexpr{:.3f}\linewidth-2\tabcolsep}}"
    return "".join(template.format(0.995 * size / sum(widths)) for size in widths)
