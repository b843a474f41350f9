"""How a run's scene and labels are read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from .io.bands import BandSchema
from .labels.legends import Legend


class SceneSchema(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The files and the options of `load_scene`. A run has it as `read_with`.

    Several scenes are a list of files each. Their labels are one file for all, or a list.
    """

    scene: list[str | list[str]] = []
    labels: str | list[str | None] = ""
    test_labels: str | list[str | None] | None = None
    label_column: str | list[str] | None = None
    unlabelled: int | float | None = None
    objective: str | None = None
    encoding: str | None = None
    raw_labels: bool = False  # Whether a raster of labels gives its stored values.

    @property
    def scenes(self) -> list[list[str]]:
        """The files of each."""
        bands = [each for each in self.scene if isinstance(each, str)]
        return [bands] if bands else [each for each in self.scene if isinstance(each, list)]

    @property
    def label_files(self) -> list[str]:
        both = self.labels, self.test_labels
        files = [file for each in both for file in (each if isinstance(each, list) else [each])]
        return list(dict.fromkeys(filter(None, files)))

    def as_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)


class Inferred(NamedTuple):
    """What a run's first reading has inferred. Its config stores each part, also for arrays."""

    bands: BandSchema
    class_names: Sequence[str]
    legend: Legend | None
