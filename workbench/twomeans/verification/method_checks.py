"""Checks of the methods that have no closed form, and of a user's own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np
import sympy as sp

import twomeans as tm
from twomeans.resolve import resolve_family
from twomeans.types import FormulaLike
from twomeans.verification.case import LABELLED_PROBLEMS, Analysis, Case
from twomeans.verification.comparison import Check, Comparison, convert_to_mpf, create_context
from twomeans.verification.formula import Formula, evaluate_formula
from twomeans.verification.result_checks import (
    COARSE_DIGITS,
    QUADRATURE_BUDGET,
    ROUNDING_DIGITS,
    SAMPLINGS,
    build_curve_check,
)
from twomeans_derive.estimators.margin import LOSSES, m
from twomeans_derive.formulas.parser import Choice, parse_formula
from twomeans_generated.estimators import MODULES
from twomeans_numeric import reference
from twomeans_numeric.core.errors import NONEXISTENCE_ERRORS
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.equations import linearize_equations
from twomeans_numeric.estimators.generated import evaluate_piecewise
from twomeans_numeric.models import Method, TwoGroupModel, load_method
from twomeans_numeric.problems.closed_curves import has_closed_curve
from twomeans_numeric.problems.methods import GeneratedProblem
from twomeans_numeric.reference.rules import GaussianMixture, UnivariateEquations

type ProblemBuilder = Callable[..., reference.LinearRuleProblem]

SPHERICAL_MIXTURE = "gaussian-mixture(spherical)"
# The weights of a central difference of the eighth order, for 1 to 4 steps.
_DIFFERENCE_WEIGHTS = (4 / 5, -1 / 5, 4 / 105, -1 / 280)


class TypedEquations:
    """A user's equations as they were written, evaluated without the region finder."""

    def __init__(self, method: tm.EstimatingEquations) -> None:
        self._symbols = [sp.Symbol(name) for name in (*method.parameters, "label", "x1", "x2")]
        parse = partial(parse_formula, symbols=self._symbols)
        self._scores = list(map(parse, method.equations))
        self._rule = list(map(parse, (*method.direction, method.intercept)))
        choices = set().union(*(score.atoms(Choice) for score in self._scores))
        switches = sorted({choice.args[0] for choice in choices}, key=sp.default_sort_key)
        self.switches = [partial(self._evaluate, switch) for switch in switches]

    def _evaluate(
        self, expression: sp.Expr, parameters: Array, x1: Array, label: int, x2: Number = 0
    ) -> Array:
        values = dict(zip(self._symbols, (*parameters, x1 * 0 + label, x1, x2), strict=True))
        return np.asarray(evaluate_formula(expression, values, x1) + x1 * 0)

    def compute_scores(self, parameters: Array, x1: Array, label: int, x2: Number = 0) -> Array:
        return np.array([self._evaluate(e, parameters, x1, label, x2) for e in self._scores])

    def build_rule(self, parameters: Array) -> tuple[Array, Number]:
        rule = np.concatenate(
            [self._evaluate(e, parameters, parameters[:1], 1) for e in self._rule]
        )
        return rule[:-1], rule[-1]


def _build_margin_problem(formula: str, case: Case, start: Analysis) -> ProblemBuilder:
    expression = parse_formula(formula, [m])
    loss, mirrored = Formula(expression, m), Formula(expression.xreplace({m: -m}), m)
    kinks = [
        *loss.find_kinks(case.kink_digits),
        *(-k for k in mirrored.find_kinks(case.kink_digits)),
    ]
    kinks += [0] * expression.has(Choice)

    def build_problem(arithmetic: reference.Arithmetic, model: reference.Mixture) -> Number:
        problem = reference.MarginLoss(arithmetic, model, loss.derivative, kinks)
        # Its linear function is positive in the first group.
        problem.initial_parameters = -arithmetic(start.parameters[: 1 + min(model.p, 2)].tolist())
        return problem

    return build_problem


def _build_reference_problem(method: Method, case: Case, start: Analysis) -> ProblemBuilder:
    if isinstance(method, tm.EstimatingEquations):
        typed = TypedEquations(method)
        return partial(
            UnivariateEquations,
            scores=typed.compute_scores,
            switches=typed.switches,
            rule=typed.build_rule,
            start=start.parameters.tolist(),
        )
    if isinstance(method, tm.MarginLoss):
        return _build_margin_problem(method.formula, case, start)
    if method in LABELLED_PROBLEMS:
        return LABELLED_PROBLEMS[str(method)]
    if method in LOSSES:
        return _build_margin_problem(LOSSES[str(method)][1], case, start)
    return partial(GaussianMixture, is_spherical=method == SPHERICAL_MIXTURE)


def _compare_closed_curves(
    method: Method, case: Case, sampling: str, expected: Number
) -> Iterator[Comparison]:
    """The closed A-Loss and ARCE. That of 2-means has checks of its own."""
    ctx = create_context((case.digits or 16) + 10)
    ratio = convert_to_mpf(expected, ctx) / tm.a_loss(
        case.delta, case.p, sampling=sampling, digits=ctx.dps
    )
    for curve, value in ((tm.a_loss, expected), (tm.arce, ratio)):
        evaluate = partial(curve, case.delta, case.p, method, sampling=sampling)
        precise = evaluate(digits=max(case.digits or 0, ROUNDING_DIGITS))
        yield Comparison(f"closed {curve.__name__}, {sampling}", [evaluate(), precise], value)


def _compare_with_contamination(method: Method, case: Case) -> Iterator[Comparison | ValueError]:
    """The error rate, its influence function and A-Loss, against finite contamination."""

    def run_analyses(sampling: str) -> list[Analysis]:
        analyze = partial(case.run_analysis, method=method, sampling=sampling)
        digits = max(case.digits or 0, ROUNDING_DIGITS)
        return [analyze(), None if case.float64_only else analyze(digits=digits)]

    def read_results(results: Sequence[Analysis], name: str, *arguments: Number) -> list[Number]:
        values = [None if result is None else getattr(result, name) for result in results]
        return [value(*arguments) if callable(value) else value for value in values]

    try:
        results = run_analyses(SAMPLINGS[0])
    except NONEXISTENCE_ERRORS as reason:
        yield reason
        return
    build_problem = _build_reference_problem(method, case, results[0])
    solution = reference.Solution(
        partial(build_problem, model=case.build_reference_model()), case.digits
    )
    yield Comparison(
        "error_rate", read_results(results, "error_rate"), solution.values["error_rate"]
    )
    # A point of the first group that lies on the second group's side.
    point = np.round(np.array([0.21, -0.34][: case.p]) * float(case.delta) * 1024) / 1024
    order = int(results[0].optimal)
    name = ("influence", "influence2")[order]
    yield Comparison(
        name,
        read_results(results, name, np.pad(point, (0, case.p - len(point))), -1),
        solution.compute_influence([-1, *point])[order]["error_rate"],
        solution.values["error_rate"],
    )
    for sampling in SAMPLINGS[: 2 * order]:
        try:
            actual = read_results(
                results if sampling == SAMPLINGS[0] else run_analyses(sampling), "a_loss"
            )
        except NONEXISTENCE_ERRORS as reason:
            yield reason
        else:
            expected = solution.compute_asymptotics(sampling)["a_loss"]
            yield Comparison(f"a_loss, {sampling}", actual, expected)
            if case.family == "normal" and case.pi1 == "0.5" and has_closed_curve(method):
                yield from _compare_closed_curves(method, case, sampling, expected)


def _compare_planar_terms(method: tm.EstimatingEquations, case: Case) -> Iterator[Comparison]:
    """The regions against the typed equations, and M against differences of their means.

    The differences involve no derivative and no face, so they test the surface terms.
    """
    family = resolve_family(case.family, case.p)
    model = TwoGroupModel.from_arguments(case.delta, case.p, case.pi1, case.sigma, family)
    problem, result = GeneratedProblem(model, method.code), case.run_analysis(method=method)
    root, typed = result.parameters, TypedEquations(method)
    x1, x2 = np.random.default_rng(0).normal(size=(2, 1000)) * float(case.delta)
    with FLOAT64.activate():
        for label in (-1, 1):
            actual = evaluate_piecewise(method.code, "score", (x1, x2, x2 * 0), label, root, case.p)
            expected = typed.compute_scores(root, x1, label, x2)
            yield Comparison("score", [actual, None], expected, abs(expected).max() or 1)
        measure = problem.build_measure(FLOAT64)
        estimator, step = problem.build_estimator(measure, ()), abs(root).max() / 2000

        def compute_difference(shift: Array) -> Array:
            after, before = (
                linearize_equations(estimator, measure, root + s * shift) for s in (1, -1)
            )
            return np.asarray(after.residual - before.residual)

        columns = [
            sum(
                w * compute_difference(k * unit * step)
                for k, w in enumerate(_DIFFERENCE_WEIGHTS, 1)
            )
            for unit in np.eye(len(root))
        ]
        matrix = np.array(columns).T / step
    yield Comparison("matrix", [result.matrix, None], matrix, abs(matrix).max())
    rule = method.code.compute_rule_levels(0, root)[0]
    direction, intercept = typed.build_rule(root)
    yield Comparison(
        "rule", [np.negative(rule), None], [intercept, *direction], abs(direction).max()
    )


def _build_check(method: Method, case: Case) -> Check:
    is_planar = isinstance(method, tm.EstimatingEquations) and method.p == 2
    compare: Callable[..., Iterator[Comparison | ValueError]] = (
        _compare_planar_terms if is_planar else _compare_with_contamination
    )
    return Check(
        f"analyze: {method}; {resolve_family(case.family).name}",
        f"Δ {float(case.delta):g}; p {case.p}; π₁ {case.pi1}; σ {case.sigma}",
        partial(compare, method, case),
        QUADRATURE_BUDGET,
        COARSE_DIGITS if is_planar else case.digits or COARSE_DIGITS,
        is_expensive=True,
    )


def _compare_rounding(method: Method) -> Iterator[Comparison]:
    """A-Loss in float64 against more digits, on a line, where that is cheap."""
    case = Case()
    losses = [case.run_analysis(method=method, digits=n).a_loss for n in (None, ROUNDING_DIGITS)]
    yield Comparison("a_loss", losses)


def build_built_in_checks(digits: int, *, quick: bool) -> list[Check]:
    """Checks of each built-in method that the curves' checks leave out."""
    case = Case(3, 2, digits=None if quick else digits, float64_only=quick)
    methods = [method for method in MODULES if method not in LABELLED_PROBLEMS]
    # Rounding varies from point to point, so a closed form gets a grid.
    grid = list(zip(np.geomspace(1e-8, 60, 40), cycle((1, 2, 1000))))
    return [
        *(
            build_curve_check(Case(digits=digits), name, [], grid, 1e-12)
            for name in filter(has_closed_curve, methods)
        ),
        *(
            Check(
                f"rounding: {method}",
                "Δ 3; p 1",
                partial(_compare_rounding, method),
                QUADRATURE_BUDGET,
                COARSE_DIGITS,
            )
            for method in methods
            if quick
        ),
        *(_build_check(method, case) for method in methods),
    ]


def build_method_checks(
    method: Method, digits: int, family: FormulaLike, *, quick: bool
) -> list[Check]:
    """Checks of one method under one family. If ``quick``, they run in float64 at p > 1."""

    def build_case(p: int, **options: Number) -> Case:
        is_coarse = quick and p > 1
        case = Case(p=p, family=family, digits=None if is_coarse else digits, **options)
        delta = 3 * case.build_reference_model().get_group_scale()
        return replace(case, delta=float(f"{delta:.2g}"), float64_only=is_coarse)

    if load_method(method).SINGULAR_REGIONS:
        raise ValueError(
            f"the reference cannot integrate {method}, which has a fractional power at a kink"
        )
    first, second = 1, 2 if method == SPHERICAL_MIXTURE else 3
    if isinstance(method, tm.EstimatingEquations):
        first = second = method.p
    cases = build_case(second), build_case(first, pi1="0.45")
    return [_build_check(method, case) for case in cases]
