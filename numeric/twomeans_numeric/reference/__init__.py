"""The reference: every result from its definition, by finite contamination.

Nothing here uses the matrix M or any derived formula, and nothing is imported from the rest of
the project. A ``Problem`` defines its estimating equations and its error rate. ``Solution`` solves
the equations under contamination at finite ε, and differentiates in ε.

Points have at most two coordinates, along the groups' axis and across it (three for k-means in
a plane). By symmetry the last one stands for all the remaining dimensions.
"""

from twomeans_numeric.reference.arithmetic import Arithmetic
from twomeans_numeric.reference.contamination import Solution
from twomeans_numeric.reference.kmeans import KMeans, NormalGroups, TwoMeans
from twomeans_numeric.reference.labelled import (
    Fisher,
    LinearRuleProblem,
    Logistic,
    MarginLoss,
    NearestCentroid,
)
from twomeans_numeric.reference.mixture import Mixture
from twomeans_numeric.reference.penalized import Penalized, Penalty
from twomeans_numeric.reference.quadrature import QuadratureError

__all__ = [
    "Arithmetic",
    "Fisher",
    "KMeans",
    "LinearRuleProblem",
    "Logistic",
    "MarginLoss",
    "Mixture",
    "NearestCentroid",
    "NormalGroups",
    "Penalized",
    "Penalty",
    "QuadratureError",
    "Solution",
    "TwoMeans",
]
