"""Open a scene: infer the schema of its bands, or follow that of a run."""

import math
import re
from collections.abc import Sequence
from numbers import Real

import numpy as np
from msgspec.structs import replace

from ....data.rasters import Wanted, fill_value
from ....data.rasters.base import Shape, strips
from ....notices import collected, listed, note, some_of
from .bands import BandSchema
from .scene import Scene
from .sources import FROM_FILE, Source, names_of, open_sources

# The nearest usual units, 8 and 12 bits, differ 16 times. Seasons and exposures differ by less.
_OTHER_UNITS = 10


def open_scene(
    given: object,
    shape: Shape | None = None,
    nodata: float | None = None,
    schema: BandSchema | None = None,
) -> Scene:
    """A scene to train on, from an array, a path, or the paths of its bands.

    `shape` is that of its labels. A run that resumes passes its `schema`.
    """
    if not isinstance(nodata, Real | None):
        raise ValueError(f"nodata= must be a number, got {nodata!r}")
    if isinstance(given, Scene):
        return given
    sources = open_sources(given, Wanted(shape, shallow=bool(schema and schema.shallow)))
    if schema is None:
        schema = infer_bands(sources, nodata)
    elif nodata is not None:
        schema = replace(schema, nodata=_finite(nodata))
    return Scene(sources, schema)


def infer_bands(sources: Sequence[Source], nodata: float | None) -> BandSchema:
    """`nodata` is the user's. NaN says that no value marks a gap."""
    for source in sources if nodata is None else ():
        fill = _fill_of(source)
        if fill is not None:
            raise ValueError(
                f"{source.stored.name} has the value {fill:.0f} far from all its others, and does "
                f"not declare it as nodata; pass nodata={fill:.0f} to leave those pixels out, or "
                "nodata=nan if it is data"
            )
    schema = BandSchema(nodata=_finite(nodata))
    count = sum(source.count(schema) for source in sources)
    left_out = sorted({*_marked_bad(sources, schema), *_empty(sources, schema, range(count))})
    if left_out and len(left_out) < count:
        note(
            f"{sources[0].stored.name}: these bands have no data or are marked as bad, and are "
            f"left out: {_titles(sources, schema, left_out)}"
        )
        schema = replace(schema, left_out=tuple(left_out))
    return _measured(sources, schema, [k for k in range(count) if k not in schema.left_out])


def open_like(
    given: object,
    schema: BandSchema,
    band_names: Sequence[str] | None,
    num_bands: int,
    keeps_units: bool = True,
) -> Scene:
    """A scene with the bands that a run was trained on, in their order.

    Fine-tuning can learn other units, so it passes `keeps_units=False`.
    """
    if isinstance(given, Scene):
        sources = [each.shallow() if schema.shallow else each for each in given.sources]
        # Labels lie on its grid, and where it has data.
        own = given.schema
        nodata = schema.nodata if own.nodata is None else own.nodata
        schema = replace(schema, grid=own.grid, nodata=nodata)
    else:
        wanted = Wanted(bands=num_bands + len(schema.left_out), shallow=schema.shallow)
        sources = open_sources(given, wanted)
    order = _matched(sources, schema, list(band_names or []), num_bands)
    found = schema
    if schema.levels:
        if not isinstance(given, Scene):
            schema = _with_fill(sources, schema)
        _require_data(sources, schema, order)
        found = _measured(sources, schema, order)
        if keeps_units:
            _require_units(sources, found, schema)
    if not isinstance(given, Scene):
        return Scene(sources, found, order)
    if band_names and given.band_names:  # The places of the run's files do not hold for these.
        found = replace(found, left_out=given.schema.left_out)
    else:
        count = sum(source.count(schema) for source in sources)
        found = replace(found, left_out=tuple(sorted(set(range(count)) - set(order))))
    with collected(quiet=True):  # Its grids have had their notes.
        return Scene(sources, found, order)


def _finite(nodata: float | None) -> float | None:
    return float(nodata) if nodata is not None and math.isfinite(nodata) else None


def _fill_of(source: Source) -> float | None:
    return fill_value(source.stored_sample[..., : source.stored.count - source.has_transparency])


def _with_fill(sources: Sequence[Source], schema: BandSchema) -> BandSchema:
    """A fill value that the training scene did not have is no data that the run knows."""
    reach = max(high for _, high in schema.levels)
    for source in sources:
        fill = _fill_of(source)
        if fill is not None and fill != schema.nodata and abs(fill) != reach:
            note(f"{source.stored.name}: {fill:.0f} is far from all other values, so it is nodata")
            return replace(schema, nodata=fill)
    return schema


def _marked_bad(sources: Sequence[Source], schema: BandSchema) -> list[int]:
    places: list[int] = []
    start = 0
    for source in sources:
        places += [start + band for band in source.stored.bad_bands]
        start += source.count(schema)
    return places


def _empty(sources: Sequence[Source], schema: BandSchema, among: Sequence[int]) -> list[int]:
    """The places of the bands without any data. Only those that a sample misses are read whole."""
    places: list[int] = []
    start = 0
    for source in sources:
        raster = source.raster(schema)
        sample = source.sample(schema)
        bands = [k for k, values in enumerate(sample) if not len(values) and start + k in among]
        for rows in strips(raster.shape, raster.count):
            if not bands:
                break
            is_gap = np.ma.getmaskarray(raster.read(rows, slice(0, raster.shape[1])))
            bands = [band for band in bands if is_gap[..., band].all()]
        places += [start + band for band in bands]
        start += len(sample)
    return places


def _titles(sources: Sequence[Source], schema: BandSchema, places: Sequence[int]) -> str:
    names = names_of(sources, schema)
    return some_of([names[place] if names else f"band {place + 1}" for place in places])


def _require_data(sources: Sequence[Source], schema: BandSchema, order: list[int]) -> None:
    """A tile that lies wholly outside the data is no fault."""
    empty = _empty(sources, schema, order)
    if empty and len(empty) < len(order):
        raise ValueError(
            f"{sources[0].stored.name} has no data in {_titles(sources, schema, empty)}, which "
            "the run needs; give it a scene with all the bands that it was trained on"
        )


def _measured(sources: Sequence[Source], schema: BandSchema, order: list[int]) -> BandSchema:
    """With the units of these bands."""
    sample = [values for source in sources for values in source.sample(schema)]
    levels = []
    for band in order:
        sizes = np.abs(sample[band][sample[band] != 0].astype(float))
        median, high = np.percentile(sizes, [50, 99]).tolist() if len(sizes) else (0.0, 0.0)
        levels.append((median, high))
    are_bytes = all(sample[band].dtype == np.uint8 for band in order)
    return replace(schema, levels=tuple(levels), are_bytes=are_bytes)


def _require_units(sources: Sequence[Source], found: BandSchema, trained: BandSchema) -> None:
    """Other units move the usual and the high values alike, in most bands."""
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


def _matched(
    sources: Sequence[Source], schema: BandSchema, wanted: list[str], num_bands: int
) -> list[int]:
    """The place of each of the run's bands: by its name, or else by its position."""
    name = sources[0].stored.files[0].stem if sources[0].stored.files else "the scene"
    count = sum(source.count(schema) for source in sources)
    given = names_of(sources, schema) or []
    usual = list(range(count))
    if count == num_bands + len(schema.left_out):
        usual = [place for place in usual if place not in schema.left_out]

    exact = {each: place for place, each in enumerate(given)}
    loose = {_key(each): place for place, each in enumerate(given)}
    found = [exact.get(each, loose.get(_key(each), -1)) for each in wanted]
    if wanted and -1 not in found and len(set(found)) == len(found):
        if found != usual:
            note(f"{name}: these bands are taken, by their names: {some_of(wanted)}")
        return found

    problem = (
        f"the bands of {name} are {listed(given, count)}, and the run was trained on "
        f"{listed(wanted, num_bands)}"
    )
    missing = [each for each, place in zip(wanted, found, strict=True) if place == -1]
    if 0 < len(missing) < len(wanted):
        raise ValueError(f"{problem}; give it the missing bands: {some_of(missing)}")
    if len(usual) != num_bands or len(missing) < len(wanted):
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
    return usual


def _key(name: str) -> str:
    """B02 is b2."""
    return re.sub(r"[\s_]|(?<!\d)0+(?=\d)", "", name.removesuffix(FROM_FILE).casefold())
