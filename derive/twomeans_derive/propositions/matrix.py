"""M of 2-means: the derivative of conditions (3) in the centres, with or without trimming."""

from functools import cache

import sympy as sp

from twomeans_derive import asymptotics
from twomeans_derive.calculus.boundary import Face, Region, build_divergence_identity
from twomeans_derive.calculus.integrals import (
    RegionIntegral,
    define_region,
    map_integrands,
    replace_integrals,
)
from twomeans_derive.calculus.spherical import cosine
from twomeans_derive.derivation import Derivation, Step, require_zero
from twomeans_derive.estimators.definition import Term
from twomeans_derive.estimators.kmeans import (
    CELL,
    CLUSTERS,
    get_squared_distance,
    transverse_center,
)
from twomeans_derive.notation import (
    NotationFunction,
    Penalty,
    center,
    define_block,
    define_pair,
    define_symbol,
    delta,
    distance,
    half_gap,
    u,
    y,
)
from twomeans_derive.propositions import cells, lemmas
from twomeans_derive.propositions.cells import CENTER_COORDINATES, get_integral_name

BLOCKS = {
    u: define_block("axial", "M∥", "M along the axis: the derivative of Ψ∥ᵢ in tⱼ"),
    y: define_block("transverse", "M⊥", "M across the axis: the derivative of Ψ⊥ᵢ in sⱼ"),
}
BLOCK_NAMES = {u: define_symbol("axial_block", "M∥"), y: define_symbol("transverse_block", "M⊥")}
CONDITIONS = {
    u: define_pair("axial_condition", "Ψ∥ᵢ", "coordinate u of the integral of ω(x − Tᵢ) over Cᵢ"),
    y: define_pair(
        "transverse_condition", "Ψ⊥ᵢ", "coordinate y of the integral of ω(x − Tᵢ) over Cᵢ"
    ),
}
_surface = get_integral_name("transverse_surface")


class UnivariateDensity(NotationFunction):
    template = "f({})"


@cache
def derive_entry(equation: sp.Symbol, parameter: sp.Symbol, trimmed: bool) -> sp.Expr:
    """Return the derivative in ``parameter`` of the equation that belongs to another one."""
    row = cells.get_row(equation, trimmed)
    return sum(
        cells.reduce_integrals(
            i, asymptotics.derive_jacobian_entry(cells.get_term(i, trimmed), row, parameter)
        )
        for i in CLUSTERS
    )


def derive_surface_form(axis: sp.Symbol, trimmed: bool) -> sp.ImmutableMatrix:
    """Return a block of M straight from the moving-boundary rule."""
    coordinates = CENTER_COORDINATES[axis].values()
    return sp.ImmutableMatrix(
        [[derive_entry(a, b, trimmed) for b in coordinates] for a in coordinates]
    )


@cache
def derive_translation_identity(cluster: int, axis: sp.Symbol, trimmed: bool) -> sp.Expr:
    """Return the zero that Gauss's theorem gives for a translation along ``axis``."""
    parameter = CENTER_COORDINATES[axis][cluster]
    identity = asymptotics.derive_translation_identity(
        cells.get_term(cluster, trimmed), cells.get_row(parameter, trimmed), parameter
    )
    in_offsets = {
        cells.group_mean[j]: u - cells.INWARD_SIGN[cluster] * cells.group_offset[j]
        for j in CLUSTERS
    }
    gradient = {
        k: v.xreplace(in_offsets) for k, v in cells.derive_log_density_gradient()[0].items()
    }
    return cells.reduce_integrals(cluster, identity.xreplace(gradient))


def _derive_rotation_identity(cluster: int, trimmed: bool) -> sp.Expr:
    """Return the zero that Gauss's theorem gives for a rotation about a centre."""
    field = [-y, u - center[cluster], sp.S.Zero]
    gradient = cells.derive_log_density_gradient()[0].values()
    identity = build_divergence_identity(
        cells.get_score(cluster, y),
        cells.get_cell(cluster, trimmed),
        field,
        sum(part * slope for part, slope in zip(field, gradient, strict=False)),
    )
    return cells.reduce_integrals(cluster, identity)


def _name_rotation_identity(cluster: int, trimmed: bool) -> sp.Expr:
    named = cells.name_polar_integrals(_derive_rotation_identity(cluster, trimmed))
    return sp.collect(
        named, [get_integral_name("transverse_interior", cluster, j) for j in CLUSTERS]
    )


@cache
def derive_density_form(axis: sp.Symbol, trimmed: bool) -> sp.ImmutableMatrix:
    """Return a block of M with the derivative moved from Ω' to the density.

    Ω'' is gone, and with it every point mass at a kink or at the centre.
    """
    identities = sp.diag(*(derive_translation_identity(i, axis, trimmed) for i in CLUSTERS))
    return (derive_surface_form(axis, trimmed) + identities).applyfunc(cells.name_polar_integrals)


def _solve_surface_term(cluster: int, trimmed: bool) -> sp.Expr:
    identity = _name_rotation_identity(cluster, trimmed)
    return sp.solve(identity.subs(get_integral_name("score", cluster), 0), _surface)[0]


@cache
def derive_transverse_determinant(trimmed: bool) -> sp.Expr:
    """Return the determinant of the transverse block, in a form that does not cancel as Δ → 0."""
    block = derive_density_form(y, trimmed)
    rows = [block.row(i - 1).subs(_surface, _solve_surface_term(i, trimmed)) for i in CLUSTERS]
    means = cells.group_mean
    geometry = {center[2]: center[1] + 2 * half_gap, means[2]: means[1] + delta}
    return sp.factor(sp.Matrix.vstack(*rows).subs(geometry).det())


def derive_condition(cluster: int, axis: sp.Symbol = u) -> sp.Expr:
    """Return one coordinate of condition (3), in polar form."""
    integral = RegionIntegral(CELL[cluster], cells.get_score(cluster, axis))
    return cells.expand_polar_integrals(cells.reduce_integrals(cluster, integral))


def get_first_row(axis: sp.Symbol, trimmed: bool) -> dict[sp.Symbol, sp.Expr]:
    """Return the first row of a block of the surface form, by its symbols."""
    row = derive_surface_form(axis, trimmed).row(0).applyfunc(cells.expand_polar_integrals)
    return dict(zip(BLOCKS[axis].row(0), row, strict=True))


def _derive_univariate_entry() -> sp.Expr:
    """Return M11 at p = 1, where the centre is one more moving boundary: ω changes sign there."""
    cutoff = (center[1] + center[2]) / 2
    points = {sp.Dummy(): position for position in (center[1], cutoff)}
    at_center, at_cutoff = points
    outer = Region(define_region("outer_interval", "u < t₁"), (Face(at_center, u - center[1]),))
    inner = Region(
        define_region("inner_interval", "t₁ < u < t₁ + h"),
        (Face(at_center, center[1] - u), Face(at_cutoff, u - cutoff)),
    )
    total = sum(
        asymptotics.derive_jacobian_entry(
            Term(region, sp.ImmutableMatrix([Penalty(sign * (u - center[1])).diff(u)])),
            0,
            center[1],
        )
        for region, sign in ((outer, -1), (inner, 1))
    )

    def evaluate_point(region: sp.Symbol, body: sp.Expr) -> sp.Expr:
        if region not in points:
            return RegionIntegral(region, body)
        return (body * UnivariateDensity(u)).subs(u, points[region])

    return replace_integrals(total, evaluate_point).subs(center[2], center[1] + 2 * half_gap)


def _derive_plane_speeds() -> dict[sp.Symbol, sp.Expr]:
    (face,) = cells.get_cell(1, False).faces
    speeds = {
        define_symbol("plane_level", "G"): face.level,
        define_symbol("level_gradient_norm", "‖∇G‖", positive=True): cells.convert_to_polar(
            1, face.gradient_norm
        ),
    }
    for axis, text in ((u, "v(tᵢ)"), (y, "v(sᵢ)")):
        for i, name in define_pair(f"plane_speed_{axis}", text).items():
            speed = cells.convert_to_polar(1, face.derive_speed(CENTER_COORDINATES[axis][i]))
            speeds[name] = sp.expand(speed.subs(cosine, half_gap / distance))
    return speeds


def _derive_polar_rates(axis: sp.Symbol) -> dict[sp.Symbol, sp.Expr]:
    """Return the derivatives of ρ and of a direction cosine in the first centre's coordinate."""
    parameter, length = CENTER_COORDINATES[axis][1], sp.sqrt(get_squared_distance(1))
    name, text = ("c", "t₁") if axis == u else ("e", "s₁")
    return {
        define_symbol(f"{label}_rate_{axis}", f"∂{written}/∂{text}"): sp.expand(
            cells.convert_to_polar(1, value.diff(parameter))
        )
        for label, written, value in (
            ("distance", "ρ", length),
            ("cosine", name, (axis - parameter) / length),
        )
    }


def _build_surface_steps() -> list[Step]:
    mixed = [
        derive_entry(a, b, False)
        for t in center.values()
        for s in transverse_center.values()
        for a, b in ((t, s), (s, t))
    ]
    require_zero("M has no entries between the axis and the coordinates across it", *mixed)
    return [
        Step(
            "What is differentiated",
            "M is the derivative of conditions (3) in the centres. Centre i is at (tᵢ, sᵢ, 0); "
            "after differentiating, sᵢ is set to 0. Then u − t₁ = c ρ and y = e ρ in C₁, so "
            "ω(x − T₁) has the coordinates Ω′(ρ) c and Ω′(ρ) e. In C₂, u − t₂ = −c ρ. This M is "
            "the one that section 4.2 of the paper names but does not write out.",
            {
                CONDITIONS[axis][i]: RegionIntegral(
                    CELL[i], cells.convert_to_polar(i, cells.get_score(i, axis))
                )
                for axis in (u, y)
                for i in CLUSTERS
            },
            "equation (3)",
            ["that the centres lie on the axis"],
        ),
        lemmas.state_moving_boundary_lemma(),
        Step(
            "The speed of the hyperplane",
            "For C₁, G is the squared distance to T₁ less that to T₂. On H, c ρ = h. Below, "
            "v(θ) is the speed of H as the coordinate θ of a centre grows.",
            _derive_plane_speeds(),
        ),
        Step(
            "Along the axis",
            "Apply the lemma with ψ = Ω′(ρ) c, which is Ω′(ρ) h/ρ on H. The first two equations "
            "give its derivative in t₁. Moving T₂ changes only the region, so it gives only a "
            "surface term. The second row of M∥ has the same entries, exchanged, with C₂ for C₁.",
            _derive_polar_rates(u) | get_first_row(u, False),
            assumptions=["that p ≥ 2, so that 1/ρ is integrable, and that Ω′ is differentiable"],
        ),
        Step(
            "Across the axis",
            "The same, with ψ = Ω′(ρ) e. An entry that mixes two different coordinates is odd in "
            "one across the axis, and vanishes. So M consists of M∥ and p − 1 copies of M⊥.",
            _derive_polar_rates(y) | get_first_row(y, False),
        ),
        Step(
            "One dimension",
            "At p = 1, H is the point u = t₁ + h, and ω jumps by 2Ω′(0) at the centre. So split C₁ "
            "there, and apply the lemma to each part. The centre is one more moving boundary, "
            "which gives 2-medoids the last term.",
            {BLOCKS[u][0, 0]: _derive_univariate_entry()},
        ),
    ]


def _build_translation_step(axis: sp.Symbol) -> Step:
    kind = "axial" if axis == u else "transverse"
    names = get_integral_name(f"{kind}_interior", 1, 1), get_integral_name(f"{kind}_surface")
    identity = derive_translation_identity(1, axis, False)
    grouped = map_integrands(identity, lambda _, body: sp.factor_terms(body))
    entry = "M∥₁₁" if axis == u else "M⊥₁₁"
    geometry, factors = ("On H, w·n = 1.", "λⱼ aⱼ") if axis == u else ("On H, w·n = 0.", "λⱼ")
    return Step(
        f"Translation {'along' if axis == u else 'across'} the axis",
        f"Apply Gauss's lemma to C₁, with w the unit vector in {axis} and ψ the coordinate {axis} "
        f"of ω(x − T₁). {geometry} Adding this zero to {entry} cancels its interior term, and with "
        f"it Ω″. The same holds for C₂, and B{entry[1]}ᵢⱼ is the integral over Cᵢ with {factors}. "
        "As Ω″ is gone, the result passes to the limit of smooth penalties, and so holds where Ω′ "
        + ("jumps, and at p = 1." if axis == u else "jumps."),
        {sp.S.Zero: grouped}
        | cells.get_integral_definitions(*names)
        | {BLOCK_NAMES[axis]: derive_density_form(axis, False)},
    )


def _build_determinant_step() -> Step:
    interior = [get_integral_name("transverse_interior", i, j) for i in CLUSTERS for j in CLUSTERS]
    require_zero(
        "the entries of M⊥ add up to minus the interior terms",
        sum(derive_density_form(y, False)) + sum(interior),
    )
    return Step(
        "Stability across the axis",
        "Condition (3) says that Qᵢ = 0, so each cluster's identity gives U⊥. Put that of Cᵢ into "
        "row i of M⊥, and use t₂ − t₁ = 2h and μ₂ − μ₁ = Δ in the determinant. M is minus the "
        "Hessian of the objective. The entries of M⊥ add up to minus the sum of the B⊥ᵢⱼ, so one "
        "eigenvalue is negative. The other is negative too, and the pair stable against tilting, "
        "exactly if the determinant is positive.",
        {
            **{
                (f"for row {i}", _surface): sp.collect(_solve_surface_term(i, False), interior)
                for i in CLUSTERS
            },
            define_symbol("transverse_determinant", "det M⊥"): derive_transverse_determinant(False),
        },
        assumptions=["that g decreases and Ω increases, so that the B⊥ᵢⱼ are positive"],
    )


def _build_density_steps() -> list[Step]:
    gradient, rates = cells.derive_log_density_gradient()
    return [
        lemmas.state_gauss_lemma(),
        Step(
            "The gradient of the log density",
            "Differentiate the density of model (M), and collect each group's terms. In C₁, "
            "aⱼ = u − μⱼ; in C₂, aⱼ = μⱼ − u.",
            {cells.density: cells.get_mixture_density()} | rates | gradient,
        ),
        _build_translation_step(y),
        Step(
            "Rotation",
            "Apply Gauss's lemma to C₁ again, with the rotation w = (−y, u − t₁, 0) and ψ the "
            "coordinate y of ω(x − T₁). It keeps ρ, so w·∇ψ is Ω′(ρ) c; and on H, w·n = −y. "
            "Then write each integral by its name. A rotation about T₂ does the same for C₂.",
            cells.get_integral_definitions(get_integral_name("score", 1))
            | {
                ("the lemma", sp.S.Zero): map_integrands(
                    _derive_rotation_identity(1, False), lambda _, body: sp.factor_terms(body)
                ),
                ("first cluster", sp.S.Zero): _name_rotation_identity(1, False),
                ("second cluster", sp.S.Zero): _name_rotation_identity(2, False),
            },
        ),
        _build_determinant_step(),
        _build_translation_step(u),
    ]


def derive_matrix() -> Derivation:
    """Return the derivation of M."""
    return Derivation("The matrix M", [*_build_surface_steps(), *_build_density_steps()])
