"""Solvers, quadrature, verification, estimators and simulation. Never imports SymPy."""
