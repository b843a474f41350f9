"""Small steps on two threads and on one, while other programs keep every core busy."""

import os
import subprocess
import sys

import numpy as np

from .cases import CASES
from .worker import Contender

NAMES = "small-gcn", "small-gat", "small-gin", "narrow"
_SECONDS_PER_TURN = 2.0


def compare(rounds: int) -> None:
    spin = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(10**6))"
    # Linux shares a core out by session first, and another program has its own.
    programs = [
        subprocess.Popen([sys.executable, "-c", spin], start_new_session=True)
        for _ in range(os.cpu_count() or 1)
    ]
    try:
        for name in NAMES:
            turns = [[_mean_seconds(name, threads) for threads in (1, 2)] for _ in range(rounds)]
            one, two = np.mean(turns, axis=0)
            print(f"{name}: {1e3 * one:.1f} ms on one thread, {two / one:.2f}× on two", flush=True)
    finally:
        for program in programs:
            program.kill()
            program.wait()


def _mean_seconds(name: str, threads: int) -> float:
    """A mean, since waits for the scheduler are rare and long.

    Each turn has a new process, so that no worker thread of an earlier turn is left.
    """
    contender = Contender("ours", "tuned", CASES[name], threads)
    contender.take_turn(_SECONDS_PER_TURN)
    contender.close()
    return float(np.mean(contender.seconds))
