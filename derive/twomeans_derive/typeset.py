"""Steps as LaTeX, Markdown and terminal text."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.printer import Printer

from twomeans_derive import mathtext
from twomeans_derive.calculus.integrals import RegionIntegral, extract_signs
from twomeans_derive.notation import TABLE, Entry, NotationFunction
from twomeans_derive.term_order import PositiveTermsFirst, TextPrinter

# The left-hand side of an equation: an expression, a label in words, or a label and an expression.
type Side = sp.Basic | str | tuple[str, sp.Basic]

_ESCAPES = (
    {character: rf"\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", '"': "''", "ₙ": r"\(_n\)"}
    | {character: rf"\({macro}\)" for character, macro in mathtext.MACROS.items()}
    | {low: rf"\(_{plain}\)" for low, plain in mathtext.SUBSCRIPTS.items()}
    | {high: rf"\(^{plain}\)" for high, plain in mathtext.SUPERSCRIPTS.items()}
)
_SHORT_BRACKETS = re.compile(
    r"\\left\(((?:(?!\\(?:frac|int|sqrt|left|right|begin|sum)).)*)\\right\)"
)
# A formula within a sentence does not break at these.
_INLINE_OPERATOR = re.compile(r" ([=+]|\\\((?:[<>-]|\\[lgn]eq)\\\)) ")
# Shrinks a formula that is wider than the page.
_FIT = (
    r"\providecommand{\fitted}[1]{\[\def\arraystretch{1.4}\sbox0{$\displaystyle#1$}"
    r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi\]}"
)
_FOREIGN_TEMPLATES = {"expit": "Λ({})", "gamma": "Γ({})", "exp": "exp({})"}
_LINE_WIDTH = 96
PREAMBLE = (
    "\\documentclass{article}\n\\usepackage[margin=2.5cm]{geometry}\n"
    "\\usepackage{amsmath,amssymb,graphicx,longtable}"
)


def _get_template(call: sp.Expr) -> str | None:
    if isinstance(call, NotationFunction):
        return call.template
    return _FOREIGN_TEMPLATES.get(call.func.__name__)


def _split_side(side: Side) -> tuple[str, sp.Basic | None]:
    if isinstance(side, tuple):
        return f"{side[0]}: ", side[1]
    return (side, None) if isinstance(side, str) else ("", side)


def iterate_symbol_texts(side: Side) -> Iterator[str]:
    """Yield the text of each symbol, function and measure in an expression, in reading order."""
    expression = _split_side(side)[1]
    for node in () if expression is None else sp.preorder_traversal(sp.S(expression)):
        if isinstance(node, sp.Symbol):
            yield f"{TABLE.texts.get(node, node.name)} {TABLE.measures.get(node, '')}"
        elif isinstance(node, sp.MatrixSymbol):
            yield node.name
        elif isinstance(node, sp.Function) and (template := _get_template(node)):
            yield template


def _is_sum_of_fractions(factor: sp.Expr) -> bool:
    return bool(factor.is_Add and any(sp.fraction(term)[1] != 1 for term in factor.args))


class _IntegralsLast(Printer):  # type: ignore[misc]
    """Prints an integral after its coefficient, and not inside a fraction."""

    def _print_Mul(self, product: sp.Expr) -> str:
        integrals = [factor for factor in product.args if isinstance(factor, RegionIntegral)]
        if len(integrals) != 1 or sp.fraction(product)[1] == 1:
            return str(super()._print_Mul(product))
        return f"{self._print(product / integrals[0])} {self._print(integrals[0])}"


class _LatexPrinter(_IntegralsLast, PositiveTermsFirst, LatexPrinter):  # type: ignore[misc]
    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        if symbol in TABLE.texts:
            return mathtext.convert_to_latex(TABLE.texts[symbol])
        return str(super()._print_Symbol(symbol, style))

    def _print_Mul(self, product: sp.Expr) -> str:
        """Keep a sum of fractions out of a fraction, where it would be set in a small size."""
        sums = [factor for factor in product.args if _is_sum_of_fractions(factor.as_base_exp()[0])]
        if len(sums) != 1 or sp.fraction(product)[1] == 1:
            return str(super()._print_Mul(product))
        coefficient = sp.Mul(*(factor for factor in product.args if factor != sums[0]))
        base, exponent = sums[0].as_base_exp()
        prefix = {1: "", -1: "-"}.get(coefficient, self._print(coefficient))
        prefix = rf"\left({prefix}\right)" if coefficient.is_Add else prefix
        power = "" if exponent == 1 else f"^{{{self._print(exponent)}}}"
        return rf"{prefix} \left({self._print(base)}\right){power}"

    def _print_MatrixBase(self, matrix: sp.MatrixBase) -> str:
        rows = [[self._print(entry) for entry in row] for row in matrix.tolist()]
        is_tall = any(r"\frac" in cell or r"\int" in cell for row in rows for cell in row)
        style = r"\displaystyle " * is_tall
        body = r"\\".join(" & ".join(f"{{{style}{cell}}}" for cell in row) for row in rows)
        return rf"\left[\begin{{matrix}}{body}\end{{matrix}}\right]"

    # A raised T would read as the centres.
    def _print_Transpose(self, matrix: sp.Transpose) -> str:
        return rf"{self._print(matrix.arg)}^{{\top}}"

    def _print_MatrixSymbol(self, symbol: sp.MatrixSymbol) -> str:
        return mathtext.convert_to_latex(symbol.name) + r"\," * (len(symbol.name) > 1)

    def _print_Function(self, call: sp.Expr, exp: str | None = None) -> str:
        if not (template := _get_template(call)):
            return str(super()._print_Function(call, exp))
        name, _, rest = mathtext.convert_to_latex(template).partition("({}")
        arguments = ", ".join(map(self._print, call.args)) + rest.removesuffix(")")
        return rf"{name}\left({arguments}\right)" + (f"^{{{exp}}}" if exp else "")

    # The letter e is a direction cosine, so the exponential is written as a function.
    _print_ExpBase = _print_Function

    def _print_RegionIntegral(self, integral: RegionIntegral) -> str:
        region, integrand = integral.args
        body = "" if integrand == 1 else self._print(integrand)
        body = rf"\left({body}\right)" if integrand.is_Add or body.startswith("-") else body
        measure = mathtext.convert_to_latex(TABLE.measures[region])
        return rf"\int_{{{self._print(region)}}} {body}\,{measure}"


class _TerminalPrinter(_IntegralsLast, TextPrinter):
    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        return str(TABLE.texts.get(symbol, symbol.name))

    def _print_Transpose(self, matrix: sp.Transpose) -> str:
        return f"{self._print(matrix.arg)}ᵀ"

    def _print_Inverse(self, matrix: sp.Inverse) -> str:
        return f"{self._print(matrix.arg)}⁻¹"

    def _print_Function(self, call: sp.Expr) -> str:
        template = _get_template(call) or f"{call.func.__name__}({{}})"
        return template.format(self.stringify(call.args, ", "))

    def _print_RegionIntegral(self, integral: RegionIntegral) -> str:
        region, integrand = integral.args
        body = "" if integrand == 1 else f"{self.parenthesize(integrand, PRECEDENCE['Add'])} "
        return f"∫[{self._print(region)}] {body}{TABLE.measures[region]}"

    def _print_Integral(self, integral: sp.Integral) -> str:
        text = f"({self._print(integral.function)})"
        for variable, lower, upper in (map(self._print, limit) for limit in integral.limits):
            text = f"∫[{lower}, {upper}] {text} d{variable}"
        return text

    def _print_MatrixBase(self, matrix: sp.MatrixBase) -> str:
        rows = [f"[{self.stringify(row, ',   ')}]" for row in matrix.tolist()]
        return "\n" * (len(rows) > 1) + "\n".join(rows)

    def _print_Pi(self, _: sp.Expr) -> str:
        return "π"

    def _print_Infinity(self, _: sp.Expr) -> str:
        return "∞"

    def _print_NegativeInfinity(self, _: sp.Expr) -> str:
        return "-∞"


def escape_latex(text: str) -> str:
    """Return text as LaTeX text. A character that pdfLaTeX lacks appears as its code point."""
    known = text.translate(str.maketrans(_ESCAPES))
    return re.sub(r"[^\x00-\xff–—‘’“”]", lambda other: f"[U+{ord(other[0]):04X}]", known)


def split_prose(text: str) -> Iterator[tuple[str, bool]]:
    """Yield the runs of a sentence in order: (words, False), or (a symbol's LaTeX, True)."""
    position = 0
    for token in filter(mathtext.is_symbol, mathtext.TOKEN.finditer(text)):
        yield text[position : token.start()], False
        position = token.end() + text.startswith(("′", "″"), token.end())
        yield mathtext.convert_to_latex(text[token.start() : position]), True
    yield text[position:], False


def _format_latex_prose(text: str) -> str:
    runs = split_prose(text)
    latex = "".join(rf"\({run}\)" if is_math else escape_latex(run) for run, is_math in runs)
    return _INLINE_OPERATOR.sub(r"~\1~", latex)


def format_equation(left: Side, right: sp.Basic, relation: str = "=") -> str:
    """Return an equation in LaTeX."""
    printer = _LatexPrinter({"mul_symbol": r"\,"})
    words, expression = _split_side(left)
    name = rf"\text{{{words}}}" * bool(words)
    name += "" if expression is None else printer.doprint(expression)
    value = printer.doprint(extract_signs(right))
    # Brackets that do not stretch sit closer, in a browser too.
    return _SHORT_BRACKETS.sub(r"(\1)", f"{name} {mathtext.convert_to_latex(relation)} {value}")


def format_paragraph(heading: str, prose: str, formulas: Sequence[str]) -> str:
    """Return a step in LaTeX."""
    lines = [rf"\paragraph{{{escape_latex(heading)}}} {_format_latex_prose(prose)}"]
    # TeX sets tall rows of a matrix too close. MathML does not, and lacks this syntax.
    spaced = (f.replace(r"\\{\displaystyle", r"\\[2ex]{\displaystyle") for f in formulas)
    return "\n".join(lines + [rf"\fitted{{{formula}}}" for formula in spaced])


def format_latex_notation(entries: Sequence[Entry]) -> str:
    """Return the notation table as a list, which can break across pages."""
    items = [rf"\item[{{\({e.latex}\)}}] {_format_latex_prose(e.meaning)}" for e in entries]
    layout = r"\small\leftmargin=7em\labelwidth=6em\labelsep=1em\itemsep=0pt\parsep=0pt"
    return "\n".join(
        [r"\noindent\textbf{Notation}", rf"\begin{{list}}{{}}{{{layout}}}", *items, r"\end{list}"]
    )


def format_section(title: str, paragraphs: Sequence[str], level: str) -> str:
    """Return a derivation in LaTeX, under a heading of the given ``level``."""
    return "\n\n".join([f"{_FIT}\n\\{level}{{{escape_latex(title)}}}", *paragraphs]) + "\n"


def format_document(sections: Iterable[str]) -> str:
    """Return a complete LaTeX document."""
    return "\n".join([PREAMBLE, r"\begin{document}", *sections, r"\end{document}"])


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\*_$<\[|])", r"\\\1", text)


def format_markdown(heading: str, prose: str, formulas: Sequence[str]) -> str:
    """Return a step in Markdown."""
    start = f"**{_escape_markdown(heading)}.** {_escape_markdown(prose)}"
    return "\n\n".join([start, *(f"$${formula}$$" for formula in formulas)])


def format_markdown_notation(entries: Sequence[Entry]) -> str:
    """Return the notation table in Markdown."""
    rows = [f"| ${entry.latex}$ | {_escape_markdown(entry.meaning)} |" for entry in entries]
    return "\n".join(["| Symbol | Meaning |", "|---|---|", *rows])


def _wrap_line(text: str, first: str, rest: str) -> str:
    return textwrap.fill(
        text, _LINE_WIDTH, initial_indent=first, subsequent_indent=rest, break_long_words=False
    )


def format_text(heading: str, prose: str, equations: Mapping[Side, sp.Basic], relation: str) -> str:
    """Return a step for the terminal."""
    lines = [heading, _wrap_line(prose, "   ", "   ")]
    printer = _TerminalPrinter()
    for left, right in equations.items():
        words, expression = _split_side(left)
        name = words + ("" if expression is None else printer.doprint(expression))
        text = f"{name} {relation} {printer.doprint(extract_signs(right))}"
        text = re.sub(r"sqrt\((\w)\)", r"√\1", text)
        text = re.sub(r"\*\*([234])\b", lambda power: "²³⁴"[int(power[1]) - 2], text)
        first, *rows = text.replace("**", "^").replace("*", "·").replace("sqrt", "√").split("\n")
        lines += [_wrap_line(first, " " * 6, " " * 10)]
        lines += [_wrap_line(row, " " * 10, " " * 14) for row in rows]
    return "\n".join(lines)


def format_text_notation(entries: Sequence[Entry]) -> str:
    """Return the notation table for the terminal."""
    rows = [_wrap_line(entry.meaning, f"   {entry.text:<14} ", " " * 18) for entry in entries]
    return "\n".join(["Notation", *rows])
