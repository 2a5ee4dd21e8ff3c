"""``twomeans diagnose``."""

import math
from collections.abc import Callable
from typing import Annotated

from typer import Option
lazy import numpy as np
lazy from matplotlib.axes import Axes

from twomeans.cli import data
from twomeans.cli.common import print_note, show_progress, to_json
from twomeans.output import write_files
lazy from twomeans import diagnosis
lazy from twomeans.cli.diagnosis_report import CAPTIONS, DiagnosisReport
lazy from twomeans.cli.fit_report import FitReport
lazy from twomeans.cli.preprocessing import PreprocessedDataset
lazy from twomeans.page import render_page
lazy from twomeans.resolve import resolve_penalty
lazy from twomeans.tables.dataset import find_name_index
lazy from twomeans_numeric.core.types import FloatArray
lazy from twomeans_numeric.core.validation import (
    validate_choice,
    validate_float_array,
    validate_integer,
    validate_proportion,
)
lazy from twomeans_numeric.diagnostics.limits import MAX_SHIFTS
lazy from twomeans_numeric.fitting.covariance import NoCovarianceError
lazy from twomeans_numeric.fitting.criterion import parse_trim
lazy from twomeans_numeric.fitting.fit import MAX_CLUSTERS
lazy from twomeans_numeric.fitting.problem import FitProblem
lazy from twomeans_numeric.fitting.uncertainty import estimate_uncertainty

CURVE_PLOTS = ("diagnostic", "hair", "replacement")
SUMMARY_FILES = ("diagnosis-centers.csv", "diagnosis.json", "diagnosis.html")
_FIT_SETTINGS = ("version", "k", "penalty", "trim", "standardized", "level", "covariance_method")
_FIT_RESULTS = ("centers", "standard_errors", "intervals", "error_rate_interval")


@data.add_table_options
def diagnose(
    options: data.Options,
    rank_by: Annotated[
        str, Option(help="influence (what is wrong now) or shift (what a shift would do).")
    ] = "influence",
    change: Annotated[
        str,
        Option(metavar="NUMBER", help="Find the fewest rows that move the error rate this much."),
    ] = "0.05",
    curves: Annotated[
        str | None,
        Option(metavar="N|all", help="How many leading rows get a curve; up to 20 if left out."),
    ] = None,
    group_size: Annotated[int, Option(help="How many rows are shifted together.")] = 1,
    direction: Annotated[
        str | None,
        Option(help="A column, or a number for each; between the centres if left out."),
    ] = None,
    shifts: Annotated[
        str | None,
        Option(metavar="LOW,HIGH[,COUNT]", help="The shifts; 201 over ±10 SD if left out."),
    ] = None,
    label_trim: Annotated[
        str, Option(metavar="NUMBER", help="Trimming of the robust fit.")
    ] = "0.1",
    top: Annotated[int, Option(min=1, help="How many of the leading rows to print.")] = 5,
) -> None:
    """Find the faulty rows of a table, and those that move the error rate of k-means."""
    kind, steps = data.validate_plot_format(options.plot_format), _parse_shifts(shifts)
    rank_by = validate_choice("--rank-by", rank_by, diagnosis.RANKINGS)
    min_change, curve_count = validate_proportion("--change", change), _parse_curve_count(curves)
    penalty, trim = resolve_penalty(options.penalty), parse_trim("--trim", options.trim)
    robust_trim = parse_trim("--label-trim", label_trim)
    cluster_count = validate_integer("--k", options.cluster_count or 2, 2, MAX_CLUSTERS)
    curve_files = ["curves.csv", *(f"{name}.{kind}" for name in CURVE_PLOTS)]
    outputs = ["rows.csv", f"distances.{kind}", *curve_files, *SUMMARY_FILES]
    table, output_directory = data.load_dataset(options, outputs)
    _check_cluster_count(cluster_count, table)
    with show_progress("Refitting") as update:
        result = diagnosis.diagnose(
            table.values,
            table.labels,
            n_clusters=cluster_count,
            rank_by=rank_by,
            shifts=steps,
            direction=_parse_direction(direction, table),
            group_size=group_size,
            penalty=options.penalty,
            trim=trim,
            label_trim=robust_trim,
            progress=update,
        )
        curve_count = result.leader_count if curve_count is None else curve_count
        report = DiagnosisReport(result, table, top, curve_count, min_change)
    with show_progress("Estimating intervals"):
        fit_report = _build_fit_report(
            table, FitProblem(table.values, penalty, trim), cluster_count
        )
    for note in report.list_notes():
        print_note(note)

    fit_summary = fit_report.build_summary()
    settings = {name: fit_summary[name] for name in _FIT_SETTINGS} | {
        "rank_by": rank_by,
        "label_trim": float(robust_trim),
        "group_size": group_size,
        "change": float(min_change),
        "curve_count": min(curve_count, len(result.subsets)),
        "shifts": (result.shifts[0].item(), result.shifts[-1].item(), len(result.shifts)),
    }
    summary = table.build_summary() | settings | report.build_summary()
    summary |= {name: fit_summary.get(name) for name in _FIT_RESULTS}
    with show_progress("Writing"):
        files: dict[str, str | bytes] = {"rows.csv": report.format_rows_csv()}
        if curve_count:
            files["curves.csv"] = report.format_curves_csv()
        images = {}
        for name, draw in _build_plotters(result, table, curve_count).items():
            files[f"{name}.{kind}"] = content = data.render_plot(draw, kind)
            if name in CAPTIONS:  # A browser cannot show a PDF as an image.
                images[name] = data.render_plot(draw, "png") if kind == "pdf" else content
        title = f"Diagnosis of {'the example' if options.file is None else options.file.name}"
        page = render_page(title, report.build_blocks(images, fit_report, settings))
        contents = fit_report.tabulate_intervals().format_csv(), to_json(summary) + "\n", page
        files.update(zip(SUMMARY_FILES, contents, strict=True))
    data.write_results(
        output_directory, files, report.build_sections(), summary if options.json else None
    )
    if not curve_count:  # Those of an earlier run would pass for this one's.
        write_files(output_directory, {}, superseded=curve_files)


def _check_cluster_count(cluster_count: int, table: PreprocessedDataset) -> None:
    if (group_count := len(table.dataset.groups)) not in (0, cluster_count):
        raise ValueError(
            f"--k must equal the number of groups in {table.dataset.label}; give --k {group_count}"
            + f", or choose {cluster_count} with --groups" * (cluster_count < group_count)
        )
    validate_integer("--k", cluster_count, 2, len(table.rows))


def _build_fit_report(
    table: PreprocessedDataset, problem: FitProblem, cluster_count: int
) -> FitReport:
    """What ``twomeans fit`` reports by default, for the diagnosed fit."""
    fit = problem.fit_centers(cluster_count, 0)
    try:
        return FitReport(table, problem, fit, estimate_uncertainty(problem, fit), 0.95, 0)
    except NoCovarianceError as error:
        reason = str(error).removeprefix("X gives no standard errors: ")
        return FitReport(table, problem, fit, reason, 0.95, 0)


def _build_plotters(
    result: diagnosis.Diagnosis, table: PreprocessedDataset, curve_count: int
) -> dict[str, Callable[[Axes], object]]:
    # One name must find the row both in a spreadsheet and in a data frame.
    locations = zip(table.rows.tolist(), table.lines.tolist(), strict=True)
    names = [f"{row} (line {line})" for row, line in locations]
    subset_names = names if result.subsets.shape[1] == 1 else table.rows.tolist()
    curve_plotters: tuple[Callable[[Axes], object], ...] = (
        lambda ax: result.plot(ax, names=subset_names, curve_count=curve_count),
        lambda ax: result.plot_hair(ax, names=subset_names, curve_count=curve_count),
        lambda ax: result.plot_replacement(ax, subset=int(result.ranking[0]), names=subset_names),
    )
    return {
        "distances": lambda ax: result.plot_distances(ax, names=names, row_numbers=table.rows),
        **(dict(zip(CURVE_PLOTS, curve_plotters, strict=True)) if curve_count else {}),
    }


def _parse_curve_count(text: str | None) -> int | None:
    if text is None:
        return None
    if text.lower() == "all":
        return 10**9
    if not text.isdecimal():
        raise ValueError(f"--curves must be a number of rows, 0 for none, or all; got {text!r}")
    return validate_integer("--curves", text, 0, 10**9)


def _parse_shifts(text: str | None) -> FloatArray | None:
    if text is None:
        return None
    parts = text.split(",")
    if len(parts) not in (2, 3):
        raise ValueError("--shifts must be LOW,HIGH or LOW,HIGH,COUNT, such as -5,5,101")
    low, high = validate_float_array("--shifts", parts[:2]).tolist()
    if not 0 < high - low < math.inf:
        raise ValueError(f"--shifts must run upwards; got {low:g} to {high:g}")
    count = validate_integer("the COUNT of --shifts", parts[2], 2, MAX_SHIFTS) if parts[2:] else 201
    return np.linspace(low, high, count)


def _parse_direction(text: str | None, table: PreprocessedDataset) -> FloatArray | None:
    """The direction in the space that is fitted, from one in the units of the file."""
    if text is None:
        return None
    parts = data.split_names(text) or [""]
    if len(parts) == 1:
        index = find_name_index(parts[0], table.columns, "--direction")
        return np.eye(1, len(table.columns), index).ravel()
    if len(parts) != len(table.columns):
        raise ValueError(f"--direction needs a number for each of {', '.join(table.columns)}")
    return validate_float_array("--direction", parts) / table.scales
