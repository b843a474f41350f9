"""Where a new run starts from: a preset, a user's own network, or an earlier run."""

from typing import Any, NamedTuple

import paddle

from ..checks import PathLike, refuse
from ..runs.folder import MODEL, Arrays, Run
from ..runs.networks import built, load_weights, misfits, weights_of
from ..runs.records import Config
from ..runs.task import Task
from ..specs import OWN, UNSCALED, Recipe, choose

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
        spec = self.architecture.changed(dropout=dropout, target_scaling=UNSCALED, **shape)
        for name in shape if self.earlier else ():
            if getattr(spec, name) != (had := getattr(self.architecture, name)):
                raise ValueError(f"the run in init= has {name} {had}, which fine-tuning must keep")
        return spec


def choose_start(kind: type[Task], model: Any, init: PathLike | None) -> Start:
    """The first preset is the default, and lends its recipe to a user's network."""
    presets, default = kind.presets, next(iter(kind.presets))
    if isinstance(model, str):
        start = Start(model, *choose(presets, model))
    else:
        architecture, recipe = presets[default]
        start = Start(type(built(model)).__name__, architecture.changed(layer=OWN), recipe)
    if init is None:
        return start
    earlier = kind.open(Run(init).whole()).config
    Run(init).whole().existing(MODEL)
    if earlier.is_own != start.is_own or (
        not start.is_own and model not in (default, earlier.model)
    ):
        held = "your own network" if earlier.is_own else "the preset"
        raise ValueError(
            f"{init} holds {held} {earlier.model}; to fine-tune it, model= must be that"
        )
    recipe = start.recipe if start.is_own else presets.get(earlier.model, earlier).recipe
    rate = recipe.learning_rate * _FINE_TUNING_RATE
    recipe = recipe.changed(learning_rate=rate, neighbours=earlier.recipe.neighbours)
    return Start(
        start.model if start.is_own else earlier.model, earlier.architecture, recipe, earlier
    )


def keeps_head(config: Config, earlier: Config) -> bool:
    return (earlier.objective, earlier.class_names) == (config.objective, config.class_names)


def take_weights(network: paddle.nn.Layer, config: Config) -> None:
    """Start from the weights of an earlier run, but for the head if it predicted something else."""
    earlier = Run(str(config.init)).whole()
    weights = earlier.read_arrays(MODEL)
    if not keeps_head(config, earlier.read_config()):
        weights |= _head(network, len(config.class_names), set(misfits(network, weights)))
    load_weights(network, weights, f"{config.init} does not fit this network")


def _head(network: paddle.nn.Layer, outputs: int, changed: set[str]) -> Arrays:
    """The weights of the last layer with that many outputs. It has the changed shapes, if any."""
    heads = [
        {f"{prefix}.{name}".lstrip("."): w for name, w in weights_of(layer).items()}
        for prefix, layer in network.named_sublayers(include_self=True)
        if any(outputs in (*w.shape[-1:], *w.shape[:1]) for w in layer.parameters(False))
    ]
    if not heads:
        raise ValueError(f"the network has no layer with {outputs} outputs")
    return ([head for head in heads if changed <= head.keys()] or heads)[-1]
