"""The convolutions that stand for an operator on a grid, and the tables for any other graph."""

import json
from pathlib import Path

import numpy as np
import paddle
import pytest
from helpers import close, tensor
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kinds import KINDS
from scipy import sparse

import paddle_gcn as pg
from paddle_gcn.graph.graph import operator_of
from paddle_gcn.graph.neighbour_tables import neighbour_tables
from paddle_gcn.graph.stencil import stencil_of
from paddle_gcn.runs import engines
from paddle_gcn.runs.tensor_form import Input, TensorForm

ON_GRID = "gcn", "polynomial", "cheb", "sage-mean", "monet", "gin", "gin-learned"
SCATTERS = {"1.put_along_axis", "1.scatter_nd_add", "1.index_add"}
with_fixtures = settings(
    max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("name", ON_GRID)
@with_fixtures
@given(
    height=st.integers(1, 5),
    width=st.integers(2, 5),
    neighbours=st.sampled_from([4, 8]),
    channels=st.sampled_from([1, 3, 10]),
)
def test_a_grid_gives_the_dense_formula_and_the_tuned_gradients(
    name, rng, height, width, neighbours, channels
):
    graph = pg.grid_graph(height, width, neighbours)
    layer = KINDS[name].build(graph, channels)
    x = tensor(rng.normal(size=(2, height * width, channels)), grad=True)
    upstream = tensor(rng.normal(size=(2, height * width, 4)))
    inputs = [x, *layer.parameters()]
    with pg.portable():
        y = layer(x)
    close(y, KINDS[name].expected(layer, graph, x.numpy()), 1e-9)
    expected = paddle.grad(layer(x), inputs, upstream)
    for ours, tuned in zip(paddle.grad(y, inputs, upstream), expected, strict=True):
        close(ours, tuned, 1e-9)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("name", ON_GRID)
@pytest.mark.parametrize("reduce", ["max", "mean"])
def test_second_derivatives_on_a_grid_equal_finite_differences(name, reduce, rng):
    layer = KINDS[name].build(pg.grid_graph(3, 5), 10, activation="tanh")
    network = paddle.nn.Sequential(layer, pg.GridPool(3, 5, reduce=reduce))
    x = rng.normal(size=(1, 15, 10))
    direction = rng.normal(size=x.shape)

    def slope(point, **options):
        (gradient,) = paddle.grad(network(point).square().sum(), point, **options)
        return (gradient * tensor(direction)).sum()

    point = tensor(x, grad=True)
    with pg.portable():
        (curvature,) = paddle.grad(slope(point, create_graph=True), point)
    high, low = (slope(tensor(x + step * direction, grad=True)).item() for step in (1e-6, -1e-6))
    close((curvature.numpy() * direction).sum(), (high - low) / 2e-6, 1e-5)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("change", ["drop", "weigh", "wrap", "batch"])
def test_what_is_nearly_a_grid_is_not_taken_for_one(change, rng):
    a = pg.grid_adjacency(4, 5).toarray()
    assert stencil_of(operator_of(pg.Graph(a)), 1e-12)[:2] == (4, 5)
    if change == "batch":
        a = sparse.block_diag([a, a]).toarray()
    else:
        row, column, value = {"drop": (6, 7, 0), "weigh": (6, 7, 1 + 1e-7), "wrap": (4, 5, 1)}[
            change
        ]
        a[row, column] = value
    assert stencil_of(operator_of(pg.Graph(a)), 1e-12) is None
    x = rng.normal(size=(len(a), 2))
    with pg.portable():
        close(pg.propagate(tensor(x), pg.Graph(a)), a @ x, 1e-12)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize(
    ("reduce", "function"), [("max", np.max), ("mean", np.mean), ("sum", np.sum)]
)
@with_fixtures
@given(height=st.integers(1, 7), width=st.integers(1, 7), size=st.integers(1, 8))
def test_pooling_equals_numpy_and_breaks_ties_as_the_kernel(
    reduce, function, rng, height, width, size
):
    pool = pg.GridPool(height, width, size=size, reduce=reduce)
    image = rng.integers(-3, 0, (2, height, width, 3)).astype(float)
    corners = [(r, c) for r in range(0, height, size) for c in range(0, width, size)]
    blocks = [function(image[:, r : r + size, c : c + size], axis=(1, 2)) for r, c in corners]
    x = tensor(image.reshape(2, -1, 3), grad=True)
    with pg.portable():
        y = pool(x)
    close(y, np.stack(blocks, axis=1), 1e-12)
    close(paddle.grad(y.square().sum(), x)[0], paddle.grad(pool(x).square().sum(), x)[0], 1e-12)


def exported(network, shape, engine):
    engines.save(TensorForm(network, ["x"]), {"x": Input([None, *shape], "float32", "")}, "model")
    run = engines.inference("model", {}) if engine == "paddle" else engines.onnx("model", {}, True)
    return lambda x: run({"x": x})


def operators():
    program = json.loads(Path("model.json").read_bytes())["program"]
    return [op["#"] for op in program["regions"][0]["blocks"][0]["ops"]]


def block(layer):
    result = pg.Block(layer)
    for value in (result.scale, result.shift, result.running_mean, result.running_variance):
        value.set_value(paddle.rand(value.shape) + 0.5)
    return result


@pytest.mark.parametrize("engine", ["paddle", "onnx"])
@pytest.mark.parametrize("neighbours", [4, 8])
def test_an_export_on_a_grid_is_finished_convolutions(engine, neighbours, rng):
    fine = pg.grid_graph(5, 9, neighbours)
    coarse = pg.grid_graph(3, 5, neighbours)
    network = paddle.nn.Sequential(
        pg.GCNLayer(fine.renormalized().astype("float32"), 2, 12),
        block(pg.MoNetLayer(fine, 12, 12, aggregate="mean", activation=None)),
        pg.GridPool(5, 9),
        block(pg.ChebLayer(coarse, 12, 10, order=3, lambda_max=1.7, activation=None)),
        pg.SAGELayer(coarse, 10, 10),
        block(pg.GCNLayer(coarse, 10, 6, activation=None)),
        pg.GridPool(3, 5, size=4, reduce="sum"),
    )
    network.eval()
    x = rng.normal(size=(3, 45, 2)).astype("float32")
    expected = network(tensor(x)).numpy()
    run = exported(network, (45, 2), engine)
    close(run(x), expected, 1e-4)
    assert not {"1.exp", "1.sqrt", "1.divide", "1.index_select", *SCATTERS} & set(operators())
    assert operators().count("1.transpose") == 2  # Into feature maps, and out of them.
    x[1, 7, 0] = np.nan
    y = run(x)
    assert np.isnan(y[1]).all()
    close(y[[0, 2]], expected[[0, 2]], 1e-4)


@pytest.mark.parametrize("engine", ["paddle", "onnx"])
def test_an_export_on_another_constant_graph_has_no_scatter(engine, rng):
    a = rng.random((600, 600)) * (rng.random((600, 600)) < 0.003)
    a[[5, 70]] = rng.random((2, 600))  # Two hubs.
    graph = pg.Graph(a)
    tables = neighbour_tables(operator_of(graph))
    assert len(tables) > 1
    assert sum(each.sources.size for each in tables) < 3 * graph.num_edges
    layer = pg.GCNLayer(graph, 5, 3)
    x = rng.normal(size=(2, 600, 5)).astype("float32")
    x[1, 0] = np.nan  # The padding must not spread it.
    expected = KINDS["gcn"].expected(layer, graph, np.nan_to_num(x))
    expected[1, (a + np.eye(600))[:, 0] != 0] = np.nan
    np.testing.assert_allclose(exported(layer, (600, 5), engine)(x), expected, atol=1e-5)
    assert not SCATTERS & set(operators())


def test_an_export_does_not_hide_a_weight_that_is_nan():
    layer = pg.GCNLayer(pg.grid_graph(3, 3), 1, 2)
    layer.bias.set_value(np.array([0, np.nan], "float32"))
    assert np.isnan(exported(layer, (9, 1), "paddle")(np.ones((1, 9, 1), "float32"))).all()


class WithSkip(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.first = pg.GCNLayer(pg.grid_graph(2, 6), 2, 2)
        self.second = pg.GCNLayer(pg.grid_graph(4, 3), 2, 2)

    def forward(self, x):
        h = self.first(x)
        h[:, 0] = 5.0
        return self.second(self.first(h)) + h


def test_an_export_follows_a_signal_that_is_changed_or_read_as_another_grid(rng):
    network = WithSkip()
    x = rng.normal(size=(2, 12, 2)).astype("float32")
    with paddle.no_grad():
        expected = network(tensor(x))
    close(exported(network, (12, 2), "paddle")(x), expected, 1e-5)


def test_a_traced_network_on_a_grid_trains_as_the_eager_one(rng):
    network = pg.ImageClassifier("monet", (6, 7, 1)).features
    x = tensor(rng.random((2, 42, 1), "float32"))
    expected = paddle.grad(network(x).square().sum(), network.parameters())
    paddle.jit.to_static(network, full_graph=True)(x).square().sum().backward()
    for parameter, gradient in zip(network.parameters(), expected, strict=True):
        close(parameter.grad, gradient, 1e-4)
