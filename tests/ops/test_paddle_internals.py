import ast
import json
import re
from pathlib import Path

import numpy as np
import paddle
import pytest
from helpers import ROOT, close, python

from paddle_gcn import paddle_internals

TRIED = [
    "_C_ops.full",
    "_C_ops.squeeze",
    "_C_ops.unsqueeze",
    "_C_ops.view_shape",
    "base.core._get_amp_attrs",
    "base.core.globals",
    "Tensor.get_tensor",
]
LOOKED_UP = [
    "base.core.AmpLevel.O0",
    "base.core.set_eval_frame",
    "Tensor._register_grad_hook",
    "base.core.DenseTensor._to_dlpack",
    "optimizer.Optimizer._get_auxiliary_var",
    "base.core.eager._add_backward_final_hook",
    "jit.sot.utils.paddle_api_config.add_break_graph_function",
    "jit.sot.utils.paddle_api_config.add_break_graph_layer_class",
    "nn.Layer._parameters",
]
CASES = [f"gone {name}" for name in TRIED + LOOKED_UP] + [f"wrong {name}" for name in TRIED]


@pytest.fixture(scope="module")
def results():
    script = Path(__file__).with_name("without_private_names.py")
    return json.loads(python(script, *CASES).stdout)


def test_this_paddle_has_every_private_name(results):
    assert results["unchanged"]["is_tuned"] and results["unchanged"]["warnings"] == []


@pytest.mark.parametrize("case", CASES)
def test_a_changed_name_gives_the_same_step_on_the_portable_path_and_one_warning(case, results):
    close(results[case]["numbers"], results["unchanged"]["numbers"], 1e-5)
    (warning,) = results[case]["warnings"]
    assert f"paddle.{case.split()[1]}" in warning and not results[case]["is_tuned"]


def test_the_statistics_of_a_batch_norm_give_its_output():
    norm = paddle.nn.BatchNorm1D(3, epsilon=0.5, data_format="NLC")
    x = paddle.rand([4, 2, 3])
    norm(5 * x)
    norm.eval()
    mean, variance, epsilon = paddle_internals.last_axis_statistics(norm)
    close((x - mean) / np.sqrt(variance.numpy() + epsilon), norm(x), 1e-5)
    assert paddle_internals.last_axis_statistics(paddle.nn.BatchNorm1D(3)) is None


def test_a_batch_norm_that_lacks_a_name_is_left_alone_with_one_warning(caplog):
    for name in ("_data_format", "_mean", "_variance", "_epsilon"):
        norm = paddle.nn.BatchNorm1D(3, data_format="NLC")
        delattr(norm, name)
        assert paddle_internals.last_axis_statistics(norm) is None
    assert caplog.text.count("private names") == 1


PRIVATE_PATH = re.compile(r"paddle\b.*\.(_[^_]|(base|pir|framework|core|sot|dy2static)\b)")
UNDERSCORED = re.compile(r"_[a-zA-Z]\w*").fullmatch
OF_NAMED_TUPLES = {"_replace", "_make", "_asdict", "_fields"}
OF_PADDLE = {"get_tensor"} | {
    name
    for owner in (paddle.Tensor, paddle.nn.BatchNorm1D(1), paddle.nn.Layer)
    for name in (*dir(owner), *vars(owner))
    if UNDERSCORED(name)
}


def private_names(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from filter(PRIVATE_PATH.match, (module + each.name for each in node.names))
        elif isinstance(node, ast.Attribute):
            if PRIVATE_PATH.match(ast.unparse(node)) or node.attr in OF_PADDLE - OF_NAMED_TUPLES:
                yield ast.unparse(node)
        elif isinstance(node, ast.Constant) and node.value in OF_PADDLE:
            yield node.value


@pytest.mark.parametrize(
    "source",
    [
        "paddle._C_ops.full",
        "paddle.pir.Value",
        "from paddle import _C_ops",
        "from paddle.base import core",
        "import paddle.jit.sot.utils",
        "out._register_grad_hook(hook)",
        "x.get_tensor()",
        "norm._variance",
        "vars(layer)['_parameters']",
    ],
)
def test_a_private_name_is_noticed(source):
    assert list(private_names(source))


@pytest.mark.parametrize("folder", ["graph", "ops", "layers"])
def test_no_other_file_uses_a_private_name_of_paddle(folder):
    paths = sorted((ROOT / "paddle_gcn" / folder).glob("**/*.py"))
    found = [(path.name, name) for path in paths for name in private_names(path.read_text("utf-8"))]
    assert paths and found == []
