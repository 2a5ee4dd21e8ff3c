import numpy as np
import pytest
from scipy import stats

from twomeans_numeric.reference import Mixture, direct


def test_cubature_gives_the_mass_of_a_half_space_and_the_moments():
    model = Mixture(3, 2, 0.4)
    masses = direct.build_normal_cubature(model, [], high=0.2)[1]
    assert masses.sum() == pytest.approx(stats.norm.cdf(0.2, [-1.5, 1.5]) @ [0.4, 0.6], rel=1e-12)
    points, masses = direct.build_normal_cubature(model, [-1, 1])
    assert masses @ points**2 == pytest.approx([1 + 1.5**2, 1], rel=1e-12)


def test_cubature_resolves_the_cusp_of_a_distance():
    points, masses = direct.build_normal_cubature(Mixture(0, 2, 0.5), [0])
    distances = direct.compute_distances(points, np.zeros((1, 2)))
    assert masses @ distances == pytest.approx(stats.rayleigh.mean(), abs=1e-4)


def test_exhaustive_search_finds_the_best_split_and_subset():
    values = np.array([11, 0, 100, 2, 10])
    assert direct.find_best_split(values[values < 100]) == (2.5, 5.75)
    assert direct.compute_trimmed_minimum(values, kept_count=3) == 0.5
