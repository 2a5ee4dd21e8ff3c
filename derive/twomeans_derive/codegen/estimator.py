"""The generated module of a definition whose parameters act in the coordinates u and y."""

from collections.abc import Sequence
from itertools import chain
from math import factorial

import sympy as sp

from twomeans_derive import asymptotics
from twomeans_derive.calculus.boundary import Face
from twomeans_derive.calculus.growth import (
    bound_growth_order,
    get_polynomial_degree,
    measure_growth,
)
from twomeans_derive.codegen.description import Function, Module, Vector, convert_to_rows
from twomeans_derive.estimators.definition import MODEL_SUMMARY, Definition, Term
from twomeans_derive.notation import LABELS, POINT, label, p, u, y, z

# A typical model, at which the growth of the scores is measured.
_SAMPLE_SUMMARY = dict(
    zip(MODEL_SUMMARY, map(sp.Rational, (-1.5, 0, 1.5, 0, 0.375, 1, 0, 1, 0.5, 3, 0)), strict=True)
)
_DEPTHS = sp.symbols("first_depth second_depth", positive=True)


def _list_coefficients(level: sp.Expr, degree: int) -> tuple[sp.Expr, ...]:
    orders = ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2))[: 3 * degree]
    return tuple(
        level.diff(u, i, y, j).xreplace({u: 0, y: 0}) / (factorial(i) * factorial(j))
        for i, j in orders
    )


def _describe_faces(
    name: str, faces: Sequence[Face], definition: Definition, degree: int = 1
) -> list[Function]:
    parameters = Vector("parameters", definition.parameters)
    for face in faces:
        if not (get_polynomial_degree([face.level], POINT) or 0) >= 1 or face.level.has(z):
            raise ValueError(f"a boundary of {definition.name} is not supported: {face.level} = 0")
        if degree == 1 and any(_list_coefficients(face.level, 2)[3:]):
            raise ValueError(f"a boundary of {definition.name} is not a line: {face.level} = 0")
    monomials = "1, u and y" if degree == 1 else "1, u, y, u², uy and y²"
    return [
        Function(
            f"compute_{name}_levels",
            f"For each face, the coefficients of {monomials} in a level that is negative inside.",
            tuple(_list_coefficients(face.level, degree) for face in faces),
            (label, parameters),
        ),
        Function(
            f"compute_{name}_speeds",
            "For each face, its outward speed at the point as each parameter grows.",
            tuple(
                tuple(face.derive_speed(theta) for theta in definition.parameters) for face in faces
            ),
            (Vector("point", POINT), label, parameters),
        ),
    ]


def _find_singular_powers(term: Term, definition: Definition) -> dict[sp.Expr, sp.Expr]:
    """Return each base of a fractional power that vanishes on a face, in that face's depth.

    The depth is minus the level. Near the face, it cannot be recovered from the coordinates.
    """
    if not definition.is_margin_loss:
        return {}
    bases = {power.base for power in term.score.atoms(sp.Pow) if not power.exp.is_Integer}
    return {
        base: -ratio * depth
        for base in bases
        for face, depth in zip(term.region.faces, _DEPTHS, strict=False)
        if base.is_polynomial(*POINT) and (ratio := sp.cancel(base / face.level)).is_number
    }


def _describe_term(term: Term, interior: sp.MatrixBase, definition: Definition) -> list[Function]:
    name = term.region.name.name
    arguments: tuple[sp.Symbol | Vector, ...]
    arguments = (Vector("point", POINT), label, Vector("parameters", definition.parameters), p)
    score, loss = term.score, term.loss
    if loss is not None and (powers := _find_singular_powers(term, definition)):
        arguments += (Vector("depths", _DEPTHS[: len(term.region.faces)]),)
        score, interior, loss = (item.xreplace(powers) for item in (score, interior, loss))
    functions = [
        Function(
            f"compute_{name}_score",
            "ψ, the integrand of the estimating equations.",
            tuple(score),
            arguments,
        ),
        Function(
            f"compute_{name}_interior",
            "∂ψ/∂θ, the integrand of the interior term of M.",
            convert_to_rows(interior),
            arguments,
        ),
    ]
    if loss is not None and len(definition.transverse) > 1:
        functions.append(
            Function(
                f"compute_{name}_axis_interior",
                "The same where the transverse parameters are 0, in far fewer operations.",
                convert_to_rows(interior.xreplace(dict.fromkeys(definition.transverse, sp.S.Zero))),
                arguments,
            )
        )
    if loss is not None:
        functions.append(
            Function(f"compute_{name}_loss", "The objective's integrand.", loss, arguments)
        )
    faces, degree = term.region.faces, 1 if definition.dimension is None else 2
    return functions + (_describe_faces(name, faces, definition, degree) if faces else [])


def _list_labels(term: Term) -> tuple[int, ...]:
    """Return the labels at which the term is not zero."""
    entries = [*term.score, term.loss or sp.S.Zero]
    return tuple(s for s in LABELS if any(entry.xreplace({label: s}) != 0 for entry in entries))


def _measure_score_growth(definition: Definition) -> list[tuple[sp.Expr, sp.Expr]]:
    """Return the exponential and the polynomial order of each score."""
    values = {theta: sp.S(v).xreplace(_SAMPLE_SUMMARY) for theta, v in definition.start.items()}
    orders = []
    for term in definition.terms:
        if not term.region.faces and get_polynomial_degree(term.score, POINT) is not None:
            orders.append([(0, bound_growth_order(entry, POINT)) for entry in term.score])
            continue
        levels = [face.level for face in term.region.faces]
        signs = _list_labels(term) if sp.Tuple(*term.score, *levels).has(label) else [1]
        orders += [
            measure_growth(list(term.score), levels, POINT, values | {label: sign, p: 3})
            for sign in signs
        ]
    return list(map(max, zip(*orders, strict=True)))


def _describe_structure(
    definition: Definition, interiors: list[sp.MatrixBase]
) -> dict[str, object]:
    """Return what a measure needs to know in order to choose its quadrature rule."""
    terms, parameters = definition.terms, definition.parameters
    on_axis = dict.fromkeys(definition.transverse, 0)
    rows = [[term.score[row] for term in terms] for row in range(len(parameters))]
    orders = _measure_score_growth(definition)
    split = len(parameters) - len(definition.transverse)
    blocks = slice(split), slice(split, None)
    losses = [term.loss for term in terms if term.loss is not None]

    def get_transverse_degree(entries: list[sp.Expr]) -> int | None:
        return get_polynomial_degree([entry.subs(on_axis) for entry in entries], (y, z))

    return {
        "NAME": definition.name,
        "TITLE": definition.title,
        "PARAMETERS": tuple(map(str, parameters)),
        "ISOTROPIC_COUNT": len(definition.isotropic),
        "TRANSVERSE_COUNT": len(definition.transverse),
        "REGIONS": tuple(term.region.name.name for term in terms),
        "REGION_LABELS": tuple(map(_list_labels, terms)),
        # These regions' functions also take how far the point is inside each face.
        "SINGULAR_REGIONS": tuple(
            term.region.name.name for term in terms if _find_singular_powers(term, definition)
        ),
        "DIMENSION": definition.dimension,
        "IS_MARGIN_LOSS": definition.is_margin_loss,
        "IS_LABELLED": definition.is_labelled,
        "IS_POLYNOMIAL": get_polynomial_degree([*chain(*rows), *losses], POINT) is not None,
        # Fractions: each score grows like r**order, or else like exp(r**EXPONENTIAL_ORDER).
        "SCORE_ORDERS": tuple(None if rate else str(power) for rate, power in orders),
        "EXPONENTIAL_ORDER": str(max(orders)[0]),
        # Degrees in the coordinates across the axis: of each score, and of both blocks of M.
        "SCORE_TRANSVERSE_DEGREES": tuple(map(get_transverse_degree, rows)),
        "INTERIOR_TRANSVERSE_DEGREES": tuple(
            get_transverse_degree([entry for matrix in interiors for entry in matrix[block, block]])
            for block in blocks
        ),
    }


def describe_estimator(definition: Definition) -> Module:
    """Return the score, the terms of M and the rule's derivatives of a method."""
    parameters = definition.parameters
    functions = [
        Function(
            "compute_start",
            "An approximate root, from a summary of the model.",
            tuple(definition.start[theta] for theta in parameters),
            (Vector("summary", MODEL_SUMMARY),),
        )
    ]
    interiors = []
    for term in definition.terms:
        jacobian = asymptotics.derive_term_jacobian(term, parameters)
        entries = [asymptotics.get_integrand(entry, term.region.name) for entry in jacobian]
        interiors.append(sp.ImmutableMatrix(*jacobian.shape, entries))
        functions += _describe_term(term, interiors[-1], definition)
    functions += _describe_faces("rule", [asymptotics.derive_rule_face(definition)], definition)
    functions.append(
        Function(
            "compute_rule_jacobian",
            "The derivatives of b, A_u and A_y of rule (2) in the parameters.",
            convert_to_rows(asymptotics.derive_rule_jacobian(definition)),
            (Vector("parameters", parameters),),
        )
    )
    return Module(
        f"The estimating equations of {definition.title}.\n\n{definition.description} A point is "
        "(u, y, z): its coordinate along the axis, one across it, and the length of the other "
        "p - 2. The label is -1 in the first group and 1 in the second.",
        functions,
        _describe_structure(definition, interiors),
    )
