from fractions import Fraction

import pytest
from flint import arb

import twomeans as tm
from twomeans.paper.report.certified import build_counterexample_table
from twomeans_numeric.certification.line_optimum import ScaleComponent, certify_line_optimum

COMPONENTS = [
    ScaleComponent(Fraction(9, 10), Fraction(1)),
    ScaleComponent(Fraction(1, 10), Fraction(10)),
]


@pytest.mark.parametrize(("delta", "is_symmetric"), [(1, False), (2, False), (3, True), (9, True)])
def test_enclosures_hold_the_results_of_quadrature(delta, is_symmetric):
    optimum = certify_line_optimum(Fraction(delta, 2), COMPONENTS, 20)
    result = tm.analyze(tm.Mixture(delta, p=1, family="contaminated-normal(0.1, 10)"))
    assert optimum.is_symmetric == is_symmetric == result.unique
    assert (optimum.objective < optimum.symmetric_objective) != is_symmetric
    balls = *optimum.centers, optimum.objective, optimum.error_rate, optimum.bayes_error_rate
    values = *result.centers[:, 0], result.objective, result.error_rate, result.bayes_error_rate
    for ball, value in zip(balls, values, strict=True):
        assert ball.rad() < 1e-20 and ball.overlaps(arb(float(value), 1e-10))


def test_report_table_has_outward_rounded_bounds():
    bounds = {name: ends for name, *ends in build_counterexample_table().rows}
    assert bounds["first centre"] == ["-0.347722311545937269984264", "-0.347722311545937269984263"]
    assert all(Fraction(low) < Fraction(high) for low, high in bounds.values())
