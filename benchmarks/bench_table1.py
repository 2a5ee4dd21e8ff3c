"""All of Table 1 beside a scikit-learn loop that draws and scores in the same way."""

import subprocess
import sys
import warnings

import numpy as np
from harness import Measurement, measure_time, print_table
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import twomeans as tm
from twomeans_numeric.simulation.populations import PAPER_MODELS, Population


def simulate_row_with_scikit_learn(population, n, replicates, starts, rng):
    """Mean error rates of the three methods, with our own sampler and exact scoring."""
    in_first = np.arange(n) < n // 2
    samples = population.noise.draw_samples(rng, replicates, population.p, n)
    samples[:, 0] += np.where(in_first, -population.delta / 2, population.delta / 2)
    # Of the logistic solvers, liblinear is the quickest here.
    logistic = LogisticRegression(alpha=1e-12, solver="liblinear", max_iter=25)
    rules = {LinearDiscriminantAnalysis(solver="lsqr"): [], logistic: []}
    centers = []
    # Samples this small are slower on several threads than on one.
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore")
        for seed, sample in enumerate(samples):
            x = np.ascontiguousarray(sample.T)
            clustering = KMeans(2, init="random", n_init=starts, random_state=seed)
            centers.append(clustering.fit(x).cluster_centers_)
            for method, fitted in rules.items():
                method.fit(x, in_first)
                fitted.append(np.append(method.intercept_, method.coef_))
    return [
        population.compute_clustering_error_rates(np.array(centers)).mean(),
        *(population.compute_error_rates(np.array(fitted)).mean() for fitted in rules.values()),
    ]


def simulate_table_with_scikit_learn(replicates):
    rng = np.random.default_rng(0)
    return [
        simulate_row_with_scikit_learn(Population(noise, delta, 5), 100, replicates, 1, rng)
        for noise in PAPER_MODELS.values()
        for delta in range(1, 6)
    ]


def run_benchmarks():
    tm.table1(10)
    simulate_table_with_scikit_learn(2)
    peer_name = "scikit-learn, one start"
    peer, means = measure_time(lambda: simulate_table_with_scikit_learn(1000), repeats=1)
    ours, cells = measure_time(tm.table1)
    fisher = [cell["mean"] for cell in cells if cell["method"] == "fisher"]
    gap = np.abs(np.array(means)[:, 1] - fisher).max()
    yield Measurement("Table 1", ours, peer_name, peer, 75, f"Fisher's means agree to {gap:.4f}")
    alone, _ = measure_time(lambda: tm.table1(threads=1))
    yield Measurement("Table 1, one thread", alone, peer_name, peer, 75)
    command = [sys.executable, "-m", "twomeans", "simulate", "--table1"]
    complete, _ = measure_time(lambda: subprocess.run(command, check=True, capture_output=True), 3)
    yield Measurement(
        "Table 1, command", complete, peer_name, peer, remark="start-up is timed for us only"
    )

    rng = np.random.default_rng(0)
    for n, p, replicates in ((100, 5, 500), (5000, 20, 40)):
        population = Population(PAPER_MODELS["IN"], 2.0, p)
        job = (population, n, replicates, 10, rng)
        peer, _ = measure_time(lambda job=job: simulate_row_with_scikit_learn(*job), repeats=1)
        settings = {"n": n, "replicates": replicates, "delta": 2, "p": p, "sampling": "fixed"}
        ours, _ = measure_time(lambda settings=settings: tm.simulate("IN", **settings), repeats=3)
        task = f"simulate, global optimum, n={n}, p={p}, {replicates} replicates"
        yield Measurement(task, ours, "scikit-learn, ten starts", peer, 2)


if __name__ == "__main__":
    print_table(run_benchmarks())
