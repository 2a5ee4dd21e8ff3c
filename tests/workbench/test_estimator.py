"""TwoMeans as a scikit-learn estimator: its interface, inputs, memory and stored pickles."""

import datetime
import doctest
import inspect
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import check_estimator

import twomeans as tm
from twomeans import diagnosis, estimator
from twomeans.display import Table


@pytest.fixture
def rows():
    return np.random.default_rng(0).normal(size=(100, 3)) + np.outer(np.arange(100) % 2, [4, 0, 0])


@pytest.mark.parametrize("method", [(), ("huber(1)", 0.05)], ids=str)
def test_check_estimator_passes_without_exemptions(method):
    results = check_estimator(tm.TwoMeans(*method), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("method", [(), (3, "medoids", 0.05)], ids=str)
def test_check_estimator_passes_for_any_cluster_count(method):
    results = check_estimator(tm.RobustKMeans(*method), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_predict_transform_and_score(rows):
    fit = tm.TwoMeans("medoids", 0.1).fit(rows)
    distances = cdist(rows, fit.cluster_centers_)
    nearest = distances.min(axis=1)
    assert fit.transform(rows) == pytest.approx(distances)
    assert fit.predict(rows).tolist() == distances.argmin(axis=1).tolist()
    assert set(np.flatnonzero(fit.labels_ < 0)) == set(np.argsort(nearest)[90:])
    assert fit.radius_ == pytest.approx(np.sort(nearest)[89])
    assert -fit.score(rows) == pytest.approx(np.sort(nearest)[:90].sum())


def test_boundary_row_is_assigned_to_second_cluster():
    fit = tm.TwoMeans().fit([[0.1], [0.1], [0.7], [0.7]])
    assert fit.predict([[0.4 - 1e-12], [0.4]]).tolist() == [0, 1]


@pytest.mark.parametrize(("k", "p"), [(2, 1), (2, 2), (2, 3), (1, 3), (3, 3), (9, 3)])
def test_plot_names_trimmed_and_misclassified_rows(rows, k, p):
    groups = np.arange(100) % 2
    rows[:, 0] += 20 * groups
    rows[5, 0], groups[8] = 200, 1
    frame = pd.DataFrame(rows[:, :p], index=[f"r{index}" for index in range(100)])
    fit = tm.RobustKMeans(k, trim=0.01, n_bootstrap=50).fit(frame)
    axes = fit.plot(frame, Figure().add_subplot(), labels=groups)
    names = {text.get_text() for text in axes.texts}
    assert names == {"r5", "r8"} if k == 2 else "r5" in names
    assert any("95%" in text.get_text() for text in axes.get_legend().get_texts())


def test_summary_converts_to_frame_with_unique_columns(rows):
    fit = tm.RobustKMeans(3).fit(rows)
    assert fit.summary().to_frame()["centre 2 std. error"].tolist() == list(fit.standard_errors_[2])
    assert fit.summary(0.9).to_frame().upper.tolist() == list(
        fit.compute_intervals(0.9)[..., 1].flat
    )
    assert Table("", ["x", "x", "x 2", "x"], []).to_frame().columns.is_unique


def test_summary_names_and_escapes_columns(rows):
    fit = tm.TwoMeans(trim=0.05).fit(pd.DataFrame(rows, columns=["<b>", "y", "z"]))
    summary = fit.summary()
    assert "5 trimmed" in summary.title
    assert summary.rows[0][:3] == ("<b>", fit.cluster_centers_[0, 0], fit.standard_errors_[0, 0])
    assert "&lt;b&gt;" in summary._repr_html_()


def test_standard_errors_survive_mutation_and_pickling(rows):
    expected = tm.TwoMeans().fit(rows).standard_errors_.tolist()
    fit, other = tm.TwoMeans().fit(rows), tm.TwoMeans().fit(rows)
    rows[:], fit.labels_[:] = 0, 0
    assert fit.standard_errors_.tolist() == expected
    stored = pickle.dumps(other)
    assert pickle.loads(stored).standard_errors_.tolist() == expected


def test_pickle_does_not_hold_rows():
    rows = np.random.default_rng(0).normal(size=(2000, 3)) + np.outer(
        np.arange(2000) % 2, [4, 0, 0]
    )
    assert len(pickle.dumps(tm.TwoMeans().fit(rows))) < rows.nbytes / 4


def measure_peak_bytes(rows):
    fit = tm.TwoMeans()
    tracemalloc.start()
    try:
        fit.fit(rows)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_large_fit_allocates_one_copy_of_data_and_labels():
    rows = np.random.default_rng(0).normal(size=(400_000, 5))
    rows[::2, 0] += 3
    # The same fit runs first, so that no import or compilation is left to be traced.
    labels = tm.TwoMeans().fit(rows).labels_
    # Other threads and resizes of the interpreter's own tables are traced too, and only add.
    peak_bytes = min(measure_peak_bytes(rows) for _ in range(3))
    assert rows.nbytes < peak_bytes < 1.05 * (rows.nbytes + labels.nbytes)


@pytest.mark.parametrize("p", [1, 2, 3])
def test_plot_shows_every_row_once(rows, p):
    fit = tm.TwoMeans(trim=0.1).fit(rows[:, :p])
    axes = fit.plot(rows[:, :p], Figure().add_subplot(), level=None)
    if p == 1:
        sizes = [sum(bar.get_height() for bar in bars) for bars in axes.containers]
    else:
        sizes = [len(line.get_xdata()) for line in axes.lines[:3]]
    assert (sum(sizes), sizes[2]) == (100, 10)


@pytest.mark.parametrize(
    "arguments",
    [
        {"X": np.ones((9, 40))},
        {"X": [[0.0], [np.nan]]},
        {"X": np.eye(40), "sample_weight": [1]},
        {"X": pd.DataFrame(np.eye(2), columns=["a", 0])},
    ],
    ids=["constant", "nan", "weights", "mixed names"],
)
def test_failed_fit_leaves_estimator_unchanged(rows, arguments):
    frame = pd.DataFrame(rows, columns=list("xyz"))
    fitted, unfitted = tm.TwoMeans().fit(frame), tm.TwoMeans()
    for fit in (fitted, unfitted):
        state = pickle.dumps(fit)
        with pytest.raises((ValueError, TypeError)):
            fit.fit(**arguments)
        assert pickle.dumps(fit) == state
    assert fitted.predict(frame).tolist() == fitted.labels_.tolist()


def test_predict_rejects_centers_of_wrong_shape(rows):
    fit = tm.TwoMeans().fit(rows)
    fit.cluster_centers_ = fit.cluster_centers_[:, :1]
    with pytest.raises(ValueError, match=r"centers must have shape \(2, 3\)"):
        fit.predict(rows)


NUMBERS = [0.0, 1.0, 5.0, 6.0]
DATES = np.array([0, 1, 5, 6], "datetime64[D]")
DURATIONS = np.array([0, 1, 5, 6], "timedelta64[ns]")
TIME_DATA = {
    "datetime64": DATES[:, None],
    "datetime64[ns]": DATES.astype("datetime64[ns]")[:, None],
    "timedelta64": DURATIONS[:, None],
    "list": [[date] for date in DATES],
    "objects": np.array([[1.0, duration] for duration in DURATIONS], object),
    "pandas": pd.DataFrame({"x": NUMBERS, "t": DURATIONS}),
    "pandas zoned": pd.DataFrame({"t": pd.to_datetime(DATES, utc=True)}),
    "pandas category": pd.DataFrame({"t": pd.Categorical(DURATIONS)}),
    "pandas period": pd.DataFrame({"t": pd.period_range("2020", periods=4, freq="Y")}),
    "polars date": pl.DataFrame({"x": NUMBERS, "t": DATES}),
    "polars datetime": pl.DataFrame({"x": NUMBERS, "t": DATES.astype("datetime64[us]")}),
    "polars duration": pl.DataFrame({"x": NUMBERS, "t": DURATIONS}),
    "polars time": pl.DataFrame({"x": NUMBERS, "t": [datetime.time(hour) for hour in range(4)]}),
}


@pytest.mark.parametrize("name", TIME_DATA)
def test_times_are_rejected(name):
    fitted = tm.TwoMeans().fit(np.array(NUMBERS)[:, None])
    for function in (tm.TwoMeans().fit, fitted.predict, fitted.transform, tm.diagnose):
        with pytest.raises(ValueError, match="dates, times or durations"):
            function(TIME_DATA[name])


def test_durations_are_rejected_as_weights_and_shifts():
    with pytest.raises(ValueError, match="sample_weight holds dates"):
        tm.TwoMeans().fit(np.eye(4), sample_weight=DURATIONS)
    with pytest.raises(ValueError, match="shifts holds dates"):
        tm.diagnose(NUMBERS, shifts=DURATIONS)


@pytest.mark.parametrize("missing", [pd.NA, None])
@pytest.mark.parametrize("convert", [pd.DataFrame, np.asarray, np.ndarray.tolist])
def test_missing_object_is_a_value_error(missing, convert):
    values = np.array([[0], [1], [missing], [5]], object)
    for function in (tm.TwoMeans().fit, tm.diagnose):
        with pytest.raises(ValueError, match="has a missing value"):
            function(convert(values))
    with pytest.raises(ValueError, match="sample_weight has a missing value"):
        tm.TwoMeans().fit(np.eye(4), sample_weight=values[:, 0])


class BufferWrapper:
    def __init__(self, buffer):
        self.buffer = buffer

    def __array__(self, dtype=None, copy=None):
        return self.buffer


class NamedBufferWrapper(BufferWrapper):
    columns = (0, 1, 2)

    def __getitem__(self, column):
        return self.buffer[:, column]


@pytest.mark.parametrize(
    "wrap",
    [
        BufferWrapper,
        NamedBufferWrapper,
        memoryview,
        np.ma.asarray,
        pl.DataFrame,
        lambda rows: pd.DataFrame(rows, copy=False),
    ],
)
def test_standard_errors_do_not_alias_input(rows, wrap):
    weights = np.ones(len(rows))
    expected = tm.TwoMeans().fit(rows).standard_errors_
    fit = tm.TwoMeans().fit(wrap(rows), sample_weight=weights)
    rows *= 2
    weights *= 2
    assert fit.standard_errors_ == pytest.approx(expected)


def test_getmembers_does_not_raise():
    for fit in (tm.TwoMeans(), tm.TwoMeans().fit([[7], [7], [9]])):
        assert not hasattr(fit, "standard_errors_")
        assert "summary" in dict(inspect.getmembers(fit))


@pytest.mark.parametrize("module", [estimator, diagnosis])
def test_docstring_examples_pass(module):
    result = doctest.testmod(module)
    assert result.attempted > 10 and not result.failed


@pytest.fixture(scope="module")
def format1(root):
    return pickle.loads((root / "tests/fixtures/format1/two_means.pickle").read_bytes())


def test_format1_unfitted_pickle_can_be_fitted(format1):
    stored = format1["estimators"]["unfitted"]
    assert stored.get_params() == tm.TwoMeans("huber(1.5)", 0.1, 7).get_params()
    assert np.count_nonzero(stored.fit(format1["X"]).labels_ < 0) == 3


@pytest.mark.parametrize(
    "name", ["fitted", "weighted", "no_standard_errors", "formula", "sympy_formula"]
)
def test_format1_fitted_pickle_gives_stored_results(format1, name):
    stored, expected = format1["estimators"][name], format1["expected"][name]
    data = format1["X"][:, : stored.n_features_in_]
    if name == "fitted":
        data = pd.DataFrame(data, columns=["height", "weight"])
    assert stored.get_params() == tm.TwoMeans(**expected["params"]).get_params()
    assert repr(stored.summary()) == expected["summary"]
    assert stored.predict(data).tolist() == expected["labels"].tolist()
    assert stored.score(data) == pytest.approx(expected["score"], rel=1e-12)
    assert np.array_equal(getattr(stored, "covariance_", None), expected["covariance"])
    if expected["covariance"] is not None:
        assert stored.covariance_method_ == "sandwich"
        assert stored.compute_intervals().mean(axis=-1) == pytest.approx(stored.cluster_centers_)
    assert vars(stored).keys() == vars(tm.TwoMeans().fit(data)).keys()
