"""Image classifiers: graph layers and pooling on the pixel grid, then a dense head."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from scipy import sparse

from ... import ops
from ...checks import require_choice, require_count
from ...graph.graph import Graph, as_graph
from ...graph.grid import grid_graph
from ...layers.block import Block
from ...layers.dense import DenseLayer
from ...layers.gcn import GCNLayer
from ...layers.pooling import GridPool
from ...layers.signals import Signal
from ...layers.tracing import traced
from ...ops import native
from ...specs import POOL, choose
from ..families import LAYERS
from .presets import GRAPHS, IMAGE_PRESETS, ImageSpec

_MAX_HEAD_NODES = 1024  # The largest grid that a preset's head reads.
_MAX_DEEP_NODES = 1600  # The largest grid that a residual network uses after its first layer.
_MAX_WEIGHTS = 2**28  # In one layer.


class GCN(paddle.nn.Layer):
    """The classic classifier: five GCN layers with softplus, C→16→8→4→2→1, and a linear head.

    Maps `[B, N, C]` to `[B, num_classes]` logits.

    Args:
        adjacency: a `Graph` or a plain `[N, N]` matrix A, from which the network takes Â.
        num_signals: C.
        num_classes: the number of logits.

    >>> network = GCN(pg.grid_adjacency(28, 28), num_signals=1)
    >>> sum(int(parameter.size) for parameter in network.parameters())
    8036
    """

    def __init__(self, adjacency: Any, num_signals: int = 1, *, num_classes: int = 10) -> None:
        super().__init__()
        graph = as_graph(adjacency)
        classic = IMAGE_PRESETS["classic"].architecture
        layers = [
            GCNLayer(graph, in_channels, out_channels, **classic.options)
            for in_channels, out_channels in pairwise([num_signals, *classic.stages])
        ]
        self.features = paddle.nn.Sequential(*layers)
        self.output = DenseLayer(graph.num_nodes, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(native.flatten(self.features(x), -2))


class ImageClassifier(paddle.nn.Layer):
    """A preset's network, from `[B, H·W, C]` pixels in 0..1 to `[B, num_classes]` logits.

    Args:
        model: the name of a preset.
        shape: (H, W, C).
        graph: the edges that the layers use: "grid4", "grid8", "none", or "random" for the
            4-neighbour grid with its nodes permuted at random. Pooling is always 2×2.
        mean, std: the mean and the standard deviation with which the input is standardized.
        num_classes: the number of logits.

    >>> tuple(ImageClassifier("gcn")(paddle.rand([8, 784, 1])).shape)
    (8, 10)
    """

    def __init__(
        self,
        model: str | ImageSpec = "gcn",
        shape: tuple[int, int, int] = (28, 28, 1),
        num_classes: int = 10,
        *,
        graph: str = "grid4",
        mean: float = 0.1307,
        std: float = 0.3081,
    ) -> None:
        super().__init__()
        if isinstance(model, ImageSpec):
            spec = model
        else:
            require_choice("graph", graph, GRAPHS)
            sizes = tuple(require_count("each of shape", size) for size in shape)
            preset = choose(IMAGE_PRESETS, model).architecture
            spec = preset.changed(
                shape=sizes, num_classes=num_classes, graph=graph, mean=mean, std=std
            )
            spec = with_extra_pooling(spec)
        self.spec = spec
        self.shape = spec.shape

        stages, (height, width, channels) = _build_stages(spec)
        if isinstance(stages[0], GCNLayer) and stages[0].bias is not None:
            _initialize_gcn_layers([each for each in stages if isinstance(each, GCNLayer)], spec)
        self.feature_grid = height, width  # Before a residual network's final mean pooling.
        if spec.residual:
            half_side = math.ceil(max(height, width) / 2)
            mean_pool = GridPool(height, width, size=half_side, reduce="mean")
            stages.append(mean_pool)
            height, width = mean_pool.output_shape
        self.features = paddle.nn.Sequential(*stages)

        num_features = height * width * channels
        _require_weight_limit(num_features, spec.hidden or spec.num_classes)
        self.hidden = (
            DenseLayer(num_features, spec.hidden, activation="relu") if spec.hidden else None
        )
        self.output = DenseLayer(spec.hidden or num_features, spec.num_classes)

    @traced
    def forward(self, x: Tensor) -> Tensor:
        height, width, channels = self.shape
        signal = Signal(self, x, height * width, channels)  # Checks x, and adds a batch axis.
        x = self.standardize(signal.batch)
        logits = self.head(self.features(x))
        if self.spec.mirrored and not self.training:  # Test-time augmentation.
            flipped = _flip_horizontally(x, height, width)
            logits = (logits + self.head(self.features(flipped))) / 2
        return signal.restore(logits)

    def standardize(self, x: Tensor) -> Tensor:
        """(x − mean) / std, which is what the first layer of `features` receives.

        Args:
            x: `[B, H·W, C]` pixels in 0..1.

        >>> ImageClassifier(mean=0.5, std=0.25).standardize(paddle.ones([1, 784, 1])).max().item()
        2.0
        """
        scale = 1 / self.spec.std
        bias = -self.spec.mean / self.spec.std
        if paddle.in_dynamic_mode():
            return paddle.scale(x, scale, bias)
        # An export scales flat rows, since ONNX Runtime is slow if the last axis has length 1.
        rows = paddle.scale(native.flatten(x, 1), scale, bias)
        return rows.reshape([0, *x.shape[1:]])

    def head(self, features: Tensor) -> Tensor:
        """The logits, from the output of `features`.

        Args:
            features: `[B, nodes, channels]`.

        >>> network = ImageClassifier()
        >>> tuple(network.head(network.features(paddle.rand([8, 784, 1]))).shape)
        (8, 10)
        """
        flat = native.flatten(features, 1)
        if self.hidden is not None:
            flat = ops.dropout(self.hidden(flat), self.spec.dropout, self.training)
        return self.output(flat)


def _build_stages(spec: ImageSpec) -> tuple[list[paddle.nn.Layer], tuple[int, int, int]]:
    """The graph layers and the pooling layers, and the (H, W, C) of their output."""
    height, width, channels = spec.shape
    make_layer = LAYERS[spec.layer]
    grid = _pixel_graph(spec.graph, height, width)
    stages: list[paddle.nn.Layer] = []
    for stage in spec.stages:
        if isinstance(stage, int):  # The width of a graph layer.
            _require_weight_limit(channels, stage)
            layer = make_layer(grid, channels, stage, **spec.options)
            stages.append(Block(layer) if spec.residual else layer)
            channels = stage
        else:
            pool = GridPool(height, width)
            stages.append(pool)
            height, width = pool.output_shape
            grid = _pixel_graph(spec.graph, height, width)
    return stages, (height, width, channels)


def _flip_horizontally(x: Tensor, height: int, width: int) -> Tensor:
    nodes = np.arange(height * width).reshape(height, width)
    flipped_nodes = native.constant(nodes[:, ::-1].ravel(), x, paddle.int64)
    return paddle.index_select(x, flipped_nodes, axis=1)


def with_extra_pooling(spec: ImageSpec) -> ImageSpec:
    """Add pooling for a large image, whose head would otherwise take most of a gigabyte.

    A residual network always has a small head. It pools after its first layer instead, which
    widens its receptive field and saves time.
    """
    if spec.has_regions:
        return spec
    num_pixels = spec.shape[0] * spec.shape[1]
    # Each pooling stage leaves a quarter of the nodes.
    if spec.residual:
        num_pools = max(0, math.ceil(math.log(num_pixels / _MAX_DEEP_NODES, 4)))
        first, *rest = spec.stages
        return spec.changed(stages=(first, *[POOL] * num_pools, *rest))
    while num_pixels > _MAX_HEAD_NODES * 4 ** spec.stages.count(POOL):
        spec = spec.changed(stages=(*spec.stages, POOL))
    return spec


def _initialize_gcn_layers(layers: list[GCNLayer], spec: ImageSpec) -> None:
    """Initialize the first layer as brightness thresholds, and square layers as the identity.

    This prevents dead ReLUs. With so few channels, Glorot initialization leaves some filters near
    0. A few updates of the bias then turn such a filter off for every pixel, and it never recovers.
    """
    first, *others = layers
    assert first.bias is not None
    # Give each filter a norm of 0.5, and the sign that makes it grow with the brightness.
    weight = first.weight.numpy()
    weight *= np.copysign(0.5, weight.sum(axis=0)) / np.linalg.norm(weight, axis=0)
    first.weight.set_value(weight)

    # Each filter turns on at its own brightness, in the units of the standardized input.
    black, white = (np.array([0, 1]) - spec.mean) / spec.std
    thresholds = np.linspace(max(black, -1), min(0.6 * white, 1.5), first.num_filters)
    first.bias.set_value(-(thresholds * weight.sum(axis=0)).astype(weight.dtype))

    for layer in others:
        if layer.num_signals == layer.num_filters:
            layer.weight.set_value(paddle.eye(layer.num_filters))


def _require_weight_limit(inputs: int, outputs: int) -> None:
    if inputs * outputs > _MAX_WEIGHTS:
        raise ValueError(
            f"a layer of {inputs:,} × {outputs:,} weights is above the limit of {_MAX_WEIGHTS:,}; "
            "use narrower layers or more pooling"
        )


def _pixel_graph(kind: str, height: int, width: int) -> Graph:
    """The pixel grid, or one of its two ablations: no edges, or random edges."""
    connectivity = 8 if kind == "grid8" else 4
    grid = grid_graph(height, width, connectivity)
    if kind == "none":
        no_edges = sparse.csr_array((grid.num_nodes, grid.num_nodes))
        return Graph(no_edges, positions=grid.positions)
    if kind == "random":
        # NumPy has frozen RandomState's stream, so a stored run always finds the same graph.
        return grid.subgraph(np.random.RandomState(0).permutation(grid.num_nodes))
    return grid
