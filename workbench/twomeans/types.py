"""The types of the public functions' arguments."""

from fractions import Fraction

lazy from sympy import Expr

# Text and fractions are exact, and a float stands for its binary value.
type NumberLike = float | Fraction | str
# The name of a built-in, or a formula.
type FormulaLike = str | Expr
