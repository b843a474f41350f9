"""Which examples validate, and when their scores stop a training."""

import numpy as np
import paddle
import pytest

import paddle_gcn as pg
from paddle_gcn.tasks.pixels import splits

pytestmark = pytest.mark.usefixtures("no_figures")


def test_fine_tuning_does_not_validate_on_what_the_earlier_run_trained_on(rng):
    features = list(rng.random((40, 2, 3), np.float32))
    data = pg.GraphData(
        "pairs", [pg.grid_graph(1, 2)] * 40, features, np.arange(40) % 2, ["a", "b"]
    )
    options = {"epochs": 1, "progress": False}
    pg.train_graphs(data, "first", split=[range(16), range(16, 20), range(36, 40)], **options)
    split = [range(24, 36), range(10, 24), range(36, 40)]
    metrics = pg.train_graphs(data, "second", init="first", split=split, **options)
    validating = sum(counts["validation"] for counts in metrics["class_counts"].values())
    assert validating == len(range(16, 24))


def test_the_only_two_scenes_of_a_class_are_never_both_held_out():
    scene_of = np.array([*range(8), 0, 1])
    classes = np.array([0] * 8 + [1, 1])
    held = [splits.hold_out_scenes(classes, scene_of, seed)[classes == 1] for seed in range(30)]
    assert np.sum(held, axis=1).tolist() == [1] * 30


class Scripted(paddle.nn.Layer):
    """Its accuracy is best in epoch 1, and its loss falls until epoch 5. Each node has class 0."""

    def __init__(self):
        super().__init__()
        self.unused = self.create_parameter([1])
        self.epoch = 0

    def forward(self, x, graph):
        if self.training:
            self.epoch += 1
        logits = np.zeros((graph.num_nodes, 2), np.float32)
        logits[:, 0] = min(self.epoch, 5)
        if self.epoch > 1:
            logits[-1, 0] = -0.1
        return paddle.to_tensor(logits) + 0 * self.unused


def test_a_falling_validation_loss_resets_the_patience():
    features = np.eye(12, 2, dtype=np.float32)
    test, train, validation = np.split(np.arange(12), [2, 4])
    graph = pg.grid_graph(3, 4)
    data = pg.NodeData(
        "grid", graph, features, np.zeros(12, int), ["a", "b"], train, validation, test
    )
    metrics = pg.train_nodes(data, "run", model=Scripted, patience=2, epochs=20, progress=False)
    assert len(metrics["history"]) == 5 + 2
    assert metrics["trials"][0]["epoch"] == 1
