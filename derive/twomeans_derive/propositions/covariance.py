"""The centres' asymptotic covariance, and Proposition 4."""

from functools import cache

import sympy as sp

from twomeans_derive import asymptotics
from twomeans_derive.calculus.integrals import replace_integrals
from twomeans_derive.derivation import Comparison, Derivation, Step
from twomeans_derive.estimators.kmeans import define_kmeans
from twomeans_derive.notation import (
    define_block,
    define_symbol,
    delta,
    map_entries,
    mu,
    p,
    u,
    weight,
    y,
)
from twomeans_derive.propositions import cells, error_rate, printed, rule
from twomeans_derive.propositions.influence import CENTER_INFLUENCES, RESPONSES

MEAT = {
    axis: define_block(
        f"{name}_meat", text, f"the covariance of the two {name} scores", symmetric=True
    )
    for axis, name, text in ((u, "axial", "V∥"), (y, "transverse", "V⊥"))
}
COVARIANCE = {
    axis: define_block(
        f"{name}_covariance", text, f"the asymptotic covariance of {pair}", symmetric=True
    )
    for axis, name, text, pair in (
        (u, "axial", "ASC∥", "T₁₁ and T₂₁"),
        (y, "transverse", "ASC⊥", "T₁₂ and T₂₂"),
    )
}
asymptotic_loss = define_symbol("a_loss", "A-Loss")


@cache
def derive_meat(parameters: tuple[sp.Symbol, ...], trimmed: bool) -> sp.ImmutableMatrix:
    """Return the covariance of the scores of the equations that belong to ``parameters``."""
    terms, rows = define_kmeans(trimmed).terms, [cells.get_row(t, trimmed) for t in parameters]
    integrate = cache(cells.integrate_in_group)
    return sp.ImmutableMatrix(
        [
            [asymptotics.derive_meat_entry(terms, (a, b), integrate, weight) for b in rows]
            for a in rows
        ]
    )


def _derive_boundary_variances() -> dict[sp.Symbol, sp.Expr]:
    variances = {}
    names = asymptotics.cut_variance, asymptotics.tilt_variance
    for name, axis, value in zip(
        names, (u, y), rule.derive_boundary_influence().values(), strict=True
    ):
        gradient = sp.Matrix([value]).jacobian(list(CENTER_INFLUENCES[axis].values()))
        variance = asymptotics.derive_covariance(gradient, COVARIANCE[axis])[0]
        variances[name] = sp.factor(variance.subs(rule.SYMMETRIC_CENTERS))
    return variances


def derive_covariance() -> Derivation:
    """Return the derivation of the centres' asymptotic covariance."""
    names = (cells.get_integral_name(n, 1) for n in ("score", "axial_square", "transverse_square"))
    meat: dict[sp.Symbol, sp.Expr] = {}
    for axis, parameters in cells.CENTER_COORDINATES.items():
        meat |= map_entries(MEAT[axis], derive_meat(tuple(parameters.values()), False))
    sandwich = asymptotics.derive_covariance(RESPONSES[u], MEAT[u]).applyfunc(sp.expand)
    return Derivation(
        "The asymptotic covariance of the centres",
        [
            Step(
                "Named integrals",
                "The score in C₁ has the coordinates Ω′(ρ) c and Ω′(ρ) e. In C₂ the first has the "
                "other sign, and the integrals are defined by the same formulas. A second index j "
                "replaces dF by πⱼ dFⱼ.",
                cells.get_integral_definitions(*names),
            ),
            Step(
                "The covariance of the scores",
                "The mean score is 0, and a point scores in one cluster only. With fixed group "
                "sizes the variation between the groups is absent: for each group, subtract πⱼ "
                "times the product of the mean scores within it. Along the axis those are Q₁ⱼ/πⱼ "
                "and −Q₂ⱼ/πⱼ, and across it 0.",
                meat,
                assumptions=["that the square of Ω′(ρ) has a finite mean"],
            ),
            Step(
                "The sandwich",
                "The influence function is W∥ times the score, so its covariance is W∥ V∥ times "
                "the transpose of W∥. The diagonal holds the paper's ASV. Across the axis the form "
                "is the same.",
                map_entries(COVARIANCE[u], sandwich),
            ),
        ],
    )


def derive_proposition_4() -> Derivation:
    """Return the derivation of the asymptotic loss."""
    variances, curvatures = _derive_boundary_variances(), error_rate.derive_curvatures()
    general = asymptotics.derive_asymptotic_loss().subs(variances)
    normal_curvatures = {
        name: replace_integrals(value, lambda _, f: error_rate.integrate_under_normality(f))
        for name, value in curvatures.items()
    }
    normal = sp.factor_terms(general.subs(normal_curvatures).subs(mu, delta / 2))
    return Derivation(
        "Proposition 4: the asymptotic loss",
        [
            Step(
                "Half the mean of IF2",
                "By Proposition 3, IF2(ER) is κ₀ IF(cut)² + κ₂ ‖IF(tilt)‖², and the mean square of "
                "an influence function is an asymptotic variance. The tilt has p − 1 coordinates, "
                "each with the variance ASV(tilt).",
                {asymptotic_loss: asymptotics.derive_asymptotic_loss()},
                "section 5",
                ["that the rule is optimal, and the centres asymptotically normal"],
            ),
            Step(
                "In terms of the centres",
                "With the centres at ∓τ, h is τ. Take the variance of each of these influences.",
                rule.derive_boundary_influence() | variances,
            ),
            Step(
                "Normal groups",
                "The paper's case, for any p and σ. The coefficients are the integrals of "
                "Proposition 3 with g′ = −g/2, and μ is Δ/2.",
                normal_curvatures | {asymptotic_loss: normal},
            ),
            Step(
                "Any family",
                "The coefficients are those of Proposition 3.",
                curvatures | {asymptotic_loss: general},
                folded=curvatures,
            ),
        ],
        [
            Comparison(
                "Proposition 4",
                printed.build_asymptotic_loss(COVARIANCE[u], COVARIANCE[y]).subs(
                    rule.SYMMETRIC_CENTERS
                ),
                normal,
                "p = 2",
                {p: 2},
                asymptotic_loss,
                "The paper's α₁ is −2τ, and its ASV(T₁₂) is read as the variance of one "
                "coordinate.",
            )
        ],
    )
