"""Several Python threads share a graph, and so its caches."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import paddle
import pytest
from helpers import close

import paddle_gcn as pg
from paddle_gcn.graph.operator import Cache


@pytest.fixture
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


def test_threads_convolve_a_shared_graph_with_their_own(frequent_switches):
    shared = pg.grid_graph(5, 5)
    x = paddle.rand([25, 4])
    weight = paddle.rand([2, 4, 4])
    first, second = x.numpy() @ weight.numpy()
    kept = [pg.Graph(np.eye(25)) for _ in range(200)]  # They make the cache slow to prune.
    for graph in kept:
        pg.convolve(x, [shared, graph], weight)

    def check(number):
        own = pg.Graph.from_edges([[number % 25], [3]], 25)
        expected = shared.adjacency @ first + own.adjacency @ second
        close(pg.convolve(x, [shared, own], weight), expected, 1e-5)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(400)))


def test_threads_that_build_an_entry_at_once_get_the_same_one():
    cache = Cache()
    both_building = threading.Barrier(2, timeout=30)

    def build():
        both_building.wait()
        return object()

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(cache.cached, ["key"] * 2, [build] * 2)
    assert first is second
