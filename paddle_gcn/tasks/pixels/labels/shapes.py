"""Read a local vector file: its polygons, lines and points, and its attribute table."""

from __future__ import annotations

import json
import re
import shutil
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from ....checks import PathLike
from ....data.rasters.formats import find_sidecars, is_path, local_file
from ....data.reading import require_fits
from ....data.text import decode, read_text
from ....extras import require_extra
from ....notices import note, some_of
from .labelme import Drawing, read_labelme

if TYPE_CHECKING:
    import numpy as np
    from shapely import Geometry

_SIGNATURES = {".shp": b"\0\0\x27\x0a", ".gpkg": b"SQLite format 3\0"}
_SUFFIXES = (*_SIGNATURES, ".zip", ".geojson", ".json")
_SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_OTHER_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".xls", ".xlsx"), "a table"),
    **dict.fromkeys(_SHAPEFILE_PARTS[1:], "a part of a Shapefile other than its .shp"),
    **{f".{name.lower()}": name for name in ("KML", "KMZ", "GPX", "GML", "DXF", "XML")},
    ".fgb": "FlatGeobuf",
    ".roi": "an ImageJ or ENVI region",
    ".topojson": "TopoJSON",
}
# Unsupported JSON formats, by a key that identifies each.
_OTHER_JSON = {"annotations": "COCO JSON", "arcs": "TopoJSON", "geometryType": "Esri JSON"}
_FORMATS_READ = (
    "labels are read from a raster, an image, a Shapefile, a GeoPackage, GeoJSON or LabelMe JSON, "
    "so export it as one of those"
)
# A compound CRS lists its horizontal CRS first, so take the first code. A version may precede it.
_CRS_CODE = re.compile(r"(?i)(EPSG|ESRI)\D+(?:[\d.]+[:/])?(\d+)")
_DBF_CODE_PAGE = 29  # The offset of the code page byte in a .dbf header.
_NO_CODE_PAGE = (b"", b"\0", b"\x57")  # 0x57 only means the writing system's default code page.
_AS_BYTES = "ISO-8859-1"  # It has a character for each byte, so no byte is lost.


@dataclass
class ShapeFile:
    """The geometries and attributes of a vector file, independent of any scene."""

    name: str
    columns: dict[str, list[object]]
    geometries: list[Geometry | None] | list[Drawing]
    crs: str | None = None
    drawn_size: tuple[int, int] | None = None  # The size of the image that LabelMe showed.
    encoding: str | None = None  # For the cells that are not yet decoded.
    # If the file labels several scenes: for each scene, which shapes cover any of its pixels.
    hits: list[np.ndarray] | None = None


def is_vector(source: object) -> bool:
    """Whether the labels are a vector file or a table. `read_shapes` refuses unsupported ones."""
    if not is_path(source):
        return False
    return local_file(str(source))[0].suffix.lower() in (*_SUFFIXES, *_OTHER_FORMATS)


def read_shapes(source: PathLike, columns: list[str], encoding: str | None) -> ShapeFile:
    """Read a vector file. In a GeoPackage, the wanted `columns` can identify the layer."""
    path, layer = local_file(source)
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise ValueError(f"{path} is {_OTHER_FORMATS[suffix]}; {_FORMATS_READ}")
    if suffix in _SIGNATURES:
        return _by_gdal(path, str(source), layer, columns, encoding)
    if suffix == ".zip":
        with tempfile.TemporaryDirectory() as folder:
            return _by_gdal(_unpacked(path, Path(folder)), str(path), None, columns, encoding)
    return _from_json(path, encoding)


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
) -> ShapeFile:
    require_extra("geo", "rasterio", "pyogrio", "shapely")
    import pyogrio
    import shapely

    _require_plain_file(path, name)
    is_shapefile = path.suffix.lower() == ".shp"
    as_bytes = is_shapefile and bool(encoding or not _declares_encoding(path))
    read_as = _AS_BYTES if as_bytes else None
    try:
        layer = None if is_shapefile else _chosen_layer(path, name, layer, columns)
        meta, _, geometries, table = pyogrio.raw.read(
            path, layer=layer, force_2d=True, encoding=read_as
        )
    except UnicodeError as error:
        raise ValueError(f"{name} has text of another encoding; pass encoding=") from error
    except RuntimeError as error:
        raise ValueError(f"cannot read {name}: {error}") from error
    cells = {key: values.tolist() for key, values in zip(meta["fields"], table, strict=True)}
    if as_bytes:
        cells = {
            decode(f"the header of {name}", key.encode(_AS_BYTES), encoding): [
                cell.encode(_AS_BYTES) if isinstance(cell, str) else cell for cell in column
            ]
            for key, column in cells.items()
        }
    shapes = []
    if geometries is not None:
        shapes = shapely.from_wkb(geometries, on_invalid="fix").tolist()
    return ShapeFile(name, cells, shapes, meta["crs"], encoding=encoding)


def _require_plain_file(path: Path, name: str) -> None:
    """Check the file's signature, since pyogrio picks the driver and some drivers fetch URLs."""
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        if not file.read(16).startswith(_SIGNATURES[suffix]):
            raise ValueError(f"{name} is not a valid {suffix} file; export it again")
    for part in (".shx", ".dbf"):
        if suffix == ".shp" and not find_sidecars(path, (part,)):
            raise ValueError(f"{name} lacks its {part} file; keep a Shapefile's files together")
    if "!" in str(path):  # pyogrio would read the rest as a path within an archive.
        raise ValueError(f"{name} cannot be opened with a ! in its path; rename it")


def _declares_encoding(shapefile: Path) -> bool:
    with find_sidecars(shapefile, (".dbf",))[0].open("rb") as file:
        file.seek(_DBF_CODE_PAGE)
        has_code_page = file.read(1) not in _NO_CODE_PAGE
    return has_code_page or any(each.stat().st_size for each in find_sidecars(shapefile, (".cpg",)))


def _chosen_layer(path: Path, name: str, layer: str | None, columns: list[str]) -> str:
    import pyogrio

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
    return chosen[0]


def _parsed(path: Path, text: str) -> Any:
    if not text.strip():
        raise ValueError(f"{path} is empty; export it again")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        found = text[error.pos : error.pos + 20].partition("\n")[0]
        raise ValueError(
            f"{path} is not valid JSON, at {found!r} in line {error.lineno} ({error.msg}); "
            "JSON allows no comments, no text around it and no comma after a last item"
        ) from None
    except RecursionError:
        raise ValueError(f"{path} cannot be read, since its JSON is nested too deeply") from None


def _from_json(path: Path, encoding: str | None) -> ShapeFile:
    content = _parsed(path, read_text(path, encoding))
    if isinstance(content, list):
        content = {"features": content}
    keys = content if isinstance(content, dict) else {}
    others = [name for key, name in _OTHER_JSON.items() if key in keys]
    is_geojson = "features" in keys or "geometry" in keys
    if others or not (is_geojson or "shapes" in keys):
        kind = others[0] if others else "JSON without features or shapes"
        raise ValueError(f"{path} is {kind}; {_FORMATS_READ}")
    if is_geojson:
        require_extra("geo", "rasterio", "shapely")
    try:
        if is_geojson:
            return _from_geojson(str(path), content)
        labels, drawings, size = read_labelme(content)
        return ShapeFile(str(path), {"label": labels}, drawings, drawn_size=size)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        kind = "GeoJSON" if is_geojson else "LabelMe JSON"
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is not valid {kind}: {cause}") from error


def _from_geojson(name: str, content: dict[str, Any]) -> ShapeFile:
    """Parse GeoJSON without GDAL, which would download a CRS that the file gives as a link."""
    import shapely

    features = content.get("features", [content])
    rows = [feature.get("properties") or {} for feature in features]
    keys = dict.fromkeys(key for row in rows for key in row)
    columns = {key: [row.get(key) for row in rows] for key in keys}
    geometries = [_geometry(feature.get("geometry")) for feature in features]
    if content.get("crs"):
        return ShapeFile(name, columns, geometries, _crs_code(content["crs"]))
    are_degrees = not (abs(shapely.get_coordinates(geometries)) > (360, 90)).any()
    crs = "EPSG:4326" if are_degrees else None
    return ShapeFile(name, columns, geometries, crs)


def _geometry(content: dict[str, Any] | None) -> Geometry | None:
    """The geometry, or None for a line or ring with too few points, as a stray click leaves."""
    import shapely

    if not content:
        return None
    try:
        return shapely.geometry.shape(content)
    except shapely.errors.GeometryTypeError as error:
        raise ValueError(str(error)) from error
    except (ValueError, shapely.errors.GEOSException):
        return None


def _crs_code(crs: dict[str, Any]) -> str:
    name = str(crs["properties"].get("name"))
    if "CRS84" in name.upper():
        return "EPSG:4326"
    code = _CRS_CODE.search(name)
    if not code:
        raise ValueError("its CRS needs an EPSG code")
    return f"{code[1].upper()}:{code[2]}"
