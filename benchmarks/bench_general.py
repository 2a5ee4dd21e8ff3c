"""2-medoids under student(4) at p = 3, beside what a skilled user would write.

The peers take polar coordinates about the centre, which removes the singularity there, and start
each root from the last one. They do not look for a better optimum elsewhere.
"""

import math
import warnings

import mpmath
import numpy as np
from harness import Measurement, measure_time, print_table
from scipy import integrate, optimize

import twomeans as tm

OPTIONS = {"p": 3, "family": "student(4)", "penalty": "medoids"}
# The loosest at which SciPy's loss is right to 1e-10.
TOLERANCE = {"epsabs": 1e-8, "epsrel": 1e-8}


def compute_peer_loss(delta, start, library, integrate_cell, integrate_ray, find_root):
    """Return A-Loss and the centre's offset from its group.

    ``integrate_cell(f, t)`` integrates f(distance, cosine) over the cluster of the centre t.
    """
    mu, pi, hypot = delta / 2, library.pi, library.hypot
    constant = library.gamma(3.5) / (4 * pi) ** 1.5

    def compute_density(square):
        return constant / (1 + square / 4) ** 3.5

    def integrate_cluster(function, t):
        def compute_integrand(d, c):
            own = compute_density(d * d + (t - mu) * (2 * d * c + t - mu))
            other = compute_density(d * d + (t + mu) * (2 * d * c + t + mu))
            return pi * d * d * function(d, c) * (own + other)

        return integrate_cell(compute_integrand, t)

    def integrate_plane(function):
        return integrate_ray(lambda y: 2 * pi * y * function(y) * compute_density(mu * mu + y * y))

    t = find_root(lambda t: integrate_cluster(lambda d, c: c, t), mu + start)
    axial = integrate_cluster(lambda d, c: (1 - c * c) / d, t)
    axial -= t * integrate_plane(lambda y: 1 / hypot(t, y))
    transverse = integrate_cluster(lambda d, c: (1 + c * c) / (2 * d), t)
    transverse -= integrate_plane(lambda y: y * y / 2 / hypot(t, y)) / t
    variance = integrate_cluster(lambda d, c: c * c, t)
    cut = integrate_plane(lambda y: 7 * mu / (4 + mu * mu + y * y)) * variance / (2 * axial**2)
    tilt = integrate_plane(lambda y: 7 * mu / (4 + mu * mu + y * y) * y * y / 2)
    return (cut + tilt * (0.5 - variance) / (2 * (t * transverse) ** 2)) / 2, t - mu


def compute_scipy_curve(deltas):
    def integrate_cell(function, t):
        def get_limit(c):
            return t / -c if c < 0 else math.inf

        halves = (integrate.dblquad(function, a, a + 1, 0, get_limit, **TOLERANCE) for a in (-1, 0))
        return sum(value for value, _ in halves)

    losses, offset = [], 0.5
    for delta in deltas.tolist():
        loss, offset = compute_peer_loss(
            delta,
            offset,
            math,
            integrate_cell,
            lambda function: integrate.quad(function, 0, math.inf, **TOLERANCE)[0],
            lambda function, start: optimize.newton(function, start, tol=1e-8),
        )
        losses.append(loss)
    return losses


def compute_mpmath_loss(delta):
    def integrate_cell(function, t):
        # The distance to the boundary is t / -c, so v = d / (1 + d) ends at t / (t - c).
        def compute_mapped(s, c):
            end = t / (t - c) if c < 0 else 1
            v = s * end
            return function(v / (1 - v), c) * end / (1 - v) ** 2

        return mpmath.quad(compute_mapped, [0, 1], [-1, 0, 1], method="gauss-legendre")

    with mpmath.workdps(30):
        return compute_peer_loss(
            mpmath.mpf(delta),
            mpmath.mpf("0.06"),
            mpmath,
            integrate_cell,
            lambda function: mpmath.quad(function, [0, mpmath.inf]),
            mpmath.findroot,
        )[0]


def run_benchmarks():
    warnings.simplefilter("ignore", integrate.IntegrationWarning)
    deltas = np.linspace(0.6, 9, 100)
    ours, actual = measure_time(lambda: tm.a_loss(deltas, **OPTIONS), 3)
    peer, expected = measure_time(lambda: compute_scipy_curve(deltas), 1)
    np.testing.assert_allclose(actual, expected, rtol=1e-9)
    yield Measurement(
        "medoids curve, 100 values of Δ", ours, "polar `dblquad`, warm starts", peer, 20
    )
    ours, actual = measure_time(lambda: tm.a_loss("3.7", digits=30, **OPTIONS), 1)
    peer, expected = measure_time(lambda: compute_mpmath_loss("3.7"), 1)
    remark = f"they agree to {float(abs(actual - expected) / actual):.0e}"
    yield Measurement("one medoids A-Loss, 30 digits", ours, "polar `mpmath.quad`", peer, 2, remark)


if __name__ == "__main__":
    print_table(run_benchmarks())
