"""What is timed, and the inputs that both libraries receive."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

import paddle_gcn as pg

CLASSES = 10


@dataclass(frozen=True)
class Case:
    title: str
    widths: tuple[int, ...]
    layer: str = "gcn"
    options: dict[str, Any] = field(default_factory=dict)
    # "layers": forward and backward from a given gradient. "stock" and "own": also a head of
    # that kind, a loss and Adam. "nodes": a loss on every node, and Adam. "inference": forward.
    step: str = "layers"
    graph: str = "grid"
    size: int = 28  # The grid's side, or a random graph's nodes.
    batch: int = 128

    @property
    def has_head(self) -> bool:
        return self.step in ("stock", "own")

    @property
    def num_nodes(self) -> int:
        return {"grid": self.size**2, "cora": 2708}.get(self.graph, self.size)

    def layers(self) -> list[tuple[int, int, bool]]:
        """Each layer's widths, and whether a ReLU follows it."""
        pairs = list(pairwise(self.widths))
        return [(*pair, self.step != "nodes" or i < len(pairs) - 1) for i, pair in enumerate(pairs)]

    def inputs(self) -> tuple[pg.Graph, np.ndarray, np.ndarray]:
        """The graph, the signal, and the labels or the output's gradient."""
        if self.graph == "cora":
            cora = pg.load_nodes("cora")
            return cora.graph, cora.features, cora.labels
        random = np.random.default_rng(0)
        shape: tuple[int, ...] = self.batch, self.num_nodes
        if self.graph == "grid":
            graph = pg.grid_graph(self.size, self.size)
        else:
            ends, shape = random.integers(self.size, size=(2, 5 * self.size)), shape[1:]
            graph = pg.Graph.from_edges(np.hstack([ends, ends[::-1]]), self.size)
        x = random.random((*shape, self.widths[0]), np.float32)
        if self.has_head:
            return graph, x, random.integers(CLASSES, size=self.batch)
        return graph, x, random.random((*shape, self.widths[-1]), np.float32)

    def least_work(self) -> tuple[float, float]:
        """The bytes of activations and the dense FLOPs that a layer-by-layer step must spend."""
        terms = {"cheb": 6, "sage": 2, "monet": 5}.get(self.layer, 1)
        floats = flops = 0
        for index, (inputs, outputs, _) in enumerate(self.layers()):
            passes = 1 if self.step == "inference" else 3 if index else 2
            floats += passes * inputs + min(passes, 2) * outputs
            flops += 2 * passes * outputs * (terms * inputs + outputs * (self.layer == "gin"))
        flops += 6 * CLASSES * self.widths[-1] * self.has_head
        return 4.0 * self.batch * self.num_nodes * floats, self.batch * self.num_nodes * flops


_NARROW, _WIDE = (1, 16, 8, 4, 2, 1), (1, 32, 32)
CASES = {
    "narrow": Case("GCN 1→16→8→4→2→1, stock head and Adam", _NARROW, step="stock"),
    "wide": Case("GCN 1→32→32, layers alone", _WIDE),
    "odd": Case("GCN 1→31→33, layers alone", (1, 31, 33)),
    "head": Case("GCN 1→32→32, `DenseLayer` head, stock Adam", _WIDE, step="own"),
    "stock": Case("GCN 1→32→32, stock head and Adam", _WIDE, step="stock"),
    "cheb": Case("Chebyshev, order 5", _WIDE, "cheb", {"order": 5}),
    "sage": Case("GraphSAGE, mean", _WIDE, "sage"),
    "gat": Case("GAT, 4 heads", _WIDE, "gat", {"heads": 4}),
    "monet": Case("MoNet, 5 kernels", _WIDE, "monet", {"kernels": 5}),
    "gin": Case("GIN", _WIDE, "gin"),
    "cora": Case("GCN 1433→16→7 on Cora, Adam", (1433, 16, 7), step="nodes", graph="cora", batch=1),
    "million": Case(
        "GCN 64→64, 1M nodes, 10M edges", (64, 64), graph="random", size=10**6, batch=1
    ),
    "one-narrow": Case("Inference on one image, narrow GCN", _NARROW, step="inference", batch=1),
    "one-wide": Case("Inference on one image, wide GCN", _WIDE, step="inference", batch=1),
}
