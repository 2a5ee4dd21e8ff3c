"""Moments of the standard normal by recurrence; ``sympy.integrate`` gives NaN at the cut-off 0."""

from functools import lru_cache

import sympy as sp

from twomeans_derive.notation import NotationFunction, define_symbol, mu

# φ and Φ at a group's distance from the midpoint. E does not cancel as that distance tends to 0.
midpoint_density = define_symbol("midpoint_density", "φ(μ)", positive=True)
central_mass = define_symbol(
    "central_mass", "E", "2Φ(μ) − 1, the standard normal mass between −μ and μ", positive=True
)


class NormalDensity(NotationFunction):
    """φ, kept folded."""

    template = "φ({})"

    @classmethod
    def eval(cls, point: sp.Expr) -> sp.Expr | None:
        return cls(-point) if point.could_extract_minus_sign() else None


class NormalDistribution(NotationFunction):
    """Φ, kept folded."""

    template, partials = "Φ({})", (NormalDensity,)

    @classmethod
    def eval(cls, point: sp.Expr) -> sp.Expr | None:
        if point.is_zero:
            return sp.S.Half
        return 1 - cls(-point) if point.could_extract_minus_sign() else None


MIDPOINT_NAMES = {
    NormalDensity(mu): midpoint_density,
    NormalDistribution(mu): (1 + central_mass) / 2,
}


def compute_density(point: sp.Expr) -> sp.Expr:
    """Return φ in elementary functions."""
    return sp.exp(-(point**2) / 2) / sp.sqrt(2 * sp.pi)


def compute_upper_tail(point: sp.Expr) -> sp.Expr:
    """Return 1 - Φ, in the form that keeps its digits far out."""
    return sp.erfc(point / sp.sqrt(2)) / 2


MIDPOINT_VALUES = {midpoint_density: compute_density(mu), central_mass: sp.erf(mu / sp.sqrt(2))}


def unfold_functions(expression: sp.Expr) -> sp.Expr:
    """Return ``expression`` with φ, Φ and E written in SymPy's own functions."""
    values = {call: compute_density(*call.args) for call in expression.atoms(NormalDensity)} | {
        call: 1 - compute_upper_tail(*call.args) for call in expression.atoms(NormalDistribution)
    }
    return expression.xreplace(values | MIDPOINT_VALUES)


def integrate_below(
    polynomial: sp.Expr, variable: sp.Symbol, edge: sp.Expr, mass: sp.Expr, density: sp.Expr
) -> sp.Expr:
    """Return the integral of a polynomial times φ up to ``edge``, given Φ and φ there.

    Integration by parts gives m(n) = (n - 1) m(n - 2) - edge**(n - 1) φ(edge).
    """
    coefficients = sp.Poly(polynomial, variable).all_coeffs()[::-1]
    moments = [mass, -density]
    for n in range(2, len(coefficients)):
        moments.append((n - 1) * moments[n - 2] - edge ** (n - 1) * density)
    return sp.expand(sp.Add(*(c * m for c, m in zip(coefficients, moments, strict=False))))


def compute_expectation(polynomial: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """Return the mean of a polynomial in a standard normal variable."""
    return integrate_below(polynomial, variable, sp.S.Zero, sp.S.One, sp.S.Zero)


@lru_cache(maxsize=1024)
def integrate_between(
    polynomial: sp.Expr, variable: sp.Symbol, lower: sp.Expr, upper: sp.Expr
) -> sp.Expr:
    """Return the integral of a polynomial times φ over an interval, with φ and Φ folded."""

    def integrate_to(edge: sp.Expr) -> sp.Expr:
        if edge.is_infinite:
            return compute_expectation(polynomial, variable) if edge > 0 else sp.S.Zero
        # Placeholders keep the expansion out of the edge, and out of the functions' arguments.
        values = {sp.Dummy(): v for v in (edge, NormalDistribution(edge), NormalDensity(edge))}
        return integrate_below(polynomial, variable, *values).xreplace(values)

    return (integrate_to(upper) - integrate_to(lower)).xreplace(MIDPOINT_NAMES)
