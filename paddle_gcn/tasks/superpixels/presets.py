"""The named networks for superpixels. Plain data, which the command's help can read."""

from typing import Any

from ...specs import Preset, Stage
from ..images.presets import DEEP_RECIPE, NO_ACTIVATION, image_preset


def _preset(*, layer: str, stages: list[Stage], epochs: int = 6, **layer_options: Any) -> Preset:
    architecture, recipe = image_preset(
        layer=layer, stages=stages, hidden=128, epochs=epochs, **NO_ACTIVATION, **layer_options
    )
    return Preset(architecture.changed(graph="superpixels", residual=True), recipe)


_DEEP = _preset(layer="compass", stages=[64] * 8, epochs=14, bias_attr=False)

REGION_PRESETS = {
    "gcn": _preset(layer="gcn", stages=[64] * 4),
    "sage": _preset(layer="sage", stages=[64] * 4),
    "gat": _preset(layer="gat", stages=[64] * 4, heads=4),
    "monet": _preset(
        layer="monet", stages=[32] * 4, kernels=5, coordinates="positions", aggregate="mean"
    ),
    "gin": _preset(layer="gin", stages=[64] * 4),
    "gated": _preset(layer="gated", stages=[32] * 4, num_edge_features=2, aggregate="mean"),
    "deep": Preset(
        architecture=_DEEP.architecture, recipe=_DEEP.recipe.changed(**DEEP_RECIPE, views=4)
    ),
}
