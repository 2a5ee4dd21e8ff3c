from dataclasses import replace
from types import SimpleNamespace

import joblib
import numpy as np
import pytest

import twomeans as tm
from twomeans.models import resolve_two_means
from twomeans.paper import conjecture_survey
from twomeans.paper.audit import conjecture
from twomeans.paper.audit.conjecture import (
    EXAMPLES,
    STANDARD,
    ConjectureSearch,
    check_ball_geometry,
)
from twomeans.paper.audit.procedure import check_conjecture
from twomeans.paper.conjecture_survey import run_survey
from twomeans_numeric.problems.off_axis_comparison import compare_with_axis, confirm_objectives


@pytest.fixture
def search(audit_result):
    return audit_result.conjecture


def test_examples_refute_the_conjecture_and_have_no_loss(search):
    assert [example.refutes for example in search.examples] == [True, True]
    for penalty, family, delta in EXAMPLES:
        with pytest.raises(tm.NotUniqueError):
            tm.a_loss(delta, family=family, penalty=penalty)


def test_worse_tilted_pair_is_not_confirmed():
    problem = resolve_two_means(tm.Mixture(1))
    on_axis, tilted = compare_with_axis(problem).on_axis, np.array([[0, -0.8], [0, 0.8]])
    assert not confirm_objectives(problem, on_axis, tilted, 10).refutes


def test_region_has_counterexamples_but_none_in_the_supported_classes(search):
    assert len(search.counterexamples) >= 3 and len(search.familiar) > 30
    assert min(outcome.margin for outcome in search.familiar) > 0
    assert any(outcome.problem.trim for outcome in search.familiar)
    assert sum(row[1] for row in search.table().rows) == len(search.outcomes) == 80


def test_verdict_follows_evidence(search):
    def check_search(outcomes, examples):
        result = ConjectureSearch(STANDARD, outcomes, examples)
        return check_conjecture(SimpleNamespace(conjecture=result))

    on_axis = [outcome for outcome in search.outcomes if outcome.margin > 0]
    equal = [replace(e, tilted_objective=e.on_axis_objective) for e in search.examples]
    for evidence in (check_search(search.outcomes, []), check_search([], search.examples)):
        assert evidence.verdict == "refuted" and "Hand proof" in evidence.text
    assert check_search(on_axis, []).verdict == check_search(on_axis, equal).verdict == "confirmed"
    assert check_search([], []).verdict == "not checkable"
    assert "No counterexample" in ConjectureSearch(STANDARD, [], []).summary()


def test_hand_proof_arithmetic_depends_on_the_radii():
    assert check_ball_geometry()
    assert not check_ball_geometry(step=2) and not check_ball_geometry(step=4)


def test_model_that_float64_cannot_solve_is_omitted_and_reported(monkeypatch):
    def raise_precision_error(problem):
        raise tm.PrecisionError("overflow")

    monkeypatch.setattr(conjecture_survey, "compare_with_axis", raise_precision_error)
    monkeypatch.setattr(conjecture, "EXAMPLES", ())
    result = conjecture.search_off_axis(replace(STANDARD, untrimmed_count=2, trimmed_count=0))
    assert not result.outcomes and "Another 2 could not be solved" in result.summary()


def test_survey_gives_the_same_margins_in_worker_processes():
    region = replace(
        STANDARD,
        penalties=["power(3)"],
        families=["student(9)"],
        untrimmed_count=2,
        trimmed_count=0,
    )
    expected = [outcome.margin for outcome in run_survey(region)]
    with joblib.parallel_config("loky", n_jobs=2):
        assert [outcome.margin for outcome in run_survey(region)] == expected
    assert len(expected) == 2
