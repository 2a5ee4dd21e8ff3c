"""The fewest rows found whose removal changes the error rate by a given amount.

Several orders of the rows are proposed, most of them by first-order influence. Only refits decide:
they find the shortest prefix of each order that suffices, and then drop the rows it does not need.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from twomeans_numeric.core.formulas import Penalty
from twomeans_numeric.core.types import Array
from twomeans_numeric.diagnostics.curves import find_closest_pairs
from twomeans_numeric.fitting.assignment import assign_clusters
from twomeans_numeric.fitting.coordinates import project_to_plane
from twomeans_numeric.fitting.fit import fit_kmeans
from twomeans_numeric.fitting.matching import match_groups_to_clusters

# How many boundaries, between the closest centres, are moved.
_BOUNDARY_COUNT = 3
# Up to this many values in the data, refits are cheap enough to try short prefixes and to prune.
_MAX_THOROUGH_SIZE = 50_000
# All sets of a size are tried if there are at most this many; a set this small is pruned.
_MAX_EXHAUSTIVE_SETS, _MAX_PRUNED_ROWS = 200, 30
# Bisection stops at this relative width, which is a single row for fewer than 100.
_LENGTH_RTOL = 0.01


@dataclass(frozen=True)
class Refit:
    removed: Array
    centers: Array
    error_count: int  # among all rows, the removed ones too, with the groups matched anew


@dataclass(frozen=True)
class RemovalSearch:
    rows: Array
    centers: Array
    memberships: Array
    penalty: Penalty
    trim: Fraction

    def find_smallest(
        self, min_change: int, max_count: int, ranking: Array, outlier_count: int
    ) -> Refit | None:
        """At most ``max_count`` rows that change the number of errors by ``min_change`` or more."""
        clusters = assign_clusters(self.rows, self.centers)
        error_count = np.count_nonzero(clusters != self.memberships)
        is_thorough = self.rows.size <= _MAX_THOROUGH_SIZE

        def try_removal(removed: Array) -> Refit | None:
            refit = self._refit_without(removed)
            return refit if refit and abs(refit.error_count - error_count) >= min_change else None

        best = None
        for order in self._generate_orders(clusters, ranking):
            limit = len(best.removed) - 1 if best else max_count
            if not limit:
                break
            lengths = {limit, *([outlier_count] if order is ranking else [])}
            lengths |= {limit >> shift for shift in range(limit.bit_length() * is_thorough)}
            failed_length, candidate = 0, None
            for length in sorted(length for length in lengths if 0 < length <= limit):
                if candidate := try_removal(order[:length]):
                    break
                failed_length = length
            while candidate:
                best, length = candidate, len(candidate.removed)
                if length - failed_length <= max(1, _LENGTH_RTOL * length):
                    break
                middle = (failed_length + length) // 2
                if shorter := try_removal(order[:middle]):
                    candidate = shorter
                else:
                    failed_length = middle

        if best and is_thorough and len(best.removed) <= _MAX_PRUNED_ROWS:
            best = _prune_rows(best, try_removal)
        for size in range(1, len(best.removed) if best else max_count + 1):
            if not is_thorough or math.comb(len(ranking), size) > _MAX_EXHAUSTIVE_SETS:
                break
            for subset in itertools.combinations(ranking, size):
                if refit := try_removal(np.array(subset)):
                    return refit
        return best

    def _refit_without(self, removed: Array) -> Refit | None:
        try:
            remaining = np.delete(self.rows, removed, axis=0)
            centers = fit_kmeans(
                remaining, self.penalty, self.trim, cluster_count=len(self.centers)
            ).centers
        except ValueError:  # Too few distinct points remain.
            return None
        clusters = assign_clusters(self.rows, centers)
        memberships = match_groups_to_clusters(self.memberships, clusters, len(centers))
        return Refit(removed, centers, int(np.count_nonzero(clusters != memberships)))

    def _generate_orders(self, clusters: Array, ranking: Array) -> Iterator[Array]:
        """The outliers, the smallest cluster, and the rows that move each boundary most."""
        yield ranking
        sizes = np.bincount(clusters, minlength=len(self.centers))
        yield ranking[np.argsort(clusters[ranking] != sizes.argmin(), kind="stable")]

        # Each row's first-order effect on its centre: the penalty's score over the cluster's size.
        effects = self.rows - self.centers[clusters]
        lengths = np.linalg.norm(effects, axis=1)
        with np.errstate(all="ignore"):
            factors = self.penalty.bind().compute_slope(lengths) / (lengths * sizes[clusters])
        effects *= np.where(lengths > 0, factors, 0)[:, None]
        for pair in find_closest_pairs(self.centers)[:_BOUNDARY_COUNT]:
            for gradient in self._generate_gradients(clusters, pair):
                order = np.argsort(np.einsum("ij,ij->i", effects, gradient[clusters]))
                yield order
                yield order[::-1]

    def _generate_gradients(self, clusters: Array, pair: Array) -> Iterator[Array]:
        """In the centres (k, p): of the smoothed error count, the boundary's offset and its tilt.

        Each is the gradient of a weighted sum of margins |x − first|² − |x − second|². The first
        vanishes where the rule is optimal, and the other two then find the second-order change.
        """
        first, second = self.centers[pair]
        is_member = np.isin(clusters, pair)
        rows, memberships = self.rows[is_member], self.memberships[is_member]
        along, across = project_to_plane(rows, self.centers[pair])[0].T
        bandwidth = np.quantile(np.abs(along), 0.2) or np.abs(along).max()
        kernel = np.exp(-(np.minimum(np.abs(along) / bandwidth, 30) ** 2) / 2)
        signs = (memberships == pair[0]).astype(float) - (memberships == pair[1])

        def build_gradient(moment: Array, total: float) -> Array:
            """``moment`` is the weighted sum of x − midpoint, and ``total`` that of the weights."""
            gradient = np.zeros(self.centers.shape)
            half_axis = total * (second - first) / 2
            gradient[pair] = -(moment + half_axis), moment - half_axis
            return gradient

        offsets = rows - (first + second) / 2
        yield build_gradient((signs * kernel) @ offsets, float(signs @ kernel))
        yield build_gradient(np.zeros(len(first)), 1)
        if len(first) > 1:
            yield build_gradient((across - across.mean()) @ offsets, 0)


def _prune_rows(refit: Refit, try_removal: Callable[[Array], Refit | None]) -> Refit:
    """Restore rows one at a time, until each that is still removed is needed."""
    previous = None
    while refit is not previous and len(refit.removed) > 1:
        previous = refit
        for row in previous.removed[::-1]:
            refit = try_removal(refit.removed[refit.removed != row]) or refit
    return refit
