"""What the figures of the user's own data share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from twomeans.plots.style import open_axes
from twomeans_numeric.core.types import Array

# More marks than this are rasterized, which keeps vector files small.
MAX_VECTOR_MARKS = 3000
# In inches, with room for a legend beside the axes.
SIZE = (6.4, 3.8)


@contextmanager
def open_data_axes(ax: Axes | None) -> Iterator[Axes]:
    with open_axes(ax) as axes:
        if ax is None:
            cast(Figure, axes.figure).set_size_inches(SIZE)
        yield axes


def draw_rug(axes: Axes, values: Array) -> None:
    """A tick for each value, but only one where they would be drawn on top of each other."""
    bins = np.round((values - values.min()) / (np.ptp(values) or 1) * 1000)
    ticks = values[np.unique(bins, return_index=True)[1]]
    style: dict[str, Any] = {"color": "0.3", "markersize": 5, "markeredgewidth": 0.6}
    axes.plot(ticks, 0 * ticks + 0.015, "|", transform=axes.get_xaxis_transform(), **style)
