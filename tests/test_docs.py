"""The examples of the manual run, and give the numbers that their comments state."""

import ast
import re
import shlex
from decimal import Decimal
from pathlib import Path

import matplotlib as mpl
import nbformat
import pytest
from matplotlib import pyplot
from nbclient import NotebookClient

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These take tens of seconds, and have tests of their own.
SLOW = ("twomeans report", "twomeans verify", "twomeans audit")
STATED_VALUE = r"# (-?\d+(?:\.\d+)?(?:e-?\d+)?)(?:[,:]|$)"


def run_python(block, namespace):
    lines = block.splitlines()
    for statement in ast.parse(block).body:
        stated = re.search(STATED_VALUE, lines[statement.end_lineno - 1])
        if stated and isinstance(statement, ast.Expr):
            value = eval(ast.unparse(statement), namespace)
            last_digit = 10.0 ** Decimal(stated[1]).as_tuple().exponent
            assert value == pytest.approx(float(stated[1]), abs=0.51 * last_digit)
        else:
            exec(ast.unparse(statement), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page, cli, tmp_path, monkeypatch):
    mpl.use("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    text, namespace = page.read_text("utf-8"), {}
    for language, block in re.findall(r"^```(python|sh)\n(.*?)^```", text, re.S | re.M):
        if language == "python":
            run_python(block, namespace)
            continue
        for line in block.replace("\\\n", " ").splitlines():
            if line.startswith("twomeans ") and not line.startswith(SLOW):
                run = cli(*shlex.split(line, comments=True)[1:])
                assert run.code == 0, (line, run.err)
    pyplot.close("all")
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_example_notebook_runs_and_displays_its_results(tmp_path):
    notebook = nbformat.read(ROOT / "docs/example.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.output_type == "stream"]
    media_types = [media_type for output in outputs for media_type in output.data]
    assert media_types.count("image/png") >= 2 and {"text/latex", "text/html"} <= {*media_types}
