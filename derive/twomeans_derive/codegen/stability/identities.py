"""Local identities, such as exp(z) - 1 = expm1(z), that are stable for every argument."""

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

from twomeans_derive.calculus.logistic import logaddexp


class logcosh(sp.Function):  # type: ignore[misc]
    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return tanh(self.args[0])

    def to_piecewise(self) -> sp.Expr:
        # The first form is accurate near 0, and the second cannot overflow.
        z = self.args[0]
        return sp.Piecewise(
            (log1p(2 * sp.sinh(z / 2) ** 2), z**2 < 1), (logaddexp(z, -z) - sp.log(2), True)
        )


class sech(sp.Function):  # type: ignore[misc]
    """Stays 0 where cosh overflows, in its derivatives too."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return -self * tanh(self.args[0])


class tanh(sp.Function):  # type: ignore[misc]
    """SymPy's has the derivative 1 - tanh², which cancels for large arguments."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sech(self.args[0]) ** 2


def _is_positive(term: sp.Expr) -> bool:
    """Whether ``term`` is positive, assuming that a factor such as 1 - weight is."""
    return all(
        factor.is_positive
        or isinstance(factor, sp.exp | sp.cosh)
        or (
            factor.is_Add
            and not any(s.name in "xrp" for s in factor.free_symbols)
            and not factor.is_number
        )
        for factor in sp.Mul.make_args(term)
    )


def _rewrite_complement(value: sp.Expr) -> sp.Expr:
    """Rewrite a multiple of 1 - f(z) without the subtraction, for tanh, erf, cos and cosh."""
    constant, rest = value.as_coeff_Add()
    part = -rest / constant if constant else None
    if isinstance(part, sp.tanh):
        return 2 * constant / (1 + sp.exp(2 * part.args[0]))
    if isinstance(part, sp.cos):
        return 2 * constant * sp.sin(part.args[0] / 2) ** 2
    if isinstance(part, sp.cosh):
        return -2 * constant * sp.sinh(part.args[0] / 2) ** 2
    return constant * sp.erfc(part.args[0]) if isinstance(part, sp.erf) else value


def rewrite_logarithm(value: sp.Expr) -> sp.Expr:
    """log(value), without forming a value that may overflow or underflow."""
    value = _rewrite_complement(value)
    if isinstance(value, sp.exp):
        return apply_identities(value.args[0])
    if isinstance(value, sp.cosh):
        return logcosh(apply_identities(value.args[0]))
    if value.is_Pow and (value.base.is_positive or not value.exp.is_integer or value.exp.is_odd):
        return apply_identities(value.exp) * rewrite_logarithm(value.base)
    if value.is_Mul and _is_positive(value):
        return sp.Add(*map(rewrite_logarithm, value.args))
    if value.is_Add and value.has(sp.exp, sp.cosh) and all(map(_is_positive, value.args)):
        return logaddexp(
            rewrite_logarithm(value.args[0]), rewrite_logarithm(sp.Add(*value.args[1:]))
        )
    rewritten = apply_identities(value)
    if value.is_Add and value.as_coeff_Add()[0] == 1 and not isinstance(-rewritten, Expm1):
        return log1p(apply_identities(value - 1))
    return sp.log(rewritten)


def apply_identities(value: sp.Expr) -> sp.Expr:
    """An equivalent expression. Differentiate it before calling ``lower_functions``."""
    if not value.free_symbols or value.is_Atom:
        return value
    value = _rewrite_complement(value)
    if isinstance(value, sp.log):
        return rewrite_logarithm(value.args[0])
    if isinstance(value, sp.tanh):
        return tanh(apply_identities(value.args[0]))
    if value.is_Add:
        constant, rest = value.as_coeff_Add()
        for term in sp.Add.make_args(rest) if constant else ():
            power = -term / constant
            if isinstance(power, sp.exp) or (power.is_Pow and _has_unit_constant(power)):
                return -constant * Expm1(rewrite_logarithm(power)) + apply_identities(rest - term)
    return value.func(*map(apply_identities, value.args))


def _has_unit_constant(power: sp.Pow) -> bool:
    return bool(power.base.is_positive and power.base.as_coeff_Add()[0] == 1)


class Expm1(sp.Function):  # type: ignore[misc]
    """exp(z) - 1, whose derivative turns back into a plain power where z is a logarithm."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.exp(self.args[0].replace(log1p, lambda z: sp.log(1 + z)))


def lower_functions(value: sp.Expr) -> sp.Expr:
    """Express this module's function classes in those of NumPy and SciPy."""
    return (
        value.replace(logcosh, lambda z: logcosh(z).to_piecewise())
        .replace(Expm1, expm1)
        .replace(sech, lambda z: 1 / sp.cosh(z))
    )
