"""The paper's results for 2-means under normal groups, each as one self-contained function."""

from collections.abc import Sequence

import sympy as sp

from twomeans_derive.calculus import gaussian
from twomeans_derive.codegen.curves import derive_stable_loss, postpone_underflow
from twomeans_derive.codegen.description import ArrayOperation, Function, Module, Result, Vector
from twomeans_derive.estimators.kmeans import define_kmeans
from twomeans_derive.normal_losses import TWO_MEANS
from twomeans_derive.notation import center, delta, mu, p, pi1, sigma, tau, u, x1, x2
from twomeans_derive.quantities import Quantities

x, points, transverse_square, side = sp.symbols("x points transverse_square side")
_MODEL = (delta, sigma, p)
_CENTERS = Vector("centers", tuple(center.values()))


class _ReshapePoints(ArrayOperation):
    source, numpy_names = "reshape({0}, (*shape({0})[:-1], {1}))", ("reshape", "shape")


class _SelectAxial(ArrayOperation):
    source, numpy_names = "{0}[..., 0]", ()


class _SumTransverseSquares(ArrayOperation):
    source, numpy_names = "({0}[..., 1:]**2).sum(axis=-1)", ()


class _ScaleTransverse(ArrayOperation):
    source, numpy_names = "expand_dims({1}, -1)*{0}[..., 1:]", ("expand_dims",)


class _JoinBlocks(ArrayOperation):
    source = (
        "(\n    kron([[{1}, {2}], [{3}, {4}]], diag([1] + [0]*({0} - 1)))"
        "\n    + kron([[{5}, {6}], [{7}, {8}]], diag([0] + [1]*({0} - 1)))\n)"
    )
    numpy_names = ("diag", "kron")


def _describe_function(
    name: str, doc: str, result: Result, arguments: Sequence[sp.Symbol | Vector], case: Quantities
) -> Function:
    """Return a function, with the point's coordinates and the folded names as its locals."""
    population = case.population
    names = {key: sp.Symbol(f"integral_{n}") for n, key in enumerate(population.abbreviations, 1)}
    (side_value,) = (v.subs(u, x1) for v in population.get_side_values().values())
    definitions = {
        points: _ReshapePoints(x, p),
        x1: _SelectAxial(points),
        transverse_square: _SumTransverseSquares(points),
        side: side_value,
        mu: delta / (2 * sigma),
        **gaussian.MIDPOINT_VALUES,
        **population.closed_forms,
    } | {names[key]: gaussian.unfold_functions(v) for key, v in population.abbreviations.items()}

    def substitute_locals(value: sp.Expr) -> sp.Expr:
        return sp.S(value).xreplace(names | {side_value: side, x2**2: transverse_square})

    result = (
        tuple(map(substitute_locals, result))
        if isinstance(result, tuple)
        else substitute_locals(result)
    )
    return Function(name, doc, result, arguments, definitions)


def _describe_any_weights() -> tuple[Function, Function]:
    case = Quantities(define_kmeans(), sp.Integer(2), first_weight=pi1)
    influence = case.derive_influence()
    conditions = tuple(map(gaussian.unfold_functions, case.population.equations.values()))
    return (
        _describe_function(
            "compute_conditions",
            "Conditions (3) along the axis, for any weight pi1 of the first group. Both are 0 at "
            "the centres (t1, t2).",
            conditions,
            (_CENTERS, delta, sigma, pi1),
            case,
        ),
        _describe_function(
            "compute_influence",
            "Proposition 2, equation (7): IF(x; ER), for any weight pi1 of the first group.\n\n"
            "The centres (t1, t2) have no closed form; they are the root of compute_conditions. At "
            "pi1 = 1/2 they are -tau and tau, and the result is 0.",
            influence,
            (x, *_MODEL, pi1, _CENTERS),
            case,
        ),
    )


def describe_paper() -> Module:
    """Return one function for each proposition, and for M, IF(b) and IF(A2)."""
    case = Quantities(define_kmeans(), sp.Integer(2))
    matrix, direction = case.derive_matrix(), case.derive_direction_influence()[1]
    blocks = _JoinBlocks(p, *matrix[::2, ::2], *matrix[1::2, 1::2])
    pointwise = (x, *_MODEL)
    described = {
        ("(6)",): (
            "center",
            "tau of equation (6): the centres are at -tau and tau on the first axis.",
            tau,
            _MODEL,
        ),
        ("(5)", "Proposition 1"): (
            "error_rate",
            "Proposition 1: the error rate (5), which is that of the Bayes rule.",
            case.derive_error_rate(),
            _MODEL,
        ),
        ("M",): (
            "matrix",
            "M of section 4.2, of shape (2p, 2p), ordered T1 then T2. delta and sigma are numbers.",
            blocks,
            _MODEL,
        ),
        ("IF(b)",): (
            "intercept_influence",
            "IF(x; b) of Proposition 2.",
            case.derive_intercept_influence(),
            pointwise,
        ),
        ("IF(A2)",): (
            "direction_influence",
            "IF(x; A2) of Proposition 2, of shape (..., p - 1).",
            _ScaleTransverse(points, direction.diff(x2)),
            pointwise,
        ),
        ("(10)", "Proposition 3"): (
            "influence2",
            "Proposition 3, equation (10): IF2(x; ER).",
            case.derive_influence2(),
            pointwise,
        ),
    }
    functions = {
        keys: _describe_function(f"compute_{name}", doc, result, arguments, case)
        for keys, (name, doc, result, arguments) in described.items()
    }
    functions["(3)",], functions["(7)", "Proposition 2"] = _describe_any_weights()
    loss, definitions = postpone_underflow(derive_stable_loss(TWO_MEANS, "mixture"))
    functions["Proposition 4",] = Function(
        "compute_a_loss",
        "A-Loss for random group sizes.\n\nProposition 4 states it at p = 2, in terms of the "
        "centres' covariance. Here that covariance is evaluated, and the term across the axis is "
        "extended to any p. tau is in units of sigma.",
        loss,
        _MODEL,
        {mu: delta / (2 * sigma)} | definitions,
    )
    return Module(
        "Ruwet and Haesbroeck, 'Classification performance resulting from a 2-means', for 2-means "
        "under normal groups.\n\nThe groups are at -delta/2 and delta/2 on the first axis, have "
        "the covariance sigma**2 I in p dimensions, and equal weights unless pi1 is an argument. x "
        "has the shape (..., p). half_delta is delta/(2 sigma). INDEX maps the paper's equation "
        "numbers and names to the functions.",
        list(functions.values()),
        index={key: function for keys, function in functions.items() for key in keys},
    )
