"""The constant at which a penalty keeps a fraction of the efficiency of plain 2-means."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
lazy from scipy import optimize

from twomeans_numeric.core.errors import (
    NONEXISTENCE_ERRORS,
    PrecisionError,
    UndefinedResultError,
)
from twomeans_numeric.measures.profile import get_radial_profile
from twomeans_numeric.models import TWO_MEANS, KMeansMethod, TwoGroupModel
from twomeans_numeric.problems.curves import Curve

# The constants that are tried, in descending order: relative to a group's radius, or as exponents.
RELATIVE_CONSTANTS = 2.0 ** np.array([20, 14, 10, 7, 5, *range(4, -5, -1), -6, -9, -14])
EXPONENTS = 2 * 2.0 ** (-np.arange(11) / 2)
# The accuracy of a float64 A-Loss. Nearer to the target, an efficiency's side of it is unknown.
TOLERANCE = 1e-9
# A smaller A-Loss may be subnormal.
MIN_LOSS = 1e-290


def _compute_loss(model: TwoGroupModel, method: KMeansMethod, sampling: str) -> float:
    curve = Curve(model, method, TWO_MEANS, False, sampling)
    return float(curve.evaluate_each(np.array(2 * model.half_delta * model.sigma, object))[()])


class PenaltyTuner:
    """The constant is the penalty's one parameter if ``is_parameter``, and else c in Ω(x/c)."""

    def __init__(
        self,
        model: TwoGroupModel,
        method: KMeansMethod,
        baseline: KMeansMethod,
        sampling: str,
        *,
        is_parameter: bool,
    ) -> None:
        self.model, self.method, self.sampling = model, method, sampling
        self.is_parameter, self.errors = is_parameter, dict[float, ValueError]()
        self.compute_efficiency = cache(self._compute_efficiency)
        try:
            self.baseline_loss = _compute_loss(model, baseline, sampling)
        except NONEXISTENCE_ERRORS as error:
            raise type(error)(f"plain 2-means has no efficiency to keep: {error}") from None
        if self.baseline_loss < MIN_LOSS:
            raise PrecisionError(f"delta is so large that the A-Loss falls below {MIN_LOSS}")

    def _compute_efficiency(self, constant: float) -> float:
        """Return 0 where the penalty has no A-Loss."""
        model, method = self.model, self.method
        if self.is_parameter:
            name = f"{method.penalty.name}({constant:.6g})"
            penalty = replace(method.penalty, name=name, parameters=(Fraction(constant),))
            method = replace(method, penalty=penalty)
        else:
            # Dividing every distance by c is a change of σ alone.
            model = replace(model, sigma=model.sigma / Fraction(constant))
        try:
            return self.baseline_loss / _compute_loss(model, method, self.sampling)
        except NONEXISTENCE_ERRORS as error:
            self.errors[constant] = error
            return 0.0

    def _list_constants(self, subject: str) -> list[float]:
        penalty, p = self.method.penalty, self.model.p
        if penalty.degree is None:
            radius = get_radial_profile(self.model.family, p).spread * math.sqrt(p)
            return list((RELATIVE_CONSTANTS * radius * float(self.model.sigma)).tolist())
        if self.is_parameter:
            return list(EXPONENTS.tolist())
        raise UndefinedResultError(
            f"{subject}: it is a power of x, whose efficiency at every scale is "
            f"{self.compute_efficiency(1.0):.4g}"
        )

    def _refine_extremum(self, constants: list[float], sign: int) -> float:
        """Return the constant at which ``sign`` times the efficiency is least."""
        index = int(np.argmin([sign * self.compute_efficiency(c) for c in constants]))
        if not 0 < index < len(constants) - 1:
            return constants[index]
        result = optimize.minimize_scalar(
            lambda constant: sign * self.compute_efficiency(constant),
            bounds=(constants[index + 1], constants[index - 1]),
            options={"xatol": 1e-3 * constants[index]},
        )
        return min(
            constants[index], float(result.x), key=lambda c: sign * self.compute_efficiency(c)
        )

    def find_constant(self, target: float) -> float:
        """Return where the efficiency first falls below ``target`` as the constant decreases."""
        subject = (
            f"no constant of the penalty {self.method.penalty.name} has the efficiency {target}"
        )
        constants = self._list_constants(subject)

        def is_above(constant: float) -> bool:
            return self.compute_efficiency(constant) > target * (1 + TOLERANCE)

        high = next(filter(is_above, constants), None) or self._refine_extremum(constants, -1)
        if not is_above(high):
            cause = self.errors.get(high) or f"its greatest is {self.compute_efficiency(high):.4g}"
            raise UndefinedResultError(f"{subject}: {cause}")
        smaller = [constant for constant in constants if constant < high]
        low = next((c for c in smaller if self.compute_efficiency(c) < target), None)
        low = low or self._refine_extremum([high, *smaller], 1)
        if self.compute_efficiency(low) >= target:
            raise UndefinedResultError(
                f"{subject}: it keeps at least {self.compute_efficiency(low):.4g} at every "
                f"constant from {high:.2g} down to {constants[-1]:.2g}"
            )
        high = min(c for c in (high, *smaller) if c > low)
        # Where the A-Loss ceases to exist, the efficiency may jump over the target.
        while low in self.errors and high > low * 1.001:
            middle = math.sqrt(low * high)
            low, high = (
                (middle, high) if self.compute_efficiency(middle) < target else (low, middle)
            )
        if low in self.errors:
            raise UndefinedResultError(
                f"{subject}: it keeps {self.compute_efficiency(high):.3g} at the constant "
                f"{high:.4g}, and below that {self.errors[low]}"
            )
        return float(
            optimize.brentq(
                lambda c: self.compute_efficiency(c) - target, low, high, xtol=1e-11 * low
            )
        )
