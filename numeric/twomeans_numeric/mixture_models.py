"""Mixtures of any components in exact numbers, before any precision is chosen."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from twomeans_numeric.core import validation
from twomeans_numeric.core.formulas import Family
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.types import Array
from twomeans_numeric.measures.components import EllipticalComponent, SkewNormalComponent
from twomeans_numeric.measures.general import ComponentMixture
from twomeans_numeric.measures.profile import get_radial_profile
from twomeans_numeric.measures.spherical_group import get_spherical_group

MAX_GROUP_COUNT = 32
# The largest p of a scatter matrix or a skewness, and of means that span more than a plane.
MAX_FULL_DIMENSION = 200
# Between any two eigenvalues of the scatters.
MAX_SCATTER_RATIO = 10**8
MAX_SKEWNESS = 1000
MIN_WEIGHT = Fraction(1, 10**30)
# Decimal weights written as floats, and thirds written as decimals, miss 1 by less.
_SUM_TOLERANCE = Fraction(1, 10**9)
# A matrix that was computed in float64 is as symmetric as this.
_SYMMETRY_TOLERANCE = 1e-12


def _convert_to_array(name: str, values: object) -> Array:
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries")
    try:
        return np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must be a rectangular array without gaps") from None


def parse_exact_array(name: str, values: object) -> Array:
    """Return a new array: of floats where those are exact, and of fractions otherwise."""
    array = _convert_to_array(name, values)
    # A list may hold large integers that NumPy has rounded.
    is_float_array = isinstance(values, np.ndarray) and array.dtype.kind == "f"
    is_numeric = array.dtype.kind in "fiu" and array.itemsize <= 8
    floats = validation.validate_float_array(name, array) if is_numeric else None
    if floats is not None and (is_float_array or abs(floats).max(initial=0) < 2**53):
        return floats.copy()
    return validation.parse_fraction_array(name, values)


def validate_means(values: object) -> Array:
    """Return distinct means as (groups, p)."""
    shape = _convert_to_array("means", values).shape
    if len(shape) not in (1, 2) or not math.prod(shape):
        raise ValueError(f"means must have the shape (groups, p); got {shape}")
    validation.validate_integer("the number of means", shape[0], 1, MAX_GROUP_COUNT)
    validation.validate_dimension(math.prod(shape[1:]))
    means = parse_exact_array("means", values).reshape(shape[0], -1)
    for j, mean in enumerate(means):
        if (is_equal := (means[:j] == mean).all(axis=1)).any():
            raise ValueError(f"means must differ; means {is_equal.argmax()} and {j} are equal")
    return means


def validate_weights(values: object, group_count: int) -> Array:
    """Return the weights as fractions that add up to exactly 1."""
    weights = np.asarray(values, object)
    if weights.shape != (group_count,):
        raise ValueError(
            f"weights must hold one number for each of the {group_count} groups; "
            f"got {validation.format_value(values)}"
        )
    if np.ma.is_masked(values):
        raise ValueError("weights has masked entries")
    weights = np.array([validation.validate_positive("weights", weight) for weight in weights])
    total = weights.sum()
    if abs(total - 1) > _SUM_TOLERANCE:
        raise ValueError(f"weights must add up to 1; got {validation.format_value(values)}")
    if weights.min() < MIN_WEIGHT:
        raise ValueError(f"weights must be at least {float(MIN_WEIGHT):g}")
    return np.asarray(weights / total)


def validate_mean(values: object) -> Array:
    """Return one component's mean as (p,)."""
    shape = _convert_to_array("mean", values).shape
    if len(shape) > 1 or not math.prod(shape):
        raise ValueError(f"mean must be a number or have the shape (p,); got {shape}")
    validation.validate_dimension(math.prod(shape))
    return parse_exact_array("mean", values).reshape(-1)


def _require_shape(name: str, shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if shape != expected:
        raise ValueError(
            f"{name} must have the shape {expected}, as mean has {expected[0]} "
            f"coordinate{'s' * (expected[0] > 1)}; got {shape}"
        )
    if expected[0] > MAX_FULL_DIMENSION:
        raise ValueError(
            f"{name} needs p to be at most {MAX_FULL_DIMENSION}; got p = {expected[0]}"
        )


def validate_scatter(values: object, p: int) -> Fraction | Array:
    """Return σ² for a multiple of I, and otherwise a symmetric, positive definite matrix."""
    shape = _convert_to_array("scatter", values).shape
    if not shape:
        return validation.validate_positive("scatter", values)
    _require_shape("scatter", shape, (p, p))
    scatter = parse_exact_array("scatter", values)
    floats = validation.validate_float_array("scatter", scatter)
    if not (floats.diagonal() > 0).all():
        raise ValueError(
            f"scatter must be positive definite; its diagonal has {floats.diagonal().min():g}"
        )
    roots = np.sqrt(floats.diagonal())
    with np.errstate(over="ignore", invalid="ignore"):
        correlations = (floats / roots / roots[:, None]).clip(-1e9, 1e9)
    if (asymmetry := abs(correlations - correlations.T)).max() > _SYMMETRY_TOLERANCE:
        i, j = np.unravel_index(asymmetry.argmax(), shape)
        raise ValueError(
            f"scatter must be symmetric; entry [{i}, {j}] is {floats[i, j]:g}, "
            f"and [{j}, {i}] is {floats[j, i]:g}"
        )
    if np.linalg.eigvalsh(correlations)[0] <= p * np.finfo(float).eps:
        raise ValueError(
            f"scatter must be positive definite; its least eigenvalue is "
            f"{np.linalg.eigvalsh(floats)[0]:.3g}"
        )
    if (floats == np.eye(p) * floats[0, 0]).all() and len(set(scatter.diagonal())) == 1:
        return Fraction(scatter[0, 0])
    return np.where(np.tri(p, dtype=bool), scatter, scatter.T)


def validate_skewness(values: object, p: int, family: Family) -> Array | None:
    """Return Azzalini's α as (p,), or None for no skewness."""
    if values is None:
        return None
    _require_shape("skewness", _convert_to_array("skewness", values).shape or (1,), (p,))
    skewness = parse_exact_array("skewness", values).reshape(p)
    if not skewness.any():
        return None
    if not family.is_normal:
        raise ValueError(f"skewness needs the family normal; got the family {family.name}")
    if abs(skewness).max() > MAX_SKEWNESS:
        raise ValueError(f"skewness must lie between -{MAX_SKEWNESS} and {MAX_SKEWNESS}")
    return skewness


@dataclass(frozen=True)
class ComponentShape:
    """A component without its mean, from ``validate_scatter`` and ``validate_skewness``."""

    scatter: Fraction | Array
    family: Family
    skewness: Array | None = None

    @property
    def is_spherical(self) -> bool:
        return isinstance(self.scatter, Fraction) and self.skewness is None

    @cached_property
    def eigenvalue_range(self) -> tuple[Fraction, Fraction]:
        if isinstance(self.scatter, Fraction):
            return self.scatter, self.scatter
        values = np.linalg.eigvalsh(self.scatter.astype(float))
        return Fraction(values[0]), Fraction(values[-1])

    def build_component(
        self, precision: Precision, p: int, mean: Array, sigma: Fraction = Fraction(1)
    ) -> EllipticalComponent:
        """Return the component at ``mean``, in units of ``sigma``."""
        group = get_spherical_group(self.family, p, precision)
        if isinstance(self.scatter, Fraction):
            scatter = np.eye(len(mean), dtype=int) * precision.to_number(self.scatter / sigma**2)
        else:
            scatter = precision.to_array(self.scatter) / precision.to_number(sigma**2)
        if self.skewness is None:
            return EllipticalComponent(group, mean, scatter)
        slope = precision.to_array(self.skewness) / precision.fn.sqrt(scatter.diagonal())
        return SkewNormalComponent(group, mean, scatter, slope)


@dataclass(frozen=True)
class MixtureModel:
    """``means`` are (groups, p), in floats or fractions. ``sigma`` is the unit of computation."""

    means: Array
    weights: Array
    shapes: Sequence[ComponentShape]
    sigma: Fraction

    @classmethod
    def from_components(
        cls, means: Sequence[Array], weights: Array, shapes: Sequence[ComponentShape]
    ) -> MixtureModel:
        """The unit is the root of the smallest scatter, or a power of 2 near it."""
        for index, mean in enumerate(means):
            if len(mean) != len(means[0]):
                raise ValueError(
                    f"components must have one dimension; the mean of component 0 has "
                    f"{len(means[0])} coordinates, and that of component {index} has {len(mean)}"
                )
        if any(mean.dtype == object for mean in means):
            means = [validation.parse_fraction_array("mean", mean) for mean in means]
        lows, highs = zip(*(shape.eigenvalue_range for shape in shapes), strict=True)
        if not max(highs) <= 1.001 * MAX_SCATTER_RATIO * min(lows):
            raise ValueError(
                f"scatter: the eigenvalues of all components must lie within a factor of "
                f"{MAX_SCATTER_RATIO:.0e} of each other"
            )
        for shape in shapes:
            # This refuses a generator that is no density.
            get_radial_profile(shape.family, len(means[0]))
        square = min(highs)
        sigma = Fraction(math.isqrt(square.numerator), math.isqrt(square.denominator))
        if sigma**2 != square:
            bit_count = square.numerator.bit_length() - square.denominator.bit_length()
            sigma = Fraction(2) ** (bit_count // 2)
        return cls(np.array(means), weights, shapes, sigma)

    @property
    def p(self) -> int:
        return int(self.means.shape[1])

    @property
    def is_spherical(self) -> bool:
        return all(shape.is_spherical for shape in self.shapes)

    def iterate_numbers(self) -> Iterator[Fraction]:
        """Yield the numbers that define the model, apart from its families."""
        arrays = [self.means, self.weights, *(shape.scatter for shape in self.shapes)]
        arrays += [shape.skewness for shape in self.shapes if shape.skewness is not None]
        for array in arrays:
            yield from map(Fraction, set(np.asarray(array).flat))

    def build_measure(self, precision: Precision, means: Array) -> ComponentMixture:
        """Return the mixture, given its ``means`` in the active coordinates."""
        pairs = zip(self.shapes, means, strict=True)
        components = [
            shape.build_component(precision, self.p, mean, self.sigma) for shape, mean in pairs
        ]
        return ComponentMixture(components, precision.to_array(self.weights))
