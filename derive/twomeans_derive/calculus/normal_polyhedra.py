"""Moments of a standard normal group over a polyhedron, reduced to its facets by Gauss's theorem.

A facet's frame has u along the outward normal and y along the facet.
"""

import sympy as sp

from twomeans_derive.calculus import gaussian
from twomeans_derive.calculus.boundary import Face, Region, build_divergence_identity
from twomeans_derive.calculus.integrals import (
    SURFACE_MEASURE,
    RegionIntegral,
    define_region,
    expand_integrals,
    name_integrals,
)
from twomeans_derive.notation import POINT, TABLE, define_symbol, u, y

CELL = define_region("voronoi_cell", "Cᵢ")
FACET = define_region("voronoi_facet", "Hᵢⱼ", "the facet between Cᵢ and Cⱼ", SURFACE_MEASURE)
TABLE.add_entry("m₀, m₁, m₂", "the integrals of 1, y and y² over a facet, against f dS")
MOMENTS = [define_symbol(f"moment_{order}", f"m{low}") for order, low in enumerate("₀₁₂")]

facet_distance = define_symbol(
    "facet_distance", "d_mean", "the distance from a group's mean to a facet's hyperplane"
)
group_position = define_symbol("group_position", "y_mean", "the coordinate y of a group's mean")
facet_start = define_symbol("facet_start", "y_lo", "the lowest y on a facet")
facet_end = define_symbol("facet_end", "y_hi", "the highest y on a facet")
_low = define_symbol("low", "η_lo", "y_lo − y_mean")
_high = define_symbol("high", "η_hi", "y_hi − y_mean")
_interval_mass = define_symbol("interval_mass", "(Φ(η_hi) − Φ(η_lo))")
_DENSITY_AT = {
    point: define_symbol(f"density_at_{point}", f"φ({text})")
    for point, text in ((facet_distance, "d_mean"), (_low, "η_lo"), (_high, "η_hi"))
}

depth = define_symbol(
    "depth",
    "x∥",
    "the coordinate of x from a group's mean, in a direction that makes it positive on the cell",
)
lateral = define_symbol(
    "lateral", "x⊥", "the coordinate at right angles to x∥, in the plane of the means"
)
alignment = define_symbol(
    "alignment", "n∥", "the component of the outward unit normal in the direction of x∥"
)

cell_mass = define_symbol("cell_mass", "Pᵢ", "the mass of Cᵢ")
mean_offset = define_symbol(
    "mean_offset", "o_a", "a group's mean less Tᵢ, in the coordinate that the subscript names"
)
first_moment = define_symbol("first_moment", "X_b")
TABLE.add_entry(
    "X_a, X_b, X_ab",
    "the integral over Cᵢ of one coordinate of x − Tᵢ, or of the product of two; each letter of "
    "the subscript names a coordinate",
)
outflow = define_symbol(
    "outflow",
    "Y_a",
    "the integral over ∂Cᵢ of the named coordinate of the outward unit normal, against f dS",
)
moment_outflow = define_symbol(
    "moment_outflow",
    "Y_ab",
    "like Y_a, with the second named coordinate of x − Tᵢ under the integral",
)
same_axis = define_symbol(
    "same_axis", "δ_ab", "1 if the two named coordinates are the same one, else 0"
)


def derive_facet_moments() -> dict[sp.Symbol, sp.Expr]:
    """Return the facet's moments under one group, as differences of half-line moments."""

    def derive_moment(order: int) -> sp.Expr:
        power = (group_position + y) ** order
        upper = gaussian.integrate_below(power, y, _high, _interval_mass, _DENSITY_AT[_high])
        lower = gaussian.integrate_below(power, y, _low, sp.S.Zero, _DENSITY_AT[_low])
        difference = sp.collect(upper - lower, [_interval_mass, *_DENSITY_AT.values()])
        return _DENSITY_AT[facet_distance] * difference

    return {name: derive_moment(order) for order, name in enumerate(MOMENTS)}


def get_facet_definitions() -> dict[sp.Symbol, sp.Expr]:
    """Return the named parts of the facet's moments, in the order of their evaluation."""
    # The difference of the two smaller tails keeps its digits far from the group.
    side = sp.Symbol("side")
    return {
        _low: facet_start - group_position,
        _high: facet_end - group_position,
        side: sp.Piecewise((1, _low + _high > 0), (-1, True)),
        _interval_mass: side
        * (gaussian.compute_upper_tail(side * _low) - gaussian.compute_upper_tail(side * _high)),
    } | {name: gaussian.compute_density(point) for point, name in _DENSITY_AT.items()}


def derive_mass_flux() -> sp.Expr:
    """Return the outflow of the field along the depth whose divergence is the density."""
    density = gaussian.compute_density(depth) * gaussian.compute_density(lateral)
    shape = gaussian.compute_upper_tail(depth)
    return alignment * shape * sp.simplify(density / shape.diff(depth))


def _integrate_by_parts(factor: sp.Expr) -> sp.Expr:
    """Return the integral of u times ``factor``, with the origin of u at the centre."""
    log_density_slope = sp.expand(sp.log(gaussian.compute_density(u - mean_offset)).diff(u))
    cell = Region(CELL, (Face(FACET, u - facet_distance),))
    zero = build_divergence_identity(
        factor, cell, [sp.S.One, sp.S.Zero, sp.S.Zero], log_density_slope
    )
    return expand_integrals(
        RegionIntegral(CELL, u * factor) - zero / log_density_slope.diff(u), POINT
    )


def derive_first_moment() -> sp.Expr:
    """Return the integral over the cell of one coordinate of x - T."""
    names = {RegionIntegral(CELL, 1): cell_mass, RegionIntegral(FACET, 1): outflow}
    return name_integrals(_integrate_by_parts(sp.S.One), names)


def derive_second_moment() -> sp.Expr:
    """Return the integral of a product of two coordinates, which may be the same one."""
    factor = same_axis * u + (1 - same_axis) * y
    equations = [
        name - expand_integrals(RegionIntegral(domain, factor), POINT)
        for name, domain in ((first_moment, CELL), (moment_outflow, FACET))
    ]
    (known,) = sp.solve(equations, [RegionIntegral(CELL, y), RegionIntegral(FACET, y)], dict=True)
    moment = sp.cancel(_integrate_by_parts(factor).subs(known))
    return name_integrals(moment, {RegionIntegral(CELL, 1): cell_mass})
