"""Top-k pooling, of Gao and Ji."""

import numpy as np
import paddle
from paddle import Tensor

from ..checks import require_count
from ..graph.graph import Graph
from ..ops import native
from .adjacency import choose_graph, require_graph, require_untraced
from .parameters import Attr
from .signals import Signal
from .tracing import TakesGraph, traced_forward


class TopKPool(TakesGraph):
    """Keep the nodes of the highest score s = x·p / ‖p‖, as x · tanh(s) (Gao and Ji 2019).

    Each graph of a batch keeps `ceil(ratio · n)` of its n nodes, or `min(k, n)` if `k` is given.
    Returns the `[..., K, C]` signal and the `[..., K]` kept nodes, ascending. Their graph is
    `graph.subgraph(kept)`. Each sample of a `[B, N, C]` input keeps its own nodes.

    Of equal scores, the earlier node wins. But nodes that are alike, such as the atoms of a ring,
    may get scores that differ only by rounding. Then the choice, and so the output, can differ
    between the tuned and the portable path, and between machines.

    Args:
        graph: a `Graph`, or None to pass `graph=` with each call.
        num_signals: C.
        ratio: the fraction of each graph's nodes to keep.
        k: the number to keep, in place of `ratio`.
        weight_attr: of p, as in `paddle.nn.Linear`.

    >>> graph = pg.grid_graph(3, 3)
    >>> y, kept = TopKPool(graph, 4, ratio=0.5)(paddle.rand([9, 4]))
    >>> tuple(y.shape), graph.subgraph(kept).num_nodes
    ((5, 4), 5)
    """

    def __init__(
        self,
        graph: Graph | None,
        num_signals: int,
        *,
        ratio: float = 0.5,
        k: int | None = None,
        weight_attr: Attr = None,
    ) -> None:
        super().__init__(dtype=paddle.get_default_dtype())
        if not 0 < ratio <= 1:
            raise ValueError(f"ratio must be above 0 and at most 1, got {ratio!r}")
        self.graph = None if graph is None else require_graph(self, graph)
        self.num_signals = require_count("num_signals", num_signals)
        self.ratio = ratio
        self.k = None if k is None else require_count("k", k)
        self.weight = self.create_parameter([num_signals], attr=weight_attr)

    @traced_forward
    def forward(self, x: Tensor, graph: Graph | None = None) -> tuple[Tensor, Tensor]:
        graph = require_untraced(self, choose_graph(self, graph))
        signal = Signal(self, x, graph.num_nodes, self.num_signals, self.weight.dtype)
        batch = signal.batch
        scores = (batch * self.weight).sum(axis=2) / (self.weight.square().sum() + 1e-24).sqrt()
        kept = self._select(scores, graph.graph_ids)
        y = paddle.take_along_axis(batch * scores.tanh().unsqueeze(2), kept.unsqueeze(2), axis=1)
        return signal.restore(y), signal.restore(kept)

    def _select(self, scores: Tensor, graph_ids: np.ndarray) -> Tensor:
        sizes = np.bincount(graph_ids)
        if self.k is None:
            quota = np.ceil(self.ratio * sizes - 1e-9).clip(1)
        else:
            quota = sizes.clip(1, self.k)
        rank = np.arange(len(graph_ids)) - (np.cumsum(sizes) - sizes)[graph_ids]
        # Order by score, and then stably by graph: the kept nodes then have fixed indices.
        scores = paddle.where(scores.isnan(), paddle.full_like(scores, np.inf), scores).detach()
        order = paddle.argsort(-scores, axis=1, stable=True)
        ids = paddle.index_select(native.constant(graph_ids, order), order.flatten())
        by_graph = paddle.argsort(ids.reshape([-1, len(graph_ids)]), axis=1, stable=True)
        indices = native.constant(np.flatnonzero(rank < quota[graph_ids]), order)
        kept = paddle.take_along_axis(order, paddle.index_select(by_graph, indices, axis=1), axis=1)
        return paddle.sort(kept, axis=1)
