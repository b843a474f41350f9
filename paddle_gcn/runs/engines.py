"""Save a network for Paddle Inference or ONNX Runtime, and run it there."""

import json
import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import paddle
import paddle.inference
from paddle import Tensor

from ..paddle_internals import last_axis_statistics
from .constant_folding import fold_constants
from .folder import Arrays
from .tensor_form import Input

if TYPE_CHECKING:
    from onnx import GraphProto

Predictor = Callable[[Arrays], np.ndarray]

_KEY = "paddle_gcn"  # Under this key, an export holds its own description.
_NORMS = paddle.nn.BatchNorm1D, paddle.nn.BatchNorm2D, paddle.nn.BatchNorm3D


def save(layer: paddle.nn.Layer, inputs: dict[str, Input], prefix: str) -> None:
    """Trace the layer into PREFIX.json and PREFIX.pdiparams. It is changed, so pass a copy."""
    for parent in layer.sublayers(include_self=True):
        for name, child in list(parent.named_children()):
            if not isinstance(child, _NORMS):
                continue
            statistics = last_axis_statistics(child)
            if statistics:
                parent.add_sublayer(name, _FixedNorm(child, *statistics))
    specs = [paddle.static.InputSpec(each.shape, each.dtype, name) for name, each in inputs.items()]
    try:
        with paddle.no_grad(), warnings.catch_warnings():
            # Paddle's own `zeros_like` causes this warning.
            warnings.filterwarnings("ignore", "Tensor do not have 'place'")
            paddle.jit.save(layer, prefix, [specs])
    except Exception as error:  # Paddle's message is a page of frames, and ends with the cause.
        causes = re.findall(r"^\s*\w*Error: (.*)", str(error), re.MULTILINE) or [str(error)]
        if isinstance(error, OSError) and error.errno:  # Tracing writes into Paddle's cache.
            raise
        raise ValueError(f"Paddle cannot trace this network: {causes[-1]}") from error
    fold_constants(prefix)


class _FixedNorm(paddle.nn.Layer):
    """A trained BatchNorm on the last axis, which Paddle Inference cannot run as it is."""

    def __init__(
        self, norm: paddle.nn.Layer, mean: Tensor, variance: Tensor, epsilon: float
    ) -> None:
        super().__init__()
        gamma = 1 if norm.weight is None else norm.weight
        beta = 0 if norm.bias is None else norm.bias
        scale = (variance + epsilon).rsqrt() * gamma
        shift = beta - mean * scale
        self.register_buffer("scale", scale.detach())
        self.register_buffer("shift", shift.detach())

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale + self.shift


def inference(prefix: str, description: dict[str, Any]) -> Predictor:
    """Add the description to the saved program, and load it into Paddle Inference."""
    program = Path(f"{prefix}.json")
    described = {_KEY: description} | json.loads(program.read_bytes())
    program.write_bytes(_as_json(described).encode())
    config = paddle.inference.Config(str(program), f"{prefix}.pdiparams")
    config.disable_glog_info()
    predictor = paddle.inference.create_predictor(config)
    names = predictor.get_input_names()

    def predict(inputs: Arrays) -> np.ndarray:
        # The predictor runs on the CPU, whichever device is the default.
        tensors = [paddle.to_tensor(inputs[name], place=paddle.CPUPlace()) for name in names]
        return predictor.run(tensors)[0].numpy()

    return predict


def onnx(prefix: str, description: dict[str, Any], may_abort: bool) -> Predictor:
    """Convert the saved program to PREFIX.onnx, and load that into ONNX Runtime.

    paddle2onnx aborts the process on an operator that it lacks. With `may_abort`, as for a custom
    network, the conversion therefore runs in a subprocess.
    """
    import onnx
    import onnxruntime

    if may_abort:
        _convert_in_subprocess(prefix)
    else:
        convert(prefix)
    model = onnx.load(f"{prefix}.onnx")
    _drop_unused_constants(model.graph)
    onnx.helper.set_model_props(model, {_KEY: _as_json(description)})
    onnx.save(model, f"{prefix}.onnx")
    session = onnxruntime.InferenceSession(f"{prefix}.onnx", providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0]


def _convert_in_subprocess(prefix: str) -> None:
    code = f"import sys, {__name__} as engines; engines.convert(sys.argv[1])"
    process = subprocess.run([sys.executable, "-c", code, prefix], capture_output=True)
    if process.returncode or not Path(f"{prefix}.onnx").exists():
        output = (process.stdout + process.stderr).decode(errors="replace")
        errors = re.findall(r"\[ERROR\].*", output)
        raise ValueError(f"paddle2onnx cannot convert this network. {' '.join(errors[:3])}")


def _drop_unused_constants(graph: "GraphProto") -> None:
    """paddle2onnx leaves hundreds, and ONNX Runtime warns of each one."""
    graphs = list(_with_bodies(graph))
    used = {output.name for each in graphs for output in each.output}
    used |= {name for each in graphs for node in each.node for name in node.input}
    for each in graphs:
        for index in reversed(range(len(each.node))):
            node = each.node[index]
            if node.op_type == "Constant" and node.output[0] not in used:
                del each.node[index]


def _with_bodies(graph: "GraphProto") -> Iterator["GraphProto"]:
    """The graph, and the bodies of its loops and branches."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _with_bodies(attribute.g)


def convert(prefix: str) -> None:
    import paddle2onnx

    files = f"{prefix}.json", f"{prefix}.pdiparams", f"{prefix}.onnx"
    # The default optimizer installs packages by itself.
    paddle2onnx.export(*files, opset_version=17, optimize_tool=None, verbose=False)


def _as_json(content: dict[str, Any]) -> str:
    """JSON with readable names. A byte of a file name that is not valid text becomes "?"."""
    return json.dumps(content, ensure_ascii=False).encode(errors="replace").decode()
