"""Predict missing links in Cora with a graph auto-encoder (Kipf and Welling 2016)."""

import argparse

import numpy as np
import paddle
from paddle.nn.functional import log_sigmoid
from scipy import sparse, stats

import paddle_gcn as pg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", nargs="?", default="cora", help="what pg.load_nodes takes")
parser.add_argument("--epochs", type=int, default=200)
parser.add_argument("--seed", type=int, default=0, help="of the 85/5/10 split and the weights")
args = parser.parse_args()

random = np.random.default_rng(args.seed)
paddle.seed(args.seed)
data = pg.load_nodes(args.data)
whole, nodes = data.graph.symmetrized(), data.graph.num_nodes
x = paddle.to_tensor(sparse.csr_array(data.features).toarray(), "float32")

# Each link once, so that a held-out link leaves the training graph in both directions.
links = whole.edge_subgraph(whole.edges[0] < whole.edges[1])
place = random.permutation(links.num_edges) / links.num_edges
train = links.edge_subgraph(place < 0.85)
graph = train.symmetrized()


def non_links(count: int, known: pg.Graph) -> pg.Graph:
    """About `count` random pairs of nodes that the known graph does not link."""
    pairs = pg.Graph.from_edges(random.integers(nodes, size=(2, count)), nodes)
    return pairs.edge_subgraph(known.with_self_loops().adjacency[tuple(pairs.edges)] == 0)


def auc(z: paddle.Tensor, real: pg.Graph, false: pg.Graph) -> float:
    """The chance that a real link scores above a false one."""
    high, low = (pg.edge_dot(z, z, pairs).numpy().ravel() for pairs in (real, false))
    return stats.mannwhitneyu(high, low).statistic / (len(high) * len(low))


validation, test = (
    (links.edge_subgraph(mask), non_links(mask.sum(), whole))
    for mask in ((place >= 0.85) & (place < 0.9), place >= 0.9)
)
encoder = paddle.nn.Sequential(
    pg.GCNLayer(graph, x.shape[1], 128), pg.GCNLayer(graph, 128, 64, activation=None)
)
optimizer = pg.AdamW(0.01, parameters=encoder.parameters())
best_auc = -1.0
best_embeddings = None
for _ in range(args.epochs):
    z = encoder(x)
    validation_auc = auc(z.detach(), *validation)
    if validation_auc > best_auc:
        best_auc = validation_auc
        best_embeddings = z.detach()
    positive = pg.edge_dot(z, z, train)
    negative = pg.edge_dot(z, z, non_links(train.num_edges, graph))
    (-log_sigmoid(positive).mean() - log_sigmoid(-negative).mean()).backward()
    optimizer.step()
    optimizer.clear_grad()
print(f"AUC: validation {best_auc:.3f}, test {auc(best_embeddings, *test):.3f}")
