"""Figures. Each function takes a model and Matplotlib axes, and returns the axes."""

lazy from twomeans.plots.efficiency import arce_curves, convergence, loss_curves, tradeoff
lazy from twomeans.plots.influence import influence_curves, influence_surface
lazy from twomeans.plots.paper import figure
lazy from twomeans.plots.style import save

__all__ = [
    "arce_curves",
    "convergence",
    "figure",
    "influence_curves",
    "influence_surface",
    "loss_curves",
    "save",
    "tradeoff",
]
