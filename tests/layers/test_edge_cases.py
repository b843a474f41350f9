"""Layers in the hands of users: hooked, wrapped, interrupted and differentiated twice."""

import copy
import ctypes
import functools
import threading

import numpy as np
import paddle
import pytest
from helpers import close, tensor
from kinds import KINDS
from scipy import sparse

import paddle_gcn as pg
from paddle_gcn.layers import base
from paddle_gcn.ops import dispatch
from paddle_gcn.tasks.nodes.network import NodeClassifier
from paddle_gcn.tasks.nodes.presets import NODE_PRESETS

SUBLAYERS = [("gin", "output"), ("gine", "output"), ("gine", "edge_input"), ("gated", "edge_input")]


def hook_after(layer, name):
    getattr(layer, name).register_forward_post_hook(lambda _, inputs, y: -3 * y)


def hook_before(layer, name):
    getattr(layer, name).register_forward_pre_hook(lambda _, inputs: -3 * inputs[0])


def normalise_weight(layer, name):
    length = paddle.nn.utils.weight_norm(getattr(layer, name)).weight_g
    length.set_value(-3 * length)


def wrap_forward(layer, name):
    forward = getattr(layer, name).forward
    getattr(layer, name).forward = lambda x: -3 * forward(x)


def subclass(layer, name):
    class Scaled(type(getattr(layer, name))):
        def forward(self, x):
            return -3 * super().forward(x)

    getattr(layer, name).__class__ = Scaled


def replace(layer, name):
    weight = getattr(layer, name).weight
    linear = paddle.nn.Linear(*weight.shape, bias_attr=False)
    linear.weight.set_value(-3 * weight)
    setattr(layer, name, paddle.nn.Sequential(linear))


@pytest.mark.parametrize(
    "change", [hook_after, hook_before, normalise_weight, wrap_forward, subclass, replace]
)
@pytest.mark.parametrize(("kind", "name"), SUBLAYERS)
def test_a_changed_sublayer_takes_effect(kind, name, change, float64, rng):
    """Each change is the same as multiplying the sublayer's weight by −3."""
    layer = KINDS[kind].build(KINDS[kind].graph(rng), bias_attr=False)
    twin = copy.deepcopy(layer)
    x = tensor(rng.normal(size=(7, 3)), grad=True)
    getattr(twin, name).weight.set_value(-3 * getattr(twin, name).weight)
    change(layer, name)
    found = layer(x)
    expected = twin(x)
    close(found, expected, 1e-8)
    close(*(paddle.grad(y.sum(), x, retain_graph=True)[0] for y in (found, expected)), 1e-8)
    found.sum().backward()
    assert all(each.grad is not None for each in layer.parameters())


@pytest.mark.parametrize("kind", [pg.GINLayer, pg.GATLayer])
def test_only_an_unwrapped_layer_is_one_step_of_autograd(kind, monkeypatch):
    steps = []
    real = base.in_one_step
    monkeypatch.setattr(base, "in_one_step", lambda *a, **k: steps.append(1) or real(*a, **k))
    layer = kind(pg.grid_graph(2, 3), 3, 4)
    x = paddle.randn([6, 3])
    plain = layer(x)
    convolve = layer.convolve
    layer.convolve = lambda x, graph, **options: convolve(x.clone(), graph, **options).square()
    close(layer(x), plain.square(), 1e-5)
    assert len(steps) == 1


class Bonds(pg.GraphLayer):
    edge_features_dtype = "int64"

    def convolve(self, x, graph, edge_features):
        edge_features[:, :, 0] -= 2**24
        return pg.aggregate(edge_features.astype(x.dtype), graph)


def bonded(features):
    return pg.Graph.from_edges([[0, 1], [1, 0]], 2, edge_features=features)


def test_integer_edge_features_are_exact_and_the_graph_keeps_its_own(path):
    features = np.array([[2**24 + 1], [2**24 + 3]])
    x = paddle.ones([2, 1])
    layer = Bonds(bonded(features), 1, 1)
    for given in (None, None, features, features.tolist(), tensor(features), features * 1.0):
        close(layer(x, edge_features=given), [[3], [1]])
    with pytest.raises(ValueError, match=r"whole numbers; got 0\.5"):
        layer(x, graph=bonded([[1.0], [0.5]]))
    with pytest.raises(ValueError, match="whole numbers"):
        layer(x, edge_features=tensor([[1.0], [0.5]]))
    gated = pg.GatedGCNLayer(layer.graph, 1, 2)
    close(gated(x), gated(x, edge_features=features * 1.0))


def test_integer_edge_features_are_exact_in_an_export():
    class Network(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.layer = Bonds(None, 1, 1)

        def forward(self, x, edges, ids, bonds):
            return self.layer(x, graph=pg.Graph.from_tensors(edges, ids, edge_features=bonds))

    batch = pg.collate([(np.ones((2, 1), "f"), bonded([[2**24 + 1], [2**24 + 3]]))])
    close(paddle.jit.to_static(Network(), full_graph=True)(*map(tensor, batch)), [[3], [1]])


def require_second_derivative(function, start, rng):
    def penalty(values):
        given = tensor(values, grad=True)
        with pg.portable():
            (slope,) = paddle.grad(function(given).square().sum(), given, create_graph=True)
        return given, slope.square().sum()

    (given, loss) = penalty(start)
    step = rng.normal(size=start.shape)
    loss.backward()
    above, below = (float(penalty(start + size * step)[1]) for size in (1e-6, -1e-6))
    close((given.grad.numpy() * step).sum(), (above - below) / 2e-6, 1e-5)


@pytest.mark.parametrize("name", KINDS)
def test_every_layer_has_a_second_derivative_when_portable(name, float64, rng):
    kind = KINDS[name]
    x = rng.normal(size=(2, 2, 7, 3))
    layer = kind.build(graph := kind.graph(rng), activation="gelu")
    require_second_derivative(layer, x, rng)
    if kind.is_weighted and name != "cheb-0":
        weights = rng.uniform(0.5, 2, (2, graph.num_edges))
        require_second_derivative(lambda w: layer(tensor(x), edge_weights=w), weights, rng)


@pytest.mark.parametrize(
    "apply",
    [
        lambda x, g: pg.propagate(x, x),
        lambda x, g: pg.propagate(x, g, pg.edge_dot(x, x, g, heads=2), heads=2, reduce="mean"),
        lambda x, g: pg.convolve(x, [None, g, x], paddle.ones([3, 4, 2]), activation="tanh"),
    ],
)
def test_the_functions_have_a_second_derivative_when_portable(apply, float64, rng):
    require_second_derivative(lambda x: apply(x, pg.grid_graph(2, 2)), rng.random((4, 4)), rng)


def test_gelu_is_paddles_when_portable(float64):
    layer = pg.DenseLayer(3, 5, activation="gelu")
    x = 4 * paddle.randn([9, 3])
    with pg.portable():
        close(layer(x), paddle.nn.functional.gelu(x @ layer.weight))


def test_the_networks_have_a_second_derivative_when_portable(float64, rng):
    for network in (pg.GCN(pg.grid_graph(4, 4)), pg.ImageClassifier(shape=(4, 4, 1))):
        require_second_derivative(network.eval(), rng.random((2, 16, 1)), rng)


def test_a_jacobian_is_plainly_refused_when_tuned_and_right_when_portable(float64, rng):
    a = rng.normal(size=(4, 4))
    x = tensor(rng.normal(size=8), grad=True)
    layer = pg.GCNLayer(a, 2, 3, activation=None)

    def jacobian():
        return paddle.autograd.jacobian(layer(x.reshape([4, 2])).reshape([12]), x)[:]

    with pytest.raises(RuntimeError, match=r"^the tuned.*jacobian.*portable"):
        jacobian()
    with pg.portable():
        close(jacobian(), np.kron(a, layer.weight.numpy().T))


@pytest.mark.parametrize("moment", ["in a kernel", "between kernels"])
def test_ctrl_c_in_a_backward_pass_comes_out_as_itself(moment, monkeypatch):
    layer = pg.GCNLayer(pg.grid_graph(2, 3), 3, 4)
    x = paddle.rand([1, 6, 3])
    (expected,) = paddle.grad(layer(x).sum(), layer.weight)
    y = layer(x)

    def interrupted(grad):
        monkeypatch.undo()
        raise KeyboardInterrupt

    if moment == "in a kernel":
        monkeypatch.setattr(dispatch, "to_array", interrupted)
    else:  # No Python code runs in this hook, so the interrupt waits for ours.
        arguments = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(KeyboardInterrupt)
        interrupt = functools.partial(ctypes.pythonapi.PyThreadState_SetAsyncExc, *arguments)
        leaf = tensor(np.float32(0), grad=True)
        leaf._register_backward_hook(interrupt)
        y = y + leaf
    with pytest.raises(KeyboardInterrupt):
        y.sum().backward()
    close(layer.weight.grad, expected)
    layer(x).sum().backward()


@pytest.mark.parametrize(
    "build",
    [
        lambda: pg.ClusterPool([0, 0, 1, 1, 2, 0]),
        lambda: pg.GridPool(2, 3),
        lambda: pg.SAGELayer(pg.grid_graph(2, 3), 3, 2, aggregate="max"),
        lambda: pg.GATLayer(pg.grid_graph(2, 3), 3, 2),
    ],
)
def test_a_portable_call_reads_nothing_back(build, monkeypatch):
    layer = build()
    x = paddle.rand([6, 3])
    reads = []
    for name in ("numpy", "item", "tolist", "__bool__", "__int__", "__float__", "__array__"):
        real = getattr(paddle.Tensor, name)
        monkeypatch.setattr(
            paddle.Tensor, name, lambda *a, real=real, **k: reads.append(real) or real(*a, **k)
        )
    with pg.portable():
        layer(x)
    assert reads == []


@pytest.mark.parametrize(
    "change",
    [
        lambda pool, new: paddle.nn.Sequential(pool).set_state_dict({"0.clusters": new.numpy()}),
        lambda pool, new: pool.clusters.set_value(new),
        lambda pool, new: pool.clusters.add_(new - pool.clusters),
        lambda pool, new: setattr(pool, "clusters", new),
    ],
)
def test_a_cluster_pool_and_its_copy_each_follow_their_own_clusters(change):
    x = tensor([[1.0], [2.0], [3.0]])
    pool = pg.ClusterPool([0, 0, 1])
    twin = copy.deepcopy(pool)
    for each in (pool, twin):
        close(each(x), [[2], [3]])
        change(each, tensor([2, 1, 0]))
        close(each(x), [[3], [2], [1]])


class Lonely(paddle.nn.Layer):
    """Layers and messages on a constant graph without edges, after a product."""

    def __init__(self):
        super().__init__()
        self.graph = pg.Graph.from_edges([[], []], 4, edge_features=np.zeros((0, 2)))
        names = "cheb", "sage-max", "gine", "gated"
        self.layers = paddle.nn.LayerList([KINDS[name].build(self.graph) for name in names])
        self.scale = self.create_parameter([1])

    def forward(self, x):
        x = x * self.scale
        messages = pg.gather(x, self.graph)
        parts = [layer(x) for layer in self.layers]
        parts.append(self.layers[0](x, edge_weights=messages.sum(axis=-1)))
        parts.append(pg.aggregate(pg.edge_softmax(messages, self.graph), self.graph, "mean"))
        return paddle.concat(parts, axis=-1)


@pytest.mark.parametrize("format", ["paddle", "onnx"])
@pytest.mark.parametrize("leading", [[], [2, 3]])
def test_a_constant_graph_without_edges_is_exported(format, leading):
    network = Lonely()
    x = paddle.randn([*leading, 4, 3])
    expected = network(x)
    files = ["model.json", "model.pdiparams"]
    paddle.jit.save(network, "model", [paddle.static.InputSpec([None] * len(leading) + [4, 3])])
    if format == "paddle":
        (found,) = paddle.inference.create_predictor(paddle.inference.Config(*files)).run([x])
    else:
        converter, runtime = map(pytest.importorskip, ["paddle2onnx", "onnxruntime"])
        converter.export(*files, "model.onnx", opset_version=17, optimize_tool=None, verbose=False)
        (found,) = runtime.InferenceSession("model.onnx").run(None, {"x": x.numpy()})
    close(found, expected, 1e-5)


@pytest.mark.parametrize("change", [hook_before, normalise_weight, replace])
def test_a_network_follows_its_changed_sublayers(change):
    images = pg.ImageClassifier(shape=(4, 4, 1)).eval()
    images.output.bias.set_value(0 * images.output.bias)
    before = images(x := paddle.rand([2, 16, 1]))
    change(images, "output")
    close(images(x), -3 * before, 1e-4)


@pytest.mark.parametrize("change", [hook_before, normalise_weight])
def test_sparse_features_reach_a_changed_first_layer_as_they_are(change, rng):
    spec = NODE_PRESETS["gcn"].architecture.changed(num_signals=40, num_classes=2)
    network = NodeClassifier(spec).eval()
    graph = pg.grid_graph(2, 3)
    x = np.float32(rng.random((6, 40)) < 0.2)
    change(network.layers, "0")
    close(network(sparse.csr_array(x), graph=graph), network(tensor(x), graph=graph), 1e-5)
