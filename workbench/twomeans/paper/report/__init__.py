"""The report: derivations, generated code, verification and audit, as HTML and LaTeX."""
