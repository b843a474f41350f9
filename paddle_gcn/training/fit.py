"""The one training loop: `paddle.Model.fit` with true means, checkpoints and early stopping."""

import contextlib
import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from paddle.callbacks import Callback

from ..runs import ranks
from ..runs.folder import Arrays
from ..runs.records import Epoch
from ..runs.scores import RunningMeans, means, totals
from ..runs.weights import load_weights, weights_of
from ..specs import Recipe
from .batches import Batches
from .callbacks import DeferredSignals, Progress
from .checkpoint import Checkpoint
from .optimizer import Adam
from .task import Feeder, Plan

_BEST = "best/"


def fit(
    feeder: Feeder,
    batches: Batches,
    plan: Plan,
    checkpoint: Checkpoint,
    progress: bool,
    callbacks: Sequence[Callback],
) -> None:
    """Train from where the checkpoint stands, and add each epoch to its history."""

    def loss(logits: Tensor, targets: Tensor) -> Tensor:
        cross_entropy = -(targets * paddle.nn.functional.log_softmax(logits)).sum()
        return cross_entropy if (penalty := feeder.penalty()) is None else cross_entropy + penalty

    recipe, history = batches.recipe, checkpoint.history
    epochs = _Epochs(feeder, batches, plan.validation, checkpoint)
    model = paddle.Model(feeder)
    model.prepare(epochs.optimizer, loss, epochs.running)
    with contextlib.ExitStack() as stack:
        hooks = [epochs, *callbacks]
        if progress and ranks.rank() == 0:
            hooks.append(bar := Progress(history, recipe.epochs, len(batches), plan.label))
            stack.callback(bar.bar.close)
        hooks.append(stack.enter_context(DeferredSignals()))
        if not _is_over(history, recipe):
            model.fit(batches, epochs=recipe.epochs - len(history), verbose=0, callbacks=hooks)
    if epochs.best:
        load_weights(feeder.network, epochs.best, "the checkpoint is damaged")
    feeder.eval()


def kept_epoch(history: list[Epoch], recipe: Recipe) -> Epoch:
    """The last epoch or, with early stopping, the best in validation accuracy and then in loss."""
    if recipe.patience is None:
        return history[-1]
    return max(history, key=lambda epoch: (epoch["validation_accuracy"], -epoch["validation_loss"]))


def _is_over(history: list[Epoch], recipe: Recipe) -> bool:
    if not history or recipe.patience is None or len(history) >= recipe.epochs:
        return len(history) >= recipe.epochs
    lowest = min(history, key=lambda epoch: epoch["validation_loss"])
    improved = max(kept_epoch(history, recipe)["epoch"], lowest["epoch"])
    return len(history) - improved >= recipe.patience


class _Epochs(Callback):
    def __init__(
        self, feeder: Feeder, batches: Batches, validation: np.ndarray, checkpoint: Checkpoint
    ) -> None:
        super().__init__()
        self.running, self.best = RunningMeans(), Arrays()
        self.optimizer = Adam(feeder.network, batches.recipe, len(batches))
        self._feeder, self._batches, self._validation = feeder, batches, validation
        self._checkpoint, self._history = checkpoint, checkpoint.history
        if self._history:
            arrays = checkpoint.arrays
            best = [name for name in arrays if name.startswith(_BEST)]
            self.best = {name.removeprefix(_BEST): arrays.pop(name) for name in best}
            moments = {name: arrays.pop(name) for name in self.optimizer.state() if name in arrays}
            load_weights(feeder.network, arrays, "the checkpoint does not fit this network")
            self.optimizer.restore(moments, len(self._history) * len(batches))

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
        network, recipe, history = self._feeder.network, self._batches.recipe, self._history
        _share_statistics(network)
        train_loss, train_accuracy = means(self.running.sums)
        labels = self._batches.labels[self._validation]
        loss, accuracy = means(totals(self._feeder.logits(self._validation), labels))
        self._require_finite(loss)
        record: Epoch = {
            "epoch": len(history) + 1,
            "train_loss": train_loss,
            "train_accuracy": train_accuracy,
            "validation_loss": loss,
            "validation_accuracy": accuracy,
            "seconds": time.perf_counter() - self._started,
        }
        history.append(record)
        if recipe.patience is not None and kept_epoch(history, recipe) is record:
            self.best = weights_of(network)
        self.model.stop_training = _is_over(history, recipe)
        if self.model.stop_training or self._checkpoint.is_due:
            best = {_BEST + name: array for name, array in self.best.items()}
            self._checkpoint.write(weights_of(network) | self.optimizer.state() | best)

    def _require_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise FloatingPointError(
                f"the loss became {loss} in epoch {len(self._history) + 1}, so training stopped; "
                "lower the learning rate (learning_rate=)"
            )


def _share_statistics(network: paddle.nn.Layer) -> None:
    """Each process has its own BatchNorm statistics, and the checkpoint holds only one set."""
    for tensor in network.state_dict().values() if ranks.world_size() > 1 else ():
        if tensor.stop_gradient and paddle.is_floating_point(tensor):
            mean = ranks.add_up(tensor.numpy()) / ranks.world_size()
            tensor.set_value(paddle.to_tensor(mean, dtype=tensor.dtype))
