"""`convolve`, `edge_dot`, `knn_graph` and the options of `propagate`, against dense formulas."""

import gc
import weakref

import numpy as np
import paddle
import pytest
from helpers import close, random_adjacency, tensor
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kinds import shuffled_graph
from paddle.static import InputSpec
from scipy import sparse, spatial

import paddle_gcn as pg
from paddle_gcn.runs import engines

seeded = settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
shapes = given(st.integers(0, 999), st.integers(1, 12), st.lists(st.integers(1, 3), max_size=2))


def awkward(rng, nodes):
    """It may have no edges. Otherwise it has loops, a hub and a lone node."""
    a = random_adjacency(rng, nodes, density=rng.choice([0, 0.3, 0.3, 0.3]))
    a[0] = a.any() * rng.uniform(1, 2, nodes)
    a[-1] = 0
    return shuffled_graph(rng, a)


def check(rng, ours, dense, *arrays):
    y = ours(*(inputs := [tensor(array, grad=True) for array in arrays]))
    close(y, dense(*arrays))
    if y.size:
        y.backward(tensor(upstream := rng.normal(size=y.shape)))
        for number, (x, array) in enumerate(zip(inputs, arrays, strict=True)):
            step = rng.normal(size=array.shape)
            before = arrays[:number]
            after = arrays[number + 1 :]
            high, low = (dense(*before, array + size * step, *after) for size in (1e-7, -1e-7))
            slope = (x.grad.numpy() * step).sum() if array.size else 0.0
            close(slope, ((high - low) * upstream).sum() / 2e-7, 1e-5)


def reduced(a, is_edge, x, reduce):
    """For `[..., N, M, H]` weights."""
    terms = a.repeat(x.shape[-1] // a.shape[-1], axis=-1) * x[..., None, :, :]
    count = is_edge.sum(axis=1)[:, None]
    if reduce == "max":
        return np.where(count, np.where(is_edge[..., None], terms, -np.inf).max(axis=-2), 0)
    return terms.sum(axis=-2) / (count.clip(1) if reduce == "mean" else 1)


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
@seeded
@shapes
def test_propagate_reduces_with_and_without_heads(reduce, path, seed, nodes, leading):
    rng = np.random.default_rng(seed)
    graph = awkward(rng, nodes)
    heads = int(rng.integers(1, 4))
    a = graph.adjacency.toarray()
    x = rng.normal(size=(*leading, nodes, heads * rng.integers(1, 20)))

    def dense(x, weights):
        matrix = np.zeros((*weights.shape[:-2], nodes, nodes, weights.shape[-1]))
        matrix[..., graph.edges[1], graph.edges[0], :] = weights
        return reduced(matrix, a != 0, x, reduce)

    own = (np.ones(graph.num_edges) if reduce == "max" else graph.weights)[:, None]
    check(rng, lambda x: pg.propagate(x, graph, reduce=reduce), lambda x: dense(x, own), x)
    weights = rng.normal(size=(*leading * rng.integers(2), graph.num_edges, heads))
    check(
        rng, lambda x, w: pg.propagate(x, graph, w, reduce=reduce, heads=heads), dense, x, weights
    )
    one = pg.propagate(tensor(x), graph, weights[..., 0], reduce=reduce)
    close(one, dense(x, weights[..., :1]))


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
@pytest.mark.parametrize("form", [np.array, sparse.coo_array, tensor])
def test_a_matrix_may_be_rectangular(reduce, form, path, rng):
    a = random_adjacency(rng, 7)[:4] * [[1], [0], [-1], [1]]
    factors = (a != 0) * 1.0 if reduce == "max" else a
    dense = lambda x: reduced(factors[..., None], a != 0, x, reduce)  # noqa: E731
    check(rng, lambda x: pg.propagate(x, form(a), reduce=reduce), dense, rng.normal(size=(2, 7, 3)))


def test_the_max_of_one_wide_sample_is_shared_between_threads(rng):
    graph = pg.knn_graph(rng.random((900, 2)), 9)
    x = rng.normal(size=(900, 70))
    nearest = graph.edges[0].reshape(-1, 9)
    check(rng, lambda x: pg.propagate(x, graph, reduce="max"), lambda x: x[nearest].max(axis=1), x)


@seeded
@shapes
def test_edge_dot_reads_a_at_the_target(path, seed, nodes, leading):
    rng = np.random.default_rng(seed)
    graph = awkward(rng, nodes)
    heads = int(rng.integers(1, 4))
    width = rng.choice([1, 5, 16, 64])

    def dense(*ends):
        a, b = (each.reshape(*leading, nodes, heads, width) for each in ends)
        return np.einsum("...ihd,...jhd->...ijh", a, b)[..., graph.edges[1], graph.edges[0], :]

    a, b = rng.normal(size=(2, *leading, nodes, heads * width))
    check(rng, lambda a, b: pg.edge_dot(a, b, graph, heads=heads), dense, a, b)


@seeded
@shapes
def test_convolve_sums_over_graphs_matrices_and_the_identity(path, seed, nodes, leading):
    rng = np.random.default_rng(seed)
    graphs = [awkward(rng, nodes) for _ in range(rng.integers(1, 4))]
    matrices = [graph.adjacency.toarray() for graph in graphs]
    terms = list(graphs)
    for number, kind in enumerate(rng.integers(6, size=len(graphs))):
        if kind < 3:
            matrices[number] = np.eye(nodes) if kind == 0 else -matrices[number]
            terms[number] = (None, tensor(matrices[number]), matrices[number])[kind]
    name, function = [(None, lambda y: y), ("relu", lambda y: y.clip(0)), ("tanh", np.tanh)][
        seed % 3
    ]
    check(
        rng,
        lambda x, weight, bias: pg.convolve(x, terms, weight, bias, name),
        lambda x, w, bias: function(np.einsum("kij,...jc,kcf->...if", matrices, x, w) + bias),
        *(rng.normal(size=shape) for shape in ((*leading, nodes, 5), (len(terms), 5, 3), 3)),
    )


def test_convolve_takes_two_sided_edges_and_learns_a_dense_matrix(path, rng):
    x, weight, a, b = (rng.normal(size=size) for size in ((5, 3), (2, 3, 4), (3, 5), (3, 5)))
    dense = lambda x, a: a @ x @ weight[0] + b @ x @ weight[1]  # noqa: E731
    check(rng, lambda x, a: pg.convolve(x, [a, b], tensor(weight)), dense, x, a)
    check(rng, lambda x: pg.convolve(x, [a, b], tensor(weight)), lambda x: dense(x, a), x)


def test_convolve_forgets_a_graph_that_is_gone(rng):
    kept = pg.grid_graph(2, 3)
    x = rng.normal(size=(6, 1))
    weight = np.ones((2, 1, 1))
    for _ in range(20):  # A new graph may take the address of the last.
        fresh = pg.Graph(random_adjacency(rng, 6))
        y = pg.convolve(tensor(x), [kept, fresh], tensor(weight))
        close(y, (kept.adjacency + fresh.adjacency) @ x)
    last = weakref.ref(fresh._operator)
    fresh = None
    gc.collect()
    assert last() is None and len(kept._operator._derived["stacks"]) < 3


def distances_in(points, graph):
    return np.linalg.norm(np.subtract(*points.astype(float)[graph.edges]), axis=1)


@seeded
@given(st.integers(0, 999), st.sampled_from([1, 3, 9, 40]), st.sampled_from("fd"))
def test_each_graph_of_a_batch_has_its_own_nearest(seed, dimensions, dtype):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 7, 30, 420], rng.integers(1, 4))
    k = int(rng.integers(1, 12))
    ids = np.repeat(np.arange(len(sizes)), sizes)
    # Far from the origin a product loses the distances, and rounded points have ties.
    points = (rng.normal(size=(len(ids), dimensions)).round(seed % 3) + 1000 * (seed % 2)).astype(
        dtype
    )
    graph = pg.knn_graph(tensor(points, grad=True), k, graph_ids=ids)
    apart = spatial.distance.cdist(points, points)
    apart[(ids[:, None] != ids) | np.eye(len(ids), dtype=bool)] = np.inf
    least = np.sort(apart, axis=1)[:, :k]
    close(distances_in(points, graph), least[np.isfinite(least)], 1e-5)
    assert np.isfinite(apart[tuple(graph.edges)]).all() and graph.adjacency.nnz == graph.num_edges
    assert graph.graph_ids.tolist() == ids.tolist() and graph.positions.dtype == float
    close(graph.positions, points)


def test_the_nearest_are_exact_where_a_product_loses_their_distances(rng):
    points = (rng.normal(size=(300, 40)) + 3000 * rng.integers(2, size=(300, 1))).astype("f")
    nearest = np.argsort(spatial.distance.cdist(points, points), axis=1)[:, 1:6]
    assert pg.knn_graph(points, 5).edges[0].tolist() == nearest.ravel().tolist()


def test_leading_axes_are_graphs(rng):
    points = rng.normal(size=(2, 3, 8, 20))
    each = pg.Graph.batch(pg.knn_graph(own, 3) for own in points.reshape(6, 8, 20))
    graph = pg.knn_graph(tensor(points), 3)
    assert graph.edges.tolist() == each.edges.tolist() and graph.num_graphs == 6


class Everything(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.weight = self.create_parameter([3, 4, 4])

    def forward(self, x, edges, graph_ids):
        given = pg.Graph.from_tensors(edges, graph_ids)
        near = pg.knn_graph(x, 3, graph_ids=graph_ids)
        scores = pg.edge_dot(x, 2 * x + 1, given, heads=2)
        parts = [pg.propagate(x, given, scores, reduce=r, heads=2) for r in ("sum", "mean", "max")]
        parts += [pg.propagate(x, near, reduce=r) for r in ("mean", "max")]
        parts.append(pg.propagate(x, pg.knn_graph(x.reshape([-1, 3, 4]), 1)))
        return paddle.concat([*parts, pg.convolve(x, [None, given, near], self.weight)], axis=1)


@pytest.mark.parametrize("engine", ["paddle", "onnx"])
def test_they_export_with_the_graph_as_an_input(engine, rng):
    network = Everything()
    specs = [InputSpec([None, 4], "float32", "x"), InputSpec([2, None], "int64", "edges")]
    paddle.jit.save(network, "model", [*specs, InputSpec([None], "int64", "graph_ids")])
    if engine == "onnx":
        pytest.importorskip("paddle2onnx", reason="paddle2onnx is not installed")
    run = engines.inference("model", {}) if engine == "paddle" else engines.onnx("model", {}, True)
    for sizes in ((9, 1, 2), (1, 1, 1), (6,)):
        graphs = [pg.Graph(random_adjacency(rng, size) * (size > 1) > 0) for size in sizes]
        inputs = pg.collate([(rng.normal(size=(g.num_nodes, 4)).astype("f"), g) for g in graphs])
        close(
            run(dict(zip(("x", "edges", "graph_ids"), inputs, strict=True))),
            network(*map(tensor, inputs)),
            1e-4,
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, g: pg.edge_dot(x, x[:, :3], g), r"\[3, 4\] and \[3, 3\]"),
        (lambda x, g: pg.edge_dot(x, x, g, heads=3), r"3 heads.*\[3, 4\]"),
        (lambda x, g: pg.propagate(x, g, heads=3), r"3 heads.*\[3, 4\]"),
        (lambda x, g: pg.propagate(x, g, paddle.ones([4]), heads=2), r"\[4, 2\], got \[4\]"),
        (lambda x, g: pg.propagate(x, g, paddle.ones([4, 1])), "need heads=H"),
        (lambda x, g: pg.propagate(x, g, reduce="min"), "'mean'"),
        (lambda x, g: pg.propagate(x, np.ones((3, 5))), r"\[3, 5\].*\[3, 4\]"),
        (lambda x, g: pg.propagate(x, np.array([[0, 1, 2], [1, 2, 0]])), "from_edges"),
        (lambda x, g: pg.propagate(x[None], paddle.ones([1, 3, 3]), reduce="max"), "one matrix"),
        (lambda x, g: pg.convolve(x, [g, pg.grid_graph(2, 2)], x), r"\[4, 4\].*\[3, 4\]"),
        (lambda x, g: pg.convolve(x, [None, np.ones((5, 3))], x), r"\[3, 3\].*\[5, 3\]"),
        (lambda x, g: pg.convolve(x, [None, g], x[None]), r"\[2, 4, F\]; got \[1, 3, 4\]"),
        (lambda x, g: pg.knn_graph(x, 1, graph_ids=[0, 0]), r"\[2\] and \[3, 4\]"),
        (lambda x, g: pg.knn_graph(x[0], 1), r"got \[4\]"),
        (lambda x, g: pg.knn_graph(x * np.nan, 1), "finite"),
        (lambda x, g: pg.knn_graph(np.r_[np.ones((3, 20)), np.full((1, 20), np.inf)], 1), "finite"),
    ],
)
def test_a_wrong_shape_is_named_beside_the_right_one(call, message):
    with pytest.raises(ValueError, match=message):
        call(paddle.ones([3, 4]), pg.grid_graph(1, 3))


def test_a_frozen_adjacency_is_followed_saved_and_trained_later(path):
    matrix = paddle.create_parameter([3, 3], "float32")
    x = paddle.rand([3, 2])
    matrix.stop_gradient = True
    layer = pg.GCNLayer(matrix, 2, 2, activation=None)
    matrix.set_value(2 * paddle.eye(3))
    matrix.stop_gradient = False
    close(y := layer(x), 2 * x @ layer.weight, 1e-6)
    y.sum().backward()
    assert "graph" in layer.state_dict() and matrix.grad.numpy().any()
