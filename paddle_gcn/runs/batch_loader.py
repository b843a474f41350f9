"""The one way from examples to a network's outputs."""

from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ..objectives import Objective

_BATCH_SIZE = 128


class BatchLoader(paddle.nn.Layer):
    """Holds a network with `count` examples, since `paddle.Model` passes tensors and no graph.

    Training, validation, `predict`, `evaluate` and the check of an export all go through it.
    """

    has_small_steps = False  # Whether a training step is too small to share between threads.

    def __init__(self, network: paddle.nn.Layer, count: int) -> None:
        super().__init__()
        self.network = network
        self.count = count
        self.initial_weights: dict[
            str, np.ndarray
        ] = {}  # The weights before training, if they are known.

    def begin_training(self, trial_spec: Any) -> None:
        """Prepare what only the training of that `TrialSpec` needs."""

    def load(self, examples: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        """A row for each example, which processes can share out. In training it may be random."""
        return examples

    def inputs(self, rows: np.ndarray) -> tuple[np.ndarray, Any]:
        """The x that the network takes for the rows of `load`, and its `Graph` or None."""
        return rows, None

    def forward(self, rows: Tensor) -> Tensor:
        x, graph = self.inputs(rows.numpy())
        return self.network(paddle.to_tensor(x), **({} if graph is None else {"graph": graph}))

    def penalty(self, objective: Objective) -> Tensor | None:
        """A term to add to the loss of the last step."""
        return None

    @paddle.no_grad()
    def outputs(self, examples: np.ndarray | None = None) -> np.ndarray:
        """A row for each of those examples, or for all."""
        self.eval()
        examples = np.arange(self.count) if examples is None else examples
        chunks = np.split(examples, range(_BATCH_SIZE, len(examples), _BATCH_SIZE))
        return np.concatenate([self(paddle.to_tensor(self.load(c, None))).numpy() for c in chunks])
