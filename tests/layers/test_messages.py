"""The four functions of message passing, and layers that users write with them."""

import numpy as np
import paddle
import pytest
from helpers import close, random_adjacency, tensor
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kinds import shuffled_graph
from scipy import special

import paddle_gcn as pg


def by_target(graph, values, reduce):
    groups = [values[..., graph.edges[1] == node, :] for node in range(graph.num_nodes)]
    return np.stack([reduce(g, axis=-2) if g.size else g.sum(axis=-2) for g in groups], axis=-2)


def softmax(graph, scores):
    result = np.empty_like(scores)
    for node in set(graph.edges[1]):
        chosen = graph.edges[1] == node
        result[..., chosen, :] = special.softmax(scores[..., chosen, :], axis=-2)
    return result


def weighted(graph, x, weights):
    return by_target(graph, weights[..., None] * x[..., graph.edges[0], :], np.sum)


# The inputs ("n" on nodes, "e" on edges, "w" weights), ours, and the same by loops in NumPy.
CASES = {
    "propagate": ("n", lambda g, x: pg.propagate(x, g), lambda g, x: weighted(g, x, g.weights)),
    "matrix": (
        "n",
        lambda g, x: pg.propagate(x, -g.adjacency),
        lambda g, x: weighted(g, x, -g.weights),
    ),
    "weights": ("nw", lambda g, x, w: pg.propagate(x, g, w), weighted),
    "source": ("n", lambda g, x: pg.gather(x, g), lambda g, x: x[..., g.edges[0], :]),
    "target": ("n", lambda g, x: pg.gather(x, g, "target"), lambda g, x: x[..., g.edges[1], :]),
    "sum": ("e", lambda g, m: pg.aggregate(m, g), lambda g, m: by_target(g, m, np.sum)),
    "mean": ("e", lambda g, m: pg.aggregate(m, g, "mean"), lambda g, m: by_target(g, m, np.mean)),
    "max": ("e", lambda g, m: pg.aggregate(m, g, "max"), lambda g, m: by_target(g, m, np.max)),
    "softmax": ("e", lambda g, s: pg.edge_softmax(s, g), softmax),
}


@pytest.mark.parametrize("case", CASES)
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 999), st.integers(1, 12), st.lists(st.integers(1, 3), max_size=3))
def test_values_and_gradients_equal_plain_loops(case, path, seed, nodes, leading):
    rng = np.random.default_rng(seed)
    (kinds, ours, plain) = CASES[case]
    graph = shuffled_graph(rng, random_adjacency(rng, nodes))
    channels = rng.integers(1, 20)
    shapes = {"n": (nodes, channels), "e": (graph.num_edges, channels), "w": (graph.num_edges,)}
    arrays = [rng.normal(size=(*leading, *shapes[kind])) for kind in kinds]
    y = ours(graph, *(inputs := [tensor(array, grad=True) for array in arrays]))
    close(y, plain(graph, *arrays))
    if graph.num_edges:
        upstream = rng.normal(size=y.shape)
        steps = [rng.normal(size=a.shape) for a in arrays]
        y.backward(tensor(upstream))
        high, low = (
            plain(graph, *(a + size * step for a, step in zip(arrays, steps, strict=True)))
            for size in (1e-7, -1e-7)
        )
        slope = sum((x.grad.numpy() * step).sum() for x, step in zip(inputs, steps, strict=True))
        close(slope, ((high - low) * upstream).sum() / 2e-7, 1e-5)


def test_the_softmax_survives_huge_scores_and_masks(path):
    scores = tensor(np.float32([[1e4], [-1e4], [-np.inf], [1e4], [-2e4]]))
    graph = pg.Graph.from_edges([[0, 1, 2, 3, 0], [0, 0, 0, 0, 1]], 4)
    close(pg.edge_softmax(scores, graph)[:, 0], [0.5, 0, 0, 0.5, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: pg.gather(paddle.ones([2, 1]), g), r"gather expects \[3, C\]"),
        (lambda g: pg.gather(paddle.ones([3, 1]), g, "src"), "'source', 'target'"),
        (lambda g: pg.aggregate(paddle.ones([3, 1]), g), r"\[2, C\].*merged"),
        (lambda g: pg.aggregate(paddle.ones([2, 1]), g, "min"), "'mean'"),
        (lambda g: pg.edge_softmax(paddle.ones([2]), g), r"\[2, C\]"),
        (lambda g: pg.propagate(paddle.ones([3, 1]), g, paddle.ones([3])), "merged"),
        (lambda g: pg.propagate(paddle.ones([3, 1]), paddle.ones([2, 5])), "from_edges"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(pg.Graph.from_edges([[0, 0, 1], [1, 1, 2]], 3))


class Blind(pg.GraphLayer):
    def convolve(self, x, graph):
        return pg.aggregate(pg.gather(x, graph), graph, "max")


def test_a_users_layer_gets_its_activation_and_refuses_what_its_convolve_does_not_name():
    x = tensor(np.float32([[-1], [2]]))
    close(Blind(pg.grid_graph(1, 2), 1, 1)(x), [[2], [0]])
    close(Blind(None, 1, 1, activation=None)(x, graph=pg.grid_graph(1, 2)), [[2], [-1]])
    with pytest.raises(ValueError, match="Blind takes no edge_weights="):
        Blind(pg.grid_graph(1, 2), 1, 1)(x, edge_weights=[1, 1])


@pytest.mark.parametrize("kind", [pg.GINELayer, pg.GatedGCNLayer])
def test_edge_features_are_never_ignored_unasked(kind, rng):
    graph = shuffled_graph(rng, np.ones((3, 3)))
    x = paddle.ones([3, 1])
    assert kind(graph, 1, 4).edge_input.weight.shape[0] == 2
    with pytest.raises(ValueError, match="num_edge_features=2"):
        kind(None, 1, 4)(x, graph=graph)
    with pytest.raises(ValueError, match="built for 2 edge features, and got none"):
        kind(graph, 1, 4)(x, graph=pg.grid_graph(1, 3))


@pytest.mark.parametrize(
    "apply",
    [
        lambda x: pg.GridPool(2, 3)(x),
        lambda x: pg.ClusterPool([0, 1, 0, 1, 2, 2], reduce="mean")(x),
        lambda x: pg.readout(x, pg.Graph.batch([pg.grid_graph(1, 3)] * 2)),
        lambda x: pg.laplacian_regularizer(x, pg.grid_graph(2, 3)),
        lambda x: pg.TopKPool(pg.grid_graph(2, 3), 1)(x)[0],
        lambda x: pg.TopKPool(pg.grid_graph(2, 3), 1)(x)[1],
        lambda x: pg.GATLayer(pg.grid_graph(2, 3), 1, 2).attention_weights(x)[1],
        lambda x: pg.ImageClassifier("gcn", (2, 3, 1)).eval()(x),
        lambda x: pg.GCN(pg.grid_graph(2, 3))(x),
    ],
)
def test_everything_else_takes_leading_axes_too(apply, path):
    def seeded(x):
        paddle.seed(0)
        return apply(x).numpy()

    x = paddle.rand([2, 3, 6, 1])
    close(seeded(x), np.array([[seeded(one) for one in row] for row in x]), 1e-5)


def test_a_layer_that_needs_edge_features_says_so():
    class Summed(pg.GraphLayer):
        def convolve(self, x, graph, edge_features):
            return x + pg.aggregate(edge_features, graph)

    with pytest.raises(ValueError, match="Summed needs edge features"):
        Summed(pg.grid_graph(1, 2), 1, 1)(paddle.ones([2, 1]))
