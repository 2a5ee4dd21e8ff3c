"""Empirical influence curves of the error rate. The entry point is ``ranking.search_subsets``."""
