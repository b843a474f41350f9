"""What `Mapper` computes for a new scene, in tensor operations that export for any size."""

import numpy as np
import paddle
from paddle import Tensor

from ...graph.graph import Graph
from ...layers.tracing import traced
from ...objectives import Objective
from ...ops import native
from .mapping import edge_parameters, solver_steps
from .network import PixelNetwork
from .ranges import BandRange
from .results import OUT_OF_RANGE_SCALE

_LARGEST = float(np.finfo(np.float32).max)
_AXES = 2, 1  # Across and down, in `[C, H, W]`.
_END = 2**31 - 1


class TensorMap(paddle.nn.Layer):
    """From `[H, W, C]` raw bands to `[H, W, K]` probabilities, or values in the user's units.

    A pixel with a missing band is NaN in the result.
    """

    def __init__(
        self, network: PixelNetwork, objective: Objective, band_range: BandRange | None
    ) -> None:
        super().__init__()
        self.network = network
        self.objective = objective
        self.band_range = band_range
        self.eval()

    @traced
    def forward(self, inputs: list[Tensor]) -> Tensor:
        (raw,) = inputs
        is_valid = _count_bands(paddle.logical_not(raw.abs() <= _LARGEST)) == 0
        weights = is_valid.astype(raw.dtype)
        bands = _where(is_valid, raw, self.network.mean)
        height, width, _ = native.sizes(bands)
        estimates = self.objective.estimates(self._outputs(bands, weights))
        estimates = estimates.reshape([height, width, len(self.objective.names)]) * weights
        if self.network.spec.choice.spreading:
            estimates = self._smoothed(estimates, bands, weights)
        if self.objective.is_continuous:
            std = native.constant(self.objective.std, estimates)
            values = estimates * std + native.constant(self.objective.mean, estimates)
        else:
            values = self._probabilities(estimates, bands)
        return values * weights / weights  # A saved program cannot hold a NaN, but 0 / 0 gives one.

    def _outputs(self, bands: Tensor, weights: Tensor) -> Tensor:
        """The network's `[H·W, K]` outputs. In the gaps they are finite, but arbitrary."""
        network = self.network
        if network.own is None and network.spec.choice.texture:
            return network.on_planes(bands, weights)
        x = bands.reshape([-1, network.spec.num_bands])
        if network.own is None and not network.spec.choice.context:
            return network(x)
        # A scene without any data still needs a node, since the engines fail on empty tensors.
        is_node = weights + (weights.max() == 0).astype(weights.dtype)
        pixels, graph = _grid(is_node)
        outputs = network(paddle.index_select(x, pixels), graph=graph)
        return paddle.index_select(outputs, _node_indices(is_node.flatten()))

    def _smoothed(self, estimates: Tensor, bands: Tensor, weights: Tensor) -> Tensor:
        spec = self.network.spec
        strength = spec.choice.spreading
        sharpness, floor = edge_parameters(spec)
        height, width, _ = native.sizes(bands)
        guide = self.network.guide(bands.reshape([-1, spec.num_bands]))
        guide = _channels_first(guide.reshape([height, width, spec.num_guides]))
        weights = _channels_first(weights)
        edges = []
        for other, other_weights in zip(_neighbours(guide), _neighbours(weights), strict=True):
            squared_distance = (guide - other).square().sum(axis=0, keepdim=True)
            similarity = paddle.exp(-sharpness * squared_distance.clip(0, 15)) + floor
            edges.append(strength * similarity * weights * other_weights)
        solved = _solved(_channels_first(estimates), edges, solver_steps(strength))
        return solved.transpose([1, 2, 0])

    def _probabilities(self, estimates: Tensor, bands: Tensor) -> Tensor:
        values = estimates.clip(0, 1)
        uniform = 0.5
        if self.objective.has_classes:
            values = values / values.sum(axis=2, keepdim=True)
            uniform = 1 / len(self.objective.names)
        if self.band_range is None:
            return values
        low, high = (native.constant(limit, bands) for limit in self.band_range)
        is_inside = _count_bands(paddle.logical_or(bands < low, bands > high)) == 0
        return _where(is_inside, values, uniform + OUT_OF_RANGE_SCALE * (values - uniform))


def _solved(values: Tensor, edges: list[Tensor], steps: int) -> Tensor:
    """Chebyshev's iteration for (I + L) Z = P, step for step as in the kernel `spread`.

    P is `[K, H, W]`, and `edges` has the `[1, H, W]` weights to each of the `_neighbours`.
    """
    right, left, down, up = edges
    inverse = paddle.ones_like(right) / (1 + (right + left + down + up))
    largest = 4 * paddle.maximum(right, down).max().reshape([1])
    squared_radius = (largest / (1 + largest)).square()  # Of Jacobi's iteration.
    one = paddle.ones_like(squared_radius)
    # Broadcast once: Paddle Inference is slow at it.
    inverse, *edges = (paddle.concat([each] * values.shape[0]) for each in (inverse, *edges))
    border = _border(values)

    def jacobi(current: Tensor) -> Tensor:
        others = _neighbours(current, border)
        messages = [other * edge for other, edge in zip(others, edges, strict=True)]
        return (values + ((messages[0] + messages[1]) + (messages[2] + messages[3]))) * inverse

    def step(done: Tensor, current: Tensor, previous: Tensor, omega: Tensor) -> list[Tensor]:
        following = previous + omega * (jacobi(current) - previous)
        return [
            done + 1,
            following,
            paddle.assign(current),
            one / (one - squared_radius * omega * 0.25),
        ]

    omega = one / (one - squared_radius * 0.5)
    start = [paddle.full([1], 1, "int64"), jacobi(values), paddle.assign(values), omega]
    count = steps + steps % 2
    _, solved, _, _ = paddle.static.nn.while_loop(lambda done, *_: done < count, step, start)
    return solved


def _neighbours(x: Tensor, border: list[Tensor] | None = None) -> list[Tensor]:
    """Shift `[C, H, W]` values to get each pixel's right, left, lower and upper neighbour.

    The border is 0. It is concatenated, since each `pad` operator fails in one inference engine.
    """
    found = []
    for axis, zeros in zip(_AXES, border or _border(x), strict=True):
        padded = paddle.concat([zeros, x, zeros], axis)
        found.append(paddle.slice(padded, [axis], [2], [_END]))
        found.append(paddle.slice(padded, [axis], [0], [-2]))
    return found


def _border(x: Tensor) -> list[Tensor]:
    """A column and a row of zeros."""
    return [paddle.zeros_like(paddle.slice(x, [axis], [0], [1])) for axis in _AXES]


def _grid(is_node: Tensor) -> tuple[Tensor, Graph]:
    """The pixels where the `[H, W, 1]` mask is 1, and their subgraph of `grid_graph`."""
    pixels = paddle.nonzero(is_node.flatten() > 0).flatten()
    node_of = _node_indices(is_node.flatten())
    width = paddle.shape(is_node)[1].astype("int64")
    rows = pixels // width
    positions = paddle.stack([rows, pixels - rows * width], axis=1).astype(is_node.dtype)
    sources = []
    weights = []
    offsets = 1, -1, width, -width
    for offset, is_there in zip(offsets, _neighbours(_channels_first(is_node)), strict=True):
        weight = paddle.index_select(is_there.flatten(), pixels)  # An edge of weight 0 is dropped.
        sources.append(paddle.index_select(node_of, pixels + offset * weight.astype("int64")))
        weights.append(weight)
    nodes = paddle.index_select(node_of, pixels)
    edges = paddle.stack([paddle.concat(sources), paddle.concat([nodes] * 4)])
    graph_ids = paddle.zeros_like(nodes)
    graph = Graph.from_tensors(
        edges, graph_ids, weights=paddle.concat(weights), positions=positions
    )
    return pixels, graph


def _node_indices(is_node: Tensor) -> Tensor:
    """The node index of each pixel. A pixel without data gets 0."""
    flags = is_node.astype("int64")
    return (flags.cumsum(0) - 1) * flags


def _channels_first(x: Tensor) -> Tensor:
    return x.transpose([2, 0, 1])


def _count_bands(flags: Tensor) -> Tensor:
    return flags.astype("float32").sum(axis=2, keepdim=True)


def _where(condition: Tensor, x: Tensor, other: Tensor) -> Tensor:
    """`paddle.where`, with explicit broadcasting: its own adds the operands, which leaks NaN."""
    shape = paddle.shape(x)
    is_true = condition.astype(x.dtype).expand(shape) > 0
    return paddle.where(is_true, x, other.expand(shape))
