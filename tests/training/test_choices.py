"""Small decisions that no end-to-end score would show."""

import json
from pathlib import Path

import numpy as np
import paddle
import pytest
from helpers import close, tensor, write_club
from scipy import special

import paddle_gcn as pg
from paddle_gcn.data.cells import number
from paddle_gcn.objectives import objective_named
from paddle_gcn.ops.kernels.runtime.simd import CACHED_FLOATS
from paddle_gcn.specs import Recipe
from paddle_gcn.training.optimizer import Adam
from paddle_gcn.training.scoring import Scorer


@pytest.mark.parametrize("needs_gradient", [False, True])
@pytest.mark.parametrize(("channels", "filters"), [(64, 8), (80, 8)])
def test_a_large_graph_adds_its_bias_and_learns_it(channels, filters, needs_gradient, rng):
    graph = pg.grid_graph(130, 130)
    layer, x = (
        pg.GCNLayer(graph, channels, filters),
        rng.normal(size=(130**2, channels)).astype("f"),
    )
    assert x.size > CACHED_FLOATS
    layer.bias.set_value(bias := rng.normal(size=filters).astype("f"))
    y = layer(tensor(x, needs_gradient))
    close(y, (graph.renormalized() @ x @ layer.weight.numpy() + bias).clip(0), 1e-4)
    y.sum().backward()
    close(layer.bias.grad, (y.numpy() > 0).sum(axis=0))


@pytest.mark.parametrize("seed", [0, 10, 20])
def test_a_run_stores_the_trial_that_validated_best(seed, no_figures):
    data, options = pg.load_nodes(write_club(Path("club"))), {"epochs": 3, "progress": False}
    trials = pg.train_nodes(data, "all", model="mlp", runs=4, seed=seed, **options)["trials"]
    best = max(trials, key=lambda each: (each["validation_accuracy"], -each["validation_loss"]))
    alone = pg.train_nodes(data, "one", model="mlp", seed=best["seed"], **options)
    assert Path("all/model.safetensors").read_bytes() == Path("one/model.safetensors").read_bytes()
    stored = json.loads(Path("all/metrics.json").read_bytes())["history"]
    assert [row["train_loss"] for row in stored] == [row["train_loss"] for row in alone["history"]]


@pytest.mark.parametrize(("decay", "l2"), [(0.3, 0.0), (0.0, 0.3)])
def test_a_recipe_decays_and_schedules_as_its_formula(decay, l2, path, float64, rng):
    layer, slopes = pg.DenseLayer(3, 2, bias_attr=False), rng.normal(size=(10, 3, 2))
    optimizer = Adam(layer, Recipe(2, 0.1, one_cycle=True, weight_decay=decay, l2=l2), 5)
    weight, mean, square = layer.weight.numpy(), 0, 0
    heights = np.r_[0.25, 0.75, (1 + np.cos(np.pi * (np.arange(8) + 0.5) / 8)) / 2]
    for step, (slope, rate) in enumerate(zip(slopes, 0.1 * heights, strict=True), start=1):
        (loss := (layer.weight * paddle.to_tensor(slope)).sum()).backward()
        optimizer.minimize(loss)
        slope = slope + l2 * weight
        mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
        move = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        weight = (1 - rate * decay) * weight - rate * move
        close(layer.weight, weight, 1e-6)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("50%", 0.5),
        ("-2,5 %", -0.025),
        ("$1,234.5", 1234.5),
        ("1 234 567", 1234567),
        ("−3", -3),
        ("TRUE", 1),
        ("1_0", None),
        ("inf", None),
    ],
)
def test_a_number_as_a_spreadsheet_shows_it(cell, value):
    assert number(cell) == value


def scorer_for(recipe):
    return Scorer(objective_named("classification")(["a", "b", "c"]), np.arange(3), recipe, None)


def test_training_stops_after_as_many_epochs_without_progress_as_its_patience():
    scorer, losses = scorer_for(Recipe(99, 0.1, patience=2)), [3, 1, 2, 2]
    history = [
        {"epoch": epoch, "validation_loss": loss, "validation_accuracy": 1 / loss}
        for epoch, loss in enumerate(losses, start=1)
    ]
    assert [scorer.is_finished(history[:count]) for count in (2, 3, 4)] == [False, False, True]


def test_the_recipes_label_smoothing_reaches_the_loss(rng):
    logits, scorer = rng.normal(size=(3, 3)), scorer_for(Recipe(1, 0.1, label_smoothing=0.3))
    wanted = -((0.7 * np.eye(3) + 0.1) * special.log_softmax(logits, axis=1)).sum() / 3
    close(scorer.loss(tensor(logits), paddle.arange(3), paddle.to_tensor([3])), wanted, 1e-6)
