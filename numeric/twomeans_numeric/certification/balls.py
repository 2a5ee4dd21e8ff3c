"""Generated code on python-flint's power series, whose coefficients are balls.

A ball contains the exact result for every input in the input balls. Evaluating a function on the
series x + h therefore encloses its Taylor coefficients over the whole ball x.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import lru_cache
from types import ModuleType, SimpleNamespace

import flint
from flint import arb, fmpq

from twomeans_numeric.core.precision import rebind_module
from twomeans_numeric.core.types import Number

# What flint raises on division by a series whose constant term may be 0.
SINGULARITY_ERRORS = (ValueError, ZeroDivisionError)

_LOCK = threading.RLock()


@contextmanager
def use_bits(bits: int, term_count: int = 2) -> Iterator[None]:
    """Set flint's precision and series length, which are global, and restore them afterwards."""
    with _LOCK:
        previous = flint.ctx.prec, flint.ctx.cap
        flint.ctx.prec, flint.ctx.cap = bits, term_count
        try:
            yield
        finally:
            flint.ctx.prec, flint.ctx.cap = previous


def convert_to_ball(value: Fraction | int) -> arb:
    return arb(fmpq(value.numerator, value.denominator))


def enclose_interval(low: Fraction, high: Fraction) -> arb:
    return convert_to_ball(low).union(convert_to_ball(high))


def get_bounds(ball: arb) -> tuple[Fraction, Fraction]:
    """Return the exact ends of a finite ball."""
    middle, radius = (Fraction(int(q.p), int(q.q)) for q in (ball.mid().fmpq(), ball.rad().fmpq()))
    return middle - radius, middle + radius


def _build_function(name: str) -> Callable[[Number], Number]:
    return lambda z: getattr(arb(z) if isinstance(z, int) else z, name)()


def bind_to_balls(module: ModuleType) -> SimpleNamespace:
    """Return the generated module on balls and series, at the precision of the enclosing block."""
    return _bind_at_precision(module, flint.ctx.prec)


@lru_cache(maxsize=64)
def _bind_at_precision(module: ModuleType, bits: int) -> SimpleNamespace:
    """``bits`` is the key of the cache, because the module holds a ball of π."""
    names = ("sqrt", "exp", "log", "sin", "cos", "erf", "erfc")
    functions = {name: _build_function(name) for name in names}
    exp, log = functions["exp"], functions["log"]
    # Series lack these. Cancellation only widens a ball, which more bits correct.
    composites = {
        "expm1": lambda z: exp(z) - 1,
        "log1p": lambda z: log(1 + z),
        "sinh": lambda z: (exp(z) - exp(-z)) / 2,
        "cosh": lambda z: (exp(z) + exp(-z)) / 2,
        "tanh": lambda z: 1 - 2 / (exp(2 * z) + 1),
        "expit": lambda z: 1 / (1 + exp(-z)),
        "logaddexp": lambda a, b: log(exp(a) + exp(b)),
        "arctan": _build_function("atan"),
        "divide": lambda a, b: arb(1) * a / b,
        "full_like": lambda _, value, __: value,
    }
    return rebind_module(module, {**functions, **composites, "pi": arb.pi()})
