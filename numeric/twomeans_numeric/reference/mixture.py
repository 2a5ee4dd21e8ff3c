"""Model (M): two spherical groups on the first axis, and the error rates of rules under it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from twomeans_numeric.reference.arithmetic import (
    Arithmetic,
    Array,
    ArrayFunction,
    Number,
    bisect_predicate,
    compute_norm,
    cos,
    expm1,
    log,
    sin,
    sqrt,
)
from twomeans_numeric.reference.contamination import Results
from twomeans_numeric.reference.quadrature import integrate_to_convergence
from twomeans_numeric.reference.spherical import SphericalDistribution


@dataclass(frozen=True)
class Mixture:
    """``generator`` takes arrays of squared radii; None is the normal, in closed form."""

    delta: Number
    p: int = 1
    pi1: Number = "1/2"
    sigma: Number = 1
    generator: ArrayFunction | None = None
    kinks: Sequence[Number] = ()

    def get_group_scale(self) -> float:
        """The typical size of one coordinate within a group."""
        with Arithmetic().activate():
            return float(MixtureMeasure(self, Arithmetic()).unit)

    def compute_bayes_error_rate(self, digits: int | None = None) -> Number:
        return integrate_to_convergence(
            lambda arithmetic: MixtureMeasure(self, arithmetic).compute_bayes_error_rate(),
            Arithmetic(digits),
        )


class MixtureMeasure:
    """A ``Mixture`` in a given arithmetic."""

    def __init__(self, model: Mixture, arithmetic: Arithmetic) -> None:
        self.arithmetic, self.p, self.axes = arithmetic, model.p, min(model.p, 2)
        self.delta, self.sigma, pi1 = arithmetic([model.delta, model.sigma, model.pi1])
        self.weights = np.array([pi1, 1 - pi1])
        self.means = arithmetic([[-0.5, 0], [0.5, 0]])[:, : self.axes] * self.delta
        max_radius = self.delta / self.sigma / 2
        self.family = SphericalDistribution(
            arithmetic, model.p, model.generator, model.kinks, max_radius
        )
        self.unit = self.sigma * self.family.unit
        self.multiplicities = [1, model.p - 1][: self.axes]

    def get_initial_centers(self, centers: Number) -> Number:
        """Two centres as a parameter vector, from their first coordinates or from the means."""
        half_separation = max(self.delta / 2, self.unit * 0.8)
        first = (
            np.array([-half_separation, half_separation])
            if centers is None
            else self.arithmetic(centers)
        )
        return np.outer(first, [1, 0][: self.axes]).ravel()

    def build_polynomial_rule(self, group: int, degree: int) -> tuple[Array, Array]:
        """Points (columns) and masses that integrate polynomials up to ``degree`` ≤ 4.

        They are a regular polygon, or two points at p = 1, and the group's mean.
        """
        arithmetic, family, p = self.arithmetic, self.family, self.p
        variance = family.compute_moment(2) / p
        count = 2 if p == 1 else 8
        angles = arithmetic(range(count)) * arithmetic.pi * 2 / count
        corners = np.array([cos(angles), sin(angles)][: self.axes])
        ring_mass = arithmetic(1)
        if degree > 3:
            kurtosis = 3 * family.compute_moment(4) / (p * (p + 2) * variance**2)
            ring_mass = (1 if p == 1 else arithmetic("3/2")) / kurtosis
        offsets = corners * (sqrt(self.axes * variance / ring_mass) * self.sigma)
        points = np.column_stack([offsets, [0] * self.axes]) + self.means[group][:, None]
        return points, np.array([*[ring_mass / count] * count, 1 - ring_mass])

    def build_projection_rule(
        self, group: int, direction: Array, degree: int, breaks: Sequence[Number], cutoff: Number
    ) -> tuple[Array, Array]:
        """Points and masses for any function along ``direction`` times a polynomial across it.

        The polynomial's ``degree`` is at most 4. The function is smooth between ``breaks``, which
        are offsets from the group's mean, and is integrated up to ``cutoff`` times σ.
        """
        edges = tuple(abs(offset) / self.sigma for offset in breaks)
        t, masses, second, fourth = self.family.build_marginal_rule(edges, cutoff)
        points = np.outer(direction * self.sigma, t) + self.means[group][:, None]
        if self.p == 1 or degree < 2:
            return points, masses
        # Gauss rules with two and three nodes, from the conditional moments.
        outer_mass = second * second / np.where(fourth > 0, fourth, 1) if degree > 3 else t * 0 + 1
        height = sqrt(second / np.where(outer_mass > 0, outer_mass, 1)) * self.sigma
        shift = np.outer(direction[::-1] * [-1, 1], height)
        return (
            np.hstack([points + shift, points - shift, points]),
            np.concatenate([*[masses * outer_mass / 2] * 2, masses * (1 - outer_mass)]),
        )

    def compute_error_rate(self, direction: Number, intercept: Number) -> Number:
        """Equation (5): the first group is chosen where direction·x + intercept > 0."""
        margins = (self.means @ direction + intercept) / (compute_norm(direction) * self.sigma)
        return self.weights @ [self.family.integrate_tail(c)[0] for c in margins * [1, -1]]

    def evaluate_nearest_center_rule(self, centers: Number) -> Results:
        """Rule (2) and its error rate."""
        first, second = centers
        direction, intercept = first - second, (second @ second - first @ first) / 2
        return {
            "centers": centers,
            "direction": direction,
            "intercept": intercept,
            "error_rate": self.compute_error_rate(direction, intercept),
        }

    def compute_bayes_error_rate(self) -> Number:
        if self.family.is_normal or self.weights[0] == self.weights[1]:
            cutoff = self.sigma**2 * log(self.weights[0] / self.weights[1]) / self.delta
            return self.compute_error_rate(self.arithmetic([-1, 0][: self.axes]), cutoff)
        orders = self.weights, self.weights[::-1]
        return sum(self._integrate_misclassified_mass(*weights) for weights in orders)

    def _integrate_misclassified_mass(self, own_weight: Number, other_weight: Number) -> Number:
        """A group's mass where the other is denser: a cap of each sphere about its centre."""
        arithmetic, family, separation = self.arithmetic, self.family, self.delta / self.sigma

        def is_misclassified(r: Number, cosine: Number) -> Number:
            squared = (r - separation) ** 2 + 2 * r * separation * (1 - cosine)
            return family.generator(r * r) * own_weight < family.generator(squared) * other_weight

        def find_transition_radii(cosine: int) -> Number:
            """The radii at which the cap opens or closes."""
            grid = family.unit * expm1((arithmetic(range(1, 400)) / 80) ** 2)
            grid = np.sort(np.append(grid, [separation, separation * 0]))
            misclassified = is_misclassified(grid, cosine)
            indices = np.flatnonzero(misclassified[1:] != misclassified[:-1])
            return bisect_predicate(
                lambda r: is_misclassified(r, cosine) == misclassified[indices],
                grid[indices],
                grid[indices + 1],
                arithmetic.target_digits,
            )

        r, masses = family.build_radial_rule(
            arithmetic(0), 0, [*find_transition_radii(1), *find_transition_radii(-1)]
        )
        cosine = arithmetic(np.where(is_misclassified(r, -1), -1, 1))
        is_partial = is_misclassified(r, 1) & (cosine > 0)
        cosine[is_partial] = bisect_predicate(
            lambda c: is_misclassified(r[is_partial], c),
            cosine[is_partial],
            -cosine[is_partial],
            arithmetic.target_digits if self.p > 1 else 0,
        )
        return own_weight * (masses @ family.compute_cap_fraction(cosine)) / family.normalizer
