"""Ruwet's slides. What they share with the paper is judged by the same checks."""

from itertools import combinations

import numpy as np
import sympy as sp
from scipy import special

from twomeans.diagnosis import diagnose
from twomeans.estimator import TwoMeans
from twomeans.paper.audit import influence, optimality, procedure, shapes
from twomeans.paper.audit.claim import CheckRegistry
from twomeans.paper.audit.context import EPSILON, OUTLIER, POINTS, AuditContext
from twomeans.paper.audit.evidence import Close, Evidence, Identical, Less, compare_numbers
from twomeans_derive.estimators import kmeans
from twomeans_derive.notation import Penalty, center, u, y, z
from twomeans_derive.propositions import cells, printed, slides
from twomeans_numeric.core.types import FloatArray, IndexArray
from twomeans_numeric.reference.direct import compute_trimmed_minimum, find_best_split

CHECKS = CheckRegistry("slides")
BOUNDED_PENALTY = "x^2/(1 + x^2)"


def _build_sample(group_size: int, delta: float) -> tuple[FloatArray, IndexArray]:
    """Normal quantiles of two groups, asymmetric so that no two fits tie, and their labels."""
    labels = np.repeat([0, 1], group_size)
    ranks = np.tile(np.arange(group_size), 2) + 0.3 + 0.17 * labels
    return special.ndtri(ranks / group_size) + delta * labels, labels


CHECKS.register("generalized 2-means", "The centres minimise the mean penalty.")(
    procedure.check_objective_minimum
)
CHECKS.register("classification rule", "The clusters are half-spaces, with A and b as given.")(
    procedure.check_linear_rule
)
CHECKS.register("error rate", "The error rate is each group's mass beyond the hyperplane.")(
    optimality.check_error_rate
)
CHECKS.register("properties of the IF", "The influence function has the mean zero.")(
    influence.check_zero_mean
)
CHECKS.register("properties of the IF", "For small ε a functional changes by about ε IF.")(
    influence.check_first_order_expansion
)


@CHECKS.register(
    "IF of the error rate (1)", "Contamination lowers or keeps the error rate where IF ≤ 0."
)
def check_influence_sign(context: AuditContext) -> Evidence:
    unbalanced, balanced = (
        Close(
            context.compute_excess_errors(pi1) <= 0,
            context.analyze_mixture(pi1=pi1).influence(POINTS) <= 1e-12,
        )
        for pi1 in (0.4, 0.5)
    )
    return Evidence(
        f"At π₁ = 0.4 the signs disagree at {np.count_nonzero(unbalanced.difference)} of "
        f"{len(POINTS)} points. Under the balanced model IF is 0, and at ε = {EPSILON:g} the error "
        f"rate changes by up to {context.compute_excess_errors(0.5).max():+.1g}.",
        required=[unbalanced],
        general=[balanced],
        correction="The equivalence needs IF ≠ 0.",
    )


CHECKS.register("proposition", "IF(ER) is an integral over the separating hyperplane.")(
    influence.check_proposition_2
)
CHECKS.register("IF of T1 and T2", "The centres' influence is M⁻¹ times the scores.")(
    influence.check_center_influence
)


@CHECKS.register(
    "IF of T1 and T2", "The scores are −2(x − T) for 2-means, and −(x − T)/‖x − T‖ for 2-medoids."
)
def check_scores(context: AuditContext) -> Evidence:
    offset, identities = sp.Matrix([u - center[1], y - kmeans.transverse_center[1], z]), []
    for power, score in ((2, printed.build_means_score), (1, printed.build_medoids_score)):
        loss = cells.get_loss(1).replace(Penalty, lambda x, power=power: x**power)
        gradient = sp.Matrix([loss.diff(axis) for axis in (u, y, z)])
        identities.append(Identical(score(offset), -gradient))
    return Evidence("They are compared with minus the gradients.", identities)


@CHECKS.register(
    "a coefficient of M",
    "M11 of 2-means in the plane is the given sum of integrals over v1 < 0.",
    rank=7,
)
def check_matrix_entry(context: AuditContext) -> Evidence:
    comparison = context.get_comparison("matrix-slides", "M11 on the slides, as extracted")
    half_delta = sp.Rational(3, 2)
    readings = [
        slides.evaluate_entry(slides.integrate_printed_entry(count), half_delta)
        for count in (1, 2, 3)
    ]
    return Evidence(
        "For balanced normal groups at Δ = 3, the slides' change of variables gives "
        f"{slides.evaluate_entry(comparison.derived, half_delta):.10f} and the surface form "
        f"{context.analyze_mixture().matrix[0, 0]:.10f}. The formula as extracted gives "
        f"{readings[0]:.4f}.",
        [Identical(comparison.printed, comparison.derived)],
        correction="Brackets may have been lost, but with 1/‖T2 − T1‖² over two or all three of "
        f"the last integrals it gives {readings[1]:.4f} or {readings[2]:.4f}. The derivation "
        "matrix-slides has the corrected integrand.",
        headline="The slides' formula for M11, as extracted, does not give M11.",
    )


CHECKS.register("comments on the IF", "A bounded gradient and a first moment bound it.")(
    influence.check_bounded_influence
)
CHECKS.register("comments on the IF", "Outliers matter more in the smaller group.")(
    shapes.check_smaller_group_slope
)
CHECKS.register("comments on the IF", "Contamination matters more for closer groups.")(
    shapes.check_overlap_effect
)
CHECKS.register("model (N)", "Under the balanced normal mixture, IF(ER) is zero.")(
    influence.check_zero_influence
)


@CHECKS.register(
    "hair plot and diagnostic plot",
    "Shifting one row, or each of the C(n, k) sets of k rows, gives a curve of n times the change.",
)
def check_diagnostic_curves(context: AuditContext) -> Evidence:
    (rows, labels), shifts = _build_sample(5, 2), np.array([-40, -2.5, 2.5, 40])

    def count_errors(training_rows: FloatArray) -> int:
        return int(np.count_nonzero((rows >= find_best_split(training_rows)[1]) != labels))

    actual, expected, clean_count = [], [], count_errors(rows)
    is_covered = []
    for group_size in (1, 2):
        diagnosis = diagnose(rows, labels, shifts=shifts, group_size=group_size)
        subsets = set(map(frozenset, diagnosis.subsets))
        is_covered += [frozenset(s) in subsets for s in combinations(range(len(rows)), group_size)]
        for subset, curve in zip(diagnosis.subsets, diagnosis.curves, strict=True):
            mask = np.isin(np.arange(len(rows)), subset)
            actual.append(curve)
            expected.append([count_errors(rows + shift * mask) - clean_count for shift in shifts])
    curves = Close(actual, expected, rtol=0)
    return Evidence(
        f"Definitions. For 10 rows and k = 1 and 2, diagnose gives curves for {sum(is_covered)} of "
        f"the {len(is_covered)} sets, of which {curves.difference.any(axis=1).sum()} differ from "
        "refitting by exhaustive search.",
        [curves, Close(is_covered, True)],
    )


CHECKS.register("robust estimation", "2-medoids has a bounded IF.")(
    shapes.check_bounded_medoid_influence
)
CHECKS.register("robust estimation", "2-medoids has the breakdown point zero.")(
    shapes.check_medoid_breakdown
)


@CHECKS.register("robust estimation", "Every generalized 2-means has the breakdown point zero.")
def check_general_breakdown(context: AuditContext) -> Evidence:
    unbounded, bounded = map(context.fit_with_outlier, ("means", BOUNDED_PENALTY))
    return Evidence(
        f"With one of 41 rows at 1e9, the larger centre is {unbounded:.3g} for 2-means, and "
        f"{bounded:.3g} for the penalty {BOUNDED_PENALTY}.",
        required=[Less(OUTLIER / 2, unbounded)],
        general=[Less(OUTLIER / 2, bounded)],
        correction="It needs an unbounded penalty.",
    )


@CHECKS.register(
    "robust estimation", "Trimmed 2-means takes the best of all subsets of ⌊(1 − α)n⌋ rows."
)
def check_trimmed_objective(context: AuditContext) -> Evidence:
    rows, kept_count = _build_sample(5, 2)[0], 7
    centers = TwoMeans(trim=0.25).fit(rows[:, None]).cluster_centers_
    return compare_numbers(
        "A definition. Our fit at α = 0.25 against all subsets of 7 in 10 rows",
        np.sort(((rows - centers) ** 2).min(axis=0))[:kept_count].sum(),
        compute_trimmed_minimum(rows, kept_count),
    )


@CHECKS.register("conclusions", "A bounded penalty function makes the error rate more robust.")
def check_bounded_penalty(context: AuditContext) -> Evidence:
    def measure_growth(penalty: str) -> float:
        result = context.analyze_mixture(3, 2, 0.4, penalty)
        values = abs(result.influence(result.centers[0] + np.outer([0.5, 1e-12, 1e9], [1, 0])))
        return float(values[1:].max() / values[0])

    smooth, singular = measure_growth(BOUNDED_PENALTY), measure_growth("1 - exp(-sqrt(x))")
    return Evidence(
        "The larger of the influences at 1e-12 and at 1e9 from a centre, over that at 0.5, is "
        f"{smooth:.1g} for the penalty {BOUNDED_PENALTY} and {singular:.1g} for 1 − exp(−√x).",
        required=[Less(smooth, 100)],
        general=[Less(singular, 100)],
        correction="What bounds the influence is a bounded gradient, as an earlier slide says.",
    )


@CHECKS.register(
    "conclusions", "Trimming resists contamination that breaks the untrimmed method down."
)
def check_trimming_robustness(context: AuditContext) -> Evidence:
    untrimmed, trimmed = context.fit_with_outlier("means"), context.fit_with_outlier("means", 0.1)
    return Evidence(
        f"With one of 41 rows at 1e9, the larger centre is {untrimmed:.3g} without trimming, and "
        f"{trimmed:.3g} at α = 0.1.",
        [Less(OUTLIER / 2, untrimmed), Less(trimmed, 10)],
    )


@CHECKS.register("conclusions", "The diagnostic plot can reveal an influential observation.")
def check_outlier_detection(context: AuditContext) -> Evidence:
    (rows, labels), index = _build_sample(20, 6), 7  # not row 0, which would win a tie
    rows[index] = -8
    rank = list(diagnose(rows, labels).shift_ranking).index(index) + 1
    return Evidence(
        f"A row placed 8 standard deviations out ranks {rank} of {len(rows)}.", [Close(rank, 1)]
    )


CHECKS.add_uncheckable(
    "examples",
    "The plots of the exam results and the long jumps, and the surfaces of IF and IF2.",
    "The text holds neither the data nor the plots.",
)
