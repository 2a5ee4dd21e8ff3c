"""Penalties as callbacks, so that one compiled descent serves all of them.

A callback takes a table with distances in row 0 and the penalty's parameters. It fills rows 1 to
3 with Ω, Ω' and Ω''. Parameters are arguments, so a new constant needs no compilation.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from types import ModuleType

import numba
import numpy as np
from numba.core.ccallback import CFunc
from numba.np.unsafe.ndarray import to_fixed_tuple

from twomeans_numeric.core.compilation import compile_callback
from twomeans_numeric.core.formulas import Penalty
from twomeans_numeric.core.precision import rebind_module
from twomeans_numeric.core.types import FloatArray

type PenaltyCallback = Callable[[FloatArray, FloatArray], None]

_SIGNATURE = numba.void(numba.float64[:, ::1], numba.float64[::1])
# Up to this degree, multiples of 1/2 use products and a root, which unlike pow vectorise.
_MAX_MULTIPLIED_DEGREE = 8
_inline = numba.njit(error_model="numpy", inline="always")
# Scalar versions of the names in generated code that Numba cannot compile as they are imported.
_SCALAR_FUNCTIONS = {
    "where": _inline(lambda condition, if_true, if_false: if_true if condition else if_false),
    "full_like": _inline(lambda _, value, __: float(value)),
    "expit": _inline(lambda x: 1 / (1 + np.exp(-x))),
    "erf": math.erf,
    "erfc": math.erfc,
}


def compile_penalty(penalty: Penalty) -> tuple[CFunc, FloatArray]:
    """The callback and its parameters. It may differ from Ω by an increasing affine map."""
    degree = penalty.degree
    if degree is not None:
        return _compile_power(), np.array([float(degree)])
    parameters = np.array(penalty.parameters, dtype=np.float64)
    return compile_generated_penalty(penalty.code, len(parameters)), parameters


def _tabulate_power(table: FloatArray, parameters: FloatArray) -> None:
    """x**degree, whose derivatives follow from its homogeneity with no further power."""
    degree = parameters[0]
    if degree == 1:
        for i in range(table.shape[1]):
            table[1, i], table[2, i], table[3, i] = table[0, i], 1.0, 0.0
        return
    distances, ratios = table[0], table[2]
    if 1 < degree <= _MAX_MULTIPLIED_DEGREE and degree % 0.5 == 0:
        for i in range(len(distances)):
            ratios[i] = np.sqrt(distances[i]) if degree > int(degree) else 1.0
        for _ in range(int(degree) - 1):
            for i in range(len(distances)):
                ratios[i] *= distances[i]
    else:
        for i in range(len(distances)):
            ratios[i] = distances[i] ** (degree - 1)
    for i in range(len(distances)):
        table[1, i] = ratios[i] * distances[i]
    for i in range(len(distances)):
        table[2, i] = degree * ratios[i]
    for i in range(len(distances)):
        table[3, i] = (degree - 1) * table[2, i] / distances[i]


@cache
def _compile_power() -> CFunc:
    return compile_callback(_tabulate_power, _SIGNATURE, cached=True)


@lru_cache(maxsize=128)
def compile_generated_penalty(module: ModuleType, parameter_count: int) -> CFunc:
    """The callback for a generated module's value, slope and curvature."""
    code = rebind_module(module, _SCALAR_FUNCTIONS)
    compute_value, compute_slope, compute_curvature = (
        numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)
        for function in (code.compute_value, code.compute_slope, code.compute_curvature)
    )

    def tabulate_penalty(table: FloatArray, parameters: FloatArray) -> None:
        arguments = to_fixed_tuple(parameters, parameter_count)
        for i in range(table.shape[1]):
            distance = table[0, i]
            table[1, i] = compute_value(distance, *arguments)
            table[2, i] = compute_slope(distance, *arguments)
            table[3, i] = compute_curvature(distance, *arguments)

    return compile_callback(tabulate_penalty, _SIGNATURE, cached=False)
