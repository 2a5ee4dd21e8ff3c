"""Section 3 of the paper, the proof of Proposition 1, and the error rate of k clusters."""

from itertools import combinations

import numpy as np
import sympy as sp
from scipy import stats

from twomeans.analysis import analyze
from twomeans.clusters import NormalMixture
from twomeans.paper.audit.claim import CheckRegistry
from twomeans.paper.audit.context import Z_THRESHOLD, AuditContext, build_cubature
from twomeans.paper.audit.evidence import (
    Close,
    Evidence,
    Identical,
    Less,
    compare_numbers,
    format_numbers,
)
from twomeans.paper.audit.formulas import describe_conditional_identity, require_identity
from twomeans_derive.notation import p
from twomeans_derive.propositions import printed
from twomeans_numeric.core.monte_carlo import compute_binomial_error
from twomeans_numeric.core.types import Array, FloatArray, IndexArray
from twomeans_numeric.reference.direct import compute_distances

CHECKS = CheckRegistry()
DRAW_COUNT = 200_000
# Groups whose optimal centres can be asymmetric: 0.9 N(0, 1) + 0.1 N(0, 10²).
COUNTEREXAMPLE_FAMILY = "contaminated-normal(0.1, 10)"


def _sample_mixture(
    context: AuditContext, means: FloatArray, weights: list[float]
) -> tuple[FloatArray, IndexArray]:
    rng = context.create_rng()
    groups = rng.choice(len(weights), DRAW_COUNT, p=weights)
    return means[groups] + rng.standard_normal((DRAW_COUNT, means.shape[1])), groups


def _compare_error_rate(description: str, errors: Array, error_rate: float) -> Evidence:
    """Compare ``error_rate`` with the mean of the 0-1 ``errors`` of simulated points."""
    standard_error = compute_binomial_error(error_rate, DRAW_COUNT)
    return Evidence(
        f"{description} gives {errors.mean():.4f} ± {standard_error:.4f} on {DRAW_COUNT:,} draws; "
        f"the computed error rate is {error_rate:.4f}.",
        [Close(errors.mean(), error_rate, rtol=0, atol=Z_THRESHOLD * standard_error)],
    )


@CHECKS.register(
    "equations (4), (5) and (.3)", "The error rate is each group's mass beyond the hyperplane."
)
def check_error_rate(context: AuditContext) -> Evidence:
    result = context.analyze_mixture(pi1=0.4)
    points, groups = _sample_mixture(context, np.array([[-1.5, 0], [1.5, 0]]), [0.4, 0.6])
    clusters = compute_distances(points, result.centers).argmin(axis=1)
    return _compare_error_rate("Taking the nearer centre", clusters != groups, result.error_rate)


@CHECKS.register("section 3", "The error rate is the same for every strictly increasing penalty.")
def check_penalty_invariance(context: AuditContext) -> Evidence:
    balanced, unbalanced = (
        [context.analyze_mixture(3, 2, pi1, penalty).error_rate for penalty in ("means", "medoids")]
        for pi1 in (0.5, 0.4)
    )
    return Evidence(
        f"At Δ = 3, 2-means and 2-medoids have the error rates {format_numbers(balanced, 5)} at "
        f"π₁ = 0.5, and {format_numbers(unbalanced, 5)} at π₁ = 0.4.",
        required=[Close(balanced[0], balanced[1], rtol=1e-9)],
        general=[Close(unbalanced[0], unbalanced[1], rtol=1e-9)],
        correction="Its formula is the same, which is probably what is meant. Its value is the "
        "same if the hyperplane is.",
    )


@CHECKS.register("section 3", "The Bayes rule has the smallest error rate.")
def check_bayes_rule(context: AuditContext) -> Evidence:
    cutoffs = np.linspace(-1, 1, 4001)
    error_rates = 0.4 * stats.norm.sf(cutoffs + 1.5) + 0.6 * stats.norm.cdf(cutoffs - 1.5)
    return compare_numbers(
        "Its error rate against the best of 4,001 cut-offs",
        context.analyze_mixture(pi1=0.4).bayes_error_rate,
        error_rates.min(),
    )


def _compare_with_bayes_rule(context: AuditContext, penalty: str) -> Evidence:
    """The derivation assumes uniqueness; only a counterexample shows that it has to."""
    comparison = context.get_comparison("proposition-1", "Proposition 1")
    identity = require_identity(comparison)
    regular = [context.analyze_mixture(3, 2, 0.5, penalty, f) for f in ("normal", "student(5)")]
    candidate = context.analyze_mixture(2, 1, 0.5, penalty, COUNTEREXAMPLE_FAMILY)
    *required, general = (
        Close(result.error_rate, result.bayes_error_rate, 1e-9) for result in (*regular, candidate)
    )
    return Evidence(
        f"{describe_conditional_identity(identity, comparison.condition, 'proposition-1')} For "
        f"{COUNTEREXAMPLE_FAMILY} groups at Δ = 2, p = 1 and the penalty {penalty}, the best "
        f"centres are {format_numbers(candidate.centers, 10)}"
        f"{'' if candidate.unique else ' or their mirror image'}. Their error rate is "
        f"{candidate.error_rate:.8f}, and the Bayes rule's {candidate.bayes_error_rate:.8f}.",
        required=[identity, *required],
        general=[general],
        correction="So the condition cannot be dropped.",
        headline="Proposition 1 needs a unique minimiser, which heavy-tailed groups can lack.",
    )


@CHECKS.register(
    "Proposition 1, abstract and section 7",
    "Under any balanced mixture of two like spherical groups, 2-means has the Bayes error rate.",
    rank=1,
)
def check_proposition_1(context: AuditContext) -> Evidence:
    return _compare_with_bayes_rule(context, "means")


@CHECKS.register(
    "Proposition 1, second part", "Given Conjecture 1, so has every generalized 2-means."
)
def check_generalized_proposition_1(context: AuditContext) -> Evidence:
    return _compare_with_bayes_rule(context, "power(3)")


@CHECKS.register(
    "equations (.1) and (.2)", "With centres on the axis, (3) holds on either side of the cut-off."
)
def check_axial_conditions(context: AuditContext) -> Evidence:
    result, integrals = context.analyze_mixture(3, 1, 0.5, "huber(5)"), []
    for center, bound in zip(result.centers[:, 0], ("high", "low"), strict=True):
        points, masses = build_cubature(result, **{bound: result.cutoff})
        integrals.append(masses @ np.clip(points[:, 0] - center, -5, 5))
    return Evidence(
        "Under Huber's penalty and normal groups the two integrals are "
        f"{format_numbers(integrals, 1)}.",
        [Close(integrals, 0, atol=1e-6)],
    )


@CHECKS.register("proof of Proposition 1", "Reflecting equation (.1) shows that T2 = −T1.")
def check_reflection(context: AuditContext) -> Evidence:
    sums = [
        context.analyze_mixture(delta, 1, family=COUNTEREXAMPLE_FAMILY).centers.sum()
        for delta in (2, 3)
    ]
    return Evidence(
        f"For {COUNTEREXAMPLE_FAMILY} groups at Δ = 2 and 3, T1 + T2 is {format_numbers(sums)}.",
        required=[Close(sums[1], 0, atol=1e-9)],
        general=[Close(sums[0], 0, atol=1e-9)],
        correction="The step needs a unique solution.",
        hand_proof="the reflection x → T1 + T2 − x preserves f only if T1 + T2 = 0 already.",
    )


@CHECKS.register("proof of Proposition 1", "For a non-increasing g, f1 > f2 exactly where x1 < 0.")
def check_density_order(context: AuditContext) -> Evidence:
    x = np.linspace(-3, 3, 60)
    radii = abs(np.array([x + 1, x - 1]))
    strict, flat = (
        np.sign(x) * np.subtract(*stats.norm.pdf(np.maximum(radii, plateau))) for plateau in (0, 2)
    )
    return Evidence(
        f"For groups at ±1 it fails at {(strict >= 0).sum()} of {len(x)} points under "
        f"g = exp(−r/2), and at {(flat >= 0).sum()} under g = exp(−max(r, 4)/2).",
        required=[Less(strict, 0)],
        general=[Less(flat, 0)],
        correction="It needs a strictly decreasing g; otherwise the densities can tie. Ties do "
        "not change the Bayes error rate, so nothing else is affected.",
    )


@CHECKS.register(
    "section 7", "With k clusters, the error rate is an inclusion-exclusion sum over half-spaces."
)
def check_inclusion_exclusion(context: AuditContext) -> Evidence:
    means, weights = np.array([[-2.0, 0], [0, 2], [2, -0.5]]), [0.3, 0.3, 0.4]
    result = analyze(NormalMixture(means, weights))
    points, groups = _sample_mixture(context, means, weights)
    errors = np.zeros(DRAW_COUNT)
    for group, center in enumerate(result.centers):
        others = np.delete(result.centers, group, 0)
        rules = (printed.build_rule(sp.Matrix(center), sp.Matrix(other)) for other in others)
        half_spaces = [points @ np.array(a, float).ravel() + float(b) < 0 for a, b in rules]
        for order in (1, 2):
            for subset in combinations(half_spaces, order):
                errors += printed.get_union_sign(order) * (
                    np.all(subset, axis=0) & (groups == group)
                )
    return _compare_error_rate("For three groups in the plane, the sum", errors, result.error_rate)


@CHECKS.register("section 7", "In the region A'x + B > 0 of l half-spaces, B has p entries.")
def check_half_space_shapes(context: AuditContext) -> Evidence:
    count = sp.Symbol("l")
    (_, column_count), length = printed.get_half_space_shapes(count)
    return Evidence(
        f"A'x has {column_count} entries, and B has {length}.",
        required=[Identical(column_count.subs(count, p), length.subs(count, p))],
        general=[Identical(column_count, length)],
        correction="The two agree only if l = p; a slip of notation.",
    )


CHECKS.add_uncheckable(
    "section 7",
    "The literature has no general way to differentiate an integral over a moving polyhedron.",
    "A remark on the literature. The derivation clusters does it with one surface term a face.",
)
