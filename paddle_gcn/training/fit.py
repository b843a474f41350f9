"""The one training loop: `paddle.Model.fit` with true means, checkpoints and early stopping."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from paddle.callbacks import Callback

from ..runs import ranks
from ..runs.feeder import Feeder
from ..runs.folder import Arrays
from ..runs.networks import load_weights, weights_of
from ..runs.records import Record
from ..runs.task import Plan
from ..specs import Recipe
from .callbacks import DeferredSignals, Progress
from .checkpoint import Checkpoint
from .optimizer import Adam
from .scoring import Scorer

_BEST = "best/"


class Batches:
    """Yields the rows of `load`, their examples, and the size of the batch over all processes.

    The order and the draws depend on the seed and the epoch alone.
    """

    def __init__(self, examples: np.ndarray, recipe: Recipe, seed: int, load: Callable) -> None:
        self.recipe, self.seed, self.epoch = recipe, seed, 0
        self._examples, self._load = examples, load

    def __len__(self) -> int:
        return -(-len(self._examples) // self.recipe.batch_size)

    def __iter__(self) -> Iterator[tuple[np.ndarray, ...]]:
        random, size = np.random.default_rng([self.seed, self.epoch]), self.recipe.batch_size
        order = random.permutation(self._examples)
        for start in range(0, len(order), size):
            rows = self._load(chosen := order[start : start + size], random)
            if ranks.rank() < len(chosen):
                yield ranks.shard(rows), ranks.shard(chosen), np.array([len(chosen)])
            else:  # No example is left for this process, but it must still take the step.
                yield rows[:1], chosen[:1], np.array([0])


def fit(
    feeder: Feeder,
    scorer: Scorer,
    plan: Plan,
    checkpoint: Checkpoint,
    progress: bool,
    callbacks: Sequence[Callback],
) -> None:
    """Train from where the checkpoint stands, and add each epoch to its history."""

    def loss(outputs: Tensor, examples: Tensor, size: Tensor) -> Tensor:
        error, penalty = scorer.loss(outputs, examples, size), feeder.penalty(scorer.objective)
        return error if penalty is None else error + penalty

    scorer.calibrate(plan.train)
    recipe, history = scorer.recipe, checkpoint.history
    batches = Batches(
        plan.train if plan.drawn is None else plan.drawn, recipe, plan.seed, feeder.load
    )
    epochs = _Epochs(feeder, batches, scorer, plan.validation, checkpoint)
    model = paddle.Model(feeder)
    model.prepare(epochs.optimizer, loss, scorer)
    with contextlib.ExitStack() as stack:
        hooks = [epochs, *callbacks]
        if progress and ranks.rank() == 0:
            bar = Progress(history, scorer.objective, recipe.epochs, len(batches), plan.label)
            hooks.append(bar)
            stack.callback(bar.bar.close)
        hooks.append(stack.enter_context(DeferredSignals()))
        if not scorer.is_over(history):
            model.fit(batches, epochs=recipe.epochs - len(history), verbose=0, callbacks=hooks)
    if epochs.best:
        load_weights(feeder.network, epochs.best, "the checkpoint is damaged")
    feeder.eval()


class _Epochs(Callback):
    def __init__(
        self,
        feeder: Feeder,
        batches: Batches,
        scorer: Scorer,
        validation: np.ndarray,
        checkpoint: Checkpoint,
    ) -> None:
        super().__init__()
        self._scorer, self.best = scorer, Arrays()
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
        self._scorer.begin_epoch()
        # Seeding each epoch afresh leaves no random state for a checkpoint to hold.
        entropy = [self._batches.seed, self._batches.epoch, ranks.rank()]
        paddle.seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))

    def on_train_batch_end(self, step: int, logs: Any = None) -> None:
        self._require_finite(logs["loss"][0])

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        network, scorer, history = self._feeder.network, self._scorer, self._history
        _share_statistics(network)
        train_loss, train_score = scorer.means(scorer.sums)
        outputs = self._feeder.outputs(self._validation)
        loss, score = scorer.means(scorer.totals(outputs, self._validation))
        self._require_finite(loss)
        record: Record = {
            "epoch": len(history) + 1,
            "train_loss": train_loss,
            f"train_{scorer.objective.score}": train_score,
            "validation_loss": loss,
            f"validation_{scorer.objective.score}": score,
            "seconds": time.perf_counter() - self._started,
        }
        history.append(record)
        if scorer.recipe.patience is not None and scorer.kept(history) is record:
            self.best = weights_of(network)
        self.model.stop_training = scorer.is_over(history)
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
