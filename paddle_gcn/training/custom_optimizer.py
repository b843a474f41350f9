"""Wraps the user's Paddle optimizer, so that another process can load its state."""

from collections.abc import Callable

import paddle

from .. import paddle_internals
from ..runs.folder import Arrays
from .checkpoint import decoded, encoded

_TENSOR = "optimizer/tensor/"
_OTHERS = "optimizer/json"
_RATE = "learning_rate"
_EXAMPLE = "lambda parameters: paddle.optimizer.SGD(0.1, parameters=parameters)"


def require_function(build: object) -> None:
    if not callable(build) or isinstance(build, type):
        raise TypeError(f"optimizer= must be a function of the parameters, such as {_EXAMPLE}")


class CustomOptimizer:
    """Stores an optimizer's state under the parameters' names in the network.

    Paddle's keys begin with a generated name, such as `linear_0.w_0`, which differs between
    processes. The rest of a key is the same in every fit, since `fit` runs under a fresh name
    generator.
    """

    def __init__(
        self,
        network: paddle.nn.Layer,
        build: Callable[[list[paddle.Tensor]], paddle.optimizer.Optimizer],
    ) -> None:
        self._generated_names = {name: weight.name for name, weight in network.named_parameters()}
        parameters = network.parameters()
        try:
            self.optimizer = build(parameters)
        except TypeError as error:
            raise TypeError(
                f"optimizer= must be a function of the parameters, such as {_EXAMPLE} ({error})"
            ) from error
        if not all(hasattr(self.optimizer, name) for name in ("minimize", "state_dict")):
            found = type(self.optimizer).__name__
            raise TypeError(f"optimizer= must return a Paddle optimizer, and returned {found}")
        stepped = paddle_internals.parameters_of(self.optimizer)
        if stepped and {id(each) for each in stepped}.isdisjoint(map(id, parameters)):
            raise ValueError(f"optimizer= must use the parameters that it gets, as in {_EXAMPLE}")

    def end_epoch(self) -> None:
        """Apply the rate that Paddle's `ReduceLROnPlateau` has set, but not put into use."""
        if "LR_Scheduler" not in self.optimizer.state_dict():
            self.optimizer.set_lr(self.optimizer.get_lr())

    def state(self) -> Arrays:
        arrays = {}
        others = {_RATE: self.optimizer.get_lr()}
        for key, value in self.optimizer.state_dict().items():
            if isinstance(value, paddle.Tensor):
                arrays[_TENSOR + self._portable_key(key)] = value.numpy()
            else:
                others[key] = value
        return arrays | {_OTHERS: encoded(others)}

    def restore(self, arrays: Arrays, steps_taken: int) -> None:
        """Load the optimizer's state, and remove its entries from `arrays`."""
        state = decoded(arrays.pop(_OTHERS))
        rate = state.pop(_RATE)
        for key in [key for key in arrays if key.startswith(_TENSOR)]:
            name, _, rest = key.removeprefix(_TENSOR).partition("|")
            state[self._generated_names.get(name, "") + rest] = paddle.to_tensor(arrays.pop(key))
        try:
            self.optimizer.set_state_dict(state)
        except (AssertionError, KeyError) as error:
            raise ValueError(f"resume with the same optimizer= as before ({error})") from error
        if "LR_Scheduler" not in state:  # A callback may have changed a constant rate.
            self.optimizer.set_lr(rate)

    def _portable_key(self, key: str) -> str:
        """PARAMETER|REST, where the parameter is the one whose generated name begins the key."""
        generated = self._generated_names
        owners = [name for name in generated if key.startswith(f"{generated[name]}_")]
        owner = max(owners, key=lambda name: len(generated[name]), default="")
        rest = key.removeprefix(generated.get(owner, ""))
        return f"{owner}|{rest}"
