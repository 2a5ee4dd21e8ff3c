"""The quantiles of a spherical group's radius, in float64."""

import numpy as np

from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import FloatArray
from twomeans_numeric.measures.spherical_group import SphericalGroup

CELLS_PER_PANEL = 64
LOG_DENSITY_RANGE = 45  # the decrease of the log density beyond which no draw occurs


class RadiusSampler:
    """The quantile function of log R.

    Fine cells get their probabilities by quadrature. Within a cell the log-density is taken to be
    linear, which can be inverted in closed form. SciPy's ``NumericalInversePolynomial`` silently
    omits a mode beyond a gap, which contaminated groups have in many dimensions.
    """

    def __init__(self, group: SphericalGroup) -> None:
        mesh = np.union1d(group.profile.build_mesh(LOG_DENSITY_RANGE), np.log(group.kinks))
        edges = np.linspace(mesh[:-1], mesh[1:], CELLS_PER_PANEL + 1, axis=1)
        lower_edges, widths = edges[:, :-1].ravel(), np.diff(edges).ravel()
        nodes, weights, _ = FLOAT64.get_gauss_rule(4)
        with FLOAT64.activate():
            log_density = group.profile.compute_log_density(
                lower_edges[:, None] + widths[:, None] * nodes
            )
            masses = np.exp(log_density - group.profile.max_log_density) @ weights * widths
            slopes = (log_density[:, -1] - log_density[:, 0]) / (nodes[-1] - nodes[0])
        kept = masses > 0
        self.lower_edges, self.widths = lower_edges[kept], widths[kept]
        # Flat cells and cells at the edge of the support get a slope too small to matter.
        usable = np.isfinite(slopes) & (slopes != 0)
        self.slopes = np.where(usable, slopes, 1e-20)[kept].clip(-30, 30)
        cumulative = np.concatenate([[0], np.cumsum(masses[kept])])
        self.cumulative = cumulative / cumulative[-1]

    def __call__(self, probabilities: FloatArray) -> FloatArray:
        cell = np.searchsorted(self.cumulative, probabilities, side="right") - 1
        below, slope = self.cumulative[cell], self.slopes[cell]
        fraction = (probabilities - below) / (self.cumulative[cell + 1] - below)
        within = np.log1p(fraction * np.expm1(slope)) / slope
        return np.asarray(self.lower_edges[cell] + self.widths[cell] * within)
