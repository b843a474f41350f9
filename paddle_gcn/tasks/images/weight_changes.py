"""The rows of `filters.png` that compare each layer's initial and trained weights."""

import copy
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import paddle

from ...layers.base import GraphLayer
from ...layers.gcn import GCNLayer
from ...plotting import changes
from ...plotting.canvas import legible, plain
from ...plotting.layer_filters import depends_on_input
from ...plotting.probes import crop_to_support, grid_shape, impulse_responses
from ...runs.folder import Arrays
from .initial_weights import (
    INITIAL_PREFIX,
    RELATIVE_CHANGES,
    UNITS,
    first_dense_layer,
    unit_maps,
    weighted_layers,
)
from .network import ImageClassifier

if TYPE_CHECKING:
    from matplotlib.figure import SubFigure

_MOST_FILTERS = 12


class FigureRow(NamedTuple):
    draw: Callable[["SubFigure"], object]
    height: float  # In inches.


def weight_change_rows(network: paddle.nn.Layer, samples: Arrays) -> Iterator[FigureRow]:
    """An overview of all layers, the first and the most changed graph layer, and then the head."""
    layers = weighted_layers(network)
    change_of = dict(zip(layers, samples[RELATIVE_CHANGES].tolist(), strict=True))
    titles = {name: f"{n}: {type(layers[name]).__name__}" for n, name in enumerate(layers, 1)}
    overview = functools.partial(changes.movements, [*titles.values()], [*change_of.values()])
    yield FigureRow(overview, height=1.9)

    graph_layers = [name for name, layer in layers.items() if isinstance(layer, GraphLayer)]
    shown = graph_layers[:1]
    shown += sorted(graph_layers[1:], key=change_of.__getitem__)[-1:]
    for name in shown:
        initial = copy.deepcopy(layers[name])
        for parameter, weight in initial.named_parameters(include_sublayers=False):
            weight.set_value(samples[f"{INITIAL_PREFIX}{name}.{parameter}"])
        caption, row = _graph_layer_row(initial, layers[name])
        yield _titled(row, f"Layer {legible(titles[name])}. {caption}")

    if isinstance(network, ImageClassifier) and UNITS in samples:
        name = next(name for name, layer in layers.items() if layer is first_dense_layer(network))
        units = samples[UNITS]
        before = samples[INITIAL_PREFIX + UNITS]
        after = unit_maps(network, layers[name].weight.numpy(), units)
        draw = functools.partial(changes.pictures, before, after, [f"unit {u}" for u in units])
        caption = "The units that changed most, with their weights summed over the channels"
        yield _titled(FigureRow(draw, height=2.4), f"Layer {titles[name]}. {caption}")


def _graph_layer_row(initial: Any, trained: Any) -> tuple[str, FigureRow]:
    """A caption and a row: impulse responses if the layer has fixed filters, or else weights."""
    is_on_grid = getattr(trained.graph, "positions", None) is not None
    if is_on_grid and not (isinstance(trained, GCNLayer) or depends_on_input(trained)):
        shape = grid_shape(trained, None)
        both = [impulse_responses(layer, shape)[:_MOST_FILTERS] for layer in (initial, trained)]
        before, after = np.split(crop_to_support(np.concatenate(both)), 2)
        titles = [f"filter {index}" for index in range(len(after))]
        draw = functools.partial(changes.pictures, before, after, titles)
        return "The impulse responses to one pixel of channel 0", FigureRow(draw, height=2.4)

    num_columns = trained.weight.shape[-1]
    before = initial.weight.numpy().reshape(-1, num_columns)
    after = trained.weight.numpy().reshape(-1, num_columns)
    names = [f"W, row {row}" for row in range(len(after))]
    caption = "Its weights"
    if isinstance(trained, GCNLayer) and trained.bias is not None:
        before = np.vstack([before, initial.bias.numpy()])
        after = np.vstack([after, trained.bias.numpy()])
        names.append("bias")
        caption = "Â is fixed, W mixes the channels, and the bias is a threshold"
    height = 2.3 if len(names) > 4 else 1.7
    return caption, FigureRow(functools.partial(changes.matrices, before, after, names), height)


def _titled(row: FigureRow, title: str) -> FigureRow:
    def draw(fig: "SubFigure") -> None:
        row.draw(fig)
        fig.suptitle(title, fontsize=11, **plain())

    return FigureRow(draw, row.height)
