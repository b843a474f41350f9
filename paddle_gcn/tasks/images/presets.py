"""The named image networks and their training recipes.

This is plain data, so that the command's help can read it without Paddle. docs/networks.md explains
the choices under "What the presets do".
"""

from typing import Annotated, Any, Literal

from msgspec import Meta

from ...specs import POOL, NetworkSpec, Positive, Preset, Recipe, Side, Stage

GRAPHS = ("grid4", "grid8", "none", "random")
REGION_GRAPHS = ("superpixels", "superpixels-none")


class ImageSpec(NetworkSpec, frozen=True, kw_only=True):
    stages: Annotated[tuple[Stage, ...], Meta(max_length=1024)]
    shape: tuple[Side, Side, Side]
    graph: Literal["grid4", "grid8", "none", "random", "superpixels", "superpixels-none"]
    mean: float
    std: Positive
    # On the grid, each layer is in a `Block`, and mean pooling to 2×2 comes before the head.
    residual: bool = False
    # Test-time augmentation: average the outputs for an image and its horizontal flip.
    mirrored: bool = False

    @property
    def has_regions(self) -> bool:
        """Whether the nodes are superpixels instead of pixels."""
        return self.graph.startswith("superpixels")


def image_preset(
    *, layer: str, stages: list[Stage], hidden: int, epochs: int, **layer_options: Any
) -> Preset:
    """A preset with the default recipe. Training replaces MNIST's values with the data's."""
    architecture = ImageSpec(
        layer=layer,
        options=layer_options,
        stages=tuple(stages),
        hidden=hidden,
        dropout=0.1,
        graph="grid4",
        # These four describe MNIST.
        shape=(28, 28, 1),
        num_classes=10,
        mean=0.1307,
        std=0.3081,
    )
    recipe = Recipe(
        epochs=epochs,
        learning_rate=0.005,
        one_cycle=True,
        weight_decay=0.02,
        label_smoothing=0.05,
        warp=1.0,  # The strength of the random affine transform.
    )
    return Preset(architecture, recipe)


NO_ACTIVATION: dict[str, Any] = {"activation": None}  # For a layer in a `Block`, which has a ReLU.
DEEP_RECIPE = {"learning_rate": 0.006, "weight_decay": 0.15, "muon": True}

_CLASSIC = image_preset(
    layer="gcn", stages=[16, 8, 4, 2, 1], hidden=0, epochs=3, activation="softplus", bias_attr=False
)
_DEEP = image_preset(
    layer="monet",
    stages=[16, 32, POOL, 48, 48, 48, POOL, 96, 96, 96],
    hidden=0,
    epochs=12,
    bias_attr=False,
    **NO_ACTIVATION,
)

IMAGE_PRESETS = {
    "gcn": image_preset(layer="gcn", stages=[8, 8, POOL], hidden=512, epochs=15),
    "classic": Preset(
        architecture=_CLASSIC.architecture.changed(dropout=0.0),
        recipe=Recipe(epochs=3, learning_rate=0.02, batch_size=64, one_cycle=True),
    ),
    "spectral": image_preset(
        layer="spectral", stages=[8, POOL], hidden=256, epochs=6, num_eigenvectors=200
    ),
    "polynomial": image_preset(
        layer="polynomial", stages=[8, POOL, 16], hidden=256, epochs=6, order=2
    ),
    "cheb": image_preset(layer="cheb", stages=[16, POOL, 32, POOL], hidden=512, epochs=12, order=5),
    "sage": image_preset(layer="sage", stages=[16, POOL, 16], hidden=256, epochs=6),
    "gat": image_preset(layer="gat", stages=[8, POOL, 16], hidden=256, epochs=6, heads=2),
    "monet": image_preset(
        layer="monet", stages=[16, 16, POOL, 32, 32, POOL, 64], hidden=128, epochs=12, kernels=5
    ),
    "gin": image_preset(layer="gin", stages=[8, POOL], hidden=256, epochs=6, learn_epsilon=True),
    "deep": Preset(
        architecture=_DEEP.architecture.changed(residual=True),
        recipe=_DEEP.recipe.changed(**DEEP_RECIPE, warp=1.3, erase=0.25),
    ),
}

# What changes when "deep" trains on images that are not digits.
DEEP_PHOTO_STAGES = 16, 32, POOL, 48, 48, 48, POOL, 96, 96, POOL, 128, 128
DEEP_FOR_PHOTOS = {
    "warp": 1.5,  # Random affine.
    "unwarped": 0.4,  # The share of images that skip it.
    "shift": 0.125,  # Random translation.
    "recolour": 0.4,  # Colour jitter.
    "erase": 0.5,  # Random erasing.
    "weight_decay": 0.35,
}
# Fashion-MNIST is large and its images are centred, so it needs milder augmentation.
DEEP_FOR_FASHION = {"warp": 0.0, "shift": 0.04, "mirror": True, "erase": 0.35}
