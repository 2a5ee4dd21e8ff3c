"""What the engine needs of a method.

Parameters come in two blocks. The active ones move within the measure's active coordinates. The
transverse ones are 0 by symmetry, and each transverse coordinate has its own copy of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from twomeans_numeric.core.linalg import Reflection
from twomeans_numeric.core.newton import StepControl
from twomeans_numeric.core.types import Array, IndexArray, Number
from twomeans_numeric.measures.base import Degree, MatrixTerm, Nodes
from twomeans_numeric.measures.regions import Regions

ACTIVE, TRANSVERSE = BLOCKS = 0, 1
type PerBlock[T] = tuple[T, T]


class Term(ABC):
    """The part of the estimating equations that one batch of regions contributes.

    Each index array has a row for each region or facet. It says which equation each entry of the
    score belongs to, or which parameter each column or speed does.
    """

    regions: Regions
    rows: PerBlock[IndexArray]
    interior_columns: PerBlock[IndexArray]
    facet_columns: PerBlock[IndexArray]
    sphere_columns: PerBlock[IndexArray]
    score_degrees: PerBlock[Sequence[Degree]]
    interior_degrees: PerBlock[Degree]

    @abstractmethod
    def compute_score(self, nodes: Nodes, block: int) -> Sequence[Number]:
        """Return ψ."""

    @abstractmethod
    def compute_loss(self, nodes: Nodes) -> Number:
        """Return the objective's integrand, or 0 if there is no objective."""

    @abstractmethod
    def compute_interior(self, nodes: Nodes, block: int) -> MatrixTerm:
        """Return the integrand of M's interior term, row by row."""

    @abstractmethod
    def compute_facet_terms(self, nodes: Nodes, block: int) -> MatrixTerm:
        """Return the score times the facets' outward speeds."""

    def compute_sphere_terms(self, nodes: Nodes, block: int) -> MatrixTerm:
        """Return the score times the spheres' outward speeds."""
        raise NotImplementedError


class Rule(NamedTuple):
    """A partition into classes, and how its facets move with the parameters in ``columns``."""

    partition: Regions
    columns: PerBlock[IndexArray]
    compute_speeds: Callable[[Nodes, int], Sequence[Number]]


class LinearRuleJacobian(NamedTuple):
    """The derivatives of b and A of rule (2) in the parameters, in the model's units."""

    intercept: Array  # (1, active parameters)
    direction: Array  # (d, active parameters)
    transverse_direction: Array  # (1, transverse parameters)


class PointScores(NamedTuple):
    """ψ at some points. Entry a belongs to the equation ``rows[block][cell, a]``.

    The transverse scores are per unit of the point's transverse coordinate.
    """

    cell: IndexArray | int
    rows: PerBlock[IndexArray]
    scores: PerBlock[Sequence[Number]]


class Estimator(ABC):
    """A method under one measure, in that measure's precision and units."""

    sizes: PerBlock[int]
    # The active parameters after these are nuisance parameters, which constraints determine.
    primary_count: int
    has_objective: bool
    is_labelled: bool = False
    # The constant part of the active equations.
    score_offset: Array
    # From the measure's units to the model's.
    parameter_unit: Number = 1
    jacobian_unit: Number = 1

    @abstractmethod
    def build_terms(self, parameters: Array) -> Sequence[Term]:
        """Return the terms. Under a symmetry, only one of each two mirror images."""

    def get_symmetry(self, parameters: Array) -> PerBlock[Reflection] | None:
        """Return how the mirror x -> -x acts, if it keeps both the measure and the parameters."""
        return None

    @abstractmethod
    def control_step(
        self, parameters: Array, residual: Array, jacobian: Array, masses: Array
    ) -> StepControl:
        """Return how Newton's method measures its steps. ``masses`` are those of the regions."""

    def get_constraint_tolerance(self) -> float:
        """Return the violation of a constraint at which objectives can still be compared."""
        return 0

    def correct_objective(self, parameters: Array, objective: Number, residual: Array) -> Number:
        """Return the objective, corrected to first order for the constraints' violation."""
        return objective

    def convert_objective(self, objective: Number) -> Number:
        """Return the objective in the model's units."""
        return objective

    def estimate_condition(self, parameters: Array, jacobian: Array) -> Number:
        """Return by how much the method amplifies rounding, apart from the inversion of M."""
        return 1

    @abstractmethod
    def build_rule(self, parameters: Array) -> Rule:
        """Return the classification rule."""

    @abstractmethod
    def compute_rule_jacobian(self, parameters: Array) -> LinearRuleJacobian:
        """Return the derivatives of a rule that has two classes."""

    @abstractmethod
    def build_point_scorer(
        self, parameters: Array, resolution: Number
    ) -> Callable[[Sequence[Array], Array, Number], PointScores]:
        """Return ψ as a function of the active coordinates, the transverse length² and the label.

        A point within ``resolution`` of a facet is on it.
        """
