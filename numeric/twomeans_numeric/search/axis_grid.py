"""Where the best two centres may lie: the objective of every pair on a grid along the axis."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import Array
from twomeans_numeric.estimators.penalty import ScaledPenalty
from twomeans_numeric.measures.profile import get_radial_profile
from twomeans_numeric.models import KMeansMethod, TwoGroupModel

# Of the grid: in the groups' spread near a group, and relative far from them.
GRID_STEP = 0.25
# How far the log density may fall before it is ignored.
LOG_DENSITY_DEPTH = 11
# In spreads.
MAX_DISTANCE = 1e4
# Pairs count whose objective exceeds the best by at most this fraction of a second centre's gain.
MARGIN, TRIMMED_MARGIN = 0.15, 0.6
MAX_START_COUNT = 6


class Start(NamedTuple):
    """The group that each centre is anchored to, and the parameters of k-means."""

    anchors: tuple[int, ...]
    parameters: Array


@lru_cache(maxsize=64)
def _measure_extent(model: TwoGroupModel, method: KMeansMethod) -> tuple[float, float, Array]:
    """Return, for any Δ: the finest spread, the range about a group, and transverse radii."""
    p, trim, profile = model.p, float(method.trim), get_radial_profile(model.family, model.p)
    mesh = profile.build_mesh(700)
    height = profile.compute_log_density(mesh)
    # Where the density matters, alone or times what a centre can save there.
    depth = LOG_DENSITY_DEPTH - (math.log(min(trim, 1 - trim)) if trim else 0)
    is_relevant = height > profile.max_log_density - depth
    if not trim:
        slope = ScaledPenalty(method.penalty, model.sigma, FLOAT64).compute_slope(np.exp(mesh))
        gain = np.nan_to_num(np.log(slope), posinf=700) + mesh + height
        is_relevant |= gain > gain.max() - LOG_DENSITY_DEPTH
    radii = mesh[is_relevant & (mesh < profile.peaks.max() + math.log(MAX_DISTANCE))]
    spread = min(profile.spread, math.exp(max(profile.peaks.min(), radii[0])) / math.sqrt(p))
    extent = math.exp(radii[-1]) * min(1, 5 / math.sqrt(p))
    if p == 1:
        return spread, extent, np.zeros(1)
    step = min(profile.widths.min(), 0.5) / (4 if trim else 1)
    log_y = np.arange(radii[0] - (p < 4), radii[-1], step)
    # Skip the gaps between narrow peaks.
    is_inside = np.interp(log_y, mesh, is_relevant * 1.0) > 0
    return spread, extent, np.exp(log_y[is_inside | (log_y < radii[0])])


def _build_axis(mu: float, spread: float, extent: float, step: float) -> Array:
    """Return a symmetric grid that is finest at the two groups."""
    around = spread * np.sinh(np.linspace(-1, 1, 801) * math.asinh((extent + mu) / spread))
    fine = np.concatenate([[0], np.unique(abs(mu + around[around <= extent]))])
    stretched = np.arcsinh((fine + mu) / spread) + np.arcsinh((fine - mu) / spread)
    half = np.interp(np.arange(step / 2, stretched[-1], step), stretched, fine)
    return np.concatenate([-half[::-1], half])


class _DiscreteMixture:
    """The mixture as weighted points: slices along the axis, and distances from it."""

    def __init__(self, model: TwoGroupModel, method: KMeansMethod, mu: float) -> None:
        p, self.trim, self._delta = model.p, float(method.trim), 2 * mu
        code, self.penalty = (
            model.family.bind(p=p),
            ScaledPenalty(method.penalty, model.sigma, FLOAT64),
        )
        spread, extent, y = _measure_extent(replace(model, half_delta=Fraction(1)), method)
        # Heavy trimming keeps only a small ball.
        self.axis = axis = _build_axis(mu, spread, extent, GRID_STEP * (1 - self.trim) ** (1 / p))
        log_widths = (p - 1) * np.log(y) if p > 1 else 0
        log_density = code.compute_log_generator((axis[:, None] + mu) ** 2 + y**2) + log_widths
        first = np.exp(log_density - log_density.max()) * np.gradient(axis)[:, None]
        first /= first.sum()
        self.weights = float(model.pi1) * first + float(1 - model.pi1) * first[::-1]
        # From the centres of the left half; those of the right half mirror them. The axes are
        # the slice, the centre, and the distance from the axis.
        left = axis[: len(axis) // 2, None]
        self._distances = np.sqrt(((left - axis).T ** 2)[..., None] + (y**2 + 1e-300))
        cut = np.searchsorted(axis, (axis[:, None] + axis) / 2)
        self._cut_index = cut + (len(axis) + 1) * np.arange(len(axis))[:, None]
        self._mirrored_weights = np.stack([self.weights, self.weights[::-1]], axis=-1)

    def _sum_losses(self, losses: Array) -> Array:
        left, right = (losses @ self._mirrored_weights).T
        # costs[a, k] is what slice k adds for the centre a. Entry (a, b) is for a ≤ b.
        costs, size = np.vstack([left, right[::-1, ::-1]]), len(self.axis)
        before, after = np.zeros((2, size, size + 1))
        np.cumsum(costs, axis=1, out=before[:, 1:])
        np.cumsum(costs[:, ::-1], axis=1, out=after[:, -2::-1])
        return np.asarray(before.take(self._cut_index) + after.take(self._cut_index).T)

    def _get_distances(self, index: int) -> Array:
        half = len(self.axis) // 2
        if index < half:
            return np.asarray(self._distances[:, index])
        return np.asarray(self._distances[::-1, 2 * half - 1 - index])

    def find_radii(self, first: int, second: int, kept_fractions: Array) -> Array:
        """Return the radii about a pair of centres that keep these fractions."""
        nearest = np.minimum(self._get_distances(first), self._get_distances(second)).ravel()
        order = np.argsort(nearest)
        weights = self.weights.ravel()[order]
        radii = np.interp(kept_fractions, np.cumsum(weights) - weights / 2, nearest[order])
        return np.asarray(np.maximum(radii, np.diff(self.axis).min() / 2))

    def tabulate_objectives(self) -> Array:
        losses = np.minimum(self.penalty.compute_value(self._distances), 1e300)
        if not self.trim:
            return self._sum_losses(losses)
        # The trimmed objective is the maximum over R of E[min(Ω, Ω(R))] - trim * Ω(R).
        means = np.searchsorted(self.axis, [-self._delta / 2, self._delta / 2])
        first, second = means.clip(0, len(self.axis) - 1)
        kept = 1 - self.trim
        trimmed = self.trim * np.geomspace(1 / 8, (1 - kept / 4) / self.trim, 16)
        fractions = np.concatenate([1 - trimmed, kept * np.linspace(0.3, 1, 8)])
        radii = self.find_radii(first, second, fractions)
        radii = np.concatenate([radii, radii.max() + self._delta * np.array([0.1, 0.3, 1])])
        tables = [
            self._sum_losses(np.minimum(losses, cap)) - self.trim * cap
            for cap in np.minimum(self.penalty.compute_value(radii), 1e300)
        ]
        return np.asarray(np.maximum.reduce(tables))


def _find_minima(objectives: Array, is_balanced: bool, margin: float) -> Iterator[tuple[int, int]]:
    """Yield the competitive local minima, best first, and of two mirror images the right one."""
    size = len(objectives)
    single = objectives.diagonal().min()
    table = np.where(np.triu(np.ones((size, size), bool), 1), objectives, np.inf)
    if is_balanced:
        table[np.add.outer(np.arange(size), np.arange(size)) < size - 1] = np.inf
    best, lowest = table.min(), np.pad(table, 2, constant_values=np.inf)
    for _ in range(2):
        lowest = np.minimum.reduce([lowest[k : k + size] for k in range(5)]).T
    if single - best <= 1e-11 * abs(best):
        raise PrecisionError(
            "the objective is too flat to locate the centres: a second centre lowers it by less "
            "than 1e-11 of its value"
        )
    rows, columns = np.nonzero((table == lowest) & (table <= best + margin * (single - best)))
    for index in np.argsort(table[rows, columns])[:MAX_START_COUNT]:
        yield int(rows[index]), int(columns[index])


def find_starts(model: TwoGroupModel, method: KMeansMethod) -> list[Start]:
    """Return a start near each pair that may be the best. A balanced model's first is symmetric."""
    spread = get_radial_profile(model.family, model.p).spread
    # Groups that are farther apart than this look no different from the grid.
    mu = min(float(model.half_delta), MAX_DISTANCE * spread * math.sqrt(model.p))
    sigma = min(max(model.sigma, Fraction(1, 10**20)), Fraction(10**20))
    with FLOAT64.activate():
        mixture = _DiscreteMixture(replace(model, sigma=sigma), method, mu)
        objectives, axis = mixture.tabulate_objectives(), mixture.axis
        if not np.isfinite(objectives).all():
            raise PrecisionError("the objective overflows float64 in the search for the centres")
        margin = TRIMMED_MARGIN if method.trim else MARGIN
        pairs = list(_find_minima(objectives, model.is_balanced, margin))
    last = len(axis) - 1
    if model.is_balanced:
        mirrored = objectives[:, ::-1].diagonal()[: len(axis) // 2]
        left = int(np.argmin(mirrored))
        pairs = [(left, last - left), *((a, b) for a, b in pairs if a + b > last + 1)]
    elif mu > 10 * spread:
        pairs.append((int(abs(axis + mu).argmin()), int(abs(axis - mu).argmin())))

    def build_start(first: int, second: int) -> Start:
        centers, kept = axis[[first, second]], np.array([1 - mixture.trim])
        radius = mixture.find_radii(first, second, kept) if method.trim else kept[:0]
        offsets = centers - np.where(centers > 0, mu, -mu)
        return Start(tuple((centers > 0).astype(int).tolist()), np.append(offsets, radius))

    starts = [build_start(*pair) for pair in dict.fromkeys(pairs)]
    if model.is_balanced and 0 < left < last // 2:
        # The vertex of a parabola saves a step of Newton's method.
        near = slice(left - 1, left + 2)
        slopes = np.diff(mirrored[near]) / np.diff(axis[near])
        offset = np.interp(0, slopes, (axis[near][1:] + axis[near][:-1]) / 2) + mu
        starts[0].parameters[:2] = offset, -offset
    return starts
