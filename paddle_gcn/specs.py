"""Typed descriptions of networks and of their training. A run stores them as JSON."""

from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

POOL: Literal["pool"] = "pool"
OWN = "own"  # The `layer` of a custom network, which no spec can describe.

Count = Annotated[int, Meta(ge=1, lt=2**31)]
Width = Annotated[int, Meta(ge=1, le=2**16)]
Depth = Annotated[int, Meta(ge=1, le=1024)]
Side = Annotated[int, Meta(ge=1, le=4096)]
Share = Annotated[float, Meta(ge=0, lt=1)]
Positive = Annotated[float, Meta(gt=0, lt=1e300)]
Weight = Annotated[float, Meta(ge=0, lt=1e300)]
Stage = Width | Literal["pool"]

ALL = 2**31 - 1  # A batch that holds every example.

AnySpec = TypeVar("AnySpec", bound="Spec")


class Spec(Struct, frozen=True):
    def changed(self: AnySpec, **given: Any) -> AnySpec:
        """A checked copy with the given values, except those that are None."""
        changes = {name: value for name, value in given.items() if value is not None}
        plain = msgspec.to_builtins(changes, enc_hook=lambda number: number.tolist())
        for name, value in plain.items():  # One at a time, so that the error names the culprit.
            try:
                msgspec.convert(msgspec.to_builtins(self) | {name: value}, type(self))
            except msgspec.ValidationError as error:
                cause = str(error).partition(" - at ")[0].replace("`", "")
                raise ValueError(f"{name} cannot be {value!r}: {cause}") from None
        return msgspec.convert(msgspec.to_builtins(self) | plain, type(self))


class Recipe(Spec, frozen=True):
    """The hyperparameters of a training: its optimizer, regularization and augmentation."""

    epochs: Count
    learning_rate: Positive
    batch_size: Count = 128
    one_cycle: bool = False  # Otherwise the rate is constant.
    l2: float = 0.0  # An L2 penalty, which is added to the gradient.
    weight_decay: Weight = 0.0  # Decoupled, as in AdamW.
    muon: bool = False  # In place of Adam, for the weights of the inner graph layers.
    label_smoothing: Share = 0.0
    class_weights: Literal["balanced"] | tuple[Weight, ...] | None = None
    patience: Count | None = None  # Epochs without a better validation score; None keeps the last.
    warp: float = 0.0  # The random affine transform: 1 is ±10°, ±10% in scale and ±5% in position.
    unwarped: Share = 0.0  # The share of images without it: it blurs, and test images are sharp.
    shift: Share = 0.0  # The largest random translation, as a share of each side.
    mirror: bool = False  # Random horizontal flips.
    recolour: Share = 0.0  # Colour jitter: the largest change of brightness, contrast, saturation.
    erase: Share = 0.0  # Random erasing in half of the images: the patch's side, as a share.
    views: Annotated[int, Meta(ge=0, le=4)] = 0  # Shifted copies, which get other superpixels.
    starts_at_prior: bool = False  # Initialize the output bias to the baseline's prediction.
    smoothness: float = 0.0  # The weight of the Laplacian regularizer.
    neighbours: tuple[Count, ...] = ()  # Sampled at each hop. Empty trains on the whole graph.


class Scaling(Spec, frozen=True):
    """How features or targets are scaled: each row to a sum of 1, or each column as given."""

    kind: Literal["none", "rows", "columns"]
    mean: tuple[float, ...] = ()
    std: tuple[Positive, ...] = ()

    def column(self, index: int) -> "Scaling":
        return Scaling(self.kind, self.mean[index : index + 1], self.std[index : index + 1])


UNSCALED = Scaling("none")


class NetworkSpec(Spec, frozen=True, kw_only=True):
    """A network's architecture. Each task adds its own fields in a subclass."""

    layer: str
    options: dict[str, Any]
    hidden: Annotated[int, Meta(ge=0, le=2**16)]
    dropout: Share
    num_classes: Width  # The number of outputs, whatever the objective.
    target_scaling: Scaling = UNSCALED


class Preset(NamedTuple):
    """A named model. A run stores all of it, so changing a preset breaks no stored run.

    What depends on the data, such as the number of classes, is filled in later.
    """

    architecture: Any
    recipe: Recipe


def choose(presets: dict[str, Preset], model: str) -> Preset:
    if model not in presets:
        raise ValueError(f"model must be one of {', '.join(presets)}; got {model!r}")
    return presets[model]
