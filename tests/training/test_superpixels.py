import dataclasses
from pathlib import Path

import numpy as np
import paddle
import pytest
from helpers import close, stopped_at, tensor, toy_images
from paddle.inference import Config, create_predictor
from skimage.measure import regionprops
from skimage.segmentation import slic

import paddle_gcn as pg
from paddle_gcn.data.images import superpixels
from paddle_gcn.plotting.regions import evidence
from paddle_gcn.presets import REGION_PRESETS
from paddle_gcn.runs.folder import Run
from paddle_gcn.specs import Recipe
from paddle_gcn.training.augmenting import random_maps


def train(out="run", data=None, **options):
    usual = {"graph": "superpixels", "epochs": 6, "batch_size": 8, "progress": False}
    return pg.train_images(data or toy_images(shape=(9, 6, 3)), out, **usual | options)


def test_the_graph_is_that_of_the_plain_recipe(digits):
    for image in digits.test_images[:4]:
        tries = (slic(image / 255, n, 0.25) for n in range(95, 0, -1))
        found = regionprops(next(each for each in tries if each.max() <= 75), image[..., 0] / 255)
        centres = np.array([region.centroid for region in found])
        x, graph = pg.superpixel_graph(image)
        close(x, np.c_[[region.intensity_mean for region in found], (centres + 0.5) / 28], 1e-6)
        apart = np.linalg.norm(centres - centres[:, None], axis=2)
        close(apart[tuple(graph.edges)].reshape(-1, 8), np.sort(apart)[:, 1:9], 1e-6)


def test_many_images_are_segmented_once(monkeypatch, digits):
    monkeypatch.setattr(superpixels, "_CHUNK", 3)
    first = superpixels.regions_of(digits.test_images[:7], 1, False)
    close(first.batch([6])[0], pg.superpixel_graph(digits.test_images[6])[0])
    monkeypatch.setattr(superpixels, "segment", None)
    close(superpixels.regions_of(digits.test_images[:7], 1, False).features, first.features)
    with pytest.raises(TypeError):
        superpixels.regions_of(digits.test_images[1:8], 1, False)


@pytest.mark.parametrize("model", REGION_PRESETS)
def test_each_preset_learns_predicts_and_exports(model, no_figures):
    data = toy_images(shape=(9, 6, 3))
    assert (
        train(model=model, stages=[8, 8])["test_accuracy"]
        == pg.evaluate("run", data)["accuracy"]
        > 0.9
    )
    pg.export("run", "model")
    inputs = pg.collate([pg.superpixel_graph(image) for image in data.test_images])
    logits = create_predictor(Config("model.json", "model.pdiparams")).run(
        list(map(tensor, inputs))
    )[0]
    expected = [answer["confidence"] for answer in pg.predict("run", data.test_images)]
    close(paddle.nn.functional.softmax(logits).max(axis=1), expected, 1e-4)


def test_a_run_resumes_and_shows_what_drove_an_answer(no_figures):
    train("whole", model="deep", stages=[8, 8])
    with stopped_at(3):
        train(model="deep", stages=[8, 8])
    train(resume=True)
    assert (
        Path("run/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()
    )
    network, (x, graph) = (
        pg.load_model("run"),
        pg.superpixel_graph(toy_images(shape=(9, 6, 3)).test_images[0]),
    )
    rise = network(tensor(x), graph=graph) - network(
        tensor(x * np.float32([0, 0, 0, 1, 1])), graph=graph
    )
    close(evidence(network, x, graph, 0).sum(), rise[0, 0], 0.1)


def test_an_own_network_gets_the_graph_or_none_of_its_edges():
    class Own(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.layer = pg.MoNetLayer(None, 5, 3, coordinates="positions", activation=None)

        def forward(self, x, graph):
            degrees.add(graph.num_edges / graph.num_nodes)
            return pg.readout(self.layer(x, graph=graph), graph, "mean")

    for graph, degree in (("superpixels", 8), ("superpixels-none", 0)):
        degrees = set()
        train(graph, model=Own, graph=graph, epochs=1)
        assert degrees == {degree} and Path(graph, "filters.png").exists()


def test_deep_mirrors_only_when_asked_and_never_a_digit(no_figures):
    def recipe(data, **options):
        train(
            "run",
            data,
            model="deep",
            graph="grid4",
            stages=[2],
            epochs=1,
            overwrite=True,
            **options,
        )
        stored = Run("run").read_config().recipe
        return stored.warp, stored.shift, stored.mirror

    data = toy_images()
    assert recipe(data) == (0, 0.1, False) and recipe(data, mirror=True) == (0, 0.1, True)
    assert recipe(data, augment=False) == (0, 0, False)
    assert recipe(digits := dataclasses.replace(data, are_digits=True)) == (1, 0, False)
    with pytest.raises(ValueError, match="mirrored digit"):
        recipe(digits, mirror=True)


def test_shifts_are_whole_pixels_and_mirrors_swap_the_columns(rng):
    maps = random_maps(300, (10, 30), Recipe(1, 0.1, shift=0.1, mirror=True), rng)
    assert set(maps[:, 0, 2]) == {-1, 0, 1} and set(maps[:, 1, 2]) == set(range(-3, 4))
    assert set(maps[:, 0, 0]) == {1} and set(maps[:, 1, 1]) == {-1, 1}


def test_the_summary_of_an_overfitted_run_says_what_to_try(cli, rng, no_figures):
    np.savez("noise.npz", x=rng.integers(256, size=(90, 6, 6)), y=np.arange(90) % 9)
    assert "Try --model deep" in cli("train", "--dataset=noise.npz", "--epochs=40")[1]
