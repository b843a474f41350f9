"""The training loop of every task: `paddle.Model.fit` with checkpoints and early stopping.

`paddle.Model` gets a task's `BatchLoader` as its network. A batch is only a list of examples, from
which the loader makes the real network's inputs. Callbacks do the rest.
"""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence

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
from .custom_callbacks import CustomCallbacks, Logs
from .custom_optimizer import CustomOptimizer
from .optimizer import Adam
from .options import Options
from .scoring import Scorer

# Keys in the checkpoint.
_BEST = "best/"
_CALLBACKS = "callbacks/json"


class Batches:
    """The shuffled batches of one epoch. Their order and augmentation follow from seed and epoch.

    Each is the rows that `load` gives, the indices of their examples, and the size of the batch
    summed over all processes. `paddle.Model` passes the first to the network, and the others to
    the loss and the metric.
    """

    def __init__(self, examples: np.ndarray, recipe: Recipe, seed: int, load: Callable) -> None:
        self.recipe = recipe
        self.seed = seed
        self.epoch = 0
        self._examples = examples
        self._load = load

    def __len__(self) -> int:
        return math.ceil(len(self._examples) / self.recipe.batch_size)

    def __iter__(self) -> Iterator[tuple[np.ndarray, ...]]:
        random = np.random.default_rng([self.seed, self.epoch])
        batch_size = self.recipe.batch_size
        order = random.permutation(self._examples)
        for start in range(0, len(order), batch_size):
            examples = order[start : start + batch_size]
            rows = self._load(examples, random)
            if ranks.rank() < len(examples):
                yield ranks.shard(rows), ranks.shard(examples), np.array([len(examples)])
            else:  # No example is left for this process, but it must still take the step.
                yield rows[:1], examples[:1], np.array([0])


def fit(
    batch_loader: BatchLoader,
    scorer: Scorer,
    trial_spec: TrialSpec,
    checkpoint: Checkpoint,
    options: Options,
    callbacks: Sequence[Callback],
) -> None:
    """Train the loader's network, continuing from the checkpoint if that holds any epochs.

    Each epoch adds a record to `checkpoint.history`. With early stopping, the network ends with the
    weights of its best epoch.
    """
    network = batch_loader.network
    recipe = scorer.recipe
    history = checkpoint.history

    examples = trial_spec.train if trial_spec.drawn is None else trial_spec.drawn
    scorer.calibrate_custom_loss(trial_spec.train)
    scorer.set_class_weights(examples)
    batches = Batches(examples, recipe, trial_spec.seed, batch_loader.load)

    def loss(outputs: Tensor, examples: Tensor, size: Tensor) -> Tensor:
        data_loss = scorer.loss(outputs, examples, size)
        penalty = batch_loader.penalty(scorer.objective)
        if penalty is None:
            return data_loss
        return data_loss + penalty

    model = paddle.Model(batch_loader)
    optimizer: Adam | CustomOptimizer
    if options.optimizer is None:
        optimizer = Adam(network, recipe, steps_per_epoch=len(batches))
        model.prepare(optimizer, loss, metrics=scorer)
    else:
        optimizer = CustomOptimizer(network, options.optimizer)
        model.prepare(optimizer.optimizer, loss, metrics=scorer)

    # Paddle must see a scheduler's callback itself, or it adds a second one.
    schedulers = [each for each in callbacks if isinstance(each, LRScheduler)]
    others = [each for each in callbacks if not isinstance(each, LRScheduler)]
    user_callbacks = CustomCallbacks(others, history, scorer.objective.score)
    epochs = _Epochs(batch_loader, batches, scorer, trial_spec.validation, history)
    saver = _Saver(network, optimizer, user_callbacks, scorer, checkpoint)
    if history:
        saver.restore(steps_taken=len(history) * len(batches))

    # The order matters: the first records an epoch, and the saver stores what the others changed.
    all_callbacks = [epochs, user_callbacks, *schedulers, saver]
    with contextlib.ExitStack() as stack:
        if options.progress and ranks.rank() == 0:
            progress = Progress(
                history,
                scorer.objective,
                epochs=recipe.epochs,
                steps=len(batches),
                label=trial_spec.label,
            )
            all_callbacks.append(progress)
            stack.callback(progress.bar.close)
        all_callbacks.append(stack.enter_context(DeferredSignals()))
        if options.optimizer is not None:  # `CustomOptimizer` relies on fresh generated names.
            stack.enter_context(paddle.utils.unique_name.guard())
        if batch_loader.has_small_steps:
            stack.enter_context(single_threaded())
        if not scorer.is_finished(history):
            epochs_left = recipe.epochs - len(history)
            model.fit(batches, epochs=epochs_left, verbose=0, callbacks=all_callbacks)

    if saver.best_weights:
        load_weights(network, saver.best_weights, "the checkpoint is damaged")
    batch_loader.eval()


class _Saver(Callback):
    """Keeps the best weights, stops early, and writes and restores the checkpoint."""

    def __init__(
        self,
        network: paddle.nn.Layer,
        optimizer: Adam | CustomOptimizer,
        callbacks: CustomCallbacks,
        scorer: Scorer,
        checkpoint: Checkpoint,
    ) -> None:
        super().__init__()
        self.best_weights: Arrays = {}
        self._network = network
        self._optimizer = optimizer
        self._callbacks = callbacks
        self._scorer = scorer
        self._checkpoint = checkpoint

    def restore(self, steps_taken: int) -> None:
        """Each part takes its entries out of the checkpoint's arrays, so none may be left."""
        arrays = self._checkpoint.arrays
        best = [name for name in arrays if name.startswith(_BEST)]
        self.best_weights = {name.removeprefix(_BEST): arrays.pop(name) for name in best}
        if _CALLBACKS in arrays:
            self._callbacks.restore(decoded(arrays.pop(_CALLBACKS)))
        weights = {name: arrays.pop(name) for name in self._network.state_dict() if name in arrays}
        load_weights(self._network, weights, "the checkpoint does not fit this network")
        self._optimizer.restore(arrays, steps_taken)
        if arrays:
            raise ValueError(f"the checkpoint does not fit this network, which lacks {min(arrays)}")

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        scorer = self._scorer
        history = self._checkpoint.history
        stops_early = scorer.recipe.patience is not None
        if stops_early and scorer.kept_epoch(history) is history[-1]:
            self.best_weights = weights_of(self._network)
        if isinstance(self._optimizer, CustomOptimizer):
            self._optimizer.end_epoch()
        # If a user's callback stops one process, all of them must stop.
        if ranks.add_up([self.model.stop_training]).any():
            history[-1]["stopped"] = True
        self.model.stop_training = scorer.is_finished(history)
        if self.model.stop_training or self._checkpoint.is_due:
            state = weights_of(self._network) | self._optimizer.state()
            state |= {_BEST + name: array for name, array in self.best_weights.items()}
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
        self._batch_loader = batch_loader
        self._batches = batches
        self._scorer = scorer
        self._validation = validation
        self._history = history

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._started = time.perf_counter()
        self._batches.epoch = len(self._history)
        self._scorer.begin_epoch()
        # Seeding each epoch afresh leaves no random state for a checkpoint to hold.
        seeds = np.random.SeedSequence([self._batches.seed, self._batches.epoch, ranks.rank()])
        paddle.seed(int(seeds.generate_state(1)[0]))

    def on_train_batch_end(self, step: int, logs: Logs) -> None:
        self._require_finite(logs["loss"][0])

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        scorer = self._scorer
        _average_batch_norm_statistics(self._batch_loader.network)
        train_loss, train_score = scorer.means(scorer.sums)

        outputs = self._batch_loader.outputs(self._validation)
        validation_loss, validation_score = scorer.means(scorer.totals(outputs, self._validation))
        self._require_finite(validation_loss)

        record: Record = {
            "epoch": len(self._history) + 1,
            "train_loss": train_loss,
            f"train_{scorer.objective.score}": train_score,
            "validation_loss": validation_loss,
            f"validation_{scorer.objective.score}": validation_score,
            "seconds": time.perf_counter() - self._started,
        }
        self._history.append(record)

    def _require_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise FloatingPointError(
                f"the loss became {loss} in epoch {len(self._history) + 1}, so training stopped; "
                "lower the learning rate (learning_rate=)"
            )


def _average_batch_norm_statistics(network: paddle.nn.Layer) -> None:
    """Each process has its own BatchNorm statistics, and the checkpoint holds only one set."""
    if ranks.world_size() == 1:
        return
    for tensor in network.state_dict().values():
        if tensor.stop_gradient and paddle.is_floating_point(tensor):
            mean = ranks.add_up(tensor.numpy()) / ranks.world_size()
            tensor.set_value(paddle.to_tensor(mean, dtype=tensor.dtype))
