"""What the solver needs to know of one model and one method."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from twomeans_numeric.asymptotics import Asymptotics
from twomeans_numeric.core.errors import NotUniqueError
from twomeans_numeric.core.escalation import PrecisionSchedule
from twomeans_numeric.core.newton import NewtonOptions, RootResult
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.equations import Linearization, VarianceErrors, solve_equations
from twomeans_numeric.estimators.base import Estimator, PerBlock
from twomeans_numeric.measures.base import PopulationMeasure
from twomeans_numeric.problems.frames import Frame

# The relative error that a float64 result may have, and one that is rounded from more digits.
FLOAT64_ACCURACY, ROUNDED_ACCURACY = 5e-11, 1e-15
# Closed forms are cheap, and more iterations give a tiny parameter its own digits.
CLOSED_FORM_OPTIONS = NewtonOptions[Linearization](polish_count=3)


class Optimum(NamedTuple):
    """``anchors`` are the groups that centres count from. ``root`` is set if already converged."""

    anchors: tuple[int, ...]
    parameters: Array
    is_unique: bool = True
    root: RootResult[Linearization] | None = None
    is_singular: bool = False


class OffAxisError(NotUniqueError):
    """The optimum of two spherical groups is off their axis, near ``centers``: (2, 2), in σ."""

    def __init__(self, message: str, centers: Array | None = None) -> None:
        super().__init__(message)
        self.centers = centers


class Problem(ABC):
    """Construction refuses what has no root, or is beyond a limit."""

    frame: Frame
    schedule: PrecisionSchedule
    group_count: int
    class_count: int = 2
    # Whether classes go to the groups with the least error, or else in their order.
    matches_by_error: bool = False
    newton_options: NewtonOptions[Linearization] | None = None
    variance_errors: PerBlock[VarianceErrors] | None = None
    # The rounding error of an integral in units of eps, and the accuracy to keep in float64.
    rounding_factor: float = 10
    float64_accuracy: float = FLOAT64_ACCURACY
    # The correct digits of a start that ``find_optimum`` gives without a root.
    start_digits: int = 0
    # The most rows of a full matrix.
    max_matrix_size: int

    @abstractmethod
    def build_measure(self, precision: Precision) -> PopulationMeasure:
        """Return the model in ``precision``."""

    @abstractmethod
    def build_estimator(self, measure: PopulationMeasure, anchors: tuple[int, ...]) -> Estimator:
        """Return the method under ``measure``."""

    @abstractmethod
    def find_optimum(self, measure: PopulationMeasure) -> Optimum:
        """Return the global optimum, or a start from which Newton's method reaches it."""

    def solve_root(
        self,
        estimator: Estimator,
        measure: PopulationMeasure,
        start: Array,
        options: NewtonOptions[Linearization],
        variance_errors: Sequence[VarianceErrors],
    ) -> RootResult[Linearization]:
        """Return the optimum in the measure's precision, from a ``start`` close to it."""
        return solve_equations(estimator, measure, start, options, variance_errors)

    def check_optimum(self, optimum: Optimum, asymptotics: Asymptotics) -> None:  # noqa: B027
        """Raise if something outside the search's domain is better. Called once."""

    def get_max_condition(self, precision: Precision) -> Number:
        accuracy = ROUNDED_ACCURACY if precision.is_multiple else self.float64_accuracy
        return accuracy / (self.rounding_factor * precision.eps)

    def get_resolution(self, measure: PopulationMeasure) -> Number:
        """Return the length, in units of σ, below which a facet's position is rounding."""
        return 0

    def estimate_root_error(self, asymptotics: Asymptotics) -> Number:
        """Return what an ill-conditioned M adds to ``get_resolution``."""
        return 0

    def describe_tie(self) -> str:
        """Return what is as good as the optimum that is given."""
        return "another optimum is just as good"

    def find_suboptimality_cause(self) -> str | None:
        """Return why the rule cannot be the Bayes rule, if that is known without computing."""
        return None

    def describe_suboptimality(self) -> str:
        """Return why a rule that was computed is not the Bayes rule."""
        return "the rule is not the Bayes rule of this model"
