"""A user's loss sees the user's units, and never a missing target."""

import numpy as np
import paddle
import pytest
from helpers import close, tensor

import paddle_gcn as pg
from paddle_gcn.objectives import objective_named

pytestmark = pytest.mark.usefixtures("no_figures")

LOSSES = {
    "squared": lambda outputs, targets: (outputs - targets).square(),
    "relative": lambda outputs, targets: ((outputs - targets) / targets).abs(),
    "log": lambda outputs, targets: (outputs.abs().log() - targets.abs().log()).square(),
    # Its slope is not finite where the two are equal.
    "root": lambda outputs, targets: (outputs - targets).square().sqrt(),
}


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_a_missing_target_adds_no_loss_and_no_gradient(loss):
    targets = np.array([[100, -2], [np.nan, 2], [160, np.nan], [np.nan, np.nan]])  # One mean is 0.
    kind = objective_named("regression")
    objective = kind("ab", kind("ab").scaling_for("prices", targets))
    outputs = tensor(np.random.default_rng(0).normal(size=(4, 2)), grad=True)
    total = loss(*objective.paired(outputs, targets)).sum()
    total.backward()

    def expected(standardised):
        values = standardised * [30, 2] + [130, 0]
        return np.nan_to_num(loss(paddle.to_tensor(values), paddle.to_tensor(targets)).numpy())

    at = outputs.numpy().astype(float)
    close(total, expected(at).sum(), 1e-5)
    close(outputs.grad, (expected(at + 1e-6) - expected(at - 1e-6)) / 2e-6, 1e-4)
    assert not outputs.grad.numpy()[np.isnan(targets)].any()


@pytest.mark.parametrize(
    ("name", "unit"), [("squared", 1e-6), ("squared", 1e6), ("relative", 1), ("log", 1e-3)]
)
def test_a_loss_learns_in_any_units_and_is_reported_in_them(name, unit):
    rng = np.random.default_rng(0)
    x = rng.random((200, 2), np.float32)
    targets = unit * (1000 + 50 * x.astype(float))
    targets[0:120:5, 0] = np.nan
    targets[1:120:5, 1] = np.nan
    splits = np.split(np.arange(200), [120, 160])
    graph = pg.grid_graph(1, 200)
    data = pg.NodeData("prices", graph, x, targets, ["a", "b"], *splits, objective="regression")
    options = {"model": "mlp", "dropout": 0.0, "epochs": 60, "progress": False}
    metrics = pg.train_nodes(data, "run", loss=LOSSES[name], **options)
    assert metrics["test_rmse"] < 0.2 * metrics["constant_rmse"]
    values = np.array([answer["value"] for answer in pg.predict("run", data)])
    validated = LOSSES[name](tensor(values[120:160]), tensor(targets[120:160])).mean().item()
    assert metrics["validation_loss"] == pytest.approx(validated, rel=0.02, abs=0)
