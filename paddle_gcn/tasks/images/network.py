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

_MAX_HEAD_NODES, _MAX_DEEP_NODES = 1024, 1600
_MAX_WEIGHTS = 2**28  # Of one layer.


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
        graph, classic = as_graph(adjacency), IMAGE_PRESETS["classic"].architecture
        widths = pairwise([num_signals, *classic.stages])
        self.features = paddle.nn.Sequential(
            *(GCNLayer(graph, *pair, **classic.options) for pair in widths)
        )
        self.output = DenseLayer(graph.num_nodes, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(native.flatten(self.features(x), -2))


class ImageClassifier(paddle.nn.Layer):
    """A preset's network, from `[B, H·W, C]` pixels in 0..1 to `[B, num_classes]` logits.

    Args:
        model: the name of a preset.
        shape: (H, W, C).
        graph: the edges that the layers use: "grid4", "grid8", "none", or "random" for the
            4-neighbour grid with the pixels dealt to its nodes at random. Pooling is always 2×2.
        mean, std: the network standardises its input with these.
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
        if not isinstance(model, ImageSpec):
            require_choice("graph", graph, GRAPHS)
            shape = tuple(require_count("each of shape", size) for size in shape)  # type: ignore[assignment]
            given = {"num_classes": num_classes, "graph": graph, "mean": mean, "std": std}
            preset = choose(IMAGE_PRESETS, model).architecture
            model = with_small_head(preset.changed(shape=shape, **given))
        self.spec = spec = model
        self.shape = height, width, channels = spec.shape
        family, stages = LAYERS[spec.layer], []
        grid = _pixel_graph(spec.graph, height, width)
        for stage in spec.stages:
            if isinstance(stage, int):
                _require_small(channels, stage)
                layer = family(grid, channels, stage, **spec.options)
                stages.append(Block(layer) if spec.residual else layer)
                channels = stage
            else:
                stages.append(GridPool(height, width))
                height, width = stages[-1].output_shape
                grid = _pixel_graph(spec.graph, height, width)
        if isinstance(stages[0], GCNLayer) and stages[0].bias is not None:
            _start_alive([stage for stage in stages if isinstance(stage, GCNLayer)], spec)
        self.feature_grid = height, width  # Before a residual network's last mean.
        if spec.residual:
            stages.append(GridPool(height, width, size=-(-max(height, width) // 2), reduce="mean"))
            height, width = stages[-1].output_shape
        self.features = paddle.nn.Sequential(*stages)
        flat = height * width * channels
        _require_small(flat, spec.hidden or spec.num_classes)
        self.hidden = DenseLayer(flat, spec.hidden, activation="relu") if spec.hidden else None
        self.output = DenseLayer(spec.hidden or flat, spec.num_classes)

    @traced
    def forward(self, x: Tensor) -> Tensor:
        height, width, channels = self.shape
        signal = Signal(self, x, height * width, channels)
        logits = self.head(self.features(x := self.standardize(signal.batch)))
        if self.spec.mirrored and not self.training:
            order = np.arange(height * width).reshape(height, width)[:, ::-1].ravel()
            mirrored = paddle.index_select(x, native.constant(order, x, paddle.int64), axis=1)
            logits = (logits + self.head(self.features(mirrored))) / 2
        return signal.restore(logits)

    def standardize(self, x: Tensor) -> Tensor:
        """(x − mean) / std, which is what the first layer of `features` receives.

        Args:
            x: `[B, H·W, C]` pixels in 0..1.

        >>> ImageClassifier(mean=0.5, std=0.25).standardize(paddle.ones([1, 784, 1])).max().item()
        2.0
        """
        mean, std = self.spec.mean, self.spec.std
        if paddle.in_dynamic_mode():
            return paddle.scale(x, 1 / std, -mean / std)
        # ONNX Runtime would take the pixels of a grey image one by one.
        rows = paddle.scale(native.flatten(x, 1), 1 / std, -mean / std)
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


def with_small_head(spec: ImageSpec) -> ImageSpec:
    """Add pooling for a large image, whose head would otherwise hold most of a gigabyte.

    A residual network has a small head. It pools early instead, to see far enough in less time.
    """
    if spec.has_regions:
        return spec
    if spec.residual:
        extra = max(0, math.ceil(math.log(spec.shape[0] * spec.shape[1] / _MAX_DEEP_NODES, 4)))
        return spec.changed(stages=(spec.stages[0], *[POOL] * extra, *spec.stages[1:]))
    while spec.shape[0] * spec.shape[1] > _MAX_HEAD_NODES * 4 ** spec.stages.count(POOL):
        spec = spec.changed(stages=(*spec.stages, POOL))
    return spec


def _start_alive(layers: list[Any], spec: ImageSpec) -> None:
    """Start the first layer as thresholds of brightness, and square ones as the identity.

    With so few channels, Glorot's weights leave some filters near 0. A few steps of the bias then
    turn their ReLU off for every pixel, and they never learn again.
    """
    first, *others = layers
    weight, (black, white) = first.weight.numpy(), (np.array([0, 1]) - spec.mean) / spec.std
    weight *= np.copysign(0.5, weight.sum(axis=0)) / np.linalg.norm(weight, axis=0)
    thresholds = np.linspace(max(black, -1), min(0.6 * white, 1.5), first.num_filters)
    first.weight.set_value(weight)
    first.bias.set_value(-(thresholds * weight.sum(axis=0)).astype(weight.dtype))
    for layer in others:
        if layer.num_signals == layer.num_filters:
            layer.weight.set_value(paddle.eye(layer.num_filters))


def _require_small(inputs: int, outputs: int) -> None:
    if inputs * outputs > _MAX_WEIGHTS:
        raise ValueError(
            f"a layer of {inputs:,} × {outputs:,} weights is above the limit of {_MAX_WEIGHTS:,}; "
            "use narrower layers or more pooling"
        )


def _pixel_graph(kind: str, height: int, width: int) -> Graph:
    grid = grid_graph(height, width, 8 if kind == "grid8" else 4)
    if kind == "none":
        return Graph(sparse.csr_array((grid.num_nodes,) * 2), positions=grid.positions)
    if kind == "random":
        # NumPy has frozen RandomState's stream, so a stored run always finds the same graph.
        return grid.subgraph(np.random.RandomState(0).permutation(grid.num_nodes))
    return grid
