"""Background jobs, which run off the GUI thread, report their progress and can be stopped."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from paddle.callbacks import Callback

from ..notices import collected


class Stopped(Exception):
    """Raised inside a job after it has been asked to stop."""


class JobProgress(NamedTuple):
    stage: str
    share: float  # How much of the stage is done, from 0 to 1.


class JobEnded(NamedTuple):
    """The last event of each job."""

    problem: str | None
    is_stopped: bool
    notes: list[str]


class BackgroundJob:
    """A handle on one background job. `listener(job, event)` is called on the worker's thread."""

    def __init__(self, listener: Callable[["BackgroundJob", object], None]) -> None:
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
        """Report progress, or raise `Stopped` if the job should stop."""
        self.check()
        self.tell(JobProgress(stage, share))


class JobCallback(Callback):
    """Reports the progress of `fits` fits to a job, which can stop training and prediction."""

    def __init__(self, job: BackgroundJob, stage: str, fits: int = 1) -> None:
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
        # Prediction calls the last layer every few thousand pixels, so it can stop within a tile.
        batch_loader = self.model.network
        batch_loader.network.output.register_forward_pre_hook(
            lambda layer, inputs: self._job.check()
        )


class Worker:
    """Runs jobs one at a time, in order. A new update stops the last one, but never a save."""

    def __init__(self, listener: Callable[[BackgroundJob, object], None]) -> None:
        self._listener = listener
        self._thread = ThreadPoolExecutor(1, "paddle_gcn-painting")
        self._update = BackgroundJob(listener)

    def update(self, work: Callable[[BackgroundJob], None]) -> BackgroundJob:
        self.stop_update()
        self._update = self.submit(work)
        return self._update

    def stop_update(self) -> None:
        self._update.stop()

    def submit(self, work: Callable[[BackgroundJob], None]) -> BackgroundJob:
        job = BackgroundJob(self._listener)
        self._thread.submit(_run, work, job)
        return job


def _run(work: Callable[[BackgroundJob], None], job: BackgroundJob) -> None:
    problem = None
    is_stopped = False
    with collected(quiet=True) as notes:
        try:
            work(job)
        except Stopped:
            is_stopped = True
        except Exception as error:
            problem = error_sentence(error)
    job.tell(JobEnded(problem, is_stopped, notes))


def error_sentence(error: Exception) -> str:
    """An error as a sentence for the user. An unexpected error's traceback is also logged."""
    text = " ".join(str(error).split())
    if isinstance(error, MemoryError):
        text = "There is not enough memory. Paint on a smaller crop"
    elif not isinstance(error, ValueError | OSError | FloatingPointError):
        logging.getLogger("paddle_gcn").error("painting failed", exc_info=error)
        text = f"That failed with {type(error).__name__}: {text}. Your labels are unchanged"
    return text.removesuffix(".") + "."
