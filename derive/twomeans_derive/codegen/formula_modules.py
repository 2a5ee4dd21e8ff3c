"""The module of one penalty or one family, built in or a user's own."""

from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from twomeans_derive.codegen.description import Function, Module
from twomeans_derive.codegen.stability.identities import (
    apply_identities,
    lower_functions,
    rewrite_logarithm,
)
from twomeans_derive.codegen.stability.regimes import Program, evaluate_on_grid, stabilize_pieces
from twomeans_derive.codegen.stability.rounding import FloatArray
from twomeans_derive.errors import FormulaError
from twomeans_derive.formulas.forms import FamilyForm, Form, PenaltyForm, p, r, x
from twomeans_derive.formulas.pieces import Pieces
from twomeans_derive.term_order import TextPrinter


def _rationalize_order(order: sp.Expr) -> sp.Expr:
    """Orders are compared exactly, in fractions; an irrational one can be rounded for that."""
    if order.is_number and order.is_finite and not order.is_Rational:
        return sp.Rational(str(order.evalf(14)))
    is_rational = order.is_rational_function() and not order.has(sp.pi, sp.E)
    return order if is_rational or order.is_number else sp.nan


def _build_program(
    form: Form,
    exact: Pieces,
    rewritten: Pieces,
    get_error_floor: Callable[[FloatArray], FloatArray | float] = lambda _: 0,
) -> Program:
    direct = rewritten.map(lower_functions)
    # The breakpoints between forms would depend on the values of a built-in's parameters.
    if form.parameters:
        return Program(direct.expr)
    return stabilize_pieces(exact, direct, get_error_floor)


def _build_function(
    name: str, doc: str, program: Program, arguments: tuple[sp.Symbol, ...]
) -> Function:
    return Function(name, doc, program.result, arguments, program.assignments)


def _factor_polynomial(branch: sp.Expr) -> sp.Expr:
    """Factors keep it accurate near its roots: the biweight's at 0, and its slope's at c."""
    return sp.factor(branch) if branch.is_polynomial(x) else branch


def describe_penalty(form: PenaltyForm) -> Module:
    value = form.pieces.map(apply_identities)
    derivatives = zip(form.slope.branches, value.differentiate().branches, strict=True)
    slope = replace(value, branches=tuple(exact and sp.powsimp(b) for exact, b in derivatives))
    if form.parameters:
        first, *others = value.branches
        value = replace(value, branches=(_factor_polynomial(first), *others))
        slope = slope.map(_factor_polynomial)
    # A common denominator removes cancellation, but would turn exp(-z) into an overflowing exp(z).
    curvature = slope.differentiate().map(
        lambda b: sp.powsimp(b if b.has(sp.exp) else sp.together(b))
    )
    slope_program = _build_program(form, form.slope, slope)
    # Ω'' enters M only beside Ω'/x.
    curvature_program = _build_program(
        form,
        form.slope.differentiate(),
        curvature,
        lambda points: abs(evaluate_on_grid(slope_program, x, points)) / points,
    )
    arguments = (x, *form.parameters)
    orders = tuple(map(_rationalize_order, form.orders))
    return Module(
        f"The penalty Ω(x) = {TextPrinter().doprint(form.pieces.expr)}, of a distance x ≥ 0.",
        [
            _build_function(
                "compute_value",
                "Ω(x), as in the objective (1).",
                _build_program(form, form.pieces, value),
                arguments,
            ),
            _build_function("compute_slope", "Ω'(x).", slope_program, arguments),
            _build_function(
                "compute_curvature", "Ω''(x) away from the kinks.", curvature_program, arguments
            ),
            Function("get_kinks", "Where Ω is not smooth.", form.pieces.kinks, form.parameters),
            Function(
                "get_slope_limits",
                "Ω' at 0 and at infinity; NaN if undecided.",
                form.slope_limits,
                form.parameters,
            ),
            Function(
                "get_orders",
                "a and b such that Ω' behaves as x**(a - 1) at 0 and x**(b - 1) at infinity.",
                orders,
                form.parameters,
            ),
        ],
        {
            "SCALE_FREE": form.scale_free and form.orders[0] == orders[0],
            "FINITE_AT_ZERO": form.is_finite_at_zero,
        },
    )


def describe_family(form: FamilyForm) -> Module:
    log_generator = form.pieces.map(rewrite_logarithm)
    if any(branch.has(sp.I) for branch in log_generator.branches):
        raise FormulaError("g is negative on an interval, and must be positive for every r")
    decay = log_generator.differentiate().map(lambda branch: sp.powsimp(-2 * branch))
    exact_logarithm = form.pieces.map(sp.log)
    # The derivative of log|g| does not depend on the signs of the factors.
    exact_decay = exact_logarithm.map(lambda b: -2 * sp.expand_log(b, force=True)).differentiate()
    constants = (p, *form.parameters)
    return Module(
        f"The spherical family with the generator g(r) = {TextPrinter().doprint(form.pieces.expr)}"
        ", r the squared radius.",
        [
            _build_function(
                "compute_log_generator",
                "log g(r).",
                # An absolute error in log g is a relative error in g.
                _build_program(form, exact_logarithm, log_generator, lambda _: 1),
                (r, *constants),
            ),
            _build_function(
                "compute_decay",
                "-2 g'(r)/g(r): the gradient of the log density at z is -decay * z.",
                _build_program(form, exact_decay, decay),
                (r, *constants),
            ),
            Function("get_kinks", "The r at which g is not smooth.", form.pieces.kinks, constants),
            Function(
                "get_tail_index",
                "The order from which moments are infinite; NaN if undecided.",
                _rationalize_order(form.tail_index),
                constants,
            ),
        ],
        {"NORMAL": form.is_normal},
    )
