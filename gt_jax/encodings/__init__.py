"""Facts about a graph's structure, computed once with NumPy on the host."""
