"""The mixture-model convolution of Monti et al."""

from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from paddle.nn.initializer import Assign, Constant

from .. import ops
from ..checks import require_choice, require_count
from ..graph.coordinates import pseudo_coordinates
from ..graph.graph import Graph, operator_of
from ..graph.operator import Operator
from ..ops import stock
from .activations import Activation
from .adjacency import adjacency
from .base import GraphLayer
from .parameters import create_bias, create_weight

_FEW_OFFSETS = 9


class MoNetLayer(GraphLayer):
    """yᵢ = σ(Σₖ Σⱼ Ãᵢⱼ wₖ(uᵢⱼ) xⱼ Wₖ + b), wₖ(u) = exp(−½ ‖(u − μₖ) / sₖ‖²) (Monti et al. 2017).

    Maps `[..., N, C]` to `[..., N, F]`. `weight` is `[kernels, C, F]`. `means`, μ, and
    `log_widths`, log s, are `[kernels, D]`. Other arguments are as in `GCNLayer`.

    Args:
        coordinates: "positions" for uᵢⱼ = pⱼ − pᵢ, or "degrees" for (1/√d̃ᵢ, 1/√d̃ⱼ). The default
            is "positions" if `graph` has them. Without a `graph`, positions must be 2-D.
        aggregate: "sum", or "mean" to divide by d̃ᵢ.

    >>> layer = MoNetLayer(pg.grid_graph(4, 4), 1, 8, kernels=5)
    >>> tuple(layer(paddle.rand([16, 1])).shape)
    (16, 8)
    """

    def __init__(
        self,
        graph: Graph | None,
        num_signals: int,
        num_filters: int,
        *,
        kernels: int = 5,
        coordinates: str | None = None,
        aggregate: str = "sum",
        activation: Activation = "relu",
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__(graph, num_signals, num_filters, activation)
        require_choice("coordinates", coordinates, (None, "positions", "degrees"))
        require_choice("aggregate", aggregate, ("sum", "mean"))
        has_positions = graph is not None and graph.positions is not None
        self.coordinates = coordinates or ("positions" if has_positions else "degrees")
        self.kernels, self.aggregate = require_count("kernels", kernels), aggregate
        self.weight = create_weight(self, [kernels, num_signals, num_filters], weight_attr)
        self.bias = create_bias(self, bias_attr)

        seen = None if graph is None else offsets(self, graph)[0]
        means, width = _spread(seen, kernels, self.coordinates)
        shape = list(means.shape)
        self.means = self.create_parameter(shape, default_initializer=Assign(means))
        self.log_widths = self.create_parameter(shape, default_initializer=Constant(np.log(width)))

    def convolve(
        self, x: Tensor, graph: Graph, edge_weights: Any = None, relu: bool = False
    ) -> Tensor:
        a = adjacency(graph, x, edge_weights)
        looped = a.cached("looped", a.plus_identity)
        weighted = looped.cached("mean", looped.row_mean) if self.aggregate == "mean" else looped
        if isinstance(a, ops.LearnedOperator):
            weights = self._gaussians(self._coordinates(looped, graph)) * weighted.values
        else:
            distinct, kinds = offsets(self, graph)
            gaussians = self._gaussians(stock.constant(distinct, x))
            if len(distinct) <= _FEW_OFFSETS:
                # As on a grid: sum the kernels first, to one matrix for each offset.
                by_offset = weighted.cached(self.coordinates, lambda: weighted.split(kinds))
                mixed = paddle.matmul(gaussians, self.weight.reshape([self.kernels, -1]))
                mixed = mixed.reshape([-1, self.num_filters])
                return ops.convolve(by_offset, x, mixed, self.bias, relu)
            gaussians = paddle.index_select(gaussians, paddle.to_tensor(kinds)).unsqueeze(0)
            weights = gaussians * stock.constant(weighted.values[:, None], x)
        h = ops.dense(x, self.weight.transpose([1, 0, 2]).reshape([self.num_signals, -1]))
        by_kernel = ops.propagate_heads(looped.edges, h, weights)
        by_kernel = by_kernel.reshape([0, 0, self.kernels, self.num_filters])
        return stock.activate(by_kernel.sum(axis=2), self.bias, relu)

    def _gaussians(self, coordinates: Tensor) -> Tensor:
        """wₖ(u), from `[..., D]` to `[..., kernels]`."""
        given, expected = coordinates.shape[-1], self.means.shape[1]
        if given != expected:
            raise ValueError(f"MoNetLayer expects {expected}-D positions, got {given}-D")
        scaled = (coordinates.unsqueeze(-2) - self.means) * paddle.exp(-self.log_widths)
        return paddle.exp(-0.5 * scaled.square().sum(axis=-1))

    def _coordinates(self, looped: Operator, graph: Graph) -> Tensor:
        """`pseudo_coordinates` for each edge, on tensors."""
        if (positions := _positions(self, graph)) is None:
            scale = looped.degree_power(-0.5)
            return paddle.concat([looped.at_targets(scale), looped.at_sources(scale)], axis=2)
        if isinstance(graph, Graph):  # Differences of large positions need float64.
            distinct, kinds = offsets(self, graph)
            return stock.constant(distinct[kinds][None], looped.values)
        positions = positions.unsqueeze(0)
        differences = looped.at_sources(positions) - looped.at_targets(positions)
        return stock.constant(differences, looped.values)


def offsets(layer: MoNetLayer, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pseudo-coordinates that a layer sees on a graph, and which each edge has."""
    a, positions = operator_of(graph), _positions(layer, graph)
    looped = a.cached("looped", a.plus_identity)
    return a.cached(("monet", layer.coordinates), lambda: pseudo_coordinates(looped, positions))


def _positions(layer: MoNetLayer, graph: Graph) -> Any:
    if layer.coordinates == "positions" and graph.positions is None:
        raise ValueError('this graph has no positions; use coordinates="degrees"')
    return graph.positions if layer.coordinates == "positions" else None


def _spread(seen: np.ndarray | None, kernels: int, coordinates: str) -> tuple[np.ndarray, float]:
    """First means, far apart among the coordinates, and a width that leaves none uncovered."""
    if seen is None or coordinates == "degrees":
        lattice = np.indices((5, 5)).reshape(2, -1).T / 4
        seen = 0.1 + 0.6 * lattice if coordinates == "degrees" else 2 * lattice - 1
    means = [seen[np.linalg.norm(seen - seen.mean(axis=0), axis=1).argmin()]]
    distances = np.linalg.norm(seen - means[0], axis=1)
    extent = distances.max() or 1.0
    while len(means) < kernels:
        means.append(seen[distances.argmax() if distances.any() else len(means) % len(seen)])
        distances = np.minimum(distances, np.linalg.norm(seen - means[-1], axis=1))
    return np.array(means), float(max(distances.max(), 0.4 * extent))
