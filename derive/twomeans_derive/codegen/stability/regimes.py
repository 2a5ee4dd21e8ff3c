"""Choosing, for each range of the argument, the equivalent form with the least rounding error.

The candidates are the direct form and the exact expansions at 0, at infinity and on each side of
a removable singularity. All are identities, so the breakpoints affect only the rounding error.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import pairwise

import numpy as np
import sympy as sp

from twomeans_derive.codegen.stability.rounding import UNIT_ROUNDOFF, FloatArray, RoundingModel
from twomeans_derive.formulas.budget import try_within_budget
from twomeans_derive.formulas.expansion import (
    MAX_ORDER,
    Expander,
    ExpansionError,
    OrderTooLowError,
    find_limit_by_expansion,
    sum_series,
    t,
)
from twomeans_derive.formulas.pieces import Pieces

# A form whose relative error bound stays below this is not expanded further.
RELATIVE_TOLERANCE = 2e-13
# Smaller values are near underflow, and only their absolute error counts.
_NEGLIGIBLE = 1e-280
_DIMENSIONS = np.array([[1.0], [2.0], [3.0], [10.0]])
# Exact in binary, and past the range of a formula's constants.
_DISTANCES = np.ldexp([[1.0, 1.25, 1.5, 1.75]], np.arange(-150, 150)[:, None]).ravel()


@dataclass(frozen=True)
class Program:
    """An expression, and the assignments of its local symbols in order."""

    result: sp.Expr
    assignments: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)


@dataclass(frozen=True)
class _Anchor:
    """An expansion point, and the side of it on which the argument lies: 1 above, -1 below."""

    point: sp.Expr
    side: int

    def sort_grid(self, grid: FloatArray) -> FloatArray:
        """The points of the ascending ``grid`` on this side, the nearest first."""
        point = float(self.point)
        # A breakpoint belongs to the range below it.
        return grid[grid <= point][::-1] if self.side < 0 else grid[(grid > point) | (point == 0)]


@dataclass(frozen=True)
class _Expansion:
    """``program`` is a function of ``distance``: from the anchor, or from 0 if that is infinite."""

    distance: sp.Symbol
    program: Program
    positivity_conditions: list[sp.Expr]


def _expand_at_anchor(
    expression: sp.Expr, variable: sp.Symbol, anchor: _Anchor, order: int
) -> _Expansion | ExpansionError:
    distance = sp.Dummy("distance", positive=True)
    if anchor.point is sp.oo:
        argument, inverse = t, {t: distance}
    else:
        argument = anchor.point + anchor.side / t
        inverse = {t: 1 / distance, sp.log(t): -sp.log(distance)}
    expander = Expander(order)
    try:
        series = expander.expand_expression(expression.xreplace({variable: argument}))
        key, coefficient = expander.get_leading_term(series)
    except ExpansionError as error:
        return error
    result = sum_series(series).xreplace(inverse)
    assignments = {name: value.xreplace(inverse) for name, value in expander.assignments.items()}
    if anchor.point is not sp.oo and any(
        v.has(sp.log(distance)) for v in (result, *assignments.values())
    ):
        # distance * log(distance) is NaN at 0, where the function equals its limit.
        limit = find_limit_by_expansion(sum_series({key: coefficient}))
        is_at_anchor = sp.Le(distance, 0, evaluate=False)
        result = sp.Piecewise(
            (sp.nan if limit is None else limit, is_at_anchor), (result, True), evaluate=False
        )
    conditions = [condition.xreplace(inverse) for condition in expander.positivity_conditions]
    return _Expansion(distance, Program(result, assignments), conditions)


class _RegimeSelector:
    """Replaces the ranges of one smooth branch in which ``direct`` is inaccurate."""

    def __init__(
        self,
        exact: sp.Expr,
        direct: sp.Expr,
        variable: sp.Symbol,
        grid: FloatArray,
        get_error_floor: Callable[[FloatArray], FloatArray | float],
    ) -> None:
        self.exact, self.direct, self.variable, self.grid = exact, direct, variable, grid
        self.get_error_floor = get_error_floor
        self.parameters = dict.fromkeys((exact + direct).free_symbols - {variable}, _DIMENSIONS)
        self.errors = self._bound_error(Program(direct), variable, grid, grid, [])

    def _bound_error(
        self,
        program: Program,
        symbol: sp.Symbol,
        arguments: FloatArray,
        points: FloatArray,
        positivity_conditions: list[sp.Expr],
    ) -> FloatArray:
        """Relative error bounds at ``points``, where ``symbol`` takes the values ``arguments``."""
        model = RoundingModel({symbol: arguments, **self.parameters}, program.assignments)
        value, error = model.evaluate_with_error(program.result)
        bound = np.nan_to_num(
            error / (abs(value) + _NEGLIGIBLE + self.get_error_floor(points)), nan=1
        )
        # At the anchor a derivative may be infinite, and the first-order bound is undefined.
        bound = np.where(arguments == 0, np.isnan(value), bound)
        for condition in positivity_conditions:
            is_negative = model.evaluate_with_error(condition)[0] <= 0
            bound = np.where(is_negative, 1, bound)
        return np.atleast_2d(bound).max(axis=0).clip(16 * UNIT_ROUNDOFF, 1)

    def _generate_expansions(self, anchor: _Anchor) -> Iterator[_Expansion]:
        """The lowest orders that have an exact leading term."""
        remaining = 2
        for order in range(1, MAX_ORDER + 1):
            expand = partial(_expand_at_anchor, self.exact, self.variable, anchor, order)
            expansion = try_within_budget(expand)
            if isinstance(expansion, OrderTooLowError):
                continue
            if not isinstance(expansion, _Expansion):
                return
            yield expansion
            if not (remaining := remaining - 1):
                return

    def select_regime(self, anchor: _Anchor) -> tuple[_Expansion, sp.Rational] | None:
        """An expansion and the argument up to which it is more accurate, if there is one."""
        points = anchor.sort_grid(self.grid)
        indices = np.searchsorted(self.grid, points)
        current, best, least_cost = self.errors[indices], None, -np.log(16)
        if len(points) < 2 or not (current > RELATIVE_TOLERANCE).any():
            return None
        distances = points if anchor.point is sp.oo else abs(points - float(anchor.point))
        for expansion in self._generate_expansions(anchor):
            errors = self._bound_error(
                expansion.program,
                expansion.distance,
                distances,
                points,
                expansion.positivity_conditions,
            )
            # A loss of accuracy counts more than a gain, and an invalid value ends the range.
            gains = np.log(errors / current) * np.where(errors > current, 8, 1)
            costs = np.where((errors == 1) & (current < 1e-3), np.inf, gains).cumsum()
            count = int(costs[1:].argmin()) + 2
            is_needed = (
                current[:count] > np.maximum(RELATIVE_TOLERANCE, 16 * errors[:count])
            ).any()
            if is_needed and costs[count - 1] < least_cost:
                best, least_cost = (expansion, count, errors), costs[count - 1] - np.log(16)
                if max(errors[:count].max(), *current[count : count + 8], 0) < RELATIVE_TOLERANCE:
                    break
        if best is None:
            return None
        expansion, count, errors = best
        self.errors[indices[:count]] = errors[:count]
        return expansion, sp.Rational(Fraction(points[count - 1]))


def _may_vanish(expression: sp.Expr, variable: sp.Symbol) -> bool:
    """Whether the magnitude has a local minimum above the rounding error, which a root needs."""
    inputs = dict.fromkeys(expression.free_symbols, np.ones(())) | {variable: _DISTANCES}
    values, errors = RoundingModel(inputs, {}).evaluate_with_error(expression)
    lower, upper = abs(values) - errors, abs(values) + errors
    return bool((upper[2:-2] < np.minimum(lower[:-4], lower[4:])).any())


def _find_denominator_roots(branch: sp.Expr, variable: sp.Symbol) -> list[sp.Expr]:
    """The positive constants at which a denominator vanishes, as far as SymPy finds them."""
    bases = {power.base for power in branch.atoms(sp.Pow) if power.exp.is_negative}
    roots = {
        root
        for base in bases
        if base.has(variable) and _may_vanish(base, variable)
        for root in try_within_budget(partial(sp.solve, base, variable)) or ()
        if root.is_number and root.is_positive and not root.has(sp.LambertW, sp.RootOf)
    }
    return sorted(roots, key=float)


def _clip_argument(variable: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    lower = [(low, variable < low)] if low else []
    upper = [(high, variable > high)] if high is not sp.oo else []
    return sp.Piecewise(*lower, *upper, (variable, True))


def _stabilize_branch(selector: _RegimeSelector, roots: list[sp.Expr]) -> Program:
    """Every form is evaluated at every point, so each one's argument is clipped to its range."""
    variable = selector.variable
    anchors = [_Anchor(sp.S.Zero, 1), _Anchor(sp.oo, -1)]
    anchors += [_Anchor(root, side) for root in roots for side in (1, -1)]
    assignments: dict[sp.Symbol, sp.Expr] = {}
    regimes: list[tuple[sp.Expr, sp.Expr, sp.Expr]] = []
    for anchor in anchors:
        if selected := selector.select_regime(anchor):
            expansion, boundary = selected
            low, high = (anchor.point, boundary)[:: anchor.side]
            assignments[clipped := sp.Dummy("clipped")] = _clip_argument(variable, low, high)
            assignments[expansion.distance] = (
                clipped if anchor.point is sp.oo else anchor.side * (clipped - anchor.point)
            )
            assignments |= expansion.program.assignments
            assignments[value := sp.Dummy("expanded")] = expansion.program.result
            regimes.insert(0, (low, high, value))
    if not regimes:
        return Program(selector.direct)
    breakpoints = {sp.S.Zero, sp.oo}.union(*(regime[:2] for regime in regimes))
    pieces: list[tuple[sp.Expr, sp.Basic | bool]] = []
    for low, high in pairwise(sorted(breakpoints, key=float)):
        value = next((v for start, end, v in regimes if start <= low and high <= end), None)
        if value is None:
            assignments[clipped := sp.Dummy("clipped")] = _clip_argument(variable, low, high)
            assignments[value := sp.Dummy("direct")] = selector.direct.xreplace({variable: clipped})
        if pieces and pieces[-1][0] == value:
            pieces.pop()
        pieces.append((value, high is sp.oo or variable <= high))
    assignments[value := sp.Dummy("branch")] = sp.Piecewise(*pieces)
    return Program(value, assignments)


def _build_grid(roots: list[sp.Expr], low: sp.Expr, high: sp.Expr) -> FloatArray:
    offsets = np.r_[0, _DISTANCES, -_DISTANCES]
    grid = np.unique([float(point) + offsets for point in (0, *roots)])
    start, end = (float(low) if low.is_number else 0), (float(high) if high.is_number else np.inf)
    return grid[(start <= grid) & (grid <= end)]


def evaluate_on_grid(program: Program, variable: sp.Symbol, points: FloatArray) -> FloatArray:
    """A function of one variable in float64."""
    model = RoundingModel({variable: points}, program.assignments)
    return model.evaluate_with_error(program.result)[0]


def _name_locals(program: Program) -> Program:
    """Number the used dummies by name, and inline those that only copy another symbol."""
    used = set(program.result.free_symbols)
    for dummy, value in reversed(program.assignments.items()):
        used |= value.free_symbols if dummy in used else set()
    counts: Counter[str] = Counter()
    names: dict[sp.Symbol, sp.Symbol] = {}
    assignments = {}
    for dummy, value in program.assignments.items():
        if value.is_Symbol:
            names[dummy] = value.xreplace(names)
        elif dummy in used:
            counts[dummy.name] += 1
            names[dummy] = sp.Symbol(f"{dummy.name}_{counts[dummy.name]}")
            assignments[names[dummy]] = value.xreplace(names)
    return Program(program.result.xreplace(names), assignments)


def stabilize_pieces(
    exact: Pieces,
    direct: Pieces,
    get_error_floor: Callable[[FloatArray], FloatArray | float] = lambda _: 0,
) -> Program:
    """A program for ``exact`` that uses the equivalent ``direct`` wherever that is accurate.

    The error is measured relative to the magnitude of the value plus ``get_error_floor(argument)``.
    """
    variable, programs = exact.variable, []
    ranges = pairwise([sp.S.Zero, *exact.kinks, sp.oo])
    for branch, fallback, (low, high) in zip(exact.branches, direct.branches, ranges, strict=True):
        with np.errstate(all="ignore"):
            roots = _find_denominator_roots(branch, variable)
            grid = _build_grid(roots, low, high)
            selector = _RegimeSelector(branch, fallback, variable, grid, get_error_floor)
            programs.append(_stabilize_branch(selector, roots))
    result = Pieces(variable, tuple(program.result for program in programs), exact.kinks).expr
    assignments = {name: value for item in programs for name, value in item.assignments.items()}
    return _name_locals(Program(result, assignments))
