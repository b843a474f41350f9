"""What a run knows of its bands. It holds for every scene that the run reads."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class BandSchema(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The bands' names and their number are beside it, in the run's config.

    Attributes:
        raw, shallow: as in `Wanted`.
        grid: which of several files gives the scene its grid.
        nodata: a stored value that marks a gap, although the files do not declare it.
        left_out: the places, from 0, of the files' bands that are not used.
        levels: for each band that is used, the median and the 99th percentile of its absolute
            values other than 0. They show its units. If empty, the units are unknown.
        are_bytes: whether all values are bytes.
    """

    raw: bool = False
    shallow: bool = False
    grid: Literal["finest", "first"] = "finest"
    nodata: float | None = None
    left_out: tuple[Annotated[int, Meta(ge=0)], ...] = ()
    levels: tuple[tuple[float, float], ...] = ()
    are_bytes: bool = False
