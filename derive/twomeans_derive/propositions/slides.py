"""M11 in the plane a second way: by the change of variables in Ruwet's slides."""

import sympy as sp

from twomeans_derive.calculus import gaussian
from twomeans_derive.calculus.integrals import RegionIntegral, define_region
from twomeans_derive.calculus.mixture import SphericalMixture
from twomeans_derive.derivation import Comparison, Derivation, Step, require_zero
from twomeans_derive.estimators.kmeans import (
    CELL,
    CLUSTERS,
    PLANE,
    get_squared_distance,
    transverse_center,
)
from twomeans_derive.normal_losses import get_center
from twomeans_derive.notation import (
    TABLE,
    NotationFunction,
    center,
    define_pair,
    define_symbol,
    half_gap,
    mu,
    tau,
    u,
    y,
)
from twomeans_derive.propositions import cells, matrix, printed, rule

TABLE.add_entry("vᵢ, dv", "the slides' coordinates, in which the clusters do not move")
TABLE.add_entry("f_u, f_y", "the derivatives of f in u and in y")
_FIXED_POINT = sp.Matrix(list(define_pair("fixed_coordinate", "vᵢ").values()))
_HALF_PLANE = define_region("half_plane", "v₁ < 0", measure="dv")
_CENTERS = [sp.Matrix([center[i], transverse_center[i]]) for i in CLUSTERS]
_GAP = _CENTERS[1] - _CENTERS[0]
_ON_AXIS = {transverse_center[1]: 0, transverse_center[2]: 0, center[2]: center[1] + 2 * half_gap}
_image = define_pair(
    "image_coordinate", "ξᵢ", "the coordinates u and y of the point that (v₁, v₂) stands for"
)


class AxialDensitySlope(NotationFunction):
    template = "f_u({})"


class TransverseDensitySlope(NotationFunction):
    template = "f_y({})"


class PlanarDensity(NotationFunction):
    template, partials = "f({})", (AxialDensitySlope, TransverseDensitySlope)


class _Score(NotationFunction):
    """Any score of (u, y, t1). It enters only a check, and is never printed."""

    partials = tuple(sp.Function(f"score_partial_{index}") for index in range(3))


def _get_image() -> sp.Matrix:
    """Return the slides' c(v). It turns and scales so that the first cluster is always v1 < 0."""
    rotation = sp.Matrix([[_GAP[0], -_GAP[1]], [_GAP[1], _GAP[0]]])
    return rotation * _FIXED_POINT / _GAP.dot(_GAP) + (_CENTERS[0] + _CENTERS[1]) / 2


def _derive_area_ratio() -> sp.Expr:
    return sp.factor(_get_image().jacobian(_FIXED_POINT).det())


def _convert_to_plane(expression: sp.Expr) -> sp.Expr:
    """Return ``expression`` in (u, y) again, at centres on the axis."""
    inverse = sp.solve(list(_get_image().subs(_ON_AXIS) - sp.Matrix([u, y])), list(_FIXED_POINT))
    moved = expression.subs(_ON_AXIS).subs(inverse)
    return sp.expand(moved.replace(lambda node: node.is_Function, lambda call: call.expand()))


def _differentiate_integrand(score: sp.Expr) -> sp.Expr:
    """Return the derivative in t1 of the first condition's integrand over v."""
    integrand = (score * PlanarDensity(u, y)).xreplace(dict(zip((u, y), _get_image(), strict=True)))
    return (integrand * _derive_area_ratio()).diff(center[1])


def _derive_velocity() -> sp.Matrix:
    """Return how the point of a fixed v moves with t1."""
    return _get_image().diff(center[1]).applyfunc(_convert_to_plane)


def _convert_to_surface_form() -> sp.Expr:
    """Return M11 once Gauss's theorem has moved the divergence to the hyperplane."""
    score, field = _Score(u, y, center[1]), _derive_velocity()
    flow = score * PlanarDensity(u, y) * field
    expected = flow[0].diff(u) + flow[1].diff(y) + score.diff(center[1]) * PlanarDensity(u, y)
    require_zero(
        "the integrand is a divergence plus the score's own derivative",
        _convert_to_plane(_differentiate_integrand(score) / _derive_area_ratio()) - expected,
    )
    (face,), omega = cells.get_cell(1, trimmed=False).faces, cells.get_score(1, u)
    outflow = RegionIntegral(PLANE, omega * face.derive_flux([*field, 0]))
    interior = RegionIntegral(CELL[1], omega.diff(center[1]))
    return cells.expand_polar_integrals(cells.reduce_integrals(1, interior + outflow))


def _integrate_under_normality(integrand: sp.Expr) -> sp.Expr:
    """Return an integral over v1 < 0 at the centres ∓τ of the balanced normal mixture, σ = 1."""
    model, total = SphericalMixture(dimension=sp.Integer(2), scale=sp.S.One), sp.S.Zero
    planar = _convert_to_plane(integrand / _derive_area_ratio()).subs(rule.SYMMETRIC_CENTERS)
    for sign, weight in model.weights.items():
        per_density = {PlanarDensity(u, y): sp.S.One} | {
            partial(u, y): model.derive_log_density_slope(sign, axis)
            for partial, axis in zip(PlanarDensity.partials, (u, y), strict=True)
        }
        total += weight * model.integrate(planar.xreplace(per_density), sign, [u])
    return sp.factor(total.subs(tau, get_center()))


def derive_means_integrand() -> sp.Expr:
    """Return what M11 of 2-means integrates over v1 < 0."""
    return _differentiate_integrand(get_squared_distance(1).diff(u))


def integrate_printed_entry(bracket: int = 1) -> sp.Expr:
    """Return what the slides' formula gives under the balanced normal mixture."""
    point = _get_image()
    densities = [function(*point) for function in (PlanarDensity, *PlanarDensity.partials)]
    return _integrate_under_normality(
        printed.build_slides_integrand(_FIXED_POINT, _GAP, point[0] - center[1], densities, bracket)
    )


def evaluate_entry(entry: sp.Expr, half_delta: sp.Expr) -> float:
    """Return an entry under the balanced normal mixture as a number."""
    return float(gaussian.unfold_functions(entry).subs(mu, half_delta))


def derive_slides_matrix() -> Derivation:
    """Return the derivation of M11 by the slides' change of variables."""
    point, name = dict(zip((u, y), _get_image(), strict=True)), matrix.BLOCKS[u][0, 0]
    level = sp.cancel(cells.get_cell(1, False).faces[0].level.xreplace(point))
    require_zero("the first cluster is the half-plane v1 < 0", level - 2 * _FIXED_POINT[0])
    entry = _convert_to_surface_form()
    require_zero("this is the surface form", entry - matrix.get_first_row(u, False)[name])
    normal = _integrate_under_normality(derive_means_integrand())
    image = dict(zip(_image.values(), point.values(), strict=True))
    folded = derive_means_integrand().xreplace({v: k for k, v in image.items()}).subs(_ON_AXIS)
    terms = sp.collect(sp.expand(folded), sorted(folded.atoms(sp.Function), key=str), sp.factor)
    velocity = define_symbol("image_velocity", "∂(ξ₁, ξ₂)/∂t₁")
    return Derivation(
        "M₁₁ by the slides' change of variables",
        [
            Step(
                "A region that does not move",
                "This map turns and scales the plane with the centres (tᵢ, sᵢ), so that the first "
                "cluster is always v₁ < 0. The last line is its Jacobian determinant.",
                {**image, "area ratio": _derive_area_ratio()},
                "the slides",
                ["that p = 2, and that f is differentiable"],
            ),
            Step(
                "Differentiate under the integral",
                "For 2-means, Ψ∥₁ integrates 2(ξ₁ − t₁) f(ξ₁, ξ₂) times the area ratio. "
                "Differentiate in t₁, and then put the centres on the axis.",
                {name: RegionIntegral(_HALF_PLANE, terms)},
                "equation (3)",
            ),
            Step(
                "Back to the surface form",
                "For any penalty, go back to (u, y). The integrand is f times the score's own "
                "derivative, plus the divergence of the score times f times the velocity below. By "
                "Gauss's theorem the divergence becomes an integral over H, where the velocity "
                "along the axis is 1/2. The sum is the entry of the derivation named matrix.",
                {velocity: _derive_velocity(), name: entry},
            ),
            Step(
                "Balanced normal groups",
                "For 2-means with σ = 1 and the centres at ∓τ.",
                {tau: get_center(), name: normal},
            ),
        ],
        [
            Comparison(
                "M11 on the slides, as extracted",
                integrate_printed_entry(),
                normal,
                left_side=name,
                reading="The slides' integral is evaluated under the same balanced normal groups.",
            )
        ],
    )
