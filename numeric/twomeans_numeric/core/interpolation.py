"""Polynomial interpolation of a costly function, with nodes added until it predicts them."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from twomeans_numeric.core.types import FloatArray

MAX_NODE_COUNT = 64
# The interpolant is accepted once it has predicted a node to the first, after one to the second.
TOLERANCES = 5e-12, 5e-11
# From this many nodes on, the rate of convergence is extrapolated.
MIN_RATE_NODE_COUNT = 10


@cache
def _get_leja_nodes() -> FloatArray:
    """Return nodes in [-1, 1], each where the error of the interpolant before it is largest."""
    candidates = np.cos(np.linspace(0, math.pi, 2001))
    nodes, products = [1.0], abs(candidates - 1)
    while len(nodes) < MAX_NODE_COUNT:
        nodes.append(candidates[products.argmax()])
        products = products * abs(candidates - nodes[-1])
    return np.array(nodes)


def _evaluate_newton_form(coefficients: list[FloatArray], x: FloatArray) -> FloatArray:
    value = np.zeros((len(x), len(coefficients[0])))
    for node, coefficient in zip(
        _get_leja_nodes()[len(coefficients) - 1 :: -1], coefficients[::-1], strict=True
    ):
        value = value * (x - node)[:, None] + coefficient
    return value


def interpolate_adaptively(
    evaluate: Callable[[float, FloatArray | None], FloatArray], points: FloatArray, max_count: int
) -> FloatArray | None:
    """Return the first component of ``evaluate`` at the ascending ``points``, to ``TOLERANCES``.

    ``evaluate`` gets a node, and a prediction of all components there unless it is one of the
    first. Returns None as soon as the errors show that ``max_count`` nodes will not do.
    """
    middle, half_width = (points[-1] + points[0]) / 2, (points[-1] - points[0]) / 2
    nodes, max_count = _get_leja_nodes(), min(max_count, MAX_NODE_COUNT)
    coefficients = [evaluate(points[-1], None)]
    errors = [math.inf]
    for count, node in enumerate(nodes[1:max_count], 1):
        prediction = _evaluate_newton_form(coefficients, np.array([node]))[0]
        value = evaluate(middle + half_width * node, prediction if count > 2 else None)
        coefficients.append((value - prediction) / np.prod(node - nodes[:count]))
        errors.append(abs(value[0] - prediction[0]))
        if count > 3 and errors[-1] < TOLERANCES[0] and errors[-2] < TOLERANCES[1]:
            return _evaluate_newton_form(coefficients, (points - middle) / half_width)[:, 0]
        if count >= MIN_RATE_NODE_COUNT:
            recent, earlier = max(errors[-2:]), max(errors[-8:-6])
            remaining = max_count - count
            if recent * (recent / earlier) ** (remaining / 6) > 100 * TOLERANCES[0]:
                return None
    return None
