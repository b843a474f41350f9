"""One large picture with any number of bands, from an array or from files."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ....data.pictures import is_transparency
from ....data.rasters.base import Raster, Shape, Wanted, require_size
from ....data.rasters.formats import is_path, open_raster
from ....data.rasters.geo import on_grid
from ....notices import listed, note, some_of
from ..areas import uniform_pixel_area

_FROM_FILE = " (file)"  # Ends a band's name that is only a part of its file's name.
_SAMPLE_SIDE = 256


class Scene:
    """The bands of some rasters, on the grid of the first."""

    def __init__(self, rasters: Sequence[Raster]) -> None:
        first = rasters[0]
        self.files: list[Path] = [file for raster in rasters for file in raster.files]
        self.name = self.files[0].stem if self.files else "scene"
        self.shape, self.place = first.shape, first.place
        self.is_georeferenced = bool(self.place)
        self._rasters = [first, *(on_grid(each, self.shape, self.place) for each in rasters[1:])]
        self._counts = [raster.count - _has_transparency(raster) for raster in rasters]
        self._order: list[int] | None = None
        self.num_bands, self.band_names = sum(self._counts), _names(rasters, self._counts)
        require_size(first.name, self.shape, self.num_bands)
        self.is_photo = self._counts == [3] and first.dtype == np.uint8 and not self.place

    @functools.cached_property
    def pixel_area(self) -> float | None:
        """In square metres, if all pixels have the same."""
        return uniform_pixel_area(self.place, self.shape)

    def read(self, rows: slice, columns: slice, step: int = 1) -> np.ndarray:
        """`[h, w, C]` float32. A pixel that lacks any band is NaN in all."""
        down, across = range(self.shape[0])[rows], range(self.shape[1])[columns]
        size = len(down[::step]), len(across[::step])
        values, is_gap = np.empty((*size, self.num_bands), np.float32), np.zeros(size, bool)
        if not values.size:
            return values
        rows, columns = slice(down.start, down.stop), slice(across.start, across.stop)
        order, start = np.array(self._order or range(self.num_bands)), 0
        for raster, count in zip(self._rasters, self._counts, strict=True):
            places = np.flatnonzero((start <= order) & (order < start + count))
            bands, start = _as_slice(order[places] - start), start + count
            if len(places):
                window = raster.read(rows, columns, step)
                with np.errstate(over="ignore"):  # Only gaps are too large for float32.
                    values[..., _as_slice(places)] = window.data[..., bands]
                is_gap |= np.ma.getmaskarray(window)[..., bands].any(axis=2)
                if count < raster.count:
                    is_gap |= window.data[..., -1] == 0
        values[is_gap] = np.nan
        return values

    def keep_bands(self, order: list[int]) -> None:
        self._order, self.num_bands = order, len(order)
        self.band_names = self.band_names and [self.band_names[band] for band in order]
        self.is_photo &= order == [0, 1, 2]


def _as_slice(places: np.ndarray) -> Any:
    """A slice copies several times faster than a list of the same places."""
    is_run = len(places) and (np.diff(places) == 1).all()
    return slice(places[0], places[-1] + 1) if is_run else places


def _has_transparency(raster: Raster) -> bool:
    """GDAL marks any fourth band of bytes as alpha, also one of near infrared."""
    if not raster.has_alpha:
        return False
    alpha = raster.whole(max(1, max(raster.shape) // _SAMPLE_SIDE)).data[..., -1]
    if raster.is_picture or is_transparency(alpha):
        note(f"{raster.name}: the alpha band is no data, and pixels that it hides are left out")
        return True
    note(f"{raster.name}: the last band is marked as alpha, but it varies, so it is read as data")
    return False


def _names(rasters: Sequence[Raster], counts: list[int]) -> list[str] | None:
    pairs = list(zip(rasters, counts, strict=True))
    names = [name for raster, count in pairs for name in (raster.names or [])[:count]]
    if len(set(names)) == sum(counts):
        return names
    if len(rasters) == 1:
        return None
    # What all the files' names share is the place and the date. The rest tells the band.
    words = [re.findall(r"[^\W_]+", raster.files[0].stem) for raster in rasters]
    shared = set.intersection(*map(set, words))
    stems = ["_".join(word for word in each if word not in shared) for each in words]
    names = [
        f"{stem} {band + 1}".strip() + _FROM_FILE if count > 1 else stem + _FROM_FILE
        for stem, count in zip(stems, counts, strict=True)
        for band in range(count)
    ]
    return names if len(set(names)) == len(names) and all(stems) else None


def _opened(source: Any, wanted: Wanted) -> Scene:
    if isinstance(source, Scene):
        return source
    are_files = isinstance(source, list | tuple) and all(map(is_path, source))
    sources = source if are_files else [source]
    if not sources:
        raise ValueError("a scene needs one or more files")
    wanted = wanted._replace(bands=None) if len(sources) > 1 else wanted
    return Scene([open_raster(each, wanted, "the scene") for each in sources])


def open_scene(source: Any, shape: Shape | None = None) -> Scene:
    """From an array, a path, or the paths of its bands. `shape` is that of its labels."""
    return _opened(source, Wanted(shape and (shape[0], shape[1])))


def open_like(source: Any, band_names: Sequence[str] | None, num_bands: int) -> Scene:
    """A scene with the bands that a run was trained on, in their order."""
    scene = _opened(source, Wanted(bands=num_bands))
    given, wanted = scene.band_names or [], list(band_names or [])
    exact = {name: place for place, name in enumerate(given)}
    loose = {_key(name): place for place, name in enumerate(given)}
    found = [exact.get(name, loose.get(_key(name), -1)) for name in wanted]
    if wanted and -1 not in found and len(set(found)) == len(found):
        if found != list(range(scene.num_bands)):
            note(f"{scene.name}: these bands are taken, by their names: {some_of(wanted)}")
            scene.keep_bands(found)
        return scene
    are_named = all(names and not names[0].endswith(_FROM_FILE) for names in (given, wanted))
    is_shifted = any(place not in (-1, band) for band, place in enumerate(found))
    if are_named or is_shifted or scene.num_bands != num_bands:
        raise ValueError(
            f"the bands of {scene.name} are {listed(given, scene.num_bands)}, and the run was "
            f"trained on {listed(wanted, num_bands)}; give it the same bands"
        )
    if given or wanted:
        note(
            f"the bands of {scene.name}, {listed(given, num_bands)}, are matched by position "
            f"to the run's {listed(wanted, num_bands)}"
        )
    return scene


def _key(name: str) -> str:
    """B02 is b2."""
    return re.sub(r"[\s_]|(?<!\d)0+(?=\d)", "", name.removesuffix(_FROM_FILE).casefold())
