"""The loss of a step, the mean loss and score of an epoch, and early stopping."""

from collections.abc import Callable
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

_MOST_CALIBRATION_EXAMPLES = 4096

Loss = Callable[[Tensor, Tensor], Tensor]


class Scorer(paddle.metric.Metric):
    """Computes the loss, and is the metric that `paddle.Model` updates after each step.

    Paddle reports only the last batch's loss, so `sums` adds up the `totals` of this process since
    `begin_epoch`. A `custom_loss` replaces the objective's loss, and then also selects the best
    epoch.
    """

    def __init__(
        self, objective: Objective, targets: np.ndarray, recipe: Recipe, custom_loss: Loss | None
    ) -> None:
        super().__init__()
        self.objective = objective
        self.targets = targets
        self.recipe = recipe
        self._custom_loss = custom_loss
        self._custom_loss_scale = 1.0
        self._class_weights: np.ndarray | None = None
        self.begin_epoch()

    def set_class_weights(self, examples: np.ndarray) -> None:
        """Compute the recipe's class weights from the examples of an epoch."""
        if self.recipe.class_weights is not None:
            count = len(self.objective.names)
            labels = self.targets[examples]
            self._class_weights = weights_for(self.recipe.class_weights, labels, count)

    def calibrate_custom_loss(self, train: np.ndarray) -> None:
        """Scale a custom regression loss to the gradient size of the standardized squared error.

        Otherwise the units of the targets would decide whether a weight penalty or Adam's epsilon
        outweighs the loss.
        """
        if self._custom_loss is None or not self.objective.is_continuous:
            return
        examples = np.random.default_rng(0).permutation(train)[:_MOST_CALIBRATION_EXAMPLES]
        targets = self.targets[examples]
        # Poor predictions that any loss accepts: halfway from the mean to another example's target.
        standardized = np.nan_to_num(self.objective.estimates_for(targets))
        halfway = np.roll(standardized, 1, axis=0) / 2
        outputs = paddle.to_tensor(halfway, "float32", stop_gradient=False)

        squared_error = self.objective.loss(outputs, targets, 1 / len(targets), 0.0)
        usual_size = _gradient_size(squared_error, outputs)
        custom_size = _gradient_size(self._mean_custom_loss(outputs, targets), outputs)
        if usual_size > 0 and 0 < custom_size < np.inf:
            self._custom_loss_scale = usual_size / custom_size

    def loss(self, outputs: Tensor, examples: Tensor, size: Tensor) -> Tensor:
        """The loss of this process's share of a batch of `size` examples.

        Its mean over the processes is the mean loss of the whole batch.
        """
        targets = self.targets[examples.numpy()]
        batch_size = size.item()
        weight: Weight = ranks.world_size() / batch_size if batch_size else 0.0
        if self._custom_loss is not None:
            factor = self._custom_loss_scale * weight * len(targets)
            return self._mean_custom_loss(outputs, targets) * factor
        if self._class_weights is not None:
            weight = weight * self._class_weights[targets, None]
        return self.objective.loss(outputs, targets, weight, self.recipe.label_smoothing)

    def _mean_custom_loss(self, outputs: Tensor, targets: np.ndarray) -> Tensor:
        assert self._custom_loss is not None
        loss = self._custom_loss(*self.objective.paired(outputs, targets))
        needs_gradient = not outputs.stop_gradient
        if not isinstance(loss, Tensor) or (needs_gradient and loss.stop_gradient):
            raise TypeError("loss= must return a tensor that is computed from the outputs")
        return loss.mean()

    def totals(self, outputs: np.ndarray, examples: np.ndarray) -> np.ndarray:
        """The summed loss, the number of examples, and the objective's counts."""
        targets = self.targets[examples]
        with np.errstate(all="ignore"):
            if self._custom_loss is None:
                losses = self.objective.losses(outputs, targets)
                if self._class_weights is not None:
                    losses = losses * self._class_weights[targets]
                loss = losses.sum(dtype=float)
            else:
                mean_loss = self._mean_custom_loss(paddle.to_tensor(outputs), targets)
                loss = mean_loss.item() * len(targets)
            counts = self.objective.counts(outputs, targets)
            return np.array([loss, len(targets), *counts], float)

    def means(self, sums: np.ndarray) -> tuple[float, float]:
        """The mean loss and the main score, over all processes."""
        loss, count, *counts = ranks.add_up(sums).tolist()
        return loss / count, self.objective.from_counts(*counts)

    def merit(self, record: Record) -> tuple[float, ...]:
        """The key for model selection among epochs or trials. The highest wins.

        With a custom loss or class weights it is the validation loss, since selecting by accuracy
        would undo what the user asked for.
        """
        if self._custom_loss is not None or self.recipe.class_weights is not None:
            return (-record["validation_loss"],)
        return self.objective.merit(record)

    def kept_epoch(self, history: list[Record]) -> Record:
        """The epoch whose weights are kept: the last, or with early stopping the best."""
        if self.recipe.patience is None:
            return history[-1]
        return max(history, key=lambda epoch: (*self.merit(epoch), -epoch["validation_loss"]))

    def is_finished(self, history: list[Record]) -> bool:
        """Whether a callback, the limit on epochs or early stopping has ended the training."""
        if not history:
            return False
        if history[-1].get("stopped") or len(history) >= self.recipe.epochs:
            return True
        if self.recipe.patience is None:
            return False
        lowest_loss = min(history, key=lambda epoch: epoch["validation_loss"])
        last_improvement = max(self.kept_epoch(history)["epoch"], lowest_loss["epoch"])
        return len(history) - last_improvement >= self.recipe.patience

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
        """Keep the sums: `Model.fit` calls this before the callbacks see the epoch's end."""


def _gradient_size(loss: Tensor, outputs: Tensor) -> float:
    """The mean absolute gradient of the loss with respect to the outputs."""
    (gradient,) = paddle.grad(loss, outputs, allow_unused=True)
    return 0.0 if gradient is None else float(abs(gradient.numpy()).mean(dtype=float))
