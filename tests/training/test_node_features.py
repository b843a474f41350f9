"""Graphs whose features are sparse, unlike in size, or absent."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
from helpers import close, parameters, tensor, write_club
from scipy import sparse

import paddle_gcn as pg
from paddle_gcn.runs.folder import Run
from paddle_gcn.tasks.nodes.presets import NODE_PRESETS

pytestmark = pytest.mark.usefixtures("no_figures")

LABELS = np.arange(300) % 3


def nodes(features, same=0.05, other=0.002):
    chance = np.where(LABELS[:, None] == LABELS, same, other)
    a = np.triu(np.random.default_rng(0).random((300, 300)) < chance, 1)
    splits = np.split(np.arange(300), [150, 210])
    return pg.NodeData("toy", pg.Graph(a + a.T), features, LABELS.copy(), list("abc"), *splits)


def train(data, out="run", **options):
    return pg.train_nodes(data, out, **{"epochs": 30, "progress": False} | options)


@pytest.mark.parametrize("model", [name for name in NODE_PRESETS if name != "gat"])
def test_sparse_features_train_as_dense_ones_do(model, rng):
    x = np.float32(rng.random((300, 60)) < 0.1)
    for out, features in (("dense", x), ("sparse", sparse.coo_matrix(x))):
        train(nodes(features), out, model=model, dropout=0, epochs=3)
    for name, expected in parameters(pg.load_model("dense")).items():
        close(parameters(pg.load_model("sparse"))[name], expected, 1e-3)


def test_sparse_features_stay_sparse(monkeypatch):
    x = sparse.csr_array((np.ones(300), (np.arange(300), LABELS * 9_000)), (300, 20_000))
    monkeypatch.setattr(sparse.csr_array, "toarray", None)
    data = nodes(x)
    metrics = train(data, model="gat")
    assert metrics["test_accuracy"] == pg.evaluate("run", data)["accuracy"] > 0.9


def test_a_large_column_does_not_erase_the_flags(rng):
    x = np.c_[np.eye(40)[LABELS + 3 * rng.integers(13, size=300)], rng.uniform(2e4, 9e4, 300)]
    assert train(nodes(np.float32(x)), model="mlp", epochs=100)["test_accuracy"] > 0.95


@pytest.mark.parametrize(("same", "other"), [(0.1, 0.002), (0, 0.08)], ids=["alike", "unlike"])
def test_a_graph_without_features_learns_from_its_edges(same, other):
    data = nodes(None, same, other)
    metrics = train(data, epochs=60)
    predicted = pg.load_model("run")(tensor(data.features), graph=data.graph).numpy().argmax(axis=1)
    assert metrics["test_accuracy"] == (predicted == LABELS)[data.test].mean() > 0.85
    assert pg.evaluate("run", data)["accuracy"] == metrics["test_accuracy"]


def test_no_held_out_label_reaches_the_network():
    data = nodes(np.ones((300, 1), "f"))
    labels = LABELS.copy()
    labels[150:] = 0
    changed = dataclasses.replace(data, labels=labels)
    losses = [epoch["train_loss"] for epoch in train(data, "a", epochs=5)["history"]]
    changed_losses = [epoch["train_loss"] for epoch in train(changed, "b", epochs=5)["history"]]
    assert losses == changed_losses
    assert pg.predict("a", data) == pg.predict("a", changed)
    # Where the edges are random, only a node's own label could give a high training accuracy.
    last_epoch = train(nodes(None, 0.03, 0.03), "c")["history"][-1]
    assert last_epoch["train_accuracy"] < 0.6


def test_a_run_without_features_labels_new_nodes_and_exports():
    train(pg.load_nodes(write_club(Path("club"))))
    Path("club/nodes.csv").write_text("\n".join(["id", "new", *(f"m{n}" for n in range(34))]))
    with open("club/edges.csv", "a") as file:
        file.write("\nnew,m33\nnew,m32\n")
    assert pg.predict("run", "club")[0]["label"] == "Officer"
    assert len(pg.export("run", "model")) == 2


def test_a_run_without_features_propagates_the_labels_of_the_new_data():
    data = nodes(None, 0.1)
    train(data, epochs=60)
    renamed = dataclasses.replace(data, labels=(LABELS + 1) % 3)
    assert pg.evaluate("run", renamed)["accuracy"] > 0.85


def test_one_hot_features_that_are_not_the_identity_are_features():
    data = nodes(np.eye(300, dtype="f")[LABELS], 0.01, 0.01)
    assert train(data, model="sage", epochs=60)["test_accuracy"] == 1


def test_fine_tuning_keeps_the_sampled_neighbours():
    data = nodes(np.eye(3, dtype="f")[LABELS])
    train(data, "first", model="sage-sampled", neighbours=[3, 2], epochs=1)
    train(data, "second", init="first", epochs=1)
    assert Run("second").read_config().recipe.neighbours == (3, 2)
