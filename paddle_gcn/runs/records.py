"""What `config.json` and `metrics.json` hold. The defaults are what older formats lack."""

from typing import Any, Literal, TypedDict

import msgspec
from msgspec import Struct, field

from .. import __version__
from ..specs import OWN, Count, Depth, GraphSpec, ImageSpec, NetworkSpec, NodeSpec, Positive, Recipe

FORMAT_VERSION = 2

Field = Literal["weights", "positions", "edge_features"]


class _ReadWith(Struct, forbid_unknown_fields=True):
    encoding: str = ""
    id_column: str = ""
    label_column: str = ""
    ignore_columns: list[str] = []
    nodes: str = ""
    edges: str = ""
    white: Positive = 1.0


class Config(Struct, frozen=True, kw_only=True, tag_field="task"):
    format_version: int = FORMAT_VERSION
    paddle_gcn_version: str = __version__
    model: str  # A preset, or the name of a user's class. It is never imported.
    dataset: str
    data_source: str | None = None
    data_checksum: int | None = None
    read_with: dict[str, Any] = {}  # The options that the data was read with.
    notes: list[str] = []  # What the run took as classes, features and split.
    init: str | None = None  # The run that it was fine-tuned from.
    class_names: list[str]
    seed: int
    recipe: Recipe
    architecture: NetworkSpec

    def __post_init__(self) -> None:
        msgspec.convert(self.read_with, _ReadWith)
        if len(self.class_names) != self.architecture.num_classes:
            raise ValueError("the class names do not match the architecture")

    @property
    def task(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def is_own(self) -> bool:
        return self.architecture.layer == OWN

    @property
    def data(self) -> str:
        """What loads its data again."""
        return self.data_source or self.dataset


class ImageConfig(Config, frozen=True, kw_only=True, tag="images"):
    architecture: ImageSpec
    preprocessing: Literal["digit", "resize"]


class NodeConfig(Config, frozen=True, kw_only=True, tag="nodes"):
    architecture: NodeSpec
    directed: bool = False
    num_nodes: Count | None = None
    feature_names: list[str] | None = None
    # What the graph has besides edges, and how wide it is.
    fields: dict[Field, int] = field(default_factory=lambda: {"weights": 1})
    runs: Count = 1
    depths: tuple[Depth, ...] = ()


class GraphConfig(Config, frozen=True, kw_only=True, tag="graphs"):
    architecture: GraphSpec
    feature_names: list[str] | None = None
    edge_feature_names: list[str] | None = None
    fields: dict[Field, int] = {}
    folds: Count = 10


AnyConfig = ImageConfig | NodeConfig | GraphConfig


class Epoch(TypedDict):
    epoch: int
    train_loss: float
    train_accuracy: float
    validation_loss: float
    validation_accuracy: float
    seconds: float


class Trial(Struct):
    """One of a run's trainings: a seed or a fold."""

    seed: int
    epoch: int
    validation_accuracy: float
    test_accuracy: float | None


class Metrics(Struct, kw_only=True):
    dataset: str
    model: str
    test_accuracy: float | None
    test_std: float | None = None
    test_size: int = 0
    validation_accuracy: float = 0.0
    train_seconds: float = 0.0
    parameters: int = 0
    trials: list[Trial] = []
    history: list[Epoch]  # Of the stored network.
    confusion: list[list[int]]  # Summed over the trials.
    depths: list[dict[str, Any]] = []
