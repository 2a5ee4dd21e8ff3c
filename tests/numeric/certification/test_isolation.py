from fractions import Fraction

import flint
import mpmath
import pytest
from flint import arb
from hypothesis import given, settings
from hypothesis import strategies as st

from twomeans_numeric.certification.arce import bound_overlap_tail, enclose_overlap
from twomeans_numeric.certification.balls import convert_to_ball, get_bounds, use_bits
from twomeans_numeric.certification.isolation import Box, IsolationError, isolate_roots, refine_root


@settings(max_examples=20)
@given(st.sets(st.integers(1, 40), max_size=4), st.sampled_from([1, 10**9]))
def test_every_root_of_a_polynomial_gets_its_own_box(numerators, inverse_spacing):
    roots = [Fraction(1, 3) + Fraction(n, 64 * inverse_spacing) for n in sorted(numerators)]

    def expand_polynomial(x):
        product = x.exp()
        for root in roots:
            product *= x - convert_to_ball(root)
        return product

    boxes = isolate_roots(expand_polynomial, Box(Fraction(0), Fraction(1)))
    for root, box in zip(roots, boxes, strict=True):
        low, high = refine_root(expand_polynomial, box, lambda b: b.high - b.low < 1e-40, 150)
        assert box.low <= low <= root <= high <= box.high


def test_double_root_is_not_reported_as_proved():
    with pytest.raises(IsolationError):
        isolate_roots(lambda x: (3 * x - 1) * (3 * x - 1), Box(Fraction(0), Fraction(1)))


def test_global_precision_is_restored_after_an_error():
    before = flint.ctx.prec, flint.ctx.cap
    with pytest.raises(KeyError), use_bits(333, 7):
        raise KeyError
    assert (flint.ctx.prec, flint.ctx.cap) == before


def integrate_coefficient(mu, order, start=0, transform=lambda value: value):
    """Twice the integral over u > start of a Taylor coefficient in μ of φ(u) sech(μu)."""

    def compute_integrand(u):
        sech, tanh = mpmath.fp.sech(mu * u), mpmath.fp.tanh(mu * u)
        factor = [1, -u * tanh, u * u * (tanh**2 - sech**2) / 2][order]
        return transform(mpmath.fp.npdf(u) * sech * factor)

    return 2 * mpmath.fp.quad(compute_integrand, [start + step / (1 + mu) for step in range(40)])


@pytest.mark.parametrize("mu", [0.1, 1.25, 12])
def test_overlap_series_encloses_an_independent_quadrature(mu):
    with use_bits(30, 4):
        narrow, wide = enclose_overlap(arb(mu), 3), enclose_overlap(arb(mu, 0.0625), 3)
    for order in range(3):
        low, high = get_bounds(narrow[order])
        assert low <= integrate_coefficient(mu, order) <= high < low + 1e-6
        low, high = get_bounds(wide[order])
        assert all(low <= integrate_coefficient(mu + d, order) <= high for d in (-0.0625, 0.0625))
        for start in (0, 2):
            tail = integrate_coefficient(mu, order, start, abs)
            assert bound_overlap_tail(arb(mu), arb(start), order) > tail
