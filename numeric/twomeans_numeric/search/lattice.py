"""Starts for the search: Lloyd's algorithm, for any penalty and trimming, on a lattice rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import gammainc, gammaincinv, ndtr, ndtri

from twomeans_numeric.core.types import Array
from twomeans_numeric.estimators.penalty import ScaledPenalty
from twomeans_numeric.measures.components import EllipticalComponent
from twomeans_numeric.measures.radius_sampler import RadiusSampler

# Korobov rules, as (points, multiplier), that integrate well in up to four dimensions.
COARSE, MEDIUM, FINE = (127, 24), (1021, 223), (4093, 1515)
# Points from a wider normal, weighted back, make the integrand vanish at the lattice's edge.
_PROPOSAL_SCALE = 1.35
# Over-relaxation speeds up the slow directions; any factor below 2 still descends.
_RELAXATION = 1.6
# Distances count as at least this multiple of the spread, so that no one point holds a centre.
_MIN_DISTANCE = 0.1

_get_radius_sampler = lru_cache(maxsize=32)(RadiusSampler)


@dataclass(frozen=True)
class Criterion:
    """What is minimised. ``spread`` is the length of the model's finest feature."""

    penalty: ScaledPenalty
    trim: float
    spread: float

    @property
    def is_quadratic(self) -> bool:
        return self.penalty.degree == 2 and not self.trim

    def compute_losses(self, squares: Array) -> Array:
        """Return Ω less its least value, at these squared distances."""
        if self.penalty.degree == 2:
            return squares
        floor = np.float64(1e-9 * self.spread)
        return np.asarray(
            self.penalty.compute_value(np.sqrt(squares) + floor) - self.penalty.compute_value(floor)
        )

    def compute_gains(self, squares: Array) -> tuple[Array, Array]:
        """Return Ω'/distance, and a bound on the curvature in any direction."""
        if self.penalty.degree == 2:
            return np.ones(squares.shape), np.ones(squares.shape)
        distances = np.sqrt(squares + (_MIN_DISTANCE * self.spread) ** 2)
        gains = self.penalty.compute_slope(distances) / distances
        if not self.penalty.orders[1] > 2:
            return gains, gains
        return gains, np.maximum(gains, self.penalty.compute_curvature(distances))


def _transform_points(
    component: EllipticalComponent, standard: Array, masses: Array, uniform: Array | None
) -> tuple[Array, Array, Array]:
    """Turn standard normal points into the component's, with masses and transverse squares."""
    group, count = component.group, component.transverse_count
    squares = np.zeros(len(standard))
    if count and (uniform is not None):
        squares = 2 * gammaincinv(count / 2, uniform)
    if component.slant is not None:
        masses = masses * ndtr(standard @ component.slant)
        masses /= masses.sum()
    elif not group.family.is_normal:
        total = (standard**2).sum(axis=1) + squares
        quantiles = gammainc(group.p / 2, total / 2).clip(0, 1 - 1e-15)
        factors = np.exp(_get_radius_sampler(group)(quantiles).clip(None, 20)) / np.sqrt(total)
        standard, squares = standard * factors[:, None], squares * factors**2
    points = component.mean + (standard - component.shift) @ component.root.T
    return points, masses, squares * component.scatter[0, 0]


@dataclass(frozen=True)
class LatticeRule:
    """Weighted points. Methods take a batch of starts: centres of the shape (starts, k, d)."""

    points: Array
    weights: Array
    # What each point's transverse coordinates add to its squared distance from any centre.
    transverse_squares: Array
    criterion: Criterion

    @classmethod
    def from_components(
        cls,
        components: Sequence[EllipticalComponent],
        weights: Array,
        criterion: Criterion,
        rule: tuple[int, int],
        rng: np.random.Generator,
    ) -> LatticeRule:
        """Return a randomly shifted lattice for each component, exact for normal moments."""
        (size, multiplier), dimension = rule, components[0].dimension
        is_normal = all(component.group.family.is_normal for component in components)
        has_radius = bool(components[0].transverse_count) and not (
            is_normal and criterion.is_quadratic
        )
        powers = multiplier ** np.arange(dimension + has_radius) % size
        lattice = np.outer(np.arange(size), powers) % size / size
        uniform = (lattice + rng.random((len(weights), 1, len(powers)))) % 1
        standard = ndtri(uniform[..., :dimension])
        masses = np.exp((standard**2).sum(axis=-1, keepdims=True) * (1 - _PROPOSAL_SCALE**2) / 2)
        masses /= masses.sum(axis=1, keepdims=True)
        standard -= (standard * masses).sum(axis=1, keepdims=True)
        root = np.linalg.cholesky(standard.mT @ (standard * masses))
        standard = standard @ np.linalg.inv(root).mT
        parts = (
            _transform_points(
                item, standard[j], masses[j, :, 0], uniform[j, :, -1] if has_radius else None
            )
            for j, item in enumerate(components)
        )
        points, all_masses, squares = map(np.concatenate, zip(*parts, strict=True))
        return cls(
            points,
            all_masses * weights.repeat(size),
            squares * (not criterion.is_quadratic),
            criterion,
        )

    def _assign_points(self, centers: Array) -> tuple[Array, Array]:
        """Return each point's squared distance to its nearest centre, and that centre's index."""
        lifted = np.concatenate([-2 * centers, (centers**2).sum(axis=-1, keepdims=True)], axis=-1)
        points = np.ascontiguousarray(np.vstack([self.points.T, np.ones(len(self.points))]))
        # Not BLAS, whose threads stall on products this small when the cores are busy.
        least = np.einsum("sd,dn->sn", lifted[:, 0], points)
        labels = np.zeros(least.shape, np.int8)
        for j in range(1, centers.shape[1]):
            cost = np.einsum("sd,dn->sn", lifted[:, j], points)
            np.maximum(labels, (cost < least) * np.int8(j), out=labels)
            np.minimum(least, cost, out=least)
        return np.maximum(
            least + ((self.points**2).sum(axis=1) + self.transverse_squares), 0
        ), labels

    def _trim_weights(self, squares: Array) -> tuple[Array, Array]:
        """Return the weights that are kept, and each start's squared trimming radius."""
        if not self.criterion.trim:
            return self.weights, np.full((len(squares), 1), np.inf)
        order = np.argsort(squares, axis=1)
        cumulative, kept = np.cumsum(self.weights[order], axis=1), np.empty(squares.shape)
        remainder = (1 - self.criterion.trim) - cumulative
        np.put_along_axis(kept, order, remainder, axis=1)
        last = np.take_along_axis(order, (remainder[:, :-1] > 0).sum(axis=1, keepdims=True), axis=1)
        return np.clip(kept + self.weights, 0, self.weights), np.take_along_axis(
            squares, last, axis=1
        )

    def compute_radius(self, centers: Array) -> float:
        """Return the trimming radius of the centres (k, d)."""
        return float(self._trim_weights(self._assign_points(centers[None])[0])[1][0, 0] ** 0.5)

    def compute_objectives(self, centers: Array) -> Array:
        squares = self._assign_points(centers)[0]
        weights, limits = self._trim_weights(squares)
        return np.asarray(
            (self.criterion.compute_losses(np.minimum(squares, limits)) * weights).sum(axis=1)
        )

    def compute_curvature(self, centers: Array) -> float:
        """Return about how much the objective rises as all centres (k, d) move by the spread."""
        squares = self._assign_points(centers[None])[0]
        gains = self.criterion.compute_gains(squares)[0] * self._trim_weights(squares)[0]
        return (
            float(gains.sum())
            * self.criterion.spread**2
            / (1 if self.criterion.penalty.degree == 2 else 2)
        )

    def run_lloyd(self, centers: Array, step_count: int) -> Array:
        """Each step moves a centre towards a weighted mean of its cell's kept points."""
        count, k, _ = centers.shape
        coordinates = np.vstack([np.ones(len(self.points)), self.points.T])
        columns = np.tile(self.weights * coordinates, count)
        for step in range(step_count):
            squares, labels = self._assign_points(centers)
            cells = (labels + k * np.arange(count)[:, None]).ravel()
            if not self.criterion.is_quadratic:
                weights, (gains, bounds) = (
                    self._trim_weights(squares)[0],
                    self.criterion.compute_gains(squares),
                )
                columns = (coordinates[:, None] * (weights * gains)).reshape(len(coordinates), -1)
            mass, *sums = (np.bincount(cells, c, count * k).reshape(count, k) for c in columns)
            residual = np.stack(sums, axis=-1) - mass[..., None] * centers
            if not self.criterion.is_quadratic:
                mass[:] = np.bincount(cells, (weights * bounds).ravel(), count * k).reshape(-1, k)
            factor = _RELAXATION if 1 < step < step_count - 2 else 1
            centers = centers + factor * residual / np.where(mass > 0, mass, 1)[..., None]
        return centers

    def _append_center(self, centers: Array, rng: np.random.Generator) -> Array:
        """Return the starts with one more centre each, drawn as in k-means++."""
        losses = np.ones((len(centers), 1))
        if centers.size:
            squares = self._assign_points(centers)[0]
            squares = np.minimum(squares, self._trim_weights(squares)[1]) - self.transverse_squares
            losses = self.criterion.compute_losses(np.maximum(squares, 0))
        cumulative = np.cumsum(losses * self.weights, axis=1)
        drawn = (cumulative < rng.random((len(centers), 1)) * cumulative[:, -1:]).sum(axis=1)
        return np.concatenate([centers, self.points[drawn, None]], axis=1)

    def compute_best_gain(self) -> float:
        """On a line: the largest sum of squares between two clusters."""
        order = np.argsort(self.points[:, 0])
        weights, positions = self.weights[order], self.points[order, 0]
        masses = np.cumsum(weights).clip(1e-12, 1 - 1e-12)
        sums = np.cumsum(weights * (positions - weights @ positions))
        return float((sums**2 / (masses * (1 - masses))).max())

    def sample_starts(self, count: int, k: int, rng: np.random.Generator) -> Array:
        centers = np.empty((count, 0, self.points.shape[1]))
        for _ in range(k):
            centers = self._append_center(centers, rng)
        return centers

    def sample_swaps(self, centers: Array, repeat_count: int, rng: np.random.Generator) -> Array:
        """Return starts in which one of the centres (k, d) is drawn anew."""
        others = np.array([np.delete(centers, j, 0) for j in range(len(centers))])
        return self._append_center(np.tile(others, (repeat_count, 1, 1)), rng)

    def select_best(self, centers: Array, count: int) -> Array:
        """Return the ``count`` best starts, in order."""
        return centers[np.argsort(self.compute_objectives(centers), kind="stable")[:count]]


def compute_hausdorff_distance(first: Array, second: Array) -> Array:
    """Return the distance between sets of centres (..., k, d), in the maximum norm."""
    gaps = abs(first[..., None, :] - second[..., None, :, :]).max(axis=-1)
    return np.asarray(np.maximum(gaps.min(axis=-1), gaps.min(axis=-2)).max(axis=-1))


def drop_duplicates(starts: Array, tolerance: float) -> Array:
    """Return the starts without those that are within ``tolerance`` of an earlier one."""
    kept = starts[:1]
    for start in starts[1:]:
        if compute_hausdorff_distance(kept, start).min() > tolerance:
            kept = np.concatenate([kept, start[None]])
    return kept
