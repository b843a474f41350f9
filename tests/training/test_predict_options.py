"""`top_classes` and `threshold`, against the softmax and sigmoid of the stored network."""

import json

import numpy as np
import paddle
import pytest
import tifffile
import toys
from helpers import close, refused
from PIL import Image
from scipy import special

import paddle_gcn as pg

pytestmark = pytest.mark.usefixtures("no_figures")
QUICK = {"epochs": 2, "progress": False}


def trained(task, objective):
    """Trains "run", and returns what to predict with the logits that its network gives."""
    if task == "nodes":
        columns = toys.node_columns(objective)
        data = pg.load_nodes(toys.write_nodes(objective), label_column=columns, objective=objective)
        pg.train_nodes(data, "run", **QUICK)
        return data, logits_of(data.features, graph=data.graph)
    if task == "graphs":
        data = pg.load_graphs(toys.write_graphs(objective), objective=objective)
        pg.train_graphs(data, "run", folds=2, hidden=4, **QUICK)
        return data, logits_of_graphs(zip(data.features, data.graphs, strict=True))
    data = pg.load_images(toys.write_images(objective), objective=objective)
    if task == "images":
        pg.train_images(data, "run", model="gcn", **QUICK)
        return data.test_images, logits_of(pg.as_signal(data.test_images))
    pg.train_images(data, "run", model="gcn", graph="superpixels", **QUICK)
    return data.test_images, logits_of_graphs(map(pg.superpixel_graph, data.test_images))


def logits_of(x, run="run", **graph):
    x = x.toarray() if hasattr(x, "toarray") else x
    return pg.load_model(run)(paddle.to_tensor(x, "float32"), **graph).numpy().astype(float)


def logits_of_graphs(pairs):
    network = pg.load_model("run")
    rows = [network(paddle.to_tensor(x, "float32"), graph=graph).numpy() for x, graph in pairs]
    return np.vstack(rows).astype(float)


def check_likeliest(predictions, expected, count, run="run"):
    names = pg.load_model(run).class_names
    for prediction, row in zip(predictions, expected, strict=True):
        found = prediction["probabilities"]
        highest = np.sort(row)[::-1][:count]
        np.testing.assert_allclose(list(found.values()), highest, atol=1e-5)
        np.testing.assert_allclose([row[names.index(name)] for name in found], highest, atol=1e-5)


@pytest.mark.parametrize("task", ["images", "superpixels", "nodes", "graphs"])
def test_top_classes_are_the_softmax(task):
    inputs, logits = trained(task, "classification")
    for count in (1, 99):
        predictions = pg.predict("run", inputs, top_classes=count)
        check_likeliest(predictions, special.softmax(logits, axis=1), count)
    assert "probabilities" not in pg.predict("run", inputs)[0]


@pytest.mark.parametrize("task", ["images", "superpixels", "nodes", "graphs"])
def test_labels_are_the_sigmoids_above_the_threshold(task):
    inputs, logits = trained(task, "multilabel")
    expected = 1 / (1 + np.exp(-logits))
    assert abs(expected - special.expit(2 * logits)).max() > 1e-3
    names = np.array(pg.load_model("run").class_names)
    for threshold in (expected.min() / 2, expected.mean(), (1 + expected.max()) / 2):
        predictions = pg.predict("run", inputs, threshold=threshold, top_classes=2)
        check_likeliest(predictions, expected, 2)
        for prediction, row in zip(predictions, expected, strict=True):
            assert prediction["labels"] == names[row > threshold].tolist()


def test_the_flags_print_both_and_refuse_what_does_not_suit(cli):
    data, logits = trained("graphs", "multilabel")
    words = "predict", "run", data.source, "--top-classes=1", "--threshold=0.999999"
    check_likeliest(json.loads(cli(*words, "--json")[1]), special.expit(logits), 1)
    best = f"{data.class_names[logits[0].argmax()]} ({special.expit(logits[0].max()):.1%})"
    assert cli(*words)[1].splitlines()[0].split("\t")[1:] == ["", "", best]
    lowest = json.loads(cli(*words, "--json", "--threshold=1e-30")[1])
    assert all(each["labels"] == list(data.class_names) for each in lowest)
    refused(cli("predict", "run", "absent", "--threshold=30"), "--threshold must be")
    refused(cli("predict", "run", "absent", "--digits"), "holds a run of graphs")


def test_each_digit_has_probabilities_and_a_failed_picture_none(cli):
    pg.train_images(pg.load_images("mnist-5k"), "run", epochs=1, progress=False)
    digits = pg.load_images("mnist-5k").test_images[:2].reshape(2, 28, 28)
    page = Image.fromarray(np.pad(np.hstack(digits), 10)).resize((304, 192), Image.BICUBIC)
    page.save("page.png")
    options = {"digits": True, "top_classes": 3, "save_inputs": "seen"}
    read, failed = pg.predict("run", ["page.png", "absent.png"], **options)
    seen = np.array([Image.open(f"seen/page-{number}.png") for number in (1, 2)])
    logits = logits_of(pg.as_signal(seen[..., None]))
    check_likeliest(read["digits"], special.softmax(logits, axis=1), 3)
    assert failed["probabilities"] is None
    line = cli("predict", "run", "page.png", "--digits", "--top-classes=3")[1]
    assert [each.count("%") for each in line.split("\t")[-1].split(";")] == [3, 3]
    with pytest.raises(ValueError, match="threshold= needs a multi-label run"):
        pg.predict("run", "absent.png", threshold=0.3)


def test_the_threshold_decides_the_flags_of_a_map():
    bands = np.random.default_rng(0).normal(size=(12, 12, 3)).astype(np.float32)
    data = pg.SceneData("toy", bands, 1.0 * (bands[..., :2] > 0), objective="multilabel")
    pg.train_pixels(data, "run", model="pixel", hidden=4, **QUICK)
    with open("run/config.json") as file:
        config = json.load(file)
    config["architecture"]["choice"]["spreading"] = 0  # The network alone does not spread.
    with open("run/config.json", "w") as file:
        json.dump(config, file)
    new = bands[::-1] + 0.1
    expected = special.expit(logits_of(new.reshape(-1, 3), graph=pg.grid_graph(12, 12)))
    for threshold in np.quantile(expected, [0.2, 0.8]):
        rows = pg.predict("run", new, threshold=threshold, out="map.tif", overwrite=True)
        close(tifffile.imread("map.tif").reshape(-1, 2), 1.0 * (expected > threshold))
        assert [row["pixels"] for row in rows] == (expected > threshold).sum(axis=0).tolist()
    with pytest.raises(ValueError, match=r"top_classes= is not for .* a run of pixels"):
        pg.predict("run", "absent.tif", top_classes=2)


def test_a_regression_takes_neither():
    trained("graphs", "regression")
    for option in ({"top_classes": 2}, {"threshold": 0.3}):
        with pytest.raises(ValueError, match="trained for regression"):
            pg.predict("run", "absent", **option)


@pytest.mark.parametrize("name", ["top_classes", "threshold"])
@pytest.mark.parametrize("value", [0, -1, 1.0, 2.5, True, False, "1", float("nan")])
def test_a_value_out_of_range_is_refused_first(name, value):
    with pytest.raises(ValueError, match=f"{name}= must be"):
        pg.predict("absent", "absent", **{name: value})
