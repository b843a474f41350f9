"""One raster, written in every way that is read."""

from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import strategies as st
from PIL import Image
from scipy import io

NODATA = 251  # No drawn value is as high.
PALETTE = np.random.default_rng(0).integers(256, size=(256, 3)).astype(np.uint8)


class Case(NamedTuple):
    """What a file holds and declares."""

    container: str
    stored: np.ndarray  # [H, W, C]
    compression: str | None = None
    scale: tuple[float, float] | None = None  # And the offset.
    has_palette: bool = False
    has_nodata: bool = False
    is_inverted: bool = False

    def shown(self):
        """The `[H, W, C]` float64 values that a viewer shows, with NaN at the gaps."""
        values = self.stored.astype(float)
        if self.scale:
            values = values * self.scale[0] + self.scale[1]
        if self.has_palette:
            values = PALETTE[self.stored[..., 0]].astype(float)
        if self.is_inverted:
            values = np.iinfo(self.stored.dtype).max - values
        if self.has_nodata:
            values[(self.stored == NODATA).any(axis=2)] = np.nan
        return values

    def write(self, stem):
        """Returns the path."""
        container = CONTAINERS[self.container]
        path = Path(f"{stem}{container.suffix}")
        container.write(path, self)
        return path


def _tiff_options(case):
    tags = []
    if case.has_nodata:
        tags.append((42113, "s", 0, str(NODATA), True))
    if case.scale:
        items = [
            f'<Item name="{role.upper()}" sample="{band}" role="{role}">{value}</Item>'
            for band in range(case.stored.shape[2])
            for role, value in zip(("scale", "offset"), case.scale, strict=True)
        ]
        tags.append((42112, "s", 0, f"<GDALMetadata>{''.join(items)}</GDALMetadata>", True))
    options = {"compression": case.compression, "extratags": tags, "photometric": "minisblack"}
    if case.has_palette:
        options |= {"photometric": "palette", "colormap": PALETTE.T.astype(np.uint16) * 257}
    if case.is_inverted:
        options["photometric"] = "miniswhite"
    return options


def _first(case):
    return case.stored.transpose(2, 0, 1)


def _samples(path, case, values=None, **more):
    values = case.stored if values is None else values
    if case.stored.shape[2] == 1:
        tifffile.imwrite(path, values.squeeze(), **_tiff_options(case) | more)
    else:
        tifffile.imwrite(path, values, **_tiff_options(case) | {"planarconfig": "contig"} | more)


def _planes(path, case):
    more = {"planarconfig": "separate"} if case.stored.shape[2] > 1 else {}
    _samples(path, case, _first(case), **more)


def _turned(path, case):
    tags = [*_tiff_options(case)["extratags"], (274, "H", 1, 6, True)]
    _samples(path, case, np.rot90(case.stored), extratags=tags)


def _tiled(path, case):
    _samples(path, case, tile=(16, 16), byteorder=">", bigtiff=True)


def _pages(**more):
    return lambda path, case: tifffile.imwrite(path, _first(case), **_tiff_options(case), **more)


def _page_by_page(path, case):
    with tifffile.TiffWriter(path) as file:
        for band in _first(case):
            file.write(band, **_tiff_options(case))


def _gdal(driver, **more):
    def write(path, case):
        rasterio = pytest.importorskip("rasterio")
        height, width, count = case.stored.shape
        profile = {"crs": "EPSG:32615", "transform": rasterio.Affine(30, 0, 462e3, 0, -30, 1741e3)}
        profile |= {"dtype": case.stored.dtype, "nodata": NODATA if case.has_nodata else None}
        if driver == "GTiff":
            profile["compress"] = {"zlib": "deflate"}.get(case.compression, case.compression)
            profile["photometric"] = "palette" if case.has_palette else "minisblack"
        with rasterio.open(path, "w", driver, width, height, count, **profile, **more) as file:
            if case.has_palette:
                file.write_colormap(1, dict(enumerate(map(tuple, PALETTE.tolist()))))
            file.write(_first(case))
            if case.scale:
                file.scales = [case.scale[0]] * count
                file.offsets = [case.scale[1]] * count

    return write


def _pillow(path, case):
    image = Image.fromarray(case.stored.squeeze())
    if case.has_palette:
        image.putpalette(PALETTE.tobytes())
    image.save(path)


def _png(path, case):
    path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(case.stored.squeeze())))


def _ppm(path, case):
    height, width, count = case.stored.shape
    header = f"P{5 if count == 1 else 6} {width} {height} {np.iinfo(case.stored.dtype).max}\n"
    big_endian = case.stored.astype(case.stored.dtype.newbyteorder(">"))
    path.write_bytes(header.encode() + big_endian.tobytes())


class Container(NamedTuple):
    suffix: str
    write: object
    declares: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ("u1", "u2", "i2", "f4")
    counts: tuple[int, ...] = (1, 2, 3, 4, 5)
    compressions: tuple[str | None, ...] = (None,)


def _tiff(write, declares=("scale", "nodata", "palette", "inverted"), **more):
    compressions = (None, "zlib", "lzw", "packbits", "zstd")
    return Container(".tif", write, declares, compressions=compressions, **more)


_GIS = ("scale", "nodata")
CONTAINERS = {
    "tiff samples": _tiff(_samples),
    "tiff planes": _tiff(_planes),
    "tiff turned": _tiff(_turned),
    "tiff tiled": _tiff(_tiled),
    "tiff pages": _tiff(_pages(metadata=None)),
    "tiff page by page": _tiff(_page_by_page),
    "tiff array": _tiff(lambda path, case: tifffile.imwrite(path, case.stored), (), counts=(2, 5)),
    "tiff ome": _tiff(_pages(ome=True, metadata={"axes": "CYX"}), ()),
    "tiff imagej": _tiff(_pages(imagej=True, metadata={"axes": "CYX"}), ()),
    "geotiff": _tiff(_gdal("GTiff"), (*_GIS, "palette")),
    "geotiff planes": _tiff(_gdal("GTiff", interleave="band"), _GIS),
    "envi bsq": Container(".bsq", _gdal("ENVI", interleave="bsq"), _GIS),
    "envi bil": Container(".bil", _gdal("ENVI", interleave="bil"), _GIS),
    "envi bip": Container(".bip", _gdal("ENVI", interleave="bip"), _GIS),
    "erdas": Container(".img", _gdal("HFA"), ("nodata",)),
    "jpeg 2000": Container(
        ".jp2", _gdal("JP2OpenJPEG", reversible=True, quality=100), (), ("u1", "u2"), (1, 3, 5)
    ),
    "png": Container(".png", _pillow, ("palette",), ("u1",), (1, 3)),
    "bmp": Container(".bmp", _pillow, ("palette",), ("u1",), (1, 3)),
    "deep png": Container(".png", _png, (), ("u2",), (1, 3)),
    "ppm": Container(".ppm", _ppm, (), ("u1", "u2"), (1, 3)),
    "npy": Container(".npy", lambda path, case: np.save(path, case.stored)),
    "npy bands first": Container(".npy", lambda path, case: np.save(path, _first(case))),
    "mat": Container(".mat", lambda path, case: io.savemat(path, {"x": case.stored})),
}


@st.composite
def cases(draw, name):
    """A `Case` that the named container can hold."""
    container = CONTAINERS[name]
    meanings = [each for each in container.declares if each != "nodata"]
    meaning = draw(st.sampled_from([None, *meanings]))
    dtypes = {"palette": ("u1",), "inverted": ("u1", "u2")}.get(meaning, container.dtypes)
    dtype = np.dtype(draw(st.sampled_from(dtypes)))
    count = 1 if meaning in ("palette", "inverted") else draw(st.sampled_from(container.counts))
    shape = draw(st.integers(6, 20)), draw(st.integers(6, 20)), count
    random = np.random.default_rng(draw(st.integers(0, 99)))
    stored = random.integers(NODATA, size=shape)
    if dtype.itemsize > 1:
        stored += 256 * random.integers(100, size=shape)
    has_nodata = "nodata" in container.declares and draw(st.booleans())
    if has_nodata:
        stored[1, 2:4] = NODATA
    return Case(
        name,
        stored.astype(dtype),
        compression=draw(st.sampled_from(container.compressions)),
        scale=(0.25, -3.0) if meaning == "scale" else None,
        has_palette=meaning == "palette",
        has_nodata=has_nodata,
        is_inverted=meaning == "inverted",
    )
