"""The named networks for images. Plain data, which the command's help can read."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from ...specs import (
    POOL,
    NetworkSpec,
    Positive,
    Preset,
    Recipe,
    Side,
    Stage,
)

GRAPHS = ("grid4", "grid8", "none", "random")
REGION_GRAPHS = ("superpixels", "superpixels-none")


class ImageSpec(NetworkSpec, frozen=True, kw_only=True):
    stages: Annotated[tuple[Stage, ...], Meta(max_length=1024)]
    shape: tuple[Side, Side, Side]
    graph: Literal["grid4", "grid8", "none", "random", "superpixels", "superpixels-none"]
    mean: float
    std: Positive
    residual: bool = False  # On the grid: each layer is in a `Block`, and the head sees 2×2 means.
    mirrored: bool = False  # After training, it answers with the mean of an image and its mirror.

    @property
    def has_regions(self) -> bool:
        return self.graph.startswith("superpixels")


def image_preset(
    layer: str, stages: list[Stage], hidden: int, epochs: int, **options: Any
) -> Preset:
    mnist: dict[str, Any] = {"shape": (28, 28, 1), "num_classes": 10, "mean": 0.1307, "std": 0.3081}
    mnist |= {"graph": "grid4", "dropout": 0.1}
    return Preset(
        ImageSpec(layer=layer, options=options, stages=tuple(stages), hidden=hidden, **mnist),
        Recipe(epochs, 0.005, one_cycle=True, weight_decay=0.02, label_smoothing=0.05, warp=1.0),
    )


_CLASSIC = image_preset("gcn", [16, 8, 4, 2, 1], 0, 3, activation="softplus", bias_attr=False)
IN_BLOCK: dict[str, Any] = {"activation": None}
DEEP_RECIPE = {"learning_rate": 0.006, "weight_decay": 0.15, "muon": True}
_DEEP = image_preset(
    "monet", [16, 32, POOL, 48, 48, 48, POOL, 96, 96, 96], 0, 12, bias_attr=False, **IN_BLOCK
)
IMAGE_PRESETS = {
    "gcn": image_preset("gcn", [8, 8, POOL], hidden=512, epochs=15),
    "classic": Preset(
        _CLASSIC.architecture.changed(dropout=0.0), Recipe(3, 0.02, batch_size=64, one_cycle=True)
    ),
    "spectral": image_preset("spectral", [8, POOL], hidden=256, epochs=6, num_eigenvectors=200),
    "polynomial": image_preset("polynomial", [8, POOL, 16], hidden=256, epochs=6, order=2),
    "cheb": image_preset("cheb", [16, POOL, 32, POOL], hidden=512, epochs=12, order=5),
    "sage": image_preset("sage", [16, POOL, 16], hidden=256, epochs=6),
    "gat": image_preset("gat", [8, POOL, 16], hidden=256, epochs=6, heads=2),
    "monet": image_preset(
        "monet", [16, 16, POOL, 32, 32, POOL, 64], hidden=128, epochs=12, kernels=5
    ),
    "gin": image_preset("gin", [8, POOL], hidden=256, epochs=6, learn_epsilon=True),
    "deep": Preset(
        _DEEP.architecture.changed(residual=True),
        _DEEP.recipe.changed(**DEEP_RECIPE, warp=1.3, erase=0.25),
    ),
}
# "deep" on images that are no digits. Those of Fashion-MNIST are centred already, and many.
DEEP_PHOTO_STAGES = 16, 32, POOL, 48, 48, 48, POOL, 96, 96, POOL, 128, 128
DEEP_FOR_PHOTOS = {"warp": 1.5, "unwarped": 0.4, "shift": 0.125, "recolour": 0.4, "erase": 0.5}
DEEP_FOR_PHOTOS |= {"weight_decay": 0.35}
DEEP_FOR_FASHION = {"warp": 0.0, "shift": 0.04, "mirror": True, "erase": 0.35}
