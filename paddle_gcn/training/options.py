"""The training options. One field defines a keyword, its documentation and its flag.

A run stores an option in its `Recipe` if that has a field of the same name, and in its architecture
if the option has `shapes_network`. None means "not given". This file loads without Paddle.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, Protocol, TypeAlias, TypeVar

from .. import flags
from ..checks import PathLike, refuse, require_count
from ..specs import Recipe

if TYPE_CHECKING:
    from paddle import Tensor
    from paddle.callbacks import Callback
    from paddle.nn import Layer
    from paddle.optimizer import Optimizer

    Network: TypeAlias = Layer | Callable[[], Layer]

Value = TypeVar("Value")
AnyOptions = TypeVar("AnyOptions", bound="Options")
Data = TypeVar("Data", contravariant=True)
Keywords = ParamSpec("Keywords")


def option(
    default: Value, doc: str, flag: Mapping[str, Any] | None = None, shapes_network: bool = False
) -> Value:
    """Declare a field of `Options`.

    `flag` holds keywords for argparse's `add_argument`; without it the option has no flag. The
    flag's help is `doc`, unless `flag` has a "help" of its own.
    """
    metadata = {"doc": doc, "flag": flag, "shapes_network": shapes_network}
    return dataclasses.field(default=default, metadata=metadata)


COUNT = {"type": flags.count, "metavar": "N"}
SWITCH = {"action": "store_true"}


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options that every task takes."""

    model: str | Network | None = option(None, "A preset's name, or your own network.")
    hidden: int | None = option(
        None,
        "The width of a preset's hidden layers.",
        {"type": flags.width, "metavar": "N"},
        shapes_network=True,
    )
    init: PathLike | None = option(
        None,
        "A pretrained run to fine-tune. The head is new if the classes or the objective differ.",
        {"metavar": "RUN"},
    )
    loss: Callable[[Tensor, Tensor], Tensor] | None = option(
        None,
        "Your own `loss(outputs, targets)`, which gives a batch's mean. The targets are `[B]` "
        "class indices or `[B, K]` floats. For regression, both are in your own units.",
    )
    class_weights: Literal["balanced"] | Sequence[float] | Mapping[str, float] | None = option(
        None,
        'How much each class counts in the loss. It is "balanced", or a number for each class, in '
        "their order or by their names.",
        {
            "action": flags.ClassWeights,
            "nargs": "+",
            "metavar": "W",
            "help": "How much each class counts in the loss: balanced, or a number for each.",
        },
    )
    optimizer: Callable[[list[Tensor]], Optimizer] | None = option(
        None,
        "A function from the parameters to a Paddle optimizer. It replaces the preset's optimizer, "
        "schedule and penalty.",
    )
    epochs: int | None = option(None, "The maximum number of epochs.", COUNT)
    batch_size: int | None = option(None, "The number of examples in a batch.", COUNT)
    learning_rate: float | None = option(
        None,
        "Adam's learning rate, or the peak of its one-cycle schedule.",
        {"type": flags.positive, "metavar": "RATE"},
    )
    weight_decay: float | None = option(
        None,
        "The strength of the preset's regularization. That is an L2 penalty for nodes, and "
        "otherwise decoupled weight decay.",
        {"type": flags.non_negative, "metavar": "W"},
    )
    patience: int | None = option(
        None,
        "Early stopping: stop after this many epochs without a better validation score or loss, "
        "and keep the best epoch's weights.",
        COUNT,
    )
    callbacks: Sequence[Callback] | None = option(
        None, "Instances of `paddle.callbacks.Callback`. Their logs hold each epoch's true means."
    )
    seed: int = option(
        0,
        "The random seed of the initialization, the shuffling and the augmentation.",
        {"type": flags.seed, "metavar": "S"},
    )
    resume: bool = option(
        False, "If the folder holds a run, continue it with its own stored options.", SWITCH
    )
    overwrite: bool = option(
        False, "Replace the run in the folder, once the new one is finished.", SWITCH
    )
    visualdl: bool = option(False, "Write a VisualDL log into the folder's `visualdl`.", SWITCH)
    progress: bool = option(True, "Print a description of the data, and a line for each epoch.")

    def __post_init__(self) -> None:
        require_count("seed", self.seed, minimum=0)
        if self.loss is not None and not _is_function(self.loss):
            raise TypeError("loss= must be a function or a layer, such as paddle.nn.L1Loss()")
        if self.loss is not None:
            refuse({"class_weights": self.class_weights}, "cannot go with loss=; weight that loss")
        if self.optimizer is not None:
            replaced = {"learning_rate": self.learning_rate, "weight_decay": self.weight_decay}
            refuse(replaced, "cannot go with optimizer=, which replaces it; set it there")

    @property
    def network(self) -> Network | None:
        """The custom network, or None if `model` names a preset."""
        return None if isinstance(self.model, str) else self.model

    def of_network(self) -> dict[str, Any]:
        """The options that change a preset's architecture."""
        names = (each.name for each in dataclasses.fields(self) if each.metadata["shapes_network"])
        return {name: getattr(self, name) for name in names}

    def applied_to(self, recipe: Recipe) -> Recipe:
        """The recipe with the given options in place of its own values."""
        given = {name: getattr(self, name, None) for name in Recipe.__struct_fields__}
        applied = recipe.changed(**given)
        if self.optimizer is not None:
            return applied.changed(one_cycle=False, muon=False, l2=0.0, weight_decay=0.0)
        if self.weight_decay is not None and recipe.l2:  # The option replaces the preset's penalty.
            return applied.changed(l2=self.weight_decay, weight_decay=0.0)
        return applied


def _is_function(value: object) -> bool:
    return callable(value) and not isinstance(value, type)


class TrainFunction(Protocol[Data, Keywords]):
    def __call__(
        self, data: Data, out: PathLike, *args: Keywords.args, **kwargs: Keywords.kwargs
    ) -> dict[str, Any]: ...


def with_keywords(
    options_type: Callable[Keywords, AnyOptions],
) -> Callable[
    [Callable[[Data, PathLike, AnyOptions], dict[str, Any]]], TrainFunction[Data, Keywords]
]:
    """Turns `train(data, out, options)` into `train(data, out, **keywords)`, with their docs."""

    def decorate(train: Callable[[Data, PathLike, AnyOptions], dict[str, Any]]) -> Any:
        @functools.wraps(train)
        def public(data: Data, out: PathLike, **keywords: Any) -> dict[str, Any]:
            signature.bind(data, out, **keywords)
            return train(data, out, options_type(**keywords))  # type: ignore[call-arg]

        *usual, _ = inspect.signature(train).parameters.values()
        keywords = inspect.signature(options_type).parameters.values()
        signature = inspect.signature(train).replace(parameters=[*usual, *keywords])
        public.__signature__ = signature  # type: ignore[attr-defined]
        public.__doc__ = _documented(inspect.getdoc(train) or "", options_type)
        return public

    return decorate


def _documented(docstring: str, options_type: Any) -> str:
    """Add the options to the docstring's "Args", which end where its example begins."""
    lines = [
        textwrap.fill(
            f"{each.name}: {each.metadata['doc']}",
            width=96,
            initial_indent=" " * 4,
            subsequent_indent=" " * 8,
        )
        for each in dataclasses.fields(options_type)
    ]
    arguments, mark, example = docstring.partition("\n\n>>>")
    return "\n".join([arguments, *lines]) + mark + example
