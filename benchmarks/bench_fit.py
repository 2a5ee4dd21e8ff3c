"""RobustKMeans beside scikit-learn's KMeans and R's tclust::tkmeans, after compilation.

The trimmed comparisons need ``Rscript`` on the PATH, with the package tclust.
"""

import shutil
import subprocess
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from harness import Measurement, measure_time, print_table
from sklearn.cluster import KMeans

import twomeans as tm

# Prints the least time of three calls, then the centres of each call.
TKMEANS = """
arguments <- commandArgs(TRUE)
x <- as.matrix(read.table(arguments[1]))
set.seed(0)
fits <- list()
trim <- as.numeric(arguments[2])
k <- as.numeric(arguments[3])
times <- sapply(1:3, function(i) system.time(
  fits[[i]] <<- tclust::tkmeans(x, k, trim))[["elapsed"]])
cat(sprintf("%.17g", c(min(times), sapply(fits, function(fit) fit$centers))))
"""


def sample_mixture(n, p, delta, rng):
    """Two normal groups of equal weight, `delta` apart in a random direction."""
    axis = rng.standard_normal(p)
    sides = rng.choice([-delta / 2, delta / 2], n)
    return rng.standard_normal((n, p)) + np.outer(sides, axis / np.linalg.norm(axis))


def sample_groups(n, p, k, spread, rng):
    """k normal groups of equal weight, whose means have the standard deviation `spread`."""
    return rng.normal(rng.normal(0, spread, (k, p))[rng.integers(k, size=n)])


def sum_squares(rows, centers, kept_count=None):
    nearest = np.min([((rows - center) ** 2).sum(axis=1) for center in centers], axis=0)
    return np.sort(nearest)[:kept_count].sum()


def describe_objectives(objective, peer_objective):
    excess = peer_objective / objective - 1
    if abs(excess) < 1e-12:
        return "same objective"
    return f"peer's objective {abs(excess):.1e} {'higher' if excess > 0 else 'LOWER'}"


def measure_peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def compare_with_kmeans(task, rows, target=2, repeats=5, k=2):
    own_time, fit = measure_time(lambda: tm.RobustKMeans(k).fit(rows), repeats)
    # The time of one start depends on its seed, so this is the median over seeds.
    runs = [
        measure_time(lambda seed=seed: KMeans(k, random_state=seed).fit(rows), 1 + repeats // 5)
        for seed in range(5)
    ]
    best = min(sum_squares(rows, peer.cluster_centers_) for _, peer in runs)
    remark = describe_objectives(fit.objective_, best)
    if len(rows) >= 10**6:
        peak_bytes = measure_peak_bytes(lambda: tm.RobustKMeans(k).fit(rows))
        remark += f"; peak {peak_bytes / rows.nbytes:.1f} copies"
    return Measurement(
        task, own_time, f"KMeans({k})", np.median([time for time, _ in runs]), target, remark
    )


def run_tkmeans(rows, trim, k):
    """R's time and the centres (3, k, p) of its three calls, or None without R and tclust."""
    if (rscript := shutil.which("Rscript")) is None:
        return None
    with tempfile.TemporaryDirectory() as directory:
        script, table = Path(directory, "tkmeans.R"), Path(directory, "rows.txt")
        script.write_text(TKMEANS)
        np.savetxt(table, rows)
        command = [rscript, script, table, str(trim), str(k)]
        run = subprocess.run(command, capture_output=True, text=True)
    if "no package called" in run.stderr:
        return None
    run.check_returncode()
    time, *centers = map(float, run.stdout.split())
    return time, np.reshape(centers, (3, k, -1))


def compare_with_tkmeans(task, rows, k=2, trim=0.05):
    own_time, fit = measure_time(lambda: tm.RobustKMeans(k, trim=trim).fit(rows))
    if (peer := run_tkmeans(rows, trim, k)) is None:
        return Measurement(task, own_time, "tclust::tkmeans", None)
    kept_count = np.count_nonzero(fit.labels_ >= 0)
    best = min(sum_squares(rows, centers, kept_count) for centers in peer[1])
    return Measurement(
        task, own_time, "tclust::tkmeans", peer[0], 20, describe_objectives(fit.objective_, best)
    )


def run_benchmarks():
    rng = np.random.default_rng(2009)
    for delta in (1, 3):
        yield compare_with_kmeans(
            f"fit, n=1e6, p=5, Δ={delta}", sample_mixture(10**6, 5, delta, rng)
        )
    for k, spread in [(3, 1), (3, 5), (10, 1.5), (10, 5), (6, 0)]:
        rows = sample_groups(10**6, 5, k, spread, rng)
        yield compare_with_kmeans(f"fit, n=1e6, p=5, k={k}, spread {spread}", rows, repeats=2, k=k)
    yield compare_with_kmeans("fit, n=1e6, p=1, Δ=3", sample_mixture(10**6, 1, 3, rng))
    yield compare_with_kmeans("fit, n=1e4, p=100, Δ=3", sample_mixture(10**4, 100, 3, rng))
    yield compare_with_kmeans("fit, n=50, p=2, Δ=3", sample_mixture(50, 2, 3, rng), repeats=100)
    for delta in (1, 3):
        rows = sample_mixture(10**4, 5, delta, rng)
        yield compare_with_tkmeans(f"trimmed fit, n=1e4, p=5, Δ={delta}", rows)
    for k in (3, 10):
        rows = sample_groups(10**4, 5, k, 2, rng)
        yield compare_with_tkmeans(f"trimmed fit, n=1e4, p=5, k={k}", rows, k)


if __name__ == "__main__":
    print_table(run_benchmarks())
