"""The audit of the paper and the slides, and the report."""
