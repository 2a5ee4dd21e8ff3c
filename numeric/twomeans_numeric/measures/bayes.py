"""The Bayes error of two spherical groups. With unequal weights its boundary need not be flat."""

import numpy as np

from twomeans_numeric.core.quadrature import (
    Points,
    RadialInterval,
    build_radial_panels,
    integrate_panels,
)
from twomeans_numeric.core.roots import find_bracketed_root, find_sign_changes
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.measures.spherical_group import SphericalGroup


def compute_dominated_fraction(group: SphericalGroup, delta: Number, log_odds: Number) -> Number:
    """Return the fraction of a group where the other, with ``log_odds`` against it, is denser.

    As g does not increase, that is a cap of each sphere about the group's mean.
    """
    precision, fn, log_g = group.precision, group.precision.fn, group.code.compute_log_generator

    def compute_log_ratio(radius: Array, other_square: Array) -> Array:
        return np.asarray(log_g(other_square) - log_g(radius**2) - log_odds)

    def compute_integrand(points: Points) -> list[Array]:
        radius = points.position
        least_square, square_range = (radius - delta) ** 2, 4 * radius * delta
        is_covered = compute_log_ratio(radius, least_square + square_range) > 0
        is_cut = (compute_log_ratio(radius, least_square) > 0) & ~is_covered
        angle = precision.to_array(is_covered * 1) * precision.pi
        if group.p > 1 and is_cut.any():
            radii, lows, ranges = radius[is_cut], least_square[is_cut], square_range[is_cut]

            def evaluate_on_sphere(haversine: Array) -> tuple[Array, Array]:
                square = lows + ranges * haversine
                slope = -group.code.compute_decay(square) * ranges / 2
                return compute_log_ratio(radii, square), slope

            haversine = find_bracketed_root(precision, evaluate_on_sphere, radii * 0 + 0.5, 1, 1)
            angle[is_cut] = 2 * fn.arctan(fn.sqrt(haversine / (1 - haversine + precision.tiny)))
        elif group.p == 1:
            angle[is_cut] = precision.pi / 2
        density = fn.exp(group.compute_log_density(radius))
        return [density * group.compute_cap_fraction(angle) * points.jacobian]

    # A cap opens or closes where the boundary crosses the axis.
    steps = precision.to_array(np.geomspace(1e-6, 1e9, 600) * group.profile.spread)
    grid = np.unique(np.concatenate([steps, delta + steps, delta - steps[steps < delta]]))
    poles = (
        lambda radius: compute_log_ratio(radius, (radius - delta) ** 2),
        lambda radius: compute_log_ratio(radius, (radius + delta) ** 2),
    )
    crossings = [x for pole in poles for x in find_sign_changes(pole, grid, 4 * precision.digits)]
    interval = RadialInterval(
        [*group.breakpoints, *group.kinks, delta, *crossings],
        singularities=[0, *(crossings if group.p > 1 else [])],
    )
    panels = build_radial_panels(precision, [interval])
    return integrate_panels(precision, compute_integrand, panels)[0, 0]
