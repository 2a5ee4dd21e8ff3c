"""The limiting error rate of an affine equivariant method, under two copies of one component."""

from fractions import Fraction

import numpy as np

from twomeans_numeric.core.precision import Precision
from twomeans_numeric.measures.base import PopulationMeasure
from twomeans_numeric.mixture_models import ComponentShape, MixtureModel
from twomeans_numeric.models import TwoGroupModel, load_method
from twomeans_numeric.problems.methods import GeneratedProblem
from twomeans_numeric.problems.results import Results


class _LineProblem(GeneratedProblem):
    """The groups of ``model`` at p = 1, made skew."""

    def __init__(self, model: TwoGroupModel, shape: ComponentShape, method: str) -> None:
        super().__init__(model, load_method(method))
        means = np.outer([-1, 1], [model.half_delta])
        self._mixture = MixtureModel(
            means, np.array([model.pi1, 1 - model.pi1]), [shape] * 2, Fraction(1)
        )

    def build_measure(self, precision: Precision) -> PopulationMeasure:
        return self._mixture.build_measure(precision, precision.to_array(self._mixture.means))


def compute_limiting_error_rate(model: MixtureModel, method: str) -> float:
    """Return the error rate of the population rule of ``method``, such as "fisher".

    The two groups differ only in their means, and any skewness is along the step between them. In
    standardized coordinates the rule then depends on that direction alone.
    """
    shape, step = model.shapes[0], (model.means[1] - model.means[0]).astype(float)
    scatter = np.asarray(shape.scatter, float) * (
        np.eye(model.p) if isinstance(shape.scatter, Fraction) else 1
    )
    distance = np.sqrt(step @ np.linalg.solve(scatter, step))
    slant = None
    if shape.skewness is not None:
        slant = np.array(
            [(shape.skewness.astype(float) / np.sqrt(scatter.diagonal())) @ step / distance]
        )
    pair = TwoGroupModel(Fraction(distance / 2), 1, model.weights[0], Fraction(1), shape.family)
    problem = _LineProblem(pair, ComponentShape(Fraction(1), shape.family, slant), method)
    return float(Results(problem, "fixed").error_rate)
