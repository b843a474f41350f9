import pytest
from helpers import python

MOVED = """
import numpy as np, paddle, paddle_gcn as pg

paddle.set_device("cpu")
results = []
for devices in (["cpu"] * 3, ["cpu", "FakeCPU:0", "cpu"]):
    layer = pg.DenseLayer(2, 2, weight_attr=paddle.nn.initializer.Constant(0.5))
    optimizer = pg.AdamW(0.1, parameters=layer.parameters())
    for device in devices:
        paddle.set_device(device)
        layer.to(device=device)
        for _ in range(2):
            layer(paddle.ones([1, 2])).square().sum().backward()
            optimizer.step()
            optimizer.clear_grad()
        assert layer.weight.place.is_cpu_place() == (device == "cpu")
    results.append(layer.weight.numpy())
np.testing.assert_allclose(*results, atol=1e-5)
"""


@pytest.mark.slow
def test_adamw_follows_a_network_to_another_device_and_back(fake_device):
    python("-c", MOVED, env=fake_device)
