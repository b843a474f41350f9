"""What a new run starts from: a preset, a custom network, or a pretrained run to fine-tune."""

from typing import Any, NamedTuple, TypeVar

import paddle

from ..checks import PathLike, refuse
from ..files import resolved
from ..reports import report_named
from ..runs.folder import MODEL, Arrays, Run
from ..runs.networks import built, load_weights, mismatched_weights, weights_of
from ..runs.records import Config
from ..runs.task import Task
from ..specs import OWN, UNSCALED, Recipe, choose
from .custom_callbacks import as_list
from .options import Options

AnyConfig = TypeVar("AnyConfig", bound=Config)

_FINE_TUNING_FACTOR = 0.2  # Fine-tuning multiplies the preset's learning rate by it.


class Initialization(NamedTuple):
    """The network and the recipe that a new run begins with. A `Trainer` makes a config of it."""

    task_type: type[Task]
    options: Options
    model: str  # The name of the preset, or of the custom network's class.
    architecture: Any  # The task's subclass of `NetworkSpec`.
    recipe: Recipe  # The preset's, before the options are applied.
    pretrained: Any = None  # The config of the pretrained run, if there is one.

    @property
    def is_custom(self) -> bool:
        """Whether the network is a custom one, and not a preset."""
        return bool(self.architecture.layer == OWN)

    def shaped(self, **overrides: Any) -> Any:
        """The architecture with the user's options applied. `overrides` replace some of those."""
        changes = self.options.of_network() | overrides
        if self.is_custom:
            refuse(changes, "shapes a preset; set it in your own network")
        spec = self.architecture.changed(target_scaling=UNSCALED, **changes)
        if self.pretrained:
            for name in changes.keys() - {"dropout"}:  # Dropout has no weights, so it may change.
                had = getattr(self.architecture, name)
                if getattr(spec, name) != had:
                    raise ValueError(
                        f"the run in init= has {name} {had}, which fine-tuning must keep"
                    )
        return spec

    def config(
        self, kind: type[AnyConfig], data: Any, architecture: Any, **task_fields: Any
    ) -> AnyConfig:
        """Build a task's config from the fields that all tasks share, and from `task_fields`."""
        options = self.options
        class_names = list(map(str, data.class_names))
        keeps_head = _has_same_outputs(self.pretrained, data.objective, class_names)
        if keeps_head:
            scaling = self.pretrained.architecture.target_scaling
            architecture = architecture.changed(target_scaling=scaling)
        figure = report_named(data.objective).figure
        return kind(
            task=self.task_type.name,
            objective=data.objective,
            model=self.model,
            loss=_name_of(options.loss),
            optimizer=_name_of(options.optimizer),
            callbacks=[type(each).__name__ for each in as_list(options.callbacks)],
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
            **task_fields,
        )


def _name_of(code: object) -> str | None:
    """The name of a user's function, or the class name of a callable object."""
    if code is None:
        return None
    return getattr(code, "__name__", type(code).__name__)


def choose_initialization(
    task_type: type[Task], options: Options, default_model: str
) -> Initialization:
    if options.network is None:
        model = default_model if options.model is None else str(options.model)
        architecture, recipe = choose(task_type.presets, model)
    else:  # A custom network trains with the recipe of the first preset.
        model = type(built(options.network)).__name__
        architecture, recipe = next(iter(task_type.presets.values()))
        architecture = architecture.changed(layer=OWN)
    initialization = Initialization(task_type, options, model, architecture, recipe)
    if options.init is None:
        return initialization
    return _for_fine_tuning(initialization, options.init)


def _for_fine_tuning(fresh: Initialization, init: PathLike) -> Initialization:
    """Take the architecture of the pretrained run in `init`, and lower the learning rate."""
    run = Run(init).whole()
    pretrained = fresh.task_type.open(run).config
    run.existing(MODEL)
    is_other_preset = not fresh.is_custom and fresh.options.model not in (None, pretrained.model)
    if pretrained.is_custom != fresh.is_custom or is_other_preset:
        held = "your own network" if pretrained.is_custom else "the preset"
        raise ValueError(
            f"{init} holds {held} {pretrained.model}; to fine-tune it, model= must be that"
        )

    model = fresh.model
    recipe = fresh.recipe
    if not fresh.is_custom:
        model = pretrained.model
        # If this version has no such preset, the run's stored recipe serves.
        recipe = fresh.task_type.presets.get(model, pretrained).recipe
    recipe = recipe.changed(
        learning_rate=recipe.learning_rate * _FINE_TUNING_FACTOR,
        neighbours=pretrained.recipe.neighbours,
    )
    return fresh._replace(
        model=model, architecture=pretrained.architecture, recipe=recipe, pretrained=pretrained
    )


def _has_same_outputs(pretrained: Config | None, objective: str, class_names: list[str]) -> bool:
    if pretrained is None:
        return False
    return pretrained.objective == objective and pretrained.class_names == class_names


def load_pretrained(network: paddle.nn.Layer, config: Config) -> None:
    """Load the weights of the run in `config.init`. If its outputs differ, the head stays new."""
    pretrained = Run(str(config.init)).whole()
    weights = pretrained.read_arrays(MODEL)
    if not _has_same_outputs(pretrained.read_config(), config.objective, config.class_names):
        mismatched = set(mismatched_weights(network, weights))
        weights |= _head_weights(network, len(config.class_names), mismatched)
    load_weights(network, weights, f"{config.init} does not fit this network")


def _head_weights(network: paddle.nn.Layer, num_outputs: int, mismatched: set[str]) -> Arrays:
    """The weights of the head, which is the last layer with that many outputs.

    A layer that holds all the `mismatched` weights is preferred.
    """
    candidates = []
    for prefix, layer in network.named_sublayers(include_self=True):
        if _may_have_outputs(layer, num_outputs):
            weights = weights_of(layer).items()
            candidates.append({f"{prefix}.{name}".lstrip("."): array for name, array in weights})
    if not candidates:
        raise ValueError(f"the network has no layer with {num_outputs} outputs")
    preferred = [weights for weights in candidates if mismatched <= weights.keys()]
    return (preferred or candidates)[-1]


def _may_have_outputs(layer: paddle.nn.Layer, count: int) -> bool:
    """The outputs are the last axis of a linear weight, and the first of a convolution's."""
    shapes = [weight.shape for weight in layer.parameters(include_sublayers=False)]
    return any(count in (shape[0], shape[-1]) for shape in shapes if len(shape))
