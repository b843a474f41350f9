"""64-bit hashes of examples. Runs store them, so no function here may change its results."""

import hashlib
from collections.abc import Iterable

import numpy as np
from scipy import sparse

_VALUES_AT_ONCE = 1 << 18


def of_bytes(contents: Iterable[bytes]) -> np.ndarray:
    digests = (hashlib.blake2b(content, digest_size=8).digest() for content in contents)
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)


def of_texts(texts: Iterable[object]) -> np.ndarray:
    return of_bytes(str(text).encode(errors="surrogatepass") for text in texts)


def of_rows(matrix: np.ndarray | sparse.csr_array) -> np.ndarray:
    """A hash of each row, taken as float32. A dense and a sparse matrix give equal hashes."""
    count, width = matrix.shape
    if isinstance(matrix, sparse.csr_array):
        rows = np.repeat(np.arange(count), np.diff(matrix.indptr))
        return sum_by(_of_cells(matrix.data, matrix.indices), rows, count)
    digests = np.zeros(count, np.uint64)
    step = max(1, _VALUES_AT_ONCE // max(width, 1))
    for start in range(0, count, step):
        cells = _of_cells(matrix[start : start + step], np.arange(width))
        digests[start : start + step] = cells.sum(axis=1)
    return digests


def combined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A hash of each ordered pair of hashes."""
    return _scrambled(_scrambled(first) + second)


def sum_by(digests: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """A hash of each group, which does not depend on the order of its members."""
    sums = np.zeros(count, np.uint64)
    np.add.at(sums, groups, digests)
    return sums


def with_neighbours(nodes: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """One step of Weisfeiler-Lehman refinement, along `[2, E]` sources and targets."""
    sources, targets = edges
    messages = _scrambled(nodes)[sources]
    return combined(nodes, sum_by(messages, targets, len(nodes)))


def _of_cells(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    values = np.nan_to_num(np.asarray(values, np.float32), nan=np.inf)
    keys = values.view(np.uint32) | (columns.astype(np.uint64) << np.uint64(32))
    hashes = _scrambled(keys)
    hashes *= values != 0  # Zeros add nothing, since a sparse matrix does not store them.
    return hashes


def _scrambled(keys: np.ndarray) -> np.ndarray:
    """SplitMix64's output function."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
