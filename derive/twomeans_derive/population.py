"""A definition at its root under a spherical mixture: ``asymptotics`` with the integrals done."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property

import sympy as sp

from twomeans_derive import asymptotics
from twomeans_derive.asymptotics import MAX_FACTORED_SYMBOLS
from twomeans_derive.calculus import gaussian
from twomeans_derive.calculus.boundary import Region
from twomeans_derive.calculus.integrals import RegionIntegral
from twomeans_derive.calculus.mixture import SphericalMixture
from twomeans_derive.calculus.posterior import rewrite_logistic_functions
from twomeans_derive.estimators import definition as summary
from twomeans_derive.estimators.definition import Definition, Term
from twomeans_derive.estimators.kmeans import SQUARE, substitute_penalty
from twomeans_derive.notation import (
    LABELS,
    POINT,
    PenaltyCurvature,
    fixed,
    label,
    mu,
    p,
    tau,
    trim,
    u,
    y,
    z,
)

_UNEVALUATED = (sp.Integral, RegionIntegral, sp.Function, sp.Max, sp.Min)


class SuboptimalRuleError(ValueError):
    """A second-order quantity is requested of a rule that is not the Bayes rule."""


def _evaluate_at_sample(expression: sp.Expr, index: int = 0) -> sp.Expr:
    """Return the value at one of a sequence of unremarkable points, all symbols in (0, 1)."""
    symbols = sorted(expression.free_symbols, key=sp.default_sort_key)
    point = {
        s: sp.Rational(sp.prime(3 + n + 5 * index) % 17 + 1, 19) for n, s in enumerate(symbols)
    }
    values = {s: sp.Integer(3) if s.is_integer else sp.Float(v, 50) for s, v in point.items()}
    return rewrite_logistic_functions(expression).xreplace(values).evalf(50)


def _expand_outside_integrals(expression: sp.Expr) -> sp.Expr:
    """Multiply out, but leave the integrands as they are."""
    dummies = {integral: sp.Dummy() for integral in expression.atoms(sp.Integral)}
    return sp.expand_mul(expression.xreplace(dummies)).xreplace({v: k for k, v in dummies.items()})


def _is_zero_at_samples(expression: sp.Expr) -> bool:
    """Test an identity without ``simplify``. Integrals over one range are added under the sign."""
    if expression == 0:
        return True
    parts: dict[sp.Basic, sp.Expr] = {}
    for term in sp.Add.make_args(_expand_outside_integrals(gaussian.unfold_functions(expression))):
        constant, integral = term.as_independent(sp.Integral, as_Add=False)
        if integral != 1 and not isinstance(integral, sp.Integral):
            return False
        key, body = (integral.limits, integral.function) if integral != 1 else ((), 1)
        parts[key] = parts.get(key, 0) + constant * body
    values = (_evaluate_at_sample(part, index) for part in parts.values() for index in range(3))
    return all(abs(complex(value)) < 1e-35 for value in values)


def _drop_duplicates(equations: Iterable[sp.Expr]) -> list[sp.Expr]:
    distinct: list[sp.Expr] = [sp.S.Zero]
    for equation in equations:
        if all(
            _expand_outside_integrals(equation + s * other) != 0
            for other in distinct
            for s in LABELS
        ):
            distinct.append(equation)
    return distinct[1:]


class Population:
    """The root of a definition's equations under a model, and the asymptotics there.

    The root is the one on the axis, and with equal weights the symmetric one if there is one.

    Parameters
    ----------
    definition : Definition
        The method.
    model : SphericalMixture
        The groups.
    penalty : Lambda
        Ω, where the definition has one.
    trim_fraction : Expr
        The trimmed fraction, where the definition has one.

    Attributes
    ----------
    root : dict
        Each parameter's value, in the model's symbols and the keys of the next two.
    closed_forms : dict
        Values that stay folded.
    equations : dict
        For each value that has no closed form, an expression that is zero at the root.
    abbreviations : dict
        The placeholders in the results, and the expressions with integrals that they stand for.
    """

    def __init__(
        self,
        definition: Definition,
        model: SphericalMixture,
        penalty: sp.Lambda = SQUARE,
        trim_fraction: sp.Expr = trim,
    ) -> None:
        self.definition, self.model, self.penalty = definition, model, penalty
        self._constants = {p: model.dimension, trim: trim_fraction}
        has_transverse = model.dimension != 1
        self.axial = definition.axial + definition.isotropic * has_transverse
        self.transverse = definition.transverse * has_transverse
        self.abbreviations: dict[sp.Symbol, sp.Expr] = {}
        self.closed_forms: dict[sp.Symbol, sp.Expr] = {}
        self.equations: dict[sp.Symbol, sp.Expr] = {}
        self.root: dict[sp.Symbol, sp.Expr] = {}
        self._integrate_in_group = cache(self._compute_group_integral)
        self.derive_jacobian = cache(self._derive_jacobian)
        self.derive_response = cache(self._derive_response)
        self._derive_meat_entry = cache(self._compute_meat_entry)
        self._solve_equations()

    @cached_property
    def _start(self) -> dict[sp.Symbol, sp.Expr]:
        scale, weights = self.model.scale, self.model.weights
        log_odds = sp.log(weights[1] / weights[-1]), 2 * mu / scale, 0
        values = dict(zip(summary.LOG_ODDS, log_odds, strict=True))
        values |= dict(zip(summary.GROUP_SCATTER, (scale**2, 0, scale**2), strict=True))
        values[summary.first_weight] = weights[-1]
        for sign, mean in summary.GROUP_MEANS.items():
            values |= {mean[0]: sign * scale * mu, mean[1]: 0}
        start = self.definition.start
        return {theta: sp.S(start[theta]).subs(values) for theta in self.definition.parameters}

    def _iterate_candidates(self) -> Iterator[dict[sp.Symbol, sp.Expr]]:
        """Yield forms of the root, from the one that has all of the start's symmetries to none."""
        start = self._start
        free = start | dict.fromkeys(self.definition.transverse, sp.S.Zero)
        free |= {theta: theta for theta in self.axial}
        with_zeros = free | {theta: sp.S.Zero for theta in self.axial if start[theta] == 0}
        mirrored = dict(with_zeros)
        for theta in self.axial:
            images = [other for other in self.axial if start[other] == -start[theta]]
            if start[theta].is_positive and len(images) == 1:
                value = theta if tau in mirrored.values() else tau
                mirrored |= {theta: value, images[0]: -value}
        yield from [mirrored] * self.model.is_balanced
        yield from [with_zeros] * (with_zeros != free)
        yield free

    def _derive_equations(self) -> list[sp.Expr]:
        self._integrate_in_group.cache_clear()
        rows = map(self.definition.parameters.index, self.axial)
        terms = self.definition.terms
        return _drop_duplicates(
            sum(self.integrate(t, RegionIntegral(t.region.name, t.score[row])) for t in terms)
            for row in rows
        )

    def _solve_equations(self) -> None:
        for candidate in self._iterate_candidates():
            self.root = candidate
            self._guess = {
                value: self._start[theta]
                for theta, value in self.root.items()
                if value.is_Symbol and theta in self.axial
            }
            if len(equations := self._derive_equations()) == len(self._guess):
                break
        else:
            raise ValueError(f"the equations of {self.definition.name} do not fix its parameters")
        unknowns = list(self._guess)
        while solved := self._find_linear_equation(equations, unknowns):
            equation, unknown, value = solved
            equations = [other.subs(unknown, value) for other in equations if other != equation]
            unknowns.remove(unknown)
            if value.has(*gaussian.MIDPOINT_VALUES):
                self.closed_forms[unknown] = value
            else:
                self._substitute_root({unknown: value})
        guess = {unknown: self._guess[unknown] for unknown in unknowns}
        if unknowns and not self._try_start(guess):
            self.equations = dict(zip(unknowns, equations, strict=True))
        self._integrate_in_group.cache_clear()

    def _try_start(self, guess: Mapping[sp.Symbol, sp.Expr]) -> bool:
        """Adopt the start if it is the root, as for a method that fits the true model."""
        if not self.model.is_normal or self.definition.has_penalty:
            return False
        previous = self.root
        self._substitute_root(guess)
        if not (is_root := all(map(_is_zero_at_samples, self._derive_equations()))):
            self.root = previous
        return is_root

    def _substitute_root(self, values: Mapping[sp.Symbol, sp.Expr]) -> None:
        self.root = {theta: value.xreplace(values) for theta, value in self.root.items()}

    @staticmethod
    def _find_linear_equation(
        equations: Sequence[sp.Expr], unknowns: Sequence[sp.Symbol]
    ) -> tuple[sp.Expr, sp.Symbol, sp.Expr] | None:
        for equation in equations:
            present = [unknown for unknown in unknowns if equation.has(unknown)]
            if len(present) != 1 or any(a.has(*present) for a in equation.atoms(*_UNEVALUATED)):
                continue
            slope = sp.expand_mul(equation.diff(present[0]))
            if slope != 0 and not slope.has(*present):
                value = -equation.subs(present[0], 0) / slope
                return equation, present[0], value if value.has(sp.Integral) else sp.cancel(value)
        return None

    def _get_sign(self, slope: sp.Expr) -> int:
        """Return the sign of a face's slope, which is taken to be that at the start."""
        return int(sp.sign(_evaluate_at_sample(slope.xreplace(self._guess))))

    def evaluate(self, expression: sp.Expr) -> sp.Expr:
        """Return an expression of the definition at the root, with the penalty written in."""
        value = sp.S(expression).xreplace(self.root | self._constants)
        return substitute_penalty(value, self.penalty)

    def _compute_group_integral(
        self, region: Region, integrand: sp.Expr, sign: int, face_index: int | None = None
    ) -> sp.Expr:
        slopes = {
            symbol: self.model.derive_log_density_slope(sign, axis)
            for axis, symbol in asymptotics.LOG_DENSITY_GRADIENT.items()
            if integrand.has(symbol)
        }
        levels = [self.evaluate(face.level).xreplace({label: sign}) for face in region.faces]
        body = self.evaluate(sp.S(integrand).xreplace({label: sign})).xreplace(slopes)
        if face_index is not None:
            # A speed is divided by the modulus of the level's slope.
            body = body.replace(
                lambda node: isinstance(node, sp.Abs) and not node.has(*POINT),
                lambda node: self._get_sign(node.args[0]) * node.args[0],
            )
        integral = self.model.integrate(body, sign, levels, face_index, self._get_sign)
        return self.model.weights[sign] * integral

    def integrate(self, term: Term, integrals: sp.Expr) -> sp.Expr:
        """Return a sum of integrals over a term's region and faces, under the mixture."""
        domains: list[tuple[sp.Symbol, int | None]] = [(term.region.name, None)]
        domains += [(face.name, index) for index, face in enumerate(term.region.faces)]
        return sp.Add(
            *(
                self._integrate_in_group(term.region, integrand, sign, face_index)
                for name, face_index in domains
                if (integrand := sp.S(asymptotics.get_integrand(sp.S(integrals), name))) != 0
                for sign in LABELS
            )
        )

    def abbreviate(self, expression: sp.Expr) -> sp.Expr:
        """Return a closed form simplified, and anything else as a multiple of a placeholder."""
        if not expression.has(*_UNEVALUATED):
            return self.simplify(expression)
        powers = {power for power in expression.atoms(sp.Pow) if power.exp.free_symbols}
        items = sorted(expression.atoms(*_UNEVALUATED) | powers, key=str)
        dummies = {item: sp.Dummy(f"item_{n:03}") for n, item in enumerate(items)}
        expanded = sp.expand(expression.xreplace(dummies))
        is_small = len(expanded.free_symbols) <= MAX_FACTORED_SYMBOLS
        product = sp.factor(expanded) if is_small else sp.factor_terms(expanded)
        constant, rest = product.as_independent(*dummies.values(), as_Add=False)
        if not product.has(*dummies.values()):
            return self.simplify(product)
        base, exponent = rest.as_base_exp()
        value = base.xreplace({dummy: item for item, dummy in dummies.items()})
        return constant * self._get_placeholder(value) ** exponent

    def _get_placeholder(self, value: sp.Expr) -> sp.Expr:
        for placeholder, known in self.abbreviations.items():
            if known in (value, -value):
                return placeholder if known == value else -placeholder
        placeholder = sp.Dummy(f"integral_{len(self.abbreviations) + 1:03}", real=True)
        self.abbreviations[placeholder] = value
        return placeholder

    def simplify(self, expression: sp.Expr) -> sp.Expr:
        """Return a rational function factored, each factor in its shortest form at the root.

        The shortest forms are also those that do not cancel as the groups approach each other.
        """
        if len(expression.free_symbols) > MAX_FACTORED_SYMBOLS:
            return expression
        if len(self.closed_forms) != 1:
            factored = sp.factor(expression)
            return (
                factored if sp.count_ops(factored) <= 2 * sp.count_ops(expression) else expression
            )
        without_density, without_mass = self._eliminations

        def shorten_factor(factor: sp.Expr) -> sp.Expr:
            forms = factor, sp.factor(factor.xreplace(without_mass))
            return min(forms, key=lambda form: len(sp.Add.make_args(sp.expand(form))))

        factored = sp.factor(expression.xreplace(without_density))
        powers = (factor.as_base_exp() for factor in sp.Mul.make_args(factored))
        return sp.Mul(
            *(shorten_factor(base) ** n if base.is_Add else base**n for base, n in powers)
        )

    @cached_property
    def _eliminations(self) -> list[dict[sp.Symbol, sp.Expr]]:
        ((unknown, value),) = self.closed_forms.items()
        return [
            dict(zip([name], sp.solve(unknown - value, name), strict=False))
            for name in gaussian.MIDPOINT_VALUES
        ]

    def _derive_jacobian(self, block: tuple[sp.Symbol, ...]) -> sp.ImmutableMatrix:
        """Return the block of M for ``axial`` or ``transverse``; parity makes the rest zero."""

        def derive_entry(row: int, parameter: sp.Symbol) -> sp.Expr:
            total = sp.S.Zero
            for term in self.definition.terms:
                entry = asymptotics.derive_jacobian_entry(term, row, parameter)
                if entry.has(PenaltyCurvature):
                    entry = asymptotics.derive_density_form(term, row, parameter)
                total += self.integrate(term, entry)
            return self.abbreviate(total)

        rows = map(self.definition.parameters.index, block)
        return sp.ImmutableMatrix([[derive_entry(row, theta) for theta in block] for row in rows])

    def _derive_response(self, block: tuple[sp.Symbol, ...]) -> sp.ImmutableMatrix:
        return asymptotics.derive_response(self.derive_jacobian(block))

    def derive_score_weights(self, quantity: sp.Expr) -> dict[int, sp.Expr]:
        """Return a function of the parameters' influence per unit of each score, by its row."""
        weights: dict[int, sp.Expr] = {}
        for block in filter(None, (self.axial, self.transverse)):
            gradient = sp.Matrix(
                [[self.abbreviate(self.evaluate(quantity.diff(t))) for t in block]]
            )
            if any(gradient):
                rows = map(self.definition.parameters.index, block)
                values = map(self.simplify, gradient * self.derive_response(block))
                weights |= dict(zip(rows, values, strict=True))
        return {row: weight for row, weight in weights.items() if weight != 0}

    def _compute_meat_entry(self, first_row: int, second_row: int) -> sp.Expr:
        entry = asymptotics.derive_meat_entry(
            self.definition.terms,
            (first_row, second_row),
            self._integrate_in_group,
            self.model.weights,
        )
        between = sp.Add(*(t.subs(fixed, 1) for t in sp.Add.make_args(entry) if t.has(fixed)))
        return self.abbreviate(entry.xreplace({fixed: 0})) + fixed * self.abbreviate(between)

    def derive_meat_entry(self, first: sp.Symbol, second: sp.Symbol) -> sp.Expr:
        """Return the covariance of the scores that belong to two parameters."""
        return self._derive_meat_entry(
            *sorted(map(self.definition.parameters.index, (first, second)))
        )

    def derive_covariance(self, first: sp.Expr, second: sp.Expr) -> sp.Expr:
        """Return the asymptotic covariance of two functions of the parameters."""
        weights = [self.derive_score_weights(quantity) for quantity in (first, second)]
        rows = sorted({*weights[0], *weights[1]})
        if not all(weights):
            return sp.S.Zero
        response = sp.Matrix([[weight.get(row, 0) for row in rows] for weight in weights])
        meat = sp.Matrix([[self._derive_meat_entry(*sorted((a, b))) for b in rows] for a in rows])
        # Multiplying out a sandwich of several unevaluated integrals only lengthens it.
        is_short = len(response.free_symbols & self.abbreviations.keys()) <= 2
        overall, between = (
            (self.simplify if is_short else sp.S)(
                asymptotics.derive_covariance(response, part)[0, 1]
            )
            for part in (meat.xreplace({fixed: 0}), meat.diff(fixed))
        )
        return overall + fixed * between

    @cached_property
    def _sides(self) -> dict[sp.Expr, sp.Symbol]:
        """For each face's level, a symbol that is -1 where it is negative and 1 elsewhere."""
        sides: dict[sp.Expr, sp.Symbol] = {}
        for term in self.definition.terms:
            for face in term.region.faces:
                if sp.expand(-face.level) not in sides:
                    sides.setdefault(sp.expand(face.level), sp.Dummy("side", real=True))
        return sides

    def derive_influence(self, quantity: sp.Expr) -> sp.Expr:
        """Return the influence of the point (u, y, z) on a function of the parameters."""
        weights, total = self.derive_score_weights(quantity), sp.S.Zero
        for term in self.definition.terms:
            levels = [sp.expand(face.level) for face in term.region.faces]
            sides = (self._sides.get(level) or -self._sides[-level] for level in levels)
            score = sum(weight * self.evaluate(term.score[row]) for row, weight in weights.items())
            total += sp.prod((1 - side) / 2 for side in sides) * score
        if total.has(*_UNEVALUATED) or not total.is_polynomial(*POINT) or self.equations:
            return total
        expanded = sp.expand(total)
        for sign in (label, *self._sides.values()):
            expanded = expanded.replace(
                lambda node, sign=sign: node.is_Pow and node.base == sign,
                lambda power: power.base ** (power.exp % 2),
            )
        return self.simplify(expanded)

    def get_side_values(self) -> dict[sp.Symbol, sp.Expr]:
        """Return the placeholders of ``derive_influence`` for the side of each face."""
        values = {}
        for level, side in self._sides.items():
            value = sp.expand(self.evaluate(level))
            slope, condition = value.diff(u), sp.factor_terms(value) < 0
            if slope != 0 and not slope.has(label, *POINT) and not value.has(y, z):
                edge = sp.factor(-value.subs(u, 0) / slope)
                condition = u < edge if self._get_sign(slope) > 0 else u > edge
            values[side] = sp.Piecewise((-1, condition), (1, True))
        return values

    @cached_property
    def boundary(self) -> sp.ImmutableMatrix:
        """The cut-off and the tilt, as functions of the parameters."""
        rule = self.definition.direction, self.definition.intercept
        boundary = asymptotics.derive_cut_and_tilt(*rule)
        if self.model.dimension != 1 and sp.cancel(self.evaluate(boundary[1])) != 0:
            raise ValueError(f"the rule of {self.definition.name} is not normal to the axis")
        return boundary

    @cached_property
    def cutoff(self) -> sp.Expr:
        return sp.factor(self.evaluate(self.boundary[0]))

    def _integrate_on_boundary(self, integrand: sp.Expr, symbols: Sequence[sp.Symbol]) -> sp.Expr:
        """Integrate an expression that is linear in the groups' weighted densities or slopes."""
        is_slope, total = asymptotics.own_slope in symbols, sp.S.Zero
        for (sign, weight), symbol in zip(self.model.weights.items(), symbols, strict=True):
            factor = self.model.derive_log_density_slope(sign, u) if is_slope else 1
            body = integrand.diff(symbol) * factor
            total += weight * self.model.integrate(body, sign, [u - self.cutoff], 0)
        return self.abbreviate(total)

    @cached_property
    def is_optimal(self) -> bool:
        """Whether the rule is the Bayes rule for all values of the symbols."""
        bayes_cutoff = self.model.derive_bayes_cutoff()
        if bayes_cutoff is None or self.cutoff.has(sp.Integral):
            return False
        is_equal = _is_zero_at_samples(self.cutoff - bayes_cutoff)
        if not is_equal and self.definition.dimension and self.cutoff.has(*self.equations):
            raise ValueError(
                f"SymPy finds no symmetry or closed form that decides whether "
                f"{self.definition.title} is the Bayes rule; analyze decides it numerically"
            )
        return is_equal

    def derive_error_rate_slope(self) -> sp.Expr:
        """Return the derivative of the error rate in the cut-off."""
        if self.is_optimal and not self.model.is_balanced:
            return sp.S.Zero
        slope = asymptotics.derive_error_rate_derivative(1).diff(asymptotics.boundary_speed)
        densities = asymptotics.own_density, asymptotics.other_density
        return self._integrate_on_boundary(slope, densities)

    @cached_property
    def curvatures(self) -> dict[sp.Symbol, sp.Expr]:
        """κ₀ and κ₂ of Proposition 3."""
        if not self.is_optimal:
            raise SuboptimalRuleError(
                f"IF2 and A-Loss need the Bayes rule, and {self.definition.title} is not that "
                "at these weights"
            )
        slopes = asymptotics.own_slope, asymptotics.other_slope
        integrands = asymptotics.derive_curvature_integrands()
        return {name: self._integrate_on_boundary(f, slopes) for name, f in integrands.items()}

    @cached_property
    def boundary_variances(self) -> dict[sp.Symbol, sp.Expr]:
        """The asymptotic variances of the cut-off, and of one coordinate of the tilt."""
        names = asymptotics.cut_variance, asymptotics.tilt_variance
        return {n: self.derive_covariance(q, q) for n, q in zip(names, self.boundary, strict=True)}

    @cached_property
    def boundary_influences(self) -> dict[sp.Symbol, sp.Expr]:
        """The influence functions of the cut-off, and of the tilt along y."""
        names = asymptotics.cut_influence, asymptotics.tilt_influence
        return {n: self.derive_influence(q) for n, q in zip(names, self.boundary, strict=True)}

    def derive_second_order_influence(self) -> sp.Expr:
        """Return IF2 of the error rate, at a point with z = 0."""
        values = self.curvatures | self.boundary_influences
        form = asymptotics.SECOND_ORDER_INFLUENCE.xreplace(values)
        return form.xreplace({side**2: 1 for side in (label, *self._sides.values())})

    def derive_asymptotic_loss(self) -> sp.Expr:
        """Return A-Loss, with the symbol ``fixed`` for the sampling scheme."""
        values = self.curvatures | self.boundary_variances | {p: self.model.dimension}
        return asymptotics.derive_asymptotic_loss().xreplace(values)
