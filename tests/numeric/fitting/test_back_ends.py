"""Everything that the printer can emit, in every back end, against SymPy's own evaluation."""

from types import ModuleType

import numpy as np
import pytest
import sympy as sp

from twomeans_derive.codegen import printer
from twomeans_derive.codegen.description import Function, Module
from twomeans_numeric.core.multiprecision import (
    convert_to_mpf,
    get_mpfr_precision,
    get_mpmath_precision,
)
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.fitting.compiled_penalty import compile_generated_penalty

x = sp.Symbol("x", positive=True)
POINTS = [0.125, 0.75, 5.5]
# Functions that SymPy lacks. A function that is missing here too fails, and is not skipped.
DEFINITIONS = {
    "expm1": sp.Lambda(x, sp.exp(x) - 1),
    "log1p": sp.Lambda(x, sp.log(1 + x)),
    "expit": sp.Lambda(x, 1 / (1 + sp.exp(-x))),
    "logaddexp": sp.Lambda((x, y := sp.Symbol("y")), sp.log(sp.exp(x) + sp.exp(y))),
}


def build_call(name):
    """A call of the function that prints as ``name``, and the same in SymPy's own functions."""
    sympy_name = {printed: own for own, printed in printer._RENAMED.items()}.get(name, name)
    definition = DEFINITIONS.get(name) or getattr(sp, sympy_name)
    arguments = (x, 2 * x)[: min(definition.nargs)]
    return sp.Function(sympy_name)(*arguments), definition(*arguments)


# The printer's methods other than the one for calls, by the type that each prints.
SYNTAX = {
    "Abs": sp.Abs(x - 1),
    "Mul": sp.sqrt(2) * sp.pi * x / 3,
    "Pow": sp.sqrt(x) + 1 / sp.sqrt(x + 1) + x ** sp.Rational(2, 3) + x**-2 + 2**-x,
    "Integer": (10**40 + 1) * x,
    "Rational": x + sp.Rational(1, 3),
    "Piecewise": sp.Piecewise((x**2, x < sp.S.Half), (1, x <= 1), (x, True)),
    "Pi": sp.pi,
    "Exp1": sp.E + x,
    "Infinity": sp.Piecewise((x, x < 9), (sp.oo, True)),
    "NegativeInfinity": sp.Piecewise((x, x < 9), (-sp.oo, True)),
    "NaN": sp.Piecewise((x, x < 9), (sp.nan, True)),
}
CASES = {name: build_call(name) for name in sorted(printer._NUMPY | printer._SPECIAL)} | {
    name: (expression, expression) for name, expression in SYNTAX.items()
}
# A penalty's module has three functions, so one compilation serves three cases.
FUNCTION_NAMES = ("compute_value", "compute_slope", "compute_curvature")
BATCHES = [list(CASES)[start : start + 3] for start in range(0, len(CASES), 3)]


def generate_module(batch):
    functions = [
        Function(function_name, name, CASES[name][0], (x,))
        for function_name, name in zip(FUNCTION_NAMES, batch * 3, strict=False)
    ]
    module = ModuleType("generated")
    exec(printer.format_module(Module("Test cases.", functions)), vars(module))
    return module


def evaluate_reference(name):
    return [CASES[name][1].subs(x, sp.Rational(point)).evalf(50) for point in POINTS]


def test_cases_cover_every_printer_method():
    methods = {name for name in vars(printer._Printer) if name.startswith("_print_")}
    assert methods == {f"_print_{name}" for name in [*SYNTAX, "Function"]}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    ("precision", "rtol"),
    [(FLOAT64, 1e-14), (get_mpfr_precision(40), 1e-37), (get_mpmath_precision(40), 1e-37)],
    ids=["numpy", "mpfr", "mpmath"],
)
def test_array_back_end_matches_sympy(name, precision, rtol):
    code = precision.bind_module(generate_module([name]))
    with precision.activate():
        values = convert_to_mpf(code.compute_value(precision.to_array(POINTS)))
    for actual, expected in zip(values, evaluate_reference(name), strict=True):
        assert abs(sp.Float(actual, 50) / expected - 1) < rtol


@pytest.mark.parametrize("batch", BATCHES, ids="-".join)
def test_numba_back_end_matches_sympy(batch, call_penalty):
    table = call_penalty(compile_generated_penalty(generate_module(batch), 0), POINTS, [])
    for name, actual in zip(batch, table, strict=False):
        np.testing.assert_allclose(actual, np.array(evaluate_reference(name), float), rtol=1e-14)
