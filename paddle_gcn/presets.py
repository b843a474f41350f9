"""The named models and how each is trained. Plain data, so that `--help` can read it.

A run stores its whole architecture and recipe, so changing a preset breaks no stored run.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

POOL = "pool"
GRAPHS = ("grid4", "grid8", "none", "random")
READOUTS = ("sum", "mean", "max")

_ALL = 2**31 - 1  # A batch that holds every example.


@dataclass(frozen=True)
class Recipe:
    epochs: int
    learning_rate: float
    batch_size: int = 128
    one_cycle: bool = False  # Otherwise the rate is constant.
    l2: float = 0.0  # Added to the gradient.
    weight_decay: float = 0.0  # Decoupled, as in AdamW.
    label_smoothing: float = 0.0
    patience: int | None = None  # Epochs without a better validation score; None keeps the last.
    warp: float = 0.0  # 1 is ±10°, ±10% in scale and ±5% in position.
    smoothness: float = 0.0  # The weight of the Laplacian regulariser.
    neighbours: tuple[int, ...] = ()  # Sampled at each hop. Empty trains on the whole graph.

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate"):
            if not 0 < getattr(self, name) < float("inf"):
                raise ValueError(f"{name} must be above 0, got {getattr(self, name)!r}")

    def overridden(self, **given: Any) -> "Recipe":
        return replace(self, **{name: value for name, value in given.items() if value is not None})


class Preset(NamedTuple):
    architecture: dict[str, Any]
    recipe: Recipe


def choose(presets: dict[str, Preset], model: str) -> Preset:
    if model not in presets:
        raise ValueError(f"model must be one of {', '.join(presets)}; got {model!r}")
    return presets[model]


def _image(layer: str, stages: list[int | str], hidden: int, epochs: int, **options: Any) -> Preset:
    return Preset(
        {"layer": layer, "options": options, "stages": stages, "hidden": hidden, "dropout": 0.1},
        Recipe(epochs, 0.005, one_cycle=True, weight_decay=0.02, label_smoothing=0.05, warp=1.0),
    )


IMAGE_PRESETS = {
    "gcn": _image("gcn", [8, 8, POOL], hidden=512, epochs=15),
    "classic": Preset(
        {
            "layer": "gcn",
            "options": {"activation": "softplus", "bias_attr": False},
            "stages": [16, 8, 4, 2, 1],
            "hidden": 0,
            "dropout": 0.0,
        },
        Recipe(3, 0.02, batch_size=64, one_cycle=True),
    ),
    "spectral": _image("spectral", [8, POOL], hidden=256, epochs=6, num_eigenvectors=200),
    "polynomial": _image("polynomial", [8, POOL, 16], hidden=256, epochs=6, order=2),
    "cheb": _image("cheb", [16, POOL, 32, POOL], hidden=512, epochs=12, order=5),
    "sage": _image("sage", [16, POOL, 16], hidden=256, epochs=6),
    "gat": _image("gat", [8, POOL, 16], hidden=256, epochs=6, heads=2),
    "monet": _image("monet", [16, 16, POOL, 32, 32, POOL, 64], hidden=128, epochs=12, kernels=5),
    "gin": _image("gin", [8, POOL], hidden=256, epochs=6, learn_epsilon=True),
}


def _node(layer: str, hidden: int = 16, recipe: Recipe | None = None, **changes: Any) -> Preset:
    architecture = {"layer": layer, "options": {}, "hidden": hidden, "depth": 2, "dropout": 0.5}
    paper = Recipe(200, 0.01, batch_size=_ALL, l2=5e-4, patience=50)  # Kipf and Welling's.
    return Preset(architecture | {"activation": "relu"} | changes, recipe or paper)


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

GRAPH_PRESETS = {
    layer: Preset(
        {"layer": layer, "options": {}, "hidden": 32, "depth": 4, "dropout": 0.2}
        | {"readout": "sum", "top_k": None},
        Recipe(100, 0.005, batch_size=32, one_cycle=True, weight_decay=0.02),
    )
    for layer in ("gin", "gcn", "gine", "gated")
}
