"""Neighbourhood sampling, whose cost depends on the size of the sample and not of the graph."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..checks import require_count
from .graph import Graph, edges_of, part_of
from .inputs import as_distinct_nodes
from .operator import Edges


def sample_neighbours(
    graph: Graph,
    nodes: ArrayLike,
    limits: Sequence[int],
    *,
    seed: int | np.random.Generator | None = None,
) -> tuple[np.ndarray, Graph]:
    """Sample some edges into `nodes`, then into their sources, and so on (Hamilton 2017).

    Returns the `[K]` node indices, hop by hop with `nodes` first, and one `Graph` of them. It has
    the drawn edges, with their weights and features, and the positions. No node draws twice.
    The first call on a graph indexes its edges. After that, the cost follows the sample.

    Args:
        graph: the whole graph. It cannot be a traced one.
        nodes: `[n]` node indices, without repeats.
        limits: the most edges that a node draws at each hop, the nearest hop first. The edges
            have equal chances, whatever their weights.
        seed: an integer or a NumPy `Generator`. None gives another sample at each call.

    >>> nodes, sample = sample_neighbours(pg.grid_graph(9, 9), [40], [3], seed=0)
    >>> int(nodes[0]), sample
    (40, Graph(num_nodes=4, num_edges=3))
    """
    if not isinstance(graph, Graph):
        raise TypeError(
            f"sample_neighbours needs a Graph, got {type(graph).__name__}. It reads the edges in "
            "Python, so call it outside a traced forward"
        )
    if np.ndim(limits) != 1:
        raise ValueError(f"limits must have a number for each hop, as [10, 5]; got {limits!r}")
    limits = [require_count("each of limits", limit, 0) for limit in limits]
    reached = frontier = as_distinct_nodes(nodes, graph.num_nodes).astype(np.int64)
    edges = edges_of(graph)
    by_target, indptr = edges.cached("by target", _by_target, edges)
    random = np.random.default_rng(seed)
    drawn = [np.empty(0, int)]
    for limit in limits:
        drawn.append(by_target[_draw(indptr[frontier], indptr[frontier + 1], limit, random)])
        frontier = np.setdiff1d(edges.sources[drawn[-1]], reached)
        reached = np.concatenate([reached, frontier])
    return reached, part_of(graph, reached, np.concatenate(drawn))


def _by_target(edges: Edges) -> tuple[np.ndarray, np.ndarray]:
    """The edges' indices, sorted by target, and the CSR `indptr` into them."""
    counts = np.bincount(edges.targets, minlength=edges.num_targets)
    return np.argsort(edges.targets, kind="stable").astype(np.int32), np.r_[0, counts.cumsum()]


def _draw(
    starts: np.ndarray, stops: np.ndarray, limit: int, random: np.random.Generator
) -> np.ndarray:
    """Up to `limit` distinct integers from each range. Every such set has the same chance."""
    sizes = stops - starts
    limit = min(limit, int(sizes.max(initial=0)))
    is_long = sizes > 2 * limit

    # Shuffle the short ranges, and keep the first of each.
    counts = sizes[~is_long]
    rows = np.repeat(np.arange(len(counts)), counts)
    ranks = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    shuffled = (starts[~is_long][rows] + ranks)[np.argsort(rows + random.random(len(rows)) / 2)]

    # A long range is too slow to shuffle. Draw with replacement, and then redraw the duplicates.
    # Over half of the redraws succeed in each round.
    starts = starts[is_long]
    stops = stops[is_long]
    picks = random.integers(starts[:, None], stops[:, None], (len(starts), limit))
    while True:
        picks.sort(axis=1)
        rows, columns = np.nonzero(picks[:, 1:] == picks[:, :-1])
        if not len(rows):
            return np.concatenate([shuffled[ranks < limit], picks.ravel()])
        picks[rows, columns] = random.integers(starts[rows], stops[rows])
