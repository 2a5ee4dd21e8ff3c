"""Fixed quadrature rules. Their nodes move with the limits, so a sum is smooth in ε."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np

from twomeans_numeric.reference.arithmetic import Arithmetic, Array, Number, exp, expm1, log

NODE_GROWTH = 1.3
# Gauss-Legendre panels are given up early, since tanh-sinh panels remain.
MAX_GAUSS_REFINEMENTS = 4
MAX_TANH_SINH_REFINEMENTS = 8


class QuadratureError(ArithmeticError):
    """The reference's fixed rules cannot integrate the model. This is no error of the solver."""


@lru_cache(maxsize=32)
def build_tanh_sinh_rule(arithmetic: Arithmetic, density: float) -> tuple[Array, Array]:
    """Nodes and weights on (0, 1) for an integrand that may be singular at the ends."""
    nodes_per_unit = math.ceil(
        arithmetic.node_factor * density * (3 + 0.55 * arithmetic.target_digits)
    )
    depth = (arithmetic.target_digits + 5) * math.log(10) / math.pi
    # Twice the truncation depth on the left, where a penalty's slope may be infinite.
    left, right = (math.ceil(nodes_per_unit * math.asinh(k * depth)) for k in (2, 1))
    growth = exp(arithmetic(range(-left, right + 1)) / nodes_per_unit)
    odds = exp(arithmetic.pi * (growth - 1 / growth) / 2)
    weights = arithmetic.pi * (growth + 1 / growth) / 2 * odds / (1 + odds) ** 2 / nodes_per_unit
    return odds / (1 + odds), weights


@lru_cache(maxsize=32)
def build_gauss_rule(arithmetic: Arithmetic, nodes_per_digit: float) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights on (0, 1) for a smooth integrand."""
    order = 2 * math.ceil(
        arithmetic.node_factor * nodes_per_digit * (arithmetic.target_digits + 6) / 2
    )
    x = arithmetic(np.polynomial.legendre.leggauss(order)[0])
    for _ in range(math.ceil(math.log2(arithmetic.working_digits / 6))):
        previous, legendre = x * 0 + 1, x
        for k in range(1, order):
            previous, legendre = legendre, ((2 * k + 1) * x * legendre - k * previous) / (k + 1)
        derivative = order * (x * legendre - previous) / (x * x - 1)
        x = x - legendre / derivative
    return (x + 1) / 2, 1 / ((1 - x * x) * derivative * derivative)


def refine_quadrature(
    measure_change: Callable[[Arithmetic, Arithmetic], Number], coarse: Arithmetic, digits: int
) -> tuple[Arithmetic, Arithmetic]:
    """The first two successive rules between which the relative change is below 10**-digits."""
    tolerance = coarse.get_tolerance(digits)
    count = MAX_GAUSS_REFINEMENTS if coarse.assume_smooth else MAX_TANH_SINH_REFINEMENTS
    for remaining in reversed(range(count)):
        fine = replace(coarse, node_factor=coarse.node_factor * NODE_GROWTH)
        change = measure_change(coarse, fine)
        if change <= tolerance:
            return coarse, fine
        # The correct digits grow at best in proportion to the nodes.
        correct_digits = max(0, float(-log(change)) / math.log(10))
        if (correct_digits + 4) * NODE_GROWTH**remaining < digits:
            break
        coarse = fine
    raise QuadratureError(
        f"Reference quadrature does not converge to {digits} digits: the relative change is "
        f"{float(change):.1e} at node_factor={fine.node_factor:.1f}"
    )


def try_panel_rules[T](compute: Callable[[Arithmetic], T], arithmetic: Arithmetic) -> T:
    """``compute`` with Gauss-Legendre panels or, if that fails, with tanh-sinh panels.

    The former need a fifth of the nodes, but no singularity at or near a panel's ends.
    """
    if not arithmetic.assume_smooth:
        return compute(arithmetic)
    with suppress(ArithmeticError):
        return compute(arithmetic)
    return compute(replace(arithmetic, assume_smooth=False, node_factor=1))


def integrate_to_convergence(
    integral: Callable[[Arithmetic], Number], arithmetic: Arithmetic
) -> Number:
    """Evaluate ``integral`` with more nodes until two successive values agree."""
    integral = cache(integral)

    def measure_change(coarse: Arithmetic, fine: Arithmetic) -> Number:
        difference = np.max(abs(integral(fine) - integral(coarse)))
        return difference and difference / np.max(abs(integral(fine)))

    def integrate_refined(initial: Arithmetic) -> Number:
        return integral(refine_quadrature(measure_change, initial, initial.target_digits - 1)[1])

    with arithmetic.activate():
        return try_panel_rules(integrate_refined, arithmetic)


def _build_panel_rule(arithmetic: Arithmetic, *, is_short: bool) -> tuple[Array, Array]:
    if not arithmetic.assume_smooth:
        return build_tanh_sinh_rule(arithmetic, 1 if is_short else 1.9)
    # Squared nodes absorb the square root that arises where a sphere starts to cross a plane.
    nodes, weights = build_gauss_rule(arithmetic, 1 if is_short else 3.4)
    return nodes * nodes, 2 * nodes * weights


def build_panels(
    arithmetic: Arithmetic, start: Number, stop: Number, breaks: Iterable[Number], unit: Number
) -> tuple[Array, Array]:
    """Nodes and weights from ``start`` to ``stop``, split at the breaks between them.

    A long panel is mapped by log(log(·)) beyond ``unit`` from its left end, for heavy tails.
    """
    edges = sorted({start, stop, *(edge for edge in breaks if start < edge < stop)})
    points, masses = [], []
    for left, right in pairwise(edges):
        is_short = right - left < unit * math.pi
        nodes, weights = _build_panel_rule(arithmetic, is_short=is_short)
        if is_short:
            points.append(left + nodes * (right - left))
            masses.append(weights * (right - left))
            continue
        length = log(1 + log(1 + (right - left) / unit) / 2)
        logarithm = 2 * expm1(nodes * length)
        offsets = unit * expm1(logarithm)
        points.append(left + offsets)
        masses.append(weights * length * (2 + logarithm) * (unit + offsets))
    return np.concatenate(points), np.concatenate(masses)
