"""Trimmed 2-means: the same derivation, with the radius as one more parameter."""

import sympy as sp

from twomeans_derive import asymptotics
from twomeans_derive.calculus.integrals import RegionIntegral, map_integrands
from twomeans_derive.derivation import Derivation, Step, require_zero
from twomeans_derive.estimators.kmeans import CLUSTERS, define_kmeans, transverse_center
from twomeans_derive.notation import (
    center,
    define_block,
    define_pair,
    define_symbol,
    fixed,
    map_entries,
    radius,
    trim,
    u,
    weight,
    y,
)
from twomeans_derive.propositions import cells, covariance, influence, lemmas, matrix
from twomeans_derive.propositions.cells import get_integral_name
from twomeans_derive.typeset import Side

_mass_equation = define_symbol("mass_equation", "Ψ₀", "the mass that is kept, less 1 − γ")
_radius_column = define_pair("radius_column", "(∂Ψ∥ᵢ/∂R)")
_mass_row = define_pair("mass_row", "(∂Ψ₀/∂tᵢ)")
_mass_growth = define_symbol("mass_growth", "(∂Ψ₀/∂R)")
_gain = define_pair(
    "mass_score_gain", "qᵢ", "the multiple of the score of Ψ₀ that joins the score of Ψ∥ᵢ"
)
_REDUCED = define_block("reduced_axial", "M\u0303∥", "M∥ after the radius has been eliminated")
_REDUCED_RESPONSE = define_block("reduced_response", "W\u0303∥", "minus the inverse of M\u0303∥")
# Folded, since SymPy would write γ (1 − γ) as −γ (γ − 1).
_kept = define_symbol("kept_fraction", "(1 − γ)", positive=True)


def _derive_radius_entries() -> dict[sp.Symbol, sp.Expr]:
    positions = {_radius_column[i]: (center[i], radius) for i in CLUSTERS}
    positions |= {_mass_row[i]: (radius, center[i]) for i in CLUSTERS}
    positions |= {_mass_growth: (radius, radius)}
    return {
        name: cells.name_polar_integrals(matrix.derive_entry(*position, True))
        for name, position in positions.items()
    }


def _eliminate_radius() -> dict[sp.Symbol, sp.Expr]:
    top = matrix.BLOCKS[u].row_join(sp.Matrix(list(_radius_column.values())))
    jacobian = top.col_join(sp.Matrix([[*_mass_row.values(), _mass_growth]]))
    reduced, gain = asymptotics.eliminate_parameters(jacobian, len(CLUSTERS))
    return map_entries(_REDUCED, reduced) | dict(zip(_gain.values(), gain, strict=True))


def _derive_reduced_meat() -> sp.Matrix:
    """Return the covariance of the axial scores for random group sizes, at the root."""
    masses, scores = (
        {i: sum(get_integral_name(name, i, j) for j in CLUSTERS) for i in CLUSTERS}
        for name in ("mass", "score")
    )
    equations = [sum(masses.values()) - (1 - trim), *scores.values(), sum(weight.values()) - 1]
    unknowns = [
        get_integral_name("mass", 1, 1),
        *(get_integral_name("score", i, 1) for i in CLUSTERS),
    ]
    at_root = sp.solve(equations, [*unknowns, weight[2]])
    meat = covariance.derive_meat(define_kmeans(True).axial, True).subs(fixed, 0).subs(at_root)
    combination = sp.eye(2).row_join(sp.Matrix(list(_gain.values())))
    folded = meat.applyfunc(sp.factor).xreplace({trim - 1: -_kept})
    return asymptotics.derive_covariance(combination, folded)


def _build_translation_step() -> Step:
    identities: dict[Side, sp.Basic] = {
        (f"{direction} the axis", sp.S.Zero): map_integrands(
            matrix.derive_translation_identity(1, axis, True), lambda _, body: sp.factor_terms(body)
        )
        for axis, direction in ((u, "along"), (y, "across"))
    }
    return Step(
        "Two translations",
        "Apply Gauss's lemma to C₁ with w the unit vector in u, and then in y, and with ψ that "
        "coordinate of ω(x − T₁). As in the derivation named matrix, log f has the slopes "
        "−λ₁ a₁ − λ₂ a₂ in u and −(λ₁ + λ₂) y in y. On S₁, w·n is c, and then e.",
        identities,
    )


def derive_trimmed() -> Derivation:
    """Return the derivation of M, the influence function and the covariance under trimming."""
    mass_shifts = (matrix.derive_entry(radius, s, True) for s in transverse_center.values())
    require_zero("a move across the axis keeps the mass", *mass_shifts)
    score_shifts = (matrix.derive_entry(s, radius, True) for s in transverse_center.values())
    require_zero("the radius does not enter the conditions across the axis", *score_shifts)
    row, (*in_cells, everywhere) = cells.get_row(radius, True), define_kmeans(True).terms
    mass = (
        sum(RegionIntegral(t.region.name, t.score[row]) for t in in_cells) + everywhere.score[row]
    )
    mass_score = sum(influence.membership.values()) + everywhere.score[row]
    scores = influence.get_scores(u) + sp.Matrix(list(_gain.values())) * mass_score
    sphere_names = (get_integral_name(name, 1) for name in ("sphere_mass", "sphere_cosine"))
    interior_names = [
        get_integral_name(f"{kind}_interior", 1, 1) for kind in ("axial", "transverse")
    ]
    surface_names = [get_integral_name(f"{kind}_surface") for kind in ("axial", "transverse")]
    steps = [
        Step(
            "Three unknowns",
            "The objective (1) is now integrated only over the fraction 1 − γ of F that is nearest "
            "to a centre: the points within one common radius R. So Cᵢ is the part of the ball "
            "about Tᵢ on its side of the hyperplane. Its faces are Sᵢ and a disc of the "
            "hyperplane, again called H, which is empty while the balls are apart. The unknowns "
            "t₁, t₂ and R make these three expressions 0.",
            {matrix.CONDITIONS[u][i]: matrix.derive_condition(i) for i in CLUSTERS}
            | {_mass_equation: mass},
            "the slides' last problem",
            ["that the optimal centres are unique and lie on the axis"],
        ),
        lemmas.state_moving_boundary_lemma(),
        Step(
            "One more face",
            "On Sᵢ, G = ρ² − R². So S₁ moves outward at the speed c as t₁ grows, e as s₁ grows, "
            "and 1 as R grows. It adds a surface term to each diagonal entry.",
            matrix.get_first_row(u, True) | matrix.get_first_row(y, True),
        ),
        lemmas.state_gauss_lemma(),
        _build_translation_step(),
        Step(
            "The derivative moved to the density",
            "Add the first zero to M∥₁₁ and the second to M⊥₁₁, and do the same for C₂. That "
            "cancels the sphere's term along with the interior term. M has the form that it has "
            "without trimming, over the smaller regions.",
            cells.get_integral_definitions(*interior_names, *surface_names)
            | {matrix.BLOCK_NAMES[axis]: matrix.derive_density_form(axis, True) for axis in (u, y)},
        ),
        Step(
            "The radius",
            "The hyperplane passes mass from one cluster to the other, so only the spheres "
            "change the mass that is kept. N₂ and N∥₂ are the same integrals over S₂. Across the "
            "axis the integrands are odd in y, so R and the sᵢ do not affect each other, and M⊥ "
            "stays as it is.",
            cells.get_integral_definitions(*sphere_names) | _derive_radius_entries(),
        ),
        Step(
            "Eliminating the radius",
            "Solve the linearised equation Ψ₀ = 0 for the change of R, and put that into the other "
            "two. The Schur complement M\u0303∥ replaces M∥, and each axial score gains qᵢ times "
            "the score of Ψ₀, which is χ₁ + χ₂ − (1 − γ).",
            _eliminate_radius(),
        ),
        influence.build_center_step(
            _REDUCED_RESPONSE,
            scores,
            "Along the axis the term in qᵢ is added. A trimmed point has χ₁ = χ₂ = 0, and so the "
            "same influence wherever it lies.",
        ),
        Step(
            "The covariance",
            "The sandwich, IF2 and A-Loss follow as without trimming, from the covariance of these "
            "scores, here for random group sizes. The score of Ψ₀ has the variance γ (1 − γ). It "
            "is constant on Cᵢ, where ω(x − Tᵢ) has the mean 0, so the two are uncorrelated. The "
            "error rate still classifies every point by its nearer centre, so Propositions 2 to 4 "
            "apply unchanged.",
            map_entries(covariance.MEAT[u], _derive_reduced_meat()),
            folded={_kept: 1 - trim},
        ),
    ]
    return Derivation("Trimmed 2-means", steps)
