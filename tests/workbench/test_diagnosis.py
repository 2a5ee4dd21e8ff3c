"""Memberships, the ranking, the search among groups of rows, the displays and the limits."""

import inspect
import itertools
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.stats import ortho_group

import twomeans as tm
from twomeans_numeric.diagnostics import limits

FORMAT1_ATTRIBUTES = (
    "shifts subsets curves error_rate threshold critical_shifts scores areas ranking direction "
    "unit positions centers clusters memberships groups exhaustive index"
)


def sample_mixture(n, p, seed=0):
    groups = np.arange(n) % 2
    noise = np.random.default_rng(seed).normal(size=(n, p))
    return noise + np.outer(groups, 3 * np.eye(p)[0]), groups


def create_axes():
    return Figure().add_subplot()


@pytest.mark.parametrize(
    ("name", "columns", "row"),
    [("davis", ["weight", "height"], 12), ("longjump1988", ["long_jump_m"], 58)],
)
@pytest.mark.parametrize("labelled", [True, False])
def test_known_outliers_rank_first(shared, name, columns, row, labelled):
    table = pd.read_csv(shared / f"data/{name}.csv")
    result = tm.diagnose(table[columns], table.sex if labelled else None)
    assert result.ranking[0] == row - 1


def test_clusters_are_matched_to_groups_in_any_row_order():
    for pairs in itertools.permutations(zip([0, 1, 10, 11], "BBAA", strict=True)):
        result = tm.diagnose(*zip(*pairs, strict=True))
        assert (result.error_rate, result.groups) == (0, ("B", "A"))


def test_estimated_memberships_resist_outlier():
    result = tm.diagnose([0, 1, 2, 3, 4, 10, 11, 12, 13, 1000])
    assert result.memberships.tolist() == [0] * 5 + [1] * 5
    assert result.clusters.tolist() == [0] * 9 + [1]
    assert result.error_rate == 0.4


def test_shift_ranking_matches_definition():
    rows, groups = sample_mixture(60, 1)
    result = tm.diagnose(rows, groups)
    deviation = rows.std(ddof=1)
    assert result.shifts == pytest.approx(np.linspace(-10, 10, 201) * deviation)
    sizes, standard = abs(result.curves), result.shifts / deviation
    critical = np.where(sizes >= 3, abs(standard), np.inf).min(axis=1)
    areas = np.trapezoid(sizes, standard)
    assert result.scores == pytest.approx(1 / critical)
    assert result.areas == pytest.approx(areas)
    expected = sorted(range(60), key=lambda i: (round(critical[i], 6), -round(areas[i], 6)))
    assert result.shift_ranking.tolist() == expected
    assert tm.diagnose(rows, groups, rank_by="shift").ranking.tolist() == expected


def test_tiny_tie_breaking_shift_has_finite_score():
    result = tm.diagnose([0, 1, 1, 2], [0, 0, 0, 1], shifts=[1e-12, 1])
    assert result.scores[3] == pytest.approx(result.unit * 1e12)


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.sampled_from([1, 3]), st.floats(-60, 60))
def test_curves_are_invariant_to_similarity_transforms_and_row_order(seed, p, exponent):
    (rows, groups), rng = sample_mixture(30, p, seed), np.random.default_rng(seed)
    rotation = ortho_group.rvs(p, random_state=rng) if p > 1 else -np.eye(1)
    result = tm.diagnose(rows, groups)
    image = (rows @ rotation + 1000) * 10**exponent
    moved = tm.diagnose(image, groups)
    # The centres may swap, which reverses the default direction.
    sign = round(result.direction @ rotation @ moved.direction)
    assert moved.curves[:, ::sign].tolist() == result.curves.tolist()
    assert moved.shift_ranking.tolist() == result.shift_ranking.tolist()
    order = rng.permutation(30)
    assert tm.diagnose(rows[order], groups[order]).curves.tolist() == result.curves[order].tolist()


@pytest.mark.parametrize("seed", range(3))
def test_beam_search_finds_best_score(monkeypatch, seed):
    rows, groups = sample_mixture(40, 1, seed)
    exhaustive_result = tm.diagnose(rows, groups, rank_by="shift", group_size=3)
    monkeypatch.setattr(limits, "MAX_SUBSETS_ON_LINE", 500)
    steps = []
    searched = tm.diagnose(
        rows, groups, rank_by="shift", group_size=3, progress=lambda *step: steps.append(step)
    )
    assert (exhaustive_result.exhaustive, searched.exhaustive) == (True, False)
    assert searched.scores.max() == exhaustive_result.scores.max()
    assert "found by search" in repr(searched)
    assert steps == sorted(steps)
    assert steps[-1][0] == steps[-1][1] <= 500


def test_beam_width_respects_refit_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_REFITS", 201 * 100)
    assert len(tm.diagnose(*sample_mixture(30, 1), group_size=2).subsets) <= 100


def test_hairs_and_replacement_are_error_rates_of_refits():
    rows, groups = sample_mixture(25, 1)
    result = tm.diagnose(rows, groups)
    values, curve = result.replacement()
    for column in range(0, 201, 20):
        fit = tm.TwoMeans().fit(np.append(rows[:-1], values[column])[:, None])
        error_rate = np.mean(fit.predict(rows) != groups)
        assert result.hairs[-1, column] == pytest.approx(error_rate)
        assert curve[column] == pytest.approx(25 * (error_rate - result.error_rate))
    line, _, marker, _ = result.plot_replacement(create_axes()).lines
    assert marker.get_xydata().tolist() == [[rows[-1, 0], 0]]
    assert line.get_xydata().tolist() == np.column_stack([values, curve]).tolist()


def test_plots_and_tables_name_top_rows():
    rows, groups = sample_mixture(30, 2)
    rows[4, 0] -= 7
    result = tm.diagnose(rows, groups)
    for axes, curves in (
        (result.plot(create_axes()), result.curves),
        (result.plot_hair(create_axes()), result.hairs),
    ):
        assert axes.lines[0].get_label() == "row 4"
        assert axes.lines[0].get_ydata().tolist() == curves[4].tolist()
        assert "from 0" in axes.get_legend().get_title().get_text()
    named = tm.diagnose(pd.DataFrame(rows, [f"<{i}>" for i in range(30)]), groups)
    assert named.plot(create_axes()).lines[0].get_label() == "row <4>"
    assert "&lt;4&gt;" in named._repr_html_()
    assert named.table(names=range(1, 31)).rows[0][1] == "5"


def test_plot_deduplicates_segments():
    result = tm.diagnose(*sample_mixture(10_000, 1))
    axes = result.plot(create_axes(), curve_count="all")
    segments = {segment.tobytes() for segment in axes.collections[0].get_segments()}
    assert len(segments) < 5000
    for curve in result.curves[::1000]:
        points = np.column_stack([result.shifts, curve])
        assert {points[i : i + 2].tobytes() for i in range(200)} <= segments


ROWS = [[0, 1], [1, 1], [10, 1], [11, 1]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [5, 5, 5, 5]}, "fewer than two distinct points"),
        ({"X": [0, 1, np.nan]}, "X must be finite"),
        ({"X": pd.DataFrame({"x": [0, 1], "sex": ["F", "M"]})}, "column 'sex'"),
        ({"X": np.zeros((2, 2, 2))}, "shape"),
        ({"labels": list("abca")}, "got 3: 'a', 'b', 'c'"),
        ({"labels": list("aaaa")}, "got 1"),
        ({"labels": list("ab")}, "one value per row"),
        ({"labels": ["a", None, "b", "b"]}, "missing value in row 1"),
        ({"labels": pd.array([1, 0, pd.NA, 1])}, "missing value in row 2"),
        ({"labels": np.array([1, 0, 0, np.nan])}, "missing value in row 3"),
        ({"direction": [0, 1]}, "along which X varies"),
        ({"direction": [0, 0]}, "not all zero"),
        ({"shifts": 201}, "the shifts themselves"),
        ({"shifts": np.arange(10_001)}, "at most 10,000"),
        ({"shifts": [1e200]}, "shifts are too large"),
        ({"group_size": 4}, "group_size must be an integer from 1 to 3"),
        ({"n_clusters": 5}, "n_clusters must be an integer from 2 to 4"),
        ({"n_clusters": 3, "labels": list("abab")}, "n_clusters=3 distinct values; got 2"),
        ({"rank_by": "area"}, "rank_by must be one of influence, shift"),
        ({"label_trim": 0.9}, "label_trim=0.9 keeps 0"),
    ],
)
def test_invalid_input_error_names_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        tm.diagnose(**{"X": ROWS} | arguments)


@pytest.mark.parametrize(("n", "p"), [(130_000, 1), (12_000, 5)])
def test_refit_limit_is_checked_before_any_fit(monkeypatch, n, p):
    monkeypatch.setattr("twomeans.diagnosis.fit_kmeans", None)
    with pytest.raises(ValueError, match="give fewer shifts"):
        tm.diagnose(sample_mixture(n, p)[0], rank_by="shift")


@pytest.mark.parametrize("code", [-999, 1e9])
def test_row_that_causes_breakdown_ranks_first(code):
    X, groups = sample_mixture(300, 2)
    X[99, 1] = code
    result = tm.diagnose(X, groups)
    assert result.error_rate > 0.45 and result.ranking[0] == 99
    # Groups were matched on the broken-down fit, so the correct rule may count as reversed.
    assert abs(result.error_rate + result.compute_curves([99]) / 300 - 0.5).max() > 0.4


def test_misaligned_labels_are_rejected():
    X, groups = sample_mixture(20, 2)
    with pytest.raises(ValueError, match="labels has the index of X in another order"):
        tm.diagnose(pd.DataFrame(X), pd.Series(groups)[::-1])


def test_error_in_progress_callback_propagates_from_calling_thread():
    threads = []

    def raise_interrupt(done, total):
        threads.append(threading.current_thread())
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tm.diagnose(*sample_mixture(3000, 1), progress=raise_interrupt).compute_curves(range(3000))
    assert threads == [threading.current_thread()]


@pytest.mark.parametrize("name", ["labelled", "pairs"])
def test_format1_pickle_loads_completely(root, name):
    fixture = pickle.loads((root / "tests/fixtures/format1/diagnosis.pickle").read_bytes())
    stored, rows = fixture["diagnoses"][name], fixture["X"]
    options = {"shifts": stored.shifts, "rank_by": "shift"}
    if name == "labelled":
        frame = pd.DataFrame(rows, [f"r{index}" for index in range(24)])
        expected = tm.diagnose(frame, list("ab" * 12), **options)
    else:
        expected = tm.diagnose(rows[:6, 0], group_size=2, **options)
    for restored in (stored, pickle.loads(pickle.dumps(stored))):
        for attribute in (*FORMAT1_ATTRIBUTES.split(), "shift_ranking", "hairs"):
            assert getattr(restored, attribute) == pytest.approx(getattr(expected, attribute))
    assert repr(stored) == fixture["tables"][name]
    assert "hairs" in dict(inspect.getmembers(stored))
    assert stored.plot(create_axes()).dataLim.ymax == stored.curves.max()
    assert stored.replacement(1)[1].tolist() == expected.curves[1].tolist()
    with pytest.raises(ValueError, match="call diagnose again"):
        stored.find_removal()


def test_curves_are_computed_on_demand_and_for_the_leaders_by_default():
    steps = []
    result = tm.diagnose(*sample_mixture(60, 1), progress=lambda *step: steps.append(step))
    assert "Nothing stands out" in repr(result)
    assert steps == []
    leading = result.compute_curves()
    result.plot(create_axes())
    assert steps == [(20, 20)]
    assert result.curves[result.ranking[:20]].tolist() == leading.tolist()
    assert steps == [(20, 20), (60, 60)]
    with pytest.raises(ValueError, match="subsets must list integers from -60 to 59"):
        result.compute_curves([0.5])


def test_too_many_curves_are_refused_but_the_leaders_are_not(monkeypatch):
    monkeypatch.setattr(limits, "MAX_REFITS", 201 * 10)
    result = tm.diagnose(*sample_mixture(60, 1))
    assert "curves" not in dict(inspect.getmembers(result))
    with pytest.raises(ValueError, match="ask for the curves of fewer rows"):
        result.scores  # noqa: B018
    assert result.plot(create_axes()).get_title() == "The leading 1 of 60 curves"


def test_later_curves_survive_pickling_and_edits_of_the_data():
    rows, groups = sample_mixture(30, 2)
    rows[:, 0] -= 3 * groups
    options = {"penalty": "huber(1)", "trim": 0.1, "shifts": [-3, 2]}
    expected = tm.diagnose(rows.copy(), groups, **options).curves
    result = tm.diagnose(rows, groups, progress=lambda done, total: None, **options)
    rows[:] = 0
    assert expected.any()
    assert pickle.loads(pickle.dumps(result)).curves.tolist() == expected.tolist()


@pytest.mark.parametrize("method", ["plot", "plot_hair", "plot_distances"])
def test_plots_draw_the_threshold_and_name_no_rows_of_clean_data(method):
    result = tm.diagnose(*sample_mixture(100, 1))
    axes = getattr(result, method)(create_axes())
    assert axes.get_legend().get_title().get_text() == "Nothing stands out"
    [line], labels = axes.get_legend_handles_labels()
    expected = {
        "plot": 5,
        "plot_hair": result.error_rate + 0.05,
        "plot_distances": result.distance_threshold,
    }[method]
    assert (labels, line.get_ydata()[0]) == (["Threshold"], pytest.approx(expected))
    assert axes.get_ylim()[1] > expected
