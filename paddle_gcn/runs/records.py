"""What `config.json` and `metrics.json` hold."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from .. import __version__
from ..objectives import DEFAULT, Objective, objective_named
from ..specs import OWN, NetworkSpec, Recipe

FORMAT_VERSION = 4

Field = Literal["weights", "positions", "edge_features"]
Record = dict[str, Any]  # Of an epoch or a trial. Its keys have the names of the scores.
FileName = Annotated[str, Meta(pattern=r"\A\w[\w.-]*\Z")]


class Config(Struct, frozen=True, kw_only=True):
    """A task adds its own fields in a subclass."""

    task: str
    format_version: int = FORMAT_VERSION
    paddle_gcn_version: str = __version__
    objective: str = DEFAULT
    model: str  # A preset, or the name of a user's class. It is never imported.
    loss: str | None = None  # Likewise the name of a user's loss.
    optimizer: str | None = None  # And of the function that builds a user's optimizer.
    callbacks: list[str] = []  # And of their classes.
    loss_gets_user_units: bool = True  # And not standardized targets.
    dataset: str
    data_source: str | None = None
    data_checksum: int | None = None
    held_out_checksum: int | None = None  # Of what `data_checksum` does not cover.
    read_with: dict[str, Any] = {}  # The schema that the data is read with.
    notes: list[str] = []  # What the run took as classes, features and split.
    init: str | None = None  # The run that it was fine-tuned from.
    keeps_head: bool = False  # Of that run, and with it the scale of the targets.
    files: tuple[FileName, ...] = ()  # What the run may write, besides what all runs do.
    is_usable_unfinished: bool = False  # Whether its stored network is its result at any time.
    class_names: list[str]
    seed: int
    recipe: Recipe
    architecture: NetworkSpec

    def __post_init__(self) -> None:
        objective_named(self.objective)
        count = self.architecture.num_classes
        scaling = self.architecture.target_scaling
        scaled = count * (scaling.kind != "none")
        if len(self.class_names) != count or not len(scaling.mean) == len(scaling.std) == scaled:
            raise ValueError("the class names do not match the architecture")

    @property
    def is_own(self) -> bool:
        return self.architecture.layer == OWN

    @property
    def data(self) -> str:
        """What loads its data again."""
        return self.data_source or self.dataset

    def objective_of(self, architecture: NetworkSpec) -> Objective:
        return objective_named(self.objective)(self.class_names, architecture.target_scaling)


class Metrics(Struct, kw_only=True):
    dataset: str
    model: str
    objective: str = DEFAULT
    # The objective's scores, such as "test_accuracy", and its details. The file has them on top.
    results: dict[str, Any] = {}
    test_std: float | None = None
    test_size: int = 0
    train_seconds: float = 0.0
    parameters: int = 0
    trials: list[Record] = []  # A seed or a fold each.
    history: list[Record]  # Of the stored network.
    depths: list[Record] = []

    def as_dict(self) -> dict[str, Any]:
        content = msgspec.to_builtins(self)
        first = {name: content[name] for name in ("dataset", "model", "objective")}
        scores = {
            name: each for name, each in self.results.items() if not isinstance(each, list | dict)
        }
        return first | scores | content.pop("results") | content

    @classmethod
    def from_dict(cls, content: Any) -> "Metrics":
        metrics = msgspec.convert(content, cls)
        metrics.results = {k: v for k, v in content.items() if k not in cls.__struct_fields__}
        score = next(iter(objective_named(metrics.objective).titles))
        scores = [content[f"test_{score}"], content.setdefault(f"validation_{score}", 0.0)]
        msgspec.convert(scores, list[float | None])
        keys = "epoch", "seconds", "train_loss", "validation_loss"
        keys += f"train_{score}", f"validation_{score}"  # type: ignore[assignment]
        msgspec.convert([epoch[key] for epoch in metrics.history for key in keys], list[float])
        return metrics
