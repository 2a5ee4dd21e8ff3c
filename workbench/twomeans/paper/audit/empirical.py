"""Section 6 of the paper: its models, Table 1, and what it reads from the table."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

from twomeans.paper.audit import table
from twomeans.paper.audit.claim import CheckRegistry
from twomeans.paper.audit.context import METHOD_NAMES, Z_THRESHOLD, AuditContext
from twomeans.paper.audit.evidence import Close, Evidence, Less, compare_numbers, format_numbers
from twomeans_numeric.core.monte_carlo import compute_standard_error
from twomeans_numeric.core.types import FloatArray

CHECKS = CheckRegistry()
DELTAS = range(1, 6)
# Error rates that differ by less count as tied, whatever the Monte-Carlo error.
TIE_TOLERANCE = 0.001


@dataclass(frozen=True)
class _Advantage:
    """The error rate of ``competitor`` minus that of a method, by Δ (rows) and replicate."""

    competitor: str
    differences: FloatArray

    @property
    def mean(self) -> FloatArray:
        return np.asarray(self.differences.mean(axis=1))

    @property
    def margin_of_error(self) -> FloatArray:
        return Z_THRESHOLD * compute_standard_error(self.differences)

    def __str__(self) -> str:
        means = format_numbers(self.mean.round(4))
        return f"At Δ = 1 to 5, {METHOD_NAMES[self.competitor]} errs more by {means}."


def _compute_advantage(
    context: AuditContext, model: str, method: str, competitor: str
) -> _Advantage:
    rows = [context.table.simulated.simulations[model, delta] for delta in DELTAS]
    differences = [row[competitor].error_rates - row[method].error_rates for row in rows]
    return _Advantage(competitor, np.array(differences))


def _compare_fisher_with_others(context: AuditContext, model: str) -> Evidence:
    advantages = [_compute_advantage(context, model, "fisher", m) for m in ("2-means", "logistic")]
    return Evidence(
        f"{' '.join(map(str, advantages))} Differences below {TIE_TOLERANCE} count as ties.",
        [Less(-a.margin_of_error - TIE_TOLERANCE, a.mean) for a in advantages],
    )


def _compute_student_tail(z: float) -> float:
    """The mass beyond ``z`` of Student's t with 4 degrees of freedom, scaled to variance 1."""
    return float(stats.t.sf(z * stats.t.std(4), 4))


def _compute_tail_ratio(z: float) -> float:
    return _compute_student_tail(z) / float(stats.norm.sf(z))


@CHECKS.register("section 6", "Flipping the sign of Y unless X < α'Y gives a skew-normal variable.")
def check_skew_normal_sampling(context: AuditContext) -> Evidence:
    x, y = context.create_rng().standard_normal((2, 100_000))
    test = stats.ks_1samp(np.where(x < y, y, -y), stats.skewnorm(1).cdf, method="asymp")
    return Evidence(
        f"At α = 1, {len(x):,} draws are within {test.statistic:.2g} of SciPy's skew-normal law.",
        [Less(1e-6, test.pvalue)],
    )


@CHECKS.register(
    "section 6, model (SN)", "Moving the location by −√(1/π) centres each group on ±Δ/2."
)
def check_skew_normal_mean(context: AuditContext) -> Evidence:
    return compare_numbers(
        "That shift against the skew-normal's mean", math.sqrt(1 / math.pi), stats.skewnorm.mean(1)
    )


@CHECKS.register("section 6, model (SN)", "The skew-normal groups have the identity covariance.")
def check_skew_normal_covariance(context: AuditContext) -> Evidence:
    variance = stats.skewnorm.var(1)
    return Evidence(
        f"Their scale matrix is the identity. The first coordinate's variance is {variance:.4f}.",
        [Close(variance, 1)],
    )


@CHECKS.register(
    "section 6, model (T)", "The Student groups are scaled to the identity covariance."
)
def check_student_scale(context: AuditContext) -> Evidence:
    criterion = Close(
        [table.PRINTED["T", delta][0] * table.UNIT for delta in DELTAS],
        [_compute_student_tail(delta / 2) for delta in DELTAS],
        rtol=0,
        atol=table.UNIT / 2,
    )
    error = abs(criterion.difference).max()
    return Evidence(
        f"With that scaling, the exact Bayes rates are within {error:.1g} of the printed ones.",
        [criterion],
    )


@CHECKS.register(
    "section 6",
    "These Student groups have thinner tails than normal groups of the same covariance.",
    rank=9,
)
def check_student_tails(context: AuditContext) -> Evidence:
    ratios = [_compute_tail_ratio(z) for z in (3, 5)]
    summary = (
        f"Beyond 3 and 5 standard deviations they have {format_numbers(ratios)} times the normal's "
        "mass."
    )
    if _compute_tail_ratio(1) < 1 < ratios[0]:
        crossing = optimize.brentq(lambda z: _compute_tail_ratio(z) - 1, 1, 3)
        summary += f" The two tails have equal mass beyond {crossing:.2f}."
    return Evidence(
        summary,
        [Less(ratios, 1)],
        headline="Student tails are heavier than normal ones, not thinner.",
    )


CHECKS.add_uncheckable(
    "section 6",
    "Other dimensions, sample sizes and numbers of samples gave similar results.",
    "Those settings and results are not given.",
)


@CHECKS.register(
    "Table 1", "The Bayes rates, and the three methods' means and standard deviations.", rank=6
)
def check_table_1(context: AuditContext) -> Evidence:
    cells, flagged = context.table.cells, context.table.flagged
    return Evidence(
        f"{len(cells) - len(flagged)} of {len(cells)} numbers agree, with groups of 50 rows, "
        "2-means from one random start, and logistic regression as in R's glm.",
        [table.require_agreement(cells)],
        correction=" ".join(f"{cell}." for cell in flagged),
        headline=f"Table 1 is reproduced, apart from {len(flagged)} of its {len(cells)} numbers.",
    )


@CHECKS.register("Table 1", "The 2-means column describes the minimiser of objective (1).")
def check_global_optimum(context: AuditContext) -> Evidence:
    simulation = context.simulate("SN", delta=2, methods="2-means", sampling="fixed")
    mean, sd = table.build_method_cells("SN", 2, "2-means", simulation["2-means"].error_rates)
    local_cells = [cell for cell in context.table.cells if cell.method == "2-means"]
    return Evidence(
        f"At (SN) Δ = 2, {mean.printed:.4f} (SD {sd.printed:.4f}) is printed, and the global "
        f"minimum gives {mean.computed:.3f} (SD {sd.computed:.3f}).",
        required=[table.require_agreement(local_cells)],
        general=[table.require_agreement([mean, sd])],
        correction="The column matches the local minimum that Hartigan and Wong's method finds "
        "from one random start.",
    )


@CHECKS.register("section 6", "Under (IN), the three methods perform comparably.")
def check_comparable_methods(context: AuditContext) -> Evidence:
    excess = np.array(
        [_compute_advantage(context, "IN", "fisher", m).mean for m in ("2-means", "logistic")]
    )
    return Evidence(
        "It is read as error rates within 0.02 of Fisher's. At Δ = 1 to 5, 2-means errs more than "
        f"Fisher's rule by {format_numbers(excess[0].round(4))}.",
        required=[Close(excess[:, 2:], 0, atol=0.02)],
        general=[Close(excess[:, :2], 0, atol=0.02)],
        correction="It holds for well-separated groups.",
    )


@CHECKS.register(
    "sections 6 and 7", "Under (IN), 2-means errs least once the groups are far enough apart."
)
def check_normal_ranking(context: AuditContext) -> Evidence:
    advantages = [_compute_advantage(context, "IN", "2-means", m) for m in ("fisher", "logistic")]
    # The median, since one start in thousands fails and moves the mean.
    medians = [np.median(advantage.differences[-1]) for advantage in advantages]
    return Evidence(
        f"{' '.join(map(str, advantages))} At Δ = 5 the medians are {format_numbers(medians, 2)}.",
        [Less(0, medians)],
    )


@CHECKS.register("section 6", "Under (T), Fisher's rule seems to be the best choice.")
def check_student_ranking(context: AuditContext) -> Evidence:
    return _compare_fisher_with_others(context, "T")


@CHECKS.register("section 6", "Under (T), the order of 2-means and the logistic rule depends on Δ.")
def check_student_order_reversal(context: AuditContext) -> Evidence:
    advantage = _compute_advantage(context, "T", "2-means", "logistic")
    mean, margin = advantage.mean, advantage.margin_of_error
    return Evidence(
        str(advantage), [Less((mean + margin).min(), 0), Less(0, (mean - margin).max())]
    )


@CHECKS.register(
    "section 6", "Fisher's rule does well under (T) because fewer points fall in the tails."
)
def check_tail_explanation(context: AuditContext) -> Evidence:
    ratio, rows = _compute_tail_ratio(3), context.table.simulated.simulations
    student, normal = (
        np.mean([rows[model, d]["fisher"].mean - rows[model, d].bayes_error_rate for d in DELTAS])
        for model in ("T", "IN")
    )
    return Evidence(
        f"{ratio:.1f} times as many fall beyond 3 standard deviations. The rule's mean excess over "
        f"the Bayes rate is {student:.4f} under (T), and {normal:.4f} under (IN).",
        [Less(ratio, 1)],
    )


@CHECKS.register("section 6", "Under (DN), Fisher's rule is the best overall.")
def check_correlated_ranking(context: AuditContext) -> Evidence:
    return _compare_fisher_with_others(context, "DN")


@CHECKS.register("section 6", "Under (DN), 2-means beats the logistic rule once Δ is large enough.")
def check_correlated_advantage(context: AuditContext) -> Evidence:
    advantage = _compute_advantage(context, "DN", "2-means", "logistic")
    return Evidence(str(advantage), [Less(advantage.margin_of_error[-1], advantage.mean[-1])])


@CHECKS.register(
    "sections 6 and 7", "Under (SN), 2-means matches Fisher's rule for well-separated groups."
)
def check_skew_normal_ranking(context: AuditContext) -> Evidence:
    advantage = _compute_advantage(context, "SN", "2-means", "fisher")
    return Evidence(str(advantage), [Less(-advantage.margin_of_error[-2:], advantage.mean[-2:])])


@CHECKS.register(
    "section 7", "Under the other models, 2-means is a good alternative to the logistic rule."
)
def check_logistic_alternative(context: AuditContext) -> Evidence:
    advantages = [_compute_advantage(context, m, "2-means", "logistic") for m in ("T", "DN", "SN")]
    means = np.transpose([advantage.mean for advantage in advantages])
    bounds = -np.transpose([advantage.margin_of_error for advantage in advantages]) - TIE_TOLERANCE
    return Evidence(
        f"Under (T), (DN) and (SN) the logistic rule errs more by {format_numbers(means[0], 2)} at "
        f"Δ = 1, and by {format_numbers(means[-1], 2)} at Δ = 5.",
        required=[Less(bounds[-1], means[-1])],
        general=[Less(bounds[:-1], means[:-1])],
        correction="It holds for well-separated groups.",
    )
