import inspect
import json
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
import sympy as sp

import twomeans as tm
from twomeans.paper.audit import efficiency, influence, optimality, slides, table
from twomeans.paper.audit.context import AuditContext
from twomeans.paper.audit.evidence import VERDICTS
from twomeans.paper.audit.result import CHECKS
from twomeans_derive.propositions import printed
from twomeans_derive.propositions import slides as derivation

MISPRINTS = {("IN", 1, "logistic", "mean"), ("T", 5, "logistic", "SD"), ("SN", 3, "bayes", "rate")}


def get_refuted_cells(cells):
    return {(c.model, c.delta, c.method, c.statistic) for c in cells if c.verdict == "refuted"}


def test_every_numbered_item_has_a_verdict(audit_result):
    claims = audit_result.claims
    sources = " ".join(claim.source for claim in claims)
    items = [f"({n})" for n in range(1, 11)] + [f"(.{n})" for n in range(1, 7)]
    items += [f"Proposition {n}" for n in range(1, 5)] + ["Conjecture 1", "Table 1", "Figure 5"]
    assert [item for item in items if item not in sources] == []
    assert all(c.verdict in VERDICTS and c.statement and c.evidence for c in claims)
    assert sum(audit_result.counts().values()) == len(claims)


def test_findings_report_expected_numbers(audit_result):
    expected = [
        ("Proposition 1", "conditional", "-0.3477223115, 12.09367903", "0.49664595", "0.18880694"),
        ("sections 5 and 7", "conditional", "3.01131634", "2.39346389"),
        ("Figure 5, right", "refuted", "0.33 to 1.00", "0.33 to 1.55"),
        ("Conjecture 1", "refuted", "0.7362879711608744", "5004.33372187185"),
        ("equation (8)", "conditional", "0.052848704", "-0.0362124", "-0.0259035"),
        ("Table 1", "refuted", "137 of 140", "0.034562"),
        ("coefficient of M", "refuted", "-0.7981321156", "-4.9595"),
        ("Proposition 4", "conditional", "p = 2"),
        ("section 6", "refuted", "1.95"),
    ]
    for claim, (source, verdict, *numbers) in zip(audit_result.findings, expected, strict=True):
        assert source in claim.source and claim.verdict == verdict and claim.headline
        assert [number for number in numbers if number not in claim.evidence] == []


def test_audit_refutes_only_expected_claims(audit_result):
    counts = audit_result.counts()
    assert (counts["refuted"], counts["conditional"], counts["not checkable"]) == (9, 20, 5)


def test_progress_is_monotonic_and_completes(audit_run):
    done, totals = np.array(audit_run[1]).T
    assert (np.diff(done) >= 0).all() and set(totals) == {done[-1]}


def test_the_command_prints_the_audit_and_succeeds(audit_result, cli, monkeypatch):
    calls = []

    def record_call(seed, progress, wide):
        calls.append((seed, wide))
        return audit_result

    monkeypatch.setattr(import_module("twomeans.cli.audit"), "run_audit", record_call)
    text, data = cli("audit", "--cells", "--seed", 7), cli("audit", "--json", "--wide")
    assert (text.code, data.code, calls) == (0, 0, [(7, False), (0, True)])
    assert "paper, equation (8)" in text.out and "Table 1, cell by cell" in text.out
    document = json.loads(data.out)
    assert document["counts"] == audit_result.counts() and len(document["cells"]) == 140
    assert len(document["conjecture"]["examples"]) == 2


def test_a_bad_seed_is_refused(cli):
    result = cli("audit", "--seed", -1)
    assert result.code == 2 and "seed" in result.err


@pytest.mark.parametrize(
    "check",
    [
        optimality.check_proposition_1,
        optimality.check_generalized_proposition_1,
        optimality.check_reflection,
    ],
)
def test_proposition_1_is_conditional_only_with_a_counterexample(check, audit_context, monkeypatch):
    assert check(audit_context).verdict == "conditional"
    monkeypatch.setattr(optimality, "COUNTEREXAMPLE_FAMILY", "normal")
    evidence = check(audit_context)
    assert evidence.verdict == "confirmed"
    assert "mirror" not in evidence.text and evidence.correction not in evidence.text


@pytest.mark.parametrize("check", [influence.check_equal_densities, influence.check_short_form])
def test_equation_8_is_conditional_only_with_a_counterexample(check, audit_context, monkeypatch):
    assert check(audit_context).verdict == "conditional"
    monkeypatch.setattr(influence, "COUNTEREXAMPLE_PI1", 0.5)
    assert check(audit_context).verdict == "confirmed"


@pytest.mark.parametrize(
    ("name", "statement"),
    [
        ("build_equation_7", "IF(ER) is an integral"),
        ("INTERCEPT", "IF(b) is"),
        ("DIRECTION", "IF(A2) is"),
        ("build_spherical_influence", "Under model (M), IF(ER) is"),
        ("PROPOSITION_3", "Under model (O), IF2(ER) is"),
        ("PROPOSITION_3_NORMAL", "Under normal groups, IF2 has"),
        ("build_univariate_influence", "At p = 1, IF is"),
        ("build_univariate_influence2", "At p = 1, IF2 is"),
        ("build_asymptotic_loss", "A-Loss of 2-means is"),
    ],
)
def test_a_changed_printed_formula_is_refuted(name, statement, audit_context, monkeypatch):
    """These formulas reach their check through a derivation, out of the mutation tests' view."""
    original = getattr(printed, name)
    is_function = inspect.isfunction(original)
    doubled = (lambda *arguments: 2 * original(*arguments)) if is_function else 2 * original
    monkeypatch.setattr(printed, name, doubled)
    monkeypatch.setattr(audit_context, "get_comparison", AuditContext().get_comparison)
    check = next(check for check in CHECKS if check.statement.startswith(statement))
    assert check.collect_evidence(audit_context).verdict == "refuted"


def test_a_corrected_formula_is_proved(monkeypatch):
    monkeypatch.setattr(
        printed, "build_slides_integrand", lambda *_: derivation.derive_means_integrand()
    )
    assert slides.check_matrix_entry(AuditContext()).verdict == "proved"


def test_a_corrected_axis_is_confirmed(monkeypatch):
    monkeypatch.setattr(efficiency, "ARCE_LAST_TICK", 1.5)
    assert efficiency.check_arce_axis(AuditContext()).verdict == "confirmed"


def test_only_the_three_misprints_are_refuted(audit_result):
    assert get_refuted_cells(audit_result.table1.cells) == MISPRINTS
    assert get_refuted_cells(table.audit_table(seed=1).cells) == MISPRINTS


def test_a_changed_cell_changes_its_verdict(audit_result, monkeypatch):
    changes = {
        ("IN", 1): (3085, 3837, 528, 3261, 127, 3256, 129),
        ("T", 5): (121, 142, 341, 139, 22, 234, 101),
        ("SN", 3): (346, 391, 135, 396, 32, 515, 117),
        ("IN", 3): (669, 720, 37, 794, 42, 812, 194),
    }
    monkeypatch.setattr(table, "PRINTED", {**table.PRINTED, **changes})
    assert get_refuted_cells(table.iterate_cells(audit_result.table1.simulated, 0)) == {
        ("IN", 3, "bayes", "rate"),
        ("IN", 3, "fisher", "mean"),
        ("IN", 3, "logistic", "SD"),
    }


def test_every_cell_is_refuted_outside_its_bounds(audit_result):
    for cell in audit_result.table1.cells:
        values = cell.low - 1e-6, cell.computed, cell.high + 1e-6
        verdicts = [replace(cell, printed=value).verdict for value in values]
        assert verdicts == ["refuted", "confirmed", "refuted"]


def test_the_typed_table_is_the_papers(shared):
    text = (shared / "sources" / "paper.txt").read_text()
    rows = [line for line in text.splitlines() if line.count("±") == 3]
    numbers = [tuple(int(part[:4]) for part in row.split(".")[1:]) for row in rows]
    assert numbers == list(table.PRINTED.values())


@pytest.mark.parametrize("delta", ["1/2", 3, 6])
def test_the_slides_change_of_variables_gives_the_solvers_entry(delta):
    entry = derivation.evaluate_entry(tm.derivation("matrix-slides").expr, sp.Rational(delta) / 2)
    assert entry == pytest.approx(tm.analyze(tm.Mixture(delta)).matrix[0, 0], rel=1e-12)
