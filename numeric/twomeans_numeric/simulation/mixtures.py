"""A general mixture as a population that can be sampled, and on which a rule is scored exactly.

Everything here is in the model's unit σ.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special
lazy from scipy.optimize import linear_sum_assignment

from twomeans_numeric.core.formulas import Family
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import Array, FloatArray
from twomeans_numeric.measures.components import EllipticalComponent
from twomeans_numeric.measures.general import ComponentMixture
from twomeans_numeric.measures.regions import build_voronoi_cells
from twomeans_numeric.mixture_models import ComponentShape, MixtureModel
from twomeans_numeric.simulation.populations import Normal
from twomeans_numeric.simulation.spherical import SphericalNoise


@dataclass(frozen=True)
class SampledComponent:
    """``mean + root @ (Z - shift)``, in a form that can be pickled. A spherical root is (1, 1)."""

    load_family: Callable[[], Family]
    mean: FloatArray
    scatter: FloatArray
    root: FloatArray
    skewness: Array | None
    slant: FloatArray | None
    shift: FloatArray

    @property
    def noise(self) -> Normal | SphericalNoise:
        is_normal = self.load_family().is_normal
        return Normal() if is_normal else SphericalNoise(self.load_family, len(self.mean))

    def draw_samples(self, rng: np.random.Generator, count: int, n: int) -> FloatArray:
        noise_rng, sign_rng = rng.spawn(2)
        noise = self.noise.draw_samples(noise_rng, count, len(self.mean), n)
        if self.slant is not None:
            # Azzalini's construction, as in Section 6 of the paper.
            is_kept = sign_rng.standard_normal((count, n)) < self.slant @ noise
            noise = np.where(is_kept[:, None], noise, -noise) - self.shift[:, None]
        return self.mean[:, None] + (
            self.root * noise if self.root.size == 1 else self.root @ noise
        )

    def compute_tail(self, directions: FloatArray, levels: FloatArray) -> FloatArray:
        """P(u'X > level) for each unit row u of ``directions``."""
        images = directions * self.root if self.root.size == 1 else directions @ self.root
        scales = np.linalg.norm(images, axis=1)
        units, z = images / scales[:, None], (levels - directions @ self.mean) / scales
        if self.slant is None:
            return self.noise.compute_tail(units, z)
        along, z = units @ self.slant, z + units @ self.shift
        shape = along / np.sqrt(1 + np.maximum(self.slant @ self.slant - along**2, 0))
        return np.asarray(np.clip(special.ndtr(-z) + 2 * special.owens_t(z, shape), 0, 1))

    def build_component(self, basis: FloatArray) -> EllipticalComponent:
        """Return the density in the coordinates ``basis @ x``: x itself, unless it is spherical."""
        is_round = self.scatter.size == 1
        scatter = np.eye(len(basis)) * self.scatter if is_round else self.scatter
        shape = ComponentShape(scatter, self.load_family(), self.skewness)
        return shape.build_component(FLOAT64, len(self.mean), basis @ self.mean)


@dataclass(frozen=True)
class MixturePopulation:
    """It offers what ``Population`` does. With more than two groups, only clusters are scored."""

    components: Sequence[SampledComponent]
    weights: FloatArray

    @classmethod
    def from_model(
        cls, model: MixtureModel, loaders: Sequence[Callable[[], Family]]
    ) -> MixturePopulation:
        """Each of ``loaders`` is picklable, and returns a component's family in any process."""
        if len(model.means) < 2:
            raise ValueError("model must have at least two groups, so that it has an error rate")
        if min(len(model.means) - 1, model.p) > 2 or (
            len(model.means) > 2 and model.p > 2 and not model.is_spherical
        ):
            raise ValueError(
                f"model has {len(model.means)} groups at p = {model.p}; exact error rates need two "
                "groups, or p ≤ 2, or three spherical groups"
            )
        components = []
        for shape, mean, load in zip(
            model.shapes, FLOAT64.to_array(model.means / model.sigma), loaders, strict=True
        ):
            active = mean[:1] if shape.is_spherical else mean
            item = shape.build_component(FLOAT64, model.p, active, model.sigma)
            components.append(
                SampledComponent(
                    load, mean, item.scatter, item.root, shape.skewness, item.slant, item.shift
                )
            )
        return cls(components, FLOAT64.to_array(model.weights))

    @property
    def p(self) -> int:
        return len(self.components[0].mean)

    @property
    def pi1(self) -> float:
        return float(self.weights[0])

    @property
    def group_count(self) -> int:
        return len(self.weights)

    def draw_groups(
        self,
        noise_rng: np.random.Generator,
        group_rng: np.random.Generator,
        count: int,
        n: int,
        fixed_sizes: bool,
    ) -> tuple[FloatArray, Array]:
        """Samples, (count, p, n), and whether each row is in the first group, (count, n)."""
        limits = np.cumsum(self.weights)[:-1]
        if fixed_sizes:
            groups = np.tile(
                np.searchsorted(np.round(limits * n), np.arange(n), "right"), (count, 1)
            )
        else:
            groups = np.searchsorted(limits, group_rng.random((count, n)), "right")
        samples = np.empty((count, self.p, n))
        for index, rng in enumerate(noise_rng.spawn(self.group_count)):
            draws = self.components[index].draw_samples(rng, count, n)
            np.copyto(samples, draws, where=(groups == index)[:, None])
        return samples, groups == 0

    def compute_error_rates(self, rules: FloatArray) -> FloatArray:
        """The exact error rate of each row (b, A), which assigns x to group 1 if b + A'x > 0."""
        (first, second), lengths = self.components, np.linalg.norm(rules[:, 1:], axis=1)
        unit = rules[lengths != 0] / lengths[lengths != 0, None]
        errors = (
            first.compute_tail(-unit[:, 1:], unit[:, 0]),
            second.compute_tail(unit[:, 1:], -unit[:, 0]),
        )
        rates = np.where(rules[:, 0] > 0, self.weights[1], self.weights[0])
        rates[lengths != 0] = self.weights @ errors
        return np.asarray(rates)

    def _compute_cell_error_rate(self, centers: FloatArray) -> float:
        centers = np.unique(centers, axis=0)
        # The rule sees a point only through its projection on a plane parallel to the centres'.
        basis = (
            np.eye(self.p)
            if self.p <= 2
            else np.linalg.svd(np.resize(centers, (3, self.p)) - centers[0], False).Vh[:2]
        )
        mixture = ComponentMixture(
            [item.build_component(basis) for item in self.components], self.weights
        )
        sites = centers @ basis.T
        masses = mixture.select_fastest().compute_masses(
            build_voronoi_cells(FLOAT64, sites, sites * 0)
        )
        masses[linear_sum_assignment(masses, maximize=True)] = 0
        return float(masses.sum())

    def compute_clustering_error_rates(self, centers: FloatArray) -> FloatArray:
        """The least error rate of any matching of centres, (count, groups, p), to the groups."""
        if self.group_count > 2:
            with FLOAT64.activate():
                return np.array([self._compute_cell_error_rate(item) for item in centers])
        slopes = centers[:, 0] - centers[:, 1]
        rules = np.column_stack([-np.sum(slopes * centers.mean(axis=1), axis=1), slopes])
        return np.minimum(self.compute_error_rates(rules), self.compute_error_rates(-rules))
