"""A new scene's map in tensor operations, for any height and width. It follows `Mapper`."""

import numpy as np
import paddle
from paddle import Tensor

from ...graph.graph import Graph
from ...layers.tracing import traced
from ...objectives import Objective
from ...ops import native
from .mapping import edge_shape, solver_steps
from .network import PixelNetwork
from .ranges import BandRange
from .results import KEPT_OUTSIDE

_LARGEST = float(np.finfo(np.float32).max)
_AXES = 2, 1  # Across and down, in `[C, H, W]`.
_END = 2**31 - 1


class TensorMap(paddle.nn.Layer):
    """From `[H, W, C]` raw bands to `[H, W, K]` probabilities, or values in the user's units.

    A pixel that lacks any band is NaN in the result.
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
        is_valid = _count(paddle.logical_not(raw.abs() <= _LARGEST)) == 0
        weights = is_valid.astype(raw.dtype)
        bands = _where(is_valid, raw, self.network.mean)
        height, width, _ = native.sizes(bands)
        estimates = self.objective.estimates(self._outputs(bands, weights))
        estimates = estimates.reshape([height, width, len(self.objective.names)]) * weights
        if self.network.spec.choice.spreading:
            estimates = self._smoothed(estimates, bands, weights)
        if self.objective.is_measured:
            std = native.constant(self.objective.std, estimates)
            values = estimates * std + native.constant(self.objective.mean, estimates)
        else:
            values = self._probabilities(estimates, bands)
        return values * weights / weights  # A saved program cannot hold a NaN, but 0 / 0 gives one.

    def _outputs(self, bands: Tensor, weights: Tensor) -> Tensor:
        """`[H·W, K]`, with any finite value in the gaps."""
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
        return paddle.index_select(outputs, _node_numbers(is_node.flatten()))

    def _smoothed(self, estimates: Tensor, bands: Tensor, weights: Tensor) -> Tensor:
        spec = self.network.spec
        strength = spec.choice.spreading
        sharpness, floor = edge_shape(spec)
        height, width, _ = native.sizes(bands)
        guide = self.network.guide(bands.reshape([-1, spec.num_bands]))
        guide = _channels_first(guide.reshape([height, width, spec.num_guides]))
        weights = _channels_first(weights)
        edges = []
        for other, other_weights in zip(_neighbours(guide), _neighbours(weights), strict=True):
            squares = (guide - other).square().sum(axis=0, keepdim=True)
            likeness = paddle.exp(-sharpness * squares.clip(0, 15)) + floor
            edges.append(strength * likeness * weights * other_weights)
        solved = _solved(_channels_first(estimates), edges, solver_steps(strength))
        return solved.transpose([1, 2, 0])

    def _probabilities(self, estimates: Tensor, bands: Tensor) -> Tensor:
        values = estimates.clip(0, 1)
        even = 0.5
        if self.objective.has_classes:
            values = values / values.sum(axis=2, keepdim=True)
            even = 1 / len(self.objective.names)
        if self.band_range is None:
            return values
        low, high = (native.constant(limit, bands) for limit in self.band_range)
        is_inside = _count(paddle.logical_or(bands < low, bands > high)) == 0
        return _where(is_inside, values, even + KEPT_OUTSIDE * (values - even))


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

    def jacobi(now: Tensor) -> Tensor:
        others = _neighbours(now, border)
        pulls = [other * edge for other, edge in zip(others, edges, strict=True)]
        return (values + ((pulls[0] + pulls[1]) + (pulls[2] + pulls[3]))) * inverse

    def step(done: Tensor, now: Tensor, before: Tensor, omega: Tensor) -> list[Tensor]:
        ahead = before + omega * (jacobi(now) - before)
        return [done + 1, ahead, paddle.assign(now), one / (one - squared_radius * omega * 0.25)]

    omega = one / (one - squared_radius * 0.5)
    start = [paddle.full([1], 1, "int64"), jacobi(values), paddle.assign(values), omega]
    count = steps + steps % 2
    _, solved, _, _ = paddle.static.nn.while_loop(lambda done, *_: done < count, step, start)
    return solved


def _neighbours(x: Tensor, border: list[Tensor] | None = None) -> list[Tensor]:
    """Of `[C, H, W]` values: those to the right, to the left, below and above. Outside is 0.

    It joins the `_border` to x, since each `pad` operator fails in one of the engines.
    """
    found = []
    for axis, zeros in zip(_AXES, border or _border(x), strict=True):
        around = paddle.concat([zeros, x, zeros], axis)
        found.append(paddle.slice(around, [axis], [2], [_END]))
        found.append(paddle.slice(around, [axis], [0], [-2]))
    return found


def _border(x: Tensor) -> list[Tensor]:
    """A column and a row of zeros."""
    return [paddle.zeros_like(paddle.slice(x, [axis], [0], [1])) for axis in _AXES]


def _grid(is_node: Tensor) -> tuple[Tensor, Graph]:
    """The pixels where `[H, W, 1]` is 1, and their part of `grid_graph`."""
    pixels = paddle.nonzero(is_node.flatten() > 0).flatten()
    numbers = _node_numbers(is_node.flatten())
    width = paddle.shape(is_node)[1].astype("int64")
    rows = pixels // width
    positions = paddle.stack([rows, pixels - rows * width], axis=1).astype(is_node.dtype)
    sources = []
    weights = []
    for step, is_there in zip(
        (1, -1, width, -width), _neighbours(_channels_first(is_node)), strict=True
    ):
        weight = paddle.index_select(is_there.flatten(), pixels)  # An edge of weight 0 is dropped.
        sources.append(paddle.index_select(numbers, pixels + step * weight.astype("int64")))
        weights.append(weight)
    nodes = paddle.index_select(numbers, pixels)
    edges = paddle.stack([paddle.concat(sources), paddle.concat([nodes] * 4)])
    graph_ids = paddle.zeros_like(nodes)
    graph = Graph.from_tensors(
        edges, graph_ids, weights=paddle.concat(weights), positions=positions
    )
    return pixels, graph


def _node_numbers(is_node: Tensor) -> Tensor:
    """Each pixel's node. A gap gets the first."""
    flags = is_node.astype("int64")
    return (flags.cumsum(0) - 1) * flags


def _channels_first(x: Tensor) -> Tensor:
    return x.transpose([2, 0, 1])


def _count(flags: Tensor) -> Tensor:
    return flags.astype("float32").sum(axis=2, keepdim=True)


def _where(condition: Tensor, x: Tensor, other: Tensor) -> Tensor:
    """`paddle.where`, whose own broadcasting adds its operands and so spreads their NaN."""
    shape = paddle.shape(x)
    is_true = condition.astype(x.dtype).expand(shape) > 0
    return paddle.where(is_true, x, other.expand(shape))
