"""`ImageData`'s splits as Paddle data sets."""

import pickle
import subprocess
import sys

import numpy as np
import paddle
import pytest

import paddle_gcn as pg


def pictures(rng, labels, names, **more):
    images = rng.integers(256, size=(12, 3, 5, 2), dtype=np.uint8)
    return pg.ImageData("mine", images[:8], labels[:8], images[8:], labels[8:], names, **more)


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_a_loader_gives_each_split_in_order(workers, rng):
    validation = {
        "validation_images": rng.integers(256, size=(2, 3, 5, 2), dtype=np.uint8),
        "validation_labels": np.array([2, 0]),
    }
    data = pictures(rng, rng.integers(3, size=12, dtype=np.uint8), list("abc"), **validation)
    for split, (images, labels) in data.splits().items():
        examples = getattr(data, f"{split}_set")
        loader = paddle.io.DataLoader(examples, batch_size=3, num_workers=workers)
        x, y = (paddle.concat(list(part)).numpy() for part in zip(*loader, strict=True))
        assert (x.dtype, y.dtype) == (np.float32, np.int64)
        np.testing.assert_allclose(x, images.reshape(-1, 15, 2) / 255, atol=1e-6)
        np.testing.assert_array_equal(y, labels)


def test_a_set_can_be_sent_to_a_spawned_worker(rng):
    data = pictures(rng, np.arange(12) % 2, ["a", "b"])
    assert data.validation_set is None
    assert [int(y) for _, y in pickle.loads(pickle.dumps(data.test_set))] == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("objective", "shape"),
    [("regression", (12,)), ("regression", (12, 2)), ("multilabel", (12, 2))],
)
def test_targets_are_rows_of_floats(objective, shape, rng):
    targets = rng.integers(2, size=shape)
    rows = targets.reshape(12, -1)
    data = pictures(rng, targets, list("ab"[: rows.shape[1]]), objective=objective)
    _, target = data.test_set[1]
    assert target.dtype == np.float32 and target.tolist() == rows[9].tolist()


def test_a_plain_model_fits_and_evaluates(digits):
    network = paddle.nn.Sequential(paddle.nn.Flatten(), paddle.nn.Linear(784, 10))
    model = paddle.Model(network)
    optimizer = paddle.optimizer.Adam(0.01, parameters=network.parameters())
    model.prepare(optimizer, paddle.nn.CrossEntropyLoss(), paddle.metric.Accuracy())
    model.fit(digits.train_set, batch_size=100, verbose=0)
    logits = network(paddle.to_tensor(pg.as_signal(digits.test_images))).numpy()
    expected = (logits.argmax(axis=1) == digits.test_labels).mean()
    assert expected > 0.8
    # The last batch has one image.
    assert model.evaluate(digits.test_set, 333, verbose=0)["acc"] == pytest.approx(expected)


@pytest.mark.slow
def test_loading_images_does_not_import_paddle():
    code = (
        "import sys, paddle_gcn as pg; pg.load_images('mnist-5k'); print('paddle' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
