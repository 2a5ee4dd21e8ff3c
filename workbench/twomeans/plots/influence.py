"""The influence functions of the error rate: along the axis, and as a surface."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize
from mpl_toolkits.mplot3d import Axes3D
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from twomeans.analysis import Model, analyze
from twomeans.mixtures import GeneralMixture, resolve_general_mixture
from twomeans.models import Mixture
from twomeans.plots.style import GREY, escape_mathtext, get_line_style, open_axes
from twomeans.types import FormulaLike, NumberLike
from twomeans_numeric.core import validation
from twomeans_numeric.core.types import FloatArray
from twomeans_numeric.estimators.generated import evaluate_level, list_levels
from twomeans_numeric.models import TWO_MEANS, Method, load_method

_FIELD_SYMBOLS = {"delta": "Δ", "pi1": "π₁", "p": "p", "sigma": "σ", "family": "g"}


def _compute_scale(model: Model) -> float:
    """The largest scale of a group along the first two coordinates."""
    if not isinstance(model, GeneralMixture):
        return float(validation.parse_fraction("sigma", model.sigma))
    scatters = (np.atleast_2d(np.asarray(item.scatter, float)) for item in model.components)
    return max(float(np.sqrt(scatter.diagonal()[:2].max())) for scatter in scatters)


def _get_group_means(model: Model) -> FloatArray:
    """The means' first two coordinates."""
    if not isinstance(model, Mixture):
        return np.asarray(resolve_general_mixture(model).means, float)[:, :2]
    return np.outer([-0.5, 0.5], [float(validation.parse_fraction("delta", model.delta)), 0])


class _InfluenceSlice:
    """An influence function in the plane of the first two coordinates."""

    def __init__(
        self,
        model: Model,
        order: int | None,
        penalty: FormulaLike,
        trim: NumberLike,
        method: Method,
        label: int | None,
    ) -> None:
        self.result, self.p = analyze(model, penalty, trim, method=method), model.p
        self._point_label = label
        default_order = 2 if self.result.optimal else 1
        self.order = (
            default_order if order is None else validation.validate_integer("order", order, 1, 2)
        )
        self._code = None if method == TWO_MEANS else load_method(method)
        if self._code is None:
            self.centers, self.radius = self.result.centers, self.result.radius
        else:
            self.centers, self.radius = _get_group_means(model), np.inf
        margin = max(1.25 * self.radius if self.radius < np.inf else 0, 3 * _compute_scale(model))
        # The box that the centres span in the first two coordinates, with the margin: (2, 2).
        visible = np.pad(self.centers[:, :2], [(0, 0), (0, int(self.centers.shape[1] == 1))])
        self.limits = np.array([visible.min(axis=0) - margin, visible.max(axis=0) + margin]).T

    @property
    def label(self) -> str:
        return f"{'IF2' if self.order == 2 else 'IF'} of the error rate"

    def __call__(self, *coordinates: FloatArray) -> FloatArray:
        x = np.zeros((*np.shape(coordinates[0]), self.p))
        for axis, values in enumerate(coordinates):
            x[..., axis] = values
        influence = self.result.influence2 if self.order == 2 else self.result.influence
        return np.asarray(influence(x, self._point_label))

    def list_cells(self, x: FloatArray, y: FloatArray) -> FloatArray:
        """The cell of each point of the plane, or -1 where it is trimmed."""
        if self._code is not None:
            levels = list_levels(self._code, self.p, self.result.parameters, self._point_label or 0)
            sides = [evaluate_level(level, x, y).ravel() < 0 for level in levels]
            cells = np.unique([x.ravel() * 0, *sides], axis=1, return_inverse=True)[1]
            return np.asarray(cells.reshape(x.shape), float)
        squares = (self.centers[:, 2:] ** 2).sum(axis=1)
        for values, column in zip((x, y), self.centers.T, strict=False):
            squares = squares + (values[..., None] - column) ** 2
        return np.where(squares.min(axis=-1) <= self.radius**2, squares.argmin(axis=-1), -1)

    def build_grids(self, low: float, high: float, count: int) -> list[FloatArray]:
        """Grids along the axis that exclude each point at which the function may jump."""
        axial, rest = self.centers[:, 0], (self.centers[:, 1:] ** 2).sum(axis=1)
        chords = np.sqrt(np.maximum(self.radius**2 - rest, 0))
        first, second = np.nonzero(axial[:, None] < axial)
        cutoffs = (
            axial[first]
            + axial[second]
            + (rest[first] - rest[second]) / (axial[first] - axial[second])
        ) / 2
        if self._code is not None:
            levels = list_levels(self._code, self.p, self.result.parameters, self._point_label or 0)
            roots = np.concatenate([[], *(np.roots([*c[3:4], c[1], c[0]]) for c in levels)])
            cutoffs = roots[np.isreal(roots)].real
        breaks = np.unique(
            np.clip([low, high, *cutoffs, *axial, *(axial - chords), *(axial + chords)], low, high)
        )
        gap = 1e-7 * (high - low)
        return [
            np.linspace(a + gap, b - gap, 2 + round(count * (b - a) / (high - low)))
            for a, b in pairwise(breaks)
            if b - a > 2 * gap
        ]


def _build_labels(models: Sequence[Model]) -> list[str]:
    """What distinguishes each model: the fields that vary, or else its position."""
    if not all(isinstance(model, Mixture) for model in models):
        return [f"model {n}" for n in range(1, len(models) + 1)] if len(models) > 1 else [""]
    varying = [name for name in _FIELD_SYMBOLS if len({str(getattr(m, name)) for m in models}) > 1]
    return [
        ", ".join(f"{_FIELD_SYMBOLS[name]} = {getattr(model, name)}" for name in varying)
        for model in models
    ]


def influence_curves(
    models: Model | Sequence[Model],
    ax: Axes | None = None,
    *,
    penalty: FormulaLike = "means",
    trim: NumberLike = 0,
    order: int | None = None,
    method: Method = TWO_MEANS,
    label: int | None = None,
) -> Axes:
    """Plot the influence on the error rate of a point on the axis.

    Open circles mark the jumps.

    Parameters
    ----------
    models : Mixture, NormalMixture or GeneralMixture, or a sequence of them
        One curve is drawn for each, along the first coordinate.
    ax : Axes, optional
        The axes to draw on; by default those of a new pyplot figure.
    penalty : str or sympy.Expr, default="means"
        A built-in penalty, or a formula in x.
    trim : float, str or Fraction, default=0
        The fraction of the mass to trim.
    order : {1, 2}, optional
        IF or IF2. By default 2 if the rule of the (first) model is optimal, where IF is 0.
    method : str, MarginLoss or EstimatingEquations, default="2-means"
        The rule whose error rate is influenced.
    label : {-1, 1}, optional
        The label of the contaminating point, if the method learns from labels.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import twomeans as tm
    >>> ax = tm.plots.influence_curves([tm.Mixture(2), tm.Mixture(4)])
    >>> ax.get_ylabel()
    'IF2 of the error rate'
    """
    model_list = list(models) if isinstance(models, Sequence) else [models]
    if not model_list:
        raise ValueError("models must hold at least one model")
    first = _InfluenceSlice(model_list[0], order, penalty, trim, method, label)
    slices = [
        first,
        *(
            _InfluenceSlice(model, first.order, penalty, trim, method, label)
            for model in model_list[1:]
        ),
    ]
    low, high = (
        bound(item.limits[0, side] for item in slices) for side, bound in enumerate((min, max))
    )
    labels = _build_labels(model_list)
    with open_axes(ax) as ax:
        ax.axhline(0, color=GREY, linewidth=0.5)
        for index, (legend, influence) in enumerate(zip(labels, slices, strict=True)):
            grids = influence.build_grids(low, high, 240)
            values = [influence(grid) for grid in grids]
            size = abs(np.concatenate(values)).max()
            x, y, ends = [*grids[0]], [*values[0]], []
            for grid, value in zip(grids[1:], values[1:], strict=True):
                if abs(value[0] - y[-1]) > 1e-3 * size:
                    ends += [(x[-1], y[-1]), (grid[0], value[0])]
                    x, y = [*x, np.nan], [*y, np.nan]
                x, y = [*x, *grid], [*y, *value]
            style = get_line_style(index)
            ax.plot(x, y, label=escape_mathtext(legend), **style)
            if ends:
                ax.plot(*np.transpose(ends), "o", color=style["color"], mfc="white", ms=3, mew=0.8)
        ax.set(xlabel="x" if model_list[0].p == 1 else "x₁", ylabel=first.label, xlim=(low, high))
        if any(labels):
            ax.legend()
    return ax


def influence_surface(
    model: Model,
    ax: Axes3D | None = None,
    *,
    penalty: FormulaLike = "means",
    trim: NumberLike = 0,
    order: int | None = None,
    method: Method = TWO_MEANS,
    label: int | None = None,
) -> Axes3D:
    """Plot the influence on the error rate over the first two coordinates.

    The surface has a gap where the function jumps.

    Parameters
    ----------
    model : Mixture, NormalMixture or GeneralMixture
        The model, with p of at least 2.
    ax : Axes3D, optional
        Axes made with ``projection="3d"``; by default those of a new pyplot figure.
    penalty : str or sympy.Expr, default="means"
        A built-in penalty, or a formula in x.
    trim : float, str or Fraction, default=0
        The fraction of the mass to trim.
    order : {1, 2}, optional
        IF or IF2. By default 2 if the rule of the (first) model is optimal, where IF is 0.
    method : str, MarginLoss or EstimatingEquations, default="2-means"
        The rule whose error rate is influenced.
    label : {-1, 1}, optional
        The label of the contaminating point, if the method learns from labels.

    Returns
    -------
    Axes3D
        The axes that were drawn on.

    Examples
    --------
    >>> import twomeans as tm
    >>> ax = tm.plots.influence_surface(tm.Mixture(4, pi1=0.4), penalty="medoids")
    >>> ax.get_zlabel()
    'IF'
    """
    influence = _InfluenceSlice(model, order, penalty, trim, method, label)
    if model.p < 2:
        raise ValueError("a surface needs p of at least 2; influence_curves draws p = 1")
    if ax is not None and ax.name != "3d":
        raise ValueError('ax must be 3-D axes, made with projection="3d"')
    (low, high), patches = influence.limits[0], []
    # Only a boundary that is perpendicular to the axis can be a line of the grid.
    is_aligned = not influence.centers[:, 1].any()
    count = 40 if is_aligned else 70
    for grid in (
        influence.build_grids(low, high, count)
        if is_aligned
        else [np.linspace(low, high, count + 1)]
    ):
        u, y = np.meshgrid(
            grid, np.linspace(influence.limits[1, 0], influence.limits[1, 1], count + 1)
        )
        nodes = np.stack([u, y, influence(u, y), influence.list_cells(u, y)], axis=-1)
        quads = np.stack([nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, 1:], nodes[1:, :-1]], axis=2)
        patches.append(quads[np.ptp(quads[..., 3], axis=-1) == 0][..., :3])
    quads = np.concatenate(patches)
    heights = quads[..., 2].mean(axis=1)
    norm, colormap = (
        (CenteredNorm(), "RdBu_r") if influence.order == 1 else (Normalize(), "cividis")
    )
    with open_axes(ax, "3d") as axes:
        ax = cast(Axes3D, axes)
        face_colors = colormaps[colormap](norm(heights))
        surface = Poly3DCollection(
            quads, facecolors=face_colors, edgecolors="#00000040", linewidths=0.2
        )
        surface.set_rasterized(True)
        ax.add_collection3d(surface)
        ax.auto_scale_xyz(*quads.T)
        ax.set(xlabel="x₁", ylabel="x₂", zlabel=influence.label.split()[0])
        ax.view_init(elev=26, azim=-112)
        ax.set_box_aspect(None, zoom=0.88)
        ax.locator_params(nbins=3)
        ax.tick_params(labelsize=8, pad=0)
        ax.tick_params(axis="z", pad=4)
        ax.zaxis.labelpad = 8
    return ax
