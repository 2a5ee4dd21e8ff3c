"""The logistic function and its antiderivative, whose derivatives stay stable for any argument."""

import sympy as sp
from sympy.printing.latex import LatexPrinter


class expit(sp.Function):  # type: ignore[misc]
    """The logistic function, 1/(1 + exp(-z))."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * expit(-self.args[0])

    def _latex(self, printer: LatexPrinter, exp: str | None = None) -> str:
        return rf"\Lambda{f'^{{{exp}}}' if exp else ''}\left({printer._print(self.args[0])}\right)"


class logaddexp(sp.Function):  # type: ignore[misc]
    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return expit(self.args[argindex - 1] - self.args[2 - argindex])
