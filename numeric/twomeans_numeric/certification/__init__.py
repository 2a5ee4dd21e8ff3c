"""Proofs by ball arithmetic, on the generated source."""
