"""2-means under any mixture: moments of half-spaces, and Proposition 2 with its term in IF(A₂)."""

import sympy as sp

from twomeans_derive.calculus.gaussian import (
    NormalDensity,
    NormalDistribution,
    compute_density,
    compute_expectation,
)
from twomeans_derive.calculus.integrals import SURFACE_MEASURE, RegionIntegral, define_region
from twomeans_derive.derivation import Derivation, Step, require_zero
from twomeans_derive.notation import TABLE, Generator, define_pair, define_symbol, u, y
from twomeans_derive.propositions.error_rate import density_of, derive_integrand, error_influence

level = define_symbol("standard_level", "u_b", "u on the hyperplane, for a standardized group")
HALF_SPACE = define_region("standard_half_space", "D_b", "the half-space below u_b")
HYPERPLANE = define_region("standard_hyperplane", "H_b", "its boundary", measure=SURFACE_MEASURE)
slant_along = define_symbol("slant_along", "α_u", "the standardized skewness along the normal")
slant_across = define_symbol(
    "slant_across",
    "α_y",
    "the length of the rest of that skewness, which is along y",
    positive=True,
)
slice_moments = [
    define_symbol(f"slice_moment_{n}", text, f"the integral of {power} f over the hyperplane")
    for n, (text, power) in enumerate((("Y₀", "1 times"), ("Y₁", "y"), ("Y₂", "y²")))
]
facet_density = define_pair(
    "facet_density", "Dⱼ", "the integral of fⱼ over the rule's boundary", positive=True
)
facet_mean = define_pair("facet_mean", "Eⱼ", "the mean of y under fⱼ on the rule's boundary")
TABLE.add_entry("m_u, m_y", "the coordinates of a group's mean")
TABLE.add_entry("S_uu, S_uy, S_yy", "the entries of a group's scatter")
group_mean = [define_symbol(f"component_mean_{axis}", f"m_{axis}") for axis in "uy"]
scatter = [define_symbol(f"component_scatter_{pair}", f"S_{pair}") for pair in ("uu", "uy", "yy")]


def derive_rotation_identities() -> dict[sp.Expr, sp.Expr]:
    """Return moments of a half-space as moments of its hyperplane, under a spherical density."""

    def differentiate_along_rotation(expression: sp.Expr) -> sp.Expr:
        return sp.expand(-y * expression.diff(u) + u * expression.diff(y))

    require_zero(
        "a rotation keeps the density", differentiate_along_rotation(Generator(u**2 + y**2))
    )
    outward_speed = differentiate_along_rotation(u)
    return {
        RegionIntegral(HALF_SPACE, differentiate_along_rotation(factor)): RegionIntegral(
            HYPERPLANE, (factor * outward_speed).subs(u, level)
        )
        for factor in (y, u * y)
    }


def _derive_kernel_moment(power: sp.Expr) -> sp.Expr:
    """Return the integral in y of ``power`` times φ(y) φ(α_u u_b + α_y y)."""
    exponent = y**2 + (slant_along * level + slant_across * y) ** 2
    curvature, slope, _ = sp.Poly(exponent, y).all_coeffs()
    mode, argument = -slope / (2 * curvature), slant_along * level / sp.sqrt(curvature)
    require_zero("the square is completed", exponent - curvature * (y - mode) ** 2 - argument**2)
    mean = compute_expectation(sp.expand(power.subs(y, mode + y / sp.sqrt(curvature))), y)
    return sp.factor(mean) * NormalDensity(argument) / sp.sqrt(curvature)


def derive_skew_slices() -> dict[sp.Symbol, sp.Expr]:
    """Return the moments in y of the density 2 φ(u) φ(y) Φ(α_u u + α_y y), at u = u_b."""
    require_zero("φ' = -y φ", compute_density(y).diff(y) + y * compute_density(y))
    moments = [NormalDistribution(slant_along * level / sp.sqrt(1 + slant_across**2))]
    for order in (1, 2):
        lower = (order - 1) * moments[order - 2]
        moments.append(lower + slant_across * _derive_kernel_moment(y ** (order - 1)))
    pairs = zip(slice_moments, moments, strict=True)
    return {name: 2 * NormalDensity(level) * value for name, value in pairs}


def derive_elliptical_facet_mean() -> sp.Expr:
    """Return the centre of an elliptical density on the line u = 0."""
    offset = sp.Matrix([-group_mean[0], y - group_mean[1]])
    square = offset.dot(sp.Matrix([scatter[:2], scatter[1:]]).solve(offset))
    (mode,) = sp.solve(square.diff(y), y)
    require_zero("the density is even about its mode", square - square.subs(y, 2 * mode - y))
    return sp.expand(mode)


def derive_general_influence() -> sp.Expr:
    """Return equation (7), integrated over the boundary."""
    integrand = sp.expand(derive_integrand(1))
    total = sp.S.Zero
    for j, density in density_of.items():
        slope, constant = sp.Poly(integrand.coeff(density(0)), y).all_coeffs()
        total += sp.factor(facet_density[j] * (constant + slope * facet_mean[j]))
    return total


def derive_mixtures() -> Derivation:
    """Return the derivation of the error rate's influence function under any mixture."""
    return Derivation(
        "General mixtures: half-space moments, and the term in IF(A₂)",
        [
            Step(
                "An elliptical group on a half-space",
                "A linear map makes the group spherical, and keeps a half-space a half-space. "
                "Conditions (3), M and V of plain 2-means then need its moments up to the second. "
                "A rotation of u towards y keeps the density, so by Gauss's theorem the integral "
                "of any function's rate of change is its outflow through the boundary. Only "
                "integrals in one variable are left, whatever p is.",
                dict(derive_rotation_identities()),
                assumptions=["that the second moments are finite"],
            ),
            Step(
                "A skew-normal group on a hyperplane",
                "The same map gives the density 2 φ(u) φ(y) Φ(α_u u + α_y y), and the other "
                "coordinates are standard normal. The first integral is the probability that a sum "
                "of two normals stays below a bound. The others follow by parts, and by completing "
                "the square. Their integrals in u are the moments of the half-space.",
                dict(derive_skew_slices()),
            ),
            Step(
                "Where an elliptical group meets the boundary",
                "Put the boundary at u = 0. On it the density is even about one point. That is the "
                "mean's own y only if the scatter has no correlation, or the mean is on the "
                "boundary.",
                {facet_mean[1]: derive_elliptical_facet_mean()},
            ),
            Step(
                "Proposition 2 for any two groups",
                "The integrand of equation (7) is linear in y. So each group enters through its "
                "density on the boundary and its mean there. The term in IF(A₂) is the tilt of the "
                "boundary. It vanishes for spherical groups on the axis, where both means are 0.",
                {error_influence: derive_general_influence()},
                "equation (7)",
            ),
        ],
    )
