"""Neighbourhood sampling, whose cost follows the batch and not the graph."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse


def sample_blocks(
    adjacency: sparse.csr_array,
    nodes: np.ndarray,
    limits: Sequence[int],
    random: np.random.Generator,
) -> tuple[np.ndarray, list[sparse.csr_array]]:
    """The nodes that the first layer reads, and a `[targets, sources]` adjacency for each layer.

    `limits` caps the neighbours of a node at each hop, the nearest hop first. A block's first
    sources are its targets.
    """
    blocks: list[sparse.csr_array] = []
    for limit in limits:
        nodes, block = _sample_hop(adjacency, nodes, limit, random)
        blocks.insert(0, block)
    return nodes, blocks


def _sample_hop(
    adjacency: sparse.csr_array, targets: np.ndarray, limit: int, random: np.random.Generator
) -> tuple[np.ndarray, sparse.csr_array]:
    firsts = adjacency.indptr[targets]
    degrees = adjacency.indptr[targets + 1] - firsts
    counts = np.minimum(degrees, limit)
    starts, rows = np.r_[0, np.cumsum(counts)], np.repeat(np.arange(len(targets)), counts)
    # Even steps from a random start: no neighbour comes twice, and each has the same chance.
    steps = (np.arange(len(rows)) - starts[rows]) * degrees[rows]
    offsets = random.integers(np.maximum(degrees, 1))
    edges = firsts[rows] + (steps + offsets[rows]) // counts[rows]

    neighbours = adjacency.indices[edges]
    sources = np.concatenate([targets, np.setdiff1d(neighbours, targets)])
    order = np.argsort(sources)
    columns = order[np.searchsorted(sources, neighbours, sorter=order)]
    shape = len(targets), len(sources)
    return sources, sparse.csr_array((adjacency.data[edges], columns, starts), shape)


def without_nodes(adjacency: sparse.csr_array, hidden: np.ndarray) -> sparse.csr_array:
    """Drop, in place, the edges by which any node would gather from the hidden ones."""
    is_hidden = np.zeros(adjacency.shape[1], bool)
    is_hidden[hidden] = True
    adjacency.data[is_hidden[adjacency.indices]] = 0
    adjacency.eliminate_zeros()
    return adjacency
