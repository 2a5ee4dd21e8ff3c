"""Maximum likelihood, without labels, for two normal groups that share one covariance."""

import sympy as sp

from twomeans_derive.calculus.logistic import logaddexp
from twomeans_derive.estimators.definition import (
    GROUP_MEANS,
    GROUP_SCATTER,
    PLANAR_POINT,
    Definition,
    define_group_means,
    define_loss_term,
    first_weight,
)
from twomeans_derive.estimators.fisher import PRIOR, SCATTER
from twomeans_derive.notation import LABELS, define_symbol, p, z


def define_gaussian_mixture(*, is_spherical: bool) -> Definition:
    """Return the likelihood equations. The covariance is any matrix, or a multiple of I."""
    means, (uu, uy, yy) = define_group_means(), SCATTER
    if is_spherical:
        uu = yy = define_symbol("variance", "σ̂²", "the fitted variance of every coordinate")
        uy = sp.S.Zero
    # By the regression of y on u, what vanishes with their covariance does so without rounding.
    slope = uy / uu
    remainder = yy - slope * uy
    concentration = sp.diag(1 / uu, 0) + sp.Matrix([[slope**2, -slope], [-slope, 1]]) / remainder
    direction = sp.ImmutableMatrix(concentration * (means[-1] - means[1]))
    intercept = -direction.dot(means[-1] + means[1]) / 2 + sp.log(PRIOR / (1 - PRIOR))
    # The mixture's density is the second group's part times 1 + the odds of the first group.
    residual = PLANAR_POINT - means[1]
    loss = (
        (residual.dot(concentration * residual) + z**2 / yy) / 2
        + (sp.log(uu) + sp.log(remainder) + (p - 2) * sp.log(yy) + p * sp.log(2 * sp.pi)) / 2
        - sp.log(1 - PRIOR)
        - logaddexp(0, direction.dot(PLANAR_POINT) + intercept)
    )
    axial = PRIOR, means[-1][0], means[1][0], uu
    isotropic = (yy,) * (not is_spherical)
    transverse = means[-1][1], means[1][1], *(uy,) * (not is_spherical)
    start = {PRIOR: first_weight} | (
        {uu: (GROUP_SCATTER[0] + GROUP_SCATTER[2]) / 2}
        if is_spherical
        else dict(zip(SCATTER, GROUP_SCATTER, strict=True))
    )
    for sign in LABELS:
        start |= zip(means[sign], GROUP_MEANS[sign], strict=True)
    kind = "spherical" if is_spherical else "tied"
    return Definition(
        f"gaussian-mixture({kind})",
        f"the {kind} Gaussian mixture",
        "The parameters are the first group's weight, the group means and the common "
        f"{'variance' if is_spherical else 'covariance'}. They maximise the likelihood of the "
        "points without their labels.",
        axial,
        (define_loss_term(loss, (*axial, *isotropic, *transverse)),),
        direction,
        intercept,
        isotropic=isotropic,
        transverse=transverse,
        start=start,
    )
