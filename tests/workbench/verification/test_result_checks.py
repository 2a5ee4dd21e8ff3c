"""The solver against finite contamination, beyond the cases that ``twomeans verify`` runs."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import twomeans as tm
from twomeans.verification.case import Case
from twomeans.verification.outcome import run_check
from twomeans.verification.result_checks import (
    build_analysis_check,
    build_clusters_check,
    build_curve_check,
)


def assert_check_passes(check, digits=8):
    """An unavailable result is a miss, so every attribute has been compared."""
    outcome = run_check(check, {})
    assert outcome.misses == ()
    assert outcome.derivation.worst <= 10.0**-digits


def make_float64_case(*arguments, **options):
    return Case(*arguments, **options, float64_only=True)


def format_case_id(case):
    return f"{case.format_label()}, p {case.p}, pi1 {case.pi1}"


@pytest.mark.parametrize(
    "case",
    [
        make_float64_case(3, 1, penalty="medoids"),
        make_float64_case(2, 2, "0.4", penalty="medoids"),
        make_float64_case(3, 1, sigma=2, penalty="medoids", family="student(1.5)"),
        make_float64_case(3, 3, sigma="0.7", penalty="huber(1.5)"),
        make_float64_case(2, 1, "0.3", penalty="huber(0.5)", family="contaminated-normal(0.1, 3)"),
        make_float64_case(3, 2, penalty="sqrt(1 + x^2)", family="exp(-r)/(1 + exp(-r))^2"),
        make_float64_case(4, 5, family="student(3)"),
    ],
    ids=format_case_id,
)
def test_analysis(case):
    assert_check_passes(build_analysis_check(case))


@pytest.mark.parametrize("penalty", ["means", "medoids"])
@pytest.mark.parametrize(
    ("delta", "p", "pi1", "disjoint"),
    [(6, 1, "0.4", True), (1.5, 1, "0.5", False), (6, 3, "0.5", True), (2.5, 2, "0.45", False)],
)
def test_trimming_in_both_geometries(penalty, delta, p, pi1, disjoint):
    result = tm.analyze(tm.Mixture(delta, p, pi1), penalty, "0.1")
    assert (2 * result.radius < result.centers[1, 0] - result.centers[0, 0]) == disjoint
    assert_check_passes(
        build_analysis_check(make_float64_case(delta, p, pi1, penalty=penalty, trim="0.1"))
    )


@pytest.mark.parametrize(
    "case",
    [
        Case(3, 1, penalty="medoids", family="student(3)", digits=30),
        Case(4, 1, "0.4", trim="0.1", digits=30),
        Case(2, 3, penalty="medoids", trim="0.1", digits=30),
    ],
    ids=format_case_id,
)
def test_analysis_at_30_digits(case):
    assert_check_passes(build_analysis_check(case), 30)


@pytest.mark.parametrize("method", ["fisher", "logistic"])
@pytest.mark.parametrize(
    "family", ["student(6)", "contaminated-normal(0.1, 3)", "power-exponential(0.5)"]
)
def test_competitors_under_other_families(method, family):
    assert_check_passes(
        build_curve_check(
            make_float64_case(family=family, sigma=2), method, [(3, 1), (9, 4)], arce=False
        )
    )


@pytest.mark.parametrize(("delta", "budget"), [(1e-8, 1e-13), (1000, 1e-12)])
def test_logistic_curve_at_domain_limits(delta, budget):
    assert_check_passes(
        build_curve_check(Case(digits=20), "logistic", [(delta, 1)], budget=budget), 20
    )


@settings(max_examples=15)
@given(st.floats(-8, 1.3), st.integers(1, 10**6), st.sampled_from(["2-means", "fisher"]))
def test_normal_curves_at_random_points(decades, p, method):
    assert_check_passes(
        build_curve_check(Case(digits=30), method, [(10**decades, p)], budget=1e-13), 30
    )


def test_more_clusters_than_groups_at_30_digits():
    assert_check_passes(
        build_clusters_check([[-2], [3]], ["0.7", "0.3"], 1, 30, k=3, sigma="1.5"), 30
    )


@pytest.mark.parametrize(
    ("family", "penalty", "trim"),
    [
        ("student(5)", "huber(1.5)", 0),
        ("contaminated-normal(0.1, 3)", "medoids", 0),
        ("power-exponential(2)", "means", 0),
        ("power-exponential(2)", "medoids", "0.1"),
        ("power-exponential(2)", "log-cosh", 0),
    ],
)
def test_float64_results_are_right_for_close_groups(family, penalty, trim):
    """At Δ = 0.05 a float64 reference cannot decide this, so it gets 14 digits."""
    case = make_float64_case(0.05, family=family, penalty=penalty, trim=trim, digits=14)
    assert run_check(build_analysis_check(case), {}).derivation.worst < 1e-11


def test_float64_reference_is_the_inaccurate_side_for_close_groups():
    """It takes second differences of an error rate near 1/2 to find an A-Loss of 5e-6."""
    case = Case(0.05, family="power-exponential(2)")
    coarse, expected = (
        float(replace(case, digits=digits).solve_reference().compute_asymptotics()["a_loss"])
        for digits in (None, 20)
    )
    actual = case.run_analysis().a_loss
    assert actual == pytest.approx(expected, rel=1e-12, abs=0)
    assert abs(coarse - expected) > 100 * abs(actual - expected)


def test_unconverged_reference_is_reported_as_not_compared():
    case = make_float64_case(3, 3, penalty="medoids", family="exp(-max(r, 2*r - 3)/2)", digits=30)
    outcome = run_check(build_analysis_check(case), {}, allow_unavailable=True)
    assert outcome.result == "not compared"
    assert "does not converge" in outcome.absent[0]
