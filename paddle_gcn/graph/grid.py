"""The pixel grid: pixel (r, c) is node `r * width + c`."""

import math

import numpy as np
from scipy import sparse

from ..checks import require_choice, require_count
from .graph import Graph
from .operator import Edges, GridBlocks, membership


def grid_adjacency(height: int, width: int, neighbours: int = 4) -> sparse.csr_array:
    """The `[H·W, H·W]` adjacency that joins each pixel to its 4 or 8 neighbours.

    Args:
        height, width: H and W. The pixel (row, column) is the node row · W + column.
        neighbours: 4, or 8 for the diagonals too.

    >>> grid_adjacency(2, 3).nnz // 2
    7
    """
    require_choice("neighbours", neighbours, (4, 8))
    column = _path(require_count("height", height))
    row = _path(require_count("width", width))
    adjacency = sparse.kronsum(row, column, format="csr")
    if neighbours == 8:
        adjacency = adjacency + sparse.kron(column, row, format="csr")
    adjacency.eliminate_zeros()
    return sparse.csr_array(adjacency)


def grid_graph(height: int, width: int, neighbours: int = 4) -> Graph:
    """The pixel grid as a `Graph` whose positions are (row, column).

    Args:
        height, width: H and W. The pixel (row, column) is the node row · W + column.
        neighbours: 4, or 8 for the diagonals too.

    >>> grid_graph(2, 3).positions[4].tolist()
    [1.0, 1.0]
    """
    adjacency = grid_adjacency(height, width, neighbours)
    return Graph(adjacency, positions=np.indices((height, width)).reshape(2, -1).T)


def grid_blocks(height: int, width: int, size: int) -> np.ndarray:
    """The index of each pixel's `size` × `size` block. The last blocks may be smaller."""
    size = require_count("size", size)
    height = require_count("height", height)
    width = require_count("width", width)
    rows, columns = np.indices((height, width)).reshape(2, -1) // size
    blocks_per_row = math.ceil(width / size)
    return rows * blocks_per_row + columns


def edges_to_blocks(height: int, width: int, size: int) -> Edges:
    """From each pixel to its block of `grid_blocks`."""
    edges = membership(grid_blocks(height, width, size)).edges
    edges.blocks = GridBlocks(int(height), int(width), int(size))
    return edges


def _path(length: int) -> sparse.csr_array:
    forward = sparse.eye_array(length, k=1, format="csr")
    return forward + forward.T
