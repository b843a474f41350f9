"""The mixture-model convolution of Monti et al."""

from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from paddle.nn.initializer import Assign, Constant

from .. import ops
from ..checks import require_choice, require_count
from ..graph.graph import Graph, operator_of
from ..graph.operator import Operator
from ..ops import native
from .activations import Activation
from .adjacency import adjacency
from .base import GraphLayer, only_primitives
from .parameters import Attr, create_bias, create_weight

_FEW_OFFSETS = 9


class MoNetLayer(GraphLayer):
    """yᵢ = σ(Σₖ Σⱼ Ãᵢⱼ wₖ(uᵢⱼ) xⱼ Wₖ + b), wₖ(u) = exp(−½ ‖(u − μₖ) / sₖ‖²) (Monti et al. 2017).

    Maps `[..., N, C]` to `[..., N, F]`. `weight` is `[kernels, C, F]`. `means`, μ, and
    `log_widths`, log s, are `[kernels, D]`.

    Args:
        graph, num_signals, num_filters: a `Graph` or None, C and F, as in `GraphLayer`.
        kernels: the number of Gaussians.
        coordinates: "positions" for uᵢⱼ = pⱼ − pᵢ, or "degrees" for (1/√d̃ᵢ, 1/√d̃ⱼ). The default
            is "positions" if `graph` has them. Without a `graph`, positions must be 2-D.
        aggregate: "sum", or "mean" to divide by d̃ᵢ.
        activation, weight_attr, bias_attr: as in `GCNLayer`.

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
        weight_attr: Attr = None,
        bias_attr: Attr = None,
    ) -> None:
        super().__init__(graph, num_signals, num_filters, activation)
        require_choice("coordinates", coordinates, (None, "positions", "degrees"))
        require_choice("aggregate", aggregate, ("sum", "mean"))
        has_positions = graph is not None and graph.positions is not None
        if coordinates is None:
            coordinates = "positions" if has_positions else "degrees"
        self.coordinates = coordinates
        self.kernels = require_count("kernels", kernels)
        self.aggregate = aggregate
        self.weight = create_weight(self, [kernels, num_signals, num_filters], weight_attr)
        self.bias = create_bias(self, bias_attr)

        seen = None if graph is None else offsets(self, graph)[0]
        means, width = _initial_gaussians(seen, kernels, self.coordinates)
        shape = list(means.shape)
        self.means = self.create_parameter(shape, default_initializer=Assign(means))
        self.log_widths = self.create_parameter(shape, default_initializer=Constant(np.log(width)))

    @only_primitives(lambda layer, graph: bool(_few_offsets(layer, operator_of(graph), graph)))
    def convolve(
        self, x: Tensor, graph: Graph, edge_weights: Tensor | None = None, relu: bool = False
    ) -> Tensor:
        a = adjacency(graph, x, edge_weights)
        looped = a.cached("looped", a.plus_identity)
        weighted = looped
        if self.aggregate == "mean":
            weighted = looped.cached("mean", looped.row_mean)
        few_offsets = _few_offsets(self, a, graph)
        if few_offsets:
            # As on a grid: sum over the kernels first, which gives one matrix for each offset.
            distinct, offset_of_edge = few_offsets
            by_offset = weighted.cached(self.coordinates, weighted.split, offset_of_edge)
            mixture = ops.Mixture(self.weight, self.means, self.log_widths)
            return ops.convolve_offsets(
                by_offset, _checked(self, distinct), x, mixture, self.bias, relu
            )
        u = _checked(self, self._coordinates(looped, graph, x))
        weights = ops.gaussians(u, ops.values_of(weighted, x), self.means, self.log_widths)
        side_by_side = native.flatten(self.weight.transpose([1, 0, 2]), 1)
        h = ops.dense(x, side_by_side).reshape([0, -1, self.num_filters])  # A row for each kernel.
        edges = looped.edges.fanned_out(self.kernels)
        return ops.propagate_heads(edges, h, weights, self.bias, relu)

    def _coordinates(self, looped: Operator, graph: Graph, x: Tensor) -> Tensor:
        """`_pseudo_coordinates` as a `[B or 1, E, D]` tensor."""
        positions = _positions(self, graph)
        # Learned weights change the degrees, but not the positions.
        source = looped if positions is None else adjacency(graph, x)
        known = source.precomputed(("on edges", self.coordinates), _on_edges, self, graph)
        if known is not None:  # Differences of large positions need float64.
            return native.kept(source, ("coordinates", self.coordinates), lambda: known[None], x)
        if positions is None:
            scale = looped.degree_power(-0.5)
            return paddle.concat([looped.at_targets(scale), looped.at_sources(scale)], axis=2)
        positions = positions.unsqueeze(0)
        return native.constant(looped.at_sources(positions) - looped.at_targets(positions), x)


def _checked(layer: MoNetLayer, coordinates: np.ndarray | Tensor) -> np.ndarray | Tensor:
    given = coordinates.shape[-1]
    expected = layer.means.shape[1]
    if given != expected:
        raise ValueError(f"MoNetLayer expects {expected}-D positions, got {given}-D")
    return coordinates


def offsets(layer: MoNetLayer, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pseudo-coordinates that a layer sees on a graph, and which each edge has."""
    key = "distinct", layer.coordinates
    return operator_of(graph).cached(key, lambda: _distinct(_on_edges(layer, graph)))


def _few_offsets(layer: MoNetLayer, a: Operator, graph: Graph) -> tuple[np.ndarray, ...] | None:
    key = "few", layer.coordinates
    return a.precomputed(key, lambda: _few_distinct(_on_edges(layer, graph), _FEW_OFFSETS))


def _on_edges(layer: MoNetLayer, graph: Graph) -> np.ndarray:
    a = operator_of(graph)
    positions = _positions(layer, graph)
    looped = a.cached("looped", a.plus_identity)
    return a.cached(("monet", layer.coordinates), _pseudo_coordinates, looped, positions)


def _positions(layer: MoNetLayer, graph: Graph) -> Any:
    if layer.coordinates != "positions":
        return None
    if graph.positions is None:
        raise ValueError('this graph has no positions; use coordinates="degrees"')
    return graph.positions


def _initial_gaussians(
    seen: np.ndarray | None, kernels: int, coordinates: str
) -> tuple[np.ndarray, float]:
    """Initial means by farthest-point sampling of the coordinates, and a width that covers all."""
    lattice = np.indices((5, 5)).reshape(2, -1).T / 4
    if coordinates == "degrees":
        seen = 0.1 + 0.6 * lattice  # 1/√d̃ for degrees from 2 to 100.
    elif seen is None:
        seen = 2 * lattice - 1
    means = [seen[np.linalg.norm(seen - seen.mean(axis=0), axis=1).argmin()]]
    distances = np.linalg.norm(seen - means[0], axis=1)
    extent = distances.max() or 1.0
    while len(means) < kernels:
        if distances.any():
            means.append(seen[distances.argmax()])
        else:  # There are more kernels than distinct coordinates.
            means.append(seen[len(means) % len(seen)])
        distances = np.minimum(distances, np.linalg.norm(seen - means[-1], axis=1))
    return np.array(means), float(max(distances.max(), 0.4 * extent))


def _pseudo_coordinates(looped: Operator, positions: np.ndarray | None) -> np.ndarray:
    """`[E, D]`, for the entries (i, j) of Ã: `position[j] − position[i]`, or `(1/√d̃ᵢ, 1/√d̃ⱼ)`."""
    if positions is not None:
        return looped.at_sources(positions) - looped.at_targets(positions)
    scale = looped.degree_power(-0.5)
    return np.stack([looped.at_targets(scale), looped.at_sources(scale)], axis=1)


def _distinct(coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `[U, D]` distinct rows, and which of them each row is."""
    inverse = np.zeros(len(coordinates), np.int64)
    for column in coordinates.T:  # Many times quicker than np.unique(axis=0).
        values, ranks = np.unique(column, return_inverse=True)
        _, firsts, inverse = np.unique(
            inverse * len(values) + ranks, return_index=True, return_inverse=True
        )
    return coordinates[firsts], inverse


def _few_distinct(coordinates: np.ndarray, most: int) -> tuple[np.ndarray, ...]:
    """`_distinct`, or nothing if there are more than `most`. A sample often shows that at once."""
    sample = coordinates[:: len(coordinates) // 64 + 1].tolist()
    if len(set(map(tuple, sample))) > most:
        return ()
    found = _distinct(coordinates)
    if len(found[0]) > most:
        return ()
    return found
