"""The reference's own arithmetic: float64 arrays, or object arrays of gmpy2 numbers."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from typing import Any

import gmpy2
import numpy as np
from numpy.typing import NDArray
from scipy import special

# A float or a gmpy2 number, or an array of them. The libraries share no base class.
type Number = Any
# An array of floats, or of gmpy2 numbers with dtype object.
type Array = NDArray[Any]
type ArrayFunction = Callable[[Number], Number]


def is_multiprecision(x: Number) -> bool:
    return bool(np.asarray(x).dtype == object)


@cache
def get_elementary_function(name: str) -> ArrayFunction:
    """The function that gmpy2 calls ``name``, for numbers and arrays of either kind."""
    multiprecision_function = np.frompyfunc(getattr(gmpy2, name), 1, 1)
    float64_function = getattr(np, name, None) or getattr(special, name)
    return lambda x: multiprecision_function(x) if is_multiprecision(x) else float64_function(x)


acos, cos, erfc, exp, expm1, log, sin, sqrt = map(
    get_elementary_function, ("acos", "cos", "erfc", "exp", "expm1", "log", "sin", "sqrt")
)


def to_mpfr(value: Number) -> Number:
    """An integer, fraction, decimal string, float or mpmath number at the active precision."""
    if hasattr(value, "man_exp"):
        sign, mantissa, exponent, _ = value._mpf_
        if mantissa == 0:
            return gmpy2.mpfr(float(value))
        return gmpy2.mpfr(-mantissa if sign else mantissa) * (gmpy2.mpfr(2) ** exponent)
    return gmpy2.mpfr(Fraction(value) if isinstance(value, str) else value)


@dataclass(frozen=True)
class Arithmetic:
    """Precision for results right to ``digits`` digits; float64, right to about 9, if None.

    ``guard_digits`` are added for an ill-conditioned problem. ``node_factor`` multiplies the
    number of quadrature nodes, and ``assume_smooth`` selects Gauss-Legendre panels over tanh-sinh.
    """

    digits: int | None = None
    guard_digits: int = 0
    node_factor: float = 1
    assume_smooth: bool = True

    @property
    def target_digits(self) -> int:
        """The required digits of an integral. Its error is smooth in ε, so is not amplified."""
        return 11 if self.digits is None else self.digits + 3

    @property
    def working_digits(self) -> int:
        """The working precision. A second difference loses half of them."""
        return 15 if self.digits is None else 2 * self.target_digits + 4 * self.guard_digits + 10

    @contextmanager
    def activate(self) -> Iterator[None]:
        bits = math.ceil(self.working_digits * math.log2(10))
        with gmpy2.context(precision=bits), np.errstate(all="ignore"):
            yield

    def __call__(self, values: Number) -> Number:
        """A number or nested sequence, in this arithmetic."""
        values = np.asarray(values, dtype=object)
        if self.digits is not None:
            return np.frompyfunc(to_mpfr, 1, 1)(values)
        return np.asarray(np.frompyfunc(to_mpfr, 1, 1)(values), dtype=float)[()]

    @cached_property
    def pi(self) -> Number:
        with self.activate():
            return acos(self(-1))

    def get_tolerance(self, digits: float) -> Number:
        """10 to the power −``digits``."""
        return self(10) ** self(-digits)


def compute_norm(vector: Array) -> Number:
    return sqrt(vector @ vector)


def invert_matrix(matrix: Array) -> Array:
    """Gauss-Jordan elimination with row pivoting, since LAPACK has only float64."""
    size = len(matrix)
    rows = np.hstack([matrix, np.eye(size, dtype=int)])
    for j in range(size):
        pivot = j + int(np.argmax(abs(rows[j:, j])))
        rows[[j, pivot]] = rows[[pivot, j]]
        if not abs(rows[j, j]) > 0:
            raise ArithmeticError(f"The reference's {size}×{size} matrix is singular in column {j}")
        rows[j] = rows[j] / rows[j, j]
        others = np.arange(size) != j
        rows[others] -= np.outer(rows[others, j], rows[j])
    return rows[:, size:]


def iterate_cholesky_columns(
    covariance: Array, relative_tolerance: Number
) -> Iterator[tuple[int, Array]]:
    """The non-zero columns of a Cholesky factor, with their indices."""
    remainder = covariance
    for j in range(len(covariance)):
        if remainder[j, j] > relative_tolerance * abs(covariance[j, j]):
            column = remainder[j] / sqrt(remainder[j, j])
            remainder = remainder - np.outer(column, column)
            yield j, column


def bisect_predicate(
    predicate: ArrayFunction, inside: Number, outside: Number, digits: int
) -> Number:
    """The point where ``predicate`` becomes false between ``inside`` and ``outside``."""
    for _ in range(math.ceil((digits + 4) * math.log2(10))):
        middle = (inside + outside) / 2
        is_inside = predicate(middle)
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    return (inside + outside) / 2
