"""The models on which Conjecture 1 is tested, and the driver that searches them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

lazy from scipy.stats import qmc

from twomeans.models import Mixture, resolve_two_means
from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.tasks import run_tasks
from twomeans_numeric.models import TwoMeansCase
from twomeans_numeric.problems.off_axis_comparison import (
    Comparison,
    compare_with_axis,
    compute_unit_sigma,
)


class SurveyModel(NamedTuple):
    """One task. It holds only text and integers, so that any joblib backend can send it."""

    penalty: str
    family: str
    p: int
    delta: str  # in units of a group's typical radius
    pi1: str
    trim: str

    def build_problem(self) -> TwoMeansCase:
        problem = resolve_two_means(
            Mixture(self.delta, self.p, self.pi1, family=self.family), self.penalty, self.trim
        )
        sigma = compute_unit_sigma(problem)
        return replace(problem, sigma=sigma, half_delta=Fraction(self.delta) / sigma / 2)

    def has_finite_objective(self) -> bool:
        problem = self.build_problem()
        return bool(problem.family.get_tail_index(self.p) > problem.penalty.orders[1])


@dataclass(frozen=True)
class Outcome:
    """The margin is negative if a pair off the axis is better, and 0 for a tie."""

    problem: TwoMeansCase
    comparison: Comparison

    @property
    def margin(self) -> float:
        return self.comparison.margin


@dataclass(frozen=True)
class Region:
    """Lists of settings, of whose combinations a Halton sequence selects an even sample."""

    penalties: Sequence[str]
    families: Sequence[str]
    dimensions: Sequence[int]
    deltas: Sequence[str]
    weights: Sequence[str]  # π1; those above 1/2 are mirror images
    trims: Sequence[str]  # for normal groups, which an analysis takes to be on the axis
    untrimmed_count: int
    trimmed_count: int
    n_jobs: int = 1  # unless ``joblib.parallel_config`` sets it

    def _sample_models(
        self, families: Sequence[str], trims: Sequence[str]
    ) -> Iterator[SurveyModel]:
        lists = self.penalties, families, self.dimensions, self.deltas, self.weights, trims
        sampler = qmc.Halton(len(lists), rng=0)
        draws = sampler.integers(
            [len(values) for values in lists], n=4 * (self.untrimmed_count + self.trimmed_count)
        )
        for indices in dict.fromkeys(map(tuple, draws)):
            model = SurveyModel._make(values[i] for values, i in zip(lists, indices, strict=True))
            if model.has_finite_objective():
                yield model

    @cached_property
    def models(self) -> list[SurveyModel]:
        """The models to search, with those that share a penalty, family and p next to another."""
        return sorted(
            [
                *islice(self._sample_models(self.families, ["0"]), self.untrimmed_count),
                *islice(self._sample_models(["normal"], self.trims), self.trimmed_count),
            ]
        )


STANDARD = Region(
    penalties=(
        "means", "medoids", "huber(0.5)", "power(3)", "power(6)",
        "power(0.5)", "log(1 + 9*x^2)", "x^2/(1 + 9*x^2)", "1 - exp(-4*x^2)",
    ),
    families=(
        "normal", "student(3)", "contaminated-normal(0.1, 10)", "power-exponential(2)",
        "power-exponential(8)",
    ),
    dimensions=(2, 5),
    deltas=("0.25", "0.7", "1.5", "4"),
    weights=("0.5", "0.3", "0.1"),
    trims=("0.1", "0.6"),
    untrimmed_count=75,
    trimmed_count=5,
)  # fmt: skip
WIDE = Region(
    penalties=(
        *STANDARD.penalties, "power(0.2)", "power(1.5)", "power(4)", "power(10)", "log-cosh",
        "x + 20*x^8", "log(1 + x)", "x^2/(1 + x^2)", "x^6/(1 + 64*x^6)", "1 - exp(-x^2)",
        "1 - exp(-4*x^2) + x^2/100",
    ),
    families=(
        *STANDARD.families, "student(1)", "student(8)", "contaminated-normal(0.4, 3)",
        "power-exponential(0.5)", "power-exponential(1.25)", "power-exponential(4)",
        "1/(1 + r^12)", "exp(-r^6) + exp(-r/8)/2^p", "exp(-r^4) + exp(-(r/9)^4)/3^p",
    ),
    dimensions=(2, 3, 5, 10),
    deltas=("0.1", "0.25", "0.5", "0.8", "1.2", "1.7", "2.5", "4"),
    weights=("0.5", "0.4", "0.25", "0.1", "0.02", "0.002"),
    trims=("0.01", "0.1", "0.3", "0.6", "0.9"),
    untrimmed_count=1800,
    trimmed_count=200,
    n_jobs=-1,
)  # fmt: skip


def _compare_model(model: SurveyModel) -> Comparison | None:
    try:
        return compare_with_axis(model.build_problem())
    except PrecisionError:
        return None


def run_survey(region: Region) -> Iterator[Outcome | None]:
    """The outcome of each model of ``region``, in order; None where float64 cannot solve it."""
    tasks = (partial(_compare_model, model) for model in region.models)
    comparisons = run_tasks(tasks, default_n_jobs=region.n_jobs)
    for model, comparison in zip(region.models, comparisons, strict=True):
        yield None if comparison is None else Outcome(model.build_problem(), comparison)
