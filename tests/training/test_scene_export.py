"""An export of a scene run gives what `predict` writes for a new scene."""

import shutil
from pathlib import Path

import numpy as np
import paddle
import pytest
import tifffile
import toys
from paddle.inference import Config, create_predictor

import paddle_gcn as pg
from paddle_gcn.tasks.pixels import tensor_map

pytestmark = pytest.mark.usefixtures("no_figures")
FIXTURES = Path(__file__).parents[1] / "fixtures"


class Custom(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.layer = pg.GCNLayer(None, 4, 8)
        self.head = pg.DenseLayer(8, 3)

    def forward(self, x, graph):
        return self.head(self.layer(x, graph=graph))


LARGER = [pytest.param(model, marks=pytest.mark.slow) for model in ("texture", "context", Custom)]


def train(model):
    causes, bands = toys.fields()
    truth = np.where(causes[..., 0] > 0.5, 1, np.where(causes[..., 1] > 0.5, 2, 3))
    labels = truth * (abs(np.indices(truth.shape) % 12 - 6) < 3).all(axis=0)
    data = pg.SceneData("toy", bands, labels)
    pg.train_pixels(data, "run", model=model, smoothing=4, epochs=2, progress=False)


def exported(format, **options):
    """A function from bands to the export's output."""
    if format == "onnx":
        pytest.importorskip("paddle2onnx")
        runtime = pytest.importorskip("onnxruntime")
        pg.export("run", "model.onnx", **options)
        session = runtime.InferenceSession("model.onnx")
        return lambda bands: session.run(None, {"bands": bands})[0]
    pg.export("run", "model", **options)
    predictor = create_predictor(Config("model.json", "model.pdiparams"))
    return lambda bands: predictor.run([paddle.to_tensor(bands)])[0].numpy()


def predicted(bands, **options):
    pg.predict("run", bands, probabilities="p.tif", overwrite=True, **options)
    return tifffile.imread("p.tif").reshape(*bands.shape[:2], -1)


@pytest.mark.parametrize("format", ["paddle", "onnx"])
@pytest.mark.parametrize("model", ["pixel", *LARGER])
def test_an_export_gives_the_probabilities_of_predict(model, format, capfd):
    train(model)
    options = {"network": Custom} if model is Custom else {}
    run = exported(format, **options)
    assert "Removing initializer" not in capfd.readouterr().err
    bands = toys.fields(1, (53, 71))[1]
    bands[20:23, 5:60] = np.nan
    bands[40, 40, 2] = np.nan
    bands[5:8, 5:8] = 9000  # A cloud.
    found = run(bands)
    assert np.isnan(found[40, 40]).all()
    np.testing.assert_allclose(found[6, 6], 1 / 3, atol=0.01)
    np.testing.assert_allclose(found, predicted(bands, **options), atol=1e-3)
    row = bands[30:31].copy()
    np.testing.assert_allclose(run(row), predicted(row, **options), atol=1e-3)
    assert np.isfinite(run(bands[:1, :1].copy())).all()
    assert np.isnan(run(np.full((3, 2, 4), np.nan, np.float32))).all()


@pytest.mark.slow
def test_a_photo_of_one_object_is_exported(rng):
    photo = rng.integers(0, 30, (60, 90, 3), np.uint8)
    photo[3:33, 3:33, 0] = 200
    scribbles = np.zeros((60, 90), np.uint8)
    scribbles[np.arange(11, 26), np.arange(11, 26)] = scribbles[18, 11:26] = 1
    scribbles[38, 5:85] = scribbles[5:30, 50] = scribbles[0, :40] = scribbles[:30, 0] = 2
    pg.train_pixels(pg.SceneData("photo", photo, scribbles), "run", progress=False)
    assert pg.load_model("run").spec.is_photo
    other = photo[:, ::-1].copy()
    found = exported("paddle")(other.astype(np.float32))
    np.testing.assert_allclose(found, predicted(other), atol=1e-3)


def test_a_run_of_format_3_is_exported():
    shutil.copytree(FIXTURES / "format_3/pixels-run", "run")
    bands = np.load(FIXTURES / "format_3/scene.npy")[::-1, 1:].astype(np.float32)
    np.testing.assert_allclose(exported("paddle")(bands), predicted(bands), atol=1e-3)


def test_an_export_that_smooths_wrongly_is_not_written(monkeypatch):
    train("pixel")
    monkeypatch.setattr(tensor_map, "_solved", lambda values, edges, steps: values)
    with pytest.raises(ValueError, match="outputs are off"):
        pg.export("run", "model")
    assert not list(Path().glob("model*"))
