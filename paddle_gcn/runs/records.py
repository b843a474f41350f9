"""What `config.json` and `metrics.json` hold."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from .. import __version__
from ..objectives import DEFAULT, Objective, objective_named
from ..specs import OWN, NetworkSpec, Recipe

FORMAT_VERSION = 4

Field = Literal["weights", "positions", "edge_features"]
Record = dict[str, Any]  # The scores of an epoch or a trial, by name.
FileName = Annotated[str, Meta(pattern=r"\A\w[\w.-]*\Z")]


class Config(Struct, frozen=True, kw_only=True):
    """The content of `config.json`. A task adds its own fields in a subclass."""

    task: str
    format_version: int = FORMAT_VERSION
    paddle_gcn_version: str = __version__
    objective: str = DEFAULT
    # A run stores only the names of the user's code, and never imports them.
    model: str  # A preset, or the class of a custom network.
    loss: str | None = None
    optimizer: str | None = None  # The function that builds a custom optimizer.
    callbacks: list[str] = []  # The classes of the user's callbacks.
    loss_gets_user_units: bool = True  # If not, a custom loss gets standardized targets.
    dataset: str
    data_source: str | None = None
    data_checksum: int | None = None
    held_out_checksum: int | None = None  # For data that `data_checksum` does not cover.
    read_with: dict[str, Any] = {}  # The schema that the data is read with.
    notes: list[str] = []  # Lines that describe the classes, the features and the split.
    init: str | None = None  # The run that it was fine-tuned from.
    keeps_head: bool = False  # Whether it keeps that run's head and target scaling.
    files: tuple[FileName, ...] = ()  # The files that it may write, besides those of every run.
    is_usable_unfinished: bool = False  # Whether its stored network may be used before it ends.
    class_names: list[str]
    seed: int
    recipe: Recipe
    architecture: NetworkSpec

    def __post_init__(self) -> None:
        objective_named(self.objective)
        num_classes = self.architecture.num_classes
        scaling = self.architecture.target_scaling
        num_scaled = 0 if scaling.kind == "none" else num_classes
        scaling_fits = len(scaling.mean) == len(scaling.std) == num_scaled
        if len(self.class_names) != num_classes or not scaling_fits:
            raise ValueError("the class names do not match the architecture")

    @property
    def is_custom(self) -> bool:
        """Whether the run holds a custom network, and not a preset."""
        return self.architecture.layer == OWN

    @property
    def data(self) -> str:
        """The path or the name from which the run's data can be loaded again."""
        return self.data_source or self.dataset

    def objective_of(self, architecture: NetworkSpec) -> Objective:
        return objective_named(self.objective)(self.class_names, architecture.target_scaling)


class Metrics(Struct, kw_only=True):
    """The content of `metrics.json`."""

    dataset: str
    model: str
    objective: str = DEFAULT
    # The objective's scores, such as "test_accuracy", and its details. In the file they are
    # top-level keys.
    results: dict[str, Any] = {}
    test_std: float | None = None
    test_size: int = 0
    train_seconds: float = 0.0
    parameters: int = 0
    trials: list[Record] = []  # One for each seed or fold.
    history: list[Record]  # The epochs of the stored network.
    depths: list[Record] = []

    def as_dict(self) -> dict[str, Any]:
        content = msgspec.to_builtins(self)
        header = {name: content[name] for name in ("dataset", "model", "objective")}
        scores = {
            name: each for name, each in self.results.items() if not isinstance(each, list | dict)
        }
        results = content.pop("results")
        # The order is for a reader: the names, then the scores, and then the long lists.
        return header | scores | results | content

    @classmethod
    def from_dict(cls, content: Any) -> "Metrics":
        metrics = msgspec.convert(content, cls)
        metrics.results = {k: v for k, v in content.items() if k not in cls.__struct_fields__}

        # Check the scores that figures and tables rely on. `convert` raises on a wrong type.
        score = next(iter(objective_named(metrics.objective).titles))
        scores = [content[f"test_{score}"], content.setdefault(f"validation_{score}", 0.0)]
        msgspec.convert(scores, list[float | None])
        keys = ["epoch", "seconds", "train_loss", "validation_loss"]
        keys += [f"train_{score}", f"validation_{score}"]
        msgspec.convert([epoch[key] for epoch in metrics.history for key in keys], list[float])
        return metrics
