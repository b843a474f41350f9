"""Features for a graph that has none: the known labels, spread along its edges."""

import numpy as np
import paddle
from paddle import Tensor

from ...data.reading import require_fits
from ...graph.graph import Graph
from ...layers.messages import propagate

_KEPT_STEPS = 1, 2, 4, 12
_COPIES = 4  # A training step holds the spread labels about so many times.


def spread_width(classes: int) -> int:
    return (len(_KEPT_STEPS) + 1) * classes + 1


def spread(known: Tensor, graph: Graph) -> Tensor:
    """From `[N, classes]` one-hot labels, with rows of 0 where unknown, to `[N, spread_width]`.

    These are the labels, several steps of label propagation (Zhu and Ghahramani 2002), and the
    log of the degree. The network learns what they mean, so neighbours need not be alike.
    """
    is_known = known.sum(axis=-1, keepdim=True)
    beliefs, parts = (
        known,
        [known, paddle.log(1 + propagate(paddle.ones_like(is_known), graph)) / 4],
    )
    for step in range(1, _KEPT_STEPS[-1] + 1):
        around = propagate(beliefs, graph)
        around = around / around.sum(axis=-1, keepdim=True).clip(1e-12)
        beliefs = known + (1 - is_known) * around
        if step in _KEPT_STEPS:
            parts.append(around)
    return paddle.concat(parts, axis=-1)


def one_hot(labels: np.ndarray, classes: int) -> Tensor:
    """−1 gives a row of zeros."""
    return paddle.to_tensor((labels[:, None] == np.arange(classes)).astype(np.float32))


def require_spread_fits(num_nodes: int, num_classes: int) -> None:
    job = f"spreading {num_classes:,} classes over {num_nodes:,} nodes without features"
    require_fits(job, 4 * _COPIES * num_nodes * spread_width(num_classes))
