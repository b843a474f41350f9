"""The Laplacian regulariser of Zhu et al."""

from paddle import Tensor

from .. import ops
from ..graph.graph import Graph
from .base import as_batch, require_graph


def laplacian_regularizer(x: Tensor, graph: Graph, *, normalized: bool = False) -> Tensor:
    """tr(xᵀ L x) = ½ Σ Aᵢⱼ ‖xᵢ − xⱼ‖², the Dirichlet energy (Zhu et al. 2003). Differentiable.

    `[N, C]` gives a scalar, and `[B, N, C]` gives `[B]`. L is D − A, or with `normalized`
    I − D^-1/2 A D^-1/2. A directed graph counts as (A + Aᵀ) / 2.

    >>> float(laplacian_regularizer(paddle.to_tensor([[0.0], [3.0]]), pg.grid_graph(1, 2)))
    9.0
    """
    graph = require_graph(laplacian_regularizer, graph)
    batch = as_batch(laplacian_regularizer, x, graph.num_nodes)

    def build() -> ops.Operator:
        adjacency = graph.adjacency
        return ops.Operator(Graph((adjacency + adjacency.T) / 2).laplacian(normalized=normalized))

    laplacian = graph._cached(("energy", normalized), build)
    energy = (batch * ops.propagate(laplacian, batch)).sum(axis=[1, 2])
    return energy if x.ndim == 3 else energy.squeeze(0)
