"""Where a spherical group has its mass."""

import math
from functools import lru_cache

import numpy as np

from twomeans_numeric.core.errors import MomentError
from twomeans_numeric.core.formulas import Family
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.roots import find_sign_changes
from twomeans_numeric.core.types import Array

LOG_RADII = np.arange(-3000, 3001) / 10
# A peak of the density of the log radius that is narrower than this gets breaks on its flanks.
NARROW_PEAK_WIDTH = 0.25
MAX_PEAK_COUNT = 8


class RadialProfile:
    """The density of the log radius, in float64. It guides quadrature and gives no result."""

    def __init__(self, family: Family, p: int) -> None:
        self.p, self._code = p, family.bind(p=p)
        with FLOAT64.activate():
            extrema = find_sign_changes(self._compute_slope, LOG_RADII, 30)
            change = self._compute_slope(extrema - 1e-4) - self._compute_slope(extrema + 1e-4)
            curvatures = change / 2e-4
            heights = np.where(curvatures > 0, self.compute_log_density(extrema), -np.inf)
            self.max_log_density = float(np.nanmax(heights, initial=-np.inf))
            if family.get_tail_index(p) <= 0 or not np.isfinite(self.max_log_density):
                raise MomentError(
                    f"the family {family.name} cannot be normalised at p = {p}: g has no finite "
                    "integral over radii from 1e-130 to 1e130"
                )
            peaks = np.flatnonzero(heights > self.max_log_density - 700)
            peaks = peaks[np.argsort(-heights[peaks])][:MAX_PEAK_COUNT]
            self.peaks, self.widths = extrema[peaks], curvatures[peaks] ** -0.5
            # The spread of one coordinate.
            self.spread = math.exp(self.peaks[0]) / math.sqrt(p)
            nodes, _, projections = FLOAT64.get_gauss_rule(12)
            decay = self._code.compute_decay(nodes * math.exp(2 * self.peaks.min()) * 1e-6)
            # Whether g is not smooth at the centre.
            self.has_cusp = not abs(decay @ projections).max() <= 1e-13 * abs(decay).max()
        flanks = [
            peak + width * np.array([-10, -5, 0, 5, 10] if width < NARROW_PEAK_WIDTH else [0])
            for peak, width in zip(self.peaks, self.widths, strict=True)
        ]
        self.breakpoints = np.exp(np.unique(np.concatenate(flanks)))

    def compute_log_density(self, log_radius: Array) -> Array:
        """Return the log density of the log radius, up to a constant."""
        square = np.exp(2 * log_radius)
        return np.asarray(self.p * log_radius + self._code.compute_log_generator(square))

    def _compute_slope(self, log_radius: Array) -> Array:
        square = np.exp(2 * log_radius)
        return np.asarray(self.p - self._code.compute_decay(square) * square)

    def build_mesh(self, depth: float) -> Array:
        """Return log radii that resolve the density until its logarithm has fallen by ``depth``."""
        near_peaks = self.peaks[:, None] + np.outer(self.widths.clip(0, 0.1), np.arange(-12, 13))
        points = np.unique(np.concatenate([LOG_RADII, near_peaks.ravel()]))
        with FLOAT64.activate():
            (inside,) = np.nonzero(self.compute_log_density(points) > self.max_log_density - depth)
        return np.asarray(points[max(inside[0] - 1, 0) : inside[-1] + 2])


get_radial_profile = lru_cache(maxsize=64)(RadialProfile)
