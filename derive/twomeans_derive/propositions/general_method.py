"""The readable derivation of a method's influence function, with its integrals left as they are.

It serves the methods whose root has no symmetry to use, or whose formulas at the root are too long
to read.
"""

import sympy as sp

from twomeans_derive import asymptotics
from twomeans_derive.calculus.integrals import RegionIntegral, map_integrands
from twomeans_derive.derivation import Derivation, Step
from twomeans_derive.estimators.definition import Definition
from twomeans_derive.mathtext import convert_to_subscript
from twomeans_derive.notation import define_symbol
from twomeans_derive.propositions import lemmas, rule
from twomeans_derive.typeset import Side

_PARAMETERS = define_symbol("parameters", "θ")


def _define_mean_score(number: int) -> sp.Symbol:
    return define_symbol(f"equation_{number}", f"Ψ{convert_to_subscript(str(number))}")


def _build_objective_step(definition: Definition) -> Step:
    (term,) = definition.terms
    return Step(
        "The objective",
        f"{definition.description} The score ψ is minus the gradient of this loss in θ, and M is "
        "the mean of minus its Hessian.",
        {_PARAMETERS: sp.ImmutableMatrix([definition.parameters]), "loss": term.loss},
    )


def _build_equation_steps(definition: Definition) -> list[Step]:
    terms, parameters = definition.terms, definition.parameters
    means: dict[Side, sp.Basic] = {
        _define_mean_score(row + 1): sp.Add(
            *(RegionIntegral(term.region.name, term.score[row]) for term in terms)
        )
        for row in range(len(parameters))
    }
    levels: dict[Side, sp.Basic] = {
        f"negative in region {number}": sp.ImmutableMatrix([f.level for f in term.region.faces])
        for number, term in enumerate(terms, 1)
        if term.region.faces
    }
    entries: dict[Side, sp.Basic] = {}
    for row in range(len(parameters)):
        for column, theta in enumerate(parameters):
            entry = sum(asymptotics.derive_jacobian_entry(term, row, theta) for term in terms)
            if entry != 0:
                name = f"row {row + 1}, column {column + 1}"
                entries[name] = map_integrands(entry, lambda _, body: sp.factor_terms(body))
    return [
        Step(
            "The estimating equations",
            f"{definition.description} They make each of these means zero.",
            {_PARAMETERS: sp.ImmutableMatrix([parameters])} | means,
        ),
        *(
            [
                Step(
                    "The regions",
                    "A region is where all of its levels are negative. Its faces are where one of "
                    "them is zero; they are numbered through, in the order of these levels.",
                    levels,
                ),
                lemmas.state_moving_boundary_lemma(),
            ]
            if levels
            else []
        ),
        Step(
            "The matrix M",
            "The derivative of each mean in each parameter: an interior term for each region, and "
            "a surface term for each face that moves. The other entries are zero.",
            entries,
        ),
    ]


def derive_general_method(definition: Definition) -> Derivation:
    """Return the equations, M, and the derivatives of the rule, for any distribution."""
    direction = definition.direction[: definition.dimension or 2]
    names = dict(zip(rule.DIRECTION, direction, strict=False))
    jacobian = asymptotics.derive_rule_jacobian(definition)[: 1 + len(direction), :]
    has_objective = definition.terms[0].loss is not None
    steps = [
        *(
            [_build_objective_step(definition)]
            if has_objective
            else _build_equation_steps(definition)
        ),
        Step(
            "The rule",
            "A point goes to the first group where the linear function is positive.",
            {**names, rule.intercept: definition.intercept},
            "equation (2)",
        ),
    ]
    if not has_objective:
        steps.append(
            Step(
                "The influence on the rule",
                "The influence function of θ is −M⁻¹ψ. This matrix takes it to that of b and of "
                "the direction. Propositions 2 to 4 then give the influence on the error rate, "
                "and where the rule is optimal its asymptotic loss.",
                {"derivatives of the rule in the parameters": jacobian},
                assumptions=["that M is not singular"],
            )
        )
    return Derivation(f"The influence function of {definition.title}", steps)
