"""Two-group populations that can be sampled, and on which a linear rule is scored exactly.

Everything here is in units of the scale σ, which none of the rules' error rates depend on.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special
lazy from scipy import optimize

from twomeans_numeric.core.types import Array, FloatArray


class Noise(Protocol):
    """The distribution of an observation minus the centre of its group."""

    def draw_samples(self, rng: np.random.Generator, count: int, p: int, n: int) -> FloatArray:
        """``count`` samples of size n, with shape (count, p, n)."""

    def compute_tail(self, directions: FloatArray, z: FloatArray) -> FloatArray:
        """P(u'W > z) for each unit row u of ``directions``."""


class Normal:
    """The standard normal."""

    def draw_samples(self, rng: np.random.Generator, count: int, p: int, n: int) -> FloatArray:
        return rng.standard_normal((count, p, n))

    def compute_tail(self, directions: FloatArray, z: FloatArray) -> FloatArray:
        return np.asarray(special.ndtr(-z))

    def compute_bayes_error_rate(self, delta: float, p: int) -> float:
        return float(special.ndtr(-delta / 2))


class StandardizedStudent:
    """Student's t with 4 degrees of freedom, scaled to the identity covariance."""

    def draw_samples(self, rng: np.random.Generator, count: int, p: int, n: int) -> FloatArray:
        # Separate streams keep a sample the same however many are drawn with it.
        normal, mixing = rng.spawn(2)
        noise = normal.standard_normal((count, p, n))
        # Half a chi-square with 4 degrees of freedom is Gamma(2).
        noise /= np.sqrt(mixing.standard_gamma(2.0, (count, 1, n)))
        return noise

    def compute_tail(self, directions: FloatArray, z: FloatArray) -> FloatArray:
        return np.asarray(special.stdtr(4, -math.sqrt(2) * z))

    def compute_bayes_error_rate(self, delta: float, p: int) -> float:
        return float(special.stdtr(4, -delta / math.sqrt(2)))


class EquicorrelatedNormal:
    """Normal, with unit variances and every correlation equal to ``rho``."""

    rho = 0.3

    def draw_samples(self, rng: np.random.Generator, count: int, p: int, n: int) -> FloatArray:
        # The covariance has eigenvalue 1 + (p - 1) rho along (1, ..., 1) and 1 - rho across it.
        along, across = math.sqrt(1 + (p - 1) * self.rho), math.sqrt(1 - self.rho)
        noise = rng.standard_normal((count, p, n))
        common = noise.mean(axis=1, keepdims=True) * (along - across)
        noise *= across
        noise += common
        return noise

    def compute_tail(self, directions: FloatArray, z: FloatArray) -> FloatArray:
        variance = 1 - self.rho + self.rho * directions.sum(axis=1) ** 2
        return np.asarray(special.ndtr(-z / np.sqrt(variance)))

    def compute_bayes_error_rate(self, delta: float, p: int) -> float:
        precision = (1 - self.rho / (1 + (p - 1) * self.rho)) / (1 - self.rho)
        return float(special.ndtr(-delta * math.sqrt(precision) / 2))


class SkewNormal:
    """Azzalini's skew-normal with scale I and skewness e1, centred on its mean."""

    mean = 1 / math.sqrt(math.pi)

    def draw_samples(self, rng: np.random.Generator, count: int, p: int, n: int) -> FloatArray:
        # The density 2 φ(x) Φ(x) of the first coordinate is that of the larger of two normals.
        normal, second_normal = rng.spawn(2)
        noise = normal.standard_normal((count, p, n))
        noise[:, 0] = np.maximum(noise[:, 0], second_normal.standard_normal((count, n))) - self.mean
        return noise

    def compute_tail(self, directions: FloatArray, z: FloatArray) -> FloatArray:
        # A projection is again skew-normal, with unit scale.
        axial = directions[:, 0]
        skewness = axial / np.sqrt(2 - axial**2)
        uncentred = z + axial * self.mean
        tail = special.ndtr(-uncentred) + 2 * special.owens_t(uncentred, skewness)
        return np.asarray(np.clip(tail, 0, 1))

    def compute_bayes_error_rate(self, delta: float, p: int) -> float:
        # Only the first coordinate separates the groups. Its density is log-concave, so the
        # groups' densities cross once, at some t from the second group's location.
        def compute_log_ratio(t: float) -> float:
            skew_term = special.log_ndtr(t + delta) - special.log_ndtr(t)
            return float(skew_term - delta * (t + delta / 2))

        # A tiny delta rounds the ratio to 0, but then the error rate is 1/2 at any t.
        t = optimize.brentq(compute_log_ratio, -delta, 1) if delta > 1e-12 else 0.0
        first_error = special.ndtr(-t - delta) * (1 + special.ndtr(t + delta))
        return float(first_error + special.ndtr(t) ** 2) / 2


class PaperNoise(Noise, Protocol):
    def compute_bayes_error_rate(self, delta: float, p: int) -> float:
        """For groups of equal weight whose means are ``delta`` apart on the first axis."""


# Ruwet and Haesbroeck, "Classification performance resulting from a 2-means", Section 6.
PAPER_MODELS: dict[str, PaperNoise] = {
    "IN": Normal(),
    "T": StandardizedStudent(),
    "DN": EquicorrelatedNormal(),
    "SN": SkewNormal(),
}


@dataclass(frozen=True)
class Population:
    """Group 1, of probability pi1, at -delta/2 e1 and group 2 at +delta/2 e1, plus noise."""

    noise: Noise
    delta: float
    p: int
    pi1: float = 0.5

    group_count = 2

    def draw_groups(
        self,
        noise_rng: np.random.Generator,
        group_rng: np.random.Generator,
        count: int,
        n: int,
        fixed_sizes: bool,
    ) -> tuple[FloatArray, Array]:
        """Samples, (count, p, n), and whether each row is in group 1, (count, n)."""
        if fixed_sizes:
            in_first = np.tile(np.arange(n) < round(self.pi1 * n), (count, 1))
        else:
            in_first = group_rng.random((count, n)) < self.pi1
        samples = self.noise.draw_samples(noise_rng, count, self.p, n)
        samples[:, 0] += np.where(in_first, -self.delta / 2, self.delta / 2)
        return samples, in_first

    def compute_error_rates(self, rules: FloatArray) -> FloatArray:
        """The exact error rate of each row (b, A), which assigns x to group 1 if b + A'x > 0."""
        lengths = np.linalg.norm(rules[:, 1:], axis=1)
        has_slope = lengths != 0
        unit = rules[has_slope] / lengths[has_slope, None]
        intercepts, directions = unit[:, 0], unit[:, 1:]
        half_gap = directions[:, 0] * self.delta / 2
        first_error = self.noise.compute_tail(-directions, intercepts - half_gap)
        second_error = self.noise.compute_tail(directions, -intercepts - half_gap)
        # A rule without a slope assigns every point to one group.
        rates = np.where(rules[:, 0] > 0, 1 - self.pi1, self.pi1)
        rates[has_slope] = self.pi1 * first_error + (1 - self.pi1) * second_error
        return rates

    def compute_clustering_error_rates(self, centers: FloatArray) -> FloatArray:
        """The lower error rate of both matchings of centres, (count, 2, p), to the groups."""
        slopes = centers[:, 0] - centers[:, 1]
        intercepts = -np.sum(slopes * centers.mean(axis=1), axis=1)
        # The likelier matching first, since 1 - rate would lose a tiny rate to rounding.
        rules = np.column_stack([intercepts, slopes]) * np.where(slopes[:, :1] > 0, -1, 1)
        rates = self.compute_error_rates(rules)
        return np.minimum(rates, 1 - rates)
