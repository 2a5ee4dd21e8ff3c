"""Validation of the data, weights and seed of a fit."""

import datetime
from collections.abc import Hashable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from twomeans_numeric.core.types import Array, FloatArray
from twomeans_numeric.core.validation import format_value, validate_choice

type RandomState = int | np.random.Generator | np.random.RandomState | None

MIN_PEAK_WEIGHT, MAX_PEAK_WEIGHT = 1e-15, 1e15
MAX_GROUPS = 1000
_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def get_columns(data: object) -> list[tuple[object, ArrayLike]]:
    """The names and columns of a pandas, polars or Arrow table; empty for anything else."""
    names = getattr(data, "column_names" if hasattr(type(data), "column_names") else "columns", ())
    return [(name, data[name]) for name in names]  # type: ignore[index]


def check_numeric_data(name: str, data: ArrayLike) -> None:
    """Reject the times, masked entries and missing values that a cast to float would mishandle.

    A table is checked by column, since converting it as a whole can turn times into numbers.
    """
    if type(data) is np.ndarray and data.dtype.kind in "fiub":
        return
    if np.ma.is_masked(data):
        raise ValueError(f"{name} has masked entries; drop or fill those rows")
    columns = get_columns(data)
    for column_name, column in columns:
        _check_elements(f"the column {format_value(column_name)} of {name}", np.asarray(column))
    if not columns:
        _check_elements(name, convert_to_array(name, data))


def convert_to_array(name: str, data: ArrayLike) -> Array:
    try:
        return np.asanyarray(data)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array: {error}") from None


def _check_elements(name: str, values: Array) -> None:
    element_types = set(map(type, values.flat)) if values.dtype == object else {values.dtype.type}
    # pandas' scalars are recognised by name, since pandas is optional.
    type_names = {element_type.__name__ for element_type in element_types}
    if "Period" in type_names or any(issubclass(kind, _TIME_TYPES) for kind in element_types):
        raise ValueError(
            f"{name} holds dates, times or durations; convert them to numbers in a chosen unit"
        )
    if type_names & {"NAType", "NoneType", "MaskedConstant"}:
        raise ValueError(f"{name} has a missing value (NA, None or NaN); drop or fill those rows")


def validate_sample_weight(sample_weight: ArrayLike | None, row_count: int) -> FloatArray | None:
    """A private float64 copy of the weights. A scalar applies to every row."""
    if sample_weight is None:
        return None
    check_numeric_data("sample_weight", sample_weight)
    given = np.asarray(sample_weight)
    try:
        if given.dtype.kind == "c":
            raise TypeError("got complex numbers")
        weights = given.astype(np.float64, order="C")
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold real numbers: {error}") from None
    if weights.ndim == 0:
        weights = np.full(row_count, weights)
    if weights.shape != (row_count,):
        raise ValueError(f"sample_weight must have shape ({row_count},); got {weights.shape}")
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight must not contain NaN or infinity")
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative; got {weights.min():g}")
    if not weights.any():
        raise ValueError("sample_weight must not be all zero")
    if not MIN_PEAK_WEIGHT <= weights.max() <= MAX_PEAK_WEIGHT:
        raise ValueError(
            f"the maximum of sample_weight must lie between {MIN_PEAK_WEIGHT:g} and "
            f"{MAX_PEAK_WEIGHT:g}; got {weights.max():g}"
        )
    return weights


def has_sampling_weights(weights: FloatArray | None, weight_type: object) -> bool:
    """Whether ``weights`` are sampling weights, and not frequencies."""
    choice = validate_choice("weight_type", weight_type, ("auto", "frequency", "sampling"))
    is_fractional = weights is not None and bool((weights % 1).any())
    if is_fractional and choice == "frequency":
        raise ValueError("sample_weight must hold integers if weight_type is 'frequency'")
    return is_fractional or (weights is not None and choice == "sampling")


def encode_groups(
    labels: ArrayLike, row_count: int, name: str = "labels"
) -> tuple[Array, tuple[Hashable, ...]]:
    """Each row's group, from 0, and the distinct labels in the order of their text."""
    if np.ma.isMaskedArray(labels) and np.ma.is_masked(labels):
        raise ValueError(f"{name} has masked entries; drop those rows")
    column = np.asarray(labels, dtype=object)
    if column.shape not in ((row_count,), (row_count, 1)):
        raise ValueError(
            f"{name} must have one value per row of X ({row_count}); got shape {column.shape}"
        )
    items = column.ravel().tolist()
    values = sorted(set(items), key=str)
    for value in filter(_is_missing, values):
        row = next(index for index, item in enumerate(items) if item is value)
        raise ValueError(f"{name} has a missing value in row {row} (from 0); drop such rows")
    if len(values) > MAX_GROUPS:
        raise ValueError(f"{name} has {len(values):,} distinct values; the limit is {MAX_GROUPS:,}")
    codes = {value: code for code, value in enumerate(values)}
    return np.array([codes[item] for item in items], np.int32), tuple(values)


def _is_missing(value: object) -> bool:
    # NaN differs from itself, and comparing pandas' NA gives NA.
    equals_itself: object = value == value
    return value is None or not isinstance(equals_itself, bool | np.bool_) or not equals_itself


def validate_random_state(random_state: object) -> int | np.random.Generator | None:
    """A seed for ``numpy.random.default_rng``."""
    if isinstance(random_state, np.random.RandomState):
        return random_state.randint(2**31)
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    if random_state is None or isinstance(random_state, np.random.Generator):
        return random_state
    raise ValueError(
        "random_state must be a non-negative integer, a NumPy generator or None; "
        f"got {format_value(random_state)}"
    )


def draw_integer_seed(seed: int | np.random.Generator | None) -> int:
    """A seed that can be used again, by independent tasks."""
    return seed if isinstance(seed, int) else int(np.random.default_rng(seed).integers(2**63))
