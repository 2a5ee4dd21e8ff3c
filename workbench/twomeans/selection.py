"""The choice of the number of clusters and of the trimming level."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import Any

from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
lazy from matplotlib.figure import Figure

from twomeans.display import Table, Tabular
from twomeans.estimator import PenaltySpec, RobustKMeans, prepare_rows
from twomeans.resolve import resolve_penalty
from twomeans_numeric.core.validation import validate_integer, validate_type
from twomeans_numeric.fitting.criterion import parse_trim
from twomeans_numeric.fitting.fit import MAX_CLUSTERS, find_distinct_rows
from twomeans_numeric.fitting.inputs import RandomState, draw_integer_seed, validate_random_state
from twomeans_numeric.fitting.problem import FitProblem
from twomeans_numeric.fitting.selection import (
    Candidate,
    choose_candidate,
    compute_mixture_score,
    evaluate_candidates,
)
lazy from twomeans.plots.selection import plot_candidates

MAX_CANDIDATES, MAX_SPLITS = 500, 1000


@dataclass(frozen=True, repr=False)
class ModelSelection(Tabular):
    """The result of `select_model`.

    Attributes
    ----------
    n_clusters : int
        The largest number of clusters that the data support; 1 if they support none.
    trim : float
        The least trimming that covers the outliers.
    has_clusters : bool
        Whether ``n_clusters`` exceeds 1.
    best_estimator : RobustKMeans
        With these two values, fitted to all rows.
    candidates : tuple
        Each has ``cluster_count``, ``trim``, ``objective``, ``stability``, ``separation``,
        ``outlier_fraction`` and ``is_supported``.

    Examples
    --------
    >>> import numpy as np, twomeans as tm
    >>> noise = np.random.default_rng(0).normal(size=(200, 2))
    >>> tm.select_model(noise, n_clusters=2, trim=0).has_clusters
    False
    """

    n_clusters: int
    trim: float
    best_estimator: RobustKMeans
    candidates: tuple[Candidate, ...]

    @property
    def has_clusters(self) -> bool:
        return self.n_clusters > 1

    def _describe_choice(self) -> str:
        verdict = f"The data support {self.n_clusters if self.has_clusters else 'no'} clusters"
        if self.n_clusters == max(candidate.cluster_count for candidate in self.candidates):
            verdict += ", the most that were tried" if self.has_clusters else ": none were tried"
        return f"{verdict}; trim {self.trim:g}"

    def table(self) -> Table:
        """Tabulate the candidates.

        Returns
        -------
        Table
            A line for each number of clusters and trimming level. The title states the choice.

        Examples
        --------
        >>> import numpy as np, twomeans as tm
        >>> noise = np.random.default_rng(0).normal(size=(200, 2))
        >>> tm.select_model(noise, n_clusters=2, trim=0).table().title
        'The data support no clusters; trim 0'
        """
        header = (
            "n_clusters",
            "trim",
            "objective",
            "stability",
            "separation",
            "outliers",
            "supported",
        )
        lines = [
            (
                x.cluster_count,
                float(x.trim),
                x.objective,
                x.stability,
                x.separation if x.separation < math.inf else None,
                x.outlier_fraction,
                x.is_supported,
            )
            for x in self.candidates
        ]
        return Table(self._describe_choice(), header, lines, digits=4)

    def plot(self, figure: Figure | None = None) -> Figure:
        """Draw the objective, the stability and the separation against the number of clusters.

        Parameters
        ----------
        figure : matplotlib.figure.Figure, optional
            An empty figure; by default a new one.

        Returns
        -------
        matplotlib.figure.Figure
            With three axes.

        Examples
        --------
        >>> import numpy as np, twomeans as tm
        >>> noise = np.random.default_rng(0).normal(size=(200, 2))
        >>> len(tm.select_model(noise, n_clusters=2, trim=0).plot().axes)
        3
        """
        chosen = choose_candidate(self.candidates)
        return plot_candidates(self.candidates, chosen, self._describe_choice(), figure)


def _list_values(name: str, values: Any) -> list[object]:
    is_iterable = isinstance(values, Iterable) and not isinstance(values, str)
    items = list(islice(values, MAX_CANDIDATES + 1)) if is_iterable else [values]
    if not 0 < len(items) <= MAX_CANDIDATES:
        raise ValueError(f"{name} must have from 1 to {MAX_CANDIDATES} values")
    return items


def select_model(
    X: ArrayLike,
    n_clusters: int | Iterable[int] = range(1, 7),
    trim: float | Fraction | Iterable[float | Fraction] = (0, 0.05, 0.1),
    *,
    penalty: PenaltySpec = "means",
    n_splits: int = 10,
    random_state: RandomState = 0,
) -> ModelSelection:
    """Compare numbers of clusters and trimming levels, and say whether there are clusters at all.

    The rows are split into halves at random, and each half is fitted. A candidate is supported if
    the halves agree, and if on held-out rows the density falls between all adjacent clusters.

    Parameters
    ----------
    X : array or data frame (n, p)
        Finite numbers, used as they are: standardise the columns if their units differ.
    n_clusters : int or iterable of int, default range(1, 7)
        1 is always included. Numbers above that of the distinct rows are left out.
    trim : float or iterable of float, default (0, 0.05, 0.1)
        The trimming levels.
    penalty : str or SymPy expression, default "means"
        As for `RobustKMeans`.
    n_splits : int, default 10
        The number of random splits.
    random_state : int, Generator, RandomState or None, default 0
        Seeds the splits and the fits.

    Returns
    -------
    ModelSelection
        The choice, its fitted estimator, and a table and a plot of all candidates.

    Examples
    --------
    >>> import numpy as np, twomeans as tm
    >>> means = np.tile([[0, 0], [7, 0], [0, 7]], (50, 1))
    >>> X = np.random.default_rng(0).normal(means)
    >>> tm.select_model(X, n_clusters=range(1, 5), trim=0).n_clusters
    3
    """
    counts = {
        validate_integer("n_clusters", k, 1, MAX_CLUSTERS)
        for k in _list_values("n_clusters", n_clusters)
    }
    trims = sorted({parse_trim("trim", value) for value in _list_values("trim", trim)})
    if (total := len(counts | {1}) * len(trims)) > MAX_CANDIDATES:
        raise ValueError(
            f"n_clusters and trim give {total} candidates; the limit is {MAX_CANDIDATES}"
        )
    split_count = validate_integer("n_splits", n_splits, 1, MAX_SPLITS)
    seed = draw_integer_seed(validate_random_state(random_state))
    problem = FitProblem(prepare_rows(X)[1], resolve_penalty(penalty))
    distinct_count = len(find_distinct_rows(problem.rows, max(counts)))
    feasible = sorted({1, *(k for k in counts if k <= distinct_count)})
    candidates = evaluate_candidates(problem, feasible, trims, split_count, seed)
    chosen = choose_candidate(candidates)
    estimator = RobustKMeans(chosen.cluster_count, penalty, float(chosen.trim), seed).fit(X)
    return ModelSelection(chosen.cluster_count, float(chosen.trim), estimator, tuple(candidates))


def score_clustering(estimator: RobustKMeans | Pipeline, X: ArrayLike, y: object = None) -> float:
    """Score a fit on held-out rows, comparably across ``n_clusters``, ``trim`` and ``penalty``.

    It is a scorer for ``GridSearchCV``. Trimming raises it only if there are outliers.

    Parameters
    ----------
    estimator : RobustKMeans, or a pipeline that ends with one
        Fitted. Scores are comparable if the steps before it are the same.
    X : array or data frame (n, p)
        The held-out rows.
    y : object, optional
        Ignored.

    Returns
    -------
    float
        The mean log density under normal groups at the centres, with a common covariance, and a
        fraction ``trim`` of heavy-tailed noise.

    Examples
    --------
    >>> import numpy as np, twomeans as tm
    >>> from sklearn.model_selection import GridSearchCV
    >>> X = np.random.default_rng(0).normal(size=(200, 2)) + np.tile([[0, 0], [6, 0]], (100, 1))
    >>> grid = {"n_clusters": [1, 2, 3], "trim": [0, 0.1]}
    >>> GridSearchCV(tm.RobustKMeans(), grid, scoring=tm.score_clustering).fit(X).best_params_
    {'n_clusters': 2, 'trim': 0}
    """
    if isinstance(estimator, Pipeline):
        return score_clustering(
            estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X
        )
    fit = validate_type("estimator", estimator, RobustKMeans)
    rows = fit._validate_rows(X)
    return compute_mixture_score(rows, fit.cluster_centers_, float(parse_trim("trim", fit.trim)))
