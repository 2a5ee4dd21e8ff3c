"""The notation table, and the symbols that the derivations share.

Symbols are plain ``sympy.Symbol`` objects, so each equals a user's own of the same name and
assumptions. How one is written, and what it means, is kept here beside it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import sympy as sp

from twomeans_derive import mathtext


class Entry(NamedTuple):
    """A row of the notation table."""

    text: str
    meaning: str

    @property
    def latex(self) -> str:
        return mathtext.convert_to_latex(self.text)


@dataclass
class NotationTable:
    """How each symbol is written, each region's measure, and the meaning of each token."""

    texts: dict[sp.Symbol, str] = field(default_factory=dict)
    measures: dict[sp.Symbol, str] = field(default_factory=dict)
    entries: dict[str, Entry] = field(default_factory=dict)

    def add_entry(self, text: str, meaning: str) -> None:
        """Add a row. With the index i or j, it covers every value of the index."""
        for token, _ in mathtext.iterate_tokens(text):
            key = mathtext.mask_indices(token) if {"ᵢ", "ⱼ"} & set(token) else token
            if (known := self.entries.setdefault(key, Entry(text, meaning))).meaning != meaning:
                raise ValueError(f"{token} already means {known.meaning!r}")

    def get_entry(self, token: str) -> Entry | None:
        return self.entries.get(token) or self.entries.get(mathtext.mask_indices(token))

    def select_entries(self, texts: Iterable[str]) -> list[Entry]:
        """Return the rows that ``texts`` need, each after those that its meaning uses."""
        visited: set[Entry] = set()
        selected = []

        def visit_text(text: str) -> None:
            for token, is_symbol in mathtext.iterate_tokens(text):
                # The article "A" and the letter of "model (M)" are not the symbols A and M.
                if len(token) == 1 and not is_symbol:
                    continue
                if (entry := self.get_entry(token)) and entry not in visited:
                    visited.add(entry)
                    visit_text(entry.meaning)
                    selected.append(entry)

        for text in texts:
            visit_text(text)
        return selected

    def update(self, other: NotationTable) -> None:
        self.texts |= other.texts
        self.measures |= other.measures
        self.entries |= other.entries


TABLE = NotationTable()


def define_symbol(name: str, text: str, meaning: str = "", **assumptions: bool) -> sp.Symbol:
    """Return a symbol, real by default, that is called ``name`` in code and ``text`` on the page.

    Without a ``meaning``, the text is composed of symbols that have one, as IF(b) is.
    """
    symbol = sp.Symbol(name, **(assumptions or {"real": True}))
    if TABLE.texts.setdefault(symbol, text) != text:
        raise ValueError(f"the symbol {name} is already written {TABLE.texts[symbol]}")
    if meaning:
        TABLE.add_entry(text, meaning)
    return symbol


def define_pair(
    name: str, text: str, meaning: str = "", **assumptions: bool
) -> dict[int, sp.Symbol]:
    """Return one symbol for each cluster or group; ``text`` has the subscript i or j."""
    if meaning:
        TABLE.add_entry(text, meaning)
    return {
        index: define_symbol(
            f"{name}_{index}", text.replace("ᵢ", low).replace("ⱼ", low), "", **assumptions
        )
        for index, low in ((1, "₁"), (2, "₂"))
    }


def define_block(name: str, text: str, meaning: str, *, symmetric: bool = False) -> sp.Matrix:
    """Return a 2 x 2 matrix of symbols, written ``text`` with a row and a column index."""
    TABLE.add_entry(f"{text}, {text}ᵢⱼ", meaning)

    def define_entry(row: int, column: int) -> sp.Symbol:
        indices = (
            "".join(sorted(f"{row + 1}{column + 1}")) if symmetric else f"{row + 1}{column + 1}"
        )
        return define_symbol(f"{name}_{indices}", text + mathtext.convert_to_subscript(indices))

    return sp.ImmutableMatrix(2, 2, define_entry)


def map_entries(symbols: sp.Matrix, values: sp.Matrix) -> dict[sp.Symbol, sp.Expr]:
    """Return each entry of ``values`` by the symbol in the same position."""
    return dict(zip(symbols, values, strict=True))


class NotationFunction(sp.Function):  # type: ignore[misc]
    """A function that stays unevaluated. ``template`` is its text, with {} for the arguments."""

    template: ClassVar[str]
    # The derivative in each argument.
    partials: ClassVar[tuple[type[NotationFunction], ...]] = ()

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        if not self.partials:
            return super().fdiff(argindex)
        return self.partials[argindex - 1](*self.args)


class PenaltyCurvature(NotationFunction):
    template = "Ω″({})"


class PenaltySlope(NotationFunction):
    template, partials = "Ω′({})", (PenaltyCurvature,)


class Penalty(NotationFunction):
    template, partials = "Ω({})", (PenaltySlope,)


class GeneratorSlope(NotationFunction):
    template = "g′({})"


class Generator(NotationFunction):
    template, partials = "g({})", (GeneratorSlope,)


for _text, _meaning in {
    "i, j": "indices of clusters or of groups",
    "x": "a point; in an influence function, the contaminating point",
    "F": "the distribution of the mixture",
    "dF": "the measure of F, which is f times the element of volume",
    "f": "the density of F",
    "Fⱼ, dFⱼ, fⱼ": "the distribution of group j alone, and its density",
    "dS": "the element of area on a surface",
    "Ω": "the penalty of equation (1), a function of a distance; primes mark derivatives",
    "ω": "the gradient of Ω(‖x‖)",
    "g": "the generator of the groups' density, a function of the squared radius",
    "T, Tᵢ": "the centres, and the centre of cluster i",
    "Tᵢⱼ": "coordinate j of Tᵢ, as in the paper: 1 is u, and 2 is y",
    "IF, IF2": "the influence functions at x: the first and second derivative in ε at ε = 0",
    "ER": "the error rate, equation (5)",
    "ASV, ASC": "asymptotic variance and covariance",
    "A-Loss": "the asymptotic loss, half the mean of IF2(ER)",
    "A, b": "rule (2): x goes to the first cluster or group where A·x + b > 0",
    "A₁, A₂": "the coordinates of A along the axis and across it",
    "cut, tilt": "the rule's boundary is the hyperplane u = cut + tilt·y",
    "θ": "the parameters of a method",
    "ψ, ψᵢ": "the score: what one point adds to the estimating equations",
    "Ψ, Ψᵢ": "the mean score under F; the estimating equations are Ψ = 0",
    "M": "the derivative of Ψ in the parameters",
    "V": "the covariance of the score ψ",
    "φ, Φ": "the standard normal density and distribution function",
    "Λ": "the logistic function, which rises from 0 to 1",
    "Γ": "Euler's gamma function",
}.items():
    TABLE.add_entry(_text, _meaning)

p = define_symbol("p", "p", "the dimension", integer=True, positive=True)
# Three coordinates describe a point in any dimension, so p stays a symbol.
u = define_symbol(
    "u", "u", "the coordinate of x along the axis, the line through two groups or centres"
)
y = define_symbol(
    "y", "y", "one coordinate of x across the axis, at right angles to it; absent at p = 1"
)
z = define_symbol("z", "z", "the length of the remaining p − 2 coordinates of x; absent at p ≤ 2")
POINT = (u, y, z)
label = define_symbol("label", "ℓ", "the label of x: −1 in the first group, 1 in the second")
LABELS = (-1, 1)

sigma = define_symbol("sigma", "σ", "the scale of each group", positive=True)
delta = define_symbol("delta", "Δ", "the distance between the groups' means", positive=True)
mu = define_symbol(
    "half_delta", "μ", "Δ/2, the first coordinate of the second group's mean", positive=True
)
weight = define_pair("weight", "πⱼ", "the weight of group j in F", positive=True)
K = define_symbol("K", "K", "the constant that makes K g(‖x‖²) a density", positive=True)
epsilon = define_symbol("epsilon", "ε", "the mass that contamination moves from F to x")
fixed = define_symbol("fixed", "1_fixed", "1 if the group sizes are fixed, 0 if they are random")

center = define_pair("center", "tᵢ", "the coordinate u of Tᵢ, with t₁ < t₂")
tau = define_symbol(
    "tau", "τ", "symmetric centres lie on the axis at u = −τ and u = τ", positive=True
)
half_gap = define_symbol("half_gap", "h", "half the distance between two centres", positive=True)
distance = define_symbol(
    "distance", "ρ", "the distance from x to its cluster's centre", positive=True
)
radius = define_symbol("radius", "R", "the radius of the balls that trimming keeps", positive=True)
trim = define_symbol("trim", "γ", "the trimmed fraction of F", positive=True)

# The remaining symbols of self-contained formulas.
pi1 = sp.Symbol("pi1", positive=True)
x1, x2 = sp.symbols("x1 x2", real=True)
