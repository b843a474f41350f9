"""Every task with every objective, through all that a run can do."""

import json
from pathlib import Path

import numpy as np
import paddle
import pytest
import tifffile
import toys
from helpers import close, stopped_at
from paddle.inference import Config, create_predictor
from scipy import special

import paddle_gcn as pg

TASKS = "images", "superpixels", "nodes", "graphs", "pixels"


def job(task, objective):
    """The command, what to predict, and the same as the inputs of an export."""
    if task == "nodes":
        path, columns = toys.write_nodes(objective), toys.node_columns(objective)
        data = pg.load_nodes(path, label_column=columns, objective=objective)
        words = ["train-nodes", "--epochs=60", "--dropout=0.1", "--lr=0.03"]
        words += [f"--label-column={column}" for column in columns]
        return [*words, "--dataset", path], path, pg.collate([(data.features, data.graph)])
    if task == "pixels":
        path, labels = toys.write_scene(objective)
        words = ["train-pixels", "--scene", path, "--labels", labels, "--epochs=2", "--hidden=16"]
        bands = toys.fields(1)[1]
        return [*words, "--model=pixel"], bands, [bands]
    if task == "graphs":
        data = pg.load_graphs(path := toys.write_graphs(objective), objective=objective)
        words = [
            "train-graphs",
            "--folds=2",
            "--epochs=20",
            "--lr=0.02",
            "--batch-size=9",
            "--model=gcn",
        ]
        inputs = pg.collate(list(zip(data.features, data.graphs, strict=True)))
        return [*words, "--dataset", path], path, inputs
    images = pg.load_images(path := toys.write_images(objective), objective=objective).test_images
    words = ["train", "--dataset", path, "--epochs=10", "--batch-size=8", "--stages=8"]
    if task == "images":
        return [*words, "--hidden=32"], images, [pg.as_signal(images)]
    return [*words, "--graph=superpixels"], images, pg.collate([*map(pg.superpixel_graph, images)])


def check_scene(exported, bands, objective):
    """The export has the smoothing of `predict`, and `load_model` has none."""
    option = "out" if objective == "regression" else "probabilities"
    pg.predict("run", bands, **{option: "values.tif"})
    units = toys.UNITS if objective == "regression" else 1
    close((exported - tifffile.imread("values.tif")) / units, np.zeros_like(exported), 1e-3)
    outputs = pg.load_model("run")(paddle.to_tensor(bands.reshape(-1, 4))).numpy()
    outputs = outputs.reshape(exported.shape)
    if objective == "regression":
        close(((outputs - toys.OFFSETS) / units).mean(axis=(0, 1)), [0.5, 0.5], 0.2)
    elif objective == "multilabel":
        assert ((outputs > 0) == (exported > 0.5)).mean() > 0.9
    else:
        assert (outputs.argmax(axis=2) == exported.argmax(axis=2)).mean() > 0.9


def values_of(answers, objective):
    if objective == "multilabel":
        for answer in answers:
            assert answer["labels"] == [k for k, v in answer["confidences"].items() if v > 0.5]
        return np.array([list(answer["confidences"].values()) for answer in answers])
    return np.array(
        [each["value" if objective == "regression" else "confidence"] for each in answers]
    )


@pytest.mark.parametrize("objective", toys.OBJECTIVES)
@pytest.mark.parametrize("task", TASKS)
def test_train_resume_evaluate_predict_and_export(task, objective, cli, monkeypatch):
    words, new, inputs = job(task, objective)
    with stopped_at(4 if task == "pixels" else 3, raises=False):
        assert cli(*words, "--objective", objective, "--out=run")[0] == 130
    status, summary, _ = cli(words[0], "--resume", "--out=run")
    baseline = "Mean baseline" if objective == "regression" else "Majority baseline"
    assert status == 0 and baseline in summary
    figure = {"classification": "confusion", "regression": "errors"}.get(objective, "labels")
    assert {"accuracy", figure} <= {path.stem for path in Path("run").glob("*.png")}
    monkeypatch.setattr("paddle_gcn.runs.figures.draw_run", lambda *_: [])
    assert cli(*words, "--objective", objective, "--out=whole")[0] == 0
    assert len({Path(run, "model.safetensors").read_bytes() for run in ("run", "whole")}) == 1

    metrics, result = json.loads(Path("run/metrics.json").read_bytes()), pg.evaluate("run")
    scores = {"regression": ["r2", "rmse", "mae"], "multilabel": ["f1", "auc"]}
    first, *_ = scores = scores.get(objective, ["accuracy"])
    assert metrics[f"test_{first}"] > max(0.75, metrics[f"constant_{first}"])
    close([result[score] for score in scores], [metrics[f"test_{score}"] for score in scores], 1e-5)
    assert cli("evaluate", "run")[0] == 0

    pg.export("run", "model")
    predictor = create_predictor(Config("model.json", "model.pdiparams"))
    exported = predictor.run(list(map(paddle.to_tensor, inputs)))[0].numpy()
    if task == "pixels":
        check_scene(exported, new, objective)
        return
    x, *graph = map(paddle.to_tensor, inputs)
    more = {"positions": graph.pop()} if task == "superpixels" else {}
    named = {"graph": pg.Graph.from_tensors(*graph, **more)} if graph else {}
    predicted = values_of(pg.predict("run", new), objective)
    for outputs in (exported, pg.load_model("run")(x, **named).numpy()):
        if objective == "regression":
            close((predicted - outputs) / toys.UNITS, np.zeros_like(predicted), 1e-3)
            close(((outputs - toys.OFFSETS) / toys.UNITS).mean(axis=0), [0.5, 0.5], 0.2)
        elif objective == "multilabel":
            close(predicted, special.expit(outputs), 1e-4)
        else:
            close(predicted, special.softmax(outputs, axis=1).max(axis=1), 1e-4)
