"""A user's estimating equations on a line or in a plane."""

import keyword
from collections.abc import Mapping, Sequence
from itertools import count, islice
from typing import NamedTuple

import sympy as sp

from twomeans_derive.calculus.boundary import Region
from twomeans_derive.calculus.growth import require_simple_growth
from twomeans_derive.errors import FormulaError
from twomeans_derive.estimators.definition import (
    EVERYWHERE,
    GROUP_MEANS,
    GROUP_SCATTER,
    Definition,
    Term,
    convert_moduli,
    define_face,
    define_numbered_region,
    first_weight,
    get_membership,
    rewrite_exponentials,
)
from twomeans_derive.estimators.region_finder import UnsupportedBoundaryError, find_regions
from twomeans_derive.formulas.parser import FUNCTIONS, Choice, format_expression, parse_formula
from twomeans_derive.mathtext import convert_to_subscript
from twomeans_derive.notation import LABELS, TABLE, define_symbol, label, u, y

MAX_PARAMETERS = 12
MAX_NAME_LENGTH = 30
# No expression with more nodes than this is short enough for the parser.
_MAX_NODE_COUNT = 1000
_COORDINATES = {"x1": u, "x2": y}
_MODEL = {
    "delta": GROUP_MEANS[1][0] - GROUP_MEANS[-1][0],
    "sigma": sp.sqrt(GROUP_SCATTER[0]),
    "pi1": first_weight,
}
_RESERVED_NAMES = {*_COORDINATES, "label", *_MODEL, *FUNCTIONS, "pi", "e", "E"}

TABLE.add_entry("θⱼ", "the parameters of the estimating equations")


class EquationTexts(NamedTuple):
    """The arguments of ``EstimatingEquations`` in the language of formulas."""

    equations: tuple[str, ...]
    start: tuple[tuple[str, str], ...]
    direction: tuple[str, ...]
    intercept: str


def _convert_label_test(test: sp.Rel) -> sp.Basic:
    """Return a test such as ``Eq(label, 1)`` as an inequality."""
    if {symbol.name for symbol in test.free_symbols} != {"label"}:
        return test
    (symbol,) = test.free_symbols
    first, second = (bool(test.subs(symbol, sign)) for sign in LABELS)
    return sp.S(first) if first == second else symbol < 0 if first else symbol > 0


def _convert_to_text(value: object) -> str:
    if isinstance(value, str):
        return value
    try:
        expression = sp.sympify(value, strict=True)
    except sp.SympifyError:
        raise FormulaError("it must be a number, a string or a SymPy expression") from None
    if next(islice(sp.preorder_traversal(expression), _MAX_NODE_COUNT, None), None) is not None:
        raise FormulaError(f"it exceeds the limit of {_MAX_NODE_COUNT:,} nodes")
    return format_expression(
        # The value on the boundary, Heaviside's second argument, changes no integral.
        expression.replace(sp.Heaviside, lambda z, *_: sp.Heaviside(z))
        .replace(lambda node: isinstance(node, sp.Eq | sp.Ne), _convert_label_test)
        .replace(lambda node: isinstance(node, sp.ITE), lambda test: test.to_nnf())
    )


def _get_parameter_name(key: object) -> str:
    name = key.name if isinstance(key, sp.Symbol) else key
    if not isinstance(name, str) or not name.isidentifier() or len(name) > MAX_NAME_LENGTH:
        raise FormulaError(
            "each key of start must be a symbol whose name is an identifier of at most "
            f"{MAX_NAME_LENGTH} characters; got {repr(key)[:40]}"
        )
    if name in _RESERVED_NAMES or keyword.iskeyword(name):
        raise FormulaError(f"the name {name} is reserved, and cannot be a key of start")
    return name


def convert_arguments(
    equations: object, start: object, direction: object, intercept: object
) -> EquationTexts:
    """Return the arguments as text, after checking their numbers."""
    if not isinstance(start, Mapping) or not 1 <= len(start) <= MAX_PARAMETERS:
        raise FormulaError(f"start must be a mapping with 1 to {MAX_PARAMETERS} parameters")
    names = [_get_parameter_name(key) for key in start]
    if len(set(names)) < len(names):
        raise FormulaError("the keys of start must have different names")

    def convert_entries(name: str, values: object, counts: Sequence[int]) -> tuple[str, ...]:
        if not isinstance(values, list | tuple | sp.MatrixBase) or len(values) not in counts:
            role = "coordinate" if name == "direction" else "parameter"
            raise FormulaError(
                f"{name} must be a list with one entry for each {role}: "
                f"{' or '.join(map(str, counts))}"
            )
        return tuple(convert_entry(f"{name}[{i}]", value) for i, value in enumerate(values))

    def convert_entry(name: str, value: object) -> str:
        try:
            return _convert_to_text(value)
        except FormulaError as error:
            raise FormulaError(f"{name} cannot be used: {error}") from None

    values = [convert_entry(f"start[{n}]", v) for n, v in zip(names, start.values(), strict=True)]
    return EquationTexts(
        convert_entries("equations", equations, [len(names)]),
        tuple(zip(names, values, strict=True)),
        convert_entries("direction", direction, [1, 2]),
        convert_entry("intercept", intercept),
    )


def _parse_entry(name: str, text: str, meanings: Mapping[str, sp.Expr]) -> sp.Expr:
    """Return the formula, with each of the user's names replaced by its meaning."""
    symbols = {sp.Symbol(key, real=True): value for key, value in meanings.items()}
    try:
        expression = convert_moduli(parse_formula(text, list(symbols)))
        require_simple_growth(expression, list(symbols))
    except FormulaError as error:
        raise FormulaError(f"{name} cannot be used: {error}") from None
    return expression.xreplace(symbols)


def _parse_constant(name: str, text: str, meanings: Mapping[str, sp.Expr]) -> sp.Expr:
    return _parse_entry(name, text, meanings).replace(
        Choice, lambda switch, a, b: sp.Piecewise((a, switch < 0), (b, True))
    )


def _require_explicit_jumps(score: sp.Expr, point: Sequence[sp.Symbol]) -> None:
    """Refuse a function such as atan(1/x1), which jumps where no region has a face."""
    for call in score.atoms(sp.atan, sp.tanh, sp.erf, sp.erfc, sp.exp):
        poles = (power.base for power in call.atoms(sp.Pow) if power.exp.is_negative)
        if any(base.has(*point) and not base.is_nonnegative for base in poles):
            raise FormulaError(
                f"the argument of {call.func.__name__} may have a pole, at which the score would "
                "jump; write a jump with sign or Piecewise"
            )


def _simplify_branch(branch: sp.Expr) -> sp.Expr:
    """Cancel a quotient such as z/|z|, whose derivative would be rounding noise."""
    has_quotient = any(power.exp.is_negative for power in branch.atoms(sp.Pow))
    return rewrite_exponentials(sp.signsimp(branch) if has_quotient else branch)


def _define_terms(scores: Sequence[sp.Expr], point: Sequence[sp.Symbol]) -> tuple[Term, ...]:
    """Return a term for each region. Each label gets regions of its own if they depend on it."""
    for score in scores:
        _require_explicit_jumps(score, point)
    switches = [choice.args[0] for score in scores for choice in score.atoms(Choice)]
    cases: list[tuple[sp.Expr, Sequence[sp.Expr]]] = [(sp.S.One, scores)]
    if switches and any(score.has(label) for score in scores):
        cases = [(get_membership(s), [e.xreplace({label: s}) for e in scores]) for s in LABELS]
    terms: list[Term] = []
    face_numbers = count(1)
    for membership, expressions in cases:
        for levels, branches in find_regions(expressions, point):
            faces = tuple(define_face(next(face_numbers), level) for level in levels)
            is_only = not faces and len(cases) == 1
            region = (
                EVERYWHERE if is_only else Region(define_numbered_region(len(terms) + 1), faces)
            )
            terms.append(Term(region, membership * branches.applyfunc(_simplify_branch)))
    return tuple(terms)


def define_equations(texts: EquationTexts) -> Definition:
    """Return the definition, in which the parameters are θ₁, θ₂ and so on."""
    parameters = {
        name: define_symbol(f"theta_{number}", f"θ{convert_to_subscript(str(number))}")
        for number, (name, _) in enumerate(texts.start, 1)
    }
    coordinates = dict(islice(_COORDINATES.items(), len(texts.direction)))
    meanings = coordinates | {"label": label} | parameters
    scores = [_parse_entry(f"equations[{i}]", e, meanings) for i, e in enumerate(texts.equations)]
    direction = [
        _parse_constant(f"direction[{i}]", a, parameters) for i, a in enumerate(texts.direction)
    ]
    if not any(entry != 0 for entry in direction):
        raise FormulaError("direction must not be zero")
    try:
        terms = _define_terms(scores, list(coordinates.values()))
    except UnsupportedBoundaryError as error:
        names = {symbol: sp.Symbol(name) for name, symbol in meanings.items()}
        raise FormulaError(
            f"equations cannot be used: {UnsupportedBoundaryError(error.switch.xreplace(names))}"
        ) from None
    except FormulaError as error:
        raise FormulaError(f"equations cannot be used: {error}") from None
    for row, (name, theta) in enumerate(parameters.items()):
        if not any(score.has(theta) for score in scores):
            raise FormulaError(f"M is singular: no equation depends on the parameter {name}")
        if all(term.score[row] == 0 for term in terms):
            raise FormulaError(f"M is singular: equations[{row}] is zero everywhere")
    return Definition(
        "estimating-equations",
        "the estimating-equations rule",
        "The parameters are numbered in the order of the starting values.",
        tuple(parameters.values()),
        terms,
        sp.ImmutableMatrix([*direction, 0][:2]),
        _parse_constant("intercept", texts.intercept, parameters),
        start={
            parameters[name]: _parse_constant(f"start[{name}]", text, _MODEL)
            for name, text in texts.start
        },
        dimension=len(direction),
    )
