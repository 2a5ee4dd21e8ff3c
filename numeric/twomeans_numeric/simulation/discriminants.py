"""Fisher and logistic discrimination on a batch of samples.

``samples`` has shape (count, p, n) and ``in_first``, the memberships, (count, n). Each fit is a row
(b, A) that assigns x to group 1 where b + A'x > 0.
"""

import math

import numpy as np
from numpy.typing import NDArray

from twomeans_numeric.core.compilation import compile_kernel, compile_subroutine
from twomeans_numeric.core.types import FloatArray

type BoolArray = NDArray[np.bool_]

# R's glm.control: on a separable sample, where no estimate exists, these define the rule.
GLM_MAX_ITERATIONS = 25
GLM_TOLERANCE = 1e-8
MAX_ITERATIONS = 200
# A column is aliased if orthogonalisation leaves less than this fraction of its squared length.
ALIASING_RTOL = 1e-26


@compile_subroutine
def _solve_gram(columns: FloatArray, vector: FloatArray, factor: FloatArray) -> bool:
    """Set ``vector`` to (C C')⁻¹ vector, for C = ``columns``; False if C C' is singular.

    Gram-Schmidt on C, which is overwritten, is stable with outliers; forming C C' would square
    their distance. Aliased columns get the coefficient 0.
    """
    size, n = columns.shape
    full_rank = True
    for j in range(size):
        residual_square = 0.0
        for i in range(n):
            residual_square += columns[j, i] * columns[j, i]
        original_square = residual_square
        for k in range(j):
            original_square += factor[k, j] * factor[k, j] * factor[j, k]
        inverse = 1 / residual_square if residual_square > ALIASING_RTOL * original_square else 0.0
        full_rank &= inverse > 0
        for k in range(j + 1, size):
            product = 0.0
            for i in range(n):
                product += columns[j, i] * columns[k, i]
            projection = product * inverse
            for i in range(n):
                columns[k, i] -= projection * columns[j, i]
            # Above the diagonal, the unit triangular factor; below it, the squared lengths.
            factor[j, k], factor[k, j] = projection, residual_square
            vector[k] -= projection * vector[j]
        vector[j] *= inverse
    for j in range(size - 2, -1, -1):
        for k in range(j + 1, size):
            vector[j] -= factor[j, k] * vector[k]
    return full_rank


@compile_kernel
def fit_fisher_rules(samples: FloatArray, in_first: BoolArray) -> FloatArray:
    """Fisher's rule with the unbiased pooled covariance and the sample's group sizes as priors.

    The row is NaN where that covariance is singular.
    """
    count, p, n = samples.shape
    rules = np.zeros((count, p + 1))
    residuals, factor = np.empty((p, n)), np.empty((p, p))
    slope, midpoint = np.empty(p), np.empty(p)
    for r in range(count):
        x, first = samples[r], in_first[r]
        first_count = 0
        for i in range(n):
            first_count += first[i]
        if first_count == 0 or first_count == n:
            rules[r, 0] = 1.0 if first_count else -1.0
            continue
        for j in range(p):
            mean1 = mean2 = 0.0
            for i in range(n):
                mean1 += x[j, i] if first[i] else 0.0
                mean2 += 0.0 if first[i] else x[j, i]
            mean1, mean2 = mean1 / first_count, mean2 / (n - first_count)
            for i in range(n):
                residuals[j, i] = x[j, i] - (mean1 if first[i] else mean2)
            slope[j], midpoint[j] = (n - 2) * (mean1 - mean2), (mean1 + mean2) / 2
        rules[r, 0] = (
            math.log(first_count / (n - first_count))
            if _solve_gram(residuals, slope, factor)
            else np.nan
        )
        for j in range(p):
            rules[r, 0] -= slope[j] * midpoint[j]
            rules[r, j + 1] = slope[j]
    return rules


@compile_subroutine
def _compute_deviance(margins: FloatArray, roots: FloatArray) -> float:
    """2 Σ log(1 + exp(-margin)), leaving exp(-|margin| / 2) in ``roots``."""
    for i in range(len(margins)):
        roots[i] = math.exp(-0.5 * abs(margins[i]))
    total = 0.0
    # One logarithm serves many rows; 512 factors of at most 2 cannot overflow.
    for start in range(0, len(margins), 512):
        block_margins, block_roots = margins[start : start + 512], roots[start : start + 512]
        product = 1.0
        for i in range(len(block_roots)):
            product *= 1 + block_roots[i] * block_roots[i]
            total += 0.5 * (abs(block_margins[i]) - block_margins[i])
        total += math.log(product)
    return 2 * total


@compile_kernel
def fit_logistic_rules(samples: FloatArray, in_first: BoolArray) -> tuple[FloatArray, BoolArray]:
    """Maximum-likelihood logistic rules, and whether each sample is linearly separable.

    Newton's method from the starting values of R's glm, halving any step that raises the
    deviance. A separable sample has no estimate: it gets the iterate at which glm stops. Nor has a
    quasi-separable one, whose hyperplane passes through equal rows of both groups: it gets the
    iterate at which the deviance converges.
    """
    count, p, n = samples.shape
    rules, separable = np.zeros((count, p + 1)), np.zeros(count, np.bool_)
    design, weighted = np.empty((p + 1, n)), np.empty((p + 1, n))
    factor, step, coefficients = np.empty((p + 1, p + 1)), np.empty(p + 1), np.empty(p + 1)
    margins, margin_steps, roots, residuals = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for r in range(count):
        # With rows signed by their group, a margin is positive for a correctly classified row.
        first_count = 0
        for i in range(n):
            first_count += in_first[r, i]
            design[0, i] = 1.0 if in_first[r, i] else -1.0
        if first_count == 0 or first_count == n:
            rules[r, 0], separable[r] = design[0, 0], True
            continue
        for j in range(p):
            for i in range(n):
                design[j + 1, i] = design[0, i] * samples[r, j, i]
        # glm starts from fitted probabilities of 3/4: equal weights, and this working response.
        for i in range(n):
            margins[i], roots[i], residuals[i] = 0.0, 1.0, math.log(3) + 4 / 3
        for j in range(p + 1):
            coefficients[j] = 0.0
        deviance = stored_deviance = np.inf
        is_decreasing = True
        for iteration in range(1, MAX_ITERATIONS + 1):
            for j in range(p + 1):
                score = 0.0
                for i in range(n):
                    score += design[j, i] * residuals[i]
                    weighted[j, i] = design[j, i] * roots[i]
                step[j] = score
            _solve_gram(weighted, step, factor)
            for i in range(n):
                margin_steps[i] = 0.0
            for j in range(p + 1):
                for i in range(n):
                    margin_steps[i] += step[j] * design[j, i]
            for i in range(n):
                margins[i] += margin_steps[i]
            previous, deviance, step_size = deviance, _compute_deviance(margins, roots), 1.0
            while deviance > previous + GLM_TOLERANCE * (previous + 0.1) and step_size > 1e-15:
                step_size /= 2
                for i in range(n):
                    margins[i] -= step_size * margin_steps[i]
                deviance = _compute_deviance(margins, roots)
            for j in range(p + 1):
                coefficients[j] += step_size * step[j]
            # Once the deviance has converged, the iterates can diverge until rounding destroys
            # them. They are stored again only if it decreases, as with a distant outlier.
            tolerance = GLM_TOLERANCE * (deviance + 0.1)
            if is_decreasing or deviance < stored_deviance - tolerance:
                stored_deviance = deviance
                for j in range(p + 1):
                    rules[r, j] = coefficients[j]
            is_decreasing = previous - deviance >= tolerance and deviance == stored_deviance
            error_count = unconverged_count = 0
            for i in range(n):
                odds = roots[i] * roots[i]
                larger = 1 / (1 + odds)
                residuals[i] = odds * larger if margins[i] > 0 else larger
                roots[i] *= larger  # the square root of the weight μ(1 - μ)
                error_count += margins[i] <= 0
                unconverged_count += abs(margin_steps[i]) > 1e-4 * (1 + abs(margins[i]))
            separable[r] = error_count == 0 and deviance == stored_deviance
            if separable[r]:
                if iteration >= GLM_MAX_ITERATIONS or not is_decreasing:
                    break
            elif unconverged_count == 0:  # with a distant outlier, glm's test passes too early
                break
    return rules, separable
