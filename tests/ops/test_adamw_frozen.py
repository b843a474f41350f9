import paddle
from helpers import close

import paddle_gcn as pg


def test_a_parameter_that_is_frozen_later_is_not_stepped_with_its_old_gradient(path):
    layer = paddle.nn.Linear(3, 2)
    optimizer = pg.AdamW(0.1, parameters=layer.parameters())
    layer(paddle.ones([1, 3])).sum().backward()
    layer.weight.stop_gradient = True
    weight = layer.weight.numpy()
    assert layer.weight.grad is not None
    optimizer.step()
    close(layer.weight, weight, 0)
    close(layer.bias, [-0.1, -0.1], 1e-6)
