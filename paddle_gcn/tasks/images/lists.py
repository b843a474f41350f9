"""Pictures that a file names with their labels: PaddleClas's lists, and tables as on Kaggle."""

import contextlib
import functools
import re
import unicodedata
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...data.labels import Written, class_names_of, label_text
from ...data.old_tables import Table, column_key, decoded
from ...data.pictures import PICTURE_SUFFIX
from ...data.reading import Reading
from ...data.sources import plain_name, visible
from ...notices import note, some_of
from ...objectives import objective_named
from .folders import Part, has_class_folders, inside, note_unread, part_named, picture_files
from .pixel_table import ID, LABEL, SPLIT, given_columns, is_square

_TABLE = re.compile(r"(?i)(.+)\.(csv|tsv|txt)(\.gz)?")
_LIST = re.compile(r"(?i)train|val|test|list|label|annot|训练|测试|验证|标签")
_CLASS_LIST = re.compile(r"(?i).*(label.?(list|names|map)|class(es|.?names|.?list)|^labels?)\.txt")
_FILE_COLUMN = re.compile(r"(image|img|file|picture|photo)?(file)?(name|path|id)?|文件名|图片")
_LINE = re.compile(rf'"?(.+?{PICTURE_SUFFIX})"?(?:[\s,;|]+(.*?))?[\s,;|]*')
_ENDING = re.compile(rf"{PICTURE_SUFFIX}$")
_FEWEST_PIXELS = 9


def is_table(path: Path) -> bool:
    return bool(_TABLE.fullmatch(path.name)) and path.is_file()


class _Pictures:
    """Finds a picture below a folder by the end of its path, with or without its extension."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @functools.cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[Path]]:
        found: dict[tuple[str, ...], list[Path]] = {}
        for file in picture_files(self.root):
            *folders, name = _key(file.relative_to(self.root).as_posix())
            for start in range(len(folders) + 1):
                for last in (name, _ENDING.sub("", name)):
                    found.setdefault((*folders[start:], last), []).append(file)
        return found

    def named(self, cell: str, part: str) -> list[Path]:
        with contextlib.suppress(OSError):  # Such as a text that is too long for a name.
            if _ENDING.search(cell) and (file := self.root / cell.replace("\\", "/")).is_file():
                return [file]
        key = _key(cell)
        files = self._by_ending.get(key, [])
        for start in range(1, len(key)):  # The list was made in a folder above this one.
            near = self._by_ending.get(key[start:], [])
            files = files or [x for x in near if x.parents[len(key) - start - 1] == self.root]
        return [file for file in files if self.part_of(file) == (part or "train")] or files

    @functools.cached_property
    def _parts(self) -> dict[Path, str]:
        parts = {path: part_named(path.name) for path in visible(self.root) if path.is_dir()}
        are_classes = 2 * sum(map(bool, parts.values())) <= len(parts)  # Such as car and train.
        return {} if are_classes else parts

    def part_of(self, file: Path) -> str:
        return next((self._parts[each] for each in file.parents if each in self._parts), "")


def _key(name: str) -> tuple[str, ...]:
    """A spreadsheet drops the zeros of 007, and Windows knows no letter case."""
    name = unicodedata.normalize("NFC", label_text(name)).casefold()
    steps = [step for step in re.split(r"[/\\]", name) if step not in ("", ".")] or [""]
    return *steps[:-1], re.sub(r"^0+(?=\d+(\.|$))", "", steps[-1])


class _List(NamedTuple):
    table: Table
    rows: list[tuple[int, list[str]]]
    column: int  # Of the pictures.
    has_header: bool


def listed_parts(path: Path, reading: Reading) -> tuple[list[Part], Reading] | None:
    """From a list or a folder with lists. None says that it has another layout."""
    if not (path.is_dir() or is_table(path)):
        return None
    pictures = _Pictures(root := inside(path) if path.is_dir() else path.parent)
    lists = _lists_in(pictures, reading) if path.is_dir() else _lists_with(path, pictures, reading)
    if not lists:
        return None
    class_list, names = _class_names(root, [each.table.path for each in lists], reading)
    read = [_parts(each, pictures, names, reading) for each in lists]
    parts = [part for each, _ in read for part in each]
    if reading.needs_labels:
        files = [file for part in parts for file in part.pictures]
        tables = [each.table.path for each in lists]
        note(f"{root}: the labels are from {some_of([each.name for each in tables + class_list])}")
        note_unread(root, files + tables + class_list, [])
    return _with_tags(parts, reading), read[0][1]


def _with_tags(parts: list[Part], reading: Reading) -> list[Part]:
    """One column of words, such as "haze road", becomes a column of 0 and 1 for each word."""
    cells = {cell for part in parts for cell in part.written.cells.flat}
    is_one = all(part.written.cells.shape[1] == 1 for part in parts)
    has_words = any(cell and Table.number(cell) not in (0, 1) for cell in cells)
    if reading.objective != "multilabel" or not (is_one and has_words):
        return parts
    separator = "[|;,]" if re.search("[|;,]", "".join(cells)) else r"\s"
    tags = {cell: {word.strip() for word in re.split(separator, cell)} for cell in cells}
    names = class_names_of(parts[0].written.source, set().union(*tags.values()), reading.classes)
    rows = {cell: [name in words for name in names] for cell, words in tags.items()}
    return [
        Part(
            files,
            each._replace(cells=np.array([rows[x] for x in each.cells.flat]), names=names),
            part,
        )
        for files, each, part in parts
    ]


def _lists_with(path: Path, pictures: _Pictures, reading: Reading) -> list[_List]:
    """A training list brings those that are named like it."""
    if (first := _opened(path, pictures, reading)) is None:
        return []
    if part_named(path.name) != "train" or not reading.needs_labels:
        return [first]
    like = re.sub(
        "train(ing)?", "(test(ing)?|val(id|idation)?|dev|eval)", re.escape(path.name.lower())
    )
    others = [file for file in visible(path.parent) if re.fullmatch(like, file.name.lower())]
    found = [_opened(file, pictures, reading) for file in others if file != path]
    return [first, *filter(None, found)]


def _lists_in(pictures: _Pictures, reading: Reading) -> list[_List]:
    """The one list of each part. Beside class folders, a table must say that it has labels."""
    root, by_part, failures = pictures.root, dict[str, list[_List]](), []
    for file in filter(is_table, visible(root)):
        is_other = file.suffix.lower() == ".txt" and not _LIST.search(file.name)
        if not is_other and "submission" not in file.name.lower():
            try:
                if found := _opened(file, pictures, reading):
                    by_part.setdefault(part_named(file.name), []).append(found)
            except ValueError as error:
                failures += [] if _CLASS_LIST.fullmatch(file.name) else [error]
    if "train" in by_part:
        by_part.pop("", None)
    first = by_part.get("train") or by_part.get("") or []
    is_asked = reading.label_column or not objective_named(reading.objective).has_classes
    is_list = any(not x.has_header and len(x.table.header) > 1 for x in first)
    is_named = any(x.has_header and x.table.column(LABEL) is not None for x in first)
    if not (by_part or failures) or (
        not (is_asked or is_list or is_named) and has_class_folders(root)
    ):
        return []
    if failures and not first:
        raise failures[0]
    for failure in failures:
        note(f"a table is not read: {failure}")
    lists, usual = list[_List](), r"(train|val|test)?(list|labels)?(txt|csv)"
    for _, rivals in sorted(by_part.items(), key=lambda item: item[0] not in ("", "train")):
        plain = [x for x in rivals if re.fullmatch(usual, plain_name(x.table.path.name))]
        if len(plain or rivals) > 1:
            names = some_of([each.table.path.name for each in rivals])
            raise ValueError(f"{root} has several lists ({names}); give one of them as dataset=")
        lists += plain or rivals
    return lists


def _is_header(cells: list[str]) -> bool:
    is_data = any(_ENDING.search(cell) or cell.isdecimal() for cell in cells)
    return not is_data and any(map(_is_file_column, cells))


def _is_file_column(name: str) -> bool:
    return bool(column_key(name) and _FILE_COLUMN.fullmatch(column_key(name)))


def _opened(path: Path, pictures: _Pictures, reading: Reading) -> _List | None:
    """None says that it is no list, and may be a table of pixels."""
    table = Table.read(path, _is_header, reading.encoding)
    numbered = sum(bool(re.search(r"\d", cell)) for cell in table.header)
    is_wide = numbered >= _FEWEST_PIXELS
    is_like_pixels = is_wide and (
        is_square(numbered) or not any(map(_is_file_column, table.header))
    )
    if is_like_pixels and not re.search(PICTURE_SUFFIX, " ".join(table.header)):
        return None
    is_plain = len(table.header) < 3 or table.separator == " " or not _is_header(table.header)
    if ".txt" in path.name.lower() and is_plain and (found := _plain_list(table)):
        return found
    part, top = part_named(path.name), [cells for _, cells in islice(table.rows(), 50)]
    if not top and len(table.header) < 4:
        raise ValueError(f"{path} has no rows below its header")

    def merit(place: int) -> tuple[bool, bool, bool, int]:
        cells = {row[place] for row in top} if table.header[place] else set()
        count = sum(bool(pictures.named(cell, part)) for cell in cells)
        is_named = _is_file_column(table.header[place])
        return any(map(_ENDING.search, cells)), 2 * count > len(top), is_named, count

    column = max(range(len(table.header)), key=merit)
    has_endings, are_found, is_named, count = merit(column)
    if not (are_found or (count and (has_endings or is_named))):
        if not top or is_wide or (len(table.header) > 4 and not has_endings):
            return None
        raise ValueError(
            f"{path} names no picture in {pictures.root} or below it, such as "
            f"{top[0][column]!r}; put the table in the folder that holds the pictures"
        )
    first = table.header[column]
    if not (has_header := not (_ENDING.search(first) or pictures.named(first, part))):
        table.drop_header()
    return _List(table, list(table.rows()), column, has_header)


def _plain_list(table: Table) -> _List | None:
    """Lines of a path and its labels. The path may have spaces, and so may a class."""
    lines = [(n, line.strip()) for n, line in enumerate(table.text.splitlines(), 1)]
    rows, others = [], []
    for number, line in lines:
        if (match := _LINE.fullmatch(line)) and not line.startswith("#"):
            label = (match[2] or "").strip('"')
            numbers = re.split(
                r'[\s;|"]+' if re.search(r"^\S+,\S+\s|\.", label) else r'[\s,;|"]+', label
            )
            are_numbers = all(Table.number(each) is not None for each in numbers)
            rows.append((number, [match[1], *(numbers if are_numbers else [label])]))
        elif line.strip(',;|"'):
            others.append(str(number))
    if len(rows) <= len(others):
        return None
    if others:
        note(f"{table.path}: these lines name no picture, and are left out: {some_of(others, 5)}")
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    for number, cells in rows:
        if len(cells) != width and cells[1:] != [""]:
            raise table.error(number, f"{len(cells) - 1} labels, but most lines have {width - 1}")
        cells += [""] * (width - len(cells))
    table.header = [f"column {number}" for number in range(1, width + 1)]
    return _List(table, rows, 0, False)


def _class_names(
    root: Path, lists: list[Path], reading: Reading
) -> tuple[list[Path], dict[str, str]]:
    """The file that names the classes, and each number's name. A line is "3 cat", or "cat"."""
    files = [x for x in visible(root) if _CLASS_LIST.fullmatch(x.name) and x not in lists]
    if len(files := [x for x in files if "list" in x.name.lower()] or files) != 1:
        return [], {}
    text = decoded(files[0], files[0].read_bytes(), reading.encoding)
    lines = [line for each in text.splitlines() if (line := each.strip().strip(",;"))]
    pairs = [match.groups() for x in lines if (match := re.fullmatch(r"(\d+)[\s,;:|]+(.+)", x))]
    pairs = pairs if 2 * len(pairs) >= len(lines) else list(enumerate(lines))
    counts = Counter(name for _, name in pairs)
    return files, {str(int(k)): name if counts[name] == 1 else f"{name} {k}" for k, name in pairs}


def _label_columns(
    found: _List, taken: list[int | None], reading: Reading
) -> tuple[list[int], Reading]:
    table, has_classes = found.table, objective_named(reading.objective).has_classes
    others = [n for n, name in enumerate(table.header) if name and n not in taken]
    if not others or not reading.needs_labels:
        return [], reading
    labels, ignored, reading = given_columns(table, reading)
    others = [n for n in others if n not in ignored]
    if not labels and (usual := table.column(LABEL)) in others:
        labels = [usual]
    labels = labels or [n for n in others if column_key(table.header[n]) not in ID] or others
    if has_classes and len(labels) > 1 and found.has_header and not reading.label_column:
        raise ValueError(
            f"{table.path}: the label may be in {some_of([table.header[n] for n in labels])}; "
            "choose one with label_column=, or pass objective=multilabel or objective=regression"
        )
    if unused := [table.header[n] for n in others if n not in labels]:
        note(f"{table.path}: these columns are not read: {some_of(unused)}")
    return labels, reading


def _parts(
    found: _List, pictures: _Pictures, class_names: dict[str, str], reading: Reading
) -> tuple[list[Part], Reading]:
    """A row's part is that of its split column, of the list's name, or of the picture's folder."""
    table, own = found.table, part_named(found.table.path.name)
    split = table.column(SPLIT) if reading.needs_labels else None
    if split is not None and not any(part_named(cells[split]) for _, cells in found.rows):
        split = None
    labels, reading = _label_columns(found, [found.column, split], reading)
    groups, missing = dict[str, list[tuple[Path, int, list[str]]]](), []
    for line, cells in found.rows:
        part, name = own if split is None else part_named(cells[split]), cells[found.column]
        if len(files := pictures.named(name, part)) > 1:
            choices = some_of([str(file.relative_to(pictures.root)) for file in files], 3)
            raise table.error(line, f"{name!r} may be {choices}; write its path")
        if not files:
            missing.append(f"{name!r} on line {line}")
            continue
        if split is not None and not part:
            raise table.error(line, f"the part is {cells[split]!r}; write train, val or test")
        part = (part or pictures.part_of(files[0]) or "train") * reading.needs_labels
        groups.setdefault(part, []).append((files[0], line, [cells[n] for n in labels]))
    problem = f"{len(missing):,} pictures are not found in {pictures.root}: {some_of(missing, 3)}"
    if 2 * len(missing) > len(found.rows):
        raise ValueError(f"{table.path}: {problem}; correct the paths, or move the list")
    if missing:
        note(f"{table.path}: {problem}")
    is_labelled = any(any(row[2]) for rows in groups.values() for row in rows)
    if reading.needs_labels and not is_labelled and own in ("", "train"):
        raise ValueError(f"{table.path} has no labels, so it can only be predicted")
    names, parts = [table.header[n] for n in labels] if found.has_header else None, []
    for part, rows in groups.items():
        files, lines, texts = map(list, zip(*rows, strict=True))
        written = Written(table.path, np.array(texts, object), names, lines, "either")
        parts.append(Part(files, _named(written, class_names, reading), part))
    return parts, reading


def _named(written: Written, names: dict[str, str], reading: Reading) -> Written:
    """With the names of a class list, for the numbers of classes or for the columns."""
    count = written.cells.shape[1]
    if not objective_named(reading.objective).has_classes:
        is_fit = written.names is None and len(names) == count
        return (
            written._replace(names=[names[k] for k in sorted(names, key=int)])
            if is_fit
            else written
        )
    texts = [label_text(cell).lstrip("0") or cell and "0" for cell in written.cells.flat]
    if count != 1 or not names or not any(map(str.isdecimal, texts)):
        return written
    for row, text in enumerate(texts):
        if text.isdecimal() and text not in names:
            raise written.error(row, f"the list of classes has no number {text}; add it there")
    return written._replace(cells=np.array([[names.get(text, text)] for text in texts], object))
