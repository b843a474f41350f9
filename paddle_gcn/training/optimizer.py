"""Adam for `paddle.Model`, with a state that another process can load."""

import math

import numpy as np
import paddle

from ..ops.optimizers import adam_step, muon_step
from ..ops.stock import constant
from ..specs import Recipe

_FEWEST_MUON_CHANNELS = 8  # It is for the inner graph layers. The first reads a few colours.


class Adam:
    """Stands in for `paddle.optimizer.AdamW`, whose step on a CPU takes longer than the network's.

    The state is keyed by the network's parameter names, where Paddle's uses generated ones.
    """

    def __init__(self, network: paddle.nn.Layer, recipe: Recipe, steps_per_epoch: int) -> None:
        self.steps_taken = 0
        self._recipe, self._total_steps = recipe, recipe.epochs * steps_per_epoch
        self._weights = dict(network.named_parameters())
        self._moments = {
            f"{kind}/{name}": paddle.zeros_like(weight)
            for name, weight in self._weights.items()
            for kind in ("mean", "square")
        }

    def rate(self) -> float:
        """Constant, or one cycle: up in a line for a fifth of the steps, then down a cosine."""
        if not self._recipe.one_cycle:
            return self._recipe.learning_rate
        done = (self.steps_taken + 0.5) / self._total_steps
        height = done / 0.2 if done < 0.2 else (1 + math.cos(math.pi * (done - 0.2) / 0.8)) / 2
        return self._recipe.learning_rate * height

    def minimize(self, loss: paddle.Tensor) -> None:
        """Take a step. `paddle.Model` calls this after the backward pass."""
        rate, recipe = self.rate(), self._recipe
        self.steps_taken += 1
        for name, weight in self._weights.items():
            if weight.grad is not None:
                moments = self._moments[f"mean/{name}"], self._moments[f"square/{name}"]
                own_rate = rate * weight.optimize_attr.get("learning_rate", 1)
                decay = recipe.weight_decay
                if recipe.muon and weight.ndim == 3 and weight.shape[1] >= _FEWEST_MUON_CHANNELS:
                    muon_step(weight, moments[0], own_rate, decay)
                else:
                    adam_step(weight, *moments, self.steps_taken, own_rate, recipe.l2, decay)
                weight.clear_gradient(False)  # Freed, not zeroed: the next need not be added to it.

    def state(self) -> dict[str, np.ndarray]:
        return {name: moment.numpy() for name, moment in self._moments.items()}

    def restore(self, state: dict[str, np.ndarray], steps_taken: int) -> None:
        if state.keys() != self._moments.keys():
            raise ValueError("the checkpoint is damaged: it lacks some of Adam's state")
        self._moments = {name: constant(state[name], old) for name, old in self._moments.items()}
        self.steps_taken = steps_taken
