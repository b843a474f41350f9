"""A case's step in PyTorch Geometric, with paddle_gcn's weights."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch_geometric.nn as pyg
from scipy import sparse

import paddle_gcn as pg

from .cases import Case

Weights = list[dict[str, np.ndarray]]


def linear(module: Any, weight: np.ndarray, bias: np.ndarray | None = None) -> Any:
    module.weight.data = torch.tensor(weight.T.copy())
    if bias is not None:
        module.bias.data = torch.tensor(bias)
    return module


def convert(layer: str, ours: dict[str, np.ndarray], dense: bool = False) -> Any:
    """PyG's layer with the parameters of ours. GCN takes the entries of Â as its weights."""
    weight, (inputs, outputs) = ours["weight"], ours["weight"].shape[-2:]
    if layer == "gin":
        second = linear(torch.nn.Linear(1, 1), ours["output.weight"], ours["output.bias"])
        first = linear(torch.nn.Linear(1, 1), weight, ours["bias"])
        conv = (pyg.DenseGINConv if dense else pyg.GINConv)(torch.nn.Identity())
        conv.nn = torch.nn.Sequential(first, torch.nn.ReLU(), second)
        return conv
    if layer == "sage":
        conv = (pyg.DenseSAGEConv if dense else pyg.SAGEConv)(inputs, outputs)
        own, others = (conv.lin_root, conv.lin_rel) if dense else (conv.lin_r, conv.lin_l)
        linear(own, weight[0], ours["bias"] if dense else None)
        linear(others, weight[1], None if dense else ours["bias"])
        return conv
    if layer == "gcn":
        conv = (
            pyg.DenseGCNConv(inputs, outputs)
            if dense
            else pyg.GCNConv(inputs, outputs, normalize=False)
        )
        linear(conv.lin, weight)
    elif layer == "cheb":
        conv = pyg.ChebConv(inputs, outputs, K=len(weight))
        for module, term in zip(conv.lins, weight, strict=True):
            linear(module, term)
    elif layer == "gat":
        _, heads, width = ours["attention"].shape
        conv = pyg.GATConv(inputs, width, heads=heads)
        linear(conv.lin, weight)
        conv.att_dst.data, conv.att_src.data = (torch.tensor(a[None]) for a in ours["attention"])
    else:
        kernels, dimensions = ours["means"].shape
        conv = pyg.GMMConv(inputs, outputs, dimensions, kernels, aggr="add", root_weight=False)
        conv.root = None  # GMMConv reads it even without a root weight.
        conv.g.data = torch.tensor(weight.transpose(1, 0, 2).reshape(inputs, -1))
        conv.mu.data = torch.tensor(ours["means"])
        conv.sigma.data = torch.tensor(np.exp(ours["log_widths"]))
    conv.bias.data = torch.tensor(ours["bias"])
    return conv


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
    graph, signal, target = case.inputs()
    # The same hint to glibc that our buffers give, so that the allocators are set alike.
    np.empty(min(8 * case.batch * case.num_nodes * max(case.widths), 31 << 20), np.uint8)
    x, y = torch.from_numpy(signal), torch.from_numpy(target)
    if form in ("CSR", "edges") and x.ndim == 3:
        graph, x = pg.Graph.batch([graph] * case.batch), x.flatten(0, 1)
    arguments = graph_arguments(case.layer, graph, form)
    modules = [convert(case.layer, w, form == "dense") for w in weights[: len(case.layers())]]
    relus = [relu for *_, relu in case.layers()]
    if case.has_head:
        modules.append(linear(torch.nn.Linear(1, 1), weights[-1]["weight"], weights[-1]["bias"]))
    optimizer = torch.optim.Adam(torch.nn.ModuleList(modules).parameters(), 1e-5, fused=True)

    def forward(h: Any) -> Any:
        for conv, relu in zip(modules, relus):  # noqa: B905
            h = conv(h, *arguments).relu() if relu else conv(h, *arguments)
        return modules[-1](h.reshape(case.batch, -1)) if case.has_head else h

    network = torch.compile(forward) if compiled else forward
    torch.set_grad_enabled(case.step != "inference")

    def infer() -> Any:
        return network(x)

    def train() -> Any:
        out = network(x)
        if case.step == "layers":
            out.backward(y.reshape(out.shape))
        else:
            torch.nn.functional.cross_entropy(out, y).backward()
            optimizer.step()
        optimizer.zero_grad()
        return out

    return infer if case.step == "inference" else train, weights
