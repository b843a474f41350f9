"""The files or the array that the bands of a scene come from, and the names of those bands."""

import functools
import math
import re
from collections.abc import Sequence

import numpy as np

from ....data.rasters import Raster, RasterRequest, open_raster
from ....data.rasters.base import bands_last
from ....data.rasters.files import is_path
from ....data.rasters.pillow import is_transparency
from ....data.rasters.values import as_declared, with_nodata
from ....notices import note
from .bands import BandSchema

FROM_FILE = " (file)"  # The suffix of a band name that was derived from a file name.

_SAMPLE_VALUES = 1 << 20
_ALPHA_SIDE = 256


class BandSource:
    """One file or array of a scene, with its stored values. A `BandSchema` interprets them."""

    def __init__(self, stored: Raster) -> None:
        self.stored = stored
        self.has_transparency = _has_transparency(stored)

    def shallow(self) -> "BandSource":
        """This source with its colours cut to 8 bits, as Pillow reads them."""
        if not self.stored.is_picture or self.stored.dtype == np.uint8:
            return self
        return BandSource(open_raster(self.stored.files[0], RasterRequest(raw=True, shallow=True)))

    def raster(self, schema: BandSchema) -> Raster:
        return _interpreted(self.stored, schema)

    def count(self, schema: BandSchema) -> int:
        """The number of bands, not counting an alpha band."""
        return self.raster(schema).count - self.has_transparency

    @functools.cached_property
    def stored_sample(self) -> np.ma.MaskedArray:
        """`[h, w, C]` evenly spaced pixels, or all pixels of a small raster."""
        size = math.prod(self.stored.shape) * self.stored.count
        return self.stored.whole(math.ceil(math.sqrt(size / _SAMPLE_VALUES)))

    def sample(self, schema: BandSchema) -> list[np.ndarray]:
        """A sample of each band's values, without nodata and without the alpha band."""
        small = bands_last(self.stored.name, self.stored_sample)
        small.describe_as(self.stored)
        small.shape = self.stored_sample.shape[:2]
        small.files = ()
        values = _interpreted(small, schema).whole()
        return [values[..., band].compressed() for band in range(self.count(schema))]


def _interpreted(stored: Raster, schema: BandSchema) -> Raster:
    raster = with_nodata(stored, schema.nodata)
    if schema.raw:
        return raster
    return as_declared(raster)


def open_sources(given: object, wanted: RasterRequest) -> list[BandSource]:
    """Open an array, a path, or a list of paths with the bands of one scene."""
    parts = [given]
    if isinstance(given, list | tuple) and all(map(is_path, given)):
        parts = list(given)
    if not parts:
        raise ValueError("a scene needs one or more files")
    if len(parts) > 1:
        wanted = wanted._replace(bands=None)
    return [BandSource(open_raster(each, wanted._replace(raw=True), "the scene")) for each in parts]


def _has_transparency(raster: Raster) -> bool:
    """Whether the last band is real alpha. GDAL marks even a near-infrared band as alpha."""
    if not raster.has_alpha:
        return False
    alpha = raster.whole(max(1, max(raster.shape) // _ALPHA_SIDE)).data[..., -1]
    if raster.is_picture or is_transparency(alpha):
        note(f"{raster.name}: the alpha band is used as a mask, so transparent pixels are left out")
        return True
    note(f"{raster.name}: the last band is marked as alpha, but it varies, so it is read as data")
    return False


def names_of(sources: Sequence[BandSource], schema: BandSchema) -> list[str] | None:
    """The names of all bands, from the files' metadata or else from the file names."""
    counts = [source.count(schema) for source in sources]
    names: list[str] = []
    for source, count in zip(sources, counts, strict=True):
        names += (source.raster(schema).names or [])[:count]
    if len(set(names)) == sum(counts):
        return names
    if len(sources) == 1:
        return None
    # The words that all file names share are the location and the date. The rest names the band.
    words = [re.findall(r"[^\W_]+", source.stored.files[0].stem) for source in sources]
    shared = set.intersection(*map(set, words))
    stems = ["_".join(word for word in each if word not in shared) for each in words]
    names = []
    for stem, count in zip(stems, counts, strict=True):
        if count == 1:
            names.append(stem + FROM_FILE)
        else:
            names += [f"{stem} {band + 1}{FROM_FILE}" for band in range(count)]
    if len(set(names)) < len(names) or not all(stems):
        return None
    return names
