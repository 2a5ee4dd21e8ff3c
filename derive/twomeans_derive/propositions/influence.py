"""The influence functions of the centres, and of the rule that they define."""

import sympy as sp

from twomeans_derive import asymptotics
from twomeans_derive.derivation import Comparison, Derivation, Step
from twomeans_derive.estimators.kmeans import CLUSTERS
from twomeans_derive.notation import define_block, define_pair, define_symbol, u, y
from twomeans_derive.propositions import cells, printed, rule
from twomeans_derive.propositions.matrix import BLOCKS

membership = define_pair("membership", "χᵢ", "1 if x lies in Cᵢ, and 0 otherwise")
RESPONSES = {
    u: define_block("axial_response", "W∥", "minus the inverse of M∥"),
    y: define_block("transverse_response", "W⊥", "minus the inverse of M⊥"),
}
_SCORES = {
    u: define_symbol("axial_scores", "ψ∥", "the two clusters' scores along the axis"),
    y: define_symbol("transverse_scores", "ψ⊥", "the two clusters' scores across the axis"),
}
CENTER_INFLUENCES = {u: rule.axial_influence, y: rule.transverse_influence}


def get_scores(axis: sp.Symbol) -> sp.Matrix:
    """Return what a point adds to one coordinate of conditions (3)."""
    return sp.Matrix(
        [membership[i] * cells.convert_to_polar(i, cells.get_score(i, axis)) for i in CLUSTERS]
    )


def derive_center_influences(axis: sp.Symbol) -> dict[sp.Symbol, sp.Expr]:
    """Return one coordinate of each centre's influence function, at the contaminating point."""
    values = RESPONSES[axis] * get_scores(axis)
    return dict(zip(CENTER_INFLUENCES[axis].values(), values, strict=True))


def build_center_step(axial_response: sp.Matrix, axial_scores: sp.Matrix, conclusion: str) -> Step:
    """Return the step that gives the centres' influence function at a point."""
    return Step(
        "The centres",
        "The point x is at the distance ρ from its own centre, with the direction cosines c and e. "
        "Its score is ω(x − Tᵢ) in the row of its cluster, and 0 in the other. The sign in C₂ "
        f"arises because u − t₂ = −c ρ there. {conclusion}",
        {
            _SCORES[y]: get_scores(y),
            _SCORES[u]: axial_scores,
            define_symbol("transverse_influences", "IF(T₁₂, T₂₂)"): (
                RESPONSES[y] * get_scores(y)
            ).applyfunc(sp.factor_terms),
            define_symbol("axial_influences", "IF(T₁₁, T₂₁)"): (
                axial_response * axial_scores
            ).applyfunc(sp.factor_terms),
        },
        assumptions=["that x lies on no boundary, and is not a centre"],
    )


def derive_influence() -> Derivation:
    """Return the derivation of the influence functions of T1, T2, b and A."""
    in_centers = rule.derive_rule_influence()
    influences = sp.Matrix(list(rule.axial_influence.values()))
    score = sp.Matrix(list(define_pair("axial_score", "ψᵢ").values()))
    equations = asymptotics.contaminate_equations(BLOCKS[u], influences, score)
    determinant = define_symbol("axial_determinant", "det M∥")
    cofactors = (asymptotics.derive_response(BLOCKS[u]) * BLOCKS[u].det()).applyfunc(sp.cancel)
    intercept, direction = rule.intercept_influence, rule.direction_influence[y]
    return Derivation(
        "The influence functions of T₁, T₂, b and A",
        [
            Step(
                "Contamination",
                "Under (1 − ε)F plus the mass ε at x, each centre moves by ε times its influence "
                "function, and conditions (3) hold again. Their part under F was 0, and changes by "
                "M times that move; the point adds its score ψᵢ. The coordinates along the axis "
                "are Tᵢ₁ = tᵢ. Their equations are shown without terms smaller than the order ε.",
                {sp.S.Zero: equations.applyfunc(sp.factor_terms)},
                "section 4.2",
                ["that the optimal centres are unique, and that M is invertible"],
            ),
            Step(
                "The response",
                "Differentiate at ε = 0 and solve: the influence function is W∥ times the score. "
                "W⊥ has the same form. The derivation named matrix gives M∥ and M⊥.",
                {
                    sp.S.Zero: asymptotics.differentiate_at_zero(equations),
                    determinant: BLOCKS[u].det(),
                    define_symbol("axial_response", "W∥"): cofactors / determinant,
                },
                folded={determinant: BLOCKS[u].det()},
            ),
            Step(
                "The rule",
                "The chain rule on A = T₁ − T₂ and b = −(‖T₁‖² − ‖T₂‖²)/2, at centres on the axis.",
                in_centers,
                "equation (2)",
            ),
            build_center_step(
                RESPONSES[u], get_scores(u), "The influence is bounded if and only if Ω′ is."
            ),
        ],
        [
            Comparison(
                "IF(b) in Proposition 2",
                printed.INTERCEPT,
                in_centers[intercept].subs(rule.SYMMETRIC_CENTERS),
                left_side=intercept,
                reading="Assumption (6) sets t₁ = −τ and t₂ = τ.",
            ),
            Comparison(
                "IF(A2) in Proposition 2",
                printed.DIRECTION,
                in_centers[direction],
                left_side=direction,
            ),
        ],
    )
