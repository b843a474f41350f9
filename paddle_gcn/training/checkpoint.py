"""All that a stopped run needs to resume, in one file so that its parts always agree."""

import json
import math
import time
from typing import Any

import msgspec
import numpy as np

from ..runs.folder import CHECKPOINT, Arrays, Run
from ..runs.records import Metrics, Record


class Checkpoint:
    """`metrics` is of the finished trials. The `history` and `arrays` are of the current one.

    Without a run, it starts empty and nothing is written.
    """

    def __init__(self, run: Run | None, metrics: Metrics, seconds_between: float) -> None:
        self.metrics = metrics
        self.history = list[Record]()
        self.arrays = Arrays()
        self._run = run
        self._seconds_between = seconds_between
        self._written = -math.inf
        if run and run.has(CHECKPOINT):
            self.arrays = run.read_arrays(CHECKPOINT)
            with run.reading(CHECKPOINT):
                self.history = msgspec.convert(
                    decoded(self.arrays.pop("history/json")), list[Record]
                )
                if "metrics/json" in self.arrays:
                    self.metrics = Metrics.from_dict(decoded(self.arrays.pop("metrics/json")))

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._written >= self._seconds_between

    def write(self, arrays: Arrays) -> None:
        if self._run is None:
            return
        records = {
            "history/json": encoded(self.history),
            "metrics/json": encoded(self.metrics.as_dict()),
        }
        self._run.write_arrays(CHECKPOINT, arrays | records)
        self._written = time.monotonic()

    def end_trial(self) -> None:
        self.history = []
        self.arrays = {}
        self.write({})


def encoded(record: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(record, default=_as_list).encode(), np.uint8)


def decoded(text: np.ndarray) -> Any:
    return json.loads(text.tobytes())


def _as_list(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(
            f"a checkpoint holds only numbers, text, lists and dicts, and not {value!r}"
        )
    return value.tolist()
