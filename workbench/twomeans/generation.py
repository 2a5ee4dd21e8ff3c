"""Comparing the package ``twomeans_generated`` with what the derivations give, and updating it."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from twomeans.output import apply_changes
from twomeans_derive.codegen.printer import HEADER


def find_package_directory() -> Path:
    """Locate the package without importing it, which a stale file might prevent."""
    spec = find_spec("twomeans_generated")
    if spec is None or spec.origin is None:
        raise ValueError("the package twomeans_generated is missing; name a directory with --out")
    return Path(spec.origin).parent


def _read_modules(directory: Path) -> dict[str, bytes]:
    paths = directory.rglob("*.py")
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def list_stale_files(directory: Path, files: Mapping[str, str]) -> list[str]:
    """The names of the modules that are missing, different or left over."""
    actual = _read_modules(directory)
    expected = {name: text.encode() for name, text in files.items()}
    return sorted(name for name in actual | expected if actual.get(name) != expected.get(name))


def require_checkout() -> None:
    if not (find_package_directory().parents[1] / "pyproject.toml").is_file():
        raise ValueError(
            "twomeans is not running from a checkout, and does not modify an installed package; "
            "name a directory with --out, or install with pip install -e"
        )


def update_package(files: Mapping[str, str]) -> list[str]:
    """Update a checkout's package, whose modules are recognised by their header line."""
    directory = find_package_directory()
    actual, names = _read_modules(directory), list_stale_files(directory, files)
    for name in names:
        if name in actual and not actual[name].startswith(HEADER.encode()):
            raise ValueError(f"twomeans did not write {directory / name}; move it away")
    apply_changes(directory, [(n, files[n].encode() if n in files else None) for n in names])
    return names
