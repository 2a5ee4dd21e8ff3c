"""Penalties and families as formulas: reading them, and what follows from them alone."""
