"""Train into `broken` in forked children, and kill twenty of them; then train `whole` unbroken."""

import os
import random
import signal
import time

import numpy as np

import paddle_gcn as pg
from paddle_gcn.runs import figures
from paddle_gcn.runs.folder import Run
from paddle_gcn.training.checkpoint import Checkpoint

EPOCHS = 90
figures.draw_run = lambda run, metrics: []
pixels = np.random.default_rng(0).integers(0, 256, (60, 8, 8, 1), np.uint8)
labels = np.arange(60) % 3
data = pg.ImageData("noise", pixels, labels, pixels, labels, list("abc"))


def train(out):
    options = {"model": "gcn", "epochs": EPOCHS, "batch_size": 8, "augment": True}
    return pg.train_images(data, out, resume=True, progress=False, **options)


def die_in_a_write(writes_before):
    def fsync(descriptor):
        if next(countdown) == 0:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
            os.kill(os.getpid(), signal.SIGKILL)

    countdown, os.fsync = iter(range(writes_before, -1, -1)), fsync


epoch_seconds = train("whole")["history"][-1]["seconds"]
random.seed(0)
for attempt in range(20):
    writes, pause = random.randrange(4), random.uniform(0, 5 * epoch_seconds)
    if (child := os.fork()) == 0:
        die_in_a_write(writes if attempt % 2 else 4)
        try:
            train("broken")
        finally:
            os._exit(1)
    if attempt % 2 == 0:
        time.sleep(pause)
        os.kill(child, signal.SIGKILL)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
print(len(Checkpoint(Run("broken"), None, 0).history))
train("broken")
