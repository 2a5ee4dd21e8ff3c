"""The integral of one component over one convex region or facet, in polar coordinates.

The outer variable is the distance from the region's origin, or from the facet's foot, so that a
penalty's kinks and the trimming radius are breaks. The inner one is the angle to the component's
mode. With two active coordinates and transverse ones too, that leaves a sphere on which the density
is constant and the integrand quadratic, so two nodes integrate it exactly.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from twomeans_numeric.core.errors import EvaluationLimitError
from twomeans_numeric.core.quadrature import (
    Points,
    RadialInterval,
    apply_log_weight,
    build_interval_panels,
    build_radial_panels,
    integrate_panels,
)
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.measures.base import Integrand, Nodes
from twomeans_numeric.measures.components import EllipticalComponent
from twomeans_numeric.measures.regions import MAX_FACET_LENGTH, Regions

# The quadrature's tolerance is loosened by this factor: its error estimate is very cautious.
TOLERANCE_FACTOR = 30
# Above this ratio of its principal axes, a component's ridge gets breaks of its own.
MAX_ROUND_RATIO = 3
# Up to this many transverse coordinates a recurrence gives a zone's area; it loses thin zones.
MAX_RECURRENCE_COUNT = {False: 8, True: 200}


@dataclass(frozen=True)
class Flat:
    """The points ``base + y @ basis`` with ``normals @ y <= distances``, as seen from an origin.

    ``index`` is that of the region or facet, and ``base`` is orthogonal to the ``basis``.
    """

    index: int
    region: int
    base: Array
    basis: Array
    normals: Array
    distances: Array
    # The distances from the base to the corners, and to the sides that have their foot.
    corners: list[Number]
    feet: list[Number]


def list_region_flats(regions: Regions) -> list[Flat]:
    """Return the regions that have any points."""
    flats, dimension = [], regions.anchors.shape[1]
    for index in range(len(regions)):
        sides = regions.facets.select_rows(regions.facets.region == index)
        corners = [
            (distance * distance + end * end) ** 0.5
            for ends in (sides.start, sides.end)
            for distance, end in zip(sides.distance, ends, strict=True)
            if abs(end) < MAX_FACET_LENGTH
        ]
        feet = list(abs(sides.distance[(sides.start < 0) & (sides.end > 0)]))
        base, basis = regions.offsets[index] * 0, np.eye(dimension, dtype=int)
        if len(sides.region) or not len(regions.facets.region):
            flats.append(
                Flat(index, index, base, basis, sides.normal, sides.distance, corners, feet)
            )
    return flats


def list_facet_flats(regions: Regions) -> list[Flat]:
    """Return the facets that reach into their region's ball."""
    facets, flats = regions.facets, []
    for index in np.flatnonzero(abs(facets.distance) < regions.radius).tolist():
        normal, ends = facets.normal[index], np.array([-facets.start[index], facets.end[index]])
        basis = facets.tangent[index, None] if len(normal) == 2 else np.zeros((0, 1), int)
        is_side = (abs(ends) < MAX_FACET_LENGTH) & (len(normal) == 2)
        normals, base = (
            np.array([[-1], [1]])[is_side, : len(basis)],
            normal * facets.distance[index],
        )
        region, feet = facets.region[index], list(abs(ends[is_side]))
        flats.append(Flat(index, region, base, basis, normals, ends[is_side], [], feet))
    return flats


class PolarSweep:
    """One integral of each of the integrand's entries.

    Errors count relative to ``norms``, the integrals of the entries' absolute values, plus
    ``error_floor``.
    """

    def __init__(
        self,
        component: EllipticalComponent,
        mean_offset: Array,
        flat: Flat,
        regions: Regions,
        integrand: Integrand,
        error_floor: Array,
    ) -> None:
        self.component, self.precision, self.flat = component, component.precision, flat
        self.regions, self.integrand = regions, integrand
        self.error_floor, self.norms = error_floor, error_floor * 0
        self.rank, self.transverse_count = len(flat.basis), component.transverse_count
        self.height_square = (flat.base * flat.base).sum()
        scales = component.principal_axes[0]
        self.scales = [self.precision.to_number(scale) for scale in (scales[0], scales[-1])]
        # The mode is where the flat is nearest to the mean, in the component's own metric.
        mode, self.mode_offset = flat.basis @ mean_offset, mean_offset * 0
        if self.rank < component.dimension:
            steps, gap = flat.basis @ component.whitening.T, mean_offset - flat.base
            squares = (steps * steps).sum(axis=1)
            mode = steps @ (component.whitening @ gap) / squares
            self.mode_offset = mode @ flat.basis - gap
            self.scales = list(1 / self.precision.fn.sqrt(squares)) or self.scales
        self.mode_distance = self.precision.fn.sqrt((mode * mode).sum() + self.height_square * 0)
        axis = mode / self.mode_distance if self.mode_distance else np.eye(2, dtype=int)[0]
        # Its rows point towards the mode, and across that direction.
        self.rotation = axis[None, : self.rank][: self.rank]
        if self.rank == 2:
            self.rotation = np.array([axis, axis[::-1] * [-1, 1]])
        self.axes, self.normals = self.rotation @ flat.basis, flat.normals @ self.rotation.T
        self.line_normals, self.line_distances = self._list_break_lines()

    def _list_break_lines(self) -> tuple[Array, Array]:
        """Return the sides, and lines along which the density changes quickly."""
        component, normals, distances = self.component, [self.normals], [self.flat.distances]
        if self.rank == 2 and self.scales[-1] > MAX_ROUND_RATIO * self.scales[0]:
            normal = self.axes @ self.precision.to_array(component.principal_axes[1][:, 0])
            width = 7 * self.scales[0] * component.group.profile.spread
            normals.append(np.array([normal] * 3))
            distances.append(normal[0] * self.mode_distance + np.array([-1, 0, 1]) * width)
        if self.rank and self.transverse_count and component.group.max_cosine < 1:
            # In many dimensions a sphere has its mass in a band that is about this wide.
            width = self.scales[0] * component.group.profile.spread * self.precision.digits**0.5
            normals.append(np.eye(self.rank, dtype=int)[[0] * 5])
            distances.append(self.mode_distance + np.array([-3, -1, 0, 1, 3]) * width)
        return np.concatenate(normals), np.concatenate(distances)

    def _intersect_sphere(self, radius: Number) -> Number:
        return self.precision.fn.sqrt(max(radius * radius - self.height_square, radius * 0))

    def _list_generator_kinks(self) -> list[Number]:
        """Return the radii about the mode at which g is not smooth."""
        standard = self.component.whitening @ self.mode_offset
        squares = [kink * kink - standard @ standard for kink in self.component.group.kinks]
        return [self.scales[0] * self.precision.fn.sqrt(s) for s in squares if s > 0]

    def _build_interval(self) -> RadialInterval:
        fn, flat, group, radial = (
            self.precision.fn,
            self.flat,
            self.component.group,
            self.regions.radial,
        )
        distance, is_round = self.mode_distance, self.rank + self.transverse_count > 1
        sides = [*flat.feet, *flat.corners]
        breaks = [*sides, fn.sqrt(self.height_square)]
        breaks += map(self._intersect_sphere, radial.kinks if radial else ())
        for scale in {self.scales[0], self.scales[-1]}:
            for point in group.breakpoints:
                peak = fn.sqrt(distance**2 + (point * scale) ** 2)
                if len(group.breakpoints) > 1 or not any(h / 2 < peak < 2 * h for h in sides):
                    breaks.append(peak)
                if distance > 8 * point * scale:
                    breaks += [distance + point * scale * multiple for multiple in (-7, 7)]
        if group.tail_radius < np.inf:
            # A logarithmic panel would have to be split where a light tail falls off.
            tail = self.scales[-1] * group.tail_radius
            breaks.append(
                fn.sqrt(distance * (distance + 2 * tail * min(group.max_cosine, 1)) + tail**2)
            )
        singularities = [0] * bool(radial and radial.is_singular_at_origin and not flat.base.any())
        if (
            group.profile.has_cusp
            and (self.normals[:, :1] * distance <= flat.distances[:, None]).all()
        ):
            singularities.append(distance)
        for kink in self._list_generator_kinks():
            (singularities if is_round else breaks).extend([distance + kink, abs(distance - kink)])
        is_even = (self.rank + self.transverse_count) % 2 == 0
        branch_points = flat.feet if is_even else flat.corners
        end = (
            self._intersect_sphere(self.regions.radius) if self.regions.radius < np.inf else np.inf
        )
        return RadialInterval(breaks, end, singularities, branch_points)

    def integrate_interior(self) -> Array:
        """Return the integral of each entry."""
        precision = self.precision
        if not self.rank + self.transverse_count:
            zero = precision.to_array([0])
            return self._evaluate_nodes(zero, [], [], zero, zero, zero + 1)[:, 0]

        def integrate_shells(points: Points) -> Array:
            gap = (points.anchor - self.mode_distance) + points.step
            jacobian = np.broadcast_to(points.jacobian, gap.shape).ravel()
            values = self._integrate_shells(points.position.ravel(), gap.ravel(), jacobian)
            return values.reshape(-1, *gap.shape)

        def get_error_scale(norms: Array) -> Array:
            self.norms = np.maximum(self.norms, norms[:, 0])
            return np.asarray(TOLERANCE_FACTOR * (self.norms + self.error_floor)[:, None])

        panels = build_radial_panels(precision, [self._build_interval()])
        panels = panels.append_successors(self.component.group.tail_panel_count)
        return integrate_panels(precision, integrate_shells, panels, 1, get_error_scale)[:, 0]

    def integrate_sphere(self) -> Array:
        """Return the integral of each entry over the sphere that bounds the region."""
        radius = self.precision.to_array([self.regions.radius])
        return self._integrate_shells(radius, radius - self.mode_distance, radius * 0 + 1)[:, 0]

    def _evaluate_nodes(
        self,
        radius: Array,
        from_base: list[Array],
        from_mode: list[Array],
        transverse_square: Number,
        log_weight: Array,
        factor: Array,
    ) -> Array:
        """Return the entries times the density and the weight, for coordinates along ``axes``."""
        precision, component = self.precision, self.component

        def embed_coordinates(start: Array, coordinates: list[Array]) -> list[Number]:
            return [
                sum((x * step for x, step in zip(coordinates, steps, strict=True) if step), value)
                for value, steps in zip(start, self.axes.T, strict=True)
            ]

        from_mean = embed_coordinates(self.mode_offset, from_mode)
        density = component.evaluate_density(from_mean, transverse_square)
        nodes = Nodes(
            precision,
            self.flat.index,
            embed_coordinates(self.flat.base, from_base),
            transverse_square / self.transverse_count if self.transverse_count else 0,
            precision.fn.sqrt(radius * radius + self.height_square)
            if self.flat.base.any()
            else radius,
            density.compute_gradient,
        )
        log_weight, factor = np.broadcast_arrays(log_weight + density.log_density, factor)
        return apply_log_weight(precision, self.integrand.list_entries(nodes), log_weight, factor)

    def _integrate_shells(self, radius: Array, gap: Array, factor: Array) -> Array:
        """Return (entries, shells). ``gap`` is the radius less the mode's distance."""
        level = (self.rank + self.transverse_count - 1) * self.precision.fn.log(radius)
        if not self.rank:
            return self._evaluate_nodes(radius, [], [], radius * radius, level, factor)
        if self.rank + self.transverse_count > 1:
            return self._integrate_angles(radius, gap, level, factor)
        position, from_mode = np.array([radius, -radius]), np.array([gap, gap - 2 * radius])
        is_inside = (position[..., None] * self.normals[:, 0] < self.flat.distances).all(axis=-1)
        values = self._evaluate_nodes(radius, [position], [from_mode], 0, level, factor)
        values = np.where(is_inside, values, 0)
        self.norms = np.maximum(self.norms, abs(values).max(axis=(1, 2)) / 30)
        return np.asarray(values.sum(axis=1))

    def _list_arcs(self, radius: Array, gap: Array) -> tuple[Array, Array, Array]:
        """Return the shell and the two angles of each arc between breaks that meets the region."""
        precision, fn, pi = self.precision, self.precision.fn, self.precision.pi
        column, zero = radius[:, None], radius[:, None] * 0

        def compute_angle(cosine: Array) -> Array:
            return np.asarray(fn.arccos(np.clip(cosine, zero - 1, zero + 1)))

        # A line that misses the circle adds no break.
        is_met, normals = abs(self.line_distances) < column, self.line_normals
        direction = compute_angle(normals[:, 0] + zero[:1])[:1]
        if self.rank == 2:
            # The arc cosine is ill-conditioned near its ends, and the arc sine is not.
            arcsine = pi / 2 - compute_angle(normals[:, 1] + zero[:1])[:1]
            direction = np.where(
                abs(normals[:, 0]) < 0.7,
                np.where(normals[:, 1] < 0, -direction, direction),
                np.where(normals[:, 0] < 0, pi - arcsine, arcsine),
            )
        opening = compute_angle(self.line_distances / column)
        parts = [np.where(is_met, direction + sign * opening, zero) for sign in (-1, 1)]
        parts = [np.where(a > pi, a - 2 * pi, np.where(a < -pi, a + 2 * pi, a)) for a in parts]
        parts += [zero, zero + pi]
        for kink in self._list_generator_kinks():
            spread = 2 * column * self.mode_distance + precision.tiny
            angle = compute_angle(1 - (kink * kink - gap[:, None] ** 2) / spread)
            parts += [angle, -angle]
        if self.transverse_count:
            for corner in self._list_corners():
                is_reached = corner @ corner < column * column
                parts.append(np.where(is_reached, compute_angle(corner[0] / column), zero))
            breaks = np.sort(abs(np.hstack(parts)), axis=1)
        else:
            breaks = np.sort(np.hstack([*parts, zero - pi]), axis=1)
        shell, index = np.nonzero(breaks[:, 1:] > breaks[:, :-1])
        low, high = breaks[shell, index], breaks[shell, index + 1]
        axial, lateral = (radius[shell] * f((low + high) / 2) for f in (fn.cos, fn.sin))
        if self.rank == 2 and self.transverse_count:
            is_inside = np.less(*self._bound_zones(axial, lateral))
        else:
            middles = np.stack([axial, lateral][: self.rank], axis=1)
            is_inside = (middles @ self.normals.T < self.flat.distances).all(axis=1)
        return shell[is_inside], low[is_inside], high[is_inside]

    def _list_corners(self) -> list[Array]:
        facets = self.regions.facets
        sides = facets.select_rows((facets.region == self.flat.index) & (self.rank == 2))
        return [
            self.rotation @ (normal * distance + normal[::-1] * [-1, 1] * end)
            for normal, distance, end in zip(sides.normal, sides.distance, sides.end, strict=True)
            if end < MAX_FACET_LENGTH
        ]

    def _bound_zones(self, axial: Array, ring_radius: Array) -> tuple[Array, Array]:
        """Return the range within the region of the lateral coordinate, over ``ring_radius``."""
        low, high = axial * 0 - 1, axial * 0 + 1
        for (along, across), distance in zip(self.normals, self.flat.distances, strict=True):
            slope = ring_radius * max(abs(across), self.precision.eps**2)
            bound = (distance - along * axial) / slope
            if across < 0:
                low = np.maximum(low, -bound)
            else:
                high = np.minimum(high, bound)
        return np.minimum(low, axial * 0 + 1), np.maximum(high, axial * 0 - 1)

    def _compute_zone_primitives(self, height: Array) -> tuple[Array, Array]:
        """Return the integral of (1 - t²)**(q/2 - 1) from ``height`` to 1, and (1 - t²)**(q/2)."""
        precision, fn, count = self.precision, self.precision.fn, self.transverse_count
        square = (1 - height) * (1 + height)
        if count > (limit := MAX_RECURRENCE_COUNT[precision.is_multiple]):
            if precision.is_multiple:
                raise EvaluationLimitError(
                    f"multiple precision covers centres in a plane up to p = {limit + 2}"
                )
            # Of the two arguments, the smaller one has its digits.
            near_pole = betainc(count / 2, 0.5, square) / 2
            near_equator = (1 - betainc(0.5, count / 2, height**2)) / 2
            cap = np.where(count * height**2 < 4, near_equator, near_pole)
            total = (2 * precision.pi / count) * fn.exp(self.component.group.log_angular_constant)
            power = np.exp(count / 2 * np.log1p(-(height**2)))
            return np.where(height < 0, 1 - cap, cap) * total, power
        area, power = (fn.arccos(height), fn.sqrt(square)) if count % 2 else (1 - height, square)
        for order in range(2 - count % 2, count, 2):
            area, power = (order * area - height * power) / (order + 1), power * square
        return area, power

    def _build_zone_rule(self, axial: Array, ring_radius: Array) -> tuple[Array, Array]:
        """Return two relative heights and their common weight, exact for quadratics."""
        precision, count = self.precision, self.transverse_count
        low, high = self._bound_zones(axial, ring_radius)
        # Measured from the nearer pole, a thin zone keeps its digits.
        sign = np.where(low + high < 0, -1, 1)
        low, high = np.where(sign < 0, -high, low), np.where(sign < 0, -low, high)
        high = np.maximum(low, high)
        (low_area, low_power), (high_area, high_power) = map(
            self._compute_zone_primitives, (low, high)
        )
        area = np.maximum(low_area - high_area, low * 0)
        mean = np.clip((low_power - high_power) / (count * area + precision.tiny), low, high)
        square = (1 + (low * low_power - high * high_power) / (area + precision.tiny)) / (count + 1)
        spread = precision.fn.sqrt(
            np.clip(square - mean * mean, low * 0, (high - mean) * (mean - low))
        )
        # Unequal weights keep both nodes inside the zone.
        upper = np.minimum(mean + spread, high)
        lower = np.maximum(mean - spread * spread / (upper - mean + precision.tiny), low)
        upper = np.minimum(mean + spread * spread / (mean - lower + precision.tiny), high)
        fraction = (mean - lower) / (upper - lower + precision.tiny)
        return np.array([lower, upper]) * sign, np.array([1 - fraction, fraction]) * area

    def _integrate_angles(self, radius: Array, gap: Array, level: Array, factor: Array) -> Array:
        precision, fn, count = self.precision, self.precision.fn, self.transverse_count
        shell, low, high = self._list_arcs(radius, gap)
        has_zones = self.rank == 2 and count > 0
        if has_zones and self.regions.radial:
            # A spherical density is largest on the axis, so one node bounds a shell in a far tail.
            nodes = [radius, radius * 0], [gap, gap * 0], gap * 0
            bound = abs(self._evaluate_nodes(radius, *nodes, level, factor)).max(axis=0)
            is_kept = bound[shell] >= (self.norms + self.error_floor).max() * precision.eps**3
            shell, low, high = shell[is_kept], low[is_kept], high[is_kept]
        totals = np.zeros((len(self.norms), len(radius)), precision.dtype)
        if not len(shell):
            return totals
        # The angle is width * sinh(u), which resolves a distant peak, a cusp and heavy tails alike.
        group = self.component.group
        core = 0 if group.profile.has_cusp else 3 * self.scales[0] * min(group.breakpoints)
        arc_radius = fn.sqrt(radius * self.mode_distance) * (self.scales[-1] / self.scales[0])
        width = ((core + abs(gap) + precision.eps) / (arc_radius + precision.eps))[shell]
        start = fn.arcsinh(low / width)
        length = fn.arcsinh(high / width) - start

        def compute_integrand(points: Points) -> Array:
            arc, position = points.owner[:, None], points.position
            rho, jacobian = (
                radius[shell[arc]],
                (factor[shell] * length * width)[arc] * points.jacobian,
            )
            if has_zones and count % 2:
                # A zone opens like a square root, which this substitution makes smooth.
                jacobian = jacobian * 6 * position * (1 - position)
                position = position * position * (3 - 2 * position)
            hyperbolic_sine = fn.sinh(start[arc] + length[arc] * position)
            jacobian = jacobian * fn.sqrt(1 + hyperbolic_sine * hyperbolic_sine)
            angle = width[arc] * hyperbolic_sine
            sine, descent = fn.sin(angle), 2 * rho * fn.sin(angle / 2) ** 2
            axial, from_mode, lateral = rho - descent, gap[shell[arc]] - descent, rho * sine
            log_weight = level[shell[arc]]
            if power := count and count + self.rank - 2:
                log_weight = log_weight + power * fn.log(abs(sine))
            if self.rank == 1:
                coordinates = [axial], [from_mode], lateral * lateral
            elif not has_zones:
                coordinates = [axial, lateral], [from_mode, lateral], 0
            else:
                heights, weights = self._build_zone_rule(axial, lateral)
                y, jacobian = lateral * heights, jacobian * weights
                coordinates = [axial, y], [from_mode, y], (lateral - y) * (lateral + y)
            values = self._evaluate_nodes(rho, *coordinates, log_weight, jacobian)
            if not has_zones:
                return values
            # An entry that is odd in y cancels between the two nodes, but its rounding error stays.
            self.norms = np.maximum(self.norms, abs(values[..., 3::8]).max(axis=(1, 2, 3)) / 4)
            return np.asarray(values.sum(axis=1))

        def get_error_scale(norms: Array) -> Array:
            # The largest shell, times its panel's length, is about the whole integral.
            self.norms = np.maximum(self.norms, norms.max(axis=1) / math.e)
            scale = TOLERANCE_FACTOR * (self.norms + self.error_floor)
            return np.broadcast_to(scale[:, None], norms.shape)

        panels = build_interval_panels(
            precision, np.tile(precision.to_array([0, 1]), (len(shell), 1))
        )
        values = integrate_panels(precision, compute_integrand, panels, len(shell), get_error_scale)
        present, starts = np.unique(shell, return_index=True)
        totals[:, present] = np.add.reduceat(values, starts, axis=1)
        return totals
