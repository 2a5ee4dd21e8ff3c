import csv
import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import twomeans as tm

METHODS = ("2-means", "fisher", "logistic")
SAMPLINGS = ("mixture", "fixed")
# Not recognised as normal groups, and not as means: these take the general path.
DISGUISED_NORMAL = "contaminated-normal(0.5, 1)"


def has_matching_digits(actual, expected, digits):
    with mpmath.workdps(digits + 20):
        return abs(mpmath.mpf(actual) / mpmath.mpf(expected) - 1) < mpmath.mpf(10) ** -digits


def test_reference_values(shared):
    with (shared / "reference" / "a_loss_normal.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert rows
    for row in rows:
        for method in METHODS:
            arguments = row["delta"], row["p"], method
            assert has_matching_digits(tm.a_loss(*arguments, digits=40), row[method], 38)
            assert has_matching_digits(tm.a_loss(*arguments), row[method], 13)


def test_efrons_efficiencies():
    deltas = np.arange(1, 4.1, 0.5)
    expected = [0.9949, 0.9676, 0.8992, 0.7860, 0.6410, 0.4863, 0.3430]
    for p in (1, 7):
        ratio = tm.a_loss(deltas, p, "fisher") / tm.a_loss(deltas, p, "logistic")
        np.testing.assert_allclose(ratio, expected, atol=5e-5)


def test_crossings_and_fixed_sizes():
    assert tm.arce(3.01131634497) == pytest.approx(1, abs=1e-11)
    assert tm.arce(2.3934638866, versus="logistic") == pytest.approx(1, abs=1e-10)
    assert tm.a_loss(2, 1, sampling="fixed") == pytest.approx(0.38132, abs=5e-6)


@given(
    st.floats(-8, 3).map(lambda power: 10**power),
    st.sampled_from([1, 2, 3, 1000, 10**6]),
    st.sampled_from([1, 0.3, 7e9]),
    st.sampled_from(SAMPLINGS),
)
def test_float64_is_within_its_budget(ratio, p, sigma, sampling):
    calls = [(tm.a_loss, method) for method in METHODS] + [(tm.arce, m) for m in METHODS[1:]]
    for function, method in calls:
        actual, exact = (
            function(ratio * sigma, p, method, sigma=sigma, sampling=sampling, digits=digits)
            for digits in (None, 20)
        )
        if 2.3e-308 < exact < 1.7e308:
            assert has_matching_digits(actual, exact, 13 if ratio <= 20 else 12)
        else:
            assert actual == pytest.approx(float(exact), abs=1e-320)


def test_arce_survives_where_the_losses_underflow():
    assert tm.a_loss(80) == 0
    assert tm.arce([80, 1000, 1e50]) == pytest.approx(2, rel=1e-14, abs=0)
    assert tm.arce(80, family=DISGUISED_NORMAL) == pytest.approx(2, rel=1e-10)


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("p", [1, 2, 1000])
def test_quadrature_meets_the_closed_forms(p, method, sampling):
    deltas = [0.05, 1, 6, 20]
    general = tm.a_loss(deltas, p, method, family=DISGUISED_NORMAL, sampling=sampling)
    np.testing.assert_allclose(general, tm.a_loss(deltas, p, method, sampling=sampling), 1e-10)


@pytest.mark.parametrize(("method", "p"), [("2-means", 3), ("fisher", 2), ("logistic", 1)])
def test_thirty_digits_of_quadrature(method, p):
    general = tm.a_loss("2.5", p, method, family=DISGUISED_NORMAL, digits=30)
    assert has_matching_digits(general, tm.a_loss("2.5", p, method, digits=40), 30)


@pytest.mark.parametrize("p", [1, 20])
def test_a_generator_keeps_its_digits_in_the_tail(p):
    deltas = [3, 8.5, 20]
    typed, stable = (tm.a_loss(deltas, p, family=g) for g in ("1 - tanh(r)", "2/(1 + exp(2*r))"))
    np.testing.assert_allclose(typed, stable, 1e-11)
    for family in ("-expm1(-exp(-r/2))", "1 - erf(sqrt(r))"):
        assert has_matching_digits(
            tm.a_loss(20, 1, family=family), tm.a_loss(20, 1, family=family, digits=16), 10
        )


def test_a_penalty_may_have_a_removable_singularity():
    options = {"p": 1, "penalty": "x^2/(1 - exp(-x))"}
    assert has_matching_digits(tm.a_loss(3, **options), tm.a_loss(3, digits=20, **options), 12)


def test_a_formula_equals_its_built_in():
    typed = tm.a_loss(3, 3, penalty="sqrt(1 + x^2)", family="(1 + r/5)^(-4)")
    assert typed == pytest.approx(tm.a_loss(3, 3, penalty="pseudo-huber(1)", family="student(5)"))
    assert tm.a_loss(3, penalty="7*x**2 + 1", family="2*exp(-r/2)") == tm.a_loss(3)


@pytest.mark.parametrize(
    ("options", "methods"),
    [
        ({"family": "student(10)"}, METHODS),
        ({"family": "student(4)", "penalty": "medoids"}, ["2-means"]),
        ({"trim": "0.1"}, ["2-means"]),
    ],
)
def test_simulated_excess_error_tends_to_the_loss(options, methods):
    model = tm.Mixture(3, family=options.get("family", "normal"))
    fitting = {name: value for name, value in options.items() if name != "family"}
    simulated = tm.simulate(model, 600, 500, methods=methods, **fitting)
    for method in methods:
        expected = tm.a_loss(3, method=method, **options)
        assert abs(simulated[method].loss - expected) < 3.5 * simulated[method].loss_se
        assert simulated[method].loss_se < 0.07 * expected


def test_broadcasts_like_a_ufunc():
    deltas = np.linspace(0.5, 9, 300_000).reshape(3, -1)
    for method in ("2-means", "fisher"):
        values = tm.a_loss(deltas, method=method)
        assert values.shape == deltas.shape
        assert values[2, -7] == pytest.approx(
            tm.a_loss(deltas[2, -7], method=method), rel=1e-15, abs=0
        )
    assert isinstance(tm.a_loss(3), float)
    assert tm.a_loss([]).shape == tm.a_loss([], penalty="medoids").shape == (0,)
    assert tm.arce([[1], [2]], digits=20).shape == (2, 1)


def test_with_digits_text_is_exact_and_a_float_is_binary():
    typed, binary = tm.a_loss("0.1", digits=30), tm.a_loss(0.1, digits=30)
    assert typed == tm.a_loss(Fraction(1, 10), digits=30)
    assert has_matching_digits(typed, binary, 15) and not has_matching_digits(typed, binary, 20)


def test_threads_at_different_digits_leave_each_other_and_mpmath_alone():
    jobs = [(digits, penalty) for digits in (18, 25, 33) for penalty in ("means", "medoids")] * 2

    def compute_loss(digits, penalty):
        return tm.a_loss(2, 1, penalty=penalty, digits=digits)

    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(compute_loss, *zip(*jobs, strict=True)))
    assert mpmath.mp.dps == 15
    assert threaded == [compute_loss(*arguments) for arguments in jobs]
    assert type(threaded[0]) is mpmath.mpf
    assert pickle.loads(pickle.dumps(threaded)) == threaded


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delta": 0}, "delta must be positive"),
        ({"delta": [1, -2]}, "delta must be positive"),
        ({"delta": [1, np.nan]}, "delta must be finite"),
        ({"delta": 1e60}, "delta / sigma must lie between"),
        ({"delta": "three"}, "delta must be a finite number"),
        ({"p": 2.5}, "p must be an integer"),
        ({"p": 10**7}, "p must be an integer"),
        ({"sigma": 0}, "sigma must be positive"),
        ({"method": "lda"}, "method must be one of"),
        ({"sampling": "stratified"}, "sampling must be one of"),
        ({"trim": 1}, "trim must"),
        ({"digits": 0}, "digits must be"),
        ({"digits": 500, "penalty": "medoids"}, "digits must be at most 100"),
        ({"penalty": "huber"}, r"must be written huber\(k\)"),
        ({"family": "student(2)"}, "moment of order 2"),
        ({"family": "student(3.5)", "penalty": "power(3)"}, "moment of order 4"),
        ({"family": "student(4)", "method": "fisher"}, "moment of order 4"),
        ({"family": "student(2)", "method": "logistic"}, "moment of order 2"),
        ({"penalty": "power(0.5)", "p": 1}, "not integrable at a centre"),
        ({"penalty": "exp(x^3/1000)"}, "objective .* is infinite"),
        ({"penalty": "exp(x^2/3)", "sigma": 2}, "objective .* is infinite"),
        ({"penalty": "exp(x^2/3)", "p": 1}, "variance .* is infinite"),
        ({"family": "student(2.000000001)", "p": 1}, "converges too slowly"),
        ({"family": "1/(1 + r)"}, "cannot be normalised"),
        ({"family": "1/(1 + r)", "method": "fisher"}, "cannot be normalised"),
        (
            {"delta": [3, 2], "p": 1, "family": "contaminated-normal(0.1, 10)"},
            "delta = 2.*asymmetric",
        ),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        tm.a_loss(**{"delta": 3} | options)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (tm.a_loss, {"p": 3, "penalty": "medoids", "family": "student(4)"}),
        # The trimming balls part, and Huber's sphere leaves the boundary, within the range.
        (tm.a_loss, {"p": 1, "trim": 0.1, "penalty": "huber(1)", "sigma": 1.1}),
        (tm.arce, {"p": 2, "trim": 0.2, "versus": "logistic"}),
        (tm.a_loss, {"method": "logistic", "family": "student(6)", "sampling": "fixed"}),
    ],
)
def test_a_long_curve_equals_its_single_values(function, options):
    deltas = np.random.default_rng(0).uniform(1.5, 5, 70)
    single = [function(delta, **options) for delta in deltas[:6]]
    np.testing.assert_allclose(function(deltas, **options)[:6], single, 1e-10)


def test_a_slowly_converging_interpolant_is_not_accepted_early():
    deltas = np.linspace(0.6, 9, 100)
    single = [tm.a_loss(delta, trim=0.1) for delta in deltas[1:44:7]]
    np.testing.assert_allclose(tm.a_loss(deltas, trim=0.1)[1:44:7], single, 5e-11)


def test_a_long_curve_is_refused_where_a_single_value_is():
    family = "contaminated-normal(0.1, 10)"
    with pytest.raises(tm.NotOptimalError, match=r"at delta = 2\.0: "):
        tm.a_loss([2, *np.linspace(3, 6, 40)], 1, family=family)


def test_a_steep_logistic_rule_keeps_the_peak_of_its_integrands():
    # From a scalar root search on the log ratio of the two sides of the equation.
    loss = tm.a_loss(6, 3, "logistic", family="power-exponential(3)")
    assert loss == pytest.approx(0.4776522407912321, rel=1e-11)
    nearer = {"p": 1, "method": "logistic", "family": "power-exponential(3)"}
    assert has_matching_digits(tm.a_loss(6, **nearer), tm.a_loss(6, **nearer, digits=16), 10)


@pytest.mark.parametrize(
    "options",
    [
        {"delta": 2, "p": 3000, "penalty": "medoids"},
        {
            "delta": 1e-5,
            "p": 1,
            "method": "logistic",
            "sampling": "fixed",
            "family": "1 - erf(sqrt(r))",
        },
    ],
)
def test_what_float64_cannot_give_has_its_accuracy_nevertheless(options):
    exact = tm.a_loss(**options, digits=16)
    assert has_matching_digits(tm.a_loss(**options), exact, 10)
