"""Eigenvalues and eigenvectors of a normalised Laplacian, which lie in [0, 2]."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

MAX_BASIS_ENTRIES = 10_000**2
SAME_EIGENVALUE = 1e-9

_SPARE = 8  # Further eigenvectors, which complete the eigenspace of a repeated last eigenvalue.
_ROUNDING = 1e-12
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
    blocks = laplacian[order][:, order]
    pairs = []
    for start, stop in zip([0, *ends[:-1]], ends, strict=True):
        values, vectors = _lowest(blocks[start:stop, start:stop], min(count + _SPARE, stop - start))
        _canonicalize_eigenspaces(values, vectors)
        pairs += [(value, order[start:stop], vectors[:, k]) for k, value in enumerate(values)]
    pairs = sorted(pairs, key=lambda pair: round(pair[0], 12))[:count]
    basis = np.zeros((num_nodes, count))
    for column, (_, nodes, vector) in enumerate(pairs):
        leading = vector[np.argmax(np.abs(vector) > 1e-6 * np.abs(vector).max())]
        basis[nodes, column] = vector * np.sign(leading)
    return np.clip([pair[0] for pair in pairs], 0, 2), basis


def _canonicalize_eigenspaces(values: np.ndarray, vectors: np.ndarray) -> None:
    """Rotate the vectors of each repeated eigenvalue to a basis that no solver's choice affects."""
    ends = np.flatnonzero(np.diff(values, append=np.inf) > _ROUNDING) + 1
    for start, stop in zip([0, *ends[:-1]], ends, strict=True):
        if stop - start > 1:
            space = vectors[:, start:stop]
            probes = np.random.RandomState(0).standard_normal(space.shape[::-1]).T
            rotation, _ = np.linalg.qr(space.T @ probes)
            space[:] = space @ rotation
            values[start:stop] = values[start]


def largest_eigenvalue(laplacian: sparse.csr_array) -> float:
    return 2 - float(_lowest(_flipped(laplacian), 1)[0][0])


def _flipped(matrix: sparse.csr_array) -> sparse.csr_array:
    """2 I − L, whose highest eigenvalues are the lowest of L."""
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
    is_cheap_to_factorise = can_factorise and envelope <= num_nodes ** (5 / 3) / 2
    if not is_cheap_to_factorise:
        try:
            values, vectors = _highest(_flipped(matrix), count, may_give_up=can_factorise)
            return 2 - values, vectors
        except linalg.ArpackNoConvergence:
            if not can_factorise:
                raise
    # Shift-invert mode, around a point just below 0.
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
    random = np.random.default_rng(0)
    restarts = _MOST_RESTARTS if may_give_up else None

    def solve(
        operator: sparse.csr_array | linalg.LinearOperator, wanted: int
    ) -> tuple[np.ndarray, np.ndarray]:
        start = random.standard_normal(matrix.shape[0])
        return linalg.eigsh(operator, wanted, which="LA", v0=start, maxiter=restarts)

    def deflated(x: np.ndarray) -> np.ndarray:
        return matrix @ x - vectors @ (values * (vectors.T @ x))

    values, vectors = solve(matrix, count)
    while count > 1:
        rest = linalg.LinearOperator(matrix.shape, deflated, dtype=float)
        (value,), vector = solve(rest, 1)
        if value <= values.min() + SAME_EIGENVALUE:
            break
        lowest = values.argmin()
        vectors[:, lowest] = vector[:, 0]
        values[lowest] = value
    order = np.argsort(-values)
    return values[order], vectors[:, order]


def _envelope(matrix: sparse.csr_array) -> int:
    """The profile in reverse Cuthill-McKee order, which estimates a factorisation's size."""
    new_index = np.argsort(csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True))
    entries = matrix.tocoo()
    reach = np.zeros(matrix.shape[0], np.int64)
    np.maximum.at(reach, entries.row, new_index[entries.row] - new_index[entries.col])
    return int(reach.sum())
