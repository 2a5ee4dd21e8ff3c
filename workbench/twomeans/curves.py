"""``tm.a_loss`` and ``tm.arce``."""

from functools import lru_cache
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from twomeans.resolve import resolve_family, resolve_penalty
from twomeans.types import FormulaLike, NumberLike
from twomeans_numeric.core import validation
from twomeans_numeric.core.types import Array
from twomeans_numeric.models import TWO_MEANS, Method
from twomeans_numeric.problems.curves import Curve


@lru_cache(maxsize=256, typed=True)
def _build_curve(
    method: Method,
    is_ratio: bool,
    p: int,
    sigma: NumberLike,
    family: FormulaLike,
    penalty: FormulaLike,
    trim: NumberLike,
    sampling: str,
    pi1: NumberLike,
    baseline: Method,
) -> Curve:
    formulas = resolve_family(family, validation.validate_dimension(p)), resolve_penalty(penalty)
    return Curve.from_arguments(
        method, is_ratio, p, sigma, *formulas, trim, sampling, pi1, baseline
    )


def _evaluate_curve(delta: object, digits: int | None, *arguments: object) -> Array:
    # Validation takes longer than one value does, so plain arguments are cached.
    is_plain = {*map(type, arguments)} <= {bool, int, float, str}
    curve = (_build_curve if is_plain else _build_curve.__wrapped__)(*arguments)
    if digits is None:
        return cast(Array, curve.evaluate_float64(delta))
    return curve.evaluate_each(np.asarray(delta, object), validation.validate_digits(digits))[()]


def a_loss(
    delta: ArrayLike | NumberLike,
    p: int = 2,
    method: Method = TWO_MEANS,
    *,
    pi1: NumberLike = 0.5,
    sigma: NumberLike = 1,
    family: FormulaLike = "normal",
    penalty: FormulaLike = "means",
    trim: NumberLike = 0,
    sampling: str = "mixture",
    digits: int | None = None,
) -> Array:
    """Return the limit of n times the expected excess error rate.

    Parameters
    ----------
    delta : number or array_like
        The distance between the groups.
    p : int, default 2
        The dimension.
    method : str, MarginLoss or EstimatingEquations, default "2-means"
        Or a rule to compare it with, such as ``"fisher"`` or ``"logistic"``.
    pi1 : number, default 0.5
        The weight of the first group. The method must tend to the Bayes rule at this weight.
    sigma : number, default 1
        Each group has the scatter ``sigma**2 * I``.
    family : str or SymPy expression, default "normal"
        A built-in such as ``"student(4)"``, or a generator in the squared radius ``r``.
    penalty : str or SymPy expression, default "means"
        Of 2-means: a built-in such as ``"huber(1.5)"``, or a formula in the distance ``x``.
    trim : number, default 0
        The fraction of the points that 2-means trims.
    sampling : {"mixture", "fixed"}
        Whether the group sizes are random or fixed.
    digits : int, optional
        Give ``mpmath.mpf`` numbers that are right to this many digits, in place of float64.

    Returns
    -------
    number or ndarray
        With the shape of ``delta``.

    Examples
    --------
    >>> import twomeans as tm
    >>> tm.a_loss([2, 3]).round(6).tolist()
    [0.667345, 0.281754]
    """
    setting = p, sigma, family, penalty, trim, sampling, pi1
    return _evaluate_curve(delta, digits, method, False, *setting, TWO_MEANS)


def arce(
    delta: ArrayLike | NumberLike,
    p: int = 2,
    versus: Method = "fisher",
    *,
    method: Method = TWO_MEANS,
    pi1: NumberLike = 0.5,
    sigma: NumberLike = 1,
    family: FormulaLike = "normal",
    penalty: FormulaLike = "means",
    trim: NumberLike = 0,
    sampling: str = "mixture",
    digits: int | None = None,
) -> Array:
    """Return the A-Loss of ``versus`` over that of ``method``: above 1, ``method`` is better.

    Parameters
    ----------
    delta : number or array_like
        The distance between the groups.
    p : int, default 2
        The dimension.
    versus : str, MarginLoss or EstimatingEquations, default "fisher"
        The rule that ``method`` is compared with.
    method, pi1, sigma, family, penalty, trim, sampling, digits
        As in `a_loss`.

    Returns
    -------
    number or ndarray
        With the shape of ``delta``.

    Examples
    --------
    >>> import twomeans as tm
    >>> print(f"{tm.arce(4, versus='logistic'):.4f}")
    4.0554
    >>> print(f"{tm.arce(3, versus='fisher', method='logistic', pi1=0.3):.4f}")
    0.6394
    """
    setting = p, sigma, family, penalty, trim, sampling, pi1
    return _evaluate_curve(delta, digits, versus, True, *setting, method)
