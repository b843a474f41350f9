"""Run a layer on test inputs on its pixel grid, so that figures show what it really computes."""

import numpy as np
import paddle
from numpy.typing import ArrayLike

from ..checks import as_array

Shape = tuple[int, int]


def grid_shape(layer: paddle.nn.Layer, shape: Shape | None) -> Shape:
    """The (height, width) of the layer's grid: as given, or else from its graph's positions."""
    if not hasattr(layer, "num_filters") or not hasattr(layer, "graph"):
        raise TypeError(f"expected one graph layer, such as network[0], got {type(layer).__name__}")
    if not hasattr(layer.graph, "num_nodes"):
        raise ValueError("only a layer that was built with a graph can be plotted")
    positions = getattr(layer.graph, "positions", None)
    if shape is None and positions is not None and positions.shape[1] == 2:
        height, width = positions.max(axis=0).astype(int) + 1
        shape = (int(height), int(width))
    if shape is None or shape[0] * shape[1] != layer.graph.num_nodes:
        raise ValueError(
            f"pass shape=(height, width) of the layer's {layer.graph.num_nodes} nodes, got {shape}"
        )
    return shape


def one_signal(layer: paddle.nn.Layer, x: ArrayLike) -> paddle.Tensor:
    """`x` as the layer's `[N, C]` input for a single image."""
    x = as_array(x)
    if x.size != layer.graph.num_nodes * layer.num_signals:
        expected = [layer.graph.num_nodes, layer.num_signals]
        raise ValueError(f"expected x to be one sample of shape {expected}, got {list(x.shape)}")
    return paddle.to_tensor(x.reshape(-1, layer.num_signals), dtype=_dtype(layer))


def _dtype(layer: paddle.nn.Layer) -> paddle.dtype | str:
    return next((weight.dtype for weight in layer.parameters()), paddle.get_default_dtype())


def centre(shape: Shape) -> int:
    """The index of the node at the centre of the grid."""
    return shape[0] // 2 * shape[1] + shape[1] // 2


@paddle.no_grad()
def impulse_responses(layer: paddle.nn.Layer, shape: Shape) -> np.ndarray:
    """`[F, H, W]`: layer(δ) − layer(0), before the activation.

    δ is a unit impulse in channel 0 of the centre pixel. The subtraction removes the bias.
    """
    x = np.zeros((2, layer.graph.num_nodes, layer.num_signals))
    x[0, centre(shape), 0] = 1
    y = layer.convolve(paddle.to_tensor(x, dtype=_dtype(layer)), layer.graph).numpy()
    return (y[0] - y[1]).T.reshape(-1, *shape)


def crop_to_support(images: np.ndarray) -> np.ndarray:
    """Crop `[F, H, W]` to a square about the centre: the nonzero values, and a margin of 1."""
    row = images.shape[1] // 2
    column = images.shape[2] // 2
    magnitude = np.abs(images).max(axis=0)
    rows, columns = np.nonzero(magnitude > 1e-5 * magnitude.max())  # The rest is rounding error.
    radius = 1 + max(np.abs(rows - row).max(initial=0), np.abs(columns - column).max(initial=0))
    top = max(row - radius, 0)
    left = max(column - radius, 0)
    return images[:, top : row + radius + 1, left : column + radius + 1]
