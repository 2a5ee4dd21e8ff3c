"""The generated A-Loss and ARCE under the balanced normal mixture, in forms that do not cancel."""

import sympy as sp
from sympy.codegen.cfunctions import expm1

from twomeans_derive.calculus import gaussian
from twomeans_derive.calculus.gaussian import central_mass, midpoint_density
from twomeans_derive.codegen.description import Function, Module
from twomeans_derive.derivation import require_zero
from twomeans_derive.estimators import get_definitions
from twomeans_derive.normal_losses import (
    OVERLAP_INTEGRAND,
    SAMPLINGS,
    TWO_MEANS,
    derive_loss,
    get_center,
    get_population,
    overlap,
)
from twomeans_derive.notation import fixed, mu, p, tau, u

# 1 - J, which has an integral of its own; exp(-μ²/4); τ - μ; the variance about a centre.
deficit, root_tail, center_excess, cluster_variance = sp.symbols(
    "deficit root_tail center_excess cluster_variance", positive=True
)
transverse_count, tail_less_one, scaled_result = sp.symbols(
    "transverse_count tail_less_one scaled_result"
)
_SOURCES = {
    "mixture": "Proposition 4 at p = 2, with its variances evaluated, and its extension to any p",
    "fixed": "the paper's argument with the covariance within the groups",
}
_LOG_TAIL = -(mu**2) / 2
_DENSITY_AT_ZERO = gaussian.compute_density(sp.S.Zero)
_CLUSTER_VARIANCE = gaussian.compute_expectation((mu + u) ** 2, u) - tau**2


def get_local_definitions() -> dict[sp.Symbol, sp.Expr]:
    """Return the named parts of the closed forms, in the order of their evaluation."""
    # In τ - μ, the variance about a centre does not cancel as Δ → ∞.
    variance = sp.expand(_CLUSTER_VARIANCE.subs(tau, mu + center_excess))
    return {
        root_tail: sp.exp(_LOG_TAIL / 2),
        tail_less_one: expm1(_LOG_TAIL),
        midpoint_density: _DENSITY_AT_ZERO * root_tail**2,
        central_mass: gaussian.MIDPOINT_VALUES[central_mass],
        tau: get_center(),
        center_excess: sp.collect(get_center() - mu, mu),
        cluster_variance: sp.horner(variance, center_excess),
        transverse_count: p - 1,
    }


def _stabilize_factor(factor: sp.Expr) -> sp.Expr:
    """Write terms that are near 1 at p = 1 and Δ = 0 by their distance from 1."""
    near_one = {
        midpoint_density: _DENSITY_AT_ZERO * (1 + tail_less_one),
        overlap: 1 - deficit,
        p: transverse_count + 1,
    }
    return sp.factor_terms(sp.collect(sp.expand(factor.xreplace(near_one)), transverse_count))


def derive_stable_loss(method: str, sampling: str) -> sp.Expr:
    """Return a method's loss in the symbols of ``get_local_definitions``."""
    loss = sp.S(derive_loss(method)).subs(fixed, SAMPLINGS[sampling])
    if loss.has(tau):
        return loss.subs(_CLUSTER_VARIANCE, cluster_variance).xreplace({p - 1: transverse_count})
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(sp.factor(loss)))
    return sp.Mul(*((_stabilize_factor(base) if base.is_Add else base) ** n for base, n in powers))


def postpone_underflow(value: sp.Expr) -> tuple[sp.Expr, dict[sp.Symbol, sp.Expr]]:
    """Return a result and its local definitions, with a factor φ(μ) applied in two halves.

    The result can still be a normal float where φ(μ) no longer is.
    """
    if not (power := value.as_powers_dict()[midpoint_density]):
        return value, get_local_definitions()
    rest = value * (_DENSITY_AT_ZERO * root_tail / midpoint_density) ** power
    return scaled_result * root_tail**power, get_local_definitions() | {scaled_result: rest}


def _describe_curve(name: str, doc: str, value: sp.Expr) -> Function:
    arguments = (mu, p, overlap, deficit) if value.has(overlap, deficit) else (mu, p)
    result, definitions = postpone_underflow(value)
    return Function(name, f"{doc}. Δ/σ is 2 * half_delta.", result, arguments, definitions)


def _describe_overlap() -> list[Function]:
    complement = sp.tanh(mu * u / 2) * sp.tanh(mu * u) * gaussian.compute_density(u)
    total = (complement + OVERLAP_INTEGRAND) / gaussian.compute_density(u)
    require_zero("the two integrands add up to φ", (total - 1).rewrite(sp.exp))
    return [
        Function(
            "compute_overlap_integrand",
            "Over the line, this gives the overlap that OVERLAP_METHODS need.",
            OVERLAP_INTEGRAND,
            (u, mu),
        ),
        Function(
            "compute_deficit_integrand",
            "Over the line, this gives 1 - overlap without cancellation.",
            complement,
            (u, mu),
        ),
    ]


def describe_curves() -> Module:
    """Return the curves of 2-means, and of each registered method that has a closed form."""
    # A mixture's loss has no closed form, and finding that out would take seconds.
    labelled = [name for name, definition in get_definitions().items() if definition.is_labelled]
    competitors = [name for name in labelled if derive_loss(name) is not None]
    functions = _describe_overlap()
    for sampling in SAMPLINGS:
        sizes = f"for {'fixed' if sampling == 'fixed' else 'random'} group sizes"
        two_means = derive_stable_loss(TWO_MEANS, sampling)
        functions.append(
            _describe_curve(
                f"compute_two_means_loss_{sampling}",
                f"A-Loss of 2-means {sizes}: {_SOURCES[sampling]}",
                two_means,
            )
        )
        for name in competitors:
            definition, loss = get_population(name).definition, derive_stable_loss(name, sampling)
            functions += [
                _describe_curve(
                    f"compute_{definition.identifier}_loss_{sampling}",
                    f"A-Loss of {definition.title}, from its estimating equations, {sizes}",
                    loss,
                ),
                _describe_curve(
                    f"compute_{definition.identifier}_arce_{sampling}",
                    f"ARCE of 2-means against {definition.title}, {sizes}",
                    loss / two_means,
                ),
            ]
    with_overlap = tuple(name for name in competitors if sp.S(derive_loss(name)).has(overlap))
    return Module(
        "A-Loss and ARCE under the balanced normal mixture.",
        functions,
        {"OVERLAP_METHODS": with_overlap},
    )
