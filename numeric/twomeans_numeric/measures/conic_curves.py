"""Lines and conics, as seen along the parallel lines of an iterated integral.

A level is a row of the coefficients of 1, s, t, s², st and t². The inner variable is t.
"""

import math
from itertools import combinations

import numpy as np
from numpy.polynomial import polynomial

from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.types import Array, Number

# A point farther than this from a group's mean counts as infinitely far.
MAX_DISTANCE = 10**40
# The tangents of half the candidate angles of the inner direction. None is parallel to an axis or
# a diagonal, so symmetric intersections have different s.
_HALF_TANGENTS = np.arange(-31, 32, 4) / 32


def evaluate_level(level: Array, s: Number, t: Number) -> Number:
    return level[0] + s * (level[1] + s * level[3]) + t * (level[2] + s * level[4] + t * level[5])


def compute_level_gradient(level: Array, s: Number, t: Number) -> tuple[Number, Number]:
    return level[1] + 2 * s * level[3] + t * level[4], level[2] + s * level[4] + 2 * t * level[5]


def transform_level(level: Array, origin: Array, axes: Array) -> list[Number]:
    """Return the level in the coordinates of the point ``origin + (s, t) @ axes``."""
    quadratic = axes @ np.array([[2 * level[3], level[4]], [level[4], 2 * level[5]]]) @ axes.T
    linear = axes @ np.array(compute_level_gradient(level, *origin))
    squares = quadratic.diagonal() / 2
    return [evaluate_level(level, *origin), *linear, squares[0], quadratic[0, 1], squares[1]]


def select_axes(precision: Precision, levels: Array) -> Array:
    """Return orthonormal axes whose second is far from parallel to any line or asymptote."""
    tangents = _HALF_TANGENTS
    cosine, sine = np.array([1 - tangents**2, 2 * tangents]) / (1 + tangents**2)
    quality = np.ones(len(tangents))
    for level in levels.astype(float):
        first, second = level[1:3]
        slope = abs(first * cosine + second * sine)
        curvature = abs(level[3] * cosine**2 + level[4] * cosine * sine + level[5] * sine**2)
        # A conic that is nearly straight where the group is counts as a line.
        values = slope if abs(level[3:]).max() < 1e-3 * slope.max() else curvature
        if values.max() > 0:
            quality = np.minimum(quality, values / values.max())
    tangent = precision.to_number(tangents[quality.argmax()])
    inner = np.array([1 - tangent**2, 2 * tangent]) / (1 + tangent**2)
    return np.array([[inner[1], -inner[0]], inner])


def solve_quadratic(
    precision: Precision, a: Number, b: Array, c: Array, discriminant: Array
) -> list[Array]:
    """Return the roots of at² + bt + c without cancellation, and infinity for a missing one."""
    is_real = discriminant > 0
    root = precision.fn.sqrt(np.where(is_real, discriminant, b * 0))
    half_sum = np.where(is_real, -(b + np.where(b < 0, -root, root)) / 2, b * 0 + 1)
    roots = [c / half_sum, half_sum / a] if a else [c / half_sum]
    return [np.where(is_real & (abs(t) < MAX_DISTANCE), t, np.inf) for t in roots]


class Conic:
    """The zero set of one level, as the roots in t at each s."""

    def __init__(self, precision: Precision, level: Array) -> None:
        self.precision, self.level = precision, level
        constant, s, t, ss, st, tt = level
        self._discriminant = (
            t * t - 4 * tt * constant,
            2 * t * st - 4 * tt * s,
            st * st - 4 * tt * ss,
        )
        self.branch_points: list[Number] = []
        if tt:
            c, b, a = (np.array([value]) for value in self._discriminant)
            roots = solve_quadratic(precision, a[0], b, c, b * b - 4 * a * c)
            self.branch_points = [root[0] for root in roots if root[0] < np.inf]

    def compute_discriminant(self, anchor: Array, step: Array) -> Array:
        """Return the square of the level's slope in t on the curve, at s = anchor + step."""
        constant, linear, square = self._discriminant
        s = anchor + step
        value, least = constant + s * (linear + s * square), abs(s)
        # Near a branch point that sum cancels, but the factored form does not.
        for point in self.branch_points:
            distance = (anchor - point) + step
            factored = distance * (linear + square * (2 * point + distance))
            value = np.where(abs(distance) <= least, factored, value)
            least = np.minimum(least, abs(distance))
        return np.asarray(value)

    def find_roots(self, anchor: Array, step: Array) -> list[Array]:
        level, s = self.level, anchor + step
        b, c = level[2] + s * level[4], level[0] + s * (level[1] + s * level[3])
        discriminant = self.compute_discriminant(anchor, step) if level[5] else b * b
        return solve_quadratic(self.precision, level[5], b, c, discriminant)

    def list_landmarks(self) -> list[Number]:
        """Return the s of a line's nearest point to the origin, where its density peaks."""
        constant, s, t = self.level[:3]
        return [-constant * s / (s * s + t * t)] if not any(self.level[3:]) and t else []

    def get_orientation(self, other: Conic) -> int:
        """Return the sign of the factor between two levels of one curve, and 0 for two curves."""
        first, second = (level / abs(level).max() for level in (self.level, other.level))
        tolerance = self.precision.eps**0.75
        return next((s for s in (-1, 1) if abs(first - s * second).max() < tolerance), 0)


def _compute_resultant(first: Array, second: Array) -> Array:
    """Return the polynomial in s, from its constant up, that is 0 where the levels share a root."""
    (a, b, c), (d, e, f) = ((row[[5]], row[[2, 4]], row[[0, 1, 3]]) for row in (first, second))
    cross = np.convolve(b, f) - np.convolve(c, e)
    if not (a[0] or d[0]):
        return np.asarray(cross)
    outer = a * f - c * d
    return np.asarray(np.convolve(outer, outer) - np.convolve(a * e - b * d, cross))


def _find_real_roots(precision: Precision, coefficients: Array) -> list[Number]:
    """Return the real roots, and perhaps a few more points."""
    if not any(coefficients[1:]):
        return []
    scaled = (coefficients / abs(coefficients).max()).astype(float)
    estimates = polynomial.polyroots(polynomial.polytrim(scaled, 1e-15))
    derivative, roots = coefficients[1:] * np.arange(1, len(coefficients)), []
    for estimate in estimates[abs(estimates.imag) <= 1e-4 * (1 + abs(estimates))].real:
        root = precision.to_number(estimate)
        for _ in range(math.ceil(math.log2(precision.digits)) - 1):
            value, slope = (polynomial.polyval(root, c) for c in (coefficients, derivative))
            if abs(value) < abs(slope) * (1 + abs(root)) / 100:
                root = root - value / slope
        roots.append(root)
    return roots


def find_intersections(precision: Precision, conics: list[Conic]) -> list[Number]:
    """Return the s of every point where two of the curves meet."""
    return [
        root
        for first, second in combinations(conics, 2)
        if not first.get_orientation(second)
        for root in _find_real_roots(precision, _compute_resultant(first.level, second.level))
    ]
