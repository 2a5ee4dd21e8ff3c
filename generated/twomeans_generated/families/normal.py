# Written by `twomeans generate` from the derivations. Do not edit.
"""The spherical family with the generator g(r) = exp(-r/2), r the squared radius."""

from typing import Any

from numpy import full_like, inf

# A float, a multiple-precision number, or an array of either.
type Real = Any

NORMAL = True


def compute_log_generator(r: Real, p: Real) -> Real:
    """log g(r)."""
    return -r/2


def compute_decay(r: Real, p: Real) -> Real:
    """-2 g'(r)/g(r): the gradient of the log density at z is -decay * z."""
    return full_like(r, 1, float)


def get_kinks(p: Real) -> tuple[Real, ...]:
    """The r at which g is not smooth."""
    return ()


def get_tail_index(p: Real) -> Real:
    """The order from which moments are infinite; NaN if undecided."""
    return full_like(p, inf, float)
