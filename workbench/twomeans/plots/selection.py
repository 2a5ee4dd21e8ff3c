"""The figure of a model selection."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
lazy from matplotlib import pyplot

from twomeans.plots.style import GREY, MARKERS, apply_style, get_line_style
from twomeans_numeric.fitting.selection import MIN_STABILITY, Candidate

_CHOICE_STYLE: dict[str, Any] = {"color": "black", "fillstyle": "none", "markersize": 12}


def _get_style(index: int) -> dict[str, Any]:
    return {**get_line_style(index), "marker": MARKERS[index % len(MARKERS)], "markersize": 4}


def plot_candidates(
    candidates: Sequence[Candidate], chosen: Candidate, title: str, figure: Figure | None
) -> Figure:
    """Three panels with a curve for each trimming level, and a ring around the choice."""
    if figure is None:
        figure = pyplot.figure(figsize=(10.5, 3.4), layout="constrained")
    panels = [
        ("objective", "Mean penalty of the kept rows", None),
        ("stability", "Agreement of two halves", MIN_STABILITY),
        ("separation", "Evidence for the weakest gap", 1.0),
    ]
    with apply_style():
        for axes, (name, label, threshold) in zip(figure.subplots(1, 3), panels, strict=True):
            # A single cluster has an objective only.
            shown = [x for x in candidates if threshold is None or x.cluster_count > 1]
            for index, trim in enumerate(sorted({x.trim for x in candidates})):
                counts = [x.cluster_count for x in shown if x.trim == trim]
                values = [getattr(x, name) for x in shown if x.trim == trim]
                axes.plot(counts, values, label=f"trim {float(trim):g}", **_get_style(index))
            if chosen in shown:
                axes.plot(chosen.cluster_count, getattr(chosen, name), "o", **_CHOICE_STYLE)
            if threshold is None:
                axes.plot([], [], color=GREY, linewidth=0.8, label="required")
                axes.legend()
            else:
                axes.axhline(threshold, color=GREY, linewidth=0.8)
            axes.set(xlabel="Number of clusters", ylabel=label, ylim=(0, 1.08 * axes.get_ylim()[1]))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        figure.suptitle(title)
    return figure
