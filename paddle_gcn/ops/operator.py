"""Sparse operators in the form that the primitives read."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

_MAX_ENTRIES = 2**31 - 1


class Operator:
    """K constant `[N, M]` sparse matrices S₁ … Sₖ, interleaved: row `i·K + k` is row i of Sₖ.

    So one product with a `[M, C]` signal, reshaped to `[N, K·C]`, is `[S₁X ‖ … ‖ SₖX]`.
    """

    def __init__(self, *matrices: sparse.sparray) -> None:
        self.terms = len(matrices)
        self.num_targets, self.num_sources = map(int, matrices[0].shape)
        self.matrix = sparse.csr_array(matrices[0])
        if self.terms > 1:
            order = np.arange(self.terms * self.num_targets).reshape(self.terms, -1).T.ravel()
            self.matrix = sparse.csr_array(sparse.vstack(matrices, format="csr"))[order]
        if max(self.matrix.nnz, *self.matrix.shape) > _MAX_ENTRIES:
            raise ValueError(f"an operator may have at most {_MAX_ENTRIES:,} entries")
        self.matrix.sort_indices()
        self.num_edges = int(self.matrix.nnz)
        self.starts = self.matrix.indptr.astype(np.int32, copy=False)
        self.sources = self.matrix.indices.astype(np.int32, copy=False)
        self._values: dict[np.dtype, np.ndarray] = {}

    def values(self, dtype: np.dtype) -> np.ndarray:
        if dtype not in self._values:
            self._values[dtype] = self.matrix.data.astype(dtype, copy=False)
        return self._values[dtype]

    def split(self, kinds: np.ndarray) -> Operator:
        """One term for each kind of edge, from a single matrix and the kind of each entry."""
        parts = []
        for kind in range(kinds.max() + 1):
            parts.append(part := self.matrix.copy())
            part.data[kinds != kind] = 0
            part.eliminate_zeros()
        return Operator(*parts)

    @cached_property
    def transposed(self) -> Operator:
        """S₁ᵀ … Sₖᵀ."""
        if self.terms == 1:
            return Operator(self.matrix.T)
        return Operator(*(self.matrix[term :: self.terms].T for term in range(self.terms)))

    @cached_property
    def targets(self) -> np.ndarray:
        """The row of each edge."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    @cached_property
    def transposed_edges(self) -> np.ndarray:
        """For each edge of the transpose of a single matrix, its number here."""
        return np.argsort(self.sources, kind="stable").astype(np.int32)

    @cached_property
    def edges_by_degree(self) -> tuple[list[np.ndarray], np.ndarray]:
        """A `[rows, degree]` table of edges for each degree, and each row's place there."""
        degrees = np.diff(self.starts)
        order = np.argsort(degrees, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(degrees[order])) + 1)
        tables = [self.starts[rows, None] + np.arange(degrees[rows[0]]) for rows in groups]
        return tables, np.argsort(order)

    def __deepcopy__(self, memo: dict[int, Any]) -> Operator:
        return self
