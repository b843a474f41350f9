"""Callbacks that show the progress, and that delay Ctrl-C until a step has ended."""

import signal
import sys
import threading
from types import FrameType, TracebackType
from typing import Any

from paddle.callbacks import Callback
from tqdm import tqdm

from ..objectives import Objective
from ..ops.kernels.runtime import compiling
from ..reports import report_of
from ..runs.records import Record
from .custom_callbacks import Logs


class Progress(Callback):
    """Shows a progress bar on a terminal, and prints a line for each epoch.

    A trial with a `label`, such as one fold of many, prints only one line at its end.
    """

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

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._compile_seconds_before = compiling.seconds_spent()

    def on_train_batch_end(self, step: int, logs: Logs) -> None:
        self.bar.set_postfix_str(f"loss {logs['mean_loss']:.3f}", refresh=False)
        self.bar.update()

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if self._label is not None:
            return
        record = self._history[-1]
        # Later epochs compile no kernels, so the estimate leaves that time out.
        compile_seconds = compiling.seconds_spent() - self._compile_seconds_before
        epoch_seconds = max(record["seconds"] - compile_seconds, 0)
        time_left = tqdm.format_interval(epoch_seconds * (self._epochs - record["epoch"]))
        train = self._scores(record, "train")
        validation = self._scores(record, "validation")
        progress = f"epoch {record['epoch']}/{self._epochs}"
        self.bar.write(
            f"{progress}: {train}; validation {validation}; {time_left} left", sys.stderr
        )

    def _scores(self, record: Record, split: str) -> str:
        objective = self._objective
        score = self._objective.score
        value = report_of(objective).text(record[f"{split}_{score}"])
        return f"loss {record[f'{split}_loss']:.4f}, {objective.titles[score]} {value}"

    def on_train_end(self, logs: Logs | None = None) -> None:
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

    def _hold(self, number: int, frame: FrameType | None) -> None:
        self._pending.append(number)

    def _release(self) -> None:
        while self._pending:
            number = self._pending.pop()
            self._handlers[number](number, None)

    def on_train_batch_end(self, step: int, logs: Logs) -> None:
        self._release()

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if error is None:
            self._release()
