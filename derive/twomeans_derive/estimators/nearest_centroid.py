"""The nearest-centroid rule: the supervised rule with the assumptions of 2-means."""

import sympy as sp

from twomeans_derive.estimators.definition import (
    EVERYWHERE,
    GROUP_MEANS,
    PLANAR_POINT,
    Definition,
    Term,
    define_group_means,
    get_membership,
)
from twomeans_derive.notation import LABELS


def define_nearest_centroid() -> Definition:
    """Return the equations of the two group means, whose perpendicular bisector is the rule."""
    means = define_group_means()
    entries = [(sign, axis) for axis in range(2) for sign in LABELS]
    parameters = tuple(means[sign][axis] for sign, axis in entries)
    score = [get_membership(sign) * (PLANAR_POINT - means[sign])[axis] for sign, axis in entries]
    direction = means[-1] - means[1]
    return Definition(
        "nearest-centroid",
        "the nearest-centroid rule",
        "The parameters are the group means. A point goes to the nearer one, as in rule (2).",
        parameters[:2],
        (Term(EVERYWHERE, sp.ImmutableMatrix(score)),),
        direction,
        -direction.dot(means[-1] + means[1]) / 2,
        transverse=parameters[2:],
        start={means[sign][axis]: GROUP_MEANS[sign][axis] for sign, axis in entries},
    )
