"""ARCE under balanced normal groups as a power series with ball coefficients."""

import math
from collections.abc import Callable
from functools import partial

import flint
from flint import acb, acb_series, arb, arb_series

from twomeans_generated import curves
from twomeans_numeric.certification.balls import SINGULARITY_ERRORS, bind_to_balls
from twomeans_numeric.models import get_curve_name


def bound_overlap_tail(half_delta: arb, start: arb, order: int) -> arb:
    """Bound the integral over |u| > ``start`` of a Taylor coefficient in μ of φ(u)/cosh(μu).

    |cosh(x + iy)| ≥ cos(y) cosh(x), so on the unit circle about μu, |1/cosh| is below both 2 and
    11 exp(-μ|u|). By Cauchy's estimate the coefficient is at most φ(u) |u|**order times either.
    Both integrals are incomplete gamma functions. The bound holds for every μ in ``half_delta``.
    """
    shape, mu = arb(order + 1) / 2, half_delta.lower()
    bound = arb(2) ** shape * (start * start / 2).gamma_upper(shape)
    if mu > 0:
        bound = bound.min(11 * (mu * start).gamma_upper(order + 1) / mu ** (order + 1))
    return (2 * bound / (2 * arb.pi()).sqrt()).upper()


def enclose_overlap(half_delta: arb, term_count: int) -> arb_series:
    """Return the Taylor series of the overlap integral, at every point of ``half_delta``."""
    integrand, middle = bind_to_balls(curves).compute_overlap_integrand, half_delta.mid()
    # A wide ball gains nothing from a tight tolerance.
    bits = min(flint.ctx.prec, max(half_delta.rel_accuracy_bits(), 0) + 4)
    tolerance, depth = arb(2) ** -bits / (1 + middle), math.log(2) * bits + 2 * term_count
    end = arb(math.sqrt(2 * depth)).min(depth / middle).mid()

    def evaluate_coefficient(order: int, u: acb, _: bool) -> acb:
        # The integrand is meromorphic, so a finite result implies that it is analytic on u.
        try:
            if order == 0:
                return acb(integrand(u, middle))
            return acb(integrand(acb_series([u]), acb_series([middle, 1], prec=order + 1))[order])
        except SINGULARITY_ERRORS:
            return acb(arb.nan())

    coefficients = []
    for order in range(term_count):
        function = partial(evaluate_coefficient, order)
        half = acb.integral(function, 0, end, rel_tol=tolerance, abs_tol=tolerance).real
        # The integrand is even in u. The next coefficient bounds the change from the midpoint.
        change = (order + 1) * half_delta.rad() * bound_overlap_tail(half_delta, arb(0), order + 1)
        error = bound_overlap_tail(middle, end, order) + change
        coefficients.append(2 * half + arb(0, 1) * error)
    return arb_series(coefficients, prec=term_count)


def expand_arce(versus: str, sampling: str, p: int, half_delta: arb_series) -> arb_series:
    """Return the generated ARCE on the series of the variable Δ/(2σ) itself."""
    name = get_curve_name(versus, True, sampling)
    function: Callable[..., arb_series] = getattr(bind_to_balls(curves), name)
    if versus not in curves.OVERLAP_METHODS:
        return function(half_delta, arb(p))
    overlap = enclose_overlap(half_delta[0], half_delta.prec)
    return function(half_delta, arb(p), overlap, 1 - overlap)
