"""Parses labels. Every reader turns its raw labels into classes or regression targets here."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from ..notices import note, some_of
from . import cells
from .cells import MISSING, Decimal
from .reading import MAX_CLASSES

_NO_LABEL = MISSING | {"unknown", "unlabeled", "unlabelled", "missing", "未知"}
_WORD_BREAK = re.compile(r"(?<=[^\W\d])[\s_./-]+(?=\w)|(?<=\d)[\s_./-]+(?=[^\W\d])")
_MOST_FRACTIONS = 20  # More distinct labels such as 3.14 are regression targets.
_FEWEST_CASE_PAIRS = 5  # With so many pairs such as a and A, the classes are an alphabet.


class Written(NamedTuple):
    """The raw targets of some examples, as the file has them, before an objective parses them."""

    source: object  # The file, for messages.
    cells: np.ndarray  # [examples, columns], of numbers or of text.
    names: Sequence[str] | None = None  # Of the columns.
    lines: Sequence[int] | np.ndarray | None = None
    decimal: Decimal | None = "point"
    # The data's own list of classes: it maps the text of a cell to the name of its class.
    declared: Mapping[str, str] = MappingProxyType({})

    @property
    def declared_names(self) -> list[str]:
        return list(self.declared.values())

    def class_name(self, cell: object) -> str:
        text = label_text(cell)
        if text in self.declared:
            return self.declared[text]
        if text.isdecimal():
            without_zeros = text.lstrip("0") or "0"
            return self.declared.get(without_zeros, text)
        return text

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

    def texts(self, column: int) -> list[str]:
        """The cells of a column as stripped text."""
        return [
            "" if cell is None else str(cell).strip() for cell in self.cells[:, column].tolist()
        ]

    def numbers(self) -> np.ndarray:
        """The targets as float64, with NaN for missing values."""
        if self.cells.dtype.kind in "biuf":
            return self.cells.astype(float)
        values = np.empty(self.cells.shape)
        for index in range(self.cells.shape[1]):
            texts = self.texts(index)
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
    marked = [text for text in counts if tidy[text] and tidy[text] in marks and text not in known]
    if marked:
        count = sum(counts[text] for text in marked)
        names = some_of(list(map(repr, marked)))
        note(f"{source}: {count:,} labels are {names}, which is taken as no label")

    # A class takes the run's spelling, or else its most frequent one.
    by_frequency = [tidy[text] for text, _ in counts.most_common()]
    spellings = _grouped([*known, *by_frequency], _spelling_key)
    is_alphabet = _is_alphabet(spellings)
    for text, name in tidy.items():
        usual = spellings[_spelling_key(name)][0]
        is_letter = is_alphabet and len(name) == 1
        if text in known:
            tidy[text] = text
        elif name in marks:
            tidy[text] = ""
        elif usual != name and not is_letter:
            note(f"{source}: the label {name!r} is taken as {usual!r}")
            tidy[text] = usual

    _note_similar_classes(source, [*known, *tidy.values()])
    if not known:
        _refuse_continuous(source, set(tidy.values()) - {""}, sum(map(bool, texts)))
    return [tidy[text] for text in texts]


def _grouped(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    """The distinct names by their key, in the order in which they first occur."""
    groups: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        groups.setdefault(key(name), []).append(name)
    return groups


def _is_alphabet(spellings: dict[str, list[str]]) -> bool:
    """Whether so many letters occur in both cases that a and A must be different classes."""
    letters = [names for key, names in spellings.items() if len(key) == 1 and key.isalpha()]
    return sum(len(names) > 1 for names in letters) >= _FEWEST_CASE_PAIRS


def _note_similar_classes(source: object, names: list[str]) -> None:
    """Point out classes that differ only in what separates their words."""
    groups = _grouped(names, lambda name: _WORD_BREAK.sub("", _spelling_key(name)))
    for key, group in groups.items():
        if len(group) > 1 and len(key) > 1:
            spelled = some_of(list(map(repr, group)))
            remedy = "spell them alike to join them"
            note(f"{source}: {spelled} are taken as different classes; {remedy}")


def _refuse_continuous(source: object, names: set[str], count: int) -> None:
    """Refuse labels that are regression targets. Labels that may be either get a note.

    Class numbers are whole, repeat among the `count` labels, and leave few gaps.
    """
    numbers = [value for value in map(cells.number, names) if value is not None]
    fractions = sum(value % 1 != 0 for value in numbers)
    if len(numbers) < max(3, 0.9 * len(names)) and fractions <= _MOST_FRACTIONS:
        return
    are_many = len(numbers) > _MOST_FRACTIONS
    rarely_repeat = len(numbers) > max(3, count / 2)
    have_gaps = np.ptp(numbers) > 2 * len(numbers)
    look_continuous = fractions > 0 or (are_many and have_gaps)
    problem = f"{source} has {len(names):,} labels such as {some_of(sorted(names), 3)}"
    remedy = "to predict numbers, pass objective=regression"
    if fractions > _MOST_FRACTIONS or (rarely_repeat and look_continuous):
        raise ValueError(f"{problem}, which are measurements and not classes; {remedy}")
    if look_continuous or (are_many and min(numbers) > 1):
        note(f"{problem}, and each is taken as a class; {remedy}")


def _spelling_key(name: str) -> str:
    """A class name without its letter case, full-width forms and final full stop."""
    narrow = re.sub("[！-～]", lambda match: chr(ord(match[0]) - 0xFEE0), name)
    return narrow.casefold().removesuffix(".")


def _missing_marks(names: set[str]) -> set[str]:
    """The labels that mean "unlabelled". Whether "-" and "-1" do depends on the other labels."""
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
    """The distinct labels, in natural order (2 before 10), or `known` if it includes them all."""
    names = set(labels) - {""}
    if known and names <= set(known):
        return list(known)
    if len(names) > MAX_CLASSES:
        raise ValueError(
            f"{source} has {len(names):,} classes, and the limit is {MAX_CLASSES:,}; if they are "
            "measurements, pass objective=regression"
        )
    return sorted(names, key=lambda name: (_natural_order(name), name))


def _natural_order(name: str) -> list[int | str]:
    parts = re.split(r"(^-?\d{1,18}|\d{1,18})", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def label_text(label: object) -> str:
    """A label as text, in which 3 and 3.0 are the same class."""
    text = label.decode() if isinstance(label, bytes) else str(label).replace("−", "-")
    if re.fullmatch(r"-?\d[.,]\d+[eE]\+0\d", text):  # As numpy.savetxt writes it.
        text = str(float(text.replace(",", ".")))
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def numbered(labels: Iterable[str], class_names: Sequence[str]) -> np.ndarray:
    """Each label's index in `class_names`, or −1."""
    index_of = {name: index for index, name in enumerate(class_names)}
    return np.array([index_of.get(label, -1) for label in labels], np.int64)
