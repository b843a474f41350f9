"""How soon the map follows a stroke in napari, and how good it is beside that of `train-pixels`."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import threadpoolctl
from PIL import Image
from skimage import data

import paddle_gcn as pg

_SIDE = 512
_STROKES = 10
_THIN = 5, 60
_BROAD = 60, 120  # Of the last four strokes.


def _mosaic() -> tuple[np.ndarray, np.ndarray]:
    """Nine cells of three textures, and the class of each pixel."""
    rows, columns = np.indices((_SIDE, _SIDE))
    waves = 20 * np.sin(rows / 40)
    truth = (3 * rows // _SIDE + (3 * (columns + waves) // _SIDE).clip(0, 2).astype(int)) % 3
    return np.choose(truth, [data.brick(), data.grass(), data.gravel()]), truth + 1


def _stroke(
    truth: np.ndarray, value: int, size: tuple[int, int], random: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """The rows and columns of a level stroke within that class."""
    while True:
        top, left = random.integers(0, _SIDE - np.array(size))
        rows, columns = np.mgrid[top : top + size[0], left : left + size[1]].reshape(2, -1)
        if (truth[rows, columns] == value).all():
            return rows, columns


def _mean_iou(found: np.ndarray, truth: np.ndarray, labels: np.ndarray) -> float:
    """In %, on the pixels that are not painted."""
    found = found[labels == 0]
    truth = truth[labels == 0]
    masks = [(found == value, truth == value) for value in np.unique(truth)]
    return 100 * float(np.mean([(a & b).sum() / (a | b).sum() for a, b in masks]))


def _by_train_pixels(picture: np.ndarray, labels: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as run:
        pg.train_pixels(pg.SceneData("mosaic", picture, labels, unlabelled=0), run, progress=False)
        return np.array(Image.open(Path(run, "predictions.png")))


def follow_strokes(threads: int) -> None:
    """Every second stroke is painted while the one before it is still being validated."""
    import napari
    from qtpy.QtTest import QTest

    def seconds_until(is_done: Callable[[], bool]) -> float:
        while not is_done():
            QTest.qWait(5)
        return time.perf_counter() - start

    pg.set_num_threads(threads)
    threadpoolctl.threadpool_limits(1, "blas")  # As the command does.
    picture, truth = _mosaic()
    random = np.random.default_rng(0)
    viewer = napari.Viewer()
    _, widget = viewer.window.add_plugin_dock_widget("paddle-gcn")
    viewer.add_image(picture, name="mosaic")
    labels = viewer.add_labels(np.zeros_like(truth), name="mosaic labels")
    for value in (1, 2, 3) * 2:
        labels.data_setitem(_stroke(truth, value, _THIN, random), value)
    maps: list[np.ndarray] = []
    widget.mapped.connect(lambda: maps.append(viewer.layers["mosaic map"].data))
    start = time.perf_counter()
    widget.update_map()
    print(f"The first map: {seconds_until(lambda: bool(maps) or not widget.is_busy):.1f} s\n")
    seconds_until(lambda: not widget.is_busy)

    widget.live.setChecked(True)
    rows = []
    for number in range(_STROKES):
        maps.clear()
        value = number % 3 + 1
        stroke = _stroke(truth, value, _THIN if number < _STROKES - 4 else _BROAD, random)
        start = time.perf_counter()
        cpu_start = time.process_time()
        labels.data_setitem(stroke, value)
        cells = f"{seconds_until(lambda: bool(maps) or not widget.is_busy):.2f}"
        cells += f" | {time.process_time() - cpu_start:.2f}"
        if number % 2:
            cells += f" | {seconds_until(lambda: not widget.is_busy):.1f}"
        else:
            cells += " | –"
            QTest.qWait(int(random.integers(200, 2500)))
        rows.append((cells, maps[0], maps[-1], labels.data.copy()))
    viewer.close()

    print("| Pixels | Map, s | CPU s | Score, s | IoU at once | IoU in the end | `train-pixels` |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    for cells, first, last, painted in rows:
        compared = first, last, _by_train_pixels(picture, painted)
        scores = " | ".join(f"{_mean_iou(each, truth, painted):.1f}" for each in compared)
        print(f"| {np.count_nonzero(painted):,} | {cells} | {scores} |", flush=True)
