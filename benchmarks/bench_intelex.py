"""RobustKMeans beside the KMeans of scikit-learn-intelex, which runs in a process of its own.

Set ``INTELEX_PYTHON`` to an interpreter that has it; it has no build for Python 3.15.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from bench_fit import describe_objectives, sample_groups, sample_mixture, sum_squares
from harness import Measurement, measure_time, print_table

import twomeans as tm

# Prints, for each of five seeds, the least time of three fits and their centres.
PROGRAM = """
import json, sys, timeit, numpy as np
from sklearnex.cluster import KMeans
rows = np.load(sys.argv[1])
fits = [KMeans(int(sys.argv[2]), random_state=seed) for seed in range(5)]
times = [min(timeit.repeat(lambda: fit.fit(rows), number=1, repeat=3)) for fit in fits]
print(json.dumps([times, [fit.cluster_centers_.tolist() for fit in fits]]))
"""
PEER_NAME = "intelex `KMeans`"


def compare_with_intelex(task, rows, k=2):
    own_time, fit = measure_time(lambda: tm.RobustKMeans(k).fit(rows))
    if not (python := os.environ.get("INTELEX_PYTHON")):
        return Measurement(task, own_time, PEER_NAME, None)
    with tempfile.TemporaryDirectory() as directory:
        np.save(path := Path(directory, "rows.npy"), rows)
        times, centers = json.loads(subprocess.check_output([python, "-c", PROGRAM, path, str(k)]))
    best = min(sum_squares(rows, fitted) for fitted in np.array(centers))
    remark = describe_objectives(fit.objective_, best)
    return Measurement(task, own_time, PEER_NAME, np.median(times), 2, remark)


def run_benchmarks():
    rng = np.random.default_rng(2009)
    for n, p, delta in ((10**6, 5, 1), (10**6, 5, 3), (10**4, 100, 3), (50, 2, 3)):
        rows = sample_mixture(n, p, delta, rng)
        yield compare_with_intelex(f"fit, n={n:,}, p={p}, Δ={delta}", rows)
    rows = sample_groups(10**6, 5, 10, 1.5, rng)
    yield compare_with_intelex("fit, n=1,000,000, p=5, k=10", rows, 10)


if __name__ == "__main__":
    print_table(run_benchmarks())
