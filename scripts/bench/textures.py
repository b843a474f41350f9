"""Segment pictures beside ilastik's recipe: a forest of 100 trees on multiscale features."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

import paddle_gcn as pg

from .scenes import apart, labels_of, write_scene
from .worker import peak_megabytes

if TYPE_CHECKING:
    from sklearn.ensemble import RandomForestClassifier

_NUM_IMAGES = 4
_LEAST_COUNTED = 100  # A class needs more pixels than this to count in the mean IoU.
_SIDE = 4000
_FOREST_ROWS = 400  # The features of all rows would take 4.6 GB.


class Labelled(NamedTuple):
    image: np.ndarray  # `[H, W, C]`
    labels: np.ndarray  # `[H, W]`, with 0 for none.


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


Segmenter = Callable[[np.ndarray], np.ndarray]
Learner = Callable[[Sequence[Labelled]], Segmenter]


def find_sets(folder: Path | None) -> list[Path]:
    """The subfolders that have `images`. The default is `textured` in PADDLE_GCN_DATA."""
    if folder is None and os.environ.get("PADDLE_GCN_DATA"):
        folder = Path(os.environ["PADDLE_GCN_DATA"], "textured")
    sets = sorted(images.parent for images in folder.glob("*/images")) if folder else []
    if not sets:
        print(
            f"Skipping the labelled pictures: {folder or 'textured'}/SET/images was not found. "
            "Pass their folder as --textured, or put it in PADDLE_GCN_DATA.",
            file=sys.stderr,
        )
    return sets


def mean_iou(found: np.ndarray, truth: np.ndarray) -> float:
    """In %, over the pixels whose truth is not 0."""
    found = found[truth > 0]
    truth = truth[truth > 0]
    counted = np.flatnonzero(np.bincount(truth) > _LEAST_COUNTED)
    ious = [np.mean((found == truth)[(found == k) | (truth == k)]) for k in counted]
    return 100 * float(np.mean(ious))


def accuracy(sets: Sequence[Path], threads: int) -> None:
    pg.set_num_threads(threads)
    print(
        "| Mean IoU | Method | Image 0 | Images 1 to 3 | Image 3 | Image 3, from images 0 to 2 |\n"
        "|---|---|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as work:
        learners: dict[str, Learner] = {
            "Ours": partial(_our_segmenter, Path(work)),
            "Forest": partial(_forest_segmenter, threads),
        }
        for folder in sets:
            for name, learn in learners.items():
                scores = [_scores(learn, each) for each in sorted(folder.glob("scribbles-*"))]
                cells = " | ".join(f"{score:.1f}" for score in np.mean(scores, axis=0))
                print(f"| {folder.name} | {name} | {cells} |", flush=True)


def speed(sets: Sequence[Path], threads: int) -> None:
    print(
        f"{_SIDE:,}² RGB pixels, {threads} threads. The forest and its features are timed on "
        f"{_FOREST_ROWS} rows and scaled to all, and its memory is for those rows alone.\n\n"
        "| Picture | Ours, s | CPU s | MB | The forest, s | CPU s | MB | Ratio of CPU times |\n"
        "|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as work:
        scene = Path(work, "scene.npy")
        examples = {"generated fields": _fields(scene)}
        for folder in sets:
            examples[folder.name] = _labelled(folder / "scribbles-0", 0)
        for name, example in examples.items():
            if example.image.shape[2] != 3:
                continue
            run = Path(work, name)
            np.save(scene, _mirrored(example.image))
            apart(_train, [example], run)
            ours = apart(_our_cost, run, scene, threads)
            forest = apart(_forest_cost, example, scene, threads)
            cells = " | ".join("{:.1f} | {:.1f} | {:.0f}".format(*cost) for cost in (ours, forest))
            ratio = forest.cpu_seconds / ours.cpu_seconds
            print(f"| {name} | {cells} | {ratio:.1f}× |", flush=True)


def _read(folder: Path, number: int) -> np.ndarray:
    with Image.open(folder / f"{number}.png") as picture:
        return np.array(picture)


def _labelled(labels: Path, number: int) -> Labelled:
    return Labelled(np.atleast_3d(_read(labels.parent / "images", number)), _read(labels, number))


def _scores(learn: Learner, scribbles: Path) -> list[float]:
    """A row of the table for one set of scribbles. No scribbled pixel is scored."""
    examples = [_labelled(scribbles, number) for number in range(_NUM_IMAGES - 1)]
    tests = [_labelled(scribbles.parent / "truth", number) for number in range(_NUM_IMAGES)]
    tests[0].labels[examples[0].labels > 0] = 0
    segment = learn(examples[:1])
    first, *others = (mean_iou(segment(image), truth) for image, truth in tests)
    image, truth = tests[-1]
    from_three = mean_iou(learn(examples)(image), truth)
    return [first, float(np.mean(others)), others[-1], from_three]


def _train(examples: Sequence[Labelled], run: Path) -> None:
    scenes = [pg.SceneData(str(number), *each) for number, each in enumerate(examples)]
    pg.train_pixels(scenes, run, progress=False)


def _our_segmenter(work: Path, examples: Sequence[Labelled]) -> Segmenter:
    folder = Path(tempfile.mkdtemp(dir=work))
    _train(examples, folder / "run")

    def segment(image: np.ndarray) -> np.ndarray:
        pg.predict(folder / "run", image, out=folder / "0.png", overwrite=True)
        return _read(folder, 0)

    return segment


def _features(image: np.ndarray, threads: int) -> np.ndarray:
    """`[H · W, F]`: intensity, edges and texture at σ from 0.5 to 16."""
    from skimage.feature import multiscale_basic_features

    features = multiscale_basic_features(image, channel_axis=-1, workers=threads)
    return features.reshape(-1, features.shape[2])


def _forest(examples: Sequence[Labelled], threads: int) -> "RandomForestClassifier":
    from sklearn.ensemble import RandomForestClassifier

    x = np.concatenate(
        [_features(image, threads)[labels.ravel() > 0] for image, labels in examples]
    )
    y = np.concatenate([labels[labels > 0] for _, labels in examples])
    return RandomForestClassifier(100, n_jobs=threads, random_state=0).fit(x, y)


def _forest_segmenter(threads: int, examples: Sequence[Labelled]) -> Segmenter:
    forest = _forest(examples, threads)
    return lambda image: forest.predict(_features(image, threads)).reshape(image.shape[:2])


def _fields(path: Path) -> Labelled:
    truth = write_scene(path, 500, 3)
    return Labelled((np.load(path) // 12).astype(np.uint8), labels_of(truth)["polygons"])


def _mirrored(image: np.ndarray) -> np.ndarray:
    height, width, _ = image.shape
    part = image[:_SIDE, :_SIDE]
    return np.pad(
        part, [(0, max(0, _SIDE - height)), (0, max(0, _SIDE - width)), (0, 0)], "reflect"
    )


def _timed(job: Callable[[], object], scale: float = 1) -> Cost:
    start = time.perf_counter()
    cpu_start = time.process_time()
    job()
    seconds = time.perf_counter() - start
    cpu_seconds = time.process_time() - cpu_start
    return Cost(scale * seconds, scale * cpu_seconds, peak_megabytes())


def _our_cost(run: Path, scene: Path, threads: int) -> Cost:
    pg.set_num_threads(threads)
    out = scene.with_suffix(".tif")
    pg.predict(run, np.load(scene, "r")[:64, :64].copy(), out=out, overwrite=True)  # Loads kernels.
    return _timed(lambda: pg.predict(run, scene, out=out, overwrite=True))


def _forest_cost(example: Labelled, scene: Path, threads: int) -> Cost:
    segment = _forest_segmenter(threads, [example])
    rows = np.array(np.load(scene, "r")[:_FOREST_ROWS])
    return _timed(lambda: segment(rows), _SIDE / _FOREST_ROWS)
