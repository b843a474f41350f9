"""A case's step in paddle_gcn."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import paddle

import paddle_gcn as pg

from .cases import CLASSES, EDGE_FEATURES, EDGE_TYPES, Case, Weights
from .own_layers import Attention, MaxRelative, Typed

LAYERS: dict[str, Any] = {
    "gcn": pg.GCNLayer,
    "cheb": pg.ChebLayer,
    "sage": pg.SAGELayer,
    "gat": pg.GATLayer,
    "monet": pg.MoNetLayer,
    "gin": pg.GINLayer,
    "gine": pg.GINELayer,
    "gated": pg.GatedGCNLayer,
}


def build(
    case: Case, form: str, threads: int, weights: Weights | None
) -> tuple[Callable[[], Any], Weights]:
    """The step, which returns the network's output, and the first weights of each layer."""
    pg.set_num_threads(threads)
    paddle.seed(0)
    builders = {"fresh": _on_fresh_graphs, "preset": _preset, "users": _users}
    forward, layers = builders.get(case.step, _stack)(case)
    kind: Any = pg.AdamW if case.step in ("fresh", "preset") else paddle.optimizer.Adam
    optimizer = kind(1e-5, parameters=paddle.nn.LayerList(layers).parameters())
    path = pg.portable if form == "portable" else contextlib.nullcontext
    paddle.set_grad_enabled(case.step != "inference")

    def infer() -> Any:
        with path():
            return forward()[0]

    def train() -> Any:
        with path():
            out, y = forward()
        if case.step in ("layers", "users"):
            out.backward(y)
        else:
            paddle.nn.functional.cross_entropy(out, y).backward()
            optimizer.step()
        optimizer.clear_grad()
        return out

    first = [{name: p.numpy() for name, p in layer.named_parameters()} for layer in layers]
    return infer if case.step == "inference" else train, first


def _layers(case: Case, graph: pg.Graph | None) -> list[Any]:
    layers = [
        LAYERS[case.layer](graph, a, b, activation="relu" if relu else None, **case.options)
        for a, b, relu in case.layers()
    ]
    for layer in layers:
        layer.bias.set_value(paddle.full_like(layer.bias, 0.1))
        if layer.num_filters <= 2:  # Or its ReLU may be dead, and the comparison empty.
            layer.weight.set_value(layer.weight.abs())
    return layers


# Each of these returns a function that gives the output and its target, and the layers.


def _stack(case: Case) -> tuple[Callable[[], Any], list[Any]]:
    graph, signal, target = case.inputs()
    x, y, layers = paddle.to_tensor(signal), paddle.to_tensor(target), _layers(case, graph)
    network = paddle.nn.Sequential(*layers)
    if case.has_head:
        head = paddle.nn.Linear if case.step == "native" else pg.DenseLayer
        layers.append(head(graph.num_nodes * case.widths[-1], CLASSES))
        network = paddle.nn.Sequential(network, paddle.nn.Flatten(), layers[-1])
    return lambda: (network(x), y), layers


def _users(case: Case) -> tuple[Callable[[], Any], list[Any]]:
    edges, types, signal, grad = case.users_inputs()
    x, y = paddle.to_tensor(signal, stop_gradient=False), paddle.to_tensor(grad)
    layer = users_layer(case, edges, types)

    def forward() -> Any:
        x.clear_gradient(False)
        return layer(x), y

    return forward, [layer]


def users_layer(case: Case, edges: np.ndarray, types: np.ndarray) -> Any:
    graph, (channels, filters) = pg.Graph.from_edges(edges, case.size), case.widths
    if case.layer == "typed":
        graphs = [graph.edge_subgraph(types == kind) for kind in range(EDGE_TYPES)]
        return Typed(graphs, channels, filters)
    is_attention = case.layer == "attention"
    return Attention(graph, channels, filters) if is_attention else MaxRelative(channels, filters)


def _preset(case: Case) -> tuple[Callable[[], Any], list[Any]]:
    x, y = map(paddle.to_tensor, case.inputs()[1:])
    network = pg.ImageClassifier(case.layer, mean=0.0, std=1.0)
    if network.hidden is None:
        return lambda: (network(x), y), [*network.features, network.output]
    network.eval()  # No dropout, so that the outputs can be compared.
    return lambda: (network(x), y), [*network.features, network.hidden, network.output]


def _on_fresh_graphs(case: Case) -> tuple[Callable[[], Any], list[Any]]:
    batches, layers = case.batches(case.samples()), _layers(case, None)
    head, scorer = paddle.nn.Linear(case.widths[-1], CLASSES), pg.DenseLayer(EDGE_FEATURES, 1)

    def forward() -> Any:
        graphs, signals, labels = zip(*next(batches), strict=True)
        graph, h, more = pg.Graph.batch(graphs), paddle.to_tensor(np.concatenate(signals)), {}
        if case.learns_weights:
            scores = scorer(paddle.to_tensor(graph.edge_features, "float32"))
            more = {"edge_weights": scores.flatten().sigmoid()}
        for layer in layers:
            h = layer(h, graph=graph, **more)
        return head(pg.readout(h, graph, "mean")), paddle.to_tensor(np.array(labels))

    return forward, [*layers, *[scorer] * case.learns_weights, head]
