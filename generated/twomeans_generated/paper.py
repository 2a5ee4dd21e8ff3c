# Written by `twomeans generate` from the derivations. Do not edit.
"""Ruwet and Haesbroeck, 'Classification performance resulting from a 2-means', for 2-means under
normal groups.

The groups are at -delta/2 and delta/2 on the first axis, have the covariance sigma**2 I in p
dimensions, and equal weights unless pi1 is an argument. x has the shape (..., p). half_delta
is delta/(2 sigma). INDEX maps the paper's equation numbers and names to the functions.
"""

from collections.abc import Sequence
from typing import Any

from numpy import diag, divide, exp, expand_dims, kron, pi, reshape, shape, sqrt, where
from scipy.special import erf, erfc

# A float, a multiple-precision number, or an array of either.
type Real = Any


def compute_center(delta: Real, sigma: Real, p: Real) -> Real:
    """tau of equation (6): the centres are at -tau and tau on the first axis."""
    half_delta = delta/(2*sigma)
    midpoint_density = (sqrt(2)/(2*sqrt(pi)))*exp(-half_delta**2/2)
    central_mass = erf((sqrt(2)/2)*half_delta)
    tau = 2*midpoint_density*sigma + central_mass*half_delta*sigma
    return tau


def compute_error_rate(delta: Real, sigma: Real, p: Real) -> Real:
    """Proposition 1: the error rate (5), which is that of the Bayes rule."""
    half_delta = delta/(2*sigma)
    return erfc((sqrt(2)/2)*half_delta)/2


def compute_matrix(delta: Real, sigma: Real, p: Real) -> Real:
    """M of section 4.2, of shape (2p, 2p), ordered T1 then T2. delta and sigma are numbers."""
    half_delta = delta/(2*sigma)
    midpoint_density = (sqrt(2)/(2*sqrt(pi)))*exp(-half_delta**2/2)
    central_mass = erf((sqrt(2)/2)*half_delta)
    product_1 = central_mass*half_delta*sigma
    tau = product_1 + 2*midpoint_density*sigma
    product_2 = (midpoint_density*tau - sigma)/sigma
    product_3 = midpoint_density*tau/sigma
    product_4 = -(product_1 + tau)/(2*tau)
    product_5 = -midpoint_density*sigma/tau
    return (
        kron([[product_2, product_3], [product_3, product_2]], diag([1] + [0]*(p - 1)))
        + kron([[product_4, product_5], [product_5, product_4]], diag([0] + [1]*(p - 1)))
    )


def compute_intercept_influence(x: Real, delta: Real, sigma: Real, p: Real) -> Real:
    """IF(x; b) of Proposition 2."""
    points = reshape(x, (*shape(x)[:-1], p))
    half_delta = delta/(2*sigma)
    x1 = points[..., 0]
    midpoint_density = (sqrt(2)/(2*sqrt(pi)))*exp(-half_delta**2/2)
    central_mass = erf((sqrt(2)/2)*half_delta)
    side = where(x1 < 0, -1, 1)
    tau = 2*midpoint_density*sigma + central_mass*half_delta*sigma
    return -2*sigma*tau*(x1 - side*tau)/(2*midpoint_density*tau - sigma)


def compute_direction_influence(x: Real, delta: Real, sigma: Real, p: Real) -> Real:
    """IF(x; A2) of Proposition 2, of shape (..., p - 1)."""
    points = reshape(x, (*shape(x)[:-1], p))
    half_delta = delta/(2*sigma)
    x1 = points[..., 0]
    midpoint_density = (sqrt(2)/(2*sqrt(pi)))*exp(-half_delta**2/2)
    central_mass = erf((sqrt(2)/2)*half_delta)
    side = where(x1 < 0, -1, 1)
    tau = 2*midpoint_density*sigma + central_mass*half_delta*sigma
    return expand_dims(-2*side*tau/(central_mass*half_delta*sigma), -1)*points[..., 1:]


def compute_influence2(x: Real, delta: Real, sigma: Real, p: Real) -> Real:
    """Proposition 3, equation (10): IF2(x; ER)."""
    points = reshape(x, (*shape(x)[:-1], p))
    half_delta = delta/(2*sigma)
    x1 = points[..., 0]
    transverse_square = (points[..., 1:]**2).sum(axis=-1)
    midpoint_density = (sqrt(2)/(2*sqrt(pi)))*exp(-half_delta**2/2)
    central_mass = erf((sqrt(2)/2)*half_delta)
    side = where(x1 < 0, -1, 1)
    tau = 2*midpoint_density*sigma + central_mass*half_delta*sigma
    return midpoint_density*(half_delta*(x1 - side*tau)**2/(2*midpoint_density*tau - sigma)**2 + transverse_square/(central_mass**2*half_delta*sigma**2))


def compute_conditions(
    centers: Sequence[Real],
    delta: Real,
    sigma: Real,
    pi1: Real,
) -> tuple[Real, ...]:
    """Conditions (3) along the axis, for any weight pi1 of the first group. Both are 0 at the
    centres (t1, t2).
    """
    center_1, center_2 = centers
    product_1 = 1/(2*sigma)
    product_4 = (sqrt(2)/sqrt(pi))*sigma
    half_delta = delta*product_1
    sum_1 = center_1*product_1 + center_2*product_1
    product_2 = 2*half_delta*sigma
    erfc_1 = erfc((sqrt(2)/2)*(half_delta + sum_1))
    product_5 = product_4*exp(-(half_delta + sum_1)**2/2)
    sum_2 = 1 - erfc((sqrt(2)/2)*(sum_1 - half_delta))/2
    product_3 = erfc_1*half_delta*sigma
    sum_3 = product_4*exp(-(sum_1 - half_delta)**2/2) - product_2*sum_2
    return (
        pi1*(product_3 + center_1*erfc_1 - 2*center_1 - product_2 - product_5) + (1 - pi1)*(-sum_3 - 2*center_1*sum_2),
        pi1*(product_5 - product_3 - center_2*erfc_1) + (1 - pi1)*(product_2 + sum_3 + 2*center_2*sum_2 - 2*center_2),
    )


def compute_influence(
    x: Real,
    delta: Real,
    sigma: Real,
    p: Real,
    pi1: Real,
    centers: Sequence[Real],
) -> Real:
    """Proposition 2, equation (7): IF(x; ER), for any weight pi1 of the first group.

    The centres (t1, t2) have no closed form; they are the root of compute_conditions. At pi1
    = 1/2 they are -tau and tau, and the result is 0.
    """
    center_1, center_2 = centers
    points = reshape(x, (*shape(x)[:-1], p))
    product_1 = 1/(2*sigma)
    x1 = points[..., 0]
    half_delta = delta*product_1
    sum_1 = center_1*product_1 + center_2*product_1
    side = where(x1 < (center_1 + center_2)/2, -1, 1)
    product_6 = -2*x1
    product_2 = (sqrt(2)/(2*sqrt(pi)))*pi1*exp(-(half_delta + sum_1)**2/2)
    product_3 = (sqrt(2)/(2*sqrt(pi)))*exp(-(sum_1 - half_delta)**2/2)
    product_4 = 4*sigma*(1 - erfc((sqrt(2)/2)*(sum_1 - half_delta))/2)
    product_5 = 4*pi1*sigma*(1 - erfc((sqrt(2)/2)*(half_delta + sum_1))/2)
    integral_1 = product_2 + pi1*product_3 - product_3
    integral_3 = product_2 + product_3 - pi1*product_3
    sum_2 = center_1*product_2 + center_1*product_3 + center_2*pi1*product_3 - center_2*product_2 - center_2*product_3 - center_1*pi1*product_3
    sum_3 = center_2*integral_3 - center_1*integral_3
    integral_2 = product_4 + product_5 + sum_2 - pi1*product_4
    integral_4 = 4*sigma + sum_2 + pi1*product_4 - product_4 - product_5
    return -integral_1*(sigma*(-2*center_2 - product_6)*(integral_2 + sum_3)*(divide(1, 2) + side/2)/(integral_2*integral_4 + 2*center_1*center_2*integral_3**2 - center_1**2*integral_3**2 - center_2**2*integral_3**2) - sigma*(divide(1, 2) - side/2)*(-2*center_1 - product_6)*(-integral_4 - sum_3)/(integral_2*integral_4 + 2*center_1*center_2*integral_3**2 - center_1**2*integral_3**2 - center_2**2*integral_3**2))/sigma


def compute_a_loss(delta: Real, sigma: Real, p: Real) -> Real:
    """A-Loss for random group sizes.

    Proposition 4 states it at p = 2, in terms of the centres' covariance. Here that
    covariance is evaluated, and the term across the axis is extended to any p. tau is in
    units of sigma.
    """
    half_delta = delta/(2*sigma)
    transverse_count = p - 1
    root_tail = exp(-half_delta**2/4)
    central_mass = erf((sqrt(2)/2)*half_delta)
    midpoint_density = (sqrt(2)/(2*sqrt(pi)))*root_tail**2
    tau = 2*midpoint_density + central_mass*half_delta
    center_excess = 2*midpoint_density + half_delta*(central_mass - 1)
    cluster_variance = 1 + center_excess*(-center_excess - 2*half_delta)
    scaled_result = (sqrt(2)/(4*sqrt(pi)))*root_tail*(transverse_count/(central_mass**2*half_delta) + cluster_variance*half_delta/(1 - 2*midpoint_density*tau)**2)
    return root_tail*scaled_result


INDEX = {
    '(6)': compute_center,
    '(5)': compute_error_rate,
    'Proposition 1': compute_error_rate,
    'M': compute_matrix,
    'IF(b)': compute_intercept_influence,
    'IF(A2)': compute_direction_influence,
    '(10)': compute_influence2,
    'Proposition 3': compute_influence2,
    '(3)': compute_conditions,
    '(7)': compute_influence,
    'Proposition 2': compute_influence,
    'Proposition 4': compute_a_loss,
}
