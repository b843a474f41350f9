"""`predict` for semantic segmentation: the map of a new scene, or of each scene in a folder."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from ...data.rasters.files import is_path
from ...data.reading import Reading
from ...files import expanded, require_no_input, require_writable, resolved
from ...notices import note
from ...objectives.base import Prediction
from ...runs.predict_options import PredictOptions
from .data import SceneData
from .io.folders import distinct, scenes_in, stems_of
from .io.maps import map_suffix
from .io.scene import Scene
from .ranges import stored_range
from .results import MapPaths, MapWriter
from .tables import Totals

if TYPE_CHECKING:
    from .task import Pixels

_MIN_NOTED_SHARE = 0.001  # A smaller share of out-of-range pixels gets no note.


def predict(
    task: Pixels, inputs: object, given: Reading, options: PredictOptions
) -> list[Prediction]:
    paths = _paths(task, options)
    protected = task.run.inputs()
    if isinstance(inputs, SceneData):
        protected += task.input_paths(inputs)
    predictor = _Predictor(task, options, protected)
    folders = _folders(inputs)
    if isinstance(inputs, SceneData) and len(inputs.scenes) > 1:
        names = [scene.name for scene in inputs.scenes]
        stems = [name.replace("/", "_").replace("\\", "_") for name in names]
        rows = predictor.several(inputs.scenes, names, stems, paths)
    elif folders:
        _require_elsewhere(paths, folders)
        files = [file for folder in folders for file in scenes_in(folder)]
        rows = predictor.several(files, list(map(str, files)), stems_of(files), paths)
    else:
        require_writable([path for path in paths if path], options.overwrite, protected)
        source = inputs.scenes[0] if isinstance(inputs, SceneData) else inputs
        rows = predictor.one(task.open_scene(source), paths)
    if not any(paths):
        note("no map is written; pass out= to write one")
    return rows


class _Predictor:
    def __init__(self, task: Pixels, options: PredictOptions, protected: Sequence[Path]) -> None:
        self._task = task
        self._network = task.network
        self._objective = task.objective_for(options)
        band_range = stored_range(task.run, task.config.architecture.num_bands)
        legend = task.config.legend
        self._writer = MapWriter(legend, band_range, task.progress, options.overwrite, protected)

    def one(self, scene: Scene, paths: MapPaths) -> list[Prediction]:
        mapper = self._task.mapper(self._network, scene, self._objective)
        if mapper.known is not None:
            note(f"{scene.name} is a training scene, so its map also uses the training labels")
        totals = Totals(self._objective, self._writer.legend)
        self._writer.write(mapper, paths, totals)
        share = totals.count_outside / totals.count
        if share >= _MIN_NOTED_SHARE:
            note(
                f"{scene.name}: {share:.1%} of the pixels have bands far outside the training "
                "range, as clouds do, so do not trust the map there"
            )
        return totals.rows(with_range=self._writer.band_range is not None)

    def several(
        self, sources: Sequence[object], names: list[str], stems: list[str], folders: MapPaths
    ) -> list[Prediction]:
        """Map each scene into the `folders`. A scene that fails gives one row with its error."""
        stems = distinct(stems)
        _require_folders(folders, stems, [Path(each) for each in sources if is_path(each)])
        rows: list[Prediction] = []
        is_shown = self._task.progress and sys.stderr.isatty()
        with tqdm(sources, "the maps", unit="scene", leave=False, disable=not is_shown) as bar:
            for source, name, stem in zip(bar, names, stems, strict=True):
                try:
                    rows += [{"file": name} | row for row in self._into(folders, stem, source)]
                except (ValueError, OSError, ImportError) as error:
                    message = str(error)
                    if name not in message:
                        message = f"{name}: {message}"
                    rows.append({"file": name, "error": message})
        return rows

    def _into(self, folders: MapPaths, stem: str, source: object) -> list[Prediction]:
        scene = self._task.open_scene(source)
        suffix = map_suffix(scene, self._objective.has_classes)

        def file_in(folder: Path | None, ending: str) -> Path | None:
            if folder is None:
                return None
            return folder / (stem + ending)

        paths = MapPaths(
            out=file_in(folders.out, suffix),
            probabilities=file_in(folders.probabilities, ".tif"),
            confidence=file_in(folders.confidence, suffix),
        )
        written = {"map": str(paths.out) if paths.out else None}
        return [row | written for row in self.one(scene, paths)]


def _paths(task: Pixels, options: PredictOptions) -> MapPaths:
    given = {name: getattr(options, name) for name in MapPaths._fields}
    paths = {name: expanded(path) for name, path in given.items() if path is not None}
    names: dict[str, str] = {}
    for name, path in paths.items():
        if name != "out" and task.objective.is_continuous:
            raise ValueError(
                f"{name}= needs a classification or multi-label run, but {task.run.folder} was "
                f"trained for {task.config.objective}"
            )
        other = names.setdefault(str(resolved(path)).casefold(), name)
        if other != name:
            raise ValueError(f"{other}= and {name}= are both {path}; give each its own path")
    return MapPaths(**paths)


def _folders(inputs: object) -> list[Path]:
    """The inputs, if all are folders. Several files are instead the bands of one scene."""
    given = inputs if isinstance(inputs, list | tuple) else [inputs]
    folders = [expanded(each) for each in given if is_path(each) and expanded(each).is_dir()]
    if len(folders) < len(given):
        return []
    return list(dict.fromkeys(folders))


def _require_elsewhere(outputs: MapPaths, folders: Sequence[Path]) -> None:
    """In the scenes' folder, a map could replace a scene, or be read as one the next time."""
    for name, path in outputs._asdict().items():
        if path and path.is_dir() and any(path.samefile(folder) for folder in folders):
            raise ValueError(f"{path} holds the scenes; choose another {name}=")


def _require_folders(folders: MapPaths, stems: Sequence[str], inputs: Sequence[Path]) -> None:
    for name, folder in folders._asdict().items():
        if folder is None:
            continue
        is_named_as_file = folder.suffix.lower() in (".tif", ".tiff", ".png")
        if not folder.is_dir() and (is_named_as_file or os.path.lexists(folder)):
            raise ValueError(f"for several scenes, {name}= must be a folder, got {folder}")
        # A scene may be a link to a file there.
        files = [folder / (stem + suffix) for stem in stems for suffix in (".png", ".tif")]
        require_no_input(files, inputs)
