"""What Ruwet and Haesbroeck print in "Classification performance resulting from a 2-means".

The last formulas are from Ruwet's slides, "Detection of influential observations on the error rate
based on the generalized k-means clustering procedure".

Each formula is typed here once, only to be compared with the derived one. Nothing is generated
from this file. Of an integral over y2, the integrand stands here.
"""

from collections.abc import Sequence

import sympy as sp

from twomeans_derive.calculus.gaussian import NormalDensity
from twomeans_derive.notation import (
    GeneratorSlope,
    K,
    delta,
    epsilon,
    mu,
    p,
    sigma,
    tau,
    weight,
    y,
    z,
)
from twomeans_derive.propositions.rule import (
    alpha,
    axial_influence,
    direction_influence,
    intercept_influence,
    transverse_influence,
)

INTERCEPT = tau * (axial_influence[2] + axial_influence[1])
DIRECTION = transverse_influence[1] - transverse_influence[2]
_b, _a2 = intercept_influence, direction_influence[y]


def build_equation_7(first: sp.Expr, second: sp.Expr) -> sp.Expr:
    """Equation (7), given the groups' densities at (0, y2)."""
    return (_b + y * _a2) / alpha * (weight[1] * first - weight[2] * second)


# Equation (8), as the difference of the two densities at (0, y2).
DENSITY_DIFFERENCE = sp.S.Zero


def build_spherical_influence(density_at_zero: sp.Expr) -> sp.Expr:
    return (weight[1] - weight[2]) / alpha * density_at_zero * _b


def build_univariate_influence(first: sp.Expr, second: sp.Expr) -> sp.Expr:
    return (axial_influence[1] + axial_influence[2]) / 2 * (weight[2] * second - weight[1] * first)


PROPOSITION_3 = (
    -2 * mu * K / sigma ** (p + 2)
    * (_b / alpha + y * _a2 / alpha) ** 2
    * GeneratorSlope((mu**2 + y**2 + z**2) / sigma**2)
)  # fmt: skip
PROPOSITION_3_NORMAL = (
    mu / (sigma**3 * alpha**2) * NormalDensity(mu / sigma) * (_b**2 + sigma**2 * _a2**2)
)


def build_univariate_influence2(slope_at_zero: sp.Expr) -> sp.Expr:
    return -slope_at_zero / 4 * (axial_influence[1] + axial_influence[2]) ** 2


def build_asymptotic_loss(axial: sp.Matrix, transverse: sp.Matrix) -> sp.Expr:
    """Given the ASV and ASC of (T11, T21) and of (T12, T22)."""
    along = axial[1, 1] + axial[0, 0] + 2 * axial[0, 1]
    across = transverse[0, 0] + transverse[1, 1] - 2 * transverse[0, 1]
    scale = delta / (4 * sigma**3 * alpha**2) * NormalDensity(delta / (2 * sigma))
    return scale * (tau**2 * along + sigma**2 * across)


def build_rule(first: sp.Matrix, second: sp.Matrix) -> tuple[sp.Matrix, sp.Expr]:
    """A and b of equation (2)."""
    return first - second, -(first.dot(first) - second.dot(second)) / 2


def build_normal_generator(r: sp.Expr) -> sp.Expr:
    return sp.exp(-r / 2)


def build_normal_generator_slope(r: sp.Expr) -> sp.Expr:
    return -sp.exp(-r / 2) / 2


def build_student_generator(r: sp.Expr, nu: sp.Expr) -> sp.Expr:
    return (1 + r / nu) ** (-(nu + p) / 2)


def contaminate_group(clean: sp.Expr, member: sp.Expr, point: sp.Expr) -> sp.Expr:
    """F_{j,ε} of Section 4.2. ``member`` is δ_j(x)."""
    return (1 - epsilon) * clean + epsilon * member * point


def build_cutoff(first: sp.Expr, second: sp.Expr, intercept: sp.Expr) -> sp.Expr:
    """k(y2, ε) of the appendix, given A1, A2 and b."""
    return (-intercept - y * second) / first


def build_error_slope(first: sp.Expr, second: sp.Expr, speed: sp.Expr) -> sp.Expr:
    """Equation (.4), given the groups' densities at k, and the derivative of k."""
    return -(weight[1] * first - weight[2] * second) * speed


CUT_SPEED = -_b / alpha - y * _a2 / alpha  # equation (.5)


def build_error_curvature(first: sp.Expr, second: sp.Expr) -> sp.Expr:
    """Equation (.6), given the slopes of the groups' densities at (0, y2)."""
    return -(first - second) / 2 * CUT_SPEED**2


# Of the first group's density at (0, y2), under model (O).
DENSITY_SLOPE = K / sigma ** (p + 2) * GeneratorSlope((mu**2 + y**2 + z**2) / sigma**2) * 2 * mu


def get_union_sign(order: int) -> int:
    """Of an intersection of that many half-spaces, in the error rate of k clusters."""
    return int((-1) ** (order + 1))


def get_half_space_shapes(count: sp.Expr) -> tuple[tuple[sp.Expr, sp.Expr], sp.Expr]:
    """The shape of A and the length of B in the conclusion's region {A'x + B > 0}."""
    return (p, count), p


def build_means_score(offset: sp.Matrix) -> sp.Matrix:
    return -2 * offset


def build_medoids_score(offset: sp.Matrix) -> sp.Matrix:
    return -offset / sp.sqrt(offset.dot(offset))


def build_slides_integrand(
    v: sp.Matrix, gap: sp.Matrix, lever: sp.Expr, densities: Sequence[sp.Expr], bracket: int = 1
) -> sp.Expr:
    """M11 of 2-means in the plane: the integrand over v1 < 0.

    ``gap`` is T2 − T1, ``lever`` is c1 − T11, and ``densities`` are f and its two slopes at c. In
    the extracted text, 1/‖T2 − T1‖² multiplies the first of the last three integrals; ``bracket``
    extends it over more of them.
    """
    (f, f1, f2), square = densities, gap.dot(gap)
    turned = (gap[0] * v[0] - gap[1] * v[1]) * (f + lever * f1)
    turned += (gap[1] * v[0] + gap[0] * v[1]) * lever * f2
    last = [(v[0] + sp.S.Half) * (f + lever * f1), v[1] * lever * f2, f]
    return 2 * gap[0] / square**2 * turned - sum(last[:bracket]) / square - sum(last[bracket:])
