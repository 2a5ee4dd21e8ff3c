"""A-Loss under the balanced normal mixture at σ = 1, for each method that has a closed form."""

from functools import cache

import sympy as sp

from twomeans_derive.calculus import gaussian
from twomeans_derive.calculus.mixture import SphericalMixture
from twomeans_derive.estimators import get_definitions
from twomeans_derive.estimators.kmeans import define_kmeans
from twomeans_derive.notation import define_symbol, mu, tau, u
from twomeans_derive.population import Population

TWO_MEANS = "2-means"
SAMPLINGS = {"mixture": 0, "fixed": 1}
overlap = define_symbol(
    "overlap", "J", "the overlap of two normal groups, an integral between 0 and 1", positive=True
)
OVERLAP_INTEGRAND = gaussian.compute_density(u) / sp.cosh(mu * u)
OVERLAP = sp.Integral(OVERLAP_INTEGRAND, (u, -sp.oo, sp.oo))


@cache
def get_population(method: str) -> Population:
    """Return a method under the balanced normal mixture."""
    definition = define_kmeans() if method == TWO_MEANS else get_definitions()[method]
    return Population(definition, SphericalMixture(scale=sp.S.One))


def write_integrals(expression: sp.Expr, population: Population) -> sp.Expr:
    """Return ``expression`` without placeholders, and with each multiple of J by that name."""

    def name_overlap(integral: sp.Integral) -> sp.Expr:
        ratio = integral.function / OVERLAP_INTEGRAND
        return (
            ratio * overlap if ratio.is_number and integral.limits == OVERLAP.limits else integral
        )

    written = expression.xreplace(population.abbreviations)
    return written.xreplace({item: name_overlap(item) for item in written.atoms(sp.Integral)})


@cache
def derive_loss(method: str) -> sp.Expr | None:
    """Return A-Loss in μ, p, φ(μ), E, τ, J and ``fixed``; None if it needs anything else."""
    population = get_population(method)
    if population.equations or not population.is_optimal:
        return None
    loss = write_integrals(population.derive_asymptotic_loss(), population)
    if loss.has(sp.Integral, sp.Function):
        return None
    return sp.factor_terms(loss) if population.closed_forms else sp.factor(loss)


def get_center() -> sp.Expr:
    """Return τ of 2-means."""
    return sp.expand(get_population(TWO_MEANS).closed_forms[tau])


def expand_definitions(expression: sp.Expr) -> sp.Expr:
    """Return a loss in elementary functions of μ, apart from J."""
    return gaussian.unfold_functions(expression.subs(tau, get_center()))
