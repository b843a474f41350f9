"""Every figure of a scene's run, recomputed from the maps that it writes."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import reference_scores as reference
from helpers import close, tensor
from reference_scores import assert_has, assert_printed, metrics, read_csv
from scene_files import geotiff, rasterio
from scipy import ndimage, spatial, special

import paddle_gcn as pg
from paddle_gcn.tasks.pixels import tables

SHAPE = 30, 40
PIXEL_AREA = 30 * 30


class MapRun(NamedTuple):
    objective: str
    folder: Path
    scene: Path
    reported: dict
    bands: np.ndarray  # This and the following have a row for each pixel.
    targets: np.ndarray
    is_train: np.ndarray
    is_test: np.ndarray
    nearest: np.ndarray  # The nearest training pixel.


def pixels_of(path):
    with rasterio().open(path) as file:
        return file.read().reshape(file.count, -1).T


def train(parent, objective):
    rng = np.random.default_rng(0)
    causes = ndimage.gaussian_filter(rng.normal(size=(*SHAPE, 2)), (3, 3, 0)).reshape(-1, 2)
    causes = (causes - causes.mean(axis=0)) / causes.std(axis=0)
    bands = np.float32(causes @ [[1, 0, 1], [0, 1, 1]] + rng.normal(0, 0.8, (len(causes), 3)))
    targets = {
        "classification": np.digitize(causes[:, 0], [0, 1]),
        "regression": [50, -3] + causes * [9, 2],
        "multilabel": 1.0 * (causes > [-0.4, 0.6]),
    }[objective]

    is_train = rng.random(len(causes)) < 0.06
    positions = np.indices(SHAPE).reshape(2, -1).T
    distances = spatial.distance.cdist(positions, positions[is_train])
    first, second = np.sort(distances, axis=1).T[:2]
    is_test = ~is_train & (first < second)  # No test pixel has two nearest labels.
    nearest = np.flatnonzero(is_train)[distances.argmin(axis=1)]

    def labels(name, is_given):
        if objective == "classification":
            values = np.uint8((targets + 1) * is_given)
        else:
            values = np.where(is_given[:, None], targets, np.nan)
        return geotiff(parent / name, values.reshape(*SHAPE, -1))

    scene = geotiff(parent / "scene.tif", bands.reshape(*SHAPE, -1))
    data = pg.load_scene(
        scene,
        labels("train.tif", is_train),
        test_labels=labels("test.tif", is_test),
        objective=objective,
    )
    folder = parent / "run"
    pg.train_pixels(data, folder, model="pixel", hidden=16, epochs=1, smoothing=1, progress=False)
    reported = json.loads((folder / "metrics.json").read_bytes())
    return MapRun(objective, folder, scene, reported, bands, targets, is_train, is_test, nearest)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return {each: train(tmp_path_factory.mktemp(each), each) for each in reference.MAIN_SCORE}


@pytest.fixture(params=reference.MAIN_SCORE)
def run(runs, request):
    return runs[request.param]


def mapped(run):
    """The estimates in the run's own maps. Those of a class are one-hot."""
    if run.objective == "classification":
        return np.eye(3)[pixels_of(run.folder / "predictions.tif")[:, 0] - 1]
    if run.objective == "regression":
        return pixels_of(run.folder / "predictions.tif").astype(float)
    pg.predict(run.folder, run.scene, out="map.tif", probabilities="p.tif", overwrite=True)
    return pixels_of("p.tif").astype(float)


def summary(cli, run):
    status, out, _ = cli("train-pixels", "--resume", "--out", run.folder)
    assert status == 0
    return out


def test_the_scores_are_those_of_the_written_map(run):
    scores = reference.scores(run.objective, run.targets[run.is_test], mapped(run)[run.is_test])
    assert_has(run.reported, scores, "test_")
    assert_has(pg.evaluate(run.folder, run.scene.with_name("test.tif")), scores)
    assert run.reported["test_size"] == run.is_test.sum()


def test_the_three_baselines(run, cli):
    main = reference.MAIN_SCORE[run.objective]
    targets = run.targets[run.is_test]
    constant = reference.baseline_scores(run.objective, run.targets[run.is_train], targets)
    assert_has(run.reported, constant, "constant_")

    copied = run.targets[run.nearest[run.is_test]]
    if run.objective == "classification":
        copied = np.eye(3)[copied]
    unsmoothed = pg.load_model(run.folder)(tensor(run.bands[run.is_test])).numpy()
    if run.objective == "multilabel":
        unsmoothed = special.expit(unsmoothed)
    printed = summary(cli, run)
    for name, estimates in {"nearest_label": copied, "single_pixel": unsmoothed}.items():
        score = reference.scores(run.objective, targets, estimates)[main]
        assert_has(run.reported, {f"{name}_{main}": score})
        assert_printed(printed, [score])


def test_kappa_and_the_figures_of_each_class(runs, cli):
    run = runs["classification"]
    pair = run.targets[run.is_test], mapped(run)[run.is_test].argmax(axis=1)
    ious = metrics.jaccard_score(*pair, average=None)
    precision, recall, _, support = metrics.precision_recall_fscore_support(*pair)
    overall = {"kappa": metrics.cohen_kappa_score(*pair), "mean_iou": ious.mean()}
    evaluated = pg.evaluate(run.folder)
    assert_has(run.reported, overall, "test_")
    assert_has(evaluated, overall)
    assert run.reported["confusion"] == metrics.confusion_matrix(*pair).tolist()
    close(list(run.reported["test_iou"].values()), ious)
    close(list(evaluated["iou"].values()), ious)

    rows = read_csv(run.folder / "classes.csv")
    columns = {"producers_accuracy": recall, "users_accuracy": precision, "iou": ious}
    for heading, expected in columns.items():
        close([float(row[heading]) for row in rows], expected, 1e-5)
    printed_summary = summary(cli, run)
    for value in overall.values():
        assert_printed(printed_summary, [value])
    evaluation = cli("evaluate", run.folder)[1]
    for row in zip(support, precision, recall, ious, strict=True):
        assert_printed(evaluation, row)


@pytest.mark.parametrize("objective", ["regression", "multilabel"])
def test_the_table_has_the_scores_of_each_target(runs, objective):
    run = runs[objective]
    rows = read_csv(run.folder / "classes.csv")
    pair = run.targets[run.is_test], mapped(run)[run.is_test]
    by_name = reference.scores_by_name(objective, [row["label"] for row in rows], *pair)
    for row in rows:
        expected = by_name[row["label"]]
        assert_has({score: float(row[f"test_{score}"]) for score in expected}, expected)


def test_pixels_shares_means_and_areas_are_counted_from_the_map(run, cli):
    estimates = mapped(run)
    if run.objective == "regression":
        pixels = np.full(2, len(estimates))
        columns = {"mean": estimates.mean(axis=0)}
    else:
        pixels = (estimates > 0.5).sum(axis=0)
        columns = {"share": pixels / len(estimates)}
    columns |= {"pixels": pixels, "area": PIXEL_AREA * pixels}

    predicted = pg.predict(run.folder, run.scene, out="again.tif")
    stored = [row | {"area": row["area_m2"]} for row in read_csv(run.folder / "classes.csv")]
    for rows in (predicted, stored):
        for heading, expected in columns.items():
            close([float(row[heading]) for row in rows], expected, 1e-5)
    printed = cli("predict", run.folder, run.scene, "--out=printed.tif")[1]
    for share_or_mean, count, area in zip(*columns.values(), strict=True):
        assert_printed(printed, [count, share_or_mean, area / 10_000])


def test_the_confidence_is_the_probability_of_the_mapped_class(runs):
    run = runs["classification"]
    pg.predict(run.folder, run.scene, out="map.tif", probabilities="p.tif")
    probabilities = pixels_of("p.tif")
    close(probabilities.sum(axis=1), np.ones(len(probabilities)), 1e-5)
    assert (probabilities.argmax(axis=1) == mapped(run).argmax(axis=1)).all()
    with rasterio().open(run.folder / "confidence.tif") as file:
        confidence = file.read(1).ravel() * file.scales[0]
    close(confidence, probabilities.max(axis=1), 0.01)


def test_a_class_that_is_predicted_but_has_no_test_label_has_an_iou_of_0():
    confusion = [[3, 1, 0], [0, 0, 0], [0, 0, 0]]
    ious = [tables._class_scores(confusion, index)["iou"] for index in range(3)]
    assert ious == [3 / 4, 0, None]
