import importlib.util
import os
import shutil
from pathlib import Path

import numpy as np
import paddle
import pytest
from full_disk import file_size_limit
from helpers import close, python, refused, tensor, toy_images

import paddle_gcn as pg
from paddle_gcn.runs import engines
from paddle_gcn.runs.exporting import export_run
from paddle_gcn.tasks.images.presets import IMAGE_PRESETS
from paddle_gcn.using import open_run

OUTSIDER = """
import sys, numpy as np
from paddle.inference import Config, create_predictor

def paddle_logits(name, x):
    predictor = create_predictor(Config(f"{name}.json", f"{name}.pdiparams"))
    predictor.get_input_handle("x").copy_from_cpu(x)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()

def onnx_logits(name, x):
    import onnxruntime
    return onnxruntime.InferenceSession(f"{name}.onnx").run(None, {"x": x})[0]

x, logits = np.load("x.npy"), globals()[f"{sys.argv[1]}_logits"]
np.savez("out", **{f"{name}{n}": logits(name, x[:n]) for name in sys.argv[2:] for n in (1, 37)})
assert "paddle_gcn" not in sys.modules
"""


@pytest.mark.slow
def test_every_preset_exports_with_a_free_batch_size(rng, no_figures):
    np.save("x.npy", x := rng.random((37, 48, 1), np.float32))
    for model in IMAGE_PRESETS:
        pg.train_images(toy_images(), f"runs/{model}", model=model, epochs=2, progress=False)
    for format in ["paddle", "onnx"] if importlib.util.find_spec("paddle2onnx") else ["paddle"]:
        for model in IMAGE_PRESETS:
            pg.export(f"runs/{model}", model, format=format)
        python("-c", OUTSIDER, format, *IMAGE_PRESETS)
        with np.load("out.npz") as exported:
            for model in IMAGE_PRESETS:
                live = pg.load_model(f"runs/{model}")(tensor(x))
                close(exported[f"{model}1"], live[:1], 1e-4)
                close(exported[f"{model}37"], live, 1e-4)


def test_a_wrong_export_is_not_written(digit_run, monkeypatch):
    monkeypatch.setattr(engines, "inference", lambda *_: lambda x: np.zeros((len(x["x"]), 10)))
    with pytest.raises(ValueError, match="outputs are off"):
        pg.export(digit_run, "digits")
    assert not list(Path().glob("digits*"))


def test_an_export_replaces_nothing_unasked(digit_run, cli):
    assert cli("export", digit_run, "--format=paddle", "--out=new/v1.2")[0] == 0
    assert sorted(os.listdir("new")) == ["v1.2.json", "v1.2.pdiparams"]
    refused(cli("export", digit_run, "--out=new/v1.2"), "v1.2.json exists")


@pytest.mark.parametrize("activation", ["softplus", "leaky_relu", "elu", "gelu"])
def test_a_users_layer_keeps_its_activation_in_onnx(activation):
    pytest.importorskip("paddle2onnx")
    layer = pg.GCNLayer(pg.grid_graph(3, 3), 2, 4, activation=activation)
    x = 5 * paddle.randn([3, 9, 2])
    live = layer(x)
    paddle.jit.save(layer, "layer", [paddle.static.InputSpec([None, 9, 2], "float32", "x")])
    close(engines.onnx("layer", {}, False)({"x": x.numpy()}), live, 1e-5)


@pytest.mark.parametrize("graph", ["grid4", "superpixels"])
@pytest.mark.parametrize("model", ["monet", "deep"])
def test_a_graph_may_have_fewer_edges_than_the_layer_has_kernels(model, graph, no_figures):
    options = {"model": model, "graph": graph, "stages": [4], "epochs": 1, "progress": False}
    pg.train_images(toy_images(shape=(2, 1, 1)), "run", **options)
    assert all(path.exists() for path in pg.export("run", "model"))  # It checks the logits.


def test_the_suffix_chooses_the_format(digit_run):
    for name, format in (("m.onnx", "paddle"), ("m.JSON", "onnx"), ("m.pdiparams", "onnx")):
        with pytest.raises(ValueError, match="contradicts"):
            pg.export(digit_run, name, format=format)
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("paddle2onnx")
    export_run(open_run(digit_run), "m.ONNX", None, False)
    assert list(Path().glob("m.*")) == [Path("m.ONNX")]
    onnx.checker.check_model(onnx.load_from_string(Path("m.ONNX").read_bytes()))


@pytest.mark.parametrize("out", ["run/config", "run/metrics.json", "missing/../run/config"])
def test_an_export_never_replaces_its_run(out, digit_run, cli):
    shutil.copytree(digit_run, "run")
    refused(cli("export", "run", "--out", out, "--overwrite"), "is an input")
    assert sorted(os.listdir("run")) == sorted(os.listdir(digit_run))


@pytest.mark.parametrize("limit", [100, 20_000])
def test_a_full_disk_names_the_export(limit, digit_run):
    with pytest.raises(OSError, match="cannot write digits.json"), file_size_limit(limit):
        pg.export(digit_run, "digits")
    assert not list(Path().glob("*digits*"))


def test_the_check_asks_for_cpu_tensors_whatever_the_default_device(monkeypatch):
    def to_tensor(data, place=None):
        places.append(place)
        return real(data, place=place)

    layer, x = paddle.nn.Linear(2, 3), np.ones((4, 2), np.float32)
    paddle.jit.save(layer, "layer", [paddle.static.InputSpec([None, 2], "float32", "x")])
    predict, expected = engines.inference("layer", {}), layer(tensor(x))
    places, real = [], paddle.to_tensor
    monkeypatch.setattr(paddle, "to_tensor", to_tensor)
    close(predict({"x": x}), expected, 1e-5)
    assert [type(place) for place in places] == [paddle.CPUPlace]


def test_an_onnx_sum_avoids_the_operator_whose_threads_race(rng):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("paddle2onnx")
    layer = pg.GCNLayer(pg.Graph.from_edges([np.arange(1, 40), np.zeros(39, int)], 40), 4, 4)
    paddle.jit.save(layer, "layer", [paddle.static.InputSpec([None, 40, 4], "float32", "x")])
    x = rng.random((3, 40, 4), np.float32)
    close(engines.onnx("layer", {}, False)({"x": x}), layer(tensor(x)), 1e-5)
    assert "ScatterND" not in {node.op_type for node in onnx.load("layer.onnx").graph.node}
