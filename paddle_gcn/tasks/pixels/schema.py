"""How a run's scene and labels are read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from .io.bands import BandSchema
from .labels.legends import Legend


class SceneSchema(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The files of one scene, and the options of `load_scene`. A run has it as `read_with`."""

    scene: list[str] = []
    labels: str = ""
    test_labels: str | None = None
    label_column: str | list[str] | None = None
    unlabelled: int | float | None = None
    objective: str | None = None
    encoding: str | None = None
    raw_labels: bool = False  # Whether a raster of labels gives its stored values.

    def as_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)


class Inferred(NamedTuple):
    """What a run's first reading has inferred. Its config stores each part, also for arrays."""

    bands: BandSchema
    class_names: Sequence[str]
    legend: Legend | None
