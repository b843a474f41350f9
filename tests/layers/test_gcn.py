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
    a, x = random_adjacency(rng, 6) - random_adjacency(rng, 6), rng.normal(size=(6, 2))
    layer = pg.GCNLayer(form(a), 2, 3, activation=None)
    close(layer(tensor(x.astype("float32"))), a @ x @ layer.weight.numpy(), 1e-5)


@pytest.mark.parametrize("widths", [(1, 16), (7, 1), (33, 17), (150, 5)])
@pytest.mark.parametrize("x_learns", [True, False])
def test_every_gradient_equals_the_dense_formula(widths, x_learns, path, float64, rng):
    a = random_adjacency(rng, 120, density=0.05)
    layer, a_hat = pg.GCNLayer(pg.Graph(a), *widths), formulas.normalized(a + np.eye(120))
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
    layer, x = pg.GCNLayer(pg.grid_graph(3, 3), 2, 4), paddle.rand([2, 9, 2])
    y = layer(x)
    (expected,) = paddle.grad(y.sum(), layer.weight)
    compiled = paddle.jit.to_static(paddle.nn.Sequential(layer), full_graph=full_graph)(x)
    compiled.sum().backward()
    close(compiled, y, 1e-5)
    close(layer.weight.grad, expected, 1e-5)
