"""A derivation with a particular penalty or family written in."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import sympy as sp

from twomeans_derive.calculus.spherical import derive_normalizing_constant
from twomeans_derive.derivation import Derivation, Step
from twomeans_derive.estimators.definition import Definition
from twomeans_derive.formulas import forms
from twomeans_derive.formulas.forms import FamilyForm, PenaltyForm, r, x
from twomeans_derive.formulas.pieces import Pieces
from twomeans_derive.notation import (
    Generator,
    GeneratorSlope,
    K,
    Penalty,
    PenaltyCurvature,
    PenaltySlope,
    define_symbol,
    distance,
    p,
)
from twomeans_derive.propositions import DERIVATIONS, efficiency, methods
from twomeans_derive.typeset import Side

# These are about Ω(x) = x² under normal groups, and nothing else.
NORMAL_MEANS_DERIVATIONS = ("closed-form", "arce", "limits", "dominance", "clusters")


def _map_equations(derivation: Derivation, transform: Callable[[sp.Basic], sp.Basic]) -> Derivation:
    def map_values[T](equations: Mapping[T, sp.Basic]) -> dict[T, sp.Basic]:
        return {left: transform(sp.S(right)) for left, right in equations.items()}

    steps = [
        replace(step, equations=map_values(step.equations), folded=map_values(step.folded))
        for step in derivation.steps
    ]
    return replace(derivation, steps=steps)


def _build_penalty_step(form: PenaltyForm) -> Step:
    verdict = "SymPy finds no limit of Ω′, so boundedness is left undecided."
    if sp.nan not in form.slope_limits:
        is_bounded = all(limit.is_finite for limit in form.slope_limits)
        verdict = f"Ω′ is {'' if is_bounded else 'un'}bounded, and so is the centres' influence."
    equations: dict[Side, sp.Basic] = {
        Penalty(distance): form.pieces.expr.subs(x, distance),
        PenaltySlope(distance): form.slope.map(sp.powsimp).expr.subs(x, distance),
    }
    limits = zip((sp.S.Zero, sp.oo), form.slope_limits, strict=True)
    equations |= {PenaltySlope(end): limit for end, limit in limits if limit is not sp.nan}
    return Step("The penalty", verdict, equations)


def _build_family_step(form: FamilyForm) -> Step:
    generator = form.pieces.expr.subs(forms.p, p)
    equations: dict[Side, sp.Basic] = {
        Generator(r): generator,
        K: derive_normalizing_constant(generator),
    }
    if form.tail_index is not sp.nan:
        equations["tail index"] = form.tail_index.subs(forms.p, p)
    return Step("The family", "Moments exist below the tail index.", equations)


def specialize_derivation(
    subject: str | Definition, penalty: PenaltyForm | None, family: FamilyForm | None
) -> Derivation:
    """Return a named derivation, or that of a definition. None leaves Ω or g a symbol."""
    is_quadratic = penalty is not None and penalty.scale_free and penalty.orders[0] == 2
    is_normal = family is not None and family.is_normal
    is_specific = subject in NORMAL_MEANS_DERIVATIONS
    if is_specific and ((penalty and not is_quadratic) or (family and not is_normal)):
        raise ValueError(
            f"the derivation {subject!r} is about the penalty means under the family normal"
        )
    derivation = (
        DERIVATIONS[subject]() if isinstance(subject, str) else methods.derive_method(subject)
    )
    if is_specific or not (penalty or family):
        return derivation
    opening, constants = [], {}
    formulas: dict[type, Pieces] = {}
    if penalty:
        opening.append(_build_penalty_step(penalty))
        slope, at_zero = penalty.slope.map(sp.powsimp), penalty.slope_limits[0]
        formulas |= {
            Penalty: penalty.pieces,
            PenaltySlope: slope,
            PenaltyCurvature: slope.differentiate(),
        }
        constants[PenaltySlope(0)] = (
            at_zero if at_zero.is_finite else define_symbol("slope_at_0", "Ω′(0)")
        )
    if family:
        opening.append(_build_family_step(family))
        formulas |= {Generator: family.pieces, GeneratorSlope: family.pieces.differentiate()}

    def write_in(value: sp.Basic) -> sp.Basic:
        value = value.xreplace(constants)
        for function, pieces in formulas.items():
            value = value.replace(
                function, sp.Lambda(pieces.variable, pieces.expr.subs(forms.p, p))
            )
        return value

    has_closed_form = subject == "proposition-4" and is_quadratic and is_normal
    closing = efficiency.derive_closed_form().steps if has_closed_form else []
    return replace(
        derivation, steps=[*opening, *_map_equations(derivation, write_in).steps, *closing]
    )
