"""PaddleClas's lists: each line is a path and its labels. Both may have spaces, unlike in CSV."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ....data import cells
from ....data.rasters.pillow import PICTURE_SUFFIX
from ....data.tables import Table
from ....notices import note, some_of

_LINE = re.compile(rf'"?(.+?{PICTURE_SUFFIX})"?(?:[\s,;|]+(.*?))?[\s,;|]*')
_MAY_HAVE_DECIMALS = re.compile(r"^\S+,\S+\s|\.")


class Entry(NamedTuple):
    line: int
    picture: str  # Empty on a line that names no image.
    labels: list[str]
    split: str | None = None  # Its cell in the column of splits.


def has_path_lines(text: str) -> bool:
    is_path = [bool(entry.picture) for entry in _entries(text)]
    return 2 * sum(is_path) > len(is_path)


def label_count(text: str) -> int:
    """The most common number of labels on a line."""
    return _usual_count([entry for entry in _entries(text) if entry.picture])


def read_lines(table: Table, may_hold_tags: bool) -> list[Entry]:
    """Entries that all have the same number of labels. Class indices become one cell of tags."""
    entries = list(_entries(table.text))
    skipped = [str(entry.line) for entry in entries if not entry.picture]
    if skipped:
        note(f"{table.path}: these lines name no image, and are left out: {some_of(skipped, 5)}")
    entries = [entry for entry in entries if entry.picture]
    labelled = [entry for entry in entries if entry.labels]
    count = _usual_count(labelled)
    uneven = [entry for entry in labelled if len(entry.labels) != count]
    if may_hold_tags and _are_tags([entry.labels for entry in labelled], bool(uneven)):
        return [entry._replace(labels=[" ".join(entry.labels)]) for entry in entries]
    if uneven:
        problem = f"{len(uneven[0].labels)} labels, but most lines have {count}"
        raise table.error(uneven[0].line, problem)
    return [entry._replace(labels=entry.labels or [""] * count) for entry in entries]


def _are_tags(rows: list[list[str]], are_uneven: bool) -> bool:
    """Whether the rows list class indices. Unlike a multi-hot vector, those never repeat."""
    has_repeats = any(len(set(row)) < len(row) for row in rows)
    has_other_numbers = any(cells.number(label) not in (0, 1) for row in rows for label in row)
    return not has_repeats and (are_uneven or has_other_numbers)


def _usual_count(entries: list[Entry]) -> int:
    counts = Counter(len(entry.labels) for entry in entries)
    return max(counts, key=counts.__getitem__, default=0)


def _entries(text: str) -> Iterator[Entry]:
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        match = _LINE.fullmatch(line)
        if match and not line.startswith("#"):
            yield Entry(number, match[1], _labels((match[2] or "").strip('"')))
        elif line.strip(',;|"'):
            yield Entry(number, "", [])


def _labels(text: str) -> list[str]:
    """Split the text if it holds several numbers. Otherwise it is one label."""
    if not text:
        return []
    separators = r'[\s;|"]+' if _MAY_HAVE_DECIMALS.search(text) else r'[\s,;|"]+'
    items = re.split(separators, text)
    if all(cells.number(item) is not None for item in items):
        return items
    return [text]
