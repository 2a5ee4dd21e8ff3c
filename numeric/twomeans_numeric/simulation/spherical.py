"""Sampling from any spherical family, and its marginal tail for many points at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.polynomial import Chebyshev

from twomeans_numeric.core.formulas import Family
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import FloatArray
from twomeans_numeric.measures.radius_sampler import RadiusSampler
from twomeans_numeric.measures.spherical_group import get_spherical_group

# Squares of larger radii, summed over a sample, would overflow.
MAX_LOG_RADIUS = 100 * math.log(10)
DEGREE = 16
LOG_TAIL_ATOL = 1e-10
MAX_BISECTIONS = 10
MIN_TAIL = 1e-250


class TailInterpolant:
    """P(X1 > z), from Chebyshev pieces of its logarithm in log z.

    Pieces lie on a fixed dyadic grid and are built on first use, so no value depends on which
    others were evaluated. Where bisection does not resolve a piece, each point is integrated.
    """

    def __init__(self, tail: Callable[[FloatArray], FloatArray]) -> None:
        self._tail = tail
        self._get_piece = cache(self._fit_piece)

    def _compute_log_tail(self, log_z: FloatArray) -> FloatArray:
        with FLOAT64.activate():
            return np.log(np.maximum(self._tail(np.exp(log_z)), MIN_TAIL))

    def _fit_piece(self, low: float, high: float) -> Chebyshev | None:
        # Nodes that include both ends detect a kink that lies close to one.
        nodes = low + (high - low) * (1 + np.polynomial.chebyshev.chebpts2(DEGREE + 1)) / 2
        piece = Chebyshev.fit(nodes, self._compute_log_tail(nodes), DEGREE, domain=[low, high])
        return piece if np.abs(piece.coef[-3:]).max() < LOG_TAIL_ATOL else None

    def _evaluate_pieces(
        self, log_z: FloatArray, low: float, high: float, depth: int = 0
    ) -> FloatArray:
        if not len(log_z):
            return log_z
        if (piece := self._get_piece(low, high)) is not None:
            return np.asarray(piece(log_z))
        if depth == MAX_BISECTIONS:
            return self._compute_log_tail(log_z)
        middle, values = (low + high) / 2, np.empty_like(log_z)
        left = log_z < middle
        values[left] = self._evaluate_pieces(log_z[left], low, middle, depth + 1)
        values[~left] = self._evaluate_pieces(log_z[~left], middle, high, depth + 1)
        return values

    def __call__(self, z: FloatArray) -> FloatArray:
        nonzero = z != 0
        log_z = np.log(np.abs(z[nonzero]))
        lows, log_tails = np.floor(log_z), np.empty_like(log_z)
        for low in np.unique(lows):
            inside = lows == low
            log_tails[inside] = self._evaluate_pieces(log_z[inside], float(low), float(low) + 1)
        tails = np.full_like(z, 0.5)
        tails[nonzero] = np.where(log_tails > math.log(2 * MIN_TAIL), np.exp(log_tails), 0)
        return np.where(z < 0, 1 - tails, tails)


@dataclass(frozen=True)
class SphericalNoise:
    """A random radius times a uniform direction.

    It holds a function that returns the family, since a generated module cannot be pickled.
    """

    load_family: Callable[[], Family]
    p: int

    def draw_samples(self, rng: np.random.Generator, count: int, p: int, n: int) -> FloatArray:
        direction_rng, radius_rng = rng.spawn(2)
        sampler, _ = _build_tables(self.load_family(), p)
        log_radii = sampler(radius_rng.random((count, n)))
        if log_radii.max() > MAX_LOG_RADIUS:
            raise ValueError("family has tails too heavy to simulate: a radius exceeded 1e100")
        noise = direction_rng.standard_normal((count, p, n))
        lengths = np.sqrt(np.einsum("rji,rji->ri", noise, noise))
        noise *= (np.exp(log_radii) / lengths)[:, None]
        return noise

    def compute_tail(self, directions: FloatArray, z: FloatArray) -> FloatArray:
        _, interpolant = _build_tables(self.load_family(), self.p)
        return interpolant(z)


@lru_cache(maxsize=16)
def _build_tables(family: Family, p: int) -> tuple[RadiusSampler, TailInterpolant]:
    group = get_spherical_group(family, p)
    return RadiusSampler(group), TailInterpolant(group.compute_tail)
