"""Integrals that carry their region.

SymPy differentiates a Piecewise integrand branch by branch and loses the surface term, so a
region never goes into an integrand here.
"""

from collections.abc import Callable, Collection, Mapping
from functools import lru_cache

import sympy as sp

from twomeans_derive.notation import TABLE, define_symbol

SURFACE_MEASURE = "f dS"


def define_region(name: str, text: str, meaning: str = "", measure: str = "dF") -> sp.Symbol:
    """Return the symbol of a domain of integration."""
    symbol = define_symbol(name, text, meaning, positive=True)
    TABLE.measures[symbol] = measure
    return symbol


class RegionIntegral(sp.Expr):  # type: ignore[misc]
    """``RegionIntegral(region, integrand)``, with respect to the region's measure."""

    is_commutative = True

    def __new__(cls, region: sp.Symbol, integrand: sp.Expr | int) -> sp.Expr:
        return sp.S.Zero if integrand == 0 else super().__new__(cls, region, sp.S(integrand))


def replace_integrals(
    expression: sp.Expr, evaluate: Callable[[sp.Symbol, sp.Expr], sp.Expr]
) -> sp.Expr:
    """Return ``expression`` with ``evaluate(region, integrand)`` in the place of each integral.

    SymPy's ``replace`` would visit a result again where it is all that remains of a sum.
    """
    integrals = sp.S(expression).atoms(RegionIntegral)
    return sp.S(expression).xreplace({item: sp.S(evaluate(*item.args)) for item in integrals})


def map_integrands(
    expression: sp.Expr, transform: Callable[[sp.Symbol, sp.Expr], sp.Expr]
) -> sp.Expr:
    """Return ``expression`` with ``transform(region, integrand)`` as each integrand."""
    return replace_integrals(
        expression, lambda region, body: RegionIntegral(region, transform(region, body))
    )


def expand_integrals(expression: sp.Expr, variables: Collection[sp.Symbol]) -> sp.Expr:
    """Split each integral into monomials in ``variables``, and take their constants out."""

    def expand_integral(region: sp.Symbol, integrand: sp.Expr) -> sp.Expr:
        terms = sp.Add.make_args(sp.expand(integrand))
        parts = (term.as_independent(*variables, as_Add=False) for term in terms)
        return sp.Add(*(constant * RegionIntegral(region, rest) for constant, rest in parts))

    return replace_integrals(expression, expand_integral)


def extract_signs(expression: sp.Expr) -> sp.Expr:
    """Return ``expression`` with the minus sign of each integrand in front of its integral."""

    def extract_sign(region: sp.Symbol, integrand: sp.Expr) -> sp.Expr:
        sign = -1 if integrand.as_coeff_Mul()[0].is_negative else 1
        return sign * RegionIntegral(region, sign * integrand)

    return replace_integrals(expression, extract_sign)


def name_integrals(expression: sp.Expr, names: Mapping[sp.Expr, sp.Expr]) -> sp.Expr:
    """Replace every integral by its name. One without a name is a gap in the derivation."""
    named = sp.expand(expression, deep=False).xreplace(names)
    if unnamed := named.atoms(RegionIntegral):
        raise ValueError(f"names lacks the integrals {sorted(map(str, unnamed))}")
    return named


@lru_cache(maxsize=1024)
def build_integral(integrand: sp.Expr, *limits: tuple[sp.Expr, sp.Expr, sp.Expr]) -> sp.Expr:
    """Return an ordinary integral with its constant factor outside, and a canonical sign inside."""
    # ``signsimp`` alone leaves both (a - b)² and (b - a)² where they occur together.
    normalized = sp.factor_terms(sp.signsimp(integrand)).replace(
        lambda node: node.is_Pow and node.exp.is_even and node.base.could_extract_minus_sign(),
        lambda power: (-power.base) ** power.exp,
    )
    constant, rest = normalized.as_independent(*(limit[0] for limit in limits), as_Add=False)
    return constant * sp.Integral(rest, *limits) if constant != 0 else sp.S.Zero
