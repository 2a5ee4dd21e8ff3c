"""The closed forms, beside ``sympy.lambdify`` of the same formulas and a loop of ``quad``."""

import math

import numpy as np
import sympy as sp
from harness import Measurement, measure_time, print_table
from scipy.integrate import quad

import twomeans as tm
from twomeans_derive.notation import delta, p, sigma


def compare_calls(task, ours, peer_name, peer, target, repeats=9):
    (our_time, actual), (peer_time, expected) = (
        measure_time(ours, repeats),
        measure_time(peer, repeats),
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-14)
    return Measurement(task, our_time, peer_name, peer_time, target)


def lambdify_influence2(result):
    """IF2 as SymPy would hand it over: a quadratic in each cluster, its constants filled in."""
    u, y = sp.symbols("u y", real=True)
    center = result.centers[1, 0]
    axial, across = result.influence2([[center + 1, 0], [center, 1]])
    pieces = sp.Piecewise((axial * (u + center) ** 2, u < 0), (axial * (u - center) ** 2, True))
    return sp.lambdify((u, y), pieces + across * y**2, cse=True)


def compute_logistic_loss(distance, dimension):
    half = distance / 2

    def evaluate_integrand(u):
        return math.exp(-u * u / 2) / math.cosh(half * u)

    return dimension / (4 * half * quad(evaluate_integrand, 0, 9, epsabs=0, epsrel=1e-13)[0])


def run_benchmarks():
    rng = np.random.default_rng(1)
    formulas = {
        tm.a_loss: tm.derivation("closed-form").expr.subs(sigma, 1),
        tm.arce: tm.derivation("arce").expr,
    }
    for function, formula in formulas.items():
        peer = sp.lambdify((delta, p), formula, ["scipy", "numpy"], cse=True)
        for size, target in ((10**6, 2), (10**7, 2)):
            deltas = rng.uniform(0.1, 12, size)
            yield compare_calls(
                f"`{function.__name__}`, {size:,} values of Δ",
                lambda: function(deltas, 3),
                "`lambdify`",
                lambda: peer(deltas, 3),
                target,
                repeats=9 if size < 10**7 else 2,
            )
    result = tm.analyze(tm.Mixture(2.7))
    x, peer = rng.normal(0, 3, (10**6, 2)), lambdify_influence2(result)
    yield compare_calls(
        "`influence2`, 1,000,000 points",
        lambda: result.influence2(x),
        "`lambdify`",
        lambda: peer(*x.T),
        2,
    )
    deltas = np.linspace(0.2, 12, 1000)
    yield compare_calls(
        "logistic A-Loss, 1,000 values of Δ",
        lambda: tm.a_loss(deltas, 3, "logistic"),
        "loop of `quad`",
        lambda: [compute_logistic_loss(value, 3) for value in deltas.tolist()],
        30,
    )


if __name__ == "__main__":
    print_table(run_benchmarks())
