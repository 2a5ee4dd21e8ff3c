"""The estimator that the theory describes: the global optimum of each sample."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from twomeans_numeric.core.formulas import Penalty
from twomeans_numeric.core.types import FloatArray
from twomeans_numeric.fitting.fit import fit_kmeans


@dataclass(frozen=True)
class GlobalOptimum:
    """It holds a function that returns the penalty, since a generated module cannot be pickled."""

    load_penalty: Callable[[], Penalty]
    trim: Fraction
    sigma: float
    cluster_count: int = 2

    def __call__(self, samples: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Centres, (count, k, p), of samples, (count, p, n), both in units of σ."""
        penalty = self.load_penalty()
        # A penalty such as Huber's has a scale of its own, in the units of the data.
        unit = self.sigma if penalty.degree is None else 1.0
        try:
            fits = (
                fit_kmeans(unit * x.T, penalty, self.trim, rng, cluster_count=self.cluster_count)
                for x in samples
            )
            return np.array([fit.centers / unit for fit in fits])
        except ValueError as error:
            raise ValueError(f"2-means cannot be fitted to one of the samples X: {error}") from None
