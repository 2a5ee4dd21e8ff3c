"""Rules that are defined only by their estimating equations."""

import csv
from functools import partial

import gmpy2
import numpy as np
import pytest
from scipy import stats

from twomeans_numeric.reference import (
    Fisher,
    Logistic,
    MarginLoss,
    Mixture,
    NearestCentroid,
    Solution,
)
from twomeans_numeric.reference.arithmetic import compute_norm, exp


class TiedGaussianMixture(Fisher):
    """Fisher's equations with posterior probabilities in place of the labels."""

    def __init__(self, arithmetic, model):
        super().__init__(arithmetic, model)
        self.degree = 2

    def build_nodes(self, parameters, group, degree):
        direction, _ = self.build_rule(parameters)
        return self.groups.build_projection_rule(
            group, direction / compute_norm(direction), degree, [self.groups.delta / 2], 12
        )

    def compute_scores(self, parameters, points, group):
        direction, intercept = self.build_rule(parameters)
        posterior = 1 / (1 + exp(-(direction @ points + intercept)))
        first, second = (Fisher.compute_scores(self, parameters, points, j) for j in (0, 1))
        return first * posterior + second * (1 - posterior)


PROBLEMS = {
    "fisher": Fisher,
    "logistic": Logistic,
    "nearest-centroid": NearestCentroid,
    "hinge": partial(MarginLoss, loss_derivative=lambda m: -1 * (m < 1), kinks=[1]),
    "squared-hinge": partial(MarginLoss, loss_derivative=lambda m: np.minimum(m - 1, 0), kinks=[1]),
    "exponential": partial(MarginLoss, loss_derivative=lambda m: -exp(-m)),
    "gaussian-mixture(tied)": TiedGaussianMixture,
}


def compute_loss(problem, model, digits=None, sampling="mixture"):
    return Solution(partial(problem, model=model), digits).compute_asymptotics(sampling)["a_loss"]


@pytest.mark.parametrize("method", PROBLEMS)
def test_a_loss_matches_reference_values(shared, method):
    lines = (shared / "reference" / "other_rules.csv").read_text().splitlines()
    rows = [row for row in csv.DictReader(lines) if row["method"] == method]
    assert rows
    for row in rows:
        model = Mixture(row["delta"], int(row["p"]), row["pi1"])
        assert compute_loss(PROBLEMS[method], model) == pytest.approx(float(row["a_loss"]), 2e-8)


def test_nearest_centroid_loss_under_normal_groups_to_30_digits():
    """It is μφ(μ)(1 + (p − 1)/μ²)/2 with μ = Δ/2."""
    actual = compute_loss(NearestCentroid, Mixture(4, 5), 30)
    with gmpy2.context(precision=200):
        expected = 2 * gmpy2.exp(-2) / gmpy2.sqrt(2 * gmpy2.const_pi())
        assert abs(actual / expected - 1) < 1e-30


def test_nearest_centroid_needs_no_fourth_moment():
    """The cut-off has variance 3/n under Student's t with 3 degrees of freedom."""
    model = Mixture(3, 2, generator=lambda r: (1 + r / 3) ** -2.5)
    density = stats.t.pdf(1.5, 3)
    density_slope = density * 4 * 1.5 / (3 + 1.5**2)
    expected = (density_slope * 3 + density * 1.5 * 4 * 3 / 3**2) / 2
    assert compute_loss(NearestCentroid, model, sampling="fixed") == pytest.approx(expected, 1e-8)
