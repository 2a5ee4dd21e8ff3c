"""Integrals under two spherical groups, in closed form where there is one.

A region is bounded by hyperplanes normal to the axis, by y = 0, and by a sphere about a point of
the axis. Every integral is reflected into one against the second group, so that mirror images
become the same expression.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import sympy as sp

from twomeans_derive.calculus import gaussian, spherical
from twomeans_derive.calculus.integrals import (
    RegionIntegral,
    build_integral,
    define_region,
    expand_integrals,
)
from twomeans_derive.calculus.posterior import integrate_posterior
from twomeans_derive.formulas.forms import r
from twomeans_derive.notation import POINT, Generator, K, define_symbol, mu, p, sigma, u, y, z

NORMAL_GENERATOR = sp.exp(-r / 2)
SECOND_GROUP = define_region("second_group", "ℝᵖ", measure="dF₂")
rho = define_symbol("rho", "ρ⊥", "the distance of x from the axis", positive=True)
# On a ball: the angle from the axis, and ρ⊥ as a fraction of its greatest value at that u.
angle, fraction = sp.symbols("angle fraction", real=True)
TRANSVERSE_VARIABLES = (rho, angle, fraction)
MOMENT_RATIOS = {
    order: define_symbol(f"moment_ratio_{order}", text, meaning, positive=True)
    for order, text, meaning in (
        (2, "ν₂", "the mean of y² within a group; 1 for a normal one"),
        (4, "ν₄", "the mean of y⁴/3 within a group, and of two squared coordinates' product"),
    )
}


class InfiniteMomentError(ValueError):
    """An integral that a formula needs does not exist under the family."""


def build_indicator(condition: sp.Basic) -> sp.Expr:
    """Return 1 where ``condition`` holds, and 0 elsewhere."""
    return sp.Piecewise((1, condition), (0, True))


@dataclass
class _Domain:
    """A region, or one of its faces, sorted by the kind of boundary."""

    lower_edges: list[sp.Expr] = field(default_factory=list)
    upper_edges: list[sp.Expr] = field(default_factory=list)
    y_sign: int = 0
    is_empty: bool = False
    # The ball is (u - ball_center)² + y² + z² < ball_radius².
    ball_level: sp.Expr | None = None
    ball_center: sp.Expr = sp.S.Zero
    ball_radius: sp.Expr = sp.oo
    # A face is the hyperplane u = plane, the hyperplane y = 0, or the ball's sphere.
    plane: sp.Expr | None = None
    on_y_plane: bool = False
    on_sphere: bool = False

    def add_level(self, level: sp.Expr, is_face: bool, get_sign: Callable[[sp.Expr], int]) -> None:
        axial, transverse = (sp.expand(level.diff(axis)) for axis in (u, y))
        constant = sp.expand(level.subs(dict.fromkeys(POINT, 0)))
        is_linear = not any(slope.has(*POINT) for slope in (axial, transverse))
        is_linear &= sp.expand(level.diff(z)) == 0
        if is_linear and transverse == 0 and axial != 0:
            edge = sp.cancel(-constant / axial)
            if is_face:
                self.plane = edge
            else:
                (self.upper_edges if get_sign(axial) > 0 else self.lower_edges).append(edge)
        elif is_linear and axial == constant == 0 and is_face:
            self.on_y_plane = True
        elif is_linear and axial == constant == 0:
            self.is_empty |= self.y_sign == get_sign(transverse)
            self.y_sign = -get_sign(transverse)
        elif self.ball_level is None and not sp.expand(level - u**2 - y**2 - z**2).has(y, z, u**2):
            self.ball_level, self.ball_center, self.on_sphere = (
                level,
                -axial.subs(u, 0) / 2,
                is_face,
            )
            self.ball_radius = sp.sqrt(sp.expand(self.ball_center**2 - constant))
        else:
            raise ValueError(
                f"the boundary {level} = 0 is not a hyperplane normal to a coordinate axis, nor "
                "a sphere about a point of the first axis"
            )

    def get_limits(self) -> tuple[sp.Expr, sp.Expr]:
        lower = sp.Max(self.ball_center - self.ball_radius, *self.lower_edges)
        upper = sp.Min(self.ball_center + self.ball_radius, *self.upper_edges)
        return lower, sp.Max(lower, upper) if self.lower_edges and self.upper_edges else upper

    def build_slab_indicator(self, position: sp.Expr) -> sp.Expr:
        """Return whether u = ``position`` lies between the region's hyperplanes."""
        bounds = [position > edge for edge in self.lower_edges]
        return build_indicator(sp.And(*bounds, *(position < edge for edge in self.upper_edges)))


@dataclass(frozen=True)
class SphericalMixture:
    """Two groups with the density K g(‖x - mean‖²/σ²)/σ^p, at u = ∓ σ * ``half_delta``.

    Attributes
    ----------
    generator : Expr
        g, in r. With the unevaluated ``Generator(r)``, moments and integrals stay named.
    dimension, scale, first_weight : Expr
        p, σ and π₁.
    tail_index : Expr
        The order from which moments are infinite.
    """

    generator: sp.Expr = NORMAL_GENERATOR
    dimension: sp.Expr = p
    scale: sp.Expr = sigma
    first_weight: sp.Expr = sp.S.Half
    tail_index: sp.Expr = sp.oo

    @property
    def is_normal(self) -> bool:
        return bool(self.generator == NORMAL_GENERATOR)

    @property
    def is_balanced(self) -> bool:
        return bool(self.first_weight == sp.S.Half)

    @property
    def weights(self) -> dict[int, sp.Expr]:
        """Each group's weight, by its label."""
        return {-1: self.first_weight, 1: 1 - self.first_weight}

    @cached_property
    def normalizing_constant(self) -> sp.Expr:
        if self.generator.has(Generator):
            return K
        return spherical.derive_normalizing_constant(self.generator, self.dimension)

    def get_squared_radius(self, label: int) -> sp.Expr:
        return ((u - label * self.scale * mu) ** 2 + y**2 + z**2) / self.scale**2

    def get_density(self, label: int) -> sp.Expr:
        """Return the density of one group at (u, y, z)."""
        shape = self.generator.subs(r, self.get_squared_radius(label))
        return self.normalizing_constant * shape / self.scale**self.dimension

    def derive_log_density_slope(self, label: int, axis: sp.Symbol) -> sp.Expr:
        """Return the derivative of the logarithm of one group's density in a coordinate."""
        square = self.get_squared_radius(label)
        rate = sp.powsimp(self.generator.diff(r) / self.generator)
        return rate.subs(r, square) * square.diff(axis)

    def derive_bayes_cutoff(self) -> sp.Expr | None:
        """Return the Bayes rule's cut-off, or None if its boundary need not be a hyperplane."""
        if not (self.is_balanced or self.is_normal):
            return None
        # With equal weights only the order of the two radii matters, as under normal groups.
        radii = sp.expand(self.get_squared_radius(1) - self.get_squared_radius(-1))
        log_odds = sp.log(self.weights[-1] / self.weights[1]) + radii / 2
        return -log_odds.subs(u, 0) / log_odds.diff(u)

    def derive_error_rate(self, cutoff: sp.Expr) -> sp.Expr:
        """Return equation (5) for the hyperplane u = ``cutoff``."""
        return sum(
            weight * self.integrate(1, sign, [sign * (u - cutoff)])
            for sign, weight in self.weights.items()
        )

    def require_moment(self, order: sp.Expr) -> None:
        """Raise unless the groups have a moment of that order, as far as it can be decided."""
        if self.tail_index is not sp.nan and (order - self.tail_index).is_nonnegative:
            raise InfiniteMomentError(
                f"the formula needs moments of order {order}, and the family has them only "
                f"below order {self.tail_index}"
            )

    def integrate(
        self,
        integrand: sp.Expr,
        label: int,
        levels: Sequence[sp.Expr] = (),
        face_index: int | None = None,
        get_sign: Callable[[sp.Expr], int] = sp.sign,
    ) -> sp.Expr:
        """Return an integral against one group's density, where all ``levels`` are negative.

        With ``face_index``, it is over the face on which that level is zero. ``get_sign`` gives
        the sign of a level's slope.
        """
        reflection, domain = {u: label * u}, _Domain()
        for index, level in enumerate(levels):
            domain.add_level(level.xreplace(reflection), index == face_index, get_sign)
        integrand = sp.S(integrand).xreplace(reflection)
        if self.dimension == 1:
            integrand = integrand.subs({y: 0, z: 0})
        if integrand == 0 or domain.is_empty:
            return sp.S.Zero
        is_polynomial = integrand.is_polynomial(y, z) and domain.ball_level is None
        if self.is_normal and is_polynomial:
            return self._integrate_normal(integrand, domain)
        if not levels and integrand.is_polynomial(*POINT):
            return self._integrate_polynomial(integrand)
        if not levels and self.generator.has(Generator):
            even = spherical.drop_odd_part(integrand, y)
            return expand_integrals(RegionIntegral(SECOND_GROUP, even), POINT)
        if domain.y_sign or domain.on_y_plane:
            raise ValueError("a boundary y = 0 needs normal groups and a score polynomial in y")
        if self.dimension == 1:
            return self._integrate_univariate(integrand, domain)
        return self._integrate_axially_symmetric(integrand, domain)

    def _average_normal_transverse(self, integrand: sp.Expr, domain: _Domain) -> sp.Expr:
        """Return the integral over y and z of a polynomial in them, against standard normals."""
        total = sp.S.Zero
        for (y_power, z_power), coefficient in sp.Poly(integrand, y, z, domain="EX").terms():
            if z_power % 2:
                raise ValueError(f"the integrand {integrand} has an odd power of z")
            if domain.on_y_plane:
                moment = int(y_power == 0) * gaussian.compute_density(sp.S.Zero) / self.scale
            elif domain.y_sign:
                half = (sp.S.Zero, sp.S.Half, gaussian.compute_density(sp.S.Zero))
                moment = gaussian.integrate_below((-domain.y_sign * y) ** y_power, y, *half)
            else:
                moment = gaussian.compute_expectation(y**y_power, y)
            moment *= spherical.compute_chi_square_moment(z_power // 2, self.dimension - 2)
            total += coefficient * moment * self.scale ** (y_power + z_power)
        return total

    def _integrate_normal(self, integrand: sp.Expr, domain: _Domain) -> sp.Expr:
        if integrand.has(y, z) or domain.y_sign or domain.on_y_plane:
            integrand = self._average_normal_transverse(integrand, domain)
        if domain.plane is not None:
            density = gaussian.NormalDensity(sp.expand(domain.plane / self.scale - mu))
            value = integrand.subs(u, domain.plane) * domain.build_slab_indicator(domain.plane)
            return value * density.xreplace(gaussian.MIDPOINT_NAMES) / self.scale
        lower, upper = (limit / self.scale for limit in domain.get_limits())
        standardized = integrand.subs(u, self.scale * u)
        if standardized.is_polynomial(u):
            edges = (sp.expand(limit - mu) for limit in (lower, upper))
            return gaussian.integrate_between(standardized.subs(u, u + mu), u, *edges)
        is_unbounded = lower.is_infinite and upper.is_infinite
        if is_unbounded and (integral := integrate_posterior(standardized)) is not None:
            return integral
        return build_integral(standardized * gaussian.compute_density(u - mu), (u, lower, upper))

    def _get_moment_ratio(self, order: int) -> sp.Expr:
        """Return a group's moments of a total degree, relative to those of a normal group."""
        if order == 0:
            return sp.S.One
        self.require_moment(sp.Integer(order))
        if self.generator.has(Generator) and order in MOMENT_RATIOS:
            return MOMENT_RATIOS[order]
        moment, mass = (
            spherical.integrate_radially(self.generator, self.dimension + n) for n in (order, 0)
        )
        ratio = moment / mass / spherical.compute_chi_square_moment(order // 2, self.dimension)
        return ratio if ratio.has(sp.Integral) else sp.factor(sp.powsimp(sp.expand_func(ratio)))

    def _integrate_polynomial(self, integrand: sp.Expr) -> sp.Expr:
        """Spherical distributions differ only in the radius, which scales each degree."""
        radial = sp.Dummy()
        scaled = integrand.xreplace({u: u * radial + self.scale * mu, y: y * radial, z: z * radial})
        transverse = self._average_normal_transverse(scaled, _Domain())
        normal = gaussian.compute_expectation(transverse.subs(u, self.scale * u), u)
        terms = sp.Poly(normal, radial).terms()
        return sp.Add(*(value * self._get_moment_ratio(n) for (n,), value in terms if value != 0))

    def _integrate_univariate(self, integrand: sp.Expr, domain: _Domain) -> sp.Expr:
        weighted = integrand * self.get_density(1).subs({y: 0, z: 0})
        if domain.on_sphere:
            ends = (domain.ball_center + sign * domain.ball_radius for sign in (-1, 1))
            return sp.Add(
                *(weighted.subs(u, end) * domain.build_slab_indicator(end) for end in ends)
            )
        if domain.plane is None:
            return build_integral(weighted, (u, *domain.get_limits()))
        in_ball = build_indicator(abs(domain.plane - domain.ball_center) < domain.ball_radius)
        return weighted.subs(u, domain.plane) * domain.build_slab_indicator(domain.plane) * in_ball

    def _average_directions(self, integrand: sp.Expr) -> sp.Expr:
        """Return the mean over the directions across the axis, at the distance ρ⊥ from it."""
        integrand = integrand.xreplace({z: sp.sqrt(rho**2 - y**2)})
        if self.dimension == 2 and not integrand.is_polynomial(y):
            return (integrand.subs(y, rho) + integrand.subs(y, -rho)) / 2
        if not integrand.is_polynomial(y):
            raise ValueError(f"for p other than 2, {integrand} must be polynomial in y at fixed ρ⊥")
        total, order = sp.S.Zero, 0
        # Taylor coefficients, since expanding would take the other factors apart.
        while integrand != 0:
            moment = gaussian.compute_expectation(y**order, y) / sp.factorial(order)
            moment /= spherical.compute_chi_square_moment(order // 2, self.dimension - 1)
            total += integrand.subs(y, 0) * moment * rho**order
            integrand, order = integrand.diff(y), order + 1
        return total

    def _integrate_axially_symmetric(self, integrand: sp.Expr, domain: _Domain) -> sp.Expr:
        center, radius = domain.ball_center, domain.ball_radius
        if domain.on_sphere:
            integrand = integrand.xreplace({z: sp.sqrt(z**2 - domain.ball_level)})
        ring = spherical.compute_sphere_area(self.dimension - 1) * rho ** (self.dimension - 2)
        density = self.get_density(1).subs({y: rho, z: 0})
        weighted = self._average_directions(integrand) * ring * density
        if domain.on_sphere:
            arc = {u: center + radius * sp.cos(angle), rho: radius * sp.sin(angle)}
            last, first = (
                sp.acos(sp.cancel((end - center) / radius)) for end in domain.get_limits()
            )
            return build_integral(radius * weighted.xreplace(arc), (angle, first, last))
        if domain.plane is None:
            if domain.ball_level is None:
                return build_integral(weighted, (rho, 0, sp.oo), (u, *domain.get_limits()))
            # ``lambdify`` cannot integrate up to a limit that depends on the outer variable.
            disc_radius = sp.sqrt(radius**2 - (u - center) ** 2)
            scaled = disc_radius * weighted.xreplace({rho: disc_radius * fraction})
            return build_integral(scaled, (fraction, 0, 1), (u, *domain.get_limits()))
        disc_radius = sp.sqrt(sp.Max(radius**2 - (domain.plane - center) ** 2, 0))
        over_disc = build_integral(weighted.subs(u, domain.plane), (rho, 0, disc_radius))
        return over_disc * domain.build_slab_indicator(domain.plane)
