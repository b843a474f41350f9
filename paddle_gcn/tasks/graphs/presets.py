"""The named networks for whole graphs. Plain data, which the command's help can read."""

from typing import Annotated, Any, Literal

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

_UNKNOWN: dict[str, Any] = {"num_signals": 1, "num_classes": 2, "scaling": UNSCALED}


class GraphSpec(NetworkSpec, frozen=True, kw_only=True):
    hidden: Width
    depth: Depth
    readout: Literal["sum", "mean", "max"]
    top_k: Annotated[float, Meta(gt=0, le=1)] | None
    num_signals: Count
    scaling: Scaling
    mean_nodes: Positive


_WHOLE: dict[str, Any] = {"hidden": 32, "depth": 4, "dropout": 0.2, "readout": "sum", "top_k": None}
GRAPH_PRESETS = {
    layer: Preset(
        GraphSpec(layer=layer, options={}, mean_nodes=1.0, **_WHOLE, **_UNKNOWN),
        Recipe(100, 0.005, batch_size=32, one_cycle=True, weight_decay=0.02),
    )
    for layer in ("gin", "gcn", "gine", "gated")
}
