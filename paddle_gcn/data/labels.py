"""Targets as files have them. Every reader turns its labels into classes or numbers here."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ..notices import note, some_of
from . import cells
from .cells import MISSING, Decimal
from .reading import MAX_CLASSES

_NO_LABEL = MISSING | {"unknown", "unlabeled", "unlabelled", "missing", "未知"}
_WORD_BREAK = re.compile(r"(?<=[^\W\d])[\s_./-]+(?=\w)|(?<=\d)[\s_./-]+(?=[^\W\d])")
_MOST_FRACTIONS = 20  # More distinct labels such as 3.14 are a measurement.
_FEWEST_CASE_PAIRS = 5  # With so many pairs such as a and A, the classes are an alphabet.


class Written(NamedTuple):
    """The targets of some examples, before an objective has read them."""

    source: object  # The file, for messages.
    cells: np.ndarray  # [examples, columns], of numbers or of text.
    names: Sequence[str] | None = None  # Of the columns.
    lines: Sequence[int] | np.ndarray | None = None
    decimal: Decimal | None = "point"
    # The data's own list of classes: the name of each, by what a cell holds for it.
    declared: Mapping[str, str] = MappingProxyType({})

    @property
    def declared_names(self) -> list[str]:
        return list(self.declared.values())

    def class_name(self, cell: object) -> str:
        text = label_text(cell)
        number = text.lstrip("0") or "0" if text.isdecimal() else text
        return self.declared.get(text, self.declared.get(number, text))

    def classes(self, known: Collection[str] = ()) -> list[str]:
        """The class of each example, as it is spelled."""
        if self.cells.shape[1] != 1:
            raise ValueError(
                f"{self.source} has {self.cells.shape[1]} columns of labels, but an example has "
                "one class; keep one column, or pass objective=multilabel or objective=regression"
            )
        name_of: dict[object, str] = {}
        column = self.cells[:, 0].tolist()
        for row, cell in enumerate(column):
            if cell not in name_of:
                name_of[cell] = self._class_in(row, label_text(cell), known)
        return [name_of[cell] for cell in column]

    def _class_in(self, row: int, text: str, known: Collection[str]) -> str:
        if text.startswith(("['", '["')) and text.endswith("]") and text not in known:
            first, *others = cells.items(text) or [""]
            if others:
                problem = f"{text[:60]} is a list of labels, but an example has one class"
                raise self.error(row, f"{problem}; for several, pass objective=multilabel")
            text = first
        name = self.class_name(text)
        has_numbered_list = any(key != value for key, value in self.declared.items())
        if has_numbered_list and name.isdecimal() and name not in self.declared_names:
            raise self.error(row, f"the list of classes has no number {text}; add it there")
        return name

    def numbers(self) -> np.ndarray:
        """float64, with NaN for what is missing."""
        if self.cells.dtype.kind in "biuf":
            return self.cells.astype(float)
        values = np.empty(self.cells.shape)
        for index, column in enumerate(self.cells.T.tolist()):
            texts = ["" if cell is None else str(cell).strip() for cell in column]
            name = self.names[index] if self.names else "the target"
            values[:, index] = cells.numbers(texts, self.decimal, partial(self._wrong_cell, name))
        return values

    def _wrong_cell(self, name: str, row: int, problem: str) -> ValueError:
        return self.error(row, f"{name} {problem}")

    def error(self, row: int, message: str) -> ValueError:
        where = f"example {row}" if self.lines is None else f"line {self.lines[row]}"
        return ValueError(f"{self.source}, {where}: {message}")


def tidy_labels(
    source: object,
    labels: Iterable[object],
    known: Sequence[str] = (),
    declared: Collection[str] = (),
) -> list[str]:
    """One spelling for each class, and "" where there is no label.

    `known` are the classes of a run. They stay as they are, and other spellings become them.
    Without those, a `declared` class is a class, even if it has a name such as "unknown".
    """
    texts = list(map(label_text, labels))
    counts = Counter(texts)
    tidy = {
        text: label_text(" ".join(unicodedata.normalize("NFC", text).split())) for text in counts
    }
    marks = _missing_marks(set(tidy.values()) | set(known)) - set(known or declared)
    if marked := [
        text for text in counts if tidy[text] in marks and text not in known and tidy[text]
    ]:
        count, names = sum(counts[text] for text in marked), some_of(list(map(repr, marked)))
        note(f"{source}: {count:,} labels are {names}, which is taken as no label")
    spellings: dict[str, list[str]] = {}
    for name in dict.fromkeys([*known, *(tidy[text] for text, _ in counts.most_common())]):
        spellings.setdefault(_spelling_key(name), []).append(name)
    is_alphabet = (
        sum(len(key) == 1 < len(names) and key.isalpha() for key, names in spellings.items())
        >= _FEWEST_CASE_PAIRS
    )
    for text, name in tidy.items():
        usual = spellings[_spelling_key(name)][0]
        if text in known or name in marks:
            tidy[text] = text if text in known else ""
        elif usual != name and not (is_alphabet and len(name) == 1):
            note(f"{source}: the label {name!r} is taken as {usual!r}")
            tidy[text] = usual
    alike: dict[str, list[str]] = {}
    for name in dict.fromkeys([*known, *tidy.values()]):
        alike.setdefault(_WORD_BREAK.sub("", _spelling_key(name)), []).append(name)
    for group in (group for key, group in alike.items() if len(group) > 1 < len(key)):
        spelled = some_of(list(map(repr, group)))
        note(f"{source}: {spelled} are taken as different classes; spell them alike to join them")
    if not known:
        _refuse_measurements(source, set(tidy.values()) - {""}, sum(map(bool, texts)))
    return [tidy[text] for text in texts]


def _refuse_measurements(source: object, names: set[str], count: int) -> None:
    """Numbered classes are whole, and leave few gaps. What may be either gets a note."""
    numbers = [value for name in names if (value := cells.number(name)) is not None]
    fractions = sum(value % 1 != 0 for value in numbers)
    if len(numbers) < max(3, 0.9 * len(names)) and fractions <= _MOST_FRACTIONS:
        return
    are_many, are_rare = len(numbers) > _MOST_FRACTIONS, len(numbers) > max(3, count / 2)
    is_spread = np.ptp(numbers) > 2 * len(numbers)
    problem = f"{source} has {len(names):,} labels such as {some_of(sorted(names), 3)}"
    remedy = "to predict numbers, pass objective=regression"
    if fractions > _MOST_FRACTIONS or (are_rare and (fractions or (are_many and is_spread))):
        raise ValueError(f"{problem}, which are measurements and no classes; {remedy}")
    if fractions or (are_many and (is_spread or min(numbers) > 1)):
        note(f"{problem}, and each is taken as a class; {remedy}")


def _spelling_key(name: str) -> str:
    """Letter case, full-width forms and a final full stop make no other class."""
    narrow = re.sub("[！-～]", lambda match: chr(ord(match[0]) - 0xFEE0), name)
    return narrow.casefold().removesuffix(".")


def _missing_marks(names: set[str]) -> set[str]:
    marks = {name for name in names if name.casefold() in _NO_LABEL}
    others = names - marks - {"-1"}
    if "+" in others:
        marks.discard("-")
    if "Na" in marks:  # Sodium. No program writes a missing value so.
        marks.remove("Na")
    if len(others) > 1 and not any(re.match(r"-\d", name) for name in others):
        marks.add("-1")
    return marks


def class_names_of(source: object, labels: Iterable[str], known: Sequence[str] = ()) -> list[str]:
    """The distinct labels, with 2 before 10, or the `known` ones if they include them all."""
    names = set(labels) - {""}
    if known and names <= set(known):
        return list(known)
    if len(names) > MAX_CLASSES:
        raise ValueError(
            f"{source} has {len(names):,} classes, and the limit is {MAX_CLASSES:,}; if they are "
            "measurements, pass objective=regression"
        )
    return sorted(names, key=lambda name: (_natural_order(name), name))


def _natural_order(name: str) -> list[Any]:
    parts = re.split(r"(^-?\d{1,18}|\d{1,18})", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def label_text(label: object) -> str:
    """3 and 3.0 are one class."""
    text = label.decode() if isinstance(label, bytes) else str(label).replace("−", "-")
    if re.fullmatch(r"-?\d[.,]\d+[eE]\+0\d", text):  # As numpy.savetxt writes it.
        text = str(float(text.replace(",", ".")))
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def numbered(labels: Iterable[str], class_names: Sequence[str]) -> np.ndarray:
    """Each label's place in `class_names`, or −1."""
    places = {name: place for place, name in enumerate(class_names)}
    return np.array([places.get(label, -1) for label in labels], np.int64)
