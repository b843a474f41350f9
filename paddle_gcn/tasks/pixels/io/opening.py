"""Open a scene, either by inferring the schema of its bands or by following that of a run."""

import math
import re
from collections.abc import Sequence
from numbers import Real

import numpy as np
from msgspec.structs import replace

from ....data.rasters import RasterRequest, fill_value
from ....data.rasters.base import Shape, strips
from ....notices import collected, listed, note, some_of
from .bands import BandSchema
from .scene import Scene
from .sources import FROM_FILE, BandSource, names_of, open_sources

# Values that differ by this factor are in other units. The closest common units, 8 and 12 bits,
# differ by a factor of 16, while seasons and exposures differ by less than 10.
_OTHER_UNITS = 10


def open_scene(
    given: object,
    shape: Shape | None = None,
    nodata: float | None = None,
    schema: BandSchema | None = None,
) -> Scene:
    """Open a scene to train on, from an array, a path, or the paths of its bands.

    `shape` is the shape of its labels. A run that resumes passes its stored `schema`.
    """
    if not isinstance(nodata, Real | None):
        raise ValueError(f"nodata= must be a number, got {nodata!r}")
    if isinstance(given, Scene):
        return given
    sources = open_sources(given, RasterRequest(shape, shallow=bool(schema and schema.shallow)))
    if schema is None:
        schema = infer_bands(sources, nodata)
    elif nodata is not None:
        schema = replace(schema, nodata=_finite(nodata))
    return Scene(sources, schema)


def infer_bands(sources: Sequence[BandSource], nodata: float | None) -> BandSchema:
    """Infer the schema. `nodata` is the user's option, where NaN means that all values are data."""
    if nodata is None:
        for source in sources:
            _refuse_undeclared_fill(source)
    schema = BandSchema(nodata=_finite(nodata))
    count = sum(source.count(schema) for source in sources)
    left_out = sorted({*_marked_bad(sources, schema), *_empty_bands(sources, schema, range(count))})
    if left_out and len(left_out) < count:
        note(
            f"{sources[0].stored.name}: these bands have no data or are marked as bad, and are "
            f"left out: {_titles(sources, schema, left_out)}"
        )
        schema = replace(schema, left_out=tuple(left_out))
    used = [band for band in range(count) if band not in schema.left_out]
    return _with_levels(sources, schema, used)


def open_like(
    given: object,
    schema: BandSchema,
    band_names: Sequence[str] | None,
    num_bands: int,
    keeps_units: bool = True,
) -> Scene:
    """Open a scene with the bands that a run was trained on, in the same order.

    A scene in other units is refused. Fine-tuning can adapt to them, so it passes
    `keeps_units=False`.
    """
    if isinstance(given, Scene):
        sources = list(given.sources)
        if schema.shallow:
            sources = [source.shallow() for source in sources]
        # Its labels are already aligned with it, so it keeps its grid and its nodata value.
        schema = replace(schema, grid=given.schema.grid)
        if given.schema.nodata is not None:
            schema = replace(schema, nodata=given.schema.nodata)
    else:
        wanted = RasterRequest(bands=num_bands + len(schema.left_out), shallow=schema.shallow)
        sources = open_sources(given, wanted)
    order = _match_bands(sources, schema, list(band_names or []), num_bands)
    found = schema
    if schema.levels:
        if not isinstance(given, Scene):
            schema = _with_fill(sources, schema)
        _require_data(sources, schema, order)
        found = _with_levels(sources, schema, order)
        if keeps_units:
            _require_units(sources, found, schema)
    if not isinstance(given, Scene):
        return Scene(sources, found, order)
    if band_names and given.band_names:  # The run's band indices do not apply to these files.
        found = replace(found, left_out=given.schema.left_out)
    else:
        count = sum(source.count(schema) for source in sources)
        found = replace(found, left_out=tuple(sorted(set(range(count)) - set(order))))
    with collected(quiet=True):  # The notes on resampling were given when it was first opened.
        return Scene(sources, found, order)


def _finite(nodata: float | None) -> float | None:
    if nodata is None or not math.isfinite(nodata):
        return None
    return float(nodata)


def _fill_of(source: BandSource) -> float | None:
    return fill_value(source.stored_sample[..., : source.stored.count - source.has_transparency])


def _refuse_undeclared_fill(source: BandSource) -> None:
    fill = _fill_of(source)
    if fill is not None:
        raise ValueError(
            f"{source.stored.name} has the value {fill:.0f} far from all its others, and does "
            f"not declare it as nodata; pass nodata={fill:.0f} to leave those pixels out, or "
            "nodata=nan if it is data"
        )


def _with_fill(sources: Sequence[BandSource], schema: BandSchema) -> BandSchema:
    """Treat a new scene's undeclared fill value as nodata, unless it was data in training."""
    highest_in_training = max(high for _, high in schema.levels)
    for source in sources:
        fill = _fill_of(source)
        if fill is not None and fill != schema.nodata and abs(fill) != highest_in_training:
            note(f"{source.stored.name}: {fill:.0f} is far from all other values, so it is nodata")
            return replace(schema, nodata=fill)
    return schema


def _marked_bad(sources: Sequence[BandSource], schema: BandSchema) -> list[int]:
    """The indices of the bands that their files mark as bad."""
    indices: list[int] = []
    start = 0
    for source in sources:
        indices += [start + band for band in source.stored.bad_bands]
        start += source.count(schema)
    return indices


def _empty_bands(
    sources: Sequence[BandSource], schema: BandSchema, among: Sequence[int]
) -> list[int]:
    """The indices of the bands without any data.

    A band is read in full only if its sample has no data.
    """
    indices: list[int] = []
    start = 0
    for source in sources:
        raster = source.raster(schema)
        sample = source.sample(schema)
        bands = [k for k, values in enumerate(sample) if not len(values) and start + k in among]
        for rows in strips(raster.shape, raster.count):
            if not bands:
                break
            is_nodata = np.ma.getmaskarray(raster.read(rows, slice(0, raster.shape[1])))
            bands = [band for band in bands if is_nodata[..., band].all()]
        indices += [start + band for band in bands]
        start += len(sample)
    return indices


def _titles(sources: Sequence[BandSource], schema: BandSchema, indices: Sequence[int]) -> str:
    names = names_of(sources, schema)
    return some_of([names[index] if names else f"band {index + 1}" for index in indices])


def _require_data(sources: Sequence[BandSource], schema: BandSchema, order: list[int]) -> None:
    """Refuse a scene in which some bands are empty. If all are, it is just a tile of nodata."""
    empty = _empty_bands(sources, schema, order)
    if empty and len(empty) < len(order):
        raise ValueError(
            f"{sources[0].stored.name} has no data in {_titles(sources, schema, empty)}, which "
            "the run needs; give it a scene with all the bands that it was trained on"
        )


def _with_levels(sources: Sequence[BandSource], schema: BandSchema, order: list[int]) -> BandSchema:
    """The schema with the median and the 99th percentile of these bands, which show their units."""
    sample = [values for source in sources for values in source.sample(schema)]
    levels = []
    for band in order:
        magnitudes = np.abs(sample[band][sample[band] != 0].astype(float))
        if len(magnitudes):
            median, high = np.percentile(magnitudes, [50, 99]).tolist()
            levels.append((median, high))
        else:
            levels.append((0.0, 0.0))
    are_bytes = all(sample[band].dtype == np.uint8 for band in order)
    return replace(schema, levels=tuple(levels), are_bytes=are_bytes)


def _require_units(sources: Sequence[BandSource], found: BandSchema, trained: BandSchema) -> None:
    """Refuse other units, which scale both the median and the 99th percentile of most bands."""
    if found.are_bytes and trained.are_bytes:
        return
    new = np.array(found.levels)
    old = np.array(trained.levels)
    if new.shape != old.shape:
        raise ValueError("the run's config is damaged: it needs levels for each band")
    is_known = new.all(axis=1) & old.all(axis=1)
    ratios = new[is_known] / old[is_known]
    is_off = (ratios > _OTHER_UNITS).all(axis=1) | (ratios < 1 / _OTHER_UNITS).all(axis=1)
    if 2 * is_off.sum() > len(is_off):
        raise ValueError(
            f"{sources[0].stored.name} has values up to about {new[:, 1].max():.5g}, and the "
            f"run's scene up to about {old[:, 1].max():.5g}, so their units differ; scale it to "
            "the run's units, or declare its scale in the file"
        )


def _match_bands(
    sources: Sequence[BandSource], schema: BandSchema, wanted: list[str], num_bands: int
) -> list[int]:
    """The index of each of the run's bands, matched by name or else by position."""
    name = sources[0].stored.files[0].stem if sources[0].stored.files else "the scene"
    count = sum(source.count(schema) for source in sources)
    given = names_of(sources, schema) or []
    by_position = list(range(count))
    if count == num_bands + len(schema.left_out):
        by_position = [index for index in by_position if index not in schema.left_out]

    exact = {each: index for index, each in enumerate(given)}
    loose = {_key(each): index for index, each in enumerate(given)}
    found = [exact.get(each, loose.get(_key(each), -1)) for each in wanted]
    if wanted and -1 not in found and len(set(found)) == len(found):
        if found != by_position:
            note(f"{name}: these bands are selected by their names: {some_of(wanted)}")
        return found

    problem = (
        f"the bands of {name} are {listed(given, count)}, and the run was trained on "
        f"{listed(wanted, num_bands)}"
    )
    missing = [each for each, index in zip(wanted, found, strict=True) if index == -1]
    if 0 < len(missing) < len(wanted):
        raise ValueError(f"{problem}; give it the missing bands: {some_of(missing)}")
    if len(by_position) != num_bands or len(missing) < len(wanted):
        raise ValueError(f"{problem}; give it the same bands")
    if all(names and not names[0].endswith(FROM_FILE) for names in (given, wanted)):
        raise ValueError(
            f"{problem}; if they are the same bands, rename them as the run's, or remove their "
            "names to match them by position"
        )
    if given or wanted:
        note(
            f"the bands of {name}, {listed(given, count)}, are matched by position to the run's "
            f"{listed(wanted, num_bands)}"
        )
    return by_position


def _key(name: str) -> str:
    """Normalise a band's name for comparison, so that B02 matches b2."""
    return re.sub(r"[\s_]|(?<!\d)0+(?=\d)", "", name.removesuffix(FROM_FILE).casefold())
