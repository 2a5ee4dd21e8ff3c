"""The Newton driver, and the linear algebra and interpolation beside it, on known problems."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from twomeans_numeric.core.interpolation import interpolate_adaptively
from twomeans_numeric.core.linalg import eliminate_trailing, factor_semidefinite, solve_linear
from twomeans_numeric.core.multiprecision import get_mpfr_precision
from twomeans_numeric.core.newton import Iterate, NewtonOptions, Status, StepControl, run_newton
from twomeans_numeric.core.precision import FLOAT64

PRECISIONS = [FLOAT64, get_mpfr_precision(40)]


def solve_system(precision, compute, start, **options):
    def evaluate(x, _):
        residual, jacobian, objective = compute(*x)
        control = StepControl(x * 0 + 1, x * 0 + 10)
        arrays = precision.to_array(residual), precision.to_array(jacobian)
        return Iterate(x, *arrays, objective, len(x), None, lambda: control)

    return run_newton(precision, evaluate, precision.to_array(start), NewtonOptions(**options))


@pytest.mark.parametrize("precision", PRECISIONS, ids=["float64", "mpfr"])
def test_a_saddle_is_left_for_a_minimum(precision):
    def compute(x, y):
        return (
            [-4 * x * (x * x - 2), -2 * y],
            [[8 - 12 * x * x, 0], [0, -2]],
            (x * x - 2) ** 2 + y * y,
        )

    with precision.activate():
        result = solve_system(precision, compute, [0, 1])
        assert result.status is Status.CONVERGED
        assert abs(result.parameters[0] ** 2 - 2) < 100 * precision.eps


def test_backtracking_converges_where_full_steps_diverge():
    result = solve_system(
        FLOAT64, lambda x: ([np.arctan(x - 1)], [[1 / (1 + (x - 1) ** 2)]], None), [4]
    )
    assert result.parameters == pytest.approx([1], rel=1e-14, abs=0)


def test_an_equation_without_a_root_reports_max_iterations():
    result = solve_system(
        FLOAT64, lambda x: ([np.exp(x)], [[np.exp(x)]], None), [0], max_iterations=9
    )
    assert result.status is Status.MAX_ITERATIONS


@given(st.integers(0, 10**6), st.sampled_from(PRECISIONS))
def test_linear_algebra_meets_its_definitions(seed, precision):
    rng = np.random.default_rng(seed)
    matrix, factor = rng.normal(size=(4, 4)), rng.normal(size=(2, 4))
    with precision.activate():
        exact, identity = precision.to_array(matrix), precision.to_array(np.eye(4))
        inverse = solve_linear(exact, identity)
        assert abs(exact @ inverse - identity).max() < 1e5 * precision.eps
        assert abs(eliminate_trailing(exact, 3) @ inverse[:3, :3] - identity[:3, :3]).max() < 1e-9
        product = precision.to_array(factor).T @ precision.to_array(factor)
        rows = factor_semidefinite(precision, product)
        assert abs(rows.T @ rows - product).max() < 1e4 * precision.eps


def test_interpolation_is_accurate_or_gives_up():
    points = np.linspace(0.1, 2, 200)
    smooth = interpolate_adaptively(lambda x, _: np.array([np.log(1 + x)]), points, 40)
    np.testing.assert_allclose(smooth, np.log(1 + points), atol=1e-11)
    assert interpolate_adaptively(lambda x, _: np.array([abs(x - 1) ** 2.5]), points, 40) is None
