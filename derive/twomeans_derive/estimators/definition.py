"""What defines a method: estimating equations over regions, and the rule that their root gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import sympy as sp

from twomeans_derive.calculus.boundary import Face, Region
from twomeans_derive.calculus.integrals import SURFACE_MEASURE, define_region
from twomeans_derive.calculus.logistic import expit, logaddexp
from twomeans_derive.formulas.parser import FUNCTIONS
from twomeans_derive.mathtext import convert_to_subscript
from twomeans_derive.notation import LABELS, TABLE, Penalty, define_symbol, label, u, y

# The coordinates in which parameters act. The other p - 2 enter through their length z alone.
PLANAR_POINT = sp.ImmutableMatrix([u, y])
EVERYWHERE = Region(define_region("everywhere", "ℝᵖ"), ())
TABLE.add_entry("Zⱼ", "a region in which the score is smooth")
TABLE.add_entry("Γⱼ", "a boundary between such regions")

# What a starting point may depend on: the groups' means, the first group's weight, a group's
# covariance, and a linear approximation of the log odds of the second group.
GROUP_MEANS = {
    sign: sp.ImmutableMatrix(sp.symbols(f"{name}_mean_u {name}_mean_y", real=True))
    for sign, name in zip(LABELS, ("first", "second"), strict=True)
}
first_weight, group_variance = sp.symbols("first_weight group_variance", positive=True)
GROUP_SCATTER = (
    group_variance,
    sp.Symbol("covariance_uy", real=True),
    sp.Symbol("variance_y", positive=True),
)
LOG_ODDS = sp.symbols("log_odds_0 log_odds_u log_odds_y", real=True)
MODEL_SUMMARY = (*GROUP_MEANS[-1], *GROUP_MEANS[1], first_weight, *GROUP_SCATTER, *LOG_ODDS)


@dataclass(frozen=True)
class Term:
    """The part of the estimating equations that one region contributes.

    Attributes
    ----------
    region : Region
        Its faces may move with the parameters, and may depend on the label.
    score : Matrix
        The integrand ψ, with one row for each parameter.
    loss : Expr or None
        The integrand of the objective, where the equations are those of a minimum.
    """

    region: Region
    score: sp.ImmutableMatrix
    loss: sp.Expr | None = None


@dataclass(frozen=True)
class Definition:
    """A root of Σ over terms of ∫ ψ dF = 0, and a linear rule.

    A point is (u, y, z): its coordinate along the axis, one coordinate across the axis, and the
    length of the other p - 2.

    Attributes
    ----------
    name : str
        The value of the argument ``method``.
    title : str
        The method's name in a sentence.
    description : str
        The meaning of the parameters, and the source of the method.
    axial : tuple of Symbol
        The parameters that exist at every p.
    terms : tuple of Term
        The rows of each score follow ``parameters``.
    direction, intercept : Matrix and Expr
        A point goes to the first group where direction·(u, y) + intercept > 0, as in rule (2).
    isotropic : tuple of Symbol
        The parameters that all coordinates across the axis share; absent at p = 1.
    transverse : tuple of Symbol
        The parameters that change sign with y. Each of the p - 1 coordinates has a copy.
    start : mapping
        An approximate root, in the symbols of ``MODEL_SUMMARY``.
    dimension : int or None
        The only p for which the method is defined, 1 or 2. Such a method need not be symmetric in
        y: all of its parameters count as axial, and its faces may be conics.
    is_margin_loss : bool
        Whether the parameters are a linear function's coefficients, and the loss is convex in them.
    """

    name: str
    title: str
    description: str
    axial: tuple[sp.Symbol, ...]
    terms: tuple[Term, ...]
    direction: sp.ImmutableMatrix
    intercept: sp.Expr
    isotropic: tuple[sp.Symbol, ...] = ()
    transverse: tuple[sp.Symbol, ...] = ()
    start: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)
    dimension: int | None = None
    is_margin_loss: bool = False

    @property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        return *self.axial, *self.isotropic, *self.transverse

    @property
    def is_labelled(self) -> bool:
        """Whether the method learns from the points' labels."""
        return any(
            item.has(label)
            for t in self.terms
            for item in (t.score, *(f.level for f in t.region.faces))
        )

    @property
    def has_penalty(self) -> bool:
        """Whether the scores hold the unevaluated Ω."""
        return any(term.loss is not None and term.loss.has(Penalty) for term in self.terms)

    @property
    def identifier(self) -> str:
        """The name as a Python identifier."""
        return self.name.replace("2-", "two_").replace("-", "_").replace("(", "_").rstrip(")")


def define_loss_term(
    loss: sp.Expr, parameters: tuple[sp.Symbol, ...], domain: Region = EVERYWHERE
) -> Term:
    """Return the term of a loss that is continuous across the faces of ``domain``.

    The score is minus the gradient, so that M is negative definite at a minimum.
    """
    return Term(domain, -sp.ImmutableMatrix([loss]).jacobian(parameters).T, loss)


def define_numbered_region(number: int) -> sp.Symbol:
    return define_region(f"region_{number}", f"Z{convert_to_subscript(str(number))}")


def define_face(number: int, level: sp.Expr) -> Face:
    """Return a numbered face of the region in which ``level`` is negative."""
    text = f"Γ{convert_to_subscript(str(number))}"
    return Face(define_region(f"face_{number}", text, measure=SURFACE_MEASURE), level)


def convert_moduli(expression: sp.Expr) -> sp.Expr:
    """Return each ``Abs``, which SymPy makes of the root of a square, as a choice of two signs."""
    return expression.replace(sp.Abs, FUNCTIONS["abs"])


def _split_logarithms(total: sp.Expr) -> list[sp.Expr] | None:
    """Return the logarithms of the two terms of a sum of positive multiples of exponentials."""
    if not (total.is_Add and len(total.args) == 2 and total.has(sp.exp)):
        return None
    logarithms = []
    for factor, rest in (term.as_coeff_Mul() for term in total.args):
        if not factor.is_positive or not (rest == 1 or isinstance(rest, sp.exp)):
            return None
        logarithms.append(sp.log(factor) + (0 if rest == 1 else rest.args[0]))
    return logarithms


def rewrite_exponentials(expression: sp.Expr) -> sp.Expr:
    """Return logarithms and reciprocals of sums of exponentials in forms that cannot overflow."""

    def rewrite_node(node: sp.Expr) -> sp.Expr:
        argument = node.args[0]
        if isinstance(node, sp.log) and isinstance(argument, sp.cosh):
            return logaddexp(argument.args[0], -argument.args[0]) - sp.log(2)
        if (logarithms := _split_logarithms(argument)) is None:
            return node
        first, second = logarithms
        if isinstance(node, sp.log):
            return logaddexp(first, second)
        is_reciprocal = node.exp.is_Integer and node.exp < 0 and first.is_number
        return (expit(first - second) / sp.exp(first)) ** -node.exp if is_reciprocal else node

    return expression.replace(lambda node: isinstance(node, sp.log | sp.Pow), rewrite_node)


def get_membership(sign: int) -> sp.Expr:
    """Return the indicator of the group with the label ``sign``."""
    return (1 + sign * label) / 2


def define_group_means() -> dict[int, sp.ImmutableMatrix]:
    """Return parameters for each group's mean in (u, y), by the group's label."""
    return {
        sign: sp.ImmutableMatrix(
            [
                define_symbol(
                    f"mean_{j}{axis}",
                    f"μ̂_{j}{axis}",
                    f"coordinate {axis} of group {j}'s fitted mean",
                )
                for axis in "uy"
            ]
        )
        for j, sign in enumerate(LABELS, 1)
    }
