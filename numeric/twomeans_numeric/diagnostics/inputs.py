"""Validation of the arguments of a diagnosis."""

from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from twomeans_numeric.core.types import FloatArray, IndexArray
from twomeans_numeric.core.validation import format_value, validate_float_array, validate_proportion
from twomeans_numeric.diagnostics.limits import MAX_SHIFTS
from twomeans_numeric.fitting.criterion import parse_trim
from twomeans_numeric.fitting.inputs import check_numeric_data, get_columns


def validate_rows(X: ArrayLike) -> FloatArray:
    """``X`` as a C-contiguous array (n, p). A vector is one column."""
    check_numeric_data("X", X)
    for name, column in get_columns(X):
        validate_float_array(f"every value in the column {format_value(name)} of X", column)
    rows = validate_float_array("X", X)
    if rows.ndim not in (1, 2) or not rows.size:
        raise ValueError(f"X must have shape (n,) or (n, p), and not be empty; got {rows.shape}")
    if len(rows) == 1:
        raise ValueError("X has one row: fewer than two distinct points")
    return np.ascontiguousarray(rows.reshape(len(rows), -1))


def check_alignment(name: str, values: object, X: object, axis: str) -> None:
    """Values pair up by position, which is ambiguous if their pandas index says otherwise."""
    if hasattr(values, "iloc") and hasattr(X, "iloc") and hasattr(X, axis):
        actual, expected = list(getattr(values, "index", ())), list(getattr(X, axis))
        if actual != expected and set(actual) == set(expected):
            raise ValueError(
                f"{name} has the {axis} of X in another order; reorder it, or pass .to_numpy() "
                "to pair them by position"
            )


def validate_shifts(shifts: ArrayLike | None) -> FloatArray | None:
    if shifts is None:
        return None
    check_numeric_data("shifts", shifts)
    values = validate_float_array("shifts", shifts)
    if values.ndim != 1 or not values.size:
        raise ValueError(
            "shifts must list the shifts themselves, such as numpy.linspace(-5, 5, 101); "
            f"got {format_value(shifts)}"
        )
    if len(values) > MAX_SHIFTS:
        raise ValueError(f"shifts may list at most {MAX_SHIFTS:,} values; got {len(values):,}")
    return values.copy()


def validate_direction(direction: ArrayLike | None, column_count: int) -> FloatArray | None:
    """``direction`` as a unit vector."""
    if direction is None:
        return None
    check_numeric_data("direction", direction)
    vector = np.atleast_1d(validate_float_array("direction", direction))
    if vector.shape != (column_count,) or not vector.any():
        raise ValueError(
            f"direction must have one number per column of X ({column_count}), not all zero; "
            f"got {format_value(direction)}"
        )
    vector = vector / np.abs(vector).max()
    return np.asarray(vector / np.linalg.norm(vector))


def validate_indices(name: str, values: ArrayLike, count: int) -> IndexArray:
    """Indices into ``count`` items, negative ones counting from the end."""
    indices = np.atleast_1d(values)
    is_integral = indices.dtype.kind in "iu" or not indices.size
    if indices.ndim != 1 or not is_integral or ((indices < -count) | (indices >= count)).any():
        raise ValueError(
            f"{name} must list integers from {-count} to {count - 1}; got {format_value(values)}"
        )
    return indices.astype(np.intp) % count


def validate_fraction_of_rows(name: str, value: object) -> Fraction:
    """A proportion in (0, 1), exact enough to be multiplied by a number of rows and rounded."""
    validate_proportion(name, value)
    return parse_trim(name, value)
