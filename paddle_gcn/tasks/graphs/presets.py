"""The presets for graph classification. They are plain data, so `--help` needs no Paddle."""

from typing import Annotated, Literal

from msgspec import Meta

from ...specs import (
    UNSCALED,
    Count,
    Depth,
    NetworkSpec,
    Positive,
    Preset,
    Recipe,
    Scaling,
    Width,
)

READOUTS = ("sum", "mean", "max")


class GraphSpec(NetworkSpec, frozen=True, kw_only=True):
    hidden: Width
    depth: Depth
    readout: Literal["sum", "mean", "max"]
    top_k: Annotated[float, Meta(gt=0, le=1)] | None
    num_signals: Count
    scaling: Scaling
    mean_nodes: Positive


def _preset(layer: str) -> Preset:
    architecture = GraphSpec(
        layer=layer,
        options={},
        hidden=32,
        depth=4,
        dropout=0.2,
        readout="sum",
        top_k=None,
        # Training replaces these four with values from the data.
        num_signals=1,
        num_classes=2,
        scaling=UNSCALED,
        mean_nodes=1.0,
    )
    recipe = Recipe(
        epochs=100, learning_rate=0.005, batch_size=32, one_cycle=True, weight_decay=0.02
    )
    return Preset(architecture, recipe)


GRAPH_PRESETS = {layer: _preset(layer) for layer in ("gin", "gcn", "gine", "gated")}
