"""Errors, validation, precision, quadrature, Newton's method and parallelism."""
