"""``tm.find_crossings``."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import mpmath

from twomeans.resolve import resolve_family, resolve_penalty
from twomeans.types import FormulaLike, NumberLike
from twomeans_numeric.core import validation
from twomeans_numeric.models import TWO_MEANS, Method, validate_half_delta
from twomeans_numeric.problems.crossings import enclose_crossings
from twomeans_numeric.problems.curves import Curve


@dataclass(frozen=True, repr=False)
class Crossing:
    """An enclosure of one Δ at which ARCE equals 1. ``float`` gives its midpoint.

    Attributes
    ----------
    lower, upper : mpmath.mpf
        They differ by a relative ``10**-digits`` at most.
    certified : bool
        Whether ball arithmetic proved that exactly one root lies between them.
    digits : int

    Examples
    --------
    >>> import twomeans as tm
    >>> (crossing,) = tm.find_crossings()
    >>> crossing.certified, round(float(crossing), 6)
    (True, 3.011316)
    """

    lower: mpmath.mpf
    upper: mpmath.mpf
    certified: bool
    digits: int

    def __float__(self) -> float:
        return float(self.lower) / 2 + float(self.upper) / 2

    def __repr__(self) -> str:
        lower, upper = (mpmath.nstr(end, self.digits + 4) for end in (self.lower, self.upper))
        return f"Crossing(lower={lower}, upper={upper}, certified={self.certified})"


class Crossings(list[Crossing]):
    """The result of `find_crossings`: a list of `Crossing`, in ascending order.

    Attributes
    ----------
    certified : bool
        Whether ball arithmetic proved that the interval holds no other crossing.

    Examples
    --------
    >>> import twomeans as tm
    >>> crossings = tm.find_crossings(versus="nearest-centroid", interval=(1, 10))
    >>> crossings, crossings.certified
    ([], True)
    """

    def __init__(self, crossings: Iterable[Crossing], certified: bool) -> None:
        super().__init__(crossings)
        self.certified = certified


def _validate_interval(interval: object, sigma: Fraction) -> tuple[Fraction, Fraction]:
    ends = (
        list(interval) if isinstance(interval, Iterable) and not isinstance(interval, str) else []
    )
    if len(ends) != 2:
        raise ValueError(f"interval must hold 2 numbers; got {validation.format_value(interval)}")
    low, high = (validation.validate_positive("each end of interval", end) for end in ends)
    if low >= high:
        raise ValueError(f"interval must be increasing; got {validation.format_value(interval)}")
    for end in ends:
        validate_half_delta(end, sigma)
    return low, high


def _round_to_mpf(value: Fraction, digits: int, rounding: str) -> mpmath.mpf:
    bits = mpmath.libmp.dps_to_prec(digits + 10)
    raw = mpmath.libmp.from_rational(value.numerator, value.denominator, bits, rounding)
    return mpmath.mp.make_mpf(raw)


def find_crossings(
    p: int = 2,
    versus: Method = "fisher",
    interval: Sequence[NumberLike] = (1 / 16, 32),
    digits: int = 15,
    *,
    method: Method = TWO_MEANS,
    pi1: NumberLike = 0.5,
    sigma: NumberLike = 1,
    family: FormulaLike = "normal",
    penalty: FormulaLike = "means",
    trim: NumberLike = 0,
    sampling: str = "mixture",
) -> Crossings:
    """Enclose every Δ in an interval at which 2-means and another rule are equally efficient.

    For normal groups and plain 2-means against a rule with a closed A-Loss, ball arithmetic proves
    that each enclosure holds exactly one root of ARCE = 1, and that there is no other. Elsewhere
    the crossings come from a scan, and ``certified`` is false.

    Parameters
    ----------
    p : int, default 2
        The dimension.
    versus : str, MarginLoss or EstimatingEquations, default "fisher"
        The rule that 2-means is compared with.
    interval : pair of numbers, default (1/16, 32)
        The least and the greatest Δ.
    digits : int, default 15
        Each enclosure has a relative width of at most ``10**-digits``.
    method, pi1, sigma, family, penalty, trim, sampling
        As in `arce`.

    Returns
    -------
    Crossings
        A list of enclosures, each with ``lower``, ``upper`` and ``certified``.

    Examples
    --------
    >>> import twomeans as tm
    >>> tm.find_crossings(p=2, versus="logistic", digits=10)
    [Crossing(lower=2.3934638865, upper=2.3934638866, certified=True)]
    """
    formulas = resolve_family(family, validation.validate_dimension(p)), resolve_penalty(penalty)
    curve = Curve.from_arguments(versus, True, p, sigma, *formulas, trim, sampling, pi1, method)
    digits = validation.validate_integer("digits", digits, 1, validation.MAX_DIGITS)
    enclosures = enclose_crossings(curve, _validate_interval(interval, curve.model.sigma), digits)
    certified = curve.is_closed_form
    crossings = (
        Crossing(
            _round_to_mpf(low, digits, "f"), _round_to_mpf(high, digits, "c"), certified, digits
        )
        for low, high in enclosures
    )
    return Crossings(crossings, certified)
