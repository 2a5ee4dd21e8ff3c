"""Whether the integrals that 2-means needs are finite."""

import numpy as np

from twomeans_numeric.core.errors import MomentError, UndefinedResultError
from twomeans_numeric.core.escalation import PrecisionSchedule
from twomeans_numeric.core.formulas import Penalty
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.estimators.penalty import ScaledPenalty
from twomeans_numeric.models import KMeansMethod, TwoGroupModel

MIN_TAIL_INDEX = 0.5


def _require_moment(
    model: TwoGroupModel, method: KMeansMethod, schedule: PrecisionSchedule, power: int, name: str
) -> None:
    """Require a finite mean of Ω for the ``power`` 1, and of Ω'² for 2."""
    if method.trim:
        return
    order = method.penalty.orders[1]
    model.get_group(FLOAT64).require_moment(order if power == 1 else 2 * order - 2, name)
    if order < np.inf:
        return
    # Ω outgrows every power, so compare it with g as far out as multiple precision reaches.
    precision = schedule.get_precision(schedule.working_digits[-1])
    if not precision.is_multiple:
        return
    with precision.activate():
        radii = precision.to_array(np.geomspace(1, 1e8, 200))
        slope = ScaledPenalty(method.penalty, model.sigma, precision).compute_slope(radii)
        growth = precision.fn.log(slope)
        log_density = model.get_group(precision).compute_log_density(radii)
        height = (power * growth + log_density)[abs(growth) < np.inf]
        if len(height) < 2 or height[-1] >= height[-2]:
            raise MomentError(
                f"{name} is infinite: the penalty grows too fast for the tails of the family "
                f"{model.family.name}"
            )


def require_objective(
    model: TwoGroupModel, method: KMeansMethod, schedule: PrecisionSchedule
) -> None:
    """Raise unless the objective is finite, and can be integrated."""
    if method.trim and model.family.get_tail_index(model.p) < MIN_TAIL_INDEX:
        raise ValueError(
            f"the tails of the family {model.family.name} are too heavy to integrate: its tail "
            f"index must be at least {MIN_TAIL_INDEX}"
        )
    _require_moment(
        model, method, schedule, 1, f"the objective of the penalty {method.penalty.name}"
    )


def _is_integrable_by_logarithm(penalty: Penalty, p: int, schedule: PrecisionSchedule) -> bool:
    """Return whether x**p Ω'(x)², which has the order 0, vanishes faster than 1/log x at 0."""
    precision = schedule.get_precision(schedule.working_digits[-1])
    with precision.activate():
        x = precision.to_array([1e-70, 1e-140])
        near, nearer = x**p * penalty.bind(precision).compute_slope(x) ** 2
        return bool(nearer < near * 0.49)


def find_variance_error(
    model: TwoGroupModel, method: KMeansMethod, schedule: PrecisionSchedule
) -> UndefinedResultError | None:
    """Return why the centres have no finite variance, or why it cannot be computed."""
    name, order = method.penalty.name, 2 * method.penalty.orders[0] - 2 + model.p
    if order == 0 and _is_integrable_by_logarithm(method.penalty, model.p, schedule):
        return UndefinedResultError(
            f"the centres' variance cannot be computed: at p = {model.p}, the integral of the "
            f"squared slope of the penalty {name} converges only logarithmically at a centre"
        )
    if order <= 0:
        return MomentError(
            f"the centres have no finite variance: at p = {model.p}, the squared slope of the "
            f"penalty {name} is not integrable at a centre"
        )
    try:
        _require_moment(
            model, method, schedule, 2, f"the centres' variance under the penalty {name}"
        )
    except MomentError as error:
        return error
    return None
