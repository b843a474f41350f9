"""Several scenes train one run, with one legend."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import paddle_gcn as pg
from paddle_gcn.objectives.confusion import map_scores
from paddle_gcn.tasks.pixels import splits
from paddle_gcn.tasks.pixels.data import joined
from paddle_gcn.tasks.pixels.io import several
from paddle_gcn.tasks.pixels.task import Pixels
from paddle_gcn.using import open_run

QUICK = {"epochs": 2, "hidden": 8, "model": "pixel", "batch_size": 1024, "progress": False}
FLAGS = "--epochs=2", "--hidden=8", "--model=pixel", "--batch-size=1024"


def scene(seed):
    """Its bands, its scribbles and its whole truth."""
    rows, columns = np.indices((24 + 2 * seed, 30 - seed))
    truth = (1 + (columns >= 12)).astype("uint8")
    noise = np.random.default_rng(seed).integers(0, 40, truth.shape)
    return (80 * truth + noise).astype("uint8"), truth * (rows % 10 == 5), truth


def save(path, values, palette=None):
    Path(path).parent.mkdir(exist_ok=True)
    image = Image.fromarray(values)
    if palette:
        image.putpalette(palette)
    image.save(path)


@pytest.fixture
def folders():
    for seed, name in enumerate("abc"):
        bands, scribbles, truth = scene(seed)
        save(f"images/{name}.png", bands)
        save(f"masks/{name}_mask.png", scribbles)
        save(f"truth/{name}.png", truth)


def test_a_folder_trains_resumes_and_is_scored(folders, cli, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(several, "_MAX_OPEN_FILES", 1)
    with monkeypatch.context() as patch:
        patch.setattr(Pixels, "conclude", stop)
        assert (
            cli("train-pixels", "--scene=images", "--labels=masks", "--out=run", *FLAGS)[0] == 130
        )
    Path("images").rename("moved")
    assert cli("train-pixels", "--resume", "--out=run", "--scene=moved")[0] == 0
    metrics = json.loads(Path("run/metrics.json").read_bytes())
    assert "whole scenes" in metrics["split"]
    assert metrics["test_mean_iou"] == pytest.approx(np.mean([*metrics["test_iou"].values()]))

    task = open_run("run")
    for seed, name in enumerate("abc"):
        mapper = task.mapper(task.network, task.open_scene(f"moved/{name}.png"), task.objective)
        assert np.array_equal(mapper.known.pixels, np.flatnonzero(scene(seed)[1]))
    result = pg.evaluate("run", ["moved", "truth"])
    assert result["left_out"] == sum((scene(seed)[1] > 0).sum() for seed in range(3))
    assert result["mean_iou"] > 0.9
    assert pg.evaluate("run", "truth") == result
    loaded = [pg.SceneData(str(seed), *scene(seed)[::2]) for seed in range(3)]
    assert pg.evaluate("run", loaded)["confusion"] == result["confusion"]
    assert "Mean IoU" in cli("evaluate", "run", "--scene=moved", "--dataset=truth")[1]
    tuned = pg.train_pixels(loaded, "tuned", init="run", **QUICK)
    assert tuned["test_mean_iou"] > 0.9


def test_a_scene_may_have_test_labels_only(folders):
    Path("masks/c_mask.png").unlink()
    data = pg.load_scene("images", "masks", test_labels="truth/c.png")
    assert np.array_equal(data.is_test, data.scene_of == 2)
    assert pg.train_pixels(data, "run", **QUICK)["test_size"] == scene(2)[0].size


def test_classes_are_joined_by_value_and_by_name():
    bands, scribbles, _ = scene(0)
    data = joined([pg.SceneData(f"s{k}", bands, 7 * k * (scribbles == k)) for k in (2, 1)])
    assert data.class_names == ["7", "14"]
    assert np.array_equal(data.targets, 1 - data.scene_of)
    assert not set(data.shapes[data.scene_of == 0]) & set(data.shapes[data.scene_of == 1])
    names = ["wood", "sea"], ["sea", "wood"]
    data = joined([pg.SceneData("s", bands, scribbles, each) for each in names])
    assert data.class_names == ["sea", "wood"]
    assert np.array_equal(data.targets[data.scene_of == 0], 2 - scribbles[scribbles > 0])


def test_what_is_no_label_is_inferred_once():
    bands, scribbles, _ = scene(0)
    tables = np.uint8([0, 0, 255]), np.uint8([0, 128, 255])
    several = [pg.SceneData("s", bands, table[scribbles]) for table in tables]
    assert several[0].class_names == ["0", "255"]
    assert joined(several).class_names == ["128", "255"]


def test_palettes_in_another_order_are_joined_by_colour(folders):
    for seed, name in enumerate("abc"):
        order = np.roll(np.uint8([0, 1, 2]), seed)
        colours = np.array([[0, 0, 0], [0, 0, 255], [255, 0, 0]])[np.argsort(order)]
        save(f"masks/{name}_mask.png", order[scene(seed)[1]], colours.ravel().tolist())
    data = pg.load_scene("images", "masks")
    assert data.class_names == ["#0000ff", "#ff0000"]
    scribbles = np.concatenate([scene(seed)[1].ravel() for seed in range(3)])
    assert np.array_equal(data.targets, scribbles[scribbles > 0] - 1)


def test_labelme_files_lie_beside_their_images(folders):
    for name, label in zip("abc", ["cell", "Cell", "wall"], strict=True):
        shape = {"label": label, "shape_type": "rectangle", "points": [[1, 1], [5, 5]]}
        Path(f"images/{name}.json").write_text(json.dumps({"shapes": [shape]}), encoding="utf-8")
    assert np.bincount(pg.load_scene("images").targets).tolist() == [32, 16]


def test_one_file_of_shapes_labels_several_scenes():
    rasterio = pytest.importorskip("rasterio")
    features = []
    for number, name in enumerate(["east", "west"]):
        georeference = {
            "crs": "EPSG:4326",
            "transform": rasterio.Affine(0.01, 0, number, 0, -0.01, 1),
        }
        with rasterio.open(
            f"{name}.tif", "w", "GTiff", 30, 24, 1, dtype="uint8", **georeference
        ) as file:
            file.write(scene(0)[0], 1)
        point = {"type": "Point", "coordinates": [number + 0.055, 0.995]}
        features.append({"properties": {"label": name}, "geometry": point})
    Path("all.geojson").write_text(json.dumps({"features": features}), encoding="utf-8")
    data = pg.load_scene([["east.tif"], ["west.tif"]], "all.geojson")
    assert (data.pixels.tolist(), data.targets.tolist(), data.notes) == ([5, 5], [0, 1], [])


@pytest.mark.parametrize(
    ("path", "shape", "cause"),
    [
        ("images/d.png", (8, 8), "no labels: .*d.png"),
        ("masks/d.png", (8, 8), "no scene.*d.png"),
        ("masks/b.png", (8, 8), "both .*b.png and .*b_mask.png"),
        ("masks/b_mask.png", (8, 8), "b.png: .*b_mask.png has 8×8"),
        ("images/b.png", (26, 29, 3), "b.png cannot join.*bands"),
    ],
)
def test_a_file_that_does_not_fit_is_named(folders, path, shape, cause):
    save(path, np.random.default_rng(0).integers(1, 3, shape, "uint8"))
    with pytest.raises(ValueError, match=cause):
        pg.load_scene("images", "masks")


@given(st.lists(st.sets(st.integers(0, 3), min_size=1), min_size=1, max_size=9), st.integers(0, 9))
def test_scenes_are_held_out_whole_and_every_class_trains(classes, seed):
    pairs = [(number, k) for number, each in enumerate(classes) for k in each]
    scene_of, strata = np.transpose(pairs)
    is_held = splits.hold_out_scenes(strata, scene_of, seed)
    assert not set(scene_of[is_held]) & set(scene_of[~is_held])
    assert set(strata[~is_held]) == set(strata)
    can_be_held = any(all((strata == k).sum() > 1 for k in each) for each in classes)
    assert is_held.any() == (len(classes) >= 3 and can_be_held)


def test_iou_and_kappa_are_those_of_scikit_learn():
    peer = pytest.importorskip("sklearn.metrics")
    random = np.random.default_rng(0)
    true = random.choice([0, 1, 3], 200)
    predicted = np.where(random.random(200) < 0.6, true, random.integers(0, 4, 200))
    scores = map_scores(peer.confusion_matrix(true, predicted, labels=range(5)), "abcde")
    assert scores["kappa"] == pytest.approx(peer.cohen_kappa_score(true, predicted))
    assert scores["mean_iou"] == pytest.approx(peer.jaccard_score(true, predicted, average="macro"))
    *ious, absent = scores["iou"].values()
    assert ious == pytest.approx(peer.jaccard_score(true, predicted, average=None))
    assert absent is None


@pytest.mark.parametrize("suffix", [".geotiff", ".BTF"])
def test_a_folder_of_labelled_scenes_takes_every_suffix_that_predict_takes(suffix):
    labels = np.array([[1, 1, 2, 2]] * 4, np.uint8)
    for folder in ("images", "masks"):
        Path(folder).mkdir()
        for name in ("a.tif", f"b{suffix}"):
            tifffile.imwrite(Path(folder, name), labels)
    assert len(pg.load_scene("images", "masks").scenes) == 2
