"""Certified crossings, beside a scan and ``mpmath.findroot``, which prove nothing."""

from itertools import pairwise

import mpmath
from harness import Measurement, measure_time, print_table

import twomeans as tm

DIGITS = 50


def compute_arce(versus, delta):
    """The closed form at p = 2, as a user would type it."""
    mu, density = delta / 2, mpmath.npdf(delta / 2)
    mass = mpmath.erf(mu / mpmath.sqrt(2))
    tau = 2 * density + mu * mass
    axial = mu * (1 + mu**2 - tau**2) / (1 - 2 * density * tau) ** 2
    two_means = density * (axial + 1 / (mu * mass**2))
    if versus == "fisher":
        return 2 * density * (1 + mu**2) / mu / two_means
    overlap = 2 * mpmath.quad(lambda u: mpmath.npdf(u) * mpmath.sech(mu * u), [0, 1, 4, 16])
    return 2 * mpmath.npdf(0) / (mu * overlap) / two_means


def find_roots_with_mpmath(versus):
    grid = [mpmath.mpf(2) ** (step / 6) for step in range(-24, 31)]
    signs = {delta: compute_arce(versus, delta) > 1 for delta in grid}
    with mpmath.workdps(DIGITS + 5):
        return [
            mpmath.findroot(lambda delta: compute_arce(versus, delta) - 1, ends, "anderson")
            for ends in pairwise(grid)
            if signs[ends[0]] != signs[ends[1]]
        ]


def run_benchmarks():
    for versus in ("fisher", "logistic"):
        our_time, (crossing,) = measure_time(lambda: tm.find_crossings(2, versus, digits=DIGITS), 3)
        peer_time, (root,) = measure_time(lambda: find_roots_with_mpmath(versus), 3)
        assert crossing.certified and crossing.lower <= root <= crossing.upper
        task = f"`find_crossings` against {versus}, {DIGITS} digits"
        yield Measurement(
            task, our_time, "scan and `findroot`", peer_time, remark="the peer has no proof"
        )


if __name__ == "__main__":
    print_table(run_benchmarks())
