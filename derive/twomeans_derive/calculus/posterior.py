"""Normal integrals of rational functions of exp(μu), such as posterior probabilities."""

from collections.abc import Callable
from functools import lru_cache

import sympy as sp

from twomeans_derive.calculus import gaussian
from twomeans_derive.calculus.integrals import build_integral
from twomeans_derive.notation import mu, u

# exp(μu), and its even and odd parts.
_growth, _cosh, _sinh = sp.symbols("growth cosh sinh", cls=sp.Dummy, positive=True)


def rewrite_logistic_functions(expression: sp.Expr) -> sp.Expr:
    """Return ``expression`` with ``expit`` and ``logaddexp`` in SymPy's own functions."""
    forms: dict[str, Callable[..., sp.Expr]] = {
        "expit": lambda a: 1 / (1 + sp.exp(-a)),
        "logaddexp": lambda a, b: sp.Max(a, b) + sp.log(1 + sp.exp(-abs(a - b))),
    }
    return expression.replace(
        lambda node: node.is_Function and node.func.__name__ in forms,
        lambda call: forms[call.func.__name__](*call.args),
    )


def _convert_to_rational(integrand: sp.Expr) -> sp.Expr | None:
    rewritten = rewrite_logistic_functions(integrand)
    expanded = sp.expand(rewritten, mul=False, multinomial=False)
    parts = {
        call: sp.expand(call.exp).as_independent(u, as_Add=True) for call in expanded.atoms(sp.exp)
    }
    powers = {call: sp.cancel(exponent / (mu * u)) for call, (_, exponent) in parts.items()}
    if not powers or not all(power.is_Integer for power in powers.values()):
        return None
    rational = expanded.xreplace(
        {call: sp.exp(parts[call][0]) * _growth**n for call, n in powers.items()}
    )
    return sp.cancel(rational) if rational.is_rational_function(_growth, u) else None


def _integrate_exponential_polynomial(polynomial: sp.Expr) -> sp.Expr:
    """Return the integral against φ(μ) exp(-u²/2). Each power of exp(μu) shifts the mean."""
    halves = {_cosh: (_growth + 1 / _growth) / 2, _sinh: (_growth - 1 / _growth) / 2}
    total = sp.S.Zero
    for term in sp.Add.make_args(sp.expand(polynomial.xreplace(halves))):
        coefficient, power = term.as_coeff_exponent(_growth)
        mass = (
            sp.exp((power**2 - 1) * mu**2 / 2)
            if power
            else gaussian.midpoint_density * sp.sqrt(2 * sp.pi)
        )
        total += mass * gaussian.compute_expectation(coefficient.subs(u, u + power * mu), u)
    return total


@lru_cache(maxsize=1024)
def integrate_posterior(integrand: sp.Expr) -> sp.Expr | None:
    """Return the integral of ``integrand`` times φ(u - μ), or None if it is not of this kind.

    The result is a closed form plus multiples of a few canonical integrals, so that equal
    integrals are recognised as equal.
    """
    if (rational := _convert_to_rational(integrand)) is None:
        return None
    # φ(u - μ) is φ(μ) exp(μu) exp(-u²/2), and only the even part of the rest counts.
    numerator, denominator = sp.fraction(sp.cancel(rational * _growth))
    if denominator.has(u):
        return None
    conjugate = denominator.subs(_growth, _cosh - _sinh)
    numerator, denominator = (
        sp.rem(
            sp.expand(part.subs(_growth, _cosh + _sinh) * conjugate), _sinh**2 - _cosh**2 + 1, _sinh
        )
        for part in (numerator, denominator)
    )
    even = sp.expand(numerator + numerator.xreplace({u: -u, _sinh: -_sinh})) / 2
    quotient, remainder = sp.div(even, denominator, _cosh)
    functions = {_cosh: sp.cosh(mu * u), _sinh: sp.sinh(mu * u)}
    total = _integrate_exponential_polynomial(quotient)
    for term in sp.Add.make_args(sp.expand(remainder)):
        part = sp.factor(term / denominator).xreplace(functions) * sp.exp(-(u**2) / 2)
        total += gaussian.midpoint_density * build_integral(part, (u, -sp.oo, sp.oo))
    return total
