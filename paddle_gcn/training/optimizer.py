"""Adam for `paddle.Model`, with a state that another process can load."""

import math

import numpy as np
import paddle

from ..ops.optimizers import AdamState, adam_step, muon_step
from ..specs import Recipe

_FEWEST_MUON_CHANNELS = 8  # It is for the inner graph layers. The first reads a few colours.


class Adam:
    """The step of `AdamW`, with a recipe's schedule, L2 penalty and Muon.

    The state is keyed by the network's parameter names.
    """

    def __init__(self, network: paddle.nn.Layer, recipe: Recipe, steps_per_epoch: int) -> None:
        self.steps_taken = 0
        self._recipe = recipe
        self._total_steps = recipe.epochs * steps_per_epoch
        self._states = {name: AdamState(weight) for name, weight in network.named_parameters()}

    def rate(self) -> float:
        """Constant, or one cycle: up in a line for a fifth of the steps, then down a cosine."""
        if not self._recipe.one_cycle:
            return self._recipe.learning_rate
        done = (self.steps_taken + 0.5) / self._total_steps
        height = done / 0.2 if done < 0.2 else (1 + math.cos(math.pi * (done - 0.2) / 0.8)) / 2
        return self._recipe.learning_rate * height

    def minimize(self, loss: paddle.Tensor) -> None:
        """Take a step. `paddle.Model` calls this after the backward pass."""
        rate = self.rate()
        recipe = self._recipe
        used = [state for state in self._states.values() if state.weight.grad is not None]
        updates = []
        for_muon = []
        for state in used:
            weight = state.weight
            if recipe.muon and weight.ndim == 3 and weight.shape[1] >= _FEWEST_MUON_CHANNELS:
                for_muon.append((state, rate))
            else:
                state.steps = self.steps_taken  # A checkpoint has one count for all.
                updates.append((state, weight.grad, rate, recipe.weight_decay))
        muon_step(for_muon, recipe.weight_decay)
        adam_step(updates, l2=recipe.l2)
        self.steps_taken += 1
        for state in used:
            state.weight.clear_gradient(False)  # Freed, so the next need not be added to it.

    def state(self) -> dict[str, np.ndarray]:
        return {
            f"{kind}/{name}": getattr(state, kind).numpy()
            for name, state in self._states.items()
            for kind in ("mean", "square")
        }

    def restore(self, arrays: dict[str, np.ndarray], steps_taken: int) -> None:
        """It takes its own entries out of `arrays`."""
        if not self.state().keys() <= arrays.keys():
            raise ValueError("the checkpoint is damaged: it lacks some of Adam's state")
        self._states = {
            name: AdamState(old.weight, arrays.pop(f"mean/{name}"), arrays.pop(f"square/{name}"))
            for name, old in self._states.items()
        }
        self.steps_taken = steps_taken
