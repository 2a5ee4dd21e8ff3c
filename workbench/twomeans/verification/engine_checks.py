"""Checks that call the engine's generated functions directly, where no result isolates them."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from twomeans.verification.comparison import Check, Comparison, create_context
from twomeans.verification.formula_checks import evaluate_in_both_precisions
from twomeans_generated.estimators import MODULES, kmeans
from twomeans_numeric.core.multiprecision import get_mpmath_precision
from twomeans_numeric.core.types import Array, Number
from twomeans_numeric.models import load_method


def _compare_boundary_terms(digits: int) -> Iterator[Comparison]:
    """Each piece against the derivative that defines it, for Ω(x) = x³ + x in the plane."""
    ctx, generated = (
        create_context(digits + 60),
        partial(evaluate_in_both_precisions, kmeans, digits),
    )
    for scale in 2.0 ** np.arange(-28, 29, 8):
        # The point (3, 4)·scale is as far from the centre 0 as from the centre (6, 0)·scale.
        a, b, distance, center_distance = np.array([3, 4, 5, 6]) * ctx.mpf(scale)
        slope, curvature = 3 * distance**2 + 1, 6 * distance

        def evaluate_penalty(t1: Number, t2: Number, a: Number = a, b: Number = b) -> Number:
            return ctx.hypot(a - t1, b - t2) ** 3 + ctx.hypot(a - t1, b - t2)

        def locate_facet(
            own: Number, other: Number, b: Number = b, center_distance: Number = center_distance
        ) -> Number:
            """The bisector's first coordinate at the point's height, as the centres rise."""
            return (center_distance**2 + (b - other) ** 2 - (b - own) ** 2) / (2 * center_distance)

        def compute_sphere_margin(
            height: Number,
            radius_change: Number,
            a: Number = a,
            b: Number = b,
            radius: Number = distance,
        ) -> Number:
            """How far the point lies inside the sphere."""
            return radius + radius_change - ctx.hypot(a, b - height)

        d = partial(ctx.diff, x=(0, 0))
        outer = -d(evaluate_penalty, n=(1, 1)) / (a * b)
        interior = [-d(evaluate_penalty, n=(2, 0)) - outer * a * a, outer]
        gain = -d(evaluate_penalty, n=(1, 0)) / a
        yield Comparison("score", generated("compute_score_gain", distance, slope), gain)
        coefficients = generated("compute_interior_coefficients", distance, slope, curvature)
        yield Comparison("interior", coefficients, interior)
        for name, arguments, position in (
            ("compute_facet_speeds", (b, b, center_distance), locate_facet),
            ("compute_sphere_speeds", (b, distance), compute_sphere_margin),
        ):
            speeds = [d(position, n=(1, 0)), d(position, n=(0, 1))]
            yield Comparison(name, [each[:2] for each in generated(name, *arguments)], speeds)


def _compare_derivatives(method: str, digits: int) -> Iterator[Comparison]:
    """A method's generated derivatives against differences of what they differentiate.

    The parameters are arbitrary, so terms that vanish at a root are compared too.
    """
    module, precision = load_method(method), get_mpmath_precision(3 * digits + 40)
    code, generated = (
        precision.bind_module(module),
        partial(evaluate_in_both_precisions, module, digits),
    )
    summary, point, p = (
        (-1.5, 0.25, 1.25, -0.5, 0.375, 1.5, 0.25, 1, 0.25, 1.5, -0.5),
        (0.5, -0.75, 1.25),
        4,
    )
    start = np.array(module.compute_start(summary), float)
    parameters = start + (np.arange(len(start)) % 3 + 1) / 16

    def differentiate(function: Callable[[Array], Number], values: Array = parameters) -> Array:
        steps = np.eye(len(parameters), dtype=int) * precision.to_number(10) ** -(digits + 10)
        at = precision.to_array(values)
        columns = [np.subtract(function(at + h), function(at - h)) / (2 * h.max()) for h in steps]
        return np.stack(columns, axis=-1)

    def evaluate_term(name: str, label: int, values: Array) -> Number:
        return getattr(code, name)(precision.to_array(point), precision.to_number(label), values, p)

    with precision.activate():
        comparisons: list[tuple[str, tuple[Number, ...], Array]] = [
            (
                "compute_rule_jacobian",
                (parameters,),
                -differentiate(lambda v: code.compute_rule_levels(0, v)[0]),
            )
        ]
        for region, label in product(module.REGIONS, (-1, 1)):
            score, loss = f"compute_{region}_score", f"compute_{region}_loss"
            arguments: tuple[Number, ...] = point, label, parameters, p
            interior = differentiate(partial(evaluate_term, score, label))
            comparisons.append((f"compute_{region}_interior", arguments, interior))
            if hasattr(module, name := f"compute_{region}_axis_interior"):
                on_axis = parameters * (
                    np.arange(len(start)) < len(start) - module.TRANSVERSE_COUNT
                )
                interior = differentiate(partial(evaluate_term, score, label), on_axis)
                comparisons.append((name, (point, label, on_axis, p), interior))
            if hasattr(module, loss):
                comparisons.append(
                    (score, arguments, -differentiate(partial(evaluate_term, loss, label)))
                )
    for name, arguments, expected in comparisons:
        yield Comparison(name, generated(name, *arguments), expected, abs(expected).max() or 1)


def build_engine_checks(digits: int) -> list[Check]:
    terms = partial(_compare_boundary_terms, digits)
    return [
        Check("terms of M", "distance 1e-8 to 1e9", terms, 1e-13, digits),
        *(
            Check(
                f"terms of M: {name}",
                "one point; p 4",
                partial(_compare_derivatives, name, digits),
                1e-13,
                digits,
            )
            for name in MODULES
        ),
    ]
