"""Whole epochs: the cost of `paddle.Model.fit`, and the race against Paddle's LeNet."""

import tempfile
import time
from typing import Any

import numpy as np
import paddle

import paddle_gcn as pg


def fit_overhead(rounds: int = 5, steps: int = 100) -> None:
    paddle.seed(0)
    network, loss = pg.ImageClassifier("gcn"), paddle.nn.CrossEntropyLoss()
    optimizer = paddle.optimizer.Adam(parameters=network.parameters())
    model = paddle.Model(network)
    model.prepare(optimizer, loss)
    random = np.random.default_rng(0)
    batch = random.random((128, 784, 1), np.float32), random.integers(10, size=128)
    x, y = map(paddle.to_tensor, batch)

    def bare() -> None:
        for _ in range(steps):
            loss(network(x), y).backward()
            optimizer.step()
            optimizer.clear_grad()

    bare()
    ratios = [
        _seconds(lambda: model.fit([batch] * steps, verbose=0)) / _seconds(bare)
        for _ in range(rounds)
    ]
    print(f"`paddle.Model.fit` costs {np.median(ratios):.2f}× its bare steps")


def race(most_epochs: int = 6) -> None:
    """Give each network 1, 2, 3 … epochs of the same recipe until it validates at 99%.

    LeNet keeps Paddle's default of one thread, since a second one makes it no faster.
    """
    data = pg.load_images("mnist")
    for name, train in (("monet", _monet), ("LeNet", _lenet)):
        for epochs in range(1, most_epochs + 1):
            seconds, accuracy = train(data, epochs)
            print(
                f"{name}, {epochs} epoch(s): {seconds:.0f} s, validation {accuracy:.2%}", flush=True
            )
            if accuracy >= 0.99:
                break


def presets() -> None:
    """The time of each preset's second epoch on the digit sample, for 1,000 images."""
    data = pg.load_images("mnist-5k")
    on_grid = "gcn deep monet cheb spectral polynomial sage gat gin classic"
    for graph, models in (("grid4", on_grid), ("superpixels", "gcn deep monet gated sage gat gin")):
        for model in models.split():
            with tempfile.TemporaryDirectory() as out:
                run = pg.train_images(
                    data, out, model=model, graph=graph, epochs=2, batch_size=128, progress=False
                )
            seconds = 1000 * run["history"][-1]["seconds"] / len(data.train_labels)
            print(f"{model} on {graph}: {seconds:.2f} s", flush=True)


def _monet(data: pg.ImageData, epochs: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as out:
        run = pg.train_images(
            data, out, model="monet", epochs=epochs, augment=False, progress=False
        )
    return run["train_seconds"], run["validation_accuracy"]


def _lenet(data: pg.ImageData, epochs: int) -> tuple[float, float]:
    paddle.seed(0)
    x = (pg.as_signal(data.train_images).reshape(-1, 1, 28, 28) - 0.1307) / 0.3081
    order = np.random.default_rng(0).permutation(len(x))
    held, train = order[:5000], order[5000:]

    class Shuffled:
        def __len__(self) -> int:
            return -(-len(train) // 128)

        def __iter__(self) -> Any:
            shuffled = train[paddle.randperm(len(train)).numpy()]
            for chosen in np.split(shuffled, range(128, len(train), 128)):
                yield x[chosen], data.train_labels[chosen]

    network, batches = paddle.vision.models.LeNet(), Shuffled()
    rate = paddle.optimizer.lr.OneCycleLR(
        0.005, epochs * len(batches), phase_pct=0.2, end_learning_rate=0.0
    )
    model = paddle.Model(network)
    optimizer = paddle.optimizer.AdamW(rate, parameters=network.parameters(), weight_decay=0.02)
    model.prepare(optimizer, paddle.nn.CrossEntropyLoss(label_smoothing=0.05))
    seconds = _seconds(lambda: model.fit(batches, epochs=epochs, verbose=0))
    (logits,) = model.predict_batch([x[held]])
    return seconds, float((logits.argmax(axis=1) == data.train_labels[held]).mean())


def _seconds(work: Any) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
