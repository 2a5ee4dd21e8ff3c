"""Equivalent forms of a formula that neither cancel nor overflow in floating point."""
