"""Propositions 2 and 3: the first and second order influence functions of the error rate."""

from functools import cache

import sympy as sp

from twomeans_derive import asymptotics
from twomeans_derive.asymptotics import boundary_speed, cut_influence
from twomeans_derive.calculus import gaussian
from twomeans_derive.calculus.integrals import RegionIntegral, define_region
from twomeans_derive.calculus.mixture import NORMAL_GENERATOR, SphericalMixture
from twomeans_derive.calculus.spherical import drop_odd_part
from twomeans_derive.derivation import Comparison, Derivation, Step, require_zero
from twomeans_derive.estimators.kmeans import CLUSTERS
from twomeans_derive.formulas.forms import r
from twomeans_derive.notation import (
    TABLE,
    Generator,
    GeneratorSlope,
    NotationFunction,
    define_pair,
    define_symbol,
    epsilon,
    mu,
    sigma,
    u,
    weight,
    y,
)
from twomeans_derive.propositions import influence, printed, rule
from twomeans_derive.propositions.cells import get_group_density


class FirstDensitySlope(NotationFunction):
    template = "f₁′({}, y₂)"


class SecondDensitySlope(NotationFunction):
    template = "f₂′({}, y₂)"


class UnivariateDensitySlope(NotationFunction):
    template = "f₁′({})"


class FirstDensity(NotationFunction):
    template, partials = "f₁({}, y₂)", (FirstDensitySlope,)


class SecondDensity(NotationFunction):
    template, partials = "f₂({}, y₂)", (SecondDensitySlope,)


class FirstLineMass(NotationFunction):
    template, partials = "L₁({})", (FirstDensity,)


class SecondLineMass(NotationFunction):
    template, partials = "L₂({})", (SecondDensity,)


slope_of = {1: FirstDensitySlope, 2: SecondDensitySlope}
density_of = {1: FirstDensity, 2: SecondDensity}
TABLE.add_entry(
    "y₂, dy₂", "the paper's vector of all p − 1 coordinates across the axis, of length √(y² + z²)"
)
TABLE.add_entry("Lⱼ", "the integral of fⱼ in u, up to the argument, at a fixed y₂")
TRANSVERSE_SPACE = define_region("transverse_space", "ℝᵖ⁻¹", measure="dy₂")
marginal = define_pair(
    "marginal_density", "f\u0304ⱼ", "group j's marginal density of u, at the cut-off"
)
error_rate = define_symbol("error_rate", "ER")
error_influence = define_symbol("error_influence", "IF(ER)")
error_influence2 = define_symbol("error_influence2", "IF2(ER)")
BALANCED = {weight[j]: sp.S.Half for j in CLUSTERS}
_crossing = define_symbol("crossing", "u_H", "u on the rule's boundary at a given y₂")


def get_line_error_rate(cutoff: sp.Expr) -> sp.Expr:
    """Return equation (5) along one line: group 1 beyond the cut-off, and group 2 before it."""
    beyond = FirstLineMass(sp.oo) - FirstLineMass(cutoff)
    return weight[1] * beyond + weight[2] * SecondLineMass(cutoff)


@cache
def _derive_speed() -> sp.Expr:
    boundary = asymptotics.solve_boundary(*rule.get_contaminated_rule())
    return sp.factor(asymptotics.differentiate_at_zero(boundary))


def derive_line_derivative(order: int) -> sp.Expr:
    """Return a derivative of the error rate along one line, in the speed of its cut-off."""
    return asymptotics.derive_error_rate_derivative(order).xreplace(
        {
            asymptotics.own_density: weight[1] * density_of[1](0),
            asymptotics.other_density: weight[2] * density_of[2](0),
            asymptotics.own_slope: weight[1] * slope_of[1](0),
            asymptotics.other_slope: weight[2] * slope_of[2](0),
        }
    )


def derive_integrand(order: int) -> sp.Expr:
    """Return the integrand of the error rate's influence function, for any two densities."""
    return derive_line_derivative(order).subs(boundary_speed, _derive_speed())


def _differentiate_equation_5(order: int) -> sp.Expr:
    boundary = asymptotics.solve_boundary(*rule.get_contaminated_rule())
    return asymptotics.differentiate_at_zero(get_line_error_rate(boundary), order)


def _get_model_o_values() -> dict[sp.Expr, sp.Expr]:
    densities = {1: get_group_density(-mu), 2: get_group_density(mu)}
    return (
        {density_of[j](0): densities[j].subs(u, 0) for j in CLUSTERS}
        | {slope_of[j](0): densities[j].diff(u).subs(u, 0) for j in CLUSTERS}
        | BALANCED
    )


def _evaluate_under_model_o(integrand: sp.Expr) -> sp.Expr:
    return sp.powsimp(integrand.xreplace(_get_model_o_values()))


def derive_second_order_integrand() -> sp.Expr:
    """Return the integrand of equation (10)."""
    return _evaluate_under_model_o(derive_integrand(2))


def derive_curvatures() -> dict[sp.Symbol, sp.Expr]:
    """Return κ₀ and κ₂ under model (O), as integrals over the hyperplane."""
    slopes = {
        asymptotics.own_slope: weight[1] * slope_of[1](0),
        asymptotics.other_slope: weight[2] * slope_of[2](0),
    }
    return {
        name: RegionIntegral(TRANSVERSE_SPACE, _evaluate_under_model_o(integrand.xreplace(slopes)))
        for name, integrand in asymptotics.derive_curvature_integrands().items()
    }


def _divide_by_normal_density(integrand: sp.Expr) -> sp.Expr:
    """Return a multiple of g' on the hyperplane, per unit of one normal group's density."""
    rate = NORMAL_GENERATOR.diff(r) / NORMAL_GENERATOR
    in_generator = integrand.replace(GeneratorSlope, lambda square: rate * Generator(square))
    return sp.powsimp(in_generator / get_group_density(mu).subs(u, 0))


def integrate_under_normality(integrand: sp.Expr) -> sp.Expr:
    """Return the integral over y2 of a multiple of g' on the hyperplane, for normal groups."""
    integral = SphericalMixture().integrate(_divide_by_normal_density(integrand), 1, [u], 0)
    return sp.factor(integral).subs(gaussian.midpoint_density, gaussian.NormalDensity(mu / sigma))


def _build_setting_steps() -> list[Step]:
    return [
        Step(
            "The error rate of a moved rule",
            "Put the origin on the cut-off of the clean rule, midway between its centres. The "
            "contaminated rule crosses the line through (0, y₂) parallel to the axis at u_H. "
            "It misclassifies group 1 beyond that point, and group 2 before "
            "it. To first order in ε, the part of A across the axis points along its influence "
            "function. Take y in that direction, so that A₂ is a number.",
            {
                _crossing: asymptotics.solve_boundary(rule.DIRECTION, rule.intercept),
                error_rate: RegionIntegral(TRANSVERSE_SPACE, get_line_error_rate(_crossing)),
            },
            "equations (5) and (6)",
            ["that the centres have an influence function, and that the test data stay clean"],
        ),
        Step(
            "The speed of the boundary",
            "At ε = 0, b and A₂ are 0 and A₁ is α₁. The speed v is the derivative of u_H in ε.",
            {boundary_speed: _derive_speed()},
            "equation (.5) of the appendix",
        ),
    ]


def _substitute_scores(expression: sp.Expr) -> sp.Expr:
    in_centers = expression.subs(rule.derive_boundary_influence())
    for axis in (u, y):
        in_centers = in_centers.subs(influence.derive_center_influences(axis))
    return sp.factor_terms(in_centers)


def _integrate_spherical(integrand: sp.Expr) -> sp.Expr:
    marginals = {density_of[j](0): marginal[j] for j in CLUSTERS}
    return sp.factor(drop_odd_part(integrand, y).subs(marginals))


def _compare_equation_8() -> Comparison:
    cutoff = define_symbol("cutoff", "cut")
    first, second = (get_group_density(mean - cutoff).subs(u, 0) for mean in (-mu, mu))
    return Comparison(
        "equation (8)",
        printed.DENSITY_DIFFERENCE,
        first - second,
        "the cut-off is midway between the groups",
        {cutoff: 0},
        density_of[1](0) - density_of[2](0),
        "Here cut is the cut-off's offset from the midpoint of the groups' means. After the "
        "translation that assumption (6) needs, the means are at u = ∓μ − cut.",
    )


def derive_proposition_2() -> Derivation:
    """Return the derivation of the error rate's influence function."""
    general = derive_integrand(1)
    require_zero("this is the derivative of (5)", general - _differentiate_equation_5(1))
    in_rule = _integrate_spherical(general)
    in_cut = _integrate_spherical(derive_line_derivative(1).subs(boundary_speed, cut_influence))
    in_centers = in_cut.subs(rule.derive_boundary_influence())
    require_zero(
        "-IF(b)/α₁ is the influence on the cut-off",
        in_rule.subs(rule.derive_rule_influence()).subs(rule.SYMMETRIC_CENTERS) - in_centers,
    )
    return Derivation(
        "Proposition 2: the influence function of the error rate",
        [
            *_build_setting_steps(),
            Step(
                "Differentiate at ε = 0",
                "Only u_H depends on ε, and the derivative of Lⱼ is fⱼ. So the integrand changes "
                "by v times the difference of the weighted densities.",
                {error_influence: RegionIntegral(TRANSVERSE_SPACE, general)},
                "equation (7)",
            ),
            Step(
                "Spherical groups",
                "Under model (M) the densities are even in y, so the term in IF(A₂) integrates to "
                "0. The integral of fⱼ(0, y₂) is f\u0304ⱼ, the marginal density at the cut-off. "
                "The two differ unless the cut-off is midway between the groups.",
                {error_influence: in_rule},
                assumptions=["that the centres lie on the line through the groups' means"],
            ),
            Step(
                "In terms of the centres",
                "With the centres at ∓τ, α₁ = −2τ and IF(b) = τ (IF(T₁₁) + IF(T₂₁)). So −IF(b)/α₁ "
                "is the influence on the cut-off, the midpoint of the centres. This is also the "
                "form for p = 1.",
                {error_influence: in_centers},
            ),
            Step(
                "In terms of the contaminating point",
                "Insert the centres' influence function, from the derivation named influence.",
                {error_influence: _substitute_scores(in_cut)},
            ),
        ],
        [
            Comparison(
                "equation (7)",
                printed.build_equation_7(*(density_of[j](0) for j in CLUSTERS)),
                general,
            ),
            _compare_equation_8(),
            Comparison(
                "the form for model (M)",
                printed.build_spherical_influence(marginal[2]),
                in_rule,
                "both groups have the same marginal density at the cut-off",
                {marginal[1]: marginal[2]},
                error_influence,
                "The paper's density at 0 is read as the marginal density f\u0304₂, since y₂ has "
                "been integrated out.",
            ),
            Comparison(
                "the univariate IF",
                printed.build_univariate_influence(*marginal.values()),
                in_centers,
                left_side=error_influence,
            ),
        ],
    )


def _derive_univariate_second_order() -> sp.Expr:
    mirrored = BALANCED | {slope_of[2](0): -slope_of[1](0), y: 0}
    in_centers = derive_integrand(2).subs(mirrored).subs(rule.derive_rule_influence())
    symmetric = sp.factor(in_centers.subs(rule.SYMMETRIC_CENTERS))
    return symmetric.replace(slope_of[1], UnivariateDensitySlope)


def _derive_unrestricted_second_order() -> sp.Expr:
    """Return the second derivative of (5) along one line, for a rule that need not be optimal."""
    acceleration = define_symbol("crossing_acceleration", "(∂²u_H/∂ε²)")
    crossing = epsilon * boundary_speed + epsilon**2 * acceleration / 2
    derivative = sp.expand(asymptotics.differentiate_at_zero(get_line_error_rate(crossing), 2))
    require_zero(
        "the acceleration drops out for an optimal rule",
        derivative.subs(density_of[2](0), weight[1] * density_of[1](0) / weight[2])
        - derive_line_derivative(2),
    )
    return sp.collect(derivative, [boundary_speed**2, acceleration])


def derive_proposition_3() -> Derivation:
    """Return the derivation of the error rate's second-order influence function."""
    integrand, model = derive_second_order_integrand(), _get_model_o_values()
    require_zero("IF(ER) vanishes under model (O)", derive_integrand(1).xreplace(model))
    require_zero(
        "this is the second derivative of (5)",
        integrand - _differentiate_equation_5(2).xreplace(model),
    )
    normal, univariate = integrate_under_normality(integrand), _derive_univariate_second_order()
    curvatures, form = derive_curvatures(), asymptotics.SECOND_ORDER_INFLUENCE
    at_point = {name: _substitute_scores(name) for name in rule.derive_boundary_influence()}
    return Derivation(
        "Proposition 3: the second-order influence function",
        [
            *_build_setting_steps(),
            Step(
                "Differentiate twice",
                "The second derivative of Lⱼ(u_H) is fⱼ′ v², a prime marking the derivative in u, "
                "plus fⱼ times the second derivative of u_H. An optimal rule has π₁f₁ = π₂f₂ on "
                "its boundary. That cancels the second part, as it cancels IF(ER).",
                {
                    ("any rule", error_influence2): RegionIntegral(
                        TRANSVERSE_SPACE, _derive_unrestricted_second_order()
                    ),
                    error_influence2: RegionIntegral(TRANSVERSE_SPACE, derive_line_derivative(2)),
                },
                "equation (.6) of the appendix",
                ["that the rule is optimal, as in Proposition 1, and that g is differentiable"],
            ),
            Step(
                "Model (O)",
                "The weights are 1/2, and the groups are at ∓μ. So the two slopes are opposite.",
                {
                    **{slope(0): sp.powsimp(model[slope(0)]) for slope in slope_of.values()},
                    error_influence2: RegionIntegral(TRANSVERSE_SPACE, integrand),
                },
                "equation (10)",
            ),
            Step(
                "Normal groups",
                "Here g′ = −g/2, which turns g′ back into the density. That is φ(μ/σ)/σ times a "
                "normal density of y₂, under which y has the mean 0 and the variance σ².",
                {
                    ("in the density", error_influence2): RegionIntegral(
                        TRANSVERSE_SPACE, _divide_by_normal_density(integrand) * density_of[2](0)
                    ),
                    error_influence2: normal,
                },
            ),
            Step(
                "One dimension",
                "There is no y₂, and IF(b)/α₁ is minus the mean of the centres' influences.",
                {error_influence2: univariate},
            ),
            Step(
                "A quadratic form",
                "Write v = IF(cut) + IF(tilt) y, and square it. The cross term is odd in y, and "
                "integrates to 0. Neither coefficient is negative, since g does not increase.",
                curvatures | rule.derive_boundary_influence() | {error_influence2: form},
            ),
            Step(
                "In terms of the contaminating point",
                "Insert the centres' influence function, from the derivation named influence. As "
                "y lies along IF(A₂), which is parallel to the offset of x from the axis, z = 0 "
                "and e² = 1 − c².",
                at_point | {error_influence2: form},
                folded=at_point | curvatures,
            ),
        ],
        [
            Comparison("equation (10)", printed.PROPOSITION_3, integrand),
            Comparison(
                "the normal IF2", printed.PROPOSITION_3_NORMAL, normal, left_side=error_influence2
            ),
            Comparison(
                "the univariate IF2",
                printed.build_univariate_influence2(UnivariateDensitySlope(0)),
                univariate,
                left_side=error_influence2,
            ),
        ],
    )
