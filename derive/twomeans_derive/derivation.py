"""A derivation as data: named steps, and comparisons with what the sources print."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import sympy as sp

from twomeans_derive import typeset
from twomeans_derive.calculus.gaussian import unfold_functions
from twomeans_derive.notation import TABLE, Entry, NotationTable


@dataclass(frozen=True, repr=False)
class Step:
    """One step of a derivation: a sentence or two, and the equations that they lead to.

    Parameters
    ----------
    title : str
        The heading.
    text : str
        What the step does.
    equations : mapping
        Each right-hand side, by its left-hand side: a SymPy object or a label in words.
    source : str, optional
        The equation of the paper that the step uses or gives.
    assumptions : sequence of str, optional
        What must hold for the step to be valid.
    folded : mapping, optional
        Names that stay folded on the page. ``expr`` substitutes them in order.
    relation : str, default "="
        The sign between the two sides, such as "∼" for leading terms.

    Examples
    --------
    >>> import twomeans as tm
    >>> tm.derivation("proposition-4").steps[0].heading
    'Half the mean of IF2 [section 5]'
    """

    title: str
    text: str
    equations: Mapping[typeset.Side, sp.Basic]
    source: str = ""
    assumptions: Sequence[str] = ()
    folded: Mapping[sp.Basic, sp.Basic] = field(default_factory=dict)
    relation: str = "="

    @property
    def expr(self) -> sp.Basic:
        """The right-hand side of the last equation, with the folded names written out."""
        right_side = sp.S(list(self.equations.values())[-1])
        return unfold_functions(right_side.subs(list(self.folded.items())))

    @property
    def heading(self) -> str:
        """The title, and the source in brackets."""
        return f"{self.title} [{self.source}]" if self.source else self.title

    @property
    def prose(self) -> str:
        """The text, followed by the assumptions."""
        return " ".join([self.text, *(f"Assumes {item}." for item in self.assumptions)])

    def format_equations(self) -> list[str]:
        """Return each equation in LaTeX.

        Returns
        -------
        list of str
            Without math delimiters.

        Examples
        --------
        >>> import twomeans as tm
        >>> len(tm.derivation("proposition-4").steps[0].format_equations())
        1
        """
        return [typeset.format_equation(*sides, self.relation) for sides in self.equations.items()]

    def latex(self) -> str:
        r"""Return the step as a paragraph of the section that ``Derivation.latex`` writes.

        Returns
        -------
        str

        Examples
        --------
        >>> import twomeans as tm
        >>> tm.derivation("proposition-4").steps[0].latex().startswith(r"\paragraph")
        True
        """
        return typeset.format_paragraph(self.heading, self.prose, self.format_equations())

    def _iterate_texts(self) -> Iterator[str]:
        yield self.prose
        for sides in self.equations.items():
            for side in sides:
                yield from typeset.iterate_symbol_texts(side)

    def __repr__(self) -> str:
        return typeset.format_text(self.heading, self.prose, self.equations, self.relation)

    def _repr_markdown_(self) -> str:
        return typeset.format_markdown(self.heading, self.prose, self.format_equations())


@dataclass(frozen=True)
class Comparison:
    """A printed formula beside the derived one. The verdict is computed, by simplification.

    Parameters
    ----------
    label : str
        Where the source prints the formula.
    printed, derived : sympy.Expr
        The two formulas.
    condition : str, optional
        A sufficient condition for them to agree, in words.
    substitution : mapping, optional
        The same condition, as a substitution.
    left_side : sympy.Basic, optional
        The quantity that both formulas give. Without it, they are integrands.
    reading : str, optional
        How the source's symbols were translated into those of the derivation.

    Examples
    --------
    >>> import twomeans as tm
    >>> (comparison,) = tm.derivation("proposition-4").comparisons
    >>> comparison.holds, comparison.holds_under_condition
    (False, True)
    >>> comparison.verdict
    'The printed and the derived formula are equal if p = 2.'
    """

    label: str
    printed: sp.Expr
    derived: sp.Expr
    condition: str = ""
    substitution: Mapping[sp.Basic, sp.Basic] = field(default_factory=dict)
    left_side: sp.Basic | None = None
    reading: str = ""

    @cached_property
    def holds(self) -> bool:
        """Whether the two formulas are identical."""
        return is_identically_zero(self.printed - self.derived)

    @cached_property
    def holds_under_condition(self) -> bool:
        """Whether they are identical after the substitution."""
        return is_identically_zero((self.printed - self.derived).subs(self.substitution))

    @property
    def verdict(self) -> str:
        """The outcome, as a sentence."""
        if self.holds:
            return "The printed and the derived formula are equal."
        if self.holds_under_condition:
            return f"The printed and the derived formula are equal if {self.condition}."
        return "The printed and the derived formula differ."

    def _build_step(self) -> Step:
        sides: dict[typeset.Side, sp.Basic] = {
            f"{word} integrand" if self.left_side is None else (word, self.left_side): formula
            for word, formula in (("printed", self.printed), ("derived", self.derived))
        }
        return Step(f"Compared with {self.label}", f"{self.reading} {self.verdict}".strip(), sides)


def is_identically_zero(difference: sp.Expr) -> bool:
    """Return whether SymPy can simplify ``difference`` to 0."""
    return bool(sp.expand(difference) == 0 or sp.simplify(difference) == 0)


def require_zero(claim: str, *differences: sp.Expr) -> None:
    """Check a step of a proof, so that no derivation states what it has not shown."""
    if not all(map(is_identically_zero, differences)):
        raise ValueError(f"the derivation fails to show that {claim}")


@dataclass(frozen=True, repr=False)
class Derivation:
    """A result, derived step by step. It prints as text, and shows as formulas in a notebook.

    Parameters
    ----------
    title : str
        The heading.
    steps : sequence of Step
        In order.
    comparisons : sequence of Comparison, optional
        The formulas that the sources print, each beside the derived one.

    Examples
    --------
    >>> import twomeans as tm
    >>> proof = tm.derivation("closed-form")
    >>> sorted(map(str, proof.expr.free_symbols))
    ['delta', 'p', 'sigma']
    >>> dict(proof.notation)["σ"]
    'the scale of each group'
    """

    title: str
    steps: Sequence[Step]
    comparisons: Sequence[Comparison] = ()

    @property
    def expr(self) -> sp.Basic:
        """The result: the right-hand side of the last equation."""
        return self.steps[-1].expr

    @property
    def all_steps(self) -> list[Step]:
        """The steps, numbered, and then the comparisons."""
        numbered = [replace(s, title=f"{n}. {s.title}") for n, s in enumerate(self.steps, 1)]
        return numbered + [comparison._build_step() for comparison in self.comparisons]

    @property
    def notation(self) -> list[Entry]:
        """The notation table: each symbol's ``text``, ``latex`` and ``meaning``."""
        return TABLE.select_entries(text for s in self.all_steps for text in s._iterate_texts())

    def latex(self, level: str = "section") -> str:
        r"""Return a section for a LaTeX document that loads amsmath, amssymb and graphicx.

        Parameters
        ----------
        level : str, default "section"
            The sectioning command of the title.

        Returns
        -------
        str

        Examples
        --------
        >>> import twomeans as tm
        >>> r"\subsection{The matrix M}" in tm.derivation("matrix").latex("subsection")
        True
        """
        paragraphs = [step.latex() for step in self.all_steps]
        notation = typeset.format_latex_notation(self.notation)
        return typeset.format_section(self.title, [notation, *paragraphs], level)

    def __repr__(self) -> str:
        heading = f"{self.title}\n{'=' * len(self.title)}"
        notation = typeset.format_text_notation(self.notation)
        return "\n\n".join([heading, notation, *map(repr, self.all_steps)])

    def _repr_markdown_(self) -> str:
        notation = typeset.format_markdown_notation(self.notation)
        steps = (step._repr_markdown_() for step in self.all_steps)
        return "\n\n".join([f"### {self.title}", notation, *steps])

    def __reduce__(self) -> tuple[Callable[..., Derivation], tuple[object, ...]]:
        # A fresh process has not yet defined the notation of the derivation's symbols.
        return _restore_derivation, (TABLE, self.title, self.steps, self.comparisons)


def _restore_derivation(
    table: NotationTable, title: str, steps: Sequence[Step], comparisons: Sequence[Comparison]
) -> Derivation:
    TABLE.update(table)
    return Derivation(title, steps, comparisons)
