"""The files or the array that the bands of a scene come from, and the names of those bands."""

import functools
import math
import re
from collections.abc import Sequence

import numpy as np

from ....data.rasters import Raster, Wanted, open_raster
from ....data.rasters.base import bands_last
from ....data.rasters.files import is_path
from ....data.rasters.pillow import is_transparency
from ....data.rasters.values import as_declared, with_nodata
from ....notices import note
from .bands import BandSchema

FROM_FILE = " (file)"  # Ends a band's name that is only a part of its file's name.

_SAMPLE_VALUES = 1 << 20
_ALPHA_SIDE = 256


class Source:
    """A raster with its stored values. A `BandSchema` says what they mean."""

    def __init__(self, stored: Raster) -> None:
        self.stored = stored
        self.has_transparency = _has_transparency(stored)

    def shallow(self) -> "Source":
        """With the 8 bits that Pillow keeps of a picture's colours."""
        if not self.stored.is_picture or self.stored.dtype == np.uint8:
            return self
        return Source(open_raster(self.stored.files[0], Wanted(raw=True, shallow=True)))

    def raster(self, schema: BandSchema) -> Raster:
        return _meant(self.stored, schema)

    def count(self, schema: BandSchema) -> int:
        """Of its bands of data."""
        return self.raster(schema).count - self.has_transparency

    @functools.cached_property
    def stored_sample(self) -> np.ma.MaskedArray:
        """`[h, w, C]`, evenly spread. A small raster is whole."""
        size = math.prod(self.stored.shape) * self.stored.count
        return self.stored.whole(math.ceil(math.sqrt(size / _SAMPLE_VALUES)))

    def sample(self, schema: BandSchema) -> list[np.ndarray]:
        """For each band of data, some of its values, without gaps."""
        small = bands_last(self.stored.name, self.stored_sample)
        small.describe_as(self.stored)
        small.shape = self.stored_sample.shape[:2]
        small.files = ()
        values = _meant(small, schema).whole()
        return [values[..., band].compressed() for band in range(self.count(schema))]


def _meant(stored: Raster, schema: BandSchema) -> Raster:
    raster = with_nodata(stored, schema.nodata)
    return raster if schema.raw else as_declared(raster)


def open_sources(given: object, wanted: Wanted) -> list[Source]:
    """From an array, a path, or the paths of the bands."""
    parts = [given]
    if isinstance(given, list | tuple) and all(map(is_path, given)):
        parts = list(given)
    if not parts:
        raise ValueError("a scene needs one or more files")
    if len(parts) > 1:
        wanted = wanted._replace(bands=None)
    return [Source(open_raster(each, wanted._replace(raw=True), "the scene")) for each in parts]


def _has_transparency(raster: Raster) -> bool:
    """GDAL marks any fourth band of bytes as alpha, also one of near infrared."""
    if not raster.has_alpha:
        return False
    alpha = raster.whole(max(1, max(raster.shape) // _ALPHA_SIDE)).data[..., -1]
    if raster.is_picture or is_transparency(alpha):
        note(f"{raster.name}: the alpha band is no data, and pixels that it hides are left out")
        return True
    note(f"{raster.name}: the last band is marked as alpha, but it varies, so it is read as data")
    return False


def names_of(sources: Sequence[Source], schema: BandSchema) -> list[str] | None:
    """Of all bands of data: as the files declare them, or else from the names of the files."""
    counts = [source.count(schema) for source in sources]
    names: list[str] = []
    for source, count in zip(sources, counts, strict=True):
        names += (source.raster(schema).names or [])[:count]
    if len(set(names)) == sum(counts):
        return names
    if len(sources) == 1:
        return None
    # What all the files' names share is the place and the date. The rest tells the band.
    words = [re.findall(r"[^\W_]+", source.stored.files[0].stem) for source in sources]
    shared = set.intersection(*map(set, words))
    stems = ["_".join(word for word in each if word not in shared) for each in words]
    names = []
    for stem, count in zip(stems, counts, strict=True):
        if count == 1:
            names.append(stem + FROM_FILE)
        else:
            names += [f"{stem} {band + 1}{FROM_FILE}" for band in range(count)]
    return names if len(set(names)) == len(names) and all(stems) else None
