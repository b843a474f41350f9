"""The one training loop of every task: `paddle.Model.fit` with true means and early stopping."""

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from paddle.callbacks import Callback

from ..presets import Recipe
from . import ranks
from .batches import Batches
from .callbacks import DeferredSignals, History, Progress
from .optimizer import Adam
from .run import Run, load_weights, weights_of
from .scores import RunningMeans, means


def fit(
    network: paddle.nn.Layer,
    batches: Batches,
    validate: Callable[[], np.ndarray],
    *,
    run: Run | None = None,
    penalty: Callable[[], Tensor] | None = None,
    label: str | None = None,
    progress: bool = True,
    callbacks: Sequence[Callback] = (),
) -> History:
    """Train the network, and return a record of each epoch.

    Args:
        validate: returns this process's `scores.totals` on the validation data.
        run: receives a checkpoint after each epoch. Training goes on from the one that it has.
        penalty: a term to add to the loss.
        label: names the progress bar, which then prints no line for each epoch.
    """
    recipe = batches.recipe
    optimizer = Adam(network, recipe, len(batches))
    history: History = []
    if run is not None and (checkpoint := run.read_checkpoint()):
        arrays, history = checkpoint
        load_weights(network, arrays, run.folder)
        optimizer.restore(arrays, len(history) * len(batches))

    def loss(logits: Tensor, targets: Tensor) -> Tensor:
        cross_entropy = -(targets * paddle.nn.functional.log_softmax(logits)).sum()
        return cross_entropy if penalty is None else cross_entropy + penalty()

    epochs = _Epochs(network, batches, optimizer, validate, history, run)
    model = paddle.Model(network)
    model.prepare(optimizer, loss, epochs.running)
    with contextlib.ExitStack() as stack:
        hooks = [epochs, *callbacks]
        if progress and ranks.rank() == 0:
            hooks.append(bar := Progress(history, recipe.epochs, len(batches), label))
            stack.callback(bar.bar.close)
        hooks.append(stack.enter_context(DeferredSignals()))
        if remaining := recipe.epochs - len(history):
            model.fit(batches, epochs=remaining, verbose=0, callbacks=hooks)
    if epochs.best_weights is not None:
        load_weights(network, epochs.best_weights, "the best epoch")
    network.eval()
    return history


def kept_epoch(history: History, recipe: Recipe) -> dict[str, float]:
    """The epoch whose weights `fit` leaves in the network."""
    return history[-1] if recipe.patience is None else _best_epoch(history)


def _best_epoch(history: History) -> dict[str, float]:
    """The epoch of the highest validation accuracy and, among equals, the lowest loss."""
    return max(history, key=lambda epoch: (epoch["validation_accuracy"], -epoch["validation_loss"]))


class _Epochs(Callback):
    def __init__(
        self,
        network: paddle.nn.Layer,
        batches: Batches,
        optimizer: Adam,
        validate: Callable[[], np.ndarray],
        history: History,
        run: Run | None,
    ) -> None:
        super().__init__()
        self.running = RunningMeans()
        self.best_weights: dict[str, np.ndarray] | None = None
        self._network, self._batches, self._optimizer = network, batches, optimizer
        self._validate, self._history, self._run = validate, history, run

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._started = time.perf_counter()
        self._batches.epoch = len(self._history)
        self.running.begin_epoch()
        # Seeding each epoch afresh leaves no random state for a checkpoint to hold.
        entropy = [self._batches.seed, self._batches.epoch, ranks.rank()]
        paddle.seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))

    def on_train_batch_end(self, step: int, logs: Any = None) -> None:
        self._require_finite(logs["loss"][0])

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        record: dict[str, float] = {"epoch": len(self._history) + 1}
        record["train_loss"], record["train_accuracy"] = means(self.running.sums)
        record["validation_loss"], record["validation_accuracy"] = means(self._validate())
        self._require_finite(record["validation_loss"])
        record["seconds"] = time.perf_counter() - self._started
        self._history.append(record)
        if self._run is not None:
            arrays = weights_of(self._network) | self._optimizer.state()
            self._run.write_checkpoint(arrays, self._history)
        if (patience := self._batches.recipe.patience) is not None:
            self._stop_early(record, patience)

    def _stop_early(self, record: dict[str, float], patience: int) -> None:
        best = _best_epoch(self._history)
        if best is record:
            self.best_weights = weights_of(self._network)
        lowest = min(self._history, key=lambda epoch: epoch["validation_loss"])
        waited = record["epoch"] - max(best["epoch"], lowest["epoch"])
        self.model.stop_training = waited >= patience

    def _require_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise FloatingPointError(
                f"the loss became {loss} in epoch {len(self._history) + 1}, so training stopped; "
                "lower the learning rate (--lr)"
            )
