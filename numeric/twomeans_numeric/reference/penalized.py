"""Generalized 2-means, trimmed or not: conditions (3) by quadrature about each centre."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from twomeans_numeric.reference.arithmetic import (
    Arithmetic,
    Array,
    ArrayFunction,
    Number,
    acos,
    compute_norm,
    cos,
    sin,
    sqrt,
)
from twomeans_numeric.reference.contamination import Problem, Results
from twomeans_numeric.reference.mixture import Mixture, MixtureMeasure
from twomeans_numeric.reference.quadrature import (
    build_gauss_rule,
    build_panels,
    build_tanh_sinh_rule,
)

ANGLES_PER_DIGIT = 1.25


@dataclass(frozen=True)
class Penalty:
    """Ω and its derivative on arrays of distances, and the distances where they have kinks."""

    value: ArrayFunction
    slope: ArrayFunction
    kinks: Sequence[Number] = ()


class SphereRule(NamedTuple):
    """Nodes on spheres about a centre. The angular arrays broadcast to (radii, angles)."""

    radii: Array
    radial_weights: Array
    axial: Array  # the unit vectors' coordinates along and across the frame's first axis
    transverse: Array
    angular_weights: Array


class Penalized(Problem):
    """The parameters are both centres and, under trimming, the radius that keeps 1 − trim."""

    def __init__(
        self,
        arithmetic: Arithmetic,
        model: Mixture,
        penalty: Penalty,
        trim: Number = 0,
        centers: Number = None,
        radius: Number = None,
    ) -> None:
        self.arithmetic, self.penalty = arithmetic, penalty
        self.groups = groups = MixtureMeasure(model, arithmetic)
        self.weights, self.trimmed = groups.weights, bool(arithmetic(trim) > 0)
        self.initial_parameters = groups.get_initial_centers(centers)
        self.multiplicities = groups.multiplicities * 2 + [1] * self.trimmed
        if self.trimmed:
            radius = groups.sigma * groups.family.modal_radius if radius is None else radius
            self.target = np.append(self.initial_parameters * 0, 1 - arithmetic(trim))
            self.initial_parameters = np.append(self.initial_parameters, arithmetic(radius))
        self.parameter_scales = self.initial_parameters * 0 + groups.unit
        # Both clusters and both groups share the spheres that the cell boundary cuts.
        self._get_sphere_rule = lru_cache(8)(self._build_sphere_rule)

    def _get_centers(self, parameters: Array) -> Array:
        return parameters[: 2 * self.groups.axes].reshape(2, -1)

    def _get_equation_indices(self, cluster: int) -> list[int]:
        """The equations that a kept point of the cluster enters."""
        axes = self.groups.axes
        return [*range(cluster * axes, (cluster + 1) * axes), *[2 * axes] * self.trimmed]

    def compute_results(self, parameters: Array) -> Results:
        rule = self.groups.evaluate_nearest_center_rule(self._get_centers(parameters))
        return rule | {"radius": parameters[-1]} if self.trimmed else rule

    def compute_score(self, parameters: Array, x: Array) -> Number:
        offset, cluster = min(
            ((x - center, j) for j, center in enumerate(self._get_centers(parameters))),
            key=lambda pair: compute_norm(pair[0]),
        )
        distance, score = compute_norm(offset), parameters * 0
        if not self.trimmed or distance <= parameters[-1]:
            gradient = -offset * self.penalty.slope(np.array([distance])) / distance
            score[self._get_equation_indices(cluster)] = [*gradient, *[1] * self.trimmed]
        return score

    def _find_cutoff(self, growth: ArrayFunction) -> Number:
        """The distance from a group's mean beyond which an untrimmed integral is negligible."""
        sigma = self.groups.sigma
        if self.trimmed:
            return 0
        return sigma * self.groups.family.find_cutoff(lambda r: growth(r * sigma))

    @cached_property
    def _slope_cutoff(self) -> Number:
        return self._find_cutoff(self.penalty.slope)

    def _build_sphere_rule(
        self, start: Number, stop: Number, breaks: tuple[Number, ...]
    ) -> SphereRule:
        """Spheres with radii from ``start`` to ``stop``, cut at distance ``start`` unless it is 0.

        The nodes cover one side of the axis, and stand for their mirror images too. That
        two-point Gauss rule across the axis is exact for p = 2, and otherwise errs by O(ε³), which
        no first or second derivative at ε = 0 sees.
        """
        arithmetic, groups, p = self.arithmetic, self.groups, self.groups.p
        r, weights = build_panels(arithmetic, start, stop, breaks, groups.unit)
        normalizer = groups.family.normalizer * groups.family.angular_measure * groups.sigma**p
        weights = weights * r ** (p - 1) / normalizer
        if p == 1:
            axial = np.array([[-1] if start else [-1, 1]])
            return SphereRule(r, weights, axial, axial * 0, axial * 0 + 1)
        if start or arithmetic.assume_smooth or groups.family.is_normal:
            nodes, angular_weights = build_gauss_rule(arithmetic, ANGLES_PER_DIGIT)
        else:  # a generator may have a cusp at the group's mean, which lies at the last angle
            nodes, angular_weights = build_tanh_sinh_rule(arithmetic, 1)
        max_angle = acos(-start / r if start else arithmetic([-1]))[:, None]
        cosine = cos(max_angle * nodes)
        sine = sin(max_angle * nodes)
        angular_weights = max_angle * angular_weights * sine ** (p - 2)
        return SphereRule(r, weights, -cosine, sine / sqrt(arithmetic(p - 1)), angular_weights)

    def _iterate_nodes(
        self, parameters: Array, group: int, cutoff: Number
    ) -> Iterator[tuple[int, Array, SphereRule, Array, Array | None]]:
        """A group's kept points in polar coordinates about their centres.

        Yields the cluster, its axes as rows, the rule, and the angular masses' even and odd
        parts under reflection in the axis. The odd part is None where it is 0.
        """
        groups, family, centers = self.groups, self.groups.family, self._get_centers(parameters)
        sigma, zero = groups.sigma, self.arithmetic(0)
        boundary_distance = compute_norm(centers[1] - centers[0]) / 2
        max_distance = max(compute_norm(mean - c) for mean in groups.means for c in centers)
        stop = parameters[-1] if self.trimmed else cutoff + max_distance + boundary_distance
        # Spheres about the centre are complete up to the cell boundary, and cut beyond it.
        intervals = [(zero, min(boundary_distance, stop)), (boundary_distance, stop)]
        for cluster, center in enumerate(centers):
            axis = (centers[1 - cluster] - center) / (2 * boundary_distance)
            offset = groups.means[group] - center
            distance = compute_norm(offset)
            breaks = [*self.arithmetic(self.penalty.kinks)]
            breaks += [distance] if offset @ axis < boundary_distance else []
            breaks += [abs(distance + side * sigma * r) for r in family.breaks for side in (1, -1)]
            for start, end in intervals[: 1 + bool(stop > boundary_distance)]:
                # A complete sphere takes its axis through the group's mean, and so is symmetric.
                is_aligned = not start and distance > 0
                pole = offset / distance if is_aligned else axis
                frame = np.array([pole, pole[::-1] * [-1, 1]] if groups.p > 1 else [pole])
                mean = np.array([distance]) if is_aligned else frame @ offset
                inner_breaks = tuple(edge for edge in breaks if start < edge < end)
                rule = self._get_sphere_rule(start, end, inner_breaks)
                yield cluster, frame, rule, *self._evaluate_density(rule, mean)

    def _evaluate_density(self, rule: SphereRule, mean: Array) -> tuple[Array, Array | None]:
        """The even and odd angular masses of a group with this ``mean`` in the rule's frame."""
        generator, sigma = self.groups.family.generator, self.groups.sigma
        r, mean = rule.radii[:, None] / sigma, mean / sigma
        squared = (r * r + mean @ mean) - (r * (2 * mean[0])) * rule.axial
        if len(mean) == 1 or mean[1] == 0:
            return generator(abs(squared)) * rule.angular_weights, None
        shift = (r * (2 * mean[1])) * rule.transverse
        near, far = generator(abs(squared - shift)), generator(abs(squared + shift))
        half_weights = rule.angular_weights / 2
        return (near + far) * half_weights, (near - far) * half_weights

    def compute_mean_score(self, parameters: Array, group: int) -> Number:
        total = parameters * 0
        nodes = self._iterate_nodes(parameters, group, self._slope_cutoff)
        for cluster, frame, rule, even, odd in nodes:
            weights = self.penalty.slope(rule.radii) * rule.radial_weights
            gradient = frame[0] * (weights @ (even * rule.axial).sum(axis=1))
            if odd is not None:
                gradient += frame[1] * (weights @ (odd * rule.transverse).sum(axis=1))
            kept = [rule.radial_weights @ even.sum(axis=1)] if self.trimmed else []
            total[self._get_equation_indices(cluster)] += [*-gradient, *kept]
        return total

    def compute_second_moment(self, parameters: Array, group: int) -> Number:
        total = np.outer(parameters, parameters) * 0
        cutoff = self._find_cutoff(lambda r: self.penalty.slope(r) ** 2)
        for cluster, frame, rule, even, odd in self._iterate_nodes(parameters, group, cutoff):
            # The score in the frame: its radial factor, angular factor and parity.
            slope, axes = -self.penalty.slope(rule.radii), len(frame)
            terms = [(slope, rule.axial, 0), (slope, rule.transverse, 1)][:axes]
            terms += [(slope * 0 + 1, rule.axial * 0 + 1, 0)] * self.trimmed
            block = self.arithmetic(np.zeros((len(terms), len(terms))))
            for (i, a), (j, b) in combinations_with_replacement(enumerate(terms), 2):
                if (masses := even if a[2] == b[2] else odd) is not None:
                    angular_integrals = (masses * a[1] * b[1]).sum(axis=1)
                    block[i, j] = block[j, i] = (
                        a[0] * b[0] * rule.radial_weights
                    ) @ angular_integrals
            rotation = self.arithmetic(np.eye(len(terms)))
            rotation[:axes, :axes] = frame
            indices = self._get_equation_indices(cluster)
            total[np.ix_(indices, indices)] += rotation.T @ block @ rotation
        return total

    def compute_objective(self, parameters: Array) -> Number:
        """The mean penalty (1), over the kept points."""
        cutoff = self._find_cutoff(self.penalty.value)
        return sum(
            weight * ((self.penalty.value(rule.radii) * rule.radial_weights) @ even.sum(axis=1))
            for group, weight in enumerate(self.weights)
            for _, _, rule, even, _ in self._iterate_nodes(parameters, group, cutoff)
        )
