"""From a batch of graphs to one block of rows for each graph."""

from paddle import Tensor

from ..graph.graph import Graph, padding_of
from ..ops import native
from .adjacency import reduced, require_graph
from .signals import Signal
from .tracing import traced


@traced
def pad_batch(x: Tensor, graph: Graph) -> tuple[Tensor, Tensor]:
    """Each graph's node features, padded with zeros: `[..., N, C]` to `[..., G, M, C]`.

    G is the number of graphs, and M the nodes of the largest. Also returns a `[G, M]` mask that
    is True at nodes. Use it for attention or a sequence model over the nodes of each graph.

    Args:
        x: the node features.
        graph: a `Graph.batch`, or one graph.

    >>> batch = pg.Graph.batch([pg.grid_graph(1, 1), pg.grid_graph(1, 2)])
    >>> padded, mask = pad_batch(paddle.to_tensor([[1.0], [2.0], [3.0]]), batch)
    >>> padded.tolist(), mask.tolist()
    ([[[1.0], [0.0]], [[2.0], [3.0]]], [[True, False], [True, True]])
    """
    signal = Signal(pad_batch, x, require_graph(pad_batch, graph).num_nodes)
    to_rows, max_nodes = padding_of(graph)
    batch = signal.batch
    shape = [native.size(batch, 0), graph.num_graphs, max_nodes, batch.shape[2]]
    is_node = reduced(to_rows, native.full([1, graph.num_nodes, 1], 1, batch), "sum") > 0
    padded = reduced(to_rows, batch, "sum").reshape(shape)
    return signal.restore(padded), is_node.reshape(shape[1:3])
