"""Conditions (3), from the objective (1)."""

import sympy as sp

from twomeans_derive.calculus.boundary import differentiate_integral
from twomeans_derive.calculus.integrals import RegionIntegral
from twomeans_derive.derivation import Derivation, Step, require_zero
from twomeans_derive.estimators.kmeans import CELL, CLUSTERS, transverse_center
from twomeans_derive.notation import TABLE, center, define_pair, define_symbol
from twomeans_derive.propositions import cells, lemmas, matrix

objective = define_symbol("objective", "Obj", "the objective of equation (1)")
TABLE.add_entry("Objᵢ", "the part of Obj that is integrated over Cᵢ")


def _differentiate_objective(parameter: sp.Symbol, *, keep_odd: bool = False) -> list[sp.Expr]:
    return [
        cells.expand_polar_integrals(
            cells.reduce_integrals(
                i,
                differentiate_integral(cells.get_loss(i), cells.get_cell(i, False), parameter),
                keep_odd=keep_odd,
            )
        )
        for i in CLUSTERS
    ]


def derive_conditions() -> Derivation:
    """Return the derivation of the first-order conditions."""
    by_cluster = define_pair("objective_slope_of_cluster", "∂Objᵢ/∂t₁")
    transverse = define_pair("objective_transverse_slope", "∂Obj/∂sᵢ")
    axial = define_pair("objective_axial_slope", "∂Obj/∂tᵢ")
    slopes = {i: sum(_differentiate_objective(center[i])) for i in CLUSTERS}
    require_zero(
        "the gradient of the objective is minus conditions (3)",
        *(slopes[i] + matrix.derive_condition(i) for i in CLUSTERS),
    )
    return Derivation(
        "The first-order conditions",
        [
            Step(
                "The model",
                "The density depends on a point only through (u, y, z), so p stays a symbol. At "
                "p = 1 only u is left.",
                {cells.density: cells.get_mixture_density()},
                "model (M)",
            ),
            Step(
                "The objective",
                "Centre i is at (tᵢ, sᵢ, 0), and Cᵢ is the half-space nearer to it.",
                {objective: sum(RegionIntegral(CELL[i], cells.get_loss(i)) for i in CLUSTERS)},
                "equations (1) and (2)",
                ["that Ω is increasing and piecewise differentiable, and that Obj is finite"],
            ),
            lemmas.state_moving_boundary_lemma(),
            Step(
                "Moving a centre moves the boundary",
                "Apply the lemma to each cluster, with G the squared distance to its own centre "
                "less that to the other. Then put the centres on the axis, where u − t₁ = c ρ in "
                "C₁, so that ∂ρ/∂t₁ = −c. As t₁ grows, H moves into C₂ at the speed 1/2.",
                dict(zip(by_cluster.values(), _differentiate_objective(center[1]), strict=True)),
            ),
            Step(
                "Across the axis",
                "On H both centres are equally far, so the two surface terms cancel, whichever "
                "coordinate moves. What is left is odd in y, and f is even in y. So centres on the "
                "axis are stationary in y, and likewise in every other direction across the axis.",
                {
                    transverse[i]: sum(_differentiate_objective(parameter, keep_odd=True))
                    for i, parameter in transverse_center.items()
                }
                | {
                    ("by symmetry", transverse[i]): sum(_differentiate_objective(parameter))
                    for i, parameter in transverse_center.items()
                },
            ),
            Step(
                "Along the axis",
                "Add the parts of the two clusters. Each derivative is minus the coordinate u of "
                "the integral of ω(x − Tᵢ) over Cᵢ, so setting it to 0 gives condition (3). The "
                "signs differ because u − t₂ = −c ρ in C₂.",
                {axial[i]: slopes[i] for i in CLUSTERS},
                "equation (3)",
            ),
        ],
    )
