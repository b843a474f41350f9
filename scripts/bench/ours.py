"""A case's step in paddle_gcn."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import paddle

import paddle_gcn as pg

from .cases import CLASSES, Case

LAYERS: dict[str, Any] = {
    "gcn": pg.GCNLayer,
    "cheb": pg.ChebLayer,
    "sage": pg.SAGELayer,
    "gat": pg.GATLayer,
    "monet": pg.MoNetLayer,
    "gin": pg.GINLayer,
}
Weights = list[dict[str, np.ndarray]]


def build(
    case: Case, form: str, threads: int, weights: Weights | None
) -> tuple[Callable[[], Any], Weights]:
    """The step, which returns the network's output, and the first weights of each layer."""
    pg.set_num_threads(threads)
    paddle.seed(0)
    graph, signal, target = case.inputs()
    x, y = paddle.to_tensor(signal), paddle.to_tensor(target)
    layers = [
        LAYERS[case.layer](graph, a, b, activation="relu" if relu else None, **case.options)
        for a, b, relu in case.layers()
    ]
    for layer in layers:
        layer.bias.set_value(paddle.full_like(layer.bias, 0.1))
        if layer.num_filters <= 2:  # Or its ReLU may be dead, and the comparison empty.
            layer.weight.set_value(layer.weight.abs())
    network = paddle.nn.Sequential(*layers)
    if case.has_head:
        head = paddle.nn.Linear if case.step == "stock" else pg.DenseLayer
        layers.append(head(graph.num_nodes * case.widths[-1], CLASSES))
        network = paddle.nn.Sequential(network, paddle.nn.Flatten(), layers[-1])
    optimizer = paddle.optimizer.Adam(1e-5, parameters=network.parameters())
    path = pg.portable if form == "portable" else contextlib.nullcontext
    paddle.set_grad_enabled(case.step != "inference")

    def infer() -> Any:
        with path():
            return network(x)

    def train() -> Any:
        with path():
            out = network(x)
        if case.step == "layers":
            out.backward(y)
        else:
            paddle.nn.functional.cross_entropy(out, y).backward()
            optimizer.step()
        optimizer.clear_grad()
        return out

    first = [{name: p.numpy() for name, p in layer.named_parameters()} for layer in layers]
    return infer if case.step == "inference" else train, first
