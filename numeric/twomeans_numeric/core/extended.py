"""The hardware's extended precision, where it exists.

It has three more digits than float64 and a far wider range, at a small fraction of the cost of
MPFR. That is enough for most results that float64 just fails to give.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import cache
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import expit

from twomeans_numeric.core.multiprecision import get_mpfr_precision
from twomeans_numeric.core.precision import EXTENDED_DIGITS, Precision, rebind_module
from twomeans_numeric.core.types import Array, Number


class ExtendedPrecision(Precision):
    """``numpy.longdouble``."""

    digits = EXTENDED_DIGITS
    dtype = np.longdouble
    relative_cost = 0.05
    eps = np.finfo(np.longdouble).eps
    tiny = np.finfo(np.longdouble).smallest_normal * 10**20
    min_log_weight = -24_000
    pi = 4 * np.arctan(np.longdouble(1))

    def __init__(self) -> None:
        mpfr = get_mpfr_precision(EXTENDED_DIGITS + 3)

        def widen_arguments(function: Callable[..., Number]) -> Callable[..., Number]:
            # NumPy would take an integer literal for a float64.
            return lambda *arguments: function(*map(self.to_array, arguments))

        def borrow_function(name: str) -> Callable[[Number], Number]:
            def evaluate(values: Number) -> Number:
                with mpfr.activate():
                    texts = self.to_array(values).astype(str).astype(object)
                    results = np.frompyfunc(str, 1, 1)(getattr(mpfr.fn, name)(mpfr.to_array(texts)))
                return np.asarray(results, str).astype(np.longdouble)[()]

            return evaluate

        self.fn = SimpleNamespace(
            **{
                name: widen_arguments(getattr(np, name))
                for name in vars(mpfr.fn)
                if isinstance(getattr(np, name, None), np.ufunc)
            },
            expit=widen_arguments(expit),
            erf=borrow_function("erf"),
            erfc=borrow_function("erfc"),
            where=lambda condition, a, b: np.where(condition, self.to_array(a), self.to_array(b)),
            full_like=lambda a, value, _: np.full(np.shape(a), value, np.longdouble)[()],
            pi=self.pi,
        )
        self._bind = cache(lambda module: rebind_module(module, vars(self.fn)))

    def to_number(self, value: Any) -> Number:
        if isinstance(value, Fraction):
            return np.longdouble(value.numerator) / np.longdouble(value.denominator)
        return np.longdouble(value)

    def to_array(self, values: Any) -> Array:
        array = np.asarray(values)
        if array.dtype == object:
            array = np.asarray(np.frompyfunc(self.to_number, 1, 1)(array))
        return array.astype(np.longdouble, copy=False)

    def bind_module(self, module: ModuleType) -> Any:
        return self._bind(module)


EXTENDED = ExtendedPrecision()
