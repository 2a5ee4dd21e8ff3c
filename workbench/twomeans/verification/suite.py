"""The declared domains: which checks run, and where."""

from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from twomeans.types import FormulaLike
from twomeans.verification.case import LABELLED_PROBLEMS, Case
from twomeans.verification.comparison import Check
from twomeans.verification.engine_checks import build_engine_checks
from twomeans.verification.formula_checks import (
    build_family_checks,
    build_penalty_checks,
)
from twomeans.verification.method_checks import build_built_in_checks
from twomeans.verification.mixture_checks import build_mixture_checks
from twomeans.verification.paper_checks import build_paper_checks
from twomeans.verification.result_checks import (
    build_analysis_check,
    build_clusters_check,
    build_curve_check,
)
from twomeans_generated.catalogue import FAMILIES, PENALTIES

COMPETITORS = tuple(LABELLED_PROBLEMS)


def _list_instances(catalogue: dict[str, tuple[str, dict[str, int | str | None]]]) -> list[str]:
    """Each built-in with parameters on either side of 1, or inside their bounds."""
    specs = []
    for name, (_, bounds) in catalogue.items():
        for value, fraction in (
            (Fraction(3, 4), Fraction(1, 2)),
            (Fraction(5, 2), Fraction(1, 10)),
        ):
            # A bound that names a parameter names a later one.
            arguments = [
                str(bound * fraction if isinstance(bound, int) else value / (len(bounds) - index))
                for index, bound in enumerate(bounds.values())
            ]
            specs.append(f"{name}({', '.join(arguments)})" if bounds else name)
    return list(dict.fromkeys(specs))


def _build_grid(deltas: list[float]) -> list[tuple[float, int]]:
    return list(zip(deltas, cycle((1, 2, 10**6, 1, 1000))))


def _build_normal_curve_checks(method: str, digits: int, *, quick: bool) -> list[Check]:
    """Rounding varies from point to point, so it gets a grid. A wrong formula shows anywhere."""
    count, large_points = 60, [(1000.0, 2)]
    moderate_points = [(1e-8, 1), (1e-8, 2), (0.5, 3), (3, 10**6), (20, 1)]
    if method == "logistic":  # its integral is slow at many digits, above all for distant groups
        count = 8
        if quick:
            moderate_points, large_points = [(0.4, 3)], []
    moderate_deltas = [*np.geomspace(1e-8, 0.3, count), *np.linspace(0.6, 20, count)]
    # Both losses underflow from Δ = 76 on.
    large_deltas = [*np.linspace(21, 74, count // 2), *np.geomspace(80, 1000, count // 2)]
    case = Case(digits=digits)
    return [
        build_curve_check(case, method, moderate_points, _build_grid(moderate_deltas), 1e-13),
        build_curve_check(case, method, large_points, _build_grid(large_deltas), 1e-12),
    ]


def build_all_checks(digits: int, *, quick: bool) -> list[Check]:
    """Checks that call every generated function, roughly in increasing order of cost.

    If ``quick``, a reference with double integrals runs in float64, and is mostly compared with
    the float64 result alone.
    """
    checks = [*build_engine_checks(digits), *build_paper_checks(digits)]
    for spec in _list_instances(PENALTIES):
        checks += build_penalty_checks(spec, digits)
    for spec in _list_instances(FAMILIES):
        checks += build_family_checks(spec, digits, (1, 1000))
    for method in ("2-means", *COMPETITORS):
        checks += _build_normal_curve_checks(method, digits, quick=quick)
    spatial_digits = None if quick else digits
    light_tailed = Case(family="power-exponential(2)", digits=digits)
    heavy_tailed = Case(family="student(5)", digits=spatial_digits, float64_only=quick)
    analyses = [
        Case(3, 4, digits=digits),
        Case("0.7", 4, "0.4", "0.5", digits=digits),
        Case(3, 1, "0.4", 2, penalty="medoids", trim="0.1", digits=digits),
        Case(3, 1, "0.4", penalty="hampel(1, 2, 3)", digits=digits),
        Case(2, 3, penalty="medoids", trim="0.1", digits=spatial_digits),
        replace(heavy_tailed, p=4, penalty="medoids"),
    ]
    weights, equal_weights = ["0.3", "0.3", "0.4"], ["0.5", "0.5"]
    # An optimal rule whose facets end. No equilateral triangle has rational vertices at p = 2.
    triangle = [[2, -1, -1], [-1, 2, -1], [-1, -1, 2]]
    build_optimal_check = partial(
        build_clusters_check, digits=spatial_digits, optimal=True, float64_only=quick
    )
    return [
        *checks,
        build_clusters_check([[-3], [0], [4]], weights, 1, digits),
        build_clusters_check([[-1], [2]], equal_weights, 1, digits, optimal=True),
        build_clusters_check([[-3, 0], [0, 3], [3, 1]], weights, 2, spatial_digits),
        build_optimal_check([[-1, 0], [2, 1]], equal_weights, 4),
        build_optimal_check(triangle, ["1/3"] * 3, 3),
        *build_built_in_checks(digits, quick=quick),
        *build_mixture_checks(digits, quick=quick),
        *map(build_analysis_check, analyses),
        *(build_curve_check(light_tailed, method, [(2, 1)], arce=False) for method in COMPETITORS),
        *(build_curve_check(heavy_tailed, method, [(2, 3)]) for method in COMPETITORS),
    ]


def build_combination_checks(
    digits: int, penalty: FormulaLike, family: FormulaLike, trim: float | str, *, quick: bool
) -> list[Check]:
    """Checks of one penalty, family and trimming proportion.

    If ``quick``, the reference runs in float64 at p > 1, and the competitors get at most 12 digits.
    """

    def build_case(separation: int, **options: Any) -> Case:
        """Groups that lie ``separation`` times their own scale apart."""
        case = Case(family=family, penalty=penalty, trim=trim, **options)
        delta = separation * case.build_reference_model().get_group_scale()
        return replace(case, delta=float(f"{delta:.2g}"))

    spatial_options = {"digits": None if quick else digits, "float64_only": quick}
    univariate = build_case(3, p=1, digits=digits)
    multivariate = build_case(3, p=3, **spatial_options)
    analyses = [
        univariate,
        replace(multivariate, float64_only=False),
        build_case(4, p=5, pi1="0.45", sigma="1.5", **spatial_options),
    ]
    return [
        *build_penalty_checks(penalty, digits),
        *build_family_checks(family, digits, (1, 3, 5)),
        *map(build_analysis_check, analyses),
        *(
            build_curve_check(case, method, [(case.delta, case.p)])
            for case in (
                replace(univariate, digits=min(digits, 12) if quick else digits),
                multivariate,
            )
            for method in COMPETITORS
        ),
    ]
