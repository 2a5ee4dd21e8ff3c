"""Sections 4.1 and 4.2 of the paper, and their proofs: the influence functions."""

from functools import partial

import numpy as np
import sympy as sp
from scipy import stats

from twomeans.analysis import analyze
from twomeans.clusters import NormalMixture
from twomeans.paper.audit.claim import CheckRegistry
from twomeans.paper.audit.context import EPSILON, POINTS, AuditContext, build_cubature
from twomeans.paper.audit.evidence import (
    Close,
    Evidence,
    Identical,
    Less,
    compare_numbers,
    format_numbers,
)
from twomeans.paper.audit.formulas import (
    SIMPLIFICATION,
    compare_formula,
    describe_conditional_identity,
    require_identity,
)
from twomeans_derive import asymptotics
from twomeans_derive.estimators import kmeans
from twomeans_derive.formulas.forms import r
from twomeans_derive.notation import epsilon, mu, u, weight
from twomeans_derive.propositions import cells, error_rate, printed, rule

CHECKS = CheckRegistry()
# A weight at which the cut-off is not midway between the groups.
COUNTEREXAMPLE_PI1 = 0.4


def _register_formula(location: str, statement: str, derivation: str, label: str) -> None:
    """Register a claim that the comparison ``label`` of ``derivation`` decides alone."""
    check = partial(compare_formula, derivation=derivation, label=label)
    CHECKS.register(location, statement)(check)


def _compare_influence(
    context: AuditContext, derivation: str, label: str, order: int, pi1: float
) -> Evidence:
    """Check the error rate's influence of ``order`` 1 or 2, symbolically and by its definition."""
    criteria = []
    for penalty in ("means", "medoids"):
        result = context.analyze_mixture(3, 2, pi1, penalty)
        actual = (result.influence, result.influence2)[order - 1](POINTS[0])
        expected = context.compute_reference_influence(pi1, penalty)[order - 1]["error_rate"]
        criteria.append(Close(actual, expected, 1e-5))
    error = max(criterion.relative_error for criterion in criteria)
    note = f"Finite contamination of 2-means and 2-medoids differs from it by {error:.1g}."
    if order == 2:
        note += " It takes the rule to be optimal, as in Proposition 1."
    return compare_formula(context, derivation, label, *criteria, note=note)


@CHECKS.register(
    "section 4.2", "F_ε is π₁F₁,ε + π₂F₂,ε, with the point mass added to its own group."
)
def check_contaminated_mixture(context: AuditContext) -> Evidence:
    *groups, point = sp.symbols("F1 F2 point")
    parts = [printed.contaminate_group(groups[j], sp.S(1 - j), point) for j in (0, 1)]
    total = weight[1] * parts[0] + weight[2] * parts[1]
    mixture = (1 - epsilon) * (weight[1] * groups[0] + weight[2] * groups[1]) + epsilon * point
    deficit = sp.factor((mixture - total).subs(point, 1).subs(weight[1], 1 - weight[2]))
    mass = str(deficit).replace("epsilon", "ε").replace("weight_2", "π₂").replace("*", "·")
    return Evidence(
        f"For x in group 1, F_ε minus the sum has the mass {mass}.",
        [Identical(total, mixture)],
        correction="The weights must be (1 − ε)πⱼ + εδⱼ(x), with each part rescaled to mass 1. "
        "No result uses this form.",
    )


@CHECKS.register("equation (6)", "Under model (M), a translation puts the centres at ∓τ e1.")
def check_axial_form(context: AuditContext) -> Evidence:
    search = context.conjecture
    restricted = [outcome.margin < 0 for outcome in search.familiar]
    general = [o.margin < 0 for o in search.outcomes] + [e.refutes for e in search.examples]
    return Evidence(
        f"The centres are off the axis in {sum(general):,} of {len(general):,} models, and in "
        f"{sum(restricted):,} of the {len(restricted):,} that have normal groups or a convex "
        "penalty no steeper than x². After the translation the groups are no longer at ∓μ, unless "
        "the cut-off was 0.",
        required=[Close(restricted, False)],
        general=[Close(general, False)],
        correction="It holds where Conjecture 1 does.",
    )


@CHECKS.register(
    "section 4.2", "An orthogonal map puts both centres on the axis; a translation then gives (6)."
)
def check_rotation_order(context: AuditContext) -> Evidence:
    means = np.array([[0, 2], [3, 3]])
    before, after = (
        abs(np.linalg.det(analyze(NormalMixture(means - origin, [0.4, 0.6])).centers))
        for origin in (0, means.mean(axis=0))
    )
    return Evidence(
        f"For groups at (0, 2) and (3, 3), the centres span the area {before:.3g} with the origin, "
        f"and {after:.1g} once the groups' midpoint is translated to it.",
        required=[Close(after, 0, atol=1e-9)],
        general=[Close(before, 0, atol=1e-9)],
        correction="The translation must come first.",
        hand_proof="an orthogonal map preserves that area, which is 0 for centres on the axis.",
    )


@CHECKS.register(
    "section 4.2", "The error rate's influence function is unchanged by a rigid motion."
)
def check_equivariance(context: AuditContext) -> Evidence:
    rotation, shift = np.array([[0.6, 0.8], [-0.8, 0.6]]), np.array([5.0, -2.0])
    means = np.array([[-1.5, 0], [1.5, 0]]) @ rotation + shift
    return compare_numbers(
        "A rotated and translated model against the one on the axis",
        analyze(NormalMixture(means, [0.4, 0.6])).influence(POINTS @ rotation + shift),
        context.analyze_mixture(pi1=0.4).influence(POINTS),
    )


@CHECKS.register(
    "Proposition 2, equation (7)", "IF(ER) is an integral over the separating hyperplane."
)
def check_proposition_2(context: AuditContext) -> Evidence:
    return _compare_influence(context, "proposition-2", "equation (7)", order=1, pi1=0.4)


_register_formula(
    "Propositions 2 and 3",
    "IF(b) is τ times the sum of the centres' axial influences.",
    "influence",
    "IF(b) in Proposition 2",
)
_register_formula(
    "Propositions 2 and 3",
    "IF(A2) is the difference of the centres' transverse influences.",
    "influence",
    "IF(A2) in Proposition 2",
)


@CHECKS.register(
    "equation (.4)", "The error rate changes by the weighted densities at k, times k's speed."
)
def check_error_derivative(context: AuditContext) -> Evidence:
    axial, transverse, intercept = sp.symbols("axial transverse intercept")
    k = asymptotics.solve_boundary(sp.Matrix([axial, transverse]), intercept)
    first, second = (error_rate.density_of[j](k) for j in kmeans.CLUSTERS)
    derivative = error_rate.get_line_error_rate(k).diff(intercept)
    return Evidence(
        SIMPLIFICATION,
        [
            Identical(printed.build_error_slope(first, second, k.diff(intercept)), derivative),
            Identical(printed.build_cutoff(axial, transverse, intercept), k),
        ],
    )


@CHECKS.register("equation (.5)", "At ε = 0, k moves at the speed −(IF(b) + y2'IF(A2))/α₁.")
def check_cutoff_derivative(context: AuditContext) -> Evidence:
    axial, transverse = (epsilon * influence for influence in rule.direction_influence.values())
    k = asymptotics.solve_boundary(
        sp.Matrix([rule.alpha + axial, transverse]), epsilon * rule.intercept_influence
    )
    return Evidence(
        SIMPLIFICATION, [Identical(printed.CUT_SPEED, asymptotics.differentiate_at_zero(k))]
    )


@CHECKS.register(
    "section 4.2", "The centres' influence function is M⁻¹ times the scores ω₁ and ω₂."
)
def check_center_influence(context: AuditContext) -> Evidence:
    actual, expected = [], []
    for penalty, score in (
        ("means", printed.build_means_score),
        ("medoids", printed.build_medoids_score),
    ):
        result, scores = context.analyze_mixture(3, 2, 0.4, penalty), np.zeros((2, 2))
        scores[1] = np.array(score(sp.Matrix(POINTS[0] - result.centers[1])), float).ravel()
        actual.append(np.linalg.solve(result.matrix, scores.ravel()))
        expected.append(context.compute_reference_influence(0.4, penalty)[0]["centers"].ravel())
    return compare_numbers(
        "Against finite contamination of 2-means and 2-medoids", actual, expected, 1e-5
    )


@CHECKS.register(
    "sections 4.2 and 7",
    "With a regular M, a bounded gradient and a first moment, IF(ER) is bounded.",
)
def check_bounded_influence(context: AuditContext) -> Evidence:
    growth = []
    for penalty in ("medoids", "huber(1)"):
        result = context.analyze_mixture(3, 2, 0.4, penalty, "student(3)")
        near, far = (abs(result.influence(POINTS * scale)).max() for scale in (1e4, 1e9))
        growth.append(far / near)
    return Evidence(
        "From ‖x‖ near 1e4 to 1e9, under Student groups, it changes by the factors "
        f"{format_numbers(growth)} for the medoid and Huber penalties.",
        [Less(growth, 1.01)],
    )


@CHECKS.register(
    "equation (8)", "Under model (M) the two groups have equal densities on the hyperplane.", rank=5
)
def check_equal_densities(context: AuditContext) -> Evidence:
    comparison = context.get_comparison("proposition-2", "equation (8)")
    identity = require_identity(comparison)
    pi1 = COUNTEREXAMPLE_PI1
    cutoff = context.analyze_mixture(pi1=pi1).cutoff
    first, second = stats.norm.pdf(cutoff, [-1.5, 1.5])
    return Evidence(
        f"{describe_conditional_identity(identity, comparison.condition, 'proposition-2')} For "
        f"normal groups at π₁ = {pi1}, Δ = 3, the cut-off is {cutoff:.9f}, and π₁f₁ − π₂f₂ there "
        f"is {pi1 * first - (1 - pi1) * second:.7f}, where (8) gives "
        f"{(2 * pi1 - 1) * stats.norm.pdf(1.5):.7f}.",
        required=[identity],
        general=[Close(first, second)],
        headline="Equation (8), and the short influence function after it, need equal weights.",
    )


@CHECKS.register("after equation (8)", "Under model (M), IF(ER) is (π₁ − π₂) f(0) IF(b)/α₁.")
def check_short_form(context: AuditContext) -> Evidence:
    comparison = context.get_comparison("proposition-2", "the form for model (M)")
    identity = require_identity(comparison)
    pi1 = COUNTEREXAMPLE_PI1
    result = context.analyze_mixture(pi1=pi1)
    # IF(b)/α₁ is minus the influence of the cut-off, which is the centres' midpoint.
    cutoff_influence = result.center_influence(POINTS[:1])[0, :, 0].mean()
    short_form = (2 * pi1 - 1) * stats.norm.pdf(1.5) * -cutoff_influence
    influence = result.influence(POINTS[0])
    return Evidence(
        f"{describe_conditional_identity(identity, comparison.condition, 'proposition-2')} For "
        f"normal groups at π₁ = {pi1}, Δ = 3 and x = ({format_numbers(POINTS[0])}), it gives "
        f"{short_form:.5f}, and IF(ER) is {influence:.5f}.",
        required=[identity],
        general=[Close(short_form, influence, atol=1e-12)],
        correction="In general it is (π₁f₁(C) − π₂f₂(C)) IF(b)/α₁, where the f are the univariate "
        "marginal densities and C is the cut-off.",
    )


@CHECKS.register("section 4.2", "Under model (O) the first-order influence function vanishes.")
def check_zero_influence(context: AuditContext) -> Evidence:
    densities = {
        error_rate.density_of[j](0): cells.get_group_density(mean).subs(u, 0)
        for j, mean in ((1, -mu), (2, mu))
    }
    return Evidence(
        "The integrand of (7) is simplified at equal weights and the cut-off 0 of Proposition 1.",
        [
            Identical(
                error_rate.derive_integrand(1).subs(densities | error_rate.BALANCED), sp.S.Zero
            )
        ],
    )


@CHECKS.register("equation (9)", "For small ε the error rate changes by about ε IF.")
def check_first_order_expansion(context: AuditContext) -> Evidence:
    return compare_numbers(
        f"Against the contaminated problem at ε = {EPSILON:g}, π₁ = 0.4",
        context.compute_excess_errors(0.4) / EPSILON,
        context.analyze_mixture(pi1=0.4).influence(POINTS),
        rtol=0.01,
    )


@CHECKS.register("section 4.2", "The influence function has the mean zero.")
def check_zero_mean(context: AuditContext) -> Evidence:
    result = context.analyze_mixture(pi1=0.4)
    points, masses = build_cubature(result)
    values = result.influence(points)
    ratio = abs(masses @ values) / (masses @ abs(values))
    return Evidence(
        f"By quadrature, its mean is {ratio:.1g} times its mean absolute value.",
        [Less(ratio, 1e-8)],
    )


@CHECKS.register("Proposition 3, equation (10)", "Under model (O), IF2(ER) is the integral given.")
def check_proposition_3(context: AuditContext) -> Evidence:
    return _compare_influence(context, "proposition-3", "equation (10)", order=2, pi1=0.5)


@CHECKS.register(
    "equation (.6)", "IF2 integrates the densities' slopes against the squared speed of k."
)
def check_error_second_derivative(context: AuditContext) -> Evidence:
    first, second = (cells.get_group_density(mean).diff(u).subs(u, 0) for mean in (-mu, mu))
    return Evidence(
        f"{SIMPLIFICATION} So are the two slopes.",
        [
            Identical(
                printed.build_error_curvature(first, second),
                error_rate.derive_second_order_integrand(),
            ),
            Identical(printed.DENSITY_SLOPE, first),
            Identical(-printed.DENSITY_SLOPE, second),
        ],
    )


@CHECKS.register("after Proposition 3", "Under model (O) the error rate changes by about ε² IF2/2.")
def check_second_order_expansion(context: AuditContext) -> Evidence:
    return compare_numbers(
        f"Against the contaminated problem at ε = {EPSILON:g}",
        2 * context.compute_excess_errors(0.5) / EPSILON**2,
        context.analyze_mixture().influence2(POINTS),
        rtol=0.01,
    )


@CHECKS.register(
    "sections 4.2 and 4.3", "Under model (O) contamination raises the error rate: IF2 is positive."
)
def check_positive_influence2(context: AuditContext) -> Evidence:
    result = context.analyze_mixture()
    on_grid = result.influence2(build_cubature(result)[0]).min()
    at_centers = result.influence2(result.centers).max()
    return Evidence(
        f"IF2 is {at_centers:.1g} at the centres, and at least {on_grid:.1g} on a grid of other "
        "points.",
        required=[Less(0, on_grid)],
        general=[Less(1e-20, at_centers)],
        correction="Read ≥ for >: a point mass on a centre moves nothing.",
    )


@CHECKS.register("after Proposition 3", "The normal generator has the derivative −exp(−r/2)/2.")
def check_generator_derivative(context: AuditContext) -> Evidence:
    derivative = printed.build_normal_generator(r).diff(r)
    return Evidence(
        SIMPLIFICATION, [Identical(printed.build_normal_generator_slope(r), derivative)]
    )


_register_formula(
    "after Proposition 3",
    "Under normal groups, IF2 has the closed form given.",
    "proposition-3",
    "the normal IF2",
)
_register_formula(
    "section 4.2",
    "At p = 1, IF is the cut-off's influence times π₂f₂ − π₁f₁ there.",
    "proposition-2",
    "the univariate IF",
)
_register_formula(
    "section 4.2",
    "At p = 1, IF2 is −f'(0)/4 times the squared sum of the centres' influences.",
    "proposition-3",
    "the univariate IF2",
)
