"""Tell the user what was assumed or left out."""

import contextlib
import contextvars
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple


class _Collector(NamedTuple):
    notes: list[str]
    is_quiet: bool


_collector = contextvars.ContextVar[_Collector | None]("notes", default=None)


def printable(text: object) -> str:
    """The text with its control characters escaped, so that it cannot steer the terminal."""
    return "".join(map(_escaped, str(text)))


def _escaped(character: str) -> str:
    if character.isprintable() or character == "\u3000":  # The ideographic space is harmless.
        return character
    return ascii(character)[1:-1]


wording = contextvars.ContextVar[Callable[[str], str]]("wording", default=str)
"""Lets the command line name an option as its flag."""


def tell(text: str) -> None:
    print(printable(wording.get()(text)), file=sys.stderr)


def note(text: str) -> None:
    """Print a guess or an omission. While data loads, it is also kept for the run."""
    collector = _collector.get() or _Collector(notes=[], is_quiet=False)
    if text not in collector.notes:
        collector.notes.append(text)
        if not collector.is_quiet:
            tell(f"Note: {text}")


@contextlib.contextmanager
def collected(quiet: bool = False) -> Iterator[list[str]]:
    """Collect the notes of a block, each once. A quiet block, and any inside it, prints none."""
    outer = _collector.get()
    is_quiet = quiet or (outer is not None and outer.is_quiet)
    notes: list[str] = []
    token = _collector.set(_Collector(notes, is_quiet))
    try:
        yield notes
    finally:
        _collector.reset(token)


def some_of(names: Sequence[str], most: int = 12) -> str:
    """The first names, and the number of the others."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def listed(names: Sequence[str] | None, count: int) -> str:
    return f"{count:,} ({some_of(names)})" if names else f"{count:,}, without names"
