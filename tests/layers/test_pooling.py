import numpy as np
import paddle
import pytest
from helpers import close, random_adjacency, tensor

import paddle_gcn as pg

reductions = pytest.mark.parametrize("reduce", ["max", "mean", "sum"])


@reductions
def test_grid_pool_keeps_short_edge_blocks(reduce, path, rng):
    x = rng.normal(size=(2, 5, 3, 11)) - 9
    pool = pg.GridPool(5, 3, reduce=reduce)
    blocks = [x[:, r : r + 2, c : c + 2] for r in (0, 2, 4) for c in (0, 2)]
    expected = np.stack([getattr(block, reduce)(axis=(1, 2)) for block in blocks], axis=1)
    assert pool.output_shape == (3, 2)
    close(pool(tensor(x.reshape(2, 15, 11))), expected)
    close(pool(tensor(x[0].reshape(15, 11))), expected[0])
    assert list(pool(paddle.zeros([0, 15, 11])).shape) == [0, 6, 11]


@pytest.mark.parametrize(
    ("reduce", "gradient"), [("max", [1, 0, 0, 0]), ("mean", [0.25] * 4), ("sum", [1] * 4)]
)
def test_tied_inputs_share_one_gradient(reduce, gradient, path):
    x = tensor(np.ones((4, 1)), grad=True)
    pg.GridPool(2, 2, reduce=reduce)(x).sum().backward()
    close(x.grad[:, 0], gradient)


@pytest.mark.parametrize("node", range(4))
def test_nan_wins_the_maximum(node, path):
    x = np.ones((4, 1))
    x[node] = np.nan
    assert np.isnan(pg.GridPool(2, 2)(tensor(x)).numpy()).all()


@reductions
def test_readout_reduces_each_graph(reduce, path, rng):
    batch = pg.Graph.batch([pg.grid_graph(1, 3), pg.grid_graph(1, 1)])
    x = rng.normal(size=(2, 4, 3))
    expected = np.stack([getattr(x[:, :3], reduce)(axis=1), x[:, 3]], axis=1)
    close(pg.readout(tensor(x), batch, reduce), expected)


def test_clusters_travel_with_the_state_dict_and_the_export():
    x = tensor(np.float32([[[-1], [-2], [-3]]]))
    pool = pg.ClusterPool([0, 0, 1])
    close(pool(x), [[[-1], [-3]]])
    pool.set_state_dict(pg.ClusterPool([0, 1, 1]).state_dict())
    paddle.jit.save(paddle.nn.Sequential(pool), "pool", [paddle.static.InputSpec([None, 3, 1])])
    close(paddle.jit.load("pool")(x), [[[-1], [-2]]])
    close(pool.to(dtype="float64")(x), [[[-1], [-2]]])
    with pytest.raises(ValueError, match="using them all"):
        pg.ClusterPool([0, 2])


def test_topk_gates_the_best_nodes_of_each_graph_and_sample(float64, rng):
    batch = pg.Graph.batch([pg.grid_graph(1, 5), pg.grid_graph(1, 1), pg.grid_graph(2, 2)])
    pool = pg.TopKPool(batch, 3, ratio=0.5)
    x = rng.normal(size=(2, 10, 3))
    y, kept = pool(tensor(x))
    for sample in range(2):
        scores = x[sample] @ pool.weight.numpy() / np.linalg.norm(pool.weight.numpy())
        best = np.sort([*np.argsort(-scores[:5])[:3], 5, *(6 + np.argsort(-scores[6:])[:2])])
        close(kept[sample], best)
        close(y[sample], x[sample, best] * np.tanh(scores[best, None]))
    assert batch.subgraph(kept[0]).graph_ids.tolist() == [0, 0, 0, 1, 2, 2]
    y.sum().backward()
    assert pool.weight.grad.numpy().all()
    paddle.jit.save(pool, "pool", [paddle.static.InputSpec([None, 10, 3], "float64")])
    close(paddle.jit.load("pool")(tensor(x))[0], y)


def test_topk_keeps_only_real_nodes_and_at_least_one():
    batch = pg.Graph.batch([pg.grid_graph(1, 3), pg.grid_graph(1, 2)])
    ones = paddle.nn.initializer.Constant(1)
    x = tensor(np.float32([[-9], [-5], [-7], [-30], [-40]]))
    assert pg.TopKPool(batch, 1, k=10)(x)[1].tolist() == [0, 1, 2, 3, 4]
    assert pg.TopKPool(batch, 1, ratio=0.01, weight_attr=ones)(x)[1].tolist() == [1, 3]


@pytest.mark.parametrize("directed", [True, False])
def test_the_regulariser_is_half_the_weighted_squared_differences(directed, path, rng):
    a = random_adjacency(rng, 6, directed)
    x = rng.normal(size=(6, 2))
    differences = x[:, None] - x
    given = tensor(x, grad=True)
    energy = pg.laplacian_regularizer(given, pg.Graph(a))
    energy.backward()
    close(energy, (a * (differences**2).sum(axis=2)).sum() / 2)
    close(given.grad, ((a + a.T)[..., None] * differences).sum(axis=1))


def test_the_normalized_regulariser_is_that_of_the_normalized_laplacian(path, float64, rng):
    a = random_adjacency(rng, 6) + np.roll(np.eye(6), 1, axis=1)
    x = rng.normal(size=(6, 2))
    undirected = (a + a.T) / 2
    scaled = x / np.sqrt(undirected.sum(axis=1, keepdims=True))
    energy = pg.laplacian_regularizer(tensor(x), pg.Graph(a), normalized=True)
    close(energy, np.sum(x * x) - np.trace(scaled.T @ undirected @ scaled))
