"""Runs the user's callbacks, which see a training as one plain call of `paddle.Model.fit`."""

from collections.abc import Sequence
from typing import Any

import paddle
from paddle.callbacks import Callback, EarlyStopping, LRScheduler, ReduceLROnPlateau

from ..runs.records import Record

Logs = dict[str, Any]

# Paddle's callbacks have no `state_dict`, so a checkpoint stores these attributes.
_STATE_OF = {
    EarlyStopping: ("wait_epoch", "best_value", "stopped_epoch"),
    ReduceLROnPlateau: ("wait", "best", "cooldown_counter", "epoch"),
}


def as_list(callbacks: object) -> list[Any]:
    """The user may pass one callback, several, or None."""
    if callbacks is None:
        return []
    if isinstance(callbacks, list | tuple):
        return list(callbacks)
    return [callbacks]


def checked_callbacks(callbacks: object, has_optimizer: bool) -> list[Callback]:
    listed = as_list(callbacks)
    for callback in listed:
        if not isinstance(callback, Callback):
            raise TypeError(
                f"callbacks= takes instances of paddle.callbacks.Callback, and got {callback!r}"
            )
        if isinstance(callback, ReduceLROnPlateau | LRScheduler) and not has_optimizer:
            name = type(callback).__name__
            raise ValueError(f"{name} cannot change a preset's schedule; pass optimizer= too")
    return listed


class CustomCallbacks(Callback):
    """Passes each hook on to the user's callbacks.

    The epoch numbers continue after a resume, and each epoch ends with a validation. The logs of
    `on_epoch_end` hold the epoch's record, and the training means under "loss" and the score's
    name. The logs of `on_eval_end` hold the validation means under the same names, as Paddle's
    `EarlyStopping` expects.
    """

    def __init__(self, callbacks: Sequence[Callback], history: list[Record], score: str) -> None:
        super().__init__()
        self._callbacks = callbacks
        self._history = history
        self._score = score
        self._states: list[Any] = []

    def set_params(self, params: Logs) -> None:
        for callback in self._callbacks:
            callback.set_params(params | {"epochs": len(self._history) + params["epochs"]})

    def set_model(self, model: paddle.Model) -> None:
        for callback in self._callbacks:
            callback.set_model(model)

    def state(self) -> list[Any]:
        return [[type(each).__name__, _state_of(each)] for each in self._callbacks]

    def restore(self, states: list[Any]) -> None:
        self._states = states

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self._call("on_train_begin", logs)
        # A callback resets itself in that hook, so its stored state is restored afterwards.
        for callback in self._callbacks:
            self._restore_state(callback)

    def _restore_state(self, callback: Callback) -> None:
        """Give it the first unused state that was stored for its class."""
        for index, (class_name, state) in enumerate(self._states):
            if class_name == type(callback).__name__:
                del self._states[index]
                _set_state(callback, state)
                return

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._call("on_epoch_begin", len(self._history), logs)

    def on_train_batch_begin(self, step: int, logs: Logs | None = None) -> None:
        self._call("on_train_batch_begin", step, logs)

    def on_train_batch_end(self, step: int, logs: Logs | None = None) -> None:
        self._call("on_train_batch_end", step, logs)

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        record = self._history[-1]
        self._call("on_epoch_end", len(self._history) - 1, record | self._means("train"))
        self._call("on_eval_begin", {"steps": 1, "metrics": ["loss", self._score]})
        self._call("on_eval_end", record | self._means("validation"))

    def on_train_end(self, logs: Logs | None = None) -> None:
        self._call("on_train_end", self._history[-1] | self._means("train"))

    def _means(self, split: str) -> Logs:
        record = self._history[-1]
        means = {name: record[f"{split}_{name}"] for name in ("loss", self._score)}
        if "accuracy" in means:
            means["acc"] = means["accuracy"]  # As `paddle.metric.Accuracy` calls it.
        return means

    def _call(self, hook: str, *arguments: object) -> None:
        for callback in self._callbacks:
            getattr(callback, hook)(*arguments)


def _state_of(callback: Callback) -> Any:
    if hasattr(callback, "state_dict"):
        return callback.state_dict()
    for kind, names in _STATE_OF.items():
        if isinstance(callback, kind):
            return {name: getattr(callback, name) for name in names}
    return {}


def _set_state(callback: Callback, state: Any) -> None:
    if hasattr(callback, "set_state_dict"):
        callback.set_state_dict(state)
    elif not hasattr(callback, "state_dict"):
        vars(callback).update(state)
