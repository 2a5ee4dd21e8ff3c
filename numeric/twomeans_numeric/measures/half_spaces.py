"""Cubature rules for quadratic integrands on a half-space or its hyperplane, in any dimension.

In the coordinates of Z, the first axis is turned to the normal, and the second to the rest of any
slant. The remaining coordinates are uncorrelated with these, so only one-dimensional integrals are
left. A rule has about 2d nodes with those moments. Each node also carries a gradient, which is not
that of the log density there, but has the same integral against every polynomial that occurs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from twomeans_generated import gaussian
from twomeans_numeric.core.linalg import factor_semidefinite, solve_linear
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.quadrature import (
    Points,
    RadialInterval,
    apply_log_weight,
    build_radial_panels,
    integrate_panels,
)
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.measures.base import Integrand, Nodes
from twomeans_numeric.measures.components import EllipticalComponent


class Cubature(NamedTuple):
    """Nodes, one to a column: (d, n) for the offsets from the mean and the gradients."""

    weights: Array
    offsets: Array
    gradients: Array
    transverse_count: int
    transverse_square: Number
    transverse_gain: Number

    def integrate_terms(
        self, integrand: Integrand, precision: Precision, index: int, mean_offset: Array
    ) -> list[Array]:
        """Return each term's matrix, for the region or facet ``index``, as a matrix product."""
        offset = self.offsets + mean_offset[:, None]
        distance = precision.fn.sqrt(
            (offset * offset).sum(axis=0) + self.transverse_count * self.transverse_square
        )
        nodes = Nodes(
            precision,
            index,
            offset,
            self.transverse_square,
            distance,
            lambda: (list(self.gradients), self.transverse_gain),
        )

        def stack_factors(factors: Sequence[Number]) -> Array:
            rows = np.empty((len(factors), len(self.weights)), precision.dtype)
            for row, factor in zip(rows, factors, strict=True):
                row[:] = factor
            return rows

        matrices = []
        for term in integrand.compute_terms(nodes):
            matrix = (stack_factors(term.left) * self.weights).dot(stack_factors(term.right).T)
            if term.diagonal is not None:
                matrix = (
                    matrix + np.eye(len(matrix), dtype=int) * (term.diagonal * self.weights).sum()
                )
            matrices.append(matrix)
        return matrices


class _Moments(NamedTuple):
    """Integrals of 1, z and zz' in the leading coordinates, and of another coordinate's square."""

    mass: Number
    first: Array
    second: Array
    rest: Number


def _reflect_columns(matrices: list[Array], vector: Array, index: int, length: Number) -> None:
    """Turn the columns from ``index`` on, so that the first is the image of ``vector``."""
    sign = -1 if vector[0] < 0 else 1
    mirror = vector.copy()
    mirror[0] += sign * length
    for matrix in matrices:
        block = matrix[:, index:]
        block -= np.outer(block @ mirror, mirror * (2 / (mirror @ mirror)))
        block[:, 0] *= -sign


class HalfSpace:
    """The points with ``normal @ (x - mean) <= distance``, under one component."""

    def __init__(self, component: EllipticalComponent, normal: Array, distance: Number) -> None:
        self.component, self.precision = component, component.precision
        sqrt, self._code = self.precision.fn.sqrt, self.precision.bind_module(gaussian)
        direction = normal @ component.root
        self.scale = sqrt(direction @ direction)
        self.level = (distance + direction @ component.shift) / self.scale
        slant = component.shift * 0 if component.slant is None else component.slant
        # The maps from the turned coordinates to x and to gradients, and the slant in them.
        maps = [component.root.copy(), component.whitening.T.copy(), slant[None].copy()]
        _reflect_columns(maps, direction, 0, self.scale)
        rest = maps[2][0, 1:].copy()
        if rest @ rest > 0:
            _reflect_columns(maps, rest, 1, sqrt(rest @ rest))
        self.root, self.gradient_map, self.slant = maps[0], maps[1], maps[2][0, :2]

    def _compute_skew_slices(self, level: Number) -> tuple[_Moments, Number]:
        """Return the moments of the hyperplanes at ``level``, and the integral of 2φφφ(slant'z)."""
        along, across = self.slant
        norm = self.precision.fn.sqrt(1 + across * across)
        argument, density = along * level / norm, 2 * self._code.compute_density(level)
        mass = density * self._code.compute_tail(-argument)
        kernel = density * self._code.compute_density(argument) / norm
        mean = across * kernel
        square = mass - across * mean * argument / norm
        second = np.array([[level * level * mass, level * mean], [level * mean, square]])
        return _Moments(mass, np.array([level * mass, mean]), second, mass), kernel

    def _compute_facet_moments(self) -> _Moments:
        group, level = self.component.group, self.level
        if self.component.slant is not None:
            return self._compute_skew_slices(level)[0]
        mass, rest = group.compute_slice_moments(np.array([level]), 1)[:, 0]
        return _Moments(mass, np.array([level * mass]), np.array([[level * level * mass]]), rest)

    def _integrate_skew_slices(self) -> _Moments:
        level, shape = self.level, abs(self.slant[0]) / (1 + self.slant[1] ** 2) ** 0.5

        def compute_integrand(points: Points) -> Array:
            moments, _ = self._compute_skew_slices((level - points.anchor) - points.step)
            rows = [moments.mass, *moments.first, *moments.second[0], *moments.second[1]]
            return np.asarray(np.array(rows) * points.jacobian)

        widths = 9, 9 / (1 + shape), 0
        breaks = [level + sign * width for width in widths for sign in (-1, 1)]
        breaks.append(40 / (4 + abs(level) * (1 + shape * shape)))
        panels = build_radial_panels(self.precision, [RadialInterval(breaks, singularities=())])
        values = integrate_panels(self.precision, compute_integrand, panels)[:, 0]
        return _Moments(values[0], values[1:3], values[3:].reshape(2, 2), values[0])

    def _integrate_caps(self, height: Number) -> Array:
        """Return the integrals of 1 and of ‖z‖² where the first coordinate exceeds ``height``."""
        precision, fn, group = self.precision, self.precision.fn, self.component.group

        def compute_integrand(points: Points) -> Array:
            y = points.position
            square = height * height + y * y
            radius = fn.sqrt(square)
            fraction = group.compute_cap_fraction(fn.arctan(y / (height + precision.tiny)))
            factor = fraction * y / radius * points.jacobian
            return apply_log_weight(
                precision, [1, square], group.compute_log_density(radius), factor
            )

        kinks = [fn.sqrt(kink * kink - height * height) for kink in group.kinks if kink > height]
        breaks = [height, height * group.p**0.5, *group.breakpoints, *kinks]
        panels = build_radial_panels(
            precision, [RadialInterval(breaks, singularities=() if height else (0,))]
        )
        panels = panels.append_successors(group.tail_panel_count)
        return np.asarray(integrate_panels(precision, compute_integrand, panels)[:, 0])

    def _compute_region_moments(self, facet: _Moments) -> _Moments:
        group, level = self.component.group, self.level
        if self.component.slant is not None:
            return self._integrate_skew_slices()
        if group.family.is_normal:
            mass = rest = self._code.compute_tail(-level)
        else:
            mass, square = self._integrate_caps(abs(level))
            if level > 0:
                mass, square = 1 - mass, group.compute_moment(2) - square
            rest = (square + level * facet.rest) / group.p
        # A rotation of the first axis towards another keeps the density, and only moves the facet.
        return _Moments(
            mass, np.array([-facet.rest]), np.array([[rest - level * facet.rest]]), rest
        )

    def _convert_rule(
        self, weights: Array, points: Array, gradients: Array, square: Number, gain: Number
    ) -> Cubature:
        component = self.component
        offsets = self.root.dot(points) - (component.root @ component.shift)[:, None]
        scatter = component.scatter[0, 0]
        return Cubature(
            weights,
            offsets,
            self.gradient_map.dot(gradients),
            component.transverse_count,
            square * scatter,
            gain / scatter,
        )

    def build_region_rule(self) -> Cubature | None:
        """Return the rule of the half-space, or None if its mass underflows."""
        precision, dimension = self.precision, self.component.dimension
        facet = self._compute_facet_moments()
        mass, first, second, rest = self._compute_region_moments(facet)
        if not mass > precision.tiny:
            return None
        mean, count = first / mass, len(first)
        factor = factor_semidefinite(precision, second / mass - np.outer(mean, mean))
        if len(factor) < count:
            return None
        # By Gauss's theorem: the gradient's mean, and its covariance with z.
        normal = np.eye(count, dtype=int)[0]
        cross = np.outer(facet.first - mean * facet.mass, normal) / mass - np.eye(count, dtype=int)
        deviation = precision.fn.sqrt(rest / mass)
        steps, slopes = (
            np.eye(dimension, dtype=int) * deviation,
            np.eye(dimension, dtype=int) / -deviation,
        )
        steps[:count, :count], slopes[:count, :count] = factor.T, solve_linear(factor.T, cross).T
        radius = precision.fn.sqrt(precision.to_number(dimension))
        points, gradients = (np.hstack([part, -part]) * radius for part in (steps, slopes))
        points[:count] += mean[:, None]
        gradients[0] += facet.mass / mass
        weights = np.full(2 * dimension, mass / (2 * dimension))
        return self._convert_rule(weights, points, gradients, rest / mass, -mass / rest)

    def _build_elliptical_slice(self, facet: _Moments) -> tuple[Array, ...]:
        """Return weights, leading coordinates and gradients, and the rest's squares and decays."""
        group, level = self.component.group, self.level
        decays = self.precision.to_array([1, 1])
        if not group.family.is_normal:

            def compute_decay(_: Array, __: Array, square: Array) -> list[Number]:
                return [group.code.compute_decay(square)]

            # By parts, the integral of the decay times one coordinate's square is the mass.
            outer = facet.mass / facet.rest
            total = (
                group.integrate_hyperplanes(np.array([level]), compute_decay)[0, 0] if level else 0
            )
            decays = np.array([2 * total / facet.mass - outer, outer])
        squares = np.array([0, 2]) * (facet.rest / facet.mass)
        return (
            np.full(2, facet.mass / 2),
            np.full((1, 2), level),
            -level * decays[None],
            squares,
            decays,
        )

    def _build_skew_slice(self, facet: _Moments) -> tuple[Array, ...]:
        precision, level, (along, across) = self.precision, self.level, self.slant
        mean, variance = facet.first[1] / facet.mass, facet.second[1, 1] / facet.mass
        variance = max(variance - mean * mean, precision.eps)
        step = precision.fn.sqrt(3 * variance)
        weights, signs = np.array([1, 4, 1]) * (facet.mass / 6), np.array([-1, 0, 1])
        # The density times the Mills ratio is a normal density in the second coordinate.
        kernel, norm = self._compute_skew_slices(level)[1], 1 + across * across
        first = (-along * across * level / norm - mean) / step
        second = first * first + 1 / (norm * step * step)
        mills_ratio = (
            np.array([second - first, 2 - 2 * second, second + first]) * (kernel / 2) / weights
        )
        points = np.array([signs * 0 + level, mean + signs * step])
        gradients = np.array([along * mills_ratio - level, -signs * (step / variance)])
        ones = precision.to_array([1, 1, 1])
        return weights, points, gradients, ones, ones

    def build_facet_rule(self) -> Cubature | None:
        """Return the rule of the hyperplane, exact for a quadratic times the gradient too."""
        precision, facet = self.precision, self._compute_facet_moments()
        if not facet.mass > precision.tiny:
            return None
        is_skew = self.component.slant is not None
        build_slice = self._build_skew_slice if is_skew else self._build_elliptical_slice
        weights, points, gradients, squares, decays = build_slice(facet)
        count = self.component.dimension - len(points)
        identity = np.eye(count, dtype=int)
        signs = np.hstack([identity, -identity]) if count else np.zeros((0, 1), int)
        node = np.arange(len(weights)).repeat(signs.shape[1])
        rest = np.tile(signs, len(weights)) * precision.fn.sqrt(count * squares)[node]
        return self._convert_rule(
            weights[node] / (signs.shape[1] * self.scale),
            np.vstack([points[:, node], rest]),
            np.vstack([gradients[:, node], -decays[node] * rest]),
            squares[node],
            -decays[node],
        )
