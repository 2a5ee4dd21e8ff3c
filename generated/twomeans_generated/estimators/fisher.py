# Written by `twomeans generate` from the derivations. Do not edit.
"""The estimating equations of Fisher's rule.

The parameters are the first group's prior, the group means and the pooled covariance, as in
Efron (1975). A point is (u, y, z): its coordinate along the axis, one across it, and the
length of the other p - 2. The label is -1 in the first group and 1 in the second.
"""

from collections.abc import Sequence
from typing import Any

from numpy import divide, log, sqrt

# A float, a multiple-precision number, or an array of either.
type Real = Any

NAME = 'fisher'
TITLE = "Fisher's rule"
PARAMETERS = ('prior', 'mean_1u', 'mean_2u', 'scatter_uu', 'scatter_yy', 'mean_1y', 'mean_2y', 'scatter_uy')
ISOTROPIC_COUNT = 1
TRANSVERSE_COUNT = 3
REGIONS = ('everywhere',)
REGION_LABELS = ((-1, 1),)
SINGULAR_REGIONS = ()
DIMENSION = None
IS_MARGIN_LOSS = False
IS_LABELLED = True
IS_POLYNOMIAL = True
SCORE_ORDERS = ('0', '1', '1', '2', '2', '1', '1', '2')
EXPONENTIAL_ORDER = '0'
SCORE_TRANSVERSE_DEGREES = (0, 0, 0, 0, 2, 1, 1, 1)
INTERIOR_TRANSVERSE_DEGREES = (0, 0)


def compute_start(summary: Sequence[Real]) -> tuple[Real, ...]:
    """An approximate root, from a summary of the model."""
    first_mean_u, first_mean_y, second_mean_u, second_mean_y, first_weight, group_variance, covariance_uy, variance_y, _, _, _ = summary
    return (
        first_weight,
        first_mean_u,
        second_mean_u,
        group_variance,
        variance_y,
        first_mean_y,
        second_mean_y,
        covariance_uy,
    )


def compute_everywhere_score(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
    p: Real,
) -> tuple[Real, ...]:
    """ψ, the integrand of the estimating equations."""
    u, y, z = point
    prior, mean_1u, mean_2u, scatter_uu, scatter_yy, mean_1y, mean_2y, scatter_uy = parameters
    sum_1 = label/2 - divide(1, 2)
    sum_2 = divide(1, 2) + label/2
    sum_3 = u + mean_1u*sum_1 - mean_2u*sum_2
    sum_4 = y + mean_1y*sum_1 - mean_2y*sum_2
    return (
        -prior - sum_1,
        -sum_1*(u - mean_1u),
        sum_2*(u - mean_2u),
        sum_3**2 - scatter_uu,
        sum_4**2 + z**2 - scatter_yy*(p - 1),
        -sum_1*(y - mean_1y),
        sum_2*(y - mean_2y),
        sum_3*sum_4 - scatter_uy,
    )


def compute_everywhere_interior(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
    p: Real,
) -> tuple[tuple[Real, ...], ...]:
    """∂ψ/∂θ, the integrand of the interior term of M."""
    u, y, _ = point
    _, mean_1u, mean_2u, _, _, mean_1y, mean_2y, _ = parameters
    sum_1 = label/2 - divide(1, 2)
    sum_2 = divide(1, 2) + label/2
    sum_4 = -1 - label
    sum_3 = u + mean_1u*sum_1 - mean_2u*sum_2
    sum_5 = y + mean_1y*sum_1 - mean_2y*sum_2
    return (
        (-1, 0, 0, 0, 0, 0, 0, 0),
        (0, sum_1, 0, 0, 0, 0, 0, 0),
        (0, 0, -sum_2, 0, 0, 0, 0, 0),
        (0, sum_3*(label - 1), sum_3*sum_4, -1, 0, 0, 0, 0),
        (0, 0, 0, 0, 1 - p, sum_5*(label - 1), sum_4*sum_5, 0),
        (0, 0, 0, 0, 0, sum_1, 0, 0),
        (0, 0, 0, 0, 0, 0, -sum_2, 0),
        (0, sum_1*sum_5, -sum_2*sum_5, 0, 0, sum_1*sum_3, -sum_2*sum_3, -1),
    )


def compute_rule_levels(
    label: Real,
    parameters: Sequence[Real],
) -> tuple[tuple[Real, ...], ...]:
    """For each face, the coefficients of 1, u and y in a level that is negative inside."""
    prior, mean_1u, mean_2u, scatter_uu, scatter_yy, mean_1y, mean_2y, scatter_uy = parameters
    product_1 = (mean_1y - mean_2y)/(scatter_uu*scatter_yy - scatter_uy**2)
    sum_1 = product_1*scatter_uy - scatter_yy*(mean_1u - mean_2u)/(scatter_uu*scatter_yy - scatter_uy**2)
    sum_2 = product_1*scatter_uu - scatter_uy*(mean_1u - mean_2u)/(scatter_uu*scatter_yy - scatter_uy**2)
    return (
        (
            sum_2*(mean_1y + mean_2y)/2 - sum_1*(mean_1u + mean_2u)/2 - log(prior/(1 - prior)),
            sum_1,
            -sum_2,
        ),
    )


def compute_rule_speeds(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
) -> tuple[tuple[Real, ...], ...]:
    """For each face, its outward speed at the point as each parameter grows."""
    u, y, _ = point
    prior, mean_1u, mean_2u, scatter_uu, scatter_yy, mean_1y, mean_2y, scatter_uy = parameters
    product_1 = scatter_uu*(mean_1y - mean_2y)
    product_2 = scatter_uy*(mean_1y - mean_2y)
    product_3 = scatter_yy*(mean_1u - mean_2u)
    sum_1 = scatter_uu*scatter_yy - scatter_uy**2
    sum_2 = mean_1u/2 + mean_2u/2
    sum_3 = mean_1y/2 + mean_2y/2
    product_9 = scatter_uy*(mean_1u - mean_2u)
    product_12 = 2*scatter_uy**2
    product_4 = abs(sum_1)/sqrt((scatter_uy*(mean_1u - mean_2u) - product_1)**2 + (product_2 - product_3)**2)
    product_5 = 1/(2*sum_1)
    product_6 = scatter_yy/sum_1**2
    product_7 = (mean_1u - mean_2u)/sum_1**2
    product_8 = (mean_1y - mean_2y)/sum_1
    product_10 = (mean_1y - mean_2y)/sum_1**2
    product_11 = (mean_1u - mean_2u)/sum_1
    sum_4 = scatter_uy*y/sum_1 + scatter_yy*sum_2/sum_1 - scatter_uy*sum_3/sum_1 - scatter_yy*u/sum_1
    sum_9 = scatter_uu*y/sum_1 + scatter_uy*sum_2/sum_1 - scatter_uu*sum_3/sum_1 - scatter_uy*u/sum_1
    sum_5 = product_2*product_6 - product_7*scatter_yy**2
    sum_6 = product_8 + product_6*product_9 - product_1*product_6
    sum_7 = scatter_uu*scatter_uy*(mean_1u - mean_2u)/sum_1**2 - product_10*scatter_uu**2
    sum_10 = 2*scatter_uy*scatter_yy*(mean_1u - mean_2u)/sum_1**2 - product_8 - product_10*product_12
    sum_8 = product_11 + product_1*scatter_uy/sum_1**2 - product_3*scatter_uu/sum_1**2
    sum_11 = 2*scatter_uu*scatter_uy*(mean_1y - mean_2y)/sum_1**2 - product_11 - product_12*product_7
    return (
        (
            product_4*(1 - prior)*(prior/(1 - prior)**2 + 1/(1 - prior))/prior,
            product_4*(scatter_uy*(mean_1y - mean_2y)/(2*sum_1) - sum_4 - product_3*product_5),
            product_4*(sum_4 + product_2*product_5 - product_3*product_5),
            product_4*(sum_5*u + sum_6*y - sum_2*sum_5 - sum_3*sum_6),
            product_4*(sum_7*y + sum_8*u - sum_2*sum_8 - sum_3*sum_7),
            product_4*(sum_9 + product_5*product_9 - product_1*product_5),
            product_4*(scatter_uy*(mean_1u - mean_2u)/(2*sum_1) - sum_9 - product_1*product_5),
            product_4*(sum_10*u + sum_11*y - sum_10*sum_2 - sum_11*sum_3),
        ),
    )


def compute_rule_jacobian(parameters: Sequence[Real]) -> tuple[tuple[Real, ...], ...]:
    """The derivatives of b, A_u and A_y of rule (2) in the parameters."""
    prior, mean_1u, mean_2u, scatter_uu, scatter_yy, mean_1y, mean_2y, scatter_uy = parameters
    sum_1 = scatter_uu*scatter_yy - scatter_uy**2
    sum_2 = mean_1y/2 + mean_2y/2
    sum_3 = mean_1u/2 + mean_2u/2
    product_9 = 2*scatter_uy**2
    product_3 = (mean_1y - mean_2y)/sum_1
    product_4 = (mean_1u - mean_2u)/sum_1
    product_5 = (mean_1y - mean_2y)/sum_1**2
    product_6 = (mean_1u - mean_2u)/sum_1**2
    product_10 = -scatter_uy/sum_1
    product_1 = scatter_uy*sum_2/sum_1
    product_7 = scatter_uu*sum_2/sum_1
    product_2 = scatter_yy*sum_3/sum_1
    product_8 = scatter_uy*sum_3/sum_1
    sum_9 = product_3*scatter_uu/2 - scatter_uy*(mean_1u - mean_2u)/(2*sum_1)
    sum_4 = product_3*scatter_uy/2 - product_4*scatter_yy/2
    sum_7 = scatter_uu*scatter_uy*(mean_1u - mean_2u)/sum_1**2 - product_5*scatter_uu**2
    sum_10 = 2*scatter_uy*scatter_yy*(mean_1u - mean_2u)/sum_1**2 - product_3 - product_5*product_9
    sum_5 = product_5*scatter_uy*scatter_yy - product_6*scatter_yy**2
    sum_6 = product_3 + product_6*scatter_uy*scatter_yy - product_5*scatter_uu*scatter_yy
    sum_8 = product_4 + product_5*scatter_uu*scatter_uy - product_6*scatter_uu*scatter_yy
    sum_11 = 2*scatter_uu*scatter_uy*(mean_1y - mean_2y)/sum_1**2 - product_4 - product_6*product_9
    return (
        (
            (1 - prior)*(prior/(1 - prior)**2 + 1/(1 - prior))/prior,
            product_1 + sum_4 - product_2,
            product_2 + sum_4 - product_1,
            -sum_2*sum_6 - sum_3*sum_5,
            -sum_2*sum_7 - sum_3*sum_8,
            product_8 - product_7 - sum_9,
            product_7 - product_8 - sum_9,
            -sum_10*sum_3 - sum_11*sum_2,
        ),
        (
            0,
            scatter_yy/sum_1,
            -scatter_yy/sum_1,
            sum_5,
            sum_8,
            product_10,
            scatter_uy/sum_1,
            sum_10,
        ),
        (
            0,
            product_10,
            scatter_uy/sum_1,
            sum_6,
            sum_7,
            scatter_uu/sum_1,
            -scatter_uu/sum_1,
            sum_11,
        ),
    )
