"""Sizes at which the kernels take other branches than in the contract suite."""

import paddle
import pytest
from helpers import close, tensor
from kinds import KINDS

import paddle_gcn as pg
from paddle_gcn import ops
from paddle_gcn.ops.kernels.runtime import threads

pytestmark = pytest.mark.usefixtures("float64")


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setattr(threads, "_WORK_PER_THREAD", 1000)
    monkeypatch.setattr(threads, "_num_threads", 3)


def both_paths_agree(function, inputs, rng):
    direction = tensor(rng.normal(size=function().shape))
    y = function()
    tuned = [y, *paddle.grad(y, inputs, direction)]
    with pg.portable():
        y = function()
        portable = [y, *paddle.grad(y, inputs, direction)]
    for found, expected in zip(tuned, portable, strict=True):
        close(found, expected, 1e-9)


@pytest.mark.parametrize(
    "shape", [(1, 64, 64), (1, 128, 128), (2, 113, 50), (1, 130, 34), (9, 32, 96)]
)
@pytest.mark.parametrize(
    "name", ["gcn", "cheb", "sage-mean", "gat", "monet", "gin", "gine", "gated-mean"]
)
def test_wide_layers(name, shape, rng):
    batch, channels, filters = shape
    kind = KINDS[name]
    graph = pg.knn_graph(rng.random((270, 2)), 3).symmetrized()
    more = {"positions": graph.positions, "edge_features": rng.random((graph.num_edges, 2))}
    layer = kind.build(pg.Graph.from_edges(graph.edges, 270, **more), channels, filters)
    x = tensor(rng.normal(size=(batch, 270, channels)), grad=True)
    both_paths_agree(lambda: layer(x), [x, *layer.parameters()], rng)


@pytest.mark.parametrize("with_x", [False, True])
@pytest.mark.parametrize(("depth", "filters"), [(1, 1), (4, 64), (33, 7), (64, 256), (128, 129)])
def test_a_tall_dense_product(depth, filters, with_x, rng):
    x = tensor(rng.normal(size=(3, 101, depth)), grad=with_x)
    w, b = (tensor(rng.normal(size=size), grad=True) for size in ((depth, filters), filters))
    inputs = [w, b, x] if with_x else [w, b]
    both_paths_agree(lambda: ops.dense(x, w, b, True), inputs, rng)


@pytest.mark.parametrize("count", [16, 17])
@pytest.mark.parametrize("layer", [pg.GINELayer, pg.GatedGCNLayer])
def test_many_edge_features_of_each_sample(layer, count, rng):
    graph = pg.grid_graph(5, 4)
    layer = layer(graph, 40, 35, num_edge_features=count)
    x = tensor(rng.normal(size=(2, 20, 40)), grad=True)
    features = rng.normal(size=(2, graph.num_edges, count))
    both_paths_agree(lambda: layer(x, edge_features=features), [x, *layer.parameters()], rng)
