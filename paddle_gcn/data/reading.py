"""The user's options for reading files, and the limits on their size."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import NamedTuple

from ..checks import PathLike
from .cells import Decimal

MAX_BYTES = 2 << 30
MAX_CLASSES = 1000
MAX_SIDE = 256  # Of the images that a network takes.
MAX_PIXELS = 80_000_000  # Of one image file.

PIXEL_ORDERS = "interleaved", "planar"  # Of the colours in a flat row.


class Reading(NamedTuple):
    """The user's options. They replace the guesses of `infer_schema`, or a stored schema."""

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


def column_names(names: str | int | Iterable[str | int]) -> list[str]:
    """A list of strings from one column or several, each given by name or by number."""
    if isinstance(names, str | int | Integral):
        return [str(names)]
    return list(map(str, names))


def one_or_more(columns: str | int | Iterable[str | int] | None) -> str | list[str] | None:
    """The label columns as a schema stores them: None, one name, or a list of several."""
    if columns is None:
        return None
    names = column_names(columns)
    if len(set(names)) < len(names):
        raise ValueError(f"label_column= names a column twice: {', '.join(names)}")
    if len(names) > 1:
        return names
    return next(iter(names), None)


def require_fits(source: object, num_bytes: int) -> None:
    if num_bytes > MAX_BYTES:
        raise ValueError(
            f"{source} needs {num_bytes / 2**30:,.1f} GiB of memory, "
            f"and the limit is {MAX_BYTES >> 30} GiB; use less data"
        )
