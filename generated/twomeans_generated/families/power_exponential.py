# Written by `twomeans generate` from the derivations. Do not edit.
"""The spherical family with the generator g(r) = exp(-r**beta/2), r the squared radius."""

from typing import Any

from numpy import full_like, inf

# A float, a multiple-precision number, or an array of either.
type Real = Any

NORMAL = False


def compute_log_generator(r: Real, p: Real, beta: Real) -> Real:
    """log g(r)."""
    return -r**beta/2


def compute_decay(r: Real, p: Real, beta: Real) -> Real:
    """-2 g'(r)/g(r): the gradient of the log density at z is -decay * z."""
    return beta*r**(beta - 1)


def get_kinks(p: Real, beta: Real) -> tuple[Real, ...]:
    """The r at which g is not smooth."""
    return ()


def get_tail_index(p: Real, beta: Real) -> Real:
    """The order from which moments are infinite; NaN if undecided."""
    return full_like(p, inf, float)
