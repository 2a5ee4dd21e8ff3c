"""From a root to its influence function and its covariance, block by block.

IF(x; θ) = -M⁻¹ψ(x), and the covariance is the sandwich M⁻¹VM⁻ᵀ. A functional of the parameters is
a row vector, and its *coefficients* are that row times -M⁻¹: its influence per unit of score.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from twomeans_numeric.core.errors import PrecisionError, UndefinedResultError
from twomeans_numeric.core.linalg import Reflection, eliminate_trailing, solve_linear
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.equations import (
    Contribution,
    Linearization,
    VarianceErrors,
    assemble_matrix,
    assume_finite_variances,
    linearize_equations,
)
from twomeans_numeric.estimators.base import ACTIVE, TRANSVERSE, Estimator, PerBlock
from twomeans_numeric.measures.base import Measure


class SingularMatrixError(UndefinedResultError):
    """M is singular, so the parameters have no influence function and no covariance."""


@dataclass(frozen=True)
class Block:
    """One diagonal block of M, which occurs ``multiplicity`` times."""

    multiplicity: int
    primary_count: int
    jacobian: Array
    # -M⁻¹ unless M is singular, and by how much the relative errors of M's terms grow in it.
    negative_inverse: Array | None
    condition: Number
    # The meat V is the scores' second moments less the products of their means.
    second_moments: Array
    mean_products: Array
    variance_errors: VarianceErrors

    @property
    def response(self) -> Array:
        """-M⁻¹."""
        if self.negative_inverse is None:
            raise SingularMatrixError(
                "M is singular: the objective is flat to second order at the optimum, so the "
                "centres have no influence function and no asymptotic covariance"
            )
        return self.negative_inverse

    @property
    def reduced_jacobian(self) -> Array:
        """M of the primary parameters, with the nuisance parameters eliminated."""
        return eliminate_trailing(self.jacobian, self.primary_count)


@dataclass(frozen=True)
class Asymptotics:
    """The active block, and the transverse one if the measure has transverse coordinates."""

    precision: Precision
    blocks: Sequence[Block]
    max_condition: Number

    @property
    def condition(self) -> Number:
        return max(block.condition for block in self.blocks)

    def compute_coefficients(self, block: int, functionals: Array) -> Array:
        """Return the functionals' coefficients, with 0 for those that are only rounding."""
        response = self.blocks[block].response
        coefficients, terms = functionals @ response, abs(functionals) @ abs(response)
        return np.where(abs(coefficients) < 16 * self.precision.eps * terms, 0, coefficients)

    def compute_covariances(self, coefficients: Sequence[Array]) -> list[Array]:
        """Return each block's sandwich: the covariance of functionals with these coefficients."""
        covariances, total, terms = [], 0, 0
        for block, rows in zip(self.blocks, coefficients, strict=True):
            is_finite = np.array([error is None for error in block.variance_errors], bool)
            negligible = 10**4 * self.precision.eps * abs(rows).max(initial=0)
            for error, column in zip(block.variance_errors, rows.T, strict=True):
                if error is not None and (abs(column) > negligible).any():
                    raise error
            bread = rows * is_finite
            covariance = bread @ (block.second_moments - block.mean_products) @ bread.T
            covariances.append((covariance + covariance.T) / 2)
            total += block.multiplicity * covariance.trace()
            terms += (
                block.multiplicity * ((abs(bread) @ abs(block.second_moments)) * abs(bread)).sum()
            )
        if not terms <= self.max_condition * total:
            raise PrecisionError(
                f"the variance cancels to below {1 / float(self.max_condition):.1e} of its terms"
            )
        return covariances

    def compute_loss(self, coefficients: Sequence[Array]) -> Number:
        """Return A-Loss = E[IF2]/2, where IF2 is the sum of squares of these functionals' IF."""
        covariances = self.compute_covariances(coefficients)
        pairs = zip(self.blocks, covariances, strict=True)
        return sum(block.multiplicity * covariance.trace() for block, covariance in pairs) / 2


def _invert_jacobian(
    jacobian: Array, magnitudes: Array, determinant: tuple[Number, Number] | None
) -> tuple[Array, Number]:
    """Return -M⁻¹, and the relative error of det M per relative error of M's terms."""
    if determinant is None:
        response = solve_linear(-jacobian, np.eye(len(jacobian), dtype=int).astype(jacobian.dtype))
        return response, (abs(response.T) * magnitudes).sum()
    value, terms = determinant
    if not value:
        raise PrecisionError("M is singular")
    (a, b), (c, d) = jacobian
    return np.array([[-d, b], [c, -a]]) / value, terms / abs(value)


def _find_transverse_determinant(
    measure: Measure, root: Linearization, size: int, interiors: Sequence[Array]
) -> tuple[Number, Number] | None:
    if len(interiors) != 1 or size != 2:
        return None
    term = root.terms[0]
    rows, columns = term.rows[TRANSVERSE], term.interior_columns[TRANSVERSE]
    parts = (Contribution(rows, columns, values) for values in interiors[0].swapaxes(0, 1))
    by_group = np.array([assemble_matrix(measure.precision, size, [part]) for part in parts])
    if root.symmetries is not None:
        by_group = by_group + root.symmetries[TRANSVERSE].reflect_matrix(by_group[::-1])
    return measure.compute_transverse_determinant(by_group, term.regions)


def _assemble_magnitudes(
    precision: Precision, size: int, parts: Sequence[Contribution], symmetry: Reflection | None
) -> Array:
    magnitudes = [part._replace(values=abs(part.values)) for part in parts]
    unsigned = symmetry and symmetry._replace(signs=abs(symmetry.signs))
    return assemble_matrix(precision, size, magnitudes, unsigned)


def compute_asymptotics(
    estimator: Estimator,
    measure: Measure,
    root: Linearization,
    has_fixed_sizes: bool = False,
    variance_errors: PerBlock[VarianceErrors] | None = None,
    max_condition: Number = np.inf,
    is_singular: bool = False,
) -> Asymptotics:
    """Return M, its inverse and the meat, at a root of the equations.

    With ``has_fixed_sizes`` the meat is the covariance within the groups. Raises
    ``PrecisionError`` if rounding errors would grow by more than ``max_condition``. An M that
    ``is_singular`` is not inverted.
    """
    precision = measure.precision
    multiplicities = [1, measure.transverse_count][: 2 if measure.transverse_count else 1]
    sizes = estimator.sizes[: len(multiplicities)]
    errors = (variance_errors or assume_finite_variances(estimator))[: len(sizes)]
    if root.second_order is None:
        root = linearize_equations(estimator, measure, root.parameters, errors)
    assert root.second_order is not None
    moment_parts, transverse_parts, interiors = root.second_order
    jacobian_parts = root.jacobian_parts, transverse_parts
    determinants = None, _find_transverse_determinant(measure, root, sizes[-1], interiors)

    # At a root, the mean score is minus its constant part. Transverse scores are odd.
    offset, scores = estimator.score_offset, root.group_scores
    active_means = (
        (scores.T / measure.weights) @ scores if has_fixed_sizes else np.outer(offset, offset)
    )
    blocks = []
    for block, (size, multiplicity) in enumerate(zip(sizes, multiplicities, strict=True)):
        symmetry = None if root.symmetries is None else root.symmetries[block]
        parts = jacobian_parts[block]
        jacobian = (
            root.jacobian if block == ACTIVE else assemble_matrix(precision, size, parts, symmetry)
        )
        magnitudes = _assemble_magnitudes(precision, size, parts, symmetry)
        response, condition = (
            (None, 1)
            if is_singular
            else _invert_jacobian(jacobian, magnitudes, determinants[block])
        )
        if symmetry is not None and response is not None:
            response = (response + symmetry.reflect_matrix(response)) / 2
        blocks.append(
            Block(
                multiplicity,
                estimator.primary_count if block == ACTIVE else size,
                jacobian,
                response,
                condition,
                assemble_matrix(precision, size, moment_parts[block], symmetry),
                active_means if block == ACTIVE else jacobian * 0,
                errors[block],
            )
        )
    own_condition = estimator.estimate_condition(root.parameters, root.jacobian)
    for condition in (own_condition, *(block.condition for block in blocks)):
        if not condition <= max_condition:
            raise PrecisionError(
                f"M is singular, or too nearly so: its condition {float(condition):.1e} exceeds "
                f"{float(max_condition):.1e} at {precision.digits} digits"
            )
    return Asymptotics(precision, blocks, max_condition)
