"""The generated module of k-means. Its functions act on one coordinate, and so serve any p."""

import sympy as sp

from twomeans_derive import asymptotics
from twomeans_derive.calculus.boundary import Face
from twomeans_derive.codegen.description import Function, Module
from twomeans_derive.derivation import require_zero
from twomeans_derive.estimators.kmeans import (
    CELL,
    define_kmeans,
    get_squared_distance,
    transverse_center,
)
from twomeans_derive.notation import (
    PenaltyCurvature,
    PenaltySlope,
    center,
    distance,
    radius,
    u,
    y,
    z,
)

slope, curvature, offset, own_offset, other_offset, first_center, second_center = sp.symbols(
    "slope curvature offset own_offset other_offset first_center second_center", real=True
)
gap = sp.Symbol("gap", positive=True)


def _rewrite_in_offsets(expression: sp.Expr) -> sp.Expr:
    in_distance = expression.xreplace({get_squared_distance(1): distance**2})
    named = in_distance.xreplace(
        {PenaltySlope(distance): slope, PenaltyCurvature(distance): curvature}
    )
    return named.subs(center[1], u - offset)


def _derive_speeds(face: Face, squared_length: sp.Expr, length: sp.Symbol) -> dict[str, sp.Expr]:
    """Return the face's speeds, with the norm of its gradient written as a multiple of a length."""
    norm = sp.sqrt(sp.cancel(face.gradient_norm**2 / squared_length)) * length
    speeds = {
        "own": face.derive_speed(center[1]),
        "other": face.derive_speed(center[2]),
        "radius": face.derive_speed(radius),
        "own_relative": face.derive_speed(center[1]) - face.derive_flux([1, 0, 0]),
    }
    offsets = {center[1]: u - own_offset, center[2]: u - other_offset}
    return {
        name: sp.simplify(speed * face.gradient_norm / norm).subs(offsets).factor()
        for name, speed in speeds.items()
    }


def describe_kmeans() -> Module:
    """Return the score, the terms of M and the rule's derivatives of generalized k-means."""
    definition = define_kmeans(trimmed=True)
    term = definition.terms[0]
    score = term.score[0]
    require_zero("the score depends on x - T alone", score.diff(center[1]) + score.diff(u))
    jacobian = asymptotics.derive_term_jacobian(term, [center[1]])
    # One diagonal entry shows both the identity and the outer-product part.
    interior = sp.Poly(_rewrite_in_offsets(asymptotics.get_integrand(jacobian[0], CELL[1])), offset)
    squared_gap = get_squared_distance(1).subs({u: center[2], y: transverse_center[2], z: 0})
    facet = _derive_speeds(term.region.faces[0], squared_gap, gap)
    sphere = _derive_speeds(term.region.faces[1], get_squared_distance(1), radius)
    rule = asymptotics.derive_rule_jacobian(definition).subs(
        {center[1]: first_center, center[2]: second_center}
    )
    relative = (
        "own_relative is the speed with the own centre, less the face's normal. Gauss's theorem "
        "puts it in the place of own where the interior term is the score times the gradient of "
        "the log density."
    )
    return Module(
        "Generalized k-means: conditions (3) of Ruwet and Haesbroeck, and the terms of M.\n\n"
        "An offset is one coordinate of x - T. slope and curvature are Ω' and Ω'' at the distance.",
        [
            Function(
                "compute_score_gain",
                "The score ω, the gradient of Ω(‖x - T‖), is this multiple of x - T.",
                sp.cancel(_rewrite_in_offsets(score) / offset),
                (distance, slope),
            ),
            Function(
                "compute_interior_coefficients",
                "∂ω/∂T = identity * I + outer * (x - T)(x - T)'.",
                {
                    sp.Symbol("identity"): interior.nth(0),
                    sp.Symbol("outer"): sp.factor(interior.nth(2)),
                },
                (distance, slope, curvature),
            ),
            Function(
                "compute_facet_speeds",
                "The outward speed of a cell's facet as its own centre, or the other, moves. The "
                f"centres are gap apart.\n\n{relative}",
                {sp.Symbol(name): facet[name] for name in ("own", "other", "own_relative")},
                (own_offset, other_offset, gap),
            ),
            Function(
                "compute_sphere_speeds",
                "The outward speed of the trimming sphere as its centre moves or its radius grows.",
                {sp.Symbol(name): sphere[name] for name in ("own", "radius", "own_relative")},
                (own_offset, radius),
            ),
            Function(
                "compute_rule_jacobian",
                "The derivatives of b and of A in rule (2), in one coordinate of the two centres.",
                {
                    sp.Symbol("intercept"): tuple(rule[0, :2]),
                    sp.Symbol("direction"): tuple(rule[1, :2]),
                },
                (first_center, second_center),
            ),
        ],
    )
