"""The figures of a diagnosis."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import FixedLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from twomeans.plots.data_axes import MAX_VECTOR_MARKS, draw_rug, open_data_axes
from twomeans.plots.style import GREY, MARKERS, escape_mathtext, get_line_style
from twomeans_numeric.core.types import Array

_THRESHOLD_STYLE: dict[str, Any] = {"color": "black", "linestyle": (0, (6, 3)), "linewidth": 0.8}


def plot_curves(
    shifts: Array,
    curves: Array,
    highlighted: Sequence[tuple[int, str]],
    *,
    thresholds: Sequence[float],
    title: str,
    heading: str,
    label: str,
    unit: float,
    ax: Axes | None = None,
) -> Axes:
    """The curves in grey, and the ``highlighted`` ones, given as (index, name), in colour."""
    order = np.argsort(shifts)
    shifts, curves = shifts[order], curves[:, order]
    with open_data_axes(ax) as axes:
        segments, counts = _count_distinct_segments(shifts, curves)
        # Darker where more curves run together; a lone curve stays visible among thousands.
        shades = 0.8 - 0.45 * np.log(counts) / np.log(max(len(curves), 2))
        background = LineCollection(
            list(segments),
            colors=np.repeat(shades[:, None], 3, axis=1),
            linewidths=0.7,
            rasterized=len(segments) > MAX_VECTOR_MARKS,
        )
        axes.add_collection(background)
        if len(shifts) == 1:
            axes.plot(np.full(len(curves), shifts[0]), curves[:, 0], "_", color=GREY)
        marker = "o" if len(shifts) < 5 else ""
        for rank, (index, name) in enumerate(highlighted):
            style: dict[str, Any] = {**get_line_style(rank), "zorder": 30 - rank, "marker": marker}
            axes.plot(
                shifts, curves[index], label=escape_mathtext(textwrap.fill(name, 28)), **style
            )
        for index, level in enumerate(thresholds):
            axes.axhline(level, label="_" * index + "Threshold", **_THRESHOLD_STYLE)
        axes.autoscale_view()
        axes.set(xlabel="Shift ξ", ylabel=label, title=title)
        if (curves % 1 == 0).all():
            axes.yaxis.set_major_locator(MaxNLocator(nbins=6, integer=True, min_n_ticks=1))
        top = axes.secondary_xaxis(
            "top",
            functions=(
                lambda x: np.divide(np.asarray(x), unit),
                lambda x: np.multiply(np.asarray(x), unit),
            ),
        )
        top.set_xlabel("Shift in standard deviations")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), title=heading)
        if np.ptp(curves) == 0:
            axes.text(
                0.5,
                0.6,
                "No shift of these rows changes the error rate",
                ha="center",
                transform=axes.transAxes,
            )
        return axes


def _count_distinct_segments(shifts: Array, curves: Array) -> tuple[Array, Array]:
    """Each line segment (k, 2, 2) once, and how many curves share it, the rarest first."""
    levels = np.unique(curves)
    segments, counts = [np.empty((0, 2, 2))], [np.empty(0, np.intp)]
    for column in range(len(shifts) - 1):
        codes = np.searchsorted(levels, curves[:, column : column + 2]) @ [len(levels), 1]
        codes, multiplicities = np.unique(codes, return_counts=True)
        heights = levels[np.column_stack(np.divmod(codes, len(levels)))]
        ends = np.broadcast_to(shifts[column : column + 2], heights.shape)
        segments.append(np.stack([ends, heights], axis=-1))
        counts.append(multiplicities)
    order = np.argsort(np.concatenate(counts), kind="stable")
    return np.concatenate(segments)[order], np.concatenate(counts)[order]


def plot_replacement(
    values: Array,
    curve: Array,
    actual_value: float,
    positions: Array,
    p: int,
    name: str,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The curve of one row against the value that replaces it, above a rug of the data."""
    order = np.argsort(values)
    with open_data_axes(ax) as axes:
        axes.plot(values[order], curve[order], **get_line_style(0))
        color = get_line_style(1)["color"]
        axes.axvline(actual_value, color=color, linestyle=":", linewidth=1)
        axes.plot(actual_value, 0, "o", color=color, label=f"Actual value,\n{actual_value:.6g}")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        draw_rug(axes, positions)
        axes.margins(y=0.1)
        axes.yaxis.set_major_locator(MaxNLocator(nbins=6, integer=True, min_n_ticks=1))
        axes.set(
            xlabel="New value" if p == 1 else "New position along the direction",
            ylabel="Change in misclassified rows",
            title=escape_mathtext(textwrap.fill(f"Replacing {name}", 70)),
        )
        return axes


def plot_distances(
    distances: Array,
    threshold: float,
    highlighted: Sequence[tuple[int, str]],
    *,
    row_numbers: Array,
    heading: str,
    label: str,
    ax: Axes | None = None,
) -> Axes:
    """Each row's distance against its number, the ``highlighted`` (index, name) in colour."""
    with open_data_axes(ax) as axes:
        for rank, (index, name) in enumerate(highlighted):
            axes.plot(
                row_numbers[index],
                distances[index],
                MARKERS[rank % len(MARKERS)],
                color=get_line_style(rank)["color"],
                label=escape_mathtext(textwrap.fill(name, 28)),
                zorder=30 - rank,
            )
        is_dense = len(distances) > MAX_VECTOR_MARKS
        style: dict[str, Any] = {"markersize": 1.5 if is_dense else 4, "rasterized": is_dense}
        for is_shown, color in ((distances <= threshold, GREY), (distances > threshold, "black")):
            axes.plot(row_numbers[is_shown], distances[is_shown], ".", color=color, **style)
        axes.axhline(threshold, label="Threshold", **_THRESHOLD_STYLE)
        # A gross fault would flatten all other rows on a linear scale.
        if distances.max() > 5 * threshold:
            axes.set_yscale("symlog", linthresh=1, linscale=0.3)
            if distances.max() < 1000:
                axes.yaxis.set_major_locator(FixedLocator([0, 1, 2, 5, 10, 20, 50, 100, 200, 500]))
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axes.yaxis.set_minor_formatter(NullFormatter())
            axes.set_ylim(top=1.5 * distances.max())
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True))
        axes.set(xlabel=label, ylabel="Robust distance from the nearest centre")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), title=heading)
        return axes
