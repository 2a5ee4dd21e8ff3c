"""A-Loss and ARCE under balanced normal groups, from the generated closed forms."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from twomeans_generated import curves
from twomeans_numeric.core.parallelism import BLOCK_SIZE, apply_in_blocks
from twomeans_numeric.core.precision import FLOAT64, Precision, rebind_module
from twomeans_numeric.core.types import Array
from twomeans_numeric.models import get_curve_name

_ERF_STEPS = 2048
_ERF_TABLE = special.erf(np.arange(6 * _ERF_STEPS + 1) / _ERF_STEPS)
_ERF_SLOPE = 2 / math.sqrt(math.pi)


def _interpolate_erf(x: Array) -> Array:
    """For x ≥ 0: the nearest table entry, and the midpoint rule with its correction from there.

    SciPy's erf takes half the time of a whole curve, and this less than half of that.
    """
    x = np.minimum(x, 6)
    nearest = np.rint(x * _ERF_STEPS)
    step = x - nearest / _ERF_STEPS
    square = (x - step * 0.5) ** 2
    rule = _ERF_SLOPE + (square - 0.5) * step**2 * (_ERF_SLOPE / 6)
    return np.asarray(_ERF_TABLE.take(nearest.astype(np.intp)) + np.exp(-square) * step * rule)


_FLOAT64_CURVES = rebind_module(curves, {"erf": _interpolate_erf})


def _integrate_line(
    precision: Precision, integrand: Callable[[Array, Array], Array], half_delta: Array
) -> Array:
    """Integrate an even function that is analytic in a strip, by the trapezoid rule.

    It converges geometrically. The pole of 1/cosh sets the step, and the decay sets the range.
    """
    depth = math.log(10) * (precision.digits + 1)
    mu = half_delta.astype(float)
    step = np.minimum(math.pi**2 / depth / mu, math.pi * math.sqrt(2 / depth) / 2)
    end = 2 * depth / (np.sqrt(mu**2 + 2 * depth) + mu)
    count = int(np.ceil((end / step).max(initial=1)))
    step = precision.to_array(step)
    u = step[:, None] * (np.arange(count + 1) + 0.5)
    return np.asarray(2 * step * integrand(u, half_delta[:, None]).sum(axis=1))


def has_closed_curve(method: object) -> bool:
    """Return whether the A-Loss of ``method`` has a generated closed form."""
    return isinstance(method, str) and hasattr(curves, get_curve_name(method, False, "mixture"))


def build_closed_curve(
    precision: Precision, method: str, is_ratio: bool, sampling: str, p: int
) -> Callable[[Array], Array]:
    """Return A-Loss or ARCE as a function of a one-dimensional array of Δ/(2σ)."""
    code = _FLOAT64_CURVES if precision is FLOAT64 else precision.bind_module(curves)
    function = getattr(code, get_curve_name(method, is_ratio, sampling))
    dimension = precision.to_number(p)
    if method not in code.OVERLAP_METHODS:
        return lambda half_delta: np.asarray(function(half_delta, dimension))

    def evaluate_block(half_delta: Array) -> Array:
        overlap = _integrate_line(precision, code.compute_overlap_integrand, half_delta)
        deficit = 1 - overlap
        if (is_close := half_delta < 0.25).any():
            integrand = code.compute_deficit_integrand
            deficit[is_close] = _integrate_line(precision, integrand, half_delta[is_close])
        return np.asarray(function(half_delta, dimension, overlap, deficit))

    return lambda values: apply_in_blocks(
        evaluate_block, values, BLOCK_SIZE // 128, use_threads=False
    )
