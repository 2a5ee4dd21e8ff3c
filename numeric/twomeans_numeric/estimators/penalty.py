"""A penalty of distances in units of σ."""

from fractions import Fraction
from functools import lru_cache

from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.formulas import Penalty
from twomeans_numeric.core.precision import FLOAT64, Precision
from twomeans_numeric.core.types import Number


@lru_cache(maxsize=256)
def _is_smooth_near_origin(penalty: Penalty, sigma: Fraction) -> bool:
    """Return whether one Gauss panel resolves Ω' from 0 to σ/2, or to its first kink."""
    if penalty.degree is not None:
        return penalty.degree.denominator == 1
    code, (nodes, _, projections) = penalty.bind(), FLOAT64.get_gauss_rule(30)
    with FLOAT64.activate():
        slopes = code.compute_slope(nodes * min([FLOAT64.to_number(sigma) / 2, *code.get_kinks()]))
        return bool(abs(slopes @ projections).max() < 1e-14 * abs(slopes).max())


class ScaledPenalty:
    """Ω(σx) times a constant. Its M, times ``jacobian_unit``, is the model's.

    With ``unit_slope_distance``, the constant makes the slope 1 at that distance.
    """

    def __init__(
        self,
        penalty: Penalty,
        sigma: Fraction,
        precision: Precision,
        *,
        unit_slope_distance: Number = None,
    ) -> None:
        self.code = code = penalty.bind(precision)
        self.degree, self.orders = penalty.degree, penalty.orders
        self.sigma, one = precision.to_number(sigma), precision.to_number(1)
        if self.degree is None:
            if not precision.is_multiple and not 1e-30 < self.sigma < 1e30:
                raise PrecisionError(
                    f"sigma must lie between 1e-30 and 1e30 for the penalty {penalty.name}"
                )
            stretch, height, self.jacobian_unit = self.sigma, self.sigma, 1 / self.sigma
        else:
            # A power has no scale of its own, so σ need not enter, nor a constant factor.
            stretch, height = one, code.compute_slope(one) / precision.to_number(self.degree)
            self.jacobian_unit = height * self.sigma ** precision.to_number(self.degree - 2)
        if unit_slope_distance is not None:
            factor = code.compute_slope(unit_slope_distance * stretch) * stretch / height
            height, self.jacobian_unit = height * factor, self.jacobian_unit * factor
        self._stretch, self._height = stretch, height
        self._is_unscaled = bool(stretch == 1 and height == 1)
        self.is_smooth_near_origin = _is_smooth_near_origin(penalty, sigma)
        self.kinks = [precision.to_number(kink) / stretch for kink in code.get_kinks()]
        self.slope_limits = [limit * (stretch / height) for limit in code.get_slope_limits()]

    def compute_value(self, distance: Number) -> Number:
        if self._is_unscaled:
            return self.code.compute_value(distance)
        return self.code.compute_value(distance * self._stretch) / self._height

    def compute_slope(self, distance: Number) -> Number:
        if self._is_unscaled:
            return self.code.compute_slope(distance)
        return self.code.compute_slope(distance * self._stretch) * (self._stretch / self._height)

    def compute_curvature(self, distance: Number) -> Number:
        factor = self._stretch**2 / self._height
        return self.code.compute_curvature(distance * self._stretch) * factor

    def convert_mean(self, mean: Number) -> Number:
        """Return a mean of ``compute_value`` in the model's units."""
        if self.degree is None:
            return mean * self._height
        constant = self.code.compute_value(self.sigma * 0)
        return (mean - constant / self._height) * self.jacobian_unit * self.sigma**2 + constant
