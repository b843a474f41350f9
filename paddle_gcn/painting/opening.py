"""What a window starts with: new scenes, a saved painting or the sample."""

from collections.abc import Sequence

import numpy as np

from ..checks import PathLike
from ..files import expanded
from ..tasks.pixels.io.folders import scenes_in
from ..tasks.pixels.io.opening import open_scene
from ..tasks.pixels.io.scene import Scene
from .canvas import Canvas, Painting, require_small
from .sample import sample
from .saving import is_saved, reopen

_PERCENTILES = 1, 99


def open_painting(
    paths: Sequence[PathLike], are_bands: bool = False, nodata: float | None = None
) -> Painting:
    """Open files or folders. Each file is a scene, or with `are_bands` a band of one scene."""
    if not paths:
        return sample()
    files = []
    for path in map(expanded, paths):
        if is_saved(path):
            if len(paths) > 1:
                raise ValueError(f"{path} is a saved painting; open it alone")
            return reopen(path)
        files += scenes_in(path) if path.is_dir() else [path]
    files_by_scene = [files] if are_bands else [[file] for file in dict.fromkeys(files)]
    scenes = []
    for bands in files_by_scene:
        scenes.append(open_scene(bands, nodata=nodata))
        require_small([scene.shape for scene in scenes])
    return Painting([Canvas(each.name, each, np.zeros(each.shape, np.uint16)) for each in scenes])


def preview_of(scene: Scene) -> np.ndarray:
    """A uint8 preview: `[H, W]` greyscale or `[H, W, 3]` RGB. Training uses the scene itself."""
    shown = _shown_bands(scene)
    height, width = scene.shape
    rows = range(0, height, 256)  # So that hundreds of bands are never in memory at once.
    parts = [scene.read(slice(top, top + 256), slice(0, width))[..., shown] for top in rows]
    values = np.concatenate(parts)
    has_data = ~np.isnan(values[..., 0])
    is_picture = scene.schema.are_bytes and scene.num_bands in (1, 3)
    if not is_picture and has_data.any():
        low, high = np.percentile(values[has_data], _PERCENTILES, axis=0).astype(np.float32)
        values = 255 * (values - low) / np.where(high > low, high - low, 1)
    preview = np.nan_to_num(values).clip(0, 255).astype(np.uint8)
    if len(shown) == 1:
        return preview[..., 0]
    return preview


def _shown_bands(scene: Scene) -> list[int]:
    """The bands named red, green and blue, or else one or three that are chosen by position."""
    names = [name.casefold() for name in scene.band_names or ()]
    colours = "red", "green", "blue"
    if all(colour in names for colour in colours):
        return [names.index(colour) for colour in colours]
    count = scene.num_bands
    few = {1: [0], 2: [0, 1, 0], 3: [0, 1, 2], 4: [0, 1, 2]}
    return few.get(count, [count // 2 + count // 5, count // 2, count // 4])
