"""The integrals of 2-means over its two clusters, in polar coordinates and by name."""

from functools import cache
from typing import NamedTuple

import sympy as sp

from twomeans_derive.asymptotics import LOG_DENSITY_GRADIENT
from twomeans_derive.calculus.boundary import Region
from twomeans_derive.calculus.integrals import (
    RegionIntegral,
    expand_integrals,
    map_integrands,
    name_integrals,
)
from twomeans_derive.calculus.mixture import SphericalMixture
from twomeans_derive.calculus.spherical import cosine, drop_odd_part, transverse_cosine
from twomeans_derive.estimators.definition import Term
from twomeans_derive.estimators.kmeans import (
    CELL,
    CLUSTERS,
    PLANE,
    SPHERE,
    define_kmeans,
    transverse_center,
)
from twomeans_derive.formulas.forms import r
from twomeans_derive.mathtext import convert_to_subscript
from twomeans_derive.notation import (
    TABLE,
    Generator,
    GeneratorSlope,
    PenaltySlope,
    center,
    define_pair,
    define_symbol,
    distance,
    half_gap,
    mu,
    radius,
    u,
    weight,
    y,
    z,
)

# The direction from each centre towards the other.
INWARD_SIGN = {1: 1, 2: -1}
# The parameters that move the centres along each coordinate.
CENTER_COORDINATES = {u: center, y: transverse_center}
group_mean = define_pair("group_mean", "μⱼ", "the coordinate u of group j's mean")
density = define_symbol("mixture_density", "f", positive=True)
decay = define_pair(
    "decay", "λⱼ", "the rate at which group j makes log f fall with the distance from its mean"
)
group_offset = define_pair(
    "group_offset",
    "aⱼ",
    "the axial offset of x from group j's mean, positive towards the other cluster",
)
edge_slope = define_symbol("edge_slope", "Ω′(R)")
POLAR_VARIABLES = (distance, cosine, transverse_cosine, *decay.values(), *group_offset.values())


class _NamedIntegral(NamedTuple):
    domain: str
    text: str
    meaning: str
    integrand: sp.Expr


_decay, _offset = define_symbol("any_decay", "λⱼ"), define_symbol("any_group_offset", "aⱼ")
_slope, _square = PenaltySlope(distance), transverse_cosine**2
# These only give names. The derivations find which integrals they need.
_INTEGRALS = {
    "mass": _NamedIntegral("cell", "P", "the mass of Cᵢ", sp.S.One),
    "score": _NamedIntegral(
        "cell", "Q", "the integral over Cᵢ of the score towards the other centre", _slope * cosine
    ),
    "axial_square": _NamedIntegral(
        "cell", "Z∥", "the integral over Cᵢ of the squared axial score", _slope**2 * cosine**2
    ),
    "transverse_square": _NamedIntegral(
        "cell", "Z⊥", "the integral over Cᵢ of the squared transverse score", _slope**2 * _square
    ),
    "axial_interior": _NamedIntegral(
        "cell",
        "B∥",
        "the interior term of M over Cᵢ, along the axis",
        _slope * cosine * _decay * _offset,
    ),
    "transverse_interior": _NamedIntegral(
        "cell",
        "B⊥",
        "the interior term of M over Cᵢ, across the axis",
        _slope * distance * _square * _decay,
    ),
    "axial_surface": _NamedIntegral(
        "plane", "U∥", "the surface integral of M along the axis", _slope / distance
    ),
    "transverse_surface": _NamedIntegral(
        "plane", "U⊥", "the surface integral of M across the axis", _slope * distance * _square
    ),
    "sphere_mass": _NamedIntegral("sphere", "N", "the integral of f over Sᵢ", sp.S.One),
    "sphere_cosine": _NamedIntegral("sphere", "N∥", "the integral of c f over Sᵢ", cosine),
}
for _item in _INTEGRALS.values():
    TABLE.add_entry(_item.text + "ᵢ" * (_item.domain != "plane"), _item.meaning)
    if _item.domain == "cell":
        TABLE.add_entry(f"{_item.text}ᵢⱼ", f"group j's part of {_item.meaning}")


def get_integral_name(name: str, *indices: int) -> sp.Symbol:
    """Return the symbol of an integral: of a cluster, or of a cluster and one group."""
    index = "".join(map(str, indices))
    text = _INTEGRALS[name].text + convert_to_subscript(index)
    return define_symbol(f"{name}_integral_{index}".rstrip("_"), text)


@cache
def _build_names() -> dict[sp.Expr, sp.Symbol]:
    names = {}
    for name, item in _INTEGRALS.items():
        for i in CLUSTERS:
            domain = {"cell": CELL[i], "plane": PLANE, "sphere": SPHERE[i]}[item.domain]
            for j in CLUSTERS:
                indices = () if domain == PLANE else (i, j) if item.integrand.has(_decay) else (i,)
                integrand = item.integrand.subs({_decay: decay[j], _offset: group_offset[j]})
                names[RegionIntegral(domain, integrand)] = get_integral_name(name, *indices)
    return names


def get_integral_definitions(*symbols: sp.Symbol) -> dict[sp.Symbol, sp.Expr]:
    """Return the integrals that ``symbols`` name."""
    integrals = {name: integral for integral, name in _build_names().items()}
    return {symbol: integrals[symbol] for symbol in symbols}


def get_term(cluster: int, trimmed: bool = False) -> Term:
    """Return a cluster's part of the definition."""
    return define_kmeans(trimmed).terms[cluster - 1]


def get_row(parameter: sp.Symbol, trimmed: bool = False) -> int:
    """Return the index of the equation that belongs to ``parameter``."""
    return define_kmeans(trimmed).parameters.index(parameter)


def get_cell(cluster: int, trimmed: bool) -> Region:
    """Return a cluster as a region."""
    return get_term(cluster, trimmed).region


def get_loss(cluster: int) -> sp.Expr:
    """Return the integrand of the objective over a cluster."""
    return get_term(cluster).loss


def get_score(cluster: int, axis: sp.Symbol) -> sp.Expr:
    """Return one coordinate of ω(x - T) for a cluster's centre."""
    return get_term(cluster).score[get_row(CENTER_COORDINATES[axis][cluster])]


def get_squared_radius(location: sp.Expr) -> sp.Expr:
    """Return r for a group whose mean is at u = ``location``."""
    model = SphericalMixture(Generator(r))
    return model.get_squared_radius(1).subs(mu, location / model.scale)


def get_group_density(location: sp.Expr) -> sp.Expr:
    """Return the density of a group whose mean is at u = ``location``."""
    model = SphericalMixture(Generator(r))
    return model.get_density(1).subs(mu, location / model.scale)


def get_mixture_density() -> sp.Expr:
    """Return f under model (M)."""
    return sum(weight[j] * get_group_density(group_mean[j]) for j in CLUSTERS)


@cache
def derive_log_density_gradient() -> tuple[dict[sp.Symbol, sp.Expr], dict[sp.Symbol, sp.Expr]]:
    """Return the gradient of log f in terms of the rates λ, and the rates themselves."""
    squares = define_pair("squared_radius", "rⱼ", positive=True)
    slopes = {
        GeneratorSlope(get_squared_radius(group_mean[j])): GeneratorSlope(squares[j])
        for j in CLUSTERS
    }
    gradient = {
        axis: get_mixture_density().diff(axis).xreplace(slopes) / density for axis in (u, y)
    }
    rates = {
        decay[j]: -sp.expand(gradient[y].diff(y)).coeff(slope) * slope
        for j, slope in enumerate(slopes.values(), 1)
    }
    (in_rates,) = sp.solve([k - v for k, v in rates.items()], list(slopes.values()), dict=True)
    return {
        symbol: sp.collect(sp.expand(gradient[axis].xreplace(in_rates)), decay.values(), sp.factor)
        for axis, symbol in LOG_DENSITY_GRADIENT.items()
    }, rates


def convert_to_polar(cluster: int, expression: sp.Expr) -> sp.Expr:
    """Return ``expression`` at centres on the axis, in distance and direction from one centre."""
    sign = INWARD_SIGN[cluster]
    on_axis = dict.fromkeys(transverse_center.values(), 0)
    on_axis[center[3 - cluster]] = center[cluster] + 2 * sign * half_gap
    point = {
        u: center[cluster] + sign * distance * cosine,
        y: distance * transverse_cosine,
        z: distance * sp.sqrt(1 - cosine**2 - transverse_cosine**2),
    }
    return expression.xreplace(on_axis | point).replace(
        lambda node: node.is_Pow and node.base.is_Add,
        lambda power: sp.expand(power.base) ** power.exp,
    )


def reduce_integrals(cluster: int, integrals: sp.Expr, *, keep_odd: bool = False) -> sp.Expr:
    """Return integrals over a cluster and its faces in polar form, by default without odd parts."""
    on_face = {
        PLANE: {cosine: half_gap / distance},
        SPHERE[cluster]: {_slope: edge_slope, distance: radius},
    }

    def reduce_integrand(region: sp.Symbol, integrand: sp.Expr) -> sp.Expr:
        polar = convert_to_polar(cluster, integrand).xreplace(on_face.get(region, {}))
        return polar if keep_odd else drop_odd_part(polar, transverse_cosine)

    return map_integrands(sp.S(integrals), reduce_integrand)


def expand_polar_integrals(integrals: sp.Expr) -> sp.Expr:
    """Return reduced integrals as a sum of simple ones, with the constants outside."""
    return expand_integrals(sp.S(integrals), POLAR_VARIABLES)


def name_polar_integrals(integrals: sp.Expr) -> sp.Expr:
    """Return reduced integrals in the symbols of ``get_integral_name``."""
    return name_integrals(expand_polar_integrals(integrals), _build_names())


def integrate_in_group(region: Region, integrand: sp.Expr, group: int) -> sp.Expr:
    """Return, by name, an integral over a cluster or all space against one group's part of F."""
    if not region.faces:
        return weight[group] * integrand
    (cluster,) = (i for i in CLUSTERS if region.name == CELL[i])
    named = name_polar_integrals(reduce_integrals(cluster, RegionIntegral(region.name, integrand)))
    return named.xreplace(
        {
            get_integral_name(name, cluster): get_integral_name(name, cluster, group)
            for name, item in _INTEGRALS.items()
            if item.domain == "cell"
        }
    )
