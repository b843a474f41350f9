"""PyTorch's and PyTorch Geometric's layers, with the weights of ours."""

from typing import Any

import numpy as np
import torch
import torch_geometric.nn as pyg


def linear(module: Any, weight: np.ndarray, bias: np.ndarray | None = None) -> Any:
    module.weight.data = torch.tensor(weight.T.copy())
    if bias is not None:
        module.bias.data = torch.tensor(bias)
    return module


class _Gated(pyg.MessagePassing):
    """`ResGatedGraphConv` multiplies on the edges if they have features, which is slower."""

    def __init__(self, ours: dict[str, np.ndarray]) -> None:
        super().__init__()
        arrays = ours["weight"], ours["edge_input.weight"], ours["bias"]
        self.weight, self.edge, self.bias = (torch.nn.Parameter(torch.tensor(a)) for a in arrays)

    def forward(self, x: Any, edges: Any, features: Any) -> Any:
        u, v, a, b = (x @ weight for weight in self.weight)
        return u + self.propagate(edges, v=v, a=a, b=b, e=features @ self.edge) + self.bias

    def message(self, v_j: Any, a_i: Any, b_j: Any, e: Any) -> Any:
        return (a_i + b_j + e).sigmoid() * v_j


def convert(layer: str, ours: dict[str, np.ndarray], dense: bool = False) -> Any:
    """PyG's layer with the parameters of ours. GCN takes the entries of Â as its weights."""
    weight, (inputs, outputs) = ours["weight"], ours["weight"].shape[-2:]
    if layer in ("gin", "gine"):
        second = linear(torch.nn.Linear(1, 1), ours["output.weight"], ours["output.bias"])
        first = linear(torch.nn.Linear(1, 1), weight, ours["bias"])
        kind = pyg.GINEConv if layer == "gine" else pyg.DenseGINConv if dense else pyg.GINConv
        conv = kind(torch.nn.Identity())
        if layer == "gine":
            conv.lin = linear(torch.nn.Linear(1, 1, bias=False), ours["edge_input.weight"])
        conv.nn = torch.nn.Sequential(first, torch.nn.ReLU(), second)
        return conv
    if layer == "gated":
        return _Gated(ours)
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


class _MaxRelative(torch.nn.Module):
    def __init__(self, dense: Any, k: int = 9) -> None:
        super().__init__()
        self.dense, self.k = dense, k

    def forward(self, x: Any) -> Any:
        with torch.no_grad():
            nearest = torch.cdist(x, x).topk(self.k + 1, largest=False).indices[:, :, 1:]
            rows = nearest + x.shape[1] * torch.arange(len(x))[:, None, None]
        others = x.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)
        return self.dense(torch.cat([x, others.max(dim=2).values - x], dim=2))


def convert_users(layer: str, ours: dict[str, np.ndarray]) -> Any:
    """The peer of a layer of `own_layers.py`, with its parameters."""
    if layer == "relative":
        return _MaxRelative(linear(torch.nn.Linear(1, 1), ours["dense.weight"], ours["dense.bias"]))
    if layer == "typed":
        weight, bias = (torch.tensor(ours[name]) for name in ("weight", "bias"))
        conv = pyg.RGCNConv(*weight.shape[1:], len(weight) - 1)
        conv.root.data, conv.weight.data, conv.bias.data = weight[0], weight[1:], bias
        return conv
    inputs, outputs = ours["own.weight"].shape
    conv = pyg.TransformerConv(inputs, outputs // 4, heads=4)
    for theirs, name in {"query": "query", "key": "key", "value": "value", "skip": "own"}.items():
        linear(getattr(conv, f"lin_{theirs}"), ours[f"{name}.weight"], ours[f"{name}.bias"])
    return conv


class _Residual(torch.nn.Sequential):
    def forward(self, x: Any) -> Any:
        return x + super().forward(x)


def stage(ours: dict[str, np.ndarray]) -> Any:
    """A CNN's module for a stage of a preset: pooling, a layer, or a `Block` of one."""
    if not ours:
        return torch.nn.MaxPool2d(2)
    conv = _convolution({name.removeprefix("layer."): each for name, each in ours.items()})
    if "scale" not in ours:
        return torch.nn.Sequential(conv, torch.nn.ReLU(True))
    kind = _Residual if conv.in_channels == conv.out_channels else torch.nn.Sequential
    return kind(conv, torch.nn.BatchNorm2d(conv.out_channels), torch.nn.ReLU(True))


def _convolution(ours: dict[str, np.ndarray]) -> Any:
    """The 3×3 convolution that a `MoNetLayer` is on the 4-neighbour grid."""
    offsets = np.indices((3, 3)).transpose(1, 2, 0)[:, :, None] - 1
    away = (offsets - ours["means"]) / np.exp(ours["log_widths"])
    taps = np.exp(-0.5 * (away**2).sum(axis=3)) * (np.abs(offsets).sum(axis=3) < 2)
    conv = torch.nn.Conv2d(*ours["weight"].shape[1:], 3, padding=1, bias="bias" in ours)
    conv.weight.data = torch.tensor(np.einsum("yxk,kcf->fcyx", taps, ours["weight"])).float()
    if "bias" in ours:
        conv.bias.data = torch.tensor(ours["bias"])
    return conv
