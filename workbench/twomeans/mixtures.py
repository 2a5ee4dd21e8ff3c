"""``tm.GeneralMixture`` and ``tm.Component``."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from twomeans.clusters import NormalMixture, format_point
from twomeans.display import Table, Tabular
from twomeans.models import Mixture, resolve_mixture
from twomeans.resolve import resolve_family
from twomeans.types import FormulaLike, NumberLike
from twomeans_numeric import mixture_models
from twomeans_numeric.core import validation
from twomeans_numeric.core.types import Array
from twomeans_numeric.mixture_models import ComponentShape, MixtureModel

PAPER_MODEL_NAMES = ("IN", "T", "DN", "SN")


def _format_scatter(scatter: Fraction | Array) -> str:
    if isinstance(scatter, Fraction):
        return format_point(np.array([scatter]))
    return "(" + ", ".join([*map(format_point, scatter[:3]), *["…"] * (len(scatter) > 3)]) + ")"


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Component:
    """One group of a `GeneralMixture`: elliptical, or skew-normal.

    An elliptical density is proportional to ``g((x - mean)' inv(scatter) (x - mean))``. Strings and
    fractions are exact, and a float stands for its binary value.

    Parameters
    ----------
    mean : array_like of shape (p,), or a number for p = 1
        The centre. For a skew-normal too it is the mean, not the location parameter.
    scatter : number or array_like of shape (p, p), default 1
        σ² for the scatter σ²I, or a positive definite matrix. It is the covariance only for a
        normal component without skewness.
    family : str or SymPy expression, default "normal"
        A built-in such as ``"student(4)"``, or a generator g in the squared radius ``r``.
    skewness : array_like of shape (p,), optional
        Azzalini's α, for the family normal. The density is ``2 φ(z; scatter) Φ(α' z / ω)``, where z
        is x less the location, and ω holds the roots of the scatter's diagonal.

    Examples
    --------
    >>> import twomeans as tm
    >>> tm.Component([1.5, 0.5], [[2, 0.6], [0.6, 0.5]], "student(5)")
    Component(mean=(1.5, 0.5), scatter=((2, 0.6), (0.6, 0.5)), family='student(5)')
    """

    mean: Array
    scatter: Fraction | Array
    family: FormulaLike
    skewness: Array | None

    def __init__(
        self,
        mean: ArrayLike | NumberLike,
        scatter: ArrayLike | NumberLike = 1,
        family: FormulaLike = "normal",
        skewness: ArrayLike | NumberLike | None = None,
    ) -> None:
        center = mixture_models.validate_mean(mean)
        p = len(center)
        values = {
            "mean": center,
            "scatter": mixture_models.validate_scatter(scatter, p),
            "family": family,
            "skewness": mixture_models.validate_skewness(skewness, p, resolve_family(family, p)),
        }
        for value in values.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self).update(values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Component) and all(
            np.array_equal(value, vars(other)[name]) for name, value in vars(self).items()
        )

    def __hash__(self) -> int:
        return hash((len(self.mean), self.mean[0], self.family))

    def __reduce__(self) -> tuple[object, ...]:
        return Component, (self.mean, self.scatter, self.family, self.skewness)

    def __repr__(self) -> str:
        skewness = "" if self.skewness is None else f", skewness={format_point(self.skewness)}"
        return (
            f"Component(mean={format_point(self.mean)}, scatter={_format_scatter(self.scatter)}, "
            f"family={resolve_family(self.family).name!r}{skewness})"
        )


@dataclass(frozen=True, init=False, repr=False)
class GeneralMixture(Tabular):
    """Any number of groups, each with its own mean, scatter and family, or skew-normal.

    Parameters
    ----------
    components : sequence of Component
        All of one dimension p.
    weights : array_like of shape (groups,)
        They add up to 1.

    Examples
    --------
    >>> import twomeans as tm
    >>> tilted = tm.Component([1.5, 0.5], [[2, 0.6], [0.6, 0.5]])
    >>> model = tm.GeneralMixture([tm.Component([-1.5, 0]), tilted], [0.4, 0.6])
    >>> print(f"{tm.analyze(model).error_rate:.10f}")
    0.1424947936
    """

    components: tuple[Component, ...]
    weights: tuple[Fraction, ...]

    def __init__(self, components: Iterable[Component], weights: ArrayLike) -> None:
        items = tuple(components) if np.iterable(components) else ()
        if not items or not all(isinstance(item, Component) for item in items):
            raise ValueError(
                "components must be a sequence of at least one Component; "
                f"got {validation.format_value(components)}"
            )
        validation.validate_integer(
            "the number of components", len(items), 1, mixture_models.MAX_GROUP_COUNT
        )
        for index, item in enumerate(items):
            if item in items[:index]:
                raise ValueError(
                    f"components must differ; components {items.index(item)} and {index} are equal"
                )
        fractions = mixture_models.validate_weights(weights, len(items))
        vars(self).update(components=items, weights=tuple(fractions))
        resolve_general_mixture(self)

    @classmethod
    def from_paper(cls, name: str, delta: NumberLike = 3, p: int = 5) -> GeneralMixture:
        """Return a model of Section 6 of Ruwet and Haesbroeck: two groups at ∓Δ/2 e₁.

        Parameters
        ----------
        name : {"IN", "T", "DN", "SN"}
            Standard normal; Student's t with 4 degrees of freedom and the covariance I; normal with
            unit variances and every correlation 0.3; or skew-normal with the scatter I and α = e₁.
        delta : number, default 3
            The distance between the groups' means.
        p : int, default 5

        Returns
        -------
        GeneralMixture

        Examples
        --------
        >>> import twomeans as tm
        >>> print(f"{tm.analyze(tm.GeneralMixture.from_paper('DN', delta=3, p=5)).error_rate:.10f}")
        0.0916652763
        """
        validation.validate_choice("the model's name", name, PAPER_MODEL_NAMES)
        limit = (
            mixture_models.MAX_FULL_DIMENSION if name in ("DN", "SN") else validation.MAX_DIMENSION
        )
        axis = (np.arange(validation.validate_integer("p", p, 1, limit)) == 0).astype(int)
        half = validation.validate_positive("delta", delta) / 2
        means = [axis * (float(x) if half < 2**53 and float(x) == x else x) for x in (-half, half)]
        scatter: Fraction | Array = Fraction(1, 2) if name == "T" else Fraction(1)
        if name == "DN":
            scatter = (3 + 7 * np.eye(len(axis), dtype=int)).astype(object) / Fraction(10)
        family, skewness = "student(4)" if name == "T" else "normal", axis if name == "SN" else None
        return cls([Component(mean, scatter, family, skewness) for mean in means], ["1/2"] * 2)

    @property
    def p(self) -> int:
        """The dimension."""
        return len(self.components[0].mean)

    def __reduce__(self) -> tuple[object, ...]:
        return GeneralMixture, (self.components, self.weights)

    def table(self) -> Table:
        """Return the components as a table.

        Returns
        -------
        Table

        Examples
        --------
        >>> import twomeans as tm
        >>> tm.GeneralMixture.from_paper("SN", p=2)
        General mixture, p = 2
        group  weight  mean       scatter  family  skewness
            0     0.5  (-1.5, 0)  1        normal  (1, 0)
            1     0.5  (1.5, 0)   1        normal  (1, 0)
        """
        rows = [
            [
                index,
                float(self.weights[index]),
                format_point(item.mean),
                _format_scatter(item.scatter),
                resolve_family(item.family).name,
                "" if item.skewness is None else format_point(item.skewness),
            ]
            for index, item in enumerate(self.components)
        ]
        count = 5 + any(row[-1] for row in rows)
        columns = ["group", "weight", "mean", "scatter", "family", "skewness"][:count]
        return Table(f"General mixture, p = {self.p}", columns, [row[:count] for row in rows])


def resolve_general_mixture(model: GeneralMixture | NormalMixture | Mixture) -> MixtureModel:
    """Return any model in exact numbers, with its families' generated code."""
    if isinstance(model, NormalMixture):
        shapes = [ComponentShape(model.sigma**2, resolve_family("normal"))] * len(model.means)
        return MixtureModel(model.means, model.weights, shapes, model.sigma)
    if isinstance(model, Mixture):
        pair = resolve_mixture(model)
        means = np.outer([-1, 1], np.arange(pair.p) == 0) * (pair.half_delta * pair.sigma)
        shapes = [ComponentShape(pair.sigma**2, pair.family)] * 2
        return MixtureModel(means, np.array([pair.pi1, 1 - pair.pi1]), shapes, pair.sigma)
    shapes = [
        ComponentShape(item.scatter, resolve_family(item.family), item.skewness)
        for item in model.components
    ]
    return MixtureModel.from_components(
        [item.mean for item in model.components], np.array(model.weights), shapes
    )
