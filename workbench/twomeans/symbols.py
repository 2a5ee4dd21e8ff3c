"""The symbols of ``tm.derive_formula``. Each equals your own of that name and assumptions.

Attributes
----------
delta, sigma : Symbol
    The distance between the groups, and their scale; positive.
p : Symbol
    The dimension; a positive integer.
pi1 : Symbol
    The first group's weight; positive.
x1, x2 : Symbol
    A point's coordinate along the axis, and one across it; real.
label : Symbol
    -1 in the first group, and 1 in the second; real.

Examples
--------
>>> import sympy as sp
>>> import twomeans as tm
>>> tm.symbols.delta == sp.Symbol("delta", positive=True)
True
"""

from twomeans_derive.notation import delta, label, p, pi1, sigma, x1, x2

__all__ = ["delta", "label", "p", "pi1", "sigma", "x1", "x2"]
