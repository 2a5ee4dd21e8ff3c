"""``tm.derive_formula``."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import islice, product

import sympy as sp

from twomeans import symbols
from twomeans.resolve import parse_family, parse_penalty, resolve_family, resolve_penalty
from twomeans.rules import DerivedMethod
from twomeans.types import FormulaLike
from twomeans_derive.calculus.mixture import TRANSVERSE_VARIABLES, InfiniteMomentError
from twomeans_derive.estimators import get_definitions
from twomeans_derive.estimators.definition import Definition
from twomeans_derive.estimators.kmeans import define_kmeans
from twomeans_derive.formulas.forms import FamilyForm, PenaltyForm
from twomeans_derive.formulas.pieces import Pieces
from twomeans_derive.normal_losses import SAMPLINGS, TWO_MEANS
from twomeans_derive.population import SuboptimalRuleError
from twomeans_derive.quantities import (
    ARRAY_QUANTITIES,
    SCALAR_QUANTITIES,
    Quantities,
    derive_quantity,
)
from twomeans_derive.work_limit import run_with_call_limit
from twomeans_generated.catalogue import FAMILIES, PENALTIES
from twomeans_numeric.core import validation
from twomeans_numeric.core.errors import MomentError, NotOptimalError
from twomeans_numeric.core.formulas import ParametrizedFormula

MAX_ARRAY_DIMENSION = 50
# An argument of a built-in that is a name, and not a number.
_NAMED_ARGUMENT = re.compile(r"(?<=[(,=])\s*([A-Za-z]\w*)\s*(?=[,)])")
# A built-in's bounds can be met by giving each named argument one of these, or another's number.
_TRIAL_VALUES = ("1e-30", "1/2", "1e30")
_MAX_TRIALS = 200
# The model's and the point's symbols, and the variables of integration.
_RESERVED_NAMES = {*symbols.__all__, "u", "r", *map(str, TRANSVERSE_VARIABLES)} - {"pi1"}


class _Constants:
    """The user's symbols. While deriving, each is a positive symbol that clashes with no other."""

    def __init__(self) -> None:
        self.originals: dict[sp.Symbol, sp.Symbol] = {}

    def add_symbol(self, symbol: sp.Symbol) -> sp.Symbol:
        if symbol.name in _RESERVED_NAMES:
            raise ValueError(f"a constant cannot be called {symbol.name}, which formulas use")
        known = {original: internal for internal, original in self.originals.items()}
        internal = known.get(symbol, sp.Symbol(f"constant_{len(known)}", positive=True))
        self.originals[internal] = symbol
        return internal

    def read_fraction(self, name: str, value: object, *, allow_zero: bool) -> sp.Expr:
        if isinstance(value, sp.Symbol):
            return self.add_symbol(value)
        number = validation.parse_fraction(name, value)
        if not (0 < number < 1 or (allow_zero and number == 0)):
            interval = f"{'[' if allow_zero else '('}0, 1)"
            raise ValueError(f"{name} must be a symbol or lie in {interval}; got {value}")
        # A float stands for the decimal that it prints as, so that formulas stay short.
        return sp.Rational(Fraction(str(value)) if isinstance(value, float) else number)

    def read_form[T: (PenaltyForm, FamilyForm)](self, kind: type[T], spec: FormulaLike) -> T | None:
        """Return the form of a specification that has symbolic constants, or else None."""
        catalogue, variables = (PENALTIES, {"x"}) if kind is PenaltyForm else (FAMILIES, {"r", "p"})
        if isinstance(spec, sp.Expr):
            constants = sorted((s for s in spec.free_symbols if s.name not in variables), key=str)
            renamed = {symbol: self.add_symbol(symbol) for symbol in constants}
            return (
                kind.read(spec.xreplace(renamed), map(str, renamed.values())) if renamed else None
            )
        name = str(spec).partition("(")[0].strip().lower().replace("_", "-")
        if name not in catalogue or not _NAMED_ARGUMENT.search(spec):
            return None
        numbers = _validate_arguments(
            resolve_penalty if kind is PenaltyForm else resolve_family, spec
        )
        form, values = kind.read(*catalogue[name]), {}
        arguments = spec.partition("(")[2].split(",")
        for parameter, argument, number in zip(form.parameters, arguments, numbers, strict=True):
            match = _NAMED_ARGUMENT.search(f"({argument},")
            values[parameter] = (
                self.add_symbol(sp.Symbol(match[1], positive=True))
                if match
                else sp.Rational(number)
            )
        return replace(form, pieces=_substitute_parameters(form.pieces, values))


def _validate_arguments(
    resolve: Callable[[str], ParametrizedFormula], spec: str
) -> Sequence[Fraction]:
    """Return a built-in's arguments, with some admissible number for each that is a name."""
    parts = _NAMED_ARGUMENT.split(spec)
    candidates = (*_TRIAL_VALUES, *re.findall(r"(?<=[(,=])[\d\s./]+", spec))
    errors = []
    for values in islice(product(candidates, repeat=len(parts) // 2), _MAX_TRIALS):
        parts[1::2] = values
        try:
            return resolve("".join(parts)).parameters
        except ValueError as error:
            errors.append(error)
    raise ValueError(
        f"no positive constants make {validation.format_value(spec)} valid: {errors[0]}"
    )


def _substitute_parameters(pieces: Pieces, values: Mapping[sp.Symbol, sp.Expr]) -> Pieces:
    kinks = tuple(kink.xreplace(values) for kink in pieces.kinks)
    return replace(pieces.map(lambda branch: branch.xreplace(values)), kinks=kinks)


def _read_dimension(name: str, p: int | sp.Symbol | None) -> sp.Expr:
    if p is None or p == symbols.p:
        return symbols.p
    dimension = validation.validate_dimension(p)
    if name in ARRAY_QUANTITIES and dimension > MAX_ARRAY_DIMENSION:
        raise ValueError(f"p must be at most {MAX_ARRAY_DIMENSION} for {name}; got {dimension}")
    return sp.Integer(dimension)


def derive_formula(
    name: str,
    method: str | DerivedMethod | Definition = "2-means",
    p: int | None = None,
    sampling: str = "mixture",
    *,
    penalty: FormulaLike = "means",
    family: FormulaLike = "normal",
    trim: float | str | sp.Symbol = 0,
    pi1: float | str | sp.Symbol = 0.5,
) -> sp.Basic | dict[sp.Basic, sp.Basic]:
    """Derive a result of ``analyze`` as a SymPy formula in the symbols of ``tm.symbols``.

    Parameters
    ----------
    name : str
        An attribute of an analysis, such as "a_loss", "matrix" or "influence2". Or "equations",
        for the equations that fix the values without a closed form.
    method : str, MarginLoss or EstimatingEquations, default "2-means"
        As in ``a_loss``.
    p : int, optional
        The dimension. By default a scalar keeps it as a symbol, and an array has p = 2.
    sampling : {"mixture", "fixed"}, default "mixture"
        Random or fixed group sizes.
    penalty, family : str or sympy.Expr, optional
        As in ``analyze``. A constant may be a name, as in "huber(k)" or "student(nu)", or a
        symbol of a SymPy expression; it is taken to be positive.
    trim, pi1 : float, str or sympy.Symbol, optional
        The trimmed fraction, and the first group's weight.

    Returns
    -------
    sympy.Expr or sympy.ImmutableMatrix
        A point is (x1, x2, 0, ...). A value without a closed form is an unevaluated function,
        such as ``tau(delta, sigma, p)``. For "equations", a dictionary from each of those to
        its equation.

    Raises
    ------
    NotOptimalError
        For "influence2" or "a_loss" of a rule that is not the Bayes rule.
    MomentError
        If the family lacks a moment that the formula holds.
    FormulaError
        If the derivation exceeds the limit on symbolic work.

    Examples
    --------
    >>> import twomeans as tm
    >>> from twomeans.symbols import delta, p, sigma
    >>> loss = tm.derive_formula("a_loss")
    >>> round(float(loss.subs({delta: 3, sigma: 1, p: 2})), 10)
    0.2817536659
    >>> tm.derive_formula("centers", penalty="huber(k)", p=1).T
    Matrix([[-tau(delta, sigma, 1, k), tau(delta, sigma, 1, k)]])
    """
    if isinstance(name, str) and name == "unique":
        raise ValueError("unique has no formula, as it takes a global search; use tm.analyze")
    validation.validate_choice("name", name, (*SCALAR_QUANTITIES, *ARRAY_QUANTITIES))
    validation.validate_choice("sampling", sampling, SAMPLINGS)
    if isinstance(method, DerivedMethod):
        definition = method.definition
        if definition.dimension and p not in (None, definition.dimension):
            raise ValueError(
                f"p must be {definition.dimension}, the length of the equations' direction; got {p}"
            )
        method, p = definition, definition.dimension or p
    constants, dimension = _Constants(), _read_dimension(name, p)
    trim_fraction = constants.read_fraction("trim", trim, allow_zero=True)
    if not isinstance(method, Definition):
        definitions = {TWO_MEANS: define_kmeans(trim_fraction != 0)} | get_definitions()
        validation.validate_choice("method", method, definitions)
        method = definitions[method]
    if (penalty_form := constants.read_form(PenaltyForm, penalty)) is None:
        resolve_penalty(penalty)
        penalty_form = parse_penalty(penalty)
    if (family_form := constants.read_form(FamilyForm, family)) is None:
        resolve_family(family, int(dimension) if dimension.is_Integer else 1)
        family_form = parse_family(family)
    if not method.has_penalty and (trim_fraction != 0 or penalty_form != parse_penalty("means")):
        raise ValueError(f"penalty and trim belong to the method 2-means, not to {method.name}")
    quantities = Quantities(
        method,
        dimension,
        sampling == "fixed",
        penalty_form if method.has_penalty else None,
        family_form,
        trim_fraction,
        constants.read_fraction("pi1", pi1, allow_zero=False),
        constants.originals,
    )
    try:
        return run_with_call_limit(name, lambda: derive_quantity(name, quantities))
    except InfiniteMomentError as error:
        raise MomentError(f"{name} does not exist: {error}") from None
    except SuboptimalRuleError as error:
        raise NotOptimalError(f"{name} does not exist: {error}") from None
