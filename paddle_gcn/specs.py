"""Typed descriptions of networks and of their training. A run stores them as JSON."""

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

POOL: Literal["pool"] = "pool"
OWN = "own"  # The `layer` of a user's own network, which no spec can describe.

Count = Annotated[int, Meta(ge=1, lt=2**31)]
Width = Annotated[int, Meta(ge=1, le=2**16)]
Depth = Annotated[int, Meta(ge=1, le=1024)]
Side = Annotated[int, Meta(ge=1, le=4096)]
Share = Annotated[float, Meta(ge=0, lt=1)]
Positive = Annotated[float, Meta(gt=0, lt=1e300)]
Stage = Width | Literal["pool"]

AnySpec = TypeVar("AnySpec", bound="Spec")


class Spec(Struct, frozen=True):
    def changed(self: AnySpec, **given: Any) -> AnySpec:
        """A checked copy with the given values, except those that are None."""
        changes = {name: value for name, value in given.items() if value is not None}
        plain = msgspec.to_builtins(changes, enc_hook=lambda number: number.tolist())
        for name, value in plain.items():
            try:
                msgspec.convert(msgspec.to_builtins(self) | {name: value}, type(self))
            except msgspec.ValidationError as error:
                cause = str(error).partition(" - at ")[0].replace("`", "")
                raise ValueError(f"{name} cannot be {value!r}: {cause}") from None
        return msgspec.convert(msgspec.to_builtins(self) | plain, type(self))


class Recipe(Spec, frozen=True):
    epochs: Count
    learning_rate: Positive
    batch_size: Count = 128
    one_cycle: bool = False  # Otherwise the rate is constant.
    l2: float = 0.0  # Added to the gradient.
    weight_decay: float = 0.0  # Decoupled, as in AdamW.
    muon: bool = False  # In place of Adam, for the weights of the inner graph layers.
    label_smoothing: Share = 0.0
    patience: Count | None = None  # Epochs without a better validation score; None keeps the last.
    warp: float = 0.0  # 1 is ±10°, ±10% in scale and ±5% in position.
    unwarped: Share = 0.0  # Of the images. A warp blurs, and the test images are sharp.
    shift: Share = 0.0  # Of each side, at most.
    mirror: bool = False
    recolour: Share = 0.0  # The largest change of brightness, contrast and saturation.
    erase: Share = 0.0  # The side of a patch that half of the images lose, as a share of theirs.
    views: Annotated[int, Meta(ge=0, le=4)] = 0  # Shifted copies, which get other superpixels.
    smoothness: float = 0.0  # The weight of the Laplacian regulariser.
    neighbours: tuple[Count, ...] = ()  # Sampled at each hop. Empty trains on the whole graph.


class Scaling(Spec, frozen=True):
    """How a network scales raw features: each row to a sum of 1, or each column as given."""

    kind: Literal["none", "rows", "columns"]
    mean: tuple[float, ...] = ()
    std: tuple[Positive, ...] = ()


class NetworkSpec(Spec, frozen=True, kw_only=True):
    layer: str
    options: dict[str, Any]
    hidden: Annotated[int, Meta(ge=0, le=2**16)]
    dropout: Share
    num_classes: Width


class ImageSpec(NetworkSpec, frozen=True, kw_only=True):
    stages: Annotated[tuple[Stage, ...], Meta(max_length=1024)]
    shape: tuple[Side, Side, Side]
    graph: Literal["grid4", "grid8", "none", "random", "superpixels", "superpixels-none"]
    mean: float
    std: Positive
    residual: bool = False  # On the grid: each layer is in a `Block`, and the head sees 2×2 means.

    @property
    def has_regions(self) -> bool:
        return self.graph.startswith("superpixels")


class NodeSpec(NetworkSpec, frozen=True, kw_only=True):
    hidden: Width
    depth: Depth
    activation: str
    num_signals: Count
    scaling: Scaling
    # Above 0, the input is the known labels, and the network stores those of this many nodes.
    labelled_nodes: Annotated[int, Meta(ge=0, lt=2**31)] = 0


class GraphSpec(NetworkSpec, frozen=True, kw_only=True):
    hidden: Width
    depth: Depth
    readout: Literal["sum", "mean", "max"]
    top_k: Annotated[float, Meta(gt=0, le=1)] | None
    num_signals: Count
    scaling: Scaling
    mean_nodes: Positive
