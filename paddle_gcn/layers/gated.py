"""The gated graph convolution of Bresson and Laurent."""

from typing import Literal

from paddle import Tensor

from .. import ops
from ..checks import require_choice
from ..graph.graph import Graph, edges_of
from ..ops import native
from .activations import Activation
from .base import GraphLayer
from .parameters import Attr, EdgeInput, create_bias, create_weight, edge_term, second_attr


class GatedGCNLayer(GraphLayer):
    """yᵢ = σ(xᵢ W₀ + Σⱼ ηᵢⱼ ⊙ xⱼ W₁ + b), ηᵢⱼ = sigmoid(xᵢ W₂ + xⱼ W₃ + eᵢⱼ Wₑ) (Bresson 2017).

    Maps `[..., N, C]` to `[..., N, F]`. j runs over the neighbours of i, whatever the edge weights.
    `weight` is `[4, C, F]`: W₀ to W₃. `edge_input.weight`, Wₑ, is `[D, F]`.

    Args:
        graph, num_signals, num_filters: a `Graph` or None, C and F, as in `GraphLayer`.
        num_edge_features: D, by default that of `graph`. With 0, edge features are not used.
        aggregate: "sum", or "mean" to divide by Σⱼ ηᵢⱼ + 10⁻⁶, as Dwivedi et al. do.
        activation, weight_attr, bias_attr: as in `GCNLayer`.

    >>> layer = GatedGCNLayer(pg.grid_graph(4, 4), 1, 8)
    >>> tuple(layer(paddle.rand([16, 1])).shape)
    (16, 8)
    """

    def __init__(
        self,
        graph: Graph | None,
        num_signals: int,
        num_filters: int,
        *,
        num_edge_features: int | None = None,
        aggregate: Literal["sum", "mean"] = "sum",
        activation: Activation = "relu",
        weight_attr: Attr = None,
        bias_attr: Attr = None,
    ) -> None:
        super().__init__(graph, num_signals, num_filters, activation)
        require_choice("aggregate", aggregate, ("sum", "mean"))
        self.aggregate = aggregate
        self.weight = create_weight(self, [4, num_signals, num_filters], weight_attr, num_signals)
        self.bias = create_bias(self, bias_attr)
        self.edge_input = EdgeInput(graph, num_edge_features, num_filters, second_attr(weight_attr))

    def convolve(
        self, x: Tensor, graph: Graph, edge_features: Tensor | None = None, relu: bool = False
    ) -> Tensor:
        uvab = ops.dense(x, native.flatten(self.weight.transpose([1, 0, 2]), 1))
        term = edge_term(self.edge_input, edge_features)
        is_mean = self.aggregate == "mean"
        return ops.gated_sum(edges_of(graph), uvab, term, self.bias, relu, mean=is_mean)
