"""The networks for scenes: one sees single pixels, and another their texture or context."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ... import ops
from ...graph.graph import Graph, operator_of
from ...layers.adjacency import require_graph
from ...layers.dense import DenseLayer
from ...layers.gcn import GCNLayer
from ...layers.sage import SAGELayer, own_and_mean
from ...layers.tracing import TakesGraph, traced_forward
from ...ops import native
from ...ops.regions import Regions, find_regions
from .presets import PixelSpec
from .pyramid import Pyramid
from .pyramid_cache import pyramid_of
from .texture import Texture, features_at
from .windows import WindowPixels

REGION_SIDES = 4, 8, 16, 32
NUM_PLACES = 3  # In the photo that was labelled, a pixel knows its row, its column, and that.


class PixelNetwork(TakesGraph):
    """Maps `[N, bands]` raw values to a row of outputs for each pixel, before any spreading.

    `graph` is the pixels' grid, with their rows and columns as its positions. A user's `own`
    network gets the standardised bands.
    """

    def __init__(self, spec: PixelSpec, own: paddle.nn.Layer | None = None) -> None:
        super().__init__()
        self.spec = spec
        self.own: Any = own
        self.register_buffer("mean", paddle.zeros([spec.num_bands]))
        self.register_buffer("std", paddle.ones([spec.num_bands]))
        self.register_buffer("to_features", paddle.zeros([spec.num_bands, spec.num_signals]))
        self.register_buffer("to_guide", paddle.zeros([spec.num_bands, spec.num_guides]))
        if own is None:
            widths = spec.num_signals + NUM_PLACES * spec.is_photo, spec.hidden, spec.hidden
            self.pixel = paddle.nn.Sequential(
                *(DenseLayer(width, spec.hidden, activation="relu") for width in widths[:2])
            )
            self.context: Any = None
            self.texture: Any = None
            if spec.layer == "texture":
                self.texture = Texture(spec.num_signals, spec.num_bands, spec.hidden)
            elif spec.layer != "pixel":
                self.context = Context(spec.num_signals, spec.hidden)
            self.output = DenseLayer(spec.hidden, spec.num_classes)

    @traced_forward
    def forward(self, x: Tensor, graph: Any = None) -> Tensor:
        if x.ndim != 2 or x.shape[1] != self.spec.num_bands:
            raise ValueError(f"expected [pixels, {self.spec.num_bands}] bands, got {list(x.shape)}")
        if self.own is None and self.spec.choice.texture:
            return self._on_graph(x, require_graph(self, graph))
        if self.own is None and not self.spec.choice.context:
            return self.alone(self.features(x))
        return self.together(self.features(x), self.guide(x), require_graph(self, graph))

    def features(self, x: Tensor) -> Tensor:
        return ops.dense(x - self.mean, self.to_features)

    def guide(self, x: Tensor) -> Tensor:
        """Neighbours differ in it by a squared distance of 1, on average."""
        return ops.dense(x - self.mean, self.to_guide)

    def alone(self, features: Tensor, places: Tensor | None = None) -> Tensor:
        if self.spec.is_photo:
            nowhere = paddle.zeros_like(features[:, :1]).tile([1, NUM_PLACES])
            features = paddle.concat([features, nowhere if places is None else places], axis=1)
        return self.output(self.pixel(features))

    def from_gathered(self, rows: Tensor) -> Tensor:
        return self.output(self.context.from_gathered(rows))

    def from_texture(self, rows: Tensor) -> Tensor:
        """From the rows of `texture_gatherer`."""
        return self.output(self.texture.folded()(rows))

    def texture_gatherer(self, bands: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """From the numbers of some pixels of `[H, W, C]` bands, with NaN in gaps, to features."""
        is_valid = ~np.isnan(bands[..., 0])
        centred = np.where(is_valid[..., None], bands - self.mean.numpy(), 0)
        projection = self.to_features.numpy()
        channels = self.texture.channels
        # Projected apart, the pyramid's input is the same to the bit whatever the labels are.
        pyramid = pyramid_of(centred @ projection[:, :channels].copy(), is_valid)
        signals = centred @ projection
        return lambda pixels: features_at(signals, pyramid, *np.divmod(pixels, bands.shape[1]))

    def on_planes(self, bands: Tensor, weights: Tensor) -> Tensor:
        """The texture network in tensor operations: `[H·W, K]` outputs for `[H, W, C]` bands.

        The `[H, W, 1]` weights are 1 where there is data, and 0 elsewhere.
        """
        signals = self.features(bands) * weights
        pyramid = Pyramid(signals[:, :, : self.texture.channels], weights)
        size = paddle.shape(bands).astype("int64")
        pixels = paddle.arange(size[0] * size[1])
        return self.from_texture(features_at(signals, pyramid, pixels // size[1], pixels % size[1]))

    def _on_graph(self, x: Tensor, graph: Graph) -> Tensor:
        _require_one_grid(graph)
        rows, columns = paddle.to_tensor(graph.positions).astype("int64").unbind(1)
        height = int(rows.max()) + 1
        width = int(columns.max()) + 1
        pixels = rows * width + columns
        weighted = paddle.concat([x, paddle.ones_like(x[:, :1])], axis=1)
        grid = paddle.scatter_nd(pixels.unsqueeze(1), weighted, [height * width, x.shape[1] + 1])
        grid = grid.reshape([height, width, -1])
        return paddle.index_select(self.on_planes(grid[:, :, :-1], grid[:, :, -1:]), pixels)

    def together(self, features: Tensor, guide: Tensor, graph: Graph) -> Tensor:
        if self.own is None:
            return self.output(self.context(features, guide, graph))
        outputs = self.own(features, graph=graph)
        if paddle.in_dynamic_mode() and list(outputs.shape[:-1]) != [graph.num_nodes]:
            raise ValueError(f"the network must return a row a pixel, and gave {outputs.shape}")
        return outputs


class Context(paddle.nn.Layer):
    """hᵢ = GCN(X)ᵢ + Σₛ SAGEₛ(Mₛ)ᵣ, and then a dense layer.

    Mₛ are the means of X over regions of the size s, and r is the region of pixel i.
    """

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        terms = 1 + 2 * len(REGION_SIDES)
        start = paddle.nn.initializer.Normal(std=(3 * terms * channels) ** -0.5)
        usual: dict[str, Any] = {"activation": None, "weight_attr": start}
        self.grid = GCNLayer(None, channels, width, **usual)
        self.regions = paddle.nn.LayerList(
            [SAGELayer(None, channels, width, bias_attr=False, **usual) for _ in REGION_SIDES]
        )
        self.hidden = DenseLayer(width, width, activation="relu")

    def forward(self, x: Tensor, guide: Tensor, graph: Graph) -> Tensor:
        _require_one_grid(graph)
        h, scales = self.grid(x, graph=graph), _scales(x, guide, graph.positions)
        for layer, (regions, joined) in zip(self.regions, scales, strict=True):
            h = h + paddle.index_select(layer(regions.means, graph=joined), regions.members)
        return self.hidden(paddle.nn.functional.relu(h))

    def gatherer(
        self, x: Tensor, guide: Tensor, signal: WindowPixels
    ) -> Callable[[Any], np.ndarray]:
        """From some nodes to what the weights meet there. None of it is learned.

        So training needs it only once, and a map needs the wide layers only a few rows at a time.
        """
        tables, members = [signal.smoothed(x.numpy())], []
        for regions, joined in _scales(x, guide, signal.positions()):
            both = ops.propagate(own_and_mean(operator_of(joined)), regions.means[None]).numpy()
            tables.append(both.reshape(joined.num_nodes, -1))
            members.append(regions.members.numpy())

        def gathered(nodes: np.ndarray) -> np.ndarray:
            rows = [nodes, *(each[nodes] for each in members)]
            return np.hstack([t.take(r, axis=0) for t, r in zip(tables, rows, strict=True)])

        return gathered

    def from_gathered(self, rows: Tensor) -> Tensor:
        """The same as `forward` at those pixels."""
        weights = [self.grid.weight, *(layer.weight.flatten(0, 1) for layer in self.regions)]
        return self.hidden(ops.dense(rows, paddle.concat(weights), self.grid.bias, relu=True))


def _require_one_grid(graph: Graph) -> None:
    if graph.positions is None or (paddle.in_dynamic_mode() and graph.num_graphs > 1):
        raise ValueError("the network needs one grid with its positions, as from grid_graph")


def _scales(x: Tensor, guide: Tensor, positions: Any) -> Iterator[tuple[Regions, Graph]]:
    for side in REGION_SIDES:
        regions = find_regions(x, guide, positions, side)
        yield regions, _joined(regions)


def _joined(regions: Regions) -> Graph:
    """Each region gathers from the 3×3 around it, the more so the more they are alike."""
    sizes, centres = regions.sizes, regions.centres.detach()
    numbers = native.numbers(native.size(sizes, 0), sizes)
    targets = paddle.concat([numbers] * 9)
    steps = (down * regions.columns + right for down in (0, -1, 1) for right in (0, -1, 1))
    sources = paddle.concat([numbers + step for step in steps])
    sources = paddle.minimum(paddle.maximum(sources, numbers[:1]), numbers[-1:])
    ends = paddle.concat([centres, sizes.detach().clip(0, 1).unsqueeze(1)], axis=1)
    there, here = paddle.gather(ends, sources), paddle.concat([ends] * 9)
    apart, is_real = (there - here).square().sum(axis=1), there[:, -1] * here[:, -1]
    # A weak loop lets a region that is like none of its neighbours fall back on itself.
    strength = 1 - 0.999 * (sources == targets).astype(sizes.dtype)
    weights = paddle.exp(-0.5 * apart) * is_real * strength
    return Graph.from_tensors(paddle.stack([sources, targets]), 0 * numbers, weights=weights)
