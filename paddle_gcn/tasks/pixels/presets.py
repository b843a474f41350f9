"""The named networks for scenes. Plain data, which the command's help can read."""

from typing import Annotated

from msgspec import Meta

from ...specs import NetworkSpec, Preset, Recipe, Spec, Width

ESTIMATE = "an estimate from holding out whole shapes"  # How the default split is described.
NO_ESTIMATE = "no estimate, since there are too few shapes to hold out"


MOST_SMOOTHING = 10_000
Smoothing = Annotated[float, Meta(ge=0, le=MOST_SMOOTHING)]  # λ


class Choice(Spec, frozen=True):
    """What validation settles after training. By default the network sees single pixels."""

    context: bool
    spreading: Smoothing
    texture: bool = False

    @property
    def network(self) -> str:
        if self.texture:
            return "texture"
        return "context" if self.context else "pixel"


class PixelSpec(NetworkSpec, frozen=True, kw_only=True):
    """`layer` names the network beside the one for single pixels. With "auto" it is "context"."""

    hidden: Width
    num_bands: Width = 1
    num_signals: Width = 1  # The features that the bands are projected to.
    num_guides: Width = 1  # The same for telling where one field ends and the next begins.
    is_photo: bool = False  # Whether the labels mark one large object.
    choice: Choice = Choice(False, 0.0)


PIXEL_PRESETS = {
    name: Preset(
        PixelSpec(layer=name, options={}, hidden=64, dropout=dropout, num_classes=2),
        Recipe(8, 0.01, batch_size=512, one_cycle=True, weight_decay=0.01),
    )
    for name, dropout in {"auto": 0.3, "texture": 0.1, "context": 0.3, "pixel": 0.3}.items()
}
