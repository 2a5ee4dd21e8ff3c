# Written by `twomeans generate` from the derivations. Do not edit.
"""The spherical family with the generator g(r) = (1 + r/nu)**(-nu/2 - p/2), r the squared
radius.
"""

from typing import Any

from numpy import log1p

# A float, a multiple-precision number, or an array of either.
type Real = Any

NORMAL = False


def compute_log_generator(r: Real, p: Real, nu: Real) -> Real:
    """log g(r)."""
    return (-nu/2 - p/2)*log1p(r/nu)


def compute_decay(r: Real, p: Real, nu: Real) -> Real:
    """-2 g'(r)/g(r): the gradient of the log density at z is -decay * z."""
    return (nu + p)/(nu*(1 + r/nu))


def get_kinks(p: Real, nu: Real) -> tuple[Real, ...]:
    """The r at which g is not smooth."""
    return ()


def get_tail_index(p: Real, nu: Real) -> Real:
    """The order from which moments are infinite; NaN if undecided."""
    return nu
