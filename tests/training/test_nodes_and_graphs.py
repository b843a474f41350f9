import csv
import dataclasses
from pathlib import Path

import numpy as np
import paddle
import pytest
from helpers import close, tensor, write_club, write_molecules
from scipy.special import softmax

import paddle_gcn as pg
from paddle_gcn.data.splits import fold_numbers
from paddle_gcn.specs import Preset
from paddle_gcn.tasks.graphs import network as whole_graph
from paddle_gcn.tasks.graphs import task as graphs
from paddle_gcn.tasks.nodes.presets import NODE_PRESETS
from paddle_gcn.tasks.scaling import scaled
from paddle_gcn.training import trainer

pytestmark = pytest.mark.usefixtures("no_figures")


def communities(seed=0):
    """Three communities, whose features alone say little."""
    rng = np.random.default_rng(seed)
    labels = np.arange(300) % 3
    a = np.triu(rng.random((300, 300)) < np.where(labels == labels[:, None], 0.12, 0.002), 1)
    x = np.float32(50 + np.eye(3)[labels] + rng.normal(size=(300, 3)))
    splits = np.split(np.arange(300), [150, 210])
    return pg.NodeData("toy", pg.Graph(a + a.T), x, labels, list("abc"), *splits)


def train(data, out="run", **options):
    return pg.train_nodes(data, out, **{"epochs": 60, "progress": False} | options)


@pytest.mark.parametrize("model", NODE_PRESETS)
def test_a_node_model_learns_and_keeps_its_best_epoch(model):
    data = communities()
    metrics = train(data, model=model)
    low, high = (0.45, 0.8) if model.startswith("mlp") else (0.85, 1)
    assert low < metrics["test_accuracy"] <= high
    logits = pg.load_model("run")(tensor(data.features), graph=data.graph).numpy()
    is_correct = logits.argmax(1) == data.labels
    assert is_correct[data.test].mean() == metrics["test_accuracy"]
    assert is_correct[data.validation].mean() == max(
        e["validation_accuracy"] for e in metrics["history"]
    )


def test_training_stops_early_and_runs_have_seeds_of_their_own():
    metrics = train(communities(), model="mlp", runs=3, seed=5, epochs=2000)
    scores = [trial["test_accuracy"] for trial in metrics["trials"]]
    assert [trial["seed"] for trial in metrics["trials"]] == [5, 6, 7]
    close(
        [metrics["test_accuracy"], metrics["test_std"]], [np.mean(scores), np.std(scores, ddof=1)]
    )
    assert len(metrics["history"]) < 1000


def test_test_labels_do_not_affect_the_weights():
    data = communities()
    train(data, "a", runs=2, epochs=15)
    data.labels[data.test] = 0
    train(data, "b", runs=2, epochs=15)
    assert Path("a/model.safetensors").read_bytes() == Path("b/model.safetensors").read_bytes()


def test_sampled_sage_never_sees_held_out_nodes_and_labels_a_new_graph():
    data = communities()
    new = communities(seed=1)
    features = data.features.copy()
    features[data.test] = features[data.test[::-1]]
    options = {"model": "sage-sampled", "batch_size": 32, "epochs": 8, "neighbours": [5, 5]}
    first = train(data, "a", **options)["history"]
    second = train(dataclasses.replace(data, features=features), "b", **options)["history"]
    close([e["train_loss"] for e in first], [e["train_loss"] for e in second], 1e-6)

    network = pg.load_model("a")
    x = tensor(new.features)
    logits = network(x, graph=new.graph)
    assert (logits.numpy().argmax(axis=1) == new.labels).mean() > 0.9
    some = np.array([7, 2])
    nodes, sample = pg.sample_neighbours(new.graph, some, [300, 300])
    x = scaled(x[nodes], network.spec.scaling)
    close(network.sampled_logits(x, sample, 2), logits[some], 1e-4)


def test_every_node_of_ones_own_graph_gets_a_prediction():
    train(pg.load_nodes(write_club(Path("club"))))
    with open("run/predictions.csv") as file:
        rows = {row["id"]: row for row in csv.DictReader(file)}
    assert list(rows) == [f"m{n}" for n in range(34)]
    assert [rows["m0"][key] for key in ("prediction", "label", "split")] == ["Mr. Hi", "", ""]
    assert rows["m32"]["prediction"] == "Officer"


@pytest.mark.parametrize(
    "options", [{"model": "gin"}, {"model": "gcn", "readout": "mean"}, {"top_k": 0.8}], ids=str
)
def test_a_graph_model_tells_rings_from_chains(options):
    data = pg.load_graphs(write_molecules(Path("RINGS")))
    metrics = pg.train_graphs(data, "run", folds=2, epochs=40, progress=False, **options)
    assert metrics["test_accuracy"] > 0.9 and np.sum(metrics["confusion"]) == 40
    assert [trial["epoch"] for trial in metrics["trials"]] == [40, 40]
    network = pg.load_model("run")
    x = [tensor(each) for each in data.features[:3]]
    alone = [network(x[n], graph=data.graphs[n]) for n in range(3)]
    close(
        network(paddle.concat(x), graph=pg.Graph.batch(data.graphs[:3])), paddle.concat(alone), 1e-4
    )


def test_a_fold_is_seen_only_after_training(monkeypatch):
    data = pg.load_graphs(write_molecules(Path("RINGS")))
    seen = []
    forward = graphs.GraphBatchLoader.forward
    fit = trainer.fit

    def watched_fit(*arguments, **options):
        seen.append(set())
        history = fit(*arguments, **options)
        seen.append(set())
        return history

    def watched_forward(self, numbers):
        if len(numbers) > 2 or len(seen) % 2:  # Before training, two are a check of the shape.
            seen[-1].update(numbers.tolist())
        return forward(self, numbers)

    monkeypatch.setattr(trainer, "fit", watched_fit)
    monkeypatch.setattr(graphs.GraphBatchLoader, "forward", watched_forward)
    pg.train_graphs(data, "run", folds=3, epochs=2, progress=False)
    for k in range(3):
        fold = set(np.flatnonzero(fold_numbers(data.labels, 3, 0) == k).tolist())
        assert (seen[2 * k], seen[2 * k + 1]) == (set(range(40)) - fold, fold)


def test_the_energy_by_depth_is_that_of_the_dense_formula_and_falls():
    data = communities()
    data = dataclasses.replace(data, features=np.float32(data.features > 50))  # Never rescaled.
    rows = train(data, epochs=2, depths=[8, 1, 2])["depths"]
    a_hat = data.graph.renormalized().toarray()
    for row in rows:
        h = np.linalg.matrix_power(a_hat, row["depth"]) @ data.features
        close(row["smoothing_energy"], 1 - np.trace(h.T @ a_hat @ h) / np.trace(h.T @ h), 1e-6)
    assert rows[0]["smoothing_energy"] > rows[1]["smoothing_energy"] > rows[2]["smoothing_energy"]
    assert rows[0]["smoothing_accuracy"] > 0.85  # The features alone give about 60%.


def test_the_laplacian_penalty_makes_neighbours_agree(monkeypatch):
    data = communities()
    architecture, recipe = NODE_PRESETS["mlp-laplacian"]

    def roughness(out):
        train(data, out, model="mlp-laplacian")
        probabilities = softmax(
            pg.load_model(out)(tensor(data.features), graph=data.graph).numpy(), 1
        )
        return np.square(np.subtract(*probabilities[data.graph.edges])).mean()

    with_penalty = roughness("a")
    monkeypatch.setitem(
        NODE_PRESETS, "mlp-laplacian", Preset(architecture, recipe.changed(smoothness=0.0))
    )
    assert with_penalty < 0.8 * roughness("b")


def test_top_k_decides_how_many_nodes_reach_the_readout(monkeypatch):
    data = pg.load_graphs(write_molecules(Path("RINGS")))
    sizes = []
    pg.train_graphs(data, "run", folds=2, epochs=1, top_k=0.5, progress=False)
    monkeypatch.setattr(
        whole_graph, "readout", lambda x, *rest: sizes.append(x.shape[-2]) or pg.readout(x, *rest)
    )
    pg.load_model("run")(paddle.rand([16, data.features[0].shape[1]]), graph=pg.grid_graph(4, 4))
    assert sizes[0] == 16 and 8 in sizes


def test_a_bag_of_words_is_row_normalised(rng):
    data = communities()
    words = np.float32(rng.random((300, 200)) < 0.05)
    train(dataclasses.replace(data, features=words), epochs=2)
    network = pg.load_model("run")
    lengths = np.float32(rng.integers(1, 9, (300, 1)))
    close(*(network(tensor(x), graph=data.graph) for x in (words, words * lengths)), 1e-5)
