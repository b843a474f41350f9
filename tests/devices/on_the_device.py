"""Run by `test_fake_device.py`."""

import contextlib
from pathlib import Path

import numpy as np
import paddle
import pytest
from helpers import close, stopped_at, toy_images, write_club, write_molecules
from kinds import KINDS

import paddle_gcn as pg

DEVICE = "FakeCPU"


@contextlib.contextmanager
def current(device):
    paddle.set_device(device)
    try:
        yield
    finally:
        paddle.set_device("cpu")


@pytest.fixture(autouse=True)
def on_the_cpu():
    paddle.set_device("cpu")


def moved(array, device):
    place = paddle.CPUPlace() if device == "cpu" else paddle.CustomPlace(device, 0)
    return paddle.to_tensor(array, "float32", place, stop_gradient=False)


def results(layer, x, device, **edge_inputs):
    given = {name: moved(array, device) for name, array in edge_inputs.items()}
    y = layer(x := moved(x, device), **given)
    y = y[0] if isinstance(y, tuple) else y
    assert y.place.is_cpu_place() == (device == "cpu")
    parameters = layer.parameters() if isinstance(layer, paddle.nn.Layer) else []
    gradients = paddle.grad(y.square().sum(), [x, *parameters, *given.values()], allow_unused=True)
    return [each.numpy() for each in (y, *gradients) if each is not None]


def same_everywhere(layer, x, **edge_inputs):
    """Whether or not the tensors are on Paddle's current device."""
    expected = results(layer, x, "cpu", **edge_inputs)
    for default, device in ((DEVICE, "cpu"), (DEVICE, DEVICE), ("cpu", DEVICE)):
        if isinstance(layer, paddle.nn.Layer):
            layer.to(device)
        with current(default):
            for found, wanted in zip(
                results(layer, x, device, **edge_inputs), expected, strict=True
            ):
                close(found, wanted, 1e-4 * max(1, np.abs(wanted).max()))


@pytest.mark.parametrize("name", KINDS)
def test_every_layer_matches_the_cpu(name, rng):
    kind = KINDS[name]
    x = rng.normal(size=(2, 7, 3))
    graph = kind.graph(rng)
    same_everywhere(kind.build(graph), x)
    if kind.is_weighted:
        same_everywhere(kind.build(graph), x, edge_weights=rng.random(graph.num_edges))


GRID = pg.grid_graph(2, 3)
OTHERS = {
    "pool": lambda: pg.GridPool(2, 3),
    "clusters": lambda: pg.ClusterPool([0, 0, 1, 1, 2, 0], reduce="mean"),
    "top-k": lambda: pg.TopKPool(GRID, 3),
    "means": lambda: pg.GridPool(2, 3, reduce="mean"),
    "gcn on a grid": lambda: pg.GCNLayer(GRID, 3, 4),
    "monet on a grid": lambda: pg.MoNetLayer(GRID, 3, 4),
    "cheb on a grid": lambda: pg.ChebLayer(GRID, 3, 4),
    "dense": lambda: pg.DenseLayer(3, 2),
    "matrix": lambda: pg.GCNLayer(GRID.renormalized(), 3, 2),
    "readout": lambda: lambda x: pg.readout(x, GRID, "max"),
    "energy": lambda: lambda x: pg.laplacian_regularizer(x, GRID),
    "messages": lambda: (
        lambda x: pg.aggregate(pg.edge_softmax(pg.gather(x, GRID), GRID).square(), GRID)
    ),
}


@pytest.mark.parametrize("name", OTHERS)
def test_pooling_and_message_passing_match_the_cpu(name, rng):
    same_everywhere(OTHERS[name](), rng.normal(size=(2, 6, 3)))


def cost(step, monkeypatch):
    """The operators and the uploads of a repeated call."""
    uploads = []
    real = paddle.to_tensor
    step()
    with monkeypatch.context() as patch:
        patch.setattr(paddle, "to_tensor", lambda *a, **k: uploads.append(1) or real(*a, **k))
        paddle.set_flags({"FLAGS_low_precision_op_list": 1})
        step()
        counts = paddle.base.core.get_low_precision_op_list()
        paddle.base.core.clear_low_precision_op_list()
        paddle.set_flags({"FLAGS_low_precision_op_list": 0})
    return sum(sum(map(int, each.split(","))) for each in counts.values()), len(uploads)


def graph_like_cora(rng, hubs):
    ends = (2708 * rng.random((2, 5278)) ** [[1], [3 if hubs else 1]]).astype(int)
    return pg.Graph.from_edges(ends, 2708).symmetrized()


def test_a_repeated_gcn_call_takes_few_operators_whatever_the_degrees(rng, monkeypatch):
    with current(DEVICE):
        x = moved(rng.random((2708, 1433)), DEVICE)
        costs = set()
        for hubs in (False, True):
            layer = pg.GCNLayer(graph_like_cora(rng, hubs), 1433, 16)
            costs.add(cost(lambda layer=layer: layer(x).sum().backward(), monkeypatch))
    ((operators, uploads),) = costs
    assert 10 <= operators <= 30 and uploads == 0


@pytest.mark.parametrize("name", KINDS)
def test_no_repeated_call_uploads(name, rng, monkeypatch):
    with current(DEVICE):
        layer = KINDS[name].build(KINDS[name].graph(rng))
        x = moved(rng.random((7, 3)), DEVICE)
        assert cost(lambda: layer(x).sum().backward(), monkeypatch)[1] == 0


@pytest.mark.parametrize("half", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", KINDS)
def test_half_precision_inputs_under_auto_cast(name, half, rng):
    kind = KINDS[name]
    with current(DEVICE):
        layer = kind.build(kind.graph(rng), activation="tanh")
        x = moved(rng.random((7, 3)), DEVICE)
        expected = layer(x.astype(half).astype("float32"))
        with pytest.raises(TypeError, match="float32"):
            layer(x.astype(half))
        with paddle.amp.auto_cast(
            custom_black_list=["matmul", "matmul_v2"]
        ):  # No half kernel here.
            y = layer(x.astype(half))
        y.sum().backward()
    close(y, expected, 1e-5)
    assert np.isfinite(x.grad.numpy()).all() and layer.weight.grad.dtype == paddle.float32


def trainings():
    images = toy_images(shape=(9, 6, 3))
    club = write_club(Path("club"))
    molecules = write_molecules(Path("RINGS"))
    small = {"stages": [4, 4], "dropout": 0.0, "model": "deep"}
    return {
        "pixels": (pg.train_images, images, small, images.test_images),
        "regions": (pg.train_images, images, small | {"graph": "superpixels"}, images.test_images),
        "nodes": (pg.train_nodes, pg.load_nodes(club), {"model": "mlp-laplacian"}, club),
        "graphs": (pg.train_graphs, pg.load_graphs(molecules), {"folds": 2}, molecules),
    }


@pytest.mark.parametrize("task", ["pixels", "regions", "nodes", "graphs"])
def test_training_resuming_predicting_and_exporting_match_the_cpu(task, monkeypatch):
    monkeypatch.setattr("paddle_gcn.ops.dropout", lambda x, rate, training: x)  # Masks differ.
    train, data, options, new = trainings()[task]
    options = options | {"epochs": 3, "progress": False}
    expected = train(data, "cpu", **options)
    with current(DEVICE):
        with stopped_at(2):
            train(data, "device", **options)
        found = train(data, "device", resume=True, progress=False)
        assert not pg.load_model("device").parameters()[0].place.is_cpu_place()
        predictions = pg.predict("cpu", new)
        assert all(path.exists() for path in pg.export("device", "model"))
    close(*([epoch["train_loss"] for epoch in run["history"]] for run in (found, expected)), 1e-3)
    close(
        *([one["confidence"] for one in run] for run in (predictions, pg.predict("cpu", new))), 1e-4
    )
