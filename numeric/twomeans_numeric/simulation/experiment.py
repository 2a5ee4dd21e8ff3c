"""Replicates of a sampling experiment, in blocks that are independent, picklable tasks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from twomeans_numeric.core.tasks import run_tasks
from twomeans_numeric.core.types import FloatArray
from twomeans_numeric.simulation.discriminants import (
    BoolArray,
    fit_fisher_rules,
    fit_logistic_rules,
)
from twomeans_numeric.simulation.populations import Population
lazy from twomeans_numeric.simulation.mixtures import MixturePopulation

# Takes samples, (count, p, n), and returns their centres, (count, 2, p).
type Clustering = Callable[[FloatArray, np.random.Generator], FloatArray]
# Takes the number of completed replicates, and their total.
type Progress = Callable[[float, float], None]
METHODS = ("2-means", "fisher", "logistic")

# Each block has its own random stream, so changing these limits changes the results of a seed.
BLOCK_VALUES = 2**17
BLOCK_REPLICATES = 250


class Replicates(NamedTuple):
    error_rates: FloatArray  # (method, replicate)
    separable: BoolArray  # whether logistic regression separated the sample


@dataclass(frozen=True)
class Contamination:
    """A fraction of the rows is replaced by ``point``; ``group`` None keeps their labels."""

    fraction: float
    point: FloatArray
    group: int | None


@dataclass(frozen=True)
class Experiment:
    population: Population | MixturePopulation
    n: int
    fixed_sizes: bool
    contamination: Contamination | None
    methods: tuple[str, ...]
    clustering: Clustering
    replicates: int
    seed: int
    # By name, the fitters of the methods other than the paper's three.
    fitters: Mapping[str, Callable[[FloatArray, BoolArray], FloatArray]] = field(
        default_factory=dict
    )

    def draw_samples(self, rng: np.random.Generator, count: int) -> tuple[FloatArray, BoolArray]:
        """Samples, (count, p, n), and whether each row is in group 1, (count, n)."""
        population, n = self.population, self.n
        noise_rng, group_rng, outlier_rng = rng.spawn(3)
        samples, in_first = population.draw_groups(noise_rng, group_rng, count, n, self.fixed_sizes)
        if self.contamination is not None:
            replaced = self._select_outlier_rows(self.contamination.fraction, outlier_rng, count)
            samples.transpose(0, 2, 1)[replaced] = self.contamination.point
            if self.contamination.group is not None:
                in_first[replaced] = self.contamination.group == 1
        return samples, in_first

    def _select_outlier_rows(
        self, fraction: float, rng: np.random.Generator, count: int
    ) -> BoolArray:
        if not self.fixed_sizes:
            return rng.random((count, self.n)) < fraction
        # Evenly spaced from a random offset: the groups lose rows in proportion to their sizes.
        outlier_count = round(fraction * self.n)
        offsets = rng.integers(self.n, size=(count, 1))
        return (offsets + np.arange(self.n) * outlier_count) % self.n < outlier_count

    def run_block(self, block: range) -> Replicates:
        seed, count = np.random.SeedSequence(self.seed, spawn_key=(block.start,)), len(block)
        sample_rng, start_rng = np.random.default_rng(seed).spawn(2)
        samples, in_first = self.draw_samples(sample_rng, count)
        rates, separable = np.empty((len(self.methods), count)), np.zeros(count, np.bool_)
        for row, method in enumerate(self.methods):
            if method == "2-means":
                centers = self.clustering(samples, start_rng)
                rates[row] = self.population.compute_clustering_error_rates(centers)
                continue
            if method in self.fitters:
                if not np.isfinite(rules := self.fitters[method](samples, in_first)).all():
                    raise ValueError(
                        f"methods: no fit of {method} was found on one of the samples; raise n, "
                        "or make the contamination or the family's tails milder"
                    )
            elif method == "fisher":
                rules = fit_fisher_rules(samples, in_first)
            else:
                rules, separable = fit_logistic_rules(samples, in_first)
            if not np.isfinite(rules).all():
                raise ValueError(
                    f"methods: {method} discrimination is undefined on one of the samples, whose "
                    "covariance is singular to working precision; raise n, or make the "
                    "contamination or the family's tails milder"
                )
            rates[row] = self.population.compute_error_rates(rules)
        return Replicates(rates, separable)

    def iterate_blocks(self) -> Iterator[range]:
        """The replicates' indices, in the blocks that form one task each."""
        size = min(max(BLOCK_VALUES // (self.n * self.population.p), 1), BLOCK_REPLICATES)
        for start in range(0, self.replicates, size):
            yield range(start, min(start + size, self.replicates))


def run_experiments(
    experiments: Sequence[Experiment], n_jobs: int | None, progress: Progress | None
) -> list[Replicates]:
    """Run every block of every experiment as an independent joblib task."""
    results = [
        Replicates(np.empty((len(e.methods), e.replicates)), np.empty(e.replicates, np.bool_))
        for e in experiments
    ]
    tasks = (partial(e.run_block, block) for e in experiments for block in e.iterate_blocks())
    targets = (
        (result, block)
        for experiment, result in zip(experiments, results, strict=True)
        for block in experiment.iterate_blocks()
    )
    completed, total = 0, sum(experiment.replicates for experiment in experiments)
    with closing(run_tasks(tasks, n_jobs, prefer="threads")) as outputs:
        for output, (result, block) in zip(outputs, targets, strict=True):
            result.error_rates[:, block.start : block.stop] = output.error_rates
            result.separable[block.start : block.stop] = output.separable
            completed += len(block)
            if progress is not None:
                progress(completed, total)
    return results
