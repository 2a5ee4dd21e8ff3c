import csv
import io
import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import matplotlib as mpl
import pytest
import typer.core

import twomeans as tm
from twomeans.cli import main


def test_curve_writes_each_format(cli, tmp_path):
    expected = tm.arce([1, 2, 3], 3, "logistic").tolist()
    options = ["curve", "--delta", "1:3:3", "--p", 3]
    rows = csv.DictReader(io.StringIO(cli(*options, "--csv").out))
    assert [float(row["arce_logistic"]) for row in rows] == pytest.approx(expected, rel=1e-14)
    assert json.loads(cli(*options, "--json").out)["arce_logistic"] == pytest.approx(expected)
    assert f"{expected[0]:.8g}" in cli(*options).out
    for suffix, start in {
        "csv": b"delta",
        "png": b"\x89PNG",
        "pdf": b"%PDF",
        "svg": b"<?xml",
    }.items():
        assert cli(*options, "--out", tmp_path / f"c.{suffix}").code == 0
        assert (tmp_path / f"c.{suffix}").read_bytes().startswith(start)


def test_curve_prints_the_requested_digits(cli):
    assert "0.28175366587731399154600957024244" in cli("curve", "--delta", 3, "--digits", 32).out


def test_curve_omits_undefined_values_with_a_reason(cli):
    run = cli("curve", "--family", "student(3)", "--delta", "3", "--json")
    result = json.loads(run.out)
    assert result["arce_fisher"] == [None] and result["arce_logistic"][0] > 0
    assert "moment of order 4" in result["reasons"][0] and "moment of order 4" in run.err


def test_analyze_prints_results_and_reasons(cli):
    options = ["analyze", "--delta", 4, "--p", 1, "--pi1", 0.4, "--trim", 0.1, "--at", 1.25]
    result = json.loads(cli(*options, "--matrices", "--json").out)
    assert result["influence"] == pytest.approx([-0.0141032], abs=1e-7)
    assert result["a_loss"] is None and "not 1/2" in result["reasons"]["a_loss"]
    assert len(result["matrix"]) == 2
    assert "gross-error sensitivity" in cli(*options).out
    groups = ["--mean", -3, "--mean", 0, "--mean", 4, "--weights", "0.3,0.3,0.4"]
    assert "0.03635728" in cli("analyze", *groups, "--at", 1.25).out


def test_version_option_prints_the_version(cli):
    run = cli("--version")
    assert (run.code, run.out) == (0, f"twomeans {tm.__version__}\n")


def test_formula_is_not_expanded_as_a_glob_on_windows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.xlsx").touch()
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["twomeans", "curve", "--penalty", "x*x", "--json"])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert json.loads(capsys.readouterr().out)["penalty"] == "x*x"


def test_usetex_in_the_users_rc_does_not_change_a_figure(cli, tmp_path):
    for name, usetex in (("plain.svg", False), ("usetex.svg", True)):
        with mpl.rc_context({"text.usetex": usetex}):
            assert cli("curve", "--delta", "2,3", "--out", tmp_path / name).code == 0
    assert (tmp_path / "usetex.svg").read_bytes() == (tmp_path / "plain.svg").read_bytes()


def test_output_is_utf_8_in_any_locale():
    command = [sys.executable, "-m", "twomeans", "analyze"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "Δ = 3" in printed.decode()


def test_derive_lists_and_prints_derivations(cli):
    assert "proposition-3" in cli("derive").out
    assert "Compared with Proposition 4" in cli("derive", "proposition-4").out
    assert json.loads(cli("derive", "fisher", "--json").out)["steps"][0]["latex"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is missing")
def test_the_latex_of_a_users_formula_compiles(cli, tmp_path):
    source = cli(
        "derive", "--latex", "--penalty", "x^2 if x < 1 else 2*x - 1", "--family", "1/cosh(r)"
    )
    (tmp_path / "all.tex").write_text(source.out, "utf-8")
    run = subprocess.run(["pdflatex", "-halt-on-error", "all"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stdout[-2000:]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["curve", "--delta", "0"], "delta must be positive"),
        (["curve", "--delta", "nan"], "delta must be a finite number"),
        (["curve", "--delta", "1:2:99999999"], "count in --delta"),
        (["curve", "--p", "1.5"], "p must be an integer"),
        (["curve", "--out", "c.xlsx"], "suffix of --out"),
        (["curve", "--family", "student(2)", "--out", "c.csv"], "moment of order 2"),
        (["analyze", "--pi1", "1"], "pi1 must lie strictly"),
        (["curve", "--delta", "1:5"], "first:last:count"),
        (["analyze", "--at", "1,2,3"], "--at needs 2 coordinates"),
        (["analyze", "--mean", "1", "--delta", "2"], "omit --delta"),
        (["derive", "lemma"], "name must be one of"),
        (["generate", "--penalty", "medoids"], "need --out"),
        (["generate", "--penalty", "-x", "--out", "package"], "must not decrease"),
        (["report", "--penalty", "x.real"], "not allowed"),
        (["report", "--family", "student(2)"], "moment of order 2"),
        (["report", "--out", "file/report"], "cannot write in"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    run = cli(*arguments)
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_built_in_results_do_not_import_sympy():
    program = (
        "import sys; from twomeans.cli import app\n"
        "for command in ('curve', 'analyze'): app([command], standalone_mode=False)\n"
        "sys.exit('sympy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
