"""A user's own network gets all that a preset gets."""

import dataclasses
import json
import os
from pathlib import Path

import numpy as np
import paddle
import pytest
from helpers import (
    close,
    parameters,
    refused,
    stopped_at,
    tensor,
    toy_images,
    write_club,
    write_molecules,
)
from paddle.inference import Config, create_predictor
from PIL import Image

import paddle_gcn as pg


class Residual(paddle.nn.Layer):
    def __init__(self, classes=3):
        super().__init__()
        self.grid = pg.grid_graph(8, 6)
        self.first = pg.GCNLayer(None, 1, 4)
        self.second = pg.MoNetLayer(self.grid, 4, 4)
        self.norm = paddle.nn.BatchNorm1D(4, data_format="NLC")
        self.drop = paddle.nn.Dropout(0.2)
        self.head = paddle.nn.Linear(192, classes)

    def forward(self, pixels):
        h = self.first(pixels, graph=self.grid)
        h = h + paddle.nn.functional.relu(self.norm(self.second(h)))
        return self.head(self.drop(h.reshape([h.shape[0], 192])))


class OnGraph(paddle.nn.Layer):
    def __init__(self, channels, whole):
        super().__init__()
        self.layer = pg.GINLayer(None, channels, 8)
        self.norm = paddle.nn.BatchNorm1D(8)
        self.head = paddle.nn.Linear(8, 2)
        self.whole = whole

    def forward(self, x, graph):
        h = self.norm(self.layer(x, graph=graph))
        return self.head(pg.readout(h, graph, "mean") if self.whole else h)


def seeded(*arguments):
    paddle.seed(3)
    return Residual(*arguments)


def weights(run):
    return Path(run, "model.safetensors").read_bytes()


def deployed(name, *inputs):
    predictor = create_predictor(Config(f"{name}.json", f"{name}.pdiparams"))
    return predictor.run(list(map(tensor, inputs)))[0].numpy()


def test_a_residual_network_trains_resumes_predicts_and_exports(cli):
    data = toy_images()
    options = {"epochs": 12, "batch_size": 8, "progress": False}
    trained = seeded()
    assert pg.train_images(data, "whole", model=trained, **options)["test_accuracy"] == 1
    assert {"filters.png", "mistakes.png"} < set(os.listdir("whole"))
    with stopped_at(3):
        pg.train_images(data, "run", model=seeded(), **options)
    with pytest.raises(ValueError, match="your own network, Residual"):
        pg.train_images(data, "run", resume=True, progress=False)
    pg.train_images(data, "run", model=Residual(), resume=True, progress=False)
    assert weights("run") == weights("whole")

    network = pg.load_model("run", network=Residual())
    x = pg.as_signal(data.test_images)
    close(network(tensor(x)), trained(tensor(x)))
    assert np.abs(network.norm._mean.numpy()).max() > 0.01
    assert pg.evaluate("run", data, network=Residual)["accuracy"] == 1
    Image.fromarray(data.test_images[1, :, :, 0]).resize((60, 80)).save("photo.jpg")
    (prediction,) = pg.predict("run", "photo.jpg", network=network)

    pg.export("run", "model", network=network)
    about = json.loads(Path("model.json").read_bytes())["paddle_gcn"]
    signal = pg.as_signal([pg.prepare_picture("photo.jpg", **about["preparation"])])
    probabilities = paddle.nn.functional.softmax(tensor(deployed("model", signal)))[0].numpy()
    assert about["class_names"][probabilities.argmax()] == prediction["label"] == "b"
    close(probabilities.max(), prediction["confidence"], 1e-4)
    assert isinstance(network.norm, paddle.nn.BatchNorm1D)

    refused(cli("predict", "run", "photo.jpg"), "Residual", "network=")
    assert "accuracy.png" in cli("plot", "run")[1]
    with pytest.raises(ValueError, match="does not fit this network.*head"):
        pg.load_model("run", network=Residual(4))


@pytest.mark.usefixtures("no_figures")
class TestWithoutFigures:
    def test_a_graph_classifier_resumes_and_its_export_takes_new_graphs(self, rng):
        data = pg.load_graphs(write_molecules(Path("RINGS")))
        options = {"model": lambda: OnGraph(3, True), "folds": 3, "epochs": 4, "progress": False}
        whole = pg.train_graphs(data, "whole", **options)
        with stopped_at(6):
            pg.train_graphs(data, "run", **options)
        with pytest.raises(ValueError, match="finish training"):
            pg.load_model("run", network=options["model"])
        assert pg.train_graphs(data, "run", resume=True, **options)["trials"] == whole["trials"]
        assert weights("run") == weights("whole")

        network = pg.load_model("run", network=options["model"])
        graphs = [pg.grid_graph(3, 4), pg.grid_graph(1, 1), pg.grid_graph(2, 9)]
        samples = [(rng.random((graph.num_nodes, 3), "f"), graph) for graph in graphs]
        x, edges, ids = pg.collate(samples, fields=[])
        live = network(tensor(x), graph=pg.Graph.batch(graphs))
        pg.export("run", "model", network=network)
        close(deployed("model", x, edges, ids), live, 1e-4)
        onnxruntime = pytest.importorskip("onnxruntime")
        pg.export("run", "model", format="onnx", network=network)
        session = onnxruntime.InferenceSession("model.onnx")
        close(session.run(None, {"x": x, "edges": edges, "graph_ids": ids})[0], live, 1e-4)
        about = json.loads(session.get_modelmeta().custom_metadata_map["paddle_gcn"])
        assert about["feature_names"] == ["degree=1", "degree=2", "log degree"]

    def test_a_node_classifier_is_trained_in_place(self):
        data = pg.load_nodes(write_club(Path("club")))
        network = OnGraph(34, False)
        pg.train_nodes(data, "run", model=network, epochs=20, progress=False)
        logits = network(tensor(data.features), graph=data.graph).numpy()
        predicted = [
            prediction["label"]
            for prediction in pg.predict("run", "club", network=OnGraph(34, False))
        ]
        assert predicted == [data.class_names[k] for k in logits.argmax(axis=1)]
        with pytest.raises(ValueError, match="pass a function"):
            pg.train_nodes(data, "two", model=network, runs=2)

    @pytest.mark.parametrize(
        ("options", "cause"),
        [
            ({"model": lambda: Residual(5)}, "a row of 3 logits"),
            ({"model": Residual, "hidden": 9}, "shapes a preset"),
            ({"model": 3}, "expected a paddle.nn.Layer"),
        ],
    )
    def test_a_mistake_is_named_and_leaves_no_run(self, options, cause):
        with pytest.raises((ValueError, TypeError), match=cause):
            pg.train_images(toy_images(), "run", **options)
        assert not list(Path().glob("run/*"))

    @pytest.mark.parametrize("model", ["monet", Residual])
    @pytest.mark.parametrize("names", ["abc", "xyz"])
    def test_fine_tuning_keeps_the_weights_and_for_other_classes_not_the_head(self, model, names):
        own = {} if model == "monet" else {"model": model}
        pg.train_images(toy_images(), "first", model=model, epochs=2, progress=False)
        data = dataclasses.replace(toy_images(60, (16, 12, 3)), class_names=list(names))
        still = {"epochs": 1, "learning_rate": 1e-12, "seed": 1, "progress": False}
        pg.train_images(data, "second", init="first", **still, **own)
        runs = (pg.load_model(run, network=own.get("model")) for run in ("first", "second"))
        first, second = map(parameters, runs)
        moved = {name for name in first if np.abs(first[name] - second[name]).max() > 1e-6}
        layers = {name.split(".")[0] for name in moved} - {"norm"}
        assert layers == (set() if names == "abc" else {"head" if own else "output"})

    def test_fine_tuning_refuses_another_shape(self, cli):
        data = toy_images()
        np.savez("set.npz", x=data.train_images, y=data.train_labels)
        words = ["train", "--dataset=set.npz", "--epochs=1"]
        assert cli(*words, "--stages=4,pool,6", "--hidden=7", "--model=sage", "--out=run")[0] == 0
        shapes = [list(w.shape) for w in pg.load_model("run").parameters() if w.ndim > 1]
        assert shapes == [[2, 1, 4], [2, 4, 6], [72, 7], [7, 3]]
        refused(cli(*words, "--init=run", "--hidden=8"), "--init has hidden 7")
        refused(cli(*words, "--init=run", "--model=gcn"), "has model sage")
        assert cli(*words, "--init=run")[0] == 0 and os.listdir("runs") == ["set-sage"]

    def test_fine_tuning_a_custom_network_starts_from_the_default_recipe(self):
        options = {"model": Residual, "epochs": 1, "progress": False}
        pg.train_images(toy_images(), "first", learning_rate=0.1, **options)
        pg.train_images(toy_images(), "second", init="first", **options)
        close(json.loads(Path("second/config.json").read_text())["recipe"]["learning_rate"], 0.001)
