"""``tm.Mixture``."""

from dataclasses import dataclass

from twomeans.resolve import resolve_family, resolve_penalty
from twomeans.types import FormulaLike, NumberLike
from twomeans_numeric.core import validation
from twomeans_numeric.models import KMeansMethod, TwoGroupModel, TwoMeansCase


@dataclass(frozen=True)
class Mixture:
    """Two groups of one spherical family: ``pi1 * F(-delta/2 e1) + (1 - pi1) * F(+delta/2 e1)``.

    A number that is given as a string or a ``Fraction`` is exact.

    Parameters
    ----------
    delta : number
        The distance between the groups' centres.
    p : int, default 2
        The dimension.
    pi1 : number, default 0.5
        The weight of the left group.
    sigma : number, default 1
        The scale: each group has the scatter ``sigma**2 * I``.
    family : str or SymPy expression, default "normal"
        A built-in such as ``"student(4)"``, or a generator in the squared radius ``r``.

    Examples
    --------
    >>> import twomeans as tm
    >>> print(tm.Mixture(3, p=5, family="student(4)"))
    student(4) groups, Δ = 3, p = 5, π₁ = 0.5, σ = 1
    """

    delta: NumberLike
    p: int = 2
    pi1: NumberLike = 0.5
    sigma: NumberLike = 1
    family: FormulaLike = "normal"

    def __post_init__(self) -> None:
        object.__setattr__(self, "p", resolve_mixture(self).p)

    def __str__(self) -> str:
        name = resolve_family(self.family).name
        return f"{name} groups, Δ = {self.delta}, p = {self.p}, π₁ = {self.pi1}, σ = {self.sigma}"


def resolve_mixture(model: Mixture) -> TwoGroupModel:
    """Return the model in exact numbers, with its family's generated code."""
    family = resolve_family(model.family, validation.validate_dimension(model.p))
    return TwoGroupModel.from_arguments(model.delta, model.p, model.pi1, model.sigma, family)


def resolve_two_means(
    model: Mixture, penalty: FormulaLike = "means", trim: NumberLike = 0
) -> TwoMeansCase:
    """Return the model and the options of 2-means in exact numbers."""
    method = KMeansMethod.from_arguments(resolve_penalty(penalty), trim)
    return TwoMeansCase.from_parts(resolve_mixture(model), method)
