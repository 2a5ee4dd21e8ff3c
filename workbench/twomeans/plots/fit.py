"""The figure of a fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from twomeans.plots.data_axes import MAX_VECTOR_MARKS, draw_rug, open_data_axes
from twomeans.plots.style import COLORS, GREY, MARKERS, escape_mathtext
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import Array, FloatArray
from twomeans_numeric.fitting.coordinates import find_plane
from twomeans_numeric.measures.regions import build_voronoi_cells

# At most this many rows are named, and this many clusters or groups listed in the legend.
_MAX_NAMES, _MAX_LEGEND_ENTRIES = 30, 7
_BOUNDARY_STYLE: dict[str, Any] = {"color": "black", "linewidth": 0.8, "linestyle": "--"}
_RING_STYLE: dict[str, Any] = {"color": "black", "fillstyle": "none", "markeredgewidth": 0.7}
_CENTER_STYLE: dict[str, Any] = {"color": "black", "markersize": 7, "clip_on": False, "zorder": 10}
_REGION_STYLE: dict[str, Any] = {"facecolor": (0, 0, 0, 0.15), "edgecolor": "black", "zorder": 9}


@dataclass(frozen=True)
class FitFigure:
    """Rows coloured by cluster and shaped by group, with the centres and their boundaries.

    One column gives a histogram. More than two are projected on a plane that holds the centres as
    nearly as possible; up to three centres it holds them all, and the boundaries are still lines.
    """

    rows: FloatArray
    columns: Sequence[str]
    centers: FloatArray
    # Each row's nearest centre, and whether it is trimmed.
    clusters: Array
    is_trimmed: Array
    row_names: Sequence[object] | Array
    # Each row's index into the names of the groups, and whether it is misclassified.
    groups: Array | None = None
    group_names: Sequence[object] = ()
    is_misclassified: Array | None = None
    # For confidence regions: the covariance (kp, kp) of the centres, and their limits (k, p, 2).
    covariance: FloatArray | None = None
    limits: FloatArray | None = None
    level: float = 0.95

    def draw(self, ax: Axes | None = None) -> Axes:
        with open_data_axes(ax) as axes:
            points = (self._draw_line if self.rows.shape[1] == 1 else self._draw_plane)(axes)
            is_named = self.is_trimmed
            if self.is_misclassified is not None and (count := self.is_misclassified.sum()):
                size = 7 if len(points) <= MAX_VECTOR_MARKS else 2
                style: dict[str, Any] = _RING_STYLE | {
                    "markersize": size,
                    "rasterized": count > MAX_VECTOR_MARKS,
                }
                label = f"misclassified ({count:,})"
                axes.plot(*points[self.is_misclassified].T, "o", label=label, **style)
                is_named = is_named | self.is_misclassified
            self._name_rows(axes, points, np.flatnonzero(is_named))
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), labelspacing=0.35)
            return axes

    def _list_categories(self) -> list[tuple[Array, str, str]]:
        """The rows, the legend's entry and the colour of each cluster, then of the trimmed rows."""
        prefix = "_" * (len(self.centers) > _MAX_LEGEND_ENTRIES)
        colors = COLORS[:-1]  # Black is for the centres.
        categories = [
            (
                (self.clusters == i) & ~self.is_trimmed,
                f"{prefix}cluster {i}",
                colors[i % len(colors)],
            )
            for i in range(len(self.centers))
        ]
        if count := self.is_trimmed.sum():
            categories.append((self.is_trimmed, f"trimmed ({count:,})", GREY))
        return categories

    def _draw_groups(
        self, axes: Axes, points: Array, categories: list[tuple[Array, str, str]]
    ) -> None:
        """A marker for each row: its colour is the category's, and its shape the group's."""
        is_dense = len(points) > MAX_VECTOR_MARKS
        style: dict[str, Any] = {"markersize": 1 if is_dense else 3.5, "rasterized": is_dense}
        has_shapes = self.groups is not None and len(self.group_names) <= len(MARKERS)
        for selection, name, color in categories:
            if not has_shapes:
                marker = "x" if color == GREY else "o"
                axes.plot(*points[selection].T, marker, color=color, alpha=0.7, label=name, **style)
                continue
            for group, marker in enumerate(MARKERS[: len(self.group_names)]):
                members = points[selection & (self.groups == group)]
                axes.plot(*members.T, marker, color=color, alpha=0.7, markeredgewidth=0, **style)
            axes.fill([], [], color=color, label=name)
        for group_name, marker in zip(
            self.group_names if has_shapes else (), MARKERS, strict=False
        ):
            # Matplotlib hides an entry that begins with an underscore.
            text = f"\u200b{escape_mathtext(str(group_name)[:24])}"
            axes.plot([], [], marker, color="0.3", markersize=4, label=text)

    def _draw_line(self, axes: Axes) -> Array:
        """A histogram, and below it a strip of rows for each group. Returns the rows' positions."""
        values, centers = self.rows[:, 0], np.sort(self.centers[:, 0])
        cutoffs, categories = (centers[1:] + centers[:-1]) / 2, self._list_categories()
        width = (np.ptp(values) or 1.0) / min(max(2 * np.sqrt(len(values)), 10), 80)
        # An edge on the first cut-off, so that no bar mixes two clusters there.
        origin = cutoffs[0] if len(cutoffs) else centers[0]
        first, last = (np.array([values.min(), values.max()]) - origin) // width
        heights = axes.hist(
            [values[selection] for selection, _, _ in categories],
            origin + width * (first + np.arange(last - first + 2)),
            stacked=True,
            color=[color for _, _, color in categories],
            label=[name for _, name, _ in categories],
            edgecolor="white",
            linewidth=0.4,
        )[0]
        unit = float(np.max(heights)) / 12
        points = np.column_stack([values, np.full(len(values), -unit)])
        if self.groups is None and not self.is_trimmed.any():
            draw_rug(axes, values)  # A bar of one outlier can be too low to see.
        else:
            points[:, 1] *= 1 + 1.5 * (0 if self.groups is None else self.groups % len(MARKERS))
            self._draw_groups(axes, points, [(x, f"_{name}", c) for x, name, c in categories])
            axes.set_ylim(bottom=points[:, 1].min() - 1.5 * unit)
        for index, cutoff in enumerate(cutoffs):
            axes.axvline(cutoff, label="_" * (index > 0) + "boundary", **_BOUNDARY_STYLE)
        axes.plot(centers, 0 * centers, "P", label="centres", markeredgecolor="w", **_CENTER_STYLE)
        for index, (lower, upper) in enumerate(() if self.limits is None else self.limits[:, 0]):
            label = "_" * (index > 0) + f"{100 * self.level:g}% intervals"
            axes.axvspan(lower, upper, color="black", alpha=0.15, linewidth=0, label=label)
        ticks = np.asarray(MaxNLocator(nbins=6, integer=True).tick_values(0, 12 * unit))
        axes.set(
            xlabel=escape_mathtext(self.columns[0]), ylabel="Rows", yticks=ticks[ticks <= 12 * unit]
        )
        return points

    def _draw_plane(self, axes: Axes) -> Array:
        (k, p), names = self.centers.shape, [escape_mathtext(column) for column in self.columns]
        origin, basis = np.zeros(p), np.eye(p, 2)
        if p > 2:
            origin, basis = find_plane(self.rows, self.centers)
            names = ["Along the axis between the centres", "Main direction across it"]
            if k != 2:
                names[0] = f"Main direction of the {'centres' if k > 2 else 'rows'}"
        points, centers = (self.rows - origin) @ basis, (self.centers - origin) @ basis
        self._draw_groups(axes, points, self._list_categories())
        axes.plot(*centers.T, "+", label="centres", **_CENTER_STYLE)
        if self.covariance is not None:
            angles = np.linspace(0, 2 * np.pi, 60)
            circle = math.sqrt(-2 * math.log1p(-self.level)) * np.array(
                [np.cos(angles), np.sin(angles)]
            )
            for index, center in enumerate(centers):
                block = slice(index * p, index * p + p)
                variances, directions = np.linalg.eigh(
                    basis.T @ self.covariance[block, block] @ basis
                )
                outline = center[:, None] + directions * np.sqrt(variances.clip(0)) @ circle
                label = "_" * (index > 0) + f"{100 * self.level:g}% regions"
                axes.fill(*outline, label=label, linewidth=0.7, **_REGION_STYLE)
        # Fixing the limits first keeps the boundaries from widening them.
        axes.set(xlabel=names[0], ylabel=names[1], xlim=axes.get_xlim(), ylim=axes.get_ylim())
        if k > 1 and (p == 2 or k <= 3):
            segments = _compute_boundaries(
                centers, 10 * np.ptp(np.vstack([points, centers]), axis=0).max()
            )
            axes.add_collection(
                LineCollection(segments, label="boundary", **_BOUNDARY_STYLE), False
            )
        return points

    def _name_rows(self, axes: Axes, points: Array, indices: Array) -> None:
        """Name the rows, the farthest from their centres first, wherever there is room."""
        distances = np.linalg.norm(
            self.rows[indices] - self.centers[self.clusters[indices]], axis=1
        )
        limits = np.array([axes.get_xlim(), axes.get_ylim()])
        # Positions are in points, for axes of about their final size.
        scale = np.array(axes.figure.bbox.size) * 72 / axes.figure.dpi * [0.68, 0.85]
        marks = points[indices[:MAX_VECTOR_MARKS]]
        boxes = np.column_stack(
            [(marks - limits[:, 0]) / np.ptp(limits, axis=1) * scale, np.full(marks.shape, 3.0)]
        )
        for index in indices[np.argsort(-distances, kind="stable")[:_MAX_NAMES]].tolist():
            name = str(self.row_names[index])[:20]
            position = (points[index] - limits[:, 0]) / np.ptp(limits, axis=1) * scale
            half_size = np.array([2.2 * len(name) + 1, 3.5])
            for side in ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1), (-1, 1), (1, -1)):
                offset = side * (half_size + 4)
                if (
                    (abs(boxes[:, :2] - position - offset) > boxes[:, 2:] + half_size)
                    .any(axis=1)
                    .all()
                ):
                    boxes = np.vstack([boxes, [*(position + offset), *half_size]])
                    style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 6.5}
                    axes.annotate(
                        escape_mathtext(name),
                        tuple(points[index]),
                        tuple(offset),
                        textcoords="offset points",
                        zorder=11,
                        in_layout=False,
                        **style,
                    )
                    break


def _compute_boundaries(centers: Array, max_length: float) -> list[Array]:
    """The edges of the Voronoi diagram in a plane, each as its two ends."""
    origin = centers.mean(axis=0)
    sites = (centers - origin) / max_length
    facets = build_voronoi_cells(FLOAT64, sites, 0 * sites).facets
    facets = facets.select_rows(facets.region < facets.side)
    ends = np.stack([facets.start, facets.end], axis=1).clip(-1, 1)[..., None]
    return list(origin + max_length * (facets.anchor[:, None] + ends * facets.tangent[:, None]))
