"""A model and a method together: their optimum, and every result at the precision that it needs."""
