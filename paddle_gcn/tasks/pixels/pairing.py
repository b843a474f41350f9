"""Pair scenes with label files, by the order in which they are given or by the files' stems."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...checks import PathLike
from ...data.rasters.files import is_path, local_file
from ...data.rasters.formats import is_raster_name
from ...data.sources import visible
from ...notices import some_of

Files = list[str]  # The bands of one scene.
Paired = str | list[str | None]  # One file for all scenes, or a file or none for each.

_GIS_SHAPES = (".shp", ".gpkg", ".geojson", ".zip")
_SHAPES = (*_GIS_SHAPES, ".json")
_LABEL_WORD = (
    "(?:mask|label|lbl|gt|groundtruth|truth|seg|segmentation|annotation|scribble|stroke|test)s?"
)
_SCENE_WORD = "(?:image|img|scene|raw|sat|rgb)s?"


def is_folder(source: object) -> bool:
    return is_path(source) and os.path.isdir(os.path.expanduser(source))


def folders_in(scene: object) -> list[Any]:
    return [each for entry in _as_list(scene) for each in _as_list(entry) if is_folder(each)]


def scene_groups(scene: object, labels: object = None) -> list[list[Files]]:
    """The scenes of each entry, which is a file, a list of bands or a folder.

    A flat list of files is the bands of one scene, unless `labels` is a list as long.
    """
    entries = _as_list(scene)
    are_files = all(is_path(each) and not is_folder(each) for each in entries)
    has_labels_for_each = len(entries) > 1 and len(entries) == len(_as_list(labels))
    if are_files and not has_labels_for_each:
        entries = [entries]
    groups = [_scenes_of(_as_list(entry)) for entry in entries]
    seen = set()
    for files in (tuple(files) for group in groups for files in group):
        if files in seen:
            raise ValueError(f"the scene {files[0]} is given twice; put its labels in one file")
        seen.add(files)
    return groups


def paired(groups: list[list[Files]], labels: object) -> Paired:
    """`labels` has an entry for each group, or else files and folders for all of them."""
    entries = _as_list(labels)
    scenes = [files for group in groups for files in group]
    if len(entries) != len(groups) or len(groups) == 1:
        return _for_scenes(scenes, entries)
    files: list[str | None] = []
    for group, entry in zip(groups, entries, strict=True):
        files += for_each(_for_scenes(group, [entry]), len(group))
    return files


def for_each(labels: Paired | None, count: int) -> list[str | None]:
    """The label file of each of `count` scenes."""
    if isinstance(labels, list):
        return labels
    return [labels] * count


def require_labels(scenes: list[Files], *labels: Paired | None) -> None:
    """Refuse a scene that has a file in none of `labels`."""
    rows = zip(scenes, *(for_each(each, len(scenes)) for each in labels), strict=True)
    lacking = [files[0] for files, *found in rows if not any(found)]
    if lacking:
        stem = Path(lacking[0]).stem
        raise ValueError(
            f"these scenes have no labels: {some_of(lacking, 5)}; give each its own, in a folder "
            f"with a name such as {stem}.png or {stem}_mask.png, or leave those scenes out"
        )


def _as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _absolute(source: object) -> str:
    if not is_path(source):
        raise ValueError("load_scene takes paths; for arrays, use SceneData")
    path, part = local_file(source)
    return f"{path}:{part}" if part else str(path)


def _files_in(folder: PathLike, others: Sequence[str] = ()) -> list[str]:
    """Its rasters, and its files with the `others` suffixes."""
    paths = sorted(visible(Path(os.path.abspath(os.path.expanduser(folder)))))
    suffixes = ".dat", *others  # ENVI data is often named so.
    files = []
    for path in paths:
        is_wanted = is_raster_name(path) or path.suffix.lower() in suffixes
        if is_wanted and path.is_file():
            files.append(str(path))
    return files


def _scenes_of(entry: list[Any]) -> list[Files]:
    """The scenes of a folder, or the one scene whose bands are those files."""
    if not entry:
        raise ValueError("a scene needs one or more files")
    if len(entry) > 1 or not is_folder(entry[0]):
        return [list(map(_absolute, entry))]
    files = _files_in(entry[0])
    # Masks may lie beside their images: a_mask.png is no scene if there is a.png or a_image.png.
    images = {_stem_without(file, _SCENE_WORD) for file in files if not _has_label_word(file)}
    scenes = []
    for file in files:
        is_mask = _has_label_word(file) and _stem_without(file, _LABEL_WORD) in images
        if not is_mask:
            scenes.append([file])
    if not scenes:
        raise ValueError(f"{entry[0]} has no image or raster; its subfolders are not searched")
    return scenes


def _stem(file: str) -> str:
    return Path(file).stem.casefold().removesuffix(".ome")


def _stem_without(file: str, word: str) -> str:
    """The stem without that word at its start or its end."""
    return re.sub(rf"^{word}(?:[-_. ]+|(?=\d))|(?:[-_. ]+|(?<=\d)){word}$", "", _stem(file))


def _has_label_word(file: str) -> bool:
    return _stem_without(file, _LABEL_WORD) != _stem(file)


def _for_scenes(scenes: list[Files], entries: list[Any]) -> Paired:
    """Pair the scenes with the label files in `entries`, which are files and folders."""
    entries = [entry for entry in entries if entry is not None]
    scene_files = {file for files in scenes for file in files}
    found: list[str] = []
    for entry in entries:
        if is_folder(entry):
            found += [file for file in _files_in(entry, _SHAPES) if file not in scene_files]
        else:
            found.append(_absolute(entry))
    found = list(dict.fromkeys(found))
    matches = _matching_scenes(scenes, found)
    if len(found) == 1 and not any(map(is_folder, entries)):
        is_gis = local_file(found[0])[0].suffix.lower() in _GIS_SHAPES
        if len(scenes) == 1 or is_gis or not matches[0]:
            return found[0]
    unmatched = [file for file, numbers in zip(found, matches, strict=True) if not numbers]
    if unmatched:
        message = (
            f"these labels have no scene of the same name: {some_of(unmatched, 5)}; add their "
            "scenes, or leave them out"
        )
        if any(len(files) > 1 for files in scenes):
            message += "; files that are given together are the bands of one scene"
        raise ValueError(message)
    labels: list[str | None] = [None] * len(scenes)
    for file, (number, *others) in zip(found, matches, strict=True):
        if others:
            both = f"{scenes[number][0]} and {scenes[others[0]][0]}"
            raise ValueError(f"{file} may label both {both}; give the scenes different stems")
        if labels[number]:
            raise ValueError(
                f"both {labels[number]} and {file} label {scenes[number][0]}; keep one"
            )
        labels[number] = file
    return labels


def _matching_scenes(scenes: list[Files], labels: list[str]) -> list[list[int]]:
    """For each label file, the indices of the scenes whose names match it most closely."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for number, (file, *_) in enumerate(scenes):
        exact.setdefault(_stem(file), []).append(number)
        for key in (_stem_without(file, _SCENE_WORD), Path(file).name.casefold()):
            loose.setdefault(key, []).append(number)
    matches = []
    for file in labels:
        bare = _stem_without(file, _LABEL_WORD)
        matches.append(exact.get(_stem(file)) or exact.get(bare) or loose.get(bare, []))
    return matches
