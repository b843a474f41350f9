"""How edge features enter a layer's messages."""

from typing import Any

import paddle
from paddle import Tensor

from .. import ops
from ..checks import require_count
from ..graph.graph import Graph
from .parameters import create_weight


class EdgeInput(paddle.nn.Layer):
    """Holds the W of e W. Features are never ignored unless `count` says so with 0."""

    def __init__(self, graph: Graph | None, count: int | None, width: int, attr: Any) -> None:
        super().__init__(dtype=paddle.get_default_dtype())
        if count is None and graph is not None and graph.edge_features is not None:
            count = graph.edge_features.shape[1]
        self.count = None if count is None else require_count("num_edge_features", count, 0)
        self.weight = create_weight(self, [count, width], attr) if count else None

    def term(self, features: Tensor | None) -> ops.EdgeTerm:
        given = None if features is None else features.shape[-1]
        if self.count == 0 or (self.count is None and given is None):
            return ops.EdgeTerm()
        if given != self.count:
            raise ValueError(
                f"the layer was built for {self.count or 'no'} edge features, and got "
                f"{given or 'none'}; build it with num_edge_features={given or 0}"
            )
        return ops.EdgeTerm(features, self.weight)
