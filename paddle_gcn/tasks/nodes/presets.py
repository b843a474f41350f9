"""The named networks for nodes. Plain data, which the command's help can read."""

from typing import Annotated, Any

from msgspec import Meta

from ...specs import ALL, UNSCALED, Count, Depth, NetworkSpec, Preset, Recipe, Scaling, Width

_UNKNOWN: dict[str, Any] = {"num_signals": 1, "num_classes": 2, "scaling": UNSCALED}


class NodeSpec(NetworkSpec, frozen=True, kw_only=True):
    hidden: Width
    depth: Depth
    activation: str
    num_signals: Count
    scaling: Scaling
    # Above 0, the input is the known labels, and the network stores those of this many nodes.
    labelled_nodes: Annotated[int, Meta(ge=0, lt=2**31)] = 0


def _node(layer: str, hidden: int = 16, recipe: Recipe | None = None, **changes: Any) -> Preset:
    usual: dict[str, Any] = {"options": {}, "depth": 2, "dropout": 0.5, "activation": "relu"}
    return Preset(
        NodeSpec(layer=layer, hidden=hidden, **usual | _UNKNOWN | changes),
        recipe or Recipe(200, 0.01, batch_size=ALL, l2=5e-4, patience=50),
    )


NODE_PRESETS = {
    "gcn": _node("gcn"),
    "cheb": _node("cheb", options={"order": 2}),
    "sage": _node("sage"),
    "gat": _node(
        "gat",
        64,
        Recipe(1000, 0.005, batch_size=ALL, l2=5e-4, patience=100),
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
        "dense", 16, Recipe(500, 0.01, ALL, l2=5e-5, patience=200, smoothness=1.0), dropout=0.0
    ),
}
