"""Mutation tests of every verdict: of the values that a check reads, and of its criteria."""

import inspect
import math
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
import sympy as sp

import twomeans as tm
from twomeans.paper.audit.claim import Check
from twomeans.paper.audit.evidence import Close, Evidence, Identical, Less
from twomeans.paper.audit.result import CHECK_MODULES, CHECKS

UNIQUE_CHECKS = list({check.collect_evidence: check for check in reversed(CHECKS)}.values())[::-1]
SYMBOLIC = (sp.Expr, sp.MatrixBase)
LEAF_TYPES = (int, float, np.ndarray, np.generic, *SYMBOLIC)
NUMERIC_MUTATIONS = (
    lambda x: x * 1.05,
    lambda x: -x,
    lambda x: x * 0,
    lambda x: x + 1,
    lambda x: x - 1,
    lambda x: x * 1e9,
    np.flip,
    lambda x: x * np.geomspace(1, 1e3, np.size(x)).reshape(np.shape(x)),
)
SYMBOLIC_MUTATIONS = (lambda x: 2 * x, lambda x: -x, lambda x: x + 1)


class Mutator:
    """Records the values that a check reads through its proxies, and mutates the ``target``.

    A target is an access path, such as ``context.analyze_mixture().cutoff``, with either the index
    of one read of it or None for all.
    """

    def __init__(self, target=None, mutate=None):
        self.target, self.mutate, self.reads = target, mutate, {}

    def wrap_value(self, value, path):
        if isinstance(value, LEAF_TYPES):
            values = self.reads.setdefault(path, [])
            values.append(value)
            is_target = self.target in ((path, None), (path, len(values) - 1))
            return self.mutate(value) if is_target else value
        if type(value) in (list, tuple):
            return type(value)(self.wrap_value(item, path) for item in value)
        if type(value) is dict:
            return {key: self.wrap_value(item, path) for key, item in value.items()}
        if value is None or isinstance(value, (str, Fraction, np.random.Generator)):
            return value
        return Proxy(value, path, self)

    def iterate_mutants(self):
        """One mutator for each mutation of each value read, the coarsest first."""
        for index in (None, *range(6)):
            for path, values in reversed(self.reads.items()):
                if index is None or index < len(values) > 1:
                    is_symbolic = isinstance(values[index or 0], SYMBOLIC)
                    for mutate in SYMBOLIC_MUTATIONS if is_symbolic else NUMERIC_MUTATIONS:
                        yield Mutator((path, index), mutate)


class Proxy:
    def __init__(self, value, path, mutator):
        self._value, self._path, self._mutator = value, path, mutator

    @property
    def __class__(self):
        return type(self._value)

    def __getattr__(self, name):
        return self._mutator.wrap_value(getattr(self._value, name), f"{self._path}.{name}")

    def __getitem__(self, key):
        return self._mutator.wrap_value(self._value[key], f"{self._path}[{key}]")

    def __float__(self):
        return float(self._value)

    def __call__(self, *arguments, **keywords):
        arguments = [a._value if type(a) is Proxy else a for a in arguments]
        return self._mutator.wrap_value(self._value(*arguments, **keywords), f"{self._path}()")


def is_evidence_source(name, value):
    """Whether a global of a check module is a derivation, SciPy's statistics or the public API."""
    if inspect.ismodule(value):
        return value.__name__.startswith(("twomeans_derive", "scipy.stats"))
    return name in tm.__all__ and not name.endswith("Mixture")


def collect_evidence(check, context, mutator):
    with pytest.MonkeyPatch.context() as patch:
        for module in CHECK_MODULES:
            for name, value in list(vars(module).items()):
                if is_evidence_source(name, value):
                    patch.setattr(module, name, mutator.wrap_value(value, name))
        return check.collect_evidence(mutator.wrap_value(context, "context"))


def get_criteria(evidence):
    return [*evidence.required, *evidence.general]


def is_mutation_detected(original, mutated):
    """A criterion that holds must fail. One that fails must at least measure other values."""
    if original.holds:
        return not mutated.holds
    if isinstance(original, Identical):
        return original != mutated
    return not np.array_equal(original.difference, mutated.difference)


def find_insensitive_criteria(check, context):
    """The indices of the criteria of ``check`` that detect no mutation of the values it reads."""
    recorder = Mutator()
    remaining = dict(enumerate(get_criteria(collect_evidence(check, context, recorder))))
    for mutator in recorder.iterate_mutants():
        # A mutant that crashes the check shows nothing about its verdict.
        with suppress(Exception):
            mutated = get_criteria(collect_evidence(check, context, mutator))
            remaining = {
                i: c for i, c in remaining.items() if not is_mutation_detected(c, mutated[i])
            }
        if not remaining:
            break
    return list(remaining)


def set_outcome(criterion, holds):
    """``criterion`` with its measured value changed so that it has the outcome ``holds``."""
    if isinstance(criterion, Identical):
        return Identical(sp.S.One, sp.Integer(1 if holds else 2))
    right = np.asarray(criterion.right, float)
    if isinstance(criterion, Less):
        return replace(criterion, left=right - abs(right) - 1 if holds else right)
    return replace(
        criterion, left=right if holds else right + 2 * (criterion.atol + criterion.scale) + 1
    )


@pytest.fixture(scope="module")
def get_evidence(audit_context):
    return cache(lambda check: check.collect_evidence(audit_context))


def format_test_id(check):
    return getattr(check.collect_evidence, "__name__", check.source)


@pytest.mark.parametrize("check", UNIQUE_CHECKS, ids=format_test_id)
def test_every_criterion_detects_a_mutated_input(check, audit_context):
    assert find_insensitive_criteria(check, audit_context) == []


@pytest.mark.parametrize("check", UNIQUE_CHECKS, ids=format_test_id)
def test_every_criterion_decides_the_verdict(check, get_evidence):
    evidence = get_evidence(check)
    if not evidence.required:
        assert check.build_claim(evidence).verdict == "not checkable"
        return
    satisfied = {
        field: [set_outcome(criterion, True) for criterion in getattr(evidence, field)]
        for field in ("required", "general")
    }
    claim = check.build_claim(replace(evidence, **satisfied))
    assert claim.verdict in ("proved", "confirmed")
    assert (claim.evidence, claim.headline) == (evidence.summary, "")
    for field, expected in (("required", "refuted"), ("general", "conditional")):
        for index, criterion in enumerate(satisfied[field]):
            criteria = satisfied[field].copy()
            criteria[index] = set_outcome(criterion, False)
            claim = check.build_claim(replace(evidence, **satisfied | {field: criteria}))
            assert claim.verdict == expected
            assert bool(claim.headline) == bool(check.rank)


@pytest.mark.parametrize("check", UNIQUE_CHECKS, ids=format_test_id)
def test_a_conditional_verdict_rests_on_one_counterexample(check, get_evidence):
    # A second general criterion could keep the verdict after the first stopped failing.
    assert len(get_evidence(check).general) <= 1


def test_the_mutations_expose_criteria_that_cannot_fail(audit_context):
    def check_weak_criteria(context):
        rate = context.analyze_mixture().error_rate
        criteria = (
            Close(rate, rate),
            Close(rate, 0.0668072),
            Less(0, 1),
            Less(-1, rate**2),
            Less(2, 1),
        )
        return Evidence("", criteria)

    assert find_insensitive_criteria(Check("", "", check_weak_criteria), audit_context) == [
        0,
        2,
        3,
        4,
    ]


def test_empty_evidence_gives_no_verdict():
    for empty in (Close([], 0), Less([], 1)):
        assert Evidence("", [empty]).verdict == "not checkable"
        assert Evidence("", [Less(0, 1)], [empty]).verdict == "not checkable"


@pytest.mark.parametrize("criterion", [Close(math.nan, 1), Close(1, math.inf), Less(0, math.nan)])
def test_non_finite_evidence_is_an_error(criterion):
    with pytest.raises(ValueError, match="must be finite"):
        _ = Evidence("", [criterion]).verdict


def test_a_hand_proof_is_labelled_and_does_not_affect_the_verdict():
    refuted, confirmed = (Evidence("Data.", [Less(x, 1)], hand_proof="why.") for x in (2, 0))
    assert refuted.text == "Data. Hand proof, not machine-checked: why."
    assert (confirmed.verdict, confirmed.text) == ("confirmed", "Data.")
