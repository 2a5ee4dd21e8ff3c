"""A penalty or a family: generated code together with the values of its parameters."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import ClassVar, Protocol, cast

import numpy as np

from twomeans_numeric.core.precision import FLOAT64, Precision, rebind_module
from twomeans_numeric.core.types import Number


class BoundPenalty(Protocol):
    """Ω and its derivatives, of a distance or an array of distances."""

    def compute_value(self, x: Number, /) -> Number: ...
    def compute_slope(self, x: Number, /) -> Number: ...
    def compute_curvature(self, x: Number, /) -> Number: ...
    def get_kinks(self) -> tuple[Number, ...]: ...
    def get_slope_limits(self) -> tuple[Number, Number]: ...


class BoundFamily(Protocol):
    """log g and -2 g'/g, of a squared radius or an array of them."""

    def compute_log_generator(self, r: Number, /) -> Number: ...
    def compute_decay(self, r: Number, /) -> Number: ...
    def get_kinks(self) -> tuple[Number, ...]: ...


# An exponent of growth: exact, or else infinite, or NaN where no limit was found.
type Order = Fraction | float


@lru_cache(maxsize=256)
def _bind_fractions(code: ModuleType) -> SimpleNamespace:
    """The generated module in exact arithmetic, for the orders of growth."""
    return rebind_module(code, {"divide": Fraction, "full_like": lambda _, value, __: value})


@lru_cache(maxsize=256)
def compile_module(name: str, source: str) -> ModuleType:
    """Return the module of generated ``source``. Caches are keyed on it, so it is made once."""
    module = ModuleType(name)
    vars(module)["__source__"] = source
    # This runs the printer's output for a validated expression tree, never the user's text.
    exec(compile(source, f"<{name}>", "exec"), vars(module))
    return module


def _restore_formula[T: ParametrizedFormula](
    kind: type[T], name: str, module_name: str, source: str | None, parameters: tuple[Fraction, ...]
) -> T:
    code = import_module(module_name) if source is None else compile_module(module_name, source)
    return kind(name, code, parameters)


@dataclass(frozen=True)
class ParametrizedFormula[Bound = object]:
    name: str
    code: ModuleType
    parameters: tuple[Fraction, ...] = ()

    functions: ClassVar[tuple[str, ...]]

    def __reduce__(self) -> tuple[object, ...]:
        """For tasks on other processes. A stored result keeps the user's formula instead."""
        source = self.source if self.is_custom else None
        return _restore_formula, (
            type(self),
            self.name,
            self.code.__name__,
            source,
            self.parameters,
        )

    @property
    def is_custom(self) -> bool:
        """Whether the code was generated at run time, from a user's formula."""
        return hasattr(self.code, "__source__")

    @property
    def source(self) -> str:
        return str(self.code.__source__) if self.is_custom else inspect.getsource(self.code)

    def bind(self, precision: Precision = FLOAT64, *, p: int | None = None) -> Bound:
        """The generated functions with their parameters filled in. A family needs ``p``."""
        code = precision.bind_module(self.code)
        values = self.parameters if p is None else (p, *self.parameters)
        numbers = [precision.to_number(value) for value in values]

        def bind_function(function: Callable[..., Number]) -> Callable[..., Number]:
            # A branch that ``where`` discards may overflow or divide by zero.
            quiet = np.errstate(all="ignore")(function) if self.is_custom else function
            return lambda *arguments: quiet(*arguments, *numbers)

        functions = {name: bind_function(getattr(code, name)) for name in self.functions}
        return cast(Bound, SimpleNamespace(**functions))


@dataclass(frozen=True)
class Penalty(ParametrizedFormula[BoundPenalty]):
    functions = (
        "compute_value",
        "compute_slope",
        "compute_curvature",
        "get_kinks",
        "get_slope_limits",
    )

    @cached_property
    def degree(self) -> Fraction | None:
        """q where the slope is proportional to x**(q - 1): 2 for means, 1 for medoids."""
        return Fraction(self.orders[0]) if self.code.SCALE_FREE else None

    @cached_property
    def orders(self) -> tuple[Order, Order]:
        """a and b such that the slope behaves as x**(a - 1) at 0 and x**(b - 1) at infinity."""
        at_zero, at_infinity = _bind_fractions(self.code).get_orders(*self.parameters)
        return at_zero, at_infinity


@dataclass(frozen=True)
class Family(ParametrizedFormula[BoundFamily]):
    functions = ("compute_log_generator", "compute_decay", "get_kinks")

    @property
    def is_normal(self) -> bool:
        return bool(self.code.NORMAL)

    def get_tail_index(self, p: int) -> Order:
        """The order from which moments are infinite; NaN where no limit was found."""
        return cast(Order, _bind_fractions(self.code).get_tail_index(Fraction(p), *self.parameters))
