# Written by `twomeans generate` from the derivations. Do not edit.
"""The built-in families, one to a module."""
