"""How to read a user's files where they do not say it, and the sizes that are refused."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

from ..checks import PathLike
from .cells import Decimal

MAX_BYTES = 2 << 30
MAX_CLASSES = 1000
MAX_SIDE = 256  # Of the images that a network takes.
MAX_PIXELS = 80_000_000  # Of one picture file.

PIXEL_ORDERS = "interleaved", "planar"  # Of the colours in a flat row.


class Reading(NamedTuple):
    """The user's options. They settle what `infer_schema` would guess, or override a run's."""

    data_dir: PathLike | None = None
    offline: bool = False
    encoding: str | None = None
    decimal: Decimal | None = None
    id_column: str | None = None
    label_column: str | list[str] | None = None
    ignore_columns: Sequence[str] = ()
    nodes: PathLike | None = None
    edges: PathLike | None = None
    objective: str = "classification"
    white: float | None = None
    bands: int | None = None
    pixel_order: str | None = None


def column_names(names: Any) -> list[str]:
    """From one column or several, by name or by number."""
    return list(map(str, [names] if isinstance(names, str | Integral) else names))


def one_or_more(columns: Any) -> str | list[str] | None:
    names = [] if columns is None else column_names(columns)
    if len(set(names)) < len(names):
        raise ValueError(f"label_column= names a column twice: {', '.join(names)}")
    return names if len(names) > 1 else next(iter(names), None)


def require_fits(source: object, num_bytes: int) -> None:
    if num_bytes > MAX_BYTES:
        raise ValueError(
            f"{source} needs {num_bytes / 2**30:,.1f} GiB of memory, "
            f"and the limit is {MAX_BYTES >> 30} GiB; use less data"
        )
