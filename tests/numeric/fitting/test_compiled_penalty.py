"""Penalties as compiled callbacks, against the generated NumPy code."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import erfc

import twomeans as tm
from twomeans.resolve import resolve_penalty
from twomeans_numeric.fitting.compiled_penalty import compile_penalty

POWERS = ["medoids", "power(0.5)", "power(2.5)", "power(3)", "power(3.3)"]


@pytest.mark.parametrize("name", [*POWERS, "huber(1.5)", "pseudo-huber(2)", "log-cosh"])
def test_callback_matches_generated_code(name, call_penalty):
    penalty, distances = resolve_penalty(name), np.geomspace(1e-3, 50, 9)
    code = penalty.bind()
    functions = code.compute_value, code.compute_slope, code.compute_curvature
    callback, parameters = compile_penalty(penalty)
    expected = [function(distances) for function in functions]
    np.testing.assert_allclose(call_penalty(callback, distances, parameters), expected, rtol=1e-13)


@pytest.mark.parametrize("name", ["huber", "pseudo-huber", "power"])
def test_new_constant_reuses_callback(name):
    first, second = (compile_penalty(resolve_penalty(f"{name}({k})")) for k in (1.25, 2.5))
    assert first[0] is second[0]
    assert (first[1].tolist(), second[1].tolist()) == ([1.25], [2.5])


def test_formula_with_complementary_error_function_is_fitted():
    cluster = np.array([0, 0.3, 0.4, 1.1, 1.3])

    def sum_penalty(center):
        distances = abs(cluster - center)
        return np.sum(distances + distances * erfc(distances))

    candidates = [*cluster, minimize_scalar(sum_penalty, bounds=(0, 1.3)).x]
    fit = tm.TwoMeans("x + x*(1 - erf(x))").fit(np.append(cluster, cluster + 50)[:, None])
    assert fit.objective_ == pytest.approx(2 * min(map(sum_penalty, candidates)))
