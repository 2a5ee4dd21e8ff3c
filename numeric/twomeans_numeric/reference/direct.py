"""Direct float64 evaluation of definitions: cubature, exhaustive search and a finite ε."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from twomeans_numeric.reference.arithmetic import Arithmetic, Number
from twomeans_numeric.reference.contamination import Solution
from twomeans_numeric.reference.kmeans import TwoMeans
from twomeans_numeric.reference.mixture import Mixture

type FloatArray = NDArray[np.float64]

AXIAL_LIMIT = 14
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)


def build_normal_cubature(
    model: Mixture, breakpoints: Iterable[float], low: float = -math.inf, high: float = math.inf
) -> tuple[FloatArray, FloatArray]:
    """Points and masses of a normal ``model`` with p ≤ 2 and σ = 1, for ``low`` < x1 < ``high``.

    The integrand must be smooth in x1 between ``breakpoints``.
    """
    low, high = max(low, -AXIAL_LIMIT), min(high, AXIAL_LIMIT)
    edges = np.unique(np.clip([low, *breakpoints, high], low, high))
    half_widths = np.diff(edges) / 2
    axial = (edges[:-1, None] + np.outer(half_widths, _NODES + 1)).ravel()
    densities = np.exp(-((axial[:, None] + np.array([1, -1]) * model.delta / 2) ** 2) / 2)
    masses = np.outer(half_widths, _WEIGHTS).ravel() * (densities @ [model.pi1, 1 - model.pi1])
    masses /= math.sqrt(2 * math.pi)
    if model.p == 1:
        return axial[:, None], masses
    # The midpoint rule, unlike Gauss-Hermite, also resolves the cusp of a distance at its centre.
    transverse = np.linspace(-7.95, 7.95, 160)
    weights = np.exp(-(transverse**2) / 2)
    points = np.stack(np.meshgrid(axial, transverse, indexing="ij"), axis=-1).reshape(-1, 2)
    return points, np.outer(masses, weights / weights.sum()).ravel()


def compute_distances(points: FloatArray, centers: FloatArray) -> FloatArray:
    """The Euclidean distance from each point (rows) to each centre (columns)."""
    return np.asarray(np.linalg.norm(points[:, None] - centers, axis=2))


def find_best_split(values: Sequence[float] | FloatArray) -> tuple[float, float]:
    """The least sum of squares of two clusters of ``values`` and its cut-off, over all splits."""
    ordered = np.sort(values)
    return min(
        (
            float(left.var() * len(left) + right.var() * len(right)),
            float(left.mean() + right.mean()) / 2,
        )
        for left, right in (np.split(ordered, [index]) for index in range(1, len(ordered)))
    )


def compute_trimmed_minimum(values: FloatArray, kept_count: int) -> float:
    """The least sum of squares of two clusters, over all subsets of ``kept_count`` values."""
    return min(find_best_split(subset)[0] for subset in combinations(values, kept_count))


class _ContaminatedTwoMeans(TwoMeans):
    """2-means under (1 − ``epsilon``)·``model`` plus the mass ``epsilon`` at ``point``."""

    def __init__(
        self, arithmetic: Arithmetic, model: Mixture, point: FloatArray, epsilon: float
    ) -> None:
        super().__init__(arithmetic, model)
        self.point, self.epsilon = point, epsilon

    def compute_residual(self, parameters: Number) -> Number:
        clean = super().compute_residual(parameters)
        score = self.compute_score(parameters, self.point)
        return (1 - self.epsilon) * clean + self.epsilon * score


def compute_excess_errors(model: Mixture, points: FloatArray, epsilon: float) -> FloatArray:
    """ER(F_ε) − ER(F) of 2-means, with the mass ``epsilon`` at each of ``points`` in turn."""
    problems = [
        partial(_ContaminatedTwoMeans, model=model, point=point, epsilon=epsilon)
        for point in points
    ]
    clean_rate = Solution(partial(TwoMeans, model=model)).values["error_rate"]
    return np.array([Solution(problem).values["error_rate"] - clean_rate for problem in problems])
