"""Graphs and the matrices derived from them, in NumPy and SciPy alone."""
