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
    """`metrics` is of the finished trials. The `history` and `arrays` are of the current one."""

    def __init__(self, run: Run, metrics: Metrics, seconds_between: float) -> None:
        self.metrics, self.history, self.arrays = metrics, list[Record](), Arrays()
        self._run, self._seconds_between, self._written = run, seconds_between, -math.inf
        if run.has(CHECKPOINT):
            self.arrays = run.read_arrays(CHECKPOINT)
            with run.reading(CHECKPOINT):
                self.history = msgspec.convert(
                    _decoded(self.arrays.pop("history/json")), list[Record]
                )
                if "metrics/json" in self.arrays:
                    self.metrics = Metrics.from_dict(_decoded(self.arrays.pop("metrics/json")))

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._written >= self._seconds_between

    def write(self, arrays: Arrays) -> None:
        records = {
            "history/json": _encoded(self.history),
            "metrics/json": _encoded(self.metrics.as_dict()),
        }
        self._run.write_arrays(CHECKPOINT, arrays | records)
        self._written = time.monotonic()

    def end_trial(self) -> None:
        self.history, self.arrays = [], {}
        self.write({})


def _encoded(record: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(record).encode(), np.uint8)


def _decoded(text: np.ndarray) -> Any:
    return json.loads(text.tobytes())
