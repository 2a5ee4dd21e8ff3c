"""k-means against reference values, finite contamination, simulation and the two-group results."""

import csv
import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import ndtr

import twomeans as tm
from twomeans.verification import coverage, outcome
from twomeans.verification.result_checks import build_clusters_check
from twomeans_generated import gaussian
from twomeans_numeric import reference

LINE = [[-3], [0], [4]], ["0.3", "0.3", "0.4"]
SCALENE = [[0, 0], [3, 0.5], [1, 3]], ["0.3", "0.3", "0.4"]
EQUILATERAL = [[0, 0], [3, 0], [1.5, 1.5 * math.sqrt(3)]], ["1/3"] * 3
INVENTORY = coverage.list_module_functions(gaussian)


def analyze(means, weights, sigma=1, **options):
    return tm.analyze(tm.NormalMixture(means, weights, sigma), **options)


def pad_means(means, p):
    return np.pad(np.array(means, float), [(0, 0), (0, p - len(means[0]))])


def test_influence_of_three_groups_on_a_line():
    assert analyze(*LINE).influence(1.25) == pytest.approx(0.0363573, abs=5e-8)


def test_one_group_gives_the_lloyd_max_levels():
    levels = analyze([0], [1], k=4).centers[:, 0]
    assert_allclose(levels, [-1.51042, -0.45278, 0.45278, 1.51042], atol=5e-6)


@pytest.mark.parametrize(
    ("model", "p", "digits", "options"),
    [
        (LINE, 1, 30, {}),
        (([[-3, 0], [0, 0], [4, 0]], LINE[1]), 3, None, {"sigma": "0.8"}),
        (([[0]], [1]), 1, 30, {"k": 5}),
        (SCALENE, 2, 30, {}),
        (SCALENE, 2, None, {"k": 2}),
        (([[0, 0], [3, 4]], ["0.5"] * 2), 2, 30, {"optimal": True, "sigma": 2}),
    ],
)
def test_finite_contamination(model, p, digits, options):
    assert not outcome.run_check(
        build_clusters_check(*model, p, digits, **options), INVENTORY
    ).misses


def test_finite_contamination_of_an_optimal_rule_with_a_vertex():
    means, weights = EQUILATERAL
    result = analyze(pad_means(means, 3), weights)
    groups = reference.NormalGroups(means, weights, 3)
    solution = reference.Solution(lambda n: reference.KMeans(n, groups, result.centers[:, :2]), 12)
    x = [0.5, -0.75, 1.25]
    first, second = solution.compute_influence(x)
    assert_allclose(result.center_influence(x), first["centers"].astype(float), 1e-9)
    assert result.influence(x) == 0
    assert result.influence2(x) == pytest.approx(float(second["error_rate"]), rel=1e-7)


@pytest.mark.parametrize("sampling", ["mixture", "fixed"])
def test_simulated_covariance_and_loss(sampling):
    """Lloyd's algorithm on samples, scored by quadrature of each fitted rule's error."""
    means, n, replicates = np.array(EQUILATERAL[0]) * 1.2, 600, 1200
    result = analyze(means, EQUILATERAL[1], sampling=sampling)
    rng = np.random.default_rng(1)
    groups = np.arange(n) % 3 if sampling == "fixed" else rng.integers(3, size=(replicates, n))
    samples = means[groups] + rng.standard_normal((replicates, n, 2))
    centers = np.tile(result.centers, (replicates, 1, 1))
    for _ in range(8):
        labels = ((centers**2).sum(-1)[:, None] - 2 * samples @ centers.mT).argmin(-1)
        members = np.eye(3)[labels].mT
        centers = members @ samples / members.sum(-1, keepdims=True)
    spread = n * np.cov(centers.reshape(replicates, -1).T)
    assert_allclose(spread, result.covariance, atol=0.13 * result.covariance.max())

    # A cell is a wedge: the chance of one side, given the place along the other's normal.
    nodes, widths = np.polynomial.legendre.leggauss(60)
    right = 0
    for i, group in enumerate(result.matching):
        steps = np.delete(centers, i, 1) - centers[:, [i]]
        units = steps / np.linalg.norm(steps, axis=-1, keepdims=True)
        a, b = ((centers[:, [i]] + steps / 2 - means[group]) * units).sum(-1).T[..., None]
        rho = (units[:, 0] * units[:, 1]).sum(-1, keepdims=True)
        u = a - 5 * (nodes + 1)
        inner = ndtr((b - rho * u) / np.sqrt(1 - rho**2))
        right += 5 * (np.exp(-(u**2) / 2) * inner) @ widths / math.sqrt(2 * math.pi) / 3
    losses = n * (1 - right - result.bayes_error_rate)
    assert abs(losses.mean() - result.a_loss) < 3.5 * losses.std() / math.sqrt(replicates)


@pytest.mark.parametrize("delta", [1e-5, 0.01, 1, 3, 12, 60])
@pytest.mark.parametrize(("p", "pi1", "sampling"), [(1, 0.25, "mixture"), (3, 0.5, "fixed")])
def test_two_groups_equal_the_two_group_results(delta, p, pi1, sampling):
    pair = tm.analyze(tm.Mixture(2 * delta, p, pi1, 2), sampling=sampling)
    ours = analyze(pad_means([[-delta], [delta]], p), [pi1, 1 - pi1], 2, sampling=sampling)
    x = np.array([[1.25, -0.75, 2], [-4, 1, 0.5]])[:, :p]
    for name in ["centers", "matrix", "covariance", "error_rate", "bayes_error_rate"]:
        expected = getattr(pair, name)
        assert_allclose(getattr(ours, name), expected, 1e-10, 1e-13 * np.max(abs(expected)))
    for name in ["center_influence", "influence"] + ["influence2"] * (pi1 == 0.5):
        expected = getattr(pair, name)(x)
        assert_allclose(getattr(ours, name)(x), expected, 1e-9, 1e-13 * np.max(abs(expected)))
    if pi1 == 0.5:
        assert ours.a_loss == pytest.approx(pair.a_loss, rel=1e-10, abs=0)


def test_reference_losses_to_35_digits(shared):
    with (shared / "reference/a_loss_normal.csv").open() as file, mpmath.workdps(50):
        for row in csv.DictReader(file):
            rest = [0] * (int(row["p"]) - 1)
            loss = analyze([[0, *rest], [row["delta"], *rest]], ["1/2"] * 2, digits=35).a_loss
            assert abs(loss / mpmath.mpf(row["2-means"]) - 1) < 1e-35


@given(st.integers(0, 10**6), st.integers(2, 5), st.floats(1e-3, 1e3))
def test_results_follow_rotation_shift_scale_and_relabelling(seed, p, sigma):
    rng = np.random.default_rng(seed)
    means = pad_means(np.array([[0, 0], [4, 0], [0, 4], [5, 5]]) + rng.uniform(-1, 1, (4, 2)), p)
    weights, x = rng.dirichlet([40] * 4), rng.normal(2, 3, (5, p))
    rotation, shift = np.linalg.qr(rng.normal(size=(p, p)))[0], rng.normal(size=p) * 20
    labels = rng.permutation(4)
    plain = analyze(means, weights)
    moved = analyze(sigma * (means[labels] @ rotation + shift), weights[labels], sigma)
    order = np.argsort(labels[moved.matching])[plain.matching]
    rows = (order[:, None] * p + np.arange(p)).ravel()
    block_rotation, moved_x = np.kron(np.eye(4), rotation), sigma * (x @ rotation + shift)

    def assert_close(actual, expected):
        assert_allclose(actual, expected, 1e-9, 1e-9)

    assert_close(moved.centers[order] / sigma, plain.centers @ rotation + shift)
    assert_close(moved.matrix[np.ix_(rows, rows)], block_rotation.T @ plain.matrix @ block_rotation)
    assert_close(
        moved.covariance[np.ix_(rows, rows)] / sigma**2,
        block_rotation.T @ plain.covariance @ block_rotation,
    )
    assert_close(
        moved.center_influence(moved_x)[:, order] / sigma, plain.center_influence(x) @ rotation
    )
    assert_close(moved.influence(moved_x), plain.influence(x))
    assert_close(
        [moved.error_rate, moved.bayes_error_rate], [plain.error_rate, plain.bayes_error_rate]
    )
    assert plain.error_rate > plain.bayes_error_rate


def test_a_square_has_the_error_of_two_independent_axes():
    """Four cells meet in one point, and each coordinate is a two-group problem."""
    corners = [[x, y] for x in (-1.5, 1.5) for y in (-1.5, 1.5)]
    result, axis = analyze(corners, [0.25] * 4), tm.analyze(tm.Mixture(3, 1))
    assert result.optimal
    assert_allclose(result.centers, np.sign(corners) * axis.centers[1], 1e-13)
    assert result.error_rate == pytest.approx(1 - (1 - axis.error_rate) ** 2, rel=1e-13)


def test_a_mean_on_a_vertex_is_shared_equally():
    means = [[0, 0], [3, 0], [-3, 0], [0, 3], [0, -3]]
    centers = analyze(means, [0.04, 0.24, 0.24, 0.24, 0.24], k=4).centers
    assert_allclose(centers, centers.max() * np.array([[-1, 0], [0, -1], [0, 1], [1, 0]]), 0, 1e-13)


def test_small_error_rates_keep_their_digits():
    result = analyze(np.array(EQUILATERAL[0]) * 20, EQUILATERAL[1])
    assert result.error_rate == pytest.approx(2 * ndtr(-30), rel=1e-10, abs=0)


def test_a_group_that_the_bayes_rule_never_chooses():
    for middle in (math.exp(-1 / 2), 0.1):  # its cell just closes, or is long gone
        weights = np.array([1, middle, 1]) / (2 + middle)
        expected = weights[1] + 2 * weights[0] * ndtr(-1)
        assert analyze([-1, 0, 1], weights).bayes_error_rate == pytest.approx(expected, rel=1e-13)


def test_a_large_offset_costs_nothing():
    far = analyze(np.array(LINE[0]) + 1e12, LINE[1])
    assert far.influence(1e12 + 1.25) == pytest.approx(analyze(*LINE).influence(1.25), rel=1e-12)


def test_a_point_on_a_facet_belongs_to_the_later_cluster():
    for digits in (None, 15):
        moves = analyze([-2, 2], [0.5, 0.5], digits=digits).center_influence([[0], [1e-9]])
        assert_allclose(*moves.astype(float), atol=1e-7)


def test_one_centre_is_the_mean():
    result = analyze(*SCALENE, k=1)
    assert_allclose(result.centers, [[1.3, 1.35]])
    assert_allclose(result.center_influence([2, 2]), [[0.7, 0.65]])


def test_a_million_dimensions():
    losses = [analyze(pad_means(EQUILATERAL[0], p), EQUILATERAL[1]).a_loss for p in (2, 3, 10**6)]
    assert losses[2] == pytest.approx(losses[0] + (10**6 - 2) * (losses[1] - losses[0]), rel=1e-9)


def test_digits_are_ordinary_numbers_and_leave_mpmath_alone():
    before = mpmath.mp.prec
    result = analyze([-3, 0, 3], ["1/3"] * 3, digits=40)
    values = [*result.centers.flat, *result.matrix.flat, result.error_rate, result.influence("1/3")]
    assert all(type(value) is mpmath.mpf for value in values)
    assert result.centers[1, 0] == 0
    assert mpmath.mp.prec == before


def test_digits_of_tiny_entries():
    with mpmath.workdps(40):
        expected = 40 * mpmath.ncdf(-20) - 2 * mpmath.npdf(20)
        center = analyze([0, 40, 120], ["1/3"] * 3, digits=25).centers[0, 0]
        assert abs(center / expected - 1) < 1e-25


def test_digits_see_an_imbalance_beyond_them():
    def analyze_imbalance(excess):
        return analyze([-3, 3], [Fraction(1, 2) + excess, Fraction(1, 2) - excess], digits=12)

    slight, clear = analyze_imbalance(Fraction(1, 10**50)), analyze_imbalance(Fraction(1, 10**20))
    assert not slight.optimal
    assert float(slight.influence(1) * 10**30 / clear.influence(1)) == pytest.approx(1, rel=1e-12)
