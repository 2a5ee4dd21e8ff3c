"""General mixtures against check values, finite contamination, closed forms and samples."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats
from sklearn.cluster import KMeans

import twomeans as tm
from twomeans.mixtures import resolve_general_mixture
from twomeans.resolve import resolve_penalty
from twomeans.verification.comparison import create_context
from twomeans.verification.mixture_checks import build_mixture_checks
from twomeans_numeric.models import KMeansMethod
from twomeans_numeric.problems.mixtures import MixtureProblem, compute_bayes_error_rate
from twomeans_numeric.problems.results import Results

TILTED = np.array([[2, 0.6], [0.6, 0.5]])
PLANAR = tm.GeneralMixture([tm.Component([-1.5, 0]), tm.Component([1.5, 0.5], TILTED)], [0.4, 0.6])
LAPLACE = tm.GeneralMixture([tm.Component(0, "1/8", "power-exponential(1/2)")], [1])


def build_pair(first, second, weight=0.5):
    return tm.GeneralMixture([tm.Component(*first), tm.Component(*second)], [weight, 1 - weight])


@pytest.mark.parametrize(
    ("model", "trim", "x", "error_rate", "influence"),
    [
        (tm.GeneralMixture.from_paper("DN"), 0, [1.25, -0.75, 0, 0, 0], 0.0916652763, -0.1176214),
        (PLANAR, 0, [1.25, -0.75], 0.1424947936, -0.2278351),
        (tm.NormalMixture([-3, 0, 4], [0.3, 0.3, 0.4]), 0.1, 1.25, 0.0558431461, 0.0175916),
    ],
)
def test_check_values(model, trim, x, error_rate, influence):
    result = tm.analyze(model, trim=trim)
    assert result.error_rate == pytest.approx(error_rate, abs=5e-11)
    assert result.influence(x) == pytest.approx(influence, abs=5e-8)


@pytest.mark.parametrize("index", [1, 2, 3, 4])
def test_finite_contamination(index):
    comparisons = list(build_mixture_checks(12, quick=True)[index].compare())
    assert {"centers", "matrix", "influence", "covariance"} <= {c.quantity for c in comparisons}
    for comparison in comparisons:
        assert max(comparison.compute_errors(create_context(30)).values()) < 1e-9


def test_correlation_pulls_the_optimum_from_the_means():
    right = tm.analyze(tm.GeneralMixture.from_paper("DN")).centers[1]
    assert_allclose(right, [1.547964, *[0.136566] * 4], atol=5e-7)
    # In 100 dimensions the common factor has the variance 30.7, and the groups only 2.25.
    result = tm.analyze(tm.GeneralMixture.from_paper("DN", p=100))
    assert result.error_rate > 0.48
    assert 102.25 - result.objective > 30.7 * 2 / math.pi


def test_a_bimodal_direction_beats_many_of_larger_variance():
    scatter, mean = np.diag([0.25, *[12] * 19]), np.eye(20)[0] * 3
    result = tm.analyze(build_pair((-mean, scatter), (mean, scatter)))
    assert_allclose(result.centers, [-mean, mean], atol=1e-8)


def test_laplace_has_centres_where_m_is_singular():
    levels = tm.analyze(LAPLACE, k=4).centers[:, 0]
    # In units of the mean deviation, the cut c solves c = 2 (1 - exp(-c)); the levels are c ∓ 1.
    cut = optimize.brentq(lambda c: c - 2 + 2 * math.exp(-c), 1, 2, xtol=1e-15)
    assert_allclose(levels * math.sqrt(2), [-cut - 1, 1 - cut, cut - 1, cut + 1], 1e-10)
    result = tm.analyze(LAPLACE, k=2, digits=25)
    with mpmath.workdps(40):
        assert abs(result.centers[1, 0] ** 2 * 2 - 1) < 1e-24
    assert result.unique
    assert_allclose(result.matrix.astype(float), [[-0.5, 0.5], [0.5, -0.5]], 1e-14)
    with pytest.raises(ValueError, match="M is singular"):
        result.center_influence(1)
    assert not hasattr(result, "covariance")


def test_five_centres_of_one_round_group():
    def compute_objective(radius):
        # An outer cell is x > radius/2, |y| < x. There a point gains 2 radius x - radius².
        def compute_gain(x):
            return (2 * x - radius) * radius * stats.norm.pdf(x) * math.erf(x / math.sqrt(2))

        return 2 - 4 * integrate.quad(compute_gain, radius / 2, 12)[0]

    best = optimize.minimize_scalar(compute_objective, bracket=(1.3, 1.4))
    result = tm.analyze(tm.NormalMixture([[0, 0]], [1]), k=5)
    assert_allclose(np.sort(np.hypot(*result.centers.T)), [0, *[best.x] * 4], atol=1e-6)
    assert result.objective == pytest.approx(best.fun, rel=1e-10)
    assert not result.unique


def test_isolated_ties_of_crossed_groups():
    result = tm.analyze(build_pair(([0, 0], np.diag([4, 1])), ([0, 0], np.diag([1, 4]))))
    assert not result.unique
    assert_allclose(abs(result.centers), math.sqrt(2.5 / math.pi))
    assert result.bayes_error_rate == pytest.approx(2 * math.atan(0.5) / math.pi, rel=1e-10)


@pytest.mark.parametrize(
    ("p", "family", "penalty", "trim"),
    [
        (3, "student(5)", "huber(1)", "0.1"),
        (30, "normal", "medoids", 0),
        (2, "student(3)", "means", 0),
    ],
)
def test_a_plane_of_active_coordinates_agrees_with_the_axis(p, family, penalty, trim):
    model, x = tm.Mixture(3, p, family=family), np.resize([1.25, -0.75, 0.1], p)
    method = KMeansMethod.from_arguments(resolve_penalty(penalty), trim)
    expected = tm.analyze(model, penalty, trim)
    # A hint makes a second coordinate active.
    problem = MixtureProblem(resolve_general_mixture(model), method, 2, hints=[expected.centers])
    result = Results(problem, "mixture")
    assert len(problem.frame.get_axes(problem.schedule.get_precision(0))) == 2
    for name in ("centers", "objective", "matrix", "covariance", "error_rate", "a_loss"):
        assert_allclose(getattr(result, name), getattr(expected, name), 1e-9, 1e-10)
    assert result.influence2(x) == pytest.approx(expected.influence2(x), rel=1e-9)


def test_student_groups_in_full_coordinates_agree_with_the_axis():
    """A scatter that is barely not spherical takes the half-space rules in all coordinates."""
    scatter, mean = np.diag([1, 1, 1 + 1e-13]), np.array([1.5, 0, 0])
    result = tm.analyze(build_pair((-mean, scatter, "student(5)"), (mean, scatter, "student(5)")))
    expected = tm.analyze(tm.Mixture(3, 3, family="student(5)"))
    for name in ("centers", "matrix", "covariance", "bayes_error_rate", "a_loss"):
        assert_allclose(getattr(result, name), getattr(expected, name), 1e-10, 1e-11)


def test_closed_forms_of_normal_groups_agree_with_quadrature():
    def analyze(family):
        components = [tm.Component([3, 1], TILTED, family), tm.Component([0, 0], 1, family)]
        return tm.analyze(
            tm.GeneralMixture([*components, tm.Component([0, 4], 2)], [0.3, 0.3, 0.4])
        )

    closed, swept = analyze("normal"), analyze("contaminated-normal(0.5, 1.0000000000001)")
    for name in ("centers", "objective", "matrix", "covariance", "error_rate"):
        assert_allclose(getattr(closed, name), getattr(swept, name), 1e-9, 1e-11)
    assert closed.influence([1, 1]) == pytest.approx(swept.influence([1, 1]), rel=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_no_fit_to_a_sample_beats_the_optimum(seed):
    rng = np.random.default_rng(seed)
    means, roots = rng.normal(0, 2, (3, 2)), rng.normal(size=(3, 2, 2)) + np.eye(2)
    model = tm.GeneralMixture(map(tm.Component, means, roots @ roots.mT, strict=True), ["1/3"] * 3)
    rows = (means[:, None] + rng.normal(size=(3, 4000, 2)) @ roots.mT).reshape(-1, 2)
    result, k = tm.analyze(model, k=2 + seed), 2 + seed

    def compute_objective(centers):
        return ((rows[:, None] - centers) ** 2).sum(axis=-1).min(axis=1).mean()

    fitted = KMeans(k, n_init=4, random_state=0).fit(rows).cluster_centers_
    assert compute_objective(result.centers) < 1.005 * compute_objective(fitted)
    assert result.objective == pytest.approx(compute_objective(result.centers), rel=0.04)


def test_results_follow_a_similarity():
    angle, scale, shift, x = 0.7, 1e-6, np.array([3e-6, -8e-6]), np.array([1.25, -0.75])
    linear_map = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) * scale
    components = [
        tm.Component(
            c.mean @ linear_map + shift,
            linear_map.T @ np.dot(np.asarray(c.scatter, float), linear_map),
        )
        for c in PLANAR.components
    ]
    plain, moved = (
        tm.analyze(model, "medoids", 0.1)
        for model in (PLANAR, tm.GeneralMixture(components, [0.4, 0.6]))
    )
    assert_allclose(moved.centers, plain.centers @ linear_map + shift, 1e-9)
    assert moved.radius == pytest.approx(plain.radius * scale, rel=1e-9)
    assert moved.influence(x @ linear_map + shift) == pytest.approx(plain.influence(x), rel=1e-9)
    assert moved.bayes_error_rate == pytest.approx(plain.bayes_error_rate, rel=1e-9)


@pytest.mark.parametrize(("p", "distance"), [(1, 0), (2, 0), (2, 2), (7, 2)])
def test_bayes_rate_of_unequal_variances(p, distance):
    """The narrow group wins within a ball, whose probabilities are non-central chi-square."""
    mean = np.eye(p)[0] * distance
    model = build_pair((mean * 0, 1), (mean, 4), 0.25)
    center = -distance / 3
    square = center**2 + (distance**2 + 8 * math.log(2**p / 3)) / 3
    expected = 0.25
    if square > 0:
        missed = stats.ncx2.sf(square, p, center**2) if distance else stats.chi2.sf(square, p)
        expected = 0.25 * missed + 0.75 * stats.ncx2.cdf(
            square / 4, p, (distance - center) ** 2 / 4
        )
    assert compute_bayes_error_rate(resolve_general_mixture(model)) == pytest.approx(
        expected, rel=1e-10
    )


def test_bayes_rate_without_a_reduction_is_refused_alone():
    result = tm.analyze(build_pair(([0, 0, 0], np.diag([1, 2, 3])), ([4, 0, 0], 1)))
    assert 0 < result.error_rate < 0.1
    with pytest.raises(ValueError, match="more than two coordinates"):
        _ = result.bayes_error_rate


def test_equal_densities_on_the_boundary_do_not_make_the_rule_optimal():
    """Mirror images with opposite correlations also cross on a second line."""
    result = tm.analyze(build_pair(([-3, 0], TILTED), ([3, 0], TILTED * [[1, -1], [-1, 1]])))
    assert abs(result.influence([1, 1])) < 1e-12
    assert not result.optimal
    assert result.error_rate > 1.001 * result.bayes_error_rate


def test_digits_of_a_correlated_model():
    result = tm.analyze(tm.GeneralMixture.from_paper("DN", p=3), digits=30)
    with mpmath.workdps(40):
        expected = mpmath.ncdf(-mpmath.sqrt(mpmath.mpf(130) / 112) * Fraction(3, 2))
        assert abs(result.bayes_error_rate / expected - 1) < 1e-29
        right = result.centers[1]
        variance = (7 * sum(right**2) + 3 * sum(right) ** 2) / 10
        expected = mpmath.ncdf(-3 * right[0] / 2 / mpmath.sqrt(variance))
        assert abs(result.error_rate / expected - 1) < 1e-29


def test_infinite_moments_are_refused_per_result():
    heavy = build_pair(([-3, 0], TILTED, "student(1)"), ([3, 0], 1))
    with pytest.raises(tm.MomentError, match="objective"):
        tm.analyze(heavy)
    result = tm.analyze(build_pair((-3, 1, "student(3.5)"), (3, 2)), "power(3)")
    assert result.center_influence(1).shape == (2, 1)
    with pytest.raises(tm.MomentError, match="variance"):
        _ = result.covariance


@pytest.mark.parametrize("options", [{"k": 3}, {"trim": 0.1}, {"penalty": "medoids"}])
def test_full_scatters_above_a_plane_take_plain_two_means_alone(options):
    with pytest.raises(ValueError, match="not spherical"):
        tm.analyze(tm.GeneralMixture.from_paper("DN"), **options)
