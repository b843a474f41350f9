import formulas
import numpy as np
import paddle
import pytest
from helpers import close, random_adjacency, tensor
from scipy import sparse

import paddle_gcn as pg

FORMS = [
    np.asarray,
    sparse.coo_matrix,
    sparse.csc_array,
    paddle.to_tensor,
    lambda a: paddle.to_tensor(a).to_sparse_coo(2),
    lambda a: paddle.to_tensor(a).to_sparse_csr(),
]


@pytest.mark.parametrize("form", FORMS)
def test_a_matrix_is_used_as_given_even_if_negative(form, path, rng):
    a = random_adjacency(rng, 6) - random_adjacency(rng, 6)
    x = rng.normal(size=(6, 2))
    layer = pg.GCNLayer(form(a), 2, 3, activation=None)
    close(layer(tensor(x.astype("float32"))), a @ x @ layer.weight.numpy(), 1e-5)


@pytest.mark.parametrize("widths", [(1, 16), (7, 1), (33, 17), (150, 5)])
@pytest.mark.parametrize("x_learns", [True, False])
def test_every_gradient_equals_the_dense_formula(widths, x_learns, path, float64, rng):
    a = random_adjacency(rng, 120, density=0.05)
    layer = pg.GCNLayer(pg.Graph(a), *widths)
    a_hat = formulas.normalized(a + np.eye(120))
    x, upstream = (rng.normal(size=(5, 120, width)) for width in widths)
    layer(given := tensor(x, x_learns)).backward(tensor(upstream))
    w = layer.weight.numpy()
    gated = upstream * (a_hat @ x @ w > 0)
    close(layer.weight.grad, np.einsum("bnc,bnf->cf", a_hat @ x, gated))
    close(layer.bias.grad, gated.sum(axis=(0, 1)))
    if x_learns:
        close(given.grad, a_hat.T @ gated @ w.T)


@pytest.mark.parametrize("activation", ["tanh", paddle.tanh, paddle.nn.Tanh()])
def test_an_activation_is_a_name_or_a_callable(activation):
    layer = pg.GCNLayer(np.eye(2), 1, 3, activation=activation)
    close(layer(paddle.ones([2, 1])), np.tanh(layer.weight.numpy()).repeat(2, axis=0), 1e-6)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pg.GCNLayer(np.eye(2), 0, 3), "num_signals.*0"),
        (lambda: pg.GCNLayer(np.eye(2), 1, 2.5), "num_filters.*2.5"),
        (lambda: pg.GCNLayer(np.eye(2), 1, 3, activation="rleu"), "'relu'.*'rleu'"),
        (lambda: pg.GCNLayer([[np.nan]], 1, 3), r"\[0, 0\] is nan"),
        (lambda: pg.GATLayer(None, 1, 6, heads=4), "multiple"),
        (lambda: pg.GATLayer(None, 1, 6, attention_dropout=1), "attention_dropout"),
        (lambda: pg.ChebLayer(None, 1, 6, lambda_max=None), "lambda_max"),
        (lambda: pg.SpectralLayer(pg.grid_graph(250, 400), 1, 1), "ChebLayer"),
        (lambda: pg.MoNetLayer(pg.Graph([[1]]), 1, 1, coordinates="positions"), "no positions"),
    ],
)
def test_bad_arguments_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize("full_graph", [True, False])
def test_to_static_gives_the_same_output_and_gradient(full_graph):
    layer = pg.GCNLayer(pg.grid_graph(3, 3), 2, 4)
    x = paddle.rand([2, 9, 2])
    y = layer(x)
    (expected,) = paddle.grad(y.sum(), layer.weight)
    compiled = paddle.jit.to_static(paddle.nn.Sequential(layer), full_graph=full_graph)(x)
    compiled.sum().backward()
    close(compiled, y, 1e-5)
    close(layer.weight.grad, expected, 1e-5)


@pytest.mark.parametrize("own", [(), (2,)], ids=["shared", "B"])
@pytest.mark.parametrize("through", ["layer", "propagate"])
def test_a_dense_matrix_gets_its_gradient(own, through, path, float64, rng):
    a, x, g = (rng.normal(size=shape) for shape in ((*own, 5, 5), (2, 2, 5, 3), (2, 2, 5, 4)))
    layer = pg.GCNLayer(None, 3, 4, activation=None)
    given = tensor(a, grad=True)
    signal = tensor(x, grad=True)
    w = layer.weight.numpy()
    if through == "layer":
        y = layer(signal, graph=given)
    else:
        y = pg.propagate(signal, given) @ layer.weight
    y.backward(tensor(g))
    each = a[..., None, :, :]
    close(y, each @ x @ w)
    close(signal.grad, each.swapaxes(-1, -2) @ g @ w.T)
    close(given.grad, np.einsum("btif,btjf->" + "b" * len(own) + "ij", g, x @ w))


def test_a_parameter_as_the_graph_is_trained_with_the_layer():
    a = paddle.create_parameter([4, 4], "float32")
    layer = pg.GCNLayer(a, 2, 3, activation=None)
    assert any(parameter is a for parameter in layer.parameters()) and "[4, 4]" in repr(layer)
    layer(paddle.ones([4, 2])).sum().backward()
    assert a.grad.numpy().all()


@pytest.mark.parametrize(
    "build",
    [
        lambda w: pg.Graph(w),
        lambda w: pg.Graph([[w[0, 0], w[0, 1]], [w[1, 0], w[1, 1]]]),
        lambda w: pg.renormalize(w),
        lambda w: pg.GCN(w),
        lambda w: pg.GCNLayer(w.to_sparse_coo(2), 1, 1),
        lambda w: pg.Graph(np.eye(2), positions=w),
        lambda w: pg.Graph.from_edges([[0, 1], [1, 0]], 2, w[0]),
        lambda w: pg.Graph.from_edges([[0, 1], [1, 0]], 2, edge_features=w),
        lambda w: pg.Graph.from_tensors([[0, 1], [1, 0]], [0, 0], weights=w[0]),
    ],
)
def test_no_gradient_is_dropped_in_silence(build):
    with pytest.raises(ValueError, match="needs a gradient.*edge_weights="):
        build(tensor(np.ones((2, 2), "float32"), grad=True))
    build(paddle.ones([2, 2]))


def test_a_lone_layer_trains_in_paddle_model_and_takes_its_graph_by_position():
    layer = pg.GCNLayer(pg.grid_graph(2, 2), 1, 1, activation=None)
    graph = pg.grid_graph(1, 4)
    model = paddle.Model(layer)
    x = paddle.rand([3, 4, 1])
    model.prepare(paddle.optimizer.SGD(0.1, layer.parameters()), paddle.nn.MSELoss())
    model.fit([(x.numpy(), np.full((3, 4, 1), 5, "float32"))] * 5, verbose=0)
    assert layer.bias.item() > 1
    close(layer(x, graph), layer(x, graph=graph), 0)


def test_edge_weights_of_a_wrong_shape_are_named_with_the_cause():
    layer = pg.GCNLayer(pg.Graph.from_edges([[0, 0, 1, 2], [1, 1, 2, 0]], 3, [1, 1, 1, 0]), 1, 1)
    with pytest.raises(ValueError, match=r"\[2\], got \[4\].*4 edges given.*merged.*weight 0"):
        layer(paddle.ones([3, 1]), edge_weights=paddle.ones([4]))
    with pytest.raises(ValueError, match=r"\[2\] or \[5, 2\] or \[5, 4, 2\], got \[4, 2\]"):
        layer(paddle.ones([5, 4, 3, 1]), edge_weights=paddle.ones([4, 2]))
    with pytest.raises(TypeError, match="needs a Graph"):
        layer(paddle.ones([3, 1]), graph=np.eye(3), edge_weights=paddle.ones([3]))


@pytest.mark.parametrize("activation", [None, "relu"])
@pytest.mark.parametrize("shape", [(6, 3), (1, 6, 3), (2, 6, 3), (6, 70)])
@pytest.mark.parametrize("has_bias", [True, False])
def test_inference_equals_the_formula(activation, shape, has_bias, float64, rng):
    graph = pg.grid_graph(2, 3)
    x = rng.normal(size=shape)
    bias = has_bias * rng.normal(size=4)
    start = paddle.nn.initializer.Assign(bias) if has_bias else False
    layer = pg.GCNLayer(graph, shape[-1], 4, activation=activation, bias_attr=start)
    linear = graph.renormalized().toarray() @ x @ layer.weight.numpy() + bias
    with paddle.no_grad():
        close(layer(tensor(x)), linear.clip(0) if activation else linear)
