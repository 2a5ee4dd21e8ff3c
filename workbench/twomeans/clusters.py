"""``tm.NormalMixture``."""

from dataclasses import dataclass
from fractions import Fraction
lazy from pkgutil import resolve_name

import numpy as np
from numpy.typing import ArrayLike

from twomeans.display import Table, Tabular, format_cell
from twomeans.types import NumberLike
from twomeans_numeric.core import validation
from twomeans_numeric.core.types import Array
from twomeans_numeric.mixture_models import validate_means, validate_weights

_MAX_SHOWN_COORDINATES = 6


def _format_number(value: object, digits: int) -> str:
    if isinstance(value, Fraction):
        fits = 1e-300 < abs(value) < 1e300 or not value
        return format_cell(float(value), digits) if fits else validation.format_value(str(value))
    return format_cell(value, digits)


def format_point(coordinates: Array, digits: int = 8) -> str:
    """Return the first coordinates of a point as text."""
    shown = [_format_number(value, digits) for value in coordinates[:_MAX_SHOWN_COORDINATES]]
    text = ", ".join(shown + ["…"] * (len(coordinates) > len(shown)))
    return text if len(coordinates) == 1 else f"({text})"


@dataclass(frozen=True, init=False, repr=False, eq=False)
class NormalMixture(Tabular):
    """Any number of normal groups with the covariance ``sigma**2 * I``.

    Strings and fractions are exact, and a float stands for its binary value. The weights and sigma
    are kept as fractions, and so are the means unless float64 holds them exactly.

    Parameters
    ----------
    means : array_like of shape (groups, p), or (groups,) for p = 1
    weights : array_like of shape (groups,)
        They add up to 1.
    sigma : number, default 1

    Examples
    --------
    >>> import twomeans as tm
    >>> tm.NormalMixture([-3, 0, 4], [0.3, 0.3, 0.4]).p
    1
    """

    means: Array
    weights: Array
    sigma: Fraction

    def __init__(self, means: ArrayLike, weights: ArrayLike, sigma: NumberLike = 1) -> None:
        mean_array = validate_means(means)
        weight_array = validate_weights(weights, len(mean_array))
        mean_array.flags.writeable = weight_array.flags.writeable = False
        scale = validation.validate_positive("sigma", sigma)
        vars(self).update(means=mean_array, weights=weight_array, sigma=scale)

    @property
    def p(self) -> int:
        """The dimension."""
        return int(self.means.shape[1])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NormalMixture) and all(
            np.array_equal(value, vars(other)[name]) for name, value in vars(self).items()
        )

    def __hash__(self) -> int:
        return hash((self.p, self.sigma, *self.weights, *self.means[:, 0]))

    def __reduce__(self) -> tuple[object, ...]:
        return NormalMixture, (self.means, self.weights, self.sigma)

    def table(self) -> Table:
        """Return the groups as a table.

        Returns
        -------
        Table

        Examples
        --------
        >>> import twomeans as tm
        >>> tm.NormalMixture([-1, 1], [0.5, 0.5]).table().columns
        ['group', 'weight', 'mean']
        """
        groups = enumerate(zip(self.weights, self.means, strict=True))
        return Table(
            f"Normal mixture, p = {self.p}, σ = {_format_number(self.sigma, 8)}",
            ["group", "weight", "mean"],
            [[j, float(weight), format_point(mean)] for j, (weight, mean) in groups],
        )


def ClusterAnalysis(model: NormalMixture, k: int, sampling: str, digits: int | None) -> object:
    """Load a pickle of format 1, which stored the analysis of a ``NormalMixture`` as this call."""
    return resolve_name("twomeans:analyze")(model, sampling=sampling, digits=digits, k=k)
