"""Which columns of a file of shapes hold the labels, and what their cells say."""

from collections.abc import Sequence

import numpy as np

from ....data import cells
from ....data.labels import Written, label_text
from ....data.names import LABEL_COLUMNS, SURE_LABEL_COLUMNS, column_key
from ....data.text import decode
from ....notices import note, some_of
from .shapes import ShapeFile

_DBF_NAME = 10  # A Shapefile cuts the name of a column to so many letters.
_CELL_END = "\0\n"  # No cell of a Shapefile has a NUL, and a message counts the lines.


def infer_column(files: Sequence[ShapeFile]) -> str | None:
    """The one column of labels that all the files have, or None if that is unclear."""
    shared = [name for name in files[0].columns if all(_find(file, name) for file in files)]
    keys = {name: column_key(name) for name in shared}
    sure = [name for name in shared if keys[name] in SURE_LABEL_COLUMNS]
    # Among shapes, y is a coordinate.
    likely = [name for name in shared if keys[name] in LABEL_COLUMNS and keys[name] != "y"]
    chosen = sure or likely or shared
    if len(chosen) != 1:
        return None
    if list(files[0].columns) != ["label"]:
        source = some_of([file.name for file in files])
        note(
            f"{source}: the labels are from the column {chosen[0]}; for another, pass label_column="
        )
    return chosen[0]


def has_columns(file: ShapeFile, columns: Sequence[str]) -> bool:
    return bool(columns) and all(_find(file, column) for column in columns)


def read_columns(
    file: ShapeFile, columns: Sequence[str], unlabelled: float | None, known: Sequence[str] = ()
) -> Written:
    """The cells of each shape, with "" for what is missing. `known` are a run's classes."""
    table = np.empty((len(file.geometries), len(columns)), object)
    blank = "" if unlabelled is None else label_text(unlabelled)
    names = []
    for index, column in enumerate(columns):
        name, values = _column(file, column)
        texts = [_text(cell, known) for cell in values]
        table[:, index] = ["" if label_text(text) == blank else text for text in texts]
        names.append(name)
    return Written(file.name, table, names)


def refuse_unclear_numbers(written: Written) -> None:
    """A file of shapes has columns of numbers, so no option says what a comma in text means."""
    for (row, _), text in np.ndenumerate(written.cells):
        try:
            if "," in text:
                cells.number(text, decimal=None)
        except cells.AmbiguousNumber:
            problem = f"the comma of {text!r} may group thousands or mark decimals"
            raise written.error(row, f"{problem}; store it as a number") from None


def _find(file: ShapeFile, column: str) -> str | None:
    if column in file.columns:
        return column
    by_case = {name.casefold(): name for name in file.columns}
    by_key = {column_key(name): name for name in file.columns if column_key(name)}
    for name in (column.casefold(), column.casefold()[:_DBF_NAME]):
        if name in by_case:
            return by_case[name]
    return by_key.get(column_key(column))


def _column(file: ShapeFile, column: str) -> tuple[str, Sequence[object]]:
    """Its name as the file spells it, and its cells. `a.b` is the member b of the objects in a."""
    name = _find(file, column)
    if name is not None:
        return name, _decoded(file, name)
    outer, _, member = column.rpartition(".")
    objects = file.columns.get(outer, [])
    if not any(isinstance(cell, dict) and member in cell for cell in objects):
        present = some_of(list(file.columns)) or "none"
        raise ValueError(f"{file.name} has no column {column!r}, only {present}")
    return column, [cell.get(member) if isinstance(cell, dict) else None for cell in objects]


def _decoded(file: ShapeFile, name: str) -> Sequence[object]:
    """Only a column that is read must decode."""
    values = file.columns[name]
    if not any(isinstance(cell, bytes) for cell in values):
        return values
    content = _CELL_END.encode().join(cell if isinstance(cell, bytes) else b"" for cell in values)
    return decode(f"{file.name}, column {name}", content, file.encoding).split(_CELL_END)


def _text(cell: object, known: Sequence[str]) -> str:
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, dict) and str(cell) not in known:
        # QuPath's class is an object with a colour, and a name or the names of its parts.
        parts = cell.get("names")
        name = ": ".join(map(str, parts)) if isinstance(parts, list) else cell.get("name", cell)
        return "" if name is None else str(name)
    return str(cell)
