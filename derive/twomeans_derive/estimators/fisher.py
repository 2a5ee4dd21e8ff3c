"""Fisher's linear discriminant rule, with estimated priors."""

import sympy as sp

from twomeans_derive.estimators.definition import (
    EVERYWHERE,
    GROUP_MEANS,
    GROUP_SCATTER,
    PLANAR_POINT,
    Definition,
    Term,
    define_group_means,
    first_weight,
    get_membership,
)
from twomeans_derive.notation import LABELS, define_symbol, p, z

PRIOR = define_symbol("prior", "π̂", "the fitted weight of the first group")
SCATTER = tuple(
    define_symbol(f"scatter_{a}{b}", f"Σ_{a}{b}", f"the pooled covariance of {a} and {b}")
    for a, b in ("uu", "uy", "yy")
)


def define_fisher() -> Definition:
    """Return the moment equations of the prior, the group means and the pooled covariance."""
    prior, means, (uu, uy, yy) = PRIOR, define_group_means(), SCATTER
    residual = PLANAR_POINT - get_membership(-1) * means[-1] - get_membership(1) * means[1]
    equations = {prior: get_membership(-1) - prior}
    start = {prior: first_weight} | dict(zip(SCATTER, GROUP_SCATTER, strict=True))
    for sign in LABELS:
        equations |= zip(
            means[sign], get_membership(sign) * (PLANAR_POINT - means[sign]), strict=True
        )
        start |= zip(means[sign], GROUP_MEANS[sign], strict=True)
    equations |= {
        uu: residual[0] ** 2 - uu,
        uy: residual[0] * residual[1] - uy,
        yy: residual[1] ** 2 + z**2 - (p - 1) * yy,
    }
    axial, transverse = (prior, means[-1][0], means[1][0], uu), (means[-1][1], means[1][1], uy)
    direction = sp.ImmutableMatrix([[uu, uy], [uy, yy]]).inv() * (means[-1] - means[1])
    return Definition(
        "fisher",
        "Fisher's rule",
        "The parameters are the first group's prior, the group means and the pooled covariance, "
        "as in Efron (1975).",
        axial,
        (Term(EVERYWHERE, sp.ImmutableMatrix([equations[s] for s in (*axial, yy, *transverse)])),),
        direction,
        -direction.dot(means[-1] + means[1]) / 2 + sp.log(prior / (1 - prior)),
        isotropic=(yy,),
        transverse=transverse,
        start=start,
    )
