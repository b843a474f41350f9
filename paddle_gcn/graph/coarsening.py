"""Coarsen any graph to about half of its nodes, by heavy-edge matching."""

import numpy as np
from scipy import sparse

from .graph import Graph, as_graph, batched_as
from .operator import Operator, membership


def coarsen(graph: Graph) -> tuple[Graph, np.ndarray]:
    """Merge matched pairs of nodes (Dhillon et al. 2007). A node without a match stays single.

    Edges are matched greedily, in the order of `w_ij · (1/d_i + 1/d_j)`, ties by node index.
    Returns the coarse graph and the `[N]` cluster of each node, for `ClusterPool`. Weights
    between clusters add, those inside one are dropped, and positions average. Edge features
    are not carried over.

    Args:
        graph: an undirected `Graph`.

    >>> coarse, clusters = coarsen(pg.grid_graph(1, 3))
    >>> coarse.num_nodes, clusters.tolist()
    (2, [0, 0, 1])
    """
    graph = as_graph(graph)
    adjacency = graph.adjacency
    undirected = adjacency + adjacency.T
    edges = sparse.triu(undirected, k=1, format="coo")
    inverse_degree = Operator.from_matrix(undirected).degree_power(-1)
    score = edges.data * (inverse_degree[edges.row] + inverse_degree[edges.col])
    order = np.lexsort((edges.col, edges.row, -score.astype(np.float32)))

    leader = list(range(graph.num_nodes))  # The lower node of each node's pair.
    is_free = [True] * graph.num_nodes
    for low, high in zip(edges.row[order].tolist(), edges.col[order].tolist(), strict=True):
        if is_free[low] and is_free[high]:
            leader[high] = low
            is_free[low] = is_free[high] = False
    leaders, clusters = np.unique(leader, return_inverse=True)

    assignment = membership(clusters)
    members = assignment.to_matrix()
    means = assignment.row_mean().to_matrix()
    merged = members @ adjacency @ members.T
    merged = merged - sparse.diags_array(merged.diagonal())
    positions = None if graph.positions is None else means @ graph.positions
    coarse = Graph(merged, positions=positions)
    return batched_as(coarse, graph.graph_ids[leaders]), clusters
