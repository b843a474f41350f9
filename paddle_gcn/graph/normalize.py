"""Degree normalisations of a checked CSR adjacency. A node of degree 0 scales by 0."""

import numpy as np
from scipy import sparse


def identity(num_nodes: int) -> sparse.csr_array:
    return sparse.eye_array(num_nodes, format="csr")


def with_self_loops(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Ã = A + I."""
    return adjacency + identity(adjacency.shape[0])


def degree_power(adjacency: sparse.csr_array, exponent: float) -> np.ndarray:
    degrees = adjacency.sum(axis=1)
    return np.power(degrees, exponent, out=np.zeros_like(degrees), where=degrees > 0)


def symmetric(adjacency: sparse.csr_array) -> sparse.csr_array:
    """D^-1/2 A D^-1/2."""
    scale = degree_power(adjacency, -0.5)
    return _scaled(
        adjacency, np.repeat(scale, np.diff(adjacency.indptr)) * scale[adjacency.indices]
    )


def row_mean(adjacency: sparse.csr_array) -> sparse.csr_array:
    """D^-1 A."""
    return _scaled(adjacency, np.repeat(degree_power(adjacency, -1), np.diff(adjacency.indptr)))


def _scaled(matrix: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    arrays = (matrix.data * factors, matrix.indices.copy(), matrix.indptr.copy())
    return sparse.csr_array(arrays, shape=matrix.shape)
