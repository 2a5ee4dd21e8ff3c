"""k-means under general mixtures: normal, Student and skew-normal components with any scatter.

Untrimmed 2-means at any p writes each component as a mixture of normals. Any other method, at
p ≤ 2, integrates the density along rays from each centre.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from twomeans_numeric.reference.arithmetic import (
    Arithmetic,
    Array,
    Number,
    acos,
    cos,
    erfc,
    exp,
    get_elementary_function,
    invert_matrix,
    iterate_cholesky_columns,
    sin,
    sqrt,
)
from twomeans_numeric.reference.contamination import Problem, Results
from twomeans_numeric.reference.penalized import Penalty
from twomeans_numeric.reference.quadrature import build_gauss_rule

gamma = get_elementary_function("gamma")


@dataclass(frozen=True)
class Component:
    """Normal; or Student's t with ``degrees``; or skew-normal with Azzalini's α and this mean."""

    mean: Sequence[Number]
    scatter: Sequence[Sequence[Number]]
    degrees: int | None = None
    skewness: Sequence[Number] | None = None


class _Density:
    """The component as ``location + direction * |U| + W``, with U standard normal."""

    def __init__(self, arithmetic: Arithmetic, component: Component) -> None:
        self.arithmetic, self.degrees = arithmetic, component.degrees
        self.scatter, p = arithmetic(component.scatter), len(component.mean)
        self.slope = arithmetic(component.skewness or [0] * p) / sqrt(self.scatter.diagonal())
        self.direction = (
            self.scatter @ self.slope / sqrt(1 + self.slope @ self.scatter @ self.slope)
        )
        self.location = arithmetic(component.mean) - self.direction * sqrt(2 / arithmetic.pi)
        self.inverse = invert_matrix(self.scatter)
        pivots = [column[j] for j, column in iterate_cholesky_columns(self.scatter, 0)]
        self.constant = 1 / (np.prod(pivots) * sqrt(2 * arithmetic.pi) ** p)
        if self.degrees:
            half = arithmetic(self.degrees) / 2
            self.constant *= gamma(half + arithmetic(p) / 2) / gamma(half) / sqrt(half) ** p

    def evaluate_at(self, points: Array) -> Array:
        """The density at points (p, ...)."""
        offsets = np.moveaxis(points, 0, -1) - self.location
        square = (offsets.dot(self.inverse) * offsets).sum(axis=-1)
        if self.degrees:
            return np.asarray(
                self.constant / sqrt(1 + square / self.degrees) ** (self.degrees + len(points))
            )
        skew = erfc(-offsets.dot(self.slope) / sqrt(self.arithmetic(2))) if self.slope.any() else 1
        return np.asarray(self.constant * exp(-square / 2) * skew)

    def build_normal_mixture(self) -> tuple[Array, Array, Array, Array]:
        """Weights, means and scales of normals, and the covariance that the scales multiply."""
        arithmetic, one = self.arithmetic, self.arithmetic([1])
        if not (self.degrees or self.slope.any()):
            return one, self.location[None], one, self.scatter
        nodes, weights = build_gauss_rule(arithmetic, 3.5)
        length = sqrt(arithmetic(5 * (arithmetic.target_digits + 6) + 4 * (self.degrees or 0)))
        # A chi variable: |U| has one degree of freedom, and Student's t divides by one.
        chi = nodes * length
        weights = weights * chi ** ((self.degrees or 1) - 1) * exp(-chi * chi / 2)
        scales = sqrt(arithmetic(self.degrees)) / chi if self.degrees else chi * 0 + 1
        covariance = self.scatter - np.outer(self.direction, self.direction)
        return (
            weights / weights.sum(),
            self.location + np.outer(chi, self.direction),
            scales,
            covariance,
        )


class _GeneralProblem(Problem):
    """The parameters are the centres, and any trimming radius."""

    def __init__(
        self,
        arithmetic: Arithmetic,
        components: Sequence[Component],
        weights: Number,
        centers: Number,
    ) -> None:
        self.arithmetic, self.weights = arithmetic, arithmetic(weights)
        self.densities = [_Density(arithmetic, component) for component in components]
        self.shape, self.initial_parameters = np.shape(centers), arithmetic(centers).ravel()
        self.unit = sqrt(min(density.scatter.diagonal().min() for density in self.densities))
        self.parameter_scales = self.initial_parameters * 0 + self.unit
        self.multiplicities = [1] * (len(self.initial_parameters) + 1)

    def _get_centers(self, parameters: Array) -> Array:
        return parameters[: self.shape[0] * self.shape[1]].reshape(self.shape)

    def _compute_masses(self, centers: Array) -> Array:
        """Each group's (rows) probability of each cell."""
        raise NotImplementedError

    def compute_results(self, parameters: Array) -> Results:
        results = {"centers": self._get_centers(parameters)}
        if len(parameters) > results["centers"].size:
            results["radius"] = parameters[-1]
        if self.shape[0] == len(self.weights):
            table = self._compute_masses(results["centers"]) * self.weights[:, None]
            table[linear_sum_assignment(table.astype(float), maximize=True)] = 0
            results["error_rate"] = table.sum()
        return results


class HalfSpaceTwoMeans(_GeneralProblem):
    """Untrimmed 2-means with Ω(x) = x², in any dimension."""

    def compute_score(self, parameters: Array, x: Array) -> Array:
        offsets = x - self._get_centers(parameters)
        is_nearest = np.arange(2) == (offsets * offsets).sum(axis=1).argmin()
        return np.asarray(-2 * offsets * is_nearest[:, None]).ravel()

    def _integrate_cells(self, centers: Array, group: int) -> Iterator[tuple[Number, Array, Array]]:
        """The integrals of 1, x − T and its outer product over each cell."""
        weights, means, scales, covariance = self.densities[group].build_normal_mixture()
        for own, other in (centers, centers[::-1]):
            deviation = sqrt((other - own) @ covariance @ (other - own))
            level = ((own + other) / 2 - means) @ (other - own) / (deviation * scales)
            mass = weights * erfc(-level / sqrt(self.arithmetic(2))) / 2
            flux = weights * scales * exp(-level * level / 2) / sqrt(2 * self.arithmetic.pi)
            step, offsets = covariance @ (other - own) / deviation, means - own
            cross = np.outer(flux @ offsets, step)
            second = (
                (offsets.T * mass) @ offsets - cross - cross.T + covariance * (mass @ scales**2)
            )
            yield (
                mass.sum(),
                mass @ offsets - step * flux.sum(),
                second - np.outer(step, step) * (flux @ (scales * level)),
            )

    def compute_mean_score(self, parameters: Array, group: int) -> Array:
        cells = self._integrate_cells(self._get_centers(parameters), group)
        return np.concatenate([-2 * first for _, first, _ in cells])

    def compute_second_moment(self, parameters: Array, group: int) -> Array:
        left, right = (
            4 * cell[2] for cell in self._integrate_cells(self._get_centers(parameters), group)
        )
        return np.block([[left, left * 0], [right * 0, right]])

    def _compute_masses(self, centers: Array) -> Array:
        groups = range(len(self.weights))
        return np.array([[cell[0] for cell in self._integrate_cells(centers, j)] for j in groups])


class RayKMeans(_GeneralProblem):
    """Any penalty, trimming and k, at p ≤ 2."""

    def __init__(
        self,
        arithmetic: Arithmetic,
        components: Sequence[Component],
        weights: Number,
        centers: Number,
        penalty: Penalty,
        trim: Number = 0,
        radius: Number = None,
    ) -> None:
        super().__init__(arithmetic, components, weights, centers)
        self.penalty, self.is_trimmed = penalty, bool(arithmetic(trim))
        if self.is_trimmed:
            self.target = np.append(self.initial_parameters * 0, 1 - arithmetic(trim))
            self.initial_parameters = np.append(self.initial_parameters, arithmetic(radius))
            self.parameter_scales = np.append(self.parameter_scales, self.unit)
        extent = max(
            abs(d.location).max() + sqrt(d.scatter.diagonal().max()) for d in self.densities
        )
        depth = arithmetic.target_digits + 3
        degrees = min(density.degrees or np.inf for density in self.densities)
        self.far = extent * arithmetic(10 ** (depth / (degrees - 2)) * (1 + (5 * depth) ** 0.5))
        self._build_rays = lru_cache(maxsize=2)(self._build_rays_uncached)

    def _compute_scores(self, cell: int, offsets: Array, distances: Array) -> Array:
        """The rows of ψ at kept points of one cell."""
        rows = np.zeros((len(self.initial_parameters), *distances.shape), offsets.dtype)
        rows[cell * len(offsets) :][: len(offsets)] = -offsets * (
            self.penalty.slope(distances) / distances
        )
        rows[self.shape[0] * self.shape[1] :] = 1
        return rows

    def compute_score(self, parameters: Array, x: Array) -> Array:
        offsets = x - self._get_centers(parameters)
        distances = sqrt((offsets * offsets).sum(axis=1))
        cell = int(distances.argmin())
        scores = self._compute_scores(cell, offsets[cell, :, None], distances[cell, None])[:, 0]
        return np.asarray(scores * bool(not self.is_trimmed or distances[cell] <= parameters[-1]))

    def _build_directions(self, steps: Array, radii: list[Number]) -> tuple[Array, Array]:
        """Unit vectors and weights, with breaks at corners and where a circle meets a facet."""
        arithmetic, limits = self.arithmetic, (steps * steps).sum(axis=1) / 2
        if steps.shape[1] == 1:
            return arithmetic([[-1, 1]]), arithmetic([1, 1])
        points = [
            invert_matrix(steps[[i, j]]) @ limits[[i, j]]
            for i, j in combinations(range(len(steps)), 2)
            if steps[i, 0] * steps[j, 1] != steps[i, 1] * steps[j, 0]
        ]
        for step, limit in zip(steps, limits, strict=True):
            for radius in (radius for radius in radii if 2 * radius * radius > limit):
                along = step[::-1] * [-1, 1] * sqrt((radius * radius - limit / 2) / (2 * limit))
                points += [step / 2 + along, step / 2 - along]
        breaks = [arithmetic.pi * third / 3 for third in (-3, -1, 1, 3)]
        for point in points:
            if (steps @ point <= limits * (1 + 1e-9)).all():
                angle = acos(point[0] / sqrt(point @ point))
                breaks.append(angle if point[1] > 0 else -angle)
        nodes, weights = build_gauss_rule(arithmetic, 1.2)
        edges = np.array(sorted(breaks))
        angles = (edges[:-1, None] + np.outer(np.diff(edges), nodes)).ravel()
        return np.array([cos(angles), sin(angles)]), np.outer(np.diff(edges), weights).ravel()

    def _build_rays_uncached(
        self, flat_centers: tuple[Number, ...], radius: Number
    ) -> list[tuple[Array, Array, Array]]:
        """For each cell: the nodes' offsets and distances, and their weights under each group."""
        centers, cells = np.array(flat_centers).reshape(self.shape), []
        radii = [self.unit * 3**n for n in range(1, 200) if self.unit * 3**n < radius]
        radii = sorted(
            [*radii, *(k for k in self.arithmetic(self.penalty.kinks) if k < radius), radius]
        )
        nodes, weights = build_gauss_rule(self.arithmetic, 1.2 if self.shape[1] > 1 else 2)
        for index, center in enumerate(centers):
            steps = np.delete(centers, index, axis=0) - center
            units, widths = self._build_directions(steps, radii)
            rates = 2 * (steps @ units) / (steps * steps).sum(axis=1)[:, None]
            ends = 1 / rates.max(axis=0, initial=1 / radius)
            parts = []
            for low, high in pairwise([0, *radii]):
                is_reached = ends > low
                lengths = np.minimum(ends[is_reached], high) - low
                distances = low + np.outer(lengths, nodes)
                masses = np.outer(lengths * widths[is_reached], weights) * distances ** (
                    len(units) - 1
                )
                parts.append([*(units[:, is_reached, None] * distances), distances, masses])
            *coordinates, distances, masses = (
                np.concatenate(part).ravel() for part in zip(*parts, strict=True)
            )
            offsets = np.array(coordinates)
            densities = [
                density.evaluate_at(offsets + center[:, None]) for density in self.densities
            ]
            cells.append((offsets, distances, np.array(densities) * masses))
        return cells

    def _iterate_scores(self, parameters: Array, group: int) -> Iterator[tuple[Array, Array]]:
        radius = parameters[-1] if self.is_trimmed else self.far
        cells = self._build_rays(tuple(self._get_centers(parameters).flat), radius)
        for cell, (offsets, distances, masses) in enumerate(cells):
            yield self._compute_scores(cell, offsets, distances), masses[group]

    def compute_mean_score(self, parameters: Array, group: int) -> Number:
        return sum(scores.dot(masses) for scores, masses in self._iterate_scores(parameters, group))

    def compute_second_moment(self, parameters: Array, group: int) -> Number:
        return sum(
            (scores * masses).dot(scores.T)
            for scores, masses in self._iterate_scores(parameters, group)
        )

    def _compute_masses(self, centers: Array) -> Array:
        return np.array(
            [cell[2].sum(axis=1) for cell in self._build_rays(tuple(centers.flat), self.far)]
        ).T
