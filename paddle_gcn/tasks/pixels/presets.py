"""The presets for semantic segmentation, as plain data that `--help` reads without Paddle."""

from typing import Annotated

from msgspec import Meta

from ...specs import NetworkSpec, Preset, Recipe, Spec, Width

ESTIMATE = "an estimate from holding out whole shapes"  # How the default split is described.
NO_ESTIMATE = "no estimate, since there are too few shapes to hold out"


MAX_SMOOTHING = 10_000
Smoothing = Annotated[float, Meta(ge=0, le=MAX_SMOOTHING)]  # λ


class Choice(Spec, frozen=True):
    """The network and λ that model selection picks. With neither flag, it is the pixel network."""

    context: bool
    spreading: Smoothing  # The strength λ of the Laplacian smoothing.
    texture: bool = False

    @property
    def network(self) -> str:
        if self.texture:
            return "texture"
        return "context" if self.context else "pixel"


class PixelSpec(NetworkSpec, frozen=True, kw_only=True):
    """`layer` names the network that may train beside the pixel network.

    With "auto" that is the context network, and the run's `Choice` says which one is used.
    """

    hidden: Width
    num_bands: Width = 1
    num_signals: Width = 1  # The number of features that the bands are projected to.
    num_guides: Width = 1  # The channels of the guide, the projection that sets edge weights.
    is_photo: bool = False  # Whether the labels mark one large object.
    choice: Choice = Choice(context=False, spreading=0.0)


PIXEL_PRESETS = {
    name: Preset(
        PixelSpec(layer=name, options={}, hidden=64, dropout=dropout, num_classes=2),
        Recipe(8, 0.01, batch_size=512, one_cycle=True, weight_decay=0.01),
    )
    for name, dropout in {"auto": 0.3, "texture": 0.1, "context": 0.3, "pixel": 0.3}.items()
}
