"""Semantic segmentation from sparse labels."""

import csv
import json
from pathlib import Path

import numpy as np
import paddle
import pytest
import tifffile
import toys
from helpers import close, refused, tensor
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import paddle_gcn as pg
from paddle_gcn.tasks.pixels import choosing, mapping, splits, windows
from paddle_gcn.tasks.pixels.presets import Choice
from paddle_gcn.using import open_run

pytestmark = pytest.mark.usefixtures("no_figures")


def scene(seed=0, shape=(48, 60), noise=0):
    """Bands, and the class of each pixel: 3, 7 or 8."""
    causes, bands = toys.fields(seed, shape)
    bands += np.random.default_rng(seed).normal(0, noise, bands.shape).astype("f")
    return bands, np.where(causes[..., 0] > 0.5, 3, np.where(causes[..., 1] > 0.5, 7, 8))


def patches(truth):
    return truth * (abs(np.indices(truth.shape) % 12 - 6) < 3).all(axis=0)


def points(truth, share=0.05):
    return truth * (np.random.default_rng(0).random(truth.shape) < share)


def train(bands, labels, out="run", test=None, **options):
    data = pg.SceneData("toy", bands, labels, test_labels=test)
    return pg.train_pixels(data, out, **{"epochs": 2, "hidden": 16, "progress": False} | options)


def read(path="run/predictions.png"):
    return np.asarray(Image.open(path))


def test_the_map_has_the_users_values_every_label_and_no_prediction_without_data():
    bands, truth = scene(noise=300)
    bands[:5, :20, 2] = np.nan
    labels = patches(truth)
    labels[30, 30] = 3 if truth[30, 30] != 3 else 7  # This label contradicts the bands.
    metrics = train(bands, labels, epochs=4, hidden=32)
    found = read()
    has_data = ~np.isnan(bands[..., 2])
    assert not found[~has_data].any() and (found == truth)[has_data].mean() > 0.9
    assert (found == labels)[has_data & (labels > 0)].all()
    assert metrics["test_accuracy"] > metrics["single_pixel_accuracy"] + 0.05
    assert "whole shapes" in metrics["split"] and metrics["nearest_label_accuracy"] < 0.8
    rows = list(csv.DictReader(Path("run/classes.csv").read_text().splitlines()))
    matrix = np.array(metrics["confusion"])
    assert [int(row["pixels"]) for row in rows] == [(found == k).sum() for k in (3, 7, 8)]
    for name, axis in (("producers_accuracy", 1), ("users_accuracy", 0)):
        close([float(row[name]) for row in rows], matrix.diagonal() / matrix.sum(axis), 1e-5)
    pg.predict("run", bands, out="again.png")
    assert (read("again.png") == found).all()


@pytest.mark.parametrize("thinned", [patches, points])
def test_test_labels_are_used_only_for_the_score(thinned):
    bands, truth = scene(noise=300)
    labels = thinned(truth)
    scrambled = np.random.default_rng(1).choice([0, 3, 7, 8], truth.shape)
    honest = train(bands, labels, "a", truth)
    other = train(bands, labels, "b", scrambled)
    for file in ("predictions.png", "confidence.png", "model.safetensors"):
        assert Path("a", file).read_bytes() == Path("b", file).read_bytes()
    assert honest["choice"]["context"] == (thinned is points) and other["test_accuracy"] < 0.4

    true = truth[labels == 0]
    predicted = read("a/predictions.png")[labels == 0]
    chance = sum((true == k).mean() * (predicted == k).mean() for k in (3, 7, 8))
    expected = {
        "accuracy": (predicted == true).mean(),
        "mean_class_accuracy": np.mean([(predicted[true == k] == k).mean() for k in (3, 7, 8)]),
        "kappa": ((predicted == true).mean() - chance) / (1 - chance),
    }
    close([honest[f"test_{name}"] for name in expected], list(expected.values()), 2e-3)
    close(pg.evaluate("a", [bands, truth])["accuracy"], honest["test_accuracy"], 1e-9)
    apart = np.linalg.norm(np.argwhere(labels == 0)[:, None] - np.argwhere(labels), axis=2)
    copied = labels[labels > 0][apart.argmin(axis=1)]
    close(honest["nearest_label_accuracy"], (copied == true).mean(), 0.03)  # But for ties.


def test_a_random_split_takes_what_it_is_asked_for_and_another_draw_in_each_run():
    bands, truth = scene()
    truth[truth == 8] = 0
    truth[0, :2] = 8
    truth[-1, :9] = 9
    sizes = np.unique(truth[truth > 0], return_counts=True)[1]
    for out, split, trained in (
        ("a", {"train_share": 0.1}, np.ceil(0.1 * sizes)),
        ("b", {"train_per_class": 30}, [30, 30, 1, 4]),
    ):
        metrics = train(bands, truth, out, runs=2, epochs=1, model="pixel", **split)
        close(np.sum(metrics["confusion"], axis=1), 2 * (sizes - trained))
        assert len(metrics["trials"]) == 2 and metrics["test_size"] > (sizes - trained).sum()
    with pytest.raises(ValueError, match="only one of"):
        train(bands, points(truth), test=truth, train_share=0.1)


@given(st.lists(st.lists(st.integers(1, 30), min_size=1, max_size=6), min_size=1, max_size=3))
def test_whole_shapes_are_held_out_and_each_class_still_trains(classes):
    strata = np.repeat(np.arange(len(classes)), list(map(sum, classes)))
    sizes = np.concatenate(classes)
    shapes = np.repeat(np.arange(len(sizes)), sizes)
    positions = np.c_[0 * strata, range(len(strata))]
    is_held = splits.hold_out_shapes(strata, shapes, positions, 0)
    shares = np.bincount(shapes, is_held) / sizes
    assert ((shares > 0) & (shares < 1)).sum() == sum(len(c) == 1 < c[0] for c in classes)
    assert splits.with_one_shape(strata, shapes) == [k for k, c in enumerate(classes) if not c[1:]]
    for k, each in enumerate(classes):
        assert not is_held[strata == k].all() and is_held[strata == k].any() == (sum(each) > 1)


def test_validation_drops_the_context_and_the_smoothing_where_neighbours_say_nothing(rng):
    truth = rng.integers(1, 4, (40, 50))
    bands = np.eye(4)[truth] + rng.normal(0, 0.3, (40, 50, 4))
    metrics = train(bands, points(truth, 0.25), test=truth)
    assert not metrics["choice"]["context"] and metrics["choice"]["spreading"] < 100
    assert metrics["test_accuracy"] > metrics["single_pixel_accuracy"] - 0.01


def test_smoothing_takes_nothing_from_pixels_without_data():
    bands, truth = scene()
    bands = bands.astype(float)
    bands[20:24] = np.nan
    train(bands, patches(truth), model="pixel", epochs=1)
    task = open_run("run")
    data = pg.SceneData("holed", bands, patches(truth))
    task.network.spec = task.network.spec.changed(choice=Choice(False, 30.0))
    mapper = mapping.Mapper(task.network, task.objective, data.scene, None)
    probabilities = mapper.tile(*mapper.tiles())[1].sum(axis=0)
    close(probabilities[[19, 24]], np.ones((2, bands.shape[1])), 1e-3)


def test_one_lucky_polygon_does_not_change_the_network():
    shapes = np.repeat(np.arange(8), 400)
    default = Choice(context=False, spreading=25)
    other = Choice(context=True, spreading=25)
    positions = np.tile(np.indices((20, 20)).reshape(2, -1).T, (8, 1))
    for wrong, chosen in ((2, default), (7, other)):
        errors = {default: 1.0 * (shapes < wrong), other: np.zeros(len(shapes))}
        assert choosing.choose(errors, shapes, positions) == chosen


@pytest.mark.parametrize("thinned", [patches, points])
def test_tiles_leave_no_seams(thinned, monkeypatch):
    def estimates():
        task = open_run("run")
        mapper = task.mapper(task.network, task.open_scene(new), task.objective)
        whole = np.zeros((3, *new.shape[:2]))
        for tile in mapper.tiles():
            whole[:, tile.top : tile.bottom, tile.left : tile.right] = mapper.tile(tile)[1]
        return whole, len(mapper.tiles())

    bands, truth = scene(noise=300)
    train(bands, thinned(truth))
    new, truth = scene(1, (40, 640), noise=300)
    new[10:14, 200:300] = np.nan
    whole, one = estimates()
    monkeypatch.setattr(mapping, "tile_side", lambda channels: 100)
    tiled, several = estimates()
    assert (one, several) == (1, 7)
    assert (whole.argmax(axis=0) == np.searchsorted([3, 7, 8], truth)).mean() > 0.8
    np.testing.assert_allclose(tiled, whole, atol=0.01)


@given(st.integers(0, 99), st.integers(1, 300), st.sampled_from([0, 16, 130]))
def test_windows_hold_each_pixel_once_and_skip_empty_land(seed, count, margin):
    shape = 9000, 7000
    pixels = np.random.default_rng(seed).choice(shape[0] * shape[1], count, replace=False)
    found = list(windows.covering_windows(pixels, shape, 768, margin))
    assert sorted(np.concatenate([indices for _, indices in found])) == list(range(count))
    for window, indices in found:
        assert len(window.find_inside(np.sort(pixels[indices]), shape[1])) == len(indices)
    area = sum(np.prod(window.widened(margin, shape).shape) for window, _ in found)
    assert area <= count * (4 * margin + 64) ** 2


def test_training_on_precomputed_aggregates_trains_the_real_layers():
    bands, truth = scene(noise=300)
    bands[7:9, 3:30] = np.nan
    train(bands, points(truth), model="context")
    network = pg.load_model("run")
    nodes = np.arange(0, 2800, 7)
    is_valid = ~np.isnan(bands[..., 0])
    x = tensor(bands[is_valid])
    graph = pg.grid_graph(48, 60).subgraph(np.flatnonzero(is_valid))
    crop = windows.WindowPixels(
        pg.SceneData("toy", bands, truth).scene, windows.Window(0, 0, 48, 60)
    )
    rows = network.context.aggregator(network.features(x), network.guide(x), crop)(nodes)
    expected = network(x, graph=graph).numpy()
    close(network.from_aggregated(tensor(rows)), expected[nodes], 1e-4)
    kinds = {type(layer).__name__ for layer in network.sublayers() if layer.parameters(False)}
    assert kinds == {"GCNLayer", "SAGELayer", "DenseLayer"}


def test_a_photo_uses_positions_and_labels_only_on_itself(rng):
    """The object has the colour of a spot in the far corner, which is background."""
    photo = rng.integers(0, 30, (60, 90, 3), np.uint8)
    scribbles = np.zeros((60, 90), np.uint8)
    photo[3:33, 3:33, 0] = photo[45:58, 70:88, 0] = 200
    scribbles[np.arange(11, 26), np.arange(11, 26)] = scribbles[18, 11:26] = 1
    scribbles[38, 5:85] = scribbles[5:30, 50] = scribbles[52, 74:84] = 2
    scribbles[0, :40] = scribbles[:30, 0] = 2  # The background surrounds the object.
    for name, image in (("photo", photo), ("scribbles", scribbles), ("other", photo[:, ::-1])):
        Image.fromarray(image).save(f"{name}.png")
    pg.train_pixels(pg.load_scene("photo.png", "scribbles.png"), "run", progress=False)
    assert (read()[3:33, 3:33] == 1).all() and (read() == 1).sum() == 900
    pg.predict("run", "other.png", out="map.png")
    assert (read("map.png")[3:33, -33:-3] == 1).all()
    assert (read("map.png")[:, :40] == 1).mean() < 0.11


def test_a_custom_network_gets_standardized_bands_on_the_grid_and_can_be_fine_tuned():
    class Custom(paddle.nn.Layer):
        def __init__(self, classes=3):
            super().__init__()
            self.layer = pg.GCNLayer(None, 4, 8)
            self.head = pg.DenseLayer(8, classes)

        def forward(self, x, graph):
            return self.head(self.layer(x, graph=graph))

    bands, truth = scene()
    custom = Custom()
    train(bands, patches(truth), model=custom, hidden=None, learning_rate=0.05)
    assert (read() == truth).mean() > 0.95
    x = bands.reshape(-1, 4)
    graph = pg.grid_graph(48, 60)
    expected = custom(tensor((x - x.mean(axis=0)) / x.std(axis=0)), graph=graph)
    close(pg.load_model("run", network=Custom)(tensor(x), graph=graph), expected, 1e-3)
    assert pg.export("run", "model", network=Custom)
    options = {"model": lambda: Custom(2), "init": "run", "learning_rate": 1e-12, "hidden": None}
    train(2 * bands, patches(truth.clip(0, 7)), "next", epochs=1, **options)
    tuned = pg.load_model("next", network=options["model"])
    close(tuned.own.layer.weight, custom.layer.weight, 1e-6)
    close(tuned.mean, x.mean(axis=0), 1e-4)


def test_a_regression_map_is_in_the_users_units_and_leaves_out_what_is_missing():
    causes, bands = toys.fields()
    truth = toys.OFFSETS + toys.UNITS * causes
    labels = np.where(patches(np.ones(truth.shape[:2]))[..., None], truth, np.nan)
    labels[:24, :, 1] = np.nan
    data = pg.SceneData("toy", bands, labels, ["height", "slope"], objective="regression")
    pg.train_pixels(data, "run", epochs=3, progress=False)
    found = tifffile.imread("run/predictions.tif")
    assert found.dtype == np.float32 and abs((found - truth) / toys.UNITS).mean() < 0.05
    close([row["mean"] for row in pg.predict("run", bands)], found.mean((0, 1), float), 1e-6)


def test_predict_replaces_no_map_unasked_and_leaves_none_when_it_stops(cli, monkeypatch):
    def stop(self, tile):
        if tile.left:
            raise KeyboardInterrupt
        return real(self, tile)

    files = toys.write_scene("classification")
    real = mapping.Mapper.tile
    assert (
        cli("train-pixels", "--scene", files[0], "--labels", files[1], "--epochs=1", "--out=run")[0]
        == 0
    )
    status, table, _ = cli("predict", "run", files[0], "--out=maps/map.tif")
    assert status == 0 and table.split()[:4] == ["label", "value", "pixels", "share"]
    refused(cli("predict", "run", files[0], "--out=maps/map.tif"), "--overwrite")
    np.save("three.npy", np.load(files[0])[..., :3])
    refused(cli("predict", "run", "three.npy", "--out=maps/new.tif"), "same bands")
    refused(cli("evaluate", "run", "--dataset", files[1]), "validated on all")
    causes, other = toys.fields(5)
    np.save("other.npy", other)
    np.save("truth.npy", 1 + (causes[..., 0] > 0.5))
    result = cli("evaluate", "run", "--scene=other.npy", "--dataset=truth.npy", "--json")[1]
    assert json.loads(result)["accuracy"] > 0.9
    before = Path("maps/map.tif").read_bytes()
    monkeypatch.setattr(mapping, "tile_side", lambda channels: 32)
    monkeypatch.setattr(mapping.Mapper, "tile", stop)
    assert cli("predict", "run", "other.npy", "--out=maps/map.tif", "--overwrite")[0] == 130
    assert [path.read_bytes() for path in Path("maps").iterdir()] == [before]


def test_landsat_gives_one_map_from_its_raster_and_its_polygons(real_data):
    rasterio = pytest.importorskip("rasterio")
    folder = real_data / "landsat"
    first, second = sorted(folder.glob("LE7*"))
    maps = []
    for file, column in (("training_data.gtif", None), ("training_data.shp", "id")):
        data = pg.load_scene(first, folder / file, label_column=column)
        metrics = pg.train_pixels(data, file, progress=False)
        assert metrics["test_accuracy"] > metrics["nearest_label_accuracy"]
        maps.append(tifffile.imread(f"{file}/predictions.tif"))
    assert (maps[0] == maps[1]).mean() > 0.95
    pg.predict(file, second, out="second.tif")
    with rasterio.open("second.tif") as ours, rasterio.open(second) as theirs:
        assert (ours.crs, ours.transform, ours.shape) == (
            theirs.crs,
            theirs.transform,
            theirs.shape,
        )
