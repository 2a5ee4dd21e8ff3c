"""Every public name has numpydoc with its parameters, its result, and an example that passes."""

import doctest
import inspect
import runpy
from pathlib import Path

import matplotlib as mpl
import pytest
from matplotlib import pyplot
from numpydoc.docscrape import NumpyDocString

BUILD_API = runpy.run_path(str(Path(__file__).parent.parent / "docs/build_api.py"))
TITLES = BUILD_API["list_public_objects"]()


def test_the_api_reference_is_current():
    stored = BUILD_API["OUTPUT_PATH"].read_text("utf-8")
    assert stored == BUILD_API["format_reference"](), "run python docs/build_api.py"


@pytest.mark.parametrize("item", TITLES, ids=TITLES.values())
def test_docstring_is_complete_and_its_example_passes(item, tmp_path, monkeypatch):
    mpl.use("agg")
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(item) or ""
    sections = NumpyDocString(text)
    if inspect.isfunction(item):
        documented = {n.strip("* ") for row in sections["Parameters"] for n in row.name.split(",")}
        signature = inspect.signature(item, annotation_format=inspect.Format.STRING)
        assert documented == set(signature.parameters) - {"self"}
        assert sections["Returns"] or signature.return_annotation == "None"
    assert sections["Examples"]
    example = doctest.DocTestParser().get_doctest(text, {}, item.__qualname__, None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    pyplot.close("all")
    assert outcome.attempted and not outcome.failed
