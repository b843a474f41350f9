"""Work that runs off the window's thread, tells its progress, and can be stopped."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from paddle.callbacks import Callback

from ..notices import collected


class Stopped(Exception):
    """Ends a job from within."""


class Progress(NamedTuple):
    stage: str
    share: float  # Of that stage, from 0 to 1.


class Ended(NamedTuple):
    """The last event of each job."""

    problem: str | None
    is_stopped: bool
    notes: list[str]


class Job:
    """`listener` gets the job and each of its events, on the worker's thread."""

    def __init__(self, listener: Callable[["Job", object], None]) -> None:
        self._listener = listener
        self._stop = threading.Event()

    @property
    def is_stopped(self) -> bool:
        return self._stop.is_set()

    def stop(self) -> None:
        self._stop.set()

    def check(self) -> None:
        if self.is_stopped:
            raise Stopped

    def tell(self, event: object) -> None:
        self._listener(self, event)

    def reach(self, stage: str, share: float) -> None:
        self.check()
        self.tell(Progress(stage, share))


class Watching(Callback):
    """Tells a job the progress of so many fits, and lets it stop them and their networks' maps."""

    def __init__(self, job: Job, stage: str, fits: int = 1) -> None:
        super().__init__()
        self._job = job
        self.expect(stage, fits)

    def expect(self, stage: str, fits: int) -> None:
        self._stage = stage
        self._fits = fits
        self._epochs_done = 0

    def on_train_batch_end(self, step: int, logs: object = None) -> None:
        self._job.check()

    def on_epoch_end(self, epoch: int, logs: object = None) -> None:
        self._epochs_done += 1
        self._job.reach(self._stage, self._epochs_done / (self._fits * self.params["epochs"]))

    def on_train_end(self, logs: object = None) -> None:
        # A map calls the last layer for every few thousand pixels, which is finer than its tiles.
        batch_loader = self.model.network
        batch_loader.network.output.register_forward_pre_hook(
            lambda layer, inputs: self._job.check()
        )


class Worker:
    """Runs one job at a time, in order. A newer update stops the one before it, but no save."""

    def __init__(self, listener: Callable[[Job, object], None]) -> None:
        self._listener = listener
        self._thread = ThreadPoolExecutor(1, "paddle_gcn-painting")
        self._update = Job(listener)

    def update(self, work: Callable[[Job], None]) -> Job:
        self.stop_update()
        self._update = self.submit(work)
        return self._update

    def stop_update(self) -> None:
        self._update.stop()

    def submit(self, work: Callable[[Job], None]) -> Job:
        job = Job(self._listener)
        self._thread.submit(_run, work, job)
        return job


def _run(work: Callable[[Job], None], job: Job) -> None:
    problem = None
    is_stopped = False
    with collected(quiet=True) as notes:
        try:
            work(job)
        except Stopped:
            is_stopped = True
        except Exception as error:
            problem = sentence(error)
    job.tell(Ended(problem, is_stopped, notes))


def sentence(error: Exception) -> str:
    """For the user. The traceback of an error that no input explains goes to the log."""
    text = " ".join(str(error).split())
    if isinstance(error, MemoryError):
        text = "There is not enough memory. Paint on a smaller crop"
    elif not isinstance(error, ValueError | OSError | FloatingPointError):
        logging.getLogger("paddle_gcn").error("painting failed", exc_info=error)
        text = f"That failed with {type(error).__name__}: {text}. Your labels are unchanged"
    return text.removesuffix(".") + "."
