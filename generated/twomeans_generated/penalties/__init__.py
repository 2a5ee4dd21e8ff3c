# Written by `twomeans generate` from the derivations. Do not edit.
"""The built-in penalties, one to a module."""
