# Written by `twomeans generate` from the derivations. Do not edit.
"""The estimating equations of the nearest-centroid rule.

The parameters are the group means. A point goes to the nearer one, as in rule (2). A point is
(u, y, z): its coordinate along the axis, one across it, and the length of the other p - 2.
The label is -1 in the first group and 1 in the second.
"""

from collections.abc import Sequence
from typing import Any

from numpy import divide, sqrt

# A float, a multiple-precision number, or an array of either.
type Real = Any

NAME = 'nearest-centroid'
TITLE = 'the nearest-centroid rule'
PARAMETERS = ('mean_1u', 'mean_2u', 'mean_1y', 'mean_2y')
ISOTROPIC_COUNT = 0
TRANSVERSE_COUNT = 2
REGIONS = ('everywhere',)
REGION_LABELS = ((-1, 1),)
SINGULAR_REGIONS = ()
DIMENSION = None
IS_MARGIN_LOSS = False
IS_LABELLED = True
IS_POLYNOMIAL = True
SCORE_ORDERS = ('1', '1', '1', '1')
EXPONENTIAL_ORDER = '0'
SCORE_TRANSVERSE_DEGREES = (0, 0, 1, 1)
INTERIOR_TRANSVERSE_DEGREES = (0, 0)


def compute_start(summary: Sequence[Real]) -> tuple[Real, ...]:
    """An approximate root, from a summary of the model."""
    first_mean_u, first_mean_y, second_mean_u, second_mean_y, _, _, _, _, _, _, _ = summary
    return (first_mean_u, second_mean_u, first_mean_y, second_mean_y)


def compute_everywhere_score(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
    p: Real,
) -> tuple[Real, ...]:
    """ψ, the integrand of the estimating equations."""
    u, y, _ = point
    mean_1u, mean_2u, mean_1y, mean_2y = parameters
    sum_1 = divide(1, 2) - label/2
    sum_2 = divide(1, 2) + label/2
    return (sum_1*(u - mean_1u), sum_2*(u - mean_2u), sum_1*(y - mean_1y), sum_2*(y - mean_2y))


def compute_everywhere_interior(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
    p: Real,
) -> tuple[tuple[Real, ...], ...]:
    """∂ψ/∂θ, the integrand of the interior term of M."""
    sum_1 = label/2 - divide(1, 2)
    sum_2 = -divide(1, 2) - label/2
    return ((sum_1, 0, 0, 0), (0, sum_2, 0, 0), (0, 0, sum_1, 0), (0, 0, 0, sum_2))


def compute_rule_levels(
    label: Real,
    parameters: Sequence[Real],
) -> tuple[tuple[Real, ...], ...]:
    """For each face, the coefficients of 1, u and y in a level that is negative inside."""
    mean_1u, mean_2u, mean_1y, mean_2y = parameters
    return (
        (
            (mean_1u - mean_2u)*(mean_1u + mean_2u)/2 + (mean_1y - mean_2y)*(mean_1y + mean_2y)/2,
            mean_2u - mean_1u,
            mean_2y - mean_1y,
        ),
    )


def compute_rule_speeds(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
) -> tuple[tuple[Real, ...], ...]:
    """For each face, its outward speed at the point as each parameter grows."""
    u, y, _ = point
    mean_1u, mean_2u, mean_1y, mean_2y = parameters
    return (
        (
            (u - mean_1u)/sqrt((mean_2u - mean_1u)**2 + (mean_2y - mean_1y)**2),
            (mean_2u - u)/sqrt((mean_2u - mean_1u)**2 + (mean_2y - mean_1y)**2),
            (y - mean_1y)/sqrt((mean_2u - mean_1u)**2 + (mean_2y - mean_1y)**2),
            (mean_2y - y)/sqrt((mean_2u - mean_1u)**2 + (mean_2y - mean_1y)**2),
        ),
    )


def compute_rule_jacobian(parameters: Sequence[Real]) -> tuple[tuple[Real, ...], ...]:
    """The derivatives of b, A_u and A_y of rule (2) in the parameters."""
    mean_1u, mean_2u, mean_1y, mean_2y = parameters
    return ((-mean_1u, mean_2u, -mean_1y, mean_2y), (1, -1, 0, 0), (0, 0, 1, -1))
