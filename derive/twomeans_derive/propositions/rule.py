"""Rule (2) of two centres, and how contamination moves its hyperplane."""

from functools import cache

import sympy as sp

from twomeans_derive import asymptotics
from twomeans_derive.estimators.kmeans import CLUSTERS, define_kmeans, transverse_center
from twomeans_derive.notation import (
    center,
    define_pair,
    define_symbol,
    epsilon,
    half_gap,
    tau,
    u,
    y,
)

axial_influence = define_pair("axial_influence", "IF(Tᵢ₁)")
transverse_influence = define_pair("transverse_influence", "IF(Tᵢ₂)")
intercept_influence = define_symbol("intercept_influence", "IF(b)")
direction_influence = {
    u: define_symbol("axial_direction_influence", "IF(A₁)"),
    y: define_symbol("transverse_direction_influence", "IF(A₂)"),
}
alpha = define_symbol("alpha_1", "α₁", "A₁ without contamination, which is t₁ − t₂ and negative")
DIRECTION = sp.ImmutableMatrix([define_symbol("A_1", "A₁"), define_symbol("A_2", "A₂")])
intercept = define_symbol("b", "b")
SYMMETRIC_CENTERS = {center[1]: -tau, center[2]: tau, half_gap: tau, alpha: -2 * tau}


def get_rule(first: sp.Matrix, second: sp.Matrix) -> tuple[sp.Matrix, sp.Expr]:
    """Return A and b for two centres, each given in (u, y)."""
    definition = define_kmeans()
    values = {center[1]: first[0], center[2]: second[0]}
    values |= {transverse_center[1]: first[1], transverse_center[2]: second[1]}
    return definition.direction.xreplace(values), definition.intercept.xreplace(values)


def _apply_chain_rule(jacobian: sp.Matrix) -> sp.Matrix:
    influences = sp.Matrix([*axial_influence.values(), *transverse_influence.values()])
    return jacobian.subs({transverse_center[i]: 0 for i in CLUSTERS}) * influences


@cache
def derive_rule_influence() -> dict[sp.Symbol, sp.Expr]:
    """Return the influence functions of b and A, in those of the centres."""
    values = _apply_chain_rule(asymptotics.derive_rule_jacobian(define_kmeans()))
    return dict(zip((intercept_influence, *direction_influence.values()), values, strict=True))


@cache
def derive_boundary_influence() -> dict[sp.Symbol, sp.Expr]:
    """Return the influence functions of the cut-off and the tilt, in those of the centres."""
    definition = define_kmeans()
    boundary = asymptotics.derive_cut_and_tilt(definition.direction, definition.intercept)
    cut, tilt = _apply_chain_rule(boundary.jacobian(definition.parameters))
    return {
        name: sp.factor(value.subs(center[2], center[1] + 2 * half_gap))
        for name, value in ((asymptotics.cut_influence, cut), (asymptotics.tilt_influence, tilt))
    }


def get_contaminated_rule() -> tuple[sp.Matrix, sp.Expr]:
    """Return A and b to second order in ε, from the centres of assumption (6)."""
    clean = {direction_influence[u]: alpha, direction_influence[y]: 0, intercept_influence: 0}
    *direction, constant = (
        value + epsilon * influence + epsilon**2 * sp.Dummy() for influence, value in clean.items()
    )
    return sp.Matrix(direction), constant
