"""The supremum of the influence function of the centres."""

from functools import partial
from itertools import pairwise

import sympy as sp

from twomeans_derive.calculus.spherical import cosine
from twomeans_derive.estimators.kmeans import CLUSTERS, transverse_center
from twomeans_derive.formulas.budget import try_within_budget
from twomeans_derive.formulas.forms import PenaltyForm, x
from twomeans_derive.formulas.pieces import evaluate_at_sample
from twomeans_derive.notation import center, radius, trim
from twomeans_derive.population import Population


class Max(sp.Max):  # type: ignore[misc]
    """SymPy's ``Max``, evaluated only for plain numbers. It keeps the name for SymPy's printers.

    The original compares its arguments whenever it is rebuilt, as in ``subs`` or unpickling, and
    on long formulas that takes minutes.
    """

    def __new__(cls, *args: sp.Expr | int, **options: bool) -> sp.Expr:
        distinct = tuple(dict.fromkeys(map(sp.S, args)))
        if len(distinct) == 1 or all(arg.is_Number for arg in distinct):
            return sp.Max(*distinct)
        maximum = sp.Expr.__new__(cls, *distinct)
        maximum._argset = frozenset(distinct)
        return maximum

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        first, rest = self.args[0], Max(*self.args[1:])
        is_first = sp.Ge(first, rest, evaluate=False)
        return sp.Piecewise(
            (first.diff(symbol), is_first), (rest.diff(symbol), True), evaluate=False
        )


def derive_boundedness(penalty: PenaltyForm, is_trimmed: bool) -> sp.Basic:
    """Return whether Ω' is bounded on the distances that are kept."""
    limits = penalty.slope_limits[: 1 if is_trimmed else 2]
    if sp.oo not in limits and sp.nan in limits:
        raise ValueError(f"SymPy finds no limit of the slope of the penalty {penalty.pieces.expr}")
    return sp.And(*(_is_finite(limit) for limit in limits))


def _is_finite(limit: sp.Expr) -> sp.Basic:
    if isinstance(limit, sp.Piecewise):
        return sp.Not(sp.Or(*(case for value, case in limit.args if value is sp.oo)))
    return sp.S(limit is not sp.oo)


def _find_turning_points(curvature: sp.Expr) -> list[sp.Expr] | None:
    simplified = sp.simplify(curvature)
    if simplified.is_nonnegative or simplified.is_nonpositive:
        return []
    roots = sp.solveset(simplified, x, sp.S.Reals)
    return list(roots) if isinstance(roots, sp.FiniteSet) or roots is sp.S.EmptySet else None


def _derive_slope_supremum(penalty: PenaltyForm) -> sp.Expr:
    """Return sup Ω', which is at an end of a branch or where Ω'' is 0."""
    slope, candidates = penalty.slope, list(penalty.slope_limits)
    if penalty.scale_free:
        return slope.expr.subs(x, 1)
    for branch, ends in zip(
        slope.branches, pairwise([sp.S.Zero, *slope.kinks, sp.oo]), strict=True
    ):
        roots = try_within_budget(partial(_find_turning_points, branch.diff(x)))
        if roots is None:
            raise ValueError(f"SymPy finds no supremum of the slope {slope.expr} of the penalty")
        lower, upper = map(evaluate_at_sample, ends)
        points = [root for root in roots if lower < evaluate_at_sample(root) < upper]
        candidates += [branch.subs(x, at) for at in (*points, *ends) if at not in (0, sp.oo)]
    return sp.Max(*candidates)


def derive_supremum(population: Population, penalty: PenaltyForm) -> sp.Expr:
    """Return sup ‖IF(x; T1, T2)‖, for a penalty under which it is finite."""
    parameters = population.definition.parameters
    is_trimmed, is_planar = radius in parameters, population.model.dimension != 1
    axial, transverse = (
        [population.derive_score_weights(theta) if present else {} for theta in pair.values()]
        for pair, present in ((center, True), (transverse_center, is_planar))
    )
    mass_row = parameters.index(radius) if is_trimmed else len(parameters)

    def derive_square(cluster: int, slope: sp.Expr, mass_score: sp.Expr) -> sp.Expr:
        """Return the squared norm at a score of the length ``slope`` and the direction cosine."""
        row, other_row = (parameters.index(pair[cluster]) for pair in (center, transverse_center))
        score = slope * cosine * (1 if cluster == 1 else -1)
        along = sum((w.get(row, 0) * score + w.get(mass_row, 0) * mass_score) ** 2 for w in axial)
        across = sum(w.get(other_row, 0) ** 2 for w in transverse)
        return sp.S(along + across * slope**2 * (1 - cosine**2))

    if not is_trimmed:
        # The square is linear in the squared cosine, and a cluster has points at both extremes.
        squares = (derive_square(i, sp.S.One, sp.S.Zero) for i in CLUSTERS)
        extremes = [square.subs(cosine, c) for square in squares for c in (-1, 0)[: 1 + is_planar]]
        return _derive_slope_supremum(penalty) * sp.sqrt(Max(*extremes))
    if not (penalty.scale_free and penalty.orders[0] in (1, 2)):
        raise ValueError(
            "with trim, gross_error_sensitivity has a formula only for the penalties means and "
            "medoids; tm.analyze computes it for any penalty"
        )
    # The square is convex in the score, so it is greatest where the score is longest.
    edge, fraction = population.root[radius], population.evaluate(trim)
    half_gap = (population.root[center[2]] - population.root[center[1]]) / 2
    max_cosine = sp.Min(half_gap / edge, 1) if penalty.orders[0] == 2 else sp.S.One
    candidates = [derive_square(1, sp.S.Zero, fraction - 1)]
    for i in CLUSTERS:
        square = derive_square(i, penalty.slope.expr.subs(x, edge), fraction)
        cosines = [sp.S.NegativeOne, max_cosine]
        if is_planar:
            vertex = -square.diff(cosine).subs(cosine, 0) / square.diff(cosine, 2)
            cosines.append(Max(-1, -Max(-vertex, -max_cosine)))
        candidates += [square.xreplace({cosine: value}) for value in cosines]
    return sp.sqrt(Max(*candidates))
