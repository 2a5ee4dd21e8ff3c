"""SymPy: from the definitions to propositions, LaTeX and the code in ``generated``."""
