"""Map a large scene beside scikit-learn's forest of 100 trees, each in a process of its own."""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import paddle_gcn as pg

from .worker import peak_megabytes

_PATCH, _FIELD, _CLASSES = 500, 25, 5


def write_scene(path: Path, side: int, bands: int) -> np.ndarray:
    """Square fields under noise, as a `.npy` file. Returns the classes of its first patch."""
    random = np.random.default_rng(0)
    spectra = random.uniform(1000, 2000, (_CLASSES, bands)).astype(np.float32)
    classes = random.integers(_CLASSES, size=(-(-side // _FIELD),) * 2)
    scene = np.lib.format.open_memmap(path, "w+", np.uint16, (side, side, bands))
    for top, row in zip(range(0, side, _FIELD), classes, strict=True):
        strip = scene[top : top + _FIELD]
        noise = 200 * random.standard_normal(strip.shape, np.float32)
        strip[:] = spectra[row.repeat(_FIELD)[:side]] + noise
    return 1 + classes.repeat(_FIELD, 0).repeat(_FIELD, 1)[:_PATCH, :_PATCH]


def labels_of(truth: np.ndarray) -> dict[str, np.ndarray]:
    """About 2,500 pixels each: as 40 polygons, and as points."""
    rows, columns = np.indices(truth.shape)
    is_inside = (rows % 100 // 8 == 1) & (columns % 50 // 8 == 1) & (columns < 400)
    is_drawn = np.random.default_rng(0).random(truth.shape) < 0.01
    return {"polygons": truth * is_inside, "points": truth * is_drawn}


def _ours(run: Path, scene: Path, threads: int) -> tuple[float, float]:
    pg.set_num_threads(threads)
    pg.predict(run, np.load(scene, "r")[:64, :64].copy())  # Loads the kernels.
    start = time.perf_counter()
    pg.predict(run, scene, out=scene.with_suffix(".tif"), overwrite=True)
    return time.perf_counter() - start, peak_megabytes()


def _forest(labels: np.ndarray, scene: Path, threads: int) -> tuple[float, float]:
    from sklearn.ensemble import RandomForestClassifier

    bands = np.load(scene, "r")
    forest = RandomForestClassifier(100, n_jobs=threads, random_state=0)
    forest.fit(bands[:_PATCH, :_PATCH][labels > 0], labels[labels > 0])
    start = time.perf_counter()
    for top in range(0, len(bands), 64):
        forest.predict(bands[top : top + 64].reshape(-1, bands.shape[2]))
    return time.perf_counter() - start, peak_megabytes()


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _train(labels: np.ndarray, scene: Path, run: Path) -> None:
    data = pg.SceneData("fields", np.load(scene, "r")[:_PATCH, :_PATCH].copy(), labels)
    pg.train_pixels(data, run, progress=False)


def compare(threads: int) -> None:
    print(
        "| Labels | Ours, s | A tenth of it, s | Ours, MB | The forest, s |\n|---|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as folder:
        scene, tenth = Path(folder, "scene.npy"), Path(folder, "tenth.npy")
        write_scene(tenth, 1265, 6)
        for kind, labels in labels_of(write_scene(scene, 4000, 6)).items():
            apart(_train, labels, scene, run := Path(folder, kind))
            (seconds, megabytes), (small, _) = (
                apart(_ours, run, s, threads) for s in (scene, tenth)
            )
            forest, _ = apart(_forest, labels, scene, threads)
            print(
                f"| {kind} | {seconds:.1f} | {small:.1f} | {megabytes:.0f} | {forest:.1f} |",
                flush=True,
            )


def sentinel(threads: int) -> None:
    """The size of a Sentinel-2 tile. It needs 3.3 GB of disk."""
    with tempfile.TemporaryDirectory() as folder:
        scene, run = Path(folder, "scene.npy"), Path(folder, "run")
        apart(_train, labels_of(write_scene(scene, 10_980, 13))["polygons"], scene, run)
        print(
            "10,980² pixels of 13 bands: {:.0f} s, {:.0f} MB".format(
                *apart(_ours, run, scene, threads)
            )
        )
