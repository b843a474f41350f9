"""Exports whose weights are combined ahead of time, with no parameter left at its initial 0."""

import json
from pathlib import Path

import numpy as np
import paddle
from helpers import close, tensor

import paddle_gcn as pg
from paddle_gcn.runs import engines
from paddle_gcn.runs.tensor_form import Input, TensorForm


def export(network, x):
    inputs = {"x": Input([None, *x.shape[1:]], "float32", "")}
    engines.save(TensorForm(network, ["x"]), inputs, "model")
    return engines.inference("model", {})({"x": x})


def test_a_batch_norm_is_folded_into_the_bias_too(rng):
    graph = pg.grid_graph(3, 4)
    layer = pg.GCNLayer(graph, 2, 3, activation=None)
    block = pg.Block(layer)
    values = layer.bias, block.scale, block.shift, block.running_mean, block.running_variance
    for value in values:
        value.set_value(paddle.rand(value.shape) + 0.5)
    block.eval()
    x = rng.normal(size=(2, 12, 2)).astype("float32")

    bias, scale, shift, mean, variance = (value.numpy() for value in values)
    convolved = graph.renormalized().toarray() @ x @ layer.weight.numpy() + bias
    expected = np.maximum((convolved - mean) / np.sqrt(variance + 1e-5) * scale + shift, 0)
    close(export(block, x), expected, 1e-4)


class Reused(paddle.nn.Layer):
    """Its derived weight meets the input, and is also the source of another derived weight."""

    def __init__(self):
        super().__init__()
        self.log_scale = self.create_parameter([3])

    def forward(self, x):
        scale = self.log_scale.exp()
        return x * scale + scale.sqrt()


def test_a_derived_weight_with_two_uses_is_computed_ahead_of_time(rng):
    network = Reused()
    x = rng.normal(size=(2, 3)).astype("float32")
    scale = np.exp(network.log_scale.numpy())
    close(export(network, x), x * scale + np.sqrt(scale), 1e-5)
    program = json.loads(Path("model.json").read_bytes())["program"]
    operators = {op["#"] for op in program["regions"][0]["blocks"][0]["ops"]}
    assert "1.multiply" in operators
    assert not {"1.exp", "1.sqrt"} & operators


class InPlace(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.layer = pg.GCNLayer(pg.grid_graph(3, 4), 2, 2, activation=None)

    def forward(self, x):
        h = self.layer(x)
        tripled = paddle.assign(3 * x, output=h)
        return self.layer(h) + tripled


def test_the_next_layer_reads_a_signal_that_was_changed_in_place(rng):
    network = InPlace()
    x = rng.normal(size=(2, 12, 2)).astype("float32")
    tripled = tensor(3 * x)
    close(export(network, x), network.layer(tripled) + tripled, 1e-5)
