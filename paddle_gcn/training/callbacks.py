"""The progress bar, and a safe moment for Ctrl-C."""

import signal
import sys
import threading
from typing import Any

from paddle.callbacks import Callback
from tqdm import tqdm

from ..objectives import Objective
from ..ops.kernels.runtime import compiling
from ..reports import report_of
from ..runs.records import Record


class Progress(Callback):
    """A bar on a terminal, and a line for each epoch or, with a label, one at the end."""

    def __init__(
        self,
        history: list[Record],
        objective: Objective,
        epochs: int,
        steps: int,
        label: str | None,
    ) -> None:
        super().__init__()
        self._history = history
        self._epochs = epochs
        self._label = label
        self._objective = objective
        self.bar = tqdm(
            desc=label or "training",
            total=epochs * steps,
            initial=len(history) * steps,
            unit="step",
            leave=False,
            dynamic_ncols=True,
            disable=not sys.stderr.isatty(),
        )

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._compiled = compiling.seconds_spent()  # Later epochs will compile nothing.

    def on_train_batch_end(self, step: int, logs: Any = None) -> None:
        self.bar.set_postfix_str(f"loss {logs['mean_loss']:.3f}", refresh=False)
        self.bar.update()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._label is None:
            record = self._history[-1]
            seconds = max(record["seconds"] - (compiling.seconds_spent() - self._compiled), 0)
            left = tqdm.format_interval(seconds * (self._epochs - record["epoch"]))
            parts = self._scores(record, "train"), self._scores(record, "validation")
            line = "epoch {}/{}: {}; validation {}; {} left"
            self.bar.write(line.format(record["epoch"], self._epochs, *parts, left), sys.stderr)

    def _scores(self, record: Record, part: str) -> str:
        objective = self._objective
        score = self._objective.score
        value = report_of(objective).text(record[f"{part}_{score}"])
        return f"loss {record[f'{part}_loss']:.4f}, {objective.titles[score]} {value}"

    def on_train_end(self, logs: Any = None) -> None:
        if self._label is not None:
            seconds = sum(record["seconds"] for record in self._history)
            line = f"{self._label}: {len(self._history)} epochs in {seconds:.0f} s"
            self.bar.write(line, file=sys.stderr)


class DeferredSignals(Callback):
    """While entered, holds SIGINT and SIGTERM until the step ends.

    Raised inside a backward pass, a KeyboardInterrupt would come out as a C++ error.
    """

    def __enter__(self) -> "DeferredSignals":
        self._pending: list[int] = []
        self._handlers: dict[int, Any] = {}
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if callable(signal.getsignal(number)):
                    self._handlers[number] = signal.signal(number, self._hold)
        return self

    def _hold(self, number: int, frame: Any) -> None:
        self._pending.append(number)

    def _release(self) -> None:
        while self._pending:
            number = self._pending.pop()
            self._handlers[number](number, None)

    def on_train_batch_end(self, step: int, logs: Any = None) -> None:
        self._release()

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if error is None:
            self._release()
