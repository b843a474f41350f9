import numpy as np
import paddle
import pytest
from helpers import close, tensor

import paddle_gcn as pg
from paddle_gcn.layers.block import Block
from paddle_gcn.layers.compass import MEANS, WIDTH, CompassLayer

pytestmark = pytest.mark.usefixtures("float64")


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(("channels", "filters"), [(19, 19), (2, 3)])
def test_a_block_equals_paddles_batch_norm(channels, filters, training, path, rng):
    block = Block(pg.GCNLayer(pg.grid_graph(7, 6), channels, filters, activation=None))
    native = paddle.nn.BatchNorm1D(filters, data_format="NLC")
    for ours, theirs in ((block.scale, native.weight), (block.shift, native.bias)):
        values = rng.normal(size=filters)
        ours.set_value(values)
        theirs.set_value(values)
    if not training:
        block.eval()
        native.eval()
    x = tensor(9 + rng.normal(size=(5, 42, channels)), True)
    grad = rng.normal(size=(5, 42, filters))
    expected = paddle.nn.functional.relu(native(block.layer(x))) + (x if channels == filters else 0)
    y = block(x)
    close(y, expected, 1e-8)
    close(block.running_mean, native._mean, 1e-6)
    close(block.running_variance, native._variance, 1e-6)
    found = paddle.grad(y, [x, block.scale, block.shift], tensor(grad))
    wanted = paddle.grad(expected, [x, native.weight, native.bias], tensor(grad))
    for ours, theirs in zip(found, wanted, strict=True):
        close(ours, theirs, 1e-7)


def test_the_compass_layer_equals_its_dense_formula(path, rng):
    graph = pg.knn_graph(rng.uniform(0, 4, (20, 2)), 6)
    x = rng.normal(size=(20, 3))
    layer = CompassLayer(graph, 3, 4, activation=None)
    offsets = graph.positions - graph.positions[:, None]
    own, *others = layer.weight.numpy()
    expected = x @ own
    for mean, weight in zip(MEANS, others, strict=True):
        w = graph.adjacency.toarray() * np.exp(
            -0.5 * ((offsets - mean) ** 2).sum(axis=2) / WIDTH**2
        )
        expected += w / (w.sum(axis=1, keepdims=True) + 1e-6) @ x @ weight
    close(layer(tensor(x)), expected, 1e-5)


def test_a_residual_leaves_the_gradient_that_it_was_given(rng):
    block = Block(pg.GCNLayer(pg.grid_graph(64, 64), 8, 8, activation="tanh"))
    x = tensor(rng.normal(size=(1, 4096, 8)), True)
    values = rng.normal(size=(1, 4096, 8))
    y = block(x * 1)
    kept = []
    y.register_hook(lambda grad: kept.append(grad))
    y.backward(tensor(values))
    close(kept[0], values, 0)
