"""Linear rules that minimise the mean of a convex loss of the margin."""

from itertools import pairwise

import sympy as sp

from twomeans_derive.calculus.boundary import Region
from twomeans_derive.calculus.growth import evaluate_at_point, require_simple_growth
from twomeans_derive.errors import FormulaError
from twomeans_derive.estimators.definition import (
    EVERYWHERE,
    LOG_ODDS,
    Definition,
    convert_moduli,
    define_face,
    define_loss_term,
    define_numbered_region,
    rewrite_exponentials,
)
from twomeans_derive.formulas.parser import parse_formula
from twomeans_derive.formulas.pieces import MAX_KINKS, Pieces, split_at_kinks
from twomeans_derive.notation import define_symbol, label, u, y

m = sp.Symbol("m", real=True)
COEFFICIENTS = tuple(
    define_symbol(f"beta_{index}", text, f"{role} of the fitted linear function")
    for index, text, role in (
        ("0", "β₀", "the intercept"),
        ("u", "β_u", "the slope in u"),
        ("y", "β_y", "the slope in y"),
    )
)
MARGIN = label * sp.ImmutableMatrix(COEFFICIENTS).dot([1, u, y])
# The built-in losses: each one's title and formula.
LOSSES = {
    "logistic": ("the logistic rule", "log(1 + exp(-m))"),
    "hinge": ("the hinge rule", "max(0, 1 - m)"),
    "squared-hinge": ("the squared-hinge rule", "max(0, 1 - m)^2"),
    "exponential": ("the exponential rule", "exp(-m)"),
}
# Convexity is tested at this many points of each branch.
_SAMPLE_COUNT = 48
_ZERO_TOLERANCE = 1e-30


def parse_margin_loss(formula: str | sp.Expr) -> Pieces:
    """Return a loss of the margin ``m`` on the whole line, as smooth branches between kinks."""
    loss = convert_moduli(parse_formula(formula, [m]))
    branches, kinks = [], []
    for sign, name in ((-1, "-m"), (1, "m")):
        size = sp.Symbol(name, positive=True)
        half = split_at_kinks(loss.xreplace({m: sign * size}), size)
        branches += [branch.xreplace({size: sign * m}) for branch in half.branches[::sign]]
        kinks += [sign * kink for kink in half.kinks[::sign]] + [sp.S.Zero] * (sign < 0)
    is_kink = [before != after for before, after in pairwise(branches)]
    pieces = Pieces(
        m,
        tuple(b for b, is_kept in zip(branches, [*is_kink, True], strict=True) if is_kept),
        tuple(kink for kink, is_kept in zip(kinks, is_kink, strict=True) if is_kept),
    )
    if len(pieces.kinks) > MAX_KINKS:
        raise FormulaError(f"it has {len(pieces.kinks)} kinks, and the limit is {MAX_KINKS}")
    for branch in pieces.branches:
        require_simple_growth(branch, [m])
    return pieces.map(rewrite_exponentials)


def _evaluate_branch(branch: sp.Expr, point: sp.Expr) -> sp.Expr:
    value = evaluate_at_point(branch, {m: point})
    if not (value.is_real and value.is_finite):
        raise FormulaError(f"it is not finite and differentiable at m = {float(point):.4g}")
    return value


def _list_sample_points(low: sp.Expr, high: sp.Expr) -> list[sp.Expr]:
    """Return ascending points of an interval, which crowd towards its finite ends."""
    offsets = [sp.Float(2, 60) ** (sp.Rational(k, 3) - 6) for k in range(_SAMPLE_COUNT)]
    if low.is_finite and high.is_finite:
        return [low + (high - low) * offset / (offset + 4) for offset in offsets]
    if low.is_finite or high.is_finite:
        return sorted(low + offset if low.is_finite else high - offset for offset in offsets)
    return sorted([sp.S.Zero, *offsets, *(-offset for offset in offsets)])


def require_convex_loss(loss: Pieces) -> None:
    """Raise ``FormulaError`` unless the loss is continuous, convex, and decreasing at 0."""
    for kink, jump in zip(loss.kinks, loss.jumps, strict=True):
        if not abs(_evaluate_branch(jump, kink)) < _ZERO_TOLERANCE:
            raise FormulaError(f"it jumps at m = {kink}, and must be continuous")
    slope, ends = loss.differentiate(), [-sp.oo, *loss.kinks, sp.oo]
    samples = []
    for value, branch, interval in zip(loss.branches, slope.branches, pairwise(ends), strict=True):
        points = _list_sample_points(*interval)
        for point in (points[0], points[-1]):
            _evaluate_branch(value, point)
        inner = (interval[0] + _ZERO_TOLERANCE, *points, interval[1] - _ZERO_TOLERANCE)
        inner_points = [point for point in inner if point.is_finite and point not in interval]
        samples += [(point, _evaluate_branch(branch, point)) for point in inner_points]
    for (_, before), (point, after) in pairwise(samples):
        if after < before - _ZERO_TOLERANCE * (1 + abs(before)):
            raise FormulaError(f"it is not convex: its slope decreases at m = {float(point):.3g}")
    if samples[0][1] == samples[-1][1]:
        raise FormulaError("it is linear in m, so its mean has no minimum")
    if not _evaluate_branch(_get_branch_at_zero(slope), sp.S.Zero) < 0:
        raise FormulaError(
            "its slope just above m = 0 is not negative, so it does not reward a positive margin"
        )


def _get_branch_at_zero(pieces: Pieces) -> sp.Expr:
    return pieces.branches[sum(bool(kink <= 0) for kink in pieces.kinks)]


def _derive_start_factor(loss: Pieces) -> sp.Expr:
    """Return the minimiser over the log odds, as the groups approach each other."""
    slope = _get_branch_at_zero(loss.differentiate())
    factor = evaluate_at_point(-slope / (2 * slope.diff(m)), {m: sp.S.Zero})
    is_usable = factor.is_positive and factor.is_finite
    return sp.Rational(str(factor.evalf(12))) if is_usable else sp.S.Half


def define_margin_loss(name: str, title: str, loss: Pieces) -> Definition:
    """Return the first-order conditions of the mean loss, with one region for each branch."""
    terms = []
    for index, branch in enumerate(loss.branches):
        faces = [
            define_face(number + 1, sign * (MARGIN - loss.kinks[number]))
            for number, sign in ((index - 1, -1), (index, 1))
            if 0 <= number < len(loss.kinks)
        ]
        region = Region(define_numbered_region(index + 1), tuple(faces)) if faces else EVERYWHERE
        if branch != 0:
            terms.append(define_loss_term(branch.xreplace({m: MARGIN}), COEFFICIENTS, region))
    factor = _derive_start_factor(loss)
    return Definition(
        name,
        title,
        "The parameters are the coefficients of a linear function. They minimise the mean loss of "
        "the margin, which is the label times that function.",
        COEFFICIENTS[:2],
        tuple(terms),
        -sp.ImmutableMatrix(COEFFICIENTS[1:]),
        -COEFFICIENTS[0],
        transverse=COEFFICIENTS[2:],
        start={theta: factor * odds for theta, odds in zip(COEFFICIENTS, LOG_ODDS, strict=True)},
        is_margin_loss=True,
    )


def define_built_in_losses() -> list[Definition]:
    return [
        define_margin_loss(name, title, parse_margin_loss(formula))
        for name, (title, formula) in LOSSES.items()
    ]


def define_custom_loss(formula: str | sp.Expr) -> Definition:
    """Return the definition of a user's loss, after checking it."""
    loss = parse_margin_loss(formula)
    require_convex_loss(loss)
    return define_margin_loss("margin-loss", "the margin-loss rule", loss)
