# Written by `twomeans generate` from the derivations. Do not edit.
"""NumPy code, derived symbolically. It needs no SymPy."""
