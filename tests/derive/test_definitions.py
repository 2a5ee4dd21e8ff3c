"""Any definition, registered or not, gets formulas, a derivation and closed-form curves."""

import csv

import numpy as np
import pytest
import sympy as sp
from scipy.optimize import brentq
from scipy.stats import norm

import twomeans as tm
from twomeans_derive import normal_losses
from twomeans_derive.calculus.boundary import Face, Region
from twomeans_derive.calculus.integrals import define_region
from twomeans_derive.codegen import curves
from twomeans_derive.codegen.printer import format_module
from twomeans_derive.estimators import definition as base
from twomeans_derive.estimators import get_definitions
from twomeans_derive.estimators.definition import EVERYWHERE, Definition, Term, define_loss_term
from twomeans_derive.notation import delta, label, p, sigma, u, y, z

COEFFICIENTS = b0, b1, b2 = sp.symbols("b0 b1 b2", real=True)
MARGIN = label * (b0 + b1 * u + b2 * y)
INSIDE, EDGE = define_region("test_inside", "D"), define_region("test_edge", "∂D", measure="f dS")


def define_margin_loss(name, loss, faces=()):
    term = define_loss_term(loss, COEFFICIENTS, Region(INSIDE, faces) if faces else EVERYWHERE)
    start = dict(zip(COEFFICIENTS, base.LOG_ODDS, strict=True))
    direction = -sp.ImmutableMatrix([b1, b2])
    return Definition(name, name, "", (b0, b1), (term,), direction, -b0, (), (b2,), start)


def define_gaussian_mixture():
    """Maximum likelihood without labels, for two normal groups with a common spherical variance."""
    weight, variance = sp.symbols("weight variance", positive=True)
    first, second = (sp.ImmutableMatrix(sp.symbols(f"{name}:2", real=True)) for name in "mn")
    squares = [(base.PLANAR_POINT - mean).dot(base.PLANAR_POINT - mean) for mean in (first, second)]
    log_odds = sp.expand(squares[1] - squares[0]) / (2 * variance) + sp.log(weight / (1 - weight))
    posterior = 1 / (1 + sp.exp(-log_odds))
    residuals = (
        posterior * (base.PLANAR_POINT - first),
        (1 - posterior) * (base.PLANAR_POINT - second),
    )
    spread = posterior * squares[0] + (1 - posterior) * squares[1] + z**2 - p * variance
    score = [posterior - weight, *(r[0] for r in residuals), spread, *(r[1] for r in residuals)]
    start = {weight: base.first_weight, variance: base.group_variance}
    start |= zip([*first, *second], [*base.GROUP_MEANS[-1], *base.GROUP_MEANS[1]], strict=True)
    return Definition(
        "gaussian-mixture(spherical)",
        "the mixture rule",
        "",
        (weight, first[0], second[0], variance),
        (Term(EVERYWHERE, sp.ImmutableMatrix(score)),),
        sp.ImmutableMatrix([log_odds.diff(u), log_odds.diff(y)]),
        log_odds.subs({u: 0, y: 0}),
        transverse=(first[1], second[1]),
        start=start,
    )


def define_group_medians():
    """Each score is a sign, so all of M comes from faces, along the axis and across it."""
    medians = base.define_group_means()
    parameters = [medians[sign][axis] for axis in (0, 1) for sign in (-1, 1)]
    terms, start = [], {}
    for sign, median in medians.items():
        start |= zip(median, base.GROUP_MEANS[sign], strict=True)
        for coordinate, theta in zip((u, y), median, strict=True):
            row = base.get_membership(sign) * sp.ImmutableMatrix(
                [int(t == theta) for t in parameters]
            )
            below = Region(INSIDE, (Face(EDGE, coordinate - theta),))
            terms += [Term(below, -2 * row), Term(EVERYWHERE, row)]
    direction = medians[-1] - medians[1]
    intercept = -direction.dot(medians[-1] + medians[1]) / 2
    axial, transverse = tuple(parameters[:2]), tuple(parameters[2:])
    return Definition(
        "medians", "medians", "", axial, tuple(terms), direction, intercept, (), transverse, start
    )


LEAST_SQUARES = define_margin_loss("least-squares", (1 - MARGIN) ** 2)
HINGE = define_margin_loss("hinge", 1 - MARGIN, (Face(EDGE, MARGIN - 1),))


@pytest.mark.parametrize(
    "definition",
    [
        HINGE,
        define_margin_loss("exponential", sp.exp(-MARGIN)),
        define_gaussian_mixture(),
    ],
    ids=lambda definition: definition.name,
)
@pytest.mark.usefixtures("fast_derivation")
def test_loss_matches_the_reference_table(definition, shared, evaluate_formula):
    with (shared / "reference/other_rules.csv").open() as file:
        table = {
            (r["method"], r["delta"], r["p"], r["pi1"]): r["a_loss"] for r in csv.DictReader(file)
        }
    values = {delta: 3, sigma: 1}
    for unknown, equation in tm.derive_formula("equations", definition, 2).items():
        values[unknown] = brentq(
            lambda value, key=unknown, side=equation.lhs: evaluate_formula(
                side, values | {key: value}
            ),
            0.3,
            3,
        )
    loss = evaluate_formula(tm.derive_formula("a_loss", definition, 2), values)
    assert loss == pytest.approx(float(table[definition.name, "3", "2", "0.5"]), rel=1e-6)


def test_group_medians_lose_half_pi_times_what_group_means_lose():
    loss = tm.derive_formula("a_loss", define_group_medians(), 2).subs({delta: 3, sigma: 1})
    of_means = 1.5 * norm.pdf(1.5) * (1 + 1 / 1.5**2) / 2
    assert float(loss) == pytest.approx(np.pi / 2 * of_means, rel=1e-12)


def test_a_definition_with_a_moving_face_has_a_derivation():
    derivation = tm.derivation(HINGE)
    assert "Lemma (moving boundary)" in [step.title for step in derivation.steps]
    assert derivation.expr.has(sp.Integral) and " at 0x" not in derivation.latex()


def test_an_oblique_boundary_is_refused_by_name():
    oblique = define_margin_loss("oblique", 1 - MARGIN, (Face(EDGE, MARGIN + y - 1),))
    with pytest.raises(ValueError, match=r"the boundary .* is not a hyperplane normal"):
        tm.derive_formula("a_loss", oblique)


def test_a_singular_matrix_is_refused():
    term = Term(EVERYWHERE, sp.ImmutableMatrix([b0, b1 - 1, y]))
    singular = Definition(**vars(LEAST_SQUARES) | {"terms": (term,)})
    with pytest.raises(ValueError, match="M is singular"):
        tm.derive_formula("a_loss", singular)


def test_registering_a_polynomial_method_generates_its_curves(monkeypatch):
    """At equal weights, least squares on the labels has the direction of Fisher's rule."""
    definitions = get_definitions() | {item.name: item for item in (LEAST_SQUARES, HINGE)}
    for module in (curves, normal_losses):
        monkeypatch.setattr(module, "get_definitions", lambda: definitions)
    scope = {}
    exec(format_module(curves.describe_curves()), scope)
    assert scope["OVERLAP_METHODS"] == ("logistic",) and "compute_hinge_loss_fixed" not in scope
    half_delta = np.array([1e-8, 0.5, 30])
    for kind, function in (("loss", tm.a_loss), ("arce", tm.arce)):
        # With fixed sizes, the intercepts agree too.
        actual = scope[f"compute_least_squares_{kind}_fixed"](half_delta, 1)
        assert actual == pytest.approx(
            function(2 * half_delta, 1, "fisher", sampling="fixed"), rel=1e-12, abs=0
        )
