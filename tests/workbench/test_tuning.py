import pytest

import twomeans as tm


@pytest.mark.parametrize(
    ("name", "expected"), [("huber", 1.635), ("cauchy", 2.539), ("Tukey", 5.170)]
)
def test_constant_keeps_95_percent(name, expected):
    constant = tm.tune_penalty(name, tm.Mixture(3))
    assert constant == pytest.approx(expected, abs=5e-4)
    assert tm.a_loss(3) / tm.a_loss(3, penalty=f"{name}({constant})") == pytest.approx(0.95, 1e-9)


@pytest.mark.parametrize(("name", "expected"), [("huber", 1.345), ("tukey", 4.685)])
def test_distant_groups_give_the_textbook_constant_in_the_units_of_the_data(name, expected):
    constant = tm.tune_penalty(name, tm.Mixture(400, p=1, sigma=10))
    assert constant == pytest.approx(10 * expected, abs=5e-3)


@pytest.mark.parametrize(
    ("penalty", "template", "family", "efficiency"),
    [
        ("hampel(1, 2, 4)", "hampel({c}, {c2}, {c4})", "normal", 0.9),
        ("power", "power({c})", "normal", 0.9),
        ("tukey", "tukey({c})", "student(4)", 1.2),
    ],
)
def test_tuned_penalty_has_the_efficiency(penalty, template, family, efficiency):
    options = {"p": 1, "family": family}
    c = tm.tune_penalty(penalty, tm.Mixture(3, **options), efficiency, sampling="fixed")
    baseline, tuned = (
        tm.a_loss(3, penalty=spec, sampling="fixed", **options)
        for spec in ("means", template.format(c=c, c2=2 * c, c4=4 * c))
    )
    assert baseline / tuned == pytest.approx(efficiency, 1e-8)


@pytest.mark.parametrize(
    ("penalty", "model", "efficiency", "message"),
    [
        ("huber", {}, 0.3, "keeps at least 0.6"),
        ("huber", {}, 1, "its greatest is 1"),
        ("medoids", {}, 0.9, "efficiency at every scale"),
        ("huber", {"pi1": 0.4}, 0.9, "pi1 is not 1/2"),
        ("huber", {"family": "student(2)"}, 0.9, "plain 2-means has no efficiency"),
        ("huber", {"sigma": 0.01}, 0.9, "delta is so large"),
        ("huber", {}, 0, "efficiency must be positive"),
        ("hampel", {}, 0.9, r"must be written hampel\(a, b, c\)"),
    ],
)
def test_error_says_why_there_is_no_constant(penalty, model, efficiency, message):
    with pytest.raises(ValueError, match=message):
        tm.tune_penalty(penalty, tm.Mixture(3, p=1, **model), efficiency)
