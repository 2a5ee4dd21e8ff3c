"""How many of the rows that ``diagnose`` ranks first are planted faults.

    python benchmarks/ranking_precision.py [TABLE.csv ...] [--sizes 200 2000] [--repeats 3]

The clean rows are scikit-learn's iris and wine, and the numeric columns of each TABLE (as two
clusters), resampled with a little noise. With m faults, precision is the fraction of faults among
the first m rows. The baseline ranks by the distance from the nearest centre of the plain fit.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris, load_wine

import twomeans as tm

FAULT_FRACTIONS = {
    "unit error": 0.02,
    "swapped columns": 0.02,
    "masked at 15 SD": 0.05,
    "masked at 10 SD": 0.05,
}
GROUP_DISTANCES = {"masked at 15 SD": 15, "masked at 10 SD": 10}


def resample_rows(source, row_count, rng):
    """The noise is small in every direction, so that it keeps the relations among the columns."""
    noise = rng.multivariate_normal(np.zeros(source.shape[1]), np.cov(source.T), row_count)
    return source[rng.integers(len(source), size=row_count)] + 0.1 * noise


def plant_faults(rows, kind, rng):
    """Change ``rows`` in place, and return the indices of the faults."""
    n, p = rows.shape
    faulty = rng.choice(n, round(FAULT_FRACTIONS[kind] * n), replace=False)
    if kind == "unit error":
        # Ten times a value near 0 is an ordinary value, which nothing could detect.
        is_detectable = 10 * np.quantile(rows, 0.02, axis=0) > 2 * rows.max(axis=0)
        rows[faulty, rng.choice(np.flatnonzero(is_detectable))] *= 10
    elif kind == "swapped columns":
        # So is a swap of two columns whose ranges overlap.
        low, high = np.quantile(rows, [0.02, 0.98], axis=0)
        pair = rng.choice(np.argwhere(low[:, None] > high))
        rows[faulty[:, None], pair] = rows[faulty[:, None], pair[::-1]]
    else:
        # A tight group, at this Mahalanobis distance from the mean in a random direction.
        root, direction = np.linalg.cholesky(np.cov(rows.T)), rng.standard_normal(p)
        direction *= GROUP_DISTANCES[kind] / np.linalg.norm(direction)
        offsets = direction + rng.normal(0, 0.1, (len(faulty), p))
        rows[faulty] = rows.mean(axis=0) + offsets @ root.T
    return faulty


def measure_precision(source, cluster_count, row_count, kind, seed):
    """The precision of the ranking, and of the baseline."""
    rng = np.random.default_rng(seed)
    rows = resample_rows(source, row_count, rng)
    faulty = plant_faults(rows, kind, rng)
    result = tm.diagnose(rows, n_clusters=cluster_count)
    plain_distances = np.linalg.norm(rows - result.centers[result.clusters], axis=1)
    rankings = result.ranking, np.argsort(-plain_distances)
    return [np.isin(ranking[: len(faulty)], faulty).mean() for ranking in rankings]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", type=Path)
    parser.add_argument("--sizes", nargs="+", type=int, default=[200, 2000, 50_000])
    parser.add_argument("--repeats", type=int, default=10)
    options = parser.parse_args()
    sources = {"iris": (load_iris().data, 3), "wine": (load_wine().data, 3)}
    for path in options.tables:
        sources[path.stem] = pd.read_csv(path).select_dtypes("number").dropna().to_numpy(float), 2

    print("Mean precision (the least of one sample; the baseline's mean)\n")
    print(
        "| Data | k | Rows |",
        " | ".join(FAULT_FRACTIONS),
        "|\n|---|--:|--:|" + "---|" * len(FAULT_FRACTIONS),
    )
    for name, (source, cluster_count) in sources.items():
        for row_count in options.sizes:
            cells = []
            for kind in FAULT_FRACTIONS:
                own, baseline = np.transpose(
                    [
                        measure_precision(source, cluster_count, row_count, kind, seed)
                        for seed in range(options.repeats)
                    ]
                )
                cells.append(f"{own.mean():.3f} ({own.min():.2f}; {baseline.mean():.2f})")
            print(
                f"| {name} | {cluster_count} | {row_count:,} |", " | ".join(cells), "|", flush=True
            )


if __name__ == "__main__":
    main()
