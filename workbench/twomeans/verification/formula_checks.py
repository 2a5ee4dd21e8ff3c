"""Checks of generated penalties and generators against their formulas."""

from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType

import numpy as np
import sympy as sp

from twomeans.resolve import parse_family, parse_penalty, resolve_family, resolve_penalty
from twomeans.types import FormulaLike
from twomeans.verification.comparison import Check, Comparison, create_context
from twomeans.verification.formula import Formula
from twomeans_derive.formulas import forms
from twomeans_numeric.core.formulas import ParametrizedFormula
from twomeans_numeric.core.multiprecision import get_mpmath_precision
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import Number

# Limits are evaluated this many decades from 1. A logarithmic factor then moves an order by 1/921.
_DECADES = 400


def build_penalty_formula(spec: FormulaLike) -> Formula:
    return Formula(parse_penalty(spec).formula, forms.x)


def build_generator_formula(spec: FormulaLike, p: int) -> Formula:
    return Formula(parse_family(spec).formula.subs(forms.p, sp.Integer(p)), forms.r)


def evaluate_in_both_precisions(
    module: ModuleType, digits: int, name: str, *arguments: Number
) -> list[Number]:
    """A generated function's result in float64, and from the same source on mpmath numbers."""
    results = []
    for precision in (FLOAT64, get_mpmath_precision(digits + 40)):
        with precision.activate():
            function = getattr(precision.bind_module(module), name)
            results.append(function(*(precision.to_array(value)[()] for value in arguments)))
    return results


def _bind_generated_code(
    definition: ParametrizedFormula, digits: int
) -> Callable[..., list[Number]]:
    return lambda *call: evaluate_in_both_precisions(
        definition.code, digits, *call, *definition.parameters
    )


def _compute_differences(
    function: Callable[[Number], Number], points: Number, digits: int
) -> Number:
    """Rows of values, first and second derivatives, by central differences."""
    ctx, rows = create_context(2 * digits + 200), []
    for point in map(ctx.mpf, points):
        step = point * ctx.mpf(10) ** -(digits // 2 + 40)
        backward, value, forward = (function(point + k * step) for k in (-1, 0, 1))
        rows.append(
            [value, (forward - backward) / (2 * step), (forward - 2 * value + backward) / step**2]
        )
    return np.array(rows).T


def _estimate_growth(formula: Formula, side: int) -> tuple[Number, Number]:
    """A formula's order of growth and value at 0 (``side`` −1) or at infinity (``side`` 1)."""
    ctx = create_context(5 * _DECADES)
    point = ctx.mpf(10) ** (side * _DECADES)
    value = formula.evaluate_at(point)
    power = point * formula.derivative.evaluate_at(point) / value if value else -side * ctx.inf
    return power if abs(power) < 10**9 else power * ctx.inf, value


def _compare_limits(name: str, results: list[Number], limits: Number) -> Comparison:
    """A generated NaN marks an undetermined limit, which is not compared."""
    float64_values, precise_values, limits = (
        np.array(values, object, ndmin=1) for values in (*results, limits)
    )
    is_defined = ~np.isnan(float64_values.astype(float))
    return Comparison(
        name, (float64_values[is_defined], precise_values[is_defined]), limits[is_defined], 1
    )


def _build_grid(decades: int, kinks: list[Number]) -> Number:
    near_kinks = [float(kink) * factor for kink in kinks for factor in (0.99, 1.01)]
    return np.append(np.geomspace(1.01 * 10.0**-decades, 0.99 * 10.0**decades, 49), near_kinks)


def _compare_penalty_values(spec: FormulaLike, digits: int, decades: int) -> Iterator[Comparison]:
    formula, generated = (
        build_penalty_formula(spec),
        _bind_generated_code(resolve_penalty(spec), digits),
    )
    kinks = formula.find_kinks(digits + 5)
    x = _build_grid(decades, kinks)
    value, slope, curvature = _compute_differences(formula.evaluate_at, x, digits)
    # A derivative that decays to 0 is measured relative to the terms it is added to.
    min_scale = abs(value) / x / 10**20
    yield Comparison("Ω", generated("compute_value", x), value)
    # Near a root of Ω', the rounding of a parameter alone moves it by about eps * x * Ω''.
    slope_scale = min_scale + abs(x * curvature) / 100
    yield Comparison("Ω'", generated("compute_slope", x), slope, slope_scale)
    yield Comparison(
        "Ω''", generated("compute_curvature", x), curvature, (abs(slope) + min_scale) / x
    )
    # A built-in's kinks coincide where a branch is empty, as in hampel(2, 2, 8).
    yield Comparison("kinks", [sorted(set(values)) for values in generated("get_kinks")], kinks)


def _compare_penalty_limits(spec: FormulaLike, digits: int) -> Iterator[Comparison]:
    slope, generated = (
        build_penalty_formula(spec).derivative,
        _bind_generated_code(resolve_penalty(spec), digits),
    )
    if any(limit != limit for limit in resolve_penalty(spec).bind().get_slope_limits()):
        raise ValueError("the slope of the penalty has no limit")
    orders, limits = [], []
    for side in (-1, 1):
        power, value = _estimate_growth(slope, side)
        orders.append(power + 1)
        limits.append(value if abs(power) < 1e-20 else np.inf if power * side > 0 else 0)
    yield _compare_limits("orders", generated("get_orders"), orders)
    yield _compare_limits("limits of Ω'", generated("get_slope_limits"), limits)


def _compare_family_values(
    spec: FormulaLike, digits: int, decades: int, dimensions: tuple[int, ...]
) -> Iterator[Comparison]:
    generated = _bind_generated_code(resolve_family(spec), digits)
    for p in dimensions:
        formula = build_generator_formula(spec, p)
        logarithm = Formula(sp.log(formula.expression, evaluate=False), forms.r)
        kinks = formula.find_kinks(digits + 5)
        r = _build_grid(decades, kinks)
        value, slope, _ = _compute_differences(logarithm.evaluate_at, r, digits)
        # An absolute error in log g is a relative error in the density.
        yield Comparison(f"log g, p = {p}", generated("compute_log_generator", r, p), value, 1)
        yield Comparison(f"decay, p = {p}", generated("compute_decay", r, p), -2 * slope, 1e-20 / r)
        yield Comparison(f"kinks, p = {p}", generated("get_kinks", p), kinks)


def _compare_family_limits(
    spec: FormulaLike, digits: int, dimensions: tuple[int, ...]
) -> Iterator[Comparison]:
    generated = _bind_generated_code(resolve_family(spec), digits)
    for p in dimensions:
        power, _ = _estimate_growth(build_generator_formula(spec, p), 1)
        yield _compare_limits(
            f"tail index, p = {p}", generated("get_tail_index", p), -2 * power - p
        )


def _get_tolerances(definition: ParametrizedFormula, digits: int) -> tuple[int, float, int]:
    """Decades either side of 1, the rounding budget, and the digits to which limits agree.

    A user's formula is evaluated much as it was written, and may have logarithmic factors.
    """
    return (3, 1e-10, 2) if hasattr(definition.code, "__source__") else (8, 1e-13, digits)


def build_penalty_checks(spec: FormulaLike, digits: int) -> list[Check]:
    penalty = resolve_penalty(spec)
    decades, budget, limit_digits = _get_tolerances(penalty, digits)
    values = partial(_compare_penalty_values, spec, digits, decades)
    limits = partial(_compare_penalty_limits, spec, digits)
    return [
        Check(f"penalty {penalty.name}", f"x 1e-{decades} to 1e{decades}", values, budget, digits),
        Check(f"limits of {penalty.name}", "x → 0, ∞", limits, budget, limit_digits),
    ]


def build_family_checks(spec: FormulaLike, digits: int, dimensions: tuple[int, ...]) -> list[Check]:
    family = resolve_family(spec)
    decades, budget, limit_digits = _get_tolerances(family, digits)
    values = partial(_compare_family_values, spec, digits, decades, dimensions)
    limits = partial(_compare_family_limits, spec, digits, dimensions)
    span = f"p {', '.join(map(str, dimensions))}"
    domain = f"r 1e-{decades} to 1e{decades}; {span}"
    return [
        Check(f"family {family.name}", domain, values, max(budget, 1e-12), digits),
        Check(f"tail of {family.name}", f"r → ∞; {span}", limits, budget, limit_digits),
    ]
