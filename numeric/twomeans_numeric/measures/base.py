"""What a measure is, and what it integrates.

A measure has d active coordinates. It is symmetric about their span, so the other p - d, the
transverse coordinates, enter through one representative: the root of their mean square.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.types import Array, IndexArray, Number
from twomeans_numeric.measures.regions import Regions


class Nodes:
    """Points at which an integrand is evaluated. All arrays broadcast against each other.

    Parameters
    ----------
    precision : Precision
    index : array of int
        The region, or the facet, that each point belongs to.
    offset : sequence of d arrays
        The active coordinates, as seen from the region's origin.
    transverse_square : array
        The mean square of the transverse coordinates.
    distance : array or None
        The distance from the region's origin, where the region is radial. In a slab with singular
        facets, the distances from its left and its right end.
    compute_gradient : callable or None
        Returns the gradient of the group's log density: its active coordinates, and its transverse
        one per unit of that coordinate. A sample has none.
    """

    def __init__(
        self,
        precision: Precision,
        index: Number,
        offset: Sequence[Number] | Array,
        transverse_square: Number = 0,
        distance: Number = None,
        compute_gradient: Callable[[], tuple[Sequence[Number], Number]] | None = None,
    ) -> None:
        self.precision, self.index, self.offset = precision, index, offset
        self.transverse_square, self.distance = transverse_square, distance
        self._compute_gradient = compute_gradient
        self._cache: dict[object, Any] = {}

    def compute_once[T](self, function: Callable[[Nodes], T]) -> T:
        """Return ``function(self)``, which the terms of one integrand may share."""
        if function not in self._cache:
            self._cache[function] = function(self)
        result: T = self._cache[function]
        return result

    @property
    def transverse(self) -> Number:
        """The representative transverse coordinate."""
        return self.compute_once(_compute_transverse)

    @property
    def gradient(self) -> tuple[Sequence[Number], Number]:
        return self.compute_once(_compute_gradient)


def _compute_transverse(nodes: Nodes) -> Number:
    return nodes.precision.fn.sqrt(nodes.transverse_square)


def _compute_gradient(nodes: Nodes) -> tuple[Sequence[Number], Number]:
    if nodes._compute_gradient is None:
        raise TypeError("these nodes have no gradient of the log density")
    return nodes._compute_gradient()


def multiply_factors(left: Number, right: Number) -> Number:
    """Return the product, without a pass over an array for a literal 0 or 1."""
    for constant, other in ((left, right), (right, left)):
        if type(constant) is int and constant in (0, 1):
            return other if constant else 0
    return left * right


class MatrixTerm(NamedTuple):
    """The integrand ``outer(left, right) + diagonal * I``.

    The factors stay apart, so that a sample sums them by one matrix product.
    """

    left: Sequence[Number]
    right: Sequence[Number] = (1,)
    diagonal: Number = None

    def list_entries(self) -> list[Number]:
        entries = [multiply_factors(left, right) for left in self.left for right in self.right]
        if self.diagonal is not None:
            for index in range(0, len(self.right) ** 2, len(self.right) + 1):
                entries[index] = entries[index] + self.diagonal
        return entries


class Degree(NamedTuple):
    """Of a polynomial: in all coordinates, and in the transverse ones. Otherwise infinity."""

    total: float = math.inf
    transverse: float = math.inf


class Integrand:
    """Several matrices that are integrated together, and what a measure may assume of them."""

    def __init__(self, compute_terms: Callable[[Nodes], list[MatrixTerm]], degree: Degree) -> None:
        self.compute_terms, self.degree = compute_terms, degree
        self._shapes: list[tuple[int, int]] = []

    def list_entries(self, nodes: Nodes) -> list[Number]:
        """Return the entries of all terms, as the components of one quadrature."""
        terms = self.compute_terms(nodes)
        self._shapes = [(len(term.left), len(term.right)) for term in terms]
        return [entry for term in terms for entry in term.list_entries()]

    def split_integrals(self, integrals: Array) -> list[Array]:
        """Turn integrals of the shape (entries, count, groups) into each term's matrices."""
        table, matrices, start = integrals.transpose(1, 2, 0), [], 0
        for shape in self._shapes:
            stop = start + shape[0] * shape[1]
            matrices.append(table[..., start:stop].reshape(*table.shape[:2], *shape))
            start = stop
        return matrices


class Measure(ABC):
    """A mixture of groups, in units of their scale.

    Each ``integrate`` method returns, for each term of the integrand, an array of the shape
    (regions or facets, groups, rows, columns), weighted by the groups' priors.
    """

    precision: Precision
    p: int
    # The groups' priors, and the number of active coordinates.
    weights: Array
    dimension: int

    @property
    def transverse_count(self) -> int:
        return self.p - self.dimension

    @abstractmethod
    def integrate_regions(self, integrand: Integrand, regions: Regions) -> list[Array]:
        """Integrate over the regions' interiors."""

    @abstractmethod
    def integrate_facets(self, integrand: Integrand, regions: Regions) -> list[Array]:
        """Integrate against the density over the regions' facets, within their radius."""

    @abstractmethod
    def integrate_spheres(self, integrand: Integrand, regions: Regions) -> list[Array]:
        """Integrate against the density over each region's part of its sphere."""

    def compute_transverse_determinant(
        self, interior: Array, regions: Regions
    ) -> tuple[Number, Number] | None:
        """Return a determinant of M's transverse block that cancels less, and its terms' size.

        ``interior`` is that block's interior term, by group. None if there is no such form.
        """
        return None


class PopulationMeasure(Measure):
    """A measure with a density, under which a rule has an error rate."""

    # (groups, d).
    means: Array
    # The standard deviation of one coordinate within a group, or a robust stand-in.
    spread: float
    # Whether x -> -x exchanges two groups of equal weight.
    is_mirror_symmetric: bool = False

    @abstractmethod
    def compute_masses(self, partition: Regions) -> Array:
        """Return each group's weighted mass in each region, right in relative terms."""

    @abstractmethod
    def compute_bayes_error_rate(self) -> Number:
        """Return the least error rate of any rule."""

    @abstractmethod
    def is_bayes_rule(self, partition: Regions, matching: IndexArray, resolution: Number) -> bool:
        """Return whether giving region i to the group ``matching[i]`` is the Bayes rule."""

    def compute_error_rate(self, partition: Regions, matching: IndexArray) -> Number:
        """Return equation (5). The errors are added up, so nothing cancels."""
        is_wrong = matching[:, None] != np.arange(len(self.weights))
        return (self.compute_masses(partition) * is_wrong).sum()
