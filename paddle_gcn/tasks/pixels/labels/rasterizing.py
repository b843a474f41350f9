"""Turn polygons, lines and points into labels on a scene's grid."""

import functools
from typing import Any

import numpy as np

from ....data.labels import Written, class_names_of, label_text, numbered, tidy_labels
from ....data.rasters.base import Place, strips
from ....data.rasters.geo import applied, extent_text, gdal, moved, no_overlap
from ....notices import note, some_of
from ..io.scene import Scene
from .shapes import Features, Part, read_features
from .sheets import Sheet

_USUAL_COLUMNS = ("class", "label", "class_name", "classname", "class_id", "classvalue", "类别")
_FEWEST_POINTS = {"Point": 1, "LineString": 2, "Polygon": 4}
_DBF_NAME = 10  # A Shapefile cuts the name of a column to so many letters.


def vector_sheet(
    source: Any,
    scene: Scene,
    has_classes: bool,
    columns: list[str],
    unlabelled: float | None,
    encoding: str | None,
) -> Sheet:
    name, features = str(source), read_features(source, columns, encoding)
    if not any(features.parts):
        raise ValueError(f"{name} holds no shapes")
    columns = _chosen_columns(name, list(features.columns), columns)
    cells = np.empty((len(features.parts), len(columns)), object)
    for place, column in enumerate(columns):
        cells[:, place] = ["" if c is None or c != c else c for c in features.columns[column]]
    written, texts = Written(name, cells, columns), None
    if has_classes:
        blank = "" if unlabelled is None else label_text(unlabelled)
        labels = tidy_labels(name, ["" if label_text(c) == blank else c for c in written.classes()])
        texts = dict(enumerate(class_names_of(name, labels)))
        values = np.ma.masked_less(numbered(labels, list(texts.values()))[:, None], 0)
    else:
        numbers = written.numbers()
        values = np.ma.masked_where(np.isnan(numbers) | (numbers == unlabelled), numbers)
    has_value = ~np.ma.getmaskarray(values).all(axis=1)
    owned = [
        (row, part)
        for row in np.flatnonzero(has_value)
        for part in features.parts[row]
        if part.rings and len(part.rings[0]) >= _FEWEST_POINTS[part.kind]
        if all(np.isfinite(ring).all() for ring in part.rings)
    ]
    if not owned:
        raise ValueError(f"{name} has no shape with a value for {some_of(columns)}")
    if empty := len(values) - len({row for row, _ in owned}):
        note(f"{name}: {empty:,} features lack a shape or a label, and are left out")
    values = values[[row for row, _ in owned]]
    parts, extent = _in_pixels(name, features, [part for _, part in owned], scene)
    kinds = np.unique(np.ma.filled(values.astype(float), np.inf), axis=0, return_inverse=True)[
        1
    ].ravel()
    burner = _Burner(parts, kinds, scene.shape[1])
    _report(name, burner, scene, extent)
    table = np.ma.concatenate([values, np.ma.masked_all((1, len(columns)), values.dtype)])
    shapes = functools.lru_cache(1)(lambda top, bottom: burner.shapes(slice(top, bottom)))
    return Sheet(
        name,
        lambda rows: table[shapes(rows.start, rows.stop)],
        len(columns),
        columns,
        texts,
        shapes=lambda rows: shapes(rows.start, rows.stop),
    )


def _chosen_columns(name: str, present: list[str], asked: list[str]) -> list[str]:
    by_key = {column.casefold(): column for column in present}
    if not asked:
        usual = present if len(present) == 1 else [by_key[k] for k in _USUAL_COLUMNS if k in by_key]
        if len(usual) != 1:
            listed = some_of(present) or "none"
            raise ValueError(f"pass label_column= to choose among the columns of {name}: {listed}")
        note(f"{name}: the labels are from the column {usual[0]}; for another, pass label_column=")
        return usual
    chosen = []
    for column in asked:
        key = column.casefold()
        if not (
            found := column if column in present else by_key.get(key, by_key.get(key[:_DBF_NAME]))
        ):
            raise ValueError(f"{name} has no column {column!r}, only {some_of(present)}")
        chosen.append(found)
    return chosen


def _in_pixels(
    name: str, features: Features, parts: list[Part], scene: Scene
) -> tuple[list[Part], str]:
    """The parts with columns and rows as their coordinates, and their own extent in words."""
    rings = [ring for part in parts for ring in part.rings]
    x, y = np.concatenate(rings).T
    with gdal(f"cannot read the CRS of {name}") as rasterio:
        crs = features.crs and rasterio.CRS.from_user_input(features.crs)
    extent = extent_text(x, y, crs)
    if not scene.place:
        note(f"the scene is not georeferenced, so the coordinates of {name} are taken as pixels")
        y = -y if y.mean() < 0 else y  # A GIS shows such a picture below its x axis.
    else:
        if bool(crs) != bool(scene.place.crs):
            note(f"only one of {name} and the scene has a CRS, which is taken for both")
        try:
            x, y = applied(~scene.place.transform, *moved(x, y, crs, scene.place.crs))
        except ValueError as error:
            raise no_overlap(name, extent, scene.shape, scene.place) from error
    points = iter(np.split(np.stack([x, y], axis=1), np.cumsum(list(map(len, rings)))))
    return [Part(part.kind, [next(points) for _ in part.rings]) for part in parts], extent


class _Burner:
    """Parts of the same kind have the same label."""

    def __init__(self, parts: list[Part], kinds: np.ndarray, width: int) -> None:
        self.parts, self.width, self.kinds = parts, width, np.append(kinds, -1)
        self.order = np.argsort(kinds, kind="stable")
        self.low = np.array([part.rings[0].min(axis=0) for part in parts])
        self.high = np.array([part.rings[0].max(axis=0) for part in parts])

    def ends(self, rows: slice) -> list[np.ndarray]:
        """The parts of the highest and of the lowest kind on each pixel, or −1."""
        reaches = (self.high >= (0, rows.start)) & (self.low <= (self.width, rows.stop))
        is_near = reaches[:, 0] & reaches[:, 1]
        size = rows.stop - rows.start, self.width
        shapes = [(self._geometry(k), k) for k in self.order[is_near[self.order]].tolist()]
        if not shapes:
            return [np.full(size, -1, np.int32)] * 2
        with gdal("cannot burn the shapes") as rasterio:
            from rasterio.features import rasterize

            shift = rasterio.Affine.translation(0, rows.start)
            return [
                rasterize(each, size, fill=-1, transform=shift, dtype="int32")
                for each in (shapes, shapes[::-1])
            ]

    def shapes(self, rows: slice) -> np.ndarray:
        top, bottom = self.ends(rows)
        return np.where(self.kinds[top] == self.kinds[bottom], top, -1)

    def _geometry(self, number: int) -> dict[str, Any]:
        kind, rings = self.parts[number].kind, [ring.tolist() for ring in self.parts[number].rings]
        nested = {"Point": rings[0][0], "LineString": rings[0], "Polygon": rings}
        return {"type": kind, "coordinates": nested[kind]}


def _report(name: str, burner: _Burner, scene: Scene, extent: str) -> None:
    count, disputed = len(burner.parts), 0
    is_seen, is_disputed = np.zeros((2, count + 1), bool)
    for rows in strips(scene.shape):
        top, bottom = burner.ends(rows)
        top, bottom = top[top >= 0], bottom[top >= 0]
        differ = burner.kinds[top] != burner.kinds[bottom]
        is_seen[top] = is_seen[bottom] = is_disputed[top[differ]] = is_disputed[bottom[differ]] = (
            True
        )
        disputed += differ.sum()
    if not is_seen.any():
        if ((burner.high > 0) & (burner.low < scene.shape[::-1])).all(axis=1).any():
            raise ValueError(f"no shape of {name} holds the centre of a pixel; draw larger ones")
        with gdal(name) as rasterio:
            place = scene.place or Place(None, rasterio.Affine.identity())
        raise no_overlap(name, extent, scene.shape, place)
    if missed := count - is_seen.sum():
        note(f"{name}: {missed:,} of {count:,} shapes hit no pixel of their own, and are left out")
    if disputed:
        note(
            f"{name}: {is_disputed.sum():,} shapes overlap one with another label, and the "
            f"{disputed:,} pixels that they share are left out"
        )
