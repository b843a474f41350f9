import formulas
import networkx
import numpy as np
import pytest
from helpers import close, random_adjacency
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import paddle_gcn as pg


def test_a_hat_of_a_path():
    side = 6**-0.5
    expected = [[1 / 2, side, 0], [side, 1 / 3, side], [0, side, 1 / 2]]
    close(pg.renormalize(pg.grid_adjacency(1, 3)).toarray(), expected)


@given(st.integers(1, 7), st.integers(1, 7), st.sampled_from([4, 8]))
def test_the_grid_joins_exactly_the_near_pixels(height, width, neighbours):
    graph = pg.grid_graph(height, width, neighbours)
    pixels = np.array([divmod(node, width) for node in range(height * width)])
    gaps = np.abs(pixels[:, None] - pixels)
    expected = (gaps.sum(axis=2) if neighbours == 4 else gaps.max(axis=2)) == 1
    close(graph.positions, pixels)
    close(graph.adjacency.toarray(), expected)
    assert pg.grid_adjacency(height, width, neighbours).nnz == expected.sum()


def test_a_million_pixels_stay_sparse():
    assert pg.renormalize(pg.grid_adjacency(1000, 1000)).nnz == 5 * 10**6 - 4000


@given(st.integers(0, 999), st.integers(1, 12), st.booleans())
def test_operators_equal_their_dense_formulas(seed, nodes, directed):
    a = random_adjacency(np.random.default_rng(seed), nodes, directed)
    graph = pg.Graph(a)
    eye = np.eye(nodes)
    close(graph.renormalized().toarray(), formulas.normalized(a + eye))
    close(graph.first_order().toarray(), eye + formulas.normalized(a))
    close(graph.laplacian().toarray(), formulas.laplacian(a))
    close(graph.laplacian(normalized=False).toarray(), np.diag(a.sum(axis=1)) - a)
    assert graph.is_directed == (a != a.T).any() and not graph.symmetrized().is_directed


def test_a_self_loop_gains_one_and_nobody_can_change_a_graph():
    a = sparse.csr_array([[1.0, 1.0], [1.0, 0.0]])
    graph = pg.Graph(a)
    close(pg.renormalize(a).toarray(), formulas.normalized(np.array([[2.0, 1], [1, 1]])))
    close(a.toarray(), [[1, 1], [1, 0]])
    a.data[:] = 5
    graph.adjacency.data[:] = 7
    close(graph.adjacency.toarray(), [[1, 1], [1, 0]])


def test_duplicate_edges_add_in_every_format():
    twice = sparse.coo_array(([True, True], ([1, 1], [0, 0])), shape=(3, 3))
    for graph in (pg.Graph(twice), pg.Graph.from_edges([[0, 0], [1, 1]], 3)):
        close(graph.adjacency.toarray(), [[0, 0, 0], [2, 0, 0], [0, 0, 0]])
    assert pg.Graph.from_edges([], 2).num_edges == 0


@pytest.mark.parametrize("weight", [-2.0, np.nan, np.inf])
def test_a_bad_weight_is_named(weight):
    with pytest.raises(ValueError, match=rf"\[1, 0\] is {weight}"):
        pg.Graph([[0, 1], [weight, 0]])


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([[0], [-1]], "node -1"),
        ([[3], [0]], "node 3"),
        ([[0.5], [1]], "integers"),
        ([[0, 1], [1, 2], [2, 0]], r"\[2, E\]"),
    ],
)
def test_bad_edges_are_named(edges, message):
    with pytest.raises(ValueError, match=message):
        pg.Graph.from_edges(edges, 3)


def test_networkx_edges_point_from_source_to_target():
    graph = networkx.DiGraph([("a", "b", {"weight": 3})])
    graph.add_node("alone")
    close(pg.Graph.from_networkx(graph).adjacency.toarray(), [[0, 0, 0], [3, 0, 0], [0, 0, 0]])


def test_a_batch_is_block_diagonal(rng):
    blocks = [random_adjacency(rng, nodes) for nodes in (3, 1, 4)]
    first, *rest = map(pg.Graph, blocks)
    batch = pg.Graph.batch([first, pg.Graph.batch(rest)])
    close(batch.adjacency.toarray(), sparse.block_diag(blocks).toarray())
    assert batch.graph_ids.tolist() == [0, 0, 0, 1, 2, 2, 2, 2]


@given(st.integers(0, 999), st.integers(1, 15))
def test_coarsening_is_a_maximal_matching_that_sums_weights(seed, nodes):
    a = random_adjacency(np.random.default_rng(seed), nodes, density=0.15)
    coarse, clusters = pg.coarsen(pg.Graph(a))
    members = np.eye(coarse.num_nodes)[clusters]
    joined = (a + a.T) * (1 - np.eye(nodes)) > 0
    sizes = members.sum(axis=0)
    same = members @ members.T - np.eye(nodes) > 0
    single = sizes[clusters] == 1
    assert set(sizes) <= {1, 2} and joined[same].all() and not joined[single][:, single].any()
    close(coarse.adjacency.toarray(), members.T @ a @ members * (1 - np.eye(coarse.num_nodes)))


def test_coarsening_prefers_heavy_edges():
    square = pg.Graph.from_edges([[0, 1, 2, 3], [1, 2, 3, 0]], 4, [1, 9, 1, 9]).symmetrized()
    assert pg.coarsen(square)[1].tolist() == [0, 1, 1, 0]


def test_a_list_of_pairs_is_told_what_to_write():
    with pytest.raises(ValueError, match=r"edges\.T"):
        pg.Graph.from_edges([[0, 1], [1, 2], [2, 0]], 3)


EDGE_LISTS = st.lists(st.tuples(*[st.integers(0, 4)] * 2, st.integers(0, 3)), max_size=14)


def labelled(triples):
    """Each edge has its two ends as features."""
    table = np.array(triples, int).reshape(-1, 3)
    return pg.Graph.from_edges(table[:, :2].T, 5, table[:, 2], edge_features=table[:, :2])


def listed(graph):
    return list(zip(map(tuple, graph.edges.T.tolist()), graph.weights.tolist(), strict=True))


@given(EDGE_LISTS, st.permutations(range(5)))
def test_edges_keep_the_callers_order_and_their_features(triples, order):
    graph = labelled(triples)
    expected = {}
    for source, target, weight in triples:
        if weight:
            expected[source, target] = expected.get((source, target), 0) + weight
    assert listed(graph) == list(expected.items())
    close(graph.edge_features, graph.edges.T)

    both = {(s, t): max(w, expected.get((t, s), 0)) for (s, t), w in expected.items()}
    added = {(t, s): w for (s, t), w in expected.items() if (t, s) not in expected}
    assert listed(graph.symmetrized()) == list((both | added).items())
    features = [*expected, *((s, t) for t, s in added)]
    assert list(map(tuple, graph.symmetrized().edge_features.tolist())) == features

    part = graph.subgraph(nodes := order[:3])
    kept = [list(edge) for edge in expected if set(edge) <= set(nodes)]
    assert np.array(nodes)[part.edges].T.tolist() == part.edge_features.tolist() == kept

    batch = pg.Graph.batch([part, graph])
    close(batch.edges, np.hstack([part.edges, graph.edges + 3]))
    close(batch.edge_features, np.vstack([part.edge_features, graph.edge_features]))
    again = pg.Graph.from_tensors(batch.edges, batch.graph_ids, weights=batch.weights)
    assert listed(again) == listed(batch) and again.num_graphs == 2


def test_a_matrix_gives_its_edges_row_by_row():
    assert pg.Graph([[0, 0, 1], [1, 1, 0], [1, 0, 0]]).edges.tolist() == [
        [2, 0, 1, 0],
        [0, 1, 1, 2],
    ]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: pg.Graph.from_edges([[0, 0], [1, 1]], 2, edge_features=[[1], [2]]),
            "0 → 1 is rep",
        ),
        (lambda: pg.Graph.from_edges([[0], [1]], 2, edge_features=[[1], [2]]), r"\[1, D\]"),
        (lambda: pg.Graph.from_edges([[0], [1]], 2, edge_features=[[np.nan]]), "finite"),
        (lambda: pg.Graph.from_edges([[0], [1]], 2, [-1]), "not negative"),
        (lambda: pg.Graph.batch([labelled([]), pg.grid_graph(1, 2)]), "edge_features"),
        (lambda: pg.Graph.from_tensors([[0], [1]], [0, 1]), "joins two graphs"),
        (lambda: pg.Graph.from_tensors([[0], [1]], [0, 0, 2]), "without gaps"),
        (lambda: pg.Graph.from_tensors([[0], [1]], [1, 1, 0]), "count up"),
    ],
)
def test_what_would_be_misread_is_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@given(st.integers(0, 999), st.integers(1, 15), st.integers(1, 6))
def test_each_node_gathers_from_its_nearest_others(seed, nodes, k):
    points = np.random.default_rng(seed).integers(3, size=(nodes, 2))  # Many coincide.
    graph = pg.knn_graph(points, k)
    k = min(k, nodes - 1)
    sources, targets = graph.edges
    distances = np.linalg.norm(points[:, None] - points, axis=2) + 99 * np.eye(nodes)
    close(distances[targets, sources].reshape(nodes, k), np.sort(distances)[:, :k])
    close(graph.positions, points)
