"""What each kind of layer has learned, drawn in the way that is true to it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.patches import Ellipse
from matplotlib.ticker import MaxNLocator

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
from .canvas import axes_or_new, figure_or_new, image_panels, signed_scale, style
from .probes import Shape, centre, crop_to_support, grid_shape, impulse_responses

_SPECTRAL = ChebLayer | PolynomialLayer | SpectralLayer
_MOST_CURVES = 7
_MOST_EIGENVALUES = 1100  # Above this many nodes a polynomial is drawn on an even grid.


def filters(
    layer: Any, x: Any = None, *, shape: Shape | None = None, fig: FigureBase | None = None
) -> FigureBase:
    """Draw a layer on a pixel grid.

    GCN shows its stencil, W and b. The spectral layers and MoNet show their impulse responses,
    beside the frequency response or the Gaussians, and GraphSAGE with a mean shows them alone.
    The others depend on the input, so they show attention or activations for the signal `x`.

    Args:
        layer: a graph layer that was built with a graph.
        x: one `[H·W, C]` signal, for a layer that depends on its input.
        shape: (H, W), if the layer's graph has no positions.
        fig: where to draw, by default a new figure.

    >>> filters(pg.GCNLayer(pg.grid_graph(8, 8), 1, 4)).subfigs[0].get_suptitle()
    'Â is fixed: a mean over neighbours'
    """
    shape = grid_shape(layer, shape)
    if x is None and depends_on_input(layer):
        raise ValueError(f"what this {type(layer).__name__} does depends on the input: pass x")
    fig = figure_or_new(fig, 10, 3.2)
    if isinstance(layer, GATLayer):
        attention(layer, x, shape=shape, fig=fig)
    elif depends_on_input(layer):
        feature_maps(layer, x, shape=shape, fig=fig)
    elif isinstance(layer, GCNLayer):
        _gcn(layer, shape, fig)
    elif isinstance(layer, SAGELayer):
        _impulses(layer, shape, fig, MOST_PANELS, 8)
    else:
        left, right = _side_by_side(fig, 2, 3)
        if isinstance(layer, MoNetLayer):
            _gaussians(layer, left.subplots())
            left.suptitle("The Gaussians (1σ)", fontsize=11)
            _impulses(layer, shape, right, MOST_PANELS, 8)
        else:
            frequency_response(layer, ax=left.subplots())
            left.suptitle("Frequency response", fontsize=11)
            _impulses(layer, shape, right, _MOST_CURVES, 4)
    return fig


def depends_on_input(layer: Any) -> bool:
    if isinstance(layer, SAGELayer):
        return layer.aggregate == "max"
    return not isinstance(layer, GCNLayer | MoNetLayer | _SPECTRAL)


def frequency_response(layer: Any, *, ax: Axes | None = None) -> Axes:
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
    ax, is_free = axes_or_new(ax), isinstance(layer, SpectralLayer)
    for index, gain in enumerate(_gains(layer, eigenvalues)[0, :_MOST_CURVES]):
        look: dict[str, Any] = (
            {"marker": ".", "markersize": 3, "linestyle": "none"} if is_free else {}
        )
        ax.plot(eigenvalues, gain, label=str(index), **(style(index) | look))
    ax.set(xlabel="eigenvalue λ of L", ylabel="gain")
    ax.grid(alpha=0.25)
    ax.legend(title="filter", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8)
    return ax


def _gains(layer: Any, eigenvalues: np.ndarray) -> np.ndarray:
    """The `[C, F, len(eigenvalues)]` gain on the eigenvectors with these eigenvalues."""
    weight = layer.weight.numpy()
    if isinstance(layer, PolynomialLayer):
        return np.polynomial.polynomial.polyval(eigenvalues, weight)
    if isinstance(layer, ChebLayer):
        rescaled = 2 * eigenvalues / layer.lambda_max - 1
        return np.asarray(np.polynomial.chebyshev.chebval(rescaled, weight))
    _, kept, owners = basis(layer, layer.graph)
    nearest = np.abs(eigenvalues[:, None] - kept).argmin(axis=1)
    is_kept = eigenvalues <= kept.max() + SAME_EIGENVALUE
    return weight[owners[nearest]].transpose(1, 2, 0) * is_kept


def _side_by_side(fig: FigureBase, *widths: int) -> Any:
    return fig.subfigures(1, len(widths), width_ratios=widths)


def _impulses(layer: Any, shape: Shape, fig: FigureBase, count: int, columns: int) -> None:
    responses = crop_to_support(impulse_responses(layer, shape)[:count])
    titles = [f"filter {index}" for index in range(len(responses))]
    image_panels(fig, responses, titles, "response", signed_scale(responses), columns)
    size = "{}×{}".format(*responses.shape[1:])
    channel = {1: "", 3: " of red (channel 0)"}.get(layer.num_signals, " of channel 0")
    title = f"Responses to a single bright pixel{channel},\nbefore the activation ({size} pixels)"
    fig.suptitle(title, fontsize=11)


def _gaussians(layer: MoNetLayer, ax: Axes) -> None:
    seen, widths = offsets(layer, layer.graph)[0], np.exp(layer.log_widths.numpy())
    ax.plot(seen[:, 1], seen[:, 0], "k+", markersize=7, label="offsets that occur")
    for index, (mean, width) in enumerate(zip(layer.means.numpy(), widths, strict=True)):
        look = style(index) | {"fill": False, "linewidth": 1.5}
        ax.add_patch(Ellipse((mean[1], mean[0]), 2 * width[1], 2 * width[0], **look))
    ax.set(aspect="equal", xlabel="column offset (+ marks a pixel)", ylabel="row offset")
    if layer.coordinates == "degrees":
        ax.set(xlabel="1/√degree of the neighbour", ylabel="1/√degree of the node")
    ax.autoscale_view()
    ax.invert_yaxis()


def _gcn(layer: GCNLayer, shape: Shape, fig: FigureBase) -> None:
    left, right = _side_by_side(fig, 1, 2)
    is_given = isinstance(layer.graph, SparseConstant)
    a_hat = layer.graph.operator.to_matrix() if is_given else layer.graph.renormalized()
    row = a_hat[[centre(shape)]].toarray()
    stencil, ax = crop_to_support(row.reshape(1, *shape))[0], left.subplots()
    ax.imshow(stencil, cmap="Greys", vmin=0, vmax=2 * np.abs(stencil).max())
    if len(stencil) <= 7:
        for y, x in np.argwhere(stencil):
            ax.text(x, y, f"{stencil[y, x]:.2f}", ha="center", va="center", color="w", fontsize=9)
    ax.set(xticks=[], yticks=[], xlabel="columns", ylabel="rows")
    left.suptitle("Â is fixed: a mean over neighbours", fontsize=11)

    weight, ax = layer.weight.numpy(), right.subplots()
    colours = ("red", "green", "blue") if len(weight) == 3 else ()
    names = [f"W, {name}" for name in colours or (f"channel {c}" for c in range(len(weight)))]
    if layer.bias is not None:
        weight, names = np.vstack([weight, layer.bias.numpy()]), [*names, "bias"]
    shown = ax.imshow(weight, aspect="auto" if len(weight) > 4 else 1, **signed_scale(weight))
    rows = [*range(0, len(names) - 1, -(-len(names) // 10)), len(names) - 1]
    ax.set_yticks(rows, [names[row] for row in rows])
    ax.set_xlabel("filter")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if len(weight) <= 4 and layer.num_filters <= 8:
        for (y, x), value in np.ndenumerate(weight):
            colour = "w" if abs(value) > 0.6 * np.abs(weight).max() else "k"
            ax.text(x, y, f"{value:.2f}", ha="center", va="center", color=colour, fontsize=9)
    right.colorbar(shown, ax=ax, label="value", shrink=0.8, aspect=12, pad=0.02)
    title = "W scales that mean"
    if layer.bias is not None:
        title += ", and the bias sets a threshold"
    right.suptitle(title, fontsize=11)
