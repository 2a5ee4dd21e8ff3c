"""k-means on a sample, which has no density to take M's derivative: Ω'' is smoothed instead."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from twomeans_generated.estimators import kmeans
from twomeans_numeric.core.formulas import Penalty
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.estimators.base import Term
from twomeans_numeric.estimators.kmeans import KMeansEstimator, KMeansTerm, compute_facet_speeds
from twomeans_numeric.estimators.penalty import ScaledPenalty
from twomeans_numeric.measures.base import MatrixTerm, Nodes
from twomeans_numeric.measures.empirical import (
    OVERSMOOTHING,
    Sample,
    compute_kernel,
    compute_quantile,
    compute_spread,
)
from twomeans_numeric.measures.regions import Regions

# The curvature peaks at a centre if Ω'(x)/x falls to this fraction within the core.
_PEAK_RATIO = 0.75


class _SmoothedCurvature:
    """Ω'' for the rows of one cell.

    It may peak at the centre more sharply than the rows can resolve: that of medoids is unbounded,
    and Huber's lies within k. Rows in a small ball, the core, then get its mean over the ball,
    which by the divergence theorem is that of a quadratic. A kernel spreads each jump of Ω'.
    """

    def __init__(self, sample: Sample, penalty: ScaledPenalty, cell: int) -> None:
        members, self._penalty = sample.members[cell], penalty
        distances, masses = sample.distances[members], sample.masses[members]
        level = min(OVERSMOOTHING * sample.counts[cell] ** (-0.2 if sample.p == 1 else -0.4), 0.5)
        core = compute_quantile(distances, masses, level) or float(distances[distances > 0].min())
        ends = np.array([1e-6 * core, core])
        at_center, at_edge = penalty.compute_slope(ends) / ends
        self._core = core if penalty.orders[0] < 2 or at_edge < _PEAK_RATIO * at_center else 0.0
        self._core_distance = self._core or 1e-9 * distances.max()
        sides = np.array([1 - 1e-12, 1 + 1e-12])
        self._jumps = [
            (kink, jump, sample.compute_bandwidth(compute_spread(distances, masses) or kink))
            for kink in penalty.kinks
            if kink > self._core and (jump := np.diff(penalty.compute_slope(kink * sides))[0])
        ]

    def compute_coefficients(self, distances: Array) -> kmeans.InteriorCoefficients:
        is_core = distances <= self._core
        distances = np.where(is_core, self._core_distance, distances)
        slopes = self._penalty.compute_slope(distances)
        curvatures = self._penalty.compute_curvature(distances)
        for kink, jump, bandwidth in self._jumps:
            curvatures = curvatures + jump * compute_kernel(distances - kink, bandwidth)
        curvatures = np.where(is_core, slopes / distances, curvatures)
        return kmeans.compute_interior_coefficients(distances, slopes, curvatures)


class _SampleTerm(KMeansTerm):
    def __init__(self, estimator: SampleKMeansEstimator, parameters: Array) -> None:
        super().__init__(estimator, estimator.build_cells(parameters))
        self.sphere_columns, self._curvatures = self.rows, estimator.curvatures

    def compute_interior(self, nodes: Nodes, block: int) -> MatrixTerm:
        identity, outer = self._curvatures[nodes.index[0]].compute_coefficients(nodes.distance)
        rows = [*(outer * np.asarray(nodes.offset)), *[0] * self.estimator.is_trimmed]
        return MatrixTerm(rows, list(nodes.offset), identity)

    def compute_facet_terms(self, nodes: Nodes, block: int) -> MatrixTerm:
        speeds = compute_facet_speeds(self.regions.facets, nodes, block)
        return MatrixTerm(self.compute_score(nodes, block), speeds)

    def compute_sphere_terms(self, nodes: Nodes, block: int) -> MatrixTerm:
        speeds = kmeans.compute_sphere_speeds(np.asarray(nodes.offset), self.regions.radius)
        return MatrixTerm(self.compute_score(nodes, block), [*speeds.own, speeds.radius[0]])


class SampleKMeansEstimator(KMeansEstimator):
    """The centres are the anchors, and trimming keeps the weight that the sample says it does."""

    def __init__(self, sample: Sample, penalty: Penalty, is_trimmed: bool) -> None:
        # Dividing by a typical slope keeps the squares of the scores in range.
        distance = sample.distances[sample.members[0]].mean()
        scaled = ScaledPenalty(penalty, Fraction(1), FLOAT64, unit_slope_distance=distance)
        trim = 1 - Fraction(sample.counts.sum() / sample.total_weight)
        super().__init__(
            sample, scaled, max(trim, Fraction(1, 10**20)) * is_trimmed, sample.centers
        )
        self._sample = sample
        self.curvatures = [_SmoothedCurvature(sample, scaled, i) for i in range(self.cluster_count)]

    def compute_gain(self, distance: Array) -> Number:
        # At a centre the score is 0: the mean of its limits.
        return np.where(distance > 0, super().compute_gain(distance), 0)

    def build_cells(self, parameters: Array) -> Regions:
        offsets, radius = self.split_parameters(parameters)
        return Regions(self.anchors, offsets, self._sample.build_facets(), radius)

    def build_terms(self, parameters: Array) -> Sequence[Term]:
        return [_SampleTerm(self, parameters)]
