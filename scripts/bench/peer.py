"""A case's step in PyTorch Geometric, with paddle_gcn's weights."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch_geometric.nn as pyg
from scipy import sparse
from torch_geometric.data import Batch, Data
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, to_torch_csr_tensor

import paddle_gcn as pg

from .cases import Case, Weights
from .peer_layers import convert, convert_users, linear, stage


def graph_arguments(layer: str, graph: pg.Graph, form: str) -> tuple[Any, ...]:
    """What the layer takes after x, worked out once: as good as `cached=True`, or better."""
    if form == "dense":
        return (torch.tensor(graph.adjacency.toarray()[None], dtype=torch.float32),)
    matrix = graph.renormalized() if layer in ("gcn", "monet") else graph.adjacency
    values = torch.tensor(matrix.data, dtype=torch.float32)
    if form == "CSR":
        starts, sources = (
            torch.tensor(a, dtype=torch.int64) for a in (matrix.indptr, matrix.indices)
        )
        return (torch.sparse_csr_tensor(starts, sources, values, matrix.shape),)
    entries = sparse.coo_array(matrix)
    edges = torch.tensor(np.array([entries.col, entries.row]), dtype=torch.int64)
    if layer == "monet" and graph.positions is not None:
        offsets = graph.positions[entries.col] - graph.positions[entries.row]
        return edges, torch.tensor(offsets, dtype=torch.float32)
    return (edges, values) if layer == "gcn" else (edges,)


def build(
    case: Case, form: str, threads: int, weights: Weights
) -> tuple[Callable[[], Any], Weights]:
    warnings.simplefilter("ignore")
    torch.set_num_threads(threads)
    form, _, compiled = form.partition(", ")
    # The same hint to glibc that our buffers give, so that the allocators are set alike.
    np.empty(min(8 * case.batch * case.num_nodes * max(*case.widths, 32), 31 << 20), np.uint8)
    wrap = (lambda f: torch.compile(f, dynamic=case.step == "fresh")) if compiled else lambda f: f
    builder = {"fresh": _on_fresh_graphs, "preset": _cnn, "users": _users}.get(case.step, _stack)
    forward, modules = builder(case, form, weights, wrap)
    optimizer = torch.optim.Adam(torch.nn.ModuleList(modules).parameters(), 1e-5, fused=True)
    torch.set_grad_enabled(case.step != "inference")

    def infer() -> Any:
        return forward()[0]

    def train() -> Any:
        out, y = forward()
        if case.step in ("layers", "users"):
            out.backward(y.reshape(out.shape))
        else:
            torch.nn.functional.cross_entropy(out, y).backward()
            optimizer.step()
        optimizer.zero_grad()
        return out

    return infer if case.step == "inference" else train, weights


def _dense(ours: dict[str, np.ndarray]) -> Any:
    return linear(torch.nn.Linear(1, 1), ours["weight"], ours["bias"])


# Each of these returns a function that gives the output and its target, and the modules.


def _stack(case: Case, form: str, weights: Weights, wrap: Any) -> tuple[Any, list[Any]]:
    graph, signal, target = case.inputs()
    x, y = torch.from_numpy(signal), torch.from_numpy(target)
    if form in ("CSR", "edges") and x.ndim == 3:
        graph, x = pg.Graph.batch([graph] * case.batch), x.flatten(0, 1)
    arguments = graph_arguments(case.layer, graph, form)
    modules = [convert(case.layer, w, form == "dense") for w in weights[: len(case.layers())]]
    modules += [_dense(weights[-1])] if case.has_head else []
    relus = [relu for *_, relu in case.layers()]

    @wrap
    def network(h: Any) -> Any:
        for conv, relu in zip(modules, relus):  # noqa: B905
            h = conv(h, *arguments).relu() if relu else conv(h, *arguments)
        return modules[-1](h.reshape(case.batch, -1)) if case.has_head else h

    return lambda: (network(x), y), modules


def _users(case: Case, form: str, weights: Weights, wrap: Any) -> tuple[Any, list[Any]]:
    edges, types, x, y = map(torch.from_numpy, case.users_inputs())
    conv, x = convert_users(case.layer, weights[0]), x.requires_grad_()
    arguments = {"attention": [edges], "typed": [edges, types]}.get(case.layer, [])
    network = wrap(lambda h: conv(h, *arguments))

    def forward() -> Any:
        x.grad = None
        return network(x), y

    return forward, [conv]


def _cnn(case: Case, form: str, weights: Weights, wrap: Any) -> tuple[Any, list[Any]]:
    x, y = map(torch.from_numpy, case.inputs()[1:])
    x, is_deep = x.reshape(-1, case.size, case.size, 1).permute(0, 3, 1, 2), case.layer == "deep"
    stages = [stage(ours) for ours in weights[:-2]] + [
        torch.nn.AvgPool2d(4, ceil_mode=True)
    ] * is_deep
    features = torch.nn.Sequential(*stages).to(memory_format=torch.channels_last)
    hidden = [] if is_deep else [_dense(weights[-2]), torch.nn.ReLU()]
    head = torch.nn.Sequential(*hidden, _dense(weights[-1]))
    network = wrap(lambda h: head(features(h).permute(0, 2, 3, 1).flatten(1)))
    return lambda: (network(x), y), [features, head]


def _on_fresh_graphs(case: Case, form: str, weights: Weights, wrap: Any) -> tuple[Any, list[Any]]:
    def as_data(graph: pg.Graph, x: np.ndarray, label: int) -> Any:
        edges, features = torch.tensor(graph.edges), graph.edge_features
        if case.layer in ("gat", "monet"):  # Once for each graph, as a transform would.
            edges = add_self_loops(edges, num_nodes=graph.num_nodes)[0]
        if case.layer == "monet" and graph.positions is not None:
            features = graph.positions[edges[0]] - graph.positions[edges[1]]
        features = None if features is None else torch.tensor(features, dtype=torch.float32)
        return Data(torch.tensor(x), edges, features, torch.tensor([label]))

    batches = case.batches([as_data(*sample) for sample in case.samples()])
    convs = [convert(case.layer, w) for w in weights[: len(case.layers())]]
    others = list(map(_dense, weights[len(convs) :]))
    for conv in convs:
        conv.add_self_loops = False

    @wrap
    def network(h: Any, edges: Any, values: Any, graph_ids: Any) -> Any:
        if case.layer == "gcn":  # Once for all the layers.
            values = None if values is None else others[0](values).flatten().sigmoid()
            edges, values = gcn_norm(edges, values, len(h))
        arguments = [edges] if values is None else [edges, values]
        if form == "CSR":
            arguments = [to_torch_csr_tensor(edges.flip(0), values, (len(h), len(h)))]
        for conv in convs:
            h = conv(h, *arguments).relu()
        return others[-1](pyg.global_mean_pool(h, graph_ids, case.batch))

    def forward() -> Any:
        batch = Batch.from_data_list(next(batches))
        return network(batch.x, batch.edge_index, batch.edge_attr, batch.batch), batch.y

    return forward, [*convs, *others]
