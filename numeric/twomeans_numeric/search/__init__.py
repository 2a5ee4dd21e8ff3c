"""Starting points, and the global optimum."""
