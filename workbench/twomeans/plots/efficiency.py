"""A-Loss and ARCE: against Δ, against simulation, and against robustness."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from twomeans.analysis import analyze
from twomeans.comparison import PAPER_METHODS, Comparison, Setting, compare_methods
from twomeans.models import Mixture
from twomeans.plots.style import (
    COLORS,
    GREY,
    MARKERS,
    apply_style,
    create_figure,
    escape_mathtext,
    get_line_style,
    open_axes,
)
from twomeans.resolve import format_penalty_signature, resolve_penalty
from twomeans.types import FormulaLike, NumberLike
from twomeans_numeric.core import validation
from twomeans_numeric.core.errors import NONEXISTENCE_ERRORS
from twomeans_numeric.core.types import Number
from twomeans_numeric.models import Method
lazy from twomeans.simulation import simulate


def _build_setting(
    model: Mixture, penalty: FormulaLike, trim: NumberLike, sampling: str
) -> Setting:
    validation.validate_type("model", model, Mixture)
    return Setting(model.p, model.sigma, model.family, penalty, trim, sampling, model.pi1)


def _build_delta_grid(
    model: Mixture, deltas: ArrayLike | None, low: float, high: float, count: int
) -> list[float]:
    if deltas is None:
        deltas = np.geomspace(low, high, count) * float(
            validation.parse_fraction("sigma", model.sigma)
        )
    values = validation.validate_float_array("deltas", deltas).ravel()
    if not values.size:
        raise ValueError("deltas must not be empty")
    return sorted(values.tolist())


def _draw_series(
    ax: Axes, comparison: Comparison, columns: dict[Method, list[Number | None]], prefix: str = ""
) -> None:
    for method, values in columns.items():
        index = list(comparison.losses).index(method)
        name = escape_mathtext(comparison.setting.get_label(method))
        if any(value is not None for value in values):
            x, y = np.array(comparison.deltas, float), np.array(values, float)
            ax.plot(
                x,
                y,
                label=prefix + name,
                marker="." if len(x) < 8 else None,
                **get_line_style(index),
            )
    ax.set_xlabel("distance between the groups, Δ")
    if ax.get_legend_handles_labels()[0]:
        ax.legend()


def draw_losses(comparison: Comparison, ax: Axes | None = None) -> Axes:
    with open_axes(ax) as ax:
        _draw_series(ax, comparison, comparison.losses)
        ax.set_ylabel("A-Loss")
        ax.set_ylim(bottom=0)
    return ax


def draw_ratios(comparison: Comparison, ax: Axes | None = None) -> Axes:
    with open_axes(ax) as ax:
        ax.axhline(1, color=GREY, linewidth=0.6)
        _draw_series(ax, comparison, comparison.ratios, "against ")
        ax.set_ylabel(
            f"ARCE of {escape_mathtext(comparison.setting.get_label(comparison.baseline))}"
        )
        if ax.dataLim.y1 > 20:
            ax.set_yscale("log")
        deltas = sorted(float(crossing) for _, crossing in comparison.find_crossings(digits=6))
        for index, delta in enumerate(deltas):
            ax.plot(delta, 1, "o", color="black", mfc="white", ms=4)
            offset, alignment = ((4, -11), "left") if index % 2 else ((-4, 4), "right")
            ax.annotate(
                f"{delta:.3f}", (delta, 1), offset, textcoords="offset points", size=8, ha=alignment
            )
    return ax


def draw_comparison(comparison: Comparison) -> Figure:
    with apply_style():
        figure = create_figure(2)
        figure.suptitle(escape_mathtext(comparison.setting.model_label), size=10)
        draw_losses(comparison, figure.add_subplot(121))
        draw_ratios(comparison, figure.add_subplot(122))
    return figure


def loss_curves(
    model: Mixture,
    ax: Axes | None = None,
    *,
    penalty: FormulaLike = "means",
    trim: NumberLike = 0,
    sampling: str = "mixture",
    deltas: ArrayLike | None = None,
    methods: Method | Sequence[Method] = PAPER_METHODS,
) -> Axes:
    """Plot the A-Loss of several methods against Δ.

    A method that has no A-Loss under the model is omitted.

    Parameters
    ----------
    model : Mixture
        The two groups. Their own Δ is not used.
    ax : Axes, optional
        The axes to draw on; by default those of a new pyplot figure.
    penalty : str or sympy.Expr, default="means"
        A built-in penalty, or a formula in x.
    trim : float, str or Fraction, default=0
        The fraction of the mass to trim.
    sampling : {"mixture", "fixed"}, default="mixture"
        Whether the group sizes are random or fixed.
    deltas : array_like, optional
        The values of Δ; by default σ to 10σ.
    methods : sequence of str, MarginLoss or EstimatingEquations, optional
        By default 2-means, Fisher's rule and the logistic rule. The first must have an A-Loss.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import twomeans as tm
    >>> ax = tm.plots.loss_curves(tm.Mixture(3), deltas=[2, 3, 4])
    >>> [line.get_label() for line in ax.lines]
    ['2-means', 'Fisher', 'logistic']
    """
    setting = _build_setting(model, penalty, trim, sampling)
    grid = _build_delta_grid(model, deltas, 1, 10, 70)
    return draw_losses(compare_methods(setting, grid, methods=methods), ax)


def arce_curves(
    model: Mixture,
    ax: Axes | None = None,
    *,
    penalty: FormulaLike = "means",
    trim: NumberLike = 0,
    sampling: str = "mixture",
    deltas: ArrayLike | None = None,
    methods: Method | Sequence[Method] = PAPER_METHODS,
) -> Axes:
    """Plot the first method's ARCE against the others, and mark each Δ at which it equals 1.

    Parameters
    ----------
    model : Mixture
        The two groups. Their own Δ is not used.
    ax : Axes, optional
        The axes to draw on; by default those of a new pyplot figure.
    penalty : str or sympy.Expr, default="means"
        A built-in penalty, or a formula in x.
    trim : float, str or Fraction, default=0
        The fraction of the mass to trim.
    sampling : {"mixture", "fixed"}, default="mixture"
        Whether the group sizes are random or fixed.
    deltas : array_like, optional
        The values of Δ; by default σ to 4σ.
    methods : sequence of str, MarginLoss or EstimatingEquations, optional
        By default 2-means, Fisher's rule and the logistic rule. The first must have an A-Loss.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import twomeans as tm
    >>> ax = tm.plots.arce_curves(tm.Mixture(3))
    >>> [text.get_text() for text in ax.texts]
    ['2.393', '3.011']
    """
    setting = _build_setting(model, penalty, trim, sampling)
    grid = _build_delta_grid(model, deltas, 1, 4, 50)
    return draw_ratios(compare_methods(setting, grid, methods=methods), ax)


def convergence(
    model: Mixture,
    ax: Axes | None = None,
    *,
    penalty: FormulaLike = "means",
    trim: NumberLike = 0,
    sampling: str = "mixture",
    deltas: ArrayLike | None = None,
    methods: Method | Sequence[Method] = PAPER_METHODS,
    n: int = 1000,
    replicates: int = 400,
    seed: int = 0,
) -> Axes:
    """Plot simulated n (ERₙ − Bayes rate), with 95% intervals, on the A-Loss curves.

    Parameters
    ----------
    model : Mixture
        The two groups. Their own Δ is not used.
    ax : Axes, optional
        The axes to draw on; by default those of a new pyplot figure.
    penalty : str or sympy.Expr, default="means"
        A built-in penalty, or a formula in x.
    trim : float, str or Fraction, default=0
        The fraction of the mass to trim.
    sampling : {"mixture", "fixed"}, default="mixture"
        Whether the group sizes are random or fixed.
    deltas : array_like, optional
        The values of Δ to simulate; by default four from 2σ to 5σ.
    methods : sequence of str, MarginLoss or EstimatingEquations, optional
        By default 2-means, Fisher's rule and the logistic rule. The first must have an A-Loss.
    n : int, default=1000
        The sample size.
    replicates : int, default=400
        The number of samples at each Δ.
    seed : int, default=0
        The seed of the random numbers.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import twomeans as tm
    >>> ax = tm.plots.convergence(tm.Mixture(3), deltas=[3], n=50, replicates=20)
    >>> len(ax.containers)  # error bars for each method
    3
    """
    setting, grid = (
        _build_setting(model, penalty, trim, sampling),
        _build_delta_grid(model, deltas, 2, 5, 4),
    )
    curve_grid = np.linspace(0.9 * grid[0], 1.05 * grid[-1], 40).tolist()
    comparison = compare_methods(setting, curve_grid, methods=methods)
    options: dict[str, Any] = {"penalty": penalty, "trim": trim, "sampling": sampling}
    options["methods"] = list(comparison.losses)
    runs = [
        simulate(replace(model, delta=delta), n, replicates, seed=seed + index, **options)
        for index, delta in enumerate(grid)
    ]
    with open_axes(ax) as ax:
        draw_losses(comparison, ax)
        for index, method in enumerate(comparison.losses):
            means, errors = np.transpose([(r[method].loss, r[method].loss_se) for r in runs])
            style: dict[str, Any] = {
                "color": COLORS[index % len(COLORS)],
                "mfc": "white",
                "ms": 4,
                "capsize": 2,
                "lw": 0.8,
            }
            ax.errorbar(grid, means, 1.96 * errors, fmt=MARKERS[index % len(MARKERS)], **style)
        ax.set_ylabel("n (ERₙ − Bayes rate), and A-Loss")
        ax.set_ylim(0, 1.05 * ax.dataLim.y1)
    return ax


class _TradeoffPoint(NamedTuple):
    penalty: FormulaLike
    trim: NumberLike = 0
    label: str = ""


def _group_penalties(penalties: Iterable[FormulaLike]) -> dict[str, list[_TradeoffPoint]]:
    """One series for each built-in, in the order of its parameters, and for each formula."""
    groups: dict[str, dict[tuple[Fraction, ...], FormulaLike]] = {}
    for spec in penalties:
        groups.setdefault(format_penalty_signature(spec), {})[resolve_penalty(spec).parameters] = (
            spec
        )
    series = {}
    for signature, specs in groups.items():
        if len(specs) == 1:
            (spec,) = specs.values()
            series[Setting(penalty=spec).method_label] = [_TradeoffPoint(spec)]
            continue
        series[signature] = [
            _TradeoffPoint(specs[values], 0, ", ".join(f"{float(value):.4g}" for value in values))
            for values in sorted(specs)
        ]
    return series


def _draw_tradeoff(ax: Axes, points: dict[str, list[tuple[float, float, str]]]) -> None:
    """Each point is a sensitivity, an efficiency and a label."""
    sensitivities = [x for values in points.values() for x, _, _ in values if x < np.inf]
    infinity_position = 1.2 * max(sensitivities, default=1)
    for index, (name, values) in enumerate(points.items()):
        if not values:
            continue
        x, y, labels = zip(*values, strict=True)
        positions = np.minimum(x, infinity_position)
        style = get_line_style(index)
        style.update(marker=MARKERS[index % len(MARKERS)], ms=5, lw=1)
        if len(values) == 1:
            style["linestyle"] = "none"
        ax.plot(positions, y, label=escape_mathtext(name), clip_on=False, **style)
        # Labels lie beside the line. Lines often coincide, so their labels alternate sides.
        is_rising = np.gradient(positions) * np.gradient(y) > 0 if len(values) > 1 else [False]
        side, alignment = (1, "left") if index % 2 else (-1, "right")
        for point, label, rises in zip(
            zip(positions, y, strict=True), labels, is_rising, strict=True
        ):
            offset = 4 * side, 4 if rises == (side < 0) else -9
            text_style: dict[str, Any] = {"size": 7.5, "ha": alignment, "color": style["color"]}
            ax.annotate(label, point, offset, textcoords="offset points", **text_style)
    ax.margins(y=0.08)
    ax.axvline(infinity_position, color=GREY, linewidth=0.6, linestyle=":")
    ticks = [t for t in ax.get_xticks() if ax.get_xlim()[0] <= t < 0.93 * infinity_position]
    ax.set_xticks([*ticks, infinity_position], [*(f"{tick:g}" for tick in ticks), "∞"])
    ax.set_xlabel("gross-error sensitivity of the centres")
    ax.set_ylabel("classification efficiency")
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)


def tradeoff(
    model: Mixture,
    ax: Axes | None = None,
    *,
    penalties: Sequence[FormulaLike] | None = None,
    huber: Sequence[float] | None = None,
    trims: Sequence[float] | None = None,
    sampling: str = "mixture",
) -> Axes:
    """Plot classification efficiency against the centres' gross-error sensitivity.

    Efficiency is the least A-Loss of the methods shown, divided by a method's own. A method that
    has no A-Loss under the model is omitted.

    Parameters
    ----------
    model : Mixture
        Two groups of equal weight.
    ax : Axes, optional
        The axes to draw on; by default those of a new pyplot figure.
    penalties : sequence of str or sympy.Expr, optional
        The penalties to show beside 2-means; by default medoids. A line joins the instances of one
        built-in, such as ``"tukey(3)"`` and ``"tukey(5)"``.
    huber : sequence of float, optional
        Huber's constants k, in units of σ. Without ``penalties``, 1, 1.5, 2 and 3 by default.
    trims : sequence of float, optional
        The fractions of trimmed 2-means. Without ``penalties``, five from 0.01 to 0.3 by default.
    sampling : {"mixture", "fixed"}, default="mixture"
        Whether the group sizes are random or fixed.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import twomeans as tm
    >>> ax = tm.plots.tradeoff(tm.Mixture(3, p=1), huber=[1], trims=[0.1])
    >>> ax.get_legend_handles_labels()[1]
    ['2-means', '2-medoids', 'Huber, k/σ', 'trimmed 2-means, α']
    >>> ax = tm.plots.tradeoff(tm.Mixture(3), penalties=["tukey(3)", "tukey(5)", "log(1 + x)"])
    >>> ax.get_legend_handles_labels()[1]
    ['2-means', 'tukey(c)', 'log(1 + x)']
    """
    _build_setting(model, "means", 0, sampling)
    sigma = validation.parse_fraction("sigma", model.sigma)
    if penalties is None:
        penalties = ["medoids"]
        huber = (1, 1.5, 2, 3) if huber is None else huber
        trims = (0.01, 0.05, 0.1, 0.2, 0.3) if trims is None else trims
    elif isinstance(penalties, str) or not isinstance(penalties, Iterable):
        penalties = [penalties]
    series = _group_penalties(["means", *penalties])
    series["Huber, k/σ"] = [
        _TradeoffPoint(
            f"huber({validation.validate_positive('huber', str(k)) * sigma})", 0, f"{k:g}"
        )
        for k in np.ravel(() if huber is None else huber)
    ]
    series["trimmed 2-means, α"] = [
        _TradeoffPoint("means", str(trim), f"{trim:g}")
        for trim in np.ravel(() if trims is None else trims)
    ]
    losses: dict[str, list[tuple[float, float, str]]] = {name: [] for name in series}
    for name, methods in series.items():
        for penalty, trim, label in methods:
            try:
                result = analyze(model, penalty, trim, sampling)
                losses[name].append((result.gross_error_sensitivity, result.a_loss, label))
            except NONEXISTENCE_ERRORS as reason:
                last_error = reason
    if not any(losses.values()):
        raise last_error
    best = min(loss for values in losses.values() for _, loss, _ in values)
    if best == 0:
        raise ValueError("delta is so large that every A-Loss underflows")
    points = {
        name: [(sensitivity, best / loss, label) for sensitivity, loss, label in values]
        for name, values in losses.items()
    }
    with open_axes(ax) as ax:
        _draw_tradeoff(ax, points)
    return ax
