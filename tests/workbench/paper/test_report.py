import csv
import multiprocessing
import os
import re
import shutil
import subprocess
import time

import pytest

from twomeans.comparison import Setting
from twomeans.paper.report import pipeline
from twomeans.verification import verify


def test_report_is_complete_and_self_contained(cli, tmp_path, monkeypatch, audit_result):
    # The whole audit and the whole verification have tests of their own.
    monkeypatch.setattr(pipeline, "audit", lambda seed: audit_result)
    monkeypatch.setattr(
        pipeline, "_run_verifications", lambda setting: [verify(50, only="analyze: means, normal")]
    )
    out = tmp_path / "report"
    run = cli("report", "--out", out, "--penalty", "x^2 if x < 1 else 2*x - 1", "--p", 1)
    assert run.code == 0, run.err
    assert "Verifying" in run.err

    page = (out / "report.html").read_text("utf-8")
    assert not re.search(r'<script|<link|(src|href)="(?!#|data:)', page)
    assert "x &lt; 1" in page and "x < 1" not in page
    assert page.count("<math") > 100
    assert page.count("<img") == len(list(out.glob("figures/*.svg"))) >= 10
    # A command that the converter does not know would show as text.
    assert not re.search(r"<m[io][^>]*>\\[a-zA-Z]", page)
    for expected in (
        "3.011316344967840129460188",
        "Certified results",
        "What does not hold as printed",
    ):
        assert expected in page

    with (out / "data" / "curves.csv").open(encoding="utf-8") as file:
        losses = {row["delta"]: row["a_loss_2-means"] for row in csv.DictReader(file)}
    assert float(losses["3.0"]) == pytest.approx(0.28175366587731399, rel=1e-14)
    assert (out / "chosen" / "__init__.py").exists() and (out / "generated" / "curves.py").exists()

    if shutil.which("pdflatex"):
        built = subprocess.run(
            ["pdflatex", "-halt-on-error", "report"], cwd=out, capture_output=True
        )
        assert built.returncode == 0, built.stdout[-2000:]
        assert not re.search(r"\[U\+[0-9A-F]{4}\]", (out / "report.tex").read_text("utf-8"))


def test_a_chosen_model_is_verified_beside_the_built_ins(monkeypatch):
    monkeypatch.setattr(pipeline, "verify", lambda digits, **options: options.get("penalty"))
    assert pipeline._run_verifications(Setting(trim="0")) == [None]
    assert pipeline._run_verifications(Setting(penalty="medoids", trim="0")) == [None, "medoids"]


def test_death_of_a_worker_process_raises():
    with (
        pytest.raises(ChildProcessError, match="worker process was terminated"),
        pipeline._start_workers(lambda: os._exit(1)) as pending,
    ):
        next(pending)


def test_error_in_the_report_terminates_the_worker_processes():
    with pytest.raises(KeyboardInterrupt), pipeline._start_workers(lambda: time.sleep(600)):
        raise KeyboardInterrupt
    assert not multiprocessing.active_children()
