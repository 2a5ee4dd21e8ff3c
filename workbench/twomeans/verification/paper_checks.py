"""The self-contained functions of the paper's results, against finite contamination."""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial

import numpy as np

from twomeans.verification.case import Case
from twomeans.verification.comparison import Check, Comparison, convert_to_mpf, create_context
from twomeans.verification.embedding import Embedding
from twomeans_generated import paper
from twomeans_numeric.core.multiprecision import get_mpmath_precision
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import Array, Number

_DIMENSION, _SIGMA = 4, 1.5
# One point in each cluster: along the axis, and across it.
_POINTS = np.array([[-3.0, 1.25], [0.625, -2.5]])


def _call_in_both_precisions(digits: int, name: str, *arguments: Number) -> list[Number]:
    """Return a function's result in float64 and at more digits. An ``int`` is a dimension."""
    results = []
    for precision in (FLOAT64, get_mpmath_precision(digits + 40)):
        with precision.activate():
            values = (a if isinstance(a, int) else precision.to_array(a)[()] for a in arguments)
            results.append(getattr(precision.bind_module(paper), name)(*values))
    return results


def _compare_results(delta: float, pi1: Fraction, digits: int) -> Iterator[Comparison]:
    case = Case(delta, _DIMENSION, pi1, _SIGMA, digits=digits)
    solution, embedding = (
        case.solve_reference("2-means", case.run_analysis()),
        Embedding(_DIMENSION, 2),
    )
    (points, x), model = embedding.round_points(_POINTS), (delta, _SIGMA, _DIMENSION)
    with solution.arithmetic.activate():
        influences = [solution.compute_influence(point) for point in points]
        asymptotics = solution.compute_asymptotics("mixture") if pi1 == Fraction(1, 2) else {}
        matrix = embedding.embed_matrix(solution.compute_matrix())
        direction = embedding.embed_vectors([first["direction"] for first, _ in influences])

    def compare(name: str, expected: Number, *arguments: Number) -> Comparison:
        actual = _call_in_both_precisions(digits, f"compute_{name}", *arguments)
        return Comparison(name, actual, expected, np.max(np.abs(expected)))

    def get_influence(name: str, order: int = 0) -> Array:
        return np.array([derivatives[order][name] for derivatives in influences])

    context = create_context(digits + 40)
    centers = [convert_to_mpf(value, context) for value in solution.values["centers"][:, 0]]
    if not asymptotics:
        residuals = _call_in_both_precisions(
            digits, "compute_conditions", centers, delta, _SIGMA, pi1
        )
        yield Comparison("conditions", residuals, [0, 0], _SIGMA)
        yield compare("influence", get_influence("error_rate"), x, *model, pi1, centers)
        return
    yield compare("center", centers[1], *model)
    yield compare("error_rate", solution.values["error_rate"], *model)
    yield compare("matrix", matrix, *model)
    yield compare("intercept_influence", get_influence("intercept"), x, *model)
    yield compare("direction_influence", direction[:, 1:], x, *model)
    yield compare("influence2", get_influence("error_rate", 1), x, *model)
    yield compare("a_loss", asymptotics["a_loss"], *model)


def build_paper_checks(digits: int) -> list[Check]:
    """Return the checks of ``twomeans_generated.paper``, with equal weights and without."""
    return [
        Check(
            "functions of the paper",
            f"Δ {delta}; p {_DIMENSION}; π₁ {float(pi1)}; σ {_SIGMA}",
            partial(_compare_results, delta, pi1, digits),
            1e-12,
            digits,
        )
        for delta, pi1 in ((3.5, Fraction(1, 2)), (3.5, Fraction(2, 5)))
    ]
