"""The learned filters of a layer, in the form that suits each type of layer."""

from typing import Any

import numpy as np
import paddle
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.patches import Ellipse
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ..graph.spectrum import SAME_EIGENVALUE
from ..layers.adjacency import SparseConstant
from ..layers.cheb import ChebLayer
from ..layers.gat import GATLayer
from ..layers.gcn import GCNLayer
from ..layers.monet import MoNetLayer, offsets
from ..layers.polynomial import PolynomialLayer
from ..layers.sage import SAGELayer
from ..layers.spectral import SpectralLayer, basis
from .activations import MOST_PANELS, attention, feature_maps
from .canvas import (
    axes_or_new,
    figure_or_new,
    image_panels,
    signed_scale,
    sparse_ticks,
    style,
    write_values,
)
from .probes import Shape, centre, crop_to_support, grid_shape, impulse_responses

_SPECTRAL = ChebLayer | PolynomialLayer | SpectralLayer
_MOST_CURVES = 7
_MOST_EIGENVALUES = 1100  # On a larger graph, a polynomial is drawn at evenly spaced values.


def filters(
    layer: paddle.nn.Layer,
    x: ArrayLike | None = None,
    *,
    shape: Shape | None = None,
    fig: FigureBase | None = None,
) -> FigureBase:
    """Draw the filters of a layer on a pixel grid.

    GCN shows its stencil, W and b. The spectral layers show their frequency and impulse responses,
    MoNet its Gaussian kernels and impulse responses, and GraphSAGE with mean aggregation only its
    impulse responses. The filters of the other layers depend on the input, so they show attention
    weights or feature maps for `x`.

    Args:
        layer: a graph layer that was built with a graph.
        x: the `[H·W, C]` node features of one image, if the filters depend on the input.
        shape: (H, W), if the layer's graph has no positions.
        fig: where to draw, by default a new figure.

    >>> filters(pg.GCNLayer(pg.grid_graph(8, 8), 1, 4)).subfigs[0].get_suptitle()
    'Fixed aggregation weights Â'
    """
    shape = grid_shape(layer, shape)
    if depends_on_input(layer):
        if x is None:
            raise ValueError(
                f"the filters of this {type(layer).__name__} depend on the input: pass x"
            )
        fig = figure_or_new(fig, 10, 3.2)
        if isinstance(layer, GATLayer):
            return attention(layer, x, shape=shape, fig=fig)
        return feature_maps(layer, x, shape=shape, fig=fig)

    fig = figure_or_new(fig, 10, 3.2)
    if isinstance(layer, GCNLayer):
        left, right = _side_by_side(fig, 1, 2)
        _gcn_stencil(layer, shape, left)
        _gcn_weights(layer, right)
    elif isinstance(layer, SAGELayer):
        _impulses(layer, shape, fig, count=MOST_PANELS, columns=8)
    elif isinstance(layer, MoNetLayer):
        left, right = _side_by_side(fig, 2, 3)
        _gaussians(layer, left.subplots())
        left.suptitle("Gaussian kernels (1σ contours)", fontsize=11)
        _impulses(layer, shape, right, count=MOST_PANELS, columns=8)
    else:
        left, right = _side_by_side(fig, 2, 3)
        frequency_response(layer, ax=left.subplots())
        left.suptitle("Frequency response", fontsize=11)
        _impulses(layer, shape, right, count=_MOST_CURVES, columns=4)
    return fig


def depends_on_input(layer: paddle.nn.Layer) -> bool:
    if isinstance(layer, SAGELayer):
        return layer.aggregate == "max"
    return not isinstance(layer, GCNLayer | MoNetLayer | _SPECTRAL)


def frequency_response(layer: paddle.nn.Layer, *, ax: Axes | None = None) -> Axes:
    """The gain at each eigenvalue of L, from channel 0 to each of the first seven filters.

    Args:
        layer: a `ChebLayer`, `PolynomialLayer` or `SpectralLayer` that has a graph.
        ax: where to draw, by default on a new figure.

    >>> len(frequency_response(pg.ChebLayer(pg.grid_graph(4, 4), 1, 3)).get_legend().texts)
    3
    """
    if not isinstance(layer, _SPECTRAL) or layer.graph is None:
        raise ValueError("frequency_response needs a spectral layer that was built with a graph")
    if isinstance(layer, SpectralLayer):
        eigenvalues = np.sort(basis(layer, layer.graph)[1])
    elif layer.graph.num_nodes <= _MOST_EIGENVALUES:
        eigenvalues = layer.graph.fourier_basis()[0]
    else:
        eigenvalues = np.linspace(0, 2, 200)
    look: dict[str, Any] = {}
    if isinstance(layer, SpectralLayer):  # Each eigenvalue has its own gain, so there is no curve.
        look = {"marker": ".", "markersize": 3, "linestyle": "none"}
    ax = axes_or_new(ax)
    for index, gain in enumerate(_gains(layer, eigenvalues)[0, :_MOST_CURVES]):
        ax.plot(eigenvalues, gain, label=str(index), **(style(index) | look))
    ax.set(xlabel="eigenvalue λ of L", ylabel="gain")
    ax.grid(alpha=0.25)
    ax.legend(title="filter", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8)
    return ax


def _gains(layer: paddle.nn.Layer, eigenvalues: np.ndarray) -> np.ndarray:
    """The `[C, F, len(eigenvalues)]` gain on the eigenvectors with these eigenvalues."""
    weight = layer.weight.numpy()
    if isinstance(layer, PolynomialLayer):
        return np.polynomial.polynomial.polyval(eigenvalues, weight)
    if isinstance(layer, ChebLayer):
        rescaled = 2 * eigenvalues / layer.lambda_max - 1
        return np.asarray(np.polynomial.chebyshev.chebval(rescaled, weight))
    _, kept, eigenspaces = basis(layer, layer.graph)
    nearest = np.abs(eigenvalues[:, None] - kept).argmin(axis=1)
    is_kept = eigenvalues <= kept.max() + SAME_EIGENVALUE
    return weight[eigenspaces[nearest]].transpose(1, 2, 0) * is_kept


def _side_by_side(fig: FigureBase, *widths: int) -> Any:
    return fig.subfigures(1, len(widths), width_ratios=widths)


def _impulses(
    layer: paddle.nn.Layer, shape: Shape, fig: FigureBase, count: int, columns: int
) -> None:
    responses = crop_to_support(impulse_responses(layer, shape)[:count])
    titles = [f"filter {index}" for index in range(len(responses))]
    image_panels(fig, responses, titles, "response", signed_scale(responses), columns)
    size = "{}×{}".format(*responses.shape[1:])
    channel = {1: "", 3: " of red (channel 0)"}.get(layer.num_signals, " of channel 0")
    title = f"Impulse responses to one pixel{channel},\nbefore the activation ({size} pixels)"
    fig.suptitle(title, fontsize=11)


def _gaussians(layer: MoNetLayer, ax: Axes) -> None:
    seen = offsets(layer, layer.graph)[0]
    widths = np.exp(layer.log_widths.numpy())
    ax.plot(seen[:, 1], seen[:, 0], "k+", markersize=7, label="neighbour offsets")
    for index, (mean, width) in enumerate(zip(layer.means.numpy(), widths, strict=True)):
        look = style(index) | {"fill": False, "linewidth": 1.5}
        ax.add_patch(Ellipse((mean[1], mean[0]), 2 * width[1], 2 * width[0], **look))
    ax.set(aspect="equal", xlabel="column offset (+ is a neighbour)", ylabel="row offset")
    if layer.coordinates == "degrees":
        ax.set(xlabel="1/√degree of the neighbour", ylabel="1/√degree of the node")
    ax.autoscale_view()
    ax.invert_yaxis()


def _gcn_stencil(layer: GCNLayer, shape: Shape, fig: FigureBase) -> None:
    """The centre pixel's row of Â, laid out on the grid."""
    if isinstance(layer.graph, SparseConstant):
        a_hat = layer.graph.operator.to_matrix()
    else:
        a_hat = layer.graph.renormalized()
    row = a_hat[[centre(shape)]].toarray()
    stencil = crop_to_support(row.reshape(1, *shape))[0]
    ax = fig.subplots()
    ax.imshow(stencil, cmap="Greys", vmin=0, vmax=2 * np.abs(stencil).max())
    if len(stencil) <= 7:
        for y, x in np.argwhere(stencil):
            ax.text(x, y, f"{stencil[y, x]:.2f}", ha="center", va="center", color="w", fontsize=9)
    ax.set(xticks=[], yticks=[], xlabel="columns", ylabel="rows")
    fig.suptitle("Fixed aggregation weights Â", fontsize=11)


def _gcn_weights(layer: GCNLayer, fig: FigureBase) -> None:
    """A heatmap of W, with the bias as its last row."""
    weight = layer.weight.numpy()
    if len(weight) == 3:
        names = ["W, red", "W, green", "W, blue"]
    else:
        names = [f"W, channel {channel}" for channel in range(len(weight))]
    title = "Learned weights W"
    if layer.bias is not None:
        weight = np.vstack([weight, layer.bias.numpy()])
        names.append("bias")
        title += " and bias"
    has_few_rows = len(weight) <= 4
    scale = signed_scale(weight)
    ax = fig.subplots()
    shown = ax.imshow(weight, aspect=1 if has_few_rows else "auto", **scale)
    ticks = sparse_ticks(len(names), about=10)
    ax.set_yticks(ticks, [names[tick] for tick in ticks])
    ax.set_xlabel("filter")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if has_few_rows and layer.num_filters <= 8:
        write_values(ax, weight, scale["vmax"], fontsize=9)
    fig.colorbar(shown, ax=ax, label="value", shrink=0.8, aspect=12, pad=0.02)
    fig.suptitle(title, fontsize=11)
