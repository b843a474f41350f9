"""The methods that map a graph to a graph."""

import formulas
import numpy as np
import pytest
from helpers import close, random_adjacency, tensor
from hypothesis import given
from hypothesis import strategies as st
from kinds import dense, shuffled_graph

import paddle_gcn as pg


@st.composite
def batches(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    density = draw(st.sampled_from([0, 0.2, 1]))
    sizes = rng.integers(1, 7, 3)
    matrices = [random_adjacency(rng, size, density=density) for size in sizes]
    return pg.Graph.batch(
        shuffled_graph(rng, a, positions=rng.random((len(a), 2))) for a in matrices
    )


def check(result, graph, expected):
    close(result.adjacency.toarray(), expected)
    assert result.num_edges == np.count_nonzero(expected)
    close(result.graph_ids, graph.graph_ids)
    close(result.positions, graph.positions)
    features = dense(graph, graph.edge_features) * (expected != 0)[..., None]
    close(dense(result, result.edge_features), features)
    kept = graph.edges[:, expected[tuple(graph.edges[::-1])] != 0]
    close(result.edges[:, : kept.shape[1]], kept)


@given(batches())
def test_each_equals_its_formula_and_keeps_the_rest(graph):
    a = graph.adjacency.toarray()
    mask = graph.edge_features[:, 0] > 0
    check(graph.with_self_loops(), graph, a + np.eye(len(a)))
    check(graph.normalized(), graph, formulas.normalized(a))
    check(graph.normalized("row"), graph, a / a.sum(axis=1, keepdims=True).clip(1e-9))
    check(graph.with_self_loops().normalized(), graph, graph.renormalized().toarray())
    check(graph.edge_subgraph(mask), graph, a * dense(graph, mask))
    check(graph.edge_subgraph(tensor(~mask)), graph, a * dense(graph, ~mask))


def test_bad_arguments_are_named():
    graph = pg.grid_graph(1, 2)
    with pytest.raises(ValueError, match=r"\[2\].*\[3\]"):
        graph.edge_subgraph([True] * 3)
    with pytest.raises(TypeError, match="booleans"):
        graph.edge_subgraph([0, 1])
    with pytest.raises(ValueError, match="'symmetric', 'row'"):
        graph.normalized("column")
