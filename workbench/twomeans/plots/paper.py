"""The figures of the sources, at their captions' parameters, and three that they lack."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from twomeans.models import Mixture
from twomeans.plots.efficiency import arce_curves, convergence, loss_curves, tradeoff
from twomeans.plots.influence import influence_curves, influence_surface
from twomeans.plots.style import apply_style, create_figure
from twomeans_numeric.core import validation
from twomeans_numeric.models import METHODS

type Panel = tuple[str, Callable[[Axes], Axes]]  # a title, and the function that draws


@dataclass(frozen=True)
class FigureDefinition:
    caption: str
    panels: Sequence[Panel]

    def draw_figure(self) -> Figure:
        with apply_style():
            figure = create_figure(len(self.panels))
            if len(self.panels) > 2:
                figure.set_size_inches(3.1 * len(self.panels), 3)
            for index, (title, draw) in enumerate(self.panels, 1):
                is_surface = getattr(draw, "func", None) is influence_surface
                ax = figure.add_subplot(
                    1, len(self.panels), index, projection="3d" if is_surface else None
                )
                draw(ax).set_title(title)
        return figure


def _draw_all_methods(p: int, ax: Axes) -> Axes:
    loss_curves(Mixture(3, p), ax, deltas=np.linspace(1.5, 6, 46), methods=METHODS)
    ax.set(ylim=(0.005, 6 * p), yscale="log")
    ax.legend().remove()
    # The panels share one legend.
    if (figure := ax.get_figure(root=True)) is not None and not figure.legends:
        figure.legend(loc="outside lower center", ncols=5)
    return ax


def _define_figures() -> dict[str, FigureDefinition]:
    # The captions name no values for what varies, so they are chosen here.
    unequal = [Mixture(delta, 1, 0.4) for delta in (2, 3, 4, 5)]
    equal = [Mixture(delta, 1) for delta in (2, 3, 4, 5)]
    weights = [Mixture(3, 1, pi1) for pi1 in (0.2, 0.4, 0.6, 0.8)]
    means = partial(influence_surface, Mixture(4, 2, 0.4))
    medoids = partial(means, penalty="medoids")
    second_order = partial(influence_surface, Mixture(4, 2))
    return {
        "figure-1": FigureDefinition(
            "The influence function of the 2-means error rate under normal groups at p = 1. "
            "Open circles mark the jump at the cut-off.",
            [
                ("π₁ = 0.4", partial(influence_curves, unequal)),
                ("Δ = 3", partial(influence_curves, weights)),
            ],
        ),
        "figure-2": FigureDefinition(
            "The second-order influence function under equal weights at p = 1, where the rule is "
            "optimal and the first-order one vanishes.",
            [("", partial(influence_curves, equal))],
        ),
        "figure-3": FigureDefinition(
            "The influence functions of the 2-means error rate at p = 2 and Δ = 4.",
            [("first order, π₁ = 0.4", means), ("second order, π₁ = 0.5", second_order)],
        ),
        "figure-4": FigureDefinition(
            "The influence function of the 2-medoids error rate at π₁ = 0.4. It is bounded, and "
            "jumps at the centres as well as at the cut-off.",
            [
                ("p = 1", partial(influence_curves, unequal[:3], penalty="medoids")),
                ("p = 2, Δ = 4", medoids),
            ],
        ),
        "figure-5": FigureDefinition(
            "A-Loss and ARCE under the balanced normal mixture at p = 2. Above 1, 2-means is the "
            "more efficient. The right panel runs past the paper's Δ = 3, to show both crossings.",
            [
                ("", partial(loss_curves, Mixture(3))),
                ("", partial(arce_curves, Mixture(3), deltas=np.linspace(1, 3.5, 60))),
            ],
        ),
        "methods": FigureDefinition(
            "The A-Loss of every built-in method under the balanced normal mixture. No curve "
            "passes below that of nearest centroid.",
            [(f"p = {p}", partial(_draw_all_methods, p)) for p in (2, 10)],
        ),
        "slides": FigureDefinition(
            "The three surfaces of the slides, at p = 2 and Δ = 4.",
            [
                ("2-means, π₁ = 0.4", means),
                ("2-medoids, π₁ = 0.4", medoids),
                ("2-means, π₁ = 0.5", second_order),
            ],
        ),
        "convergence": FigureDefinition(
            "Simulated n times the excess error rate, with 95% intervals from 1,000 samples, "
            "approaches the A-Loss curves as n grows. Balanced normal groups at p = 2.",
            [
                (
                    f"n = {n:,}",
                    partial(convergence, Mixture(3), deltas=[2, 3, 4], n=n, replicates=1000),
                )
                for n in (50, 200, 1000)
            ],
        ),
        "tradeoff": FigureDefinition(
            "What robustness costs, at p = 2 and Δ = 3. Efficiency is the least A-Loss of the "
            "methods shown over a method's own, so up and to the left is better. The sensitivity "
            "of 2-means is infinite.",
            [
                ("normal groups", partial(tradeoff, Mixture(3))),
                ("student(4) groups", partial(tradeoff, Mixture(3, family="student(4)"))),
            ],
        ),
    }


FIGURES = _define_figures()


def figure(name: str) -> Figure:
    """Draw a figure of the report.

    Parameters
    ----------
    name : str
        ``"figure-1"`` to ``"figure-5"`` of the paper, ``"slides"``, ``"convergence"``,
        ``"tradeoff"`` or ``"methods"``.

    Returns
    -------
    Figure
        A figure that pyplot does not manage; write it with `save`.

    Examples
    --------
    >>> import twomeans as tm
    >>> [ax.get_title() for ax in tm.plots.figure("figure-1").axes]
    ['π₁ = 0.4', 'Δ = 3']
    """
    return FIGURES[validation.validate_choice("name", name, FIGURES)].draw_figure()
