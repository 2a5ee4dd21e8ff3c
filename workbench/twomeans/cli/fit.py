"""``twomeans fit``."""

from typing import Annotated

from typer import Option

from twomeans.cli import data
from twomeans.cli.common import Seed, print_note, show_progress, to_json
lazy from twomeans.cli.fit_report import FitReport
lazy from twomeans.page import render_page
lazy from twomeans.resolve import resolve_penalty
lazy from twomeans_numeric.core.validation import (
    validate_choice,
    validate_integer,
    validate_proportion,
)
lazy from twomeans_numeric.fitting.covariance import NoCovarianceError
lazy from twomeans_numeric.fitting.criterion import parse_trim
lazy from twomeans_numeric.fitting.problem import FitProblem
lazy from twomeans_numeric.fitting.uncertainty import METHODS, Uncertainty, estimate_uncertainty


@data.add_table_options
def fit(
    options: data.Options,
    level: Annotated[
        str, Option(metavar="NUMBER", help="Confidence level of the intervals.")
    ] = "0.95",
    covariance_method: Annotated[
        str, Option(help="auto, sandwich or bootstrap: the source of the standard errors.")
    ] = "auto",
    seed: Seed = 0,
) -> None:
    """Find clusters in a table, with confidence intervals for their centres."""
    plot_format = data.validate_plot_format(options.plot_format)
    penalty, trim = resolve_penalty(options.penalty), parse_trim("--trim", options.trim)
    seed, plot_name = validate_integer("--seed", seed, 0, 2**128), f"fit.{plot_format}"
    confidence = float(validate_proportion("--level", level))
    method = validate_choice("--covariance-method", covariance_method, METHODS)
    outputs = ["fit.csv", "centers.csv", "fit.json", plot_name, "fit.html"]
    table, output_directory = data.load_dataset(options, outputs)
    with show_progress("Fitting"):
        problem = FitProblem(table.values, penalty, trim)
        result = problem.fit_centers(options.cluster_count or 2, seed)
        uncertainty: Uncertainty | str
        try:
            uncertainty = estimate_uncertainty(problem, result, method, seed=seed)
        except NoCovarianceError as error:
            uncertainty = str(error).removeprefix("X gives no standard errors: ")
        report = FitReport(table, problem, result, uncertainty, confidence, seed)
    for note in report.notes:
        print_note(note)

    with show_progress("Writing"):
        summary, draw = report.build_summary(), report.build_figure().draw
        plot = data.render_plot(draw, plot_format)
        image = data.render_plot(draw, "png") if plot_format == "pdf" else plot
        title = f"Clusters of {'the example' if options.file is None else options.file.name}"
        contents: list[str | bytes] = [
            report.format_rows_csv(),
            report.tabulate_intervals().format_csv(),
            to_json(summary) + "\n",
            plot,
            render_page(title, report.build_blocks(image)),
        ]
    files = dict(zip(outputs, contents, strict=True))
    data.write_results(
        output_directory, files, report.build_tables(), summary if options.json else None
    )
