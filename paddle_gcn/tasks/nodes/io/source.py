"""Finds and opens the two tables of a graph. Inference and reading share what has been parsed."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....checks import PathLike
from ....data.sources import visible
from ....data.tables import Table
from ....notices import note, some_of

_NAMES = {"nodes": r"node|vert|节点", "edges": r"edge|link|relation|边"}
_SUFFIXES = {"nodes": "csv|tsv|txt", "edges": "csv|tsv|txt|mtx"}


class Columns:
    """The columns of a table. Each is parsed when it is first needed, and then kept."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.lines = np.empty(0, np.int64)
        self.numbers: dict[int, np.ndarray] = {}  # With NaN for missing values.
        self.texts: dict[int, np.ndarray] = {}

    def load(self, numbers: Sequence[int] = (), texts: Collection[int] = ()) -> None:
        """Parse those columns in one pass."""
        new_numbers = [column for column in numbers if column not in self.numbers]
        new_texts = [column for column in texts if column not in self.texts]
        if not (new_numbers or new_texts):
            return
        rows = self.table.read(new_numbers, new_texts)
        self.lines = rows.lines
        self.numbers.update(zip(new_numbers, np.asfortranarray(rows.numbers).T, strict=True))
        self.texts.update(rows.texts)

    def text(self, column: int) -> np.ndarray:
        self.load(texts=[column])
        return self.texts[column]

    def drop_header(self) -> None:
        """Take the first row as data."""
        self.table = self.table.without_header()
        self.numbers.clear()
        self.texts.clear()


class Source(NamedTuple):
    folder: Path
    nodes: Columns
    edges: Columns

    def file_name(self, columns: Columns) -> str:
        """The path to store in a schema: only the name, if the file is in the folder."""
        path = columns.table.path.resolve()
        if path.parent == self.folder.resolve():
            return path.name
        return str(path)


def given_file(folder: Path, kind: str, name: PathLike) -> Path:
    """The file that the option `kind` names, in the folder or else from the working directory."""
    path = Path(name).expanduser()
    for candidate in (folder / path, path):
        if candidate.is_file():
            return candidate
    raise ValueError(f"{name} is not a file; check {kind}=")


def usual_file(folder: Path, kind: str, remedy: str) -> Path:
    """Find the file of "nodes" or of "edges" by its usual names."""
    suffix = re.compile(rf"(\.({_SUFFIXES[kind]}))+(\.gz)?$")
    stems = {
        path: suffix.sub("", path.name.lower())
        for path in visible(folder)
        if path.is_file() and suffix.search(path.name.lower())
    }
    exact = [path for path, stem in stems.items() if stem == kind]
    similar = [path for path, stem in stems.items() if re.search(_NAMES[kind], stem)]
    matrices = [path for path in stems if ".mtx" in path.name.lower()]
    found = exact or similar or matrices
    found.sort(key=lambda path: path.suffix.lower() not in (".csv", ".tsv"))
    if not found:
        raise ValueError(f"{folder} has no {kind}.csv; {remedy}")
    if len(found) > 1 and not exact:
        names = some_of([path.name for path in found])
        raise ValueError(f"{folder} has no {kind}.csv, and any of {names} may be it; {remedy}")
    if len(found) > 1 or not exact:
        note(f"the {kind} are read from {found[0].name}")
    return found[0]
