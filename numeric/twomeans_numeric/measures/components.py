"""One component of a mixture, elliptical or skew-normal, as a density in any precision.

A component is ``mean + root @ (Z - shift)`` for a standardized Z. With transverse coordinates it
must be spherical, and its density is that of the active coordinates and the transverse length w,
divided by w**(transverse_count - 1).
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from twomeans_generated import gaussian, spherical
from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.linalg import factor_semidefinite, solve_linear
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.types import Array, FloatArray, Number
from twomeans_numeric.measures.base import multiply_factors
from twomeans_numeric.measures.spherical_group import SphericalGroup

type Coordinates = Sequence[Number] | Array


class DensityValues(NamedTuple):
    """``compute_gradient`` returns the gradient of the log density, as ``Nodes`` takes it."""

    log_density: Number
    compute_gradient: Callable[[], tuple[Sequence[Number], Number]]


def multiply_matrix(matrix: Array, vector: Coordinates) -> list[Number]:
    """Return the product for a vector whose coordinates are arrays that broadcast."""
    if len(matrix) > 2:
        return list(np.tensordot(matrix, np.array(np.broadcast_arrays(*vector)), 1))
    return [sum_products(row, vector) for row in matrix]


def sum_products(coefficients: Coordinates, vector: Coordinates) -> Number:
    """Return the inner product, without a pass over an array for a coefficient 0 or 1."""
    pairs = zip(coefficients, vector, strict=True)
    parts = [multiply_factors(1 if c == 1 else c, x) for c, x in pairs if c != 0]
    return sum(parts[1:], parts[0]) if parts else vector[0] * 0


def compute_log_normal_cdf(precision: Precision, point: Number) -> Number:
    """Return log Φ, which does not underflow in the left tail."""
    if not precision.is_multiple:
        return log_ndtr(point)
    return precision.fn.log(precision.bind_module(gaussian).compute_tail(-point) + precision.tiny)


class EllipticalComponent:
    """The density K g((x - mean)' scatter⁻¹ (x - mean)), with the generator g of ``group``.

    ``mean`` has the d active coordinates, and ``scatter`` is (d, d). Call the constructor and the
    methods with the group's precision activated.
    """

    # Azzalini's α in the coordinates of Z, or None.
    slant: Array | None = None

    def __init__(self, group: SphericalGroup, mean: Array, scatter: Array) -> None:
        self.group, self.precision, self.mean, self.scatter = group, group.precision, mean, scatter
        self.dimension, self.transverse_count = len(mean), group.p - len(mean)
        # Moments of this order and above are infinite.
        self.tail_index = group.family.get_tail_index(group.p)
        identity = np.eye(len(mean), dtype=int)
        self.has_scalar_scatter = bool((scatter == identity * scatter[0, 0]).all())
        if self.has_scalar_scatter:
            scale = self.precision.fn.sqrt(scatter[0, 0])
            self.root, self.whitening = identity * scale, identity / scale
        else:
            self.root = factor_semidefinite(self.precision, scatter).T
            if self.root.shape != scatter.shape:
                raise PrecisionError(f"scatter is singular at {self.precision.digits} digits")
            self.whitening = solve_linear(self.root, self.precision.to_array(identity))
        self.shift = mean * 0

    @property
    def is_spherical(self) -> bool:
        return self.has_scalar_scatter and self.slant is None

    @cached_property
    def principal_axes(self) -> tuple[FloatArray, FloatArray]:
        """The roots of the scatter's eigenvalues, ascending, and the eigenvectors as columns."""
        values, vectors = np.linalg.eigh(self.scatter.astype(float))
        return np.sqrt(values), vectors

    @cached_property
    def log_level(self) -> Number:
        """The log density, less log g."""
        precision, group, log = self.precision, self.group, self.precision.fn.log
        # A sphere's area is 2π/(m - 2) times that of the sphere with two dimensions fewer than m.
        is_odd = self.dimension % 2
        level = group.log_constant + (group.log_angular_constant if is_odd else 0)
        for count in range(group.p - is_odd, self.transverse_count, -2):
            level += log(max(count - 2, 1) / (2 * precision.pi))
        if self.has_scalar_scatter:
            return level - group.p * log(self.root[0, 0])
        # The pivoted factor is triangular, and each column's pivot is its largest entry.
        return level - log(abs(self.root).max(axis=0)).sum()

    def project_onto(self, basis: Array) -> EllipticalComponent:
        """Return the component whose active coordinates are ``basis @ x``, for orthonormal rows.

        Unless it is spherical, only its mean, scatter and slant keep their meaning.
        """
        return EllipticalComponent(self.group, basis @ self.mean, basis @ self.scatter @ basis.T)

    def pad_coordinates(self, dimension: int) -> EllipticalComponent:
        """Return this spherical component, with more of its coordinates active."""
        mean = np.pad(self.mean, (0, dimension - self.dimension))
        return EllipticalComponent(self.group, mean, np.eye(dimension) * self.scatter[0, 0])

    def evaluate_density(self, offset: Coordinates, transverse_square: Number = 0) -> DensityValues:
        """Evaluate at ``mean + offset``, with this squared length of the transverse part."""
        standard = multiply_matrix(self.whitening, offset)
        square = sum((z * z for z in standard[1:]), standard[0] * standard[0])
        if self.transverse_count:
            square = square + transverse_square / self.scatter[0, 0]

        def compute_gradient() -> tuple[list[Number], Number]:
            gain = spherical.compute_log_density_gradient(1, self.group.code.compute_decay(square))
            active = [gain * part for part in multiply_matrix(self.whitening.T, standard)]
            return active, gain / self.scatter[0, 0] if self.transverse_count else 0

        log_density = self.log_level + self.group.code.compute_log_generator(square)
        return DensityValues(log_density, compute_gradient)

    def compute_log_density(self, points: Coordinates, transverse_square: Number = 0) -> Number:
        """Return the log density at points, given as one array for each coordinate."""
        offset = [x - center for x, center in zip(points, self.mean, strict=True)]
        return self.evaluate_density(offset, transverse_square).log_density

    def compute_gradient(self, points: Coordinates) -> Sequence[Number]:
        """Return the gradient of the log density, as one array for each coordinate."""
        offset = [x - center for x, center in zip(points, self.mean, strict=True)]
        return self.evaluate_density(offset).compute_gradient()[0]


class SkewNormalComponent(EllipticalComponent):
    """Azzalini's density 2 φ(x - ξ; scatter) Φ(slope'(x - ξ)), where ξ gives it the ``mean``.

    ``slope`` is his α, divided by the roots of the scatter's diagonal. ``group`` is normal.
    """

    slant: Array

    def __init__(self, group: SphericalGroup, mean: Array, scatter: Array, slope: Array) -> None:
        super().__init__(group, mean, scatter)
        precision, self.slope = self.precision, slope
        self.slant = self.root.T @ slope
        norm = 1 + self.slant @ self.slant
        self.shift = self.slant * precision.fn.sqrt(2 / (precision.pi * norm))
        self._mean_offset = self.root @ self.shift
        self._log_normal_peak = -precision.fn.log(2 * precision.pi) / 2

    def project_onto(self, basis: Array) -> EllipticalComponent:
        scatter, covariance = basis @ self.scatter @ basis.T, basis @ self.scatter @ self.slope
        slope = solve_linear(scatter, covariance[:, None])[:, 0]
        slope = slope / self.precision.fn.sqrt(1 + self.slant @ self.slant - covariance @ slope)
        return SkewNormalComponent(self.group, basis @ self.mean, scatter, slope)

    def evaluate_density(self, offset: Coordinates, transverse_square: Number = 0) -> DensityValues:
        fn = self.precision.fn
        from_location = [x + step for x, step in zip(offset, self._mean_offset, strict=True)]
        normal = super().evaluate_density(from_location)
        argument = sum_products(self.slope, from_location)
        log_cdf = compute_log_normal_cdf(self.precision, argument)

        def compute_gradient() -> tuple[list[Number], Number]:
            mills_ratio = fn.exp(self._log_normal_peak - argument * argument / 2 - log_cdf)
            pairs = zip(normal.compute_gradient()[0], self.slope, strict=True)
            return [part + slope * mills_ratio for part, slope in pairs], 0

        log_two = fn.log(self.precision.to_number(2))
        return DensityValues(normal.log_density + log_cdf + log_two, compute_gradient)


def are_standard_copies(components: Sequence[EllipticalComponent]) -> bool:
    """Return whether all have one spherical family and the scatter I, and distinct means."""
    family = components[0].group.family
    return len({tuple(item.mean) for item in components}) == len(components) and all(
        item.is_spherical and item.group.family == family and item.scatter[0, 0] == 1
        for item in components
    )
