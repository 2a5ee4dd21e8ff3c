"""Methods, as generated code together with the geometry of its regions."""
