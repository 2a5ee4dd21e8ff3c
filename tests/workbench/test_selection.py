"""`select_model` and the scorer, on data whose structure is known."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler

import twomeans as tm
from twomeans_numeric.fitting.selection import compute_rand_index

NOISE = {
    "normal": lambda rng: rng.normal(size=(200, 2)),
    "wide": lambda rng: rng.normal(size=(60, 30)),
    "elongated": lambda rng: rng.normal(size=(300, 2)) * [6, 1],
    "uniform": lambda rng: rng.random((300, 1)),
    "skewed": lambda rng: rng.exponential(size=(300, 1)),
    "rounded": lambda rng: rng.binomial(4, 0.5, (300, 1)),
}


def sample_groups(outlier_count):
    rng = np.random.default_rng(0)
    rows = rng.normal(np.tile([[0, 0], [6, 0], [3, 5]], (80, 1)))
    rows[rng.choice(240, outlier_count, replace=False)] = rng.uniform(-60, 60, (outlier_count, 2))
    return rows


@pytest.mark.parametrize("name", NOISE)
def test_noise_supports_no_clusters(name):
    result = tm.select_model(NOISE[name](np.random.default_rng(0)), [2, 3], 0, n_splits=5)
    assert (result.n_clusters, result.has_clusters) == (1, False)
    assert "no clusters" in repr(result)


@pytest.mark.parametrize(("outlier_count", "trim"), [(0, 0), (17, 0.1)])
def test_selection_finds_groups_and_outliers(outlier_count, trim):
    result = tm.select_model(sample_groups(outlier_count), range(2, 5), n_splits=4)
    assert (result.n_clusters, result.trim) == (3, trim)
    frame = result.to_frame().set_index(["n_clusters", "trim"])
    fit = result.best_estimator
    assert frame.objective[3, trim] == pytest.approx(fit.objective_ / (fit.labels_ >= 0).sum())
    curve = result.plot(Figure()).axes[0].lines[0]
    assert curve.get_ydata() == pytest.approx(frame.objective[:, 0.0].to_numpy())


@pytest.mark.parametrize(("outlier_count", "trim"), [(0, 0), (22, 0.1)])
def test_scorer_trims_only_outliers(outlier_count, trim):
    grid = {"robustkmeans__n_clusters": [2, 3, 5], "robustkmeans__trim": [0, 0.1, 0.3]}
    pipeline = make_pipeline(RobustScaler(), tm.RobustKMeans(n_init=8))
    search = GridSearchCV(pipeline, grid, scoring=tm.score_clustering, cv=3)
    assert list(search.fit(sample_groups(outlier_count)).best_params_.values()) == [3, trim]


def test_rand_index_matches_scikit_learn():
    first, noise = np.random.default_rng(0).integers(4, size=(2, 100))
    second = np.maximum(first, noise)
    assert compute_rand_index(first, second, 4) == pytest.approx(adjusted_rand_score(first, second))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_clusters": []}, "n_clusters must have from 1"),
        ({"n_clusters": range(1, 10**9)}, "n_clusters must have from 1"),
        ({"trim": [1.5]}, "trim must be"),
        ({}, "10 rows, too few to fit n_clusters=6"),
    ],
)
def test_invalid_argument_error_names_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        tm.select_model(sample_groups(0)[:10], **arguments)
