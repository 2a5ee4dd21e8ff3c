"""A copy of the installed packages, into which tests inject faults."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import twomeans as tm
import twomeans_derive as derive
import twomeans_generated as generated
import twomeans_numeric as numeric


@dataclass
class VerifyOutput:
    misses: list[str]

    def has_miss(self, quantity, kind="derivation"):
        return any(f"): {quantity}" in miss and f"{kind} error" in miss for miss in self.misses)


class PackageCopy:
    def __init__(self, directory):
        self.directory = directory
        for module in (tm, derive, generated, numeric):
            target = directory.joinpath(*module.__name__.split("."))
            shutil.copytree(Path(module.__file__).parent, target, dirs_exist_ok=True)

    def edit_function(self, file, function, old, new):
        """Replace the first ``old`` in a function."""
        head, start, rest = (self.directory / file).read_text("utf-8").partition(f"def {function}(")
        assert old in rest.partition("\ndef ")[0]
        (self.directory / file).write_text(head + start + rest.replace(old, new, 1), "utf-8")

    def run_python(self, *arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=self.directory, capture_output=True, encoding="utf-8")

    def verify(self, only):
        process = self.run_python("-m", "twomeans", "verify", "--json", "--only", only)
        assert process.stdout, process.stderr
        result = json.loads(process.stdout)
        assert process.returncode == (0 if result["ok"] else 1)
        return VerifyOutput(result["misses"])


@pytest.fixture
def package_copy(tmp_path):
    return PackageCopy(tmp_path)
