"""Distributions, as objects that integrate over regions and their faces."""
