"""The model that the off-axis search takes, and the length scales of one group."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from twomeans_numeric.core.formulas import Family, Penalty
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import FloatArray
from twomeans_numeric.measures.profile import get_radial_profile
from twomeans_numeric.models import TwoMeansCase

MAX_BISECTIONS = 12


@dataclass(frozen=True)
class PlanarModel:
    """Two spherical groups at ∓``half_delta`` on the axis. Lengths are in units of ``sigma``."""

    half_delta: float
    p: int
    pi1: float
    sigma: float
    family: Family
    penalty: Penalty
    trim: float = 0.0

    def get_radial_scales(self) -> RadialScales:
        return _get_radial_scales(self.family, self.p, self.penalty, self.sigma, self.trim)


def build_planar_model(case: TwoMeansCase) -> PlanarModel:
    numbers = case.half_delta, case.pi1, case.sigma, case.trim
    half_delta, pi1, sigma, trim = (float(FLOAT64.to_number(number)) for number in numbers)
    return PlanarModel(half_delta, case.p, pi1, sigma, case.family, case.penalty, trim)


@lru_cache(maxsize=256)
def is_moderate_penalty(penalty: Penalty) -> bool:
    """Whether Ω is convex and Ω(√t) is concave: Ω′ does not decrease, nor Ω′/x increase."""
    if penalty.degree is not None:
        return 1 <= penalty.degree <= 2
    if any(order < 1 or order > 2 for order in penalty.orders):
        return False
    with FLOAT64.activate():
        code = penalty.bind()
        near_kinks = np.outer(code.get_kinks(), [1 - 1e-6, 1 + 1e-6]).ravel()
        grids = np.geomspace(1e-30, 1e30, 1000), np.geomspace(1e-4, 1e4, 10_000), near_kinks
        distances = np.unique(np.concatenate(grids))
        slopes = code.compute_slope(distances)
        return not any(
            (np.diff(values) < -1e-9 * abs(values[1:])).any()
            for values in (slopes, -slopes / distances)
        )


@cache
def build_unit_rule(order: int, clustered: bool) -> tuple[FloatArray, FloatArray]:
    """Gauss's rule on (0, 1), after a cubic substitution if ``clustered``."""
    nodes, weights, _ = FLOAT64.get_gauss_rule(order)
    if clustered:
        return nodes**2 * (3 - 2 * nodes), 6 * nodes * (1 - nodes) * weights
    return nodes, weights


class RadialScales:
    """Where one group has its mass and its penalty, whatever Δ and π1 are."""

    def __init__(self, family: Family, p: int, penalty: Penalty, sigma: float, trim: float) -> None:
        self.p, self._profile, self._penalty = p, get_radial_profile(family, p), penalty.bind()
        # At an extreme σ the penalty acts as a power, so σ is a factor of the objective.
        self._sigma = min(max(sigma, 1e-20), 1e20) if penalty.degree is None else 1.0
        order = max(float(penalty.orders[int(sigma > 1)]), 0)
        self.objective_factor = float(np.float64(sigma / self._sigma) ** order)
        self.inner_radius = math.exp(self._profile.peaks.min())
        self._log_radii = self._profile.build_mesh(700)
        radii = np.exp(self._log_radii)
        self.trim_radius = math.inf
        if trim:
            masses = self.compute_density(radii) * np.gradient(self._log_radii)
            tails = (np.cumsum(masses[::-1]) - masses[::-1] / 2) / masses.sum()
            self.trim_radius = float(np.interp(trim, tails, radii[::-1]))
        self._importance = self._compute_importance(radii)
        self._importance /= self._importance.max(axis=1, keepdims=True) + FLOAT64.tiny
        self.outer_radius = min(radii[self._importance.max(axis=0) > 0.1].max(), self.trim_radius)

        # Distances at which the penalty has a kink, or levels off within the group.
        self.penalty_breaks = [float(kink) / self._sigma for kink in self._penalty.get_kinks()]
        distances = self.inner_radius * np.geomspace(1e-6, 1, 121)
        peak = distances[np.nan_to_num(distances * self.compute_slope(distances)).argmax()]
        if distances[0] < peak < self.inner_radius / 2:
            self.penalty_breaks += [peak, 3 * peak]
        self._family_breaks = [math.sqrt(r) for r in family.bind(p=p).get_kinks() if r > 0]
        self.build_panel_edges = cache(self._build_panel_edges)

    def compute_penalty(self, distances: FloatArray) -> FloatArray:
        return np.asarray(self._penalty.compute_value(self._sigma * distances))

    def compute_slope(self, distances: FloatArray) -> FloatArray:
        return np.asarray(self._sigma * self._penalty.compute_slope(self._sigma * distances))

    def compute_density(self, radii: FloatArray) -> FloatArray:
        """The density of the log radius, up to a constant factor."""
        return np.asarray(
            np.exp(self._profile.compute_log_density(np.log(radii)) - self._profile.max_log_density)
        )

    def _compute_importance(self, radii: FloatArray) -> FloatArray:
        """The densities that a rule must integrate: of the mass, penalty and trimmed mass."""
        density, capped = self.compute_density(radii), np.minimum(radii, self.trim_radius)
        penalty = np.nan_to_num(density * capped * self.compute_slope(capped), posinf=0)
        return np.stack([density, penalty, density * (radii > self.trim_radius)])

    def build_nodes(
        self, edges: FloatArray, nodes: FloatArray, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Radii and their log-radius weights, in each panel between consecutive ``edges``."""
        mapped = np.arcsinh(edges / self.inner_radius)
        widths = np.diff(mapped)[..., None]
        points = np.maximum(mapped[..., :-1, None] + widths * nodes, 1e-100)
        return self.inner_radius * np.sinh(points), widths * weights / np.tanh(points)

    def _build_panel_edges(self, order: int, clustered: bool, rtol: float) -> FloatArray:
        """Bisect until Gauss's rule of this ``order`` meets ``rtol`` in each panel."""
        rtol = max(rtol, 1e-14 * self.p)  # the rounding error of the density
        (indices,) = np.nonzero(self._importance.max(axis=0) > rtol / 10)
        lower, upper = np.exp(self._log_radii.take([indices[0] - 1, indices[-1] + 1], mode="clip"))
        # Even a negligible core can be all that heavy trimming or a narrow penalty sees.
        lower = lower if lower > self.inner_radius / 4 else 0.0
        breaks = [*np.exp(self._profile.peaks), *self._family_breaks, self.trim_radius]
        edges = np.unique(np.clip([lower, *breaks, upper], lower, upper))

        def integrate_panels(node_count: int) -> FloatArray:
            radii, weights = self.build_nodes(edges, *build_unit_rule(node_count, clustered))
            return np.asarray((self._compute_importance(radii) * weights).sum(axis=-1))

        for _ in range(MAX_BISECTIONS):
            coarse, fine = integrate_panels(order), integrate_panels(4 * order)
            inaccurate = (abs(coarse - fine) > rtol * fine.sum(axis=1, keepdims=True)).any(axis=0)
            if not inaccurate.any():
                break
            midpoints = self.build_nodes(edges, np.array([0.5]), np.ones(1))[0]
            edges = np.union1d(edges, midpoints[inaccurate])
        return edges


_get_radial_scales = lru_cache(maxsize=64)(RadialScales)
