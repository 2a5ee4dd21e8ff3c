"""The named rules of calculus, each against quadrature."""

import mpmath
import pytest
import sympy as sp
from scipy import integrate

from twomeans.resolve import parse_family
from twomeans_derive.calculus import gaussian, spherical
from twomeans_derive.calculus.boundary import (
    Face,
    Region,
    build_divergence_identity,
    differentiate_integral,
)
from twomeans_derive.calculus.integrals import RegionIntegral, define_region
from twomeans_derive.formulas import forms
from twomeans_derive.notation import p, u, y

t = sp.Symbol("t", positive=True)
DISC, CIRCLE = define_region("test_disc", "D"), define_region("test_circle", "C")
# A disc that both moves and grows, under a normal density.
MOVING = Region(DISC, [Face(CIRCLE, (u - t) ** 2 + y**2 - (1 + t) ** 2, (u, y))])
DENSITY = sp.exp(-(u**2 + y**2) / 2)
INTEGRAND = sp.cos(t * u) + u * y**2


def evaluate_integrals(expression, parameter):
    def integrate_region(region, body):
        function = sp.lambdify((u, y), (body * DENSITY).subs(t, parameter), "math")

        def evaluate_polar(angle, radius):
            return radius * function(
                parameter + radius * mpmath.fp.cos(angle), radius * mpmath.fp.sin(angle)
            )

        if region == CIRCLE:
            return integrate.quad(evaluate_polar, 0, 2 * mpmath.fp.pi, (1 + parameter,))[0]
        return integrate.dblquad(evaluate_polar, 0, 1 + parameter, 0, 2 * mpmath.fp.pi)[0]

    return float(expression.replace(RegionIntegral, integrate_region))


def test_moving_boundary():
    integral = RegionIntegral(DISC, INTEGRAND)
    slope = (
        evaluate_integrals(integral, 0.7 + 1e-5) - evaluate_integrals(integral, 0.7 - 1e-5)
    ) / 2e-5
    assert evaluate_integrals(differentiate_integral(INTEGRAND, MOVING, t), 0.7) == pytest.approx(
        slope, rel=1e-7
    )
    assert evaluate_integrals(RegionIntegral(DISC, INTEGRAND.diff(t)), 0.7) != pytest.approx(
        slope, rel=0.1
    )


def test_divergence_identity():
    identity = build_divergence_identity(INTEGRAND, MOVING, [sp.S.One, sp.S.Zero, sp.S.Zero], -u)
    assert evaluate_integrals(identity, 0.7) == pytest.approx(0, abs=1e-9)
    assert all(abs(evaluate_integrals(term, 0.7)) > 0.01 for term in identity.args)


@pytest.mark.parametrize("edge", [-1.5, 0, 2])
def test_half_line_moments(edge):
    polynomial = u**5 - 2 * u**4 + u - 3
    actual = gaussian.integrate_below(
        polynomial, u, sp.S(edge), mpmath.ncdf(edge), mpmath.npdf(edge)
    )
    expected = mpmath.quad(
        sp.lambdify(u, polynomial * gaussian.compute_density(u), "mpmath"), [-40, -5, edge]
    )
    assert float(actual) == pytest.approx(float(expected), rel=1e-12)


@pytest.mark.parametrize(
    "family", ["normal", "student(3)", "contaminated-normal(0.1, 2)", "power-exponential(2)"]
)
def test_normalizing_constant(family):
    generator = parse_family(family).pieces.expr.subs(forms.p, p)
    density = (spherical.derive_normalizing_constant(generator) * generator).subs(p, 3)
    radial = sp.lambdify(spherical.r, density, "math")
    mass = integrate.quad(lambda s: 4 * mpmath.fp.pi * s**2 * radial(s**2), 0, float("inf"))[0]
    assert mass == pytest.approx(1, rel=1e-8)
