"""The disk cache of kernels: an entry is either the right machine code or a miss."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from twomeans_numeric.core.compilation import compile_kernel, compile_subroutine


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def select_method(penalty):
    if penalty is None:
        return 1
    return 2


def call_new_kernel(function, *arguments):
    """The result of a new dispatcher, as in a new process, and whether it came from the cache."""
    kernel = compile_kernel(function)
    return kernel(*arguments), bool(kernel.stats.cache_hits)


def test_each_signature_has_its_own_entry(cache_directory):
    for is_hit in (False, True):
        assert call_new_kernel(select_method, None) == (1, is_hit)
        assert call_new_kernel(select_method, 0.5) == (2, is_hit)
    # What a race on a shared index amounts to: one signature's code under the other's name.
    first, second = cache_directory.glob("*/*")
    first_content = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(first_content)
    assert call_new_kernel(select_method, None) == (1, False)
    assert call_new_kernel(select_method, 0.5) == (2, False)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:500] + bytes([content[500] ^ 1]) + content[501:],
    ],
    ids=["empty", "truncated", "bit flip"],
)
def test_corrupt_entry_is_a_miss_and_is_replaced(cache_directory, corrupt):
    call_new_kernel(select_method, None)
    [entry] = cache_directory.glob("*/*")
    entry.write_bytes(corrupt(entry.read_bytes()))
    assert call_new_kernel(select_method, None) == (1, False)
    assert call_new_kernel(select_method, None) == (1, True)


def test_failed_write_leaves_no_entry(cache_directory, monkeypatch):
    def raise_disk_full(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", raise_disk_full)
        assert call_new_kernel(select_method, 0.5) == (2, False)
    assert not list(cache_directory.glob("*/*"))
    assert call_new_kernel(select_method, None) == (1, False)
    assert call_new_kernel(select_method, 0.5) == (2, False)


def test_unwritable_directory_is_a_miss(cache_directory):
    cache_directory.touch()  # A file at its path stops even the superuser.
    assert [call_new_kernel(select_method, None) for _ in range(2)] == [(1, False)] * 2


def test_change_in_another_module_invalidates_caller():
    def call_version(expression, constant):
        callee = {"__name__": __name__, "CONSTANT": constant}
        exec(f"def compute_inner(x): return {expression}", callee)
        caller = {"__name__": __name__, "inner": compile_subroutine(callee["compute_inner"])}
        exec("def compute_outer(x): return inner(x)", caller)
        return call_new_kernel(caller["compute_outer"], 10)

    assert call_version("x + CONSTANT", 1) == (11, False)
    assert call_version("x + CONSTANT", 1) == (11, True)
    assert call_version("x - CONSTANT", 1) == (9, False)
    assert call_version("x - CONSTANT", 2) == (8, False)


@pytest.mark.skipif(sys.platform != "linux", reason="sets the cache directory as Linux does")
def test_concurrent_processes_share_user_cache_directory(tmp_path):
    program = """
import numpy as np
from twomeans_numeric.fitting import assignment
nearest = assignment.compute_distances(np.array([[3.0]]), np.array([[0.0], [5.0]]))[0]
print(nearest[0], len(assignment._fill_distances.stats.cache_hits))
"""
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "NUMBA_CACHE_DIR": ""}

    def start_process():
        command = [sys.executable, "-W", "error", "-c", program]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    outputs = [process.communicate()[0] for process in [start_process(), start_process()]]
    assert [output.split()[0] for output in outputs] == ["4.0", "4.0"]
    assert start_process().communicate()[0].split() == ["4.0", "1"]
    assert len(list(tmp_path.glob("twomeans/*/*"))) == 1
