"""The batch loader, which turns a list of examples into a network's inputs and outputs."""

from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ..objectives import Objective
from .folder import Arrays

_EVALUATION_BATCH_SIZE = 128


class BatchLoader(paddle.nn.Layer):
    """Wraps a network together with a data set of `count` examples. Each task has a subclass.

    `paddle.Model` passes only tensors to its network, and cannot pass a `Graph`. So it trains this
    layer, which gets the rows of `load` and builds the network's `inputs` from them. Training,
    validation, `predict`, `evaluate` and the check of an export all use it.
    """

    has_small_steps = False  # Whether a training step is too small to share between threads.

    def __init__(self, network: paddle.nn.Layer, count: int) -> None:
        super().__init__()
        self.network = network
        self.count = count
        self.initial_weights: Arrays = {}  # The weights before training, if they are known.

    def begin_training(self, trial_spec: Any) -> None:
        """Prepare what only the training of that `TrialSpec` needs."""

    def load(self, examples: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        """A row for each example, such as its pixels or just its index.

        In training, `random` draws the augmentation, and the processes share out the rows.
        """
        return examples

    def inputs(self, rows: np.ndarray) -> tuple[np.ndarray, Any]:
        """The network's `x` for the rows of `load`, and its `Graph` or None."""
        return rows, None

    def forward(self, rows: Tensor) -> Tensor:
        x, graph = self.inputs(rows.numpy())
        if graph is None:
            return self.network(paddle.to_tensor(x))
        return self.network(paddle.to_tensor(x), graph=graph)

    def penalty(self, objective: Objective) -> Tensor | None:
        """A regularization term to add to the loss of the latest forward pass."""
        return None

    @paddle.no_grad()
    def outputs(self, examples: np.ndarray | None = None) -> np.ndarray:
        """The network's outputs in eval mode, with a row for each example. The default is all."""
        self.eval()
        if examples is None:
            examples = np.arange(self.count)
        boundaries = range(_EVALUATION_BATCH_SIZE, len(examples), _EVALUATION_BATCH_SIZE)
        outputs = []
        for batch in np.split(examples, boundaries):
            rows = self.load(batch, None)
            outputs.append(self(paddle.to_tensor(rows)).numpy())
        return np.concatenate(outputs)
