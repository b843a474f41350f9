"""The named networks for scenes. Plain data, which the command's help can read."""

from typing import Annotated

from msgspec import Meta

from ...specs import NetworkSpec, Preset, Recipe, Spec, Width

ESTIMATE = "an estimate from holding out whole shapes"  # How the default split is described.
NO_ESTIMATE = "no estimate, since there are too few shapes to hold out"


class Choice(Spec, frozen=True):
    """What validation settles after training."""

    context: bool  # Whether the context network answers, or the one that sees single pixels.
    spreading: Annotated[float, Meta(ge=0, le=1e4)]  # λ: how far the answers are smoothed.


class PixelSpec(NetworkSpec, frozen=True, kw_only=True):
    """`layer` says which of the two networks there are: "auto" has both."""

    hidden: Width
    num_bands: Width = 1
    num_signals: Width = 1  # The features that the bands are projected to.
    num_guides: Width = 1  # The same for telling where one field ends and the next begins.
    is_photo: bool = False
    choice: Choice = Choice(False, 0.0)


PIXEL_PRESETS = {
    name: Preset(
        PixelSpec(layer=name, options={}, hidden=64, dropout=0.3, num_classes=2),
        Recipe(8, 0.01, batch_size=512, one_cycle=True, weight_decay=0.01),
    )
    for name in ("auto", "context", "pixel")
}
