"""Loss and accuracy as true means over examples. Paddle reports the last batch's loss."""

from collections.abc import Callable
from typing import Any

import numpy as np
import paddle

from ..data.labels import numbered
from . import ranks

_BATCH_SIZE = 128


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def totals(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The summed cross-entropy, the number of right answers and the number of examples."""
    with np.errstate(invalid="ignore"):
        losses = -log_softmax(logits)[np.arange(len(labels)), labels]
    return np.array([losses.sum(dtype=float), (logits.argmax(axis=1) == labels).sum(), len(labels)])


def means(sums: np.ndarray) -> tuple[float, float]:
    """The mean loss and the accuracy of `totals`, over all processes."""
    loss, right, count = ranks.add_up(sums)
    return float(loss / count), float(right / count)


def confusion_matrix(labels: np.ndarray, predicted: np.ndarray, num_classes: int) -> np.ndarray:
    """Counts, with a row for each true class and a column for each predicted one."""
    cells = np.bincount(labels * num_classes + predicted, minlength=num_classes**2)
    return cells.reshape(num_classes, num_classes)


def confusion_by_name(texts: list[str], logits: np.ndarray, class_names: list[str]) -> np.ndarray:
    labels = numbered(texts, class_names)
    if labels.min() < 0:
        unknown = texts[labels.argmin()]
        raise ValueError(f"the data has the class {unknown!r}, which the run was not trained on")
    return confusion_matrix(labels, logits.argmax(axis=1), len(class_names))


@paddle.no_grad()
def in_batches(logits: Callable[[np.ndarray], paddle.Tensor], examples: np.ndarray) -> np.ndarray:
    chunks = np.split(examples, range(_BATCH_SIZE, len(examples), _BATCH_SIZE))
    return np.concatenate([logits(chunk).numpy() for chunk in chunks])


class RunningMeans(paddle.metric.Metric):
    """This process's `totals` over the training batches since `begin_epoch`."""

    def __init__(self) -> None:
        super().__init__()
        self.begin_epoch()

    def begin_epoch(self) -> None:
        self.sums = np.zeros(3)

    def update(self, logits: np.ndarray, targets: np.ndarray) -> None:
        if targets.any():
            self.sums += totals(logits, targets.argmax(axis=1))

    def accumulate(self) -> Any:
        return list(self.sums[:2] / max(self.sums[2], 1))

    def name(self) -> Any:
        return ["mean_loss", "accuracy"]

    def reset(self) -> None:
        """`fit` calls this before its callbacks see the epoch's end, so it must keep the sums."""
