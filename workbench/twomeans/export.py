"""A package for one method, penalty and family, which runs without twomeans."""

import ast
import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from jinja2 import Template

from twomeans.resolve import resolve_family, resolve_penalty
from twomeans.types import FormulaLike
from twomeans_numeric.core.formulas import Family, Penalty
from twomeans_numeric.models import TWO_MEANS, CustomMethod, Method, load_method, validate_method


def _format_arguments(formula: Penalty | Family, module: str) -> str:
    return f"{formula.name!r}, {module}, {formula.parameters!r}"


def _list_imported_files(root: Path, source: str) -> Iterator[Path]:
    """Yield the engine's files that ``source`` imports. Its lazy imports serve ``digits`` alone."""
    for node in ast.parse(source).body:
        if not isinstance(node, ast.ImportFrom) or node.is_lazy:
            continue
        package, *parts = str(node.module).split(".")
        path = root.joinpath(*parts)
        candidates = [path, *(path / alias.name for alias in node.names)] * (package == root.name)
        yield from (file for item in candidates if (file := item.with_suffix(".py")).is_file())


def _copy_engine(source: str) -> dict[str, str]:
    """Return the modules that ``source`` needs, with their imports made relative."""
    root = Path(str(files("twomeans_numeric")))
    copies: dict[str, str] = {}
    pending = list(_list_imported_files(root, source))
    while pending:
        path = pending.pop()
        name = f"numeric/{path.relative_to(root).as_posix()}"
        if name not in copies:
            text, dots = path.read_text("utf-8"), "." * (name.count("/") + 1)
            copies[name] = re.sub(r"from twomeans_(?=numeric|generated)", f"from {dots}", text)
            pending += [path.with_name("__init__.py"), *_list_imported_files(root, text)]
    return dict(sorted(copies.items()))


def _copy_theory() -> dict[str, str]:
    """Return the installed modules that hold for every penalty and family."""
    root = Path(str(files("twomeans_generated")))
    paths = sorted([*root.glob("*.py"), *root.glob("estimators/*.py")])
    return {
        f"generated/{path.relative_to(root).as_posix()}": path.read_text("utf-8")
        for path in paths
        if path.stem not in ("catalogue", "paper")
    }


def export_files(
    penalty: FormulaLike, family: FormulaLike, method: Method = TWO_MEANS
) -> dict[str, str]:
    """Return the generated code, a copy of the float64 engine, and four functions on top.

    ``method`` is the default of the functions for two spherical groups.
    """
    is_custom = isinstance(validate_method("method", method), CustomMethod)
    resolved_family, resolved_penalty = resolve_family(family, 1), resolve_penalty(penalty)
    template = (files("twomeans") / "templates" / "export.py.jinja").read_text("utf-8")
    entry = Template(template).render(
        family=_format_arguments(resolved_family, "_family"),
        penalty=_format_arguments(resolved_penalty, "_penalty"),
        method=ascii(str(method)),
        is_custom=is_custom,
    )
    return (
        {
            "__init__.py": entry,
            "generated/penalty.py": resolved_penalty.source,
            "generated/family.py": resolved_family.source,
        }
        | ({"generated/method.py": load_method(method).__source__} if is_custom else {})
        | _copy_theory()
        | _copy_engine(entry.replace("from .numeric", "from twomeans_numeric"))
    )
