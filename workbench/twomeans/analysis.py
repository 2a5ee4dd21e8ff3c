"""``tm.analyze``."""

from typing import Any

import numpy as np

from twomeans.clusters import NormalMixture, format_point
from twomeans.display import Table, Tabular, convert_to_json_value, format_cell
from twomeans.mixtures import GeneralMixture, resolve_general_mixture
from twomeans.models import Mixture, resolve_mixture
from twomeans.resolve import resolve_family, resolve_penalty
from twomeans.types import FormulaLike, NumberLike
from twomeans_numeric.core import validation
from twomeans_numeric.models import TWO_MEANS, KMeansMethod, Method, load_method, validate_method
from twomeans_numeric.problems.base import OffAxisError, Problem
from twomeans_numeric.problems.methods import build_two_group_problem
from twomeans_numeric.problems.mixtures import MixtureProblem
from twomeans_numeric.problems.results import Results
lazy from twomeans_numeric.problems.general_methods import GeneralMethodProblem

type Model = Mixture | NormalMixture | GeneralMixture

_LABELS = {
    "centers": "centres, on the axis",
    "cutoff": "cut-off",
    "radius": "trimming radius",
    "unique": "unique optimum",
    "objective": "objective",
    "error_rate": "error rate",
    "bayes_error_rate": "Bayes error rate",
    "a_loss": "A-Loss",
    "bounded_influence": "bounded influence",
    "gross_error_sensitivity": "gross-error sensitivity",
}
_RATES = ("error_rate", "bayes_error_rate", "a_loss")
_MAX_JSON_ROWS = 100


class Analysis(Tabular, Results):
    """The result of `analyze`: a model's population rule, and how contamination moves it.

    Each quantity is computed on first use. One that does not exist raises a ``ValueError`` that
    says why, and ``hasattr`` is false for it.

    Attributes
    ----------
    model : Mixture, NormalMixture or GeneralMixture
    method, penalty, sampling : str
    trim : number
    k : int
        The number of clusters, or of classes.
    digits : int or None

    Examples
    --------
    >>> import twomeans as tm
    >>> result = tm.analyze(tm.Mixture(3))
    >>> print(f"{result.error_rate:.6f} {result.a_loss:.6f}")
    0.066807 0.281754
    """

    def __init__(
        self,
        model: Model,
        penalty: FormulaLike,
        trim: NumberLike,
        sampling: str,
        digits: int | None,
        k: int | None = None,
        method: Method = TWO_MEANS,
    ) -> None:
        self._arguments = model, penalty, trim, sampling, digits, k, method
        self._two_means = KMeansMethod.from_arguments(resolve_penalty(penalty), trim)
        self.model, self.method = model, method
        self.penalty, self.trim = self._two_means.penalty.name, trim
        problem = self._build_problem(k, validation.validate_digits(digits))
        self.k = problem.class_count
        try:
            super().__init__(problem, sampling)
        except OffAxisError as error:
            general = resolve_general_mixture(model)
            hint = np.pad(np.asarray(error.centers), [(0, 0), (0, general.p - 2)]) * float(
                general.sigma
            )
            super().__init__(
                MixtureProblem(general, self._two_means, 2, problem.schedule.digits, hints=[hint]),
                sampling,
            )

    def _build_problem(self, k: int | None, digits: int | None) -> Problem:
        model = self.model
        if isinstance(model, Mixture):
            if k is not None and validation.parse_fraction("k", k) != 2:
                raise ValueError("k must be 2 for a Mixture; a NormalMixture takes other values")
            return build_two_group_problem(
                resolve_mixture(model), self.method, self._two_means, digits
            )
        if not isinstance(model, NormalMixture | GeneralMixture):
            raise ValueError(
                "model must be a Mixture, a NormalMixture or a GeneralMixture; "
                f"got {validation.format_value(model)}"
            )
        if validate_method("method", self.method) != TWO_MEANS:
            if not self._two_means.is_quadratic or k not in (None, 2):
                raise ValueError(
                    f"penalty, trim and k apply to the method 2-means; got method={self.method!r}"
                )
            module = load_method(self.method)
            return GeneralMethodProblem(resolve_general_mixture(model), module, digits)
        return MixtureProblem(resolve_general_mixture(model), self._two_means, k, digits)

    def __reduce__(self) -> tuple[object, ...]:
        return Analysis, self._arguments

    def _list_summary_names(self) -> list[str]:
        if isinstance(self._problem, MixtureProblem):
            radius = ["radius"] * bool(self._two_means.trim)
            return ["centers", *radius, "unique", "objective", "matching", "optimal", *_RATES]
        if self.method == TWO_MEANS:
            return list(_LABELS)
        return ["cutoff" if isinstance(self.model, Mixture) else "optimal", *_RATES]

    def as_dict(self) -> dict[str, Any]:
        """Return the settings and the main results, ready for JSON.

        Returns
        -------
        dict
            What does not exist is None, and has its cause under "reasons". With ``digits``,
            numbers are text.

        Examples
        --------
        >>> import twomeans as tm
        >>> list(tm.analyze(tm.Mixture(3, pi1=0.4)).as_dict()["reasons"])
        ['a_loss']
        """
        values, reasons = self._collect_results(self._list_summary_names())
        if isinstance(self.model, Mixture):
            exact = resolve_mixture(self.model)
            model = {"delta": 2 * exact.half_delta * exact.sigma, "family": exact.family.name}
            model |= {name: getattr(exact, name) for name in ("p", "pi1", "sigma")}
        else:
            model, names = dict(vars(self.model)), ["matrix", "covariance"]
            if isinstance(self.model, GeneralMixture):
                model["components"] = [
                    vars(item) | {"family": resolve_family(item.family).name}
                    for item in self.model.components
                ]
            if self.parameters.size <= _MAX_JSON_ROWS:
                matrices, causes = self._collect_results(names)
            else:
                matrices = dict.fromkeys(names)
                causes = dict.fromkeys(names, f"left out above {_MAX_JSON_ROWS} rows")
            values, reasons = values | matrices, reasons | causes
        settings = {name: getattr(self, name) for name in ("penalty", "k", "sampling", "digits")}
        settings = {"method": str(self.method), **settings}
        summary = {"model": model, **settings, "trim": self._two_means.trim, **values}
        return dict(convert_to_json_value(summary | {"reasons": reasons}, self.digits))

    def table(self) -> Table:
        """Return the main results as a table, which is also how the analysis prints.

        Returns
        -------
        Table

        Examples
        --------
        >>> import twomeans as tm
        >>> tm.analyze(tm.Mixture(3), "medoids").table().title
        'medoids; normal groups, Δ = 3, p = 2, π₁ = 0.5, σ = 1'
        """
        digits, is_trimmed = self.digits or 8, bool(self._two_means.trim)
        values, reasons = self._collect_results(self._list_summary_names())
        rows: list[tuple[str, str]] = []
        if isinstance(self.model, Mixture):
            method = self.penalty if self.method == TWO_MEANS else self.method
            title = f"{method}{f', trim {self.trim}' * is_trimmed}; {self.model}"
        else:
            count, kind = len(self.model.weights), "normal " * isinstance(self.model, NormalMixture)
            groups = f"{count} {kind}group{'s' * (count > 1)}, p = {self.model.p}"
            options = (
                f", {self.penalty}" * (self.penalty != "means") + f", trim {self.trim}" * is_trimmed
            )
            method = f"{self.k}-means" if self.method == TWO_MEANS else self.method
            title = f"{method} of {groups}{options}, {self.sampling} sampling"
        if not isinstance(self._problem, MixtureProblem):
            if "centers" in values:
                values["centers"] = ", ".join(format_cell(x, digits) for x in self.centers[:, 0])
        else:
            for i, center in enumerate(self.centers):
                group = "" if "matching" in reasons else f" (group {self.matching[i]})"
                rows.append((f"centre {i}{group}", format_point(center, digits)))
            del values["centers"]
            values["unique"] = self.unique or "no: one of several that tie"
        rows += [
            (label, reasons.get(name) or format_cell(values[name], digits))
            for name, label in _LABELS.items()
            if name in values and (is_trimmed or name != "radius")
        ]
        return Table(title, ("quantity", "value"), rows, digits)


def analyze(
    model: Model,
    penalty: FormulaLike = "means",
    trim: NumberLike = 0,
    sampling: str = "mixture",
    digits: int | None = None,
    *,
    k: int | None = None,
    method: Method = TWO_MEANS,
) -> Analysis:
    """Find a method's rule under a model, with its error rate and its influence functions.

    Parameters
    ----------
    model : Mixture, NormalMixture or GeneralMixture
    penalty : str or SymPy expression, default "means"
        Of 2-means: a built-in such as ``"huber(1.5)"``, or a formula in the distance ``x``.
    trim : number, default 0
        The fraction of the points that 2-means trims.
    sampling : {"mixture", "fixed"}
        Whether the group sizes are random or fixed.
    digits : int, optional
        Give ``mpmath.mpf`` numbers that are right to this many digits, in place of float64.
    k : int, optional
        The number of clusters; by default the number of groups.
    method : str, MarginLoss or EstimatingEquations, default "2-means"
        Or a rule to compare it with, such as ``"fisher"`` or ``"logistic"``.

    Returns
    -------
    Analysis

    Examples
    --------
    >>> import twomeans as tm
    >>> result = tm.analyze(tm.Mixture(4, p=1, pi1=0.4), trim=0.1)
    >>> print(f"{result.radius:.5f} {result.influence(1.25):.7f}")
    1.60377 -0.0141032
    """
    return Analysis(model, penalty, trim, sampling, digits, k, method)
