"""The mixture-model convolution of Monti et al."""

from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from paddle.nn.initializer import Assign, Constant

from .. import ops
from ..graph.coordinates import pseudo_coordinates
from ..graph.graph import Graph
from ..graph.matrices import require_choice, require_count
from ..graph.normalize import row_mean, with_self_loops
from ..ops.rows import activate, constant, take
from .base import Activation, GraphLayer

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
        self.weight = self._create_weight([kernels, num_signals, num_filters], weight_attr)
        self.bias = self._create_bias(bias_attr)

        seen = None if graph is None else self._edges(graph)[1]
        means, width = _spread(seen, kernels, self.coordinates)
        shape = list(means.shape)
        self.means = self.create_parameter(shape, default_initializer=Assign(means))
        self.log_widths = self.create_parameter(shape, default_initializer=Constant(np.log(width)))

    def _convolve(self, x: Tensor, graph: Graph, relu: bool) -> Tensor:
        edges, distinct, kinds = self._edges(graph)
        gaussians = self._gaussians(distinct)
        if len(distinct) <= _FEW_OFFSETS:
            # As on a grid: sum the kernels first, to one matrix for each offset.
            key = ("offsets", self.coordinates, self.aggregate)
            by_offset = graph._cached(key, lambda: edges.split(kinds))
            mixed = paddle.matmul(gaussians, self.weight.reshape([self.kernels, -1]))
            return ops.convolve(
                by_offset, x, mixed.reshape([-1, self.num_filters]), self.bias, relu
            )
        weights = take(gaussians.unsqueeze(0), kinds) * constant(edges.matrix.data[:, None], x)
        h = ops.dense(x, self.weight.transpose([1, 0, 2]).reshape([self.num_signals, -1]))
        by_kernel = ops.aggregate(edges, h, weights)
        by_kernel = by_kernel.reshape([-1, graph.num_nodes, self.kernels, self.num_filters])
        return activate(by_kernel.sum(axis=2), self.bias, relu)

    def _gaussians(self, coordinates: np.ndarray) -> Tensor:
        """wₖ(u) as `[U, kernels]`."""
        given, expected = coordinates.shape[1], self.means.shape[1]
        if given != expected:
            raise ValueError(f"MoNetLayer expects {expected}-D positions, got {given}-D")
        offsets = constant(coordinates[:, None], self.means) - self.means
        return paddle.exp(-0.5 * (offsets * paddle.exp(-self.log_widths)).square().sum(axis=2))

    def _edges(self, graph: Graph) -> tuple[ops.Operator, np.ndarray, np.ndarray]:
        def build() -> tuple[ops.Operator, np.ndarray, np.ndarray]:
            if self.coordinates == "positions" and graph.positions is None:
                raise ValueError('this graph has no positions; use coordinates="degrees"')
            looped = with_self_loops(graph.adjacency)
            positions = graph.positions if self.coordinates == "positions" else None
            edges = ops.Operator(row_mean(looped) if self.aggregate == "mean" else looped)
            return edges, *pseudo_coordinates(looped, positions)

        return graph._cached(("monet", self.coordinates, self.aggregate), build)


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
