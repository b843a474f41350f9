"""Where a new run starts from: a preset, a user's own network, or an earlier run."""

from typing import Any, NamedTuple

import paddle

from ..checks import PathLike
from ..presets import Preset, choose
from ..runs.folder import MODEL, Arrays, Run
from ..runs.tasks.base import built, refuse
from ..runs.weights import load_weights, weights_of
from ..specs import OWN, Recipe

_FINE_TUNING_RATE = 0.2  # Of the preset's.


class Start(NamedTuple):
    model: str
    architecture: Any
    recipe: Recipe
    earlier: Any = None  # The config of the run to fine-tune.

    @property
    def is_own(self) -> bool:
        return bool(self.architecture.layer == OWN)

    def shaped(self, dropout: float | None = None, **shape: Any) -> Any:
        """The architecture with the options that the user gave."""
        if self.is_own:
            refuse(shape | {"dropout": dropout}, "shapes a preset; set it in your own network")
        spec = self.architecture.changed(dropout=dropout, **shape)
        for name in shape if self.earlier else ():
            if getattr(spec, name) != (had := getattr(self.architecture, name)):
                raise ValueError(f"the run in init= has {name} {had}, which fine-tuning must keep")
        return spec


def choose_start(presets: dict[str, Preset], model: Any, init: PathLike | None, task: str) -> Start:
    """The first preset is the default, and lends its recipe to a user's network."""
    default = next(iter(presets))
    if isinstance(model, str):
        start = Start(model, *choose(presets, model))
    else:
        architecture, recipe = presets[default]
        start = Start(type(built(model)).__name__, architecture.changed(layer=OWN), recipe)
    if init is None:
        return start
    earlier = Run(init).whole().read_config(task)
    Run(init).whole().existing(MODEL)
    if earlier.is_own != start.is_own or (
        not start.is_own and model not in (default, earlier.model)
    ):
        kind = "your own network" if earlier.is_own else "the preset"
        raise ValueError(
            f"{init} holds {kind} {earlier.model}; to fine-tune it, model= must be that"
        )
    recipe = start.recipe if start.is_own else presets.get(earlier.model, earlier).recipe
    rate = recipe.learning_rate * _FINE_TUNING_RATE
    recipe = recipe.changed(learning_rate=rate, neighbours=earlier.recipe.neighbours)
    return Start(
        start.model if start.is_own else earlier.model, earlier.architecture, recipe, earlier
    )


def take_weights(network: paddle.nn.Layer, init: str, class_names: list[str]) -> None:
    """Start from the weights of an earlier run, but for the head if the classes differ."""
    earlier = Run(init).whole()
    weights = earlier.read_arrays(MODEL)
    if earlier.read_config().class_names != class_names:
        weights |= _head(network, len(class_names))
    load_weights(network, weights, f"{init} does not fit this network")


def _head(network: paddle.nn.Layer, classes: int) -> Arrays:
    """The weights of the last layer that has an output for each class."""
    for prefix, layer in reversed(list(network.named_sublayers(include_self=True))):
        if any(classes in (*w.shape[-1:], *w.shape[:1]) for w in layer.parameters(False)):
            return {f"{prefix}.{name}".lstrip("."): w for name, w in weights_of(layer).items()}
    raise ValueError(f"the network has no layer with {classes} outputs, one for each class")
