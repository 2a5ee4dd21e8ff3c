"""The results of an analysis as self-contained formulas in the model's and the point's symbols."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import sympy as sp

from twomeans_derive import asymptotics, sensitivity
from twomeans_derive.calculus import gaussian, mixture
from twomeans_derive.calculus.integrals import RegionIntegral
from twomeans_derive.calculus.mixture import NORMAL_GENERATOR, SphericalMixture
from twomeans_derive.calculus.planar import PlanarMixture
from twomeans_derive.calculus.posterior import rewrite_logistic_functions
from twomeans_derive.estimators.definition import Definition
from twomeans_derive.estimators.kmeans import CLUSTERS, SQUARE, transverse_center
from twomeans_derive.formulas import forms
from twomeans_derive.formulas.forms import FamilyForm, PenaltyForm
from twomeans_derive.notation import center, delta, fixed, mu, p, radius, sigma, u, x1, x2, y, z
from twomeans_derive.population import Population

# Vectors and matrices need a dimension; the others keep p as a symbol.
ARRAY_QUANTITIES = (
    "parameters",
    "centers",
    "matrix",
    "covariance",
    "parameter_influence",
    "center_influence",
    "direction_influence",
)
SCALAR_QUANTITIES = (
    "cutoff",
    "radius",
    "objective",
    "error_rate",
    "bayes_error_rate",
    "a_loss",
    "influence",
    "influence2",
    "intercept_influence",
    "gross_error_sensitivity",
    "bounded_influence",
    "optimal",
    "matching",
    "equations",
)
DEFAULT_DIMENSION = 2
_KMEANS_QUANTITIES = (
    "centers",
    "radius",
    "center_influence",
    "bounded_influence",
    "gross_error_sensitivity",
)


def _distribute_coefficients(expression: sp.Basic) -> sp.Basic:
    """Undo factoring's unevaluated 2*(a + b), which would not equal itself after pickling."""
    return expression.replace(
        lambda node: (
            node.is_Mul and len(node.args) == 2 and node.args[0].is_Rational and node.args[1].is_Add
        ),
        lambda product: sp.Mul(*product.args),
    )


@dataclass(frozen=True)
class Quantities:
    """One method under one model. Each ``derive_*`` method gives the attribute of that name.

    Their results hold the placeholders of ``population``; ``export_formula`` writes those out.
    """

    definition: Definition
    dimension: sp.Expr = p
    is_fixed: bool = False
    penalty: PenaltyForm | None = None
    family: FamilyForm | None = None
    trim_fraction: sp.Expr = sp.S.Zero
    first_weight: sp.Expr = sp.S.Half
    # The user's symbol for each symbolic constant.
    constants: Mapping[sp.Symbol, sp.Symbol] = field(default_factory=dict)

    @cached_property
    def model(self) -> SphericalMixture:
        generator, tail_index = NORMAL_GENERATOR, sp.oo
        if self.family is not None and not self.family.is_normal:
            generator, tail_index = (
                item.subs(forms.p, self.dimension)
                for item in (self.family.pieces.expr, self.family.tail_index)
            )
        kind = PlanarMixture if self.definition.dimension else SphericalMixture
        return kind(generator, self.dimension, sigma, self.first_weight, tail_index)

    @cached_property
    def population(self) -> Population:
        penalty = SQUARE if self.penalty is None else sp.Lambda(forms.x, self.penalty.pieces.expr)
        self._require_penalty_moment(lambda order: order)
        return Population(self.definition, self.model, penalty, self.trim_fraction)

    def _require_penalty_moment(self, get_order: Callable[[sp.Expr], sp.Expr]) -> None:
        if self.definition.has_penalty and self.trim_fraction == 0:
            self.model.require_moment(get_order(self.penalty.orders[1] if self.penalty else 2))

    def _require_score_variance(self) -> None:
        self._require_penalty_moment(lambda order: 2 * order - 2)
        if self.penalty and (2 * self.penalty.orders[0] - 2 + self.dimension).is_nonpositive:
            raise mixture.InfiniteMomentError("the square of Ω' is not integrable at a centre")

    @cached_property
    def _layout(self) -> list[tuple[sp.Symbol, int]]:
        """Each entry of ``parameters``: its symbol, and its coordinate across the axis or 0."""
        coordinates = range(1, int(self.dimension))
        if self.definition.has_penalty:
            return [
                entry
                for i in CLUSTERS
                for entry in [(center[i], 0), *((transverse_center[i], n) for n in coordinates)]
            ]
        transverse = [(theta, n) for theta in self.population.transverse for n in coordinates]
        return [(theta, 0) for theta in self.population.axial] + transverse

    def _join_blocks(self, derive_entry: Callable[[sp.Symbol, sp.Symbol], sp.Expr]) -> sp.Matrix:
        pairs = dict.fromkeys((a, b) for a, m in self._layout for b, n in self._layout if m == n)
        entries = {pair: derive_entry(*pair) for pair in pairs}
        return sp.ImmutableMatrix(
            [[entries[a, b] if m == n else 0 for b, n in self._layout] for a, m in self._layout]
        )

    def _convert_to_point(self, expression: sp.Expr) -> sp.Expr:
        point = {u: x1, y: 0 if self.dimension == 1 else x2, z: 0}
        return expression.xreplace(self.population.get_side_values()).xreplace(point)

    def _extract_common_factors(self, expression: sp.Expr) -> sp.Expr:
        """Take out the common factors of a closed form. Other formulas are too long to gain."""
        return expression if len(self.population.abbreviations) > 2 else sp.factor_terms(expression)

    def derive_parameters(self) -> sp.Matrix:
        return sp.ImmutableMatrix([self.population.root[theta] for theta, _ in self._layout])

    def derive_centers(self) -> sp.Matrix:
        return self.derive_parameters().reshape(len(CLUSTERS), int(self.dimension))

    def derive_cutoff(self) -> sp.Expr:
        return self.population.cutoff

    def derive_radius(self) -> sp.Expr:
        return self.population.root.get(radius, sp.oo)

    def derive_matching(self) -> sp.Matrix:
        """The left cluster is matched to the left group, by convention."""
        return sp.ImmutableMatrix(range(len(CLUSTERS)))

    def derive_objective(self) -> sp.Expr:
        terms = self.definition.terms
        if any(term.loss is None for term in terms):
            raise ValueError(f"{self.definition.title} solves equations, and has no objective")
        total = sum(
            self.population.integrate(t, RegionIntegral(t.region.name, t.loss)) for t in terms
        )
        return self.population.abbreviate(total) / (1 - self.trim_fraction)

    def _derive_error_rate_at(self, cutoff: sp.Expr) -> sp.Expr:
        # In the upper tail, the terms near 1 cancel here and not in floating point.
        tail = gaussian.NormalDistribution(mu)
        rate = self.model.derive_error_rate(cutoff).subs(gaussian.central_mass, 2 * tail - 1)
        return sp.expand_mul(gaussian.unfold_functions(rate), deep=False)

    def derive_error_rate(self) -> sp.Expr:
        return self._derive_error_rate_at(self.population.cutoff)

    def derive_bayes_error_rate(self) -> sp.Expr:
        if (cutoff := self.model.derive_bayes_cutoff()) is not None:
            return self._derive_error_rate_at(cutoff)
        weights, densities = self.model.weights, {s: self.model.get_density(s) for s in (-1, 1)}
        smaller = sp.Min(weights[-1] * densities[-1] / densities[1], weights[1])
        return self.model.integrate(smaller, 1)

    def derive_optimal(self) -> sp.Basic:
        bayes_cutoff = self.model.derive_bayes_cutoff()
        if self.population.is_optimal or not self.first_weight.free_symbols:
            return sp.S(self.population.is_optimal)
        if bayes_cutoff is None:
            return sp.Eq(self.first_weight, sp.S.Half)
        return sp.Eq(self.population.cutoff, bayes_cutoff, evaluate=False)

    def derive_matrix(self) -> sp.Matrix:
        population = self.population
        entries: dict[tuple[sp.Symbol, sp.Symbol], sp.Expr] = {}
        for block in filter(None, (population.axial, population.transverse)):
            jacobian = population.derive_jacobian(block)
            if radius in block:
                jacobian, _ = asymptotics.eliminate_parameters(jacobian, block.index(radius))
            names = list(enumerate(block[: jacobian.rows]))
            entries |= {(a, b): jacobian[m, n] for m, a in names for n, b in names}
        return self._join_blocks(lambda a, b: entries[a, b])

    def derive_covariance(self) -> sp.Matrix:
        self._require_score_variance()
        return self._join_blocks(self.population.derive_covariance)

    def derive_a_loss(self) -> sp.Expr:
        self._require_score_variance()
        return self._extract_common_factors(
            self.population.derive_asymptotic_loss().xreplace(self._sampling)
        )

    def _derive_point_influence(self, quantity: sp.Expr) -> sp.Expr:
        return self._convert_to_point(self.population.derive_influence(quantity))

    def derive_parameter_influence(self) -> sp.Matrix:
        # The point is 0 in the further coordinates, and their scores are odd.
        return sp.ImmutableMatrix(
            [self._derive_point_influence(theta) if n < 2 else 0 for theta, n in self._layout]
        )

    def derive_center_influence(self) -> sp.Matrix:
        return self.derive_parameter_influence().reshape(len(CLUSTERS), int(self.dimension))

    def derive_intercept_influence(self) -> sp.Expr:
        return self._derive_point_influence(self.definition.intercept)

    def derive_direction_influence(self) -> sp.Matrix:
        entries = [
            self._derive_point_influence(a) for a in self.definition.direction[: self.dimension]
        ]
        return sp.ImmutableMatrix(entries + [0] * (int(self.dimension) - len(entries)))

    def derive_influence(self) -> sp.Expr:
        slope = self.population.derive_error_rate_slope()
        return slope and slope * self._derive_point_influence(self.population.boundary[0])

    def derive_influence2(self) -> sp.Expr:
        return self._convert_to_point(
            self._extract_common_factors(self.population.derive_second_order_influence())
        )

    def derive_bounded_influence(self) -> sp.Basic:
        return sensitivity.derive_boundedness(self._get_penalty(), self.trim_fraction != 0)

    def derive_gross_error_sensitivity(self) -> sp.Expr:
        if (is_bounded := self.derive_bounded_influence()) == sp.false:
            return sp.oo
        supremum = sensitivity.derive_supremum(self.population, self._get_penalty())
        return sp.Piecewise((supremum / sigma, is_bounded), (sp.oo, True))

    def _get_penalty(self) -> PenaltyForm:
        return self.penalty or PenaltyForm.read(SQUARE(forms.x))

    @property
    def _sampling(self) -> dict[sp.Symbol, int]:
        return {fixed: int(self.is_fixed)}

    @cached_property
    def _unknowns(self) -> dict[sp.Symbol, sp.Expr]:
        """Each value without a closed form as a function, so that ``diff`` does not lose it."""
        arguments = (delta, sigma, self.dimension, *sorted(self.constants.values(), key=str))
        return {name: sp.Function(name.name)(*arguments) for name in self.population.equations}

    def export_formula(self, expression: sp.Basic) -> sp.Basic:
        """Return a result in SymPy's own functions, and in the model's and the point's symbols."""
        population = self.population
        # Each part is converted once, however often it occurs.
        values: dict[sp.Symbol, sp.Expr] = {mu: delta / (2 * sigma), **self.constants}
        values |= {name: value.xreplace(values) for name, value in gaussian.MIDPOINT_VALUES.items()}

        def convert_part(value: sp.Basic) -> sp.Basic:
            unfolded = gaussian.unfold_functions(rewrite_logistic_functions(value))
            return _distribute_coefficients(unfolded).xreplace(values)

        for group in (self._unknowns, population.closed_forms, population.abbreviations):
            values |= {name: convert_part(value) for name, value in group.items()}
        return convert_part(sp.S(expression).xreplace(self._sampling))

    def derive_parts(self, name: str) -> dict[sp.Basic, sp.Basic]:
        """Return the quantity by its name, or the left side of each unknown's equation."""
        if name in _KMEANS_QUANTITIES and not self.definition.has_penalty:
            raise ValueError(f"{name} exists only for the method 2-means")
        if name == "equations":
            return {self._unknowns[key]: value for key, value in self.population.equations.items()}
        return {sp.Symbol(name): sp.S(getattr(self, f"derive_{name}")())}

    def has_transverse_integral(self, part: sp.Basic) -> bool:
        """Return whether ``part`` integrates over the distance from the axis, absent at p = 1."""
        used = [v for key, v in self.population.abbreviations.items() if key in part.free_symbols]
        return any(item.has(*mixture.TRANSVERSE_VARIABLES) for item in (part, *used))


def derive_quantity(name: str, quantities: Quantities) -> sp.Basic | dict[sp.Basic, sp.Basic]:
    """Return one quantity as a formula. A symbolic p is ``DEFAULT_DIMENSION`` for an array."""
    if quantities.dimension == p and name in ARRAY_QUANTITIES:
        quantities = replace(quantities, dimension=sp.Integer(DEFAULT_DIMENSION))
    parts = quantities.derive_parts(name)
    formulas = {key: quantities.export_formula(part) for key, part in parts.items()}
    if quantities.dimension == p and any(map(quantities.has_transverse_integral, parts.values())):
        univariate = replace(quantities, dimension=sp.S.One)
        univariate_parts = univariate.derive_parts(name)
        for key, formula in formulas.items():
            if (part := univariate_parts.get(key.subs(p, 1))) is not None:
                first = univariate.export_formula(part), sp.Eq(p, 1)
                formulas[key] = sp.Piecewise(first, (formula, True), evaluate=False)
    if name == "equations":
        return {key: sp.Eq(value, 0, evaluate=False) for key, value in formulas.items()}
    (formula,) = formulas.values()
    return formula
