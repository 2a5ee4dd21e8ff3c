"""What a generated function computes, apart from the language that it is printed in."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from typing import ClassVar, NamedTuple

import sympy as sp

type Assignments = Mapping[sp.Symbol, sp.Expr]
# One expression, a tuple of results, or a record of results.
type Result = sp.Expr | tuple[Result, ...] | Mapping[sp.Symbol, Result]

_NODE_NAMES = {sp.Add: "sum", sp.Mul: "product", sp.Pow: "power"}


class Vector(NamedTuple):
    """An argument that is a sequence, and the symbols of its entries in order."""

    name: str
    entries: Sequence[sp.Symbol]


class ArrayOperation(sp.Function):  # type: ignore[misc]
    """An operation on whole arrays. ``source`` has a field for each argument."""

    source: ClassVar[str]
    numpy_names: ClassVar[tuple[str, ...]]


class Program(NamedTuple):
    """Assignments in the order of evaluation, and the leaves of the result in order."""

    assignments: dict[sp.Symbol, sp.Expr]
    outputs: list[sp.Expr]


@dataclass(frozen=True)
class Function:
    """A function of ordered ``arguments``. ``locals`` are named intermediate values."""

    name: str
    doc: str
    result: Result
    arguments: Sequence[sp.Symbol | Vector] = ()
    locals: Assignments = field(default_factory=dict)

    def build_program(self) -> Program:
        """Return the assignments and outputs, with nothing unused and nothing computed twice."""
        outputs = list(_flatten_result(self.result))
        needed = set().union(*(output.free_symbols for output in outputs))
        used: dict[sp.Symbol, sp.Expr] = {}
        for symbol, value in reversed(list(self.locals.items())):
            if symbol in needed:
                used = {symbol: value} | used
                needed |= value.free_symbols
        for argument in self.arguments:
            needed -= set(argument.entries if isinstance(argument, Vector) else [argument])
        if unbound := needed - set(used):
            raise ValueError(f"{self.name} lacks the arguments {sorted(map(str, unbound))}")
        return _eliminate_common_subexpressions(used, outputs)


@dataclass(frozen=True)
class Module:
    """Functions, constants that ``repr`` prints as Python literals, and an index of functions."""

    doc: str
    functions: Sequence[Function]
    flags: Mapping[str, object] = field(default_factory=dict)
    index: Mapping[str, Function] = field(default_factory=dict)


def convert_to_rows(matrix: sp.MatrixBase) -> tuple[tuple[sp.Expr, ...], ...]:
    """Return a matrix as a result: a tuple of its rows."""
    return tuple(map(tuple, matrix.tolist()))


def _flatten_result(result: Result) -> Iterator[sp.Expr]:
    if isinstance(result, Mapping | tuple):
        for item in result.values() if isinstance(result, Mapping) else result:
            yield from _flatten_result(item)
    else:
        yield sp.S(result)


def _eliminate_common_subexpressions(named: Assignments, outputs: list[sp.Expr]) -> Program:
    """Run ``sympy.cse``, keep what is worth a line, and name each line by its operation."""
    temporaries, reduced = sp.cse([*named.values(), *outputs], sp.numbered_symbols(cls=sp.Dummy))
    assignments: dict[sp.Symbol, sp.Expr] = {}
    replacements: dict[sp.Symbol, sp.Expr] = {}
    counts: Counter[str] = Counter()
    given_names = dict(zip(reduced, named, strict=False))
    for temporary, expression in temporaries:
        value = expression.xreplace(replacements)
        # A named reciprocal would add a rounding, and could overflow where the quotient does not.
        is_reciprocal = value.is_Pow and value.exp.is_negative
        is_costly = not is_reciprocal and (value.is_Function or sp.count_ops(value) > 1)
        if temporary in given_names:
            replacements[temporary] = given_names[temporary]
        elif value.free_symbols and is_costly and isinstance(value, sp.Expr):
            kind = _NODE_NAMES.get(value.func, value.func.__name__.lower())
            counts[kind] += 1
            replacements[temporary] = sp.Symbol(f"{kind}_{counts[kind]}")
        else:
            replacements[temporary] = value
            continue
        assignments[replacements[temporary]] = value
    reduced = [expression.xreplace(replacements) for expression in reduced]
    assignments = dict(zip(named, reduced, strict=False)) | assignments
    dependencies = {
        symbol: sorted(value.free_symbols & assignments.keys(), key=str)
        for symbol, value in assignments.items()
    }
    order = TopologicalSorter(dependencies).static_order()
    return Program({symbol: assignments[symbol] for symbol in order}, reduced[len(named) :])
