"""The one derivation: from a definition to M, the influence function, the covariance and the loss.

Nothing here knows a method or a model. Integrals stay ``RegionIntegral`` objects, or are left to
a function that the caller passes.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import product

import sympy as sp

from twomeans_derive.calculus.boundary import (
    Face,
    Region,
    build_divergence_identity,
    differentiate_integral,
)
from twomeans_derive.calculus.integrals import (
    SURFACE_MEASURE,
    RegionIntegral,
    define_region,
    replace_integrals,
)
from twomeans_derive.estimators.definition import PLANAR_POINT, Definition, Term
from twomeans_derive.notation import POINT, define_symbol, epsilon, fixed, p, u, y

# The integral of an integrand over a region, against one group's weighted part of F.
type GroupIntegrator = Callable[[Region, sp.Expr, int], sp.Expr]

# Factoring a rational function of more symbols than this takes longer than it is worth.
MAX_FACTORED_SYMBOLS = 12
RULE_BOUNDARY = define_region("H", "H", "the hyperplane between two clusters", SURFACE_MEASURE)
LOG_DENSITY_GRADIENT = {
    axis: define_symbol(f"log_density_slope_{axis}", f"(∂ log f/∂{axis})") for axis in (u, y)
}
# On a boundary whose normal points from the own group's side to the other's: each group's
# weighted density, and its derivative along the normal.
own_density, other_density, own_slope, other_slope = sp.symbols(
    "own_density other_density own_slope other_slope", real=True
)
boundary_speed = define_symbol("speed", "v", "the speed of a boundary along its normal")
cut_influence = define_symbol("cut_influence", "IF(cut)")
tilt_influence = define_symbol("tilt_influence", "IF(tilt)")
cut_curvature = define_symbol("cut_curvature", "κ₀", "the coefficient of IF(cut)² in IF2(ER)")
tilt_curvature = define_symbol("tilt_curvature", "κ₂", "the coefficient of IF(tilt)² in IF2(ER)")
cut_variance = define_symbol("cut_variance", "ASV(cut)")
tilt_variance = define_symbol("tilt_variance", "ASV(tilt)")


def differentiate_at_zero(expression: sp.Expr, order: int = 1) -> sp.Expr:
    """Return the influence function of that order: the derivative in ε at 0."""
    return expression.diff(epsilon, order).subs(epsilon, 0)


def derive_term_jacobian(term: Term, parameters: Sequence[sp.Symbol]) -> sp.ImmutableMatrix:
    """Return one term's part of M: an interior integral, and one over each moving face."""
    return sp.ImmutableMatrix(
        len(term.score),
        len(parameters),
        lambda row, column: derive_jacobian_entry(term, row, parameters[column]),
    )


@lru_cache(maxsize=1024)
def derive_jacobian_entry(term: Term, row: int, parameter: sp.Symbol) -> sp.Expr:
    """Return one term's part of the derivative of equation ``row`` in ``parameter``."""
    return differentiate_integral(term.score[row], term.region, parameter)


@lru_cache(maxsize=1024)
def _find_translated_axis(score: sp.Expr, parameter: sp.Symbol) -> sp.Symbol | None:
    """Return the coordinate along which ``parameter`` translates ``score``, if there is one."""
    if not score.has(parameter):
        return None
    rate = score.diff(parameter)
    return next((axis for axis in (u, y) if sp.expand(rate + score.diff(axis)) == 0), None)


def derive_translation_identity(term: Term, row: int, parameter: sp.Symbol) -> sp.Expr:
    """Return Gauss's theorem for the translation by ``parameter``, or 0 if it is none."""
    if (axis := _find_translated_axis(term.score[row], parameter)) is None:
        return sp.S.Zero
    field = [sp.S(int(coordinate == axis)) for coordinate in POINT]
    return build_divergence_identity(
        term.score[row], term.region, field, LOG_DENSITY_GRADIENT[axis]
    )


def derive_density_form(term: Term, row: int, parameter: sp.Symbol) -> sp.Expr:
    """Return an entry of M with the derivative moved from the score to the density, if it can be.

    No derivative of the score is left, so the score may jump.
    """
    entry, score = derive_jacobian_entry(term, row, parameter), term.score[row]
    if (axis := _find_translated_axis(score, parameter)) is None:
        return entry
    opposites = (RegionIntegral(term.region.name, score.diff(v)) for v in (parameter, axis))
    return entry + derive_translation_identity(term, row, parameter) - sum(opposites)


def get_integrand(integrals: sp.Expr, domain: sp.Symbol) -> sp.Expr:
    """Return what a sum of integrals integrates over ``domain``."""
    return replace_integrals(integrals, lambda name, body: body if name == domain else 0)


def eliminate_parameters(jacobian: sp.Matrix, count: int) -> tuple[sp.Matrix, sp.Matrix]:
    """Solve the linearised equations for all but the first ``count`` parameters.

    Return the Schur complement, and the multiples of the eliminated scores that join the others.
    """
    gain = -jacobian[:count, count:] * jacobian[count:, count:].inv()
    return jacobian[:count, :count] + gain * jacobian[count:, :count], gain


def contaminate_equations(jacobian: sp.Matrix, influence: sp.Matrix, score: sp.Matrix) -> sp.Matrix:
    """Return Ψ under (1 - ε) F plus the mass ε at x, to first order in the parameters' move."""
    return (1 - epsilon) * jacobian * (epsilon * influence) + epsilon * score


@lru_cache(maxsize=128)
def derive_response(jacobian: sp.ImmutableMatrix) -> sp.ImmutableMatrix:
    """Return the influence on the parameters per unit of score, which is minus M's inverse."""
    influence, score = (
        sp.Matrix(sp.symbols(f"{name}:{jacobian.rows}", cls=sp.Dummy)) for name in "ab"
    )
    slope = differentiate_at_zero(contaminate_equations(jacobian, influence, score))
    coefficients = slope.jacobian(influence)
    simplify = sp.factor if len(jacobian.free_symbols) <= MAX_FACTORED_SYMBOLS else sp.factor_terms
    # Cofactors need no pivot, which could be zero for particular values of the symbols.
    determinant = simplify(coefficients.det(method="laplace"))
    if determinant == 0:
        raise ValueError("M is singular, so the parameters have no influence function")
    adjugate = coefficients.adjugate(method="laplace").applyfunc(simplify)
    return sp.ImmutableMatrix(adjugate * -slope.jacobian(score) / determinant)


def derive_meat_entry(
    terms: Sequence[Term],
    rows: tuple[int, int],
    integrate: GroupIntegrator,
    weights: Mapping[int, sp.Expr],
) -> sp.Expr:
    """Return the covariance of two scores. Fixed group sizes remove the part between groups."""
    total = sp.S.Zero
    for group, weight in weights.items():
        for first, second in product(terms, repeat=2):
            integrand = first.score[rows[0]] * second.score[rows[1]]
            if integrand != 0 and (region := first.region.intersect(second.region)):
                total += integrate(region, integrand, group)
        means = [sum(integrate(t.region, t.score[row], group) for t in terms) for row in rows]
        total -= fixed * means[0] * means[1] / weight
    return total


def derive_covariance(response: sp.Matrix, meat: sp.Matrix) -> sp.Matrix:
    """Return the covariance of the influence function ``response`` times the score."""
    return response * meat * response.T


def solve_boundary(direction: sp.Matrix, intercept: sp.Expr) -> sp.Expr:
    """Return u on the hyperplane A'x + b = 0, as a function of y: the paper's k."""
    axial, transverse, constant = sp.symbols("axial transverse constant", cls=sp.Dummy)
    (solution,) = sp.solve(axial * u + transverse * y + constant, u)
    return solution.xreplace({axial: direction[0], transverse: direction[1], constant: intercept})


def derive_rule_face(definition: Definition) -> Face:
    """Return the rule's boundary, as a face of the region that goes to the first group."""
    return Face(RULE_BOUNDARY, -definition.direction.dot(PLANAR_POINT) - definition.intercept)


def derive_rule_jacobian(definition: Definition) -> sp.ImmutableMatrix:
    """Return the derivatives of the rule's intercept and direction in the parameters."""
    rule = sp.ImmutableMatrix([definition.intercept, *definition.direction])
    return rule.jacobian(definition.parameters)


def derive_cut_and_tilt(direction: sp.Matrix, intercept: sp.Expr) -> sp.ImmutableMatrix:
    """Return the two coefficients of the rule's boundary u = cut + tilt * y."""
    boundary = solve_boundary(direction, intercept)
    return sp.ImmutableMatrix([boundary.subs(y, 0), boundary.diff(y)])


@cache
def derive_error_rate_derivative(order: int) -> sp.Expr:
    """Return a derivative of equation (5) per unit area of a boundary that moves along its normal.

    The second derivative is that of an optimal rule, on whose boundary the densities agree.
    """
    height, acceleration = sp.Dummy(real=True), sp.Dummy(real=True)
    # Moving the boundary outward reassigns a layer from the other group to the own one.
    layer = (other_density + other_slope * height) - (own_density + own_slope * height)
    displacement = epsilon * boundary_speed + epsilon**2 * acceleration / 2
    change = sp.Poly(layer, height).integrate().as_expr().subs(height, displacement)
    derivative = differentiate_at_zero(change, order)
    return sp.factor(derivative if order == 1 else derivative.subs(other_density, own_density))


def derive_curvature_integrands() -> dict[sp.Symbol, sp.Expr]:
    """Return what κ₀ and κ₂ integrate over the boundary, in the slopes of the densities."""
    form = derive_error_rate_derivative(2).subs(boundary_speed, cut_influence + tilt_influence * y)
    return {
        cut_curvature: form.diff(cut_influence, 2) / 2,
        tilt_curvature: form.diff(tilt_influence, 2) / 2,
    }


# Spherical groups are even in y, so the product of the two influences integrates to 0.
SECOND_ORDER_INFLUENCE = cut_curvature * cut_influence**2 + tilt_curvature * tilt_influence**2


def derive_asymptotic_loss() -> sp.Expr:
    """Return half the mean of IF2. The tilt has p - 1 coordinates, each with the same variance."""
    mean_squares = {cut_influence**2: cut_variance, tilt_influence**2: (p - 1) * tilt_variance}
    return SECOND_ORDER_INFLUENCE.subs(mean_squares) / 2
