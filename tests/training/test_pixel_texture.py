"""The texture network, its filters, and what the labels decide."""

import numpy as np
import paddle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import paddle_gcn as pg
from paddle_gcn.ops import planes
from paddle_gcn.runs.folder import Run
from paddle_gcn.tasks.pixels import choosing, mapping, pyramid, scoring, splits
from paddle_gcn.tasks.pixels.one_object import marks_one_object
from paddle_gcn.tasks.pixels.presets import Choice
from paddle_gcn.tasks.pixels.task import Pixels


def weaves(seed, height=64):
    """Fine noise on the left and coarse on the right, with the same mean and standard deviation."""
    fine, coarse = np.random.default_rng(seed).normal(size=(2, height, 96))
    coarse = ndimage.gaussian_filter(coarse, 1.5)
    return np.where(np.arange(96) < 48, fine, coarse / coarse.std())


def scribbles():
    labels = np.zeros((64, 96), int)
    labels[8::16, 5:35] = 1
    labels[8::16, 60:90] = 2
    return labels


def train(folder, bands, labels, **options):
    data = pg.SceneData("scene", bands, labels, unlabelled=0)
    return pg.train_pixels(data, folder, progress=False, **{"epochs": 2} | options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weaves") / "run"
    return folder, train(folder, weaves(0), scribbles())


def map_of(folder, bands, tmp_path):
    pg.predict(folder, bands, out=tmp_path / "map.png", overwrite=True)
    return np.array(Image.open(tmp_path / "map.png"))


def test_diffusion_is_a_polynomial_of_the_grids_laplacian():
    x = np.random.default_rng(0).normal(size=(5, 7, 2))

    def path(size):
        return np.eye(size, k=1) + np.eye(size, k=-1)

    adjacency = np.kron(path(5), np.eye(7)) + np.kron(np.eye(5), path(7))
    step = np.eye(35) - (4 * np.eye(35) - adjacency) / 5
    expected = np.linalg.matrix_power(step, 3) @ x.reshape(35, 2)
    np.testing.assert_allclose(planes.diffused(x, 3).reshape(35, 2), expected, atol=1e-12)


def test_derivatives_of_a_quadratic_are_exact():
    y, x = np.indices((7, 7), float)
    found = planes.derivatives((y * y + 3 * x * y - 2 * x * x)[..., None], np.ones((7, 7, 1)))
    smaller, larger = np.linalg.eigvalsh([[2, 3], [3, -4]])
    expected = [np.hypot(2 * 3 + 3 * 2, 3 * 3 - 4 * 2), larger, smaller]
    np.testing.assert_allclose([each[3, 2, 0] for each in found], expected)


@pytest.mark.parametrize("scale", [1, 2, 8])
def test_sampling_is_bilinear(scale):
    random = np.random.default_rng(0)
    x = random.normal(size=(6, 9, 1))
    positions = random.integers(scale, 5 * scale, (2, 30))
    expected = ndimage.map_coordinates(x[..., 0], (positions + 0.5) / scale - 0.5, order=1)
    np.testing.assert_allclose(planes.sampled(x, *positions, scale)[:, 0], expected, atol=1e-12)


def test_gaps_and_borders_make_no_edge():
    weights = np.ones((20, 30, 1))
    weights[5:9, 10:20] = 0
    rows, columns = np.nonzero(weights[..., 0])
    features = np.hstack(pyramid.Pyramid(7 * weights, weights).at(rows, columns))
    groups = pyramid.groups(1)
    kinds = np.repeat([group.kind for group in groups], [group.width for group in groups])
    np.testing.assert_allclose(features[:, kinds == "mean"], 7, atol=1e-4)
    np.testing.assert_allclose(features[:, kinds == "response"], 0, atol=1e-4)


def test_texture_is_mapped_in_a_new_scene_where_single_pixels_cannot(run, tmp_path):
    folder, metrics = run
    assert metrics["choice"]["texture"] and metrics["single_pixel_accuracy"] < 0.75
    truth = 1 + (np.arange(96) >= 48)
    assert np.mean(map_of(folder, weaves(1), tmp_path) == truth) > 0.9


def test_every_shape_is_held_out_once(run):
    _, metrics = run
    assert metrics["test_size"] == np.sum(metrics["confusion"]) == np.count_nonzero(scribbles())
    assert metrics["worst_shape"] <= metrics["test_accuracy"] <= metrics["best_shape"]


def test_the_loaded_network_gives_what_the_mapper_does(run):
    task = Pixels.open(Run(run[0]))
    bands = weaves(2, height=21).astype(np.float32)
    bands[3:6, 40:50] = np.nan
    pixels = np.flatnonzero(~np.isnan(bands))
    choice = Choice(False, 0.0, texture=True)
    mapper = task.mapper(task.network, task.open_scene(bands), task.objective)
    x = paddle.to_tensor(bands.reshape(-1, 1)[pixels])
    logits = pg.load_model(run[0])(x, graph=pg.grid_graph(21, 96).subgraph(pixels))
    expected = np.exp(mapper.at(pixels, [choice])[choice])
    np.testing.assert_allclose(paddle.nn.functional.softmax(logits).numpy(), expected, atol=1e-3)


def test_tiles_have_no_seams(run, monkeypatch):
    task = Pixels.open(Run(run[0]))
    scene = task.open_scene(weaves(3, height=601))
    pixels = np.arange(601 * 96)
    choice = Choice(False, 0.0, texture=True)
    found = []
    for side in (1000, 100):
        monkeypatch.setattr(mapping, "tile_side", lambda channels, side=side: side)
        found.append(task.mapper(task.network, scene, task.objective).at(pixels, [choice])[choice])
    np.testing.assert_allclose(*np.exp(found), atol=1e-3)


def test_smoothing_is_fixed_by_the_option(tmp_path):
    boundaries = {}
    for smoothing in (0, 200):
        folder = tmp_path / str(smoothing)
        metrics = train(folder, weaves(0), scribbles(), model="pixel", smoothing=smoothing)
        assert metrics["choice"]["spreading"] == smoothing
        classes = np.array(Image.open(folder / "predictions.png"))
        boundaries[smoothing] = np.count_nonzero(np.diff(classes))
    assert boundaries[200] < boundaries[0] / 5
    fixed = train(tmp_path / "texture", weaves(0), scribbles(), smoothing=7, epochs=1)
    assert fixed["choice"]["spreading"] == 7
    for bad in (-1, np.nan, 1e5):
        with pytest.raises(ValueError, match="smoothing= must be from 0 to 10,000"):
            train(tmp_path / "bad", weaves(0), scribbles(), smoothing=bad)


def test_a_run_stopped_in_its_folds_resumes_to_the_same_weights(run, tmp_path):
    class Stop(paddle.callbacks.Callback):
        epochs = 0

        def on_epoch_begin(self, epoch, logs=None):
            Stop.epochs += 1
            if Stop.epochs == 6:  # The last fold's second.
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, weaves(0), scribbles(), callbacks=[Stop()])
    metrics = train(tmp_path, weaves(0), scribbles(), callbacks=[Stop()], resume=True)
    assert metrics["test_accuracy"] == run[1]["test_accuracy"]
    whole = pg.load_model(run[0]).state_dict()
    for name, weight in pg.load_model(tmp_path).state_dict().items():
        np.testing.assert_array_equal(weight.numpy(), whole[name].numpy())


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1, max_size=12))
def test_folds_cut_no_shape_and_train_every_class(classes_and_scenes):
    strata, scene_of = np.repeat(classes_and_scenes, 3, axis=0).T
    shapes = np.arange(len(strata)) // 3
    fold_of = splits.folds(strata, scene_of, shapes, seed=0)
    assert not np.ptp(fold_of.reshape(-1, 3), axis=1).any()
    for fold in range(3):
        assert set(strata[fold_of != fold]) == set(strata)
    assert np.array_equal(fold_of < 0, np.bincount(strata)[strata] == 3)


def test_of_three_scenes_each_is_a_fold():
    scene_of = np.repeat([0, 1, 2], 4)
    fold_of = splits.folds(np.arange(12) % 2, scene_of, np.arange(12), seed=0)
    assert sorted(fold_of.reshape(3, 4).tolist()) == [[0] * 4, [1] * 4, [2] * 4]


def test_a_rare_class_counts_as_much_as_a_common_one_in_the_choice():
    classes = np.repeat([0, 1], [990, 10])
    default = Choice(False, 30.0, True)
    weaker = Choice(False, 3.0, True)
    errors = {default: 1.0 * (classes == 1), weaker: 1.0 * (np.arange(1000) < 50)}
    assert choosing.choose_by_folds(errors, classes) == weaker
    errors[default] = 1.0 * (np.arange(1000) < 60)  # Too little worse.
    assert choosing.choose_by_folds(errors, classes) == default


def test_the_range_over_shapes():
    shapes = np.repeat([4, 9], [10, 5])
    errors = 1.0 * np.isin(np.arange(15), [0, 10, 11, 12])
    found = scoring.range_over_shapes(errors, shapes)
    assert found == pytest.approx({"worst_shape": 0.4, "best_shape": 0.9})


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("case", ["object", "thin", "background on one side", "small"])
def test_the_labels_say_what_is_one_large_object(case, dtype):
    bands = np.random.default_rng(0).normal(60, 5, (100, 100, 3))
    object_rows = slice(49, 52) if case == "thin" else slice(30, 70)
    bands[object_rows, 25:75] += 100
    labels = np.zeros((100, 100), int)
    scribble_columns = slice(45, 55) if case == "small" else slice(30, 70)
    labels[50, scribble_columns] = 2
    labels[8, 10:90] = 1
    if case != "background on one side":
        labels[92, 10:90] = 1
    data = pg.SceneData("scene", bands.astype(dtype), labels, unlabelled=0)
    found = marks_one_object(data.scene, data.pixels, data.targets, data.shapes)
    assert found == (case == "object")
