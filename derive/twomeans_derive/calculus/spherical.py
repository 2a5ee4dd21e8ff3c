"""Spherical reduction: what is left of an integral over R^p when p stays a symbol."""

import sympy as sp

from twomeans_derive.formulas import forms
from twomeans_derive.formulas.forms import r
from twomeans_derive.notation import TABLE, Generator, GeneratorSlope, K, define_symbol, p

TABLE.texts[r] = "r"
TABLE.add_entry("r, rⱼ", "the squared distance from a group's mean, or group j's, divided by σ²")
cosine = define_symbol(
    "cosine", "c", "the cosine of the angle at a centre between x and the other centre"
)
transverse_cosine = define_symbol(
    "transverse_cosine", "e", "y/ρ, the direction cosine of x across the axis"
)


def drop_odd_part(integrand: sp.Expr, coordinate: sp.Symbol) -> sp.Expr:
    """Return what survives integration against a measure that is even in the coordinate."""
    return sp.expand((integrand + integrand.subs(coordinate, -coordinate)) / 2)


def compute_sphere_area(dimension: sp.Expr) -> sp.Expr:
    """Return the area of the unit sphere in R^dimension: the Gaussian integral, taken two ways."""
    return 2 * sp.pi ** (dimension / 2) / sp.gamma(dimension / 2)


def compute_chi_square_moment(order: int, dimension: sp.Expr) -> sp.Expr:
    """Return the mean of ‖x‖**(2 * order) for a standard normal x in R^dimension."""
    return sp.prod(dimension + 2 * step for step in range(order))


def derive_log_density_gradient(offset: sp.Symbol, decay: sp.Expr) -> sp.Expr:
    """Return one coordinate of the gradient of log g(‖x‖²), given ``decay`` = -2 g'/g."""
    gradient = sp.log(Generator(offset**2 + sp.Dummy())).diff(offset)
    return gradient.replace(GeneratorSlope, lambda square: -decay * Generator(square) / 2)


def integrate_radially(generator: sp.Expr, dimension: sp.Expr) -> sp.Expr:
    """Return the integral of r**(dimension/2 - 1) g(r), by Euler's integrals where they apply."""
    a, b = (sp.Wild(name, exclude=[r]) for name in "ab")
    total, half = sp.S.Zero, dimension / 2
    for term in sp.Add.make_args(generator):
        constant, shape = term.as_independent(r, as_Add=False)
        if (match := shape.match(sp.exp(-a * r**b))) and len(match) == 2:
            power = half / match[b]
            total += constant * sp.gamma(power) / (match[b] * match[a] ** power)
        elif shape.is_Pow and (match := shape.base.match(1 + a * r)) and not shape.exp.has(r):
            euler = sp.gamma(half) * sp.gamma(sp.expand(-shape.exp - half)) / sp.gamma(-shape.exp)
            total += constant * euler / match[a] ** half
        else:
            return sp.Integral(r ** (half - 1) * generator, (r, 0, sp.oo))
    return total


def derive_normalizing_constant(generator: sp.Expr, dimension: sp.Expr = p) -> sp.Expr:
    """Return K, such that K g(‖x‖²) is a density."""
    integral = sp.Dummy()
    (solution,) = sp.solve(K * compute_sphere_area(dimension) * integral / 2 - 1, K)
    radial = integrate_radially(generator.subs(forms.p, dimension), dimension)
    return sp.powsimp(sp.factor_terms(solution.subs(integral, radial)))
