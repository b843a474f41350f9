"""A scene's score is of pixels that the run never saw, or there is none."""

import csv
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from helpers import close, refused
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image
from scipy import ndimage

import paddle_gcn as pg
from paddle_gcn.tasks.pixels import mapping, recognition
from paddle_gcn.tasks.pixels.io.opening import open_scene
from paddle_gcn.tasks.pixels.task import Pixels
from paddle_gcn.using import open_run

QUICK = {"epochs": 1, "hidden": 8, "model": "pixel", "batch_size": 4096, "progress": False}
FLAGS = "--epochs=1", "--hidden=8", "--model=pixel", "--batch-size=4096"
SHAPE = 40, 50


def noise(seed=0, shape=SHAPE):
    return np.random.default_rng(seed).normal(size=(*shape, 3)).astype("f")


def classes(seed=0, share=1.0, shape=SHAPE):
    random = np.random.default_rng([1, seed])
    return random.integers(1, 3, shape) * (random.random(shape) < share)


def train(bands, labels, out="run", **options):
    return pg.train_pixels(pg.SceneData("toy", bands, labels), out, **QUICK | options)


def squares(*values, side=5):
    labels = np.zeros(SHAPE, int)
    for number, value in enumerate(values):
        labels[10 : 10 + side, 10 * number : 10 * number + side] = value
    return labels


@pytest.mark.parametrize("side", [5, 1])
def test_a_class_with_one_shape_gives_a_map_and_no_estimate(side, cli):
    labels = squares(1, 7, 1, side=5) if side > 1 else squares(1, 7, side=1)
    np.save("scene.npy", noise())
    np.save("labels.npy", labels)
    words = "--scene=scene.npy", "--labels=labels.npy", "--out=run", "--runs=2"
    status, summary, _ = cli("train-pixels", *words, *FLAGS)
    assert status == 0 and "%" not in summary
    metrics = json.loads(Path("run/metrics.json").read_text())
    for record in (metrics, *metrics["trials"]):
        scores = [key for key in record if key.endswith(("accuracy", "kappa"))]
        assert {"test_accuracy", "validation_accuracy", "test_kappa"} <= set(scores)
        assert all(record[key] is None for key in scores)
    assert ("shape: 7;" if side > 1 else "shape: 1, 7;") in metrics["no_test_reason"]
    found = np.asarray(Image.open("run/predictions.png"))
    assert (found == labels)[labels > 0].all() and Path("run/map.png").exists()
    rows = csv.DictReader(Path("run/classes.csv").read_text().splitlines())
    assert [row["producers_accuracy"] for row in rows] == ["", ""]
    refused(cli("evaluate", "run"), "only one shape")
    task = open_run("run")
    figure = Figure()
    task.figures(task.run.read_metrics())["accuracy"][0](figure)
    curves = [line.get_ydata()[0] for ax in figure.axes for line in ax.lines]
    (epoch,) = metrics["history"]
    close(curves, [100 * epoch["train_accuracy"], epoch["train_loss"]])


@pytest.mark.parametrize("objective", ["regression", "multilabel"])
@pytest.mark.parametrize("shapes", [1, 2])
def test_other_objectives_need_two_shapes_for_an_estimate(objective, shapes, no_figures):
    targets = np.where(squares(*[1] * shapes)[..., None], noise(1)[..., :2] > 0, np.nan)
    data = pg.SceneData("toy", noise(), targets, objective=objective)
    metrics = pg.train_pixels(data, "run", **QUICK)
    score = {"regression": "rmse", "multilabel": "f1"}[objective]
    assert (metrics[f"test_{score}"] is None) == (shapes == 1)
    assert (metrics[f"validation_{score}"] is None) == (shapes == 1)
    assert ("one shape" in metrics.get("no_test_reason", "")) == (shapes == 1)


def test_test_labels_score_a_class_with_one_shape_but_its_end_does_not(no_figures):
    data = pg.SceneData("toy", noise(), squares(1, 2), test_labels=classes())
    metrics = pg.train_pixels(data, "run", **QUICK)
    assert 0.4 < metrics["test_accuracy"] < 0.6 and metrics["validation_accuracy"] is None


def test_each_class_counts_the_pixels_of_its_estimate(no_figures):
    metrics = train(noise(), squares(1, 2, 1, 2))
    expected = {"train": 50, "validation": 25, "test": 25}
    assert metrics["class_counts"] == {"1": expected, "2": expected}


def test_a_resume_refuses_any_other_data_and_follows_moved_files(cli, monkeypatch, no_figures):
    def stop(*_):
        raise KeyboardInterrupt

    bands = noise(shape=(40, 2000))
    labels = np.pad(squares(1, 2, 1, 2), [(0, 0), (0, 1950)])
    edited = bands.copy()
    edited[-1, -1, 0] += 1
    files = {"s": bands, "l": labels, "edited": edited, "other": labels[::-1], "next": 2 * labels}
    for name, array in files.items():
        np.save(name, array)
    with monkeypatch.context() as patch:
        patch.setattr(Pixels, "conclude", stop)
        assert cli("train-pixels", "--scene=s.npy", "--labels=l.npy", "--out=run", *FLAGS)[0] == 130
    resume = "train-pixels", "--resume", "--out=run"
    for flag in ("scene=edited", "labels=other", "labels=next", "test-labels=other"):
        refused(cli(*resume, f"--{flag}.npy"), "is not the data")
    Path("s.npy").rename("scene.npy")
    Path("l.npy").rename("labels.npy")
    with monkeypatch.context() as patch:
        patch.setattr(Pixels, "conclude", stop)
        assert cli(*resume, "--scene=scene.npy", "--labels=labels.npy")[0] == 130
    assert cli(*resume)[0] == 0
    assert pg.evaluate("run", "other.npy")["left_out"] == 0


@pytest.mark.slow
def test_scoring_holds_one_window_at_a_time(monkeypatch, no_figures):
    monkeypatch.setattr(mapping, "tile_side", lambda channels: 48)
    monkeypatch.setattr("paddle_gcn.tasks.pixels.choosing._FOR_POINTS", 0.0)
    monkeypatch.setattr(Pixels, "conclude", lambda *_: None)
    shape = 400, 400
    truth = np.random.default_rng(0).integers(1, 101, shape)
    data = pg.SceneData("toy", noise(shape=shape), truth)
    pg.train_pixels(pg.SceneData("warm-up", noise(), classes()), "first", **QUICK)
    tracemalloc.start()
    try:
        pg.train_pixels(data, "run", train_per_class=4, **QUICK | {"batch_size": 512})
        result = pg.evaluate("run", data)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert np.sum(result["confusion"]) == truth.size - 400
    assert peak < truth.size * 100 * 4  # All outputs, once.


def test_no_training_pixel_is_scored_whatever_happens_to_the_scene_and_labels(no_figures):
    labels = classes(share=0.2)
    train(noise(), labels)

    @settings(max_examples=15, derandomize=True, deadline=None)
    @given(st.integers(0, 999), st.sampled_from([0, 0.05, 0.3]), st.booleans())
    def check(seed, edited_share, as_data):
        random = np.random.default_rng(seed)
        bands = noise()
        bands[random.random(SHAPE) < edited_share] += 1
        bands[random.random(SHAPE) < 0.05] = np.nan
        top, left, bottom, right = random.integers(0, 14, 4)
        crop = np.s_[top : -1 - bottom, left : -1 - right]
        pads = random.integers(0, 9, (2, 2))
        bands = np.pad(bands, [*pads, (0, 0)])[crop]
        is_trained = np.pad(labels > 0, pads)[crop]
        new = classes(seed + 1, 0.5, is_trained.shape) * ~np.isnan(bands[..., 0])
        result = pg.evaluate("run", pg.SceneData("new", bands, new) if as_data else [bands, new])
        assert result["left_out"] == (is_trained & (new > 0)).sum() > 0
        expected = [((new == value) & ~is_trained).sum() for value in (1, 2)]
        assert np.sum(result["confusion"], axis=1).tolist() == expected

    check()
    assert pg.evaluate("run", [noise(1), labels])["left_out"] == 0


@pytest.mark.parametrize("bands", [1, 3])
def test_a_scene_of_bytes_is_told_from_another_date_with_the_same_border(bands):
    def taken(seed):
        values = ground + np.random.default_rng(seed).normal(0, 1.5, ground.shape)
        return np.pad(values.round().astype(np.uint8), [(30, 30), (30, 30), (0, 0)])

    def found(values):
        pixels = np.arange(values[..., 0].size)
        return recognition.was_trained_on(record, open_scene(values), pixels)

    ground = 120 + 100 * ndimage.gaussian_filter(noise(shape=(300, 300)), (3, 3, 0))[..., :bands]
    is_trained = classes(share=0.01, shape=(360, 360)) > 0
    record = recognition.record_of(open_scene(taken(0)), np.flatnonzero(is_trained))
    assert not found(taken(1)).any()
    assert (found(taken(0)[100:130, 207:240]) == is_trained[100:130, 207:240].ravel()).all()
    mosaic = np.concatenate([taken(0)[:80], taken(1)[80:]])
    assert found(mosaic)[: 80 * 360].sum() == is_trained[:80].sum()


def test_another_format_with_reordered_bands_is_the_same_scene(no_figures):
    rasterio = pytest.importorskip("rasterio")
    labels = classes(share=0.2)
    np.save("labels.npy", labels)
    profile = {"count": 3, "height": 40, "width": 50, "transform": rasterio.Affine.scale(2, -2)}
    for name, order, dtype in (("a.tif", [0, 1, 2], "float32"), ("b.img", [2, 0, 1], "float64")):
        with rasterio.open(name, "w", dtype=dtype, **profile) as file:
            file.write(noise()[..., order].transpose(2, 0, 1))
            file.descriptions = [("red", "green", "blue")[band] for band in order]
    pg.train_pixels(pg.load_scene("a.tif", "labels.npy"), "run", **QUICK)
    assert pg.evaluate("run", ["b.img", classes(1)])["left_out"] == (labels > 0).sum()


def test_a_fine_tuned_run_scores_nothing_that_the_earlier_run_saw(no_figures):
    first = classes(share=0.3)
    train(noise(), first, "first")
    second = classes(1, 0.1)[5:, 7:]
    everything = classes(2)[5:, 7:]
    data = pg.SceneData("crop", noise()[5:, 7:], second, test_labels=everything)
    metrics = pg.train_pixels(data, "second", init="first", epochs=1, progress=False)
    is_new = (first[5:, 7:] == 0) & (second == 0)
    assert metrics["test_size"] == is_new.sum()
    result = pg.evaluate("second", [noise()[5:, 7:], everything])
    assert result["left_out"] == (~is_new).sum()
    close(result["accuracy"], metrics["test_accuracy"])


def test_a_run_without_a_stored_split_knows_its_pixels_while_it_has_its_scene(no_figures):
    labels = classes(share=0.2)
    np.save("scene.npy", noise())
    np.save("labels.npy", labels)
    pg.train_pixels(pg.load_scene("scene.npy", "labels.npy"), "run", **QUICK)
    Path("run/split.safetensors").unlink()
    np.save("labels.npy", classes(1))
    cropped = pg.evaluate("run", [noise()[3:], classes(1)[3:]])
    assert cropped["left_out"] == (labels[3:] > 0).sum()
    np.save("scene.npy", noise(1))
    assert pg.evaluate("run", [noise(), classes(1)])["left_out"] == (labels > 0).sum()
    with pytest.raises(ValueError, match="cannot tell what it saw"):
        pg.evaluate("run", "labels.npy")
