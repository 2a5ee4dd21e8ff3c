"""What a user reads of one model and one method. Each result is computed on first use."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
lazy from mpmath import mpf

from twomeans_numeric.core.errors import (
    NotOptimalError,
    NotUniqueError,
    PrecisionError,
    UndefinedResultError,
)
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import Array, IndexArray, Number
from twomeans_numeric.estimators.kmeans import KMeansEstimator
from twomeans_numeric.models import validate_sampling
from twomeans_numeric.problems import sensitivity
from twomeans_numeric.problems.base import Problem
from twomeans_numeric.problems.pointwise import (
    PointFunction,
    PointwiseInfluence,
    validate_labels,
    validate_points,
)
from twomeans_numeric.problems.solver import Solution, Solver

# A float, or with digits an mpmath number.
type Scalar = float | mpf


def require_unique(problem: Problem, is_unique: bool, name: str) -> None:
    if not is_unique:
        raise NotUniqueError(
            f"{name} does not exist, as the optimal centres are not unique: "
            + problem.describe_tie()
        )


def require_optimal(problem: Problem, is_optimal: bool, is_unique: bool, name: str) -> None:
    if cause := problem.find_suboptimality_cause() or (
        not is_optimal and problem.describe_suboptimality()
    ):
        raise NotOptimalError(f"{name} exists only where the rule is optimal, and here {cause}")
    require_unique(problem, is_unique, name)


def require_positive(value: Number, digits: int | None, name: str) -> Number:
    if digits and not value > 0:
        raise PrecisionError(f"cannot give {name}: it underflows even in multiple precision")
    return value


def _get_kmeans(solution: Solution, name: str) -> KMeansEstimator:
    if not isinstance(solution.estimator, KMeansEstimator):
        raise UndefinedResultError(f"{name} exists only for the method 2-means")
    return solution.estimator


def _join_blocks(solution: Solution, blocks: Sequence[Array]) -> Array:
    """Return the full matrix, in the order of ``parameters``."""
    (active, *others), estimator = blocks, solution.estimator
    if isinstance(estimator, KMeansEstimator):
        shape = estimator.anchors.shape * 2
        frame, transverse = solution.problem.frame, others[0] if others else None
        matrix = frame.join_matrix(solution.precision, active.reshape(shape), transverse)
        matrix = matrix.reshape(shape[0] * frame.p, -1)
        return np.asarray((matrix + matrix.T) / 2)
    identity = np.eye(solution.measure.transverse_count, dtype=int)
    copies = np.kron(others[0], identity) if others else active[:0, :0]
    corner = np.zeros((len(active), len(copies)), active.dtype)
    return np.block([[active, corner], [corner.T, copies]])


class Results:
    """The population rule of one model and one method, and how contamination moves it.

    A result that does not exist raises a ``ValueError`` that says why, and ``hasattr`` is false.

    Attributes
    ----------
    sampling : str
        "mixture" for random group sizes, or "fixed".
    digits : int or None
        The correct digits of every number, or None for float64.
    """

    def __init__(self, problem: Problem, sampling: str) -> None:
        self._problem, self._solver = problem, Solver(problem, validate_sampling(sampling))
        self.sampling, self.digits = sampling, problem.schedule.digits
        self._point_functions: dict[tuple[str, Solution, bool], PointFunction] = {}
        # Solving at once makes a model that is refused fail here.
        self._parameters = self._evaluate("the optimum", self._read_parameters, problem.frame.sigma)

    def _evaluate(self, name: str, read: Callable[[Solution], Number], scale: Number = 0) -> Number:
        value = self._solver.evaluate_result(read, name, scale)
        if self.digits is None and not np.isfinite(value).all():
            raise PrecisionError(f"{name} is too large for float64; ask for digits")
        return value

    def _evaluate_positive(self, name: str, read: Callable[[Solution], Number]) -> Scalar:
        value = self._evaluate(name, read)
        return require_positive(value, self.digits if self._problem.group_count > 1 else None, name)

    def _read_parameters(self, solution: Solution) -> Array:
        estimator = solution.estimator
        if not isinstance(estimator, KMeansEstimator):
            count = estimator.sizes[1] * solution.measure.transverse_count
            return np.append(solution.parameters, np.full(count, solution.precision.to_number(0)))
        offsets, _ = estimator.split_parameters(solution.parameters)
        frame, anchors = self._problem.frame, solution.optimum.anchors
        # Adding zero turns -0 into 0.
        return np.asarray(frame.locate_centers(solution.precision, anchors, offsets).ravel() + 0)

    def _require_matching(self, error: type[ValueError] = UndefinedResultError) -> None:
        if self._problem.class_count != self._problem.group_count:
            raise error(
                f"k = {self._problem.class_count} is not the number of groups, "
                f"{self._problem.group_count}, so the clusters cannot be matched to the groups"
            )

    def _require_optimal(self, name: str) -> None:
        self._require_matching(NotOptimalError)
        require_optimal(self._problem, self.optimal, self.unique, name)

    def _evaluate_matrix(
        self, name: str, read: Callable[[Solution], Sequence[Array]], scale: Number
    ) -> Array:
        if (size := self._parameters.size) > self._problem.max_matrix_size:
            raise UndefinedResultError(
                f"{name} would have {size:,} rows; the limit is {self._problem.max_matrix_size:,}"
            )
        return np.asarray(self._evaluate(name, lambda s: _join_blocks(s, read(s)), scale))

    def _evaluate_points(
        self,
        name: str,
        build: Callable[[PointwiseInfluence], PointFunction],
        x: ArrayLike,
        label: ArrayLike | None,
        scale: Number,
    ) -> Array:
        array = validate_points(x, self._problem.frame.p, is_exact=self.digits is not None)
        points, shape = array.reshape(-1, array.shape[-1]), array.shape[:-1]
        is_labelled = self._solver.read_discrete(lambda solution: solution.estimator.is_labelled)
        labels = validate_labels(label, shape) if is_labelled else None

        def apply_function(solution: Solution, in_float64: bool) -> Array:
            if (key := (name, solution, in_float64)) not in self._point_functions:
                precision = FLOAT64 if in_float64 else solution.precision
                self._point_functions[key] = build(PointwiseInfluence(solution, precision))
            return self._point_functions[key](points, labels)

        def read_values(solution: Solution) -> Array:
            if self.digits is None:
                try:
                    return apply_function(solution, True)
                except PrecisionError:
                    if solution.precision is FLOAT64:
                        raise
            return apply_function(solution, False)

        values = self._evaluate(name, read_values, scale)
        return cast(Array, values.reshape(shape + values.shape[1:])[()])

    @property
    def parameters(self) -> Array:
        """The root of the estimating equations: for 2-means, the centres one after the other."""
        return np.asarray(self._parameters)

    @property
    def centers(self) -> Array:
        """The centres, (k, p), in lexicographic order. Of tied optima, one is given."""
        self._solver.read_discrete(lambda solution: _get_kmeans(solution, "centers"))
        return self.parameters.reshape(self._problem.class_count, -1)

    @property
    def unique(self) -> bool:
        """Whether no other optimum is as good."""
        return self._solver.read_discrete(lambda solution: solution.optimum.is_unique)

    @cached_property
    def optimal(self) -> bool:
        """Whether the rule is the Bayes rule, to the working precision."""
        problem = self._problem
        if problem.class_count != problem.group_count or problem.find_suboptimality_cause():
            return False
        return self._solver.confirm_equality(Solution.is_optimal)

    @cached_property
    def objective(self) -> Scalar:
        """The mean penalty of the points that are kept, equation (1); or the method's mean loss."""

        def read_objective(solution: Solution) -> Number:
            if solution.objective is None:
                raise UndefinedResultError("this method solves equations, and has no objective")
            return solution.estimator.convert_objective(solution.objective)

        return self._evaluate("the objective", read_objective)

    @cached_property
    def cutoff(self) -> Scalar:
        """Where the boundary between two classes meets the axis of a ``Mixture``."""
        if self._problem.frame.origin is not None:
            raise UndefinedResultError(
                "cutoff exists only for a Mixture whose centres lie on its axis"
            )

        def read_cutoff(solution: Solution) -> Array:
            # The second entry is the size of the first one's terms.
            facets, sigma = solution.rule.partition.facets, self._problem.frame.sigma
            size = abs(facets.distance[0]) + solution.measure.spread
            foot = facets.anchor[0, 0] + facets.offset[0, 0]
            if not (cosine := facets.normal[0, 0]):
                raise UndefinedResultError("cutoff does not exist: the rule ignores the axis")
            pair = np.array([foot / cosine**2 + 0, size])
            return np.asarray(pair * solution.precision.to_number(sigma))

        return self._evaluate("the cut-off", read_cutoff)[0]

    @cached_property
    def radius(self) -> Scalar:
        """The radius of the balls that trimming keeps; infinite without trimming."""

        def read_radius(solution: Solution) -> Number:
            estimator = _get_kmeans(solution, "radius")
            return estimator.split_parameters(solution.parameters)[1] * estimator.parameter_unit

        return self._solver.evaluate_result(read_radius, "the radius")

    @cached_property
    def matching(self) -> IndexArray:
        """The group of each cluster, as an index into the model's groups."""
        self._require_matching()
        return self._solver.read_discrete(Solution.get_matching).copy()

    @cached_property
    def error_rate(self) -> Scalar:
        """The rule's probability of misclassification, equation (5)."""
        self._require_matching()
        return self._evaluate_positive("the error rate", Solution.compute_error_rate)

    @cached_property
    def bayes_error_rate(self) -> Scalar:
        """The least error rate of any rule."""
        return self._evaluate_positive(
            "the Bayes error rate", lambda solution: solution.measure.compute_bayes_error_rate()
        )

    @cached_property
    def a_loss(self) -> Scalar:
        """The limit of n times the expected excess error rate, where the rule is optimal."""
        self._require_optimal("A-Loss")
        return self._evaluate_positive("A-Loss", Solution.compute_loss)

    @cached_property
    def matrix(self) -> Array:
        """M, the Jacobian of the equations in ``parameters``. A trimming radius is eliminated."""

        def read_blocks(solution: Solution) -> list[Array]:
            unit = solution.estimator.jacobian_unit
            return [block.reduced_jacobian * unit for block in solution.asymptotics.blocks]

        return self._evaluate_matrix("M", read_blocks, 1)

    @cached_property
    def covariance(self) -> Array:
        """The asymptotic covariance of ``parameters``: the paper's ASV and ASC."""
        require_unique(self._problem, self.unique, "the covariance")

        def read_blocks(solution: Solution) -> list[Array]:
            blocks, unit = solution.asymptotics.blocks, solution.estimator.parameter_unit
            responses = [block.response[: block.primary_count] for block in blocks]
            return [c * unit * unit for c in solution.asymptotics.compute_covariances(responses)]

        return self._evaluate_matrix("the covariance", read_blocks, self._problem.frame.sigma**2)

    @property
    def bounded_influence(self) -> bool:
        """Whether the centres' influence function is bounded, by the symbolic limits of Ω'."""
        return self._solver.read_discrete(
            lambda solution: sensitivity.has_bounded_influence(
                _get_kmeans(solution, "bounded_influence")
            )
        )

    @cached_property
    def gross_error_sensitivity(self) -> Scalar:
        """sup ‖IF(x; T1, T2)‖ / σ, which may be infinite."""
        require_unique(self._problem, self.unique, "the centres' influence function")

        def read_sensitivity(solution: Solution) -> Number:
            estimator = _get_kmeans(solution, "gross_error_sensitivity")
            return sensitivity.compute_gross_error_sensitivity(solution, estimator)

        value = self._solver.evaluate_result(read_sensitivity, "the gross-error sensitivity")
        if value == np.inf and self.bounded_influence:
            raise PrecisionError("the gross-error sensitivity is finite, but too large for float64")
        return value

    def center_influence(self, x: ArrayLike) -> Array:
        """Return the influence function of the centres.

        Parameters
        ----------
        x : array_like of shape (..., p)
            The contaminating points.

        Returns
        -------
        ndarray of shape (..., k, p)

        Examples
        --------
        >>> import twomeans as tm
        >>> tm.analyze(tm.Mixture(20, p=1)).center_influence(12).round(6).tolist()
        [[0.0], [4.0]]
        """
        self._solver.read_discrete(lambda solution: _get_kmeans(solution, "center_influence"))
        require_unique(self._problem, self.unique, "the influence function")
        build, sigma = PointwiseInfluence.build_center_influence, self._problem.frame.sigma
        return self._evaluate_points("the centres' influence", build, x, None, sigma)

    def parameter_influence(self, x: ArrayLike, label: ArrayLike | None = None) -> Array:
        """Return the influence function of ``parameters``.

        Parameters
        ----------
        x : array_like of shape (..., p)
            The contaminating points.
        label : array_like of shape (...), optional
            -1 for the first group and 1 for the second, if the method learns from labels.

        Returns
        -------
        ndarray of shape (..., parameters)

        Examples
        --------
        >>> import twomeans as tm
        >>> result = tm.analyze(tm.Mixture(3), method="logistic")
        >>> result.parameter_influence([[0, 1], [2, 0]], label=-1).shape
        (2, 3)
        """
        if isinstance(self._solver.read_discrete(lambda s: s.estimator), KMeansEstimator):
            influence = self.center_influence(x)
            return influence.reshape(*influence.shape[:-2], self._parameters.size)
        build = PointwiseInfluence.build_parameter_influence
        return self._evaluate_points("the parameters' influence", build, x, label, 1)

    def intercept_influence(self, x: ArrayLike, label: ArrayLike | None = None) -> Array:
        """Return the influence function of b in rule (2).

        Parameters
        ----------
        x : array_like of shape (..., p)
            The contaminating points.
        label : array_like of shape (...), optional
            -1 for the first group and 1 for the second, if the method learns from labels.

        Returns
        -------
        ndarray of shape (...)

        Examples
        --------
        >>> import twomeans as tm
        >>> print(tm.analyze(tm.Mixture(20, p=1)).intercept_influence(12).round(6))
        40.0
        """
        require_unique(self._problem, self.unique, "the influence function")
        build, scale = PointwiseInfluence.build_intercept_influence, self._problem.frame.sigma**2
        return self._evaluate_points("the intercept's influence", build, x, label, scale)

    def direction_influence(self, x: ArrayLike, label: ArrayLike | None = None) -> Array:
        """Return the influence function of A in rule (2).

        Parameters
        ----------
        x : array_like of shape (..., p)
            The contaminating points.
        label : array_like of shape (...), optional
            -1 for the first group and 1 for the second, if the method learns from labels.

        Returns
        -------
        ndarray of shape (..., p)

        Examples
        --------
        >>> import twomeans as tm
        >>> tm.analyze(tm.Mixture(20)).direction_influence([12, 1]).round(6).tolist()
        [-4.0, -2.0]
        """
        require_unique(self._problem, self.unique, "the influence function")
        build, sigma = PointwiseInfluence.build_direction_influence, self._problem.frame.sigma
        return self._evaluate_points("the direction's influence", build, x, label, sigma)

    def _get_error_scale(self) -> Number:
        has_scale = self._problem.schedule.zero_digits is not None
        return self._solver.read_discrete(Solution.compute_error_rate) if has_scale else 0

    def influence(self, x: ArrayLike, label: ArrayLike | None = None) -> Array:
        """Return the influence function of the error rate, which is 0 for an optimal rule.

        Parameters
        ----------
        x : array_like of shape (..., p)
            The contaminating points.
        label : array_like of shape (...), optional
            -1 for the first group and 1 for the second, if the method learns from labels.

        Returns
        -------
        ndarray of shape (...)

        Examples
        --------
        >>> import twomeans as tm
        >>> print(tm.analyze(tm.Mixture(3, pi1=0.4)).influence([1.25, -0.75]).round(6))
        -0.018964
        """
        self._require_matching()
        require_unique(self._problem, self.unique, "the influence function")
        if self._solver.confirm_equality(Solution.has_tied_matching):
            raise NotUniqueError(
                "several matchings of clusters to groups have the smallest error rate, so the "
                "error rate has a kink at this model"
            )
        is_optimal, scale = self.optimal, self._get_error_scale()
        return self._evaluate_points(
            "the influence function", lambda f: f.build_influence(is_optimal), x, label, scale
        )

    def influence2(self, x: ArrayLike, label: ArrayLike | None = None) -> Array:
        """Return the second-order influence function of an optimal rule's error rate.

        Parameters
        ----------
        x : array_like of shape (..., p)
            The contaminating points.
        label : array_like of shape (...), optional
            -1 for the first group and 1 for the second, if the method learns from labels.

        Returns
        -------
        ndarray of shape (...)

        Examples
        --------
        >>> import twomeans as tm
        >>> print(tm.analyze(tm.Mixture(3)).influence2([1.25, -0.75]).round(6))
        0.116749
        """
        self._require_optimal("IF2")
        build = PointwiseInfluence.build_influence2
        return self._evaluate_points("IF2", build, x, label, self._get_error_scale())

    def _collect_results(self, names: Iterable[str]) -> tuple[dict[str, object], dict[str, str]]:
        """Return the named results, with None for those that do not exist, and the reasons."""
        values: dict[str, object] = dict.fromkeys(names)
        reasons = {}
        for name in values:
            try:
                values[name] = getattr(self, name)
            except ValueError as reason:
                reasons[name] = str(reason)
        return values, reasons

    def __repr__(self) -> str:
        values, _ = self._collect_results(("parameters", "error_rate", "a_loss"))
        return f"{type(self).__name__}({values})"
