"""The named networks for superpixels. Plain data, which the command's help can read."""

from typing import Any

from ...specs import Preset, Stage
from ..images.presets import DEEP_RECIPE, IN_BLOCK, image_preset


def _regions(layer: str, stages: list[Stage], epochs: int = 6, **options: Any) -> Preset:
    architecture, recipe = image_preset(layer, stages, 128, epochs, **IN_BLOCK, **options)
    return Preset(architecture.changed(graph="superpixels", residual=True), recipe)


_COMPASS = _regions("compass", [64] * 8, epochs=14, bias_attr=False)
REGION_PRESETS = {
    "gcn": _regions("gcn", [64] * 4),
    "sage": _regions("sage", [64] * 4),
    "gat": _regions("gat", [64] * 4, heads=4),
    "monet": _regions("monet", [32] * 4, kernels=5, coordinates="positions", aggregate="mean"),
    "gin": _regions("gin", [64] * 4),
    "gated": _regions("gated", [32] * 4, num_edge_features=2, aggregate="mean"),
    "deep": Preset(_COMPASS.architecture, _COMPASS.recipe.changed(**DEEP_RECIPE, views=4)),
}
