"""Integrals over regions on a line, by spheres about each region's origin.

A penalty's kinks and the trimming radius are then breaks of the outer integral. The inner one runs
over the angle to a group's mean.
"""

from collections.abc import Callable

import numpy as np

from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.quadrature import (
    Points,
    RadialInterval,
    apply_log_weight,
    build_interval_panels,
    build_radial_panels,
    integrate_panels,
)
from twomeans_numeric.core.types import Array, IndexArray
from twomeans_numeric.measures.base import Integrand, Nodes
from twomeans_numeric.measures.regions import RadialStructure, Regions
from twomeans_numeric.measures.spherical_group import SphericalGroup


class RadialSweep:
    """One integral, or owner, for each pair of a region and a group."""

    def __init__(
        self,
        group: SphericalGroup,
        means: Array,
        regions: Regions,
        integrand: Integrand,
    ) -> None:
        self.group, self.precision, self.regions = group, group.precision, regions
        self.integrand = integrand
        self.shape = len(regions), len(means)
        self.region = np.repeat(np.arange(len(regions)), len(means))
        mean_offset = regions.compute_mean_offsets(means).ravel()
        self.sign, self.mean_distance = np.where(mean_offset < 0, -1, 1), abs(mean_offset)
        left, right = regions.tabulate_sides(regions.facets.distance)[:, self.region]
        # The distances to the facets towards the group's mean, and away from it.
        self.front = np.where(mean_offset < 0, left, right)
        self.back = np.where(mean_offset < 0, right, left)

    def _build_interval(self, owner: int, radial: RadialStructure) -> RadialInterval:
        fn, group = self.precision.fn, self.group
        distance, front = self.mean_distance[owner], self.front[owner]
        sides = [(h, sign) for h, sign in ((front, 1), (self.back[owner], -1)) if h < np.inf]
        facet_distances = [h for h, _ in sides]
        breaks = [*facet_distances, *radial.kinks]
        for kink in group.kinks:
            on_facets = (kink**2 - distance**2 + 2 * h * sign * distance for h, sign in sides)
            breaks += [distance + kink, abs(distance - kink), *map(fn.sqrt, map(abs, on_facets))]
        for point in group.breakpoints:
            peak = fn.sqrt(distance**2 + point**2)
            if len(group.breakpoints) > 1 or not any(h / 2 < peak < 3 * h for h, _ in sides):
                breaks.append(peak)
            if distance > 8 * point and distance < front:
                breaks += [distance + point * multiple for multiple in (-7, -1, 7)]
        if distance < 8 * group.tail_radius < np.inf:
            # A logarithmic panel would have to be split where a light tail falls off.
            lateral = 2 * distance * group.tail_radius * min(group.max_cosine, 1)
            breaks.append(fn.sqrt(distance**2 + lateral + group.tail_radius**2))
        singularities = [0] * radial.is_singular_at_origin
        if group.profile.has_cusp and distance < front:
            singularities.append(distance)
        if group.p > 1:
            singularities += [abs(distance + s * kink) for kink in group.kinks for s in (-1, 1)]
        branch_points = facet_distances if group.p > 1 else []
        return RadialInterval(breaks, self.regions.radius, singularities, branch_points)

    def _get_error_coupling(self, weights: Array) -> Array:
        """Return how much each owner's size adds to each other's error scale.

        A region's other groups set the scale too, unless this one may be trimmed away: the little
        that is left of it then decides the tilt.
        """
        region_count, group_count = self.shape
        is_kept = (self.mean_distance < self.regions.radius) | (self.group.p == 1)
        is_kept = is_kept.reshape(self.shape).any(axis=0) | (region_count == 1 and is_kept.any())
        coupling = np.minimum(weights[:, None] / weights, 1) * is_kept
        np.fill_diagonal(coupling, 1)
        return np.asarray(coupling.reshape(group_count, group_count))

    def integrate_interior(self, radial: RadialStructure, weights: Array) -> Array:
        """Return the integrals over the regions: (entries, regions, groups)."""
        precision, owner_count = self.precision, len(self.region)
        is_inside = self.mean_distance < np.minimum(self.front, self.regions.radius)
        max_distance = min(self.group.breakpoints) / precision.eps / 10**4
        if (is_inside & (self.mean_distance > max_distance)).any():
            raise PrecisionError(
                f"a group is too far from its centre to be integrated at {precision.digits} digits"
            )
        coupling = self._get_error_coupling(weights)
        largest = np.zeros((1, owner_count), precision.dtype)

        def get_error_scale(_: Array) -> Array:
            return np.asarray((largest.reshape(-1, *self.shape) @ coupling).reshape(largest.shape))

        def integrate_shells(points: Points) -> Array:
            owner = np.repeat(points.owner, points.step.shape[1])
            gap = points.anchor - self.mean_distance[points.owner, None] + points.step

            def update_error_scale(norms: Array) -> Array:
                nonlocal largest
                starts = np.searchsorted(owner, present := np.unique(points.owner))
                peaks = np.zeros((len(norms), owner_count), precision.dtype)
                peaks[:, present] = np.maximum.reduceat(norms, starts, axis=1)
                largest = np.maximum(largest, peaks)
                return get_error_scale(norms)[:, owner]

            jacobian = np.broadcast_to(points.jacobian, points.step.shape).ravel()
            values = self._integrate_angles(
                owner, points.position.ravel(), gap.ravel(), jacobian, update_error_scale
            )
            return values.reshape(-1, *points.step.shape)

        intervals = [self._build_interval(owner, radial) for owner in range(owner_count)]
        panels = build_radial_panels(precision, intervals)
        panels = panels.append_successors(self.group.tail_panel_count)
        values = integrate_panels(precision, integrate_shells, panels, owner_count, get_error_scale)
        return values.reshape(-1, *self.shape)

    def integrate_spheres(self) -> Array:
        """Return the integrals over the regions' spheres: (entries, regions, groups)."""
        ones, radius = self.mean_distance * 0 + 1, self.regions.radius
        owner, gap = np.arange(len(ones)), radius - self.mean_distance
        values = self._integrate_angles(owner, ones * radius, gap, ones, lambda norms: norms)
        return values.reshape(-1, *self.shape)

    def _integrate_angles(
        self,
        owner: IndexArray,
        distance: Array,
        gap: Array,
        factor: Array,
        get_error_scale: Callable[[Array], Array],
    ) -> Array:
        """Integrate over the region's part of each sphere. ``gap`` is distance less the mean's."""
        precision, fn, group, p = self.precision, self.precision.fn, self.group, self.group.p
        sign, region = self.sign[owner], self.region[owner]
        level = group.log_constant + group.log_angular_constant + (p - 1) * fn.log(distance)
        gap_square, square_range = gap**2, 4 * distance * self.mean_distance[owner]
        signed_distance, signed_gap = sign * distance, sign * gap
        transverse_scale = distance**2 / max(p - 1, 1)

        def compute_weighted(sphere: Array, haversine: Array, jacobian: Array) -> Array:
            sine_square = 4 * haversine * (1 - haversine)
            descent = (2 * signed_distance)[sphere] * haversine
            square = gap_square[sphere] + square_range[sphere] * haversine
            nodes = Nodes(
                precision,
                region[sphere],
                [signed_distance[sphere] - descent],
                transverse_scale[sphere] * sine_square,
                distance[sphere],
                lambda: group.compute_gradient(signed_gap[sphere] - descent, square),
            )
            log_weight = level[sphere] + group.code.compute_log_generator(square)
            if p > 2:
                log_weight = log_weight + fn.log(sine_square) * precision.to_number(p / 2 - 1)
            entries = self.integrand.list_entries(nodes)
            return apply_log_weight(precision, entries, log_weight, factor[sphere] * jacobian)

        if p == 1:
            poles = np.tile(precision.to_array([0, 1]), (len(distance), 1))
            values = compute_weighted(np.arange(len(distance))[:, None], poles, poles[:, :1] + 1)
            limits = np.column_stack([self.front[owner], self.back[owner]])
            values = np.where(distance[:, None] < limits, values, 0)
            get_error_scale(abs(values).sum(axis=-1))
            return np.asarray(values.sum(axis=-1))

        def compute_integrand(points: Points) -> Array:
            haversine = fn.sin(points.position / 2) ** 2
            return compute_weighted(points.owner[:, None], haversine, points.jacobian)

        breaks = self._build_angle_breaks(owner, distance, gap)
        panels = build_interval_panels(precision, breaks, graded=group.profile.has_cusp)
        return integrate_panels(
            precision, compute_integrand, panels, len(distance), get_error_scale
        )

    def _build_angle_breaks(self, owner: IndexArray, distance: Array, gap: Array) -> Array:
        """Return breaks in the angle to the group's mean, from one facet to the other."""
        precision, group, mean_distance = self.precision, self.group, self.mean_distance[owner]
        zero = distance * 0

        def compute_angle(cosine: Array) -> Array:
            return np.asarray(precision.fn.arccos(np.clip(cosine, zero - 1, zero + 1)))

        def intersect_sphere(radius: Array) -> Array:
            denominator = 2 * distance * mean_distance + precision.tiny
            return compute_angle(1 - (radius**2 - gap**2) / denominator)

        low = compute_angle(self.front[owner] / distance)
        high = precision.pi - compute_angle(self.back[owner] / distance)
        breaks = [intersect_sphere(kink) for kink in group.kinks]
        for point in group.breakpoints:
            if mean_distance.max() > 8 * point:
                breaks += [intersect_sphere(point), intersect_sphere(7 * point)]
        if group.max_cosine < 1:
            band = (distance + mean_distance) * (group.max_cosine / 2)
            breaks += [compute_angle((mean_distance + k * band) / distance) for k in range(-2, 3)]
        if group.profile.has_cusp:
            breaks.append(abs(gap) / precision.fn.sqrt(distance * mean_distance + precision.tiny))
        return np.sort(np.stack([low, high, *(np.clip(b, low, high) for b in breaks)], 1), axis=1)
