# Written by `twomeans generate` from the derivations. Do not edit.
"""The spherical family with the generator g(r) = (1 - weight)*exp(-r/2) +
weight*exp(-r/(2*scale**2))/scale**p, r the squared radius.
"""

from typing import Any

from numpy import full_like, inf, log, log1p, logaddexp
from scipy.special import expit

# A float, a multiple-precision number, or an array of either.
type Real = Any

NORMAL = False


def compute_log_generator(r: Real, p: Real, weight: Real, scale: Real) -> Real:
    """log g(r)."""
    return logaddexp(log1p(-weight) - r/2, log(weight) - p*log(scale) - r/(2*scale**2))


def compute_decay(r: Real, p: Real, weight: Real, scale: Real) -> Real:
    """-2 g'(r)/g(r): the gradient of the log density at z is -decay * z."""
    sum_1 = p*log(scale) + r/(2*scale**2) + log1p(-weight) - r/2 - log(weight)
    return expit(-sum_1)/scale**2 + expit(sum_1)


def get_kinks(p: Real, weight: Real, scale: Real) -> tuple[Real, ...]:
    """The r at which g is not smooth."""
    return ()


def get_tail_index(p: Real, weight: Real, scale: Real) -> Real:
    """The order from which moments are infinite; NaN if undecided."""
    return full_like(p, inf, float)
