"""Further linear rules: the Gaussian mixture, and any estimating equations on a line."""

from collections.abc import Callable, Sequence

import numpy as np

from twomeans_numeric.reference.arithmetic import (
    Arithmetic,
    Array,
    Number,
    bisect_predicate,
    compute_norm,
    exp,
)
from twomeans_numeric.reference.labelled import Fisher, LinearRuleProblem
from twomeans_numeric.reference.mixture import Mixture


class GaussianMixture(Fisher):
    """The fixed point of EM: Fisher's equations, with posterior probabilities for the labels.

    A spherical covariance averages the variances of all coordinates, so it needs p ≤ 2.
    """

    def __init__(self, arithmetic: Arithmetic, model: Mixture, *, is_spherical: bool) -> None:
        if is_spherical and model.p > 2:
            raise ValueError(f"the reference of a spherical mixture needs p ≤ 2; got {model.p}")
        super().__init__(arithmetic, model)
        self.degree, self.is_spherical = 2, is_spherical
        self.cutoff = self.groups.family.find_power_cutoff(4)

    def build_nodes(self, parameters: Array, group: int, degree: int) -> tuple[Array, Array]:
        groups, (direction, _) = self.groups, self.build_rule(parameters)
        unit = direction / compute_norm(direction)
        return groups.build_projection_rule(group, unit, degree, [groups.delta / 2], self.cutoff)

    def compute_scores(self, parameters: Array, points: Array, group: int) -> Array:
        direction, intercept = self.build_rule(parameters)
        log_odds = direction @ points + intercept
        first, second = (Fisher.compute_scores(self, parameters, points, j) for j in (0, 1))
        return np.asarray(first / (1 + exp(-log_odds)) + second / (1 + exp(log_odds)))

    def build_rule(self, parameters: Array) -> tuple[Array, Number]:
        if self.is_spherical and self.groups.axes == 2:
            variance = (parameters[-3] + parameters[-1]) / 2
            parameters = np.append(parameters[:-3], [variance, variance * 0, variance])
        return super().build_rule(parameters)


class UnivariateEquations(LinearRuleProblem):
    """Any scores at p = 1. They are smooth except where one of ``switches`` changes its sign.

    ``scores`` and ``switches`` take the parameters, an array of points and the label.
    """

    def __init__(
        self,
        arithmetic: Arithmetic,
        model: Mixture,
        scores: Callable[[Array, Array, int], Array],
        switches: Sequence[Callable[[Array, Array, int], Array]],
        rule: Callable[[Array], tuple[Array, Number]],
        start: Sequence[Number],
    ) -> None:
        super().__init__(arithmetic, model)
        self.scores, self.switches, self.rule = scores, switches, rule
        self.initial_parameters = arithmetic(start)
        self.parameter_scales = self.initial_parameters * 0 + max(abs(self.initial_parameters))
        self.multiplicities = [1] * len(start)
        self.cutoff = self.groups.family.find_power_cutoff(self._estimate_growth())
        steps = arithmetic(range(-400, 401)) / 100
        self._offsets = steps * (1 + steps**4 / 16) * self.groups.unit

    def _estimate_growth(self) -> int:
        """The power with which the squared scores grow."""
        arithmetic, unit = self.groups.arithmetic, self.groups.unit
        near, far = (
            abs(self.compute_scores(self.initial_parameters, arithmetic([[-r, r]]) * unit, 0)).max()
            for r in (10**3, 10**4)
        )
        return 2 * max(0, round(np.log10(float(far / near)))) if near and far else 0

    def build_nodes(self, parameters: Array, group: int, degree: int) -> tuple[Array, Array]:
        groups, label, breaks = self.groups, 2 * group - 1, list[Number]()
        grid = self._offsets + groups.means[group, 0]
        for switch in self.switches:
            is_negative = switch(parameters, grid, label) < 0
            (changes,) = np.nonzero(is_negative[1:] != is_negative[:-1])

            def is_unchanged(
                x: Array, switch: Number = switch, before: Array = is_negative[changes]
            ) -> Array:
                return np.asarray((switch(parameters, x, label) < 0) == before)

            if len(changes):
                ends, digits = (grid[changes], grid[changes + 1]), groups.arithmetic.working_digits
                breaks += list(bisect_predicate(is_unchanged, *ends, digits))
        offsets = [point - groups.means[group, 0] for point in dict.fromkeys(breaks)]
        return groups.build_projection_rule(group, groups.arithmetic([1]), 1, offsets, self.cutoff)

    def compute_scores(self, parameters: Array, points: Array, group: int) -> Array:
        return self.scores(parameters, points[0], 2 * group - 1)

    def build_rule(self, parameters: Array) -> tuple[Array, Number]:
        return self.rule(parameters)
