"""A graph itself: signals on it, its Fourier basis and its coarsenings."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import FigureBase
from numpy.typing import ArrayLike

from ..checks import as_array, require_count
from ..graph.coarsening import coarsen
from ..graph.graph import Graph
from .canvas import COLOURS, axes_or_new, figure_or_new, natural_scale, panels, signed_scale


def graph(graph: Graph, signal: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Nodes and edges, with the nodes coloured by an `[N]` signal.

    Nodes are drawn at their (row, column) positions. A graph without them gets a spectral layout.

    Args:
        graph: a `Graph`.
        signal: optionally, one value for each node.
        ax: where to draw, by default on a new figure.

    >>> len(graph(pg.grid_graph(2, 3), np.arange(6)).collections[0].get_segments())
    7
    """
    if signal is not None and as_array(signal).size != graph.num_nodes:
        shape = list(as_array(signal).shape)
        raise ValueError(f"expected a signal of shape [{graph.num_nodes}], got {shape}")
    ax = axes_or_new(ax, 5, 4.2)
    if signal is None:
        _draw(ax, graph, _layout(graph), color=COLOURS[0])
    else:
        values = as_array(signal).ravel()
        nodes = _draw(ax, graph, _layout(graph), c=values, **natural_scale(values))
        ax.figure.colorbar(nodes, ax=ax, label="signal", shrink=0.8)
    if _has_2d_positions(graph):
        ax.set(xlabel="column", ylabel="row")
        ax.locator_params(integer=True)
    else:
        ax.set(xlabel="eigenvector 2", ylabel="eigenvector 1")
    return ax


def eigenvectors(
    graph: Graph, indices: Iterable[int] = range(8), *, fig: FigureBase | None = None
) -> FigureBase:
    """The chosen eigenvectors of the normalised Laplacian, in ascending order of eigenvalue.

    Args:
        graph: an undirected `Graph`.
        indices: which eigenvectors, from 0.
        fig: where to draw, by default a new figure.

    >>> eigenvectors(pg.grid_graph(6, 6), [0, 35]).axes[1].get_title()
    'u35, λ = 2.000'
    """
    indices = [require_count("each of indices", index, minimum=0) for index in indices]
    values, vectors = graph.fourier_basis(max(indices) + 1)
    fig = figure_or_new(fig, 10, 0.3 + 2.2 * math.ceil(len(indices) / 4))
    points = _layout(graph)
    axes = panels(fig, len(indices), 4)
    scale = signed_scale(vectors[:, indices])
    for ax, index in zip(axes, indices, strict=True):
        nodes = _draw(ax, graph, points, c=vectors[:, index], **scale)
        ax.set_title(f"u{index}, λ = {values[index]:.3f}", fontsize=9)
    fig.colorbar(nodes, ax=axes, label="eigenvector entry", shrink=0.8, aspect=15, pad=0.02)
    return fig


def coarsening(graph: Graph, levels: int = 3, *, fig: FigureBase | None = None) -> FigureBase:
    """The graph, and the result of each of `levels` rounds of `coarsen`.

    Args:
        graph: an undirected `Graph`.
        levels: how often to coarsen it.
        fig: where to draw, by default a new figure.

    >>> [ax.get_title() for ax in coarsening(pg.grid_graph(4, 4), 1).axes]
    ['level 0: 16 nodes', 'level 1: 8 nodes']
    """
    fig = figure_or_new(fig, 10, 2.8 * (1 + require_count("levels", levels) // 4))
    graph = Graph(graph.adjacency, positions=_layout(graph))
    axes = panels(fig, levels + 1, 4)
    for level, ax in enumerate(axes):
        _draw(ax, graph, _layout(graph), color=COLOURS[0])
        ax.set(xlim=axes[0].get_xlim(), ylim=axes[0].get_ylim())
        ax.set_title(f"level {level}: {graph.num_nodes} nodes", fontsize=9)
        graph, _ = coarsen(graph)
    return fig


def _has_2d_positions(graph: Graph) -> bool:
    return graph.positions is not None and graph.positions.shape[1] == 2


def _layout(graph: Graph) -> np.ndarray:
    if _has_2d_positions(graph):
        return np.asarray(graph.positions)
    vectors = graph.symmetrized().fourier_basis(min(3, graph.num_nodes))[1]
    return np.pad(vectors, [(0, 0), (0, 3 - vectors.shape[1])])[:, 1:]


def _draw(ax: Axes, graph: Graph, points: np.ndarray, **colours: Any) -> PathCollection:
    entries = graph.symmetrized().adjacency.tocoo()
    xy = points[:, ::-1]
    ends = np.stack([entries.row, entries.col], axis=1)[entries.row < entries.col]
    ax.add_collection(LineCollection(list(xy[ends]), colors="0.7", linewidths=0.6, zorder=1))
    inches = min(ax.bbox.width, ax.bbox.height) / ax.figure.dpi
    size = min(70, (52 * inches) ** 2 / graph.num_nodes)
    nodes = ax.scatter(xy[:, 0], xy[:, 1], s=size, linewidths=0, zorder=2, **colours)
    ax.set_aspect("equal")
    ax.yaxis.set_inverted(True)
    return nodes
