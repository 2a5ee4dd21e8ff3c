"""Linear conditions that single out one optimum where M is singular."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from twomeans_numeric.core.types import Array
from twomeans_numeric.equations import Linearization
from twomeans_numeric.estimators.kmeans import KMeansEstimator
from twomeans_numeric.measures.base import PopulationMeasure


class Pins(NamedTuple):
    """``rows @ (centres - the mixture's mean) = targets``, in floats that count as exact.

    Adding the squared violation to the objective makes M regular. It moves no optimum that meets
    the conditions.
    """

    rows: Array
    targets: Array

    def add_violation(
        self, estimator: KMeansEstimator, measure: PopulationMeasure, iterate: Linearization
    ) -> Linearization:
        precision, count = measure.precision, iterate.primary_count
        offsets = estimator.compute_centers(iterate.parameters) - measure.weights @ measure.means
        rows = precision.to_array(np.pad(self.rows, [(0, 0), (0, len(iterate.residual) - count)]))
        violation = rows[:, :count] @ offsets.ravel() - precision.to_array(self.targets)
        weight = iterate.metric.max()
        return replace(
            iterate,
            residual=iterate.residual - weight * (violation @ rows),
            jacobian=iterate.jacobian - weight * (rows.T @ rows),
            objective=iterate.objective + weight * (violation @ violation) / 2,
        )
