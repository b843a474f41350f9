"""Users' callbacks, which see a training as if it were one plain `paddle.Model.fit`."""

from collections.abc import Sequence
from typing import Any

from paddle.callbacks import Callback, EarlyStopping, LRScheduler, ReduceLROnPlateau

from ..runs.records import Record

Logs = dict[str, Any]

# Paddle's own callbacks have no `state_dict`.
_STATE_OF = {
    EarlyStopping: ("wait_epoch", "best_value", "stopped_epoch"),
    ReduceLROnPlateau: ("wait", "best", "cooldown_counter", "epoch"),
}


def checked_callbacks(callbacks: object, has_optimizer: bool) -> list[Callback]:
    if callbacks is None:
        return []
    listed = list(callbacks) if isinstance(callbacks, list | tuple) else [callbacks]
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
    """Epochs count on after a resume, and each ends with a validation.

    The logs of an epoch have its record, with "loss" and the score as the training means. Those of
    the validation have the same names, as Paddle's `EarlyStopping` expects.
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

    def set_model(self, model: Any) -> None:
        for callback in self._callbacks:
            callback.set_model(model)

    def state(self) -> list[Any]:
        return [[type(each).__name__, _state_of(each)] for each in self._callbacks]

    def restore(self, states: list[Any]) -> None:
        self._states = states

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self._call("on_train_begin", logs)
        for callback in self._callbacks:  # Only now, since a callback resets itself there.
            entry = next(
                (each for each in self._states if each[0] == type(callback).__name__), None
            )
            if entry is not None:
                self._states.remove(entry)
                _set_state(callback, entry[1])

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._call("on_epoch_begin", len(self._history), logs)

    def on_train_batch_begin(self, step: int, logs: Logs | None = None) -> None:
        self._call("on_train_batch_begin", step, logs)

    def on_train_batch_end(self, step: int, logs: Logs | None = None) -> None:
        self._call("on_train_batch_end", step, logs)

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        self._call("on_epoch_end", len(self._history) - 1, self._history[-1] | self._means("train"))
        self._call("on_eval_begin", {"steps": 1, "metrics": ["loss", self._score]})
        self._call("on_eval_end", self._history[-1] | self._means("validation"))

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
    names = next((names for kind, names in _STATE_OF.items() if isinstance(callback, kind)), ())
    return {name: getattr(callback, name) for name in names}


def _set_state(callback: Callback, state: Any) -> None:
    if hasattr(callback, "set_state_dict"):
        callback.set_state_dict(state)
    elif not hasattr(callback, "state_dict"):
        vars(callback).update(state)
