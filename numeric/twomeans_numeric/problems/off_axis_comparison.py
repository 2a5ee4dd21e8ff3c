"""The best pair on the axis against its strongest competitor off it, for any problem."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.precision import FLOAT64, Precision
from twomeans_numeric.core.types import Array, FloatArray, Number
from twomeans_numeric.measures.profile import get_radial_profile
from twomeans_numeric.models import TwoMeansCase
from twomeans_numeric.problems.two_groups import TwoMeansProblem
from twomeans_numeric.search.off_axis import find_best_tilted_pair
from twomeans_numeric.search.off_axis_model import build_planar_model
lazy from twomeans_numeric.core.multiprecision import convert_to_mpf, get_mpfr_precision

# Gauss nodes for each digit, in successive attempts.
NODES_PER_DIGIT = (3, 4, 6, 7, 10)


@dataclass(frozen=True)
class Comparison:
    """Each pair has a row for each centre, along the axis and across it, in the model's units."""

    on_axis: FloatArray
    tilted: FloatArray
    margin: float  # negative if the tilted pair is better, and 0 for a tie


@dataclass(frozen=True)
class Confirmation:
    """The objectives of the best pair on the axis and of a tilted pair, to ``digits`` digits."""

    problem: TwoMeansCase
    on_axis: FloatArray
    tilted: FloatArray
    on_axis_objective: Number
    tilted_objective: Number
    digits: int

    @property
    def refutes(self) -> bool:
        gain = self.on_axis_objective - self.tilted_objective
        return bool(gain * 10 ** (self.digits // 2) > abs(self.on_axis_objective))


def compute_unit_sigma(problem: TwoMeansCase) -> Fraction:
    """The σ, to two digits, at which the innermost part of a group has a typical radius of 1."""
    return Fraction(f"{math.exp(-get_radial_profile(problem.family, problem.p).peaks.min()):.2g}")


def compare_with_axis(problem: TwoMeansCase) -> Comparison:
    """Search off the axis, even in the classes of models for which an analysis does not."""
    on_axis_problem = TwoMeansProblem(problem, problem.method)
    with FLOAT64.activate():
        optimum = on_axis_problem.find_optimum(on_axis_problem.build_measure(FLOAT64))
    centers = np.array(on_axis_problem.get_float_centers(optimum))
    model = build_planar_model(problem)
    tilted = find_best_tilted_pair(model, centers.tolist())
    on_axis = np.column_stack([centers, [0, 0]])
    return Comparison(on_axis * model.sigma, tilted.centers * model.sigma, tilted.margin)


def integrate_objective(
    problem: TwoMeansCase, centers: Array, extent: float, nodes: int, precision: Precision = FLOAT64
) -> Number:
    """The untrimmed objective at any ``precision``, for p ≥ 2 and a smooth density.

    The product Gauss rule, in cylindrical coordinates, is independent of the search's rule and so
    confirms its results. ``centers`` has a row for each centre: along the axis and across it. It
    and ``extent``, the radius beyond which a group is ignored, are in units of σ.
    """
    fn, p = precision.fn, problem.p
    with precision.activate():
        penalty, family = problem.penalty.bind(precision), problem.family.bind(precision, p=p)
        sigma, mu, pi1 = map(precision.to_number, (problem.sigma, problem.half_delta, problem.pi1))
        points, weights, _ = precision.get_gauss_rule(nodes)
        first, second = precision.to_array(centers)
        gap = fn.sqrt(((second - first) ** 2).sum())
        direction = (second - first) / gap

        def build_sinh_rule(start: Number, stop: Number) -> tuple[Array, Array]:
            lower, upper = fn.arcsinh(start), fn.arcsinh(stop)
            mapped = lower + (upper - lower) * points
            return fn.sinh(mapped), fn.cosh(mapped) * (upper - lower) * weights

        limit = precision.to_number(extent)
        radii, radial_weights = build_sinh_rule(limit * 0, limit)
        cosines, angular_weights = precision.to_array([-1, 1]), precision.to_array([1, 1])
        if p > 2:
            angles, angular_weights, _ = precision.get_gauss_rule(nodes // 3)
            cosines = fn.cos(precision.pi * angles)
            angular_weights = angular_weights * fn.sin(precision.pi * angles) ** (p - 3)

        total = 0
        for group_weight, mean in ((pi1, -mu), (1 - pi1, mu)):
            relative = first - np.array([mean, mean * 0])
            position = (relative * direction).sum()
            offset = relative[0] * direction[1] - relative[1] * direction[0]
            across = (radii[:, None] - offset) ** 2 + 2 * offset * radii[:, None] * (1 - cosines)
            cut, cost, mass = min(max(position + gap / 2, -limit), limit), 0, 0
            for center, interval in ((position, (-limit, cut)), (position + gap, (cut, limit))):
                z, axial_weights = build_sinh_rule(*interval)
                density = fn.exp(family.compute_log_generator(z[:, None] ** 2 + radii**2))
                masses = density * axial_weights[:, None] * (radial_weights * radii ** (p - 2))
                distances = sigma * fn.sqrt(abs((z - center)[:, None, None] ** 2 + across))
                cost += (masses * (penalty.compute_value(distances) @ angular_weights)).sum()
                mass += masses.sum() * angular_weights.sum()
            total += group_weight * cost / mass
        return total


def confirm_objectives(
    problem: TwoMeansCase, on_axis: FloatArray, tilted: FloatArray, digits: int
) -> Confirmation:
    """Both objectives by direct quadrature, for a smooth penalty and groups with light tails."""
    precision, sigma = get_mpfr_precision(digits + 10), float(problem.sigma)
    extent = math.exp(
        get_radial_profile(problem.family, problem.p).build_mesh((digits + 5) * math.log(10))[-1]
    )

    def compute_objective(pair: FloatArray) -> Number:
        previous = math.inf
        for factor in NODES_PER_DIGIT:
            value = integrate_objective(problem, pair / sigma, extent, digits * factor, precision)
            with precision.activate():
                if abs(value - previous) * 10**digits < abs(value):
                    return convert_to_mpf(value)
            previous = value
        raise PrecisionError(
            f"the objective did not converge to digits={digits} with {digits * factor} nodes"
        )

    return Confirmation(
        problem, on_axis, tilted, compute_objective(on_axis), compute_objective(tilted), digits
    )
