"""Paddle's AdamW, with a step that takes all parameters in one pass."""

from collections.abc import Callable, Iterable
from typing import Any

import paddle
from paddle import Tensor
from paddle.optimizer.lr import LRScheduler

from ..checks import refuse, require_choice, require_rate
from ..paddle_internals import is_asked_to_skip
from .optimizers import AdamState, adam_step

_SCHEDULER = "LR_Scheduler"
_ADDED_BY_SAVE = "StructuredToParameterName@@"  # A key that `paddle.save` adds.


class AdamW(paddle.optimizer.AdamW):
    """`paddle.optimizer.AdamW`, with the same results and a much faster step on a CPU.

    w ← (1 − rate · decay) w − rate · m̂ / (√v̂ + ε), where m̂ and v̂ are the running means of the
    gradient and of its square, with bias correction (Loshchilov and Hutter 2019).
    Parameters are float32 or float64, with dense gradients. One that is frozen or has no gradient
    is left as it is. The `state_dict` numbers the parameters, so it fits any copy of the network.

    Args:
        learning_rate: a float or a scheduler of `paddle.optimizer.lr`.
        beta1, beta2, epsilon: the decay rates of m and of v, and ε.
        parameters: a list of them, or of groups. A group is a dict with "params". It may have its
            own "beta1", "beta2", "epsilon", "weight_decay" and "grad_clip". As in Paddle, its
            "learning_rate" is a factor on the rate.
        weight_decay: the decay. 0 gives Adam.
        lr_ratio: from a parameter to a factor on its rate.
        apply_decay_param_fun: from a parameter's `name` to whether it decays.
        grad_clip: such as `paddle.nn.ClipGradByGlobalNorm(1.0)`.
        use_lowprecision_moment, lazy_mode, multi_precision, amsgrad: True is refused.
        name: as in Paddle.

    >>> layer = pg.DenseLayer(3, 1)
    >>> optimizer = AdamW(0.5, parameters=layer.parameters(), weight_decay=0)
    >>> layer(paddle.ones([1, 3])).sum().backward()
    >>> optimizer.step()
    >>> optimizer.clear_grad()
    >>> round(layer.bias.item(), 3)
    -0.5
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Iterable[Any] | None = None,
        weight_decay: float = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: Any = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        _require_eager_mode()
        unsupported = {
            "use_lowprecision_moment": use_lowprecision_moment,
            "lazy_mode": lazy_mode,
            "multi_precision": multi_precision,
            "amsgrad": amsgrad,
        }
        refuse(unsupported, "is not in paddle_gcn.AdamW; use paddle.optimizer.AdamW")
        given = _listed(parameters)
        has_groups = isinstance(given[0], dict)
        if has_groups:
            given = [group | {"params": _of_group(group)} for group in given]
        super().__init__(
            learning_rate=learning_rate,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            parameters=given,
            weight_decay=weight_decay,
            grad_clip=grad_clip,
            name=name,
        )
        defaults = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        defaults |= {"weight_decay": weight_decay, "grad_clip": grad_clip}
        groups = given if has_groups else [{"params": given}]
        self._groups = [_Group(defaults, group) for group in groups]
        self._states = [state for group in self._groups for state in group.states]
        self._schedule = learning_rate
        self._lr_factor = lr_ratio
        self._has_decay = apply_decay_param_fun

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        """Replace the rate or its scheduler. The `state_dict` then holds the new one's state."""
        super().set_lr_scheduler(scheduler)
        self._schedule = scheduler

    def step(self) -> None:
        """Update each parameter that has a gradient."""
        _require_eager_mode()
        if is_asked_to_skip(self):
            return
        base_rate = self.get_lr()
        lr_factor = self._lr_factor
        has_decay = self._has_decay
        for group in self._groups:
            updates = []
            for state, grad in self._gradients(group):
                weight = state.weight
                rate = base_rate
                if lr_factor is not None:
                    rate = rate * lr_factor(weight)
                decay = group.decay if has_decay is None or has_decay(weight.name) else 0.0
                updates.append((state, grad, rate, decay))
            adam_step(updates, *group.constants)

    def _gradients(self, group: "_Group") -> list[tuple[AdamState, Tensor]]:
        """The gradients, clipped and then with the term of each parameter's own regularizer."""
        found = []
        is_plain = group.clip is None
        for state in group.states:
            weight = state.weight
            if weight.stop_gradient:
                continue
            grad = weight.grad
            if grad is not None:
                found.append((state, grad))
                is_plain = is_plain and getattr(weight, "regularizer", None) is None
        if is_plain or not found:
            return found
        with paddle.no_grad():
            pairs = [(state.weight, grad) for state, grad in found]
            if group.clip:
                pairs = group.clip(pairs)
            pairs = self.append_regularization_ops(pairs)
        return [(state, grad) for (state, _), (_, grad) in zip(found, pairs, strict=True)]

    def minimize(
        self,
        loss: Tensor,
        startup_program: object = None,
        parameters: object = None,
        no_grad_set: object = None,
    ) -> tuple[list[Any], list[Any]]:
        """The same as `step`, so call it after `loss.backward()`. `paddle.Model` does."""
        chosen = {"parameters": parameters, "no_grad_set": no_grad_set}
        refuse(chosen, "is not in paddle_gcn.AdamW.minimize; set stop_gradient on the others")
        self.step()
        return [], []

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Set the gradients to 0. False frees them, which makes the next backward pass quicker."""
        for state in self._states:
            if not state.weight.stop_gradient:
                state.weight.clear_gradient(set_to_zero)

    def state_dict(self) -> dict[str, Any]:
        """A copy of each parameter's moments and count of steps, and the scheduler's state."""
        found: dict[str, Any] = {}
        for index, state in enumerate(self._states):
            values = *state.moments(), paddle.to_tensor(state.steps)
            found |= dict(zip(_keys(index), values, strict=True))
        if isinstance(self._schedule, LRScheduler):
            found[_SCHEDULER] = self._schedule.state_dict()
        return found

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Continue from the `state_dict` of a `paddle_gcn.AdamW` with such parameters."""
        keys = list(map(_keys, range(len(self._states))))
        needed = {key for its_keys in keys for key in its_keys}
        mismatched = needed ^ (state_dict.keys() - {_SCHEDULER, _ADDED_BY_SAVE})
        if mismatched:
            example = min(mismatched)
            verb = "lacks" if example in needed else "has"
            raise ValueError(
                f"this is not the state of a paddle_gcn.AdamW with {len(keys)} parameters: it "
                f"{verb} {example!r}"
            )
        restored = [
            AdamState(state.weight, state_dict[mean], state_dict[square], int(state_dict[steps]))
            for state, (mean, square, steps) in zip(self._states, keys, strict=True)
        ]
        if isinstance(self._schedule, LRScheduler):
            if _SCHEDULER not in state_dict:
                raise ValueError("the state was saved without a scheduler, but this AdamW has one")
            self._schedule.set_state_dict(state_dict[_SCHEDULER])
        self._states = restored
        rest = iter(restored)
        for group in self._groups:
            group.states = [next(rest) for _ in group.states]

    load_state_dict = set_state_dict


class _Group:
    """Parameters that share their options."""

    def __init__(self, defaults: dict[str, Any], overrides: dict[str, Any]) -> None:
        for key in overrides:
            require_choice("a group's key", key, ("params", "name", "learning_rate", *defaults))
        options = defaults | overrides
        for key in ("beta1", "beta2", "epsilon", "weight_decay"):
            if paddle.is_tensor(options[key]):
                raise TypeError(f"{key} must be a number; paddle.optimizer.AdamW takes a tensor")
        betas = [require_rate(key, options[key]) for key in ("beta1", "beta2")]
        self.constants = *betas, float(options["epsilon"])
        self.decay = float(options["weight_decay"])
        self.clip = options["grad_clip"]
        distinct = {id(weight): weight for weight in options["params"]}  # Tied weights repeat.
        self.states = [AdamState(weight) for weight in distinct.values()]


def _listed(parameters: Any) -> list[Any]:
    is_list = isinstance(parameters, Iterable) and not isinstance(parameters, Tensor | dict | set)
    given = list(parameters) if is_list else []
    if not given or not any(all(isinstance(p, kind) for p in given) for kind in (Tensor, dict)):
        raise TypeError(
            "parameters= must be a list of one or more parameters, such as network.parameters(), "
            "or a list of groups"
        )
    return given


def _of_group(group: dict[str, Any]) -> list[Tensor]:
    if "params" not in group:
        raise ValueError('each group of parameters needs the key "params"')
    if isinstance(group["params"], Tensor):
        return [group["params"]]
    return list(group["params"])


def _keys(index: int) -> tuple[str, str, str]:
    return f"mean/{index}", f"square/{index}", f"steps/{index}"


def _require_eager_mode() -> None:
    if not paddle.in_dynamic_mode():
        raise RuntimeError("paddle_gcn.AdamW cannot be traced; take its step outside to_static")
