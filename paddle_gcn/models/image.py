"""Image classifiers: graph layers and pooling on the pixel grid, then a dense head."""

from itertools import pairwise
from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from scipy import sparse

from .. import ops
from ..checks import require_choice, require_count
from ..graph.graph import Graph, as_graph
from ..graph.grid import grid_graph
from ..layers.dense import DenseLayer
from ..layers.gcn import GCNLayer
from ..layers.pooling import GridPool
from ..layers.signals import Signal
from ..layers.tracing import traced
from ..presets import GRAPHS, IMAGE_PRESETS, POOL, choose
from .families import LAYERS
from .stored import StoredNetwork

_MAX_HEAD_NODES = 1024


class GCN(paddle.nn.Layer):
    """The classic classifier: five softplus `GCNLayer`s, C→16→8→4→2→1, and a linear head.

    Maps `[B, N, C]` to `[B, num_classes]` logits. `adjacency` is a `Graph` or a plain
    adjacency matrix A, from which the network takes Â.

    >>> network = GCN(pg.grid_adjacency(28, 28), num_signals=1)
    >>> sum(int(parameter.size) for parameter in network.parameters())
    8036
    """

    def __init__(self, adjacency: Any, num_signals: int = 1, *, num_classes: int = 10) -> None:
        super().__init__()
        graph, classic = as_graph(adjacency), IMAGE_PRESETS["classic"].architecture
        widths = pairwise([num_signals, *classic["stages"]])
        self.features = paddle.nn.Sequential(
            *(GCNLayer(graph, *pair, **classic["options"]) for pair in widths)
        )
        self.output = DenseLayer(graph.num_nodes, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.features(x).flatten(-2))


class ImageClassifier(StoredNetwork):
    """A preset's network, from `[B, H·W, C]` pixels in 0..1 to `[B, num_classes]` logits.

    Args:
        model: the name of a preset.
        shape: (H, W, C).
        graph: the edges that the layers use: "grid4", "grid8", "none", or "random" for the
            4-neighbour grid with the pixels dealt to its nodes at random. Pooling is always 2×2.
        mean, std: the network standardises its input with these.

    >>> tuple(ImageClassifier("gcn")(paddle.rand([8, 784, 1])).shape)
    (8, 10)
    """

    def __init__(
        self,
        model: str = "gcn",
        shape: tuple[int, int, int] = (28, 28, 1),
        num_classes: int = 10,
        *,
        graph: str = "grid4",
        mean: float = 0.1307,
        std: float = 0.3081,
    ) -> None:
        super().__init__()
        require_choice("graph", graph, GRAPHS)
        preset = choose(IMAGE_PRESETS, model).architecture
        height, width, channels = (require_count("each of shape", size) for size in shape)
        stages = list(preset["stages"])
        while height * width > _MAX_HEAD_NODES * 4 ** stages.count(POOL):
            stages.append(POOL)  # Or a large image's head would hold most of a gigabyte.
        self._build(
            preset
            | {"stages": stages, "shape": [height, width, channels], "num_classes": num_classes}
            | {"graph": graph, "mean": float(mean), "std": float(std)}
        )

    def _build(self, architecture: dict[str, Any]) -> None:
        self._architecture = architecture
        self.shape = height, width, channels = tuple(architecture["shape"])
        family, stages = LAYERS[architecture["layer"]], []
        graph = _pixel_graph(architecture["graph"], height, width)
        for stage in architecture["stages"]:
            if stage == POOL:
                stages.append(GridPool(height, width))
                height, width = stages[-1].output_shape
                graph = _pixel_graph(architecture["graph"], height, width)
            else:
                stages.append(family(graph, channels, stage, **architecture["options"]))
                channels = stage
        self.features = paddle.nn.Sequential(*stages)
        self._feature_grid = height, width
        flat, hidden = height * width * channels, architecture["hidden"]
        self.hidden = DenseLayer(flat, hidden, activation="relu") if hidden else None
        self.output = DenseLayer(hidden or flat, architecture["num_classes"])

    @traced
    def forward(self, x: Tensor) -> Tensor:
        height, width, channels = self.shape
        signal = Signal(self, x, height * width, channels, self.output.weight.dtype)
        return signal.restore(self._head(self.features(self.standardize(signal.batch))))

    def standardize(self, x: Tensor) -> Tensor:
        """(x − mean) / std, which is what the first layer of `features` receives."""
        mean, std = self._architecture["mean"], self._architecture["std"]
        return paddle.scale(x, 1 / std, -mean / std)

    def _head(self, features: Tensor) -> Tensor:
        flat = features.flatten(1)
        if self.hidden is not None:
            flat = ops.dropout(self.hidden(flat), self._architecture["dropout"], self.training)
        return self.output(flat)


def _pixel_graph(kind: str, height: int, width: int) -> Graph:
    grid = grid_graph(height, width, 8 if kind == "grid8" else 4)
    if kind == "none":
        return Graph(sparse.csr_array((grid.num_nodes,) * 2), positions=grid.positions)
    if kind == "random":
        # NumPy has frozen RandomState's stream, so a stored run always finds the same graph.
        return grid.subgraph(np.random.RandomState(0).permutation(grid.num_nodes))
    return grid
