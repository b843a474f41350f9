"""Draw the start of a network's layers beside what they have learned."""

import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import paddle

from ...layers.base import GraphLayer
from ...layers.gcn import GCNLayer
from ...plotting import changes
from ...plotting.canvas import legible, plain
from ...plotting.layer_filters import depends_on_input
from ...plotting.probes import crop_to_support, grid_shape, impulse_responses
from ...runs.folder import Arrays
from .network import ImageClassifier
from .starts import MOVED, START, UNITS, head_of, unit_maps, weighted_layers

_MOST_FILTERS = 12


class Row(NamedTuple):
    draw: Callable[[Any], Any]
    height: float


def rows_of_changes(network: paddle.nn.Layer, samples: Arrays) -> Iterator[Row]:
    """All layers' movements; the first graph layer and the one that moved most; then the head."""
    layers = weighted_layers(network)
    moved = dict(zip(layers, samples[MOVED].tolist(), strict=True))
    titles = {name: f"{n}: {type(layers[name]).__name__}" for n, name in enumerate(layers, 1)}
    yield Row(functools.partial(changes.movements, [*titles.values()], [*moved.values()]), 1.9)
    on_graphs = [name for name, layer in layers.items() if isinstance(layer, GraphLayer)]
    for name in [*on_graphs[:1], *sorted(on_graphs[1:], key=moved.__getitem__)[-1:]]:
        start = copy.deepcopy(layers[name])
        for own, weight in start.named_parameters(include_sublayers=False):
            weight.set_value(samples[f"{START}{name}.{own}"])
        yield _titled(f"Layer {legible(titles[name])}", *_graph_layer(start, layers[name]))
    if isinstance(network, ImageClassifier) and UNITS in samples:
        name = next(name for name, layer in layers.items() if layer is head_of(network))
        units = samples[UNITS]
        maps = samples[START + UNITS], unit_maps(network, head_of(network).weight.numpy(), units)
        row = Row(functools.partial(changes.pictures, *maps, [f"unit {u}" for u in units]), 2.4)
        what = "the units that moved most, with each place's weights summed over the channels"
        yield _titled(f"Layer {titles[name]}", what, row)


def _graph_layer(start: Any, layer: Any) -> tuple[str, Row]:
    is_on_grid = getattr(layer.graph, "positions", None) is not None
    if is_on_grid and not (isinstance(layer, GCNLayer) or depends_on_input(layer)):
        shape = grid_shape(layer, None)
        both = [impulse_responses(each, shape)[:_MOST_FILTERS] for each in (start, layer)]
        before, after = np.split(crop_to_support(np.concatenate(both)), 2)
        titles = [f"filter {number}" for number in range(len(after))]
        row = Row(functools.partial(changes.pictures, before, after, titles), 2.4)
        return "the responses to one bright pixel of channel 0", row
    before, after = (
        each.weight.numpy().reshape(-1, each.weight.shape[-1]) for each in (start, layer)
    )
    names, what = [f"W, row {row}" for row in range(len(after))], "its weights"
    if isinstance(layer, GCNLayer) and layer.bias is not None:
        before, after = (
            np.vstack([before, start.bias.numpy()]),
            np.vstack([after, layer.bias.numpy()]),
        )
        names, what = (
            [*names, "bias"],
            "Â is fixed, W mixes the channels, and the bias is a threshold",
        )
    return what, Row(
        functools.partial(changes.matrices, before, after, names), 1.7 + 0.6 * (len(names) > 4)
    )


def _titled(layer: str, what: str, row: Row) -> Row:
    def draw(fig: Any) -> None:
        row.draw(fig)
        fig.suptitle(f"{layer}. {what[0].upper()}{what[1:]}", fontsize=11, **plain())

    return Row(draw, row.height)
