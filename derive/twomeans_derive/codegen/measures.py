"""The generated modules that belong to a measure or to the error rate, and to no method."""

import sympy as sp

from twomeans_derive import asymptotics
from twomeans_derive.calculus import gaussian
from twomeans_derive.calculus import normal_polyhedra as polyhedra
from twomeans_derive.calculus.spherical import derive_log_density_gradient
from twomeans_derive.codegen.description import Function, Module, Vector
from twomeans_derive.notation import delta, half_gap, mu, u, weight
from twomeans_derive.propositions import cells, matrix


def describe_error_rate() -> Module:
    """Return the coefficients of the error rate's first two derivatives."""
    first, second = (
        sp.cancel(asymptotics.derive_error_rate_derivative(n) / asymptotics.boundary_speed**n)
        for n in (1, 2)
    )
    return Module(
        "How the error rate (5) changes as a boundary moves from the own group's side towards the "
        "other's.\n\nDensities are weighted by the priors. Both functions are linear, so they "
        "apply to integrals over the boundary as well.",
        [
            Function(
                "compute_first_order",
                "The first derivative, per unit of speed: Proposition 2.",
                first,
                (asymptotics.own_density, asymptotics.other_density),
            ),
            Function(
                "compute_second_order",
                "The second derivative of an optimal rule, per squared unit of speed, from the "
                "densities' slopes along the normal: Proposition 3.",
                second,
                (asymptotics.own_slope, asymptotics.other_slope),
            ),
        ],
    )


def describe_spherical() -> Module:
    """Return what follows from the spherical symmetry of the groups."""
    offset, decay = sp.symbols("offset decay", real=True)
    interior = [
        cells.get_integral_name("transverse_interior", i, j) for i in (1, 2) for j in (1, 2)
    ]
    entries = sp.symbols("interior_(1:3)(1:3)", real=True)
    signed = {integral: -entry for integral, entry in zip(interior, entries, strict=True)}
    return Module(
        "Groups with the density K g(‖x - μ‖²).",
        [
            Function(
                "compute_log_density_gradient",
                "One coordinate of the gradient, from that of x - μ and the family's decay.",
                derive_log_density_gradient(offset, decay),
                (offset, decay),
            ),
            Function(
                "compute_transverse_determinant",
                "The determinant of the block of M across the axis, for two centres and two "
                "groups, in a form that does not cancel as delta tends to 0.\n\ninterior holds the "
                "interior terms by cluster and then by group.",
                matrix.derive_transverse_determinant(True).xreplace(signed),
                (Vector("interior", entries), delta, half_gap),
            ),
        ],
    )


def describe_gaussian() -> Module:
    """Return the integrals of a standard normal group over half-spaces and polyhedra."""
    point = sp.Symbol("point", real=True)
    flux = polyhedra.derive_mass_flux()
    odds = (
        weight[1]
        * gaussian.compute_density(u + mu)
        / (weight[2] * gaussian.compute_density(u - mu))
    )
    return Module(
        "Integrals under a standard normal group, in closed form.",
        [
            Function("compute_density", "φ.", gaussian.compute_density(point), (point,)),
            Function("compute_tail", "1 - Φ.", gaussian.compute_upper_tail(point), (point,)),
            Function(
                "compute_bayes_cutoff",
                "Where the weighted densities of groups at -half_delta and half_delta are equal.",
                sp.solve(sp.expand(sp.expand_log(sp.log(odds), force=True)), u)[0],
                (mu, weight[1], weight[2]),
            ),
            Function(
                "compute_facet_moments",
                "The integrals of 1, y and y² over a facet that runs from y = facet_start to "
                "facet_end. The mean is facet_distance short of it, at y = group_position.",
                polyhedra.derive_facet_moments(),
                (
                    polyhedra.facet_distance,
                    polyhedra.group_position,
                    polyhedra.facet_start,
                    polyhedra.facet_end,
                ),
                polyhedra.get_facet_definitions(),
            ),
            Function(
                "compute_mass_flux",
                "Its integral over a cell's facets is the cell's mass. Seen from the mean, a point "
                "has a depth along a direction e in which the cell lies, and a lateral coordinate; "
                "alignment is the product of e and the facet's normal.",
                flux,
                (polyhedra.alignment, polyhedra.depth, polyhedra.lateral),
            ),
            Function(
                "compute_first_moment",
                "The integral of coordinate a of x - T over a cell. outflow sums coordinate a of "
                "each facet's normal times the facet's mass.",
                polyhedra.derive_first_moment(),
                (polyhedra.mean_offset, polyhedra.cell_mass, polyhedra.outflow),
            ),
            Function(
                "compute_second_moment",
                "The integral of the product of coordinates a and b. first_moment is that of b, "
                "and moment_outflow sums coordinate a of each normal times the facet's integral "
                "of b.",
                polyhedra.derive_second_moment(),
                (
                    polyhedra.mean_offset,
                    polyhedra.cell_mass,
                    polyhedra.first_moment,
                    polyhedra.moment_outflow,
                    polyhedra.same_axis,
                ),
            ),
        ],
    )
