import numpy as np
from helpers import close, random_adjacency
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from paddle_gcn.graph.sampling import sample_blocks


@given(st.integers(0, 999), st.integers(1, 6))
def test_blocks_hold_real_edges_up_to_the_limit(seed, limit):
    rng = np.random.default_rng(seed)
    a, targets = random_adjacency(rng, 15), rng.permutation(15)[:4]
    nodes, blocks = sample_blocks(sparse.csr_array(a), targets, [limit, limit], rng)
    assert len(set(nodes)) == len(nodes) and nodes[:4].tolist() == targets.tolist()
    for block in (each.toarray() for each in blocks):
        rows = a[nodes[: len(block)]]
        close(block, rows[:, nodes[: block.shape[1]]] * (block > 0))
        close((block > 0).sum(axis=1), np.minimum((rows > 0).sum(axis=1), limit))


def test_every_neighbour_has_the_same_chance(rng):
    a = sparse.csr_array((np.arange(4000) < 7) * np.ones((4000, 1)))
    nodes, (block,) = sample_blocks(a, np.arange(4000), [3], rng)
    close(block.sum(axis=0)[:7] / 4000, np.full(7, 3 / 7), 0.02)
