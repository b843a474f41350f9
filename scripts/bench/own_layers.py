"""Three layers as a user would write them, of public names only."""

from typing import Any

import paddle
from paddle import Tensor

import paddle_gcn as pg


class Attention(pg.GraphLayer):
    """xᵢ W₀ + Σⱼ softmaxⱼ(qᵢ · kⱼ / √D) vⱼ (Shi et al. 2021)."""

    def __init__(self, graph: Any, channels: int, filters: int, heads: int = 4) -> None:
        super().__init__(graph, channels, filters, activation=None)
        self.heads, self.scale = heads, (filters / heads) ** -0.5
        self.query, self.key = pg.DenseLayer(channels, filters), pg.DenseLayer(channels, filters)
        self.value, self.own = pg.DenseLayer(channels, filters), pg.DenseLayer(channels, filters)

    def convolve(self, x: Tensor, graph: pg.Graph) -> Tensor:
        scores = pg.edge_dot(self.query(x), self.key(x), graph, heads=self.heads)
        alpha = pg.edge_softmax(self.scale * scores, graph)
        return self.own(x) + pg.propagate(self.value(x), graph, alpha, heads=self.heads)


class Typed(paddle.nn.Layer):
    """X W₀ + Σᵣ Dᵣ⁻¹ Aᵣ X Wᵣ + b, with a graph for each type of edge (Schlichtkrull 2018)."""

    def __init__(self, graphs: list[pg.Graph], channels: int, filters: int) -> None:
        super().__init__()
        self.graphs = [None, *(graph.normalized("row") for graph in graphs)]
        self.weight = self.create_parameter([len(self.graphs), channels, filters])
        self.bias = self.create_parameter([filters], is_bias=True)

    def forward(self, x: Tensor) -> Tensor:
        return pg.convolve(x, self.graphs, self.weight, self.bias)


class MaxRelative(paddle.nn.Layer):
    """[xᵢ ‖ maxⱼ xⱼ − xᵢ] W + b, over the k nearest patches of `[B, N, C]` (Han et al. 2022)."""

    def __init__(self, channels: int, filters: int, k: int = 9) -> None:
        super().__init__()
        self.k, self.dense = k, pg.DenseLayer(2 * channels, filters)

    def forward(self, x: Tensor) -> Tensor:
        largest = pg.propagate(x.flatten(0, 1), pg.knn_graph(x, self.k), reduce="max")
        return self.dense(paddle.concat([x, largest.reshape(x.shape) - x], axis=2))
