"""Limit how many scenes are open at a time, when a run has many."""

import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from ....data.rasters import RasterRequest
from ....data.rasters.files import is_path
from ....notices import collected
from .scene import Scene
from .sources import BandSource, open_sources

_MAX_OPEN_FILES = 64
_MAX_OPEN_VALUES = 1 << 27


class ClosedScene(Scene):
    """A scene that holds no open file and no pixels. It reopens its `paths` to read."""

    def __init__(self, scene: Scene, paths: object) -> None:
        kept = {key: value for key, value in vars(scene).items() if key not in _OF_AN_OPEN_SCENE}
        vars(self).update(kept)
        self.paths = paths

    @property
    def sources(self) -> Sequence[BandSource]:  # type: ignore[override]
        return _opened(self).sources

    def read(self, rows: slice, columns: slice, step: int = 1) -> np.ndarray:
        return _opened(self).read(rows, columns, step)


_OF_AN_OPEN_SCENE = ("sources", "_rasters")


@functools.lru_cache(1)
def _opened(scene: ClosedScene) -> Scene:
    with collected(quiet=True):
        sources = open_sources(
            scene.paths, RasterRequest(scene.shape, shallow=scene.schema.shallow)
        )
        return Scene(sources, scene.schema, scene.order)


def limit_open_scenes(opened: Iterable[tuple[Scene, object]]) -> list[Scene]:
    """Keep the first scenes open, and close those past a limit if they can be reopened.

    Each scene is paired with the path, paths or array that it was opened from.
    """
    scenes: list[Scene] = []
    files = 0
    values = 0
    for scene, given in opened:
        files += len(scene.files)
        values += math.prod(scene.shape) * scene.num_bands
        paths = given.paths if isinstance(given, ClosedScene) else given
        is_on_disk = is_path(paths) or (isinstance(paths, list) and bool(scene.files))
        is_past_limit = files > _MAX_OPEN_FILES or values > _MAX_OPEN_VALUES
        if scenes and is_past_limit and is_on_disk:
            scenes.append(ClosedScene(scene, paths))
        else:
            scenes.append(scene)
    return scenes


def title_of(scene: Scene) -> str:
    """How messages refer to a scene."""
    return str(scene.files[0]) if scene.files else scene.name
