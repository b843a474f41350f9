from pathlib import Path
from types import SimpleNamespace

import numpy as np
import paddle
import pytest
from helpers import close, stopped_at, tensor, toy_images
from paddle.inference import Config, create_predictor
from skimage.measure import regionprops
from skimage.segmentation import slic

import paddle_gcn as pg
from paddle_gcn.plotting.regions import region_attributions
from paddle_gcn.tasks.superpixels import regions as superpixels
from paddle_gcn.tasks.superpixels.presets import REGION_PRESETS
from paddle_gcn.tasks.superpixels.task import SuperpixelBatchLoader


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
    first = superpixels.superpixel_graphs(digits.test_images[:7], 1, False)
    close(first.batch([6])[0], pg.superpixel_graph(digits.test_images[6])[0])
    monkeypatch.setattr(superpixels, "segment", None)
    close(superpixels.superpixel_graphs(digits.test_images[:7], 1, False).features, first.features)
    with pytest.raises(TypeError):
        superpixels.superpixel_graphs(digits.test_images[1:8], 1, False)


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
    expected = [prediction["confidence"] for prediction in pg.predict("run", data.test_images)]
    close(paddle.nn.functional.softmax(logits).max(axis=1), expected, 1e-4)


def test_a_run_resumes_and_shows_what_drove_a_prediction(no_figures):
    train("whole", model="deep", stages=[8, 8])
    with stopped_at(3):
        train(model="deep", stages=[8, 8])
    train(resume=True)
    assert (
        Path("run/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()
    )
    network = pg.load_model("run")
    (x, graph) = pg.superpixel_graph(toy_images(shape=(9, 6, 3)).test_images[0])
    rise = network(tensor(x), graph=graph) - network(
        tensor(x * np.float32([0, 0, 0, 1, 1])), graph=graph
    )
    close(region_attributions(network, x, graph, 0).sum(), rise[0, 0], 0.1)


def test_a_custom_network_gets_the_graph_or_none_of_its_edges():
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


def test_views_are_the_regions_of_shifted_images_and_only_train(digits, rng):
    images = digits.train_images[:3]
    labels = digits.train_labels[:3]
    data = pg.ImageData("few", images, labels, images[:1], labels[:1], digits.class_names)
    spec, recipe = REGION_PRESETS["deep"]
    config = SimpleNamespace(architecture=spec, recipe=recipe.changed(warp=1e-9))
    batch_loader = SuperpixelBatchLoader(lambda x, graph: x, data, config, False)
    batch_loader.begin_training(None)

    def seen(random):
        return (
            batch_loader.forward(tensor(batch_loader.load(np.array([2]), random)))
            .numpy()[:, 0]
            .tobytes()
        )

    shifts = (0, 0), (1, 1), (-1, -1), (1, -1), (-1, 1)
    views = [
        pg.superpixel_graph(np.roll(images[2], by, (0, 1)))[0][:, 0].tobytes() for by in shifts
    ]
    assert {seen(rng) for _ in range(40)} == set(views) and seen(None) == views[0]


def test_the_summary_of_an_overfitted_run_says_what_to_try(cli, rng, no_figures):
    np.savez("noise.npz", x=rng.integers(256, size=(90, 6, 6)), y=np.arange(90) % 9)
    words = ["train", "--dataset=noise.npz", "--model=gcn"]
    assert "Try --model deep" in cli(*words, "--epochs=40")[1]
    _, summary, progress = cli(*words, "--epochs=1", "--lr=1e-9")
    assert "Try more --epochs" in summary and "Stages: 8,8,pool" in progress


def test_a_run_names_only_the_augmentations_that_it_applies(capsys, no_figures):
    train(model="deep", stages=[4], epochs=1, progress=True)
    assert "Augmentation: random affine, translation\n" in capsys.readouterr().err
