"""`simulate` and `table1` against published numbers, the theory and their documented guarantees."""

import _thread
import inspect
import json
import pickle
import tracemalloc

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import twomeans as tm
from twomeans.resolve import resolve_family
from twomeans_numeric.simulation import experiment as experiment_module
from twomeans_numeric.simulation.experiment import Contamination, Experiment
from twomeans_numeric.simulation.populations import Normal, Population
from twomeans_numeric.simulation.spherical import SphericalNoise

# Ruwet and Haesbroeck, Table 1: Bayes, then mean and SD of 2-means, Fisher and logistic.
PRINTED = {
    ("IN", 3): (0.0668, (0.0720, 0.0037), (0.0744, 0.0042), (0.0812, 0.0094)),
    ("IN", 5): (0.0062, (0.0068, 0.0004), (0.0078, 0.0009), (0.0167, 0.0087)),
    ("T", 1): (0.2593, (0.3689, 0.0777), (0.2815, 0.0162), (0.2828, 0.0168)),
    ("T", 4): (0.0237, (0.0305, 0.0517), (0.0280, 0.0041), (0.0406, 0.0129)),
    ("DN", 2): (0.1333, (0.2947, 0.0473), (0.1449, 0.0068), (0.1473, 0.0085)),
    ("SN", 2): (0.1120, (0.1513, 0.0591), (0.1227, 0.0060), (0.1257, 0.0077)),
}
METHODS = ("2-means", "fisher", "logistic")


@pytest.fixture(scope="module")
def table():
    return tm.table1()


def test_table1_reproduces_the_printed_cells(table):
    assert len(table) == 80
    assert all(list(cell) == ["model", "delta", "method", "mean", "sd", "se"] for cell in table)
    cells = {(cell["model"], cell["delta"], cell["method"]): cell for cell in table}
    for row, (bayes, *printed) in PRINTED.items():
        assert round(cells[*row, "bayes"]["mean"], 4) == bayes
        for method, (mean, sd) in zip(METHODS, printed, strict=True):
            cell = cells[*row, method]
            noise = np.sqrt(cell["se"] ** 2 + sd**2 / 1000 + mean * (1 - mean) / 1e5)
            assert cell["mean"] == pytest.approx(mean, abs=3.5 * noise)
            assert cell["sd"] == pytest.approx(sd, rel=0.35)
    assert table.simulations["IN", 5].separable == pytest.approx(0.98, abs=0.015)


def test_error_rates_exceed_bayes_error_rate(table):
    for row in table.simulations.values():
        assert all(row[method].error_rates.min() > row.bayes_error_rate for method in row)


def test_the_global_optimum_is_the_default_and_is_not_the_tables_estimator():
    settings = {"delta": 1, "methods": "2-means", "replicates": 1500}
    best = tm.simulate("T", **settings)["2-means"]
    one_start = tm.simulate("T", optimum="local", **settings)["2-means"]
    assert abs(best.mean - one_start.mean) > 4 * np.hypot(best.se, one_start.se)


@pytest.mark.parametrize(("sampling", "a_loss"), [("mixture", 0.40776), ("fixed", 0.38132)])
def test_2_means_loss_converges_to_a_loss(sampling, a_loss):
    result = tm.simulate("IN", 2000, 3000, delta=2, p=1, methods="2-means", sampling=sampling)
    assert result["2-means"].loss == pytest.approx(a_loss, abs=4 * result["2-means"].loss_se)
    assert result["2-means"].loss_se < 0.02


def test_fisher_loss_converges_to_delta_method_limit():
    # For p=1 the loss is φ(Δ/2) Δ/4 times n Var(cut-off): 1 + 4/Δ² with estimated priors, else 1.
    density = np.exp(-0.5) / np.sqrt(2 * np.pi)
    for sampling, limit in (("mixture", density), ("fixed", density / 2)):
        rates = tm.simulate("IN", 500, 8000, delta=2, p=1, methods="fisher", sampling=sampling)
        assert rates["fisher"].loss == pytest.approx(limit, abs=4 * rates["fisher"].loss_se)


@pytest.mark.parametrize("model", ["IN", "T", "DN", "SN"])
def test_a_seed_fixes_each_replicate_whatever_the_threads_methods_and_replicates(model):
    def run_simulation(replicates, **options):
        return tm.simulate(model, 20, replicates, delta=2, contamination=0.05, outlier=4, **options)

    complete, again, fewer = (
        run_simulation(600, threads=1),
        run_simulation(600, threads=3),
        run_simulation(300),
    )
    for method in METHODS:
        assert np.array_equal(complete[method].error_rates, again[method].error_rates)
        assert np.array_equal(complete[method].error_rates[:300], fewer[method].error_rates)
    alone = run_simulation(600, methods="logistic")["logistic"].error_rates
    assert np.array_equal(alone, complete["logistic"].error_rates)
    assert len(set(alone)) == 600
    assert not set(alone) & set(
        run_simulation(600, methods="logistic", seed=1)["logistic"].error_rates
    )


def test_memory_grows_only_by_the_results():
    def measure_peak_memory(replicates):
        tracemalloc.start()
        tm.simulate("IN", 50, replicates, delta=2, methods="fisher", threads=1)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    measure_peak_memory(2)
    assert measure_peak_memory(41_000) - measure_peak_memory(1000) < 16 * 40_000


def test_trimming_and_medoids_are_robust_to_outliers():
    def compute_mean_rate(**options):
        settings = {"contamination": 0.02, "outlier": [0, 40], "sampling": "fixed"}
        return tm.simulate("IN", 100, 30, delta=4, p=2, **settings, **options)["2-means"].mean

    assert compute_mean_rate() > 0.45
    assert compute_mean_rate(trim=0.05) < 0.03
    assert compute_mean_rate(penalty="medoids") < 0.03


@given(st.integers(4, 60), st.floats(0, 0.9), st.sampled_from([None, 1, 2]))
def test_fixed_contamination_replaces_a_rounded_fraction_of_each_group(n, fraction, group):
    outliers = Contamination(fraction, np.array([7.0, 8.0]), group)
    experiment = Experiment(Population(Normal(), 2, 2, 0.25), n, True, outliers, (), None, 2, 0)
    samples, in_first = experiment.draw_samples(np.random.default_rng(0), 5)
    replaced = (samples == [[7], [8]]).all(axis=1)
    count, n1 = round(fraction * n), round(n / 4)
    assert (replaced.sum(axis=1) == count).all()
    assert (abs(replaced[:, :n1].sum(axis=1) - count * n1 / n) < 1).all()
    labels = np.arange(n) < n1
    assert (in_first == (labels if group is None else np.where(replaced, group == 1, labels))).all()


def test_random_contamination_and_group_sizes_are_binomial():
    outliers = Contamination(0.1, np.array([7.0]), None)
    experiment = Experiment(Population(Normal(), 2, 1, 0.3), 100, False, outliers, (), None, 2, 0)
    samples, in_first = experiment.draw_samples(np.random.default_rng(0), 4000)
    for counts, fraction in (((samples[:, 0] == 7).sum(axis=1), 0.1), (in_first.sum(axis=1), 0.3)):
        assert counts.mean() == pytest.approx(100 * fraction, abs=0.3)
        assert counts.var() == pytest.approx(100 * fraction * (1 - fraction), rel=0.1)


@given(
    st.sampled_from(["IN", "T", "DN", "SN"]),
    st.sampled_from([1e-300, 1e-8, 1, 60, 1e8]),
    st.integers(1, 6),
    st.integers(2, 9),
)
def test_extreme_arguments_give_valid_error_rates(model, delta, p, extra_rows):
    result = tm.simulate(model, p + extra_rows, 40, delta=delta, p=p)
    for method in result:
        rates = result[method].error_rates
        assert (rates >= result.bayes_error_rate - 1e-12).all()
        assert (rates <= (0.5 if method == "2-means" else 1)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "XX"}, "model must be one of IN"),
        ({"delta": None}, "delta"),
        ({"delta": 1e9}, "delta must be at most"),
        ({"n": 6}, "n must be at least p . 2 = 7"),
        ({"n": 10**7}, "n times p"),
        ({"replicates": 1}, "replicates"),
        ({"methods": ["lda"]}, "methods must be one of"),
        ({"methods": []}, "methods must name"),
        ({"optimum": "local", "trim": 0.1}, "takes no penalty and no trim"),
        ({"trim": 0.99}, "trim=0.99 keeps 1 of 100"),
        ({"contamination": 0.1}, "outlier, the point"),
        ({"contamination": 0.1, "outlier": [1, 2]}, "one number or 5 coordinates"),
        ({"contamination": 0.1, "outlier": 1e20}, "outlier must lie within"),
        ({"contamination": 0.97, "outlier": 1, "methods": "fisher"}, "singular"),
        ({"seed": -1}, "seed"),
    ],
)
def test_error_names_invalid_argument(options, message):
    with pytest.raises(ValueError, match=message):
        tm.simulate(**{"model": "IN", "delta": 2, **options})


def test_progress_reaches_total():
    calls = []
    tm.table1(300, progress=lambda *call: calls.append(call))
    assert calls == sorted(set(calls))
    assert calls[-1] == (6000, 6000)


def test_results_show_as_tables(table):
    row = table.simulations["T", 2]
    for result in (table, row, row["fisher"]):
        assert f"{row['fisher'].mean:.4f}" in repr(result)
        assert result._repr_html_().startswith("<table>")


def test_command_matches_python_api(cli):
    shown = json.loads(cli("simulate", "dn", "--delta", 2, "--replicates", 20, "--json").out)
    assert shown == tm.simulate("DN", replicates=20, delta=2).summary()
    cells = cli("simulate", "--table1", "--replicates", 20, "--seed", 3, "--json")
    assert json.loads(cells.out) == tm.table1(20, 3)
    for arguments in (["--table1", "--n", 50], ["IN", "--pi1", 0.3]):
        refused = cli("simulate", *arguments)
        assert refused.code == 2
        assert arguments[1] in refused.err


@pytest.mark.parametrize(
    ("backend", "family"), [("loky", "(1 + r)^-4"), ("multiprocessing", "normal")]
)
def test_worker_processes_give_identical_results(backend, family):
    def run_simulation():
        return tm.simulate(tm.Mixture(3, family=family), 8, 260, optimum="local")

    expected = run_simulation()
    with joblib.parallel_config(backend, n_jobs=2):
        actual = run_simulation()
    assert actual.summary() == expected.summary()
    for method in METHODS:
        assert np.array_equal(actual[method].error_rates, expected[method].error_rates)


def test_tasks_with_custom_formulas_need_only_standard_pickle(monkeypatch):
    def run_pickled_tasks(tasks, *_, **__):
        yield from reversed([pickle.loads(pickle.dumps(task))() for task in reversed(list(tasks))])

    def run_simulation():
        return tm.simulate(tm.Mixture(3, family="(1 + r)^-4"), 8, 260, penalty="x").summary()

    expected = run_simulation()
    monkeypatch.setattr(experiment_module, "run_tasks", run_pickled_tasks)
    assert run_simulation() == expected


def test_keyboard_interrupt_cancels_remaining_blocks(monkeypatch):
    started, run_block = [], Experiment.run_block

    def interrupt_third_block(self, block):
        started.append(block)
        if block.start == 2 * len(block):
            _thread.interrupt_main()
        return run_block(self, block)

    monkeypatch.setattr(Experiment, "run_block", interrupt_third_block)
    with pytest.raises(KeyboardInterrupt):
        tm.simulate("IN", 100, 10**6, delta=2, methods="logistic", threads=2)
    assert len(started) < 2000  # of 4000


def test_format_1_pickles_load_and_match_a_new_run(root):
    stored = pickle.loads((root / "tests/fixtures/format1/simulation.pickle").read_bytes())
    options = {"trim": 0.1, "contamination": 0.05, "outlier": [4, 1], "outlier_group": 2, "seed": 3}
    model = tm.Mixture(2, 2, 0.4, family="student(5)")
    simulation = tm.simulate(model, 30, 6, penalty="huber(1)", **options)
    results = {
        "simulation": simulation,
        "error_rates": simulation["fisher"],
        "table1": tm.table1(3, seed=1),
    }
    for name, result in results.items():
        assert type(stored[name]) is type(result)
        assert repr(stored[name]) == stored["text"][name] == repr(result)
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
        assert inspect.getmembers(stored[name])
    assert stored["simulation"].settings == simulation.settings
    assert stored["table1"] == [pytest.approx(cell) for cell in results["table1"]]


def test_spherical_sampler_draws_separated_modes():
    noise = SphericalNoise(lambda: resolve_family("contaminated-normal(0.1, 10)"), 100)
    squares = (noise.draw_samples(np.random.default_rng(0), 1, 100, 4000)[0] ** 2).sum(axis=0)
    result = stats.kstest(
        squares, lambda r: 0.9 * stats.chi2.cdf(r, 100) + 0.1 * stats.chi2.cdf(r / 100, 100)
    )
    assert result.pvalue > 0.01
