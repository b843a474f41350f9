"""The presets' optimizer for `paddle.Model`, with a state that another process can load."""

import math

import numpy as np
import paddle

from ..ops.optimizers import AdamState, adam_step, muon_step
from ..specs import Recipe

# Muon is for the hidden graph layers. The first layer reads only a few colour channels.
_FEWEST_MUON_CHANNELS = 8


class Adam:
    """AdamW with a recipe's learning rate schedule and L2 penalty, and optionally Muon.

    Its state is keyed by the parameters' names in the network.
    """

    def __init__(self, network: paddle.nn.Layer, recipe: Recipe, steps_per_epoch: int) -> None:
        self.steps_taken = 0
        self._recipe = recipe
        self._total_steps = recipe.epochs * steps_per_epoch
        self._states = {name: AdamState(weight) for name, weight in network.named_parameters()}

    def rate(self) -> float:
        """The learning rate of the next step.

        A one-cycle schedule has a linear warm-up for a fifth of the steps, and then a cosine decay.
        """
        if not self._recipe.one_cycle:
            return self._recipe.learning_rate
        progress = (self.steps_taken + 0.5) / self._total_steps
        if progress < 0.2:
            factor = progress / 0.2
        else:
            factor = (1 + math.cos(math.pi * (progress - 0.2) / 0.8)) / 2
        return self._recipe.learning_rate * factor

    def minimize(self, loss: paddle.Tensor) -> None:
        """Take a step. `paddle.Model` calls this after the backward pass."""
        rate = self.rate()
        recipe = self._recipe
        used = [state for state in self._states.values() if state.weight.grad is not None]
        adam_updates = []
        muon_updates = []
        for state in used:
            weight = state.weight
            if recipe.muon and _is_hidden_graph_weight(weight):
                muon_updates.append((state, rate))
            else:
                state.steps = self.steps_taken  # A checkpoint has one step count for all weights.
                adam_updates.append((state, weight.grad, rate, recipe.weight_decay))
        muon_step(muon_updates, recipe.weight_decay)
        adam_step(adam_updates, l2=recipe.l2)
        self.steps_taken += 1
        for state in used:
            state.weight.clear_gradient(False)  # Freeing it is faster than adding to zeros.

    def state(self) -> dict[str, np.ndarray]:
        return {
            f"{kind}/{name}": getattr(state, kind).numpy()
            for name, state in self._states.items()
            for kind in ("mean", "square")
        }

    def restore(self, arrays: dict[str, np.ndarray], steps_taken: int) -> None:
        """Load the moments, and remove their entries from `arrays`."""
        if not self.state().keys() <= arrays.keys():
            raise ValueError("the checkpoint is damaged: it lacks some of Adam's state")
        self._states = {
            name: AdamState(old.weight, arrays.pop(f"mean/{name}"), arrays.pop(f"square/{name}"))
            for name, old in self._states.items()
        }
        self.steps_taken = steps_taken


def _is_hidden_graph_weight(weight: paddle.Tensor) -> bool:
    """A graph layer's weight is `[terms, input channels, output channels]`."""
    return weight.ndim == 3 and weight.shape[1] >= _FEWEST_MUON_CHANNELS
