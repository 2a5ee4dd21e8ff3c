"""A spherical distribution about the origin, given by its generator g alone."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from twomeans_numeric.reference.arithmetic import (
    Arithmetic,
    Array,
    ArrayFunction,
    Number,
    acos,
    erfc,
    exp,
    expm1,
    is_multiprecision,
    sqrt,
)
from twomeans_numeric.reference.quadrature import QuadratureError, build_panels


def integrate_normal_tail(
    arithmetic: Arithmetic, c: Number
) -> tuple[Number, Number, Number, Number]:
    """Integrals of 1, x₁, x₁² and x₂² over x₁ > c under the standard normal."""
    mass = erfc(c / sqrt(arithmetic(2))) / 2
    density = exp(-c * c / 2) / sqrt(2 * arithmetic.pi)
    return mass, density, mass + c * density, mass


def integrate_sine_power(power: int, cosine: Number) -> Number:
    """The integral of sin**power from 0 to the angle with this cosine."""
    sine_squared = (1 - cosine) * (1 + cosine)
    if not is_multiprecision(cosine):
        a = (power + 1) / 2
        small = special.betainc(a, 0.5, sine_squared)
        fraction = np.where(sine_squared < 0.5, small, special.betaincc(0.5, a, cosine * cosine))
        return special.beta(a, 0.5) * np.where(cosine > 0, fraction / 2, 1 - fraction / 2)
    odd = power % 2
    total, term = (1 - cosine, sine_squared) if odd else (acos(cosine), sqrt(sine_squared))
    for k in range(2 + odd, power + 1, 2):
        total, term = ((k - 1) * total - term * cosine) / k, term * sine_squared
    return total


class SphericalDistribution:
    """Density proportional to g(‖x‖²) in p dimensions; the normal if ``generator`` is None.

    ``kinks`` are the squared radii where g is not smooth. Tail integrals keep their relative
    accuracy out to ``max_radius``.
    """

    def __init__(
        self,
        arithmetic: Arithmetic,
        p: int,
        generator: ArrayFunction | None,
        kinks: Sequence[Number],
        max_radius: Number,
    ) -> None:
        self.arithmetic, self.p, self.max_radius = arithmetic, p, max_radius
        self.is_normal = generator is None
        self.generator = generator or (lambda r: exp(-r / 2))
        self.kinks = [sqrt(arithmetic(kink)) for kink in kinks]
        self._power_cutoffs: dict[int, Number] = {}
        self._moments: dict[int, Number] = {}
        self.build_marginal_rule = lru_cache(4)(self._build_marginal_rule)

    def _compute_radial_density(self, r: Number) -> Number:
        """The density of the radius, up to a constant."""
        g = self.generator(r * r)
        return np.where(g > 0, g * r ** (self.p - 1), 0 * r)

    @cached_property
    def modal_radius(self) -> Number:
        """The radius about which most of the mass lies."""
        r = exp(self.arithmetic(range(-80, 160)) / 8)
        return r[np.argmax(r * self._compute_radial_density(r))]

    @cached_property
    def unit(self) -> Number:
        """The typical size of one coordinate."""
        return (
            self.arithmetic(1)
            if self.is_normal
            else self.modal_radius / sqrt(self.arithmetic(self.p))
        )

    @property
    def breaks(self) -> list[Number]:
        """Radii at which to split: in many dimensions the mass is a narrow shell."""
        return [*self.kinks, self.modal_radius] if self.p > 6 else self.kinks

    def find_cutoff(self, growth: ArrayFunction) -> Number:
        """A radius beyond which an integrand that grows like ``growth`` is negligible."""
        arithmetic, start = self.arithmetic, max(self.modal_radius, self.max_radius)
        for length in (8, 18, 60):
            r = start + self.unit * expm1((arithmetic(range(8 * length)) / 8) ** 2 / 2)
            density = self._compute_radial_density(r)
            magnitude = np.where(density > 0, r * density * growth(r), density)
            if not magnitude[0] > 0:
                raise QuadratureError(
                    f"The generator underflows in the reference at radius {float(start):g}"
                )
            threshold = magnitude[0] * arithmetic.get_tolerance(arithmetic.target_digits + 4)
            last = np.flatnonzero(~(magnitude <= threshold))[-1]
            if last + 1 < len(r):
                return r[last + 1]
        raise QuadratureError(
            f"The tail is too heavy for the reference to reach {arithmetic.target_digits} digits"
        )

    def find_power_cutoff(self, power: int) -> Number:
        if power not in self._power_cutoffs:
            self._power_cutoffs[power] = self.find_cutoff(lambda r: r**power)
        return self._power_cutoffs[power]

    def build_radial_rule(
        self, start: Number, power: int, breaks: Iterable[Number] = ()
    ) -> tuple[Number, Number]:
        """Radii beyond ``start`` and their unscaled masses, for integrands like r**power."""
        stop = start + self.find_power_cutoff(power)
        r, weights = build_panels(self.arithmetic, start, stop, [*self.breaks, *breaks], self.unit)
        return r, weights * self._compute_radial_density(r)

    @cached_property
    def normalizer(self) -> Number:
        return self.build_radial_rule(self.arithmetic(0), 0)[1].sum()

    @cached_property
    def angular_measure(self) -> Number:
        """The measure of all the angles from an axis."""
        return (
            self.arithmetic(2)
            if self.p == 1
            else integrate_sine_power(self.p - 2, self.arithmetic(-1))
        )

    def compute_cap_fraction(self, cosine: Number) -> Number:
        """The fraction of a sphere on which x₁/‖x‖ exceeds ``cosine``."""
        if self.p == 1:
            return self.arithmetic(1 * (cosine < 1) + 1 * (cosine <= -1)) / 2
        return integrate_sine_power(self.p - 2, cosine) / self.angular_measure

    def compute_moment(self, power: int) -> Number:
        """The mean of ‖x‖**power, for an even power."""
        if self.is_normal:
            return self.arithmetic(range(self.p, self.p + power, 2)).prod()
        if power not in self._moments:
            r, masses = self.build_radial_rule(self.arithmetic(0), power)
            self._moments[power] = masses @ r**power / self.normalizer
        return self._moments[power]

    def integrate_tail(self, c: Number, order: int = 0) -> list[Number]:
        """Integrals over x₁ > c of 1; from order 1 on, of x₁; at order 2, of x₁² and x₂²."""
        count, p = (1, 2, 4)[order], self.p
        if self.is_normal:
            return list(integrate_normal_tail(self.arithmetic, c)[:count])
        if c < 0:
            variance = self.compute_moment(2) / p if order == 2 else 0
            full_moments = zip((1, 0, variance, variance), (-1, 1, -1, -1), strict=True)
            return [
                a + sign * b
                for (a, sign), b in zip(full_moments, self.integrate_tail(-c, order), strict=False)
            ]
        r, masses = self.build_radial_rule(c, order)
        cosine = c / r
        mass = self.compute_cap_fraction(cosine) if p > 1 else r * 0 + self.arithmetic(0.5)
        integrands = [mass]
        if order > 0:
            sine = sqrt((1 - cosine) * (1 + cosine))
            integrands.append(
                r * (sine ** (p - 1) / (self.angular_measure * (p - 1)) if p > 1 else mass)
            )
        if order > 1:
            transverse = integrate_sine_power(p, cosine) / self.angular_measure if p > 1 else r * 0
            integrands += [r * r * (mass - transverse), r * r * transverse / max(1, p - 1)]
        return [masses @ fraction / self.normalizer for fraction in integrands]

    def _build_marginal_rule(
        self, breaks: tuple[Number, ...], cutoff: Number
    ) -> tuple[Array, Array, Array, Array]:
        """Nodes t for x₁, their masses, and the means of x₂² and x₂⁴ given x₁ = t."""
        arithmetic, p, zero = self.arithmetic, self.p, self.arithmetic(0)
        t, weights = build_panels(arithmetic, zero, cutoff, [*self.kinks, *breaks], self.unit)
        if self.is_normal or p == 1:
            density, second, fourth = self.generator(t * t), t * 0 + 1, t * 0 + 3
        else:
            # Far out, a heavy tail's cross-section widens in proportion to t.
            s, ds = build_panels(arithmetic, zero, cutoff, self.breaks, self.unit)
            width = sqrt(1 + (t / self.modal_radius) ** 2)
            squared, ds = np.outer(width * width, s * s), ds * s ** (p - 2)
            g = self.generator(squared + (t * t)[:, None])
            section = np.where(g > 0, g * ds, 0 * g)
            total = section.sum(axis=1)
            density = np.where(total > 0, total * width ** (p - 1), total)
            total, section = np.where(total > 0, total, 1), section * squared
            second = section.sum(axis=1) / total / (p - 1)
            fourth = 3 * (section * squared).sum(axis=1) / total / (p * p - 1)
        masses = weights * density
        masses = masses / (2 * masses.sum())
        return np.append(t, -t), np.tile(masses, 2), np.tile(second, 2), np.tile(fourth, 2)
