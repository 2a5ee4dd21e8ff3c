"""Derive, generate, verify and audit, and write the results as a report."""

import signal
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed

from twomeans.analysis import analyze
from twomeans.comparison import Setting
from twomeans.output import check_writable, write_files
from twomeans.paper.report.document import Document
lazy from twomeans import generation
lazy from twomeans.export import export_files
lazy from twomeans.paper.audit import audit
lazy from twomeans.paper.report import sections
lazy from twomeans.paper.report.certified import build_certified_results
lazy from twomeans.paper.report.methods import build_method_comparison
lazy from twomeans.paper.report.mixtures import build_general_mixtures
lazy from twomeans.verification import Verification, verify
lazy from twomeans_derive.codegen.package import build_generated_files

HTML_NAME, LATEX_NAME = "report.html", "report.tex"
TITLE = "How well does 2-means classify?"
SUBTITLE = (
    "C. Ruwet and G. Haesbroeck, “Classification performance resulting from a 2-means”, and "
    "C. Ruwet's slides on influential observations: derived, verified and audited by twomeans."
)


def _run_verifications(setting: Setting) -> list[Verification]:
    results = [verify(50, quick=True, n_jobs=1)]
    if (setting.penalty, setting.family, setting.trim) != ("means", "normal", "0"):
        results.append(
            verify(
                12,
                penalty=setting.penalty,
                family=setting.family,
                trim=str(setting.trim),
                quick=True,
                n_jobs=1,
            )
        )
    return results


@contextmanager
def _start_workers(*tasks: Callable[[], Any]) -> Iterator[Iterator[Any]]:
    """Run ``tasks`` in worker processes, which an error in the block terminates."""
    # Ctrl-C is the parent's to handle.
    parallel = Parallel(
        n_jobs=2,
        backend="loky",
        return_as="generator",
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
    )
    results = parallel(delayed(task)() for task in tasks)
    try:
        yield results
    except BrokenExecutor as error:
        raise ChildProcessError(
            "a worker process was terminated, for example for lack of memory; no report was written"
        ) from error
    finally:
        # joblib warns of the task that it cancels.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            results.close()


def write_report(
    directory: Path, setting: Setting, seed: int, report_stage: Callable[[str], None]
) -> bool:
    """Return whether every check passed. The report is written either way, and says so."""
    check_writable(directory, [HTML_NAME, LATEX_NAME])
    # Invalid options fail here, before the long computation.
    result = analyze(setting.build_model(3), setting.penalty, setting.trim, setting.sampling)
    with _start_workers(partial(audit, seed), partial(_run_verifications, setting)) as pending:
        report, model_sections = Document(TITLE, SUBTITLE), []
        report_stage("Deriving")
        derivations = [sections.build_derivations(), sections.build_extensions()]
        report_stage("Generating code")
        code = build_generated_files()
        stale_files = generation.list_stale_files(generation.find_package_directory(), code)
        report.files |= {f"generated/{name}": text for name, text in code.items()}
        superseded = ["generated/**/*.py"]
        if setting != Setting(trim="0", sigma="1"):
            report_stage("Analysing your model")
            model_sections.append(sections.build_custom_model(report, setting, result))
            package = export_files(setting.penalty, setting.family)
            report.files |= {f"chosen/{name}": text for name, text in package.items()}
            superseded.append("chosen/**/*.py")
        report_stage("Drawing and simulating")
        figures = [
            sections.build_efficiency(report),
            build_method_comparison(report),
            sections.build_influence_figures(report),
        ]
        certified, mixtures = build_certified_results(report), build_general_mixtures(report)
        report_stage("Verifying, and auditing the paper")
        audit_result, verifications = pending
    report_stage("Writing")
    report.sections += [
        sections.build_summary(audit_result, verifications, stale_files),
        *model_sections,
        *figures,
        certified,
        sections.build_audit(report, audit_result),
        mixtures,
        sections.build_accuracy(report, verifications, stale_files),
        *derivations,
    ]
    pages = {HTML_NAME: report.render_html(), LATEX_NAME: report.render_latex()}
    write_files(directory, pages | report.files, superseded=superseded)
    return not stale_files and all(verification.ok for verification in verifications)
