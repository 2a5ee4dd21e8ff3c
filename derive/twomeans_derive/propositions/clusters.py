"""k-means under normal groups: the moving-boundary rule on each facet of the Voronoi cells.

Cells interact in pairs, so the definition of 2-means gives everything for one facet, in that
facet's own frame: the origin midway between the two centres, and u towards the neighbour.
"""

from collections.abc import Sequence

import sympy as sp

from twomeans_derive import asymptotics
from twomeans_derive.calculus import gaussian
from twomeans_derive.calculus import normal_polyhedra as polyhedra
from twomeans_derive.calculus.integrals import (
    RegionIntegral,
    define_region,
    expand_integrals,
    name_integrals,
    replace_integrals,
)
from twomeans_derive.calculus.normal_polyhedra import FACET, MOMENTS, cell_mass
from twomeans_derive.derivation import Derivation, Step, require_zero
from twomeans_derive.estimators.kmeans import (
    CLUSTERS,
    PLANE,
    SQUARE,
    substitute_penalty,
    transverse_center,
)
from twomeans_derive.notation import (
    POINT,
    TABLE,
    center,
    define_symbol,
    delta,
    half_gap,
    p,
    u,
    weight,
    y,
)
from twomeans_derive.propositions import cells, error_rate, lemmas, rule
from twomeans_derive.propositions.covariance import asymptotic_loss

_cluster_count = define_symbol(
    "cluster_count", "k", "the number of clusters", integer=True, positive=True
)
_CELL_BOUNDARY = define_region("cell_boundary", "∂Cᵢ", measure="dS")
_ALL_FACETS = define_region("all_facets", "H_all", "the union of all facets, each taken once", "dS")
TABLE.add_entry("Mᵢⱼ", "the block of M for the equation of Tᵢ and the coordinates u and y of Tⱼ")
TABLE.add_entry("W", "minus the inverse of M")
TABLE.add_entry("Hess", "the matrix of IF2(ER) as a quadratic form in IF(T)")
_FRAME = {center[1]: -half_gap, center[2]: half_gap} | dict.fromkeys(transverse_center.values(), 0)
_BLOCKS = {1: define_symbol("own_block", "Mᵢᵢ"), 2: define_symbol("neighbor_block", "Mᵢⱼ")}


def _convert_to_frame(integrals: sp.Expr) -> sp.Expr:
    """Return integrals over the first cell and its facet, for Ω(ρ) = ρ², in the facet's frame."""
    integrals = substitute_penalty(integrals, SQUARE)

    def convert_integral(region: sp.Symbol, body: sp.Expr) -> sp.Expr:
        if region == PLANE:
            return RegionIntegral(FACET, body.subs(_FRAME).subs(u, 0))
        return RegionIntegral(polyhedra.CELL, body.subs(_FRAME))

    return expand_integrals(replace_integrals(integrals, convert_integral), POINT)


def _derive_block(cluster: int) -> sp.ImmutableMatrix:
    """Return the derivative of the first cell's equations in one centre."""
    rows = map(cells.get_row, (center[1], transverse_center[1]))
    return sp.ImmutableMatrix(
        [
            [
                _convert_to_frame(asymptotics.derive_jacobian_entry(cells.get_term(1), row, theta))
                for theta in (center[cluster], transverse_center[cluster])
            ]
            for row in rows
        ]
    )


def _name_moments(integrals: sp.Expr) -> sp.Expr:
    names = {RegionIntegral(FACET, y**order): moment for order, moment in enumerate(MOMENTS)}
    return name_integrals(integrals, names | {RegionIntegral(polyhedra.CELL, 1): cell_mass})


def _build_center_steps() -> list[Step]:
    blocks = {_BLOCKS[i]: _derive_block(i) for i in CLUSTERS}
    named = {name: block.applyfunc(_name_moments) for name, block in blocks.items()}
    # Across the plane of the means, a coordinate is standard normal on every facet.
    moments = {m: MOMENTS[0] * gaussian.compute_expectation(y**n, y) for n, m in enumerate(MOMENTS)}
    across = {
        define_symbol(f"{name}_across", text): block[1, 1].xreplace(moments)
        for (name, block), text in zip(named.items(), ("M⊥ᵢᵢ", "M⊥ᵢⱼ"), strict=True)
    }
    condition = [RegionIntegral(polyhedra.CELL, cells.get_score(1, axis)) for axis in (u, y)]
    return [
        Step(
            "Cells and facets",
            "Each of the k centres solves condition (3) over its Voronoi cell, with the score "
            "2(x − Tᵢ). Lengths are in units of σ. Each facet has its own frame: the origin midway "
            "between Tᵢ and Tⱼ, u towards Tⱼ, and y along the facet in the plane of the means. If "
            "the means lie on a line, there is no y. In the frame of any of its facets, Tᵢ is at "
            "u = −h and y = 0, so the condition is that this vector is 0.",
            {
                define_symbol("cell_condition", "Ψᵢ"): sp.Matrix(condition).applyfunc(
                    _convert_to_frame
                )
            },
            "equation (3)",
            [
                "normal groups with equal spherical covariance, whose means span at most a plane",
                "that the optimal centres are unique and lie in that plane",
            ],
        ),
        lemmas.state_moving_boundary_lemma(),
        Step(
            "The blocks of M",
            "Differentiating in Tᵢ gives an interior term, and a surface term for each facet; one "
            "facet is shown. Tⱼ moves only the facet that the two cells share, so the block is "
            "zero for cells that do not touch. Edges have no area and add nothing.",
            blocks,
        ),
        Step(
            "M from three moments of each facet",
            "The interior term enters once. Each facet's terms are turned from its own frame into "
            "common coordinates, and added. A coordinate across the plane acts as y does, but is "
            "standard normal on every facet; so each of them has the same k × k block M⊥.",
            named | across,
        ),
        Step(
            "The moments under one group",
            "On a facet, a group's density is φ(d_mean) φ(y − y_mean), once the coordinates across "
            "the plane are integrated out. So the moments are those of a normal variable over an "
            "interval, whose ends may be infinite. The mixture's moments are the weighted sums.",
            polyhedra.derive_facet_moments(),
        ),
        lemmas.state_gauss_lemma(),
        Step(
            "Cell integrals from facet integrals",
            "Take one group, and a cell that does not hold its mean. The cell is convex, so a "
            "direction x∥ exists. In the plane of the means, where dS is length, the density "
            "φ(x∥) φ(x⊥) is the divergence of the field −(1 − Φ(x∥)) φ(x⊥) along x∥, which "
            "vanishes far out in the cell. So Gauss's theorem gives the cell's mass as an integral "
            "over its facets. The cell that holds the mean has 1 less the others' masses. For the "
            "moments, apply the lemma with w a unit vector, and ψ equal to 1 or a coordinate of x "
            "− Tᵢ: ∇ log f is the mean less x.",
            {
                cell_mass: RegionIntegral(_CELL_BOUNDARY, _fold_mass_flux()),
                define_symbol("cell_first_moment", "X_a"): polyhedra.derive_first_moment(),
                define_symbol("cell_second_moment", "X_ab"): polyhedra.derive_second_moment(),
            },
        ),
    ]


def _fold_mass_flux() -> sp.Expr:
    folded = {
        gaussian.compute_upper_tail(polyhedra.depth): 1
        - gaussian.NormalDistribution(polyhedra.depth),
        gaussian.compute_density(polyhedra.lateral): gaussian.NormalDensity(polyhedra.lateral),
    }
    return polyhedra.derive_mass_flux() / sp.prod(folded) * sp.prod(folded.values())


def _derive_optimal_curvature() -> sp.Expr:
    """Return the second derivative where two weighted normal densities agree on the facet."""
    first, density = sp.Dummy(real=True), weight[1] * error_rate.density_of[1](0)
    slopes = {
        name: density * sp.log(gaussian.compute_density(u - mean)).diff(u).subs(u, 0)
        for name, mean in ((asymptotics.own_slope, first), (asymptotics.other_slope, first + delta))
    }
    return sp.factor(asymptotics.derive_error_rate_derivative(2).xreplace(slopes))


def _derive_facet_hessian(speed: sp.Expr, influences: Sequence[sp.Symbol]) -> sp.ImmutableMatrix:
    """Return one facet's part of IF2(ER) as the matrix of a quadratic form in ``influences``."""
    per_density = _derive_optimal_curvature() / (weight[1] * error_rate.density_of[1](0))
    form = sp.hessian(per_density.subs(asymptotics.boundary_speed, speed), influences) / 2
    return sp.ImmutableMatrix(form).applyfunc(
        lambda entry: _name_moments(expand_integrals(RegionIntegral(FACET, entry), POINT))
    )


def _build_influence_steps() -> list[Step]:
    size = _cluster_count * p
    jacobian, response, meat, hessian, covariance = (
        sp.MatrixSymbol(name, size, size) for name in ("M", "W", "V", "Hess", "ASC")
    )
    sign = asymptotics.derive_response(sp.ImmutableMatrix([1]))[0]
    boundary = rule.derive_boundary_influence()
    speed = boundary[asymptotics.cut_influence] + boundary[asymptotics.tilt_influence] * y
    (face,) = cells.get_cell(1, False).faces
    influences = (*rule.axial_influence.values(), *rule.transverse_influence.values())
    parameters = (*center.values(), *transverse_center.values())
    by_lemma = sum(
        face.derive_speed(t) * move for t, move in zip(parameters, influences, strict=True)
    )
    require_zero("the facet moves as the rule does", sp.S(by_lemma).subs(_FRAME).subs(u, 0) - speed)
    return [
        Step(
            "The influence function of the centres",
            "Under (1 − ε)F plus the mass ε at x the conditions hold again; differentiate at "
            "ε = 0. The score ψ is 2(x − Tᵢ) in the rows of the nearest centre, and 0 elsewhere. "
            "V is taken overall for random group sizes, and within the groups for fixed ones.",
            {
                response: sign * jacobian.inv(),
                define_symbol("center_influence", "IF(T)"): response
                * sp.MatrixSymbol("ψ", size, 1),
                covariance: asymptotics.derive_covariance(response, meat),
            },
            assumptions=["that M is invertible, and that x lies on no facet"],
        ),
        Step(
            "The influence function of the error rate",
            "Each cluster is matched to a group, so that the error rate is smallest. On one facet, "
            "number its two cells and their groups 1 and 2; any other group is misclassified on "
            "both sides. The coordinates Tᵢⱼ and the point (0, y₂) are in that facet's frame. The "
            "facet moves into the second cell at the speed v. Each coordinate across the plane "
            "adds to v a term like that in y, which is odd and integrates to 0 here. At k = 2 the "
            "sum over the facets is Proposition 2.",
            {
                asymptotics.boundary_speed: speed,
                error_rate.error_influence: RegionIntegral(
                    _ALL_FACETS, error_rate.derive_line_derivative(1)
                ),
            },
            "equation (5)",
            ["as many clusters as groups, one best matching, and clean test data"],
        ),
        Step(
            "Second order",
            "The rule is optimal when the two weighted densities agree on every facet. Then the "
            "first order vanishes, and so does the term in the facet's acceleration. The slopes of "
            "the two log densities differ by Δ, the distance between that pair of means. What "
            "happens where facets meet is of the order ε³: an area of the order ε², on which the "
            "weighted densities differ by the order ε. At k = 2 this is Proposition 3.",
            {
                error_rate.error_influence2: RegionIntegral(
                    _ALL_FACETS, _derive_optimal_curvature()
                ),
            },
            assumptions=["that the rule is optimal"],
        ),
        Step(
            "The asymptotic loss",
            "As v is linear in IF(T), IF2(ER) is a quadratic form. One facet's part of its matrix "
            "is shown for T₁₁, T₂₁, T₁₂ and T₂₂ in the facet's frame, with the moments taken "
            "against π₁f₁ dS. Each coordinate across the plane has the lower right block, with m₀ "
            "for m₂. Hess is the sum of these parts in common coordinates. The loss is half the "
            "mean of the form, and IF(T) has the covariance ASC.",
            {
                "one facet": _derive_facet_hessian(speed, influences),
                asymptotic_loss: sp.Trace(hessian * covariance) / 2,
            },
        ),
    ]


def derive_clusters() -> Derivation:
    """Return the derivation for k clusters."""
    return Derivation("k clusters", [*_build_center_steps(), *_build_influence_steps()])
