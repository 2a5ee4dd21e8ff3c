"""Every file of ``generated``, as text."""

import pprint

from twomeans_derive import catalogue
from twomeans_derive.codegen.curves import describe_curves
from twomeans_derive.codegen.estimator import describe_estimator
from twomeans_derive.codegen.formula_modules import describe_family, describe_penalty
from twomeans_derive.codegen.kmeans import describe_kmeans
from twomeans_derive.codegen.measures import (
    describe_error_rate,
    describe_gaussian,
    describe_spherical,
)
from twomeans_derive.codegen.paper import describe_paper
from twomeans_derive.codegen.printer import HEADER, format_module
from twomeans_derive.estimators import get_definitions
from twomeans_derive.formulas.forms import FamilyForm, PenaltyForm


def _format_package(doc: str) -> str:
    return f'{HEADER}\n"""{doc}"""\n'


def build_theory_files() -> dict[str, str]:
    """Return the modules that the numeric package needs for any penalty and family."""
    definitions = get_definitions()
    modules = {
        "curves": describe_curves(),
        "error_rate": describe_error_rate(),
        "gaussian": describe_gaussian(),
        "spherical": describe_spherical(),
        "estimators/kmeans": describe_kmeans(),
    } | {f"estimators/{item.identifier}": describe_estimator(item) for item in definitions.values()}
    index = {name: item.identifier for name, item in definitions.items()}
    return {
        "__init__.py": _format_package("NumPy code, derived symbolically. It needs no SymPy."),
        "estimators/__init__.py": _format_package("The methods, one to a module.")
        + f"\n# The module of each method other than k-means.\nMODULES = {index!r}\n",
    } | {f"{name}.py": format_module(module) for name, module in modules.items()}


def build_generated_files() -> dict[str, str]:
    """Return the text of every generated file, by its path."""
    files = build_theory_files() | {"paper.py": format_module(describe_paper())}
    index = [
        _format_package("The built-ins: each one's formula, and its parameters' upper bounds.")
    ]
    for directory, entries in (
        ("penalties", catalogue.PENALTIES),
        ("families", catalogue.FAMILIES),
    ):
        files[f"{directory}/__init__.py"] = _format_package(
            f"The built-in {directory}, one to a module."
        )
        listing = pprint.pformat(entries, width=96, sort_dicts=False)[1:-1]
        kind = "dict[str, tuple[str, dict[str, int | str | None]]]"
        index.append(f"{directory.upper()}: {kind} = {{\n {listing},\n}}\n")
        for name, (text, parameters) in entries.items():
            module = (
                describe_penalty(PenaltyForm.read(text, parameters))
                if directory == "penalties"
                else describe_family(FamilyForm.read(text, parameters))
            )
            files[f"{directory}/{name.replace('-', '_')}.py"] = format_module(module)
    return files | {"catalogue.py": "\n".join(index)}
