"""Explain a prediction: learn a weight for each edge, and see which edges the network needs.

Each graph has five marked nodes among random others. In half of the graphs they close a ring.
"""

import argparse

import numpy as np
import paddle
from paddle.nn.functional import cross_entropy, sigmoid

import paddle_gcn as pg

RING, NODES = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0)], 25


def sample(has_ring: bool, random: np.random.Generator) -> tuple[np.ndarray, pg.Graph]:
    """Nodes 0 to 4 are the ring, or the ring less one edge. A random tree grows from them."""
    motif = random.permutation(RING)[: 5 if has_ring else 4]
    tree = [(random.integers(node), node) for node in range(5, NODES)]
    colours = np.eye(8, dtype="float32")[[*range(5), *random.integers(5, 8, NODES - 5)]]
    return colours, pg.Graph.from_edges(np.array([*motif, *tree]).T, NODES).symmetrized()


def batch(labels: list[bool], random: np.random.Generator) -> tuple[paddle.Tensor, pg.Graph]:
    colours, graphs = zip(*(sample(label, random) for label in labels), strict=True)
    return paddle.to_tensor(np.concatenate(colours)), pg.Graph.batch(graphs)


class Classifier(paddle.nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.layers = paddle.nn.LayerList([pg.GINLayer(None, size, 32) for size in (8, 32, 32)])
        self.head = pg.DenseLayer(32, 2)

    def forward(self, h: paddle.Tensor, graph: pg.Graph, mask: object = None) -> paddle.Tensor:
        for layer in self.layers:
            h = layer(h, graph=graph, edge_weights=mask) / 2
        return self.head(pg.readout(h, graph, "max"))


def explain(network: Classifier, x: paddle.Tensor, graph: pg.Graph, steps: int) -> np.ndarray:
    """A mask that keeps the prediction and as few edges as it can (Ying et al. 2019)."""
    predicted = network(x, graph).argmax(axis=1)
    _, pairs = np.unique(np.sort(graph.edges, axis=0), axis=1, return_inverse=True)
    pair_of_edge = paddle.to_tensor(pairs.ravel())  # Both directions share a weight.
    start = paddle.nn.initializer.Constant(2.0)
    logits = paddle.create_parameter([pairs.max() + 1], "float32", default_initializer=start)
    optimizer = paddle.optimizer.Adam(0.1, parameters=[logits])
    for _ in range(steps):
        mask = paddle.index_select(sigmoid(logits), pair_of_edge)
        loss = cross_entropy(network(x, graph, mask), predicted, reduction="sum")
        (loss + 0.02 * mask.sum()).backward()
        optimizer.step()
        optimizer.clear_grad()
    return mask.numpy()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=200)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

random = np.random.default_rng(args.seed)
paddle.seed(args.seed)
network, labels = Classifier(), paddle.arange(64) % 2
optimizer = paddle.optimizer.Adam(0.005, parameters=network.parameters())
for _ in range(args.steps):
    cross_entropy(network(*batch([False, True] * 32, random)), labels).backward()
    optimizer.step()
    optimizer.clear_grad()

x, rings = batch([True] * 100, random)
mask = explain(network, x, rings, args.steps // 2)
in_motif = (rings.edges % NODES < 5).all(axis=0)
wins = np.sign(mask[in_motif, None] - mask[~in_motif]).mean()
print(f"New rings recognised: {network(x, rings).argmax(axis=1).numpy().mean():.3f}")
print(f"AUC of the mask against the motif's edges: {(1 + wins) / 2:.3f}")
