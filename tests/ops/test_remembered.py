"""Nothing that a call leaves behind may change the next, and no thread may change a result."""

import copy
import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import paddle
import pytest
from helpers import close, tensor

import paddle_gcn as pg
from paddle_gcn.graph.operator import Edges, Operator
from paddle_gcn.ops.kernels.conv import convolution
from paddle_gcn.ops.kernels.edges import rows
from paddle_gcn.ops.kernels.runtime import threads, work_queue

GRID = pg.grid_graph(12, 12)
BUILDERS = {
    "gcn": lambda: pg.GCNLayer(GRID, 16, 16),
    "gin": lambda: pg.GINLayer(GRID, 16, 16),
    "gat": lambda: pg.GATLayer(GRID, 16, 16, heads=2),
    "block": lambda: pg.Block(pg.MoNetLayer(GRID, 16, 16, activation=None, bias_attr=False)),
}


@pytest.fixture(autouse=True)
def same_threads_afterwards():
    before = threads.get_num_threads()
    yield
    pg.set_num_threads(before)


def inner(layer):
    return getattr(layer, "layer", layer)


def new_weight(layer, call):
    inner(layer).weight = paddle.create_parameter(inner(layer).weight.shape, "float32")


CHANGES = {
    "shape": lambda layer, call: call.update(x=paddle.randn([9, 144, 16])),
    "graph": lambda layer, call: call.update(graph=pg.grid_graph(9, 16, 8)),
    "own graph": lambda layer, call: setattr(inner(layer), "graph", pg.grid_graph(16, 9)),
    "values": lambda layer, call: inner(layer).weight.set_value(-inner(layer).weight),
    "weight": new_weight,
    "type": lambda layer, call: (
        call.update(x=call["x"].astype("float64")) or layer.to(dtype="float64")
    ),
    "activation": lambda layer, call: setattr(inner(layer), "activation", "tanh"),
    "mode": lambda layer, call: layer.eval(),
    "threads": lambda layer, call: pg.set_num_threads(3),
    "hook": lambda layer, call: inner(layer).register_forward_post_hook(lambda _, x, y: y * y),
}


def results(layer, call, with_gradients):
    x = call["x"].detach()
    x.stop_gradient = False
    with paddle.set_grad_enabled(with_gradients):
        y = layer(x, graph=call["graph"])
    gradients = paddle.grad(y.square().sum(), [x, *layer.parameters()]) if with_gradients else []
    return [y, *gradients, *layer.buffers()]


@pytest.mark.parametrize("with_gradients", [True, False])
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", BUILDERS)
def test_a_second_call_equals_that_of_a_fresh_layer(name, change, with_gradients):
    layer = BUILDERS[name]()
    call = {"x": paddle.randn([144, 16]), "graph": None}
    results(layer, call, with_gradients)
    CHANGES[change](layer, call)
    fresh = copy.deepcopy(layer)
    inner(fresh).graph = pg.Graph(
        inner(layer).graph.adjacency, positions=inner(layer).graph.positions
    )
    with pg.portable():
        expected = results(fresh, call, with_gradients)
    for found, wanted in zip(results(layer, call, with_gradients), expected, strict=True):
        scale = float(wanted.abs().max()) + 1
        close(found / scale, wanted / scale, 2e-4)


@pytest.mark.parametrize(("channels", "filters"), [(8, 5), (16, 48), (48, 80), (96, 24), (64, 112)])
@pytest.mark.parametrize("batch", [1, 9])
def test_the_kernel_with_taps_equals_the_dense_formula(channels, filters, batch, rng):
    nodes = 205
    terms = 3
    picks = np.array([rng.permutation(nodes) for _ in range(terms)], np.int32).T.ravel()
    targets = np.flatnonzero(rng.random(nodes * terms) < 0.9).astype(np.int32)
    operator = Operator(
        Edges(picks[targets], targets, nodes, nodes * terms), np.ones(len(targets)), terms
    )
    assert rows.taps_of(operator.transposed(), np.dtype(float))
    assert not rows.taps_of(operator.scaled(2), np.dtype(float))
    a = operator.to_matrix().toarray().reshape(nodes, terms, nodes).swapaxes(0, 1)[:, None]
    shapes = (batch, nodes, channels), (terms, channels, filters), filters, (batch, nodes, filters)
    x, w, b, g = (rng.normal(size=shape) for shape in shapes)
    y, relu_mask = convolution.convolve(operator, x, w, b, True)
    close(y, ((a @ x @ w[:, None]).sum(axis=0) + b).clip(0))
    found = convolution.gradients(
        operator, convolution.SavedForBackward(x, w, relu_mask), g, True, True
    )
    g = g * (y > 0)
    close(found[0], (a.swapaxes(2, 3) @ g @ w.swapaxes(1, 2)[:, None]).sum(axis=0))
    close(found[1], np.einsum("kbnc,bnf->kcf", a @ x, g))
    close(found[2], g.sum(axis=(0, 1)))


def weight_gradient(layer, x):
    return paddle.grad(layer(x).square().sum(), layer.weight)[0].numpy()


def test_a_result_is_the_same_whichever_thread_takes_a_part(monkeypatch):
    pg.set_num_threads(4)
    layer = pg.GCNLayer(pg.grid_graph(28, 28), 32, 32)
    x = paddle.randn([16, 784, 32])
    shared = [weight_gradient(layer, x) for _ in range(5)]
    assert threads._workers.awake or threads._workers._asleep
    monkeypatch.setattr(threads, "_workers", threads._Workers())
    monkeypatch.setattr(threads._Workers, "wake", lambda self, count: None)
    close(shared, [weight_gradient(layer, x)] * 5, 0)


def test_idle_workers_fall_asleep_and_wake_again():
    pg.set_num_threads(2)
    layer = pg.GCNLayer(pg.grid_graph(28, 28), 32, 32)
    x = paddle.randn([16, 784, 32])
    counts = []
    for _ in range(2):
        layer(x)
        while threads._workers.awake:
            time.sleep(0.01)
        counts.append(len(threads._workers._asleep))
    assert counts[0] == counts[1] > 0


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_process_has_workers_of_its_own(rng):
    pg.set_num_threads(2)
    layer = pg.GCNLayer(pg.grid_graph(28, 28), 32, 32)
    x = tensor(rng.random((16, 784, 32), "f"))
    expected = layer(x).numpy()
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: close(layer(x), expected, 0))
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.parametrize(("jobs_missed", "backs_off"), [(0, False), (2, True)])
def test_a_worker_backs_off_only_if_whole_jobs_pass_it_by(jobs_missed, backs_off):
    def serve_while_posting():
        queue = work_queue.new_queue()
        with ThreadPoolExecutor(1) as pool:
            serving = pool.submit(threads._compiled_serve(), queue)
            while not serving.done():
                queue[work_queue._JOBS_POSTED] += jobs_missed
        return serving.result()

    # On a busy machine, the worker may stop waiting before this thread has had a turn.
    assert any(serve_while_posting() for _ in range(200 if backs_off else 1)) == backs_off
