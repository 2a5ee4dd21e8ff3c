"""Section 4.3 of the paper: what it says of the curves in Figures 1 to 4."""

from collections.abc import Callable, Sequence

import numpy as np

from twomeans.analysis import Analysis
from twomeans.paper.audit.claim import CheckRegistry
from twomeans.paper.audit.context import OUTLIER, POINTS, AuditContext, build_cubature
from twomeans.paper.audit.evidence import (
    Evidence,
    Less,
    compare_numbers,
    format_numbers,
    require_decreasing,
)
from twomeans_numeric.core.types import FloatArray

CHECKS = CheckRegistry()
DELTAS = (1, 2, 3, 4, 5)
WEIGHTS = np.array([0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9])
SMALL_WEIGHTS = WEIGHTS[WEIGHTS < 0.5]


def _evaluate_on_axis(result: Analysis, quantity: str, positions: Sequence[float]) -> FloatArray:
    """The method ``quantity`` of ``result``, at ``positions`` on the first axis."""
    function: Callable[[FloatArray], FloatArray] = getattr(result, quantity)
    return function(np.outer(positions, np.eye(result.model.p)[0]))


def _compute_slopes(context: AuditContext, delta: float, pi1: float) -> FloatArray:
    """The slopes of the univariate influence function in the left and in the right cluster."""
    result = context.analyze_mixture(delta, 1, pi1)
    return np.diff(_evaluate_on_axis(result, "influence", [-11, -10, 10, 11]))[::2]


def _measure_jump(result: Analysis, quantity: str, position: float) -> float:
    before, after = _evaluate_on_axis(result, quantity, [position - 1e-9, position + 1e-9])
    return float(abs(after - before).max())


def _measure_growth(
    context: AuditContext, quantity: str, pi1: float, penalty: str = "means"
) -> tuple[str, list[float]]:
    """A summary, and the factors by which ``quantity`` grows along the axis at p = 1 and 2."""
    growth = []
    for p in (1, 2):
        result = context.analyze_mixture(4, p, pi1, penalty)
        near, far = abs(_evaluate_on_axis(result, quantity, [1e3, 1e9]))
        growth.append(float(far / near))
    factors = format_numbers(growth)
    return f"From x = 1e3 to 1e9 it changes by the factors {factors} at p = 1 and 2.", growth


@CHECKS.register("Figures 1 and 3", "The influence function of 2-means' error rate is unbounded.")
def check_unbounded_influence(context: AuditContext) -> Evidence:
    summary, growth = _measure_growth(context, "influence", 0.4)
    return Evidence(summary, [Less(1e5, growth)])


@CHECKS.register("Figures 1 and 3", "It jumps at the cut-off, because the centres' influence does.")
def check_cutoff_jump(context: AuditContext) -> Evidence:
    results = [context.analyze_mixture(4, p, 0.4) for p in (1, 2)]
    error_jumps, center_jumps = (
        [_measure_jump(result, quantity, result.cutoff) for result in results]
        for quantity in ("influence", "center_influence")
    )
    return Evidence(
        f"At Δ = 4 and π₁ = 0.4 it jumps by {format_numbers(error_jumps)} at p = 1 and 2, and the "
        f"centres' influence by {format_numbers(center_jumps)}.",
        [Less(1e-3, error_jumps), Less(1e-3, center_jumps)],
    )


@CHECKS.register("Figure 1, left", "Contamination matters more where the groups overlap more.")
def check_overlap_effect(context: AuditContext) -> Evidence:
    slopes = abs(np.transpose([_compute_slopes(context, delta, 0.4) for delta in DELTAS]))
    return Evidence(
        f"At Δ = {format_numbers(DELTAS)} the slope in the smaller group is "
        f"{format_numbers(slopes[0])}. The text does not give the figure's values of Δ.",
        [require_decreasing(slopes)],
    )


@CHECKS.register(
    "Figure 1, left", "Before the cut-off, in the smaller group, it is mainly negative."
)
def check_negative_influence(context: AuditContext) -> Evidence:
    result = context.analyze_mixture(3, 1, 0.4)
    grid = np.linspace(-6, result.cutoff, 600, endpoint=False)[:, None]
    range_fraction = np.mean(result.influence(grid) < 0)
    points, masses = build_cubature(result, high=result.cutoff)
    mass_fraction = masses[result.influence(points) < 0].sum() / masses.sum()
    return Evidence(
        f"At Δ = 3 it is negative on {range_fraction:.0%} of the range from −6 to the cut-off, "
        f"where {mass_fraction:.0%} of the cluster's mass lies.",
        [Less(0.5, range_fraction)],
    )


@CHECKS.register(
    "section 4.3", "The standard deviation acts as the distance between the groups does."
)
def check_scale_equivariance(context: AuditContext) -> Evidence:
    return compare_numbers(
        "Doubling σ and x against halving Δ",
        context.analyze_mixture(3, 2, 0.4, sigma=2).influence(2 * POINTS),
        context.analyze_mixture(1.5, 2, 0.4).influence(POINTS),
    )


@CHECKS.register("Figure 1, right", "The jump moves towards the centre of the larger group.")
def check_cutoff_shift(context: AuditContext) -> Evidence:
    cutoffs = np.array([context.analyze_mixture(3, 1, pi1).cutoff for pi1 in WEIGHTS])
    return Evidence(
        f"At π₁ = {format_numbers(WEIGHTS)} the cut-off is {format_numbers(cutoffs, 2)}.",
        [Less(0, cutoffs * (0.5 - WEIGHTS)), require_decreasing(cutoffs)],
    )


@CHECKS.register("section 4.3", "That shows 2-means to favour clusters of similar weight.")
def check_cluster_balance(context: AuditContext) -> Evidence:
    results = [context.analyze_mixture(3, 1, pi1) for pi1 in SMALL_WEIGHTS]
    masses = [build_cubature(result, high=result.cutoff)[1].sum() for result in results]
    return Evidence(
        f"At π₁ = {format_numbers(SMALL_WEIGHTS)} the first cluster has the mass "
        f"{format_numbers(masses)}.",
        [Less(SMALL_WEIGHTS, masses), Less(masses, 0.5)],
    )


@CHECKS.register("Figure 1, right", "The slope is positive for small π₁ and negative for large π₁.")
def check_slope_signs(context: AuditContext) -> Evidence:
    slopes = np.transpose([_compute_slopes(context, 3, pi1) for pi1 in WEIGHTS])
    return Evidence(
        f"At π₁ = {format_numbers(WEIGHTS)} the slope in the first cluster is "
        f"{format_numbers(slopes[0], 2)}.",
        [Less(0, slopes * (0.5 - WEIGHTS))],
    )


@CHECKS.register(
    "Figure 1, right", "The slope is steeper in the smaller group, so outliers there matter more."
)
def check_smaller_group_slope(context: AuditContext) -> Evidence:
    ratios = [np.divide(*_compute_slopes(context, 3, pi1)) for pi1 in SMALL_WEIGHTS]
    return Evidence(
        f"At π₁ = {format_numbers(SMALL_WEIGHTS)} it is {format_numbers(ratios)} times that in the "
        "larger group.",
        [Less(1, ratios)],
    )


@CHECKS.register("Figures 2 and 3", "IF2 is unbounded too, at p = 1 and at p = 2.")
def check_unbounded_influence2(context: AuditContext) -> Evidence:
    summary, growth = _measure_growth(context, "influence2", 0.5)
    return Evidence(summary, [Less(1e5, growth)])


@CHECKS.register("Figure 2", "An outlier's second-order influence falls as the groups move apart.")
def check_overlap_effect_on_influence2(context: AuditContext) -> Evidence:
    values = np.ravel([context.analyze_mixture(delta, 1).influence2([10]) for delta in DELTAS])
    return Evidence(
        f"At Δ = {format_numbers(DELTAS)}, IF2(10) is {format_numbers(values)}.",
        [require_decreasing(values)],
    )


@CHECKS.register(
    "Figure 4", "For 2-medoids the influence function is bounded, and so less harmful."
)
def check_bounded_medoid_influence(context: AuditContext) -> Evidence:
    summary, growth = _measure_growth(context, "influence", 0.4, "medoids")
    return Evidence(summary, [Less(growth, 1.01)])


@CHECKS.register("section 4.3", "One outlier can still break 2-medoids down.")
def check_medoid_breakdown(context: AuditContext) -> Evidence:
    center = context.fit_with_outlier("medoids")
    return Evidence(
        f"With one of 41 rows at 1e9, a centre is at {center:.3g}.", [Less(OUTLIER / 2, center)]
    )


@CHECKS.register(
    "Figure 4", "For 2-medoids it is discontinuous at both centres as well as at the cut-off."
)
def check_medoid_jumps(context: AuditContext) -> Evidence:
    jumps = [
        _measure_jump(result, "influence", position)
        for result in (context.analyze_mixture(4, p, 0.4, "medoids") for p in (1, 2))
        for position in (result.centers[0, 0], result.cutoff, result.centers[1, 0])
    ]
    return Evidence(
        f"At Δ = 4 the three jumps are {format_numbers(jumps[:3])} at p = 1, and "
        f"{format_numbers(jumps[3:])} at p = 2.",
        [Less(1e-3, jumps)],
    )


CHECKS.add_uncheckable(
    "Figures 1 to 4", "The curves as drawn.", "The text holds only the captions of these figures."
)
