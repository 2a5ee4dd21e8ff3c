"""Which optimum is found, and what is refused."""

import json
import pickle
from dataclasses import FrozenInstanceError
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import twomeans as tm

TRIANGLE = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])


def analyze(means, weights=None, sigma=1, **options):
    weights = [Fraction(1, len(means))] * len(means) if weights is None else weights
    return tm.analyze(tm.NormalMixture(means, weights, sigma), **options)


@given(st.integers(0, 10**6), st.integers(1, 2))
def test_distant_groups_merge_as_the_best_of_all_partitions(seed, p):
    rng = np.random.default_rng(seed)
    means, weights = rng.uniform(0, 3000, (7, p)), rng.dirichlet([3] * 7)
    members = np.eye(3)[np.indices([3] * 7).reshape(7, -1).T].mT * weights
    members = members[members.sum(-1).all(-1)]
    centers = members @ means / members.sum(-1, keepdims=True)
    best = centers[((centers**2).sum(-1) * members.sum(-1)).sum(-1).argmax()]
    assert_allclose(analyze(means, weights, k=3).centers, sorted(best.tolist()), atol=1e-6)


def test_the_optimum_need_not_give_each_group_a_centre():
    centers = analyze([-0.5, 0.5, 6], [0.1, 0.1, 0.8]).centers[:, 0]
    assert (centers > 5).sum() == 2


def test_the_most_clusters_on_a_line():
    centers = analyze([0], k=32).centers[:, 0]
    assert_allclose(centers, -centers[::-1], atol=1e-11)
    assert (np.diff(centers, 2)[15:] > 0).all()


@pytest.mark.parametrize(
    ("means", "k", "digits"), [([-3, 3], 3, None), ([-3, 3], 3, 20), (3 * TRIANGLE, 2, None)]
)
def test_tied_optima_have_centres_but_no_influence_function(means, k, digits):
    result = analyze(means, k=k, digits=digits)
    assert not result.unique
    assert result.centers[0, 0] < np.min(means) + 0.1
    assert "tie" in repr(result)
    with pytest.raises(tm.NotUniqueError, match="several sets"):
        result.center_influence(result.centers[0])
    assert "several sets" in result.as_dict()["reasons"]["covariance"]


@pytest.mark.parametrize("heavier", [0, 1])
@pytest.mark.parametrize(("excess", "digits"), [(10**-9, None), (Fraction(1, 10**40), 15)])
def test_a_near_tie_goes_to_the_heavier_group(heavier, excess, digits):
    weights = np.roll([Fraction(1, 2) + excess, Fraction(1, 2) - excess], heavier)
    result = analyze([-3, 3], weights, k=3, digits=digits)
    assert result.unique
    assert (result.centers[1, 0] > 0) == heavier


def test_tied_matchings_leave_the_error_rate_without_influence_function():
    result = analyze([[0, -0.5], [0, 0.5], [6, 0]], [0.1, 0.1, 0.8])
    assert result.center_influence([1, 1]).shape == (3, 2)
    with pytest.raises(tm.NotUniqueError, match="matchings"):
        result.influence([1, 1])


@pytest.mark.parametrize(
    ("means", "k", "radius"),
    [
        ([[0, 0]], 2, (2 / np.pi) ** 0.5),
        ([[0, 0]], 3, (27 / 8 / np.pi) ** 0.5),
        ([[0, 0, 0]], 3, (27 / 8 / np.pi) ** 0.5),
        (20 * TRIANGLE, 4, (2 / np.pi) ** 0.5),
    ],
)
def test_an_optimum_that_can_rotate_has_centres_and_a_singular_matrix(means, k, radius):
    result = analyze(means, k=k)
    distances = np.linalg.norm(result.centers[:, None] - means, axis=-1).min(axis=1)
    assert_allclose(np.sort(distances)[-2:], radius, 1e-9)
    assert not result.unique
    assert abs(np.linalg.eigvalsh(result.matrix)).min() < 1e-9
    with pytest.raises(tm.NotUniqueError, match="not isolated"):
        _ = result.covariance


def test_a_nearly_free_rotation_is_followed_to_its_optimum():
    result = analyze(8 * TRIANGLE, [0.3, 0.3, 0.4], k=4)
    assert_allclose(result.centers[1:3, 0], 4, 1e-9)


def test_centres_that_leave_the_plane_are_refused():
    with pytest.raises(ValueError, match="leave the plane"):
        analyze(np.pad(TRIANGLE, [(0, 0), (0, 1)]), k=6)


def test_a_stable_optimum_in_the_span_can_lose_to_one_outside():
    # No small move beats splitting the heavy group along the line, but a split across it does.
    on_line, planar, spatial = (
        analyze(np.pad([[0], [5]], [(0, 0), (0, count)]), [0.8, 0.2], k=3) for count in range(3)
    )
    assert planar.objective < on_line.objective + 1 - 1e-4
    assert abs(planar.centers[:, 1]).max() > 0.7
    # In space that split can turn about the line.
    assert (planar.unique, spatial.unique) == (True, False)
    assert spatial.objective == pytest.approx(planar.objective + 1, rel=1e-12)


def test_close_groups_keep_three_centres_in_their_plane():
    flat, spatial = (analyze(np.pad(TRIANGLE / 10, [(0, 0), (0, extra)])) for extra in (0, 2))
    assert_allclose(spatial.centers[:, :2], flat.centers, atol=1e-10)
    assert spatial.a_loss > flat.a_loss


def test_other_numbers_of_clusters_have_no_error_rate():
    result = analyze([-3, 0, 4], k=2)
    assert result.center_influence(np.zeros((4, 5, 1))).shape == (4, 5, 2, 1)
    with pytest.raises(ValueError, match="not the number of groups"):
        result.influence(0)
    with pytest.raises(tm.NotOptimalError):
        result.influence2(0)
    assert set(result.as_dict()["reasons"]) == {"matching", "error_rate", "a_loss"}


@pytest.mark.parametrize("digits", [None, 20])
def test_a_rule_that_is_not_optimal_says_so_everywhere(digits):
    result = analyze([-3, 0, 3], digits=digits)
    for ask in (lambda: result.a_loss, lambda: result.influence2(1)):
        with pytest.raises(tm.NotOptimalError, match="not the Bayes rule"):
            ask()
    summary = json.loads(json.dumps(result.as_dict(), allow_nan=False))
    assert {name for name, value in summary.items() if value is None} - {"digits"} == {"a_loss"}
    assert summary["reasons"]["a_loss"] in result._repr_html_()
    assert pickle.loads(pickle.dumps(result)).error_rate == result.error_rate


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([], []), "shape"),
        (([[1], [2, 3]], [0.5, 0.5]), "rectangular"),
        (([1, np.nan], [0.5, 0.5]), "finite"),
        (([True, False], [0.5, 0.5]), "finite number"),
        ((np.ma.array([1, 2], mask=[0, 1]), [0.5, 0.5]), "masked"),
        (([1, 1], [0.5, 0.5]), "must differ"),
        ((range(33), ["1/33"] * 33), "1 to 32"),
        (([1, 2], [1]), "one number for each"),
        (([1, 2], [1, 1]), "add up to 1"),
        (([1, 2], [1.5, -0.5]), "positive"),
        (([1, 2], [1, 1e-40]), "at least"),
        (([1, 2], [0.5, 0.5], 0), "sigma"),
    ],
)
def test_bad_models(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        tm.NormalMixture(*arguments)


@pytest.mark.parametrize(
    ("means", "options", "cause"),
    [
        ([0], {"k": 33}, "1 to 32"),
        ([0], {"k": 1.5}, "must be an integer"),
        (TRIANGLE, {"k": 13}, "1 to 12"),
        (np.eye(13), {"k": 2}, "number of groups"),
        (np.eye(4), {}, "at most a plane"),
        (np.eye(201)[:4], {"k": 2}, "p ≤ 200"),
        (TRIANGLE, {"digits": 61}, "at most 60"),
        ([0, 1e-7], {}, "closer"),
        ([-1e308, 1e308], {}, "farther"),
        ([0, 1], {"sampling": "both"}, "sampling"),
    ],
)
def test_limits(means, options, cause):
    with pytest.raises(ValueError, match=cause):
        analyze(means, **options)


def test_points_and_matrices_past_their_limits():
    result = analyze(np.pad(3 * TRIANGLE, [(0, 0), (0, 9998)]))
    with pytest.raises(ValueError, match="rows"):
        _ = result.matrix
    with pytest.raises(ValueError, match="shape"):
        result.influence([1, 2])
    assert result.as_dict()["covariance"] is None


def test_the_model_is_a_frozen_value():
    means = np.array([[0.0], [2.0]])
    model = tm.NormalMixture(means, [0.5, 0.5])
    means[0] = 1
    others = tm.NormalMixture(["0", "2"], ["1/2"] * 2), pickle.loads(pickle.dumps(model))
    assert all(a == b and hash(a) == hash(b) for a, b in combinations([model, *others], 2))
    with pytest.raises(FrozenInstanceError):
        model.sigma = 2
    with pytest.raises(ValueError, match="read-only"):
        others[1].means[0] = 1


def test_the_derivation_reads_as_latex():
    text = tm.derivation("clusters").latex()
    assert "A-Loss" in text
    assert "Dummy" not in text


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.floats(0.3, 10))
def test_rounding_of_the_means_hides_neither_optimality_nor_a_tie(seed, side):
    rng = np.random.default_rng(seed)
    plane = np.linalg.qr(rng.normal(size=(4, 2)))[0].T
    means = side * TRIANGLE @ plane + rng.normal(size=4) * 10 ** rng.uniform(0, 3)
    assert analyze(means).optimal
    assert not analyze(means, k=2).unique
