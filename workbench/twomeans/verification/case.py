"""A two-group model and a method, as the product and as the reference take them."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import twomeans as tm
from twomeans.resolve import resolve_family, resolve_penalty
from twomeans.types import FormulaLike
from twomeans.verification.formula_checks import build_generator_formula, build_penalty_formula
from twomeans_numeric import reference
from twomeans_numeric.core import validation
from twomeans_numeric.core.types import Number

LABELLED_PROBLEMS = {
    "fisher": reference.Fisher,
    "logistic": reference.Logistic,
    "nearest-centroid": reference.NearestCentroid,
}

# The result of ``tm.analyze``, whose attributes are read by name.
type Analysis = Any


@dataclass(frozen=True)
class Case:
    """One model and one method. With ``digits`` None, the reference runs in float64.

    A ``float64_only`` case leaves out the solver's run with more digits, where that is slow.
    """

    delta: Number = 3
    p: int = 1
    pi1: Number = "0.5"
    sigma: Number = 1
    family: FormulaLike = "normal"
    penalty: FormulaLike = "means"
    trim: Number = 0
    digits: int | None = None
    float64_only: bool = False

    def format_label(self) -> str:
        trim = f", trim {self.trim}" if validation.parse_fraction("trim", self.trim) else ""
        return f"{resolve_penalty(self.penalty).name}, {resolve_family(self.family).name}{trim}"

    def run_analysis(self, **options: Any) -> Analysis:
        model = tm.Mixture(self.delta, self.p, self.pi1, self.sigma, self.family)
        return tm.analyze(model, self.penalty, self.trim, **options)

    def build_reference_model(self) -> reference.Mixture:
        parameters = self.delta, self.p, self.pi1, self.sigma
        if self.family == "normal":
            return reference.Mixture(*parameters)
        generator = build_generator_formula(self.family, self.p)
        return reference.Mixture(*parameters, generator, generator.find_kinks(self.kink_digits))

    @property
    def kink_digits(self) -> int:
        return (self.digits or 16) + 8

    def solve_reference(
        self, method: str = "2-means", start: Analysis = None
    ) -> reference.Solution:
        """The reference, started from an analysis if one is given."""
        options: dict[str, Any] = {"model": self.build_reference_model()}
        problem: Any = LABELLED_PROBLEMS.get(method)
        if problem is None:
            problem, options["centers"] = reference.TwoMeans, start and start.centers[:, 0]
            trim = validation.parse_fraction("trim", self.trim)
            if self.penalty != "means" or trim:
                problem, omega = reference.Penalized, build_penalty_formula(self.penalty)
                penalty = reference.Penalty(
                    omega, omega.derivative, omega.find_kinks(self.kink_digits)
                )
                options |= {"penalty": penalty, "trim": trim, "radius": start and start.radius}
        # Close groups make the equations nearly singular, and distant ones the error rate steep.
        decades = abs(math.log10(Fraction(self.delta) / Fraction(self.sigma)))
        if self.digits and self.p > 1 and options["model"].kinks:
            # Double integrals may not converge across a kink, and float64 shows that at once.
            reference.Solution(partial(problem, **options))
        return reference.Solution(partial(problem, **options), self.digits, 2 * round(decades))
