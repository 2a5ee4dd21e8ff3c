# Written by `twomeans generate` from the derivations. Do not edit.
"""A-Loss and ARCE under the balanced normal mixture."""

from typing import Any

from numpy import cosh, exp, expm1, pi, sqrt, tanh
from scipy.special import erf

# A float, a multiple-precision number, or an array of either.
type Real = Any

OVERLAP_METHODS = ('logistic',)


def compute_overlap_integrand(u: Real, half_delta: Real) -> Real:
    """Over the line, this gives the overlap that OVERLAP_METHODS need."""
    return (sqrt(2)/(2*sqrt(pi)))*exp(-u**2/2)/cosh(half_delta*u)


def compute_deficit_integrand(u: Real, half_delta: Real) -> Real:
    """Over the line, this gives 1 - overlap without cancellation."""
    return (sqrt(2)/(2*sqrt(pi)))*exp(-u**2/2)*tanh(half_delta*u/2)*tanh(half_delta*u)


def compute_two_means_loss_mixture(half_delta: Real, p: Real) -> Real:
    """A-Loss of 2-means for random group sizes: Proposition 4 at p = 2, with its variances
    evaluated, and its extension to any p. Δ/σ is 2 * half_delta.
    """
    root_tail = exp(-half_delta**2/4)
    central_mass = erf((sqrt(2)/2)*half_delta)
    transverse_count = p - 1
    midpoint_density = (sqrt(2)/(2*sqrt(pi)))*root_tail**2
    tau = 2*midpoint_density + central_mass*half_delta
    center_excess = 2*midpoint_density + half_delta*(central_mass - 1)
    cluster_variance = 1 + center_excess*(-center_excess - 2*half_delta)
    scaled_result = (sqrt(2)/(4*sqrt(pi)))*root_tail*(transverse_count/(central_mass**2*half_delta) + cluster_variance*half_delta/(1 - 2*midpoint_density*tau)**2)
    return root_tail*scaled_result


def compute_fisher_loss_mixture(half_delta: Real, p: Real) -> Real:
    """A-Loss of Fisher's rule, from its estimating equations, for random group sizes. Δ/σ is 2 *
    half_delta.
    """
    root_tail = exp(-half_delta**2/4)
    scaled_result = (sqrt(2)/(4*sqrt(pi)))*p*root_tail*(1 + half_delta**2)/half_delta
    return root_tail*scaled_result


def compute_fisher_arce_mixture(half_delta: Real, p: Real) -> Real:
    """ARCE of 2-means against Fisher's rule, for random group sizes. Δ/σ is 2 * half_delta."""
    root_tail = exp(-half_delta**2/4)
    central_mass = erf((sqrt(2)/2)*half_delta)
    transverse_count = p - 1
    midpoint_density = (sqrt(2)/(2*sqrt(pi)))*root_tail**2
    tau = 2*midpoint_density + central_mass*half_delta
    center_excess = 2*midpoint_density + half_delta*(central_mass - 1)
    cluster_variance = 1 + center_excess*(-center_excess - 2*half_delta)
    return p*(1 + half_delta**2)/(half_delta*(transverse_count/(central_mass**2*half_delta) + cluster_variance*half_delta/(1 - 2*midpoint_density*tau)**2))


def compute_logistic_loss_mixture(
    half_delta: Real,
    p: Real,
    overlap: Real,
    deficit: Real,
) -> Real:
    """A-Loss of the logistic rule, from its estimating equations, for random group sizes. Δ/σ is
    2 * half_delta.
    """
    return (sqrt(2)/(4*sqrt(pi)))*p/(half_delta*overlap)


def compute_logistic_arce_mixture(
    half_delta: Real,
    p: Real,
    overlap: Real,
    deficit: Real,
) -> Real:
    """ARCE of 2-means against the logistic rule, for random group sizes. Δ/σ is 2 * half_delta."""
    root_tail = exp(-half_delta**2/4)
    central_mass = erf((sqrt(2)/2)*half_delta)
    transverse_count = p - 1
    midpoint_density = (sqrt(2)/(2*sqrt(pi)))*root_tail**2
    tau = 2*midpoint_density + central_mass*half_delta
    center_excess = 2*midpoint_density + half_delta*(central_mass - 1)
    cluster_variance = 1 + center_excess*(-center_excess - 2*half_delta)
    scaled_result = p/(half_delta*overlap*root_tail*(transverse_count/(central_mass**2*half_delta) + cluster_variance*half_delta/(1 - 2*midpoint_density*tau)**2))
    return scaled_result/root_tail


def compute_exponential_loss_mixture(half_delta: Real, p: Real) -> Real:
    """A-Loss of the exponential rule, from its estimating equations, for random group sizes. Δ/σ
    is 2 * half_delta.
    """
    root_tail = exp(-half_delta**2/4)
    scaled_result = (sqrt(2)/(4*sqrt(pi)))*p/(half_delta*root_tail)
    return scaled_result/root_tail


def compute_exponential_arce_mixture(half_delta: Real, p: Real) -> Real:
    """ARCE of 2-means against the exponential rule, for random group sizes. Δ/σ is 2 *
    half_delta.
    """
    root_tail = exp(-half_delta**2/4)
    central_mass = erf((sqrt(2)/2)*half_delta)
    transverse_count = p - 1
    midpoint_density = (sqrt(2)/(2*sqrt(pi)))*root_tail**2
    tau = 2*midpoint_density + central_mass*half_delta
    center_excess = 2*midpoint_density + half_delta*(central_mass - 1)
    cluster_variance = 1 + center_excess*(-center_excess - 2*half_delta)
    scaled_result = p/(half_delta*root_tail**2*(transverse_count/(central_mass**2*half_delta) + cluster_variance*half_delta/(1 - 2*midpoint_density*tau)**2))
    return scaled_result/root_tail**2


def compute_nearest_centroid_loss_mixture(half_delta: Real, p: Real) -> Real:
    """A-Loss of the nearest-centroid rule, from its estimating equations, for random group
    sizes. Δ/σ is 2 * half_delta.
    """
    root_tail = exp(-half_delta**2/4)
    transverse_count = p - 1
    scaled_result = (sqrt(2)/(4*sqrt(pi)))*root_tail*(half_delta**2 + transverse_count)/half_delta
    return root_tail*scaled_result


def compute_nearest_centroid_arce_mixture(half_delta: Real, p: Real) -> Real:
    """ARCE of 2-means against the nearest-centroid rule, for random group sizes. Δ/σ is 2 *
    half_delta.
    """
    root_tail = exp(-half_delta**2/4)
    central_mass = erf((sqrt(2)/2)*half_delta)
    transverse_count = p - 1
    midpoint_density = (sqrt(2)/(2*sqrt(pi)))*root_tail**2
    tau = 2*midpoint_density + central_mass*half_delta
    center_excess = 2*midpoint_density + half_delta*(central_mass - 1)
    cluster_variance = 1 + center_excess*(-center_excess - 2*half_delta)
    return (half_delta**2 + transverse_count)/(half_delta*(transverse_count/(central_mass**2*half_delta) + cluster_variance*half_delta/(1 - 2*midpoint_density*tau)**2))


def compute_two_means_loss_fixed(half_delta: Real, p: Real) -> Real:
    """A-Loss of 2-means for fixed group sizes: the paper's argument with the covariance within
    the groups. Δ/σ is 2 * half_delta.
    """
    root_tail = exp(-half_delta**2/4)
    central_mass = erf((sqrt(2)/2)*half_delta)
    transverse_count = p - 1
    midpoint_density = (sqrt(2)/(2*sqrt(pi)))*root_tail**2
    tau = 2*midpoint_density + central_mass*half_delta
    center_excess = 2*midpoint_density + half_delta*(central_mass - 1)
    cluster_variance = 1 + center_excess*(-center_excess - 2*half_delta)
    scaled_result = (sqrt(2)/(4*sqrt(pi)))*root_tail*(transverse_count/(central_mass**2*half_delta) + half_delta*(cluster_variance - (central_mass*tau - half_delta)**2)/(1 - 2*midpoint_density*tau)**2)
    return root_tail*scaled_result


def compute_fisher_loss_fixed(half_delta: Real, p: Real) -> Real:
    """A-Loss of Fisher's rule, from its estimating equations, for fixed group sizes. Δ/σ is 2 *
    half_delta.
    """
    root_tail = exp(-half_delta**2/4)
    transverse_count = p - 1
    scaled_result = (sqrt(2)/(4*sqrt(pi)))*root_tail*(half_delta**2 + transverse_count*(1 + half_delta**2))/half_delta
    return root_tail*scaled_result


def compute_fisher_arce_fixed(half_delta: Real, p: Real) -> Real:
    """ARCE of 2-means against Fisher's rule, for fixed group sizes. Δ/σ is 2 * half_delta."""
    root_tail = exp(-half_delta**2/4)
    central_mass = erf((sqrt(2)/2)*half_delta)
    transverse_count = p - 1
    midpoint_density = (sqrt(2)/(2*sqrt(pi)))*root_tail**2
    tau = 2*midpoint_density + central_mass*half_delta
    center_excess = 2*midpoint_density + half_delta*(central_mass - 1)
    cluster_variance = 1 + center_excess*(-center_excess - 2*half_delta)
    return (half_delta**2 + transverse_count*(1 + half_delta**2))/(half_delta*(transverse_count/(central_mass**2*half_delta) + half_delta*(cluster_variance - (central_mass*tau - half_delta)**2)/(1 - 2*midpoint_density*tau)**2))


def compute_logistic_loss_fixed(
    half_delta: Real,
    p: Real,
    overlap: Real,
    deficit: Real,
) -> Real:
    """A-Loss of the logistic rule, from its estimating equations, for fixed group sizes. Δ/σ is
    2 * half_delta.
    """
    tail_less_one = expm1(-half_delta**2/2)
    transverse_count = p - 1
    return (sqrt(2)/(4*sqrt(pi)))*(deficit + transverse_count + deficit*tail_less_one - tail_less_one)/(half_delta*overlap)


def compute_logistic_arce_fixed(
    half_delta: Real,
    p: Real,
    overlap: Real,
    deficit: Real,
) -> Real:
    """ARCE of 2-means against the logistic rule, for fixed group sizes. Δ/σ is 2 * half_delta."""
    root_tail = exp(-half_delta**2/4)
    tail_less_one = expm1(-half_delta**2/2)
    central_mass = erf((sqrt(2)/2)*half_delta)
    transverse_count = p - 1
    midpoint_density = (sqrt(2)/(2*sqrt(pi)))*root_tail**2
    tau = 2*midpoint_density + central_mass*half_delta
    center_excess = 2*midpoint_density + half_delta*(central_mass - 1)
    cluster_variance = 1 + center_excess*(-center_excess - 2*half_delta)
    scaled_result = (deficit + transverse_count + deficit*tail_less_one - tail_less_one)/(half_delta*overlap*root_tail*(transverse_count/(central_mass**2*half_delta) + half_delta*(cluster_variance - (central_mass*tau - half_delta)**2)/(1 - 2*midpoint_density*tau)**2))
    return scaled_result/root_tail


def compute_exponential_loss_fixed(half_delta: Real, p: Real) -> Real:
    """A-Loss of the exponential rule, from its estimating equations, for fixed group sizes. Δ/σ
    is 2 * half_delta.
    """
    root_tail = exp(-half_delta**2/4)
    tail_less_one = expm1(-half_delta**2/2)
    transverse_count = p - 1
    scaled_result = (sqrt(2)/(4*sqrt(pi)))*(transverse_count - 2*tail_less_one - tail_less_one**2)/(half_delta*root_tail)
    return scaled_result/root_tail


def compute_exponential_arce_fixed(half_delta: Real, p: Real) -> Real:
    """ARCE of 2-means against the exponential rule, for fixed group sizes. Δ/σ is 2 *
    half_delta.
    """
    root_tail = exp(-half_delta**2/4)
    tail_less_one = expm1(-half_delta**2/2)
    central_mass = erf((sqrt(2)/2)*half_delta)
    transverse_count = p - 1
    midpoint_density = (sqrt(2)/(2*sqrt(pi)))*root_tail**2
    tau = 2*midpoint_density + central_mass*half_delta
    center_excess = 2*midpoint_density + half_delta*(central_mass - 1)
    cluster_variance = 1 + center_excess*(-center_excess - 2*half_delta)
    scaled_result = (transverse_count - 2*tail_less_one - tail_less_one**2)/(half_delta*root_tail**2*(transverse_count/(central_mass**2*half_delta) + half_delta*(cluster_variance - (central_mass*tau - half_delta)**2)/(1 - 2*midpoint_density*tau)**2))
    return scaled_result/root_tail**2


def compute_nearest_centroid_loss_fixed(half_delta: Real, p: Real) -> Real:
    """A-Loss of the nearest-centroid rule, from its estimating equations, for fixed group sizes.
    Δ/σ is 2 * half_delta.
    """
    root_tail = exp(-half_delta**2/4)
    transverse_count = p - 1
    scaled_result = (sqrt(2)/(4*sqrt(pi)))*root_tail*(half_delta**2 + transverse_count)/half_delta
    return root_tail*scaled_result


def compute_nearest_centroid_arce_fixed(half_delta: Real, p: Real) -> Real:
    """ARCE of 2-means against the nearest-centroid rule, for fixed group sizes. Δ/σ is 2 *
    half_delta.
    """
    root_tail = exp(-half_delta**2/4)
    central_mass = erf((sqrt(2)/2)*half_delta)
    transverse_count = p - 1
    midpoint_density = (sqrt(2)/(2*sqrt(pi)))*root_tail**2
    tau = 2*midpoint_density + central_mass*half_delta
    center_excess = 2*midpoint_density + half_delta*(central_mass - 1)
    cluster_variance = 1 + center_excess*(-center_excess - 2*half_delta)
    return (half_delta**2 + transverse_count)/(half_delta*(transverse_count/(central_mass**2*half_delta) + half_delta*(cluster_variance - (central_mass*tau - half_delta)**2)/(1 - 2*midpoint_density*tau)**2))
