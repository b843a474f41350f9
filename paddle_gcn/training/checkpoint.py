"""The state that a stopped run needs to resume. It is one file, so its parts always agree."""

import json
import math
import time
from typing import Any

import msgspec
import numpy as np

from ..runs.folder import CHECKPOINT, Arrays, Run
from ..runs.records import Metrics, Record


class Checkpoint:
    """Holds the `metrics` of the finished trials, and the state of the current trial.

    That state is the `history` of its epochs, and `arrays` with the weights and the optimizer's
    state. If `run` is None, the checkpoint starts empty and is never written.
    """

    def __init__(self, run: Run | None, metrics: Metrics, seconds_between: float) -> None:
        self.metrics = metrics
        self.history = list[Record]()
        self.arrays = Arrays()
        self._run = run
        self._seconds_between = seconds_between
        self._last_write_time = -math.inf
        if run and run.has(CHECKPOINT):
            self.arrays = run.read_arrays(CHECKPOINT)
            with run.reading(CHECKPOINT):
                history = decoded(self.arrays.pop("history/json"))
                self.history = msgspec.convert(history, list[Record])
                if "metrics/json" in self.arrays:
                    self.metrics = Metrics.from_dict(decoded(self.arrays.pop("metrics/json")))

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._last_write_time >= self._seconds_between

    def write(self, arrays: Arrays) -> None:
        if self._run is None:
            return
        records = {
            "history/json": encoded(self.history),
            "metrics/json": encoded(self.metrics.as_dict()),
        }
        self._run.write_arrays(CHECKPOINT, arrays | records)
        self._last_write_time = time.monotonic()

    def end_trial(self) -> None:
        """Write the metrics, and drop the state of the trial that has just finished."""
        self.history = []
        self.arrays = {}
        self.write({})


def encoded(record: object) -> np.ndarray:
    """JSON as an array of bytes, since a safetensors file holds only arrays."""
    return np.frombuffer(json.dumps(record, default=_as_list).encode(), np.uint8)


def decoded(text: np.ndarray) -> Any:
    return json.loads(text.tobytes())


def _as_list(value: object) -> object:
    if not hasattr(value, "tolist"):
        raise TypeError(
            f"a checkpoint holds only numbers, text, lists and dicts, and not {value!r}"
        )
    return value.tolist()
