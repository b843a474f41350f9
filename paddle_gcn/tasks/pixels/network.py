"""The segmentation networks, which share one output layer.

The pixel network is an MLP on one pixel's bands. Beside it there may be the texture network, an
ensemble of MLPs on multi-scale filter responses, or the context network, a GNN on superpixels.
"""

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
from ...layers.sage import SAGELayer, self_and_mean
from ...layers.tracing import TakesGraph, traced_forward
from ...ops import native
from ...ops.regions import Regions, find_regions
from .presets import PixelSpec
from .pyramid import Pyramid
from .pyramid_cache import pyramid_of
from .texture import Texture, features_at
from .windows import WindowPixels

REGION_SIDES = 4, 8, 16, 32  # The sizes of the context network's superpixels.
POSITION_CHANNELS = 3  # The row, the column, and a flag that says whether they are given.


class PixelNetwork(TakesGraph):
    """Maps `[N, bands]` raw values to a row of outputs for each pixel, before smoothing.

    `graph` is the pixel grid, with rows and columns as its positions. `own` is a custom network,
    which gets the standardized bands.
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
            in_channels = spec.num_signals
            if spec.is_photo:
                in_channels += POSITION_CHANNELS
            self.pixel = paddle.nn.Sequential(
                DenseLayer(in_channels, spec.hidden, activation="relu"),
                DenseLayer(spec.hidden, spec.hidden, activation="relu"),
            )
            self.context: Any = None
            self.texture: Any = None
            if spec.layer == "texture":
                self.texture = Texture(spec.num_signals, spec.num_bands, spec.hidden)
            elif spec.layer != "pixel":
                self.context = Context(spec.num_signals, spec.hidden)
            self.output = DenseLayer(spec.hidden, spec.num_classes)

    @traced_forward
    def forward(self, x: Tensor, graph: Graph | None = None) -> Tensor:
        if x.ndim != 2 or x.shape[1] != self.spec.num_bands:
            raise ValueError(f"expected [pixels, {self.spec.num_bands}] bands, got {list(x.shape)}")
        if self.own is None and self.spec.choice.texture:
            return self._texture_on_graph(x, require_graph(self, graph))
        if self.own is None and not self.spec.choice.context:
            return self.pixel_outputs(self.features(x))
        return self.graph_outputs(self.features(x), self.guide(x), require_graph(self, graph))

    def features(self, x: Tensor) -> Tensor:
        return ops.dense(x - self.mean, self.to_features)

    def guide(self, x: Tensor) -> Tensor:
        """The projection that sets edge weights. Neighbours' mean squared distance in it is 1."""
        return ops.dense(x - self.mean, self.to_guide)

    def pixel_outputs(self, features: Tensor, positions: Tensor | None = None) -> Tensor:
        """Run the pixel network. For a photo of one object, it may also take encoded positions."""
        if self.spec.is_photo:
            if positions is None:
                positions = paddle.zeros_like(features[:, :1]).tile([1, POSITION_CHANNELS])
            features = paddle.concat([features, positions], axis=1)
        return self.output(self.pixel(features))

    def from_aggregated(self, rows: Tensor) -> Tensor:
        """Run the context network on the rows of `Context.aggregator`."""
        return self.output(self.context.from_aggregated(rows))

    def texture_head(self) -> Callable[[Tensor], Tensor]:
        """A function from the rows of `texture_extractor` to outputs, with the current weights.

        The weights are folded once here, so reuse the function for all chunks of a window.
        """
        hidden = self.texture.folded()
        return lambda rows: self.output(hidden(rows))

    def texture_extractor(self, bands: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A function from pixel indices to texture features. `bands` is `[H, W, C]`, with NaN."""
        is_valid = ~np.isnan(bands[..., 0])
        centred = np.where(is_valid[..., None], bands - self.mean.numpy(), 0)
        projection = self.to_features.numpy()
        channels = self.texture.channels
        # The other columns depend on the labels. Multiplying without them keeps the pyramid's input
        # identical to the bit between fits, so that the cache finds it.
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
        rows = features_at(signals, pyramid, pixels // size[1], pixels % size[1])
        return self.texture_head()(rows)

    def _texture_on_graph(self, x: Tensor, graph: Graph) -> Tensor:
        """Scatter the nodes to an image, with weights of 0 in its gaps, and run `on_planes`."""
        _require_one_grid(graph)
        rows, columns = paddle.to_tensor(graph.positions).astype("int64").unbind(1)
        height = int(rows.max()) + 1
        width = int(columns.max()) + 1
        pixels = rows * width + columns
        weighted = paddle.concat([x, paddle.ones_like(x[:, :1])], axis=1)
        grid = paddle.scatter_nd(pixels.unsqueeze(1), weighted, [height * width, x.shape[1] + 1])
        grid = grid.reshape([height, width, -1])
        return paddle.index_select(self.on_planes(grid[:, :, :-1], grid[:, :, -1:]), pixels)

    def graph_outputs(self, features: Tensor, guide: Tensor, graph: Graph) -> Tensor:
        """Run the context network, or the custom network."""
        if self.own is None:
            return self.output(self.context(features, guide, graph))
        outputs = self.own(features, graph=graph)
        if paddle.in_dynamic_mode() and list(outputs.shape[:-1]) != [graph.num_nodes]:
            raise ValueError(
                "the network must return one row for each pixel, "
                f"but its output has the shape {outputs.shape}"
            )
        return outputs


class Context(paddle.nn.Layer):
    """hᵢ = GCN(X)ᵢ + Σₛ SAGEₛ(Mₛ)ᵣ, and then a dense layer.

    Mₛ has the means of X over regions (superpixels) of size s, and r is the region of pixel i.
    """

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        terms = 1 + 2 * len(REGION_SIDES)
        initializer = paddle.nn.initializer.Normal(std=(3 * terms * channels) ** -0.5)
        options: dict[str, Any] = {"activation": None, "weight_attr": initializer}
        self.grid = GCNLayer(None, channels, width, **options)
        self.regions = paddle.nn.LayerList(
            [SAGELayer(None, channels, width, bias_attr=False, **options) for _ in REGION_SIDES]
        )
        self.hidden = DenseLayer(width, width, activation="relu")

    def forward(self, x: Tensor, guide: Tensor, graph: Graph) -> Tensor:
        _require_one_grid(graph)
        h = self.grid(x, graph=graph)
        scales = _scales(x, guide, graph.positions)
        for layer, (regions, region_graph) in zip(self.regions, scales, strict=True):
            of_regions = layer(regions.means, graph=region_graph)
            h = h + paddle.index_select(of_regions, regions.members)
        return self.hidden(paddle.nn.functional.relu(h))

    def aggregator(
        self, x: Tensor, guide: Tensor, crop: WindowPixels
    ) -> Callable[[np.ndarray], np.ndarray]:
        """A function from node indices to the aggregated features that the layers' weights take.

        The aggregation has no parameters. So training computes it once, and prediction can run the
        wide layers on a few rows at a time.
        """
        of_pixels = crop.propagated(x.numpy())
        scales = []
        for regions, region_graph in _scales(x, guide, crop.positions()):
            operator = self_and_mean(operator_of(region_graph))
            of_regions = ops.propagate(operator, regions.means[None]).numpy()
            scales.append((of_regions.reshape(region_graph.num_nodes, -1), regions.members.numpy()))

        def aggregate(nodes: np.ndarray) -> np.ndarray:
            columns = [of_pixels.take(nodes, axis=0)]
            for table, region_of in scales:
                columns.append(table.take(region_of[nodes], axis=0))
            return np.hstack(columns)

        return aggregate

    def from_aggregated(self, rows: Tensor) -> Tensor:
        """What `forward` gives at those pixels, from the rows of `aggregator`."""
        weights = [self.grid.weight, *(layer.weight.flatten(0, 1) for layer in self.regions)]
        return self.hidden(ops.dense(rows, paddle.concat(weights), self.grid.bias, relu=True))


def _require_one_grid(graph: Graph) -> None:
    if graph.positions is None or (paddle.in_dynamic_mode() and graph.num_graphs > 1):
        raise ValueError("the network needs one grid with its positions, as from grid_graph")


def _scales(
    x: Tensor, guide: Tensor, positions: np.ndarray | Tensor | None
) -> Iterator[tuple[Regions, Graph]]:
    for side in REGION_SIDES:
        regions = find_regions(x, guide, positions, side)
        yield regions, _region_graph(regions)


def _region_graph(regions: Regions) -> Graph:
    """Connect each region to the 3×3 regions around it, weighted by the guide's similarity."""
    sizes = regions.sizes
    centres = regions.centres.detach()
    nodes = native.numbers(native.size(sizes, 0), sizes)
    targets = paddle.concat([nodes] * 9)
    offsets = (down * regions.columns + right for down in (0, -1, 1) for right in (0, -1, 1))
    sources = paddle.concat([nodes + offset for offset in offsets])
    sources = paddle.minimum(paddle.maximum(sources, nodes[:1]), nodes[-1:])
    has_pixels = sizes.detach().clip(0, 1).unsqueeze(1)
    attributes = paddle.concat([centres, has_pixels], axis=1)
    at_source = paddle.gather(attributes, sources)
    at_target = paddle.concat([attributes] * 9)
    squared_distance = (at_source - at_target).square().sum(axis=1)
    both_have_pixels = at_source[:, -1] * at_target[:, -1]
    # With a weak self-loop, a region that resembles none of its neighbours aggregates itself.
    loop_scale = 1 - 0.999 * (sources == targets).astype(sizes.dtype)
    weights = paddle.exp(-0.5 * squared_distance) * both_have_pixels * loop_scale
    graph_ids = 0 * nodes
    return Graph.from_tensors(paddle.stack([sources, targets]), graph_ids, weights=weights)
