"""Save and reopen a painting: a run folder that also holds the labels and `painting.json`."""

import math
import os
import re
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np

from ..checks import PathLike
from ..data.rasters import RasterRequest, open_raster
from ..data.rasters.base import Shape, size_text, strips
from ..files import require_writable, resolved, write_atomically
from ..runs.folder import Run
from ..tasks.pixels.io.folders import distinct
from ..tasks.pixels.io.maps import map_file
from ..tasks.pixels.io.opening import open_scene
from ..tasks.pixels.io.scene import Scene
from ..tasks.pixels.labels.grids import raster_labels
from ..tasks.pixels.labels.legends import Legend, legend_for
from ..tasks.pixels.schema import infer_schema
from ..tasks.pixels.training import train_pixels
from .canvas import LARGEST_LABEL, Canvas, Painting, SavedPainting, require_small
from .jobs import BackgroundJob, JobCallback, Stopped, error_sentence

RECORD = "painting.json"

_ILLEGAL_IN_NAME = re.compile(r'^\.|[\x00-\x1f\\/:*?"<>|]')  # What a file name must not contain.
_USUAL_FITS = 4  # Three folds and the final fit.


class _Entry(msgspec.Struct, frozen=True):
    """One scene of `painting.json`. Paths in the folder are relative, so that it can be moved."""

    name: str
    files: Annotated[list[str], msgspec.Meta(min_length=1)]
    labels: str
    nodata: float | None


class _Record(msgspec.Struct, frozen=True):
    version: Literal[1]
    stamp: str
    names: dict[int, str]
    model: str
    scenes: Annotated[list[_Entry], msgspec.Meta(min_length=1)]


def save(
    painting: Painting, folder: PathLike, own: list[SavedPainting], job: BackgroundJob
) -> None:
    """Write the labels, append this save to `own`, and then train the run.

    The labels are the user's work, so they are written even if the job is stopped or training
    fails. `own` lists the saves that this window has made or opened, and only those may be
    overwritten.
    """
    folder = resolved(folder)
    record = _write_labels(painting, folder, own)
    own.append(SavedPainting(folder, record.stamp))
    try:
        job.check()
        _train(painting, folder, record, job)
    except (ValueError, OSError, Stopped) as error:
        cause = "It was stopped." if isinstance(error, Stopped) else error_sentence(error)
        run = "there is no run"
        if Run(folder).exists():
            run = "the run there was not trained on them"
        raise ValueError(f"The labels are saved in {folder}, but {run}. {cause}") from error


def _write_labels(painting: Painting, folder: Path, own: Sequence[SavedPainting]) -> _Record:
    classes = painting.classes()
    canvases = painting.canvases
    # `train-pixels` pairs a folder of scenes with one of labels by their stems.
    stems = distinct([_ILLEGAL_IN_NAME.sub("_", canvas.scene.name) for canvas in canvases])
    entries = [_entry(canvas, stem, folder) for canvas, stem in zip(canvases, stems, strict=True)]
    inputs = [file for canvas in canvases for file in canvas.scene.files]
    targets = [entry.labels for entry in entries]
    for canvas, entry in zip(canvases, entries, strict=True):
        if not _files_of(canvas.scene):
            targets += entry.files
    _require_room(folder, entries, targets, own)
    require_writable([folder / target for target in targets], True, inputs)

    first = canvases[0]
    grid = raster_labels(first.labels, "the labels", first.scene, has_classes=True, unlabelled=0)
    legend = legend_for(grid, list(classes), list(classes.values()), LARGEST_LABEL + 1)
    for canvas, entry in zip(canvases, entries, strict=True):
        _write_classes(folder / entry.labels, canvas, list(classes.values()), legend)
        if not _files_of(canvas.scene):
            _write_bands(folder / entry.files[0], canvas.scene)
    record = _Record(
        version=1,
        stamp=uuid.uuid4().hex,
        names=dict(painting.names),
        model=painting.model,
        scenes=entries,
    )
    write_atomically(folder / RECORD, msgspec.json.format(msgspec.json.encode(record)) + b"\n")
    return record


def _entry(canvas: Canvas, stem: str, folder: Path) -> _Entry:
    """The paths of a scene and its labels. A scene without a file is copied to `scenes/`."""
    files = []
    for file in _files_of(canvas.scene):
        path = resolved(file.parent) / file.name
        if path.is_relative_to(folder):
            path = path.relative_to(folder)
        files.append(path)
    names = [file.as_posix() for file in files] or [f"scenes/{stem}.tif"]
    return _Entry(canvas.name, names, f"labels/{stem}.tif", canvas.scene.schema.nodata)


def _files_of(scene: Scene) -> list[Path]:
    """The files that reopen the scene.

    There are none for a MATLAB file, since its path does not say which variable was read.
    """
    files = [file for source in scene.sources for file in source.stored.files[:1]]
    if any(file.suffix.lower() == ".mat" for file in files):
        return []
    return files


def _require_room(
    folder: Path, entries: list[_Entry], targets: list[str], own: Sequence[SavedPainting]
) -> None:
    """Refuse a folder in which saving would overwrite anything but this painting's files."""
    advice = "Nothing was written. Choose a new folder."
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file. {advice}")
    replaceable = set()
    if is_saved(folder):
        earlier = _read_record(folder)
        if earlier.stamp not in [each.stamp for each in own]:
            raise ValueError(f"{folder} holds a painting that this window did not open. {advice}")
        scenes = {(each.labels, *each.files) for each in entries}
        for each in earlier.scenes:
            if (each.labels, *each.files) in scenes:  # Another scene may have the same name.
                replaceable |= {each.labels, *each.files}
    elif Run(folder).latest().exists():
        raise ValueError(f"{folder} holds another run. {advice}")
    for target in targets:
        if target not in replaceable and os.path.lexists(folder / target):
            raise ValueError(
                f"{folder / target} exists, and is not part of this painting. {advice}"
            )


def _write_classes(path: Path, canvas: Canvas, names: list[str], legend: Legend) -> None:
    with map_file(path, canvas.scene, names, legend) as write:
        for rows in strips(canvas.scene.shape):
            labels = canvas.labels[rows]
            write(rows.start, 0, np.where(labels == 0, -1, np.searchsorted(legend.values, labels)))


def _write_bands(path: Path, scene: Scene) -> None:
    names = [f"band {number + 1}" for number in range(scene.num_bands)]
    with map_file(path, scene, names, kind="values") as write:
        for rows in strips(scene.shape, scene.num_bands):
            write(rows.start, 0, scene.read(rows, slice(0, scene.shape[1])))


def _train(painting: Painting, folder: Path, record: _Record, job: BackgroundJob) -> None:
    """Train from the saved files, so that the run records them as its data."""
    canvases = [
        canvas._replace(scene=_scene_of(entry, folder, canvas.scene.shape))
        for canvas, entry in zip(painting.canvases, record.scenes, strict=True)
    ]
    scenes = [[folder / file for file in entry.files] for entry in record.scenes]
    labels = [folder / entry.labels for entry in record.scenes]
    data = replace(painting, canvases=canvases).data(labels)
    data.source = str(scenes[0][0])
    data.read_with = infer_schema(scenes, labels).as_dict()
    callback = JobCallback(job, "Saving", _USUAL_FITS)
    train_pixels(
        data, folder, model=painting.model, callbacks=[callback], overwrite=True, progress=False
    )


def is_saved(folder: PathLike) -> bool:
    return (resolved(folder) / RECORD).is_file()


def reopen(folder: PathLike) -> Painting:
    folder = resolved(folder)
    record = _read_record(folder)
    canvases: list[Canvas] = []
    for entry in record.scenes:
        raster = open_raster(folder / entry.labels, RasterRequest(is_labels=True))
        require_small([*(each.scene.shape for each in canvases), raster.shape])
        scene = _scene_of(entry, folder, raster.shape)
        if raster.shape != scene.shape:
            raise ValueError(
                f"{raster.name} has {size_text(raster.shape)} pixels, and its scene now "
                f"{size_text(scene.shape)}; restore {entry.files[0]}"
            )
        labels = raster.whole().filled(0)[..., 0].astype(np.uint16)
        canvases.append(Canvas(entry.name, scene, labels))
    return Painting(canvases, record.names, record.model, SavedPainting(folder, record.stamp))


def _scene_of(entry: _Entry, folder: Path, shape: Shape) -> Scene:
    files = [folder / file for file in entry.files]
    for file in files:
        if not file.exists():
            raise ValueError(
                f"the scene {file} is gone; put it back, or correct its path in {folder / RECORD}"
            )
    # NaN skips the check for a fill value, which the scene passed when it was first opened.
    nodata = math.nan if entry.nodata is None else entry.nodata
    return open_scene(files, shape, nodata)


def _read_record(folder: Path) -> _Record:
    try:
        return msgspec.json.decode((folder / RECORD).read_bytes(), type=_Record)
    except msgspec.DecodeError as error:
        raise ValueError(
            f"{folder / RECORD} is damaged, or of a newer version ({error}); the labels "
            f"themselves are in {folder / 'labels'}"
        ) from error
