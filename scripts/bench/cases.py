"""What is timed, and the inputs that both libraries receive."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

import paddle_gcn as pg

CLASSES, EDGE_FEATURES, EDGE_TYPES = 10, 4, 6
Weights = list[dict[str, np.ndarray]]


class Sample(NamedTuple):
    graph: pg.Graph
    x: np.ndarray
    label: int


@dataclass(frozen=True)
class Case:
    title: str
    widths: tuple[int, ...]
    layer: str = "gcn"
    options: dict[str, Any] = field(default_factory=dict)
    # "layers": forward and backward from a given gradient. "native" and "own": also a head of
    # that kind, a loss and Adam. "nodes": a loss on every node, and Adam. "inference": forward.
    # "fresh": join new graphs, then a mean readout, an `nn.Linear` head, a loss and `pg.AdamW`.
    # "preset": the image classifier, a loss and `pg.AdamW`.
    # "users": one layer of `own_layers.py`, forward and backward
    # with the gradient of x too.
    step: str = "layers"
    graph: str = "grid"
    size: int = 28  # The grid's side, or another graph's nodes.
    batch: int = 128
    neighbours: int = 8  # In a fresh graph.
    learns_weights: bool = False  # Each edge's weight is sigmoid(features · v), for a learned v.

    @property
    def has_head(self) -> bool:
        return self.step in ("native", "own")

    @property
    def num_nodes(self) -> int:
        return {"grid": self.size**2, "cora": 2708}.get(self.graph, self.size)

    def layers(self) -> list[tuple[int, int, bool]]:
        """Each layer's widths, and whether a ReLU follows it."""
        pairs = list(itertools.pairwise(self.widths))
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
            if self.graph == "hubs":  # The degrees follow a power law, up to some thousands.
                ends[0] = random.permutation(self.size)[
                    np.int32(self.size * (ends[0] / self.size) ** 3)
                ]
            graph = pg.Graph.from_edges(np.hstack([ends, ends[::-1]]), self.size)
        x = random.random((*shape, self.widths[0]), np.float32)
        if self.step == "nodes":
            return graph, x, random.integers(self.widths[-1], size=self.size)
        if self.has_head or self.step == "preset":
            return graph, x, random.integers(CLASSES, size=self.batch)
        return graph, x, random.random((*shape, self.widths[-1]), np.float32)

    def users_inputs(self) -> tuple[Any, ...]:
        """Ten distinct edges to a node, their types, the signal, and the output's gradient."""
        random, shape = np.random.default_rng(0), (self.batch, self.size)[self.batch == 1 :]
        edges = np.array(np.divmod(random.choice(self.size**2, 10 * self.size, False), self.size))
        x, grad = (random.standard_normal((*shape, width), np.float32) for width in self.widths)
        return edges, random.integers(EDGE_TYPES, size=edges.shape[1]), x, grad

    def samples(self) -> list[Sample]:
        """Four batches of nearest-neighbour graphs, whose sizes differ by up to a fifth."""
        random, samples = np.random.default_rng(0), []
        for nodes in np.rint(self.size * random.uniform(0.8, 1.2, 4 * self.batch)).astype(int):
            points = random.random((nodes, 2)) * nodes**0.5
            # Not knn_graph, which would load Paddle into the peer's process.
            nearest = KDTree(points).query(points, self.neighbours + 1)[1][:, 1:]
            edges = nearest.ravel(), np.arange(nodes).repeat(self.neighbours)
            graph = pg.Graph.from_edges(edges, nodes, positions=points)
            if self.learns_weights or "num_edge_features" in self.options:
                features = random.random((graph.num_edges, EDGE_FEATURES), np.float32)
                graph = pg.Graph.from_edges(graph.edges, nodes, edge_features=features)
            x = random.random((nodes, self.widths[0]), np.float32)
            samples.append(Sample(graph, x, int(random.integers(CLASSES))))
        return samples

    def batches(self, samples: list[Any]) -> Iterator[list[Any]]:
        """Another choice of the samples each time."""
        random = np.random.default_rng(0)
        while True:
            yield [samples[n] for n in random.permutation(len(samples))[: self.batch].tolist()]

    def least_work(self) -> tuple[float, float]:
        """The bytes of activations and the dense FLOPs that a layer-by-layer step must spend."""
        known = {"cheb": 6, "sage": 2, "gated": 4, "attention": 4, "typed": 7, "relative": 2}
        terms = self.options.get("kernels") or known.get(self.layer, 1)
        floats = flops = 0
        for index, (inputs, outputs, _) in enumerate(self.layers()):
            passes = 2  # The output, and the weight's gradient.
            if self.step == "inference":
                passes = 1
            elif index > 0 or self.step == "users":
                passes = 3  # The input's gradient too.
            floats += passes * inputs + min(passes, 2) * outputs
            flops += 2 * passes * outputs * (terms * inputs + outputs * (self.layer[:3] == "gin"))
        flops += 6 * CLASSES * self.widths[-1] * self.has_head
        return 4.0 * self.batch * self.num_nodes * floats, self.batch * self.num_nodes * flops


def _fresh(title: str, layer: str, options: Any = None, small: bool = False, **more: Any) -> Case:
    sizes: Any = {"batch": 32, "size": 24, "neighbours": 2} if small else {"size": 70}
    title = f"{32 if small else 128} fresh graphs: {title}"
    widths = 16, 64, 64, 64, 64
    return Case(title, widths, layer, options or {}, "fresh", "fresh", **sizes, **more)


def _users(title: str, layer: str, width: int, size: int, batch: int = 1) -> Case:
    return Case(f"Custom layer: {title}", (width, width), layer, {}, "users", "own", size, batch)


_EDGES = {"num_edge_features": EDGE_FEATURES}
_NARROW, _WIDE = (1, 16, 8, 4, 2, 1), (1, 32, 32)
CASES = {
    "narrow": Case("GCN 1→16→8→4→2→1, `nn.Linear` head and Adam", _NARROW, step="native"),
    "wide": Case("GCN 1→32→32, layers alone", _WIDE),
    "odd": Case("GCN 1→31→33, layers alone", (1, 31, 33)),
    "head": Case("GCN 1→32→32, `DenseLayer` head, Paddle's Adam", _WIDE, step="own"),
    "native": Case("GCN 1→32→32, `nn.Linear` head and Adam", _WIDE, step="native"),
    "cheb": Case("Chebyshev, order 5", _WIDE, "cheb", {"order": 5}),
    "sage": Case("GraphSAGE, mean", _WIDE, "sage"),
    "gat": Case("GAT, 4 heads", _WIDE, "gat", {"heads": 4}),
    "monet": Case("MoNet, 5 kernels", _WIDE, "monet", {"kernels": 5}),
    "gin": Case("GIN", _WIDE, "gin"),
    "cnn": Case("The `monet` preset against a CNN", (1, 16), "monet", step="preset"),
    "deep": Case("The `deep` preset against a CNN", (1, 16), "deep", step="preset"),
    "fresh-gcn": _fresh("GCN", "gcn"),
    "fresh-gat": _fresh("GAT, 4 heads", "gat", {"heads": 4}),
    "fresh-monet": _fresh("MoNet, 3 kernels", "monet", {"kernels": 3, "coordinates": "positions"}),
    "fresh-gin": _fresh("GIN", "gin"),
    "fresh-gated": _fresh("GatedGCN", "gated", _EDGES),
    "fresh-gine": _fresh("GINE", "gine", _EDGES),
    "fresh-weights": _fresh("GCN, learned edge weights", "gcn", learns_weights=True),
    "small-gcn": _fresh("GCN", "gcn", small=True),
    "small-gat": _fresh("GAT, 4 heads", "gat", {"heads": 4}, small=True),
    "small-gin": _fresh("GIN", "gin", small=True),
    "attention": _users("attention, 4 heads, 10,000 nodes of 128", "attention", 128, 10_000),
    "typed": _users("6 types of edge, 10,000 nodes of 128", "typed", 128, 10_000),
    "relative": _users("max-relative, 32 × 196 patches of 192", "relative", 192, 196, 32),
    "hubs": Case(
        "GCN 128→256→256→40, 50,000 nodes with hubs",
        (128, 256, 256, 40),
        step="nodes",
        graph="hubs",
        size=50_000,
        batch=1,
    ),
    "cora": Case("GCN 1433→16→7 on Cora, Adam", (1433, 16, 7), step="nodes", graph="cora", batch=1),
    "million": Case(
        "GCN 64→64, 1M nodes, 10M edges", (64, 64), graph="random", size=10**6, batch=1
    ),
    "one-narrow": Case("Inference on one image, narrow GCN", _NARROW, step="inference", batch=1),
    "one-wide": Case("Inference on one image, wide GCN", _WIDE, step="inference", batch=1),
}
