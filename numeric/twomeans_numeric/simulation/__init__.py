"""Finite-sample error rates: draw samples, fit linear rules, score them on the population."""
