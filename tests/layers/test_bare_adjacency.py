"""No layer takes a plain adjacency for the normalised one."""

import formulas
import numpy as np
import paddle
import pytest
from helpers import close, tensor
from scipy import sparse

import paddle_gcn as pg

A = pg.grid_adjacency(2, 3).toarray().astype("float32")
A_HAT = formulas.normalized(A + np.eye(6)).astype("float32")
REFUSAL = r"Graph\(A\).*A X W.*propagate"
FORMS = {
    "array": np.asarray,
    "booleans": lambda a: a > 0,
    "lists": np.ndarray.tolist,
    "directed": np.triu,
    "no edges": np.zeros_like,
    "scipy": sparse.csr_array,
    "stored zeros": lambda a: sparse.coo_array((a.ravel(), np.indices(a.shape).reshape(2, -1))),
    "tensor": paddle.to_tensor,
    "integer tensor": lambda a: paddle.to_tensor(a, "int64"),
    "coo tensor": lambda a: paddle.to_tensor(a).to_sparse_coo(2),
    "csr tensor": lambda a: paddle.to_tensor(a).to_sparse_csr(),
    "batch": lambda a: paddle.to_tensor(np.stack([a, np.triu(a)])),
    "mixed batch": lambda a: paddle.to_tensor(np.stack([np.eye(6, dtype="f"), a])),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_bare_adjacency_is_refused_wherever_it_is_given(form, path):
    matrix = FORMS[form](A)
    layer = pg.GCNLayer(None, 2, 2)
    x = paddle.ones([2, 6, 2])
    with pytest.raises(ValueError, match=REFUSAL):
        pg.GCNLayer(matrix, 2, 2)
    with pytest.raises(ValueError, match=REFUSAL):
        layer(x, graph=matrix)
    with paddle.no_grad(), pytest.raises(ValueError, match=REFUSAL):
        pg.Block(layer)(x, graph=matrix)


@pytest.mark.parametrize("form", [np.asarray, paddle.to_tensor])
@pytest.mark.parametrize("matrix", [A_HAT, A + np.eye(6, dtype="f"), A / 2])
def test_other_matrices_are_used_as_given(matrix, form):
    layer = pg.GCNLayer(None, 2, 3, activation=None)
    x = paddle.rand([6, 2])
    close(layer(x, graph=form(matrix)), matrix @ (x @ layer.weight).numpy(), 1e-5)


def test_a_learned_matrix_may_start_as_the_adjacency():
    layer = pg.GCNLayer(tensor(A, grad=True), 2, 3, activation=None)
    x = paddle.rand([6, 2])
    close(layer(x), A @ (x @ layer.weight).numpy(), 1e-5)


@pytest.mark.parametrize("form", ["array", "scipy", "tensor"])
def test_both_remedies_give_their_formula(form):
    matrix = FORMS[form](A)
    layer = pg.GCNLayer(pg.Graph(matrix), 2, 3, activation=None)
    x = paddle.rand([6, 2])
    mixed = x @ layer.weight
    close(layer(x), A_HAT @ mixed.numpy(), 1e-5)
    close(pg.propagate(mixed, matrix), A @ mixed.numpy(), 1e-5)


def test_the_classic_network_normalises_its_adjacency():
    first = pg.GCN(A).features[0]
    x = paddle.rand([6, 1])
    linear = A_HAT @ (x @ first.weight).numpy()
    close(first(x), np.logaddexp(0, linear), 1e-5)


@pytest.mark.parametrize(
    "name", ["Spectral", "Polynomial", "Cheb", "SAGE", "GAT", "MoNet", "GIN", "GatedGCN"]
)
def test_the_other_layers_take_no_matrix(name):
    kind = getattr(pg, f"{name}Layer")
    with pytest.raises(TypeError, match=r"Graph\(A\)"):
        kind(A, 2, 4)
    with pytest.raises(TypeError, match=r"Graph\(A\)"):
        kind(pg.Graph(A), 2, 4)(paddle.ones([6, 2]), graph=paddle.to_tensor(A))
