"""Maps between the reference's few coordinates and a model's p."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from twomeans_numeric.core.types import Array, Number

# Enough for the reference's working precision at the most digits that ``verify`` accepts.
_BASIS_BITS = 1024


class Embedding:
    """Maps the reference's coordinates into p dimensions, the last to an oblique direction."""

    def __init__(self, p: int, axes: int) -> None:
        self.p, self.axes = p, min(p, axes)

    def project_vectors(self, vectors: Number) -> Number:
        """The reference's coordinates of ``vectors``, which lie in the span of its axes."""
        return np.asarray(vectors)[..., : self.axes]

    def round_points(self, points: Array) -> tuple[Number, Array]:
        """Points near ``points``, in the reference's coordinates and exactly as floats in p."""
        # Multiples of 5/256 stay exact in binary under the embedding.
        points = np.round(points[:, : self.axes] * 256 / 5) * 5 / 256
        return points, self.embed_vectors(points).astype(float)

    def embed_vectors(self, values: Number) -> Number:
        values = np.asarray(values, object)
        if self.p == self.axes:
            return values
        last, rest = values[..., -1:], values[..., :1] * ([0] * (self.p - self.axes - 1))
        return np.concatenate([values[..., :-1], last * 3 / 5, last * -4 / 5, rest], axis=-1)

    def embed_matrix(self, values: Number) -> Number:
        """The last coordinate's block repeats in each remaining dimension."""
        center, axis = np.divmod(np.arange(len(values) // self.axes * self.p), self.p)
        index = center * self.axes + np.minimum(axis, self.axes - 1)
        is_cross_term = (axis[:, None] != axis) & (np.maximum(axis[:, None], axis) >= self.axes)
        return np.where(is_cross_term, 0, values[np.ix_(index, index)])


def _normalize_vector(vector: Number) -> Number:
    scaled_norm = math.isqrt(int(vector @ vector * 4**_BASIS_BITS))
    return vector * Fraction(2**_BASIS_BITS, scaled_norm)


class RotatedEmbedding(Embedding):
    """For p = 3: the reference's first two axes span the integer vectors ``plane``."""

    def __init__(self, plane: Sequence[Sequence[int]]) -> None:
        super().__init__(3, 3)
        first, second = np.array(plane, object)
        normal = np.cross(first, second)
        self.basis = np.array([*map(_normalize_vector, (first, np.cross(normal, first), normal))])

    def project_vectors(self, vectors: Number) -> Number:
        """Rounded to float64 unless ``vectors`` are integers."""
        vectors = np.asarray(vectors)
        return (vectors if vectors.dtype.kind == "i" else vectors.astype(float)) @ self.basis.T

    def round_points(self, points: Array) -> tuple[Number, Array]:
        numerators = np.round(self.embed_vectors(points).astype(float) * 256).astype(int)
        return self.project_vectors(numerators) / 256, numerators / 256

    def embed_vectors(self, values: Number) -> Number:
        return values @ self.basis

    def embed_matrix(self, values: Number) -> Number:
        rotation = np.kron(np.eye(len(values) // 3, dtype=int), self.basis)
        return rotation.T @ values @ rotation
