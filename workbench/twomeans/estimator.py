"""Generalized and trimmed k-means as scikit-learn estimators."""

import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_is_fitted, validate_data
lazy from matplotlib.axes import Axes
lazy from sympy import Expr

from twomeans.display import Table
from twomeans.fit_tables import describe_sizes, tabulate_centers, tabulate_intervals
from twomeans.resolve import resolve_penalty
from twomeans_numeric.core.types import Array, FloatArray
from twomeans_numeric.core.validation import validate_choice, validate_integer, validate_proportion
from twomeans_numeric.fitting.assignment import (
    assign_clusters,
    compute_center_distances,
    compute_distances,
)
from twomeans_numeric.fitting.covariance import NoCovarianceError
from twomeans_numeric.fitting.criterion import MAX_ITERATIONS, parse_trim
from twomeans_numeric.fitting.fit import (
    MAX_CLUSTERS,
    MAX_STARTS,
    check_magnitude,
    compute_column_ranges,
    evaluate_objective,
)
from twomeans_numeric.fitting.inputs import (
    RandomState,
    check_numeric_data,
    convert_to_array,
    draw_integer_seed,
    encode_groups,
    has_sampling_weights,
    validate_random_state,
    validate_sample_weight,
)
from twomeans_numeric.fitting.matching import match_groups_to_clusters
from twomeans_numeric.fitting.problem import FitProblem
from twomeans_numeric.fitting.uncertainty import (
    MAX_REPLICATES,
    METHODS,
    MIN_REPLICATES,
    Uncertainty,
    estimate_uncertainty,
)
lazy from twomeans.plots.fit import FitFigure

# An alias is evaluated on demand, so inspecting a signature does not import SymPy.
type PenaltySpec = str | Expr
type WeightType = Literal["auto", "frequency", "sampling"]
type CovarianceMethod = Literal["auto", "sandwich", "bootstrap"]


class ErrorRateEstimate(NamedTuple):
    """An error rate, and the limits of its confidence interval."""

    estimate: float
    lower: float
    upper: float


class RobustKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """k centres that minimise the sum of Ω(distance to the nearest centre) over the kept rows.

    On one column, untrimmed means and medoids are fitted exactly, and trimmed ones too for k = 2.
    Otherwise a seeded search runs many starts to convergence. The columns are used as they are:
    standardise them if their units differ.

    Parameters
    ----------
    n_clusters : int, default 2
        From 1 to 256.
    penalty : str or SymPy expression, default "means"
        "means", "medoids" (free spatial medians), another built-in such as "huber(1.5)" or
        "tukey(4.685)", or a non-decreasing formula in ``x``.
    trim : float or Fraction, default 0
        The proportion α of rows to leave out; floor(n(1 − α)) are kept.
    random_state : int, Generator, RandomState or None, default 0
        Seeds the starts of the search, and the bootstrap.
    n_init : int or "auto", default "auto"
        The number of random starts. "auto" takes from 16 to 96, the more the smaller the data.
    max_iter : int, default 3000
        The limit on the iterations of one descent. A fit that it cuts off warns.
    tol : float or None, default None
        A descent stops once a step lowers the objective by about this fraction. With None it runs
        to a fixed point, except that from 50,000 rows, for k > 2, a slow drift is stopped at 1e-5.
    weight_type : {"auto", "frequency", "sampling"}, default "auto"
        What ``sample_weight`` means. A frequency of 3 is three copies of the row; the scale of
        sampling weights does not matter. "auto" takes integers for frequencies.
    covariance_method : {"auto", "sandwich", "bootstrap"}, default "auto"
        "auto" uses the sandwich formula where the data show it to be valid, else a bootstrap.
    n_bootstrap : int, optional
        The number of refits of a bootstrap. By default 200, falling to 50 for large data.

    Attributes
    ----------
    cluster_centers_ : array (k, p)
        Sorted, first coordinate first.
    labels_ : array (n,)
        From 0 to k − 1, and -1 for a trimmed row.
    objective_ : float
        The sum of Ω over the kept rows.
    radius_ : float
        The distance of the farthest kept row from its centre; infinite without trimming.
    n_iter_ : int
        The iterations of the longest descent; 1 for an exact fit.
    standard_errors_ : array (k, p)
        Of the centres.
    covariance_ : array (kp, kp)
        Of the centres, one after the other. It is computed when first needed, and where the data
        cannot support it, reading it or what rests on it raises a ``ValueError`` that says why.
    covariance_method_ : str
        "sandwich" or "bootstrap".
    n_features_in_ : int
        The number of columns p.
    feature_names_in_ : array (p,)
        The column names, if ``X`` was a data frame whose names are all strings.

    Examples
    --------
    >>> import twomeans as tm
    >>> X = [[0], [2], [10], [12], [20], [22], [100]]
    >>> fit = tm.RobustKMeans(3, trim=0.1).fit(X)
    >>> fit.cluster_centers_.tolist(), fit.labels_.tolist()
    ([[1.0], [11.0], [21.0]], [0, 0, 1, 1, 2, 2, -1])
    """

    def __init__(
        self,
        n_clusters: int = 2,
        penalty: PenaltySpec = "means",
        trim: float | Fraction = 0.0,
        random_state: RandomState = 0,
        *,
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = MAX_ITERATIONS,
        tol: float | None = None,
        weight_type: WeightType = "auto",
        covariance_method: CovarianceMethod = "auto",
        n_bootstrap: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.penalty = penalty
        self.trim = trim
        self.random_state = random_state
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.weight_type = weight_type
        self.covariance_method = covariance_method
        self.n_bootstrap = n_bootstrap

    def _get_cluster_count(self) -> int:
        return validate_integer("n_clusters", self.n_clusters, 1, MAX_CLUSTERS)

    def _validate_search_options(self) -> tuple[int | None, int, float | None]:
        is_automatic = isinstance(self.n_init, str) and self.n_init == "auto"
        return (
            None if is_automatic else validate_integer("n_init", self.n_init, 1, MAX_STARTS),
            validate_integer("max_iter", self.max_iter, 1, 10**9),
            None if self.tol is None else float(validate_proportion("tol", self.tol, zero=True)),
        )

    def _validate_covariance_options(self) -> tuple[str, int | None]:
        method = validate_choice("covariance_method", self.covariance_method, METHODS)
        if self.n_bootstrap is None:
            return method, None
        return method, validate_integer(
            "n_bootstrap", self.n_bootstrap, MIN_REPLICATES, MAX_REPLICATES
        )

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the centres. If this raises, the estimator is left as it was.

        Parameters
        ----------
        X : array or data frame (n, p)
            Finite numbers.
        y : object, optional
            Ignored.
        sample_weight : array (n,), optional
            Frequencies or sampling weights, as ``weight_type`` says.

        Returns
        -------
        RobustKMeans
            This estimator.

        Examples
        --------
        >>> import twomeans as tm
        >>> fit = tm.TwoMeans().fit([[0], [4], [20]], sample_weight=[3, 1, 1])
        >>> fit.cluster_centers_.tolist()
        [[1.0], [20.0]]
        """
        penalty, seed = resolve_penalty(self.penalty), validate_random_state(self.random_state)
        cluster_count, search_options = self._get_cluster_count(), self._validate_search_options()
        trim, covariance_options = (
            parse_trim("trim", self.trim),
            self._validate_covariance_options(),
        )
        data, rows = prepare_rows(X, self)
        weights = validate_sample_weight(sample_weight, len(rows))
        is_sampling = has_sampling_weights(weights, self.weight_type)
        problem = FitProblem(rows, penalty, trim, weights, is_sampling)
        result = problem.fit_centers(cluster_count, seed, *search_options)
        if not result.has_converged:
            message = f"The fit did not converge in max_iter={self.max_iter} iterations; raise it"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        sizes = np.bincount(result.labels + 1, result.masses, minlength=cluster_count + 1)[1:]
        # Copied only now, when the fit's temporary arrays are freed. Any other type's __array__
        # may have returned its own buffer.
        is_known_type = isinstance(data, np.ndarray) or type(data).__module__.startswith("pandas")
        if rows is data or not (is_known_type and rows.flags.owndata):
            problem = replace(problem, rows=rows.copy())

        # No attribute is set before this point.
        if type(data) is np.ndarray and not hasattr(self, "feature_names_in_"):
            self.n_features_in_ = rows.shape[1]
        else:
            validate_data(self, data, skip_check_array=True)
        self.cluster_centers_, self.labels_ = result.centers.copy(), result.labels
        self.objective_, self.radius_ = result.objective, result.radius
        self.n_iter_, self._n_features_out = result.iteration_count, cluster_count
        self._sizes = sizes
        self._trimmed = (len(rows) if weights is None else weights.sum()) - sizes.sum()
        # The labels are the caller's to change, and are not needed.
        result = replace(result, labels=result.labels[:0].copy())
        self._uncertainty = _Uncertainty(
            partial(
                estimate_uncertainty, problem, result, *covariance_options, draw_integer_seed(seed)
            )
        )
        return self

    def _get_uncertainty(self) -> Uncertainty:
        check_is_fitted(self)
        return self._uncertainty.get_result()

    @property
    def covariance_(self) -> FloatArray:
        """The covariance (kp, kp) of the centres, one after the other."""
        return self._get_uncertainty().covariance.copy()

    @property
    def standard_errors_(self) -> FloatArray:
        """The standard errors (k, p) of the centres."""
        return self._get_uncertainty().standard_errors

    @property
    def covariance_method_(self) -> str:
        """Where the covariance comes from: "sandwich" or "bootstrap"."""
        return self._get_uncertainty().method

    def compute_intervals(self, level: float = 0.95) -> FloatArray:
        """Compute a confidence interval for each coordinate of each centre.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        array (k, p, 2)
            The lower and the upper limits.

        Examples
        --------
        >>> import twomeans as tm
        >>> tm.TwoMeans().fit([[1], [3], [50], [52]]).compute_intervals(0.5)[0].round(6).tolist()
        [[1.0, 3.0]]
        """
        return self._get_uncertainty().compute_intervals(float(validate_proportion("level", level)))

    def compute_stability(self, X: ArrayLike) -> FloatArray:
        """Estimate how often a fit of another sample would assign each row to the same cluster.

        Parameters
        ----------
        X : array or data frame (n, p)
            With the columns of the fit: its own rows, or new ones.

        Returns
        -------
        array (n,)
            Probabilities: 1 deep inside a cluster, and about 0.5 on a boundary.

        Examples
        --------
        >>> import twomeans as tm
        >>> tm.TwoMeans().fit([[0], [2], [50], [52]]).compute_stability([[0], [26]]).tolist()
        [1.0, 0.5]
        """
        return self._get_uncertainty().compute_stability(self._validate_rows(X))

    def estimate_error_rate(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        level: float = 0.95,
    ) -> ErrorRateEstimate:
        """Compare the clusters with known groups, which are matched to them one to one.

        Parameters
        ----------
        X : array or data frame (n, p)
            With the columns of the fit: its own rows, or new ones.
        y : array (n,)
            Each row's group.
        sample_weight : array (n,), optional
            As in ``fit``.
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        ErrorRateEstimate
            ``estimate``, ``lower`` and ``upper``. The interval allows for the sampling of the rows
            and for the uncertainty of the centres.

        Examples
        --------
        >>> import twomeans as tm
        >>> X = [[0], [2], [50], [52]]
        >>> [round(x, 2) for x in tm.TwoMeans().fit(X).estimate_error_rate(X, list("aaab"))]
        [0.25, 0.05, 0.7]
        """
        rows, confidence = self._validate_rows(X), float(validate_proportion("level", level))
        groups, weights = (
            encode_groups(y, len(rows), "y")[0],
            validate_sample_weight(sample_weight, len(rows)),
        )
        is_sampling = has_sampling_weights(weights, self.weight_type)
        return ErrorRateEstimate(
            *self._get_uncertainty().estimate_error_rate(
                rows, groups, weights, is_sampling, confidence
            )
        )

    def flag_outliers(self, X: ArrayLike) -> NDArray[np.bool_]:
        """Find the rows that lie beyond the trimming radius of every centre.

        Parameters
        ----------
        X : array or data frame (n, p)
            With the columns of the fit.

        Returns
        -------
        bool array (n,)
            All false if the fit is not trimmed.

        Examples
        --------
        >>> import twomeans as tm
        >>> fit = tm.TwoMeans(trim=0.2).fit([[0], [2], [10], [12], [100]])
        >>> fit.flag_outliers([[2], [6], [11]]).tolist()
        [False, True, False]
        """
        nearest = compute_distances(self._validate_rows(X), self.cluster_centers_).nearest
        return np.asarray(np.sqrt(nearest) > self.radius_ * (1 + 1e-14))

    def predict(self, X: ArrayLike) -> NDArray[np.int32]:
        """Classify rows by their nearest centre. No row is trimmed.

        Parameters
        ----------
        X : array or data frame (n, p)
            With the columns of the fit.

        Returns
        -------
        int array (n,)
            From 0 to k − 1. A row on a boundary gets the larger number.

        Examples
        --------
        >>> import twomeans as tm
        >>> tm.TwoMeans().fit([[0], [2], [10], [12]]).predict([[5], [6], [99]]).tolist()
        [0, 1, 1]
        """
        return assign_clusters(self._validate_rows(X), self.cluster_centers_)

    def transform(self, X: ArrayLike) -> FloatArray:
        """Compute each row's distances from the centres.

        Parameters
        ----------
        X : array or data frame (n, p)
            With the columns of the fit.

        Returns
        -------
        array (n, k)
            Euclidean distances, a column for each centre.

        Examples
        --------
        >>> import twomeans as tm
        >>> tm.TwoMeans().fit([[0], [2], [10], [12]]).transform([[5]]).tolist()
        [[4.0, 6.0]]
        """
        return compute_center_distances(self._validate_rows(X), self.cluster_centers_)

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Evaluate the fitted centres on data, trimmed in the same proportion.

        Parameters
        ----------
        X : array or data frame (n, p)
            With the columns of the fit.
        y : object, optional
            Ignored.
        sample_weight : array (n,), optional
            As in ``fit``.

        Returns
        -------
        float
            Minus the objective, so that larger is better. It rises with ``n_clusters`` and
            ``trim``, so choose those with ``score_clustering``.

        Examples
        --------
        >>> import twomeans as tm
        >>> tm.TwoMeans().fit([[0], [2], [10], [12]]).score([[3], [11]])
        -4.0
        """
        rows = self._validate_rows(X)
        weights = validate_sample_weight(sample_weight, len(rows))
        penalty, centers = resolve_penalty(self.penalty), self.cluster_centers_
        is_sampling = has_sampling_weights(weights, self.weight_type)
        return -evaluate_objective(rows, centers, penalty, self.trim, weights, is_sampling)

    def summary(self, level: float | None = None) -> Table:
        """Tabulate the centres and their standard errors.

        Parameters
        ----------
        level : float, optional
            If given, each centre and column has a line, with confidence limits at this level.

        Returns
        -------
        Table
            Its title says why, if the standard errors are from a bootstrap or there are none.

        Examples
        --------
        >>> import twomeans as tm
        >>> tm.TwoMeans().fit([[0], [2], [20], [22]]).summary()
        Clusters of 2 and 2 rows; objective 4
        column  centre 0  std. error  centre 1  std. error
        x1             1           1        21           1
        """
        check_is_fitted(self)
        title, errors, limits = describe_sizes(self._sizes), None, None
        if self.radius_ < math.inf:
            title += f", {self._trimmed:g} trimmed"
        title += f"; objective {self.objective_:.8g}"
        try:
            errors, limits = (
                self.standard_errors_,
                None if level is None else self.compute_intervals(level),
            )
            if (reason := self._get_uncertainty().reason) is not None:
                title += f". Standard errors are from a bootstrap, because {reason}"
        except NoCovarianceError as error:
            title += f". {error}"
        names, centers = self._get_column_names(), self.cluster_centers_
        if level is not None:
            return tabulate_intervals(title, names, centers, errors, limits)
        cells = np.full(centers.shape, None) if errors is None else errors
        return tabulate_centers(title, names, centers, cells, 6)

    def plot(
        self,
        X: ArrayLike,
        ax: Axes | None = None,
        *,
        labels: ArrayLike | None = None,
        names: Sequence[object] | None = None,
        level: float | None = 0.95,
    ) -> Axes:
        """Draw rows by cluster, with the centres, their confidence regions and the boundaries.

        Parameters
        ----------
        X : array or data frame (n, p)
            With the columns of the fit. More than two columns are projected on a plane.
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.
        labels : array (n,), optional
            Each row's group, which gives its marker and shows whether it is misclassified.
        names : sequence (n,), optional
            For the trimmed and the misclassified rows; by default a data frame's index, or the
            positions from 0.
        level : float or None, default 0.95
            Of the confidence regions. None leaves them out, and computes no covariance.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import twomeans as tm
        >>> from matplotlib.figure import Figure
        >>> X = [[0, 0], [1, 1], [9, 0], [10, 1]]
        >>> tm.TwoMeans().fit(X).plot(X, Figure().add_subplot()).get_xlabel()
        'x1'
        """
        rows, centers = self._validate_rows(X), self.cluster_centers_
        index: Any = getattr(X, "index", ()) if hasattr(X, "iloc") else range(len(rows))
        if len(row_names := list(index if names is None else names)) != len(rows):
            raise ValueError(f"names must have {len(rows)} entries; got {len(row_names)}")
        clusters, columns = assign_clusters(rows, centers), self._get_column_names()
        figure = FitFigure(rows, columns, centers, clusters, self.flag_outliers(X), row_names)
        if labels is not None:
            groups, group_names = encode_groups(labels, len(rows))
            is_misclassified = match_groups_to_clusters(groups, clusters, len(centers)) != clusters
            figure = replace(
                figure, groups=groups, group_names=group_names, is_misclassified=is_misclassified
            )
        if level is not None:
            level = float(validate_proportion("level", level))
            with suppress(NoCovarianceError):
                limits = self.compute_intervals(level)
                figure = replace(figure, covariance=self.covariance_, limits=limits, level=level)
        return figure.draw(ax)

    def _get_column_names(self) -> list[str]:
        default_names = [f"x{index + 1}" for index in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", default_names))

    def _validate_rows(self, X: ArrayLike) -> FloatArray:
        """New rows as float64, checked against the columns of the fit."""
        check_is_fitted(self)
        with np.errstate(over="ignore", invalid="ignore"):
            rows: FloatArray = validate_data(
                self, _prepare_data(X), reset=False, dtype=np.float64, order="C"
            )
        check_magnitude(*compute_column_ranges(rows))
        return rows


class TwoMeans(RobustKMeans):
    """`RobustKMeans` with two clusters. It has the same attributes and methods.

    Parameters
    ----------
    penalty, trim, random_state, n_init, max_iter, tol, weight_type, covariance_method, n_bootstrap
        As for `RobustKMeans`.

    Examples
    --------
    >>> import twomeans as tm
    >>> fit = tm.TwoMeans(trim=0.1).fit([[0], [1], [2], [10], [11], [12], [100]])
    >>> fit.cluster_centers_.tolist(), fit.labels_.tolist()
    ([[1.0], [11.0]], [0, 0, 0, 1, 1, 1, -1])
    """

    def __init__(
        self,
        penalty: PenaltySpec = "means",
        trim: float | Fraction = 0.0,
        random_state: RandomState = 0,
        *,
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = MAX_ITERATIONS,
        tol: float | None = None,
        weight_type: WeightType = "auto",
        covariance_method: CovarianceMethod = "auto",
        n_bootstrap: int | None = None,
    ) -> None:
        super().__init__(
            2,
            penalty,
            trim,
            random_state,
            n_init=n_init,
            max_iter=max_iter,
            tol=tol,
            weight_type=weight_type,
            covariance_method=covariance_method,
            n_bootstrap=n_bootstrap,
        )
        # scikit-learn would take the attribute for a parameter that it can set.
        del self.n_clusters

    def _get_cluster_count(self) -> int:
        return 2

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Format 1 has three parameters, no ``n_iter_``, and a bare sandwich covariance."""
        super().__setstate__(vars(TwoMeans()) | state)
        if "n_init" not in state and "cluster_centers_" in state:
            self.n_iter_ = 1
            self._uncertainty.migrate_format1(self.cluster_centers_, self._sizes)


def prepare_rows(X: ArrayLike, estimator: object = None) -> tuple[ArrayLike, FloatArray]:
    """``X`` with its column names if it has any, and as finite float64 rows to be fitted."""
    data = rows = _prepare_data(X)
    is_plain = isinstance(data, np.ndarray) and type(data) is np.ndarray and data.dtype == float
    # scikit-learn's validation takes as long as a small fit.
    with np.errstate(over="ignore", invalid="ignore"):
        if not (is_plain and _is_finite_matrix(np.asarray(data))):
            rows = check_array(
                data, dtype=np.float64, order="C", estimator=estimator, input_name="X"
            )
    if len(matrix := np.ascontiguousarray(rows, np.float64)) == 1:
        raise ValueError("X has 1 sample: fewer than two distinct points")
    return data, matrix


def _is_finite_matrix(values: Array) -> bool:
    return values.ndim == 2 and values.size > 0 and math.isfinite(values.sum())


def _prepare_data(X: ArrayLike) -> ArrayLike:
    """``X`` for scikit-learn's validation, after the checks that it lacks. Tables keep names."""
    data = X if hasattr(X, "columns") or issparse(X) else convert_to_array("X", X)
    check_numeric_data("X", data)
    return data


class _Uncertainty:
    """The uncertainty of a fit, deferred until it is read or pickled. The data are held until then.

    Users' pickles name this class and its ``_state``: the result's fields, or why there is none.
    """

    def __init__(self, estimate: Callable[[], Uncertainty]) -> None:
        self._state: Callable[[], Uncertainty] | dict[str, Any] | str = estimate

    def migrate_format1(self, centers: FloatArray, sizes: Array) -> None:
        if not isinstance(self._state, str | dict):
            self._state = {"centers": centers.copy(), "covariance": self._state, "counts": sizes}

    def _resolve_state(self) -> dict[str, Any] | str:
        if callable(state := self._state):
            try:
                state = vars(state())
            except NoCovarianceError as reason:
                state = str(reason)
            self._state = state
        return state

    def get_result(self) -> Uncertainty:
        if isinstance(state := self._resolve_state(), str):
            raise NoCovarianceError(state)
        return Uncertainty(**state)

    def __getstate__(self) -> dict[str, dict[str, Any] | str]:
        return {"_state": self._resolve_state()}
