"""A fixed order of the terms of a sum, for generated code and for typeset formulas."""

import sympy as sp


class PositiveTermsFirst:
    """For a printer. SymPy's own order of terms differs between its versions."""

    def _as_ordered_terms(self, total: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        terms = sorted(total.args, key=sp.default_sort_key)
        return sorted(terms, key=lambda term: bool(term.as_coeff_Mul()[0].is_negative))


class TextPrinter(PositiveTermsFirst, sp.StrPrinter):  # type: ignore[misc]
    """``str`` of an expression, with the terms in that order."""
