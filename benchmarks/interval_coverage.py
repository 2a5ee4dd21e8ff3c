"""How often the 95% intervals of a fit cover the population's centres and error rate.

    python benchmarks/interval_coverage.py regular|hard [--replicates N] [--method METHOD]

A fit without standard errors counts as a miss.
"""

import argparse
from functools import partial

import numpy as np
from scipy.stats import norm
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

import twomeans as tm
from twomeans_numeric.fitting.matching import match_centers

N, Z = 1000, 1.959964
METHODS = [("means", 0), ("medoids", 0), ("huber(1)", 0), ("means", 0.1), ("medoids", 0.1)]
MODELS = [(2, 0.5), (4, 0.5), (3, 0.3)]


def sample_mixture(n, p, delta, rng, pi1=0.5):
    """The rows and their groups."""
    rows, is_first = rng.standard_normal((n, p)), rng.random(n) < pi1
    rows[:, 0] += np.where(is_first, -delta / 2, delta / 2)
    return rows, is_first


def get_standard_errors(fit, rows):
    return getattr(fit, "standard_errors_", 0.0)


def compute_within_cluster_errors(fit, rows):
    """The usual formula for a mean, which leaves out the surface terms of M."""
    clusters = [rows[fit.labels_ == label] for label in (0, 1)]
    return np.array([part.std(axis=0, ddof=1) / np.sqrt(len(part)) for part in clusters])


def estimate_coverage(penalty, trim, delta, pi1, p, replicates, method, formulas):
    """In percent, for each formula and coordinate, over both centres."""
    truth = tm.analyze(tm.Mixture(delta, p=p, pi1=pi1), penalty, trim=trim).centers
    rng, is_covered = np.random.default_rng([delta, p]), []
    for _ in range(replicates):
        rows = sample_mixture(N, p, delta, rng, pi1)[0]
        fit = tm.TwoMeans(penalty, trim, covariance_method=method).fit(rows)
        errors = np.abs(fit.cluster_centers_ - truth)
        is_covered.append([errors <= Z * formula(fit, rows) for formula in formulas])
    return 100 * np.mean(is_covered, axis=(0, 2))


def print_regular_table(replicates=2000, method="sandwich"):
    print("| Method | " + " | ".join(f"Δ={delta}, π1={pi1}" for delta, pi1 in MODELS) + " |")
    print("|---" * (1 + len(MODELS)) + "|")
    for penalty, trim in METHODS:
        lines = {f"{penalty}, trim {trim}" if trim else penalty: get_standard_errors}
        if (penalty, trim) == ("means", 0):
            lines["means, by the within-cluster formula"] = compute_within_cluster_errors
        cells = [
            np.hstack(
                [
                    estimate_coverage(penalty, trim, *model, p, replicates, method, lines.values())
                    for p in (1, 2)
                ]
            )
            for model in MODELS
        ]
        for index, name in enumerate(lines):
            texts = (
                " / ".join(f"{percentage:.1f}" for percentage in cell[index]) for cell in cells
            )
            print(f"| {name} | {' | '.join(texts)} |", flush=True)


def build_normal_case(n, p, delta, pi1=0.5, *, is_weighted=False):
    def draw_sample(rng):
        weights = rng.lognormal(-0.5, 1, n) if is_weighted else None
        return *sample_mixture(n, p, delta, rng, pi1), weights

    population = tm.analyze(tm.Mixture(delta, p=p, pi1=pi1))
    return tm.TwoMeans(), draw_sample, population.centers, population.error_rate


def build_discrete_case(estimator, n, rows, probabilities, groups=None):
    """A finite population, whose centres are those of a weighted fit."""

    def draw_sample(rng):
        indices = rng.choice(len(rows), n, p=probabilities / probabilities.sum())
        return rows[indices], None if groups is None else groups[indices], None

    estimator.fit(rows, sample_weight=probabilities / probabilities.sum())
    error_rate = None if groups is None else estimator.estimate_error_rate(rows, groups).estimate
    return estimator, draw_sample, estimator.cluster_centers_, error_rate


def build_hard_cases():
    for n, p, delta in [(50, 10, 2), (100, 30, 2), (200, 10, 1)]:
        yield f"n={n}, p={p}, Δ={delta}", build_normal_case(n, p, delta)
    yield "n=300, p=2, Δ=3, π1=0.3", build_normal_case(300, 2, 3, 0.3)
    yield "lognormal weights, n=200, p=2, Δ=3", build_normal_case(200, 2, 3, is_weighted=True)
    # Each group's median lies close to the edge between two rounded values.
    values = np.arange(-16, 17) / 2
    masses = sum(np.diff(norm.cdf(np.append(values, 8.5) - 0.25, mean)) for mean in (-2.77, 3.23))
    case = build_discrete_case(tm.TwoMeans("medoids"), 400, values[:, None], masses)
    yield "medoids, rounded to 0.5σ, n=400, Δ=6", case
    likert = np.arange(1.0, 6)[:, None], np.array([0.16, 0.22, 0.25, 0.22, 0.15])
    yield "Likert, nearly tied splits, n=200", build_discrete_case(tm.TwoMeans(), 200, *likert)
    wine, cultivars = load_wine(return_X_y=True)
    build_wine_case = partial(
        build_discrete_case, n=178, rows=scale(wine), probabilities=np.ones(178)
    )
    yield "standardized wine, k=2", build_wine_case(tm.TwoMeans())
    yield "standardized wine, k=3", build_wine_case(tm.RobustKMeans(3), groups=cultivars)


def print_hard_table(replicates=300, method="auto"):
    """The width is that of ±1.96 standard errors, over the 95% quantile of the true errors."""
    print("| Data | First column | All columns | Width | Error rate | Bootstrap |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, (estimator, draw_sample, truth, error_rate) in build_hard_cases():
        rng, errors, widths, rate_hits, methods = np.random.default_rng(0), [], [], [], []
        estimator.set_params(covariance_method=method)
        for seed in range(replicates):
            rows, groups, weights = draw_sample(rng)
            fit = estimator.set_params(random_state=seed).fit(rows, sample_weight=weights)
            errors.append(abs(fit.cluster_centers_ - match_centers(truth, fit.cluster_centers_)))
            widths.append(Z * get_standard_errors(fit, rows) + 0 * truth)
            methods.append(getattr(fit, "covariance_method_", None))
            if error_rate is not None and methods[-1]:
                _, lower, upper = fit.estimate_error_rate(rows, groups, weights)
                rate_hits.append(lower <= error_rate <= upper)
        errors, widths = np.array(errors), np.array(widths)
        percentages = 100 * (errors <= widths).mean(axis=(0, 1))
        ratio = widths[..., 0].mean() / np.quantile(errors[..., 0], 0.95, axis=0).mean()
        rate = f"{100 * sum(rate_hits) / replicates:.0f}" if rate_hits else ""
        fraction = methods.count("bootstrap") / replicates
        cells = f"{percentages[0]:.0f} | {percentages.mean():.0f} | {ratio:.2f} | {rate}"
        print(f"| {name} | {cells} | {fraction:.0%} |", flush=True)


if __name__ == "__main__":
    tables = {"regular": print_regular_table, "hard": print_hard_table}
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--replicates", type=int)
    parser.add_argument("--method", choices=["auto", "sandwich", "bootstrap"])
    options = vars(parser.parse_args())
    tables[options.pop("table")](**options)
