"""Eigenvalues and eigenvectors of a normalised Laplacian, which lie in [0, 2]."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

MAX_BASIS_ENTRIES = 10_000**2
SAME_EIGENVALUE = 1e-9

_SPARE, _ROUNDING = 8, 1e-12  # Spare vectors complete the last eigenvalue's, if it repeats.
_DENSE_NODES = 500
_MOST_RESTARTS = 300  # Of plain Lanczos, before a factorisation is tried.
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
        values, vectors = _lowest(blocks[start:stop, start:stop], min(count + _SPARE, stop - start))
        _settle_repeats(values, vectors)
        pairs += [(value, order[start:stop], vectors[:, k]) for k, value in enumerate(values)]
    pairs = sorted(pairs, key=lambda pair: round(pair[0], 12))[:count]
    basis = np.zeros((num_nodes, count))
    for column, (_, nodes, vector) in enumerate(pairs):
        leading = vector[np.argmax(np.abs(vector) > 1e-6 * np.abs(vector).max())]
        basis[nodes, column] = vector * np.sign(leading)
    return np.clip([pair[0] for pair in pairs], 0, 2), basis


def _settle_repeats(values: np.ndarray, vectors: np.ndarray) -> None:
    """Turn the vectors of a repeated eigenvalue to one basis, whichever a solver has found."""
    ends = np.flatnonzero(np.diff(values, append=np.inf) > _ROUNDING) + 1
    for start, stop in zip([0, *ends[:-1]], ends, strict=True):
        if stop - start > 1:
            space = vectors[:, start:stop]
            probes = np.random.RandomState(0).standard_normal(space.shape[::-1]).T
            space[:], values[start:stop] = space @ np.linalg.qr(space.T @ probes)[0], values[start]


def largest_eigenvalue(laplacian: sparse.csr_array) -> float:
    return 2 - float(_lowest(_flipped(laplacian), 1)[0][0])


def _flipped(matrix: sparse.csr_array) -> sparse.csr_array:
    return 2 * sparse.eye_array(matrix.shape[0], format="csr") - matrix


def _lowest(matrix: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    num_nodes = matrix.shape[0]
    if num_nodes <= max(_DENSE_NODES, 15 * count):
        values, vectors = np.linalg.eigh(matrix.toarray())
        return values[:count], vectors[:, :count]
    envelope = _envelope(matrix)
    can_factorise = envelope <= _MAX_ENVELOPE
    # Paths, grids and meshes factorise cheaply, and their crowded spectra stall plain Lanczos.
    # With hubs it is the other way round.
    if not (can_factorise and envelope <= num_nodes ** (5 / 3) / 2):
        try:
            values, vectors = _highest(_flipped(matrix), count, can_factorise)
            return 2 - values, vectors
        except linalg.ArpackNoConvergence:
            if not can_factorise:
                raise
    shifted = (matrix + 1e-9 * sparse.eye_array(num_nodes)).tocsc()
    factors = linalg.splu(shifted, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    inverse = linalg.LinearOperator(matrix.shape, factors.solve, dtype=float)
    start = np.random.default_rng(0).standard_normal(num_nodes)
    values, vectors = linalg.eigsh(matrix, count, sigma=-1e-9, v0=start, OPinv=inverse)
    order = np.argsort(values)
    return values[order], vectors[:, order]


def _highest(
    matrix: sparse.csr_array, count: int, may_give_up: bool
) -> tuple[np.ndarray, np.ndarray]:
    """By Lanczos, in descending order. It can miss repeats of an eigenvalue, so it looks again."""
    random, restarts = np.random.default_rng(0), _MOST_RESTARTS if may_give_up else None

    def solve(operator: Any, wanted: int) -> tuple[np.ndarray, np.ndarray]:
        start = random.standard_normal(matrix.shape[0])
        return linalg.eigsh(operator, wanted, which="LA", v0=start, maxiter=restarts)

    def without_those_found(x: np.ndarray) -> np.ndarray:
        return matrix @ x - vectors @ (values * (vectors.T @ x))

    values, vectors = solve(matrix, count)
    while count > 1:
        rest = linalg.LinearOperator(matrix.shape, without_those_found, dtype=float)
        (value,), vector = solve(rest, 1)
        if value <= values.min() + SAME_EIGENVALUE:
            break
        vectors[:, values.argmin()], values[values.argmin()] = vector[:, 0], value
    order = np.argsort(-values)
    return values[order], vectors[:, order]


def _envelope(matrix: sparse.csr_array) -> int:
    place = np.argsort(csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True))
    entries, reach = matrix.tocoo(), np.zeros(matrix.shape[0], np.int64)
    np.maximum.at(reach, entries.row, place[entries.row] - place[entries.col])
    return int(reach.sum())
