"""Run by `test_paddle_internals.py`. Imports the library afresh for each change to Paddle."""

import contextlib
import importlib
import json
import logging
import sys
from unittest import mock

import numpy as np
import paddle


class Messages(logging.Handler):
    def __init__(self):
        super().__init__()
        self.texts = []

    def emit(self, record):
        if "private names" in record.getMessage():
            self.texts.append(record.getMessage())


class Changed:
    """A part of Paddle as the library sees it. Paddle's own code keeps the real one."""

    def __init__(self, real, path, value):
        self._real = real
        self._path = path
        self._value = value

    def __getattr__(self, name):
        if name != self._path[0]:
            return getattr(self._real, name)
        if self._path[1:]:
            return Changed(getattr(self._real, name), self._path[1:], self._value)
        if self._value is None:
            raise AttributeError(name)
        return self._value


class LayerWithoutParameters:
    pass


@contextlib.contextmanager
def changed(path, is_gone):
    def wrong(*arguments):
        return paddle.zeros([3])

    if path == "nn.Layer._parameters":
        patch = mock.patch.object(paddle.nn, "Layer", LayerWithoutParameters)
    elif path.startswith("Tensor."):  # The class is built in C, so a method can only be covered.
        patch = mock.patch.object(paddle.Tensor, path[7:], None if is_gone else wrong)
    else:
        first, *rest = path.split(".")
        part = Changed(getattr(paddle, first), rest, None if is_gone else wrong)
        patch = mock.patch.object(paddle, first, part)
    with patch:
        yield


def results(change):
    for name in list(sys.modules):
        if name.startswith("paddle_gcn") and ".kernels" not in name:
            del sys.modules[name]
    logging.getLogger("paddle_gcn").handlers = [messages := Messages()]
    with change:
        importlib.import_module("paddle_gcn.paddle_internals")
    import paddle_gcn as pg
    from paddle_gcn.ops.dispatch import is_tuned
    from paddle_gcn.ops.optimizers import AdamState, adam_step

    paddle.seed(0)
    graph = pg.Graph.from_tensors([[0, 1, 2], [1, 2, 0]], [0, 0, 0], weights=np.arange(1, 4))
    layer = pg.GCNLayer(graph, 2, 4, activation="tanh")
    x = paddle.rand([3, 2])
    x.stop_gradient = False
    y = pg.readout(layer(x, edge_weights=[3.0, 1.0, 2.0]), graph)
    y.square().sum().backward()
    state = AdamState(layer.weight, np.ones((2, 4)), np.ones((2, 4)), steps=2)
    adam_step([(state, layer.weight.grad, 0.1, 0.3)], l2=0.2)
    tensors = y, x.grad, layer.weight.grad, layer.weight, *state.moments()
    numbers = np.concatenate([each.numpy().ravel() for each in tensors]).tolist()
    return {"numbers": numbers, "is_tuned": is_tuned(x), "warnings": messages.texts}


if __name__ == "__main__":
    found = {"unchanged": results(contextlib.nullcontext())}
    for case in sys.argv[1:]:
        how, path = case.split()
        found[case] = results(changed(path, how == "gone"))
    print(json.dumps(found))
