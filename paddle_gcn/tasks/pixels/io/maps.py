"""Write a map tile by tile, on its scene's grid, and whole or not at all."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import tifffile
from PIL import Image

from ....checks import PathLike, require_choice
from ....data.rasters.base import Georeference
from ....data.rasters.geo import gdal
from ....files import expanded, replacing, resolved, sidecars, writing
from ....notices import printable
from ..labels.legends import Legend
from .scene import Scene

Write = Callable[[int, int, np.ndarray], None]

_KINDS = ("classes", "values", "flags", "confidence")
_METADATA_TAG, _NODATA_TAG = 42112, 42113


class _Layout(NamedTuple):
    bands: list[str]
    dtype: np.dtype
    nodata: float
    colours: dict[int, tuple[int, int, int]]
    classes: dict[int, str]


def map_suffix(scene: Scene, has_classes: bool) -> str:
    return ".png" if has_classes and not scene.is_georeferenced else ".tif"


@contextlib.contextmanager
def map_file(
    path: PathLike,
    scene: Scene,
    names: Sequence[str],
    legend: Legend | None = None,
    kind: str = "classes",
    overwrite: bool = True,
    inputs: Sequence[Path] = (),
) -> Iterator[Write]:
    """Yields `write(top, left, tile)`.

    A tile of "classes" is `[h, w]` places in `names`, or −1. One of "values", "flags" or
    "confidence" is `[h, w, K]` with a band for each name, or NaN. The map never replaces a file of
    the scene, or one of the other `inputs`.
    """
    require_choice("kind", kind, _KINDS)
    path = expanded(path)
    is_png = path.suffix.lower() == ".png"
    layout = _layout(list(map(printable, names)), legend, kind, is_png)
    _require_suitable(path, layout)
    writer = _png if is_png else _geotiff if scene.place else _plain_tiff
    values = np.array([*layout.classes, layout.nodata], layout.dtype)

    def stored(tile: np.ndarray) -> np.ndarray:
        if kind == "classes":
            return values[tile][..., None]
        if layout.dtype == np.uint8:  # Grey starts at 1, since 0 is nodata.
            tile = tile if kind == "flags" else np.rint(tile * 255).clip(1, 255)
            tile = np.where(np.isnan(tile), layout.nodata, tile)
        return np.atleast_3d(tile).astype(layout.dtype, copy=False)

    inputs = [*scene.files, *inputs]
    inputs += [sidecar for file in inputs for sidecar in sidecars(file)]
    target = resolved(path)
    files = [path, target.with_name(f"{target.name}.aux.xml")]
    stale = [*_stale_files(target), *(_stale_files(path) if path.is_symlink() else [])]
    with replacing(files, overwrite=overwrite, inputs=inputs, stale=stale) as (partial, metadata):
        with writer(partial, scene, layout, path) as write:
            yield lambda top, left, tile: write(top, left, stored(tile))
        if scene.place:
            lost_place = scene.place if is_png or not _has_crs(partial, scene.place) else None
            classes = layout.classes if layout.dtype != np.uint32 else {}
            if lost_place or classes:
                with writing(files[1]):
                    metadata.write_bytes(_auxiliary_xml(lost_place, classes))


def _stale_files(path: Path) -> list[Path]:
    """A GIS would show an older map's statistics and overviews for the new one."""
    found = [resolved(each.parent) / each.name for each in sidecars(path)]
    erdas = resolved(path.parent) / f"{path.stem}.aux"  # It may be of another file with this stem.
    if erdas.is_file():
        with erdas.open("rb") as file:
            start = file.read(1 << 16)
        if start.startswith(b"EHFA_HEADER_TAG") and b"\0" + os.fsencode(path.name) in start:
            found.append(erdas)
    return found


def _layout(names: list[str], legend: Legend | None, kind: str, is_png: bool) -> _Layout:
    if kind == "flags" or (kind == "confidence" and is_png):
        return _Layout(names, np.dtype("uint8"), 255 if kind == "flags" else 0, {}, {})
    if kind != "classes":
        return _Layout(names, np.dtype("float32"), np.nan, {}, {})
    if legend is None:
        raise ValueError("a map of classes needs a legend")
    dtype = np.min_scalar_type(max(*legend.values, legend.nodata))
    colours = dict(zip(legend.values, legend.colours, strict=True)) if dtype.itemsize < 4 else {}
    classes = dict(zip(legend.values, names, strict=True))
    return _Layout(["class"], dtype, legend.nodata, colours, classes)


def _require_suitable(path: Path, layout: _Layout) -> None:
    if path.suffix.lower() not in (".tif", ".tiff", ".png") or path.is_dir():
        raise ValueError(f"a map is a file that ends in .tif or .png, got {path}")
    if path.suffix.lower() == ".png" and (len(layout.bands) > 1 or layout.dtype.itemsize > 2):
        raise ValueError(f"{path}: a PNG holds one band of small whole numbers; use .tif")


@contextlib.contextmanager
def _png(path: Path, scene: Scene, layout: _Layout, target: Path) -> Iterator[Write]:
    whole = np.full(scene.shape, layout.nodata, layout.dtype)

    def write(top: int, left: int, tile: np.ndarray) -> None:
        whole[top : top + tile.shape[0], left : left + tile.shape[1]] = tile[..., 0]

    yield write
    image = Image.fromarray(whole)
    if layout.colours and layout.dtype == np.uint8:
        image.putpalette(_colour_table(layout).tobytes())
    with writing(target):
        image.save(path, "PNG", transparency=int(layout.nodata))


def _colour_table(layout: _Layout) -> np.ndarray:
    table = np.zeros((256**layout.dtype.itemsize, 3), np.uint8)
    table[list(layout.colours)] = list(layout.colours.values())
    return table


@contextlib.contextmanager
def _geotiff(path: Path, scene: Scene, layout: _Layout, target: Path) -> Iterator[Write]:
    assert scene.place
    failure = f"cannot write {target}"
    (height, width), count = scene.shape, len(layout.bands)
    profile = {"height": height, "width": width, "count": count, "dtype": layout.dtype.name}
    profile |= {
        "nodata": layout.nodata,
        "photometric": "palette" if layout.colours else "minisblack",
    }
    profile |= {"tiled": True, "compress": "deflate", "zlevel": 1, "interleave": "band"}
    with gdal(failure, GDAL_PAM_ENABLED=False) as rasterio:
        file = rasterio.open(
            path, "w", "GTiff", BIGTIFF="IF_SAFER", **profile, **scene.place._asdict()
        )

    def write(top: int, left: int, tile: np.ndarray) -> None:
        window = (top, top + tile.shape[0]), (left, left + tile.shape[1])
        with gdal(failure):
            file.write(tile.transpose(2, 0, 1), window=window)

    try:
        with gdal(failure):
            file.descriptions = layout.bands
            file.update_tags(1, **{f"CLASS_{value}": n for value, n in layout.classes.items()})
            if layout.colours:
                file.write_colormap(1, layout.colours)
        yield write
    finally:
        with gdal(failure, GDAL_PAM_ENABLED=False):
            file.close()
    # GDAL writes the last blocks as it closes, and only logs it if the disk is then full.
    with (
        gdal(f"{failure}, as the disk may be full") as rasterio,
        rasterio.open(path, driver="GTiff") as file,
    ):
        for _, window in file.block_windows():
            file.read(window=window)


@contextlib.contextmanager
def _plain_tiff(path: Path, scene: Scene, layout: _Layout, target: Path) -> Iterator[Write]:
    """Uncompressed, so that each row of a tile has a known place. It needs no GDAL."""
    count, root = len(layout.bands), ElementTree.Element("GDALMetadata")
    for band, name in enumerate(layout.bands):
        marks = {"name": "DESCRIPTION", "sample": str(band), "role": "description"}
        # GDAL unescapes these texts twice.
        ElementTree.SubElement(root, "Item", marks).text = name.replace("&", "&amp;")
    for value, name in layout.classes.items():
        marks = {"name": f"CLASS_{value}", "sample": "0"}
        ElementTree.SubElement(root, "Item", marks).text = name.replace("&", "&amp;")
    tags = {_METADATA_TAG: ElementTree.tostring(root), _NODATA_TAG: str(layout.nodata).encode()}
    colormap = None
    if layout.colours:
        colormap = _colour_table(layout).T.astype(np.uint16) * 257  # From 8 to 16 bits.
    with writing(target):
        start, _ = tifffile.imwrite(  # type: ignore[misc]
            path,
            shape=(*scene.shape, count) if count > 1 else scene.shape,
            dtype=layout.dtype,
            photometric="palette" if layout.colours else "minisblack",
            planarconfig="contig" if count > 1 else None,
            colormap=colormap,
            extratags=[(tag, "s", 0, text, True) for tag, text in tags.items()],
            metadata=None,
            returnoffset=True,
        )

    def write(top: int, left: int, tile: np.ndarray) -> None:
        with writing(target), path.open("rb+") as file:
            for row, values in enumerate(tile, top):
                file.seek(start + (row * scene.shape[1] + left) * count * tile.itemsize)
                file.write(values.tobytes())

    yield write


def _has_crs(path: Path, place: Georeference) -> bool:
    """The tags of a GeoTIFF cannot hold every CRS. A rotated pole is one that they lose."""
    with (
        gdal(f"cannot read {path}", GDAL_PAM_ENABLED=False) as rasterio,
        rasterio.open(path, driver="GTiff") as file,
    ):
        return not place.crs or file.crs == place.crs


def _auxiliary_xml(place: Georeference | None, classes: dict[int, str]) -> bytes:
    """What a GIS needs and the map's own format has no room for, as GDAL's `.aux.xml`."""
    root = ElementTree.Element("PAMDataset")
    if place and place.crs:
        ElementTree.SubElement(root, "SRS").text = place.crs.to_wkt(version="WKT2_2019")
    if place:
        numbers = ", ".join(map(repr, place.transform.to_gdal()))
        ElementTree.SubElement(root, "GeoTransform").text = numbers
    if classes:
        band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
        names = ElementTree.SubElement(band, "CategoryNames")
        for value in range(max(classes) + 1):
            ElementTree.SubElement(names, "Category").text = classes.get(value, "")
    return ElementTree.tostring(root, encoding="unicode").encode()
