"""Conjecture 1: the evidence of the search off the axis."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from twomeans.display import Table, Tabular, format_cell
from twomeans.models import Mixture, resolve_two_means
from twomeans.paper.conjecture_survey import STANDARD, WIDE, Outcome, Region, run_survey
from twomeans_numeric.core.types import FloatArray
from twomeans_numeric.models import TwoMeansCase
from twomeans_numeric.problems.off_axis_comparison import (
    Confirmation,
    compare_with_axis,
    confirm_objectives,
)
from twomeans_numeric.search.off_axis_model import is_moderate_penalty

__all__ = [
    "STANDARD",
    "WIDE",
    "ConjectureSearch",
    "Region",
    "check_ball_geometry",
    "search_off_axis",
]

DIGITS = 20
# A smooth model with round numbers for each way in which the conjecture fails: the penalty, the
# family and Δ, at p = 2 with equal weights.
EXAMPLES = (
    ("1 - exp(-4*x^2)", "power-exponential(2)", 1),
    ("power(4)", "contaminated-normal(0.1, 10)", 2),
)


def check_ball_geometry(radius: int = 8, half_delta: int = 4, step: int = 3) -> bool:
    """The arithmetic of the hand proof with uniform groups on balls about ±``half_delta`` e1.

    It is true if two disjoint balls of radius ``step`` fit into the groups' overlap across the
    axis, and not along it.
    """
    max_distance = radius - step  # of such a ball's centre from a group's mean
    fits_across = max_distance >= 0 and half_delta**2 + step**2 <= max_distance**2
    return fits_across and half_delta + step > max_distance


def _format_pair(centers: FloatArray) -> str:
    return " and ".join(f"({x + 0:g}, {y + 0:g})" for x, y in centers)


def _get_settings(problem: TwoMeansCase) -> dict[str, Any]:
    return {
        "penalty": problem.penalty.name,
        "family": problem.family.name,
        "p": problem.p,
        "delta": float(2 * problem.half_delta * problem.sigma),
        "pi1": float(problem.pi1),
        "sigma": float(problem.sigma),
        "trim": float(problem.trim),
    }


def _format_model(problem: TwoMeansCase) -> str:
    template = (
        "{penalty} and {family} groups at p = {p}, Δ = {delta:g}, π₁ = {pi1:g}, σ = {sigma:g}"
    )
    return (template + ", trim = {trim:g}" * bool(problem.trim)).format_map(_get_settings(problem))


def _find_smallest_margin(outcomes: Sequence[Outcome]) -> Outcome | None:
    return min((o for o in outcomes if o.margin), key=lambda o: o.margin, default=None)


@dataclass(frozen=True, repr=False)
class ConjectureSearch(Tabular):
    """A margin is what the best tilted pair adds to the objective; a negative one refutes.

    It is divided by sin²(tilt), and by what the second centre gains.
    """

    region: Region
    outcomes: Sequence[Outcome]
    examples: Sequence[Confirmation]

    @property
    def counterexamples(self) -> list[Outcome]:
        """The conjecture does not cover trimming."""
        return [o for o in self.outcomes if o.margin < 0 and not o.problem.trim]

    @property
    def refuted(self) -> bool:
        return bool(self.counterexamples) or any(example.refutes for example in self.examples)

    @property
    def familiar(self) -> list[Outcome]:
        """The models with normal groups, or with a convex penalty that is no steeper than x²."""
        return [
            outcome
            for outcome in self.outcomes
            if outcome.problem.family.is_normal or is_moderate_penalty(outcome.problem.penalty)
        ]

    def format_examples(self) -> str:
        return " ".join(
            f"For the penalty {_format_model(example.problem)}, the pair "
            f"{_format_pair(example.tilted)} has the objective "
            f"{format_cell(example.tilted_objective, example.digits)}, and the best pair on the "
            f"axis {format_cell(example.on_axis_objective, example.digits)}."
            for example in self.examples
        )

    def format_supported_classes(self) -> str:
        familiar = self.familiar
        if not (smallest := _find_smallest_margin(familiar)):
            return ""
        return (
            f"The conjecture fails in {sum(o.margin < 0 for o in familiar) or 'none'} of the "
            f"{len(familiar):,} models that have normal groups, or a convex penalty no steeper "
            "than x² such as those of 2-means, 2-medoids and Huber; the smallest resolved margin "
            f"there is {smallest.margin:.2g} ({_format_model(smallest.problem)}). "
            "That is evidence, not proof."
        )

    def summary(self) -> str:
        region = self.region
        omitted_count = len(region.models) - len(self.outcomes)
        sentences = [
            "Conjecture 1 is false in the generality stated."
            if self.refuted
            else "No counterexample to Conjecture 1 was found.",
            self.format_examples(),
            f"The search covered {len(self.outcomes):,} models, sampled from "
            f"{len(region.penalties)} penalties, {len(region.families)} families, p in "
            f"{{{', '.join(map(str, region.dimensions))}}}, π₁ from {region.weights[-1]} to "
            f"{region.weights[0]}, and Δ from {region.deltas[0]} to {region.deltas[-1]} typical "
            f"radii of a group; {sum(bool(o.problem.trim) for o in self.outcomes):,} of them have "
            "normal groups and trimming.",
            f"Another {omitted_count:,} could not be solved in float64." if omitted_count else "",
            f"A tilted pair wins in {sum(o.margin < 0 for o in self.outcomes):,} models, and "
            f"{sum(not o.margin for o in self.outcomes):,} are ties within the quadrature's error.",
            self.format_supported_classes(),
            "A margin is what the best tilted pair adds to the objective, over sin²(tilt) and over "
            "what the second centre gains.",
        ]
        return " ".join(filter(None, sentences))

    def table(self) -> Table:
        rows = []
        for name in dict.fromkeys(outcome.problem.penalty.name for outcome in self.outcomes):
            outcomes = [o for o in self.outcomes if o.problem.penalty.name == name]
            smallest = _find_smallest_margin(outcomes)
            model = _format_model(smallest.problem) if smallest else ""
            rows.append(
                (
                    name,
                    len(outcomes),
                    sum(outcome.margin < 0 for outcome in outcomes),
                    sum(not outcome.margin for outcome in outcomes),
                    smallest and smallest.margin,
                    model.removeprefix(f"{name} and "),
                )
            )
        columns = ("penalty", "models", "off the axis", "too close", "smallest margin", "at")
        return Table("Conjecture 1: the search off the axis", columns, rows, digits=2)

    def as_dict(self) -> dict[str, Any]:
        table = self.table()
        return {
            "summary": self.summary(),
            "region": {k: list(v) for k, v in asdict(self.region).items() if isinstance(v, tuple)},
            "models": len(self.outcomes),
            "penalties": [dict(zip(table.columns, row, strict=True)) for row in table.rows],
            "examples": [
                {
                    **_get_settings(example.problem),
                    "on_axis": example.on_axis.tolist(),
                    "tilted": example.tilted.tolist(),
                    "on_axis_objective": format_cell(example.on_axis_objective, example.digits),
                    "tilted_objective": format_cell(example.tilted_objective, example.digits),
                }
                for example in self.examples
            ],
            "counterexamples": [
                _get_settings(outcome.problem)
                | {"margin": outcome.margin, "centers": outcome.comparison.tilted.tolist()}
                for outcome in self.counterexamples
            ],
        }


def confirm_example(penalty: str, family: str, delta: int, digits: int = DIGITS) -> Confirmation:
    """The best tilted pair against the best pair on the axis, to many digits."""
    problem = resolve_two_means(Mixture(delta, 2, family=family), penalty)
    comparison = compare_with_axis(problem)
    # The digits belong to the pair as it is printed.
    return confirm_objectives(problem, comparison.on_axis, np.round(comparison.tilted, 2), digits)


def search_off_axis(
    region: Region = STANDARD, progress: Callable[[float, float], None] = lambda done, total: None
) -> ConjectureSearch:
    """The best tilted pair against the best pair on the axis, in every model of ``region``."""
    outcomes: list[Outcome] = []
    for completed, outcome in enumerate(run_survey(region), 1):
        if outcome is not None:
            outcomes.append(outcome)
        progress(completed, len(region.models))
    return ConjectureSearch(region, outcomes, [confirm_example(*example) for example in EXAMPLES])
