"""Eigenvalues and eigenvectors of a normalised Laplacian, which lie in [0, 2]."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

MAX_BASIS_ENTRIES = 10_000**2
SAME_EIGENVALUE = 1e-9

_DENSE_NODES = 1500
_MAX_ENVELOPE = 400_000_000  # Entries that a factorisation may fill.


def lowest_eigenpairs(laplacian: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` lowest eigenvalues, ascending, and their `[N, count]` orthonormal vectors."""
    num_nodes = laplacian.shape[0]
    if num_nodes * count > MAX_BASIS_ENTRIES:
        raise ValueError(
            f"a Fourier basis of {num_nodes:,} × {count:,} is past the limit of "
            f"{MAX_BASIS_ENTRIES:,} entries; use ChebLayer, or a truncated basis (num_eigenvectors)"
        )
    # Each component adds an eigenvalue 0, and iterative solvers miss repeats: so solve each apart.
    _, labels = csgraph.connected_components(laplacian, directed=False)
    order = np.argsort(labels, kind="stable")
    ends = np.cumsum(np.bincount(labels))
    blocks, pairs = laplacian[order][:, order], []
    for start, stop in zip([0, *ends[:-1]], ends, strict=True):
        values, vectors = _lowest(blocks[start:stop, start:stop], min(count, stop - start))
        pairs += [(value, order[start:stop], vectors[:, k]) for k, value in enumerate(values)]
    pairs = sorted(pairs, key=lambda pair: pair[0])[:count]
    basis = np.zeros((num_nodes, count))
    for column, (_, nodes, vector) in enumerate(pairs):
        leading = vector[np.argmax(np.abs(vector) > 1e-6 * np.abs(vector).max())]
        basis[nodes, column] = vector * np.sign(leading)
    return np.clip([pair[0] for pair in pairs], 0, 2), basis


def largest_eigenvalue(laplacian: sparse.csr_array) -> float:
    flipped = 2 * sparse.eye_array(laplacian.shape[0], format="csr") - laplacian
    return 2 - float(_lowest(flipped, 1)[0][0])


def _lowest(matrix: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    num_nodes = matrix.shape[0]
    if num_nodes <= max(_DENSE_NODES, 5 * count):
        values, vectors = np.linalg.eigh(matrix.toarray())
        return values[:count], vectors[:, :count]
    start = np.random.default_rng(0).standard_normal(num_nodes)
    if _envelope(matrix) <= _MAX_ENVELOPE:
        # Grids and paths factorise cheaply, and their crowded spectra stall plain Lanczos.
        values, vectors = linalg.eigsh(matrix.tocsc(), count, sigma=-1e-9, v0=start)
    else:
        values, vectors = linalg.eigsh(matrix, count, which="SA", v0=start)
    order = np.argsort(values)
    return values[order], vectors[:, order]


def _envelope(matrix: sparse.csr_array) -> int:
    place = np.argsort(csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True))
    entries, reach = matrix.tocoo(), np.zeros(matrix.shape[0], np.int64)
    np.maximum.at(reach, entries.row, place[entries.row] - place[entries.col])
    return int(reach.sum())
