"""Process-wide settings, which the command line may change and the library may not."""

import argparse
import atexit
import gc
import logging
import os
import signal
import sys
import warnings
from types import FrameType
from typing import NoReturn


def start_paddle(args: argparse.Namespace) -> None:
    """Import Paddle quietly, and apply `--threads` and `--device`."""
    signal.signal(signal.SIGTERM, _stop)
    warnings.filterwarnings("ignore", module=r"paddle\.")  # Nothing that our users can act on.
    os.environ.setdefault("GLOG_minloglevel", "2")  # Errors only, from Paddle's C++.
    logger = logging.getLogger("paddle_gcn")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.propagate = False
    # Paddle and Numba leave very many objects, so run the garbage collector less often.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)

    import paddle
    import threadpoolctl

    from ..ops.kernels.runtime.threads import get_num_threads, set_num_threads
    from ..runs.ranks import world_size

    signal.signal(signal.SIGTERM, _stop)  # Importing Paddle has replaced the handler.
    logging.getLogger().setLevel(logging.WARNING)  # Importing Paddle has lowered it to INFO.
    threadpoolctl.threadpool_limits(1, "blas")  # Idle BLAS threads would spin against ours.
    threads_per_process = max(1, get_num_threads() // world_size())
    set_num_threads(getattr(args, "threads", None) or threads_per_process)
    device = getattr(args, "device", "cpu")
    if device == "gpu" and not _has_gpu():
        raise ValueError("--device gpu needs a GPU and paddlepaddle-gpu; use --device cpu")
    paddle.set_device(device)


def _has_gpu() -> bool:
    import paddle

    return paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count() > 0


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    """Treat SIGTERM like Ctrl-C. The signal's number decides the exit status."""
    raise KeyboardInterrupt(number)
