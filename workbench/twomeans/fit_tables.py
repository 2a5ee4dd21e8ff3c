"""The tables of a fit, which the estimator and the command share."""

from collections.abc import Sequence

import numpy as np

from twomeans.display import Table
from twomeans_numeric.core.types import Array, FloatArray

# With more centres than this, a table has a line for each centre and column.
_MAX_WIDE_CLUSTERS = 4


def describe_sizes(sizes: Array) -> str:
    """Return text such as "Clusters of 50, 62 and 38 rows"."""
    *first, last = (f"{size:,.0f}" if size % 1 == 0 else f"{size:g}" for size in sizes.tolist())
    if len(first) >= 10:
        return f"{len(sizes)} clusters of {sizes.min():g} to {sizes.max():g} rows"
    return (
        f"Clusters of {', '.join(first)} and {last} rows" if first else f"A cluster of {last} rows"
    )


def tabulate_centers(
    title: str, columns: Sequence[str], centers: FloatArray, errors: Array | None, digits: int
) -> Table:
    """The centres, each followed by its standard errors if there are any."""
    blocks = [centers] if errors is None else [centers, errors]
    if len(centers) > _MAX_WIDE_CLUSTERS:
        header = ("cluster", "column", "centre", "std. error")[: 2 + len(blocks)]
        return Table(title, header, _list_coordinates(columns, blocks), digits)
    headers = [(f"centre {index}", "std. error")[: len(blocks)] for index in range(len(centers))]
    values = [block[index] for index in range(len(centers)) for block in blocks]
    lines = list(zip(columns, *values, strict=True))
    return Table(title, ("column", *(name for pair in headers for name in pair)), lines, digits)


def tabulate_intervals(
    title: str,
    columns: Sequence[str],
    centers: FloatArray,
    errors: FloatArray | None,
    limits: FloatArray | None,
    digits: int = 6,
) -> Table:
    """A line for each centre and column, with empty cells where there are no standard errors."""
    blocks: list[Array] = [centers, *np.full((3, *centers.shape), None)]
    if errors is not None and limits is not None:
        blocks[1:] = errors, limits[..., 0], limits[..., 1]
    header = ("cluster", "column", "center", "standard_error", "lower", "upper")
    return Table(title, header, _list_coordinates(columns, blocks), digits)


def _list_coordinates(columns: Sequence[str], blocks: Sequence[Array]) -> list[tuple[object, ...]]:
    return [
        (cluster, name, *(block.item(cluster, index) for block in blocks))
        for cluster in range(len(blocks[0]))
        for index, name in enumerate(columns)
    ]
