"""The schema of a run's bands, which applies to every scene that the run reads."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class BandSchema(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How to read the bands. Their names and their number are in the run's config.

    Attributes:
        raw, shallow: as in `RasterRequest`.
        grid: which of a scene's files defines its grid.
        nodata: a stored value that means nodata, although the files do not declare it.
        left_out: the indices, from 0, of the files' bands that are not used.
        levels: for each band that is used, the median and the 99th percentile of its nonzero
            absolute values. They show its units. If empty, the units are unknown.
        are_bytes: whether all bands are uint8.
    """

    raw: bool = False
    shallow: bool = False
    grid: Literal["finest", "first"] = "finest"
    nodata: float | None = None
    left_out: tuple[Annotated[int, Meta(ge=0)], ...] = ()
    levels: tuple[tuple[float, float], ...] = ()
    are_bytes: bool = False
