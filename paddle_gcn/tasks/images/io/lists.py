"""Read images that a file lists with their labels: PaddleClas lists, and Kaggle-style tables."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from ....data.labels import Written
from ....data.names import TRAIN, split_in_name
from ....data.rasters.pillow import PICTURE_SUFFIX
from ....data.tables import Table
from ....data.text import read_text
from ....notices import note, some_of
from .columns import column_indices, open_table, split_in_cell, with_table_schema
from .finding import note_unread
from .lines import Entry, read_lines
from .schema import ImageSchema, TableSchema
from .source import Source, WrittenSplit

_NUMBERED_CLASS = re.compile(r"(\d+)[\s,;:|]+(.+)")
_ANNOTATION_FILE = re.compile(rf"(?:{PICTURE_SUFFIX}|(?i:\.(?:xml|json|txt|npy|mat)))$")


def read_lists(source: Source, schema: ImageSchema) -> list[WrittenSplit]:
    used = [source.root / table_schema.file for table_schema in schema.tables]
    declared = {}
    if schema.class_list:
        used.append(source.root / schema.class_list)
        declared = _read_class_list(used[-1], schema.encoding)
    splits = [
        split._replace(written=split.written._replace(declared=declared))
        for table_schema in schema.tables
        for split in _read_list(source, table_schema, schema)
    ]
    if source.needs_labels:
        note_unread(source.root, used + [file for each in splits for file in each.pictures], [])
    return splits


def _read_class_list(path: Path, encoding: str | None) -> dict[str, str]:
    """The class name for each index, in order. A line is "3 cat", or just "cat"."""
    lines = [line.strip().strip(",;") for line in read_text(path, encoding).splitlines()]
    lines = list(filter(None, lines))
    matches = filter(None, map(_NUMBERED_CLASS.fullmatch, lines))
    pairs = sorted((int(match[1]), match[2]) for match in matches)
    if 2 * len(pairs) < len(lines):
        pairs = list(enumerate(lines))
    counts = Counter(name for _, name in pairs)
    return {
        str(number): name if counts[name] == 1 else f"{name} {number}" for number, name in pairs
    }


def _read_list(
    source: Source, table_schema: TableSchema, schema: ImageSchema
) -> list[WrittenSplit]:
    table = with_table_schema(
        open_table(source, source.root / table_schema.file, schema), table_schema
    )
    names = None
    if table_schema.form == "lines":
        entries = read_lines(table, source.objective == "multilabel")
    else:
        entries = _read_rows(table, table_schema)
    if table_schema.form == "header":
        names = [
            table.header[column] for column in column_indices(table, table_schema.label_columns)
        ]
    groups = _by_split(source, table, entries)
    if source.needs_labels:
        _check_labels(source, table, entries)
    splits = []
    for name, group in groups.items():
        labels = np.array([entry.labels for _, entry in group], object)
        lines = [entry.line for _, entry in group]
        written = Written(table.path, labels, names=names, lines=lines, decimal=table.decimal)
        splits.append(WrittenSplit([file for file, _ in group], written, name))
    return splits


def _read_rows(table: Table, table_schema: TableSchema) -> list[Entry]:
    (file_column,) = column_indices(table, [table_schema.picture_column])
    label_columns = column_indices(table, table_schema.label_columns)
    split_columns = column_indices(table, [table_schema.split_column])
    lines, _, texts = table.read(texts=[file_column, *label_columns, *split_columns])
    entries = []
    for row, line in enumerate(lines.tolist()):
        labels = [texts[column][row] for column in label_columns]
        split = texts[split_columns[0]][row] if split_columns else None
        entries.append(
            Entry(line=line, picture=texts[file_column][row], labels=labels, split=split)
        )
    return entries


def _by_split(
    source: Source, table: Table, entries: list[Entry]
) -> dict[str | None, list[tuple[Path, Entry]]]:
    """A row's split comes from its split column, the list's name, or the image's folder."""
    listed_split = split_in_name(table.path.name)
    groups: dict[str | None, list[tuple[Path, Entry]]] = {}
    missing = []
    for entry in entries:
        split = listed_split if entry.split is None else split_in_cell(entry.split)
        files = source.pictures.named(entry.picture, split)
        if len(files) > 1:
            choices = some_of([str(file.relative_to(source.root)) for file in files], 3)
            raise table.error(entry.line, f"{entry.picture!r} may be {choices}; write its path")
        if not files:
            missing.append(f"{entry.picture!r} on line {entry.line}")
            continue
        if entry.split is not None and split is None:
            raise table.error(entry.line, f"the split is {entry.split!r}; write train, val or test")
        split = split or source.pictures.split_of(files[0]) or TRAIN
        if not source.needs_labels:
            split = None  # Prediction keeps the order of the rows.
        groups.setdefault(split, []).append((files[0], entry))
    problem = f"{len(missing):,} images are not found in {source.root}: {some_of(missing, 3)}"
    if 2 * len(missing) > len(entries) or not groups:
        raise ValueError(f"{table.path}: {problem}; correct the paths, or move the list")
    if missing:
        note(f"{table.path}: {problem}")
    return groups


def _check_labels(source: Source, table: Table, entries: list[Entry]) -> None:
    labels = {label for entry in entries for label in entry.labels} - {""}
    if not labels and split_in_name(table.path.name) in (None, TRAIN):
        raise ValueError(f"{table.path} has no labels, so it can only be predicted")
    files = {label for label in labels - set(source.classes) if _ANNOTATION_FILE.search(label)}
    if 2 * len(files) > len(entries):
        first = next(entry for entry in entries if files.intersection(entry.labels))
        raise table.error(
            first.line,
            f"the labels are file names, such as {first.labels[0]!r}, as in a list for "
            "segmentation or detection; write each image's class instead",
        )
