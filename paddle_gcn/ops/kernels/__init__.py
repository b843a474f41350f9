"""Numba kernels over NumPy arrays. They trust their arguments: the entry points check them."""
