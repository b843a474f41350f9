"""The processes of `paddle.distributed.launch`. Without it there is one, of rank 0."""

import numpy as np
import paddle
import paddle.distributed as dist
from numpy.typing import ArrayLike


def rank() -> int:
    return int(dist.get_rank())


def world_size() -> int:
    return int(dist.get_world_size())


def shard(indices: np.ndarray) -> np.ndarray:
    """This process's share of a batch."""
    return indices[rank() :: world_size()]


def add_up(values: ArrayLike) -> np.ndarray:
    """The sum over all processes (an all-reduce). Each waits here for the others."""
    values = np.asarray(values, np.float64)
    if world_size() == 1:
        return values
    if not dist.is_initialized():
        dist.init_parallel_env()
    tensor = paddle.to_tensor(values)
    dist.all_reduce(tensor)
    return tensor.numpy()


def wait() -> None:
    """A barrier: return once every process has called it."""
    add_up([0])
