"""A rule as a classifier: its matching to the groups, and its error rate's derivatives.

Moving a facet changes the verdict only for the groups of its two regions. So both derivatives are
sums of integrals over the facets, each taken once: Propositions 2 and 3 for any number of classes.
"""

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from twomeans_generated import error_rate
from twomeans_numeric.core.types import Array, IndexArray, Number
from twomeans_numeric.equations import Contribution, assemble_matrix
from twomeans_numeric.estimators.base import ACTIVE, PerBlock, Rule
from twomeans_numeric.measures.base import Degree, Integrand, MatrixTerm, Nodes, PopulationMeasure


def _select_sides(rule: Rule, matching: IndexArray, values: Array) -> tuple[Array, Array, Array]:
    """Return each facet once, with its integrals under its own and under the other group."""
    facets = rule.partition.facets
    (facet,) = np.nonzero(facets.region < facets.side)
    own, other = (values[facet, matching[side[facet]]] for side in (facets.region, facets.side))
    return facet, own, other


def compute_gradients(
    measure: PopulationMeasure, rule: Rule, matchings: list[IndexArray], size: int
) -> list[Array]:
    """Return the error rate's gradient in the active parameters, for each matching."""
    gradients = [np.zeros(size, measure.precision.dtype) for _ in matchings]
    if not len(rule.partition.facets.region):
        return gradients
    integrand = Integrand(lambda nodes: [MatrixTerm(rule.compute_speeds(nodes, ACTIVE))], Degree(1))
    (values,) = measure.integrate_facets(integrand, rule.partition)
    for gradient, matching in zip(gradients, matchings, strict=True):
        facet, own, other = _select_sides(rule, matching, values[..., 0])
        np.add.at(gradient, rule.columns[ACTIVE][facet], error_rate.compute_first_order(own, other))
    return gradients


def compute_hessians(
    measure: PopulationMeasure, rule: Rule, matching: IndexArray, sizes: PerBlock[int]
) -> list[Array]:
    """Return each block of the Hessian of an optimal rule's error rate."""
    blocks, normals = range(2 if measure.transverse_count else 1), rule.partition.facets.normal.T
    if not len(rule.partition.facets.region):
        return [assemble_matrix(measure.precision, sizes[block], []) for block in blocks]

    def compute_terms(nodes: Nodes) -> list[MatrixTerm]:
        pairs = zip(normals, nodes.gradient[0], strict=True)
        log_slope = sum(normal[nodes.index] * part for normal, part in pairs)
        all_speeds = [rule.compute_speeds(nodes, block) for block in blocks]
        return [MatrixTerm([log_slope * v for v in speeds], speeds) for speeds in all_speeds]

    # Under normal groups the slope is constant on a facet, which leaves the degree 2.
    integrals = measure.integrate_facets(Integrand(compute_terms, Degree(2)), rule.partition)
    hessians = []
    for block, values in enumerate(integrals):
        facet, own, other = _select_sides(rule, matching, values)
        columns = rule.columns[block][facet]
        part = Contribution(columns, columns, error_rate.compute_second_order(own, other))
        hessians.append(assemble_matrix(measure.precision, sizes[block], [part]))
    return hessians


def _list_alternatives(masses: Array, matching: IndexArray) -> list[IndexArray]:
    """Return the best matching without each of this one's pairs."""
    alternatives = []
    for region, group in enumerate(matching):
        table = masses.astype(float)
        table[region, group] = -2
        alternatives.append(linear_sum_assignment(table, maximize=True)[1])
    return alternatives


def find_best_matching(
    measure: PopulationMeasure, rule: Rule, size: int, resolution: Number
) -> tuple[IndexArray, bool]:
    """Return the matching of least error, and whether one as good has another gradient."""
    masses = measure.compute_masses(rule.partition)
    matching, rows = (
        linear_sum_assignment(masses.astype(float), maximize=True)[1],
        range(len(masses)),
    )
    while True:
        alternatives = _list_alternatives(masses, matching)
        losses = np.array([(masses[rows, matching] - masses[rows, a]).sum() for a in alternatives])
        if losses.min() >= -resolution:
            break
        # float64 could not tell the two apart.
        matching = alternatives[losses.argmin()]
    ties = [a for a, loss in zip(alternatives, losses, strict=True) if loss <= resolution]
    if not ties:
        return matching, False
    best, *others = compute_gradients(measure, rule, [matching, *ties], size)
    return matching, any(abs(other - best).max() > 100 * resolution for other in others)
