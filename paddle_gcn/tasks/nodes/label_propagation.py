"""Label propagation, which gives input features to a graph that has none."""

import numpy as np
import paddle
from paddle import Tensor

from ...data.reading import require_fits
from ...graph.graph import Graph
from ...layers.messages import propagate

_KEPT_STEPS = (1, 2, 4, 12)  # The result of each of these steps becomes features.
_COPIES = 4  # A training step holds about this many copies of the propagated labels.


def propagated_width(classes: int) -> int:
    """A channel for each class in the labels and in each kept step, and one for the degree."""
    return (len(_KEPT_STEPS) + 1) * classes + 1


def propagate_labels(known: Tensor, graph: Graph) -> Tensor:
    """From `[N, classes]` one-hot labels, with rows of 0 where unknown, to input features.

    The features are the labels, the log of the degree, and several steps of label propagation (Zhu
    and Ghahramani 2002). The network learns how to weigh them, so the graph need not be homophilic.
    """
    is_known = known.sum(axis=-1, keepdim=True)
    degrees = propagate(paddle.ones_like(is_known), graph)
    features = [known, paddle.log(1 + degrees) / 4]
    probabilities = known
    for step in range(1, _KEPT_STEPS[-1] + 1):
        sums = propagate(probabilities, graph)
        from_neighbours = sums / sums.sum(axis=-1, keepdim=True).clip(1e-12)
        probabilities = known + (1 - is_known) * from_neighbours  # Known labels are clamped.
        if step in _KEPT_STEPS:
            features.append(from_neighbours)
    return paddle.concat(features, axis=-1)


def one_hot(labels: np.ndarray, classes: int) -> Tensor:
    """The label −1 gives a row of zeros."""
    return paddle.to_tensor((labels[:, None] == np.arange(classes)).astype(np.float32))


def require_propagation_fits(num_nodes: int, num_classes: int) -> None:
    job = f"label propagation of {num_classes:,} classes over {num_nodes:,} nodes without features"
    require_fits(job, 4 * _COPIES * num_nodes * propagated_width(num_classes))
