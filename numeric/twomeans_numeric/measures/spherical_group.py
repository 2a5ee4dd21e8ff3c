"""One spherical group at σ = 1, centred at 0: its constant, its moments, marginals and tails."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np

from twomeans_generated import gaussian, spherical
from twomeans_numeric.core.errors import MomentError, PrecisionError
from twomeans_numeric.core.formulas import Family
from twomeans_numeric.core.precision import FLOAT64, Precision
from twomeans_numeric.core.quadrature import (
    Points,
    RadialInterval,
    apply_log_weight,
    build_interval_panels,
    build_radial_panels,
    integrate_panels,
)
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.measures.profile import get_radial_profile


class SphericalGroup:
    """Methods compute in ``precision``, which the caller has activated."""

    def __init__(self, family: Family, p: int, precision: Precision) -> None:
        self.family, self.p, self.precision = family, p, precision
        self.profile = get_radial_profile(family, p)
        with precision.activate():
            self.code = family.bind(precision, p=p)
            squares = [precision.to_number(r) for r in self.code.get_kinks() if r > 0]
            self.kinks = [precision.fn.sqrt(square) for square in squares]
            self.breakpoints = list(precision.to_array(self.profile.breakpoints))
        # Beyond this, the cosine to any direction has negligible mass.
        self.max_cosine = math.sqrt(5 * precision.digits / p)
        # How many successors an open panel is sure to need.
        self.tail_panel_count = 2 if family.get_tail_index(p) < 10 else 0
        # Where a light tail has become negligible; infinite for a heavy one.
        radius = math.exp(self.profile.build_mesh(2.2 * precision.digits)[-1])
        is_light = radius < 20 * math.exp(self.profile.peaks.max())
        self.tail_radius = precision.to_number(radius if is_light else math.inf)
        self._log_moments: dict[int, Number] = {}

    def require_moment(self, order: Number, subject: str) -> None:
        """Raise ``MomentError`` unless the radius has a finite moment of ``order``."""
        index = self.family.get_tail_index(self.p)
        if index <= order and index < math.inf:
            raise MomentError(
                f"{subject} needs a finite moment of order {float(order):g}, but the family "
                f"{self.family.name} has the tail index {float(index):g}, which is not above that"
            )

    def _compute_log_moment(self, order: int) -> Number:
        """Return the logarithm of the integral of radius**(p - 1 + order) * g."""
        if order in self._log_moments:
            return self._log_moments[order]
        precision, power, profile = self.precision, self.p + order - 1, self.profile
        level = precision.to_number(profile.max_log_density + order * profile.peaks[0])

        def compute_integrand(points: Points) -> list[Array]:
            radius = points.position
            height = power * precision.fn.log(radius) + self.code.compute_log_generator(radius**2)
            return [precision.fn.exp(height - level) * points.jacobian]

        panels = build_radial_panels(precision, [RadialInterval(self.breakpoints + self.kinks)])
        integral = integrate_panels(precision, compute_integrand, panels)[0, 0]
        return self._log_moments.setdefault(order, level + precision.fn.log(integral))

    @property
    def log_constant(self) -> Number:
        """The radius has the density exp(log_constant) * radius**(p - 1) * g."""
        return -self._compute_log_moment(0)

    def compute_moment(self, order: int) -> Number:
        """Return a moment of the radius."""
        return self.precision.fn.exp(self._compute_log_moment(order) + self.log_constant)

    def compute_log_density(self, radius: Array) -> Array:
        """Return the log density of the radius."""
        return np.asarray(
            self.log_constant
            + (self.p - 1) * self.precision.fn.log(radius)
            + self.code.compute_log_generator(radius**2)
        )

    def compute_gradient(self, axial: Number, square: Number) -> tuple[list[Number], Number]:
        """Return the gradient of the log density, as ``Nodes`` takes it."""
        decay = self.code.compute_decay(square)
        compute = spherical.compute_log_density_gradient
        return [compute(axial, decay)], compute(1, decay)

    def _integrate_arc(self, angle: Array) -> Array:
        """Return the integral of sin**(p - 2) from 0 to each angle up to a right one."""
        precision, fn = self.precision, self.precision.fn
        width = np.minimum(self.max_cosine, self.max_cosine**2 * fn.tan(angle).clip(0, 10**9) / 2)
        breaks = np.stack([angle * 0, np.maximum(angle - width, angle * 0), angle], axis=1)
        if not (angle > 0).any():
            return angle

        def compute_integrand(points: Points) -> list[Array]:
            return [fn.sin(points.position) ** (self.p - 2) * points.jacobian]

        panels = build_interval_panels(precision, breaks)
        return np.asarray(integrate_panels(precision, compute_integrand, panels, len(angle))[0])

    @cached_property
    def log_angular_constant(self) -> Number:
        """The angle to an axis has the density exp(log_angular_constant) * sin**(p - 2).

        At p = 1, each of the two directions has this log probability.
        """
        precision = self.precision
        half = 1 if self.p == 1 else self._integrate_arc(precision.to_array([precision.pi / 2]))[0]
        return -precision.fn.log(precision.to_number(2 * half))

    def compute_cap_fraction(self, angle: Array) -> Array:
        """Return the fraction of a sphere that is within ``angle`` of a pole."""
        pi = self.precision.pi
        if self.p == 1:
            return self.precision.to_array((angle > 0) / 2 + (angle >= pi) / 2)
        arcs = self._integrate_arc(np.minimum(angle, pi - angle).ravel()).reshape(angle.shape)
        fraction = arcs * self.precision.fn.exp(self.log_angular_constant)
        return np.asarray(np.where(2 * angle > pi, 1 - fraction, fraction))

    def _build_transverse_breaks(self, z: Array, extra: Sequence[Number], end: Number) -> Array:
        """Return, for the hyperplane at each z, breaks in the distance from the axis."""
        zero = z * 0
        kinks = (self.precision.fn.sqrt(np.maximum(k**2 - z**2, zero)) for k in self.kinks)
        # Under heavy tails a distant hyperplane has its mass far from the axis.
        far = abs(z) * self.precision.to_number(math.sqrt(self.p))
        columns = [zero, far, *kinks, *(zero + point for point in (*self.breakpoints, *extra, end))]
        return np.asarray(np.sort(np.minimum(np.array(columns), end).T, axis=1))

    def integrate_hyperplanes(
        self,
        z: Array,
        integrand: Callable[[Array, Array, Array], Sequence[Number]],
        breaks: Sequence[Number] = (),
        end: Number = np.inf,
    ) -> Array:
        """Integrate against the density over the hyperplane at each z, to ``end`` from the axis.

        ``integrand`` gets the index of z, the squared distance from the axis, and the squared
        radius. Each break, and the end, is a number or has an entry for each z.
        """
        precision, fn, p = self.precision, self.precision.fn, self.p
        level = self.log_constant + self.log_angular_constant
        if p == 1:
            log_density = level + self.code.compute_log_generator(z**2)
            values = integrand(np.arange(len(z)), z * 0, z**2)
            return apply_log_weight(precision, values, log_density, z * 0 + 1)

        def compute_weighted(points: Points) -> Array:
            y, index = points.position, points.owner[:, None]
            y_square = y * y
            square = (z**2)[index] + y_square
            log_weight = level + self.code.compute_log_generator(square)
            if p > 2:
                log_weight = log_weight + (p - 2) * fn.log(y)
            values = integrand(index, y_square, square)
            return apply_log_weight(precision, values, log_weight, points.jacobian)

        all_breaks = self._build_transverse_breaks(z, breaks, end)
        panels = build_interval_panels(precision, all_breaks, graded=True)
        panels = panels.append_successors(self.tail_panel_count)
        return integrate_panels(precision, compute_weighted, panels, len(z))

    def compute_slice_moments(self, z: Array, order: int) -> Array:
        """Return the marginal density at each z, times each moment of the transverse mean square.

        The moments run from 0 to ``order``, along the first axis.
        """

        def compute_powers(_: Array, y_square: Array, __: Array) -> list[Number]:
            return [1, *((y_square / max(self.p - 1, 1)) ** n for n in range(1, order + 1))]

        return self.integrate_hyperplanes(z, compute_powers)

    def compute_marginal_log_slope(self, z: Number) -> Number:
        """Return the derivative of the first coordinate's log density at ``z``."""
        density, slope = self.integrate_hyperplanes(
            np.array([z]), lambda _, __, square: [1, *self.compute_gradient(z, square)[0]]
        )[:, 0]
        if not density > self.precision.tiny * 10**20:
            raise PrecisionError(
                f"the density between the groups underflows at {self.precision.digits} digits"
            )
        return slope / density

    def compute_tail(self, z: Array) -> Array:
        """Return the probability that the first coordinate exceeds each z > 0."""
        precision, fn = self.precision, self.precision.fn

        def compute_integrand(points: Points) -> list[Array]:
            y, height = points.position, z[points.owner, None]
            radius = fn.sqrt(height**2 + y**2)
            density = fn.exp(self.compute_log_density(radius)) * y / radius
            return [density * self.compute_cap_fraction(fn.arctan(y / height)) * points.jacobian]

        breaks = self._build_transverse_breaks(z, (), np.inf)
        panels = build_interval_panels(precision, breaks, graded=True)
        return np.asarray(integrate_panels(precision, compute_integrand, panels, len(z))[0])


class NormalGroup(SphericalGroup):
    """The coordinates are independent, so marginals and tails have closed forms."""

    def compute_slice_moments(self, z: Array, order: int) -> Array:
        density = self.precision.bind_module(gaussian).compute_density(z)
        if not order:
            return np.asarray(density[None])
        at_center = super().compute_slice_moments(self.precision.to_array([0]), order)
        return np.asarray(at_center / at_center[0] * density)

    def compute_tail(self, z: Array) -> Array:
        return np.asarray(self.precision.bind_module(gaussian).compute_tail(z))


@lru_cache(maxsize=64)
def get_spherical_group(family: Family, p: int, precision: Precision = FLOAT64) -> SphericalGroup:
    """Return the group of ``family`` in ``p`` dimensions, with its constants cached."""
    return (NormalGroup if family.is_normal else SphericalGroup)(family, p, precision)
