"""Printing descriptions as NumPy source.

The source imports bare names and holds no float literal, so the same text runs on
multiple-precision numbers once those names are rebound.
"""

import textwrap
from collections.abc import Mapping

import sympy as sp

from twomeans_derive.codegen.description import ArrayOperation, Function, Module, Result, Vector
from twomeans_derive.errors import FormulaError
from twomeans_derive.term_order import TextPrinter

HEADER = "# Written by `twomeans generate` from the derivations. Do not edit."
_SPECIAL = {"erf", "erfc", "expit"}
_NUMPY = {
    "exp", "expm1", "log", "log1p", "logaddexp", "sin", "cos", "sinh", "cosh", "tanh",
    "arctan", "arcsinh",
}  # fmt: skip
_RENAMED = {"atan": "arctan", "asinh": "arcsinh"}
_WIDTH = 100
# Longer integers fit no machine word.
_WORD = 10**15


class _Printer(TextPrinter):
    def __init__(self) -> None:
        super().__init__()
        self.imports: set[str] = set()

    def import_name(self, name: str) -> str:
        self.imports.add(name)
        return name

    def _print_Function(self, call: sp.Expr) -> str:
        if isinstance(call, ArrayOperation):
            self.imports.update(call.numpy_names)
            return call.source.format(*map(self._print, call.args))
        name = _RENAMED.get(call.func.__name__, call.func.__name__)
        if name not in _NUMPY | _SPECIAL:
            raise FormulaError(f"it leads to the function {name}, which generated code lacks")
        return f"{self.import_name(name)}({self.stringify(call.args, ', ')})"

    def _print_Abs(self, call: sp.Expr) -> str:
        return f"abs({self._print(call.args[0])})"

    def _print_Mul(self, product: sp.Mul) -> str:
        """Constants come together, so that an array is multiplied once."""
        constant, rest = product.as_independent(*product.free_symbols, as_Add=False)
        if constant.is_Rational or rest == 1 or not constant.is_Mul:
            return str(super()._print_Mul(product))
        sign = -1 if constant.could_extract_minus_sign() else 1
        bracket = sp.Symbol(f"({self._print(sign * constant)})")
        return str(super()._print_Mul(sign * bracket * rest))

    def _print_Pow(self, power: sp.Pow, rational: bool = False) -> str:
        if abs(power.exp) == sp.S.Half:
            self.import_name("sqrt")
        if power.exp.is_Rational and not power.exp.is_Integer and abs(power.exp) != sp.S.Half:
            return f"{self.parenthesize(power.base, 60)}**{self._print(power.exp)}"
        return str(super()._print_Pow(power))

    def _print_Integer(self, number: sp.Integer) -> str:
        if abs(number.p) <= _WORD:
            return str(number.p)
        high, low = divmod(abs(number.p), _WORD)
        text = f"({self.import_name('divide')}({self._print(sp.Integer(high))}, 1)*10**15 + {low})"
        return f"-{text}" if number.p < 0 else text

    def _print_Rational(self, number: sp.Rational) -> str:
        top, bottom = self._print(sp.Integer(abs(number.p))), self._print(sp.Integer(number.q))
        return f"{'-' if number.p < 0 else ''}{self.import_name('divide')}({top}, {bottom})"

    def _print_Piecewise(self, pieces: sp.Piecewise) -> str:
        *first, (text, _) = [tuple(map(self._print, piece.args)) for piece in pieces.args]
        for value, condition in reversed(first):
            text = f"{self.import_name('where')}({condition}, {value}, {text})"
        return str(text)

    def _print_Pi(self, _: sp.Expr) -> str:
        return self.import_name("pi")

    def _print_Exp1(self, _: sp.Expr) -> str:
        return f"{self.import_name('exp')}(1)"

    def _print_Infinity(self, _: sp.Expr) -> str:
        return self.import_name("inf")

    def _print_NegativeInfinity(self, _: sp.Expr) -> str:
        return f"-{self.import_name('inf')}"

    def _print_NaN(self, _: sp.Expr) -> str:
        return self.import_name("nan")


def _format_docstring(text: str, indent: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', "'")
    paragraphs = [
        textwrap.fill(part, _WIDTH - 6, initial_indent=indent, subsequent_indent=indent)
        for part in escaped.split("\n\n")
    ]
    body = "\n\n".join(paragraphs).lstrip()
    return f'{indent}"""{body}' + (f'\n{indent}"""' if "\n" in body else '"""')


def _format_list(start: str, items: list[str], end: str, suffix: str = "") -> str:
    """Return the items on one line, followed by ``suffix``, or else one to a line."""
    line = f"{start}{', '.join(items)}{suffix}{end}"
    if len(line) <= _WIDTH - 12 and "\n" not in line:
        return line
    return "\n".join([start, *(textwrap.indent(f"{item},", "    ") for item in items), end])


def _format_type(result: Result) -> str:
    if not isinstance(result, tuple):
        return "Real"
    return f"tuple[{_format_type(result[0]) if result else 'Real'}, ...]"


def _format_function(function: Function, printer: _Printer) -> str:
    assignments, outputs = function.build_program()
    leaves = iter(outputs)
    record_name = function.name.partition("_")[2].title().replace("_", "")

    def format_result(result: Result, broadcast: bool = True) -> str:
        if isinstance(result, Mapping):
            fields = [f"{name}={format_result(item)}" for name, item in result.items()]
            return _format_list(f"{record_name}(", fields, ")")
        if isinstance(result, tuple):
            items = [format_result(item, False) for item in result]
            return _format_list("(", items, ")", "," * (len(items) == 1))
        output = next(leaves)
        text = str(printer.doprint(output))
        if output.free_symbols or not broadcast or isinstance(function.arguments[0], Vector):
            return text
        # A constant result still has the shape of the first argument.
        return f"{printer.import_name('full_like')}({function.arguments[0]}, {text}, float)"

    record, return_type = "", _format_type(function.result)
    if isinstance(function.result, Mapping):
        fields = [f"    {name}: {_format_type(item)}\n" for name, item in function.result.items()]
        record, return_type = (
            f"class {record_name}(NamedTuple):\n{''.join(fields)}\n\n",
            record_name,
        )
    used = set().union(*(item.free_symbols for item in (*assignments.values(), *outputs)))
    parameters, body = [], []
    for argument in function.arguments:
        if not isinstance(argument, Vector):
            parameters.append(f"{argument}: Real")
            continue
        parameters.append(f"{argument.name}: Sequence[Real]")
        if used & set(argument.entries):
            targets = [str(entry) if entry in used else "_" for entry in argument.entries]
            body.append(f"{', '.join(targets)}{',' * (len(targets) == 1)} = {argument.name}")
    body += [f"{name} = {printer.doprint(value)}" for name, value in assignments.items()]
    body.append(f"return {format_result(function.result)}")
    lines = [
        _format_list(f"def {function.name}(", parameters, f") -> {return_type}:"),
        _format_docstring(function.doc, "    "),
        textwrap.indent("\n".join(body), "    "),
    ]
    return record + "\n".join(lines)


def format_module(module: Module) -> str:
    """Return the text of a module."""
    printer = _Printer()
    functions = [_format_function(function, printer) for function in module.functions]
    has_records = any(isinstance(function.result, Mapping) for function in module.functions)
    has_vectors = any(isinstance(a, Vector) for item in module.functions for a in item.arguments)
    imports = [
        f"from {package} import {', '.join(sorted(names))}"
        for package, names in (
            ("numpy", printer.imports - _SPECIAL),
            ("scipy.special", printer.imports & _SPECIAL),
        )
        if names
    ]
    head = [
        f"{HEADER}\n{_format_docstring(module.doc, '')}",
        "from collections.abc import Sequence\n" * has_vectors
        + f"from typing import Any{', NamedTuple' * has_records}",
        "\n".join(imports),
        "# A float, a multiple-precision number, or an array of either.\ntype Real = Any",
        "\n".join(f"{name} = {value!r}" for name, value in module.flags.items()),
    ]
    entries = [f"{key!r}: {function.name}" for key, function in module.index.items()]
    index = [_format_list("INDEX = {", entries, "}")] * bool(entries)
    return "\n\n\n".join(["\n\n".join(filter(None, head)), *functions, *index]) + "\n"
