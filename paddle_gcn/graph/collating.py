"""Join samples that hold graphs into the plain arrays that Paddle can pass on."""

import multiprocessing
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ..checks import as_array, require_choice
from .graph import Graph
from .inputs import NO_EDGE, require_constant

_FIELDS = ("weights", "positions", "edge_features")


def collate(
    samples: Sequence[Sequence[Any]],
    *,
    fields: Sequence[str] | None = None,
    targets: Literal["graph", "node"] = "graph",
) -> tuple[np.ndarray, ...]:
    """A `collate_fn` for `paddle.io.DataLoader`: `(x, graph, y)` to `(x, edges, graph_ids, y)`.

    The graph's `fields` follow `graph_ids`. `Graph.from_tensors` turns them into a graph again.
    Items before the graph have a row for each node, and are concatenated.

    Args:
        samples: tuples that each hold one `Graph`.
        fields: which of "weights", "positions" and "edge_features" to pass on. By default those
            that the graphs have, in that order, and the weights only if some are not 1.
        targets: items after the graph are stacked for "graph", and concatenated for "node".

    >>> sample = np.ones((2, 3), "float32"), pg.Graph.from_edges([[0], [1]], 2), 7
    >>> x, edges, graph_ids, y = collate([sample, sample])
    >>> x.shape, edges.tolist(), graph_ids.tolist(), y.tolist()
    ((4, 3), [[0, 2], [1, 3]], [0, 0, 1, 1], [7, 7])
    """
    require_choice("targets", targets, ("graph", "node"))
    columns = []
    if all(isinstance(sample, tuple | list) for sample in samples):
        columns = list(zip(*samples, strict=True))
    graph_columns = [index for index, column in enumerate(columns) if isinstance(column[0], Graph)]
    if len(graph_columns) != 1:
        raise TypeError("collate needs samples such as (x, graph, y), each with one Graph")
    (graph_column,) = graph_columns
    graphs = columns[graph_column]
    before = [_by_node(column, graphs) for column in columns[:graph_column]]
    join = _by_node if targets == "node" else _by_graph
    after = [join(column, graphs) for column in columns[graph_column + 1 :]]

    batch = Graph.batch(graphs)
    float_dtypes = [array.dtype for array in before if array.dtype.kind == "f"]
    float_dtype = next(iter(float_dtypes), np.dtype("float32"))
    if fields is None:
        fields = _default_fields(batch)
    edges = batch.edges
    extras = [_field(batch, name, float_dtype) for name in fields]
    is_in_worker = multiprocessing.parent_process() is not None
    if is_in_worker and not batch.num_edges:  # Paddle's workers cannot send an empty array.
        edges = np.array(NO_EDGE)
        extras = list(map(_with_a_row, extras))
    return (*before, edges, batch.graph_ids, *extras, *after)


def _default_fields(batch: Graph) -> list[str]:
    names = [name for name in _FIELDS if getattr(batch, name) is not None]
    if (batch.weights == 1).all():
        names.remove("weights")
    return names


def _field(batch: Graph, name: str, float_dtype: np.dtype) -> np.ndarray:
    require_choice("each of fields", name, _FIELDS)
    values = getattr(batch, name)
    if values is None:
        raise ValueError(f"fields names {name}, but not every graph has them")
    if values.dtype.kind in "iu":
        return values.astype(np.int64)
    return values.astype(float_dtype)


def _with_a_row(array: np.ndarray) -> np.ndarray:
    """The array, or one row of zeros if it is empty."""
    if len(array):
        return array
    return np.zeros((1, *array.shape[1:]), array.dtype)


def _array(item: object) -> np.ndarray:
    require_constant("a sample", item, "Compute what is learned inside the network")
    array = as_array(item)
    is_python_float = array.dtype.kind == "f" and not hasattr(item, "dtype")
    if is_python_float:
        return array.astype(np.float32)
    return array


def _by_node(column: Sequence[object], graphs: Sequence[Graph]) -> np.ndarray:
    arrays = list(map(_array, column))
    for array, graph in zip(arrays, graphs, strict=True):
        if array.shape[:1] != (graph.num_nodes,):
            raise ValueError(
                f"an item of {list(array.shape)} needs a row for each of its graph's "
                f"{graph.num_nodes} nodes; order a sample as (x, graph, y)"
            )
    return np.concatenate(arrays)


def _by_graph(column: Sequence[object], graphs: Sequence[Graph]) -> np.ndarray:
    arrays = list(map(_array, column))
    if len({array.shape for array in arrays}) > 1:
        raise ValueError(
            "the items after the graph differ in shape; for a target at each node, use "
            'functools.partial(collate, targets="node")'
        )
    return np.stack(arrays)
