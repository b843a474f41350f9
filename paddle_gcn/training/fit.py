"""The one training loop: `paddle.Model.fit` with true means, checkpoints and early stopping."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from paddle.callbacks import Callback, LRScheduler

from ..ops.kernels.runtime.threads import single_threaded
from ..runs import ranks
from ..runs.batch_loader import BatchLoader
from ..runs.folder import Arrays
from ..runs.networks import load_weights, weights_of
from ..runs.records import Record
from ..runs.task import TrialSpec
from ..specs import Recipe
from .callbacks import DeferredSignals, Progress
from .checkpoint import Checkpoint, decoded, encoded
from .custom_callbacks import CustomCallbacks
from .custom_optimizer import CustomOptimizer
from .optimizer import Adam
from .options import Options
from .scoring import Scorer

_BEST = "best/"
_CALLBACKS = "callbacks/json"


class Batches:
    """Yields the rows of `load`, their examples, and the size of the batch over all processes.

    The order and the draws depend on the seed and the epoch alone.
    """

    def __init__(self, examples: np.ndarray, recipe: Recipe, seed: int, load: Callable) -> None:
        self.recipe = recipe
        self.seed = seed
        self.epoch = 0
        self._examples = examples
        self._load = load

    def __len__(self) -> int:
        return -(-len(self._examples) // self.recipe.batch_size)

    def __iter__(self) -> Iterator[tuple[np.ndarray, ...]]:
        random = np.random.default_rng([self.seed, self.epoch])
        size = self.recipe.batch_size
        order = random.permutation(self._examples)
        for start in range(0, len(order), size):
            rows = self._load(chosen := order[start : start + size], random)
            if ranks.rank() < len(chosen):
                yield ranks.shard(rows), ranks.shard(chosen), np.array([len(chosen)])
            else:  # No example is left for this process, but it must still take the step.
                yield rows[:1], chosen[:1], np.array([0])


def fit(
    batch_loader: BatchLoader,
    scorer: Scorer,
    trial_spec: TrialSpec,
    checkpoint: Checkpoint,
    options: Options,
    callbacks: Sequence[Callback],
) -> None:
    """Train from where the checkpoint stands, and add each epoch to its history."""

    def loss(outputs: Tensor, examples: Tensor, size: Tensor) -> Tensor:
        error = scorer.loss(outputs, examples, size)
        penalty = batch_loader.penalty(scorer.objective)
        return error if penalty is None else error + penalty

    recipe = scorer.recipe
    history = checkpoint.history
    examples = trial_spec.train if trial_spec.drawn is None else trial_spec.drawn
    scorer.calibrate(trial_spec.train)
    scorer.weigh_classes(examples)
    batches = Batches(examples, recipe, trial_spec.seed, batch_loader.load)

    model = paddle.Model(batch_loader)
    optimizer: Adam | CustomOptimizer
    if options.optimizer is None:
        optimizer = Adam(batch_loader.network, recipe, len(batches))
        model.prepare(optimizer, loss, scorer)
    else:
        optimizer = CustomOptimizer(batch_loader.network, options.optimizer)
        model.prepare(optimizer.optimizer, loss, scorer)

    # Paddle must see a scheduler's callback, or it adds one of its own.
    schedulers = [each for each in callbacks if isinstance(each, LRScheduler)]
    others = [each for each in callbacks if not isinstance(each, LRScheduler)]
    custom = CustomCallbacks(others, history, scorer.objective.score)
    saver = _Saver(batch_loader.network, optimizer, custom, scorer, checkpoint)
    if history:
        saver.restore(steps_taken=len(history) * len(batches))
    hooks = [
        _Epochs(batch_loader, batches, scorer, trial_spec.validation, history),
        custom,
        *schedulers,
        saver,
    ]
    with contextlib.ExitStack() as stack:
        if options.progress and ranks.rank() == 0:
            progress = Progress(
                history, scorer.objective, recipe.epochs, len(batches), trial_spec.label
            )
            hooks.append(progress)
            stack.callback(progress.bar.close)
        hooks.append(stack.enter_context(DeferredSignals()))
        if options.optimizer is not None:
            stack.enter_context(paddle.utils.unique_name.guard())
        if batch_loader.has_small_steps:
            stack.enter_context(single_threaded())
        if not scorer.is_over(history):
            model.fit(batches, epochs=recipe.epochs - len(history), verbose=0, callbacks=hooks)
    if saver.best:
        load_weights(batch_loader.network, saver.best, "the checkpoint is damaged")
    batch_loader.eval()


class _Saver(Callback):
    """Keeps the best weights, stops the training, and writes and restores its state."""

    def __init__(
        self,
        network: paddle.nn.Layer,
        optimizer: Adam | CustomOptimizer,
        callbacks: CustomCallbacks,
        scorer: Scorer,
        checkpoint: Checkpoint,
    ) -> None:
        super().__init__()
        self.best: Arrays = {}
        self._network = network
        self._optimizer = optimizer
        self._callbacks = callbacks
        self._scorer = scorer
        self._checkpoint = checkpoint

    def restore(self, steps_taken: int) -> None:
        arrays = self._checkpoint.arrays
        best = [name for name in arrays if name.startswith(_BEST)]
        self.best = {name.removeprefix(_BEST): arrays.pop(name) for name in best}
        if _CALLBACKS in arrays:
            self._callbacks.restore(decoded(arrays.pop(_CALLBACKS)))
        weights = {name: arrays.pop(name) for name in self._network.state_dict() if name in arrays}
        load_weights(self._network, weights, "the checkpoint does not fit this network")
        self._optimizer.restore(arrays, steps_taken)
        if arrays:
            raise ValueError(f"the checkpoint does not fit this network, which lacks {min(arrays)}")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        scorer = self._scorer
        history = self._checkpoint.history
        if scorer.recipe.patience is not None and scorer.kept(history) is history[-1]:
            self.best = weights_of(self._network)
        if isinstance(self._optimizer, CustomOptimizer):
            self._optimizer.end_epoch()
        if ranks.add_up([self.model.stop_training]).any():  # All processes stop, or none does.
            history[-1]["stopped"] = True
        self.model.stop_training = scorer.is_over(history)
        if self.model.stop_training or self._checkpoint.is_due:
            state = weights_of(self._network) | self._optimizer.state()
            state |= {_BEST + name: array for name, array in self.best.items()}
            state[_CALLBACKS] = encoded(self._callbacks.state())
            self._checkpoint.write(state)


class _Epochs(Callback):
    """Seeds each epoch, validates after it, and adds its record to the history."""

    def __init__(
        self,
        batch_loader: BatchLoader,
        batches: Batches,
        scorer: Scorer,
        validation: np.ndarray,
        history: list[Record],
    ) -> None:
        super().__init__()
        self._feeder = batch_loader
        self._batches = batches
        self._scorer = scorer
        self._validation = validation
        self._history = history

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
        network = self._feeder.network
        scorer = self._scorer
        history = self._history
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
