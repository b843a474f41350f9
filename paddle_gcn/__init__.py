"""Graph convolution for PaddlePaddle 3. Only `__all__` and `plotting` are public."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from . import plotting as plotting
    from .data.graphs.collating import collate as collate
    from .data.graphs.data import GraphData as GraphData
    from .data.graphs.tu import load_graphs as load_graphs
    from .data.images.data import ImageData as ImageData
    from .data.images.data import as_signal as as_signal
    from .data.images.loading import load_images as load_images
    from .data.images.preparation import prepare_picture as prepare_picture
    from .data.images.superpixels import superpixel_graph as superpixel_graph
    from .data.nodes.data import NodeData as NodeData
    from .data.nodes.loading import load_nodes as load_nodes
    from .graph.coarsening import coarsen as coarsen
    from .graph.graph import Graph as Graph
    from .graph.graph import renormalize as renormalize
    from .graph.grid import grid_adjacency as grid_adjacency
    from .graph.grid import grid_graph as grid_graph
    from .graph.neighbours import knn_graph as knn_graph
    from .layers.base import GraphLayer as GraphLayer
    from .layers.cheb import ChebLayer as ChebLayer
    from .layers.dense import DenseLayer as DenseLayer
    from .layers.gat import GATLayer as GATLayer
    from .layers.gated import GatedGCNLayer as GatedGCNLayer
    from .layers.gcn import GCNLayer as GCNLayer
    from .layers.gin import GINLayer as GINLayer
    from .layers.gine import GINELayer as GINELayer
    from .layers.messages import aggregate as aggregate
    from .layers.messages import edge_softmax as edge_softmax
    from .layers.messages import gather as gather
    from .layers.messages import propagate as propagate
    from .layers.monet import MoNetLayer as MoNetLayer
    from .layers.polynomial import PolynomialLayer as PolynomialLayer
    from .layers.pooling import ClusterPool as ClusterPool
    from .layers.pooling import GridPool as GridPool
    from .layers.pooling import readout as readout
    from .layers.sage import SAGELayer as SAGELayer
    from .layers.smoothness import laplacian_regularizer as laplacian_regularizer
    from .layers.spectral import SpectralLayer as SpectralLayer
    from .layers.topk import TopKPool as TopKPool
    from .models.image import GCN as GCN
    from .models.image import ImageClassifier as ImageClassifier
    from .ops.dispatch import portable as portable
    from .ops.kernels.threads import set_num_threads as set_num_threads
    from .runs.exporting import export as export
    from .runs.using import evaluate as evaluate
    from .runs.using import load_model as load_model
    from .runs.using import predict as predict
    from .training.graphs import train_graphs as train_graphs
    from .training.images import train_images as train_images
    from .training.nodes import train_nodes as train_nodes

# Names load on first use, so that the command's help and graph code need not wait for Paddle.
_MODULES = {
    "GraphData": "data.graphs.data",
    "NodeData": "data.nodes.data",
    "ImageData": "data.images.data",
    "as_signal": "data.images.data",
    "prepare_picture": "data.images.preparation",
    "superpixel_graph": "data.images.superpixels",
    "load_images": "data.images.loading",
    "load_nodes": "data.nodes.loading",
    "load_graphs": "data.graphs.tu",
    "coarsen": "graph.coarsening",
    "Graph": "graph.graph",
    "renormalize": "graph.graph",
    "grid_adjacency": "graph.grid",
    "grid_graph": "graph.grid",
    "GraphLayer": "layers.base",
    "GINELayer": "layers.gine",
    "GatedGCNLayer": "layers.gated",
    "propagate": "layers.messages",
    "gather": "layers.messages",
    "aggregate": "layers.messages",
    "edge_softmax": "layers.messages",
    "knn_graph": "graph.neighbours",
    "collate": "data.graphs.collating",
    "ChebLayer": "layers.cheb",
    "DenseLayer": "layers.dense",
    "GATLayer": "layers.gat",
    "GCNLayer": "layers.gcn",
    "GINLayer": "layers.gin",
    "MoNetLayer": "layers.monet",
    "PolynomialLayer": "layers.polynomial",
    "ClusterPool": "layers.pooling",
    "GridPool": "layers.pooling",
    "readout": "layers.pooling",
    "SAGELayer": "layers.sage",
    "laplacian_regularizer": "layers.smoothness",
    "SpectralLayer": "layers.spectral",
    "TopKPool": "layers.topk",
    "GCN": "models.image",
    "ImageClassifier": "models.image",
    "portable": "ops.dispatch",
    "set_num_threads": "ops.kernels.threads",
    "evaluate": "runs.using",
    "export": "runs.exporting",
    "train_graphs": "training.graphs",
    "train_images": "training.images",
    "load_model": "runs.using",
    "train_nodes": "training.nodes",
    "predict": "runs.using",
}
__all__ = sorted(_MODULES)


def _load(name: str) -> Any:
    if name == "plotting":  # Not in `__all__`, or a star import would load matplotlib.
        return importlib.import_module(".plotting", __name__)
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)
    return value


if not TYPE_CHECKING:  # Or a type checker would accept any name.
    __getattr__ = _load


def __dir__() -> list[str]:
    return __all__
