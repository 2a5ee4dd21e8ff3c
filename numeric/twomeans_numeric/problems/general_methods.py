"""Any generated method under two components of any shape, at p ≤ 2."""

from collections.abc import Sequence
from fractions import Fraction
from types import ModuleType

import numpy as np

from twomeans_numeric.core.escalation import FLOAT64_ONLY, USE_FLOAT64, PrecisionSchedule
from twomeans_numeric.core.linalg import solve_linear
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.types import Array, IndexArray, Number
from twomeans_numeric.measures.base import PopulationMeasure
from twomeans_numeric.measures.components import EllipticalComponent
from twomeans_numeric.measures.conic import ConicMeasure
from twomeans_numeric.measures.general import ComponentMixture
from twomeans_numeric.measures.regions import Regions, build_voronoi_cells
from twomeans_numeric.measures.spherical_group import get_spherical_group
from twomeans_numeric.mixture_models import MixtureModel
from twomeans_numeric.problems.frames import AxisFrame
from twomeans_numeric.problems.methods import EquationProblem, PlaneFrame
from twomeans_numeric.problems.mixtures import MAX_DIGITS_SINGLE_INTEGRAL, QUADRATURE_ACCURACY


class ComponentDensity:
    """A component, as the quadrature of conic regions takes it."""

    def __init__(self, component: EllipticalComponent) -> None:
        self.component, self.mean, self.root = component, component.mean, component.root
        self.spread = component.group.profile.spread
        self.kinks: Sequence[Number] = component.group.kinks

    def compute_log_density(self, offset: Sequence[Array]) -> Array:
        return np.asarray(self.component.evaluate_density(offset).log_density)

    def compute_log_gradient(self, offset: Sequence[Array]) -> Sequence[Number]:
        return self.component.evaluate_density(offset).compute_gradient()[0]


class ComponentPair(ConicMeasure):
    """``mixture`` gives what concerns only a linear rule."""

    def __init__(self, mixture: ComponentMixture) -> None:
        densities = list(map(ComponentDensity, mixture.components))
        super().__init__(mixture.precision, densities, mixture.weights)
        self.mixture, self.spread = mixture, mixture.spread

    def _convert_to_cells(self, partition: Regions) -> Regions:
        """Return two half-spaces as the cells of two sites near the groups."""
        normal, middle = partition.facets.normal[0], self.means.sum(axis=0) / 2
        foot = middle + normal * (partition.facets.distance[0] - normal @ middle)
        return build_voronoi_cells(
            self.precision, np.array([foot] * 2), np.array([-normal, normal])
        )

    def compute_masses(self, partition: Regions) -> Array:
        return self.mixture.compute_masses(self._convert_to_cells(partition))

    def compute_bayes_error_rate(self) -> Number:
        return self.mixture.compute_bayes_error_rate()

    def is_bayes_rule(self, partition: Regions, matching: IndexArray, resolution: Number) -> bool:
        return self.mixture.is_bayes_rule(self._convert_to_cells(partition), matching, resolution)


class GeneralMethodProblem(EquationProblem):
    """The first component has the label -1."""

    group_count, max_matrix_size = 2, 100

    def __init__(self, model: MixtureModel, module: ModuleType, digits: int | None) -> None:
        if len(model.means) != 2 or model.p > 2:
            raise ValueError(
                f"{module.TITLE} needs a Mixture, or two groups at p ≤ 2; got {len(model.means)} "
                f"at p = {model.p}"
            )
        if module.SINGULAR_REGIONS:
            raise ValueError("a loss with a fractional power at a kink needs a Mixture")
        if digits is not None and digits > MAX_DIGITS_SINGLE_INTEGRAL:
            raise ValueError(f"digits must be at most {MAX_DIGITS_SINGLE_INTEGRAL}; got {digits}")
        self.model = model
        self.frame = (AxisFrame, PlaneFrame)[model.p - 1](model.p, model.sigma, Fraction(0))
        if digits is not None:
            self.schedule = PrecisionSchedule(
                digits, [max(digits, 16) + guard for guard in (6, 9, 24)], False, 1e-6
            )
        elif model.p == 1:
            self.schedule = PrecisionSchedule(None, (USE_FLOAT64, 22, 42))
        else:
            self.schedule, self.float64_accuracy = FLOAT64_ONLY, QUADRATURE_ACCURACY
        groups = [get_spherical_group(shape.family, model.p) for shape in model.shapes]
        self._set_method(module, groups, model.p)

    def build_measure(self, precision: Precision) -> PopulationMeasure:
        means = precision.to_array(self.model.means) / precision.to_number(self.model.sigma)
        return ComponentPair(self.model.build_measure(precision, means))

    def _summarize_model(self, measure: PopulationMeasure) -> list[Number]:
        assert isinstance(measure, ComponentPair)
        precision, (first, second) = measure.precision, measure.weights
        sigma = precision.to_number(self.model.sigma)
        pairs = zip(measure.mixture.components, measure.weights, strict=True)
        scatter = sum(c.scatter * weight * c.group.profile.spread**2 for c, weight in pairs)
        scatter, means = np.asarray(scatter) * sigma**2, measure.means * sigma
        slopes = solve_linear(scatter, (means[1] - means[0])[:, None])[:, 0]
        intercept = precision.fn.log(second / first) - slopes @ (means[0] + means[1]) / 2
        planar = [[*vector, 0][:2] for vector in (*means, slopes, scatter[0])]
        return [*planar[0], *planar[1], first, *planar[3], scatter[-1, -1], intercept, *planar[2]]
