"""Load a graph with labelled nodes, by name or from a folder."""

from dataclasses import replace
from pathlib import Path

from ...checks import PathLike
from . import planetoid
from .data import NodeData
from .node_tables import read_node_tables


def load_nodes(
    dataset: PathLike,
    *,
    data_dir: PathLike | None = None,
    offline: bool = False,
    directed: bool = False,
) -> NodeData:
    """Load "cora", "citeseer", "pubmed", or a folder with `nodes.csv` and `edges.csv`.

    A row of `edges.csv` joins its nodes both ways. With `directed`, only the target gathers.

    >>> load_nodes("my_graph").graph
    Graph(num_nodes=34, num_edges=156)
    """
    return read_nodes(dataset, data_dir, offline, True, directed=directed)


def read_nodes(
    dataset: PathLike,
    data_dir: PathLike | None,
    offline: bool,
    needs_labels: bool,
    directed: bool = False,
) -> NodeData:
    if isinstance(dataset, str) and dataset.lower() in planetoid.NAMES:
        beside = "." if data_dir is None and planetoid.names_in(Path(dataset)) else data_dir
        return planetoid.load_named(dataset.lower(), beside, offline)
    folder = Path(dataset).expanduser()
    if not folder.is_dir():
        raise ValueError(
            f"{dataset} is neither a folder with nodes.csv and edges.csv nor one of "
            + ", ".join(planetoid.NAMES)
        )
    names = planetoid.names_in(folder)
    if len(names) > 1:
        raise ValueError(f"{folder} holds {', '.join(names)}; name one, and pass it as data_dir=")
    if names:
        return replace(planetoid.read_planetoid(folder, names[0]), source=str(folder.resolve()))
    return read_node_tables(folder, directed, needs_labels)
