"""Proposition 1: when the 2-means rule is the Bayes rule."""

import sympy as sp

from twomeans_derive.asymptotics import solve_boundary
from twomeans_derive.calculus.integrals import RegionIntegral
from twomeans_derive.derivation import Comparison, Derivation, Step, require_zero
from twomeans_derive.estimators.definition import EVERYWHERE
from twomeans_derive.estimators.kmeans import CLUSTERS, get_squared_distance, transverse_center
from twomeans_derive.notation import Penalty, center, define_symbol, mu, tau, u, y
from twomeans_derive.propositions import cells, error_rate, rule

_MIRROR = {center[1]: -center[2], center[2]: -center[1]}
bayes_error_rate = define_symbol("bayes_error_rate", "ER_Bayes", "the least error rate of any rule")


def _get_balanced_error_rate(cutoff: sp.Expr) -> sp.Expr:
    line = error_rate.get_line_error_rate(cutoff).subs(error_rate.BALANCED)
    return RegionIntegral(error_rate.TRANSVERSE_SPACE, line)


def _build_symmetry_steps() -> list[Step]:
    density = (cells.get_group_density(-mu) + cells.get_group_density(mu)) / 2
    require_zero("f is even in u", sp.signsimp(density.subs(u, -u)) - sp.signsimp(density))
    squares = (get_squared_distance(i).subs(transverse_center[i], 0) for i in CLUSTERS)
    integrand = Penalty(sp.sqrt(sp.Min(*squares)))
    mirrored = sp.signsimp(integrand.xreplace(_MIRROR))
    reflected = sp.signsimp(mirrored.xreplace({u: -u}))
    require_zero("the mirror image has the same objective", reflected - sp.signsimp(integrand))
    original, image = (
        define_symbol(name, text)
        for name, text in (("pair_objective", "Obj(t₁, t₂)"), ("mirror_objective", "Obj(−t₂, −t₁)"))
    )
    return [
        Step(
            "The density is even",
            "Under model (O), replacing u by −u exchanges the two terms of f.",
            {cells.density: sp.factor_terms(density)},
            "model (O)",
        ),
        Step(
            "The mirror image of a pair",
            "Reflect the centres (t₁, t₂) in u = 0, and keep the left one first.",
            {
                original: RegionIntegral(EVERYWHERE.name, integrand),
                image: RegionIntegral(EVERYWHERE.name, mirrored),
            },
            "equation (1)",
            ["that the centres lie on the axis, which for Ω(ρ) ≠ ρ² is Conjecture 1"],
        ),
        Step(
            "It has the same objective",
            "Substitute −u for u in the second integral. As f is even, dF does not change, and "
            "the result is Obj(t₁, t₂).",
            {image: RegionIntegral(EVERYWHERE.name, reflected)},
        ),
    ]


def derive_proposition_1() -> Derivation:
    """Return the derivation of the optimality of the 2-means rule under model (O)."""
    symmetric = sp.solve([t - image for t, image in _MIRROR.items()], center[1])
    pair = [sp.Matrix([center[i], 0]) for i in CLUSTERS]
    any_cutoff = sp.factor(solve_boundary(*rule.get_rule(*pair)))
    direction, intercept = rule.get_rule(*(t.subs(symmetric).subs(center[2], tau) for t in pair))
    radii = sp.factor(cells.get_squared_radius(-mu) - cells.get_squared_radius(mu))
    (bayes_cutoff,) = sp.solve(radii, u)
    require_zero("the Bayes boundary is a hyperplane", bayes_cutoff.diff(y))
    return Derivation(
        "Proposition 1: the rule is the Bayes rule",
        [
            *_build_symmetry_steps(),
            Step(
                "Uniqueness gives symmetry",
                "So the mirror image of a minimiser is a minimiser. If there is only one, then "
                "(t₁, t₂) = (−t₂, −t₁). There can be two: under contaminated normal groups the "
                "best pair can be asymmetric, and the rule is then far from optimal.",
                symmetric,
                assumptions=["that the minimiser is unique, which the paper does not state"],
            ),
            Step(
                "The rule",
                "Write τ for t₂, so that the centres are at ∓τ. Then A·x + b is positive exactly "
                "where u < 0.",
                {rule.DIRECTION[0]: direction[0], rule.intercept: intercept},
                "equation (2)",
                ["that Ω is strictly increasing, so that a point goes to the nearer centre"],
            ),
            Step(
                "The Bayes rule",
                "The weights are equal and g does not increase, so the first group is at least as "
                "probable as the second where r₁ < r₂, and at most as probable elsewhere. As μ > "
                "0, that too is where u < 0.",
                {define_symbol("radius_difference", "r₁ − r₂"): radii},
            ),
            Step(
                "The two error rates",
                "Both rules misclassify group 1 beyond u = 0, and group 2 before it.",
                {
                    bayes_error_rate: _get_balanced_error_rate(bayes_cutoff),
                    error_rate.error_rate: _get_balanced_error_rate(
                        solve_boundary(direction, intercept)
                    ),
                },
                "equation (5)",
            ),
        ],
        [
            Comparison(
                "Proposition 1",
                _get_balanced_error_rate(bayes_cutoff),
                _get_balanced_error_rate(any_cutoff),
                "the minimiser is unique",
                symmetric,
                error_rate.error_rate,
                "The paper claims the Bayes error rate. Any pair on the axis has its cut-off at "
                "(t₁ + t₂)/2.",
            )
        ],
    )
