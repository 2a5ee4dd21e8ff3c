"""How well 2-means classifies, and how outliers move it."""

lazy from twomeans import plots, symbols
lazy from twomeans.analysis import analyze
lazy from twomeans.clusters import NormalMixture
lazy from twomeans.crossings import find_crossings
lazy from twomeans.curves import a_loss, arce
lazy from twomeans.diagnosis import diagnose
lazy from twomeans.estimator import RobustKMeans, TwoMeans
lazy from twomeans.formulas import derive_formula
lazy from twomeans.mixtures import Component, GeneralMixture
lazy from twomeans.models import Mixture
lazy from twomeans.paper.table1 import table1
lazy from twomeans.rules import EstimatingEquations, MarginLoss
lazy from twomeans.selection import score_clustering, select_model
lazy from twomeans.simulation import simulate
lazy from twomeans.sweeps import sweep
lazy from twomeans.symbolic import derivation
lazy from twomeans.tuning import tune_penalty
lazy from twomeans_derive.errors import FormulaError
lazy from twomeans_numeric.core.errors import (
    MomentError,
    NotOptimalError,
    NotUniqueError,
    PrecisionError,
)

__version__ = "0.2.0"
__all__ = [
    "Component",
    "EstimatingEquations",
    "FormulaError",
    "GeneralMixture",
    "MarginLoss",
    "Mixture",
    "MomentError",
    "NormalMixture",
    "NotOptimalError",
    "NotUniqueError",
    "PrecisionError",
    "RobustKMeans",
    "TwoMeans",
    "a_loss",
    "analyze",
    "arce",
    "derivation",
    "derive_formula",
    "diagnose",
    "find_crossings",
    "plots",
    "score_clustering",
    "select_model",
    "simulate",
    "sweep",
    "symbols",
    "table1",
    "tune_penalty",
]
