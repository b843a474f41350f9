"""Rasterize polygons, lines and points onto a scene's grid."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from ....data.rasters.base import Georeference, size_text, strips
from ....data.rasters.geo import apply_affine, extent_text, gdal, no_overlap, reproject
from ....notices import note, some_of
from ....objectives import Objective
from ..io.scene import Scene
from .columns import read_columns, refuse_unclear_numbers
from .grids import LabelGrid
from .labelme import Drawing, topmost
from .shapes import ShapeFile

ShapeIndices = Callable[[slice], np.ndarray]
"""For some rows of a scene, the index of the shape that labels each pixel, or −1."""

_FIRST_COLLECTION = 4  # shapely's type ids from 4 up are multi-part geometries and collections.


def vector_labels(
    file: ShapeFile,
    scene: Scene,
    objective: type[Objective],
    columns: Sequence[str],
    unlabelled: float | None,
    known: Sequence[str] = (),
) -> LabelGrid:
    """Rasterize a vector file's labels. `known` has the class or target names of a run."""
    written = read_columns(file, columns, unlabelled, known)
    if (written.cells == "").all():
        raise ValueError(f"{file.name} has no shape with a value for {some_of(columns)}")
    if not objective.has_classes:
        refuse_unclear_numbers(written)
    targets, names = objective.read(written, known)
    if objective.has_classes:
        values = np.ma.masked_less(targets[:, None], 0)
    else:
        values = np.ma.masked_invalid(targets)
    drawings = [each for each in file.geometries if isinstance(each, Drawing)]
    if drawings:
        indices = _drawn(file, drawings, scene)
    else:
        values, indices = _rasterized(file, values, scene)
    # The index −1, for a pixel without a shape, selects the masked row at the end.
    table = np.ma.concatenate([values, np.ma.masked_all((1, values.shape[1]), values.dtype)])
    cached = functools.lru_cache(1)(lambda top, bottom: indices(slice(top, bottom)))
    texts = dict(enumerate(names)) if objective.has_classes else None
    return LabelGrid(
        file.name,
        lambda rows: table[cached(rows.start, rows.stop)],
        count=values.shape[1],
        names=names,
        texts=texts,
        shapes=lambda rows: cached(rows.start, rows.stop),
        column=columns[0],
    )


def _drawn(file: ShapeFile, drawings: list[Drawing], scene: Scene) -> ShapeIndices:
    """Rasterize LabelMe's shapes, whose coordinates are already in pixels."""
    if file.drawn_size and file.drawn_size != tuple(scene.shape):
        raise ValueError(
            f"{file.name} was drawn on {size_text(file.drawn_size)} pixels (rows × columns), and "
            f"the scene has {size_text(scene.shape)}; use the image that it was drawn on"
        )
    indices = functools.partial(topmost, drawings, width=scene.shape[1])
    is_seen = np.zeros(len(drawings) + 1, bool)
    for rows in strips(scene.shape):
        is_seen[indices(rows)] = True
    note_missed(file.name, is_seen[:-1])
    return indices


def _rasterized(
    file: ShapeFile, values: np.ma.MaskedArray, scene: Scene
) -> tuple[np.ma.MaskedArray, ShapeIndices]:
    """Rasterize GIS features. Each part of a feature becomes a shape with the feature's values."""
    parts, features = _single_parts(np.array(file.geometries, object))
    has_value = ~np.ma.getmaskarray(values)[features].all(axis=1)
    parts = parts[has_value]
    features = features[has_value]
    if not len(parts):
        raise ValueError(f"{file.name} has no shape with a label")
    unused = len(values) - len(np.unique(features))
    if unused:
        note(f"{file.name}: {unused:,} features lack a shape or a label, and are left out")
    values = values[features]
    parts, extent = _in_pixels(file, parts, scene)
    _, labels = np.unique(np.ma.filled(values.astype(float), np.inf), axis=0, return_inverse=True)
    rasterizer = _Rasterizer(parts, labels.ravel(), scene.shape[1])
    _report(file, rasterizer, scene, extent)
    return values, rasterizer.indices


def _single_parts(geometries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split the features into valid points, lines and polygons, with each one's feature index."""
    import shapely

    parts, features = shapely.get_parts(geometries, return_index=True)
    while (shapely.get_type_id(parts) >= _FIRST_COLLECTION).any():
        parts, parents = shapely.get_parts(parts, return_index=True)
        features = features[parents]
    is_usable = ~shapely.is_empty(parts)
    # A point needs 1 coordinate, a line 2, and the closed ring of a polygon 4.
    is_usable &= shapely.get_num_coordinates(parts) >= 2 ** shapely.get_dimensions(parts)
    coordinates, owners = shapely.get_coordinates(parts, return_index=True)
    is_usable[owners[~np.isfinite(coordinates).all(axis=1)]] = False
    return parts[is_usable], features[is_usable]


def _in_pixels(file: ShapeFile, parts: np.ndarray, scene: Scene) -> tuple[np.ndarray, str]:
    """The parts in pixel coordinates, and a description of their original extent for messages."""
    import shapely

    name = file.name
    x, y = shapely.get_coordinates(parts).T
    with gdal(f"cannot read the CRS of {name}") as rasterio:
        crs = file.crs and rasterio.CRS.from_user_input(file.crs)
    extent = extent_text(x, y, crs)
    if not scene.georeference:
        note(f"the scene is not georeferenced, so the coordinates of {name} are taken as pixels")
        if y.mean() < 0:  # A GIS shows an image without a georeference at negative y.
            y = -y
    else:
        if bool(crs) != bool(scene.georeference.crs):
            note(f"only one of {name} and the scene has a CRS, which is used for both")
        try:
            x, y = apply_affine(
                ~scene.georeference.transform, *reproject(x, y, crs, scene.georeference.crs)
            )
        except ValueError as error:
            raise no_overlap(name, extent, scene.shape, scene.georeference) from error
    return shapely.set_coordinates(parts.copy(), np.stack([x, y], axis=1)), extent


class _Rasterizer:
    """Rasterizes strips of rows. `labels` has an integer for the label of each part."""

    def __init__(self, parts: np.ndarray, labels: np.ndarray, width: int) -> None:
        import shapely

        self.parts = parts
        self.width = width
        self.labels = np.append(labels, -1)
        self.order = np.argsort(labels, kind="stable")
        self.low, self.high = np.hsplit(shapely.bounds(parts), 2)

    def ends(self, rows: slice) -> list[np.ndarray]:
        """For each pixel, the covering parts with the highest and the lowest label, or −1.

        If their labels differ, shapes with conflicting labels overlap there.
        """
        reaches = (self.high >= (0, rows.start)) & (self.low <= (self.width, rows.stop))
        near = self.order[reaches[self.order].all(axis=1)]
        size = rows.stop - rows.start, self.width
        shapes = [(self.parts[index].__geo_interface__, index) for index in near.tolist()]
        if not shapes:
            return [np.full(size, -1, np.int32)] * 2
        with gdal("cannot rasterize the shapes") as rasterio:
            from rasterio.features import rasterize

            shift = rasterio.Affine.translation(0, rows.start)
            return [
                rasterize(each, size, fill=-1, transform=shift, dtype="int32")
                for each in (shapes, shapes[::-1])
            ]

    def indices(self, rows: slice) -> np.ndarray:
        top, bottom = self.ends(rows)
        return np.where(self.labels[top] == self.labels[bottom], top, -1)


def _report(file: ShapeFile, rasterizer: _Rasterizer, scene: Scene, extent: str) -> None:
    """Note the shapes that cover no pixel and the conflicting overlaps. Raise if all miss."""
    name = file.name
    is_seen, is_conflicting = np.zeros((2, len(rasterizer.parts)), bool)
    num_conflicting = 0
    for rows in strips(scene.shape):
        ends = np.stack(rasterizer.ends(rows))
        ends = ends[:, ends[0] >= 0]
        differ = rasterizer.labels[ends[0]] != rasterizer.labels[ends[1]]
        is_seen[ends] = True
        is_conflicting[ends[:, differ]] = True
        num_conflicting += differ.sum()
    if file.hits is not None:
        file.hits.append(is_seen)
    elif not is_seen.any():
        overlaps = (rasterizer.high > 0) & (rasterizer.low < scene.shape[::-1])
        if overlaps.all(axis=1).any():
            raise ValueError(f"no shape of {name} covers the centre of a pixel; draw larger ones")
        with gdal(name) as rasterio:
            georeference = scene.georeference or Georeference(None, rasterio.Affine.identity())
        raise no_overlap(name, extent, scene.shape, georeference)
    else:
        note_missed(name, is_seen)
    if num_conflicting:
        note(
            f"{name}: {is_conflicting.sum():,} shapes overlap one with another label, and the "
            f"{num_conflicting:,} pixels that they share are left out"
        )


def note_missed(name: str, is_seen: np.ndarray) -> None:
    if not is_seen.all():
        share = f"{(~is_seen).sum():,} of {len(is_seen):,}"
        note(f"{name}: {share} shapes cover no pixel or are hidden by others, and are left out")
