"""Generalized k-means, equations (1) to (3), with or without trimming.

Cells interact in pairs, so two of them define the method for any k.
"""

from functools import cache

import sympy as sp

from twomeans_derive.calculus.boundary import Face, Region
from twomeans_derive.calculus.integrals import SURFACE_MEASURE, define_region
from twomeans_derive.estimators.definition import (
    EVERYWHERE,
    GROUP_MEANS,
    Definition,
    Term,
    define_loss_term,
    group_variance,
)
from twomeans_derive.mathtext import convert_to_subscript
from twomeans_derive.notation import (
    LABELS,
    TABLE,
    Penalty,
    PenaltyCurvature,
    PenaltySlope,
    center,
    define_pair,
    distance,
    radius,
    trim,
    u,
    y,
    z,
)

CLUSTERS = (1, 2)
SQUARE = sp.Lambda(distance, distance**2)
transverse_center = define_pair("transverse_center", "sᵢ", "the coordinate y of Tᵢ")
TABLE.add_entry("Cᵢ", "cluster i: the points nearest to Tᵢ, less any that are trimmed")
TABLE.add_entry("Sᵢ", "the part of the boundary of Cᵢ that lies on the trimming sphere")
CELL = {i: define_region(f"C{i}", f"C{convert_to_subscript(str(i))}") for i in CLUSTERS}
SPHERE = {
    i: define_region(f"S{i}", f"S{convert_to_subscript(str(i))}", measure=SURFACE_MEASURE)
    for i in CLUSTERS
}
PLANE = define_region("H", "H", measure=SURFACE_MEASURE)


def get_squared_distance(cluster: int) -> sp.Expr:
    """Return the squared distance from the point to the centre of ``cluster``."""
    return (u - center[cluster]) ** 2 + (y - transverse_center[cluster]) ** 2 + z**2


@cache
def define_kmeans(trimmed: bool = False) -> Definition:
    """Return the definition. Trimming adds the radius, and the equation of the kept mass."""
    axial = (*center.values(), *[radius] * trimmed)
    parameters = (*axial, *transverse_center.values())
    mass_row = sp.ImmutableMatrix([int(parameter == radius) for parameter in parameters])
    terms = []
    for i in CLUSTERS:
        square = get_squared_distance(i)
        faces = [Face(PLANE, square - get_squared_distance(3 - i))]
        faces += [Face(SPHERE[i], square - radius**2)] * trimmed
        term = define_loss_term(Penalty(sp.sqrt(square)), parameters, Region(CELL[i], tuple(faces)))
        terms.append(Term(term.region, term.score + mass_row, term.loss))
    if trimmed:
        terms.append(Term(EVERYWHERE, -(1 - trim) * mass_row, sp.S.Zero))
    margin = sp.expand((get_squared_distance(2) - get_squared_distance(1)) / 2)
    start = {radius: sp.sqrt(group_variance)}
    for i, sign in zip(CLUSTERS, LABELS, strict=True):
        start |= zip((center[i], transverse_center[i]), GROUP_MEANS[sign], strict=True)
    return Definition(
        "2-means",
        "generalized k-means",
        "The centres minimise the mean penalty of the distance to the nearest one.",
        axial,
        tuple(terms),
        sp.ImmutableMatrix([margin.diff(u), margin.diff(y)]),
        margin.subs({u: 0, y: 0}),
        transverse=tuple(transverse_center.values()),
        start=start,
    )


def substitute_penalty(expression: sp.Expr, penalty: sp.Lambda) -> sp.Expr:
    """Return ``expression`` with a formula in the place of Ω and of its derivatives."""
    functions = (Penalty, PenaltySlope, PenaltyCurvature)
    # While each distance is a symbol, its powers cancel.
    squares = {call.args[0] ** 2: sp.Dummy(positive=True) for call in expression.atoms(*functions)}
    value = expression.xreplace({square: length**2 for square, length in squares.items()})
    (variable,), formula = penalty.variables, penalty.expr
    for order, function in enumerate(functions):
        if value.has(function):
            value = value.replace(function, sp.Lambda(variable, formula.diff(variable, order)))
    return value.xreplace({length: sp.sqrt(square) for square, length in squares.items()})
