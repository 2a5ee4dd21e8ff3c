"""The maps between a model's own coordinates and a measure's, which are in units of σ."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from fractions import Fraction

import numpy as np

from twomeans_numeric.core import validation
from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.precision import FLOAT64, Precision
from twomeans_numeric.core.types import Array, Number

# Between two means, in units of σ.
MIN_MEAN_DISTANCE, MAX_MEAN_DISTANCE = Fraction(1, 10**6), 10**4


class Frame(ABC):
    """``origin`` is the measure's origin in the model's coordinates, or None for 0."""

    p: int
    sigma: Number
    origin: Array | None = None

    @abstractmethod
    def split_points(self, precision: Precision, points: Array) -> tuple[Sequence[Array], Array]:
        """Return the active coordinates of points (n, p), and their transverse parts as rows."""

    @abstractmethod
    def join_vectors(self, precision: Precision, active: Array, transverse: Array | None) -> Array:
        """Return vectors (..., p) from their active coordinates (..., d) and transverse parts."""

    @abstractmethod
    def join_matrix(self, precision: Precision, active: Array, transverse: Array | None) -> Array:
        """Return a matrix on k vectors, (k, p, k, p), from its blocks (k, d, k, d) and (k, k)."""

    @abstractmethod
    def locate_centers(self, precision: Precision, anchors: Sequence[int], offsets: Array) -> Array:
        """Return the points (k, p) at ``offsets`` from the means of the groups ``anchors``."""


class AxisFrame(Frame):
    """The active coordinate is the first one, and the groups are at ∓``half_delta``."""

    def __init__(self, p: int, sigma: Fraction, half_delta: Fraction) -> None:
        self.p, self.sigma, self._half_delta = p, sigma, half_delta

    def split_points(self, precision: Precision, points: Array) -> tuple[Sequence[Array], Array]:
        if not precision.is_multiple and not 1e-150 < self.sigma < 1e150:
            raise PrecisionError("sigma must lie between 1e-150 and 1e150 for float64")
        points = precision.to_array(points)
        if self.sigma != 1:
            points = points / precision.to_number(self.sigma)
        return [points[:, 0]], points[:, 1:]

    def join_vectors(self, precision: Precision, active: Array, transverse: Array | None) -> Array:
        vectors = np.full((*active.shape[:-1], self.p), precision.to_number(0))
        vectors[..., :1] = active
        if transverse is not None:
            vectors[..., 1:] = transverse
        return vectors

    def join_matrix(self, precision: Precision, active: Array, transverse: Array | None) -> Array:
        count, others = len(active), np.arange(1, self.p)
        matrix = np.full((count, self.p, count, self.p), precision.to_number(0))
        matrix[:, :1, :, :1] = active
        if transverse is not None:
            matrix[:, others, :, others] = transverse
        return matrix

    def locate_centers(self, precision: Precision, anchors: Sequence[int], offsets: Array) -> Array:
        means = precision.to_array([[(2 * group - 1) * self._half_delta] for group in anchors])
        return self.join_vectors(
            precision, (means + offsets) * precision.to_number(self.sigma), None
        )


def _compute_squares(vectors: Array) -> Number:
    return (vectors * vectors).sum(axis=-1)


class SpanFrame(Frame):
    """The active coordinates span the line or plane of the means, and count from the first mean.

    ``means`` are floats or fractions. If ``is_exact``, they and all points are kept as fractions,
    and the means must lie in a plane exactly; otherwise up to the rounding of float64.
    ``span_count`` is the dimension of their span, or 3 for anything more than a plane. No two means
    may be nearer than ``min_distance``.
    """

    origin: Array

    def __init__(
        self,
        means: Array,
        sigma: Fraction,
        is_exact: bool,
        min_distance: Fraction = MIN_MEAN_DISTANCE,
    ) -> None:
        self.is_exact, self.p = is_exact, means.shape[1]
        # How far rounding to float64 may have moved a mean, as far as that is tolerated.
        self.mean_error = 0.0
        if is_exact:
            self.means, self.sigma = validation.parse_fraction_array("means", means), sigma
        else:
            self.means = validation.validate_float_array("means", means)
            self.sigma = validation.validate_float_array("sigma", sigma)[()]
            if self.sigma < np.finfo(float).tiny:
                raise PrecisionError("sigma is too small for float64; ask for digits")
        self.origin = self.means[0]
        if is_exact or means.dtype != object:
            self._offsets = (self.means - self.origin) / self.sigma
            if not is_exact:
                self.mean_error = min(FLOAT64.eps * abs(self.means).max() / self.sigma, 1e-11)
        else:
            # Subtracting in fractions means that a common offset costs no digits.
            offsets = (means - validation.parse_fraction_array("means", self.origin)) / sigma
            self._offsets = np.clip(offsets, -(10**300), 10**300).astype(float)
        self._steps = self._offsets - self._offsets[0]
        self._check_distances(min_distance)
        self._directions = self._find_span()
        self._axes: dict[Precision, Array] = {}

    def _check_distances(self, min_distance: Fraction) -> None:
        for j in range(1, len(self._steps)):
            for i, square in enumerate(_compute_squares(self._steps[:j] - self._steps[j]).tolist()):
                if not 0.999 * min_distance**2 <= square <= 1.001 * MAX_MEAN_DISTANCE**2:
                    raise ValueError(
                        f"means must be between {float(min_distance):g} and "
                        f"{MAX_MEAN_DISTANCE:,} times sigma apart; means {i} and {j} are "
                        + ("closer" if square < 1 else "farther")
                    )

    def _find_span(self) -> Array:
        """Return orthogonal directions, by Gram-Schmidt on the farthest mean first."""
        rest, rounding = self._steps, 0.0
        directions: list[Array] = []
        if not self.is_exact:
            size = np.sqrt(_compute_squares(rest).max())
            magnitude = size + abs(self.means).max() / self.sigma
            rounding = min(16 * FLOAT64.eps * magnitude, 1e-9 * size)
        while len(directions) < 3 and _compute_squares(rest).max() > rounding**2:
            directions.append(rest[_compute_squares(rest).argmax()])
            for direction in directions * 2:  # twice, against cancellation
                rest = rest - np.outer(rest @ direction / _compute_squares(direction), direction)
        self.span_count = len(directions)
        varying = np.flatnonzero((self._steps != 0).any(axis=0)) if directions else np.zeros(1, int)
        if len(varying) > max(len(directions), 1):
            return np.array([direction / abs(direction).max() for direction in directions])
        return np.asarray(np.arange(self.p) == varying[:, None], int)

    def extend_span(self, dimension: int) -> SpanFrame:
        """Return the frame with ``dimension`` active coordinates: all p, or a plane."""
        frame = copy(self)
        frame._axes = {}
        if dimension == self.p:
            frame._directions = np.eye(self.p, dtype=int)
        elif dimension > len(self._directions):
            (first,) = self._directions
            index = abs(first).argmin()
            second = (np.arange(self.p) == index) * _compute_squares(first) - first * first[index]
            frame._directions = np.array([first, second])
        return frame

    def get_axes(self, precision: Precision) -> Array:
        """Return orthonormal rows that span the line or plane."""
        if precision not in self._axes:
            directions = precision.to_array(self._directions)
            lengths = precision.fn.sqrt(_compute_squares(directions))
            self._axes[precision] = directions / lengths[:, None]
        return self._axes[precision]

    def project_means(self, precision: Precision) -> Array:
        return np.asarray(precision.to_array(self._offsets) @ self.get_axes(precision).T)

    def split_points(self, precision: Precision, points: Array) -> tuple[Sequence[Array], Array]:
        axes, points = (
            self.get_axes(precision),
            precision.to_array((points - self.origin) / self.sigma),
        )
        active = points @ axes.T
        return list(active.T), points - active @ axes

    def join_vectors(self, precision: Precision, active: Array, transverse: Array | None) -> Array:
        vectors = active @ self.get_axes(precision)
        return np.asarray(vectors if transverse is None else vectors + transverse)

    def join_matrix(self, precision: Precision, active: Array, transverse: Array | None) -> Array:
        axes = self.get_axes(precision)
        matrix = axes.T @ active.swapaxes(1, 2) @ axes
        if transverse is not None:
            matrix += transverse[..., None, None] * (np.eye(self.p, dtype=int) - axes.T @ axes)
        return np.asarray(matrix.swapaxes(1, 2))

    def locate_centers(self, precision: Precision, anchors: Sequence[int], offsets: Array) -> Array:
        steps = self.join_vectors(precision, offsets, None) * precision.to_number(self.sigma)
        return np.asarray(precision.to_array(self.means[list(anchors)]) + steps)
