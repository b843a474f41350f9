"""Where a new run starts from: a preset, a user's own network, or an earlier run."""

from typing import Any, NamedTuple, TypeVar

import paddle

from ..checks import refuse
from ..files import resolved
from ..reports import report_named
from ..runs.folder import MODEL, Arrays, Run
from ..runs.networks import built, load_weights, misfits, weights_of
from ..runs.records import Config
from ..runs.task import Task
from ..specs import OWN, UNSCALED, Recipe, choose
from .options import Options

AnyConfig = TypeVar("AnyConfig", bound=Config)

_FINE_TUNING_RATE = 0.2  # Of the preset's.


class Initialization(NamedTuple):
    task_type: type[Task]
    options: Options
    model: str
    architecture: Any
    recipe: Recipe  # The preset's, before the options are applied.
    earlier: Any = None  # The config of the run to fine-tune.

    @property
    def is_own(self) -> bool:
        return bool(self.architecture.layer == OWN)

    def shaped(self, **overrides: Any) -> Any:
        """The architecture with the user's options, or in place of some, with `overrides`."""
        shape = self.options.of_network() | overrides
        if self.is_own:
            refuse(shape, "shapes a preset; set it in your own network")
        spec = self.architecture.changed(target_scaling=UNSCALED, **shape)
        for name in shape.keys() - {"dropout"} if self.earlier else ():
            had = getattr(self.architecture, name)
            if getattr(spec, name) != had:
                raise ValueError(f"the run in init= has {name} {had}, which fine-tuning must keep")
        return spec

    def config(
        self, kind: type[AnyConfig], data: Any, architecture: Any, **of_task: Any
    ) -> AnyConfig:
        """A task's config, with the fields that every config has."""
        options = self.options
        class_names = list(map(str, data.class_names))
        keeps_head = _predicts(self.earlier, data.objective, class_names)
        if keeps_head:
            scaling = self.earlier.architecture.target_scaling
            architecture = architecture.changed(target_scaling=scaling)
        callbacks = options.callbacks or []
        figure = report_named(data.objective).figure
        return kind(
            task=self.task_type.name,
            objective=data.objective,
            model=self.model,
            loss=_name_of(options.loss),
            optimizer=_name_of(options.optimizer),
            callbacks=[type(each).__name__ for each in _as_list(callbacks)],
            dataset=data.name,
            data_source=data.source,
            read_with={key: value for key, value in data.read_with.items() if key != "directed"},
            data_checksum=self.task_type.checksum(data),
            held_out_checksum=self.task_type.held_out_checksum(data),
            class_names=class_names,
            seed=int(options.seed),
            init=None if options.init is None else str(resolved(options.init)),
            keeps_head=keeps_head,
            files=("accuracy.png", f"{figure}.png", *self.task_type.files),
            architecture=architecture,
            **of_task,
        )


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple) else [values]


def _name_of(code: object) -> str | None:
    return None if code is None else getattr(code, "__name__", type(code).__name__)


def choose_initialization(
    task_type: type[Task], options: Options, default_model: str
) -> Initialization:
    """The first preset lends its recipe to a user's network."""
    presets = task_type.presets
    if options.network is None:
        model = default_model if options.model is None else str(options.model)
        start = Initialization(task_type, options, model, *choose(presets, model))
    else:
        architecture, recipe = next(iter(presets.values()))
        name = type(built(options.network)).__name__
        start = Initialization(task_type, options, name, architecture.changed(layer=OWN), recipe)
    if options.init is None:
        return start
    run = Run(options.init).whole()
    earlier = task_type.open(run).config
    run.existing(MODEL)
    is_other_preset = not start.is_own and options.model not in (None, earlier.model)
    if earlier.is_own != start.is_own or is_other_preset:
        held = "your own network" if earlier.is_own else "the preset"
        raise ValueError(
            f"{options.init} holds {held} {earlier.model}; to fine-tune it, model= must be that"
        )
    if not start.is_own:
        start = start._replace(
            model=earlier.model, recipe=presets.get(earlier.model, earlier).recipe
        )
    rate = start.recipe.learning_rate * _FINE_TUNING_RATE
    recipe = start.recipe.changed(learning_rate=rate, neighbours=earlier.recipe.neighbours)
    return start._replace(architecture=earlier.architecture, recipe=recipe, earlier=earlier)


def _predicts(earlier: Config | None, objective: str, class_names: list[str]) -> bool:
    return earlier is not None and (earlier.objective, earlier.class_names) == (
        objective,
        class_names,
    )


def take_weights(network: paddle.nn.Layer, config: Config) -> None:
    """Start from the weights of an earlier run, but for the head if it predicted something else."""
    earlier = Run(str(config.init)).whole()
    weights = earlier.read_arrays(MODEL)
    if not _predicts(earlier.read_config(), config.objective, config.class_names):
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
