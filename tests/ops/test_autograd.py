"""The traps of Paddle's PyLayer: each is right or refused."""

import gc
import sys

import numpy as np
import paddle
import pytest
from helpers import close, tensor

import paddle_gcn as pg
from paddle_gcn.ops.kernels.runtime import buffers

REFUSAL = (OSError, RuntimeError)  # Paddle wraps what a backward pass raises.


@pytest.fixture
def case(float64, rng):
    a = rng.normal(size=(4, 4))
    return pg.GCNLayer(a, 2, 3, activation=None), tensor(rng.normal(size=(4, 2)), grad=True), a


def test_a_second_derivative_is_refused_when_tuned_and_right_when_portable(case):
    layer, x, a = case
    with pytest.raises(REFUSAL, match="portable"):
        paddle.grad((layer(x) ** 2).sum(), x, create_graph=True)
    with pg.portable():
        (first,) = paddle.grad((layer(x) ** 2).sum(), x, create_graph=True)
    w = layer.weight.numpy()
    close(paddle.grad(first.sum(), x)[0], 2 * a.T @ a @ np.ones((4, 2)) @ w @ w.T)


def test_a_second_backward_is_refused_instead_of_crashing(case):
    layer, x, _ = case
    loss = layer(x).sum()
    loss.backward(retain_graph=True)
    with pytest.raises(REFUSAL, match="twice"):
        loss.backward()


def test_paddle_grad_may_ask_for_any_one_input_again_and_again(case):
    layer, x, _ = case
    loss = layer(x).square().sum()
    inputs = [x, layer.weight, layer.bias]
    apart = [paddle.grad(loss, each, retain_graph=True)[0] for each in inputs]
    loss.backward()
    for gradient, each in zip(apart, inputs, strict=True):
        close(gradient, each.grad)


def test_a_change_in_place_before_the_backward_pass_is_refused(case):
    _, x, a = case
    y = pg.GCNLayer(a, 2, 3, activation="relu")(x.unsqueeze(0))
    y.scale_(2.0)
    with pytest.raises(REFUSAL, match="in place"):
        y.sum().backward()


def test_memory_is_recycled_only_once_nothing_uses_it():
    layer = pg.GCNLayer(pg.grid_graph(28, 28), 1, 16)
    x = paddle.rand([8, 784, 1])
    view = layer(x)[2:4].detach()
    expected = view.numpy()
    gc.disable()
    try:
        buffers._blocks.clear()
        addresses = {layer(x * scale).data_ptr() for scale in range(20)}  # And no backward pass.
        assert max(buffers._blocks) >= 8 * 784 * 16 * 4
    finally:
        gc.enable()
    assert len(addresses) <= 2
    close(view, expected, 0)


def test_no_python_runs_when_a_buffer_dies():
    """Python drops a Ctrl-C that arrives in a finalizer."""
    layer = pg.GCNLayer(pg.grid_graph(32, 32), 4, 32)
    calls = []
    y = layer(paddle.rand([4, 1024, 4]))
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    del y
    sys.setprofile(None)
    assert calls == []


def test_the_kept_buffers_stay_within_their_budget(monkeypatch):
    monkeypatch.setattr(buffers, "_blocks", {})
    monkeypatch.setattr(buffers, "_MAX_BYTES", 5 << 18)
    held = [buffers.empty((1 << 18,), np.dtype("uint8")) for _ in range(9)]
    assert len({array.ctypes.data for array in held}) == 9 and len(buffers._blocks[1 << 18]) == 5
    del held
    buffers.empty((1 << 20,), np.dtype("uint8"))
    assert {size: len(alike) for size, alike in buffers._blocks.items()} == {1 << 18: 1, 1 << 20: 1}


@pytest.mark.parametrize("kind", [pg.GCNLayer, pg.GATLayer, pg.GatedGCNLayer])
@pytest.mark.parametrize("side", [4, 64])
def test_refilling_an_input_before_the_backward_pass_changes_nothing(kind, side):
    layer = kind(pg.grid_graph(side, side), 16, 4)
    x = paddle.rand([side * side, 16])
    (expected,) = paddle.grad(layer(x).sum(), layer.weight)
    loss = layer(x).sum()
    changed = x.numpy()
    changed[7, 3] = 1000
    x.set_value(changed)
    close(paddle.grad(loss, layer.weight)[0], expected, 0)


def test_refilling_a_computed_input_is_refused():
    layer = pg.GCNLayer(pg.grid_graph(64, 64), 16, 4)
    x = tensor(np.ones((4096, 16), "f"), True) * 2
    loss = layer(x).sum()
    x.set_value(np.zeros(x.shape, "float32"))
    with pytest.raises(REFUSAL, match="in place"):
        loss.backward()


@pytest.mark.parametrize("family", [pg.GINLayer, pg.GATLayer])
def test_a_layer_that_is_one_step_of_autograd_refuses_the_same(family):
    layer = family(pg.grid_graph(2, 2), 2, 4)
    x = tensor(np.ones((4, 2), "f"), grad=True)
    with pytest.raises(REFUSAL, match="portable"):
        paddle.grad(layer(x).square().sum(), x, create_graph=True)
    (loss := layer(x).sum()).backward(retain_graph=True)
    with pytest.raises(REFUSAL, match="twice"):
        loss.backward()
    (y := layer(x)).scale_(2.0)
    with pytest.raises(REFUSAL, match="in place"):
        y.sum().backward()
