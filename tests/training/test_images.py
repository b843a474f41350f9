import json
from pathlib import Path

import numpy as np
import paddle
import pytest
from helpers import close, parameters, tensor, toy_images

import paddle_gcn as pg
from paddle_gcn.data.splits import hold_out
from paddle_gcn.specs import Recipe
from paddle_gcn.training.fit import Batches
from paddle_gcn.training.optimizer import Adam


def train(out="run", data=None, **options):
    usual = {"model": "gcn", "epochs": 2, "progress": False}
    return pg.train_images(data or toy_images(), out, **usual | options)


def test_the_run_folder_gives_back_the_model_that_was_scored(digit_run, digits):
    metrics = json.loads((digit_run / "metrics.json").read_text())
    network = pg.load_model(digit_run)
    predicted = network(tensor(pg.as_signal(digits.test_images))).numpy().argmax(axis=1)
    assert metrics["test_accuracy"] == (predicted == digits.test_labels).mean() > 0.92
    assert (metrics["dataset"], len(metrics["history"]), network.training) == ("mnist-5k", 6, False)


@pytest.mark.usefixtures("no_figures")
class TestWithoutFigures:
    def test_the_seed_decides_the_weights(self):
        for out, seed in (("a", 1), ("b", 1), ("c", 2)):
            train(out, seed=seed, augment=True, batch_size=16)
        a, b, c = (Path(out, "model.safetensors").read_bytes() for out in "abc")
        assert a == b != c

    def test_the_test_set_has_no_say_in_the_weights(self):
        data = toy_images()
        train("a", data)
        data.test_images[:] = 0
        data.test_labels[:] = 1
        train("b", data)
        assert Path("a/model.safetensors").read_bytes() == Path("b/model.safetensors").read_bytes()

    def test_the_losses_are_means_over_the_examples(self):
        data = toy_images()
        (epoch,) = train(epochs=1, batch_size=20, learning_rate=1e-12, dropout=0)["history"]
        logits = pg.load_model("run")(tensor(pg.as_signal(data.train_images)))
        losses = paddle.nn.CrossEntropyLoss(reduction="none")(logits, tensor(data.train_labels))
        means = [losses.numpy()[split].mean() for split in hold_out(data.train_labels, 1 / 12)]
        close([epoch["train_loss"], epoch["validation_loss"]], means, 1e-5)

    def test_a_run_is_replaced_only_on_request_and_other_files_stay(self):
        train()
        Path("run/notes.txt").write_text("mine")
        before = Path("run/model.safetensors").read_bytes()
        with pytest.raises(ValueError, match="already holds a run"):
            train(seed=1)
        with pytest.raises(ValueError, match="model must be one of"):
            train(model="cnn", overwrite=True)
        with pytest.raises(ValueError, match="seed"):
            train(seed=-1, overwrite=True)
        assert Path("run/model.safetensors").read_bytes() == before
        train(seed=1, overwrite=True)
        assert Path("run/model.safetensors").read_bytes() != before
        assert Path("run/notes.txt").read_text() == "mine"

    def test_a_non_finite_loss_stops_training_and_frees_the_folder(self):
        with pytest.raises(FloatingPointError, match="lower the learning rate"):
            train(learning_rate=1e30, batch_size=8)
        assert list(Path("run").iterdir()) == []

    def test_visualdl_receives_the_loss(self):
        reader = pytest.importorskip("visualdl").LogReader
        train(visualdl=True)
        (log,) = Path("run/visualdl").iterdir()
        assert len(reader(file_path=str(log)).get_data("scalar", "train/loss")) == 2


def test_each_epoch_has_every_example_once_in_a_new_order():
    batches = Batches(np.arange(5, 30), Recipe(2, 0.1, 8), 0, lambda chosen, random: chosen)
    first = np.concatenate([x for x, *_ in batches]).tolist()
    batches.epoch = 1
    second = np.concatenate([x for x, *_ in batches]).tolist()
    assert first != second and sorted(first) == sorted(second) == list(range(5, 30))


@pytest.mark.parametrize(("ours", "theirs"), [("weight_decay", "AdamW"), ("l2", "Adam")])
def test_our_adam_equals_paddles(ours, theirs, path):
    x = paddle.rand([9, 5])
    (a, b) = (paddle.nn.Linear(5, 3) for _ in range(2))
    b.set_state_dict(a.state_dict())
    mine = Adam(a, Recipe(1, 0.01, **{ours: 0.3}), 9)
    native = getattr(paddle.optimizer, theirs)(0.01, parameters=b.parameters(), weight_decay=0.3)
    for _ in range(9):
        for network in (a, b):
            network(x).square().mean().backward()
        mine.minimize(None)
        native.step()
        native.clear_grad()
    for name, expected in parameters(b).items():
        close(parameters(a)[name], expected, 1e-5)
