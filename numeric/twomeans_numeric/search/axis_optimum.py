"""The best two centres on the axis: Newton's method from every start that the grid gives."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from twomeans_numeric.core.newton import RootResult
from twomeans_numeric.core.types import Array
from twomeans_numeric.equations import Linearization
from twomeans_numeric.measures.base import PopulationMeasure
from twomeans_numeric.search.axis_grid import Start

# Objectives that agree to this relative tolerance are tied.
TIE_TOLERANCE = 1e-13


class Candidate(NamedTuple):
    anchors: tuple[int, ...]
    root: RootResult[Linearization]


def _compute_difference(measure: PopulationMeasure, first: Candidate, second: Candidate) -> Array:
    anchors = measure.means[list(first.anchors), 0] - measure.means[list(second.anchors), 0]
    return np.asarray(anchors + (first.root.parameters[:2] - second.root.parameters[:2]))


def _compute_centers(measure: PopulationMeasure, candidate: Candidate) -> Array:
    return np.asarray(measure.means[list(candidate.anchors), 0] + candidate.root.parameters[:2])


def find_axis_optimum(
    measure: PopulationMeasure,
    starts: Sequence[Start],
    solve: Callable[[Start], RootResult[Linearization]],
) -> tuple[Candidate, bool]:
    """Return the global minimum on the axis, and whether it is unique.

    Of two mirror images, it is the one with a positive cut-off.
    """
    distinct: list[Candidate] = []
    for start in starts:
        candidate = Candidate(start.anchors, solve(start))
        tolerance = 1e-6 * measure.spread + 2e-12 * abs(_compute_centers(measure, candidate))
        differences = (_compute_difference(measure, candidate, other) for other in distinct)
        if not any((abs(difference) <= tolerance).all() for difference in differences):
            distinct.append(candidate)
    objectives = np.array([candidate.root.iterate.objective for candidate in distinct])
    best, lowest = distinct[int(np.argmin(objectives))], objectives.min()
    is_unique = (objectives - lowest <= TIE_TOLERANCE * abs(lowest)).sum() == 1
    if measure.is_mirror_symmetric and best.root.iterate.symmetry is None:
        is_unique = False
        if _compute_centers(measure, best).sum() < 0:
            anchors, parameters = tuple(1 - i for i in best.anchors[::-1]), best.root.parameters
            start = Start(anchors, np.append(-parameters[1::-1], parameters[2:]))
            best = Candidate(anchors, solve(start))
    return best, bool(is_unique)
