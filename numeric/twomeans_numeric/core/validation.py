"""Argument checks. Each names the argument and the cause, and returns the normalised value."""

import math
import operator
from collections.abc import Collection
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from twomeans_numeric.core.types import Array, FloatArray

MAX_DIMENSION = 10**6
MAX_DIGITS = 1000
# Exact numbers are fractions, whose size grows with the exponent.
MAX_EXPONENT = 400


class _ExponentRangeError(Exception):
    pass


def parse_fraction(name: str, value: object) -> Fraction:
    """The exact value: text and fractions as written, a float as its binary value."""
    try:
        if isinstance(value, str):
            numerator, slash, denominator = value.partition("/")
            return _convert_to_fraction(Decimal(numerator)) / (
                _convert_to_fraction(Decimal(denominator)) if slash else 1
            )
        return _convert_to_fraction(value[()] if isinstance(value, np.ndarray) else value)
    except _ExponentRangeError:
        cause = f"lie within 1e-{MAX_EXPONENT} and 1e{MAX_EXPONENT} in magnitude"
    except ArithmeticError, AttributeError, TypeError, ValueError:
        cause = "be a finite number, given as an integer, a float, a fraction or decimal text"
    raise ValueError(f"{name} must {cause}; got {format_value(value)}")


def _convert_to_fraction(value: Any) -> Fraction:
    if isinstance(value, bool | np.bool_):
        raise TypeError
    if isinstance(value, Decimal) and abs(value.adjusted()) > MAX_EXPONENT:
        raise _ExponentRangeError
    if hasattr(value, "_mpf_"):
        sign, mantissa, exponent, bits = value._mpf_
        if bits < 0:
            raise ValueError
        if abs(exponent + bits) > MAX_EXPONENT * math.log2(10):
            raise _ExponentRangeError
        return Fraction(-int(mantissa) if sign else int(mantissa)) * Fraction(2) ** int(exponent)
    if hasattr(value, "numerator"):
        return Fraction(int(value.numerator), int(value.denominator))
    return Fraction(*value.as_integer_ratio())


def format_value(value: object) -> str:
    """A value as a message quotes it."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def validate_positive(name: str, value: object) -> Fraction:
    number = parse_fraction(name, value)
    if number <= 0:
        raise ValueError(f"{name} must be positive; got {format_value(value)}")
    return number


def validate_proportion(name: str, value: object, *, zero: bool = False) -> Fraction:
    """A number in (0, 1), or in [0, 1) if ``zero`` is allowed."""
    number = parse_fraction(name, value)
    if not (0 < number < 1 or (zero and number == 0)):
        constraint = "be at least 0 and below 1" if zero else "lie strictly between 0 and 1"
        raise ValueError(f"{name} must {constraint}; got {format_value(value)}")
    return number


def validate_integer(name: str, value: object, low: int, high: int) -> int:
    number = parse_fraction(name, value)
    if number.denominator != 1 or not low <= number <= high:
        raise ValueError(
            f"{name} must be an integer from {low} to {high:,}; got {format_value(value)}"
        )
    return operator.index(number.numerator)


def validate_dimension(value: object) -> int:
    return validate_integer("p", value, 1, MAX_DIMENSION)


def validate_digits(value: object) -> int | None:
    return None if value is None else validate_integer("digits", value, 1, MAX_DIGITS)


def validate_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; got {format_value(value)}")
    return value


def validate_type[T](name: str, value: object, expected: type[T]) -> T:
    if not isinstance(value, expected):
        raise ValueError(f"{name} must be a {expected.__name__}; got {format_value(value)}")
    return value


def validate_float_array(name: str, values: object) -> FloatArray:
    """An array of finite float64 numbers."""
    try:
        if np.ma.is_masked(values):
            raise ValueError
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must be a rectangular array without masked entries") from None
    if array.dtype.kind not in "fiu":
        array = parse_fraction_array(name, array)
    try:
        result = array.astype(np.float64, copy=False)
    except OverflowError:
        raise ValueError(f"{name} is too large for float64; set digits") from None
    if not np.isfinite(result).all():
        raise ValueError(f"{name} must be finite; got {result[~np.isfinite(result)].flat[0]}")
    return result


def parse_fraction_array(name: str, values: object) -> Array:
    """An object array of fractions."""
    array = np.asarray(values, dtype=object)
    return np.array([parse_fraction(name, item) for item in array.flat], object).reshape(
        array.shape
    )
