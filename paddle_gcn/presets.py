"""The named models and how each is trained. Plain data, so that `--help` can read it.

A run stores its whole architecture and recipe, so changing a preset breaks no stored run.
What depends on the data, such as the number of classes, is filled in later.
"""

from typing import Any, NamedTuple

from .specs import POOL, GraphSpec, ImageSpec, NodeSpec, Recipe, Scaling, Stage

GRAPHS = ("grid4", "grid8", "none", "random")
REGION_GRAPHS = ("superpixels", "superpixels-none")
READOUTS = ("sum", "mean", "max")

_ALL = 2**31 - 1  # A batch that holds every example.
_UNKNOWN: dict[str, Any] = {"num_signals": 1, "num_classes": 2, "scaling": Scaling("none")}


class Preset(NamedTuple):
    architecture: Any
    recipe: Recipe


def choose(presets: dict[str, Preset], model: str) -> Preset:
    if model not in presets:
        raise ValueError(f"model must be one of {', '.join(presets)}; got {model!r}")
    return presets[model]


def _image(layer: str, stages: list[Stage], hidden: int, epochs: int, **options: Any) -> Preset:
    mnist: dict[str, Any] = {"shape": (28, 28, 1), "num_classes": 10, "mean": 0.1307, "std": 0.3081}
    mnist |= {"graph": "grid4", "dropout": 0.1}
    return Preset(
        ImageSpec(layer=layer, options=options, stages=tuple(stages), hidden=hidden, **mnist),
        Recipe(epochs, 0.005, one_cycle=True, weight_decay=0.02, label_smoothing=0.05, warp=1.0),
    )


_CLASSIC = _image("gcn", [16, 8, 4, 2, 1], 0, 3, activation="softplus", bias_attr=False)
_IN_BLOCK: dict[str, Any] = {"activation": None}
_DEEP_RECIPE = {"learning_rate": 0.006, "weight_decay": 0.15, "muon": True}
_DEEP = _image(
    "monet", [16, 32, POOL, 48, 48, 48, POOL, 96, 96, 96], 0, 12, bias_attr=False, **_IN_BLOCK
)
IMAGE_PRESETS = {
    "gcn": _image("gcn", [8, 8, POOL], hidden=512, epochs=15),
    "classic": Preset(
        _CLASSIC.architecture.changed(dropout=0.0), Recipe(3, 0.02, batch_size=64, one_cycle=True)
    ),
    "spectral": _image("spectral", [8, POOL], hidden=256, epochs=6, num_eigenvectors=200),
    "polynomial": _image("polynomial", [8, POOL, 16], hidden=256, epochs=6, order=2),
    "cheb": _image("cheb", [16, POOL, 32, POOL], hidden=512, epochs=12, order=5),
    "sage": _image("sage", [16, POOL, 16], hidden=256, epochs=6),
    "gat": _image("gat", [8, POOL, 16], hidden=256, epochs=6, heads=2),
    "monet": _image("monet", [16, 16, POOL, 32, 32, POOL, 64], hidden=128, epochs=12, kernels=5),
    "gin": _image("gin", [8, POOL], hidden=256, epochs=6, learn_epsilon=True),
    "deep": Preset(
        _DEEP.architecture.changed(residual=True),
        _DEEP.recipe.changed(**_DEEP_RECIPE, warp=1.3, erase=0.25),
    ),
}
# "deep" on images that are no digits. Those of Fashion-MNIST are centred already, and many.
DEEP_PHOTO_STAGES = 16, 32, POOL, 48, 48, 48, POOL, 96, 96, POOL, 128, 128
DEEP_FOR_PHOTOS = {"warp": 1.5, "unwarped": 0.4, "shift": 0.125, "recolour": 0.4, "erase": 0.5}
DEEP_FOR_PHOTOS |= {"weight_decay": 0.35}
DEEP_FOR_FASHION = {"warp": 0.0, "shift": 0.04, "mirror": True, "erase": 0.35}


def _regions(layer: str, stages: list[Stage], epochs: int = 6, **options: Any) -> Preset:
    architecture, recipe = _image(layer, stages, 128, epochs, **_IN_BLOCK, **options)
    return Preset(architecture.changed(graph="superpixels", residual=True), recipe)


_COMPASS = _regions("compass", [64] * 8, epochs=14, bias_attr=False)
REGION_PRESETS = {
    "gcn": _regions("gcn", [64] * 4),
    "sage": _regions("sage", [64] * 4),
    "gat": _regions("gat", [64] * 4, heads=4),
    "monet": _regions("monet", [32] * 4, kernels=5, coordinates="positions", aggregate="mean"),
    "gin": _regions("gin", [64] * 4),
    "gated": _regions("gated", [32] * 4, num_edge_features=2, aggregate="mean"),
    "deep": Preset(_COMPASS.architecture, _COMPASS.recipe.changed(**_DEEP_RECIPE, views=4)),
}


def _node(layer: str, hidden: int = 16, recipe: Recipe | None = None, **changes: Any) -> Preset:
    usual: dict[str, Any] = {"options": {}, "depth": 2, "dropout": 0.5, "activation": "relu"}
    return Preset(
        NodeSpec(layer=layer, hidden=hidden, **usual | _UNKNOWN | changes),
        recipe or Recipe(200, 0.01, batch_size=_ALL, l2=5e-4, patience=50),
    )


NODE_PRESETS = {
    "gcn": _node("gcn"),
    "cheb": _node("cheb", options={"order": 2}),
    "sage": _node("sage"),
    "gat": _node(
        "gat",
        64,
        Recipe(1000, 0.005, batch_size=_ALL, l2=5e-4, patience=100),
        options={"heads": 8, "attention_dropout": 0.6},
        activation="elu",
        dropout=0.6,
    ),
    "monet": _node("monet", options={"kernels": 3, "aggregate": "mean"}),
    "sage-sampled": _node(
        "sage", 64, Recipe(100, 0.01, 512, l2=5e-4, patience=10, neighbours=(10, 10))
    ),
    "mlp": _node("dense"),
    "mlp-laplacian": _node(  # With dropout, the regulariser would only fight its noise.
        "dense", 16, Recipe(500, 0.01, _ALL, l2=5e-5, patience=200, smoothness=1.0), dropout=0.0
    ),
}

_WHOLE: dict[str, Any] = {"hidden": 32, "depth": 4, "dropout": 0.2, "readout": "sum", "top_k": None}
GRAPH_PRESETS = {
    layer: Preset(
        GraphSpec(layer=layer, options={}, mean_nodes=1.0, **_WHOLE, **_UNKNOWN),
        Recipe(100, 0.005, batch_size=32, one_cycle=True, weight_decay=0.02),
    )
    for layer in ("gin", "gcn", "gine", "gated")
}
