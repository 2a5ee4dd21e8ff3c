"""Standard errors and prediction intervals for simulated error rates."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from twomeans_numeric.core.types import FloatArray


class Interval(NamedTuple):
    """An estimate, and the bounds of its prediction interval."""

    estimate: float
    low: float
    high: float


def compute_critical_value(level: float, test_count: int) -> float:
    """The normal quantile of ``test_count`` two-sided tests at the Bonferroni ``level``."""
    return float(-special.ndtri(level / (2 * test_count)))


def compute_standard_error(samples: FloatArray) -> FloatArray:
    """The standard error of the mean along the last axis of ``samples``."""
    return np.asarray(samples.std(axis=-1, ddof=1) / math.sqrt(samples.shape[-1]))


def compute_binomial_error(probability: float, draw_count: int) -> float:
    """The standard error of a proportion among ``draw_count`` independent draws."""
    return math.sqrt(probability * (1 - probability) / draw_count)


def predict_mean_and_sd(
    error_rates: FloatArray, replicate_count: int, test_size: int, critical_value: float
) -> tuple[Interval, Interval]:
    """Prediction intervals for the mean and the SD of an independent run of the same simulation.

    That run has ``replicate_count`` replicates, all scored on one test sample of ``test_size``
    points, whose noise therefore does not average out.
    """
    mean, sd = float(error_rates.mean()), float(error_rates.std(ddof=1))
    test_error = compute_binomial_error(mean, test_size)
    sampling_factor = math.sqrt(1 / replicate_count + 1 / len(error_rates))

    def compute_sd_bound(rates: FloatArray, sign: int) -> float:
        squares = (rates - rates.mean()) ** 2
        variance = squares.mean() + sign * critical_value * squares.std() * sampling_factor
        return max(math.sqrt(max(variance, 0)) + sign * test_error, 0)

    half_width = critical_value * math.hypot(sd * sampling_factor, test_error)
    # The other run may contain none of the rare failed fits, so the lower bound winsorizes them.
    winsorized = np.minimum(error_rates, np.quantile(error_rates, 0.99))
    return (
        Interval(mean, mean - half_width, mean + half_width),
        Interval(sd, compute_sd_bound(winsorized, -1), compute_sd_bound(error_rates, 1)),
    )
