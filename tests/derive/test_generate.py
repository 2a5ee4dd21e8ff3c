import os
import shutil
import subprocess
import sys
from functools import cache

import pytest

import twomeans as tm
from twomeans import generation
from twomeans_derive.codegen.package import build_generated_files


def test_generated_code_is_current_under_another_hash_seed(root):
    command = [
        sys.executable,
        "-m",
        "twomeans",
        "generate",
        "--check",
        "--out",
        root / "generated/twomeans_generated",
    ]
    # The next test compares the files under this process's seed, so this one takes another.
    seed = "4711" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, check=True)


def test_check_finds_edited_missing_and_left_over_files(cli, tmp_path, root, monkeypatch):
    directory = shutil.copytree(
        root / "generated/twomeans_generated", tmp_path / "generated/package"
    )
    monkeypatch.setattr(generation, "find_package_directory", lambda: directory)
    # One derivation of the files serves all five commands.
    monkeypatch.setattr("twomeans.cli.generate.build_generated_files", cache(build_generated_files))
    curves = directory / "curves.py"
    shutil.copy(curves, directory / "old.py")
    curves.write_text(curves.read_text("utf-8").replace("p - 1", "p + 1"), "utf-8")
    (directory / "catalogue.py").unlink()
    checked = cli("generate", "--check")
    assert checked.code == 1
    assert ": catalogue.py, curves.py, old.py. " in checked.err

    assert "does not modify an installed package" in cli("generate").err
    (tmp_path / "pyproject.toml").touch()
    assert cli("generate").code == 0
    assert cli("generate", "--check").code == 0

    (directory / "notes.py").write_text("mine = 1")
    assert "did not write" in cli("generate").err
    assert (directory / "notes.py").exists()


@pytest.mark.parametrize(
    ("penalty", "family"), [("sqrt(1 + x^2)", "student(5)"), ("huber(1.5)", "1 - tanh(r/2)^2")]
)
def test_an_export_runs_without_twomeans(cli, tmp_path, penalty, family):
    options = ["--penalty", penalty, "--family", family, "--out", tmp_path / "mine"]
    assert cli("generate", *options).code == 0
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['twomeans', 'sympy', 'mpmath', 'gmpy2']));"
        "import mine;"
        "print(*mine.a_loss([2, 3], 3), mine.arce(3, versus='logistic'),"
        "      mine.analyze(3, pi1=0.4, trim=0.1).influence([1, 1]))"
    )
    run = subprocess.run(
        [sys.executable, "-W", "error", "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    pair = {"penalty": penalty, "family": family}
    expected = [
        *tm.a_loss([2, 3], 3, **pair),
        tm.arce(3, versus="logistic", **pair),
        tm.analyze(tm.Mixture(3, pi1=0.4, family=family), penalty, 0.1).influence([1, 1]),
    ]
    assert list(map(float, run.stdout.split())) == pytest.approx(expected, rel=1e-13), run.stderr
