from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

import twomeans as tm


def test_rows_are_the_analyses_of_the_product_in_order():
    steps = []
    frame = tm.sweep(
        ["a_loss", "error_rate", "unique"],
        delta=["2.5", Fraction(3)],
        p=np.array([1, 3]),
        penalty=["medoids", sp.Symbol("x") ** 2],
        sigma=2,
        progress=lambda *step: steps.append(step),
    )
    assert frame["delta"].tolist() == [2.5] * 4 + [3] * 4 and steps[-1] == (8, 8)
    assert [*frame.select_dtypes(exclude="number")] == ["penalty", "reason"]
    for row in frame.itertuples():
        result = tm.analyze(tm.Mixture(row.delta, row.p, sigma=2), row.penalty)
        assert (row.a_loss, row.error_rate) == (result.a_loss, result.error_rate)
        assert (row.unique, row.reason) == (1, "")


def test_missing_result_is_nan_with_a_reason():
    frame = tm.sweep(delta=3, p=1, family=["normal", "student(2)"], pi1=[0.5, 0.4])
    assert frame["a_loss"].notna().tolist() == [True, False, False, False]
    assert frame["error_rate"].notna().tolist() == [True, True, False, False]
    assert "pi1 is not 1/2" in frame["reason"][1] and "finite moment" in frame["reason"][2]


def test_models_arrays_and_digits():
    model = tm.NormalMixture([-3, 0, 4], [0.3, 0.3, 0.4])
    frame = tm.sweep("centers", model=model, k=[2, None])
    assert frame.loc[1, "centers_2_0"] == tm.analyze(model).centers[2, 0]
    assert np.isnan(frame.loc[0, "centers_2_0"])
    (loss,) = tm.sweep("a_loss", delta="0.1", digits=30)["a_loss"]
    assert loss == tm.analyze(tm.Mixture("0.1"), digits=30).a_loss


def test_progress_bar_goes_to_standard_error(capsys):
    tm.sweep(delta=[2, 3], progress=True)
    captured = capsys.readouterr()
    assert "100%" in captured.err and not captured.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"delta": [3, -1]}, "delta must be positive"),
        ({"delta": []}, "delta must not be empty"),
        ({"delta": 3, "penalty": ["means", "hubber(1)"]}, "The built-ins are"),
        ({"delta": 3, "detla": 3}, "each keyword of sweep must be one of"),
        ({"delta": 3, "quantities": "loss"}, "each of quantities must be one of"),
        ({"delta": range(1, 10**12)}, "limit of 1,000,000 rows"),
        ({"delta": 3, "n_jobs": 0}, "n_jobs"),
        ({"delta": 3, "model": tm.Mixture(3)}, "delta must be omitted"),
        ({"model": [3]}, "model must be"),
        ({"p": 2}, "needs delta"),
    ],
)
def test_invalid_argument_is_refused_before_any_row(arguments, message):
    with pytest.raises(ValueError, match=message):
        tm.sweep(**arguments, progress=lambda *_: pytest.fail("a row was computed"))
