"""End-to-end checks of general mixtures against finite contamination."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import twomeans as tm
from twomeans.verification.case import Analysis
from twomeans.verification.comparison import Check, Comparison
from twomeans.verification.embedding import Embedding
from twomeans.verification.formula_checks import build_penalty_formula
from twomeans.verification.result_checks import (
    COARSE_DIGITS,
    QUADRATURE_BUDGET,
    compare_analyses,
    compute_in_both_precisions,
)
from twomeans_numeric import reference
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.reference.general import Component, HalfSpaceTwoMeans, RayKMeans

TILTED = [["2", "0.6"], ["0.6", "0.5"]]
ROUND = [[1, 0], [0, 1]]
SPATIAL = [["1", "0.3", "0.2"], ["0.3", "2", "-0.4"], ["0.2", "-0.4", "0.8"]]


def _convert_component(component: Component) -> tm.Component:
    family = f"student({component.degrees})" if component.degrees else "normal"
    return tm.Component(component.mean, component.scatter, family, component.skewness)


def build_mixture_check(
    components: Sequence[Component],
    weights: Sequence[Number],
    digits: int | None,
    *,
    k: int | None = None,
    penalty: str = "means",
    trim: Number = 0,
    optimal: bool = False,
) -> Check:
    """``analyze`` of a ``GeneralMixture``. With ``digits`` None, both sides run in float64."""
    p, count = len(components[0].mean), k or len(components)

    def run_analyses(sampling: str) -> list[Analysis]:
        model = tm.GeneralMixture(map(_convert_component, components), weights)
        analyze = partial(tm.analyze, model, penalty, trim, sampling, k=k)
        return compute_in_both_precisions(analyze, digits, digits is None)

    def solve_reference(start: Analysis) -> reference.Solution:
        options: dict[str, Any] = {
            "components": components,
            "weights": weights,
            "centers": start.centers,
        }
        if (count, penalty, trim) == (2, "means", 0):
            return reference.Solution(partial(HalfSpaceTwoMeans, **options), digits)
        omega = build_penalty_formula(penalty)
        options["penalty"] = reference.Penalty(
            omega, omega.derivative, omega.find_kinks((digits or 16) + 8)
        )
        return reference.Solution(
            partial(RayKMeans, **options, trim=trim, radius=start.radius), digits
        )

    def select_points(result: Analysis) -> Array:
        offsets = np.resize([-0.3, 0.2, 0.5, 0.25, -0.45], (2, p))
        return np.asarray(result.centers[[0, -1]] + offsets)

    def compare_results() -> Iterator[Comparison | ValueError]:
        return compare_analyses(
            run_analyses, solve_reference, select_points, Embedding(p, p), None, digits, optimal
        )

    kinds = (
        "Student" if c.degrees else "skew-normal" if c.skewness else "normal" for c in components
    )
    subject = f"analyze: general mixture, {penalty}{f', trim {trim}' * bool(trim)}"
    domain = f"p {p}; k {count}; {', '.join(kinds)}"
    return Check(
        subject,
        domain,
        compare_results,
        QUADRATURE_BUDGET,
        digits or COARSE_DIGITS,
        is_expensive=True,
    )


def build_mixture_checks(digits: int, *, quick: bool) -> list[Check]:
    """One check for each way in which a general mixture is integrated."""
    skewed = Component([-2, 0, 1], SPATIAL, skewness=[2, -1, 1])
    mirrored = [Component([-2 * s, 0], ROUND, skewness=[-s, 1]) for s in (1, -1)]
    on_line = [
        Component([-3], [[1]], skewness=[2]),
        Component([0], [["0.5"]]),
        Component([4], [[2]], 5),
    ]
    planar = [Component(["-1.5", 0], ROUND, skewness=[1, -1]), Component(["1.5", "0.5"], TILTED)]
    weights, single_digits = ["0.4", "0.6"], min(digits, 30)
    return [
        build_mixture_check([skewed, Component([2, 1, 0], SPATIAL)], weights, single_digits),
        build_mixture_check(
            [skewed, Component([2, 1, 0], SPATIAL, 5)], weights, None if quick else single_digits
        ),
        build_mixture_check(mirrored, ["0.5", "0.5"], single_digits, optimal=True),
        build_mixture_check(
            on_line,
            ["0.3", "0.3", "0.4"],
            None if quick else single_digits,
            penalty="huber(1)",
            trim="0.1",
        ),
        build_mixture_check(planar, weights, None, penalty="medoids", trim="0.1"),
    ]
