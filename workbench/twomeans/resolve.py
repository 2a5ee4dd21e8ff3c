"""From a penalty or family specification to generated code. Only a custom formula loads SymPy."""

import operator
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from importlib import import_module
from types import ModuleType
from typing import Literal, NamedTuple

from twomeans.types import FormulaLike
from twomeans_derive.errors import FormulaError
from twomeans_generated.catalogue import FAMILIES, PENALTIES
from twomeans_numeric.core import validation
from twomeans_numeric.core.formulas import Family, Penalty, compile_module
lazy from twomeans_derive.codegen.formula_modules import describe_family, describe_penalty
lazy from twomeans_derive.codegen.printer import format_module
lazy from twomeans_derive.formulas.forms import FamilyForm, PenaltyForm
lazy from twomeans_derive.formulas.parser import format_expression
lazy from twomeans_numeric.core.admissibility import check_family, check_penalty

# A built-in such as "huber(1.5)", or a formula as text or as a SymPy expression.
type _Kind = Literal["penalty", "family"]

_CATALOGUES = {"penalty": PENALTIES, "family": FAMILIES}
_PACKAGES = {"penalty": "twomeans_generated.penalties", "family": "twomeans_generated.families"}
_CALL_PATTERN = re.compile(r"\s*([A-Za-z][\w-]*)\s*(?:\(([^()]*)\))?\s*")
_MAX_CALL_LENGTH = 1000
_RELATIONS = {"below": operator.lt, "at most": operator.le}


class _BuiltIn(NamedTuple):
    name: str
    label: str
    parameters: dict[str, Fraction]


def _format_call(name: str, arguments: Mapping[str, object] | list[str]) -> str:
    return f"{name}({', '.join(arguments)})" if arguments else name


def _normalize_name(text: str) -> str:
    return text.lower().replace("_", "-")


def _parse_built_in(kind: _Kind, text: str) -> _BuiltIn | None:
    match = _CALL_PATTERN.fullmatch(text[:_MAX_CALL_LENGTH])
    name = _normalize_name(match[1]) if match else ""
    if not match or name not in _CATALOGUES[kind]:
        return None
    _, bounds = _CATALOGUES[kind][name]
    arguments = [argument.strip() for argument in match[2].split(",")] if match[2] else []
    if len(arguments) != len(bounds):
        raise ValueError(
            f"{kind} {validation.format_value(text)} must be written {_format_call(name, bounds)}"
        )
    literals = {
        parameter: re.sub(rf"^{parameter}\s*=\s*", "", argument)
        for parameter, argument in zip(bounds, arguments, strict=True)
    }
    parameters = {
        parameter: validation.validate_positive(f"{parameter} of the {kind} {name}", literal)
        for parameter, literal in literals.items()
    }
    for parameter, bound in bounds.items():
        if kind == "penalty" and not 1 <= parameters[parameter] * 10**40 <= 10**80:
            raise ValueError(
                f"{parameter} of the penalty {name} must lie between 1e-40 and 1e40; "
                f"got {literals[parameter]}"
            )
        if bound is None:
            continue
        relation, _, operand = (bound if isinstance(bound, str) else f"below {bound}").rpartition(
            " "
        )
        if not _RELATIONS[relation](parameters[parameter], parameters.get(operand, bound)):
            limit = f"{operand} = {literals[operand]}" if operand in literals else operand
            raise ValueError(
                f"{parameter} of the {kind} {name} must be {relation} {limit}; "
                f"got {literals[parameter]}"
            )
    return _BuiltIn(name, _format_call(name, arguments), parameters)


@contextmanager
def _add_error_context(kind: _Kind, spec: FormulaLike) -> Iterator[None]:
    try:
        yield
    except FormulaError as error:
        message = f"{kind} {validation.format_value(spec)} cannot be used: {error}"
        is_call = isinstance(spec, str) and _CALL_PATTERN.fullmatch(spec[:_MAX_CALL_LENGTH])
        if is_call and "unknown name" in message:
            calls = (_format_call(name, bounds) for name, (_, bounds) in _CATALOGUES[kind].items())
            message += f". The built-ins are {', '.join(calls)}"
        raise FormulaError(message) from None


def _convert_to_text(kind: _Kind, spec: FormulaLike) -> str:
    if isinstance(spec, str):
        return spec
    with _add_error_context(kind, spec):
        return format_expression(spec)


def _expand_built_in(kind: _Kind, spec: FormulaLike) -> str:
    """The formula of a built-in with its parameter values substituted; any other unchanged."""
    text = _convert_to_text(kind, spec)
    if (built_in := _parse_built_in(kind, text)) is None:
        return text
    formula, _ = _CATALOGUES[kind][built_in.name]
    for parameter, value in built_in.parameters.items():
        formula = re.sub(rf"\b{parameter}\b", f"({value})", formula)
    return formula


def parse_penalty(spec: FormulaLike) -> PenaltyForm:
    """The penalty as a SymPy formula."""
    with _add_error_context("penalty", spec):
        return PenaltyForm.read(_expand_built_in("penalty", spec))


def parse_family(spec: FormulaLike) -> FamilyForm:
    """The generator as a SymPy formula."""
    with _add_error_context("family", spec):
        return FamilyForm.read(_expand_built_in("family", spec))


@lru_cache(maxsize=128)
def _load_module(kind: _Kind, text: str) -> tuple[str, ModuleType, tuple[Fraction, ...]]:
    """The label, the generated module and the parameter values."""
    if built_in := _parse_built_in(kind, text):
        module = import_module(f"{_PACKAGES[kind]}.{built_in.name.replace('-', '_')}")
        return built_in.label, module, tuple(built_in.parameters.values())
    with _add_error_context(kind, text):
        source = format_module(
            describe_penalty(PenaltyForm.read(text))
            if kind == "penalty"
            else describe_family(FamilyForm.read(text))
        )
    module = compile_module(f"twomeans_user_{kind}", source)
    if kind == "penalty":
        check_penalty(Penalty(text.strip(), module))
    return " ".join(text.split()), module, ()


def resolve_penalty(spec: FormulaLike) -> Penalty:
    """A built-in such as ``"huber(1.5)"``, or a formula in x as text or a SymPy expression."""
    return Penalty(*_load_module("penalty", _convert_to_text("penalty", spec)))


def resolve_penalty_template(spec: FormulaLike) -> Penalty | None:
    """The built-in with one parameter that ``spec`` names without a value, at the value 1."""
    name = _normalize_name(spec.strip()) if isinstance(spec, str) else ""
    if name not in PENALTIES or len(PENALTIES[name][1]) != 1:
        return None
    return replace(resolve_penalty(f"{name}(1)"), name=name)


def format_penalty_signature(spec: FormulaLike) -> str:
    """A built-in with its parameters' names, such as ``"huber(k)"``; a formula's own name."""
    if built_in := _parse_built_in("penalty", _convert_to_text("penalty", spec)):
        return _format_call(built_in.name, built_in.parameters)
    return resolve_penalty(spec).name


def resolve_family(spec: FormulaLike, p: int | None = None) -> Family:
    """A built-in such as ``"student(4)"``, or a formula in r, checked in dimension ``p``."""
    family = Family(*_load_module("family", _convert_to_text("family", spec)))
    if p is not None and family.is_custom:
        check_family(family, p)
    return family
