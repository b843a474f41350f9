"""The presets for node classification. They are plain data, so `--help` needs no Paddle."""

from typing import Annotated, Any

from msgspec import Meta

from ...specs import ALL, UNSCALED, Count, Depth, NetworkSpec, Preset, Recipe, Scaling, Width

# Training replaces these with values from the data.
_PLACEHOLDERS: dict[str, Any] = {"num_signals": 1, "num_classes": 2, "scaling": UNSCALED}


class NodeSpec(NetworkSpec, frozen=True, kw_only=True):
    hidden: Width
    depth: Depth
    activation: str
    num_signals: Count
    scaling: Scaling
    # If above 0, the network uses label propagation, and stores the labels of this many nodes.
    labelled_nodes: Annotated[int, Meta(ge=0, lt=2**31)] = 0


def _preset(layer: str, hidden: int = 16, recipe: Recipe | None = None, **changes: Any) -> Preset:
    defaults: dict[str, Any] = {"options": {}, "depth": 2, "dropout": 0.5, "activation": "relu"}
    return Preset(
        NodeSpec(layer=layer, hidden=hidden, **(defaults | _PLACEHOLDERS | changes)),
        recipe or Recipe(epochs=200, learning_rate=0.01, batch_size=ALL, l2=5e-4, patience=50),
    )


NODE_PRESETS = {
    "gcn": _preset("gcn"),
    "cheb": _preset("cheb", options={"order": 2}),
    "sage": _preset("sage"),
    "gat": _preset(
        "gat",
        hidden=64,
        recipe=Recipe(epochs=1000, learning_rate=0.005, batch_size=ALL, l2=5e-4, patience=100),
        options={"heads": 8, "attention_dropout": 0.6},
        activation="elu",
        dropout=0.6,
    ),
    "monet": _preset("monet", options={"kernels": 3, "aggregate": "mean"}),
    "sage-sampled": _preset(
        "sage",
        hidden=64,
        recipe=Recipe(
            epochs=100,
            learning_rate=0.01,
            batch_size=512,
            l2=5e-4,
            patience=10,
            neighbours=(10, 10),
        ),
    ),
    "mlp": _preset("dense"),
    "mlp-laplacian": _preset(
        "dense",
        recipe=Recipe(
            epochs=500, learning_rate=0.01, batch_size=ALL, l2=5e-5, patience=200, smoothness=1.0
        ),
        dropout=0.0,  # The Laplacian regulariser would mostly penalise the noise of dropout.
    ),
}
