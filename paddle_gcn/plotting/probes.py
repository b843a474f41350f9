"""Measure a real layer on a pixel grid, so that the figures show what it does."""

from typing import Any

import numpy as np
import paddle

from ..checks import as_array

Shape = tuple[int, int]


def grid_shape(layer: Any, shape: Shape | None) -> Shape:
    """The (height, width) of the layer's grid: as given, or else from its graph's positions."""
    if not hasattr(layer, "num_filters") or not hasattr(layer, "graph"):
        raise TypeError(f"expected one graph layer, such as network[0], got {type(layer).__name__}")
    if not hasattr(layer.graph, "num_nodes"):
        raise ValueError("to plot a layer, build it with a graph")
    positions = getattr(layer.graph, "positions", None)
    if shape is None and positions is not None and positions.shape[1] == 2:
        height, width = positions.max(axis=0).astype(int) + 1
        shape = int(height), int(width)
    if shape is None or shape[0] * shape[1] != layer.graph.num_nodes:
        raise ValueError(
            f"pass shape=(height, width) of the layer's {layer.graph.num_nodes} nodes, got {shape}"
        )
    return shape


def one_signal(layer: Any, x: Any) -> paddle.Tensor:
    x = as_array(x)
    if x.size != layer.graph.num_nodes * layer.num_signals:
        expected = [layer.graph.num_nodes, layer.num_signals]
        raise ValueError(f"expected one signal of {expected}, got {list(x.shape)}")
    return paddle.to_tensor(x.reshape(-1, layer.num_signals), dtype=_dtype(layer))


def _dtype(layer: Any) -> Any:
    return next((weight.dtype for weight in layer.parameters()), paddle.get_default_dtype())


def centre(shape: Shape) -> int:
    return shape[0] // 2 * shape[1] + shape[1] // 2


@paddle.no_grad()
def impulse_responses(layer: Any, shape: Shape) -> np.ndarray:
    """`[F, H, W]`: layer(δ) − layer(0) before the activation, for δ in channel 0 of the centre."""
    x = np.zeros((2, layer.graph.num_nodes, layer.num_signals))
    x[0, centre(shape), 0] = 1
    y = layer.convolve(paddle.to_tensor(x, dtype=_dtype(layer)), layer.graph).numpy()
    return (y[0] - y[1]).T.reshape(-1, *shape)


def crop_to_support(images: np.ndarray) -> np.ndarray:
    """Cut `[F, H, W]` to the square about the centre that holds all but rounding, and a rim."""
    row, column = images.shape[1] // 2, images.shape[2] // 2
    strength = np.abs(images).max(axis=0)
    rows, columns = np.nonzero(strength > 1e-5 * strength.max())
    reach = 1 + max(np.abs(rows - row).max(initial=0), np.abs(columns - column).max(initial=0))
    top, left = max(row - reach, 0), max(column - reach, 0)
    return images[:, top : row + reach + 1, left : column + reach + 1]
