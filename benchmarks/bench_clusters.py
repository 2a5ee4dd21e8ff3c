"""One k-means analysis beside finite differences of the contaminated problem.

The peer is handed the optimal centres, so only our time includes the search for them. Where the
two differ most, the differences in float64 are at fault: at 20 digits they agree with us.
"""

from functools import partial

import numpy as np
from harness import Measurement, measure_time, print_table

import twomeans as tm
from twomeans_numeric import reference


def analyze_mixture(means, weights, x):
    result = tm.analyze(tm.NormalMixture(means, weights))
    result.as_dict()
    result.center_influence(x)
    return result.centers, result.influence(x)


def compute_finite_differences(means, weights, centers, x):
    groups = reference.NormalGroups(means[:, :2], weights, means.shape[1])
    solution = reference.Solution(partial(reference.KMeans, model=groups, centers=centers[:, :2]))
    solution.compute_matrix()
    return np.array([solution.compute_influence(point)[0]["error_rate"] for point in x])


def run_benchmarks():
    rng = np.random.default_rng()
    for k, p in ((3, 1), (8, 1), (32, 1), (3, 2), (4, 3), (12, 2)):
        # Groups scattered about the sites of a grid, new in every run.
        columns = k if p == 1 else int(np.ceil(np.sqrt(k)))
        sites = 4.0 * np.column_stack(np.divmod(np.arange(k), columns)[::-1])
        means = np.pad(sites + rng.uniform(-0.6, 0.6, sites.shape), [(0, 0), (0, 1)])[:, :p]
        weights = rng.dirichlet([100] * k)
        x = means[rng.integers(k, size=5)] + rng.uniform(-0.7, 0.7, (5, p))
        ours, (centers, influence) = measure_time(partial(analyze_mixture, means, weights, x), 3)
        peer, remark = None, f"{'under' if ours < 1 else 'over'} 1 s"
        if k <= 8:  # at the limits of k the peer takes minutes
            peer, expected = measure_time(
                partial(compute_finite_differences, means, weights, centers, x), 1
            )
            remark += (
                f"; they differ by {abs(influence - expected).max() / abs(expected).max():.0e}"
            )
        yield Measurement(
            f"k-means, k = {k}, p = {p}: M and the influence at 5 points",
            ours,
            "finite differences",
            peer,
            remark=remark,
        )


if __name__ == "__main__":
    print_table(run_benchmarks())
