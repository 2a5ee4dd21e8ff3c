"""A formula on the half-line as smooth branches between kinks."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import sympy as sp
from sympy.core.evalf import PrecisionExhausted

from twomeans_derive.errors import FormulaError
from twomeans_derive.formulas.budget import try_within_budget
from twomeans_derive.formulas.parser import Choice

MAX_KINKS = 8


@dataclass(frozen=True)
class Pieces:
    variable: sp.Symbol
    branches: tuple[sp.Expr, ...]
    kinks: tuple[sp.Expr, ...]

    def map(self, transform: Callable[[sp.Expr], sp.Expr]) -> Pieces:
        return Pieces(self.variable, tuple(map(transform, self.branches)), self.kinks)

    def differentiate(self) -> Pieces:
        return self.map(lambda branch: branch.diff(self.variable))

    @property
    def jumps(self) -> list[sp.Expr]:
        return [
            (after - before).subs(self.variable, kink)
            for kink, (before, after) in zip(self.kinks, pairwise(self.branches), strict=True)
        ]

    @property
    def expr(self) -> sp.Expr:
        conditions = [self.variable <= kink for kink in self.kinks] + [True]
        return sp.Piecewise(*zip(self.branches, conditions, strict=True))


def _build_sample(expression: sp.Expr) -> dict[sp.Symbol, sp.Expr]:
    """Values near 7/3, which are special for no formula and increase in alphabetical order."""
    return {
        symbol: sp.Rational(7, 3) + sp.Rational(ord(symbol.name[0]) - ord("p"), 101)
        for symbol in expression.free_symbols
    }


def evaluate_at_sample(expression: sp.Expr, chop: bool = False) -> sp.Expr:
    return expression.evalf(40, subs=_build_sample(expression), chop=chop)


def is_zero_at_sample(expression: sp.Expr) -> bool:
    """Whether it cancels entirely, which a nonzero analytic expression does only at its roots."""

    def test_cancellation() -> bool:
        sample = _build_sample(expression)
        try:
            return bool(expression.evalf(5, subs=sample, maxn=400, strict=True).is_zero)
        except PrecisionExhausted:
            # Strictness also stops at a cancelling part, such as the base of a power.
            coarse, fine = (expression.evalf(5, subs=sample, maxn=n) for n in (400, 800))
            return bool(abs(fine) <= abs(coarse) / 10**100)

    return expression == 0 or bool(try_within_budget(test_cancellation))


def split_at_kinks(formula: sp.Expr, variable: sp.Symbol) -> Pieces:
    branches = _find_branches(formula, variable, sp.S.Zero, sp.oo)
    kept = [piece for piece, after in pairwise(branches) if piece[0] != after[0]] + branches[-1:]
    pieces = Pieces(variable, tuple(b for b, _ in kept), tuple(end for _, end in kept[:-1]))
    if len(pieces.kinks) > MAX_KINKS:
        raise FormulaError(f"it has {len(pieces.kinks)} kinks, and the limit is {MAX_KINKS}")
    if len(pieces.kinks) > 1 and any(
        symbol.name == "p" for kink in pieces.kinks for symbol in kink.free_symbols
    ):
        raise FormulaError("with more than one kink, the kinks must not depend on p")
    for kink, jump in zip(pieces.kinks, pieces.jumps, strict=True):
        size = abs(evaluate_at_sample(jump, chop=True))
        if not size.is_comparable or size > 1e-30:
            raise FormulaError(f"it jumps at {variable} = {kink}, and must be continuous")
    return pieces


def _find_branches(
    formula: sp.Expr, variable: sp.Symbol, low: sp.Expr, high: sp.Expr
) -> list[tuple[sp.Expr, sp.Expr]]:
    """Each smooth branch between ``low`` and ``high``, with its upper end."""
    choices = sorted(formula.atoms(Choice), key=sp.default_sort_key)
    choice = next((item for item in choices if not item.args[0].has(Choice)), None)
    if choice is None:
        return [(formula, high)]
    switch, negative, other = choice.args
    unsolved_error = FormulaError(
        f"cannot solve for the point where {switch} changes sign; write the kink as "
        f"'a if {variable} < c else b'"
    )
    roots = try_within_budget(lambda: sp.solve(switch, variable))
    if roots is None or not switch.has(variable):
        raise unsolved_error
    inside = [
        r
        for r in roots
        if evaluate_at_sample(r).is_real
        and evaluate_at_sample(low) < evaluate_at_sample(r) < evaluate_at_sample(high)
    ]
    branches = []
    for start, end in pairwise([low, *sorted(inside, key=evaluate_at_sample), high]):
        # solve can miss roots, so sample the sign across the branch.
        fractions = [sp.Rational(k, 16) for k in range(1, 16)]
        points = [
            start + (s / (1 - s)) ** 2 if end is sp.oo else start + s * (end - start)
            for s in fractions
        ]
        values = [
            evaluate_at_sample(switch.subs(variable, evaluate_at_sample(point))) for point in points
        ]
        signs = {bool(value < 0) if value.is_real else None for value in values}
        if signs not in ({True}, {False}) or any(r.has(sp.LambertW, sp.RootOf) for r in inside):
            raise unsolved_error
        branch = formula.xreplace({choice: negative if signs.pop() else other})
        branches += _find_branches(branch, variable, start, end)
    return branches
