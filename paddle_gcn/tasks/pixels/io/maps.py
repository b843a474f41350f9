"""Write a map on its scene's grid, tile by tile. The file is replaced atomically."""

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
_METADATA_TAG = 42112
_NODATA_TAG = 42113


class _Layout(NamedTuple):
    """The bands, the data type and the legend of a map's file."""

    bands: list[str]
    dtype: np.dtype
    nodata: float
    colours: dict[int, tuple[int, int, int]]
    classes: dict[int, str]

    @property
    def photometric(self) -> str:
        return "palette" if self.colours else "minisblack"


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
    """Yield a function `write(top, left, tile)`.

    For the kind "classes", a tile is `[h, w]` indices into `names`, with −1 for nodata. For
    "values", "flags" and "confidence", it is `[h, w, K]` with a band for each name, and NaN for
    nodata. The map never replaces a file of the scene, or one of the other `inputs`.
    """
    require_choice("kind", kind, _KINDS)
    path = expanded(path)
    is_png = path.suffix.lower() == ".png"
    layout = _layout(list(map(printable, names)), legend, kind, is_png)
    _require_suitable(path, layout)
    if is_png:
        writer = _png
    elif scene.georeference:
        writer = _geotiff
    else:
        writer = _plain_tiff
    values = np.array([*layout.classes, layout.nodata], layout.dtype)

    def stored(tile: np.ndarray) -> np.ndarray:
        if kind == "classes":
            return values[tile][..., None]
        if layout.dtype == np.uint8:
            if kind != "flags":  # Confidence starts at 1, since 0 is nodata.
                tile = np.rint(tile * 255).clip(1, 255)
            tile = np.where(np.isnan(tile), layout.nodata, tile)
        return np.atleast_3d(tile).astype(layout.dtype, copy=False)

    inputs = [*scene.files, *inputs]
    inputs += [sidecar for file in inputs for sidecar in sidecars(file)]
    target = resolved(path)
    files = [path, target.with_name(f"{target.name}.aux.xml")]
    stale = _stale_files(target)
    if path.is_symlink():
        stale += _stale_files(path)
    with replacing(files, overwrite=overwrite, inputs=inputs, stale=stale) as (partial, metadata):
        with writer(partial, scene, layout, path) as write:
            yield lambda top, left, tile: write(top, left, stored(tile))
        if scene.georeference:
            # The sidecar file holds whatever the map's own format cannot.
            georeference = None
            if is_png or not _has_crs(partial, scene.georeference):
                georeference = scene.georeference
            classes = layout.classes if layout.dtype != np.uint32 else {}
            if georeference or classes:
                with writing(files[1]):
                    metadata.write_bytes(_auxiliary_xml(georeference, classes))


def _stale_files(path: Path) -> list[Path]:
    """The sidecars of an older map. A GIS would show their statistics and overviews."""
    found = [resolved(each.parent) / each.name for each in sidecars(path)]
    # An Erdas .aux may belong to another file with this stem, so look for our name in it.
    erdas = resolved(path.parent) / f"{path.stem}.aux"
    if erdas.is_file():
        with erdas.open("rb") as file:
            start = file.read(1 << 16)
        if start.startswith(b"EHFA_HEADER_TAG") and b"\0" + os.fsencode(path.name) in start:
            found.append(erdas)
    return found


def _layout(names: list[str], legend: Legend | None, kind: str, is_png: bool) -> _Layout:
    if kind == "flags":
        return _Layout(names, np.dtype("uint8"), nodata=255, colours={}, classes={})
    if kind == "confidence" and is_png:
        return _Layout(names, np.dtype("uint8"), nodata=0, colours={}, classes={})
    if kind != "classes":
        return _Layout(names, np.dtype("float32"), nodata=np.nan, colours={}, classes={})
    if legend is None:
        raise ValueError("a map of classes needs a legend")
    dtype = np.min_scalar_type(max(*legend.values, legend.nodata))
    colours = {}
    if dtype.itemsize < 4:  # A palette has at most 65,536 entries.
        colours = dict(zip(legend.values, legend.colours, strict=True))
    classes = dict(zip(legend.values, names, strict=True))
    return _Layout(["class"], dtype, legend.nodata, colours, classes)


def _require_suitable(path: Path, layout: _Layout) -> None:
    if path.suffix.lower() not in (".tif", ".tiff", ".png") or path.is_dir():
        raise ValueError(f"a map is a file that ends in .tif or .png, got {path}")
    if path.suffix.lower() == ".png" and (len(layout.bands) > 1 or layout.dtype.itemsize > 2):
        raise ValueError(f"{path}: a PNG holds only one band of 8-bit or 16-bit integers; use .tif")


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
    assert scene.georeference
    failure = f"cannot write {target}"
    height, width = scene.shape
    profile = {
        "height": height,
        "width": width,
        "count": len(layout.bands),
        "dtype": layout.dtype.name,
        "nodata": layout.nodata,
        "photometric": layout.photometric,
        "tiled": True,
        "compress": "deflate",
        "zlevel": 1,
        "interleave": "band",
    }
    with gdal(failure, GDAL_PAM_ENABLED=False) as rasterio:
        file = rasterio.open(
            path, "w", "GTiff", BIGTIFF="IF_SAFER", **profile, **scene.georeference._asdict()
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
    # GDAL writes the last blocks on closing, and merely logs a full disk. So read the file back.
    with (
        gdal(f"{failure}, as the disk may be full") as rasterio,
        rasterio.open(path, driver="GTiff") as file,
    ):
        for _, window in file.block_windows():
            file.read(window=window)


@contextlib.contextmanager
def _plain_tiff(path: Path, scene: Scene, layout: _Layout, target: Path) -> Iterator[Write]:
    """Write without GDAL. The file is uncompressed, so each row has a known offset."""
    count = len(layout.bands)
    root = ElementTree.Element("GDALMetadata")
    for band, name in enumerate(layout.bands):
        marks = {"name": "DESCRIPTION", "sample": str(band), "role": "description"}
        # GDAL unescapes these texts twice.
        ElementTree.SubElement(root, "Item", marks).text = name.replace("&", "&amp;")
    for value, name in layout.classes.items():
        marks = {"name": f"CLASS_{value}", "sample": "0"}
        ElementTree.SubElement(root, "Item", marks).text = name.replace("&", "&amp;")
    tags = {_METADATA_TAG: ElementTree.tostring(root), _NODATA_TAG: str(layout.nodata).encode()}
    shape: tuple[int, ...] = scene.shape
    planar_config = None
    if count > 1:
        shape = (*scene.shape, count)
        planar_config = "contig"
    colormap = None
    if layout.colours:
        colormap = _colour_table(layout).T.astype(np.uint16) * 257  # From 8 to 16 bits.
    with writing(target):
        start, _ = tifffile.imwrite(  # type: ignore[misc]
            path,
            shape=shape,
            dtype=layout.dtype,
            photometric=layout.photometric,
            planarconfig=planar_config,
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


def _has_crs(path: Path, georeference: Georeference) -> bool:
    """Whether the file kept the CRS. GeoTIFF tags cannot hold some, such as a rotated pole."""
    with (
        gdal(f"cannot read {path}", GDAL_PAM_ENABLED=False) as rasterio,
        rasterio.open(path, driver="GTiff") as file,
    ):
        return not georeference.crs or file.crs == georeference.crs


def _auxiliary_xml(georeference: Georeference | None, classes: dict[int, str]) -> bytes:
    """GDAL's `.aux.xml` sidecar, with the georeference and the class names for a GIS."""
    root = ElementTree.Element("PAMDataset")
    if georeference and georeference.crs:
        ElementTree.SubElement(root, "SRS").text = georeference.crs.to_wkt(version="WKT2_2019")
    if georeference:
        numbers = ", ".join(map(repr, georeference.transform.to_gdal()))
        ElementTree.SubElement(root, "GeoTransform").text = numbers
    if classes:
        band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
        names = ElementTree.SubElement(band, "CategoryNames")
        for value in range(max(classes) + 1):
            ElementTree.SubElement(names, "Category").text = classes.get(value, "")
    return ElementTree.tostring(root, encoding="unicode").encode()
