"""List the scenes in a folder, and name the map of each."""

import collections
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from ....data.rasters.formats import is_raster_name
from ....files import numbered_path
from ....notices import note, some_of

_SIDECAR = re.compile(
    r"(?i)\.(aux|xml|ovr|msk|rrd|dbf|cpg|prj|hdr|sta|stx|enp|qml"
    r"|wld|tfw|pgw|jgw|j2w|(tiff?|png|jpe?g)w)"
)


def scenes_in(folder: Path) -> list[Path]:
    """The scene files, sorted by name. Subfolders are not searched."""
    entries = sorted(each for each in folder.iterdir() if not each.name.startswith("."))
    headers = {each.stem.lower() for each in entries if each.suffix.lower() == ".hdr"}
    scenes = []
    others = []
    for each in entries:
        if _SIDECAR.fullmatch(each.suffix):
            continue
        has_header = not headers.isdisjoint([each.stem.lower(), each.name.lower()])
        is_raster = has_header or is_raster_name(each)
        if is_raster and not each.is_dir():
            scenes.append(each)
        else:
            others.append(each.name)
    if not scenes:
        raise ValueError(f"{folder} holds no scene, such as a .tif or .png file")
    if others:
        note(
            f"{folder}: these are not in a known scene format, and are left out: {some_of(others)}"
        )
    return scenes


def stems_of(files: Sequence[Path]) -> list[str]:
    """The files' stems. a.png and a.jpg become a-png and a-jpg, so that their maps differ."""
    counts = collections.Counter(file.stem.casefold() for file in files)
    return [
        file.stem if counts[file.stem.casefold()] == 1 else f"{file.stem}-{file.suffix[1:]}"
        for file in files
    ]


def distinct(stems: Sequence[str]) -> list[str]:
    """Add a number to each repeated stem. Case is ignored, as some file systems ignore it."""
    taken: dict[str, str] = {}
    for stem in stems:
        names = (numbered_path(Path(), stem, number).name for number in itertools.count(1))
        name = next(name for name in names if name.casefold() not in taken)
        taken[name.casefold()] = name
    return list(taken.values())
