"""From derived expressions to the Python source in ``generated``."""
