"""The local optimum that R's ``kmeans`` finds from one start, which Table 1 describes."""

import numpy as np
from numpy.typing import NDArray

from twomeans_numeric.core.compilation import compile_kernel
from twomeans_numeric.core.types import FloatArray


@compile_kernel
def run_hartigan_wong(samples: FloatArray, starts: NDArray[np.int64]) -> FloatArray:
    """Centres, (count, 2, p), of samples, (count, p, n), from the two rows in ``starts``.

    With two clusters, Hartigan and Wong's algorithm cycles through the rows, transfers each one
    whose transfer lowers the sum of squares, and ends after a full cycle without a transfer.
    """
    count, p, n = samples.shape
    centers = np.zeros((count, 2, p))
    clusters, sizes = np.empty(n, np.uint8), np.empty(2)
    for r in range(count):
        x, center = samples[r], centers[r]
        sizes[0] = sizes[1] = 0
        for i in range(n):
            to_first = to_second = 0.0
            for j in range(p):
                to_first += (x[j, i] - x[j, starts[r, 0]]) ** 2
                to_second += (x[j, i] - x[j, starts[r, 1]]) ** 2
            # The second start keeps its cluster non-empty even if the two rows are equal.
            clusters[i] = to_second < to_first or i == starts[r, 1]
            sizes[clusters[i]] += 1
            for j in range(p):
                center[clusters[i], j] += x[j, i]
        for j in range(p):
            center[0, j] /= sizes[0]
            center[1, j] /= sizes[1]
        i = unchanged_count = 0
        while unchanged_count < n:
            own, other = clusters[i], 1 - clusters[i]
            to_own = to_other = 0.0
            for j in range(p):
                to_own += (x[j, i] - center[own, j]) ** 2
                to_other += (x[j, i] - center[other, j]) ** 2
            n_own, n_other = sizes[own], sizes[other]
            unchanged_count += 1
            # The tolerance prevents rounding from transferring a tied row indefinitely.
            gain = to_own * n_own * (n_other + 1) * (1 - 1e-12)
            if n_own > 1 and to_other * n_other * (n_own - 1) < gain:
                for j in range(p):
                    center[own, j] += (center[own, j] - x[j, i]) / (n_own - 1)
                    center[other, j] += (x[j, i] - center[other, j]) / (n_other + 1)
                sizes[own], sizes[other] = n_own - 1, n_other + 1
                clusters[i], unchanged_count = other, 0
            i = i + 1 if i + 1 < n else 0
    return centers


def fit_local_optimum(samples: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Hartigan-Wong from two different rows of each sample, drawn at random."""
    count, _, n = samples.shape
    first, offset = np.divmod(rng.integers(n * (n - 1), size=count), n - 1)
    return run_hartigan_wong(samples, np.column_stack([first, (first + 1 + offset) % n]))
