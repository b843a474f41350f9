"""A column whose cells hold lists: several targets, or the tags of a multi-label example."""

from collections.abc import Sequence

import numpy as np

from . import cells
from .labels import Written, class_names_of, label_text, tidy_labels


def with_vectors(written: Written) -> Written:
    """One column of cells such as `0.5;2;7` or `[1, 0]` becomes a column for each position."""
    texts = _one_column(written)
    filled = [text for text in dict.fromkeys(texts) if not cells.is_missing(text)]
    if not filled or not all(map(_is_vector, filled)):
        return written
    return _as_columns(written, texts)


def with_tags(written: Written, known: Sequence[str]) -> Written:
    """One column of tags, class numbers or vectors becomes a column of 0 and 1 for each label.

    An empty cell has no tag, and one such as NA is unlabelled. `known` are a run's labels.
    """
    texts = _one_column(written)
    if texts and known and not any(texts):
        return written._replace(cells=np.full((len(texts), len(known)), np.nan), names=known)
    if not any(texts) or (not known and _are_mistyped_flags(texts)):
        return written
    at_spaces = not any(cells.has_separator(text) for text in texts)
    tags = {}
    for text in dict.fromkeys(texts):
        if text in known:  # The name of a run's label may contain a separator.
            tags[text] = [text]
        else:
            tags[text] = cells.items(text, at_spaces)
    lists = [each for text, each in tags.items() if not cells.is_missing(text)]
    if _are_indicator_vectors(lists, known):
        return _as_columns(written, texts)
    return _as_multi_hot(written, texts, tags, known)


def _are_indicator_vectors(lists: list[list[str]], known: Sequence[str]) -> bool:
    """Whether lists such as `0,1` are multi-hot vectors, and not the tags "0" and "1"."""
    items = [item for each in lists for item in each]
    if not all(map(_is_flag, items)):
        return False
    has_repeats = any(len(set(each)) < len(each) for each in lists)
    if has_repeats:  # An example does not have the same tag twice.
        return True
    have_one_length = len(set(map(len, lists))) <= 1
    are_known_tags = all(label_text(item) in known for item in items)
    return have_one_length and not are_known_tags


def _one_column(written: Written) -> list[str]:
    """The cells as text. The list is empty if they are numbers, or in several columns."""
    if written.cells.shape[1] != 1 or written.cells.dtype.kind in "biuf":
        return []
    return written.texts(0)


def _is_flag(text: str) -> bool:
    return cells.is_missing(text) or cells.number(text) in (0, 1)


def _is_vector(text: str) -> bool:
    items = cells.items(text)
    is_list = len(items) > 1 or text.startswith("[")
    are_numbers = all(cells.is_missing(item) or cells.number(item) is not None for item in items)
    return is_list and are_numbers and cells.number(text) is None


def _as_columns(written: Written, texts: list[str]) -> Written:
    """Expand each vector to a column for each position. All must have the commonest length."""
    rows = [[] if cells.is_missing(text) else cells.items(text) for text in texts]
    rows_by_length = np.bincount([len(row) for row in rows if row], minlength=2)
    width = 1 + int(np.argmax(rows_by_length[1:]))
    for number, row in enumerate(rows):
        if len(row) not in (0, width):
            raise written.error(number, f"{len(row)} labels, but most rows have {width}")
    table = np.array([row or [""] * width for row in rows], object)
    names = written.names if width == 1 else None
    return written._replace(cells=table, names=names, decimal="either")


def _are_mistyped_flags(texts: list[str]) -> bool:
    """A fraction, or one stray value among 0 and 1, is a mistake to report, and not a tag."""
    others = [text for text in texts if not _is_flag(text)]
    has_fractions = any("." in text and cells.number(text) is not None for text in set(others))
    is_stray = len(others) == 1 and cells.number(others[0].replace(",", "|")) is not None
    return has_fractions or (is_stray and len(texts) > 2)


def _as_multi_hot(
    written: Written, texts: list[str], tags: dict[str, list[str]], known: Sequence[str]
) -> Written:
    spelled = [tag for text in texts for tag in tags[text]]
    named = [written.class_name(tag) for tag in spelled]
    tidied = tidy_labels(written.source, named, known, written.declared_names)
    name_of = dict(zip(spelled, tidied, strict=True))
    names = class_names_of(written.source, tidied, known)
    if known and names != list(known):
        names = [*known, *(name for name in names if name not in known)]
    column_of = {name: column for column, name in enumerate(names)}
    flags = np.zeros((len(texts), len(names)))
    for row, text in enumerate(texts):
        columns = [column_of[name_of[tag]] for tag in tags[text] if name_of[tag]]
        flags[row, columns] = 1
        if tags[text] and not columns:
            flags[row] = np.nan
    return written._replace(cells=flags, names=names)
