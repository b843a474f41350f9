"""Tell the user what was assumed or left out."""

import contextlib
import contextvars
import sys
from collections.abc import Callable, Iterator, Sequence

_collecting = contextvars.ContextVar[tuple[list[str], bool] | None]("notes", default=None)


def printable(text: object) -> str:
    """Users' words with control characters escaped, so that they cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in str(text))


wording = contextvars.ContextVar[Callable[[str], str]]("wording", default=str)
"""Lets the command line name an option as its flag."""


def tell(text: str) -> None:
    print(printable(wording.get()(text)), file=sys.stderr)


def note(text: str) -> None:
    """Print a guess or an omission. While data loads, it is also kept for the run."""
    notes, is_quiet = _collecting.get() or ([], False)
    if text not in notes:
        notes.append(text)
        if not is_quiet:
            tell(f"Note: {text}")


@contextlib.contextmanager
def collected(quiet: bool = False) -> Iterator[list[str]]:
    notes = list[str]()
    token = _collecting.set((notes, quiet or (_collecting.get() or ([], False))[1]))
    try:
        yield notes
    finally:
        _collecting.reset(token)


def some_of(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def listed(names: Sequence[str] | None, count: int) -> str:
    return f"{count:,} ({some_of(names)})" if names else f"{count:,}, without names"
