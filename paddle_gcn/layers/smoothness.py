"""The Laplacian regulariser of Zhu et al."""

from paddle import Tensor

from .. import ops
from ..graph.graph import Graph
from ..graph.operator import Operator
from .adjacency import adjacency, require_graph
from .signals import Signal
from .tracing import traced


@traced
def laplacian_regularizer(x: Tensor, graph: Graph, *, normalized: bool = False) -> Tensor:
    """tr(xᵀ L x) = ½ Σ Aᵢⱼ ‖xᵢ − xⱼ‖², the Dirichlet energy (Zhu et al. 2003). Differentiable.

    `[N, C]` gives a scalar, and `[..., N, C]` gives `[...]`. A directed graph counts as its
    undirected form, (A + Aᵀ) / 2.

    Args:
        x: the node features.
        graph: gives A.
        normalized: take L = I − D^-1/2 A D^-1/2 in place of D − A.

    >>> float(laplacian_regularizer(paddle.to_tensor([[0.0], [3.0]]), pg.grid_graph(1, 2)))
    9.0
    """
    signal = Signal(laplacian_regularizer, x, require_graph(laplacian_regularizer, graph).num_nodes)
    a = adjacency(graph, x)
    laplacian = a.cached(("energy", normalized), lambda: _laplacian(a, normalized))
    return signal.restore((signal.batch * ops.propagate(laplacian, signal.batch)).sum(axis=[1, 2]))


def _laplacian(a: Operator, normalized: bool) -> Operator:
    """A matrix with the quadratic form of the undirected graph's L, which needs no Aᵀ."""
    degrees = (a.degrees() + a.transposed().degrees()) / 2
    if not normalized:
        return a.scaled(-1).plus_diagonal(degrees)
    scale = a.power(degrees, -0.5)
    return a.scaled(-a.at_targets(scale) * a.at_sources(scale)).plus_identity()
