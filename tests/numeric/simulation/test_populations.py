"""The paper's four models: their distributions, exact scoring and Bayes rates."""

import numpy as np
import pytest
from scipy import integrate, stats

from twomeans_numeric.simulation.populations import PAPER_MODELS, Population

P = 3
CORRELATIONS = 0.7 * np.eye(P) + 0.3


def draw_by_definition(model, size, rng):
    """Draws that follow the definitions in the paper's Section 6."""
    if model == "T":
        return stats.multivariate_t(shape=np.eye(P) / 2, df=4).rvs(size, rng)
    if model == "DN":
        return rng.multivariate_normal(np.zeros(P), CORRELATIONS, size)
    y = rng.standard_normal((size, P))
    if model == "SN":
        y *= np.where(rng.standard_normal(size) < y[:, 0], 1, -1)[:, None]
        y[:, 0] -= np.sqrt(1 / np.pi)
    return y


@pytest.mark.parametrize("model", PAPER_MODELS)
def test_exact_scores_match_test_samples_from_the_definition_and_from_our_sampler(model):
    rng, size = np.random.default_rng(1), 200_000
    rules = np.vstack([rng.standard_normal((8, P + 1)), [0.2, -1, 0, 0]])
    exact = Population(PAPER_MODELS[model], 1.5, P, 0.3).compute_error_rates(rules)
    actual = PAPER_MODELS[model].draw_samples(rng, 1, P, size)[0].T
    for noise in (draw_by_definition(model, size, rng), actual):
        scores = rules[:, 0] + noise @ rules[:, 1:].T
        gap = 0.75 * rules[:, 1]
        counted = 0.3 * (scores - gap <= 0).mean(axis=0) + 0.7 * (scores + gap > 0).mean(axis=0)
        assert counted == pytest.approx(exact, abs=4 * 0.5 / np.sqrt(size))


@pytest.mark.parametrize("delta", [0.01, 1, 3, 9])
def test_bayes_rates_are_the_overlap_of_the_densities(delta):
    precision = np.linalg.inv(CORRELATIONS)[0, 0]
    sufficient = {
        "IN": stats.norm(),
        "T": stats.t(4, scale=0.5**0.5),
        "DN": stats.norm(scale=precision**-0.5),
        "SN": stats.skewnorm(1),
    }
    grid = np.linspace(-40, 40, 80_001)
    for model, distribution in sufficient.items():
        overlap = (
            np.minimum(distribution.pdf(grid - delta / 2), distribution.pdf(grid + delta / 2)) / 2
        )
        expected = integrate.simpson(overlap, x=grid) + distribution.sf(40 + delta / 2)
        assert PAPER_MODELS[model].compute_bayes_error_rate(delta, P) == pytest.approx(
            expected, rel=2e-5
        )


def test_constant_rule_misclassifies_one_group():
    rules = np.array([[1.0, 0], [-1, 0]])
    assert Population(PAPER_MODELS["IN"], 2, 1, 0.3).compute_error_rates(rules).tolist() == [
        0.7,
        0.3,
    ]


def test_centres_are_matched_to_groups_in_either_order_without_losing_a_tiny_rate():
    centers = np.array([[[-9.0], [9]], [[9], [-9]]])
    rates = Population(PAPER_MODELS["IN"], 30, 1).compute_clustering_error_rates(centers)
    assert rates == pytest.approx([stats.norm.sf(15)] * 2, rel=1e-12, abs=0)
