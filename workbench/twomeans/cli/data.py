"""The options, table input and result output that ``fit`` and ``diagnose`` share."""

import csv
import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
lazy from matplotlib.axes import Axes

from twomeans.cli.common import Json, Penalty, Trim, print_note, show_progress, to_json
from twomeans.output import check_writable, write_files
lazy from twomeans.cli.preprocessing import PreprocessedDataset
lazy from twomeans.plots.data_axes import SIZE
lazy from twomeans.plots.style import FORMATS, apply_style, create_figure, render_figure
lazy from twomeans.tables.dataset import read_dataset
lazy from twomeans.tables.example import FAULTY_ROW, LABEL, generate_example_csv
lazy from twomeans.tables.grid import ReadOptions
lazy from twomeans_numeric.core.validation import validate_choice, validate_integer
lazy from twomeans_numeric.fitting.fit import MAX_CLUSTERS

DECIMAL_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


@dataclass(frozen=True)
class Options:
    """The options of both commands."""

    file: Annotated[
        Path | None, Argument(metavar="FILE", help="A CSV, text or spreadsheet file.")
    ] = None
    example: Annotated[bool, Option("--example", help="Use a synthetic table instead of FILE.")] = (
        False
    )
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that contains the groups.")
    ] = None
    groups: Annotated[
        str | None,
        Option(metavar="A,B", help="Some of the label's values; other rows are left out."),
    ] = None
    columns: Annotated[
        str | None,
        Option(metavar="A,B", help="The measurements; by default, all numeric columns."),
    ] = None
    cluster_count: Annotated[
        int | None, Option("--k", "-k", help="The number of clusters; 2 by default.")
    ] = None
    penalty: Penalty = "means"
    trim: Trim = "0"
    standardize: Annotated[
        bool, Option("--standardize", help="Divide each column by its standard deviation.")
    ] = False
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Output directory; NAME-twomeans for NAME.csv.")
    ] = None
    plot_format: Annotated[str, Option("--format", help="Plot format: png, svg or pdf.")] = "png"
    json: Json = False
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The sheet, if several contain numbers.")
    ] = None
    separator: Annotated[
        str | None, Option(help="comma, semicolon, tab, space or a character; inferred by default.")
    ] = None
    decimal: Annotated[
        str | None, Option(help="Decimal mark, point or comma; inferred by default.")
    ] = None
    header_line: Annotated[
        int | None, Option(help="Line of the column names, or 0 for none; inferred by default.")
    ] = None
    summary_lines: Annotated[
        str | None,
        Option(metavar="N,M", help="Lines of totals or means, or 0 for none; inferred by default."),
    ] = None
    quotes: Annotated[
        bool | None,
        Option("--quotes/--no-quotes", help="Whether quotation marks enclose cells or are text."),
    ] = None
    encoding: Annotated[str, Option(help="Text encoding, such as cp1252 or utf-16.")] = "utf-8"


def add_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Expose the fields of `Options` to Typer instead of the first parameter of `command`."""
    shared_parameters = inspect.signature(Options).parameters
    own_parameters = list(inspect.signature(command).parameters.values())[1:]

    @wraps(command)
    def run_command(**values: Any) -> None:
        command(Options(**{name: values.pop(name) for name in shared_parameters}), **values)

    parameters = [*shared_parameters.values(), *own_parameters]
    vars(run_command)["__signature__"] = inspect.Signature(parameters)
    return run_command


def split_names(text: str | None) -> list[str] | None:
    """Parse `text` as a CSV line, so that a name with a comma can be quoted."""
    return (
        None if text is None else next(csv.reader([text.replace("\n", " ")], skipinitialspace=True))
    )


def parse_read_options(options: Options) -> ReadOptions:
    """Validate the options that control the reader, and convert them from text."""
    if options.decimal not in (None, *DECIMAL_MARKS):
        raise ValueError(f"--decimal must be point or comma; got {options.decimal!r}")
    if options.cluster_count is not None:
        validate_integer("--k", options.cluster_count, 1, MAX_CLUSTERS)
    lines = split_names(options.summary_lines) or []
    return ReadOptions(
        columns=split_names(options.columns),
        label=(options.label or LABEL) if options.example else options.label,
        groups=split_names(options.groups),
        sheet=options.sheet,
        separator=options.separator,
        mark=DECIMAL_MARKS.get(options.decimal or ""),
        header_line=options.header_line,
        summary_lines=[validate_integer("--summary-lines", x, 0, 10**9) for x in lines] or None,
        quotes=options.quotes,
        encoding=options.encoding,
        cluster_count=options.cluster_count,
    )


def load_dataset(options: Options, outputs: Iterable[str]) -> tuple[PreprocessedDataset, Path]:
    """Return the table, and an output directory in which the files `outputs` can be written."""
    path, read_options = options.file, parse_read_options(options)
    if (path is None) != options.example:
        raise ValueError("give either a FILE or --example, which uses a synthetic table")
    output_directory = options.out or Path(f"{'example' if path is None else path.stem}-twomeans")
    check_writable(output_directory, outputs)
    if path is None:
        [path] = write_files(output_directory, {"example.csv": generate_example_csv()})
        print_note(f"Wrote the example to {path}. The length in row {FAULTY_ROW} is mistyped.")
    with show_progress(f"Reading {path.name}"):
        dataset = PreprocessedDataset(read_dataset(path, read_options), options.standardize)
    for note in dataset.notes:
        print_note(note)
    return dataset, output_directory


def validate_plot_format(file_format: str) -> str:
    """Validate the value of --format, and return it in lower case."""
    return validate_choice("--format", file_format.lower(), FORMATS)


def render_plot(draw: Callable[[Axes], object], file_format: str) -> bytes:
    """Render a figure whose axes `draw` fills."""
    with apply_style(), warnings.catch_warnings():
        # Characters of a column name that the font lacks are drawn as boxes.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = create_figure()
        figure.set_size_inches(SIZE)
        draw(figure.add_subplot())
        return render_figure(figure, file_format)


def write_results(
    output_directory: Path,
    files: Mapping[str, str | bytes],
    tables: Iterable[object],
    summary: Mapping[str, object] | None,
) -> None:
    """Write `files`, then print `summary` as JSON or, if it is None, print `tables`."""
    paths = write_files(output_directory, files)
    if summary is None:
        print(*tables, sep="\n\n")
        print_note(f"\nWrote {', '.join(files)} in {output_directory}")
    else:
        print(to_json({**summary, "files": list(map(str, paths))}))
