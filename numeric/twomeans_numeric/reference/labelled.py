"""Rules whose scores may depend on a point's group. Each is only its estimating equations."""

from collections.abc import Sequence

import numpy as np

from twomeans_numeric.reference.arithmetic import (
    Arithmetic,
    Array,
    ArrayFunction,
    Number,
    compute_norm,
    exp,
    invert_matrix,
    log,
)
from twomeans_numeric.reference.contamination import Problem, Results
from twomeans_numeric.reference.mixture import Mixture, MixtureMeasure


class LinearRuleProblem(Problem):
    """Estimating equations under a two-group mixture, and the linear rule of their root.

    A subclass defines the scores and the rule. Its scores are polynomials in x of ``degree`` at
    most 2, whose coefficients may be any piecewise smooth function of one projection of x.
    """

    degree = 1

    def __init__(self, arithmetic: Arithmetic, model: Mixture) -> None:
        self.groups = MixtureMeasure(model, arithmetic)
        self.weights = self.groups.weights

    def compute_scores(self, parameters: Array, points: Array, group: int) -> Array:
        """The scores, as columns, of ``points`` (columns) from ``group``."""
        raise NotImplementedError

    def build_rule(self, parameters: Array) -> tuple[Array, Number]:
        """Direction and intercept: the first group is where direction·x + intercept > 0."""
        raise NotImplementedError

    def build_nodes(self, parameters: Array, group: int, degree: int) -> tuple[Array, Array]:
        """Points and masses for a group. By default they integrate polynomials only."""
        return self.groups.build_polynomial_rule(group, degree)

    def compute_score(self, parameters: Array, x: Array) -> Number:
        """``x`` is a label, -1 or 1, followed by the coordinates."""
        return self.compute_scores(parameters, x[1:, None], int(x[0] > 0))[:, 0]

    def compute_mean_score(self, parameters: Array, group: int) -> Number:
        points, masses = self.build_nodes(parameters, group, self.degree)
        return self.compute_scores(parameters, points, group) @ masses

    def compute_second_moment(self, parameters: Array, group: int) -> Number:
        points, masses = self.build_nodes(parameters, group, 2 * self.degree)
        scores = self.compute_scores(parameters, points, group)
        return (scores * masses) @ scores.T

    def compute_results(self, parameters: Array) -> Results:
        return {"error_rate": self.groups.compute_error_rate(*self.build_rule(parameters))}


class NearestCentroid(LinearRuleProblem):
    """The parameters are both group means, and the boundary is their perpendicular bisector."""

    def __init__(self, arithmetic: Arithmetic, model: Mixture) -> None:
        super().__init__(arithmetic, model)
        self.initial_parameters = self.groups.means.ravel()
        self.parameter_scales = self.initial_parameters * 0 + self.groups.unit
        self.multiplicities = self.groups.multiplicities * 2

    def compute_scores(self, parameters: Array, points: Array, group: int) -> Array:
        offsets = points - parameters.reshape(2, -1)[group][:, None]
        return np.vstack([offsets * int(group == j) for j in (0, 1)])

    def build_rule(self, parameters: Array) -> tuple[Array, Number]:
        first, second = parameters.reshape(2, -1)
        return first - second, (second @ second - first @ first) / 2


class Fisher(LinearRuleProblem):
    """The parameters are π₁, both means and the pooled covariance.

    Under fixed group sizes π₁'s score has no variance, so the priors are known.
    """

    def __init__(self, arithmetic: Arithmetic, model: Mixture) -> None:
        super().__init__(arithmetic, model)
        groups, p = self.groups, model.p
        # At p = 1 the variance's own variance does not affect the rule, and need not exist.
        self.degree = min(p, 2)
        variance = groups.family.compute_moment(2) / p * groups.sigma**2
        self.upper_indices = np.triu_indices(groups.axes)
        scatter = (np.eye(groups.axes, dtype=int) * variance)[self.upper_indices]
        self.initial_parameters = np.concatenate([self.weights[:1], groups.means.ravel(), scatter])
        self.parameter_scales = np.array(
            [1, *[groups.unit] * groups.means.size, *[variance] * len(scatter)]
        )
        self.multiplicities = [1, *groups.multiplicities * 2, *[1, p - 1, p - 1][: len(scatter)]]

    def _split_parameters(self, parameters: Array) -> tuple[Number, Array, Array]:
        end = 1 + self.groups.means.size
        return parameters[0], parameters[1:end].reshape(2, -1), parameters[end:]

    def compute_scores(self, parameters: Array, points: Array, group: int) -> Array:
        prior, means, scatter = self._split_parameters(parameters)
        offsets = points - means[group][:, None]
        rows, columns = self.upper_indices
        scores = [
            offsets[0] * 0 + (int(group == 0) - prior),
            *(offsets * int(group == j) for j in (0, 1)),
            offsets[rows] * offsets[columns] - scatter[:, None],
        ]
        return np.vstack(scores)

    def build_rule(self, parameters: Array) -> tuple[Array, Number]:
        prior, means, scatter = self._split_parameters(parameters)
        pooled = scatter[np.add.outer(*[range(self.groups.axes)] * 2)]
        direction = invert_matrix(pooled) @ (means[0] - means[1])
        return direction, log(prior / (1 - prior)) - direction @ (means[0] + means[1]) / 2


class MarginLoss(LinearRuleProblem):
    """The minimiser of E L(m), where m = ±(intercept + slopes·x), with + in the first group.

    ``loss_derivative`` is L' on arrays of margins, and ``kinks`` are the margins where it is not
    smooth. The parameters are the intercept and the slopes.
    """

    def __init__(
        self,
        arithmetic: Arithmetic,
        model: Mixture,
        loss_derivative: ArrayFunction,
        kinks: Sequence[Number] = (),
    ) -> None:
        super().__init__(arithmetic, model)
        groups = self.groups
        self.loss_derivative, self.kinks = loss_derivative, arithmetic(kinks)
        self.multiplicities = [1, *groups.multiplicities]
        self.separation = separation = groups.delta / groups.unit
        slope, zero = self.get_initial_slope() / groups.unit, arithmetic(0)
        self.initial_parameters = np.array([zero, -slope, zero][: 1 + groups.axes])
        self.parameter_scales = np.array([1, *[1 / groups.unit] * groups.axes]) * min(4, separation)
        self.cutoff = groups.family.find_cutoff(
            lambda r: r**groups.axes * (1 + loss_derivative(-r * slope * groups.sigma) ** 2)
        )

    def get_initial_slope(self) -> Number:
        """In units of a group's scale."""
        return min(self.separation / 2, 1)

    def build_nodes(self, parameters: Array, group: int, degree: int) -> tuple[Array, Array]:
        groups, slopes = self.groups, parameters[1:]
        length = compute_norm(slopes)
        kinks = self.kinks * (1 - 2 * group) - parameters[0] - slopes @ groups.means[group]
        breaks = [groups.delta / 2, *kinks / length]
        return groups.build_projection_rule(group, slopes / length, degree, breaks, self.cutoff)

    def compute_scores(self, parameters: Array, points: Array, group: int) -> Array:
        sign = 1 - 2 * group
        weights = self.loss_derivative((parameters[1:] @ points + parameters[0]) * sign) * -sign
        return np.vstack([weights, points * weights])

    def build_rule(self, parameters: Array) -> tuple[Array, Number]:
        return parameters[1:], parameters[0]


class Logistic(MarginLoss):
    """Maximum likelihood for the first group's log-odds: L(m) = log(1 + exp(−m))."""

    def __init__(self, arithmetic: Arithmetic, model: Mixture) -> None:
        super().__init__(arithmetic, model, lambda margin: -1 / (1 + exp(margin)))

    def get_initial_slope(self) -> Number:
        # Newton's method converges to the slope monotonically from below.
        separation = self.separation
        return separation if self.groups.family.is_normal else min(separation, 1 / separation) / 4
