import pickle
import subprocess
import sys
from collections import Counter
from functools import cache

import pytest
import sympy as sp

import twomeans as tm
from twomeans_derive import mathtext, notation, typeset
from twomeans_derive.calculus.integrals import RegionIntegral
from twomeans_derive.derivation import Derivation, Step
from twomeans_derive.estimators import get_definitions
from twomeans_derive.estimators.kmeans import CELL
from twomeans_derive.notation import TABLE, PenaltySlope, delta, p, sigma
from twomeans_derive.propositions import DERIVATIONS, efficiency

get_derivation = cache(tm.derivation)


def list_undefined_symbols(derivation):
    """Read the table and then the steps, and list each symbol that is used before its row."""
    table, undefined = notation.NotationTable(), []

    def read_text(text):
        tokens = mathtext.iterate_tokens(text)
        undefined.extend(t for t, is_symbol in tokens if is_symbol and not table.get_entry(t))

    for entry in derivation.notation:
        table.add_entry(*entry)
        read_text(entry.meaning)
    for step in derivation.all_steps:
        read_text(step.prose)
        for side in (*step.equations, *step.equations.values()):
            for text in typeset.iterate_symbol_texts(side):
                read_text(text)
        for value in step.equations.values():
            undefined += [s.name for s in sp.S(value).atoms(sp.Symbol) if s not in TABLE.texts]
    return undefined


@pytest.mark.parametrize("name", DERIVATIONS)
def test_derivation_renders_its_steps_and_defines_its_symbols(name):
    derivation = get_derivation(name)
    assert isinstance(derivation.expr, sp.Basic | sp.MatrixBase)
    assert {type(symbol) for symbol in derivation.expr.atoms(sp.Symbol)} == {sp.Symbol}
    for text in (repr(derivation), derivation.latex(), derivation._repr_markdown_()):
        assert " at 0x" not in text and "[U+" not in text
    assert derivation.latex().count(r"\paragraph") >= len(derivation.steps) > 1
    assert list_undefined_symbols(derivation) == []


def test_undefined_symbols_are_detected():
    step = Step("Title", "A point has the mass η₇.", {delta: sp.Symbol("unlisted") * p})
    assert list_undefined_symbols(Derivation("Title", [step])) == ["η₇", "unlisted"]


def test_each_symbol_has_one_meaning():
    with pytest.raises(ValueError, match="z already means"):
        notation.define_symbol("z", "z", "an offset")
    for name in DERIVATIONS:
        steps = get_derivation(name).all_steps
        sides = [sp.S(value) for step in steps for value in step.equations.values()]
        symbols = set().union(*(side.atoms(sp.Symbol) for side in sides))
        counts = Counter(TABLE.texts[symbol] for symbol in symbols)
        assert [text for text, count in counts.items() if count > 1] == [], name


def test_terminal_shows_the_symbols_of_the_prose_and_each_measure():
    text = repr(get_derivation("matrix"))
    assert "U∥ = ∫[H] Ω′(ρ)/ρ f dS" in text and "Q₁ = ∫[C₁] c·Ω′(ρ) dF" in text
    assert "half_gap" not in text
    assert "φ(μ)" in repr(get_derivation("closed-form"))
    assert "erf" not in repr(get_derivation("closed-form"))


def test_an_article_is_not_listed_as_a_symbol():
    assert [e.text for e in TABLE.select_entries(["A point of model (M) has p."])] == ["p"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (
            p * (1 / p + 1 / sigma) / delta,
            r"\frac{p}{\Delta} \left(\frac{1}{p} + \frac{1}{\sigma}\right)",
        ),
        (-1 / (1 / p + sigma), r"- \left(\frac{1}{p} + \sigma\right)^{-1}"),
        ((p + 1) / (1 / p + sigma), r"(1 + p) \left(\frac{1}{p} + \sigma\right)^{-1}"),
        (RegionIntegral(CELL[1], -sigma), r"- \int_{C_{1}} \sigma\,dF"),
    ],
)
def test_nested_fractions_and_negative_integrands_are_rearranged(value, expected):
    assert typeset.format_equation(delta, value) == rf"\Delta = {expected}"


def test_leading_terms_are_not_shown_as_equalities():
    limits = get_derivation("limits")
    assert "ARCE(fisher) ∼ p" in repr(limits) and r"\sim p" in limits.latex()


def test_every_registered_method_has_a_derivation():
    for name, definition in get_definitions().items():
        assert definition.title in get_derivation(name).title


def test_comparisons_hold_except_for_the_known_errors_of_the_sources():
    comparisons = [item for name in DERIVATIONS for item in get_derivation(name).comparisons]
    failures = {item.label: item.holds_under_condition for item in comparisons if not item.holds}
    assert failures == {
        "Proposition 1": True,
        "equation (8)": True,
        "the form for model (M)": True,
        "Proposition 4": True,
        "M11 on the slides, as extracted": False,
    }
    assert len(comparisons) == 12


def test_conditions_are_stated_as_sufficient():
    (comparison,) = get_derivation("proposition-1").comparisons
    assert comparison.verdict.endswith("are equal if the minimiser is unique.")


def test_equation_8_compares_the_difference_of_the_densities_with_zero():
    text = repr(get_derivation("proposition-2"))
    assert "printed: f₁(0, y₂) - f₂(0, y₂) = 0" in text


def test_closed_form_evaluates_and_differentiates_in_plain_symbols():
    formula = get_derivation("closed-form").expr
    value = formula.subs({delta: 6, sigma: 2, p: 2})
    assert float(value) == pytest.approx(0.28175366587731399, rel=1e-14)
    assert formula.diff(sp.Symbol("delta", positive=True)) != 0


@pytest.mark.parametrize(
    ("regime", "separation", "dimension"),
    [("zero", "1e-6", 3), ("zero, p = 1", "1e-6", 1), ("infinity", 1e4, 3)],
)
def test_limits_match_the_curves(regime, separation, dimension):
    leading = efficiency.derive_limit_table()[regime]
    for method, symbol in efficiency.LOSS.items():
        loss = tm.a_loss(separation, dimension, method.replace("means", "2-means"), digits=20)
        term = leading[symbol].subs({delta: sp.Rational(separation), p: dimension})
        assert float((term / sp.Float(loss)).evalf(30)) == pytest.approx(1, rel=1e-5)


def test_penalty_and_family_are_substituted():
    specialized = tm.derivation("influence", "sqrt(1 + x^2)")
    assert get_derivation("influence").expr.has(PenaltySlope)
    assert not specialized.expr.has(PenaltySlope)
    assert "is bounded" in specialized.steps[0].text
    assert "unbounded" in tm.derivation("influence", "means").steps[0].text
    student = tm.derivation("proposition-4", family="student(5)")
    assert r"\Gamma" in student.latex()
    assert list_undefined_symbols(specialized) == list_undefined_symbols(student) == []


def test_derivations_load_from_a_pickle_in_a_fresh_process():
    derivations = [get_derivation(name) for name in DERIVATIONS]
    stored = pickle.dumps(derivations)
    program = (
        "import pickle, sys; sys.stdout.buffer.write(repr(pickle.load(sys.stdin.buffer)).encode())"
    )
    process = subprocess.run([sys.executable, "-c", program], input=stored, capture_output=True)
    restored = pickle.loads(stored)
    assert process.stdout.decode() == repr(restored), process.stderr
    for loaded, original in zip(restored, derivations, strict=True):
        assert loaded.notation == original.notation
        assert loaded.expr == original.expr or sp.expand(loaded.expr) == sp.expand(original.expr)


def test_invalid_arguments_are_refused():
    with pytest.raises(ValueError, match="name must be one of"):
        tm.derivation("proposition-9")
    with pytest.raises(ValueError, match="is about the penalty means"):
        tm.derivation("closed-form", penalty="medoids")
