"""Section 5 of the paper: asymptotic loss and relative efficiency."""

import numpy as np
import sympy as sp

from twomeans.crossings import find_crossings
from twomeans.curves import a_loss, arce
from twomeans.models import Mixture
from twomeans.paper.audit.claim import CheckRegistry
from twomeans.paper.audit.context import METHOD_NAMES, Z_THRESHOLD, AuditContext, build_cubature
from twomeans.paper.audit.evidence import (
    Close,
    Evidence,
    Identical,
    Less,
    compare_numbers,
    format_numbers,
    require_decreasing,
)
from twomeans.paper.audit.formulas import describe_conditional_identity, require_identity
from twomeans_derive.notation import delta, p
from twomeans_derive.propositions.efficiency import ARCE, LOSS
from twomeans_numeric.core.types import FloatArray

CHECKS = CheckRegistry()
COMPETITORS = ("fisher", "logistic")
# The axes of Figure 5: Δ, and the last tick of the ordinate.
LOSS_DELTAS, LOSS_LAST_TICK = np.linspace(1, 10, 50), 2.5
ARCE_DELTAS, ARCE_LAST_TICK = np.linspace(1, 3, 50), 80


def _require_last_tick(values: FloatArray, last_tick: float) -> list[Less]:
    """The criteria that an axis drawn for ``values`` could end at ``last_tick``."""
    return [Less(last_tick / 2, values.max()), Less(values.max(), 2 * last_tick)]


def _compute_losses() -> FloatArray:
    return np.array([a_loss(LOSS_DELTAS, 2, method) for method in METHOD_NAMES])


def _describe_crossing(versus: str, ratios: FloatArray) -> str:
    """Where the ARCE against ``versus``, which is ``ratios`` at ``LOSS_DELTAS``, exceeds 1."""
    name = METHOD_NAMES[versus]
    if not ratios[0] < 1 < ratios[-1]:
        return f"{name} at {(ratios > 1).sum()} of {len(ratios)} values of Δ from 1 to 10"
    last_below = np.flatnonzero(ratios < 1)[-1]
    crossing = find_crossings(2, versus, LOSS_DELTAS[last_below:][:2].tolist(), digits=12)[-1]
    return f"{name} from Δ = {float(crossing):.8f}{' (certified)' * crossing.certified}"


@CHECKS.register("section 5", "All three rules are optimal under the balanced normal mixture.")
def check_optimality(context: AuditContext) -> Evidence:
    solutions = [context.solve_reference(0.5, method) for method in ("means", *COMPETITORS)]
    return compare_numbers(
        "Their error rates from their definitions against the Bayes rule's",
        [solution.values["error_rate"] for solution in solutions],
        context.analyze_mixture().bayes_error_rate,
    )


@CHECKS.register("section 5", "The excess error rate of a sample's rule falls as A-Loss/n.")
def check_convergence_rate(context: AuditContext) -> Evidence:
    sample_size, criteria, descriptions = 1000, [], []
    simulation = context.simulate(Mixture(3, 2), sample_size, 600, optimum="local")
    for method, name in METHOD_NAMES.items():
        rates, limit = simulation[method], a_loss(3, 2, method)
        criteria.append(Close(rates.loss, limit, rtol=0, atol=Z_THRESHOLD * rates.loss_se))
        descriptions.append(
            f"{rates.loss:.3f} ± {rates.loss_se:.3f} against {limit:.3f} for {name}"
        )
    return Evidence(
        f"At Δ = 3, p = 2, n = {sample_size:,}, n times the excess is {'; '.join(descriptions)}.",
        criteria,
    )


@CHECKS.register("section 5", "A-Loss is half the mean of IF2.")
def check_mean_influence2(context: AuditContext) -> Evidence:
    result = context.analyze_mixture()
    points, masses = build_cubature(result)
    return compare_numbers(
        "Quadrature of IF2 against the closed form of A-Loss",
        masses @ result.influence2(points) / 2,
        a_loss(3, 2),
    )


@CHECKS.register("section 5", "Pollard's conditions for asymptotically normal centres hold here.")
def check_pollard_conditions(context: AuditContext) -> Evidence:
    results = [context.analyze_mixture(distance) for distance in (0.5, 1, 2, 3, 5, 10)]
    min_eigenvalue = min(np.linalg.eigvalsh(-result.matrix).min() for result in results)
    is_unique = [result.unique for result in results]
    return Evidence(
        f"The optimum is unique at {sum(is_unique)} of {len(results)} values of Δ from 0.5 to 10, "
        f"and the least eigenvalue of the objective's Hessian is {min_eigenvalue:.2g}.",
        [Close(is_unique, True), Less(0, min_eigenvalue)],
    )


@CHECKS.register(
    "Proposition 4",
    "A-Loss of 2-means is the given sum of the centres' variances and covariances.",
    rank=8,
)
def check_proposition_4(context: AuditContext) -> Evidence:
    comparison = context.get_comparison("proposition-4", "Proposition 4")
    identity = require_identity(comparison)
    return Evidence(
        describe_conditional_identity(identity, comparison.condition, "proposition-4"),
        required=[identity],
        general=[Identical(comparison.printed, comparison.derived)],
        correction="For other p the variances of T12 and T22 are matrices, and the trace of their "
        "term is meant: p − 1 times that of one coordinate.",
        headline="Proposition 4 is written for p = 2; in general its last term is a trace.",
    )


@CHECKS.register(
    "Figure 5, left", "For Δ up to 10, the losses fill an axis that is marked up to 2.5."
)
def check_loss_axis(context: AuditContext) -> Evidence:
    losses = _compute_losses()
    return Evidence(
        f"From Δ = 1 on, the three losses reach {format_numbers(losses.max(axis=1))}.",
        _require_last_tick(losses, LOSS_LAST_TICK),
    )


@CHECKS.register(
    "Figure 5, right", "For Δ from 1 to 3, the efficiencies fill an axis marked up to 80.", rank=3
)
def check_arce_axis(context: AuditContext) -> Evidence:
    ratios = np.array([arce(ARCE_DELTAS, 2, versus) for versus in COMPETITORS])
    fisher, logistic = (f"{row.min():.2f} to {row.max():.2f}" for row in ratios)
    direction = "smaller" if ratios.max() < ARCE_LAST_TICK else "larger"
    return Evidence(
        f"Proposition 4 gives {fisher} against Fisher's rule, and {logistic} against the logistic "
        "rule. Only the ticks of the figure are in the text, and the paper prints no formula for "
        "the competitors' losses; ours follow Efron (1975).",
        _require_last_tick(ratios, ARCE_LAST_TICK),
        headline=f"The efficiencies are far {direction} than the axis of Figure 5 implies.",
    )


@CHECKS.register("section 5", "Each method's loss falls as the groups move apart.")
def check_decreasing_loss(context: AuditContext) -> Evidence:
    criteria = [require_decreasing(losses) for losses in _compute_losses()]
    count = sum(criterion.holds for criterion in criteria)
    return Evidence(f"At p = 2, {count} of 3 fall throughout Δ = 1 to 10.", criteria)


@CHECKS.register(
    "section 5", "The losses of 2-means and Fisher's rule tend to 0; the logistic one does not."
)
def check_loss_limits(context: AuditContext) -> Evidence:
    means, fisher, logistic = limits = [
        sp.limit(context.leading_terms[LOSS[method]].subs(p, 2), delta, sp.oo)
        for method in ("means", *COMPETITORS)
    ]
    return Evidence(
        f"At p = 2 the limits are {format_numbers(limits)}. See the derivation limits.",
        [
            Identical(means, sp.S.Zero),
            Identical(fisher, sp.S.Zero),
            Identical(sp.sign(logistic), sp.S.One),
        ],
    )


@CHECKS.register(
    "section 5", "The loss of 2-means goes to zero much faster than that of Fisher's rule."
)
def check_decay_rate(context: AuditContext) -> Evidence:
    ratio = context.leading_terms[ARCE["fisher"]]
    return Evidence(
        f"The ratio of Fisher's loss to that of 2-means has the leading term {ratio} as Δ grows. "
        f"At p = 2 and Δ = 10 it is {arce(10, 2):.3f}.",
        [Identical(sp.limit(1 / ratio.subs(p, 2), delta, sp.oo), sp.S.Zero)],
        correction="The loss of 2-means is not of a smaller order.",
    )


@CHECKS.register(
    "sections 5 and 7",
    "Under the balanced normal mixture, 2-means is more efficient than both competitors.",
    rank=2,
)
def check_relative_efficiency(context: AuditContext) -> Evidence:
    ratios = np.array([arce(LOSS_DELTAS, 2, versus) for versus in COMPETITORS])
    crossings = " and ".join(map(_describe_crossing, COMPETITORS, ratios, strict=True))
    return Evidence(
        f"At p = 2 it is more efficient than {crossings}. At Δ = 1 its efficiency against "
        f"Fisher's rule is {arce(1, 2):.2f}, and at Δ = 3 it is {arce(3, 2):.2f}.",
        required=[Less(1, ratios[:, -1])],
        general=[Less(1, ratios[:, :-1])],
        correction="The paper's own Table 1 has it behind at small Δ.",
        headline="2-means is more efficient than its competitors only for well-separated groups.",
    )
