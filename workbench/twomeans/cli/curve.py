"""``twomeans curve``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from twomeans.cli.common import (
    Digits,
    Dimension,
    Family,
    Json,
    Penalty,
    Sampling,
    Sigma,
    Trim,
    print_note,
    show_progress,
    split_numbers,
    to_json,
)
lazy from twomeans.comparison import Comparison, Setting, compare_methods
lazy from twomeans.output import check_writable, write_file
lazy from twomeans.plots.efficiency import draw_comparison
lazy from twomeans.plots.style import render_figure
lazy from twomeans.rules import parse_methods
lazy from twomeans_numeric.core import validation

MAX_POINTS = 10_000
_PLOT_FORMATS = ("png", "svg", "pdf")


def curve(
    delta: Annotated[
        str | None,
        Option(help="A list such as 1,2,3, or first:last:count [1:8:15; for a plot 1:8:71]."),
    ] = None,
    p: Dimension = "2",
    sigma: Sigma = "1",
    family: Family = "normal",
    penalty: Penalty = "means",
    trim: Trim = "0",
    sampling: Sampling = "mixture",
    methods: Annotated[
        str, Option(help="Built-ins, or margin(FORMULA). ARCE is that of the first.")
    ] = "2-means,fisher,logistic",
    pi1: Annotated[str, Option(metavar="NUMBER", help="Weight of the left group.")] = "0.5",
    digits: Digits = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Save as .csv, .json, .png, .svg or .pdf.")
    ] = None,
    csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    json: Json = False,
) -> None:
    """A-Loss and ARCE against Δ."""
    output_format = "json" if json else "csv" if csv else "table"
    if out is not None:
        output_format = validation.validate_choice(
            "the suffix of --out", out.suffix[1:].lower(), ("csv", "json", *_PLOT_FORMATS)
        )
        check_writable(out.parent, [out.name])
    deltas = _parse_deltas(
        delta if delta is not None else "1:8:71" if output_format in _PLOT_FORMATS else "1:8:15"
    )
    setting = Setting(validation.validate_dimension(p), sigma, family, penalty, trim, sampling, pi1)
    precision, rules = validation.validate_digits(digits), parse_methods(methods)
    with show_progress("Computing") as update:
        comparison = compare_methods(setting, deltas, precision, update, rules)
    for reason in comparison.reasons:
        print_note(f"Left empty: {reason}.")
    content = _render_output(comparison, output_format)
    if out is None:
        print(content, end="")
    else:
        write_file(out, content)
        print(f"Wrote {out}.")


def _parse_deltas(text: str) -> list[str]:
    if ":" not in text:
        return split_numbers(text)
    if text.count(":") != 2:
        raise ValueError(
            f"--delta takes a list, or first:last:count; got {validation.format_value(text)}"
        )
    *ends, count = text.split(":")
    first, last = (validation.validate_positive("delta", end) for end in ends)
    steps = validation.validate_integer("the count in --delta", count, 2, MAX_POINTS) - 1
    grid = (first + (last - first) * step / steps for step in range(steps + 1))
    # As a decimal where that is exact.
    return [
        f"{float(x):g}" if validation.parse_fraction("delta", f"{float(x):g}") == x else str(x)
        for x in grid
    ]


def _render_output(comparison: Comparison, output_format: str) -> str | bytes:
    if output_format == "json":
        record = vars(comparison.setting) | comparison.columns | {"reasons": comparison.reasons}
        return to_json(record, comparison.digits) + "\n"
    if output_format not in _PLOT_FORMATS:
        return comparison.format_csv() if output_format == "csv" else f"{comparison}\n"
    return render_figure(draw_comparison(comparison), output_format)
