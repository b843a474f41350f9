import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import paddle
import pytest
from helpers import ROOT, close, python, tensor
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, sparse

import paddle_gcn as pg
from paddle_gcn import ops
from paddle_gcn.graph.operator import Operator
from paddle_gcn.ops.kernels.conv import lanes
from paddle_gcn.ops.kernels.dense import mostly_zero
from paddle_gcn.ops.kernels.images.warp import warp
from paddle_gcn.ops.kernels.runtime.simd import CACHED_FLOATS

sizes = st.one_of(st.integers(1, 20), st.integers(120, 300))


@given(sizes, sizes, sizes, st.booleans())
def test_dense_equals_numpy_with_every_gradient(rows, depth, columns, relu):
    rng = np.random.default_rng(0)
    x, w, b, g = (
        rng.normal(size=s) for s in ((rows, depth), (depth, columns), columns, (rows, columns))
    )
    inputs = [tensor(a, grad=True) for a in (x, w, b)]
    linear = x @ w + b
    y = ops.dense(*inputs, relu)
    y.backward(tensor(g))
    close(y, np.maximum(linear, 0) if relu else linear)
    g = g * (linear > 0) if relu else g
    for each, expected in zip(inputs, (g @ w.T, x.T @ g, g.sum(axis=0)), strict=True):
        close(each.grad, expected)


def test_dropout_follows_the_seed_and_its_gradient_follows_the_mask(path):
    x = tensor(np.ones((400, 500), "float32"), grad=True)
    paddle.seed(1)
    y = ops.dropout(x, 0.25, True)
    other = ops.dropout(x, 0.25, True).numpy() > 0
    paddle.seed(1)
    close(ops.dropout(x, 0.25, True), y, 0)
    y.sum().backward()
    close(x.grad, y, 1e-6)
    kept = y.numpy() > 0
    pairs = [kept & other, kept[1:] & kept[:-1], kept[:, 1:] & kept[:, :-1]]
    close([kept.mean(), *(pair.mean() for pair in pairs)], [0.75] + [0.75**2] * 3, 0.004)


def test_warp_equals_scipy(rng):
    images = rng.random((3, 9, 6, 2))
    maps = np.eye(2, 3) + rng.normal(0, 0.4, (3, 2, 3))
    middle = np.array([4, 2.5])
    for image, m, result in zip(images, maps, warp(images, maps), strict=True):
        offset = middle + m[:, 2] - m[:, :2] @ middle
        expected = ndimage.affine_transform(
            image[..., 1], m[:, :2], offset, order=1, mode="nearest"
        )
        close(result[..., 1], expected)


def test_several_python_threads_may_share_a_layer():
    layer = pg.GCNLayer(pg.grid_graph(28, 28), 4, 16)
    inputs = [paddle.rand([8, 784, 4]) for _ in range(12)]
    expected = [layer(x).numpy() for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        close(list(pool.map(lambda x: layer(x).numpy(), inputs)), expected, 0)


POOL = "import paddle, paddle_gcn as pg; print(pg.GridPool(1, 2)(paddle.ones([2, 1])).item())"
SORT = """
import sys, types, numpy as np, paddle_gcn
sys.modules["paddle_gcn.ops"] = ops = types.ModuleType("ops")  # Spares the import of Paddle.
ops.__path__ = [paddle_gcn.__path__[0] + "/ops"]
from paddle_gcn.graph.operator import membership
from paddle_gcn.ops.kernels.edges.rows import rows_of
print(rows_of(membership(np.array([1])).edges).indptr)
"""
OTHER_CPU = """
from llvmlite import binding
features = binding.get_host_cpu_features()
features["avx512f"] = not features.get("avx512f")
binding.get_host_cpu_features = lambda: features
"""


@pytest.mark.slow
def test_a_compile_is_announced_and_happens_again_only_for_a_useless_cache(tmp_path):
    def compiles(before=""):
        cache = {"NUMBA_CACHE_DIR": str(tmp_path / "numba"), "NUMBA_CPU_NAME": "generic"}
        done = python("-c", before + SORT, env=os.environ | cache)
        assert done.stdout == "[0 0 1]\n"
        return "compiling kernels" in done.stderr

    assert compiles() and not compiles()
    for pattern, kept in (("*.nbc", 0), ("*.nbi", 40)):
        for file in (tmp_path / "numba").rglob(pattern):
            file.write_bytes(file.read_bytes()[:kept])
        assert compiles()
    assert not compiles() and compiles(OTHER_CPU)


def test_it_works_where_no_cache_can_be_written(tmp_path):
    shutil.copytree(ROOT / "paddle_gcn", "paddle_gcn", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in place of the folder stops even root from writing there.
    for blocked in ("paddle_gcn/ops/kernels/runtime/__pycache__", "cache"):
        (tmp_path / blocked).touch()
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    done = python("-c", POOL, env=environment)
    assert done.stdout == "1.0\n" and "compiling kernels" in done.stderr


@given(st.integers(7, 13), st.integers(1, 40), st.integers(1, 40), st.booleans(), st.booleans())
def test_the_relu_mask_fused_into_a_large_batch_equals_numpy(
    batch, channels, filters, relu, with_x
):
    check_convolution(batch, channels, filters, relu, with_x)


@given(st.integers(16, 50), st.integers(1, 16), st.integers(1, 8), st.booleans(), st.booleans())
def test_the_lanes_kernel_equals_numpy(batch, channels, filters, relu, with_x):
    assert lanes.suits(
        Operator.from_matrix(sparse.eye_array(103)).after_identity(), batch, channels, filters
    )
    check_convolution(batch, channels, filters, relu, with_x)


@pytest.mark.parametrize("with_x", [False, True])
@pytest.mark.parametrize(
    ("batch", "terms", "channels", "filters"),
    [(1, 1, 17, 23), (1, 2, 35, 35), (1, 1, 128, 128), (1, 1, 131, 40), (5, 1, 81, 81)],
)
def test_a_signal_that_is_prefetched_equals_scipy(batch, terms, channels, filters, with_x):
    rng = np.random.default_rng(0)
    nodes = CACHED_FLOATS // min(channels, filters) + 1
    a = sparse.random_array((terms * nodes, nodes), density=3 / nodes, rng=rng, format="csr")
    shapes = (batch, nodes, channels), (terms * channels, filters), (batch, nodes, filters)
    x, w, g = (rng.normal(size=shape) for shape in shapes)
    inputs = [tensor(x, with_x), tensor(w, True)]
    matrix = Operator.from_matrix(a)
    y = ops.convolve(Operator(matrix.edges, matrix.values, terms), *inputs)
    y.backward(tensor(g))
    z = np.array([(a @ sample).reshape(nodes, -1) for sample in x])
    close(y, z @ w, 1e-5)
    close(inputs[1].grad, np.tensordot(z, g, ([0, 1], [0, 1])), 1e-5)
    if with_x:
        close(inputs[0].grad, np.array([a.T @ s.reshape(-1, channels) for s in g @ w.T]), 1e-5)


def test_a_nan_stays_in_its_own_lane():
    layer = pg.GCNLayer(pg.grid_graph(5, 7), 3, 2, bias_attr=False)
    x = paddle.rand([37, 35, 3])
    x[33, 0, 1] = np.nan
    with pg.portable():
        expected = layer(x).numpy()
    assert np.isnan(expected).sum() == 3 * 2
    close(layer(x), expected, 1e-5)


def check_convolution(batch, channels, filters, relu, with_x):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(2, 110, 103)) * (rng.random((2, 110, 103)) < 0.05)
    shapes = (batch, 103, channels), (2, channels, filters), filters, (batch, 110, filters)
    x, w, b, g = (rng.normal(size=shape) for shape in shapes)
    inputs = [tensor(x, with_x), tensor(w, True), tensor(b, True)]
    z = a[:, None] @ x
    interleaved = Operator.from_matrix(sparse.csr_array(a.swapaxes(0, 1).reshape(220, 103)))
    y = ops.convolve(Operator(interleaved.edges, interleaved.values, terms=2), *inputs, relu)
    y.backward(tensor(g))
    linear = (z @ w[:, None]).sum(axis=0) + b
    close(y, np.maximum(linear, 0) if relu else linear)
    g = g * (linear > 0) if relu else g
    close(inputs[1].grad, np.einsum("kbnc,bnf->kcf", z, g))
    close(inputs[2].grad, g.sum(axis=(0, 1)))
    if with_x:
        close(inputs[0].grad, (a.swapaxes(1, 2)[:, None] @ g @ w.swapaxes(1, 2)[:, None]).sum(0))


@pytest.mark.parametrize("width", [3, 16, 37])
@pytest.mark.parametrize("transposed", [False, True])
def test_skipping_zeros_changes_no_product_and_hides_no_nan(width, transposed, rng):
    a = rng.normal(size=(701, 403)) * (rng.random((701, 403)) < 0.01)
    a[-1, -1] = 2
    a[5, 63] = 3
    a[9, 9] = np.nan
    b = rng.normal(size=(701 if transposed else 403, width))
    bias = rng.normal(size=width)
    expected = (a.T if transposed else a) @ b
    for dtype, tolerance in (("float64", 1e-10), ("float32", 1e-5)):
        x = a.astype(dtype)
        w = b.astype(dtype)
        nonzeros = mostly_zero.find(x)
        assert nonzeros.lists.counts.sum() == np.count_nonzero(a)
        close(nonzeros.times(w, transposed), expected, tolerance)
        if not transposed:
            y = ops.dense(tensor(x), tensor(w), tensor(bias.astype(dtype)), True)
            close(y, np.maximum(expected + bias, 0), tolerance)
    w[0, 0] = np.nan
    assert np.isnan(nonzeros.times(w, transposed)[:, 0]).all()


@pytest.mark.parametrize("shape", [(1, 300_000), (300_000, 1), (600, 600)])
def test_a_mostly_zero_input_of_any_shape_gives_the_weights_gradient(shape, rng):
    x = rng.normal(size=shape) * (rng.random(shape) < 0.01)
    w = rng.normal(size=(shape[1], 3))
    g = rng.normal(size=(shape[0], 3))
    assert mostly_zero.find(x) is not None
    weight = tensor(w, grad=True)
    y = ops.dense(tensor(x), weight)
    y.backward(tensor(g))
    close(y, x @ w)
    close(weight.grad, x.T @ g)


def test_a_dense_matrix_is_not_listed_even_if_every_probe_finds_a_zero():
    a = np.ones((701, 403))
    assert mostly_zero.find(a) is None
    a.ravel()[mostly_zero._PROBE_INDICES % a.size] = 0
    assert mostly_zero.find(a) is None


@pytest.mark.parametrize(
    "call",
    [
        lambda a, ones: ops.propagate(a, ones(1, 3, 2)),
        lambda a, ones: ops.convolve(a, ones(1, 3, 2), ones(2, 2)),
        lambda a, ones: ops.convolve(a, ones(1, 4, 2), ones(3, 2)),
        lambda a, ones: ops.convolve(a, ones(1, 4, 2), ones(2, 2), ones(1)),
        lambda a, ones: ops.polynomial(a, ones(1, 3, 2), ones(2, 2, 2), None, False, True),
        lambda a, ones: ops.dense(ones(4, 2), ones(1, 2)),
        lambda a, ones: ops.dense(ones(4, 2), ones(2, 2), ones(1)),
        lambda a, ones: ops.gather(a.edges, ones(1, 3, 2)),
        lambda a, ones: ops.gather_max(a.edges, ones(1, 3, 2)),
        lambda a, ones: ops.sum_messages(a.edges, ones(1, 3, 2)),
        lambda a, ones: ops.edge_softmax(a.edges, ones(1, 3, 2)),
        lambda a, ones: ops.attention(a.edges, ones(1, 3, 2), None, ones(2, 1, 2), 0.2),
        lambda a, ones: ops.attention(a.edges, ones(1, 4, 2), ones(2, 3), ones(2, 1, 2), 0.2),
        lambda a, ones: ops.gaussians(ones(1, 3, 2), ones(1, 4, 1), ones(2, 2), ones(2, 2)),
        lambda a, ones: ops.gaussians(ones(1, 4, 2), ones(1, 4, 1), ones(2, 2), ones(1, 2)),
        lambda a, ones: ops.gated_sum(a.edges, ones(1, 3, 4), ops.EdgeTerm(), None, True, True),
        lambda a, ones: ops.rectified_sum(
            a.edges, ones(1, 4, 2), ones(1), ones(1, 3), ops.EdgeTerm()
        ),
        lambda a, ones: ops.rectified_sum(
            a.edges, ones(1, 4, 2), ones(1), ones(1, 4), ops.EdgeTerm(ones(1, 3, 2), ones(2, 2))
        ),
        lambda a, ones: ops.propagate_heads(a.edges, ones(1, 4, 2), ones(1, 3, 1)),
        lambda a, ones: ops.propagate_heads(a.edges, ones(3, 4, 2), ones(2, 4, 1)),
    ],
)
def test_no_primitive_reads_past_a_short_input(call):
    with pytest.raises(ValueError, match="must be"):
        call(Operator.from_matrix(sparse.eye_array(4)), lambda *shape: paddle.ones(shape))


@pytest.mark.parametrize("heads", [1, 4, 7])
def test_the_float32_softmax_is_exact_to_rounding_over_its_whole_range(heads):
    gaps = np.float32([*np.linspace(-87, 0, 700 * heads - 2), -1e30, -np.inf]).reshape(-1, heads)
    nodes = np.arange(len(gaps))
    graph = pg.Graph.from_edges([np.r_[nodes, np.roll(nodes, 1)], np.r_[nodes, nodes]], len(nodes))
    alpha = pg.edge_softmax(tensor(np.vstack([gaps, np.zeros_like(gaps)])), graph)[: len(gaps)]
    powers = np.exp(gaps.astype(float))
    np.testing.assert_allclose(alpha.numpy(), powers / (1 + powers), rtol=5e-7)


def test_gin_on_a_signal_that_is_prefetched_equals_the_portable_path():
    graph = pg.grid_graph(130, 130)
    layer = pg.GINLayer(graph, 64, 48, activation="tanh")
    x = paddle.randn([130 * 130, 64])
    assert x.size > CACHED_FLOATS
    with pg.portable():
        expected = layer(x)
    y = layer(x)
    close(y, expected.numpy(), 1e-5)
    found, wanted = (paddle.grad(out.square().sum(), layer.weight)[0] for out in (y, expected))
    close(found, wanted.numpy(), 1e-3)


def test_the_portable_path_gathers_the_narrower_side_of_a_large_signal(monkeypatch):
    graph = pg.Graph.from_edges([[0, 5], [9, 7]], 130 * 130)
    layer = pg.GCNLayer(graph, 64, 2)
    x = paddle.randn([130 * 130, 64])
    assert x.size > CACHED_FLOATS
    widths = []
    take = ops.native.take
    monkeypatch.setattr(ops.native, "take", lambda x, *a: widths.append(x.shape[-1]) or take(x, *a))
    with pg.portable():
        layer(x)
    assert widths == [2]
