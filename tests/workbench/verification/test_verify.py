"""``twomeans verify``."""

import json
import pickle
from dataclasses import replace

import pytest

from twomeans import verification
from twomeans.verification import verify
from twomeans.verification.coverage import list_generated_functions
from twomeans.verification.formula_checks import build_penalty_checks
from twomeans.verification.runner import run_checks


def test_every_generated_function_is_covered_and_within_budget():
    steps = []
    result = verify(12, quick=True, n_jobs=1, progress=lambda *step: steps.append(step))
    assert result.misses == []
    assert [row[0] for row in result.table().rows] == list(list_generated_functions().values())
    assert all(row.rounding and row.derivation for row in result.functions)
    assert {row[2] for row in result.checks_table().rows} == {12, 8, None}
    assert steps[-1] == (len(result.checks), len(result.checks))


def test_only_selects_checks_at_50_digits(cli):
    process = cli("verify", "--only", "analyze: means, normal")
    assert process.code == 0
    assert process.out.endswith("to 50 digits in 2 checks.\n")


def test_format1_pickle_loads(root):
    result = pickle.loads((root / "tests/fixtures/format1/verification.pickle").read_bytes())
    assert result.ok
    assert len(result.table().rows) == 4
    assert result.checks_table().rows == [
        ("penalty medoids", "ok", 20, "0 ≤ 1e-13", "0 ≤ 1e-20", "x 1e-8 to 1e8")
    ]
    assert result.summary().startswith("Verified: 4 of 4 generated functions")


@pytest.mark.parametrize("options", [{}, {"penalty": "medoids", "trim": "0.1"}])
@pytest.mark.parametrize(
    ("digits", "quick", "expected"), [(30, False, 30), (30, True, 8), (None, False, 8)]
)
def test_explicit_digits_apply_to_every_check_unless_quick(
    monkeypatch, options, digits, quick, expected
):
    def assert_required_digits(checks, *arguments):
        # The one documented exception has a float64 reference at any digits.
        others = [c for c in checks if "general mixture, medoids" not in c.subject]
        assert len(others) >= len(checks) - 1
        assert min(check.required_digits for check in others) == expected
        raise InterruptedError

    monkeypatch.setattr(verification, "run_checks", assert_required_digits)
    with pytest.raises(InterruptedError):
        verify(digits, quick=quick, **options)


def test_worker_processes_give_the_same_outcomes():
    checks = [
        replace(check, is_expensive=True)
        for penalty in ("means", "huber(1.5)")
        for check in build_penalty_checks(penalty, 20)
    ]
    sequential, parallel = (run_checks(checks, None, n, lambda *_: None) for n in (1, 2))
    assert parallel == sequential
    assert all(outcome.functions for outcome in parallel)


def test_user_formulas_are_verified(cli):
    options = "verify", "--penalty", "x^2 + abs(x - 1) + x", "--family", "(1 + r/6)^(-3 - p/2)"
    result = json.loads(cli(*options, "--only", "penalty", "--json").out)
    assert result["ok"]
    assert "twomeans_user_penalty.compute_slope" in [row["function"] for row in result["functions"]]
    assert cli(*options, "--only", "family").code == 0


def test_nonexistent_result_is_reported_without_a_miss(cli):
    process = cli("verify", "--family", "student(3)", "--digits", 8, "--only", "fisher")
    assert process.code == 0
    assert process.err.startswith("Not compared: ")
    assert "Fisher" in process.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--digits", 0], "digits"),
        (["--trim", 1], "trim"),
        (["--only", "nothing"], "only"),
        (["--penalty", "1/x"], "must not decrease"),
        (["--family", "student(2)", "--only", "analyze"], "moment"),
    ],
)
def test_invalid_options_exit_with_status_2(cli, options, cause):
    process = cli("verify", *options)
    assert (process.code, process.out) == (2, "")
    assert cause in process.err
