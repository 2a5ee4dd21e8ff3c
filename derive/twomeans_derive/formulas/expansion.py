"""Asymptotic expansions that keep their remainder, and so equal the expression everywhere.

An expression in t is written as a few terms with exact coefficients, in decreasing order as
t → ∞, plus one remainder term. The terms that cancel in floating point cancel here symbolically.
The remainder is computed by a sequence of assignments, in which nothing large is subtracted.
"""

from collections.abc import Callable, Iterable
from functools import cmp_to_key, lru_cache, reduce
from itertools import count, islice, pairwise

import sympy as sp
from sympy.codegen.cfunctions import log1p
from sympy.core.evalf import PrecisionExhausted

# The logarithm of each monomial, such as -t/2 - 2*log(t), and its coefficient.
type Series = dict[sp.Expr, sp.Expr]

t = sp.Dummy("t", positive=True)
MAX_ORDER = 10
# Terms of the polynomial that evaluates a Taylor remainder at small arguments.
TAYLOR_TERM_COUNT = 24
_ZERO, _ONE = sp.S.Zero, sp.S.One
# A value of p, or of t in a bounded factor, at which no coefficient vanishes by coincidence.
_GENERIC_VALUE = sp.Rational(1_234_577, 524_287)


class ExpansionError(Exception):
    """The expression has no real expansion."""


class OrderTooLowError(ExpansionError):
    """Every exact term has cancelled; a higher ``order`` may succeed."""


def _substitute_generic_values(expression: sp.Expr) -> sp.Expr:
    return expression.xreplace(dict.fromkeys(expression.free_symbols, _GENERIC_VALUE))


@lru_cache(maxsize=4096)
def _get_sign(expression: sp.Expr) -> int:
    """The sign of a coefficient; 0 also for an unsimplified zero such as log(4) - 2*log(2)."""
    try:
        value = _substitute_generic_values(expression).evalf(5, maxn=400, strict=True)
    except PrecisionExhausted:
        return 0
    if not value.is_real:
        raise ExpansionError
    return int(sp.sign(value))


def _split_log_monomial(log_monomial: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """Its monomials, which all tend to infinity, and their coefficients."""
    terms: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(log_monomial):
        coefficient, monomial = term.as_independent(t, as_Add=False)
        terms[monomial] = terms.get(monomial, _ZERO) + coefficient
    return {monomial: value for monomial, value in terms.items() if _get_sign(value)}


def _compute_log(monomial: sp.Expr) -> sp.Expr:
    return sp.expand_log(sp.log(monomial), force=True)


def _compare_monomials(left: sp.Expr, right: sp.Expr) -> int:
    nodes = (*sp.preorder_traversal(left), *sp.preorder_traversal(right))
    if all(node == t or isinstance(node, sp.log) for node in nodes):
        return int(right.count(sp.log) - left.count(sp.log))
    return _get_growth(_compute_log(left) - _compute_log(right))


@lru_cache(maxsize=4096)
def _get_growth(log_monomial: sp.Expr) -> int:
    """1, 0 or -1 as the monomial tends to infinity, is constant or tends to 0."""
    terms = _split_log_monomial(log_monomial)
    return _get_sign(terms[max(terms, key=cmp_to_key(_compare_monomials))]) if terms else 0


def _compare_keys(left: sp.Expr, right: sp.Expr) -> int:
    """Orders the keys of a series, the largest monomial first."""
    return _get_growth(right - left)


def _build_monomial(log_monomial: sp.Expr) -> sp.Expr:
    powers, exponent = _ONE, _ZERO
    for monomial, coefficient in _split_log_monomial(log_monomial).items():
        if isinstance(monomial, sp.log):
            powers *= monomial.args[0] ** coefficient
        else:
            exponent += coefficient * monomial
    return powers * sp.exp(exponent)


def sum_series(series: Series) -> sp.Expr:
    return sp.Add(*(coefficient * _build_monomial(key) for key, coefficient in series.items()))


def _get_taylor_coefficient(function: type[sp.Function], center: sp.Expr, k: int) -> sp.Expr:
    if k == 0:
        return function(center)
    if function is sp.erf:
        gaussian = 2 * sp.exp(-(center**2)) / sp.sqrt(sp.pi)
        return (-1) ** (k - 1) * sp.hermite(k - 1, center) * gaussian / sp.factorial(k)
    if function is sp.atan:
        imaginary_part = sp.im(sp.expand((center + sp.I) ** k))
        return (-1) ** (k - 1) * imaginary_part / (k * (1 + center**2) ** k)
    return function(center + k * sp.pi / 2) / sp.factorial(k)


class Expander:
    """Expands to ``order`` exact terms.

    ``assignments`` defines the symbols in the remainders. A result holds at every t where it is
    finite and all of ``positivity_conditions`` are positive.
    """

    def __init__(self, order: int) -> None:
        self.order = order
        self.assignments: dict[sp.Symbol, sp.Expr] = {}
        self.positivity_conditions: list[sp.Expr] = []
        self._cache: dict[sp.Expr, Series] = {}

    def expand_expression(self, expression: sp.Expr) -> Series:
        if expression not in self._cache:
            self._cache[expression] = self._expand_node(expression)
        return self._cache[expression]

    def get_leading_term(self, series: Series) -> tuple[sp.Expr, sp.Expr]:
        key, coefficient = next(iter(series.items()), (_ZERO, _ZERO))
        if not self._is_exact(coefficient):
            raise OrderTooLowError
        return key, coefficient

    def _is_exact(self, coefficient: sp.Expr) -> bool:
        return self.assignments.keys().isdisjoint(coefficient.free_symbols)

    def _assign_symbol(self, name: str, value: sp.Expr) -> sp.Symbol:
        symbol = sp.Dummy(name)
        self.assignments[symbol] = value
        return symbol

    def _collect_terms(self, terms: Iterable[tuple[sp.Expr, sp.Expr]]) -> Series:
        """Sum like terms, and merge everything after the exact terms into one remainder."""
        totals: Series = {}
        for key, coefficient in terms:
            totals[key] = totals.get(key, _ZERO) + coefficient
        keys = sorted(totals, key=cmp_to_key(_compare_keys))
        series: Series = {}
        for index, key in enumerate(keys):
            coefficient = totals[key]
            is_exact = self._is_exact(coefficient)
            if coefficient == 0 or (is_exact and _get_sign(coefficient) == 0):
                continue
            if is_exact and len(series) < self.order:
                series[key] = sp.expand_mul(coefficient, deep=False)
                continue
            remainder = sum_series({other - key: totals[other] for other in keys[index:]})
            is_sum = remainder.is_Add
            series[key] = self._assign_symbol("remainder", remainder) if is_sum else remainder
            break
        return series

    def _add_series(self, *summands: Series) -> Series:
        return self._collect_terms(term for series in summands for term in series.items())

    def _multiply_series(self, left: Series, right: Series) -> Series:
        return self._collect_terms(
            (a + b, c * d) for a, c in left.items() for b, d in right.items()
        )

    def _factor_leading_term(self, series: Series) -> tuple[sp.Expr, sp.Expr, Series]:
        """key, c and d → 0 such that the series is c * exp(key) * (1 + d)."""
        key, coefficient = self.get_leading_term(series)
        if not series:
            raise ExpansionError
        ratios = {other - key: value / coefficient for other, value in series.items()}
        del ratios[_ZERO]
        return key, coefficient, ratios

    def _split_by_growth(self, series: Series) -> tuple[Series, sp.Expr, Series]:
        """The terms that tend to infinity, the constant term, and the terms that tend to 0."""
        large = {key: value for key, value in series.items() if _get_growth(key) > 0}
        small = {key: value for key, value in series.items() if _get_growth(key) < 0}
        constant = series.get(_ZERO, _ZERO)
        if not self._is_exact(constant):
            raise OrderTooLowError
        return large, constant, small

    def _compose_taylor_series(
        self,
        function: Callable[[sp.Expr], sp.Expr],
        get_coefficient: Callable[[int], sp.Expr],
        small: Series,
    ) -> Series:
        """``function`` of a series that tends to 0, given its Taylor coefficients at 0."""
        if not small:
            return self._collect_terms([(_ZERO, get_coefficient(0))])
        nonzero = ((k, c) for k in count() if (c := sp.S(get_coefficient(k))) != 0)
        head, tail = dict(islice(nonzero, self.order)), list(islice(nonzero, TAYLOR_TERM_COUNT))
        degree, scale = tail[0]
        argument = self._assign_symbol("argument", sum_series(small))
        polynomial = _ONE
        for (low, a), (high, b) in reversed(list(pairwise(tail))):
            polynomial = 1 + sp.Mul(b / a, argument ** (high - low), polynomial)
        # The polynomial applies where its last term rounds away, which adapts to any precision.
        last_term = tail[-1][1] / scale * argument ** (tail[-1][0] - degree)
        is_converged = self._assign_symbol("convergence_test", 1 + sp.Abs(last_term)) <= 1
        nonzero_argument = self._assign_symbol(
            "argument", sp.Piecewise((1, is_converged), (argument, True))
        )
        difference = function(nonzero_argument) - sum(
            coefficient * nonzero_argument**k for k, coefficient in head.items()
        )
        quotient = difference / (scale * nonzero_argument**degree)
        remainder = sp.Piecewise((polynomial, is_converged), (quotient, True))
        head[degree] = scale * self._assign_symbol("taylor_remainder", remainder)
        return self._evaluate_polynomial([head.get(k, _ZERO) for k in range(degree + 1)], small)

    def _evaluate_polynomial(self, coefficients: list[sp.Expr], argument: Series) -> Series:
        result: Series = {}
        for coefficient in reversed(coefficients):
            result = self._add_series({_ZERO: coefficient}, self._multiply_series(result, argument))
        return result

    def _expand_reciprocal(self, series: Series) -> Series:
        key, coefficient, small = self._factor_leading_term(series)
        remainder = self._assign_symbol("reciprocal", 1 / (1 + sum_series(small)))
        geometric = [(-_ONE) ** k for k in range(self.order)] + [(-1) ** self.order * remainder]
        return self._multiply_series(
            {-key: 1 / coefficient}, self._evaluate_polynomial(geometric, small)
        )

    def _expand_power(self, base: sp.Expr, exponent: sp.Expr) -> Series:
        if not exponent.is_Rational:
            logarithm = self._expand_logarithm(base)
            return self._expand_exp(
                self._multiply_series(self.expand_expression(exponent), logarithm)
            )
        series = self.expand_expression(base)
        if exponent == -1:
            return self._expand_reciprocal(series)
        if exponent.is_Integer:
            series = series if exponent > 0 else self.expand_expression(1 / base)
            return reduce(self._multiply_series, [series] * abs(exponent))
        key, coefficient, small = self._factor_leading_term(series)
        if _get_sign(coefficient) < 0:
            raise ExpansionError
        self._require_positive_monomial(key)
        binomial = self._compose_taylor_series(
            lambda d: (1 + d) ** exponent, lambda k: sp.binomial(exponent, k), small
        )
        return self._multiply_series({exponent * key: coefficient**exponent}, binomial)

    def _require_positive_monomial(self, key: sp.Expr) -> None:
        self.positivity_conditions += [call.args[0] for call in key.atoms(sp.log)]

    def _expand_exp(self, series: Series) -> Series:
        large, constant, small = self._split_by_growth(series)
        if not all(map(self._is_exact, large.values())):
            raise OrderTooLowError
        if any(value.has(t) for value in large.values()):
            raise ExpansionError  # the exponent oscillates
        taylor = self._compose_taylor_series(sp.exp, lambda k: 1 / sp.factorial(k), small)
        return self._multiply_series({sp.expand_mul(sum_series(large)): sp.exp(constant)}, taylor)

    def _expand_logarithm(self, argument: sp.Expr) -> Series:
        sign, series = self._expand_log_magnitude(argument)
        if sign < 0:
            raise ExpansionError
        return series

    def _expand_log_magnitude(self, argument: sp.Expr) -> tuple[int, Series]:
        """The sign of ``argument`` and log|argument|, which avoids expanding its factors."""
        if isinstance(argument, sp.exp):
            return 1, self.expand_expression(argument.args[0])
        if argument.is_Mul:
            signs, logarithms = zip(*map(self._expand_log_magnitude, argument.args), strict=True)
            return (-1) ** signs.count(-1), self._add_series(*logarithms)
        if argument.is_Pow:
            sign, logarithm = self._expand_log_magnitude(argument.base)
            if sign < 0 and not argument.exp.is_Integer:
                raise ExpansionError
            product = self._multiply_series(self.expand_expression(argument.exp), logarithm)
            return (sign if argument.exp.is_odd else 1), product
        key, coefficient, small = self._factor_leading_term(self.expand_expression(argument))
        self._require_positive_monomial(key)
        sign = _get_sign(coefficient)
        terms = [(_ZERO, sp.log(sign * coefficient))]
        terms += [(_compute_log(m), factor) for m, factor in _split_log_monomial(key).items()]
        taylor = self._compose_taylor_series(
            log1p, lambda k: sp.Rational((-1) ** (k + 1), k) if k else _ZERO, small
        )
        return sign, self._collect_terms([*terms, *taylor.items()])

    def _expand_bounded_function(self, function: type[sp.Function], argument: sp.Expr) -> Series:
        """sin, cos, atan or erf."""
        series = self.expand_expression(argument)
        large, center, small = self._split_by_growth(series)
        if center.free_symbols or (large and function in (sp.sin, sp.cos)):
            return {_ZERO: function(argument)}
        if not large:
            return self._compose_taylor_series(
                lambda d: function(center + d),
                lambda k: _get_taylor_coefficient(function, center, k),
                small,
            )
        sign = _get_sign(self.get_leading_term(series)[1])
        magnitude = sign * argument
        self.positivity_conditions.append(sign * sum_series(series))
        if function is sp.atan:
            return self.expand_expression(sign * (sp.pi / 2 - sp.atan(1 / magnitude)))
        # erfc(z) = exp(-z²)/(z √π) times a divergent series in 1/z², whose remainder is exact too.
        asymptotic = self._compose_taylor_series(
            lambda d: sp.erfc(1 / sp.sqrt(d)) * sp.exp(1 / d) * sp.sqrt(sp.pi) / sp.sqrt(d),
            lambda k: (-1) ** k * sp.rf(sp.S.Half, k),
            self.expand_expression(magnitude**-2),
        )
        factor = self.expand_expression(
            -sign * sp.exp(-(magnitude**2)) / magnitude / sp.sqrt(sp.pi)
        )
        # Not collected: at order 1 that would merge the complement into a remainder.
        return {_ZERO: sp.S(sign)} | self._multiply_series(factor, asymptotic)

    def _expand_node(self, node: sp.Expr) -> Series:
        if not node.has(t):
            return self._collect_terms([(_ZERO, node)])
        if node == t:
            return {sp.log(t): _ONE}
        if node.is_Add:
            return self._add_series(*map(self.expand_expression, node.args))
        if node.is_Mul:
            return reduce(self._multiply_series, map(self.expand_expression, node.args))
        if node.is_Pow:
            return self._expand_power(node.base, node.exp)
        (z,) = node.args
        match node:
            case sp.exp():
                return self._expand_exp(self.expand_expression(z))
            case sp.log():
                return self._expand_logarithm(z)
            case sp.sin() | sp.cos() | sp.atan() | sp.erf():
                return self._expand_bounded_function(node.func, z)
            case sp.erfc():
                return self.expand_expression(1 - sp.erf(z))
            case sp.sinh() | sp.cosh():
                return self.expand_expression(node.rewrite(sp.exp, deep=False))
            case sp.tanh():
                return self.expand_expression(1 - 2 / (1 + sp.exp(2 * z)))
            case sp.asinh():
                return self._expand_logarithm(z + sp.sqrt(1 + z**2))
        raise ExpansionError


def find_limit_by_expansion(expression: sp.Expr) -> sp.Expr | None:
    """The limit as t → ∞, if the leading term decides it."""
    for order in range(1, MAX_ORDER + 1):
        expander = Expander(order)
        try:
            key, coefficient = expander.get_leading_term(expander.expand_expression(expression))
        except OrderTooLowError:
            continue
        except ExpansionError:
            break
        limits = {-1: _ZERO, 0: coefficient, 1: _get_sign(coefficient) * sp.oo}
        return None if coefficient.has(t) else limits[_get_growth(key)]
    return None
