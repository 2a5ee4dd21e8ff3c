"""Generalized and trimmed k-means on arrays. The entry point is ``fit.fit_kmeans``."""
