"""Multiple-precision numbers.

Closed forms run on mpmath, whose exponents are unbounded. Quadrature runs on MPFR through gmpy2,
which is several times faster. Neither touches a global context.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import cache, lru_cache
from types import ModuleType, SimpleNamespace
from typing import Any

import gmpy2
import numpy as np
lazy import mpmath

from twomeans_numeric.core.precision import Precision, rebind_module
from twomeans_numeric.core.types import Array, Number

_UNARY = {
    name: name.replace("arc", "a")
    for name in (
        "sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh",
        "arctan", "arcsinh", "arccosh", "arccos", "erf", "erfc",
    )
}  # fmt: skip


class MultiplePrecision(Precision):
    """Numbers in object arrays, with the elementary functions of ``library``."""

    dtype = object
    is_multiple = True
    relative_cost = 1.0
    min_log_weight = -(10**9)

    def __init__(self, digits: int, library: Any) -> None:
        self.digits = digits
        self.library = library
        self._bound: dict[ModuleType, Any] = {}
        with self.activate():
            self.eps = self.to_number(10) ** -digits
            self.tiny = self.to_number(2) ** -(10**9)
            self.pi = 4 * library.atan(self.to_number(1))
            self.fn = SimpleNamespace(**self._build_functions())

    def _build_functions(self) -> dict[str, Any]:
        library = self.library

        def logaddexp(a: Number, b: Number) -> Number:
            return max(a, b) + library.log1p(library.exp(-abs(a - b)))

        def where(condition: Any, a: Number, b: Number) -> Number:
            return np.where(condition, self.to_array(a), self.to_array(b))[()]

        return {
            **{name: np.frompyfunc(getattr(library, own), 1, 1) for name, own in _UNARY.items()},
            "expit": np.frompyfunc(lambda z: 1 / (1 + library.exp(-z)), 1, 1),
            "logaddexp": np.frompyfunc(logaddexp, 2, 1),
            "divide": lambda a, b: self.to_number(a) / b,
            "full_like": lambda a, value, _: np.full(np.shape(a), self.to_number(value), object)[
                ()
            ],
            "where": where,
            "pi": self.pi,
        }

    def to_array(self, values: Any) -> Array:
        return np.asarray(np.frompyfunc(self.to_number, 1, 1)(np.asarray(values, object)), object)

    def bind_module(self, module: ModuleType) -> Any:
        if module not in self._bound:
            self._bound[module] = rebind_module(module, vars(self.fn))
        return self._bound[module]


class _Mpfr(MultiplePrecision):
    def __init__(self, digits: int) -> None:
        self.bits = math.ceil(digits * math.log2(10))
        super().__init__(digits, gmpy2)

    def to_number(self, value: Any) -> Number:
        if isinstance(value, np.generic):
            value = str(value) if isinstance(value, np.longdouble) else value.item()
        return gmpy2.mpfr(value, self.bits)

    @contextmanager
    def activate(self) -> Iterator[None]:
        with gmpy2.context(precision=self.bits), super().activate():
            yield


class _Mpmath(MultiplePrecision):
    def __init__(self, digits: int) -> None:
        context = mpmath.MPContext()
        context.dps = digits
        # mpmath raises a context's precision while it works, so one thread uses it at a time.
        self._lock = threading.RLock()
        super().__init__(digits, context)

    def to_number(self, value: Any) -> Number:
        if isinstance(value, Fraction):
            return self.library.mpf(value.numerator) / value.denominator
        return self.library.mpf(value.item() if isinstance(value, np.generic) else value)

    @contextmanager
    def activate(self) -> Iterator[None]:
        with self._lock, super().activate():
            yield


get_mpfr_precision: Callable[[int], MultiplePrecision] = cache(_Mpfr)
get_mpmath_precision: Callable[[int], MultiplePrecision] = lru_cache(maxsize=64)(_Mpmath)


def convert_to_mpf(values: Any) -> Any:
    """Ordinary ``mpmath.mpf`` numbers with every bit of ``values``, whatever ``mpmath.mp`` says."""

    def convert_number(value: Any) -> Any:
        if isinstance(value, gmpy2.mpfr) and gmpy2.is_finite(value):
            mantissa, exponent = value.as_mantissa_exp()
            return mpmath.mp.make_mpf(mpmath.libmp.from_man_exp(int(mantissa), int(exponent)))
        if not hasattr(value, "context"):
            return mpmath.mp.make_mpf(mpmath.libmp.from_float(float(value)))
        return mpmath.mp.make_mpf(value._mpf_)

    # The libraries set floating-point flags, which NumPy would report as its own.
    with np.errstate(all="ignore"):
        return np.frompyfunc(convert_number, 1, 1)(values)
