"""Small dense matrices in any precision: LAPACK for float64, and elimination for the rest."""

from typing import NamedTuple

import numpy as np

from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.types import Array, IndexArray


class Reflection(NamedTuple):
    """A signed permutation that is its own inverse."""

    permutation: IndexArray
    signs: IndexArray

    def reflect_vector(self, vector: Array) -> Array:
        return np.asarray(vector[..., self.permutation] * self.signs)

    def reflect_matrix(self, matrix: Array) -> Array:
        return self.reflect_vector(self.reflect_vector(matrix).mT).mT


def solve_linear(matrix: Array, right_side: Array) -> Array:
    """Return X such that ``matrix @ X`` is the two-dimensional ``right_side``."""
    singular = PrecisionError("M is singular")
    if matrix.dtype == np.float64:
        try:
            return np.linalg.solve(matrix, right_side)
        except np.linalg.LinAlgError:
            raise singular from None
    size, table = len(matrix), np.hstack([matrix, right_side])
    for column in range(size):
        pivot = column + int(np.argmax(abs(table[column:, column])))
        if not table[pivot, column]:
            raise singular
        row = table[pivot] / table[pivot, column]
        table[pivot] = table[column]
        table = table - np.outer(table[:, column], row)
        table[column] = row
    return table[:, size:]


def eliminate_trailing(matrix: Array, kept_count: int) -> Array:
    """Return the Schur complement that eliminates the unknowns from index ``kept_count`` on.

    Columns beyond the square part are right-hand sides, and are reduced along with it.
    """
    size = len(matrix)
    if kept_count == size:
        return matrix
    trailing = slice(kept_count, size)
    reduced = matrix[:kept_count] - matrix[:kept_count, trailing] @ solve_linear(
        matrix[trailing, trailing], matrix[trailing]
    )
    return np.asarray(np.delete(reduced, trailing, axis=1))


def is_positive_definite(matrix: Array) -> bool:
    """Return whether every pivot of a symmetric matrix is positive."""
    while len(matrix):
        if not matrix[0, 0] > 0:
            return False
        matrix = matrix[1:, 1:] - np.outer(matrix[1:, 0], matrix[0, 1:] / matrix[0, 0])
    return True


def factor_semidefinite(precision: Precision, matrix: Array) -> Array:
    """Return F, with as few rows as rounding allows, such that F'F is ``matrix``."""
    thresholds, rows = 100 * precision.eps * matrix.diagonal(), []
    while (is_significant := matrix.diagonal() > thresholds).any():
        pivot = int(np.argmax(np.where(is_significant, matrix.diagonal(), 0)))
        rows.append(matrix[pivot] / precision.fn.sqrt(matrix[pivot, pivot]))
        matrix = matrix - np.outer(rows[-1], rows[-1])
        # In subnormal numbers the subtraction need not cancel.
        matrix[pivot] = matrix[:, pivot] = 0
    return np.array(rows, precision.dtype).reshape(len(rows), len(matrix))
