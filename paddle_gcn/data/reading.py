"""How to read a user's files, where the files alone do not say."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..checks import PathLike

BY_POSITION = ("*",)  # The features of a run that has no names for them: every other column.


class Reading(NamedTuple):
    data_dir: PathLike | None = None
    offline: bool = False
    encoding: str | None = None
    id_column: str | None = None
    label_column: str | None = None
    ignore_columns: Sequence[str] = ()
    nodes: PathLike | None = None
    edges: PathLike | None = None
    white: float | None = None  # Of 16-bit pictures. By default each file decides.
    # Data for a stored run is read as that run's was.
    classes: Sequence[str] = ()
    features: Sequence[str] | None = None
    needs_labels: bool = True

    def stored(self) -> dict[str, Any]:
        """What a run keeps, to read its data again."""
        names = "encoding", "id_column", "label_column", "ignore_columns", "nodes", "edges", "white"
        return {name: value for name in names if (value := getattr(self, name))}


def column_names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names))
