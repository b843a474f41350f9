"""Read the polygons, lines and points of a local file, with their table."""

import io
import json
import re
import shutil
import struct
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from ....data.rasters.formats import companions, is_path, local_file
from ....data.reading import require_fits
from ....extras import require_extra
from ....notices import note, some_of

_MARKS = {".shp": b"\0\0\x27\x0a", ".gpkg": b"SQLite format 3\0"}
_SUFFIXES = (*_MARKS, ".zip", ".geojson", ".json")
_SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_KINDS = ("Point", "LineString", "Polygon")


class Part(NamedTuple):
    """One point, line or polygon. A feature may have several."""

    kind: str
    rings: list[np.ndarray]  # Each is [points, 2].


class Features(NamedTuple):
    parts: list[list[Part]]
    columns: dict[str, list[Any]]
    crs: str | None


def is_vector(source: object) -> bool:
    return is_path(source) and local_file(str(source))[0].suffix.lower() in _SUFFIXES


def read_features(source: Any, columns: list[str], encoding: str | None) -> Features:
    """`columns` are those that will be asked for, which may tell a GeoPackage's layers apart."""
    require_extra("geo", "rasterio", "pyogrio")
    path, layer = local_file(source)
    if path.suffix.lower() in _MARKS:
        return _by_gdal(path, str(path), layer, columns, encoding)
    if path.suffix.lower() == ".zip":
        with tempfile.TemporaryDirectory() as folder:
            return _by_gdal(_unpacked(path, Path(folder)), str(path), None, columns, encoding)
    try:
        return _geojson(json.loads(path.read_text(encoding) if encoding else path.read_bytes()))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is no GeoJSON that can be read: {cause}") from error


def _unpacked(path: Path, folder: Path) -> Path:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {PurePosixPath(each.filename): each for each in archive.infolist()}
            mains = [m for m in members if m.suffix.lower() == ".shp" and m.name[0] != "."]
            if len(mains) != 1:
                raise ValueError(
                    f"{path} holds {len(mains)} Shapefiles; unpack it, and name a file"
                )
            for name, member in members.items():
                suffix = name.suffix.lower()
                if name.with_suffix("") == mains[0].with_suffix("") and suffix in _SHAPEFILE_PARTS:
                    require_fits(path, member.file_size)
                    with (
                        archive.open(member) as old,
                        (folder / f"labels{suffix}").open("wb") as new,
                    ):
                        shutil.copyfileobj(old, new)
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    return folder / "labels.shp"


def _by_gdal(
    path: Path, name: str, layer: str | None, columns: list[str], encoding: str | None
) -> Features:
    import pyogrio

    suffix = path.suffix.lower()
    with path.open("rb") as file:  # pyogrio cannot name a driver, so the content must choose it.
        if not file.read(16).startswith(_MARKS[suffix]):
            raise ValueError(f"{name} is not what {suffix} stands for; export it again")
    for part in (".shx", ".dbf") if suffix == ".shp" else ():
        if not companions(path, (part,)):
            raise ValueError(f"{name} lacks its {part} file; keep a Shapefile's files together")
    if "!" in str(path):  # To pyogrio, the rest is a file within an archive.
        raise ValueError(f"{name} cannot be opened with a ! in its path; rename it")
    try:
        layers = [each for each, kind in pyogrio.list_layers(path) if kind]
        chosen = [each for each in layers if layer in (None, each)]
        if len(chosen) > 1 and columns:
            asked = set(map(str.casefold, columns))
            fields = {each: pyogrio.read_info(path, layer=each)["fields"] for each in chosen}
            chosen = [each for each in chosen if asked <= set(map(str.casefold, fields[each]))]
        if len(chosen) != 1:
            raise ValueError(
                f"{name} has the layers {some_of(layers)}; choose one, as in {path.name}:NAME"
            )
        if len(layers) > 1 and not layer:
            note(f"{name}: the layer {chosen[0]} is read, since no other has that column")
        options = {"encoding": encoding} if suffix == ".shp" else {}
        meta, _, shapes, table = pyogrio.raw.read(path, layer=chosen[0], force_2d=True, **options)
    except UnicodeError as error:
        raise ValueError(f"{name} has text of another encoding; pass encoding=") from error
    except RuntimeError as error:
        raise ValueError(f"cannot read {name}: {error}") from error
    cells = {key: values.tolist() for key, values in zip(meta["fields"], table, strict=True)}
    is_ascii = all(str(cell).isascii() for each in (cells, *cells.values()) for cell in each)
    if suffix == ".shp" and not (is_ascii or encoding or companions(path, (".cpg",))):
        note(f"{name} has no .cpg file; if its names look wrong, pass encoding=")
    parts = [list(_wkb_parts(io.BytesIO(each))) if each else [] for each in shapes]
    return Features(parts, cells, meta["crs"])


def _wkb_parts(stream: io.BytesIO) -> Iterator[Part]:
    order = "<" if stream.read(1) == b"\1" else ">"

    def number() -> int:
        return struct.unpack(f"{order}I", stream.read(4))[0]

    def points(count: int) -> np.ndarray:
        return np.frombuffer(stream.read(16 * count), f"{order}f8").reshape(count, 2)

    code = number()
    if code in (1, 2):
        yield Part(_KINDS[code - 1], [points(1 if code == 1 else number())])
    elif code in (3, 17):  # 17 is a triangle.
        yield Part("Polygon", [points(number()) for _ in range(number())])
    else:
        for _ in range(number()):
            yield from _wkb_parts(stream)


def _geojson(content: dict[str, Any]) -> Features:
    """Read here, since GDAL would fetch a CRS that the file gives as a link."""
    features = [content] if content["type"] == "Feature" else content["features"]
    rows = [feature.get("properties") or {} for feature in features]
    names = dict.fromkeys(name for row in rows for name in row)
    parts = [list(_json_parts(feature.get("geometry"))) for feature in features]
    crs: str | None = "EPSG:4326"
    if named := content.get("crs"):
        text = str(named["properties"].get("name"))
        if not (code := re.search(r"(?i)EPSG\b.*?(\d+)$|CRS84$", text)):
            raise ValueError("its CRS needs an EPSG code")
        crs = f"EPSG:{code[1] or 4326}"
    elif any((abs(ring) > (360, 90)).any() for each in parts for p in each for ring in p.rings):
        crs = None
    return Features(parts, {name: [row.get(name) for row in rows] for name in names}, crs)


def _json_parts(shape: dict[str, Any] | None) -> Iterator[Part]:
    if shape and shape["type"] == "GeometryCollection":
        for each in shape["geometries"]:
            yield from _json_parts(each)
    elif shape and shape["coordinates"]:
        kind = shape["type"].removeprefix("Multi")
        for each in shape["coordinates"] if kind != shape["type"] else [shape["coordinates"]]:
            rings = ([[each]], [each], each)[_KINDS.index(kind)]
            yield Part(
                kind, [np.array([p[:2] for p in ring], float).reshape(-1, 2) for ring in rings]
            )
