"""Isometries that nearly keep a mixture. They map an optimum to its likely ties."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from twomeans_numeric.core.types import Array
from twomeans_numeric.measures.components import EllipticalComponent
from twomeans_numeric.search.lattice import compute_hausdorff_distance

_RELATIVE_TOLERANCE = 0.1
# Only reflections along this many of the longest principal axes are tried.
_MAX_AXIS_COUNT = 4


def compute_total_scatter(components: Sequence[EllipticalComponent], weights: Array) -> Array:
    """Return the mixture's covariance, with each family's spread in the place of its variance."""
    means = np.array([component.mean for component in components])
    means = means - weights @ means
    total = (means.T * weights) @ means
    for item, weight in zip(components, weights, strict=True):
        offset = item.root @ item.shift
        total += weight * (item.scatter * item.group.profile.spread**2 - np.outer(offset, offset))
    return np.asarray(total)


def _iterate_candidates(means: Array, axes: Array) -> Iterator[Array]:
    dimension, lengths = means.shape[1], np.linalg.norm(means, axis=1)
    yield -np.eye(dimension)
    if dimension == 1:
        return
    normals = list(axes[-_MAX_AXIS_COUNT:])
    if dimension > 2:
        normals += [first - second for first, second in combinations(means, 2)]
    elif lengths.max() > 0:
        units = means[lengths > lengths.max() / 2] / lengths[lengths > lengths.max() / 2, None]
        frames = np.stack([units, units[:, ::-1] * [-1, 1]], axis=1)
        yield from (frames[0].T * [1, side] @ frame for frame in frames for side in (1, -1))
    for normal in normals:
        if normal.any():
            yield np.eye(dimension) - np.outer(normal, normal) * (2 / (normal @ normal))


def list_images(
    components: Sequence[EllipticalComponent], weights: Array, centers: Array
) -> list[Array]:
    """Return the centres under each isometry that nearly keeps the means and the total scatter."""
    means = np.array([component.mean for component in components])
    middle, total = weights @ means, compute_total_scatter(components, weights)
    means, images = means - middle, [centers]
    for matrix in _iterate_candidates(means, np.linalg.eigh(total)[1].T):
        image = middle + (centers - middle) @ matrix
        if (
            compute_hausdorff_distance(means @ matrix, means)
            <= _RELATIVE_TOLERANCE * abs(means).max()
            and abs(matrix.T @ total @ matrix - total).max()
            <= 3 * _RELATIVE_TOLERANCE * total.max()
            and compute_hausdorff_distance(np.array(images), image).min()
            > 1e-7 * total.max() ** 0.5
        ):
            images.append(image)
    return images[1:]


def symmetrize_centers(centers: Array, middle: Array) -> tuple[Array, Array] | None:
    """Return the nearest centres that reflection in ``middle`` permutes, and that permutation."""
    offsets = centers - middle
    partner = abs(offsets[:, None] + offsets).max(axis=-1).argmin(axis=1)
    if (partner[partner] != np.arange(len(centers))).any():
        return None
    return middle + (offsets - offsets[partner]) / 2, partner
