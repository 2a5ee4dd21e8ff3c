"""Degenerate and extreme inputs: each gives the exact result, or an error that names the cause."""

from fractions import Fraction

import numpy as np
import pytest

import twomeans as tm
from twomeans_numeric.fitting.criterion import parse_trim

METHODS = [("means", 0), ("means", 0.1), ("medoids", 0), ("medoids", 0.1), ("huber(1)", 0.1)]


def fit_rows(rows, penalty="means", trim=0, weights=None):
    rows = np.asarray(rows)
    return tm.TwoMeans(penalty, trim).fit(rows.reshape(len(rows), -1), sample_weight=weights)


def sample_mixture(n, p):
    rng = np.random.default_rng(n)
    return rng.normal(size=(n, p)) + np.outer(np.arange(n) % 2, 4 * np.eye(p)[0])


@pytest.mark.parametrize(
    ("rows", "trim", "centers", "objective", "labels"),
    [
        (1e10 + np.array([0, 1, 10, 11]), 0, [1e10 + 0.5, 1e10 + 10.5], 1, [0, 0, 1, 1]),
        ([7, 7, 7, 7, 9], 0, [7, 9], 0, [0, 0, 0, 0, 1]),
        ([0, 1, 1, 2], 0, [0, 4 / 3], 2 / 3, [0, 1, 1, 1]),
        ([(0, 3), (1, 3), (10, 3), (11, 3)], 0, [0.5, 3, 10.5, 3], 1, [0, 0, 1, 1]),
        ([(3, 11), (3, 10), (3, 1), (3, 0)], 0, [3, 0.5, 3, 10.5], 1, [1, 1, 0, 0]),
        ([0, 1, 2, 10, 11, 12, 100], 0.1, [1, 11], 4, [0, 0, 0, 1, 1, 1, -1]),
        ([(1, 0), (0, 1)], 0, [0, 1, 1, 0], 0, [1, 0]),
    ],
)
def test_means_match_exact_values(rows, trim, centers, objective, labels):
    result = fit_rows(rows, trim=trim)
    assert result.cluster_centers_.ravel() == pytest.approx(centers, rel=1e-15, abs=0)
    assert result.objective_ == pytest.approx(objective, rel=1e-14)
    assert result.labels_.tolist() == labels


def test_constant_column_has_zero_standard_error():
    errors = fit_rows([(0, 3), (1, 3), (10, 3), (11, 3)]).standard_errors_
    assert errors == pytest.approx(np.array([[0.5, 0], [0.5, 0]]))


def test_spatial_median_escapes_data_point_at_mean():
    rows = np.array([(0, 0), (3, 0), (-1, 0), (-1, 1), (-1, -1)])
    result = fit_rows([*rows, *(rows + np.array([100, 0]))], "medoids")
    first = -1 + 1 / np.sqrt(3)
    assert result.cluster_centers_.ravel() == pytest.approx([first, 0, first + 100, 0], abs=1e-10)


def test_spatial_median_is_data_point_or_interval_midpoint():
    obtuse, collinear = [(0, 0), (5, 1), (-5, 1)], [(100, 100), (101, 101), (103, 103), (109, 109)]
    result = fit_rows(obtuse + collinear, "medoids")
    assert result.cluster_centers_.ravel() == pytest.approx([0, 0, 102, 102], abs=1e-12)


@pytest.mark.parametrize(
    ("trim", "row_count", "expected"),
    [
        (0.3, 90, 27),
        (np.linspace(0, 0.2, 5)[3], 100, 15),
        (np.array(3 * 0.05), 100, 15),
        (np.float32(0.1) + np.float32(0.05), 100, 15),
        (1 - 0.95, 100, 5),
        (1 / 11, 11, 1),
        (0.1500001, 100, 16),
        (1e-20, 100, 1),
    ],
)
def test_trim_ignores_float_rounding_error(trim, row_count, expected):
    labels = fit_rows(sample_mixture(row_count, 2), trim=trim).labels_
    assert np.count_nonzero(labels < 0) == expected


def test_every_grid_of_trims_gives_exact_fractions():
    for count in range(2, 60):
        for grid in (np.linspace(0, 1, count + 1)[:-1], 1 - np.linspace(1, 0, count + 1)[:-1]):
            actual = [parse_trim("trim", trim) for trim in grid]
            assert actual == [Fraction(index, count) for index in range(count)]


@pytest.mark.parametrize(("penalty", "trim"), METHODS)
@pytest.mark.parametrize("shape", [(20, 1), (20, 3), (5000, 3)])
def test_single_row_is_separated_from_duplicates(penalty, trim, shape):
    rows = np.zeros(shape)
    rows[7] = 1
    result = fit_rows(rows, penalty, trim)
    assert result.cluster_centers_.tolist() == [rows[0].tolist(), rows[7].tolist()]
    assert (result.objective_, np.flatnonzero(result.labels_ == 1).tolist()) == (0, [7])


@pytest.mark.parametrize("penalty", ["means", "medoids"])
@pytest.mark.parametrize("shape", [(60, 1), (60, 2), (6000, 2)])
def test_outlier_forms_singleton_cluster_unless_trimmed(penalty, shape):
    rows = sample_mixture(*shape)
    contaminated = np.vstack([rows, np.full(shape[1], 1e30)])
    assert np.flatnonzero(fit_rows(contaminated, penalty).labels_).tolist() == [len(rows)]
    clean = fit_rows(rows, penalty).cluster_centers_
    assert fit_rows(contaminated, penalty, 1e-6).cluster_centers_ == pytest.approx(clean, abs=1e-8)


@pytest.mark.parametrize(("penalty", "trim"), [*METHODS[:4], ("power(3)", 0)])
@pytest.mark.parametrize("shape", [(60, 1), (60, 2), (6000, 2)])
def test_fit_is_equivariant_at_extreme_scales_and_offsets(penalty, trim, shape):
    rows = sample_mixture(*shape)
    reference = fit_rows(rows, penalty, trim)
    for scale, offset in [(1e-80, 0), (1e80, 0), (1, 1e10)]:
        result = fit_rows(rows * scale + offset, penalty, trim)
        centers = (result.cluster_centers_ - offset) / scale
        assert centers == pytest.approx(reference.cluster_centers_, abs=1e-8 + 1e-15 * offset)
        assert result.standard_errors_ / scale == pytest.approx(
            reference.standard_errors_, rel=1e-3
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([5, 5, 5, 5],), "fewer than two distinct points"),
        (([(1, 2)],), "fewer than two distinct points"),
        (([0, 0, 1], "means", 0, [1, 1, 0]), "fewer than two distinct points"),
        (([0, 1, np.nan],), "NaN"),
        (([0, 1, np.inf],), "infinity"),
        (([0, 1, 1e200],), "rescale"),
        (([0, 1e-200, 3e-200],), "rescale"),
        (([0, 1, 1000], "exp(x)"), "rescale"),
        (([0, 1, 3], "x**3 - 10**12"), "subtract its value at 0"),
        (([0, 1, 3], "mediods"), "built-ins are"),
        (([0, 1, 3], "means", 1), "trim must be at least 0 and below 1"),
        (([0, 1, 3], "means", 0.5), "keeps 1 of 3 rows"),
        (([0, 1, 3], "means", 0, [1, -1, 1]), "sample_weight must not be negative"),
        (([0, 1, 3], "means", 0, [1, 1]), "sample_weight must have shape"),
    ],
)
def test_invalid_input_error_names_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit_rows(*arguments)
