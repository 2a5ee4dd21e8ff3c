# Written by `twomeans generate` from the derivations. Do not edit.
"""The estimating equations of the squared-hinge rule.

The parameters are the coefficients of a linear function. They minimise the mean loss of the
margin, which is the label times that function. A point is (u, y, z): its coordinate along the
axis, one across it, and the length of the other p - 2. The label is -1 in the first group and
1 in the second.
"""

from collections.abc import Sequence
from typing import Any

from numpy import sqrt

# A float, a multiple-precision number, or an array of either.
type Real = Any

NAME = 'squared-hinge'
TITLE = 'the squared-hinge rule'
PARAMETERS = ('beta_0', 'beta_u', 'beta_y')
ISOTROPIC_COUNT = 0
TRANSVERSE_COUNT = 1
REGIONS = ('region_1',)
REGION_LABELS = ((-1, 1),)
SINGULAR_REGIONS = ()
DIMENSION = None
IS_MARGIN_LOSS = True
IS_LABELLED = True
IS_POLYNOMIAL = True
SCORE_ORDERS = ('1', '2', '2')
EXPONENTIAL_ORDER = '0'
SCORE_TRANSVERSE_DEGREES = (0, 0, 1)
INTERIOR_TRANSVERSE_DEGREES = (0, 2)


def compute_start(summary: Sequence[Real]) -> tuple[Real, ...]:
    """An approximate root, from a summary of the model."""
    _, _, _, _, _, _, _, _, log_odds_0, log_odds_u, log_odds_y = summary
    return (log_odds_0/2, log_odds_u/2, log_odds_y/2)


def compute_region_1_score(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
    p: Real,
) -> tuple[Real, ...]:
    """ψ, the integrand of the estimating equations."""
    u, y, _ = point
    beta_0, beta_u, beta_y = parameters
    product_1 = 2*label*(1 - label*(beta_0 + beta_u*u + beta_y*y))
    return (product_1, product_1*u, product_1*y)


def compute_region_1_interior(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
    p: Real,
) -> tuple[tuple[Real, ...], ...]:
    """∂ψ/∂θ, the integrand of the interior term of M."""
    u, y, _ = point
    product_1 = 2*label**2
    product_2 = -product_1*u
    product_3 = -product_1*y
    product_4 = -product_1*u*y
    return (
        (-product_1, product_2, product_3),
        (product_2, -product_1*u**2, product_4),
        (product_3, product_4, -product_1*y**2),
    )


def compute_region_1_loss(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
    p: Real,
) -> Real:
    """The objective's integrand."""
    u, y, _ = point
    beta_0, beta_u, beta_y = parameters
    return (1 - label*(beta_0 + beta_u*u + beta_y*y))**2


def compute_region_1_levels(
    label: Real,
    parameters: Sequence[Real],
) -> tuple[tuple[Real, ...], ...]:
    """For each face, the coefficients of 1, u and y in a level that is negative inside."""
    beta_0, beta_u, beta_y = parameters
    return ((beta_0*label - 1, beta_u*label, beta_y*label),)


def compute_region_1_speeds(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
) -> tuple[tuple[Real, ...], ...]:
    """For each face, its outward speed at the point as each parameter grows."""
    u, y, _ = point
    _, beta_u, beta_y = parameters
    product_1 = label/(sqrt(beta_u**2 + beta_y**2)*abs(label))
    return ((-product_1, -product_1*u, -product_1*y),)


def compute_rule_levels(
    label: Real,
    parameters: Sequence[Real],
) -> tuple[tuple[Real, ...], ...]:
    """For each face, the coefficients of 1, u and y in a level that is negative inside."""
    beta_0, beta_u, beta_y = parameters
    return ((beta_0, beta_u, beta_y),)


def compute_rule_speeds(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
) -> tuple[tuple[Real, ...], ...]:
    """For each face, its outward speed at the point as each parameter grows."""
    u, y, _ = point
    _, beta_u, beta_y = parameters
    return (
        (
            -1/sqrt(beta_u**2 + beta_y**2),
            -u/sqrt(beta_u**2 + beta_y**2),
            -y/sqrt(beta_u**2 + beta_y**2),
        ),
    )


def compute_rule_jacobian(parameters: Sequence[Real]) -> tuple[tuple[Real, ...], ...]:
    """The derivatives of b, A_u and A_y of rule (2) in the parameters."""
    return ((-1, 0, 0), (0, -1, 0), (0, 0, -1))
