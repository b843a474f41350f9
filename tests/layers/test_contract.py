"""What every graph layer promises."""

import copy

import numpy as np
import paddle
import pytest
from helpers import close, parameters, tensor
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kinds import KINDS, shuffled_graph

import paddle_gcn as pg

pytestmark = pytest.mark.usefixtures("float64")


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
    graph = kind.graph(rng, nodes)
    x = rng.normal(size=(batch, nodes, channels))
    layer = kind.build(graph, channels, 2 * half_filters)
    upstream = rng.normal(size=(batch, nodes, 2 * half_filters))
    tuned = output_and_gradients(layer, x, upstream)
    with pg.portable():
        portable = output_and_gradients(layer, x, upstream)
    close(tuned[0], kind.expected(layer, graph, x), 1e-9)
    for ours, native in zip(tuned, portable, strict=True):
        close(ours, native, 1e-9)


@pytest.mark.parametrize(("channels", "frozen"), [(3, 0), (3, 1), (3, 2), (70, 0), (70, 2)])
def test_a_signal_without_a_batch_axis_has_the_same_gradients(kind, rng, channels, frozen):
    layer = kind.build(kind.graph(rng), channels)
    x = tensor(rng.normal(size=(7, channels)), True)
    inputs = [x, *layer.parameters()]
    upstream = tensor(rng.normal(size=(7, 4)))
    for each in inputs[:frozen]:
        each.stop_gradient = True
    tuned = layer(x)
    with pg.portable():
        portable = layer(x)
    close(tuned, portable, 1e-9)
    gradients = (paddle.grad(y, inputs[frozen:], upstream) for y in (tuned, portable))
    for ours, native in zip(*gradients, strict=True):
        close(ours, native, 1e-9)


def test_gradients_match_finite_differences_of_the_formula(kind, path, rng):
    graph = kind.graph(rng)
    layer = kind.build(graph)
    upstream = rng.normal(size=(2, 7, 4))
    point = {"x": rng.normal(size=(2, 7, 3)), **parameters(layer)}
    _, *gradients = output_and_gradients(layer, point["x"], upstream)
    for name, gradient in zip(point, gradients, strict=True):
        step = 1e-6 * rng.normal(size=point[name].shape)
        ends = [point | {name: point[name] + sign * step} for sign in (1, -1)]
        high, low = ((kind.expected(layer, graph, p["x"], p) * upstream).sum() for p in ends)
        close((gradient.numpy() * step).sum() * 1e6, (high - low) / 2e-6, 1e-6)


def test_float32_and_a_later_change_of_dtype(kind, path, rng):
    graph = kind.graph(rng)
    x = rng.normal(size=(2, 7, 3))
    layer = kind.build(graph)
    expected = kind.expected(layer, graph, x)
    y = layer.to(dtype="float32")(tensor(x.astype("float32")))
    assert y.dtype == paddle.float32
    close(y, expected, 1e-4)


def test_a_batch_of_signals_equals_a_loop(kind, path, rng):
    layer = kind.build(kind.graph(rng))
    x = tensor(rng.normal(size=(2, 7, 3)))
    close(layer(x), paddle.stack([layer(x[0]), layer(x[1])]))


def test_a_batch_of_graphs_equals_each_alone(kind, path, rng):
    graphs = [kind.graph(rng, 7), kind.graph(rng, 4)]
    x = tensor(rng.normal(size=(11, 3)))
    layer = kind.build(None)
    alone = paddle.concat([layer(x[:7], graph=graphs[0]), layer(x[7:], graph=graphs[1])])
    close(layer(x, graph=pg.Graph.batch(graphs)), alone)


def test_a_second_graph_gives_its_own_result(kind, rng):
    first = kind.graph(rng)
    second = kind.graph(rng)
    x = rng.normal(size=(1, 7, 3))
    layer = kind.build(first)
    for given_graph, graph in ((None, first), (second, second), (None, first)):
        close(layer(tensor(x), graph=given_graph), kind.expected(layer, graph, x))


def test_relabelling_the_nodes_relabels_the_output(kind, rng):
    grid = pg.grid_graph(3, 3)  # It repeats eigenvalues.
    grid = shuffled_graph(rng, grid.adjacency.toarray(), positions=grid.positions)
    for graph in (kind.graph(rng, 9), grid):
        layer = kind.build(graph)
        x = rng.normal(size=(9, 3))
        order = rng.permutation(9)
        close(layer(tensor(x[order]), graph=graph.subgraph(order)), layer(tensor(x)).numpy()[order])


@pytest.mark.parametrize("a", [[[0]], [[0, 1, 0], [1, 0, 0], [0, 0, 0]]])
def test_isolated_nodes_are_kept_and_finite(kind, path, rng, a):
    graph = shuffled_graph(rng, a, positions=rng.random((len(a), 2)))
    x = rng.normal(size=(1, len(a), 3))
    layer = kind.build(graph)
    results = output_and_gradients(layer, x, np.ones((1, len(a), 4)))
    close(results[0], kind.expected(layer, graph, x))
    assert all(np.isfinite(result.numpy()).all() for result in results)


@pytest.mark.parametrize("leading", [(0,), (2, 0)])
def test_an_empty_batch(kind, path, rng, leading):
    layer = kind.build(kind.graph(rng))
    y = layer(tensor(np.zeros((*leading, 7, 3)), grad=True))
    assert list(y.shape) == [*leading, 7, 4]
    y.backward(paddle.zeros_like(y))
    assert layer.weight.grad is None or not layer.weight.grad.numpy().any()


def test_transposed_and_sliced_signals(kind, path, rng):
    graph = kind.graph(rng)
    big = rng.normal(size=(6, 7, 4))
    layer = kind.build(graph)
    y = layer(tensor(big).transpose([2, 1, 0])[1:3, :, ::2])
    close(y, kind.expected(layer, graph, big.T[1:3, :, ::2]))


def test_nan_reaches_the_output_of_its_own_sample_only(kind, path, rng):
    layer = kind.build(kind.graph(rng))
    x = rng.normal(size=(3, 7, 3))
    x[1, 0, 0] = np.nan
    y = layer(tensor(x)).numpy()
    assert np.isnan(y[1, 0]).all() and np.isfinite(y[[0, 2]]).all()


@pytest.mark.parametrize("shape", [(7,), (1, 7, 3, 1), (6, 3), (2, 7, 2)])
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
        with pytest.raises(ValueError, match="symmetrized"):
            kind.build(None)(paddle.ones([2, 3]), graph=pg.Graph(one_way))


def test_paddle_attributes_are_honoured(kind, rng):
    ones = paddle.ParamAttr(initializer=paddle.nn.initializer.Constant(1.0), trainable=False)
    layer = kind.layer(kind.graph(rng), 3, 4, weight_attr=ones, bias_attr=False, **kind.options)
    x = tensor(rng.random((7, 3)), grad=True)
    layer(x).sum().backward()
    assert layer.bias is None and (layer.weight.numpy() == 1).all()
    assert layer.weight.grad is None and np.isfinite(x.grad.numpy()).all()


def test_copies_and_state_dicts_hold_the_weights_and_not_the_graph(kind, rng):
    graph = kind.graph(rng)
    x = tensor(rng.normal(size=(7, 3)))
    layer = kind.build(graph)
    other = kind.build(graph)
    assert set(layer.state_dict()) == set(parameters(layer))
    other.set_state_dict(layer.state_dict())
    twin = copy.deepcopy(layer)
    before = layer(x)
    layer.weight.set_value(paddle.zeros_like(layer.weight))
    close(twin(x), before)
    close(other(x), before)


def test_it_trains_in_paddle_model(kind, rng):
    layer = kind.layer(kind.graph(rng), 3, 8, **kind.options)
    network = paddle.nn.Sequential(layer, paddle.nn.Flatten(), paddle.nn.Linear(56, 2))
    assert paddle.summary(network, (1, 7, 3), dtypes="float64")["total_params"] > 114
    batch = (rng.normal(size=(16, 7, 3)), np.arange(16) % 2)
    before = layer.weight.numpy()
    model = paddle.Model(network)
    optimizer = paddle.optimizer.Adam(0.02, parameters=network.parameters())
    model.prepare(optimizer, paddle.nn.CrossEntropyLoss())
    first = model.evaluate([batch], verbose=0)["loss"][0]
    model.fit([batch] * 30, verbose=0)
    assert model.evaluate([batch], verbose=0)["loss"][0] < first / 2
    assert not np.allclose(layer.weight.numpy(), before)


@pytest.mark.parametrize("wrap", [lambda layer: layer, paddle.nn.Sequential], ids=["alone", "in"])
def test_it_survives_jit_save(kind, rng, wrap):
    network = wrap(kind.build(kind.graph(rng)))
    x = tensor(rng.normal(size=(5, 7, 3)))
    before = network(x)
    paddle.jit.save(network, "model", [paddle.static.InputSpec([None, 7, 3], "float64")])
    close(paddle.jit.load("model")(x), before)
    close(network(x), before)


def test_any_number_of_threads_gives_the_same(kind, rng, monkeypatch):
    from paddle_gcn.ops.kernels.runtime import threads

    layer = kind.build(kind.graph(rng, 150), 9, 10)
    arguments = layer, rng.normal(size=(14, 150, 9)), rng.normal(size=(14, 150, 10))
    monkeypatch.setattr(threads, "_WORK_PER_THREAD", 1)
    results = []
    for count in (1, 5):
        monkeypatch.setattr(threads, "_num_threads", count)
        results.append(output_and_gradients(*arguments))
    for one, five in zip(*results, strict=True):
        close(one, five, 1e-9)


@pytest.mark.parametrize("leading", [(2, 3), (1, 2, 1, 2)])
def test_any_number_of_leading_axes(kind, path, rng, leading):
    graph = kind.graph(rng)
    x = rng.normal(size=(*leading, 7, 3))
    layer = kind.build(graph)
    expected = kind.expected(layer, graph, x.reshape(-1, 7, 3))
    close(layer(tensor(x)), expected.reshape(*leading, 7, 4))


@pytest.mark.parametrize("own", [(), (2,), (2, 2)], ids=["shared", "B", "BT"])
@pytest.mark.parametrize("name", ["edge_weights", "edge_features"])
def test_per_edge_inputs_give_the_formula_and_its_gradient(kind, path, rng, name, own):
    graph, x, upstream = kind.graph(rng), *(rng.normal(size=(2, 2, 7, c)) for c in (3, 4))
    layer = kind.build(graph)
    width = (2,) if name == "edge_features" else ()
    values = rng.uniform(0.2, 2, (*own, graph.num_edges, *width))
    if not ("num_edge_features" in kind.options if width else kind.is_weighted):
        with pytest.raises(ValueError, match=f"takes no {name}="):
            layer(tensor(x), **{name: tensor(values)})
        return

    def expected(values):
        points = (parameters(layer) | {name: values[at[: len(own)]]} for at in np.ndindex(2, 2))
        pairs = zip(x.reshape(4, 1, 7, 3), points, strict=True)
        return np.reshape([kind.expected(layer, graph, *pair) for pair in pairs], upstream.shape)

    y = layer(tensor(x), **{name: (given := tensor(values, grad=True))})
    close(y, expected(values))
    y.backward(tensor(upstream))
    step = 1e-6 * rng.normal(size=values.shape)
    slope = ((expected(values + step) - expected(values - step)) * upstream).sum() / 2e-6
    close(0 if given.grad is None else (given.grad.numpy() * step).sum() * 1e6, slope, 1e-6)


def test_weights_of_zero_give_finite_gradients(kind, path, rng):
    graph = kind.graph(rng)
    x = rng.normal(size=(1, 7, 3))
    if kind.is_weighted:
        layer = kind.build(graph)
        weights = tensor(np.zeros(graph.num_edges), grad=True)
        y = layer(tensor(x), edge_weights=weights)
        point = parameters(layer) | {"edge_weights": weights.numpy()}
        close(y, kind.expected(layer, graph, x, point))
        y.sum().backward()
        assert weights.grad is None or np.isfinite(weights.grad.numpy()).all()


@pytest.mark.parametrize("shape", [(7, 3), (2, 7, 3)])
def test_the_output_is_an_ordinary_tensor(kind, rng, shape):
    layer = kind.build(kind.graph(rng), activation=None)
    x = rng.normal(size=shape)

    def gradient(change):
        y = layer(given := tensor(x, grad=True))
        change(y)
        y.sum().backward()
        return given.grad.numpy()

    close(gradient(lambda y: y.register_hook(lambda g: -2 * g)), -2 * gradient(lambda y: None))
    for change in (lambda y: y.__setitem__(0, 0), paddle.nn.functional.relu_):
        with pg.portable():
            expected = gradient(change)
        close(gradient(change), expected)


def test_recompute_gives_the_same_gradients(kind, rng):
    from paddle.distributed.fleet.utils import recompute

    graph = kind.graph(rng)
    x = tensor(rng.normal(size=(7, 3)), grad=True)
    layer = kind.build(None)
    expected = paddle.grad(layer(x, graph=graph).sum(), [x, layer.weight])
    recompute(layer, x, graph=graph).sum().backward()
    close(x.grad, expected[0])
    close(layer.weight.grad, expected[1])
