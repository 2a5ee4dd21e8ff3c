"""The user's labels as the groups that an error rate refers to."""

from collections.abc import Hashable

from numpy.typing import ArrayLike

from twomeans_numeric.core.types import Array
from twomeans_numeric.core.validation import format_value
from twomeans_numeric.fitting.inputs import encode_groups


def encode_labels(
    labels: ArrayLike, row_count: int, cluster_count: int
) -> tuple[Array, tuple[Hashable, ...]]:
    """Each row's group, from 0, and the distinct labels in the order of their text."""
    groups, values = encode_groups(labels, row_count)
    if len(values) != cluster_count:
        listing = ", ".join(map(format_value, values[:10])) + (", ..." if len(values) > 10 else "")
        raise ValueError(
            f"labels must have n_clusters={cluster_count} distinct values; "
            f"got {len(values)}: {listing}"
        )
    return groups, values
