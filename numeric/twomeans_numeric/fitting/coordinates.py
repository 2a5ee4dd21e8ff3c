"""Changes of coordinates for a fit: column scales, and projections to search and to display it."""

import numpy as np

from twomeans_numeric.core.types import FloatArray

# The principal direction is estimated from about this many rows at most.
_MAX_PROJECTION_ROWS = 5000
_POWER_ITERATIONS = 4


def compute_standard_deviations(rows: FloatArray) -> FloatArray:
    """Of each column, without overflow or underflow in the squares."""
    magnitudes = np.maximum(np.abs(rows).max(axis=0), np.finfo(float).tiny)
    return np.asarray(magnitudes * (rows / magnitudes).std(axis=0, ddof=1))


def find_principal_subspace(
    rows: FloatArray, weights: FloatArray | None, rank: int, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """The mean, and a basis (p, rank) near the leading principal directions, by power iteration."""
    weights = np.ones(len(rows)) if weights is None else weights
    origin = weights @ rows / weights.sum()
    centered, basis = rows - origin, rng.standard_normal((rows.shape[1], rank))
    for _ in range(_POWER_ITERATIONS):
        basis = np.linalg.qr(centered.T @ (centered @ basis * weights[:, None]))[0]
    return origin, basis


def find_plane(rows: FloatArray, centers: FloatArray) -> tuple[FloatArray, FloatArray]:
    """An origin and a basis (p, 2): principal directions of the centres, then of the rows."""
    origin = centers.mean(axis=0)
    _, spreads, directions = np.linalg.svd(centers - origin, full_matrices=False)
    basis = directions[: min(np.count_nonzero(spreads > 1e-6 * spreads[0]), len(centers) - 1, 2)]
    basis = basis * np.where(basis @ (centers[-1] - centers[0]) < 0, -1, 1)[:, None]
    sample = rows[:: 1 + len(rows) // _MAX_PROJECTION_ROWS] - origin
    while len(basis) < 2:
        principal = np.linalg.svd(sample - sample @ basis.T @ basis, full_matrices=False)[2][0]
        basis = np.vstack([basis, principal - basis @ principal @ basis])
    return origin, basis.T


def project_to_plane(rows: FloatArray, centers: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The coordinates of the rows and of the centres in the plane of `find_plane`."""
    origin, basis = find_plane(rows, centers)
    return (rows - origin) @ basis, (centers - origin) @ basis
