"""End-to-end checks: what the public functions return, against finite contamination."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from itertools import cycle, product
from typing import Any

import numpy as np

import twomeans as tm
from twomeans.verification.case import Analysis, Case
from twomeans.verification.comparison import Check, Comparison
from twomeans.verification.embedding import Embedding, RotatedEmbedding
from twomeans_numeric import reference
from twomeans_numeric.core import validation
from twomeans_numeric.core.errors import NONEXISTENCE_ERRORS
from twomeans_numeric.core.types import Array, Number

# What a float64 reference can confirm, and the digits that then suffice to isolate rounding.
COARSE_DIGITS, ROUNDING_DIGITS = 8, 18
QUADRATURE_BUDGET = 1e-10
SAMPLINGS = ("mixture", "fixed")


def _compute_max_norm(values: Number) -> Number:
    return np.max(np.abs(values))


def _build_check(
    subject: str,
    domain: str,
    compare: Callable[[], Iterator[Comparison | ValueError]],
    budget: float,
    digits: int | None,
) -> Check:
    return Check(subject, domain, compare, budget, digits or COARSE_DIGITS, is_expensive=True)


def compute_in_both_precisions(
    compute: Callable[..., Any], digits: int | None, float64_only: bool = False
) -> list[Any]:
    """In float64, and with more digits."""
    return [compute(), None if float64_only else compute(digits=max(digits or 0, ROUNDING_DIGITS))]


def compare_analyses(
    run_analyses: Callable[[str], list[Analysis]],
    solve_reference: Callable[[Analysis], reference.Solution],
    select_points: Callable[[Analysis], Array],
    embedding: Embedding,
    compute_bayes_error_rate: Callable[[int | None], Number] | None,
    digits: int | None,
    optimal: bool,
) -> Iterator[Comparison | ValueError]:
    """Every attribute of an analysis. One that does not exist yields the reason."""
    run_analyses = cache(run_analyses)
    mixture_results = run_analyses(SAMPLINGS[0])
    solution = solve_reference(mixture_results[1] or mixture_results[0])
    values, unit = solution.values, solution.problem.parameter_scales[0]
    points, x = embedding.round_points(select_points(mixture_results[0]))

    def compare_attribute(
        name: str,
        compute_expected: Callable[[], Number],
        *arguments: Array,
        scale: Number = 0,
        results: list[Analysis] = mixture_results,
    ) -> Comparison | ValueError:
        try:
            actual = [
                r and (getattr(r, name)(*arguments) if arguments else getattr(r, name))
                for r in results
            ]
        except NONEXISTENCE_ERRORS as reason:
            return reason
        with solution.arithmetic.activate():
            try:
                expected = compute_expected()
            except reference.QuadratureError as error:
                return ValueError(f"{name}: {error}")
            return Comparison(name, actual, expected, max(scale, _compute_max_norm(expected)))

    influences = cache(lambda: [solution.compute_influence(point) for point in points])

    def get_influence(name: str, order: int = 0) -> Array:
        return np.array([derivatives[order][name] for derivatives in influences()])

    yield compare_attribute("centers", lambda: embedding.embed_vectors(values["centers"]))
    yield compare_attribute("matrix", lambda: embedding.embed_matrix(solution.compute_matrix()))
    center_comparison = compare_attribute(
        "center_influence", lambda: embedding.embed_vectors(get_influence("centers")), x
    )
    yield center_comparison
    displacement = center_comparison.scale if isinstance(center_comparison, Comparison) else 0
    if "radius" in values:
        yield compare_attribute("radius", lambda: values["radius"])
    if "direction" in values:
        yield compare_attribute("cutoff", lambda: values["centers"][:, 0].sum() / 2, scale=unit)
        yield compare_attribute(
            "intercept_influence", lambda: get_influence("intercept"), x, scale=displacement * unit
        )
        yield compare_attribute(
            "direction_influence", lambda: embedding.embed_vectors(get_influence("direction")), x
        )
    if "error_rate" in values:
        yield compare_attribute("error_rate", lambda: values["error_rate"])
        if compute_bayes_error_rate is not None:
            yield compare_attribute("bayes_error_rate", lambda: compute_bayes_error_rate(digits))
        term_scale = values["error_rate"] * displacement / unit
        yield compare_attribute(
            "influence", lambda: get_influence("error_rate"), x, scale=term_scale
        )
    if optimal:
        yield compare_attribute("influence2", lambda: get_influence("error_rate", 1), x)

    def compare_asymptotics(sampling: str) -> Iterator[Comparison | ValueError]:
        asymptotics = cache(partial(solution.compute_asymptotics, sampling))
        results = run_analyses(sampling)
        yield compare_attribute(
            "covariance",
            lambda: embedding.embed_matrix(asymptotics()["covariance"]),
            results=results,
        )
        if optimal:
            yield compare_attribute("a_loss", lambda: asymptotics()["a_loss"], results=results)

    for sampling in SAMPLINGS:
        yield from compare_asymptotics(sampling)


def build_analysis_check(case: Case) -> Check:
    """``analyze`` of one two-group model."""

    def run_analyses(sampling: str) -> list[Analysis]:
        return compute_in_both_precisions(
            partial(case.run_analysis, sampling=sampling), case.digits, case.float64_only
        )

    def select_points(result: Analysis) -> Array:
        """A point in each cluster, clear of every boundary, and one that is trimmed."""
        left, right = result.centers[:, 0]
        extent = (
            result.radius
            if validation.parse_fraction("trim", case.trim)
            else 2 * float(Fraction(case.sigma))
        )
        inward = min(extent, (right - left) / 2)
        points = [[left - 0.55 * extent, 0.3 * extent], [right - 0.4 * inward, -0.45 * extent]]
        return np.array([*points, [right + 1.3 * extent, 0.9 * extent]])

    def compare_results() -> Iterator[Comparison | ValueError]:
        return compare_analyses(
            run_analyses,
            partial(case.solve_reference, "2-means"),
            select_points,
            Embedding(case.p, 2),
            case.build_reference_model().compute_bayes_error_rate,
            case.digits,
            optimal=Fraction(case.pi1) == Fraction(1, 2),
        )

    domain = f"Δ {float(case.delta):g}; p {case.p}; π₁ {case.pi1}; σ {case.sigma}"
    return _build_check(
        f"analyze: {case.format_label()}", domain, compare_results, QUADRATURE_BUDGET, case.digits
    )


def build_clusters_check(
    means: Sequence[Sequence[Number]],
    weights: Sequence[Number],
    p: int,
    digits: int | None,
    k: int | None = None,
    sigma: Number = 1,
    optimal: bool = False,
    float64_only: bool = False,
) -> Check:
    """``analyze`` of k-means, for ``means`` given by their first one or two coordinates.

    At p = 3 they may instead be integer vectors in any plane through the origin.
    """
    embedding = RotatedEmbedding(means[:2]) if len(means[0]) == 3 else Embedding(p, 3)
    planar_means = embedding.project_vectors(means)[:, :2] if len(means[0]) == 3 else means
    groups = reference.NormalGroups(planar_means, weights, p, sigma)

    def run_analyses(sampling: str) -> list[Analysis]:
        model = tm.NormalMixture(
            [[*mean, *[0] * (p - len(mean))] for mean in means], weights, sigma
        )
        return compute_in_both_precisions(
            partial(tm.analyze, model, sampling=sampling, k=k), digits, float64_only
        )

    def solve_reference(start: Analysis) -> reference.Solution:
        centers = embedding.project_vectors(start.centers)[:, :2]
        return reference.Solution(partial(reference.KMeans, model=groups, centers=centers), digits)

    def select_points(result: Analysis) -> Array:
        planar_centers = embedding.project_vectors(result.centers)[[0, -1], :2].astype(float)
        centers = np.pad(planar_centers, [(0, 0), (0, 3 - min(p, 2))])
        offsets = np.array([[-0.3, 0.2, 0.9], [0.25, -0.15, -1.4]]) * float(Fraction(sigma))
        return np.asarray(centers + offsets)

    def compare_results() -> Iterator[Comparison | ValueError]:
        return compare_analyses(
            run_analyses,
            solve_reference,
            select_points,
            embedding,
            groups.compute_bayes_error_rate,
            digits,
            optimal,
        )

    subject = f"analyze: {k or len(means)}-means, {len(means)} normal groups"
    domain = f"p {p}; weights {', '.join(map(str, weights))}; σ {sigma}"
    return _build_check(subject, domain, compare_results, QUADRATURE_BUDGET, digits)


def build_curve_check(
    case: Case,
    method: str,
    reference_points: Sequence[tuple[float, int]],
    grid: Sequence[tuple[float, int]] = (),
    budget: float = QUADRATURE_BUDGET,
    *,
    arce: bool = True,
) -> Check:
    """``a_loss`` and ``arce`` at points (Δ, p), under both kinds of sampling.

    The reference is solved at ``reference_points``. Rounding is measured on ``grid`` as well,
    where the functions alternate.
    """
    options = {name: getattr(case, name) for name in ("sigma", "family", "penalty", "trim")}
    functions = list(product(SAMPLINGS, ["a_loss", "arce"][: 1 + (arce and method != "2-means")]))
    calls = [*product(reference_points, functions), *zip(grid, cycle(functions))]

    def compare_results() -> Iterator[Comparison | ValueError]:
        @cache
        def solve_reference(rule: str, delta: float, p: int) -> reference.Solution:
            point_case = replace(case, delta=delta, p=p)
            return point_case.solve_reference(
                rule, point_case.run_analysis() if rule == "2-means" else None
            )

        @cache
        def compute_loss(rule: str, delta: float, p: int, sampling: str) -> Number:
            return solve_reference(rule, delta, p).compute_asymptotics(sampling)["a_loss"]

        for (delta, p), (sampling, name) in calls:
            curve = partial(getattr(tm, name), delta, p, method, sampling=sampling, **options)
            has_reference, expected = (delta, p) in reference_points, None
            try:
                actual = compute_in_both_precisions(
                    curve, case.digits if has_reference else None, case.float64_only
                )
            except NONEXISTENCE_ERRORS as reason:
                yield reason
                continue
            if has_reference:
                with solve_reference(method, delta, p).arithmetic.activate():
                    two_means_loss = (
                        compute_loss("2-means", delta, p, sampling) if name == "arce" else 1
                    )
                    expected = compute_loss(method, delta, p, sampling) / two_means_loss
            yield Comparison(f"{name}, Δ = {delta:g}, p = {p}, {sampling}", actual, expected)

    delta, p = (
        " to ".join(f"{value:g}" for value in sorted({min(values), max(values)}))
        for values in zip(*reference_points, *grid, strict=True)
    )
    subject = f"curves: {method}; {case.format_label()}"
    domain = f"Δ {delta}; p {p}; σ {case.sigma}"
    return _build_check(subject, domain, compare_results, budget, case.digits)
