"""Models and methods in exact numbers, before any precision is chosen."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from importlib import import_module
from types import ModuleType

from twomeans_generated import estimators
from twomeans_numeric.core import validation
from twomeans_numeric.core.formulas import Family, Penalty
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.measures.axial import AxialMixture
from twomeans_numeric.measures.base import PopulationMeasure
from twomeans_numeric.measures.normal import NormalGroups
from twomeans_numeric.measures.profile import get_radial_profile
from twomeans_numeric.measures.spherical_group import SphericalGroup, get_spherical_group

SAMPLINGS = ("mixture", "fixed")
TWO_MEANS = "2-means"
METHODS = (TWO_MEANS, *estimators.MODULES)
# Δ/σ may lie this many decades on either side of 1.
MAX_DECADES = 50


def get_curve_name(method: str, is_ratio: bool, sampling: str) -> str:
    """Return the name that a closed form of A-Loss or ARCE has in the generated curves."""
    identifier = estimators.MODULES.get(method, "two_means")
    return f"compute_{identifier}_{'arce' if is_ratio else 'loss'}_{sampling}"


def validate_sampling(sampling: object) -> bool:
    """Return whether ``sampling`` fixes the group sizes."""
    return validation.validate_choice("sampling", sampling, SAMPLINGS) == "fixed"


def validate_half_delta(delta: object, sigma: Fraction) -> Fraction:
    """Return half of ``delta`` in units of ``sigma``."""
    ratio = validation.validate_positive("delta", delta) / sigma
    if not 0.999 / 10**MAX_DECADES <= ratio <= 1.001 * 10**MAX_DECADES:
        raise ValueError(
            f"delta / sigma must lie between 1e-{MAX_DECADES} and 1e{MAX_DECADES}; "
            f"got delta = {validation.format_value(delta)}"
        )
    return ratio / 2


@dataclass(frozen=True)
class TwoGroupModel:
    """Model (M): two groups of one spherical family. ``half_delta`` is in units of ``sigma``."""

    half_delta: Fraction
    p: int
    pi1: Fraction
    sigma: Fraction
    family: Family

    @classmethod
    def from_arguments(
        cls, delta: object, p: object, pi1: object, sigma: object, family: Family
    ) -> TwoGroupModel:
        scale = validation.validate_positive("sigma", sigma)
        model = cls(
            validate_half_delta(delta, scale),
            validation.validate_dimension(p),
            validation.validate_proportion("pi1", pi1),
            scale,
            family,
        )
        # This refuses a generator that is no density.
        get_radial_profile(family, model.p)
        return model

    @property
    def is_balanced(self) -> bool:
        return 2 * self.pi1 == 1

    @property
    def lost_digits(self) -> int:
        """Close groups make M nearly singular, and distant ones make an exponent large."""
        decades = math.log10(self.half_delta / get_radial_profile(self.family, self.p).spread)
        return max(0, round(max(-decades, 2 * decades)) - 2)

    def get_group(self, precision: Precision) -> SphericalGroup:
        return get_spherical_group(self.family, self.p, precision)

    def build_measure(self, precision: Precision) -> PopulationMeasure:
        means = precision.to_array([[-self.half_delta], [self.half_delta]])
        weights = precision.to_array([self.pi1, 1 - self.pi1])
        measure = AxialMixture(self.get_group(precision), means, weights)
        if self.family.is_normal:
            return NormalGroups(precision, self.p, means, weights, measure)
        return measure


@dataclass(frozen=True)
class KMeansMethod:
    """Equation (1), over the fraction 1 - ``trim`` of the points that is nearest to a centre."""

    penalty: Penalty
    trim: Fraction = Fraction(0)

    @classmethod
    def from_arguments(cls, penalty: Penalty, trim: object) -> KMeansMethod:
        fraction = validation.validate_proportion("trim", trim, zero=True)
        if fraction and not 0.999e-9 <= fraction <= 0.9001:
            raise ValueError(
                f"trim must be 0 or lie between 1e-9 and 0.9; got {validation.format_value(trim)}"
            )
        return cls(penalty, fraction)

    @property
    def is_quadratic(self) -> bool:
        return self.penalty.degree == 2 and not self.trim


@dataclass(frozen=True)
class TwoMeansCase(TwoGroupModel):
    """A model together with the penalty and the trimming of 2-means."""

    penalty: Penalty
    trim: Fraction

    @classmethod
    def from_parts(cls, model: TwoGroupModel, method: KMeansMethod) -> TwoMeansCase:
        return cls(**vars(model), **vars(method))

    @property
    def method(self) -> KMeansMethod:
        return KMeansMethod(self.penalty, self.trim)


class CustomMethod(ABC):
    """A user's method. It is hashable, and ``str`` gives its name."""

    @property
    @abstractmethod
    def code(self) -> ModuleType:
        """The generated module."""


# The name of a built-in method, or a user's own.
type Method = str | CustomMethod


def validate_method(name: str, method: object) -> Method:
    if isinstance(method, CustomMethod) or (isinstance(method, str) and method in METHODS):
        return method
    raise ValueError(
        f"{name} must be one of {', '.join(METHODS)}, a MarginLoss or EstimatingEquations; "
        f"got {validation.format_value(method)}"
    )


def load_method(method: Method) -> ModuleType:
    """Return the generated module of a method other than 2-means."""
    if isinstance(method, CustomMethod):
        return method.code
    return import_module(f"{estimators.__name__}.{estimators.MODULES[method]}")
