"""From expressions with ``Choice`` nodes to disjoint regions, on each of which they are smooth."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sympy as sp

from twomeans_derive.errors import FormulaError
from twomeans_derive.formulas.parser import Choice

MAX_REGIONS = 48
MAX_FACES_PER_REGION = 8


class Cell(NamedTuple):
    """Where every level is negative, the expressions equal ``branches``."""

    levels: tuple[sp.Expr, ...]
    branches: sp.ImmutableMatrix


class UnsupportedBoundaryError(FormulaError):
    """``switch`` changes its sign on a curve that is neither a line nor a conic."""

    def __init__(self, switch: sp.Expr) -> None:
        super().__init__(f"the boundary {switch} = 0 is neither a line nor a conic")
        self.switch = switch


def _compute_signed_square(value: sp.Expr) -> sp.Expr:
    """Return value·|value|, which is ordered like ``value``."""
    factor, rest = value.as_coeff_Mul()
    if rest.is_nonnegative or (rest.is_Pow and rest.exp == sp.S.Half):
        return sp.sign(factor) * value**2
    return sp.Piecewise((-(value**2), value < 0), (value**2, True))


def _remove_square_roots(switch: sp.Expr, point: Sequence[sp.Symbol]) -> sp.Expr:
    """Return an expression of the same sign, for a distance against another or a constant."""
    constant, rest = switch.as_independent(*point, as_Add=True)
    squares = [_compute_signed_square(constant)] * (constant != 0)
    for term in sp.Add.make_args(rest):
        factor, root = term.as_independent(*point, as_Add=False)
        if not (root.is_Pow and root.exp == sp.S.Half):
            return switch
        squares.append(_compute_signed_square(factor) * root.base)
    return sp.Add(*squares) if len(squares) <= 2 else switch


def _list_polynomial_factors(switch: sp.Expr, point: Sequence[sp.Symbol]) -> list[sp.Expr]:
    """Return lines and conics whose product has the sign of ``switch`` almost everywhere."""
    parts = [switch]
    if not switch.is_polynomial(*point):
        numerator, denominator = sp.together(switch).as_numer_denom()
        roots = [f for f in sp.Mul.make_args(denominator) if f.is_Pow and f.exp == sp.S.Half]
        parts = [_remove_square_roots(numerator, point), denominator / sp.Mul(*roots)]
    content, factors = sp.S.One, []
    for part in parts:
        if not part.is_polynomial(*point):
            raise UnsupportedBoundaryError(switch)
        # Coefficients are opaque, so that SymPy factors a plain polynomial.
        opaque = {
            item: sp.Dummy()
            for item in part.atoms(sp.Function, sp.Pow)
            if not (item.is_Pow and item.exp.is_Integer)
        }
        restore = {dummy: item for item, dummy in opaque.items()}
        product = sp.factor(part.xreplace(opaque))
        odd = [(b.xreplace(restore), n) for b, n in product.as_powers_dict().items() if n % 2]
        variable = [base for base, _ in odd if base.has(*point) and not base.is_positive]
        if len(variable) == 1 and _get_degree(part, point) == _get_degree(variable[0], point):
            factors.append(part)
            continue
        content *= sp.Mul(*(base for base, _ in odd if not base.has(*point)))
        factors += variable
    if any(_get_degree(factor, point) > 2 for factor in factors):
        raise UnsupportedBoundaryError(switch)
    return [content * factors[0], *factors[1:]] if factors else [content]


def _get_degree(polynomial: sp.Expr, point: Sequence[sp.Symbol]) -> int:
    return int(sp.Poly(polynomial, *point, domain=sp.EX).total_degree())


def _find_implied_sign(level: sp.Expr, known: Sequence[sp.Expr], point: Sequence[sp.Symbol]) -> int:
    """Return the sign of ``level`` where all of ``known`` are negative, or 0 if it may vary."""
    polynomial = sp.Poly(level, *point, domain=sp.EX)
    for other in (sp.Poly(item, *point, domain=sp.EX) for item in known):
        if polynomial.monoms()[0] != other.monoms()[0]:
            continue
        ratio = sp.cancel(polynomial.LC() / other.LC())
        if ratio.is_number and (offset := sp.expand(level - ratio * other.as_expr())).is_number:
            if ratio > 0 and offset <= 0:
                return -1
            if ratio < 0 and offset >= 0:
                return 1
    return 0


def _split_cell(cell: Cell, point: Sequence[sp.Symbol]) -> Iterator[Cell]:
    choices = sorted(cell.branches.atoms(Choice), key=sp.default_sort_key)
    # The outermost choices come first, since they may discard the others.
    ready = [choice for choice in choices[::-1] if not choice.args[0].has(Choice)]
    if not ready:
        yield cell
        return
    choice = ready[0]
    switch, negative, other = choice.args
    level, *rest = _list_polynomial_factors(switch, point) if switch.has(*point) else [switch]
    if not level.has(*point):
        value = sp.Piecewise((negative, level < 0), (other, True))
        yield from _split_cell(
            cell._replace(branches=cell.branches.xreplace({choice: value})), point
        )
        return
    implied = _find_implied_sign(level, cell.levels, point)
    for sign in [implied] if implied else (-1, 1):
        levels = cell.levels if implied else (*cell.levels, -sign * level)
        if len(levels) > MAX_FACES_PER_REGION:
            raise FormulaError(f"a region exceeds the limit of {MAX_FACES_PER_REGION} boundaries")
        value = Choice(sign * sp.Mul(*rest), negative, other)
        yield from _split_cell(Cell(levels, cell.branches.xreplace({choice: value})), point)


def find_regions(expressions: Sequence[sp.Expr], point: Sequence[sp.Symbol]) -> list[Cell]:
    """Return disjoint cells that cover every point at which an expression is not zero.

    A cell may be empty for some values of the parameters, or for all.
    """
    cells = []
    for count, cell in enumerate(_split_cell(Cell((), sp.ImmutableMatrix(expressions)), point), 1):
        if count > MAX_REGIONS:
            raise FormulaError(f"they exceed the limit of {MAX_REGIONS} regions for one label")
        if any(branch != 0 for branch in cell.branches):
            cells.append(cell)
    return cells
