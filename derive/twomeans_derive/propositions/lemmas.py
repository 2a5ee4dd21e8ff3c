"""The two rules of calculus that the derivations use, each applied to a general integrand."""

import sympy as sp

from twomeans_derive.asymptotics import boundary_speed
from twomeans_derive.calculus.boundary import (
    Face,
    Region,
    build_divergence_identity,
    differentiate_integral,
)
from twomeans_derive.calculus.integrals import SURFACE_MEASURE, define_region
from twomeans_derive.derivation import Step
from twomeans_derive.notation import TABLE, define_symbol, u, y

_REGION = define_region("general_region", "D", "any region with the boundary ∂D")
_BOUNDARY = define_region("general_boundary", "∂D", measure=SURFACE_MEASURE)
_score = define_symbol("general_score", "ψ")
TABLE.add_entry("G", "a level function: negative inside a region, and 0 on its boundary")
TABLE.add_entry("w", "a vector field without divergence")
TABLE.add_entry("n", "the outward unit normal of a boundary")


def state_moving_boundary_lemma() -> Step:
    """Return the rule for the derivative of an integral whose region moves."""
    theta = sp.Dummy(real=True)
    score_rate = define_symbol("score_rate", "(∂ψ/∂θ)")
    level_rate = define_symbol("level_rate", "(∂G/∂θ)")
    gradient_norm = define_symbol("level_gradient_norm", "‖∇G‖", positive=True)
    # The rule is local and of first order, so linear functions stand for all.
    face = Face(_BOUNDARY, gradient_norm * u + level_rate * theta)
    derivative = differentiate_integral(
        _score + score_rate * theta, Region(_REGION, (face,)), theta
    )
    speed = face.derive_speed(theta)
    return Step(
        "Lemma (moving boundary)",
        "Let Ψ be the integral of ψ(x, θ) dF over the region D where G(x, θ) < 0. As θ grows, a "
        "point of ∂D keeps G = 0, so it moves outward at the speed v. The region gains a layer of "
        "that thickness, and the derivative of Ψ is an interior term plus a surface term.",
        {
            boundary_speed: speed,
            define_symbol("general_derivative", "∂Ψ/∂θ"): derivative.subs(theta, 0).subs(
                speed, boundary_speed
            ),
        },
        assumptions=[
            "that f and ψ are continuous, that ∂ψ/∂θ has an integrable bound, and that ∇G is not 0 "
            "on ∂D"
        ],
    )


def state_gauss_lemma() -> Step:
    """Return integration by parts against F."""
    alignment = define_symbol("field_alignment", "(w·n)")
    face = Face(_BOUNDARY, alignment * u + sp.sqrt(1 - alignment**2) * y)
    identity = build_divergence_identity(
        _score + define_symbol("score_along_field", "(w·∇ψ)") * u,
        Region(_REGION, (face,)),
        [sp.S.One, sp.S.Zero, sp.S.Zero],
        define_symbol("log_density_along_field", "(w·∇ log f)"),
    )
    return Step(
        "Lemma (Gauss)",
        "As w has no divergence, that of ψ f w is (w·∇ψ + ψ w·∇ log f) f. By Gauss's theorem its "
        "integral over D equals the outflow through ∂D.",
        {sp.S.Zero: identity.subs(u, 0)},
        assumptions=[
            "that f is positive, that f and ψ are continuous and piecewise differentiable, and "
            "that the outflow through a large sphere tends to 0"
        ],
    )
