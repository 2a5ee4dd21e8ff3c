"""Methods side by side, along Δ. A value that does not exist is None, with a reason."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import pairwise

import numpy as np

from twomeans.curves import a_loss, arce
from twomeans.display import Table, Tabular
from twomeans.models import Mixture
from twomeans.resolve import resolve_family, resolve_penalty
from twomeans.types import FormulaLike, NumberLike
from twomeans_numeric.core import validation
from twomeans_numeric.core.errors import NONEXISTENCE_ERRORS, PrecisionError
from twomeans_numeric.core.types import Number
from twomeans_numeric.models import TWO_MEANS, Method, validate_method
from twomeans_numeric.problems.crossings import FLOAT64_DIGITS
lazy from twomeans.crossings import Crossing, find_crossings

PAPER_METHODS = (TWO_MEANS, "fisher", "logistic")
COMPETITORS = PAPER_METHODS[1:]
_LABELS = {
    "fisher": "Fisher",
    "squared-hinge": "squared hinge",
    "nearest-centroid": "nearest centroid",
    "gaussian-mixture(tied)": "tied mixture",
    "gaussian-mixture(spherical)": "spherical mixture",
}
# A smaller A-Loss may be subnormal, so that a quotient of losses would be inaccurate.
_MIN_NORMAL_LOSS = 1e-290


def get_method_label(method: Method) -> str:
    """Return a method's name in a table or a figure."""
    return _LABELS.get(str(method), str(method))


@dataclass(frozen=True)
class Setting:
    """The arguments of ``a_loss``, apart from Δ and the method."""

    p: int = 2
    sigma: NumberLike = 1
    family: FormulaLike = "normal"
    penalty: FormulaLike = "means"
    trim: NumberLike = 0
    sampling: str = "mixture"
    pi1: NumberLike = 0.5

    @property
    def method_label(self) -> str:
        name = resolve_penalty(self.penalty).name
        name = f"2-{name}" if name in ("means", "medoids") else name
        return f"{name}, trim {self.trim}" if validation.parse_fraction("trim", self.trim) else name

    @property
    def model_label(self) -> str:
        family = resolve_family(self.family)
        scale = "" if validation.parse_fraction("sigma", self.sigma) == 1 else f", σ = {self.sigma}"
        sizes = ", fixed group sizes" if self.sampling == "fixed" else ""
        prior = "" if 2 * validation.parse_fraction("pi1", self.pi1) == 1 else f", π₁ = {self.pi1}"
        return f"{family.name} groups, p = {self.p}{prior}{scale}{sizes}"

    def get_label(self, method: Method) -> str:
        """Return a method's name, which for 2-means tells the penalty and the trimming."""
        return self.method_label if method == TWO_MEANS else get_method_label(method)

    def build_model(self, separation: int, pi1: str = "0.5") -> Mixture:
        """The mixture with Δ = ``separation`` σ."""
        delta = separation * float(validation.validate_positive("sigma", self.sigma))
        return Mixture(f"{delta:g}", self.p, pi1, self.sigma, self.family)

    def evaluate_curve(
        self, curve: Callable[..., Number], delta: object, method: Method, digits: int | None = None
    ) -> Number:
        """Call ``a_loss`` or ``arce`` with these arguments."""
        options = vars(self).copy()
        return curve(delta, options.pop("p"), method, digits=digits, **options)


@dataclass(frozen=True, repr=False)
class Comparison(Tabular):
    setting: Setting
    deltas: Sequence[NumberLike]
    digits: int | None
    losses: dict[Method, list[Number | None]] = field(default_factory=dict)
    ratios: dict[Method, list[Number | None]] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)

    @property
    def baseline(self) -> Method:
        """The method whose efficiency the ratios give."""
        return next(iter(self.losses))

    @property
    def columns(self) -> dict[str, Sequence[Number | None]]:
        """Under the names that CSV and JSON use."""
        return (
            {"delta": self.deltas}
            | {f"a_loss_{method}": values for method, values in self.losses.items()}
            | {f"arce_{method}": values for method, values in self.ratios.items()}
        )

    def table(self, headers: Sequence[str] = ()) -> Table:
        headers = headers or [
            "Δ",
            *(f"A-Loss {get_method_label(method)}" for method in self.losses),
            *(f"ARCE vs {get_method_label(method)}" for method in self.ratios),
        ]
        title = f"{self.setting.get_label(self.baseline)}; {self.setting.model_label}"
        return Table(
            title, headers, list(zip(*self.columns.values(), strict=True)), self.digits or 8
        )

    def format_csv(self) -> str:
        return self.table(list(self.columns)).format_csv()

    def find_crossings(self, digits: int) -> list[tuple[Method, Crossing]]:
        """Each competitor, with its crossings between the ``deltas`` at which ARCE passes 1."""
        deltas, crossings = [validation.parse_fraction("delta", d) for d in self.deltas], []
        for method, ratios in self.ratios.items():
            points = sorted(zip(deltas, np.array(ratios, float) - 1, strict=True))
            # NaN stays, so that no interval spans a Δ at which ARCE does not exist.
            points = [point for point in points if not abs(point[1]) < 10.0**-FLOAT64_DIGITS]
            for (low, before), (high, after) in pairwise(points):
                if before * after < 0:
                    options = {"versus": method, "interval": (low, high), **vars(self.setting)}
                    options["method"] = self.baseline
                    crossings += [(method, c) for c in find_crossings(digits=digits, **options)]
        return crossings


def validate_methods(methods: Method | Sequence[Method]) -> list[Method]:
    """Return the distinct methods of a comparison."""
    items = methods if isinstance(methods, Sequence) and not isinstance(methods, str) else [methods]
    distinct = list(dict.fromkeys(validate_method("methods", item) for item in items))
    if not distinct or len(set(map(str, distinct))) < len(distinct):
        raise ValueError("methods must hold at least one method, and no name twice")
    return distinct


def compare_methods(
    setting: Setting,
    deltas: Sequence[NumberLike],
    digits: int | None = None,
    report_progress: Callable[[float, float], None] = lambda done, total: None,
    methods: Method | Sequence[Method] = PAPER_METHODS,
) -> Comparison:
    """Tabulate A-Loss, and the first method's ARCE. If that has no A-Loss at any Δ, raise why."""
    baseline, *competitors = methods = validate_methods(methods)
    exact_deltas = [validation.validate_positive("delta", delta) for delta in deltas]
    result = Comparison(setting, deltas if digits else [float(d) for d in exact_deltas], digits)
    errors: list[ValueError] = []

    def try_curve(curve: Callable[..., Number], delta: Fraction, method: Method) -> Number | None:
        try:
            return setting.evaluate_curve(curve, delta, method, digits)
        except (*NONEXISTENCE_ERRORS, PrecisionError) as error:
            errors.append(error)
            return None

    def compute_losses(method: Method, completed_count: int) -> list[Number | None]:
        total = len(methods) * len(deltas)
        report_progress(completed_count, total)
        if digits is None:
            # A whole curve is quicker than its points, but fails if one of them does.
            with suppress(*NONEXISTENCE_ERRORS, PrecisionError):
                return list(setting.evaluate_curve(a_loss, result.deltas, method))
        losses = []
        for index, delta in enumerate(exact_deltas):
            report_progress(completed_count + index, total)
            losses.append(try_curve(a_loss, delta, method))
        return losses

    def compute_ratio(index: int, method: Method) -> Number | None:
        own, other = result.losses[baseline][index], result.losses[method][index]
        if own is None or other is None:
            return None
        if digits or min(own, other) < _MIN_NORMAL_LOSS:
            return try_curve(partial(arce, method=baseline), exact_deltas[index], method)
        return other / own

    for method_index, method in enumerate(methods):
        result.losses[method] = compute_losses(method, method_index * len(deltas))
        if method == baseline and errors and len(errors) == len(deltas):
            raise errors[0]
    for method in competitors:
        result.ratios[method] = [compute_ratio(index, method) for index in range(len(deltas))]
    result.reasons.extend(dict.fromkeys(map(str, errors)))
    return result
