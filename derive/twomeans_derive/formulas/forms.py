"""A penalty Ω and a generator g, and what follows from each formula alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from twomeans_derive.errors import FormulaError
from twomeans_derive.formulas.budget import try_within_budget
from twomeans_derive.formulas.expansion import find_limit_by_expansion, t
from twomeans_derive.formulas.parser import parse_formula
from twomeans_derive.formulas.pieces import Pieces, is_zero_at_sample, split_at_kinks

x, r, p = sp.symbols("x r p", positive=True)


def _find_limit(expression: sp.Expr, variable: sp.Symbol, point: sp.Expr) -> sp.Expr:
    """The limit; NaN where it does not exist or exceeds the budget."""
    # SymPy's own algorithm handles parameters, but takes seconds on erfc and on cancelling sums.
    if expression.free_symbols == {variable}:
        at_infinity = expression.xreplace({variable: t if point is sp.oo else 1 / t})
        if (result := try_within_budget(lambda: find_limit_by_expansion(at_infinity))) is not None:
            return result
    result = try_within_budget(lambda: sp.limit(expression, variable, point))
    undecided = result is None or result.has(sp.Limit, sp.AccumBounds, sp.I, sp.zoo, variable)
    return sp.nan if undecided else result


def _find_order(expression: sp.Expr, variable: sp.Symbol, point: sp.Expr) -> sp.Expr:
    """a such that the expression behaves as variable**a at 0 or at infinity."""
    if expression == 0:
        return -sp.oo if point is sp.oo else sp.oo
    if not expression.has(variable):
        return sp.S.Zero
    if expression.is_Add and point is sp.oo:
        terms = [term.as_independent(variable, as_Add=False) for term in expression.args]
        orders = {_find_order(rest, variable, point) for _, rest in terms}
        if orders == {-sp.oo}:
            return -sp.oo
    elasticity = sp.powsimp(variable * expression.diff(variable) / expression)
    result = _find_limit(elasticity, variable, point)
    if result is sp.nan:
        result = _find_limit(sp.log(expression) / sp.log(variable), variable, point)
    return result


@dataclass(frozen=True)
class Form:
    formula: sp.Expr  # as written, with its Choice nodes
    pieces: Pieces
    parameters: tuple[sp.Symbol, ...]


class PenaltyForm(Form):
    @classmethod
    def read(cls, text: str | sp.Expr, parameters: Iterable[str] = ()) -> PenaltyForm:
        symbols = tuple(sp.Symbol(name, positive=True) for name in parameters)
        formula = parse_formula(text, (x, *symbols))
        form = cls(formula, split_at_kinks(formula, x), symbols)
        if all(branch == 0 for branch in form.slope.branches):
            raise FormulaError("it is constant, so every pair of centres would be optimal")
        return form

    @cached_property
    def slope(self) -> Pieces:
        """Ω', which is exactly 0 on a branch that is constant in any disguise."""
        return self.pieces.differentiate().map(lambda b: sp.S.Zero if is_zero_at_sample(b) else b)

    @cached_property
    def is_finite_at_zero(self) -> bool:
        """At the order 0 a logarithm decides: log(x) is infinite at 0, and -1/log(x) is finite."""
        if self.orders[0] != 0:
            return self.orders[0].is_extended_negative is not True
        return bool(_find_limit(self.pieces.branches[0], x, sp.S.Zero).is_finite)

    @cached_property
    def orders(self) -> tuple[sp.Expr, sp.Expr]:
        first, last = self.slope.branches[0], self.slope.branches[-1]
        return _find_order(first, x, sp.S.Zero) + 1, _find_order(last, x, sp.oo) + 1

    @cached_property
    def scale_free(self) -> bool:
        slope = sp.powsimp(self.slope.expr)
        return not self.pieces.kinks and not sp.powsimp(x * slope.diff(x) / slope).has(x)

    @cached_property
    def slope_limits(self) -> tuple[sp.Expr, sp.Expr]:
        """Ω' at 0 and at infinity. The centres' influence is bounded where both are finite."""

        def compute_limit(branch: sp.Expr, power: sp.Expr, point: sp.Expr) -> sp.Expr:
            if not power.free_symbols:
                return _find_limit(branch, x, point)
            coefficient = _find_limit(sp.powsimp(branch / x ** (power - 1)), x, point)
            return sp.Piecewise(
                (point, power > 1), (sp.oo if point == 0 else 0, power < 1), (coefficient, True)
            )

        order_at_zero, order_at_infinity = self.orders
        branches = self.slope.branches
        return compute_limit(branches[0], order_at_zero, sp.S.Zero), compute_limit(
            branches[-1], order_at_infinity, sp.oo
        )


class FamilyForm(Form):
    @classmethod
    def read(cls, text: str | sp.Expr, parameters: Iterable[str] = ()) -> FamilyForm:
        symbols = tuple(sp.Symbol(name, positive=True) for name in parameters)
        formula = parse_formula(text, (r, p, *symbols))
        form = cls(formula, split_at_kinks(formula, r), symbols)
        if any(branch == 0 for branch in form.pieces.branches):
            raise FormulaError("g is zero on an interval, and must be positive for every r")
        return form

    @cached_property
    def is_normal(self) -> bool:
        ratio = sp.powsimp(self.pieces.expr * sp.exp(r / 2))
        return not ratio.has(r)

    @cached_property
    def tail_index(self) -> sp.Expr:
        """The radius has the density s**(p - 1) g(s²), and so the moments below this order."""
        return sp.expand(-2 * _find_order(self.pieces.branches[-1], r, sp.oo) - p)
