"""The sandwich covariance of fitted centres: the asymptotics under the sample's measure."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from twomeans_numeric.asymptotics import Asymptotics, compute_asymptotics
from twomeans_numeric.core.errors import PrecisionError, UndefinedResultError
from twomeans_numeric.core.formulas import Penalty
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import Array
from twomeans_numeric.equations import (
    Linearization,
    assemble_matrix,
    assume_finite_variances,
    linearize_equations,
)
from twomeans_numeric.estimators.sample_kmeans import SampleKMeansEstimator
from twomeans_numeric.fitting.assignment import assign_clusters
from twomeans_numeric.fitting.fit import Fit, compute_column_ranges
from twomeans_numeric.measures.empirical import Sample

# The covariance is a square matrix of this order at most: k times the number of columns.
MAX_PARAMETERS = 4000


class NoCovarianceError(UndefinedResultError):
    """The data do not support standard errors."""


class FlatObjectiveError(NoCovarianceError):
    """The sandwich does not exist, although a bootstrap does."""


class Sandwich:
    """The asymptotics of a ``fit`` of ``rows``. Constant columns are set aside.

    Sampling weights are scaled so that they sum to Kish's effective number of rows.
    """

    def __init__(
        self, rows: Array, weights: Array | None, is_sampling: bool, fit: Fit, penalty: Penalty
    ) -> None:
        weights = np.ones(len(rows)) if weights is None else weights
        masses = weights if fit.masses is None else fit.masses
        if is_sampling:
            scale = weights.sum() / (weights @ weights)
            weights, masses = weights * scale, masses * scale
        low, high = compute_column_ranges(rows if weights.all() else rows[weights > 0])
        self.is_varying, k = high > low, len(fit.centers)
        if k * self.is_varying.sum() > MAX_PARAMETERS:
            raise NoCovarianceError(
                f"for k={k}, standard errors are limited to {MAX_PARAMETERS // k:,} columns of X"
            )
        data = rows if self.is_varying.all() else rows[:, self.is_varying]
        centers = fit.centers[:, self.is_varying]
        self._labels, self._is_sampling = assign_clusters(data, centers), is_sampling
        self._radius, self._penalty = fit.radius, penalty
        with np.errstate(all="ignore"):
            self.sample = sample = Sample(data, weights, masses, self._labels, centers)
        # Each cluster's effective number of kept rows.
        self.counts = sample.counts
        if is_sampling:
            self.counts = sample.counts**2 / np.bincount(self._labels, masses**2, k).clip(1e-300)
        for cell, members in enumerate(sample.members):
            if self.counts[cell] < 1 + 1e-6 or not sample.distances[members].any():
                raise NoCovarianceError(
                    f"X gives no standard errors: cluster {cell} has fewer than two distinct rows"
                )

    @np.errstate(all="ignore")
    def compute_covariance(self) -> Array:
        """Return the covariance (kp, kp) of the centres, centre by centre."""
        sample, is_trimmed = self.sample, self._radius < math.inf
        estimator = SampleKMeansEstimator(sample, self._penalty, is_trimmed)
        parameters = np.append(np.zeros(sample.centers.size), [self._radius] * is_trimmed)
        errors = assume_finite_variances(estimator)
        root = linearize_equations(estimator, sample, parameters, errors)
        with suppress(PrecisionError):
            hessian = root.reduced_system[0]
            if np.isfinite(hessian).all() and (hessian.diagonal() > 0).all():
                units = np.sqrt(hessian.diagonal())
                if np.linalg.eigvalsh((hessian + hessian.T) / np.outer(units, units))[0] > 1e-9:
                    selection = np.tile(self.is_varying, len(sample.centers))
                    covariance = np.zeros((len(selection), len(selection)))
                    covariance[np.ix_(selection, selection)] = self._assemble_sandwich(
                        estimator, root
                    )
                    return covariance
        raise FlatObjectiveError(
            "X gives no standard errors: the estimated matrix M is not negative definite, so the "
            "objective is too flat at the fit (too few rows, or groups that are barely separated)"
        )

    def _assemble_sandwich(self, estimator: SampleKMeansEstimator, root: Linearization) -> Array:
        sample, count = self.sample, self.sample.centers.size
        asymptotics = compute_asymptotics(estimator, sample, root)
        response = asymptotics.blocks[0].response[:count].copy()
        if self._is_sampling:
            asymptotics = self._square_weights(estimator, root, asymptotics)
        else:  # Each centre has taken one degree of freedom from its cell's scores.
            response[:, :count] *= np.sqrt(self.counts / (self.counts - 1)).repeat(sample.p)
        return asymptotics.compute_covariances([response])[0] / sample.total_weight

    def _square_weights(
        self, estimator: SampleKMeansEstimator, root: Linearization, asymptotics: Asymptotics
    ) -> Asymptotics:
        """Replace the meat by that of sampling weights, which enter it squared.

        A heavy row draws its centre towards itself, so its score is inflated for its leverage. The
        factor is that of the jackknife, and reduces to n/(n - 1) for equal weights.
        """
        sample, labels = self.sample, self._labels
        leverages = sample.masses / sample.counts[labels]
        factors = sample.row_weights * (1 - 1 / self.counts[labels]) / (1 - leverages) ** 2
        factors = np.where(sample.masses > 0, factors, sample.row_weights)
        squared = Sample(
            sample.rows,
            sample.row_weights * factors,
            sample.masses * factors,
            labels,
            sample.centers,
        )
        errors = assume_finite_variances(estimator)
        moments = linearize_equations(estimator, squared, root.parameters, errors)
        assert moments.second_order is not None
        offset, ratio = estimator.score_offset, squared.total_weight / sample.total_weight
        cross = np.outer(moments.residual - offset, offset)
        products = assemble_matrix(FLOAT64, len(offset), moments.second_order.moment_parts[0])
        block = replace(
            asymptotics.blocks[0],
            second_moments=ratio * products,
            mean_products=-ratio * (cross + cross.T + np.outer(offset, offset)),
        )
        return replace(asymptotics, blocks=[block])
