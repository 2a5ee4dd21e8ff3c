"""Mathematics in Unicode text, such as M∥₁₂ or IF(b): its tokens, and its LaTeX.

A symbol is written once, in this form, so that the terminal, the prose and the formulas agree.
"""

import re
from collections.abc import Iterator

MACROS = {
    "α": r"\alpha", "β": r"\beta", "γ": r"\gamma", "ε": r"\epsilon", "θ": r"\theta",
    "κ": r"\kappa", "λ": r"\lambda", "μ": r"\mu", "ν": r"\nu", "ξ": r"\xi", "π": r"\pi",
    "ρ": r"\rho", "σ": r"\sigma", "τ": r"\tau", "φ": r"\varphi", "ψ": r"\psi", "ω": r"\omega",
    "Δ": r"\Delta", "Λ": r"\Lambda", "Σ": r"\Sigma", "Φ": r"\Phi", "Ψ": r"\Psi", "Ω": r"\Omega",
    "≥": r"\geq", "≤": r"\leq", "≠": r"\neq", "≈": r"\approx", "±": r"\pm", "→": r"\to",
    "∞": r"\infty", "∂": r"\partial", "∇": r"\nabla", "‖": r"\|", "×": r"\times", "·": r"\cdot",
    "−": "-", "√": r"\surd", "<": "<", ">": ">", "|": "|", "ℓ": r"\ell", "ℝ": r"\mathbb{R}",
    "∈": r"\in", "∫": r"\int", "½": r"\frac12", "…": r"\ldots", "δ": r"\delta", "η": r"\eta",
    "χ": r"\chi", "Γ": r"\Gamma", "≡": r"\equiv", "′": "'", "″": "''", "⊥": r"\perp",
    "∥": r"\parallel", "°": r"^\circ", "∓": r"\mp", "⌊": r"\lfloor", "⌋": r"\rfloor",
    "∑": r"\sum", "ζ": r"\zeta", "∼": r"\sim",
}  # fmt: skip
SUBSCRIPTS = dict(zip("₀₁₂₃₄₅₆₇₈₉ᵢⱼ", "0123456789ij", strict=True))
SUPERSCRIPTS = dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁻ᵖᵀ", "0123456789-pT", strict=True))
_ACCENTS = {"\u0302": r"\hat", "\u0303": r"\tilde", "\u0304": r"\bar"}
# A letter or a word, its accent, its mark of direction, and its subscript.
TOKEN = re.compile(
    r"(?<![\w'’]['’])(?P<base>1(?=_)|[Α-Ωα-ωℓ]|(?<![A-Za-z])(?:2-)?[A-Za-z]+(?:-[A-Za-z]+)*2?)"
    rf"(?P<accent>[{''.join(_ACCENTS)}]?)(?P<mark>[∥⊥]?)"
    rf"(?P<subscript>[{''.join(SUBSCRIPTS)}]+|_[A-Za-z0-9]+|)"
)
_INDEX = re.compile(f"[{''.join(SUBSCRIPTS)}]")
_MATH = re.compile(f"{TOKEN.pattern}|(?P<superscript>[{''.join(SUPERSCRIPTS)}]+)|.")


def convert_to_subscript(indices: str) -> str:
    """Return digits, i and j as subscripts."""
    return indices.translate({ord(plain): low for low, plain in SUBSCRIPTS.items()})


def mask_indices(token: str) -> str:
    """Return what the members of an indexed family of symbols have in common."""
    return _INDEX.sub("#", token)


def is_symbol(token: re.Match[str]) -> bool:
    """Return whether a token of a sentence is mathematics, and not an English word."""
    text, before, after = token[0], token.string[: token.start()], token.string[token.end() :]
    starts_sentence = not before or before.endswith(". ")
    is_article = text == "a" or (text == "A" and starts_sentence and re.match(" [a-z]", after))
    if is_article or before.endswith("odel ("):
        return False
    is_word = len(token["base"]) > 1 and text == token["base"]
    return not is_word or text.isupper() or text in ("dF", "dS")


def iterate_tokens(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each token, and whether it is a symbol."""
    return ((token[0], is_symbol(token)) for token in TOKEN.finditer(text))


def _convert_match(match: re.Match[str]) -> str:
    if match["superscript"]:
        return f"^{{{''.join(SUPERSCRIPTS[high] for high in match[0])}}}"
    if not (base := match["base"]):
        if match[0] in SUBSCRIPTS:
            return f"_{{{SUBSCRIPTS[match[0]]}}}"
        return f"{MACROS[match[0]]} " if match[0] in MACROS else match[0].replace(" ", r"\,")
    is_differential = len(base) == 2 and base[0] == "d"
    if len(base) > 1 and not is_differential:
        base = rf"\text{{{base}}}" if "-" in base else rf"\mathrm{{{base}}}"
    latex = MACROS.get(base, base)
    if match["accent"]:
        latex = f"{_ACCENTS[match['accent']]}{{{latex}}}"
    if match["mark"]:
        latex += f"^{{{MACROS[match['mark']]}}}"
    if index := "".join(SUBSCRIPTS.get(low, low) for low in match["subscript"].lstrip("_")):
        latex += rf"_{{\mathrm{{{index}}}}}" if len(index) > 2 else f"_{{{index}}}"
    return f"{latex} "


def convert_to_latex(text: str) -> str:
    """Return the LaTeX of a symbol or a short formula."""
    return _MATH.sub(_convert_match, text).strip()
