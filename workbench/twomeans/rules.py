"""``tm.MarginLoss`` and ``tm.EstimatingEquations``: a user's own classification rule."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from types import ModuleType

lazy import sympy as sp

from twomeans.types import FormulaLike, NumberLike
from twomeans_derive.errors import FormulaError
from twomeans_numeric.core import validation
from twomeans_numeric.core.formulas import compile_module
from twomeans_numeric.models import METHODS, CustomMethod, Method
lazy from twomeans.export import export_files
lazy from twomeans.output import write_files
lazy from twomeans_derive.codegen.estimator import describe_estimator
lazy from twomeans_derive.codegen.printer import format_module
lazy from twomeans_derive.estimators.definition import Definition
lazy from twomeans_derive.estimators.equations import (
    EquationTexts,
    convert_arguments,
    define_equations,
)
lazy from twomeans_derive.estimators.margin import define_custom_loss
lazy from twomeans_derive.formulas.parser import format_expression
lazy from twomeans_derive.work_limit import run_with_call_limit

# The most function calls of one symbolic step: several seconds.
MAX_DERIVATION_CALLS = 10_000_000
MAX_METHOD_COUNT = 20


# A NamedTuple would evaluate its annotations, and so import SymPy for every command.
type _Derived = tuple[Definition, ModuleType]


@lru_cache(maxsize=128)
def _derive_method[T: Hashable](define: Callable[[T], Definition], argument: T) -> _Derived:
    definition = run_with_call_limit("the rule", lambda: define(argument), MAX_DERIVATION_CALLS)
    source = run_with_call_limit(
        "its code", lambda: format_module(describe_estimator(definition)), MAX_DERIVATION_CALLS
    )
    return definition, compile_module("twomeans_user_method", source)


class DerivedMethod(CustomMethod):
    """A method that is derived when it is created. It is stored and compared as its arguments."""

    _arguments: tuple[object, ...]
    _derived: _Derived

    @property
    def definition(self) -> Definition:
        """The regions, scores and rule, as SymPy expressions."""
        return self._derived[0]

    @property
    def code(self) -> ModuleType:
        """The generated module."""
        return self._derived[1]

    @property
    def source(self) -> str:
        """The generated NumPy source of the scores, of M's terms and of the rule."""
        return str(self.code.__source__)

    def export(self, directory: str | Path, family: FormulaLike = "normal") -> None:
        """Write a package with ``a_loss``, ``arce`` and ``analyze`` for this method.

        It needs only NumPy and SciPy.

        Parameters
        ----------
        directory : str or Path
            The package's directory. No file that twomeans did not write is replaced.
        family : str or SymPy expression, default "normal"
            The groups' family.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> import twomeans as tm
        >>> with tempfile.TemporaryDirectory() as parent:
        ...     tm.MarginLoss("(1 - m)^2").export(pathlib.Path(parent, "mine"))
        ...     pathlib.Path(parent, "mine", "generated", "method.py").exists()
        True
        """
        files = export_files("means", family, self)
        write_files(Path(directory).expanduser(), files, superseded=["**/*.py"])

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self._arguments

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DerivedMethod) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._arguments))})"


class MarginLoss(DerivedMethod):
    """The linear rule that minimises the mean of a convex loss of the margin.

    The margin is ``m = label * (b0 + b'x)``, with the label -1 in the first group and 1 in the
    second. It is accepted wherever a method is, under any family and dimension.

    Parameters
    ----------
    formula : str or SymPy expression
        The loss in ``m``, written like a penalty: at most 300 characters and 8 kinks. It must be
        convex, and decrease at 0.

    Attributes
    ----------
    formula : str
    source : str
        The generated NumPy code.

    Examples
    --------
    >>> import twomeans as tm
    >>> squared_hinge = tm.MarginLoss("max(0, 1 - m)^2")
    >>> print(f"{tm.a_loss(3, method=squared_hinge):.6f}")
    0.413944
    """

    def __init__(self, formula: FormulaLike) -> None:
        try:
            text = formula if isinstance(formula, str) else format_expression(formula)
            self._derived = _derive_method(define_custom_loss, text)
        except FormulaError as error:
            value = validation.format_value(formula)
            raise FormulaError(f"the margin loss {value} cannot be used: {error}") from None
        self.formula = " ".join(text.split())
        self._arguments = (self.formula,)

    def __str__(self) -> str:
        return f"margin({self.formula})"


type Expression = FormulaLike | NumberLike


class EstimatingEquations(DerivedMethod):
    """The linear rule that a root of estimating equations gives, in one or two dimensions.

    ``Piecewise``, ``sign``, ``Heaviside``, ``Abs``, ``Min`` and ``Max`` define regions, whose
    boundaries must be lines or conics. They may move with the parameters.

    Parameters
    ----------
    equations : sequence of SymPy expressions or str
        One score for each parameter, in ``x1``, ``x2``, ``label`` and the parameters. Their means
        are zero at the root. Each has at most 300 characters.
    start : mapping
        Each of at most 12 parameters, with a value near the root. A value may depend on the
        model's ``delta``, ``sigma`` and ``pi1``.
    direction : sequence of SymPy expressions or str
        One entry for each coordinate, in the parameters. Its length is the dimension p.
    intercept : SymPy expression or str
        A point goes to the first group where ``direction·x + intercept > 0``.
    name : str, default "equations"
        The method's name in tables and figures.

    Attributes
    ----------
    name : str
    p : int
    equations, direction : tuple of str
    intercept : str
    parameters : tuple of str
        The parameters' names, in the order of every result.
    source : str
        The generated NumPy code.

    Examples
    --------
    The rule that cuts midway between the two groups' medians:

    >>> import sympy as sp
    >>> import twomeans as tm
    >>> x1, label, a, b = sp.symbols("x1 label a b")
    >>> medians = tm.EstimatingEquations(
    ...     [(1 - label) * sp.sign(x1 - a), (1 + label) * sp.sign(x1 - b)],
    ...     start={a: -1, b: 1},
    ...     direction=[a - b],
    ...     intercept=(b**2 - a**2) / 2,
    ... )
    >>> print(f"{tm.arce(3, p=1, versus=medians, method='nearest-centroid'):.6f}")
    1.570796
    """

    def __init__(
        self,
        equations: Sequence[Expression],
        start: Mapping[sp.Symbol | str, Expression],
        direction: Sequence[Expression],
        intercept: Expression,
        name: str = "equations",
    ) -> None:
        is_valid = isinstance(name, str) and 0 < len(name) <= 60 and name.isprintable()
        if not is_valid or name in METHODS:
            raise ValueError(
                "name must be 1 to 60 printable characters, and not a built-in method; "
                f"got {validation.format_value(name)}"
            )
        texts: EquationTexts = convert_arguments(equations, start, direction, intercept)
        self._derived = _derive_method(define_equations, texts)
        self.name, self.p, self.parameters = name, len(direction), tuple(dict(texts.start))
        self.equations, _, self.direction, self.intercept = texts
        self._arguments = texts.equations, dict(texts.start), texts.direction, texts.intercept, name

    def __str__(self) -> str:
        return self.name


def parse_methods(text: str) -> list[Method]:
    """Return the methods of a list on a command line. A comma inside brackets separates none."""
    items, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "," and not depth:
            items.append("")
        else:
            items[-1] += character
    if len(items) > MAX_METHOD_COUNT:
        raise ValueError(f"--methods takes at most {MAX_METHOD_COUNT} methods; got {len(items)}")
    return list(map(parse_method, items))


def parse_method(text: str) -> str | MarginLoss:
    """Return the method that a command line names: a built-in, or ``margin(FORMULA)``."""
    name = text.strip()
    if name.startswith("margin(") and name.endswith(")"):
        return MarginLoss(name.removeprefix("margin(")[:-1])
    if (name := name.lower()) not in METHODS:
        raise ValueError(
            f"method must be one of {', '.join(METHODS)}, or a loss of the margin such as "
            f"margin(max(0, 1 - m)^2); got {validation.format_value(text)}"
        )
    return name
