"""A whole scene's map, tile by tile, with its table of areas and a small copy for the figure."""

import contextlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ...data.csv_writing import to_csv
from ...objectives.base import Prediction
from ...reports.base import Rows
from .areas import ground_areas
from .io.maps import map_file
from .io.scene import Scene
from .labels.legends import Legend
from .mapping import Mapper
from .windows import Window

_OVERVIEW_SIDE, _MOST_SHOWN_BANDS = 1000, 16


class Overview:
    """Every n-th row and column of the bands, the labels and the answers."""

    def __init__(self, mapper: Mapper) -> None:
        scene, self._mapper = mapper.scene, mapper
        self._step = -(-max(scene.shape) // _OVERVIEW_SIDE)
        self._shown = np.unique(np.linspace(0, scene.num_bands - 1, _MOST_SHOWN_BANDS).astype(int))
        shape = [-(-side // self._step) for side in scene.shape]
        self._bands = np.zeros((*shape, len(self._shown)), np.float32)
        self._answers = np.zeros(shape, np.int16 if mapper.objective.has_classes else np.float32)

    def add(self, tile: Window, bands: np.ndarray, answers: np.ndarray) -> None:
        step = self._step
        taken = np.s_[-tile.top % step :: step, -tile.left % step :: step]
        top, left, bottom, right = (-(-side // step) for side in tile)
        self._bands[top:bottom, left:right] = bands[taken][..., self._shown]
        self._answers[top:bottom, left:right] = np.atleast_3d(answers[taken])[..., 0]

    def arrays(self) -> dict[str, np.ndarray]:
        known, has_classes = self._mapper.known, self._mapper.objective.has_classes
        labels = np.full_like(self._answers, -1 if has_classes else np.nan)
        if known is not None:
            rows, columns = np.divmod(known.pixels, self._mapper.scene.shape[1])
            first = known.targets.reshape(len(rows), -1)[:, 0]
            labels[rows // self._step, columns // self._step] = first
        return {"bands": self._bands, "labels": labels, "answers": self._answers}


def write_map(
    mapper: Mapper,
    legend: Legend | None,
    path: Path | None,
    confidence_path: Path | None,
    progress: bool,
    overview: Overview | None = None,
    overwrite: bool = True,
    inputs: Sequence[Path] = (),
) -> list[Prediction]:
    """Write the files that have a path, and return a row for each class or target."""
    scene, objective, tiles = mapper.scene, mapper.objective, mapper.tiles()
    kind = "classes" if legend else "values" if objective.is_measured else "flags"
    sums, count = np.zeros(len(objective.names)), 0
    areas = np.zeros(len(objective.names))
    with contextlib.ExitStack() as stack:
        write = None
        if path:
            file = map_file(path, scene, objective.names, legend, kind, overwrite, inputs)
            write = stack.enter_context(file)
        write_confidence = None
        if confidence_path and not objective.is_measured:
            names = ["confidence"] if legend else objective.names
            file = map_file(confidence_path, scene, names, None, "confidence", overwrite, inputs)
            write_confidence = stack.enter_context(file)
        is_shown = progress and len(tiles) > 1 and sys.stderr.isatty()
        bar = tqdm(tiles, "the map", unit="tile", leave=False, disable=not is_shown)
        for tile in stack.enter_context(bar):
            bands, planes = mapper.tile(tile)
            is_valid, estimates = ~np.isnan(planes[0]), planes.transpose(1, 2, 0)
            pixel_areas = _pixel_areas(scene, tile)[is_valid]
            if legend:
                answers, estimates = np.where(is_valid, planes.argmax(axis=0), -1), planes.max(0)
                sums += np.bincount(answers[is_valid], minlength=len(sums))
                areas += np.bincount(answers[is_valid], pixel_areas, minlength=len(sums))
            else:
                guessed = objective.guess(objective.outputs_for(estimates))
                answers = np.where(is_valid[..., None], guessed, np.nan)
                sums += answers[is_valid].sum(axis=0)
                areas += (
                    pixel_areas.sum() if objective.is_measured else pixel_areas @ answers[is_valid]
                )
            count += int(is_valid.sum())
            if write:
                write(tile.top, tile.left, answers)
            if write_confidence:
                write_confidence(tile.top, tile.left, np.atleast_3d(estimates).clip(0, 1))
            if overview:
                overview.add(tile, bands, answers)
        if not count:
            raise ValueError(f"{scene.name} has no pixel with data in all its bands")
    rows = []
    for place, (name, total) in enumerate(zip(objective.names, sums.tolist(), strict=True)):
        row: Prediction = {"label": name} | ({"value": legend.values[place]} if legend else {})
        row["pixels"] = count if objective.is_measured else int(total)
        row["mean" if objective.is_measured else "share"] = total / count
        row["area"] = float(areas[place]) if np.isfinite(areas).all() else None
        rows.append(row)
    return rows


def _pixel_areas(scene: Scene, tile: Window) -> np.ndarray:
    if scene.pixel_area is not None:
        return np.broadcast_to(scene.pixel_area, tile.shape)
    return ground_areas(scene.place, range(tile.top, tile.bottom), range(tile.left, tile.right))


def class_table(rows: list[Prediction], results: Mapping[str, Any]) -> bytes:
    """The rows of `write_map`, with the test scores of each."""
    for place, row in enumerate(rows):
        row["area_m2"] = row.pop("area")
        if matrix := results.get("confusion"):
            right, true, said = matrix[place][place], matrix[place], [r[place] for r in matrix]
            row["producers_accuracy"] = right / sum(true) if sum(true) else None
            row["users_accuracy"] = right / sum(said) if sum(said) else None
        else:
            scores = results["by_name"][row["label"]]
            row |= {
                f"test_{name}": scores.get(name)
                for name in max(results["by_name"].values(), key=len)
            }
    return to_csv([list(rows[0]), *([_text(cell) for cell in row.values()] for row in rows)])


def printed_table(rows: list[Prediction]) -> Rows:
    for row in (rows := [dict(row) for row in rows]):
        if "share" in row:
            row["share"] = f"{row['share']:.1%}"
        if (area := row.pop("area")) is not None:
            row["hectares"] = f"{area / 10_000:,.2f}"
    return [list(rows[0]), *([_text(cell) for cell in row.values()] for row in rows)]


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.6g}" if abs(cell) < 1e6 else f"{cell:.0f}"
    return "" if cell is None else str(cell)
