"""The readable derivation of any definition's asymptotic loss, under model (O) at σ = 1."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp

from twomeans_derive import asymptotics
from twomeans_derive.calculus.mixture import SphericalMixture
from twomeans_derive.derivation import Derivation, Step
from twomeans_derive.estimators.definition import Definition
from twomeans_derive.formulas.forms import r
from twomeans_derive.mathtext import convert_to_subscript
from twomeans_derive.notation import TABLE, Generator, define_symbol, sigma
from twomeans_derive.population import Population
from twomeans_derive.propositions import error_rate, lemmas, rule
from twomeans_derive.propositions.covariance import asymptotic_loss
from twomeans_derive.propositions.general_method import derive_general_method
from twomeans_derive.typeset import Side

TABLE.add_entry("Iⱼ, Iᵢⱼ", "abbreviations, each defined in the step that first needs it")
TABLE.add_entry(
    "M_even, M_odd",
    "the blocks of M for the parameters that keep, or change, their sign when y is reflected",
)


def _build_definition_steps(definition: Definition) -> list[Step]:
    equations: dict[Side, sp.Basic] = {
        define_symbol("parameters", "θ"): sp.ImmutableMatrix([definition.parameters])
    }
    has_faces = any(term.region.faces for term in definition.terms)
    for number, term in enumerate(definition.terms, 1):
        name: Side = (
            f"score in region {number}" if has_faces else define_symbol("general_score", "ψ")
        )
        equations[name] = term.score + equations.get(name, 0 * term.score)
        if term.region.faces:
            levels = sp.ImmutableMatrix([face.level for face in term.region.faces])
            equations[f"negative in region {number}"] = levels
    return [
        Step(
            "The estimating equations",
            f"{definition.description} At the root, each row of the score ψ has the mean 0. "
            "Lengths are in units of σ, and the groups are at ∓μ.",
            equations,
            "model (O)",
        ),
        Step(
            "The rule",
            "The direction is given in the coordinates u and y; every other coordinate across the "
            "axis is like y.",
            {
                **dict(zip(rule.DIRECTION, map(sp.factor, definition.direction), strict=True)),
                rule.intercept: definition.intercept.xreplace(
                    dict(zip(definition.direction, rule.DIRECTION, strict=True))
                ),
            },
            "equation (2)",
        ),
        *([lemmas.state_moving_boundary_lemma()] if has_faces else []),
    ]


def _insert_abbreviations(
    steps: list[Step], abbreviations: Mapping[sp.Symbol, sp.Expr]
) -> list[Step]:
    """Number the placeholders, and define each in the first step that uses it."""
    names: dict[sp.Symbol, sp.Symbol] = {}
    result = []
    for step in steps:
        used = set().union(*(sp.S(value).free_symbols for value in step.equations.values()))
        equations: dict[Side, sp.Basic] = {}
        for placeholder, value in abbreviations.items():
            if placeholder in used and placeholder not in names:
                number = str(len(names) + 1)
                names[placeholder] = define_symbol(
                    f"integral_{number}", f"I{convert_to_subscript(number)}"
                )
                equations[names[placeholder]] = value
        equations |= {left: sp.S(right).xreplace(names) for left, right in step.equations.items()}
        folded = {name: abbreviations[placeholder] for placeholder, name in names.items()}
        result.append(replace(step, equations=equations, folded={**step.folded, **folded}))
    return result


def derive_method(definition: Definition) -> Derivation:
    """Return the derivation of a method's influence on its boundary, and of its loss."""
    if definition.dimension or not definition.is_labelled:
        return derive_general_method(definition)
    population = Population(definition, SphericalMixture(Generator(r), scale=sp.S.One))
    root = sp.ImmutableMatrix([[population.root[theta] for theta in definition.parameters]])
    equations = list(population.equations.values())
    conditions = {sp.S.Zero: equations[0] if len(equations) == 1 else sp.Matrix(equations)}
    blocks = {
        define_symbol(f"block_{name}", f"M_{name}"): population.derive_jacobian(block)
        for name, block in (("even", population.axial), ("odd", population.transverse))
        if block
    }
    sides = population.get_side_values()
    influences = {k: v.xreplace(sides) for k, v in population.boundary_influences.items()}
    steps = [
        Step(
            "The root",
            "Reflecting u exchanges the groups, and reflecting y changes nothing. So every mean "
            "can be taken under the second group alone, and what is odd in y drops out. "
            + (
                "The parameters that remain in θ solve the equation below it."
                if population.equations
                else "The equations then have this solution."
            ),
            {define_symbol("parameters", "θ"): root} | (conditions if population.equations else {}),
        ),
        Step(
            "The matrix M",
            "The derivative of the mean score in θ, at the root. Entries between the blocks are "
            "odd in y, and vanish. Rows and columns are in the order of θ.",
            blocks,
        ),
        Step(
            "The influence on the boundary",
            "The influence function of θ is −M⁻¹ψ. The boundary has cut = −b/A₁ and "
            "tilt = −A₂/A₁; apply the chain rule, and use ℓ² = 1.",
            influences,
        ),
        Step(
            "The variances",
            "The mean square of each influence function. With fixed group sizes, the square of "
            "its mean within each group is subtracted.",
            population.boundary_variances,
            assumptions=["that the means in these formulas are finite"],
        ),
    ]
    if population.is_optimal:
        curvatures = error_rate.derive_curvatures()
        loss = asymptotics.derive_asymptotic_loss().xreplace(population.boundary_variances)
        steps.append(
            Step(
                "The asymptotic loss",
                "The boundary is u = 0, that of the Bayes rule. So Propositions 3 and 4 apply, "
                "with the same κ₀ and κ₂.",
                {name: value.subs(sigma, 1) for name, value in curvatures.items()}
                | {asymptotic_loss: loss},
            )
        )
    return Derivation(
        f"The asymptotic loss of {definition.title}",
        [
            *_build_definition_steps(definition),
            *_insert_abbreviations(steps, population.abbreviations),
        ],
    )
