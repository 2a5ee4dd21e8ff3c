# Written by `twomeans generate` from the derivations. Do not edit.
"""The estimating equations of the spherical Gaussian mixture.

The parameters are the first group's weight, the group means and the common variance. They
maximise the likelihood of the points without their labels. A point is (u, y, z): its
coordinate along the axis, one across it, and the length of the other p - 2. The label is -1
in the first group and 1 in the second.
"""

from collections.abc import Sequence
from typing import Any

from numpy import log, logaddexp, pi, sqrt
from scipy.special import expit

# A float, a multiple-precision number, or an array of either.
type Real = Any

NAME = 'gaussian-mixture(spherical)'
TITLE = 'the spherical Gaussian mixture'
PARAMETERS = ('prior', 'mean_1u', 'mean_2u', 'variance', 'mean_1y', 'mean_2y')
ISOTROPIC_COUNT = 0
TRANSVERSE_COUNT = 2
REGIONS = ('everywhere',)
REGION_LABELS = ((-1, 1),)
SINGULAR_REGIONS = ()
DIMENSION = None
IS_MARGIN_LOSS = False
IS_LABELLED = False
IS_POLYNOMIAL = False
SCORE_ORDERS = ('0', '1', '1', '2', '1', '1')
EXPONENTIAL_ORDER = '0'
SCORE_TRANSVERSE_DEGREES = (0, 0, 0, 2, 1, 1)
INTERIOR_TRANSVERSE_DEGREES = (2, 2)


def compute_start(summary: Sequence[Real]) -> tuple[Real, ...]:
    """An approximate root, from a summary of the model."""
    first_mean_u, first_mean_y, second_mean_u, second_mean_y, first_weight, group_variance, _, variance_y, _, _, _ = summary
    return (
        first_weight,
        first_mean_u,
        second_mean_u,
        group_variance/2 + variance_y/2,
        first_mean_y,
        second_mean_y,
    )


def compute_everywhere_score(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
    p: Real,
) -> tuple[Real, ...]:
    """ψ, the integrand of the estimating equations."""
    u, y, z = point
    prior, mean_1u, mean_2u, variance, mean_1y, mean_2y = parameters
    product_1 = 1/(2*variance)
    product_5 = 1/(2*variance**2)
    product_2 = product_1*(mean_1u + mean_2u)
    product_3 = product_1*(mean_1y + mean_2y)
    product_4 = product_1*(mean_1u - mean_2u)
    product_6 = product_1*(mean_1y - mean_2y)
    expit_1 = expit(u*(mean_1u - mean_2u)/variance + y*(mean_1y - mean_2y)/variance + log(prior/(1 - prior)) - product_2*(mean_1u - mean_2u) - product_3*(mean_1y - mean_2y))
    return (
        expit_1*(1 - prior)*(prior/(1 - prior)**2 + 1/(1 - prior))/prior - 1/(1 - prior),
        expit_1*(u/variance - product_2 - product_4),
        expit_1*(product_2 - product_4 - u/variance) - product_1*(2*mean_2u - 2*u),
        expit_1*((mean_1u - mean_2u)*(mean_1u + mean_2u)/(2*variance**2) + (mean_1y - mean_2y)*(mean_1y + mean_2y)/(2*variance**2) - u*(mean_1u - mean_2u)/variance**2 - y*(mean_1y - mean_2y)/variance**2) + product_5*z**2 + product_5*(u - mean_2u)**2 + product_5*(y - mean_2y)**2 - 1/variance - product_1*(p - 2),
        expit_1*(y/variance - product_3 - product_6),
        expit_1*(product_3 - product_6 - y/variance) - product_1*(2*mean_2y - 2*y),
    )


def compute_everywhere_interior(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
    p: Real,
) -> tuple[tuple[Real, ...], ...]:
    """∂ψ/∂θ, the integrand of the interior term of M."""
    u, y, z = point
    prior, mean_1u, mean_2u, variance, mean_1y, mean_2y = parameters
    power_1 = (1 - prior)**2
    product_1 = 1/(2*variance)
    product_7 = u/variance**2
    product_8 = y/variance**2
    product_12 = 1/(2*variance**2)
    product_16 = (mean_1u - mean_2u)/variance**3
    sum_1 = prior/power_1 + 1/(1 - prior)
    product_2 = product_1*(mean_1u + mean_2u)
    product_3 = product_1*(mean_1y + mean_2y)
    product_5 = product_1*(mean_1u - mean_2u)
    product_9 = product_1*(mean_1y - mean_2y)
    sum_5 = (mean_1u - mean_2u)*(mean_1u + mean_2u)/(2*variance**2) + (mean_1y - mean_2y)*(mean_1y + mean_2y)/(2*variance**2) - product_7*(mean_1u - mean_2u) - product_8*(mean_1y - mean_2y)
    product_13 = product_12*(mean_1u + mean_2u)
    product_14 = product_12*(mean_1u - mean_2u)
    product_17 = product_12*(mean_1y + mean_2y)
    product_18 = product_12*(mean_1y - mean_2y)
    sum_2 = u*(mean_1u - mean_2u)/variance + y*(mean_1y - mean_2y)/variance + log(prior/(1 - prior)) - product_2*(mean_1u - mean_2u) - product_3*(mean_1y - mean_2y)
    sum_3 = u/variance - product_2 - product_5
    sum_4 = product_2 - product_5 - u/variance
    sum_6 = y/variance - product_3 - product_9
    sum_7 = product_3 - product_9 - y/variance
    expit_1 = expit(sum_2)
    expit_2 = expit(-sum_2)
    product_4 = expit_1*sum_1/prior
    product_10 = -expit_1/variance
    sum_9 = expit_1/variance - 1/variance
    product_11 = expit_1*expit_2*sum_3
    product_15 = expit_1*expit_2*sum_4
    product_19 = expit_1*expit_2*sum_5
    product_20 = expit_1*expit_2*sum_6*sum_7
    product_6 = expit_2*product_4*(1 - prior)
    sum_8 = expit_1*(product_13 + product_14 - product_7) + product_11*sum_5
    sum_10 = expit_1*(product_14 + product_7 - product_13) + product_12*(2*mean_2u - 2*u) + product_15*sum_5
    sum_11 = expit_1*(product_17 + product_18 - product_8) + product_19*sum_6
    sum_12 = expit_1*(product_18 + product_8 - product_17) + product_12*(2*mean_2y - 2*y) + product_19*sum_7
    return (
        (
            expit_1*(1 - prior)*(2/power_1 + 2*prior/(1 - prior)**3)/prior + expit_1*expit_2*power_1*sum_1**2/prior**2 - 1/power_1 - product_4 - expit_1*sum_1*(1 - prior)/prior**2,
            product_6*sum_3,
            product_6*sum_4,
            product_6*sum_5,
            product_6*sum_6,
            product_6*sum_7,
        ),
        (
            product_6*sum_3,
            product_10 + expit_1*expit_2*sum_3**2,
            product_11*sum_4,
            sum_8,
            product_11*sum_6,
            product_11*sum_7,
        ),
        (
            product_6*sum_4,
            product_11*sum_4,
            sum_9 + expit_1*expit_2*sum_4**2,
            sum_10,
            product_15*sum_6,
            product_15*sum_7,
        ),
        (
            product_6*sum_5,
            sum_8,
            sum_10,
            variance**(-2) + expit_1*(2*product_16*u + 2*y*(mean_1y - mean_2y)/variance**3 - product_16*(mean_1u + mean_2u) - (mean_1y - mean_2y)*(mean_1y + mean_2y)/variance**3) + product_12*(p - 2) + expit_1*expit_2*sum_5**2 - z**2/variance**3 - (u - mean_2u)**2/variance**3 - (y - mean_2y)**2/variance**3,
            sum_11,
            sum_12,
        ),
        (
            product_6*sum_6,
            product_11*sum_6,
            product_15*sum_6,
            sum_11,
            product_10 + expit_1*expit_2*sum_6**2,
            product_20,
        ),
        (
            product_6*sum_7,
            product_11*sum_7,
            product_15*sum_7,
            sum_12,
            product_20,
            sum_9 + expit_1*expit_2*sum_7**2,
        ),
    )


def compute_everywhere_axis_interior(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
    p: Real,
) -> tuple[tuple[Real, ...], ...]:
    """The same where the transverse parameters are 0, in far fewer operations."""
    u, y, z = point
    prior, mean_1u, mean_2u, variance, _, _ = parameters
    power_1 = (1 - prior)**2
    product_1 = 1/(2*variance)
    product_9 = u/variance**2
    product_14 = 1/(2*variance**2)
    product_19 = (mean_1u - mean_2u)/variance**3
    product_20 = y/variance**2
    sum_1 = prior/power_1 + 1/(1 - prior)
    product_2 = product_1*(mean_1u + mean_2u)
    product_5 = product_1*(mean_1u - mean_2u)
    sum_5 = (mean_1u - mean_2u)*(mean_1u + mean_2u)/(2*variance**2) - product_9*(mean_1u - mean_2u)
    product_15 = product_14*(mean_1u + mean_2u)
    product_16 = product_14*(mean_1u - mean_2u)
    product_4 = sum_1*(1 - prior)
    sum_2 = u*(mean_1u - mean_2u)/variance + log(prior/(1 - prior)) - product_2*(mean_1u - mean_2u)
    sum_3 = u/variance - product_2 - product_5
    sum_4 = product_2 - product_5 - u/variance
    expit_1 = expit(sum_2)
    expit_2 = expit(-sum_2)
    product_3 = expit_1*sum_1/prior
    product_11 = expit_1*y/variance
    sum_7 = expit_1/variance - 1/variance
    product_13 = expit_1*expit_2*sum_3
    sum_8 = expit_1*(product_16 + product_9 - product_15) + product_14*(2*mean_2u - 2*u) + expit_1*expit_2*sum_4*sum_5
    product_21 = expit_1*expit_2*y**2/variance**2
    product_6 = product_3*(1 - prior)
    product_12 = expit_2*product_11*product_4/prior
    product_17 = expit_2*product_11*sum_3
    product_18 = expit_2*product_11*sum_4
    sum_9 = expit_2*product_11*sum_5 - expit_1*product_20
    sum_6 = expit_1*(product_15 + product_16 - product_9) + product_13*sum_5
    product_7 = expit_2*product_6*sum_3
    product_8 = expit_2*product_6*sum_4
    product_10 = expit_2*product_6*sum_5
    sum_10 = -product_20 - sum_9
    return (
        (
            expit_1*(1 - prior)*(2/power_1 + 2*prior/(1 - prior)**3)/prior + expit_1*expit_2*power_1*sum_1**2/prior**2 - 1/power_1 - product_3 - expit_1*product_4/prior**2,
            product_7,
            product_8,
            product_10,
            product_12,
            -product_12,
        ),
        (
            product_7,
            expit_1*expit_2*sum_3**2 - expit_1/variance,
            product_13*sum_4,
            sum_6,
            product_17,
            -product_17,
        ),
        (
            product_8,
            product_13*sum_4,
            sum_7 + expit_1*expit_2*sum_4**2,
            sum_8,
            product_18,
            -product_18,
        ),
        (
            product_10,
            sum_6,
            sum_8,
            variance**(-2) + expit_1*(2*product_19*u - product_19*(mean_1u + mean_2u)) + product_14*(p - 2) + expit_1*expit_2*sum_5**2 - y**2/variance**3 - z**2/variance**3 - (u - mean_2u)**2/variance**3,
            sum_9,
            sum_10,
        ),
        (product_12, product_17, product_18, sum_9, product_21 - expit_1/variance, -product_21),
        (-product_12, -product_17, -product_18, sum_10, -product_21, product_21 + sum_7),
    )


def compute_everywhere_loss(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
    p: Real,
) -> Real:
    """The objective's integrand."""
    u, y, z = point
    prior, mean_1u, mean_2u, variance, mean_1y, mean_2y = parameters
    log_1 = log(variance)
    product_1 = 1/(2*variance)
    product_2 = (mean_1u - mean_2u)/variance
    product_3 = (mean_1y - mean_2y)/variance
    return log_1 + log_1*(p - 2)/2 + (log(2*pi)/2)*p + product_1*z**2 + product_1*(u - mean_2u)**2 + product_1*(y - mean_2y)**2 - logaddexp(0, product_2*u + product_3*y + log(prior/(1 - prior)) - product_2*(mean_1u + mean_2u)/2 - product_3*(mean_1y + mean_2y)/2) - log(1 - prior)


def compute_rule_levels(
    label: Real,
    parameters: Sequence[Real],
) -> tuple[tuple[Real, ...], ...]:
    """For each face, the coefficients of 1, u and y in a level that is negative inside."""
    prior, mean_1u, mean_2u, variance, mean_1y, mean_2y = parameters
    product_1 = (mean_1u - mean_2u)/variance
    product_2 = (mean_1y - mean_2y)/variance
    return (
        (
            product_1*(mean_1u + mean_2u)/2 + product_2*(mean_1y + mean_2y)/2 - log(prior/(1 - prior)),
            -product_1,
            -product_2,
        ),
    )


def compute_rule_speeds(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
) -> tuple[tuple[Real, ...], ...]:
    """For each face, its outward speed at the point as each parameter grows."""
    u, y, _ = point
    prior, mean_1u, mean_2u, variance, mean_1y, mean_2y = parameters
    product_1 = abs(variance)/sqrt((mean_1u - mean_2u)**2 + (mean_1y - mean_2y)**2)
    product_2 = 1/(2*variance)
    product_3 = product_2*(mean_1u + mean_2u)
    product_4 = product_2*(mean_1u - mean_2u)
    product_5 = product_2*(mean_1y + mean_2y)
    product_6 = product_2*(mean_1y - mean_2y)
    return (
        (
            product_1*(1 - prior)*(prior/(1 - prior)**2 + 1/(1 - prior))/prior,
            product_1*(u/variance - product_3 - product_4),
            product_1*(product_3 - product_4 - u/variance),
            product_1*((mean_1u - mean_2u)*(mean_1u + mean_2u)/(2*variance**2) + (mean_1y - mean_2y)*(mean_1y + mean_2y)/(2*variance**2) - u*(mean_1u - mean_2u)/variance**2 - y*(mean_1y - mean_2y)/variance**2),
            product_1*(y/variance - product_5 - product_6),
            product_1*(product_5 - product_6 - y/variance),
        ),
    )


def compute_rule_jacobian(parameters: Sequence[Real]) -> tuple[tuple[Real, ...], ...]:
    """The derivatives of b, A_u and A_y of rule (2) in the parameters."""
    prior, mean_1u, mean_2u, variance, mean_1y, mean_2y = parameters
    product_1 = 1/(2*variance)
    product_4 = (mean_1u - mean_2u)/variance**2
    product_5 = (mean_1y - mean_2y)/variance**2
    product_8 = -1/variance
    product_2 = product_1*(mean_1u + mean_2u)
    product_3 = product_1*(mean_1u - mean_2u)
    product_6 = product_1*(mean_1y + mean_2y)
    product_7 = product_1*(mean_1y - mean_2y)
    return (
        (
            (1 - prior)*(prior/(1 - prior)**2 + 1/(1 - prior))/prior,
            -product_2 - product_3,
            product_2 - product_3,
            product_4*(mean_1u + mean_2u)/2 + product_5*(mean_1y + mean_2y)/2,
            -product_6 - product_7,
            product_6 - product_7,
        ),
        (0, 1/variance, product_8, -product_4, 0, 0),
        (0, 0, 0, -product_5, 1/variance, product_8),
    )
