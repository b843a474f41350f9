"""One contender in a process of its own, so that memory and thread pools stay apart."""

import importlib
import multiprocessing
import sys
import time
from typing import Any

from .cases import Case


def _context(library: str) -> Any:
    """The peer has many forms, so its processes share one slow import where they can."""
    if library != "peer" or sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    multiprocessing.set_forkserver_preload(["bench.peer"])
    return multiprocessing.get_context("forkserver")


class Contender:
    def __init__(self, library: str, form: str, case: Case, threads: int, weights: Any = None):
        context = _context(library)
        self.form, (self._pipe, theirs) = form, context.Pipe()
        arguments = (theirs, library, form, case, threads, weights)
        self._process = context.Process(target=_serve, args=arguments)
        self._process.start()
        theirs.close()
        self.weights, self.output = self._pipe.recv()
        self.seconds: list[float] = []
        self.megabytes = 0.0

    def take_turn(self, seconds: float) -> None:
        """Time steps for about so long."""
        time.sleep(0.05)  # The other side's idle threads stop spinning.
        self._pipe.send(seconds)
        times, self.megabytes = self._pipe.recv()
        self.seconds += times

    def close(self) -> None:
        self._pipe.send(None)
        self._process.join()


def peak_megabytes() -> float:
    if sys.platform == "linux":  # Here getrusage would report the parent's peak, if larger.
        with open("/proc/self/status", encoding="utf-8") as status:
            return next(int(line.split()[1]) for line in status if "VmHWM" in line) / 1024
    if sys.platform == "win32":
        import psutil  # Windows has no `resource`. PyG, the benchmark's peer, installs psutil.

        return psutil.Process().memory_info().peak_wset / 2**20
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _next_turn(pipe: Any) -> float | None:
    try:
        return pipe.recv()
    except EOFError:  # The benchmark has stopped.
        return None


def _serve(pipe: Any, library: str, form: str, case: Case, threads: int, weights: Any) -> None:
    module = importlib.import_module(f"bench.{library}")
    imported = peak_megabytes()
    step, weights = module.build(case, form, threads, weights)
    output = step().detach().reshape([-1])[:100_000].numpy().copy()
    step()
    pipe.send((weights, output))
    while seconds := _next_turn(pipe):
        times: list[float] = []
        while sum(times) < seconds:
            start = time.perf_counter()
            step()
            times.append(time.perf_counter() - start)
        pipe.send((times, peak_megabytes() - imported))
