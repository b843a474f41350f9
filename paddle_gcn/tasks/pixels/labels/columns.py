"""Find the label columns in a vector file's attribute table, and read their cells."""

from collections.abc import Sequence

import numpy as np

from ....data import cells
from ....data.labels import Written, label_text
from ....data.names import LABEL_COLUMNS, SURE_LABEL_COLUMNS, column_key
from ....data.text import decode
from ....notices import note, some_of
from .shapes import ShapeFile

_DBF_NAME = 10  # A Shapefile truncates column names to this length.
# Cells are joined by this to be decoded at once. No cell of a Shapefile contains a NUL, and the
# newline makes the line number in a decoding error equal the row.
_CELL_END = "\0\n"


def infer_column(files: Sequence[ShapeFile]) -> str | None:
    """The one column of labels that all the files have, or None if that is unclear."""
    shared = [name for name in files[0].columns if all(_find(file, name) for file in files)]
    keys = {name: column_key(name) for name in shared}
    sure = [name for name in shared if keys[name] in SURE_LABEL_COLUMNS]
    # In a vector file, a column named y is a coordinate and not a label.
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
    """The cells of each shape, with "" where one is missing. `known` has a run's class names."""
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
    """Refuse text such as "1,234".

    Vector formats have numeric columns, so there is no option to say what the comma means.
    """
    for (row, _), text in np.ndenumerate(written.cells):
        try:
            if "," in text:
                cells.number(text, decimal=None)
        except cells.AmbiguousNumber:
            problem = f"the comma of {text!r} may group thousands or mark decimals"
            raise written.error(row, f"{problem}; store it as a number") from None


def _find(file: ShapeFile, column: str) -> str | None:
    """The file's own spelling of a column's name, or None if it has no such column."""
    if column in file.columns:
        return column
    by_case = {name.casefold(): name for name in file.columns}
    by_key = {column_key(name): name for name in file.columns if column_key(name)}
    for name in (column.casefold(), column.casefold()[:_DBF_NAME]):
        if name in by_case:
            return by_case[name]
    return by_key.get(column_key(column))


def _column(file: ShapeFile, column: str) -> tuple[str, Sequence[object]]:
    """A column's name as the file spells it, and its cells.

    The name `a.b` means the member b of the JSON objects in the column a.
    """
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
    """A column's cells as text. Decoding is lazy, so unused columns may have any encoding."""
    values = file.columns[name]
    if not any(isinstance(cell, bytes) for cell in values):
        return values
    content = _CELL_END.encode().join(cell if isinstance(cell, bytes) else b"" for cell in values)
    return decode(f"{file.name}, column {name}", content, file.encoding).split(_CELL_END)


def _text(cell: object, known: Sequence[str]) -> str:
    if cell is None or cell != cell:  # NaN differs from itself.
        return ""
    if isinstance(cell, dict) and str(cell) not in known:
        # QuPath's classification is an object with a colour, and a name or a list of names.
        parts = cell.get("names")
        if isinstance(parts, list):
            return ": ".join(map(str, parts))
        name = cell.get("name", cell)
        return "" if name is None else str(name)
    return str(cell)
