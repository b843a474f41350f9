"""This machine's memory bandwidth and matrix-product rate."""

import timeit
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import threadpoolctl


def bytes_per_second(threads: int) -> float:
    """Bytes read plus bytes written, copying 256 MB."""
    source = np.ones((threads, 2**26 // threads), np.float32)
    target = source.copy()
    with ThreadPoolExecutor(threads) as pool:
        times = timeit.repeat(lambda: list(pool.map(np.copyto, target, source)), number=1, repeat=9)
    return 2 * source.nbytes / min(times)


def flops_per_second(threads: int) -> float:
    matrix = np.ones((2000, 2000), np.float32)
    with threadpoolctl.threadpool_limits(threads):
        return 2 * 2000**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=9))
