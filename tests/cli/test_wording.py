"""What a run says is true, and names each option as its reader would write it."""

import re
from pathlib import Path

import numpy as np
import paddle
import pytest
import toys

import paddle_gcn as pg


def test_the_notice_of_the_sample_names_a_flag(cli):
    said = cli("train", "--offline", "--data-dir=.", "--model=gated")[2]  # Refused, once loaded.
    assert "NOT full MNIST" in said and "pass --data-dir\n" in said


def test_a_guessed_encoding_names_a_flag(cli, no_figures):
    nodes = Path(path := toys.write_nodes("classification")) / "nodes.csv"
    nodes.write_bytes("Les données de l'été\n".encode("cp1252") + nodes.read_bytes())
    columns = [f"--label-column={each}" for each in toys.node_columns("classification")]
    assert "pass --encoding" in cli("train-nodes", "--dataset", path, "--epochs=1", *columns)[2]


@pytest.mark.parametrize("split", [[], ["--train-share=0.5"]])
def test_the_held_out_score_is_not_given_as_the_score_of_the_map(split, cli, monkeypatch):
    titles = []
    monkeypatch.setattr("paddle_gcn.plotting.maps.scene_and_map", lambda *a: titles.append(a[-1]))
    scene, labels = toys.write_scene("classification")
    words = "--scene", scene, "--labels", labels, "--epochs=1", "--hidden=16", "--model=pixel"
    _, summary, said = cli("train-pixels", *words, *split)
    assert ("held-out shapes" in titles[0]) == ("same pixels as the test" in summary) == (not split)
    assert "pass --unlabelled" in said


def test_the_summary_of_a_regression_names_each_score_and_its_figure(cli, no_figures):
    words = "--objective=regression", "--folds=2", "--epochs=1", "--model=gcn"
    summary = cli("train-graphs", "--dataset", toys.write_graphs("regression"), *words)[1]
    for line in (r"Validation +RMSE \d", r"Test RMSE +\d", r"Mean baseline +RMSE \d", "errors.png"):
        assert re.search(line, summary)
    assert re.search(r"Task +regression on graphs\n", summary)


def test_a_network_that_takes_no_graph_is_told_how_it_is_called():
    network = paddle.nn.Sequential(pg.DenseLayer(1, 2))
    graphs, features = [pg.grid_graph(1, 2)] * 20, [np.ones((2, 1), np.float32)] * 20
    data = pg.GraphData("pairs", graphs, features, np.arange(20) % 2, ["a", "b"])
    with pytest.raises(TypeError, match=r"forward\(self, x, graph\)"):
        pg.train_graphs(data, "run", model=lambda: network, folds=2)
    with pytest.raises(TypeError, match=r"forward\(self, x, graph\)"):
        pg.train_images(
            pg.load_images(toys.write_images("classification")),
            "regions",
            model=network,
            graph="superpixels",
        )
