import collections
import tracemalloc

import numpy as np
import pytest
from helpers import close, random_adjacency, tensor
from hypothesis import given
from hypothesis import strategies as st
from kinds import dense, shuffled_graph

import paddle_gcn as pg


@given(st.integers(0, 999), st.lists(st.integers(0, 6), max_size=3), st.sampled_from([0, 0.1, 0.8]))
def test_each_node_draws_real_edges_once_up_to_the_limit_of_its_hop(seed, limits, density):
    rng = np.random.default_rng(seed)
    a = random_adjacency(rng, 25, density=density)
    first = rng.permutation(25)[:3]
    graph = shuffled_graph(rng, a, positions=rng.random((25, 2)))
    nodes, sample = pg.sample_neighbours(graph, first, limits, seed=seed)
    assert len(set(nodes)) == len(nodes) and nodes[:3].tolist() == first.tolist()
    drawn = sample.adjacency.toarray()
    close(drawn, a[nodes][:, nodes] * (drawn > 0))
    close(sample.positions, graph.positions[nodes])
    close(sample.edge_features, dense(graph, graph.edge_features)[tuple(nodes[sample.edges[::-1]])])
    start = 0
    stop = 3
    expected = np.zeros(len(nodes))
    for limit in limits:
        expected[start:stop] = np.minimum((a[nodes[start:stop]] > 0).sum(axis=1), limit)
        start, stop = stop, len({*range(stop), *drawn[start:stop].nonzero()[1]})
    close((drawn > 0).sum(axis=1), expected)
    assert stop == len(nodes) and sample.num_edges == expected.sum()


@pytest.mark.parametrize(("degree", "sets"), [(4, 6), (6, 15)])
def test_every_set_of_neighbours_has_the_same_chance(degree, sets):
    graph = pg.Graph.from_edges(np.indices((degree, 6000)).reshape(2, -1), 6000)
    _, sample = pg.sample_neighbours(graph, np.arange(6000), [2], seed=0)
    counts = collections.Counter(map(tuple, sample.adjacency.indices.reshape(-1, 2)))
    close(np.array([*counts.values()]) / 6000, np.full(sets, 1 / sets), 0.015)


def test_the_seed_decides_the_sample():
    graph = pg.Graph(np.ones((99, 99)))
    a, b, c, d, e = (
        pg.sample_neighbours(graph, [0], [9], seed=seed)[0].tolist()
        for seed in (1, 1, 2, None, None)
    )
    assert a == b != c and d != e


def test_a_whole_neighbourhood_gives_the_outputs_of_the_whole_graph(rng, float64):
    graph = pg.Graph(random_adjacency(rng, 60, density=0.05))
    x = tensor(rng.normal(size=(60, 3)))
    layer = pg.SAGELayer(None, 3, 3)
    nodes, sample = pg.sample_neighbours(graph, tensor([7, 2]), [10**12] * 2)
    whole = layer(layer(x, graph=graph), graph=graph)
    close(layer(layer(x[nodes], graph=sample), graph=sample)[:2], whole[[7, 2]])


def test_a_hub_of_a_large_graph_costs_no_more_than_its_sample():
    star = pg.Graph.from_edges([np.arange(300_000), np.zeros(300_000, int)], 300_000)
    pg.sample_neighbours(star, [0], [5, 5])
    tracemalloc.start()
    pg.sample_neighbours(star, [0], [5, 5])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000


@pytest.mark.parametrize(
    ("nodes", "limits", "message"),
    [([0, 0], [1], "repeats"), ([4], [1], "node 4"), ([0], 3, "each hop"), ([0], [-1], "limits")],
)
def test_bad_arguments_are_named(nodes, limits, message):
    with pytest.raises(ValueError, match=message):
        pg.sample_neighbours(pg.grid_graph(2, 2), nodes, limits)
