"""What the user gives for each scene, and how several scenes are opened with the same bands."""

import contextlib
import copy
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ...data.rasters.base import RasterRequest, Shape
from ...data.rasters.formats import is_path, open_raster
from ...notices import collected
from .io.bands import BandSchema
from .io.opening import open_like, open_scene
from .io.scene import Scene
from .io.several import title_of
from .labels.several import LabelInput
from .labels.shapes import is_vector
from .pairing import Paired, for_each
from .schema import SceneSchema


class SceneInputs(NamedTuple):
    """The bands and the labels of one scene, before they are read."""

    bands: Any  # Paths, an array or a `Scene`.
    labels: LabelInput
    test_labels: LabelInput
    name: str | None = None  # By default, that of its file.


def given_labels(schema: SceneSchema, files: Paired | None, count: int) -> list[LabelInput]:
    """The labels of each of `count` scenes, with the schema's options for reading them."""
    found = []
    for file in for_each(files, count):
        name = str(file) if is_path(file) else "labels"
        found.append(
            LabelInput(
                file,
                name,
                unlabelled=schema.unlabelled,
                column=schema.label_column,
                encoding=schema.encoding,
                raw=schema.raw_labels,
            )
        )
    return found


def require_georeferenced(labels: Paired | None, scenes: Iterable[Scene]) -> None:
    """If one file labels several scenes, only coordinates say which label belongs to which."""
    if not isinstance(labels, str):
        return
    with collected(quiet=True):
        lacking = next((scene for scene in scenes if not scene.is_georeferenced), None)
    if lacking:
        raise ValueError(
            f"{labels} is given for several scenes, but {title_of(lacking)} is not georeferenced; "
            "give each scene its own labels"
        )


def open_scenes(
    inputs: list[SceneInputs], nodata: float | None, schema: BandSchema | None
) -> Iterator[tuple[Scene, object]]:
    """Yield each scene with its source. The first defines the bands, and each gets its own name."""
    first_inputs, *others = inputs
    first = _open_first(first_inputs.bands, first_inputs.labels.source, nodata, schema)
    if not others:
        yield first, first_inputs.bands
        return
    taken: set[str] = set()
    first = copy.copy(first)  # It may be the caller's own `Scene`, which must keep its name.
    first.name = _take_name(first_inputs.name or first.name, taken)
    yield first, first_inputs.bands
    for each in others:
        scene = _open_like(first, each)
        scene.name = _take_name(each.name or scene.name, taken)
        yield scene, each.bands


def _take_name(wanted: str, taken: set[str]) -> str:
    """Return a valid file name that is not yet in `taken`, in any letter case, and add it."""
    stem = re.sub(r'[\\/:*?"<>|]', "_", wanted)
    name = stem
    count = 1
    while name.casefold() in taken:
        count += 1
        name = f"{stem}-{count}"
    taken.add(name.casefold())
    return name


def _open_like(first: Scene, inputs: SceneInputs) -> Scene:
    try:
        return open_like(inputs.bands, first.schema, first.band_names, first.num_bands)
    except ValueError as error:
        title = inputs.name or inputs.bands[0]
        raise ValueError(
            f"{title} cannot join a run whose bands are those of {title_of(first)}: {error}"
        ) from error


def _open_first(
    bands: object, labels: object, nodata: float | None, schema: BandSchema | None
) -> Scene:
    """The shape of a label raster helps to tell which axis of the scene has the bands."""
    shape: Shape | None = None
    if not (labels is None or isinstance(bands, Scene) or is_vector(labels)):
        # An error in the labels is reported later, when they are read.
        with contextlib.suppress(ValueError), collected(quiet=True):
            shape = open_raster(labels, RasterRequest(is_labels=True)).shape
    return open_scene(bands, shape, nodata, schema)
