"""The components' densities against SciPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from twomeans.resolve import resolve_family
from twomeans_numeric.core.multiprecision import get_mpfr_precision
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.measures.components import EllipticalComponent, SkewNormalComponent
from twomeans_numeric.measures.spherical_group import get_spherical_group


@pytest.mark.parametrize("precision", [FLOAT64, get_mpfr_precision(25)])
@pytest.mark.parametrize("p", [1, 2, 3, 6])
@pytest.mark.parametrize("is_skew", [False, True])
def test_log_density_and_gradient(precision, p, is_skew):
    rng = np.random.default_rng(p)
    factor, mean, slope = rng.normal(size=(p, p + 2)), rng.normal(size=p), rng.normal(size=p)
    scatter, points = factor @ factor.T, rng.normal(size=(5, p))

    def compute_expected(x):
        if not is_skew:
            return stats.multivariate_t(mean, scatter, df=5).logpdf(x)
        x = x - mean + scatter @ slope * np.sqrt(2 / np.pi / (1 + slope @ scatter @ slope))
        normal = stats.multivariate_normal(cov=scatter).logpdf(x)
        return np.log(2) + normal + stats.norm.logcdf(x @ slope)

    with precision.activate():
        group = get_spherical_group(
            resolve_family("normal" if is_skew else "student(5)"), p, precision
        )
        arrays = map(precision.to_array, [mean, scatter, slope][: 2 + is_skew])
        component = (SkewNormalComponent if is_skew else EllipticalComponent)(group, *arrays)
        log_density = component.compute_log_density(precision.to_array(points.T))
        gradient = component.compute_gradient(precision.to_array(points.T))
    assert_allclose(log_density.astype(float), compute_expected(points), 1e-12)
    steps = 1e-5 * np.eye(p)
    slopes = [(compute_expected(points + h) - compute_expected(points - h)) / 2e-5 for h in steps]
    assert_allclose(np.array(gradient, float), slopes, 1e-6, 1e-8)
