import csv
import inspect
import json
import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

import twomeans as tm

FAMILIES = st.sampled_from(["normal", "student(6)", "power-exponential(0.7)"])
PENALTIES = st.sampled_from(["means", "medoids", "power(1.5)", "huber(1)", "log-cosh"])
TRIMS = st.sampled_from([0, 0.1])
DELTAS = st.floats(2.5, 7)
POINTS = np.array([[1.25, -0.75, 0.5], [-2.5, 0.25, 0.1], [9, 4, -3]])


def test_reference_values(shared):
    with (shared / "reference" / "population.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert rows
    for row in rows:
        model = tm.Mixture(row["delta"], row["p"], row["pi1"], family=row["family"])
        result = tm.analyze(model, row["penalty"])
        x = [1.25, -0.75, 0][: model.p]
        actual = dict(zip(("t1", "t2"), result.centers[:, 0], strict=True))
        actual["influence"] = result.influence(x)
        if row["a_loss"]:
            actual |= {"influence2": result.influence2(x), "a_loss": result.a_loss}
        assert actual == pytest.approx({name: float(row[name]) for name in actual}, rel=5e-8)


def test_check_values():
    assert tm.analyze(tm.Mixture(3)).matrix[0, 0] == pytest.approx(-0.7981321156, abs=1e-10)
    assert tm.analyze(tm.Mixture(3, 1, 0.4)).cutoff == pytest.approx(0.052848704, abs=1e-9)
    trimmed = tm.analyze(tm.Mixture(4, 1, 0.4), trim=0.1)
    assert trimmed.influence(1.25) == pytest.approx(-0.0141032, abs=1e-7)


def test_an_asymmetric_optimum_is_found_and_has_no_influence_function():
    result = tm.analyze(tm.Mixture(2, 1, family="contaminated-normal(0.1, 10)"))
    assert result.centers[:, 0] == pytest.approx([-0.3477223115, 12.09367903], rel=1e-9)
    assert result.error_rate == pytest.approx(0.49664595, abs=1e-8)
    assert result.bayes_error_rate == pytest.approx(0.18880694, abs=1e-8)
    assert not result.unique
    with pytest.raises(tm.NotUniqueError, match="mirror image"):
        result.influence(1)
    with pytest.raises(tm.NotOptimalError, match="asymmetric"):
        _ = result.a_loss
    assert tm.analyze(tm.Mixture(3, 1, family="contaminated-normal(0.1, 10)")).unique


@pytest.mark.parametrize(
    ("model", "options", "is_unique"),
    [
        ((0.8, 3, 0.4, 1, "power-exponential(4)"), {"trim": 0.6}, False),
        ((1.2, 2, 0.4, 1, "power-exponential(4)"), {"trim": 0.6}, True),
    ],
)
def test_an_optimum_off_the_axis_is_given_but_has_no_loss(model, options, is_unique):
    """In a plane, a pair across the axis is unique if it is its own mirror image."""
    result = tm.analyze(tm.Mixture(*model), **options)
    assert abs(result.centers[:, 1]).min() > 0.1
    assert result.unique == is_unique == hasattr(result, "covariance")
    assert not hasattr(result, "a_loss") and not hasattr(result, "cutoff")
    assert "centre 1" in repr(result)


@given(st.floats(0.5, 9), st.sampled_from([0.5, 0.3, 0.04]), st.sampled_from([1, 2]), TRIMS)
def test_no_pair_on_a_grid_beats_the_optimum(delta, pi1, power, trim):
    model = tm.Mixture(delta, 1, pi1, family="contaminated-normal(0.15, 6)")
    centers = tm.analyze(model, f"power({power})", trim).centers[:, 0]
    x = np.linspace(-45, 45, 4501)
    weights = sum(
        weight * part * stats.norm.pdf(x, side * delta / 2, scale)
        for weight, side in ((pi1, -1), (1 - pi1, 1))
        for part, scale in ((0.85, 1), (0.15, 6))
    )
    weights /= weights.sum()

    def compute_objective(pair):
        distances = np.minimum(abs(x - pair[0]), abs(x - pair[1]))
        order = np.argsort(distances)
        kept = np.diff(np.minimum(np.cumsum(weights[order]), 1 - trim), prepend=0)
        return kept @ distances[order] ** power

    grid_minimum = optimize.brute(compute_objective, [(-14, 6), (-6, 14)], Ns=12, full_output=True)[
        1
    ]
    assert compute_objective(centers) <= grid_minimum * (1 + 2e-4)


@given(DELTAS, FAMILIES, PENALTIES, TRIMS, st.floats(0.2, 0.45))
def test_swapping_the_weights_mirrors_everything(delta, family, penalty, trim, pi1):
    one, other = (
        tm.analyze(tm.Mixture(delta, 3, weight, family=family), penalty, trim)
        for weight in (pi1, 1 - pi1)
    )
    np.testing.assert_allclose(one.centers, -other.centers[::-1], 1e-10)
    np.testing.assert_allclose(one.influence(POINTS), other.influence(-POINTS), 1e-8, 1e-13)
    assert one.error_rate == pytest.approx(other.error_rate, rel=1e-10)


@given(DELTAS, FAMILIES, TRIMS, st.floats(-25, 25), st.sampled_from(["huber", "power"]))
def test_scale_equivariance(delta, family, trim, decades, kind):
    sigma = 10**decades
    penalties = ("huber(1)", f"huber({sigma!r})") if kind == "huber" else ("power(2)",) * 2
    unit = tm.analyze(tm.Mixture(delta, 3, 0.4, 1, family), penalties[0], trim)
    scaled = tm.analyze(tm.Mixture(delta * sigma, 3, 0.4, sigma, family), penalties[1], trim)
    powers = {"centers": 1, "radius": 1, "covariance": 2, "matrix": 0, "gross_error_sensitivity": 0}
    for name, power in powers.items():
        np.testing.assert_allclose(getattr(scaled, name), getattr(unit, name) * sigma**power, 1e-9)
    for name, power in {"center_influence": 1, "intercept_influence": 2, "influence": 0}.items():
        expected = getattr(unit, name)(POINTS) * sigma**power
        np.testing.assert_allclose(getattr(scaled, name)(POINTS * sigma), expected, 1e-8)


@given(DELTAS, PENALTIES, TRIMS, st.floats(0, 6.28))
def test_rotation_about_the_axis(delta, penalty, trim, angle):
    result = tm.analyze(tm.Mixture(delta, 3), penalty, trim)
    cos, sin = np.cos(angle), np.sin(angle)
    rotation = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
    expected = result.center_influence(POINTS) @ rotation
    np.testing.assert_allclose(result.center_influence(POINTS @ rotation), expected, atol=1e-12)
    assert result.influence2(POINTS @ rotation) == pytest.approx(result.influence2(POINTS))
    assert (result.influence2(POINTS) >= 0).all()


@given(DELTAS, PENALTIES, TRIMS, st.sampled_from([0.5, 0.35]))
def test_the_influence_functions_have_the_right_moments(delta, penalty, trim, pi1):
    result = tm.analyze(tm.Mixture(delta, 2, pi1), penalty, trim)
    noise = stats.norm.ppf(stats.qmc.Sobol(2, seed=0).random(2**16))
    x = np.stack([noise - [delta / 2, 0], noise + np.array([delta / 2, 0])])

    def compute_mean(values):
        return np.tensordot([pi1, 1 - pi1], values.mean(axis=1), 1)

    influences = result.center_influence(x).reshape(2, -1, 4)
    np.testing.assert_allclose(compute_mean(influences), 0, atol=5e-3)
    products = influences[..., None] * influences[..., None, :]
    np.testing.assert_allclose(compute_mean(products), result.covariance, 5e-3, 0.02)
    if pi1 == 0.5:
        assert compute_mean(result.influence2(x)) / 2 == pytest.approx(result.a_loss, rel=5e-3)
    else:
        assert abs(compute_mean(result.influence(x))) < 3e-3 * compute_mean(
            abs(result.influence(x))
        )


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize(
    ("penalty", "trim"), [("medoids", 0), ("log(1 + x^2)", 0), ("means", 0.1), ("medoids", 0.4)]
)
def test_the_sensitivity_is_the_supremum_of_the_influence(penalty, trim, p):
    result = tm.analyze(tm.Mixture(6, p, 0.4, sigma=2), penalty, trim)
    radii = np.linspace(1e-9, min(result.radius * (1 - 1e-9), 30), 1500)
    angles = np.linspace(0, np.pi, 361 if p > 1 else 2)
    around = (radii[:, None, None] * np.stack([np.cos(angles), np.sin(angles)], -1))[..., :p]
    x = np.concatenate([*(center + around for center in result.centers), around + 99])
    largest = np.sqrt((result.center_influence(x) ** 2).sum(axis=(-2, -1))).max() / 2
    assert result.bounded_influence
    assert largest <= result.gross_error_sensitivity * (1 + 1e-12) < largest * 1.002


@pytest.mark.parametrize(
    ("penalty", "trim"), [("means", 0), ("power(0.8)", 0), ("power(0.8)", 0.1)]
)
def test_unbounded_influence(penalty, trim):
    result = tm.analyze(tm.Mixture(3), penalty, trim)
    assert not result.bounded_influence
    assert result.gross_error_sensitivity == np.inf


@pytest.mark.parametrize("p", [1, 2, 3])
def test_bayes_rate_under_heavy_tails_is_the_integral_of_the_smaller_density(p):
    group = stats.multivariate_t(np.zeros(p), df=3)
    steps = np.linspace(-9, 9, 3001)
    u, y = np.sinh(steps)[:, None], np.sinh(steps[1500::5]) if p > 1 else np.zeros(1)

    def compute_density(center):
        return group.pdf(np.zeros(p)) * (1 + ((u - center) ** 2 + y**2) / 3) ** (-(3 + p) / 2)

    smaller = np.minimum(0.2 * compute_density(-1.5), 0.8 * compute_density(1.5))
    if p > 1:
        area = 2 * np.pi * y if p == 3 else 2
        smaller = integrate.simpson(smaller * area * np.hypot(1, y), x=steps[1500::5])
    expected = integrate.simpson(smaller.ravel() * np.cosh(steps), x=steps)
    result = tm.analyze(tm.Mixture(3, p, 0.2, family="student(3)"), "medoids")
    assert result.bayes_error_rate == pytest.approx(expected, rel=2e-5)
    tails = stats.t(3).sf([1.5 + result.cutoff, 1.5 - result.cutoff])
    assert result.error_rate == pytest.approx(tails @ [0.2, 0.8], rel=1e-12)


def test_the_variance_near_the_moment_limit():
    """Nearly all of it lies beyond the range of float64."""
    result = tm.analyze(tm.Mixture(1e9, 1, family="student(2.001)"))
    assert result.covariance[0, 0] == pytest.approx(2 * 2.001 / 0.001, rel=1e-2)
    distant = tm.analyze(tm.Mixture(1e30, 1, family="student(2.5)"))
    assert distant.covariance[0, 0] == pytest.approx(2 * 2.5 / 0.5, rel=1e-10)


@pytest.mark.parametrize(
    "corner",
    [
        {"delta": 1e-8},
        {"delta": 1e-3, "pi1": 0.3},
        {"delta": 60, "pi1": 0.3},
        {"delta": 1e12},
        {"delta": 3e200, "sigma": 1e200},
        {"delta": 3, "pi1": 1e-12},
        {"delta": 20, "pi1": 1e-3},
        {"delta": 0.05, "p": 1000},
    ],
)
def test_corners_agree_between_quadrature_and_closed_forms(corner):
    closed = tm.analyze(tm.Mixture(**corner))
    general = tm.analyze(tm.Mixture(**corner, family="contaminated-normal(0.5, 1)"))
    for name in ("centers", "error_rate", "bayes_error_rate"):
        np.testing.assert_allclose(getattr(general, name), getattr(closed, name), 1e-10)
    x = np.full(closed.model.p, 0.7) * corner.get("sigma", 1)
    np.testing.assert_allclose(
        general.center_influence(x), closed.center_influence(x), 1e-10, 1e-12
    )


def test_a_tiny_cutoff_has_its_own_digits():
    """For distant groups, each centre is moved only by the two tails beyond the cut-off."""
    result = tm.analyze(tm.Mixture(40, 1, "0.25"), digits=30)
    with mpmath.workdps(50):
        left = -mpmath.npdf(20) + 3 * (40 * mpmath.ncdf(-20) - mpmath.npdf(20))
        right = mpmath.npdf(20) + (mpmath.npdf(20) - 40 * mpmath.ncdf(-20)) / 3
        assert abs(result.cutoff / ((left + right) / 2) - 1) < 1e-30


def test_shapes_and_large_p():
    result = tm.analyze(tm.Mixture(3, 3))
    x = np.ones((4, 5, 3))
    assert result.center_influence(x).shape == (4, 5, 2, 3)
    assert result.direction_influence(x).shape == (4, 5, 3)
    assert result.influence(x).shape == result.intercept_influence(x).shape == (4, 5)
    assert result.influence2(np.empty((0, 3))).shape == (0,)
    wide = tm.analyze(tm.Mixture(3, 10**6))
    assert wide.a_loss == pytest.approx(tm.a_loss(3, 10**6), rel=1e-13, abs=0)
    with pytest.raises(ValueError, match="the limit is 8,000"):
        _ = wide.matrix


def test_a_distant_point_has_the_limit_of_a_bounded_influence():
    result = tm.analyze(tm.Mixture(3, 2, 0.4), "medoids")
    assert result.influence([3e200, 4e200]) == pytest.approx(result.influence([3e15, 4e15]))
    assert (result.center_influence(result.centers) == 0).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tm.Mixture(-1), "delta must be positive"),
        (lambda: tm.Mixture(3, pi1=1), "pi1 must lie strictly between"),
        (lambda: tm.Mixture(3, p=1.5), "p must be an integer"),
        (lambda: tm.Mixture(3, family="r*exp(-r)"), "must not increase"),
        (lambda: tm.Mixture(3, family="exp(-r)/sqrt(r)"), "finite at r = 0"),
        (lambda: tm.analyze(3), "model must be a Mixture"),
        (lambda: tm.analyze(tm.Mixture(3), k=3), "k must be 2"),
        (lambda: tm.analyze(tm.Mixture(3), trim=0.95), "trim must be 0 or lie between"),
        (lambda: tm.analyze(tm.Mixture(3)).influence([1, 2, 3]), r"shape \(\.\.\., 2\)"),
        (lambda: tm.analyze(tm.Mixture(3)).influence([1, np.nan]), "x must be finite"),
        (lambda: tm.analyze(tm.Mixture(3, pi1=0.4)).influence2([1, 2]), "pi1 is not 1/2"),
        (lambda: tm.analyze(tm.Mixture(3, 100), "1 - exp(-x^2)"), "too flat"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_result_can_be_pickled():
    result = tm.analyze(tm.Mixture(3, 1, "0.4"), "x + x^2", "0.1", "fixed", digits=17)
    assert (pickle.loads(pickle.dumps(result)).covariance == result.covariance).all()


def test_displays_give_the_reason_for_what_is_missing():
    result = tm.analyze(tm.Mixture(3, pi1=0.4), "x if x < 1 else x^2")
    assert "pi1 is not 1/2" in repr(result)
    assert "pi1 is not 1/2" in json.dumps(result.as_dict(), allow_nan=False)
    assert "x &lt; 1" in result._repr_html_()


def test_format1_pickles_load_and_give_the_stored_results(root):
    objects, results = pickle.loads((root / "tests/fixtures/format1/theory.pickle").read_bytes())
    assert objects["mixture"] == tm.Mixture("5/2", 3, 0.4, 2, "student(5)")
    means = [["0", "0"], ["3", "1/2"], ["1", "3"]]
    assert objects["normal_mixture"] == tm.NormalMixture(means, ["0.3", "0.3", "0.4"], "0.9")
    assert (objects["analysis_digits"].digits, objects["cluster_analysis"].k) == (25, 3)
    assert len(results) == 4
    for key, stored in results.items():
        result = objects[key]
        assert type(result) is type(tm.analyze(tm.Mixture(3)))
        influence = result.center_influence(result.centers[0] + 0.5)
        np.testing.assert_allclose(influence.astype(float), stored.pop("influence"), 1e-11, 1e-14)
        for name, expected in stored.items():
            np.testing.assert_allclose(np.array(getattr(result, name), float), expected, 1e-11)


@pytest.mark.parametrize(
    ("model", "options", "missing"),
    [
        (tm.Mixture(3, pi1=0.4), {}, "a_loss"),
        (tm.Mixture(3, family="student(3)"), {"penalty": "power(2.6)"}, "covariance"),
        (tm.Mixture(3), {"method": "fisher"}, "centers"),
        (tm.NormalMixture([-3, 3], [0.5, 0.5]), {"k": 3}, "error_rate"),
    ],
)
def test_introspection_does_not_raise(model, options, missing):
    result = tm.analyze(model, **options)
    assert not hasattr(result, missing)
    assert dict(inspect.getmembers(result))["unique"] == result.unique


@pytest.mark.parametrize(
    ("penalty", "function", "trim"),
    [("3*x^2 + 1", lambda d: 3 * d**2 + 1, 0), ("log-cosh", lambda d: np.log(np.cosh(d)), 0.2)],
)
def test_objective_is_the_mean_penalty_of_the_kept_points(penalty, function, trim):
    result = tm.analyze(tm.Mixture(5, 1, 0.3, sigma=2), penalty, trim)
    (left, right), radius = result.centers[:, 0], min(result.radius, 40)

    def compute_integrand(x, center):
        density = 0.3 * stats.norm.pdf(x, -2.5, 2) + 0.7 * stats.norm.pdf(x, 2.5, 2)
        return function(abs(x - center)) * density

    cells = [
        (left - radius, min(left + radius, result.cutoff), (left,)),
        (max(right - radius, result.cutoff), right + radius, (right,)),
    ]
    expected = sum(integrate.quad(compute_integrand, *cell)[0] for cell in cells) / (1 - trim)
    assert result.objective == pytest.approx(expected, rel=1e-9)


def test_nearest_centroid_has_the_influence_of_two_means_of_labelled_rows():
    result = tm.analyze(tm.Mixture(6, 3, 0.25, sigma=2), method="nearest-centroid")
    x = np.array([1.0, -2.0, 0.5])
    np.testing.assert_allclose(result.direction_influence(x, -1), (x - [-3, 0, 0]) / 0.25)
    np.testing.assert_allclose(result.direction_influence(x, 1), -(x - [3, 0, 0]) / 0.75)
    np.testing.assert_allclose(result.covariance, np.diag(4 / np.array([1, 3, 1, 1, 3, 3]) * 4))
    assert not result.optimal
    with pytest.raises(ValueError, match="label must be -1"):
        result.influence(x)


def test_points_evaluated_in_threads_equal_single_points():
    result = tm.analyze(tm.Mixture(3), "huber(1)", 0.1)
    points = np.random.default_rng(0).normal(0, 2, (600_000, 2))
    expected = result.influence2(points[::9973])
    np.testing.assert_allclose(result.influence2(points)[::9973], expected, rtol=1e-14)
