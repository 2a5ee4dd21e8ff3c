"""A new margin loss from text to a curve, beside a simulation with scikit-learn.

Run as a script, it also confirms each built-in method's A-Loss with scikit-learn's own fitters.
"""

import subprocess
import sys
import time

import numpy as np
from harness import Measurement, print_table
from scipy.special import ndtr
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC, LinearSVC

import twomeans as tm

DELTA = 3
PROGRAM = """
import time, numpy, twomeans as tm
if {is_warm}:
    tm.a_loss(3, method=tm.MarginLoss("(1 - m)^2"))
start = time.process_time() if {is_warm} else 0
tm.a_loss(numpy.linspace(0.5, 8, 100), method=tm.MarginLoss({formula!r}))
print(time.process_time() - start)
"""


def time_curve(formula, is_warm):
    """CPU seconds in a new process: in all, or after a first rule has loaded the modules."""
    command = [sys.executable, "-c", PROGRAM.format(formula=formula, is_warm=is_warm)]
    return min(float(subprocess.check_output(command)) for _ in range(2))


def fit_classifier(classifier):
    def fit_rule(X, labels):
        classifier.fit(X, labels)
        return classifier.intercept_[0], classifier.coef_[0]

    return fit_rule


def fit_nearest_centroid(X, labels):
    first, second = NearestCentroid().fit(X, labels).centroids_
    return (first @ first - second @ second) / 2, second - first


def fit_exponential(X, labels):
    """Poisson regression of zeros minimises the mean exponential of its linear function."""
    design = -labels[:, None] * np.column_stack([np.ones(len(X)), X])
    model = PoissonRegressor(alpha=0, fit_intercept=False, solver="newton-cholesky", tol=1e-8)
    coefficients = model.fit(design, np.zeros(len(X))).coef_
    return coefficients[0], coefficients[1:]


def fit_mixture(X, labels):
    start = [X[labels == label].mean(axis=0) for label in (-1, 1)]
    model = GaussianMixture(2, covariance_type="tied", tol=1e-8, max_iter=1000, means_init=start)
    model.set_params(weights_init=[0.5, 0.5], precisions_init=np.eye(X.shape[1])).fit(X)
    (first, second), weights = model.means_, model.weights_
    slopes = model.precisions_ @ (second - first)
    return np.log(weights[1] / weights[0]) - slopes @ (first + second) / 2, slopes


def simulate_losses(fit_rule, p, n, replicates):
    """n times each sample's exact excess error rate. Nothing of twomeans takes part."""
    rng, losses = np.random.default_rng(0), []
    for _ in range(replicates):
        labels, X = rng.choice([-1, 1], n), rng.standard_normal((n, p))
        X[:, 0] += labels * DELTA / 2
        intercept, slopes = fit_rule(X, labels)
        margins = (slopes[0] * DELTA / 2 + np.array([-1, 1]) * intercept) / np.linalg.norm(slopes)
        losses.append(n * (ndtr(-margins).mean() - ndtr(-DELTA / 2)))
    return np.array(losses)


def run_benchmarks():
    # scikit-learn's quickest exact fitter of a loss with a kink.
    pilot_count, start = 500, time.process_time()
    losses = simulate_losses(fit_classifier(LinearSVC(C=1e4, tol=1e-6)), 2, 2000, pilot_count)
    replicates = (1.96 * losses.std() / losses.mean() / 0.01) ** 2
    peer = (time.process_time() - start) / pilot_count * replicates
    remark = f"{replicates:,.0f} samples of 2,000 rows, extrapolated from {pilot_count}"
    for formula in ("max(0, 1 - m)^2", "exp(-m) if m > 0 else 1 - m"):
        for is_warm, state in ((False, "new process"), (True, "modules loaded")):
            yield Measurement(
                f"`{formula}` from text to 100 values of A-Loss, {state}",
                time_curve(formula, is_warm),
                "`LinearSVC`, one Δ to ±1% at 95%",
                peer,
                100,
                remark,
            )


def confirm_built_ins(replicates=1000):
    print("| Method | p | n | A-Loss | Simulated | Standard error |\n|---|--:|--:|--:|--:|--:|")
    for method, p, fit_rule in (
        ("fisher", 2, fit_classifier(LinearDiscriminantAnalysis())),
        ("logistic", 2, fit_classifier(LogisticRegression(alpha=0, solver="newton-cholesky"))),
        ("hinge", 2, fit_classifier(SVC(kernel="linear", C=5))),
        ("squared-hinge", 2, fit_classifier(LinearSVC(C=1e4, tol=1e-6))),
        ("exponential", 2, fit_exponential),
        ("nearest-centroid", 2, fit_nearest_centroid),
        ("gaussian-mixture(tied)", 2, fit_mixture),
        # scikit-learn's spherical groups do not share their variance; at p = 1, tied ones do.
        ("gaussian-mixture(spherical)", 1, fit_mixture),
    ):
        # The exponential score has a heavy tail, so its limit is approached slowly.
        n = 50_000 if method == "exponential" else 2000
        losses, expected = simulate_losses(fit_rule, p, n, replicates), tm.a_loss(DELTA, p, method)
        error = losses.std() / replicates**0.5
        print(
            f"| {method} | {p} | {n:,} | {expected:.3f} | {losses.mean():.3f} | {error:.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    print_table(run_benchmarks())
    print()
    confirm_built_ins()
