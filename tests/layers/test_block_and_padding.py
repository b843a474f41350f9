"""`Block` and `pad_batch`, and a network of them and of derived graphs in tracing and export."""

import copy

import numpy as np
import paddle
import pytest
from helpers import close, tensor
from kinds import KINDS
from layers.test_tensor_form import SPECS, batches, check_export_on_any_graph

import paddle_gcn as pg


@pytest.mark.parametrize("leading", [(), (2,), (2, 3), (0,)])
@pytest.mark.parametrize("sizes", [[3], [2, 5, 1]])
def test_padding_puts_each_graph_first_in_its_row(sizes, leading, path, rng):
    graph = pg.Graph.batch(pg.grid_graph(1, size) for size in sizes)
    x = tensor(rng.normal(size=(*leading, sum(sizes), 2)), grad=True)
    padded, mask = pg.pad_batch(x, graph)
    is_node = np.arange(max(sizes)) < np.c_[sizes]
    expected = np.zeros((*leading, *is_node.shape, 2))
    expected[..., is_node, :] = x.numpy()
    close(padded, expected)
    assert mask.dtype == paddle.bool and mask.tolist() == is_node.tolist()
    slopes = rng.normal(size=expected.shape)
    (padded * tensor(slopes)).sum().backward()
    close(x.grad, slopes[..., is_node, :])


def test_padding_names_both_shapes():
    with pytest.raises(ValueError, match=r"\[4, C\].*\[5, 2\]"):
        pg.pad_batch(paddle.ones([5, 2]), pg.grid_graph(2, 2))


def normalised(h):
    axes = tuple(range(h.ndim - 1))
    return np.maximum((h - h.mean(axes)) / np.sqrt(h.var(axes) + 1e-5), 0)


@pytest.mark.parametrize("name", KINDS)
def test_a_block_wraps_every_layer(name, rng, float64):
    graph = KINDS[name].graph(rng)
    x = tensor(rng.normal(size=(2, 7, 4)))
    layer = KINDS[name].build(graph, 4, 4, activation=None)
    close(pg.Block(layer)(x), x.numpy() + normalised(layer(x).numpy()), 1e-8)


class Own(pg.GraphLayer):
    def convolve(self, x, graph, edge_weights, edge_features):
        return pg.propagate(x, graph, edge_weights)[..., :2] + pg.aggregate(edge_features, graph)


def test_a_block_passes_on_the_graph_and_the_edges_values(path, rng, float64):
    graph = KINDS["gcn"].graph(rng)
    layer = Own(None, 3, 2, None)
    shapes = (7, 3), (graph.num_edges,), (graph.num_edges, 2)
    x, weights, features = inputs = [tensor(rng.normal(size=s), grad=True) for s in shapes]
    y = pg.Block(layer)(x, graph=graph, edge_weights=weights, edge_features=features)
    h = layer(x, graph, weights, features)
    expected = ((h - h.mean(0)) / (h.var(0, unbiased=False) + 1e-5).sqrt()).clip(0)
    close(y, expected, 1e-8)
    for ours, native in zip(
        *(paddle.grad(z.sin().sum(), inputs) for z in (y, expected)), strict=True
    ):
        close(ours, native, 1e-7)


def test_a_block_takes_a_dense_layer_and_an_empty_batch_and_refuses_the_rest(path):
    block = pg.Block(pg.DenseLayer(3, 2))
    x = paddle.rand([4, 3])
    graph = pg.grid_graph(2, 2)
    assert block(paddle.rand([0, 4, 3])).shape == [0, 4, 2] and not block.running_mean.numpy().any()
    close(block(x, graph=graph), normalised(block.layer(x).numpy()), 1e-4)
    with pytest.raises(ValueError, match="edge_weights="):
        block(x, graph=graph, edge_weights=np.ones(8))
    with pytest.raises(TypeError, match="got Linear"):
        pg.Block(paddle.nn.Linear(3, 3))


class Network(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.block = pg.Block(pg.GINELayer(None, 3, 3, num_edge_features=2, activation=None))
        self.fixed = pg.grid_graph(1, 3)

    def forward(self, x, edges, graph_ids, weights, positions, features):
        graph = pg.Graph.from_tensors(
            edges, graph_ids, weights=weights, positions=positions, edge_features=features
        )
        rises = (pg.gather(x, graph) > pg.gather(x, graph, "target")).astype("float32")
        some = graph.edge_subgraph(rises.sum(axis=1) > 1)
        derived = [some, graph.normalized(), some.normalized("row"), some.with_self_loops()]
        h = self.block(x, graph=graph.with_self_loops().normalized())
        for each in derived:
            h = h + pg.propagate(x, each) + pg.aggregate(pg.gather(x, each), each, "mean")
        fixed = self.fixed.with_self_loops().normalized("row").edge_subgraph(np.arange(7) > 0)
        fixed = fixed.edge_subgraph(x[:2].flatten() > 0)
        padded, mask = pg.pad_batch(h, derived[-1])
        return padded + mask.astype("float32").unsqueeze(2) + pg.propagate(x[:3], fixed).sum()


@pytest.mark.parametrize("format", ["paddle", "onnx"])
@pytest.mark.slow
def test_blocks_padding_and_derived_graphs_export_for_any_graph(format, rng):
    check_export_on_any_graph(Network(), format, rng)


@pytest.mark.parametrize("full_graph", [True, False])
@pytest.mark.slow
def test_to_static_trains_as_eager_mode_does(full_graph, rng):
    eager = Network()
    specs = SPECS if full_graph else None
    static = paddle.jit.to_static(copy.deepcopy(eager), specs, full_graph=full_graph)
    for batch in batches(rng):
        outputs = [network(*map(tensor, batch)) for network in (eager, static)]
        close(*outputs, 1e-4)
        for y in outputs:
            y.sin().sum().backward()
    close(static.block.scale.grad, eager.block.scale.grad, 1e-3)
    close(static.block.running_mean, eager.block.running_mean, 1e-4)
    close(static.block.running_variance, eager.block.running_variance, 1e-4)
