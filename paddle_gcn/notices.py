"""Tell the user what was assumed or left out."""

import sys


def printable(text: object) -> str:
    """Users' words with control characters escaped, so that they cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in str(text))


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


def some_of(names: list[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
