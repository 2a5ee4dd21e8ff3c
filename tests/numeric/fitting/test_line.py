"""One column: the exact optimum, against all pairs of windows in rational precision."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import twomeans as tm

PENALTIES = st.sampled_from(["means", "medoids"])
TRIMS = st.sampled_from([0, 0.1, 0.25, 0.4])
VALUES = st.one_of(
    st.lists(numbers, min_size=4, max_size=11)
    for numbers in (
        st.integers(0, 5),
        st.integers(-(10**6), 10**6).map(lambda k: k / 1024),
        st.tuples(st.integers(0, 20), st.integers(0, 1)).map(lambda k: k[0] + 10**10 * k[1]),
    )
).filter(lambda values: len(set(values)) > 1)


def fit_values(values, penalty="means", trim=0, weights=None):
    return tm.TwoMeans(penalty, trim).fit(np.reshape(values, (-1, 1)), sample_weight=weights)


def evaluate_window(values, penalty):
    if penalty == "means":
        center = sum(values) / len(values)
        return sum((x - center) ** 2 for x in values), center
    center = (values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2
    return sum(abs(x - center) for x in values), center


def solve_by_enumeration(values, penalty, kept_count):
    """The least (objective, first centre, second centre), which is also the rule for ties."""
    values, n, candidates = sorted(map(Fraction, values)), len(values), []
    for size in range(1, kept_count):
        for left in range(n - kept_count + 1):
            cost, first = evaluate_window(values[left : left + size], penalty)
            for right in range(left + size, n - kept_count + size + 1):
                right_cost, second = evaluate_window(
                    values[right : right + kept_count - size], penalty
                )
                if first < second:
                    candidates.append((cost + right_cost, first, second))
    return [float(number) for number in min(candidates)]


@settings(max_examples=300)
@given(VALUES, PENALTIES, TRIMS)
def test_fit_matches_window_enumeration(values, penalty, trim):
    kept_count = math.floor(len(values) * (1 - Fraction(str(trim))))
    objective, *centers = solve_by_enumeration(values, penalty, kept_count)
    result = fit_values(values, penalty, trim)
    assert result.cluster_centers_.ravel() == pytest.approx(centers, rel=1e-14, abs=1e-12)
    assert result.objective_ == pytest.approx(objective, rel=1e-9)
    assert np.count_nonzero(result.labels_ >= 0) == kept_count


@pytest.mark.parametrize("penalty", ["means", "medoids"])
@pytest.mark.parametrize(
    ("distribution", "sign", "trim"),
    [
        *(("standard_cauchy", 1, trim) for trim in (0, 0.05, 0.3)),
        ("exponential", 1, 0.1),
        ("lognormal", -1, 0.25),
    ],
)
def test_pruned_search_matches_enumeration_on_long_tails(penalty, distribution, sign, trim):
    values = sign * np.round(getattr(np.random.default_rng(3), distribution)(size=40) * 256) / 256
    objective, *centers = solve_by_enumeration(values, penalty, round(40 * (1 - trim)))
    result = fit_values(values, penalty, trim)
    assert [result.objective_, *result.cluster_centers_.flat] == pytest.approx(
        [objective, *centers]
    )


@settings(max_examples=60)
@given(VALUES, PENALTIES, TRIMS, st.randoms(use_true_random=False))
def test_exact_fit_is_independent_of_row_order(values, penalty, trim, random):
    shuffled = random.sample(values, len(values))
    first, second = fit_values(values, penalty, trim), fit_values(shuffled, penalty, trim)
    assert first.cluster_centers_.tolist() == second.cluster_centers_.tolist()
    assert sorted(zip(values, first.labels_, strict=True)) == sorted(
        zip(shuffled, second.labels_, strict=True)
    )


@pytest.mark.parametrize("penalty", ["huber(1)", "power(3)"])
@pytest.mark.parametrize("n", [100, 3000])
def test_searched_fit_is_independent_of_row_order(penalty, n):
    values = np.random.default_rng(0).normal(size=n)
    first, second = fit_values(values, penalty, 0.1), fit_values(values[::-1], penalty, 0.1)
    assert first.cluster_centers_.tolist() == second.cluster_centers_.tolist()


@settings(max_examples=60)
@given(VALUES, PENALTIES, TRIMS, st.data())
def test_weights_are_frequencies(values, penalty, trim, data):
    counts = data.draw(st.lists(st.integers(0, 4), min_size=len(values), max_size=len(values)))
    repeated = np.repeat(values, counts)
    assume(len(repeated) > 3 and len(set(repeated)) > 1)
    weighted, unweighted = (
        fit_values(values, penalty, trim, counts),
        fit_values(repeated, penalty, trim),
    )
    assert weighted.cluster_centers_ == pytest.approx(unweighted.cluster_centers_, rel=1e-14)
    assert weighted.objective_ == pytest.approx(unweighted.objective_)


@settings(max_examples=60)
@given(st.integers(0, 10**6), PENALTIES)
def test_fractional_weights_are_trimmed_proportionally(seed, penalty):
    rng = np.random.default_rng(seed)
    values, counts = rng.normal(size=30), rng.multinomial(170, np.ones(30) / 30) + 1
    fractional, integral = (
        fit_values(values, penalty, 0.1, counts / 200),
        fit_values(values, penalty, 0.1, counts),
    )
    assert 200 * fractional.objective_ == pytest.approx(integral.objective_, rel=1e-10)
