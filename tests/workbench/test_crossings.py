import pickle

import mpmath
import numpy as np
import pytest

import twomeans as tm
from twomeans_numeric.core.validation import parse_fraction
from twomeans_numeric.models import METHODS, SAMPLINGS
from twomeans_numeric.problems.closed_curves import has_closed_curve
from twomeans_numeric.problems.crossings import _CrossingScanner


def assert_sign_change(crossing, digits, **options):
    lower, upper = (parse_fraction("end", end) for end in (crossing.lower, crossing.upper))
    assert 0 < upper - lower <= lower / 10**digits
    first, last = tm.arce([lower, upper], digits=digits + 8, **options)
    assert (first < 1) != (last < 1)


@pytest.mark.parametrize(
    ("versus", "root"),
    [("fisher", "3.011316344967840129460188"), ("logistic", "2.393463886599715599475375")],
)
def test_crossing_at_p_2_is_certified_to_50_digits(versus, root):
    precision = mpmath.mp.prec
    (crossing,) = crossings = tm.find_crossings(2, versus, digits=50)
    assert crossing.certified and crossings.certified and mpmath.mp.prec == precision
    assert abs(parse_fraction("lower", crossing.lower) - parse_fraction("root", root)) < 1e-24
    assert_sign_change(crossing, 50, versus=versus)
    assert pickle.loads(pickle.dumps(crossings)).certified


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("versus", [name for name in METHODS[1:] if has_closed_curve(name)])
def test_certified_crossings_are_those_of_a_dense_grid(versus, sampling):
    options = {"p": 1, "versus": versus, "sampling": sampling, "sigma": 2}
    crossings, grid = tm.find_crossings(interval=(1, 16), **options), np.linspace(1, 16, 1501)
    expected = grid[np.flatnonzero(np.diff(tm.arce(grid, **options) > 1))] + 0.005
    np.testing.assert_allclose([float(crossing) for crossing in crossings], expected, atol=0.005)
    assert crossings.certified
    for crossing in crossings:
        assert_sign_change(crossing, 15, **options)


def test_there_are_two_crossings_against_fisher_at_p_1():
    assert [round(float(crossing), 5) for crossing in tm.find_crossings(p=1)] == [1.27563, 5.13437]


def test_enclosure_stays_within_the_interval():
    assert tm.find_crossings(interval=("3.0113163449678402", 4)) == []
    (crossing,) = tm.find_crossings(interval=(3.0078125, 3.015625), digits=1)
    assert (crossing.lower, crossing.upper) == (3.0078125, 3.015625)


@pytest.mark.parametrize("digits", [6, 18])
def test_crossing_without_a_closed_form_is_not_certified(digits):
    (crossing,) = crossings = tm.find_crossings(1, interval=(0.7, 1), digits=digits, trim="0.1")
    assert not crossing.certified and not crossings.certified
    assert_sign_change(crossing, digits, p=1, trim="0.1")


def test_scan_finds_two_crossings_between_grid_points():
    class Parabola:
        def evaluate_float64(self, delta):
            return 1 + (np.asarray(delta) - 3.01) * (np.asarray(delta) - 3.02)

    assert list(_CrossingScanner(Parabola()).find_roots(1, 8)) == pytest.approx([3.01, 3.02])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interval": (3, 1)}, "interval must be increasing"),
        ({"interval": (0, 1)}, "each end of interval must be positive"),
        ({"interval": (1, np.inf)}, "each end of interval must be a finite number"),
        ({"interval": 3}, "interval must hold 2 numbers"),
        ({"digits": 0}, "digits must be an integer from 1"),
        ({"versus": "2-means"}, "versus must differ"),
        ({"versus": "nearest-centroid", "interval": (1, 500)}, "stops at delta = 500"),
        ({"family": "student(2)", "interval": (2, 3)}, "finite moment"),
    ],
)
def test_error_names_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        tm.find_crossings(**options)
