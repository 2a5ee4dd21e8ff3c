"""The steps of calculus that SymPy cannot take, each a small named rule."""
