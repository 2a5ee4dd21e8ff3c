"""Why the nearest-centroid rule has a smaller asymptotic loss than 2-means, at every Δ and p."""

import sympy as sp

from twomeans_derive import asymptotics
from twomeans_derive.derivation import Derivation, Step
from twomeans_derive.normal_losses import TWO_MEANS, derive_loss, get_center, get_population
from twomeans_derive.notation import LABELS, define_symbol, label, tau, u
from twomeans_derive.typeset import Side

NEAREST_CENTROID = "nearest-centroid"
_NAMES = {asymptotics.cut_influence: "cut-off", asymptotics.tilt_influence: "tilt"}


def _get_influences(method: str) -> dict[sp.Symbol, sp.Expr]:
    population = get_population(method)
    sides = population.get_side_values()
    return {name: value.xreplace(sides) for name, value in population.boundary_influences.items()}


def _compute_mean(integrand: sp.Expr) -> sp.Expr:
    """Return the mean under the balanced normal mixture of what is a polynomial on either side."""
    model, distance = get_population(TWO_MEANS).model, sp.Dummy(positive=True)
    total = sp.S.Zero
    for side in LABELS:
        branch = integrand.subs(u, side * distance).subs(distance, side * u)
        for sign, weight in model.weights.items():
            total += weight * model.integrate(branch.subs(label, sign), sign, [-side * u])
    return sp.factor(total.subs(tau, get_center()))


def derive_covariance_gaps(labelled: str = NEAREST_CENTROID) -> dict[sp.Symbol, sp.Expr]:
    """Return, for the cut-off and the tilt, a rule's covariance with 2-means less its variance."""
    first, second = _get_influences(TWO_MEANS), _get_influences(labelled)
    return {name: _compute_mean((first[name] - second[name]) * second[name]) for name in _NAMES}


def derive_dominance() -> Derivation:
    """Return the proof. Raise if one of its identities does not hold."""
    first, second = _get_influences(TWO_MEANS), _get_influences(NEAREST_CENTROID)
    if any(gaps := list(derive_covariance_gaps().values())):
        raise ValueError(f"the difference of the influences is not orthogonal to them: {gaps}")
    if first[asymptotics.cut_influence].has(label) or not second[asymptotics.cut_influence].has(
        label
    ):
        raise ValueError(
            "the two influences on the cut-off do not differ in their use of the label"
        )
    influences: dict[Side, sp.Basic] = {}
    for name, text in _NAMES.items():
        influences[f"influence of 2-means on the {text}"] = first[name]
        influences[f"influence of nearest centroid on the {text}"] = second[name]
    losses = [sp.S(derive_loss(method)) for method in (TWO_MEANS, NEAREST_CENTROID)]
    return Derivation(
        "Nearest centroid is more efficient than 2-means",
        [
            Step(
                "The two influences",
                "Both rules bisect two centres, and both tend to the Bayes rule. The groups are "
                "normal and of equal weight, at ∓μ in units of σ.",
                {tau: get_center()} | influences,
                "model (O)",
            ),
            Step(
                "Their difference is orthogonal to nearest centroid",
                "Multiply the difference of the two influences by that of nearest centroid, and "
                "integrate over both sides of the boundary in both groups. The mean is zero for "
                "every μ. Nearest centroid's influence has the mean zero in each group, so the "
                "same holds with fixed group sizes.",
                {
                    f"mean product for the {text}": gap
                    for text, gap in zip(_NAMES.values(), gaps, strict=True)
                },
            ),
            Step(
                "The losses",
                "So each variance of 2-means is that of nearest centroid plus the variance of the "
                "difference. For the cut-off that variance is positive, since the difference is "
                "not constant in either group. A-Loss adds the variances with positive weights, "
                "κ₀ and (p − 1) κ₂, so the first loss exceeds the second for every μ and p.",
                {
                    define_symbol("loss_means", "A-Loss(2-means)"): losses[0],
                    "loss of nearest centroid": losses[1],
                },
                "Proposition 4",
            ),
        ],
    )
