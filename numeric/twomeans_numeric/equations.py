"""Estimating equations under a measure: their value, their Jacobian M, and their root.

M is an interior term for each region, plus a surface term for each face that moves.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from twomeans_numeric.core.errors import PrecisionError, UndefinedResultError
from twomeans_numeric.core.linalg import Reflection
from twomeans_numeric.core.newton import Iterate, NewtonOptions, RootResult, Status, run_newton
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.roots import find_bracketed_root
from twomeans_numeric.core.types import Array, IndexArray
from twomeans_numeric.estimators.base import ACTIVE, BLOCKS, TRANSVERSE, Estimator, PerBlock, Term
from twomeans_numeric.measures.base import Degree, Integrand, MatrixTerm, Measure, Nodes

# For each equation: None, or why its score has no finite variance.
type VarianceErrors = Sequence[UndefinedResultError | None]


class Contribution(NamedTuple):
    """Small matrices (count, rows, columns), and where each belongs in a large one."""

    rows: IndexArray
    columns: IndexArray
    values: Array


def assemble_matrix(
    precision: Precision,
    size: int,
    contributions: Iterable[Contribution],
    symmetry: Reflection | None = None,
) -> Array:
    """Return the sum of the contributions, and of their mirror images under ``symmetry``."""
    matrix = np.zeros((size, size), precision.dtype)
    for rows, columns, values in contributions:
        shaped = values.reshape(*rows.shape, columns.shape[1])
        np.add.at(matrix, (rows[:, :, None], columns[:, None]), shaped)
    return matrix if symmetry is None else matrix + symmetry.reflect_matrix(matrix)


def assume_finite_variances(estimator: Estimator) -> list[VarianceErrors]:
    return [[None] * size for size in estimator.sizes]


def get_max_degree(degrees: Iterable[Degree]) -> Degree:
    totals, transverse = zip(Degree(0, 0), *degrees, strict=True)
    return Degree(max(totals), max(transverse))


def integrate_surface_terms(
    measure: Measure, term: Term, block_count: int
) -> list[list[Contribution]]:
    """Return, for the first blocks of M, their terms on the facets and the spheres."""
    regions, blocks = term.regions, range(block_count)
    contributions: list[list[Contribution]] = [[] for _ in blocks]
    total, transverse = get_max_degree(chain(*term.score_degrees[:block_count]))
    degree = Degree(total + 1, transverse + 1)
    if (regions.facets.distance < regions.radius).any():
        integrand = Integrand(lambda x: [term.compute_facet_terms(x, b) for b in blocks], degree)
        for block, values in enumerate(measure.integrate_facets(integrand, regions)):
            rows, columns = term.rows[block][regions.facets.region], term.facet_columns[block]
            contributions[block].append(Contribution(rows, columns, values.sum(axis=1)))
    if regions.radius < np.inf:
        # A sphere does not move with a transverse parameter.
        integrand = Integrand(lambda nodes: [term.compute_sphere_terms(nodes, ACTIVE)], degree)
        (values,) = measure.integrate_spheres(integrand, regions)
        rows, columns = term.rows[ACTIVE], term.sphere_columns[ACTIVE]
        contributions[ACTIVE].append(Contribution(rows, columns, values.sum(axis=1)))
    return contributions


class SecondOrderTerms(NamedTuple):
    """What the asymptotics need beyond Ψ and the active block of M."""

    # For each block, the scores' second moments.
    moment_parts: PerBlock[list[Contribution]]
    # The transverse block of M; and for each term, its interior by region and group.
    transverse_parts: list[Contribution]
    transverse_interiors: list[Array]


@dataclass(frozen=True)
class Linearization(Iterate):
    """The active equations at one point, with the parts that their asymptotics reuse."""

    terms: Sequence[Term]
    symmetries: PerBlock[Reflection] | None
    # Each group's weighted mean score, without the constant part: (groups, parameters).
    group_scores: Array
    masses: Array
    jacobian_parts: Sequence[Contribution]
    second_order: SecondOrderTerms | None


def _build_region_integrand(term: Term, selections: Sequence[list[int]]) -> Integrand:
    """Return the vector (1, loss, ψ) and the interior term; then the second-order terms.

    Those are the products of each block's selected scores, and any transverse interior term.
    """
    degrees = [*term.score_degrees[ACTIVE], *term.interior_degrees[: max(len(selections), 1)]]
    for score_degrees, selection in zip(term.score_degrees, selections, strict=False):
        degrees += [Degree(*(2 * n for n in score_degrees[index])) for index in selection]

    def compute_terms(nodes: Nodes) -> list[MatrixTerm]:
        vector = [1, term.compute_loss(nodes), *term.compute_score(nodes, ACTIVE)]
        matrices = [MatrixTerm(vector), term.compute_interior(nodes, ACTIVE)]
        for block, selection in enumerate(selections):
            scores = term.compute_score(nodes, block)
            selected = [scores[index] for index in selection]
            matrices.append(MatrixTerm(selected, selected))
        return matrices + [term.compute_interior(nodes, TRANSVERSE) for _ in selections[1:]]

    return Integrand(compute_terms, get_max_degree(degrees))


def linearize_equations(
    estimator: Estimator,
    measure: Measure,
    parameters: Array,
    variance_errors: Sequence[VarianceErrors] | None = None,
) -> Linearization:
    """Return Ψ, M and the objective in the active parameters.

    With each block's ``variance_errors``, the same pass integrates the second-order terms too.
    """
    precision, size = measure.precision, estimator.sizes[ACTIVE]
    terms, symmetries = estimator.build_terms(parameters), estimator.get_symmetry(parameters)
    block_errors = (variance_errors or ())[: 2 if measure.transverse_count else 1]
    scores = np.zeros((size, len(measure.weights)), precision.dtype)
    objective, mass_parts = 0, []
    parts: list[Contribution] = []
    second_order = SecondOrderTerms(([], []), [], [])
    for term in terms:
        selections = [
            [index for index, row in enumerate(rows[0]) if errors[row] is None]
            for rows, errors in zip(term.rows, block_errors, strict=False)
        ]
        integrand = _build_region_integrand(term, selections)
        vectors, interior, *others = measure.integrate_regions(integrand, term.regions)
        np.add.at(scores, term.rows[ACTIVE], vectors[:, :, 2:, 0].swapaxes(1, 2))
        mass_parts.append(vectors[:, :, 0, 0].sum(axis=1))
        objective += vectors[:, :, 1, 0].sum()
        surface_parts = integrate_surface_terms(measure, term, max(len(selections), 1))
        for block_parts, block, values in zip(
            (parts, second_order.transverse_parts), BLOCKS, [interior, *others[2:]], strict=False
        ):
            rows, columns = term.rows[block], term.interior_columns[block]
            block_parts += [Contribution(rows, columns, values.sum(axis=1)), *surface_parts[block]]
        for block, selection in enumerate(selections):
            rows = term.rows[block][:, selection]
            second_order.moment_parts[block].append(Contribution(rows, rows, others[block].sum(1)))
        second_order.transverse_interiors.extend(others[2:])
    group_scores, masses = scores.T, np.concatenate(mass_parts)
    symmetry = None if symmetries is None else symmetries[ACTIVE]
    if symmetry is not None:
        group_scores = group_scores + symmetry.reflect_vector(group_scores[::-1])
        objective, masses = 2 * objective, np.append(masses, masses[::-1])
    residual = group_scores.sum(axis=0) + estimator.score_offset
    jacobian = assemble_matrix(precision, size, parts, symmetry)
    objective = estimator.correct_objective(parameters, objective, residual)
    return Linearization(
        parameters,
        residual,
        jacobian,
        objective if estimator.has_objective else None,
        estimator.primary_count,
        symmetry,
        partial(estimator.control_step, parameters, residual, jacobian, masses),
        terms,
        symmetries,
        group_scores,
        masses,
        parts,
        second_order if block_errors else None,
    )


def _linearize_feasible(
    estimator: Estimator,
    measure: Measure,
    variance_errors: Sequence[VarianceErrors] | None,
    parameters: Array,
    may_be_last: bool,
) -> Linearization:
    """Return the linearization, after moving a nuisance parameter to meet its constraint nearly.

    That parameter is positive, and its equation increases in it.
    """
    errors = variance_errors if may_be_last else None
    trials = [linearize_equations(estimator, measure, parameters, errors)]
    tolerance = estimator.get_constraint_tolerance()
    if estimator.primary_count == len(parameters) or abs(trials[0].residual[-1]) <= tolerance:
        return trials[0]

    def evaluate_constraint(value: Array) -> tuple[Array, Array]:
        if value[0] != trials[-1].parameters[-1]:
            moved = np.append(parameters[:-1], value)
            trials.append(linearize_equations(estimator, measure, moved))
        violation = trials[-1].residual[-1:]
        return -violation * (abs(violation) > tolerance), -trials[-1].jacobian[-1, -1:]

    find_bracketed_root(measure.precision, evaluate_constraint, parameters[-1:], np.inf)
    return trials[-1]


def solve_equations(
    estimator: Estimator,
    measure: Measure,
    start: Sequence[float] | Array,
    options: NewtonOptions[Linearization] | None = None,
    variance_errors: Sequence[VarianceErrors] | None = None,
    adjust: Callable[[Linearization], Linearization] = lambda iterate: iterate,
) -> RootResult[Linearization]:
    """Return the root that ``start`` leads to; with an objective, a local minimum.

    With ``variance_errors``, an iterate that may be the last gets its second-order terms too.
    ``adjust`` changes the equations at every iterate.
    Raises ``PrecisionError`` at ``max_iterations``, unless ``options`` watch the status themselves.
    """
    precision, options = measure.precision, options or NewtonOptions()
    evaluate = partial(_linearize_feasible, estimator, measure, variance_errors)
    result = run_newton(
        precision, lambda *point: adjust(evaluate(*point)), precision.to_array(start), options
    )
    if result.status is Status.MAX_ITERATIONS and options.get_status is None:
        raise PrecisionError(
            f"Newton's method did not converge in max_iterations={options.max_iterations}: the "
            f"last relative step is {result.relative_step:.1e}, so M is singular or nearly so"
        )
    return result
