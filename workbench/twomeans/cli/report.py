"""``twomeans report``."""

import signal
import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from twomeans.cli.common import Dimension, Family, Penalty, Sampling, Seed, Sigma, Trim, print_note
lazy from twomeans.comparison import Setting
lazy from twomeans.paper.report.pipeline import HTML_NAME, write_report
lazy from twomeans_numeric.core import validation


def report(
    out: Annotated[Path, Option(metavar="DIR", help="The output directory.")] = Path("report"),
    penalty: Penalty = "means",
    family: Family = "normal",
    trim: Trim = "0",
    p: Dimension = "2",
    sigma: Sigma = "1",
    sampling: Sampling = "mixture",
    seed: Seed = 0,
) -> None:
    """Derive, generate, verify and audit, and write one HTML page, LaTeX, figures and CSV.

    Any model option adds a section on that model. Exits with 1 if a check of the code fails.
    """
    start = time.monotonic()

    def report_stage(stage: str) -> None:
        print_note(f"[{time.monotonic() - start:3.0f} s] {stage}")

    setting = Setting(validation.validate_dimension(p), sigma, family, penalty, trim, sampling)
    seed = validation.validate_integer("seed", seed, 0, 2**128)
    # The default action would exit without terminating the worker process.
    previous_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        passed = write_report(out, setting, seed, report_stage)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    print(f"Wrote {out / HTML_NAME}.")
    if not passed:
        print_note("A check of the generated code failed; see the report's section on accuracy.")
        raise Exit(1)
