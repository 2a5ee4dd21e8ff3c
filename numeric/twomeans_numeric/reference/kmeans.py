"""The penalty x²: each centre is its cell's mean, so a cell's first moments are enough."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from twomeans_numeric.reference.arithmetic import Arithmetic, Number, compute_norm, expm1, log, sqrt
from twomeans_numeric.reference.contamination import Problem, Results
from twomeans_numeric.reference.mixture import Mixture, MixtureMeasure
from twomeans_numeric.reference.quadrature import build_gauss_rule, integrate_to_convergence
from twomeans_numeric.reference.spherical import integrate_normal_tail

# Integrals of 1, u and uuᵀ over a cell, where u = (x − the group's mean)/σ.
type Moments = tuple[Number, Number, Number]


class _VoronoiProblem(Problem):
    """The score is −2(x − T) in the rows of the nearest centre T."""

    means: Number
    sigma: Number

    def compute_cell_moments(self, normals: Number, limits: Number, order: int) -> Moments:
        """Over the u with normals @ u ≤ limits. Those past ``order`` may be left at 0."""
        raise NotImplementedError

    def _get_centers(self, parameters: Number) -> Number:
        return parameters.reshape(-1, self.means.shape[1])

    def _integrate_cells(
        self, centers: Number, group: int, order: int, log_weights: Number = 0
    ) -> list[Moments]:
        """Cell j is where ‖x − Tⱼ‖²/(2σ²) − log_weights[j] is minimal."""
        points = (centers - self.means[group]) / self.sigma
        costs = (points * points).sum(axis=1) / 2 - log_weights
        return [
            self.compute_cell_moments(
                np.delete(points - point, j, 0), np.delete(costs - costs[j], j), order
            )
            for j, point in enumerate(points)
        ]

    def compute_score(self, parameters: Number, x: Number) -> Number:
        offsets = x - self._get_centers(parameters)
        nearest = np.argmin((offsets * offsets).sum(axis=1))
        return (-2 * offsets * (np.arange(len(offsets)) == nearest)[:, None]).ravel()

    def compute_mean_score(self, parameters: Number, group: int) -> Number:
        centers = self._get_centers(parameters)
        cells = zip(
            centers - self.means[group], self._integrate_cells(centers, group, 1), strict=True
        )
        return np.concatenate([2 * (t * mass - u * self.sigma) for t, (mass, u, _) in cells])

    def compute_second_moment(self, parameters: Number, group: int) -> Number:
        centers, total = self._get_centers(parameters), np.outer(parameters, parameters) * 0
        for j, (mass, u, uu) in enumerate(self._integrate_cells(centers, group, 2)):
            t = (centers[j] - self.means[group]) / self.sigma
            rows = slice(j * len(t), (j + 1) * len(t))
            total[rows, rows] = uu - np.outer(u, t) - np.outer(t, u) + np.outer(t, t) * mass
        return total * (4 * self.sigma**2)


class TwoMeans(_VoronoiProblem):
    """Two centres under any family, in any dimension: a half-space's moments are univariate."""

    def __init__(self, arithmetic: Arithmetic, model: Mixture, centers: Number = None) -> None:
        self.groups = groups = MixtureMeasure(model, arithmetic)
        self.weights, self.means, self.sigma = groups.weights, groups.means, groups.sigma
        self.initial_parameters, self.multiplicities = (
            groups.get_initial_centers(centers),
            groups.multiplicities * 2,
        )
        self.parameter_scales = self.initial_parameters * 0 + groups.unit

    def compute_cell_moments(self, normals: Number, limits: Number, order: int) -> Moments:
        length = compute_norm(normals[0])
        inward = -normals[0] / length
        tail = self.groups.family.integrate_tail(-limits[0] / length, order)
        mass, first, axial, transverse = [*tail, 0, 0, 0][:4]
        identity = np.eye(len(inward), dtype=int)
        return (
            mass,
            inward * first,
            np.outer(inward, inward) * (axial - transverse) + identity * transverse,
        )

    def compute_results(self, parameters: Number) -> Results:
        return self.groups.evaluate_nearest_center_rule(self._get_centers(parameters))


@dataclass(frozen=True)
class NormalGroups:
    """Normal groups in p dimensions, whose ``means`` have min(p, 2) coordinates."""

    means: Sequence[Sequence[Number]]
    weights: Sequence[Number]
    p: int = 1
    sigma: Number = 1

    def compute_bayes_error_rate(self, digits: int | None = None) -> Number:
        def compute_error_rate(arithmetic: Arithmetic) -> Number:
            problem = KMeans(arithmetic, self, self.means)
            table = problem.compute_confusion_matrix(problem.means, log(problem.weights))
            return (table * (1 - np.eye(len(table), dtype=int))).sum()

        return integrate_to_convergence(compute_error_rate, Arithmetic(digits))


class KMeans(_VoronoiProblem):
    """k centres, started from ``centers`` in the plane of the means."""

    def __init__(self, arithmetic: Arithmetic, model: NormalGroups, centers: Number) -> None:
        def embed_points(points: Number) -> Number:
            return arithmetic([[*point, 0][: min(model.p, 3)] for point in points])

        self.arithmetic, self.sigma, self.means = (
            arithmetic,
            arithmetic(model.sigma),
            embed_points(model.means),
        )
        self.weights, self.initial_parameters = (
            arithmetic(model.weights),
            embed_points(centers).ravel(),
        )
        self.parameter_scales = self.initial_parameters * 0 + self.sigma
        self.multiplicities = [1, 1, model.p - 2][: model.p] * len(centers)
        self.box_half_width = sqrt(arithmetic(5 * (arithmetic.target_digits + 6)))
        self.parallel_tolerance = arithmetic.get_tolerance(arithmetic.working_digits - 2)

    def compute_confusion_matrix(self, centers: Number, log_weights: Number = 0) -> Number:
        """The mass of each group (rows) in each cell."""
        return np.array(
            [
                [weight * cell[0] for cell in self._integrate_cells(centers, group, 0, log_weights)]
                for group, weight in enumerate(self.weights)
            ]
        )

    def compute_results(self, parameters: Number) -> Results:
        centers = self._get_centers(parameters)
        if len(centers) != len(self.means):
            return {"centers": centers}
        table = self.compute_confusion_matrix(centers)
        table[linear_sum_assignment(table.astype(float), maximize=True)] = 0
        return {"centers": centers, "error_rate": table.sum()}

    def compute_cell_moments(self, normals: Number, limits: Number, order: int) -> Moments:
        if normals.shape[1] == 1:
            return self._integrate_interval(normals[:, 0], limits)
        if normals.shape[1] == 2:
            return self._integrate_polygon(normals, limits)
        # Off the plane the two-point Gauss-Hermite rule errs by O(ε³), which no first or second
        # derivative at ε = 0 sees.
        total: Number = 0
        for height in (1, -1):
            mass, u, uu = self._integrate_polygon(normals[:, :2], limits - normals[:, 2] * height)
            edge = np.append(u * height, mass)
            square = np.vstack([np.column_stack([uu, edge[:2]]), edge])
            total = total + np.vstack([[mass] * 3, np.append(u, mass * height), square]) / 2
        return total[0, 0], total[1], total[2:]

    def _integrate_interval(self, normals: Number, limits: Number) -> Moments:
        bound = self.box_half_width * 10
        low = max([-bound, *(limits / normals)[normals < 0]])
        high = max(low, min([bound, *(limits / normals)[normals > 0]]))
        # Subtract the two smaller tails.
        side = 1 if low + high > 0 else -1
        inner_tail, outer_tail = (
            np.array(integrate_normal_tail(self.arithmetic, side * c)) for c in (low, high)[::side]
        )
        mass, first, second, _ = inner_tail - outer_tail
        return mass, np.array([side * first]), np.array([[second]])

    def _integrate_polygon(self, normals: Number, limits: Number) -> Moments:
        """By the divergence theorem along the edges, within a box that holds all the mass."""
        arithmetic = self.arithmetic
        lengths = sqrt((normals * normals).sum(axis=1))
        normals = np.vstack([normals / lengths[:, None], [[1, 0], [0, 1], [-1, 0], [0, -1]]])
        limits = np.append(limits / lengths, [self.box_half_width] * 4)
        tangents = normals[:, ::-1] * [-1, 1]
        # Edge i is limit·normal + s·tangent, and side j cuts it at s = slack[i, j]/rate[i, j].
        rate = tangents @ normals.T
        slack = limits - limits[:, None] * (normals @ normals.T)
        parallel = abs(rate) < self.parallel_tolerance
        np.fill_diagonal(slack, 1)
        cuts = slack / np.where(parallel, 1, rate)
        low = np.where(~parallel & (rate < 0), cuts, -2 * self.box_half_width).max(axis=1)
        high = np.where(~parallel & (rate > 0), cuts, 2 * self.box_half_width).min(axis=1)
        edges = (low < high) & ~(parallel & (slack < 0)).any(axis=1)
        normals, tangents, limits = normals[edges], tangents[edges], limits[edges]

        nodes, weights = build_gauss_rule(arithmetic, 3)
        s = low[edges, None] + np.outer((high - low)[edges], nodes)
        ds = np.outer((high - low)[edges], weights) / (2 * arithmetic.pi)
        squared = s * s + (limits * limits)[:, None]
        density_minus_one = expm1(-squared / 2)
        mass = -limits @ (density_minus_one / squared * ds).sum(axis=1)
        density = (1 + density_minus_one) * ds
        flux, flux_moment = density.sum(axis=1), (density * s).sum(axis=1)
        weighted = normals * (limits * flux)[:, None] + tangents * flux_moment[:, None]
        return mass, -flux @ normals, np.eye(2, dtype=int) * mass - normals.T @ weighted
