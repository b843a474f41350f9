import numpy as np
import paddle
import pytest
from helpers import close, tensor
from paddle.optimizer.lr import StepDecay

import paddle_gcn as pg


class Network(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        own = paddle.ParamAttr(learning_rate=0.5, regularizer=paddle.regularizer.L2Decay(0.3))
        self.first = paddle.nn.Linear(3, 4, weight_attr=own)
        self.last, self.rare, self.unused = (paddle.nn.Linear(4, 4) for _ in range(3))
        self.last.bias.stop_gradient = True

    def forward(self, x, is_rare=False):
        h = self.first(x).tanh() @ self.last.weight.T + self.last.bias  # A strided gradient.
        return self.rare(h) if is_rare else h


def twins():
    a = Network()
    b = Network()
    b.set_state_dict(a.state_dict())
    return a, b


def train(network, optimizer, steps=range(6), **clearing):
    for step in steps:
        x = np.random.default_rng(step).normal(size=(5, 3))
        network(tensor(x).astype(network.first.weight.dtype), step % 3 == 1).sin().sum().backward()
        optimizer.step()
        optimizer.clear_grad(**clearing)


def same(a, b, tolerance=2e-5):
    for ours, theirs in zip(a.parameters(), b.parameters(), strict=True):
        close(ours, theirs, tolerance)


def groups(n):
    own = {"learning_rate": 0.3, "beta1": 0.5, "beta2": 0.7, "epsilon": 0.1, "weight_decay": 0.6}
    own["grad_clip"] = paddle.nn.ClipGradByValue(0.1)
    return [{"params": n.last.parameters(), **own}, {"params": n.first.parameters()}]


OPTIONS = {
    "plain": lambda n: {},
    "numbers": lambda n: {"beta1": 0.6, "beta2": 0.8, "epsilon": 0.1, "weight_decay": 0.7},
    "decay": lambda n: {"weight_decay": 0.7, "apply_decay_param_fun": n.last.weight.name.__eq__},
    "clip": lambda n: {"grad_clip": paddle.nn.ClipGradByGlobalNorm(0.1), "epsilon": 0.1},
    "groups": lambda n: {"parameters": groups(n)},
}


@pytest.mark.parametrize("set_to_zero", [True, False])
@pytest.mark.parametrize("name", OPTIONS)
def test_it_equals_paddles(name, set_to_zero, path):
    networks = twins()
    for network, kind in zip(networks, (pg.AdamW, paddle.optimizer.AdamW), strict=True):
        options = {"parameters": network.parameters()} | OPTIONS[name](network)
        train(network, kind(0.05, **options), set_to_zero=set_to_zero)
    same(*networks)


@pytest.mark.parametrize("shape", [(), (0,), (5, 3), (70_001,)])
def test_it_equals_the_formula_in_float64(shape, path, rng):
    w = rng.normal(size=shape)
    m = 0
    v = 0
    weight = tensor(np.array(w), grad=True)
    optimizer = pg.AdamW(0.2, parameters=[weight] * 2, weight_decay=0.3, lr_ratio=lambda _: 0.5)
    for step, g in enumerate(rng.normal(size=(4, *shape)), start=1):
        (weight * tensor(np.array(g))).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
        m = 0.9 * m + 0.1 * g
        v = 0.999 * v + 0.001 * g * g
        w = 0.97 * w - 0.1 * m / (1 - 0.9**step) / (np.sqrt(v / (1 - 0.999**step)) + 1e-8)
    close(weight, w, 1e-12)


def test_fit_steps_the_scheduler_and_saves_the_state(rng):
    networks = twins()
    data = [list(rng.normal(size=(2, 5, 3)).astype("f"))] * 4
    for network, kind in zip(networks, (paddle.optimizer.AdamW, pg.AdamW), strict=True):
        model = paddle.Model(paddle.nn.Sequential(network.first))
        optimizer = kind(StepDecay(0.1, 3, 0.5), parameters=network.parameters())
        model.prepare(optimizer, lambda y, x: (y[:, :3] - x).square().mean())
        model.fit(data, epochs=2, verbose=0)
    same(*networks)
    model.save("saved")
    model.prepare(fresh := pg.AdamW(StepDecay(0.1, 3, 0.5), parameters=network.parameters()))
    model.load("saved")
    assert fresh.get_lr() == optimizer.get_lr() == 0.025 and fresh.state_dict()["steps/0"] == 8


def test_another_network_continues_from_the_state(path):
    a, b = twins()
    first, second = (pg.AdamW(0.05, parameters=each.parameters()) for each in (a, b))
    train(a, first, range(3), set_to_zero=False)
    train(b, second, [9], set_to_zero=False)
    state = first.state_dict()
    b.set_state_dict(a.state_dict())
    train(a, first, range(3, 6))
    second.set_state_dict(state)
    train(b, second, range(3, 6))
    same(a, b, 0)


def test_it_follows_a_parameter_that_changes_its_values_memory_or_type():
    networks = twins()
    for network, is_disturbed in zip(networks, (True, False), strict=True):
        optimizer = pg.AdamW(0.05, parameters=network.parameters())
        train(network, optimizer)
        network.first.weight.set_value(np.ones((3, 4), "f"))
        optimizer.set_lr(0.01)
        if is_disturbed:
            network.first.bias.data = network.first.bias.detach().clone()
            train(network, optimizer, range(3))
            network.to(dtype="float64")
        train(network, optimizer, range(3 * is_disturbed, 6))
    same(*networks)


def test_a_scaler_skips_a_step_that_overflows():
    layer = paddle.nn.Linear(1, 1)  # `GradScaler` is off on a CPU, so this test takes its part.
    optimizer = pg.AdamW(0.5, parameters=layer.parameters(), weight_decay=0)
    for found_inf, expected in ((True, 0), (False, -0.5)):
        layer(paddle.ones([1, 1])).sum().backward()
        optimizer._set_auxiliary_var("found_inf", tensor([found_inf]))
        optimizer.step()
        close(layer.bias, [expected], 1e-4)


@pytest.mark.parametrize(
    "option", ["amsgrad", "lazy_mode", "multi_precision", "use_lowprecision_moment"]
)
def test_what_it_lacks_is_refused(option):
    with pytest.raises(ValueError, match=f"{option}="):
        pg.AdamW(parameters=Network().parameters(), **{option: True})


def test_bad_parameters_and_states_are_named():
    small, large = (pg.AdamW(parameters=paddle.nn.Linear(n, 2).parameters()) for n in (2, 3))
    with pytest.raises(ValueError, match=r"\[2, 2\].*\[3, 2\]"):
        small.set_state_dict(large.state_dict())
    with pytest.raises(ValueError, match="lacks 'mean/0'"):
        small.set_state_dict({})
    with pytest.raises(TypeError, match="parameters="):
        pg.AdamW(0.1)
    with pytest.raises(ValueError, match="'lr'"):
        pg.AdamW(parameters=[{"params": Network().parameters(), "lr": 0.1}])
    table = paddle.nn.Embedding(5, 3, sparse=True)
    table(tensor([1])).sum().backward()
    with pytest.raises(TypeError, match="sparse=False"):
        pg.AdamW(parameters=table.parameters()).step()
