import gc
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

# The workers of pytest-xdist inherit this; each has one core, where BLAS threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# SymPy allocates many short-lived objects, and each collection scans a heap that only grows.
gc.set_threshold(100_000)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Send the tests that share the audit to one worker, so that it is computed once."""
    for item in items:
        if "audit_run" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("audit"))


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """Reference values and data sets that are kept outside the project."""
    directory = ROOT.parent / "shared"
    if not directory.is_dir():
        pytest.skip("../shared is missing")
    return directory


@pytest.fixture
def cli(capsys):
    """Run a command in this process; the result has ``code``, ``out`` and ``err``."""
    from twomeans.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code or 0, out=out, err=err)

    return run
