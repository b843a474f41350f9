"""The optimizer, callbacks, penalty, early stopping and class weights, in every task."""

import json
from pathlib import Path

import numpy as np
import paddle
import pytest
import toys
from helpers import close, refused, stopped_at, toy_images
from paddle.callbacks import Callback, EarlyStopping, LRScheduler, ReduceLROnPlateau
from paddle.optimizer import SGD, Adam, Momentum, lr
from safetensors.numpy import load_file

import paddle_gcn as pg
from paddle_gcn.ops.kernels.runtime import compiling
from paddle_gcn.training import fit

pytestmark = pytest.mark.usefixtures("no_figures")

TASKS = "images", "nodes", "graphs", "pixels"


def trainer_of(task, objective="classification"):
    """A function of `out` and further options, which trains a small network for four epochs."""
    usual = {"epochs": 4, "progress": False}
    if task == "images":
        data = pg.load_images(toys.write_images(objective, 40), objective=objective)
        train, usual = pg.train_images, usual | {"model": "gcn", "stages": [4], "hidden": 0}
    elif task == "nodes":
        columns = toys.node_columns(objective)
        data = pg.load_nodes(toys.write_nodes(objective), label_column=columns, objective=objective)
        train = pg.train_nodes
    elif task == "graphs":
        data = pg.load_graphs(toys.write_graphs(objective, 24), objective=objective)
        train, usual = pg.train_graphs, usual | {"folds": 2, "model": "gcn", "hidden": 4}
    else:
        data = pg.load_scene(*toys.write_scene(objective), objective=objective)
        train, usual = pg.train_pixels, usual | {"model": "pixel", "hidden": 8, "batch_size": 4096}
    return lambda out, **options: train(data, out, **usual | options)


def weights(out):
    return load_file(f"{out}/model.safetensors")


def norm(out):
    return sum(np.square(array).sum() for name, array in weights(out).items() if "weight" in name)


def assert_same_weights(first, second):
    assert Path(first, "model.safetensors").read_bytes() == (
        Path(second, "model.safetensors").read_bytes()
    )


class Recorder(Callback):
    def __init__(self):
        super().__init__()
        self.epochs = []
        self.validations = []

    def on_epoch_end(self, epoch, logs=None):
        self.epochs.append((epoch, logs))

    def on_eval_end(self, logs=None):
        self.validations.append(logs)


def momentum(parameters):
    return Momentum(lr.ExponentialDecay(0.1, 0.9), 0.9, parameters=parameters)


@pytest.mark.parametrize("task", TASKS)
def test_a_stopped_run_resumes_to_the_same_weights_with_its_code(task):
    train = trainer_of(task)
    options = {"optimizer": momentum, "class_weights": [1, 3], "patience": 3}
    train("whole", callbacks=[Recorder()], **options)
    with stopped_at(3):
        train("run", callbacks=[Recorder()], **options)
    with pytest.raises(ValueError, match="your own optimizer.*optimizer="):
        train("run", resume=True, callbacks=[Recorder()])
    with pytest.raises(ValueError, match="callbacks Recorder.*callbacks="):
        train("run", resume=True, optimizer=momentum)
    recorder = Recorder()
    train("run", resume=True, optimizer=momentum, callbacks=[recorder])
    assert recorder.epochs[0][0] == 2
    assert_same_weights("run", "whole")


@pytest.mark.parametrize("task", TASKS)
def test_each_option_changes_the_weights(task):
    train = trainer_of(task)
    train("usual", weight_decay=0)
    train("decayed", weight_decay=5.0)
    assert norm("decayed") < 0.99 * norm("usual")
    train("weighted", weight_decay=0, class_weights={"1": 9, "0" if task != "pixels" else "2": 1})
    assert norm("weighted") != norm("usual")
    for out, epochs in ("short", 1), ("long", 3):
        train(out, epochs=epochs, optimizer=lambda parameters: SGD(0.0, parameters=parameters))
    assert norm("short") == norm("long")


@pytest.mark.parametrize("task", TASKS)
def test_patience_stops_a_run_that_no_longer_improves(task):
    def frozen(parameters):
        return SGD(0.0, parameters=parameters)

    metrics = trainer_of(task)("run", epochs=20, patience=2, optimizer=frozen)
    assert len(metrics["history"]) == 3 and metrics["trials"][0]["epoch"] == 1


def test_a_step_with_class_weights_is_that_of_paddles_weighted_loss(rng):
    x = rng.normal(size=(12, 3)).astype(np.float32)
    labels = np.array([0] * 7 + [1] * 2 + [0, 1, 1])
    splits = np.split(np.arange(12), [9, 11])
    data = pg.NodeData("g", pg.grid_graph(3, 4), x, labels, ["a", "b"], *splits)

    class Linear(paddle.nn.Linear):
        def forward(self, x, graph):
            return super().forward(x)

    for class_weights, expected in ("balanced", [1 / 7, 1 / 2]), ([1, 5], [1, 5]):
        network = Linear(3, 2)
        start = network.weight.numpy()
        logits = network(paddle.to_tensor(x[:9]), None)
        loss = paddle.nn.CrossEntropyLoss(paddle.to_tensor(expected, "float32"))
        value = loss(logits, paddle.to_tensor(labels[:9]))
        (gradient,) = paddle.grad(value, network.weight)
        options = {"class_weights": class_weights, "epochs": 1, "overwrite": True}
        metrics = pg.train_nodes(
            data, "run", model=network, optimizer=lambda p: SGD(0.5, parameters=p), **options
        )
        close(network.weight, start - 0.5 * gradient.numpy(), 1e-5)
        close(metrics["history"][0]["train_loss"], value.item(), 1e-5)


def test_the_logs_hold_the_true_means_of_an_epoch():
    recorder = Recorder()
    history = trainer_of("images")("run", batch_size=7, callbacks=[recorder])["history"]
    assert [epoch for epoch, _ in recorder.epochs] == [0, 1, 2, 3]
    for record, (_, logs), validation in zip(
        history, recorder.epochs, recorder.validations, strict=True
    ):
        assert (logs["loss"], logs["accuracy"]) == (record["train_loss"], record["train_accuracy"])
        assert logs["validation_loss"] == validation["loss"] == record["validation_loss"]


def test_paddles_own_callbacks_work_and_resume_exactly():
    def train(out, **options):
        stopping = EarlyStopping(patience=4, min_delta=9, verbose=0)
        reducing = ReduceLROnPlateau(factor=0.5, patience=2, min_delta=9, verbose=0)
        options |= {"callbacks": [stopping, reducing], "epochs": 20}
        return trainer_of("images")(out, optimizer=lambda p: Adam(0.1, parameters=p), **options)

    assert len(train("whole")["history"]) == 5
    with stopped_at(4):
        train("run")
    assert len(train("run", resume=True)["history"]) == 5
    assert_same_weights("run", "whole")


@pytest.mark.parametrize("kind", [pg.AdamW, paddle.optimizer.AdamW])
def test_a_schedule_steps_by_batch_or_by_epoch_and_one_network_resumes(kind):
    schedules = []

    def optimizer(parameters):
        schedules.append(lr.ExponentialDecay(0.1, 0.9))
        return kind(schedules[-1], parameters=parameters)

    def network():
        paddle.seed(1)
        return paddle.nn.Sequential(paddle.nn.Flatten(), paddle.nn.Linear(48, 3))

    options = {"optimizer": optimizer, "epochs": 3, "batch_size": 16, "progress": False}
    pg.train_images(toy_images(), "whole", model=network(), **options)
    assert schedules[-1].last_epoch == 9
    one = network()
    with stopped_at(2):
        pg.train_images(toy_images(), "run", model=one, **options)
    pg.train_images(toy_images(), "run", model=one, resume=True, **options)
    assert_same_weights("run", "whole")
    by_epoch = LRScheduler(by_step=False, by_epoch=True)
    pg.train_images(toy_images(), "other", model=network(), callbacks=[by_epoch], **options)
    assert schedules[-1].last_epoch == 3


OTHERS = paddle.nn.Linear(1, 1).parameters()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"class_weights": [1, 2, 3]}, r"each of the 2 classes \(0, 1\), and has 3"),
        ({"class_weights": {"0": 1, "x": 2}}, "each of the 2 classes"),
        ({"class_weights": [1, -1]}, "at least 0"),
        ({"class_weights": "auto"}, "balanced"),
        ({"class_weights": "balanced", "loss": paddle.nn.CrossEntropyLoss()}, "loss="),
        ({"optimizer": SGD(0.1, parameters=OTHERS)}, "function of the parameters"),
        ({"optimizer": SGD}, "function of the parameters"),
        ({"optimizer": lambda: None}, "function of the parameters"),
        ({"optimizer": lambda parameters: None}, "return a Paddle optimizer"),
        ({"optimizer": lambda _: SGD(0.1, parameters=OTHERS)}, "use the parameters"),
        ({"optimizer": momentum, "learning_rate": 0.1}, "learning_rate= cannot go with"),
        ({"optimizer": momentum, "weight_decay": 0}, "weight_decay= cannot go with"),
        ({"callbacks": [Recorder]}, "instances"),
        ({"callbacks": [ReduceLROnPlateau()]}, "optimizer="),
        ({"weight_decay": -1}, "weight_decay cannot be"),
        ({"patience": 0}, "patience cannot be"),
        ({"epoch": 3}, "epoch"),
    ],
)
def test_a_bad_option_is_refused_before_training(options, cause, monkeypatch):
    monkeypatch.setattr(fit._Epochs, "on_epoch_begin", lambda *_: pytest.fail("it trained"))
    with pytest.raises((ValueError, TypeError), match=cause):
        trainer_of("nodes")("run", **options)
    assert not Path("run/config.json").exists()


@pytest.mark.parametrize("objective", ["regression", "multilabel"])
def test_class_weights_need_classes(objective):
    with pytest.raises(ValueError, match=f"not for {objective}"):
        trainer_of("nodes", objective)("run", class_weights="balanced")


def test_the_flags_reach_the_recipe_and_are_checked_on_resume(cli):
    words = ["train-nodes", "--dataset", toys.write_nodes("classification"), "--out=run"]
    words += ["--label-column=upper", "--epochs=2", "--weight-decay=0.25", "--patience=7"]
    assert cli(*words, "--class-weights", "1,4")[0] == 0
    recipe = json.loads(Path("run/config.json").read_bytes())["recipe"]
    assert (recipe["l2"], recipe["patience"], recipe["class_weights"]) == (0.25, 7, [1, 4])
    assert cli(*words, "--resume", "--class-weights", "1", "4")[0] == 0
    refused(cli(*words, "--resume", "--class-weights=balanced"), "class_weights")


def test_the_default_model_suits_the_data(digits):
    few = [array[::41] for array in (digits.train_images, digits.train_labels)] * 2
    options = {"epochs": 1, "progress": False, "overwrite": True, "stages": [4]}
    as_digits = pg.ImageData("few", *few, digits.class_names, are_digits=True)
    assert pg.train_images(as_digits, "run", **options)["model"] == "gcn"
    assert pg.train_images(as_digits, "run", graph="superpixels", **options)["model"] == "deep"
    assert pg.train_images(toy_images(), "run", **options)["model"] == "deep"


def test_the_time_left_does_not_count_compiling(monkeypatch, capsys):
    """On a clock of the test's own, the first epoch takes 100 s, and 90 s of that is compiling."""
    clock = iter([0, 100, 100, 110, 110, 120, 120, 130])
    compiled = iter([0, 90] + [90] * 6)
    monkeypatch.setattr(fit, "time", type("Clock", (), {"perf_counter": lambda: next(clock)}))
    monkeypatch.setattr(compiling, "seconds_spent", lambda: next(compiled))
    trainer_of("images")("run", progress=True)
    assert "00:30 left" in capsys.readouterr().err.partition("epoch 2/4")[0]
