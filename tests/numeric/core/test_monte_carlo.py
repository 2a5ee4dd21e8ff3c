import numpy as np
import pytest
from scipy import stats

from twomeans_numeric.core import monte_carlo


def test_standard_errors_match_scipy():
    samples = np.random.default_rng(0).normal(size=(3, 20))
    assert monte_carlo.compute_standard_error(samples) == pytest.approx(stats.sem(samples, axis=1))
    assert monte_carlo.compute_binomial_error(0.3, 50) == pytest.approx(
        stats.binom.std(50, 0.3) / 50
    )
    assert monte_carlo.compute_critical_value(0.1, test_count=2) == pytest.approx(1.959964)


def test_prediction_intervals_cover_an_independent_run():
    rng, critical_value = np.random.default_rng(0), monte_carlo.compute_critical_value(0.1, 1)
    is_covered = []
    for own, other in rng.normal(0.3, 0.02, (1000, 2, 400)):
        mean, sd = monte_carlo.predict_mean_and_sd(own, len(other), 10**12, critical_value)
        is_covered.append([mean.low < other.mean() < mean.high, sd.low < other.std() < sd.high])
    assert np.mean(is_covered, axis=0) == pytest.approx([0.9, 0.9], abs=0.035)


def test_a_shared_test_sample_widens_the_intervals():
    mean, sd = monte_carlo.predict_mean_and_sd(np.full(10, 0.5), 10, 100, critical_value=2)
    assert (*mean, *sd) == pytest.approx((0.5, 0.4, 0.6, 0, 0, 0.05))
