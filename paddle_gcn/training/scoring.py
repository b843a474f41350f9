"""The loss of a step, true means over an epoch, and which epoch to keep."""

from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ..objectives import Objective
from ..objectives.base import Weight
from ..runs import ranks
from ..runs.records import Record
from ..specs import Recipe
from .class_weights import weights_for

_MOST_PROBED = 4096  # Examples, to measure the slope of a user's loss.


class Scorer(paddle.metric.Metric):
    """Paddle reports only the last batch's loss. `sums` are this process's, since `begin_epoch`.

    `own` is a user's loss, which then also decides what is kept.
    """

    def __init__(self, objective: Objective, targets: np.ndarray, recipe: Recipe, own: Any) -> None:
        super().__init__()
        self.objective = objective
        self.targets = targets
        self.recipe = recipe
        self._own = own
        self._own_scale = 1.0
        self._class_weights: np.ndarray | None = None
        self.begin_epoch()

    def weigh_classes(self, examples: np.ndarray) -> None:
        """By the examples of an epoch."""
        if self.recipe.class_weights is not None:
            count = len(self.objective.names)
            labels = self.targets[examples]
            self._class_weights = weights_for(self.recipe.class_weights, labels, count)

    def calibrate(self, train: np.ndarray) -> None:
        """Make a user's loss of regression as steep as the standardised squared error.

        Otherwise the user's units would decide whether a penalty or Adam's epsilon swamps it.
        """
        if self._own is None or not self.objective.is_measured:
            return
        targets = self.targets[np.random.default_rng(0).permutation(train)[:_MOST_PROBED]]
        # Poor predictions that any loss can take: halfway from the mean to another's target.
        others = np.roll(np.nan_to_num(self.objective.estimates_for(targets)), 1, axis=0)
        outputs = paddle.to_tensor(others / 2, "float32", stop_gradient=False)
        usual = _slope(self.objective.loss(outputs, targets, 1 / len(targets), 0.0), outputs)
        own = _slope(self._own_loss(outputs, targets), outputs)
        if usual > 0 and 0 < own < np.inf:
            self._own_scale = usual / own

    def loss(self, outputs: Tensor, examples: Tensor, size: Tensor) -> Tensor:
        """Averaged over the processes, it is the mean loss of the whole batch."""
        targets = self.targets[examples.numpy()]
        count = size.item()
        weight: Weight = ranks.world_size() / count if count else 0.0
        if self._own is not None:
            return self._own_loss(outputs, targets) * (self._own_scale * weight * len(targets))
        if self._class_weights is not None:
            weight = weight * self._class_weights[targets, None]
        return self.objective.loss(outputs, targets, weight, self.recipe.label_smoothing)

    def _own_loss(self, outputs: Tensor, targets: np.ndarray) -> Tensor:
        loss = self._own(*self.objective.paired(outputs, targets))
        if not isinstance(loss, Tensor) or (loss.stop_gradient and not outputs.stop_gradient):
            raise TypeError("loss= must return a tensor that is computed from the outputs")
        return loss.mean()

    def totals(self, outputs: np.ndarray, examples: np.ndarray) -> np.ndarray:
        """The summed loss, the number of examples, and the objective's counts."""
        targets = self.targets[examples]
        with np.errstate(all="ignore"):
            if self._own is None:
                losses = self.objective.losses(outputs, targets)
                if self._class_weights is not None:
                    losses = losses * self._class_weights[targets]
                loss = losses.sum(dtype=float)
            else:
                loss = self._own_loss(paddle.to_tensor(outputs), targets).item() * len(targets)
            return np.array([loss, len(targets), *self.objective.counts(outputs, targets)], float)

    def means(self, sums: np.ndarray) -> tuple[float, float]:
        """The mean loss and the main score, over all processes."""
        loss, count, *counts = ranks.add_up(sums).tolist()
        return loss / count, self.objective.from_counts(*counts)

    def merit(self, record: Record) -> tuple[float, ...]:
        """Accuracy would undo what the user asked for with a loss or with class weights."""
        if self._own is not None or self.recipe.class_weights is not None:
            return (-record["validation_loss"],)
        return self.objective.merit(record)

    def kept(self, history: list[Record]) -> Record:
        """The last epoch or, with early stopping, the best in merit and then in loss."""
        if self.recipe.patience is None:
            return history[-1]
        return max(history, key=lambda epoch: (*self.merit(epoch), -epoch["validation_loss"]))

    def is_over(self, history: list[Record]) -> bool:
        if history and history[-1].get("stopped"):  # By a callback.
            return True
        if not history or self.recipe.patience is None or len(history) >= self.recipe.epochs:
            return len(history) >= self.recipe.epochs
        lowest = min(history, key=lambda epoch: epoch["validation_loss"])
        improved = max(self.kept(history)["epoch"], lowest["epoch"])
        return len(history) - improved >= self.recipe.patience

    def begin_epoch(self) -> None:
        self.sums = np.zeros(4)

    # What `paddle.Model` asks of a metric

    def update(self, outputs: np.ndarray, examples: np.ndarray, size: np.ndarray) -> None:
        if size.item():
            self.sums += self.totals(outputs, examples)

    def accumulate(self) -> Any:
        loss, count, *counts = self.sums.tolist()
        return [loss / max(count, 1), self.objective.from_counts(*counts)]

    def name(self) -> Any:
        return ["mean_loss", self.objective.score]

    def reset(self) -> None:
        """`fit` calls this before its callbacks see the epoch's end, so it must keep the sums."""


def _slope(loss: Tensor, outputs: Tensor) -> float:
    """The mean size of the gradient."""
    (gradient,) = paddle.grad(loss, outputs, allow_unused=True)
    return 0.0 if gradient is None else float(abs(gradient.numpy()).mean(dtype=float))
