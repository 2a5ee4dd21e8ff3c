"""Whether the density falls between two clusters, along the axis that joins their centres.

Positions on the axis are scaled so that the centres are at -1 and 1.
"""

import math

import numpy as np
from scipy.special import ndtr

from twomeans_numeric.core.types import Array

# Rows further out on the axis say nothing about the gap, and may be outliers.
_MAX_POSITION = 3.5
# A dip of this many standard errors decides alone. Half-widths of the windows that are counted.
_DECISIVE_DIP, _WINDOWS = 3.0, (0.3, 0.5)
# A dip of this many suffices if two groups are more likely than one, and between their means
# their density falls by this fraction.
_MIN_DIP, _MIN_DEPTH = 0.5, 0.2
_MIN_ROW_COUNT = 5
# Standard deviations of the normal part of a model, as fractions of the total.
_NOISE_FRACTIONS = np.geomspace(0.02, 0.99, 40)[:, None]


def _measure_dip(positions: Array, half_width: float) -> float:
    """By how many standard errors fewer rows lie between the centres than at the sparser one."""
    left, right, *between = (
        np.count_nonzero(abs(positions - middle) < half_width) for middle in (-1, 1, -0.25, 0, 0.25)
    )
    # Square roots stabilise the variance of a count at 1/4.
    return math.sqrt(2) * (math.sqrt(min(left, right)) - math.sqrt(min(between)))


def _compare_models(positions: Array) -> tuple[float, float]:
    """The log-likelihood of two normal groups less that of one flat group, and their dip's depth.

    The flat group is a uniform plus a normal variable, which includes both. Each model has the
    sample's mean and variance, and the best of the noise fractions.
    """
    values, noises = (positions - positions.mean()) / positions.std(), _NOISE_FRACTIONS
    signals, fraction = np.sqrt(1 - noises**2), np.mean(positions > 0)
    odds = math.sqrt(fraction / (1 - fraction))

    def compute_mixture_density(points: Array) -> Array:
        left = (1 - fraction) * np.exp(-(((points + signals * odds) / noises) ** 2) / 2)
        right = fraction * np.exp(-(((points - signals / odds) / noises) ** 2) / 2)
        return np.asarray((left + right) / (noises * math.sqrt(2 * math.pi)))

    limits = math.sqrt(3) * signals
    flat = ndtr((limits - abs(values)) / noises) - ndtr((-limits - abs(values)) / noises)
    two_groups, one_group = (
        np.log(density + 1e-4).sum(axis=1)
        for density in (compute_mixture_density(values), flat / (2 * limits))
    )
    profile = compute_mixture_density(signals * np.linspace(-odds, 1 / odds, 21))[
        two_groups.argmax()
    ]
    depth = 1 - profile.min() / min(profile[0], profile[-1])
    return float(two_groups.max() - one_group.max()), float(depth)


def measure_separation(positions: Array) -> float:
    """The evidence for a gap between the clusters, on a scale where 1 suffices."""
    positions = positions[abs(positions) < _MAX_POSITION]
    if min(np.count_nonzero(positions < 0), np.count_nonzero(positions > 0)) < _MIN_ROW_COUNT:
        return 0.0
    dip = max(_measure_dip(positions, half_width) for half_width in _WINDOWS)
    log_ratio, depth = _compare_models(positions)
    shape_evidence = min(1 + log_ratio / 2, dip / _MIN_DIP, depth / _MIN_DEPTH)
    return max(dip / _DECISIVE_DIP, shape_evidence, 0.0)
