"""`Source`, a data set that is being read, and the types that every layout's reader returns."""

import functools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, cast

from ....checks import PathLike
from ....data.labels import Written
from ....data.tables import Table
from ....objectives import DEFAULT, objective_named
from ..decoding import Pictures
from .finding import PictureIndex, unwrapped
from .repeats import LabelledImages

_TABLE = re.compile(r"(?i).+\.(csv|tsv|txt)(\.gz)?")


class WrittenSplit(NamedTuple):
    """One split, with its labels as the files hold them."""

    pictures: Pictures
    written: Written  # Their labels.
    name: str | None = None  # "train", "validation" or "test", if the data says it.


class Examples(NamedTuple):
    splits: list[LabelledImages]  # Of several, the first is for training and the last is the test.
    class_names: list[str]


@dataclass
class Source:
    """It caches what it has opened, so that inference and reading parse each file only once."""

    dataset: object  # A path, or a data set in Python.
    objective: str = DEFAULT
    classes: Sequence[str] = ()  # The classes of the existing run that reads it, if any.
    label_columns: Sequence[str] = ()  # Where that run found its labels.
    needs_labels: bool = True
    is_only_tested: bool = False  # If so, only its last split is wanted.
    tables: dict[Path, Table] = field(default_factory=dict, repr=False)
    examples: Examples | None = field(default=None, repr=False)

    @property
    def is_path(self) -> bool:
        return isinstance(self.dataset, str | os.PathLike)

    @property
    def path(self) -> Path:
        return Path(cast(PathLike, self.dataset)).expanduser()

    @property
    def name(self) -> str:
        if not self.is_path:
            return type(self.dataset).__name__
        resolved = self.path.resolve()
        return resolved.name if resolved.is_dir() else resolved.stem

    @property
    def origin(self) -> str:
        """Its name in messages."""
        return str(self.path.resolve()) if self.is_path else self.name

    @property
    def has_classes(self) -> bool:
        return objective_named(self.objective).has_classes

    @functools.cached_property
    def root(self) -> Path:
        """The folder that holds its lists or class folders."""
        return unwrapped(self.path) if self.path.is_dir() else self.path.parent

    @functools.cached_property
    def pictures(self) -> PictureIndex:
        return PictureIndex(self.root)


def is_table(path: Path) -> bool:
    return bool(_TABLE.fullmatch(path.name)) and path.is_file()
