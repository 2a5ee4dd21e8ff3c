"""Verification can fail. Faults are injected into a copy of the package."""

import pytest

from twomeans import verification
from twomeans.verification import suite
from twomeans.verification.comparison import Check, Comparison, create_context
from twomeans.verification.outcome import run_check
from twomeans_numeric.core.errors import PrecisionError


def test_error_in_fortieth_digit_is_detected(package_copy):
    package_copy.edit_function(
        "twomeans_generated/curves.py",
        "compute_fisher_loss_mixture",
        "return ",
        "return (p + p/10**40)/p*",
    )
    result = package_copy.verify("curves: fisher; means, normal")
    assert result.has_miss("a_loss")
    assert not any("rounding" in miss or "fixed" in miss for miss in result.misses)


def test_float64_cancellation_is_detected(package_copy):
    package_copy.edit_function(
        "twomeans_generated/penalties/means.py",
        "compute_value",
        "return x**2\n",
        "return (1 + x**2) - 1\n",
    )
    result = package_copy.verify("penalty means")
    assert result.has_miss("Ω", "rounding")
    assert not result.has_miss("Ω")


def test_uncovered_function_is_a_miss(monkeypatch):
    monkeypatch.setattr(
        suite, "build_all_checks", lambda digits, quick: suite.build_penalty_checks("means", digits)
    )
    result = verification.verify(20)
    assert "penalties.huber.compute_value: no check calls it" in result.misses
    assert not any(miss.startswith("penalties.means.") for miss in result.misses)
    assert result.summary().startswith("Failed: 6 of ")


@pytest.mark.parametrize(
    "values", [(float("nan"), 1, 1), (1, 1, float("nan")), ([1], [1, 1], [1, 1]), (0, 1e-300, None)]
)
def test_nan_wrong_shape_and_spurious_underflow_are_errors(values):
    assert (
        max(Comparison("", values[:2], values[2]).compute_errors(create_context(30)).values()) >= 1
    )


@pytest.mark.parametrize(
    ("error", "allow_unavailable"),
    [(ValueError, False), (PrecisionError, True), (ArithmeticError, True)],
)
def test_exception_in_check_is_a_miss(error, allow_unavailable):
    def raise_error():
        raise error("no result")

    assert (
        "no result"
        in run_check(
            Check("", "", raise_error, 1, 1), {}, allow_unavailable=allow_unavailable
        ).misses[0]
    )
