"""Infer which files list images, and which of their columns hold the paths and the labels."""

import re
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ....data import cells
from ....data.names import (
    LABEL_COLUMNS,
    SPLIT_COLUMNS,
    TRAIN,
    column_key,
    plain_name,
    split_in_name,
)
from ....data.sources import visible
from ....data.tables import Table
from ....notices import note, some_of
from .columns import (
    chosen_columns,
    column_references,
    how_to_choose_label,
    is_file_column,
    is_id_column,
    is_list_header,
    open_table,
    split_in_cell,
    with_choices_by_name,
)
from .finding import has_picture_suffix
from .flat_rows import is_square
from .folders import has_class_folders
from .lines import has_path_lines, label_count
from .schema import ImageSchema, TableSchema
from .source import Source, is_table

_LIST = re.compile(r"(?i)train|val|test|list|label|annot|训练|测试|验证|标签")
_USUAL_LIST = re.compile("(train|val|test)?(list|labels)?(txt|csv)")
_CLASS_LIST = re.compile(r"(?i).*(label.?(list|names|map)|class(es|.?names|.?list)|^labels?)\.txt")
_FEWEST_PIXELS = 9
# In a wider table, a column of numbers such as 7 is never read as file names.
_MOST_TARGETS_BESIDE_NUMBERS = 100
_SAMPLED_ROWS = 50


class _List(NamedTuple):
    table: Table
    column: int | None  # The column of file names. None means lines of a path and its labels.

    @property
    def has_header(self) -> bool:
        return self.column is not None and self.table.has_header


class _Evidence(NamedTuple):
    """Signs that a column holds file names. They compare as a tuple, the strongest first."""

    has_suffixes: bool
    are_most_found: bool
    is_named: bool
    num_found: int


def infer_lists(source: Source, schema: ImageSchema) -> ImageSchema | None:
    """The schema of a list, or of a folder with lists. None means another layout."""
    if source.path.is_dir():
        lists = _lists_in_folder(source, schema)
    else:
        lists = _list_and_siblings(source, schema)
    if not lists:
        return None
    tables = tuple(_table_schema(source, found, schema) for found in lists)
    files = [table.file for table in tables]
    class_list = _class_list(source.root, files)
    if source.needs_labels:
        used = some_of([name for name in (*files, class_list) if name])
        note(f"{source.root}: the labels are from {used}")
    if lists[0].column is not None:
        schema = with_choices_by_name(source, lists[0].table, schema)
    return replace(schema, layout="lists", tables=tables, class_list=class_list)


def _list_and_siblings(source: Source, schema: ImageSchema) -> list[_List]:
    """The given list. With train_list.txt, siblings such as val_list.txt are read too."""
    path = source.path
    first = _as_list(source, path, schema)
    if first is None:
        return []
    if split_in_name(path.name) != TRAIN or not source.needs_labels:
        return [first]
    other_splits = "(test(ing)?|val(id|idation)?|dev|eval)"
    pattern = re.sub("train(ing)?", other_splits, re.escape(path.name.lower()))
    files = [file for file in visible(path.parent) if re.fullmatch(pattern, file.name.lower())]
    others = [_as_list(source, file, schema) for file in files if file != path]
    return [first, *filter(None, others)]


def _lists_in_folder(source: Source, schema: ImageSchema) -> list[_List]:
    """One list for each split. Class folders win over a table that shows no sign of labels."""
    by_split: dict[str | None, list[_List]] = {}
    failures = []
    for file in filter(_may_be_list, visible(source.root)):
        try:
            found = _as_list(source, file, schema)
        except ValueError as error:
            if not _CLASS_LIST.fullmatch(file.name):
                failures.append(error)
            continue
        if found:
            by_split.setdefault(split_in_name(file.name), []).append(found)
    if not (by_split or failures):
        return []
    unnamed = by_split.pop(None, [])
    training = by_split.pop(TRAIN, unnamed)
    wants_table = schema.label_column or not source.has_classes
    if not (wants_table or any(map(_shows_labels, training))) and has_class_folders(source.root):
        return []
    if failures and not training:
        raise failures[0]
    for failure in failures:
        note(f"a table is not read: {failure}")
    return [
        _choose_list(source.root, candidates)
        for candidates in (training, *by_split.values())
        if candidates
    ]


def _may_be_list(file: Path) -> bool:
    is_other_text = file.suffix.lower() == ".txt" and not _LIST.search(file.name)
    return is_table(file) and not is_other_text and "submission" not in file.name.lower()


def _shows_labels(found: _List) -> bool:
    if found.column is None:
        return label_count(found.table.text) > 0
    if found.has_header:
        return found.table.column(LABEL_COLUMNS) is not None
    return len(found.table.header) > 1


def _choose_list(root: Path, candidates: list[_List]) -> _List:
    usual = [each for each in candidates if _USUAL_LIST.fullmatch(plain_name(each.table.path.name))]
    first, *others = usual or candidates
    if others:
        names = some_of([each.table.path.name for each in candidates])
        raise ValueError(f"{root} has several lists ({names}); give one of them as dataset=")
    return first


def _class_list(root: Path, lists: list[str]) -> str | None:
    names = [file.name for file in visible(root) if _CLASS_LIST.fullmatch(file.name)]
    names = [name for name in names if name not in lists]
    names = [name for name in names if "list" in name.lower()] or names
    return names[0] if len(names) == 1 else None


def _as_list(source: Source, path: Path, schema: ImageSchema) -> _List | None:
    """The file as a list of images. None means that it names no files, so it may hold pixels."""
    table = open_table(source, path, schema)
    header = table.header
    num_numbered = sum(bool(re.search(r"\d", name)) for name in header)
    is_wide = num_numbered >= _FEWEST_PIXELS
    is_like_pixels = (
        is_wide
        and (is_square(num_numbered) or not any(map(is_file_column, header)))
        and not any(map(has_picture_suffix, " ".join(header).split()))
    )
    has_columns = len(header) > 2 and table.dialect.separator != " " and is_list_header(header)
    may_be_lines = ".txt" in path.name.lower() and not (has_columns or is_like_pixels)
    if may_be_lines and has_path_lines(table.text):
        return _List(table, None)
    sample = table.sample[:_SAMPLED_ROWS]
    if not sample and len(header) < 4:
        raise ValueError(f"{path} has no rows below its header")
    columns = [column for column, name in enumerate(header) if name]
    if is_like_pixels:
        columns = [column for column in columns if _may_hold_file_names(header, sample, column)]
    evidence = {column: _evidence(source, table, sample, column) for column in columns}
    if not evidence:
        return None
    column = max(evidence, key=evidence.__getitem__)
    has_suffixes, are_most_found, is_named, num_found = evidence[column]
    looks_like_files = has_suffixes or (is_named and not is_like_pixels)
    if are_most_found or (num_found and looks_like_files):
        first = header[column]
        is_data = has_picture_suffix(first) or source.pictures.named(first, None)
        return _List(table.without_header() if is_data else table, column)
    if not sample or is_wide or (len(header) > 4 and not has_suffixes):
        return None
    raise ValueError(
        f"{path} names no image in {source.root} or below it, such as "
        f"{sample[0][column]!r}; put the table in the folder that holds the images"
    )


def _may_hold_file_names(header: list[str], sample: list[list[str]], column: int) -> bool:
    if not sample or column_key(header[column]) in LABEL_COLUMNS:
        return False
    if cells.number(sample[0][column]) is None:
        return True
    return is_file_column(header[column]) and len(header) <= _MOST_TARGETS_BESIDE_NUMBERS


def _evidence(source: Source, table: Table, sample: list[list[str]], column: int) -> _Evidence:
    names = {row[column] for row in sample}
    split = split_in_name(table.path.name)
    num_found = sum(bool(source.pictures.named(name, split)) for name in names)
    return _Evidence(
        has_suffixes=any(map(has_picture_suffix, names)),
        are_most_found=2 * num_found > len(sample),
        is_named=is_file_column(table.header[column]),
        num_found=num_found,
    )


def _table_schema(source: Source, found: _List, schema: ImageSchema) -> TableSchema:
    table = found.table
    if found.column is None:
        return TableSchema(file=table.path.name, form="lines", decimal=schema.decimal or "either")
    splits = []
    if source.needs_labels and schema.obeys_split_column:
        splits = _split_columns(table)
    labels = _label_columns(source, table, [found.column, *splits], schema)
    return TableSchema(
        file=table.path.name,
        form="header" if table.has_header else "no_header",
        decimal=table.decimal,
        picture_column=column_references(table, [found.column])[0],
        label_columns=column_references(table, labels),
        split_column=next(iter(column_references(table, splits)), None),
    )


def _split_columns(table: Table) -> list[int]:
    """The split column, if any. Its cells decide, since a column "part" may mean other things."""
    column = table.column(SPLIT_COLUMNS)
    if column is None:
        return []
    if any(split_in_cell(row[column]) for row in table.sample):
        return [column]
    texts = set(table.read(texts=[column]).texts[column])
    return [column] if any(map(split_in_cell, texts)) else []


def _label_columns(
    source: Source, table: Table, taken: list[int], schema: ImageSchema
) -> list[int]:
    header = table.header
    others = [column for column, name in enumerate(header) if name and column not in taken]
    if not others or not source.needs_labels:
        return []
    labels, ignored = chosen_columns(source, table, schema)
    others = [column for column in others if column not in ignored]
    if not labels:
        named_label = table.column(LABEL_COLUMNS)
        if named_label is not None and named_label in others:
            labels = [named_label]
        else:
            labels = [column for column in others if not is_id_column(header[column])] or others
    if source.has_classes and len(labels) > 1 and table.has_header and not schema.label_column:
        advice = (
            "choose one with label_column=, or pass objective=multilabel or objective=regression"
        )
        raise ValueError(
            f"{table.path}: the label may be in {some_of([header[n] for n in labels])}; "
            + how_to_choose_label(source, advice)
        )
    unused = [header[column] for column in others if column not in labels]
    if unused:
        note(f"{table.path}: these columns are not read: {some_of(unused)}")
    return labels
