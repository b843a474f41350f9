"""What every graph layer promises."""

import copy
from typing import NamedTuple

import formulas
import numpy as np
import paddle
import pytest
from helpers import close, parameters, random_adjacency, tensor
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import paddle_gcn as pg

pytestmark = pytest.mark.usefixtures("float64")


class Kind(NamedTuple):
    layer: type
    formula: object
    options: dict
    directed: bool = True
    few_offsets: bool = False

    def graph(self, rng, nodes=7):
        positions = rng.integers(2, size=(nodes, 2)) if self.few_offsets else rng.random((nodes, 2))
        return pg.Graph(random_adjacency(rng, nodes, self.directed), positions=positions)

    def build(self, graph, channels=3, filters=4, **more):
        layer = self.layer(graph, channels, filters, **self.options, **more)
        for parameter in layer.parameters():
            parameter.set_value(parameter + 0.2 * paddle.randn(parameter.shape))
        return layer

    def expected(self, layer, graph, x, p=None):
        more = {"positions": graph.positions} if self.layer is pg.MoNetLayer else {}
        a, p = graph.adjacency.toarray(), p or parameters(layer)
        return np.maximum([self.formula(a, one, p, **self.options, **more) for one in x], 0)


_BY_POSITION = {"kernels": 3, "coordinates": "positions"}
KINDS = {
    "gcn": Kind(pg.GCNLayer, formulas.gcn, {}),
    "polynomial": Kind(pg.PolynomialLayer, formulas.polynomial, {"order": 3}, False),
    "cheb": Kind(pg.ChebLayer, formulas.cheb, {"order": 4, "lambda_max": 1.9}, False),
    "cheb-0": Kind(pg.ChebLayer, formulas.cheb, {"order": 0}, False),
    "spectral": Kind(pg.SpectralLayer, formulas.spectral, {"num_eigenvectors": 5}, False),
    "sage-mean": Kind(pg.SAGELayer, formulas.sage, {"aggregate": "mean"}),
    "sage-max": Kind(pg.SAGELayer, formulas.sage, {"aggregate": "max"}),
    "gat": Kind(pg.GATLayer, formulas.gat, {"heads": 2}),
    "monet": Kind(pg.MoNetLayer, formulas.monet, _BY_POSITION),
    "monet-lattice": Kind(pg.MoNetLayer, formulas.monet, _BY_POSITION, few_offsets=True),
    "monet-degrees": Kind(
        pg.MoNetLayer, formulas.monet, {"kernels": 2, "coordinates": "degrees", "aggregate": "mean"}
    ),
    "gin": Kind(pg.GINLayer, formulas.gin, {"epsilon": 0.3}),
    "gin-learned": Kind(pg.GINLayer, formulas.gin, {"learn_epsilon": True}),
}


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


def output_and_gradients(layer, x, upstream):
    x = tensor(x, grad=True)
    y = layer(x)
    return [y, *paddle.grad(y, [x, *layer.parameters()], tensor(upstream))]


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(*(st.integers(1, most) for most in (1000, 30, 6, 20, 10)))
def test_both_paths_equal_the_dense_formula_and_each_other(
    kind, seed, nodes, batch, channels, half_filters
):
    rng = np.random.default_rng(seed)
    graph, x = kind.graph(rng, nodes), rng.normal(size=(batch, nodes, channels))
    layer = kind.build(graph, channels, 2 * half_filters)
    upstream = rng.normal(size=(batch, nodes, 2 * half_filters))
    tuned = output_and_gradients(layer, x, upstream)
    with pg.portable():
        portable = output_and_gradients(layer, x, upstream)
    close(tuned[0], kind.expected(layer, graph, x), 1e-9)
    for ours, stock in zip(tuned, portable, strict=True):
        close(ours, stock, 1e-9)


def test_gradients_match_finite_differences_of_the_formula(kind, path, rng):
    graph = kind.graph(rng)
    layer, upstream = kind.build(graph), rng.normal(size=(2, 7, 4))
    point = {"x": rng.normal(size=(2, 7, 3)), **parameters(layer)}
    _, *gradients = output_and_gradients(layer, point["x"], upstream)
    for name, gradient in zip(point, gradients, strict=True):
        step = 1e-6 * rng.normal(size=point[name].shape)
        ends = [point | {name: point[name] + sign * step} for sign in (1, -1)]
        high, low = ((kind.expected(layer, graph, p["x"], p) * upstream).sum() for p in ends)
        close((gradient.numpy() * step).sum() * 1e6, (high - low) / 2e-6, 1e-6)


def test_float32_and_a_later_change_of_dtype(kind, path, rng):
    graph, x = kind.graph(rng), rng.normal(size=(2, 7, 3))
    layer = kind.build(graph)
    expected = kind.expected(layer, graph, x)
    y = layer.to(dtype="float32")(tensor(x.astype("float32")))
    assert y.dtype == paddle.float32
    close(y, expected, 1e-4)


def test_a_batch_of_signals_equals_a_loop(kind, path, rng):
    layer, x = kind.build(kind.graph(rng)), tensor(rng.normal(size=(2, 7, 3)))
    close(layer(x), paddle.stack([layer(x[0]), layer(x[1])]))


def test_a_batch_of_graphs_equals_each_alone(kind, path, rng):
    graphs, x = [kind.graph(rng, 7), kind.graph(rng, 4)], tensor(rng.normal(size=(11, 3)))
    layer = kind.build(None)
    alone = paddle.concat([layer(x[:7], graph=graphs[0]), layer(x[7:], graph=graphs[1])])
    close(layer(x, graph=pg.Graph.batch(graphs)), alone)


def test_a_second_graph_gives_its_own_result(kind, rng):
    first, second, x = kind.graph(rng), kind.graph(rng), rng.normal(size=(1, 7, 3))
    layer = kind.build(first)
    for given_graph, graph in ((None, first), (second, second), (None, first)):
        close(layer(tensor(x), graph=given_graph), kind.expected(layer, graph, x))


def test_relabelling_the_nodes_relabels_the_output(kind, rng):
    for graph in (kind.graph(rng, 9), pg.grid_graph(3, 3)):  # The grid repeats eigenvalues.
        layer, x, order = kind.build(graph), rng.normal(size=(9, 3)), rng.permutation(9)
        close(layer(tensor(x[order]), graph=graph.subgraph(order)), layer(tensor(x)).numpy()[order])


@pytest.mark.parametrize("a", [[[0]], [[0, 1, 0], [1, 0, 0], [0, 0, 0]]])
def test_isolated_nodes_are_kept_and_finite(kind, path, rng, a):
    graph, x = pg.Graph(a, positions=rng.random((len(a), 2))), rng.normal(size=(1, len(a), 3))
    layer = kind.build(graph)
    results = output_and_gradients(layer, x, np.ones((1, len(a), 4)))
    close(results[0], kind.expected(layer, graph, x))
    assert all(np.isfinite(result.numpy()).all() for result in results)


def test_an_empty_batch(kind, path, rng):
    layer = kind.build(kind.graph(rng))
    y = layer(tensor(np.zeros((0, 7, 3)), grad=True))
    assert list(y.shape) == [0, 7, 4]
    y.sum().backward()
    assert layer.weight.grad is None or not layer.weight.grad.numpy().any()


def test_transposed_and_sliced_signals(kind, path, rng):
    graph, big = kind.graph(rng), rng.normal(size=(6, 7, 4))
    layer = kind.build(graph)
    y = layer(tensor(big).transpose([2, 1, 0])[1:3, :, ::2])
    close(y, kind.expected(layer, graph, big.T[1:3, :, ::2]))


def test_nan_reaches_the_output_of_its_own_sample_only(kind, path, rng):
    layer, x = kind.build(kind.graph(rng)), rng.normal(size=(3, 7, 3))
    x[1, 0, 0] = np.nan
    y = layer(tensor(x)).numpy()
    assert np.isnan(y[1, 0]).all() and np.isfinite(y[[0, 2]]).all()


@pytest.mark.parametrize("shape", [(7,), (1, 1, 7, 3), (6, 3), (2, 7, 2)])
def test_a_wrong_shape_is_named_with_the_right_one(kind, rng, shape):
    with pytest.raises(ValueError, match=r"\[7, 3\] or \[B, 7, 3\]") as error:
        kind.build(kind.graph(rng))(paddle.zeros(shape))
    assert str(list(shape)) in str(error.value)


def test_a_wrong_dtype_and_a_missing_graph_are_named(kind, rng):
    with pytest.raises(TypeError, match="float64.*int64"):
        kind.build(kind.graph(rng))(paddle.zeros([7, 3], "int64"))
    with pytest.raises(ValueError, match="graph="):
        kind.build(None)(paddle.zeros([7, 3]))


def test_only_gcn_takes_a_matrix_and_spectral_kinds_refuse_direction(kind):
    one_way = np.array([[0, 1], [0, 0]])
    if kind.layer is not pg.GCNLayer:
        with pytest.raises(TypeError, match=r"Graph\(A\)"):
            kind.build(one_way)
    if not kind.directed:
        with pytest.raises(ValueError, match="symmetrized"):
            kind.build(pg.Graph(one_way))


def test_paddle_attributes_are_honoured(kind, rng):
    ones = paddle.ParamAttr(initializer=paddle.nn.initializer.Constant(1.0), trainable=False)
    layer = kind.layer(kind.graph(rng), 3, 4, weight_attr=ones, bias_attr=False, **kind.options)
    x = tensor(rng.random((7, 3)), grad=True)
    layer(x).sum().backward()
    assert layer.bias is None and (layer.weight.numpy() == 1).all()
    assert layer.weight.grad is None and np.isfinite(x.grad.numpy()).all()


def test_copies_and_state_dicts_hold_the_weights_and_not_the_graph(kind, rng):
    graph, x = kind.graph(rng), tensor(rng.normal(size=(7, 3)))
    layer, other = kind.build(graph), kind.build(graph)
    assert set(layer.state_dict()) == set(parameters(layer))
    other.set_state_dict(layer.state_dict())
    twin, before = copy.deepcopy(layer), layer(x)
    layer.weight.set_value(paddle.zeros_like(layer.weight))
    close(twin(x), before)
    close(other(x), before)


def test_it_trains_in_paddle_model(kind, rng):
    layer = kind.layer(kind.graph(rng), 3, 8, **kind.options)
    network = paddle.nn.Sequential(layer, paddle.nn.Flatten(), paddle.nn.Linear(56, 2))
    assert paddle.summary(network, (1, 7, 3), dtypes="float64")["total_params"] > 114
    batch, before = (rng.normal(size=(16, 7, 3)), np.arange(16) % 2), layer.weight.numpy()
    model = paddle.Model(network)
    optimizer = paddle.optimizer.Adam(0.02, parameters=network.parameters())
    model.prepare(optimizer, paddle.nn.CrossEntropyLoss())
    first = model.evaluate([batch], verbose=0)["loss"][0]
    model.fit([batch] * 30, verbose=0)
    assert model.evaluate([batch], verbose=0)["loss"][0] < first / 2
    assert not np.allclose(layer.weight.numpy(), before)


@pytest.mark.parametrize("wrap", [lambda layer: layer, paddle.nn.Sequential], ids=["alone", "in"])
def test_it_survives_jit_save(kind, rng, wrap):
    network, x = wrap(kind.build(kind.graph(rng))), tensor(rng.normal(size=(5, 7, 3)))
    before = network(x)
    paddle.jit.save(network, "model", [paddle.static.InputSpec([None, 7, 3], "float64")])
    close(paddle.jit.load("model")(x), before)
    close(network(x), before)


def test_any_number_of_threads_gives_the_same(kind, rng, monkeypatch):
    from paddle_gcn.ops.kernels import threads

    layer = kind.build(kind.graph(rng, 150), 9, 10)
    arguments = layer, rng.normal(size=(14, 150, 9)), rng.normal(size=(14, 150, 10))
    monkeypatch.setattr(threads, "_WORK_PER_THREAD", 1)
    results = []
    for count in (1, 5):
        monkeypatch.setattr(threads, "_num_threads", count)
        results.append(output_and_gradients(*arguments))
    for one, five in zip(*results, strict=True):
        close(one, five, 1e-9)
