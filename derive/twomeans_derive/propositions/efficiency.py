"""A-Loss and ARCE of the paper's three methods under normal groups, and their limits."""

from functools import cache

import sympy as sp

from twomeans_derive.calculus import gaussian
from twomeans_derive.calculus.gaussian import MIDPOINT_VALUES, central_mass, midpoint_density
from twomeans_derive.calculus.integrals import RegionIntegral, map_integrands, replace_integrals
from twomeans_derive.calculus.spherical import transverse_cosine
from twomeans_derive.derivation import Derivation, Step, require_zero
from twomeans_derive.estimators.kmeans import CELL, PLANE, SQUARE, substitute_penalty
from twomeans_derive.normal_losses import (
    OVERLAP,
    OVERLAP_INTEGRAND,
    TWO_MEANS,
    derive_loss,
    expand_definitions,
    get_center,
    get_population,
    overlap,
    write_integrals,
)
from twomeans_derive.notation import (
    TABLE,
    center,
    define_symbol,
    delta,
    distance,
    fixed,
    mu,
    p,
    sigma,
    tau,
    u,
    y,
)
from twomeans_derive.propositions import cells, covariance, matrix, rule

TABLE.add_entry(
    "ARCE", "the efficiency of 2-means: the named method's A-Loss divided by that of 2-means"
)
_METHODS = {"means": TWO_MEANS, "fisher": "fisher", "logistic": "logistic"}
LOSS = {key: define_symbol(f"loss_{key}", f"A-Loss({name})") for key, name in _METHODS.items()}
ARCE = {key: define_symbol(f"arce_{key}", f"ARCE({key})") for key in ("fisher", "logistic")}


def _get_loss(key: str) -> sp.Expr:
    return sp.S(derive_loss(_METHODS[key]))


def _get_folded_names(half_delta: sp.Expr) -> dict[sp.Basic, sp.Basic]:
    return {tau: get_center(), overlap: OVERLAP} | MIDPOINT_VALUES | {mu: half_delta}


def _build_moment_step() -> Step:
    population, term = get_population(TWO_MEANS), cells.get_term(1)
    integrals = [RegionIntegral(CELL[1], moment) for moment in (1, u, u**2, y**2)]
    integrals += [RegionIntegral(PLANE, moment) for moment in (1, y**2)]
    return Step(
        "Moments over a half-space",
        "Lengths are in units of σ. With the centres at ∓τ, the first cluster is u < 0 and H is "
        "u = 0. The density of u is (φ(u + μ) + φ(u − μ))/2, whose moments over a half-line follow "
        "by parts, and y is an independent standard normal variable.",
        {integral: sp.expand(population.integrate(term, integral)) for integral in integrals},
        assumptions=["the balanced normal mixture"],
    )


def _derive_quadratic_row(axis: sp.Symbol) -> dict[sp.Symbol, sp.Expr]:
    """Return the first row of a block of M for Ω(ρ) = ρ², checked against the closed form."""
    population, row = get_population(TWO_MEANS), {}
    closed = population.derive_jacobian(population.axial if axis == u else population.transverse)
    general = matrix.get_first_row(axis, False)
    for (name, entry), expected in zip(general.items(), closed.row(0), strict=True):
        polar = cells.expand_polar_integrals(substitute_penalty(entry, SQUARE))
        row[name] = map_integrands(
            polar, lambda _, body: body.subs(transverse_cosine, y / distance)
        ).subs(rule.SYMMETRIC_CENTERS)
        value = replace_integrals(
            row[name],
            lambda *parts: population.integrate(cells.get_term(1), RegionIntegral(*parts)),
        )
        require_zero(f"the moments give {name}", (value - expected).subs(tau, get_center()))
    return row


def derive_closed_form() -> Derivation:
    """Return the derivation of the loss of 2-means under normal groups."""
    population, term = get_population(TWO_MEANS), cells.get_term(1)
    score = RegionIntegral(term.region.name, term.score[cells.get_row(center[1])])
    blocks = {u: population.axial, y: population.transverse}
    direction = population.definition.direction[1]
    sides = {
        side: define_symbol("side", "ζ", "−1 if x lies in the first cluster, else 1")
        for side in population.get_side_values()
    }
    influences = {
        rule.intercept_influence: population.derive_influence(population.definition.intercept),
        rule.direction_influence[y]: population.derive_influence(direction),
    }
    meat = {
        covariance.MEAT[axis][0, column]: population.derive_meat_entry(block[0], block[column])
        for axis, block in blocks.items()
        for column in (0, 1)
    }
    return Derivation(
        "2-means under normal groups, in closed form",
        [
            _build_moment_step(),
            Step(
                "The centres",
                "For Ω(ρ) = ρ² the score is 2(x − Tᵢ). So Ψ∥₁ is the integral of 2(u + τ) over C₁. "
                "Set it to 0.",
                {
                    matrix.CONDITIONS[u][1]: sp.expand(population.integrate(term, score)),
                    tau: get_center(),
                },
                "equation (3)",
            ),
            Step(
                "The matrix M",
                "Put Ω′(ρ) = 2ρ and h = τ into the entries of the derivation named matrix. Then "
                "insert the moments, and simplify by the equation of τ.",
                _derive_quadratic_row(u)
                | _derive_quadratic_row(y)
                | {
                    matrix.BLOCK_NAMES[axis]: population.derive_jacobian(block)
                    for axis, block in blocks.items()
                },
            ),
            Step(
                "The influence on the rule",
                "Multiply the score, 2(u − ζ τ) along the axis and 2y across it, by −M⁻¹. By the "
                "derivation named influence, IF(b) = τ (IF(T₁₁) + IF(T₂₁)) and "
                "IF(A₂) = IF(T₁₂) − IF(T₂₂).",
                {name: value.xreplace(sides) for name, value in influences.items()},
            ),
            Step(
                "The variances of the boundary",
                "The moments give the covariance of the scores, as in the derivation named "
                "covariance; by symmetry its diagonal entries are equal. Then take the variances "
                "of IF(cut) = IF(b)/(2τ) and IF(tilt) = IF(A₂)/(2τ).",
                meat | population.boundary_variances,
            ),
            Step(
                "The loss of 2-means",
                "Proposition 4 for any p, with these variances.",
                population.curvatures | {LOSS["means"]: _get_loss("means")},
            ),
            Step(
                "Random group sizes",
                "The loss has no unit, so for any σ read Δ/(2σ) for μ.",
                {LOSS["means"]: _get_loss("means").subs(fixed, 0)},
                folded=_get_folded_names(delta / (2 * sigma)),
            ),
        ],
    )


def derive_arce() -> Derivation:
    """Return the derivation of the relative efficiencies under normal groups."""
    logistic = get_population("logistic")
    slope = logistic.definition.axial[1]
    folded_integrand = OVERLAP_INTEGRAND / gaussian.compute_density(u) * gaussian.NormalDensity(u)
    losses = {key: _get_loss(key).subs(fixed, 0) for key in LOSS}
    return Derivation(
        "The relative efficiencies under normal groups",
        [
            Step(
                "2-means",
                "From the derivation named closed-form. Lengths are in units of σ.",
                {tau: get_center(), LOSS["means"]: _get_loss("means")},
            ),
            Step(
                "Fisher's rule",
                "From the derivation named fisher. Normal groups have ν₂ = ν₄ = 1.",
                get_population("fisher").curvatures | {LOSS["fisher"]: _get_loss("fisher")},
            ),
            Step(
                "The logistic rule",
                "From the derivation named logistic. Under normal groups the model is right, so "
                "β_u is the slope of the true log odds. The even part of each integrand is then a "
                "multiple of that of J, which gives these variances.",
                {
                    slope: logistic.root[slope],
                    overlap: sp.Integral(folded_integrand, *OVERLAP.limits),
                    **{
                        name: write_integrals(variance, logistic)
                        for name, variance in logistic.boundary_variances.items()
                    },
                    LOSS["logistic"]: _get_loss("logistic"),
                },
            ),
            Step(
                "The ratios",
                "For random group sizes. Against Fisher's rule the factor φ(μ) cancels, so the "
                "ratio stays finite where both losses vanish.",
                {ARCE[key]: sp.factor(losses[key]) / losses["means"] for key in reversed(ARCE)},
                "section 5",
                folded=_get_folded_names(delta / 2),
            ),
        ],
    )


def _expand_near_zero(loss: sp.Expr) -> sp.Expr:
    """Return the leading term as Δ → 0. J is expanded under its integral."""
    series = (OVERLAP_INTEGRAND / gaussian.compute_density(u)).series(mu, 0, 4).removeO()
    value = expand_definitions(loss).subs(overlap, gaussian.compute_expectation(series, u))
    return sp.factor(value.as_leading_term(mu).subs(mu, delta / 2))


def _expand_near_infinity(loss: sp.Expr) -> sp.Expr:
    """Return the leading term as Δ → ∞. Within a sum, exponentially small terms vanish."""
    stretched = sp.limit(OVERLAP_INTEGRAND.subs(u, u / mu), mu, sp.oo)
    variable = sp.Dummy(positive=True)
    rational = sp.cancel(stretched.rewrite(sp.exp).subs(u, sp.log(variable)) / variable)
    power = loss.as_powers_dict()[midpoint_density]
    rest = (loss / midpoint_density**power).subs(tau, get_center())
    rest = rest.subs(overlap, sp.integrate(rational, (variable, 0, sp.oo)) / mu)
    rest = rest.subs(
        {
            name: sp.limit(MIDPOINT_VALUES[name], mu, sp.oo)
            for name in (midpoint_density, central_mass)
        }
    )
    leading = sp.factor(rest).subs(mu, 1 / variable).as_leading_term(variable)
    return sp.factor(leading.subs(variable, 2 / delta)) * gaussian.NormalDensity(delta / 2) ** power


@cache
def _derive_leading_terms() -> dict[str, dict[sp.Symbol, sp.Expr]]:
    losses = {key: sp.factor_terms(_get_loss(key).subs(fixed, 0)) for key in LOSS}
    leading = {
        "zero": {key: _expand_near_zero(loss) for key, loss in losses.items()},
        "zero, p = 1": {key: _expand_near_zero(loss.subs(p, 1)) for key, loss in losses.items()},
        "infinity": {key: _expand_near_infinity(loss) for key, loss in losses.items()},
    }
    return {
        regime: {LOSS[key]: terms[key] for key in LOSS}
        | {ARCE[key]: terms[key] / terms["means"] for key in reversed(ARCE)}
        for regime, terms in leading.items()
    }


def derive_limit_table() -> dict[str, dict[sp.Symbol, sp.Expr]]:
    """Return leading terms for random group sizes: near 0 for p ≥ 2 and p = 1, and near ∞."""
    return {
        regime: {name: gaussian.unfold_functions(term) for name, term in terms.items()}
        for regime, terms in _derive_leading_terms().items()
    }


def derive_limits() -> Derivation:
    """Return the leading terms of the losses and efficiencies as Δ → 0 and Δ → ∞."""
    table = _derive_leading_terms()
    return Derivation(
        "The limits under normal groups",
        [
            Step(
                "As Δ → 0, for p ≥ 2",
                "Each line gives the leading term of a result of the derivation named arce, for "
                "random group sizes and Δ in units of σ: the ratio of its two sides tends to 1. "
                "Here E vanishes like μ, and J tends to 1. 2-means no longer finds the axis, and "
                "its efficiency goes to 0.",
                table["zero"],
                relation="∼",
            ),
            Step(
                "As Δ → 0, for p = 1",
                "There is no axis to find, and 2-means is the more efficient.",
                table["zero, p = 1"],
                relation="∼",
            ),
            Step(
                "As Δ → ∞",
                "Now E tends to 1, τ − μ to 0, and J vanishes like 1/μ. The logistic loss levels "
                "off. The other two vanish at the same exponential rate, and their ratio tends "
                "to p.",
                table["infinity"],
                relation="∼",
            ),
        ],
    )
