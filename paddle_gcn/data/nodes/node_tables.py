"""A user's own graph, from `nodes.csv` and `edges.csv`."""

from pathlib import Path

import numpy as np

from ...graph.graph import Graph
from ..labels import class_names_of, label_text, numbered
from ..sources import plain_name, visible
from ..splits import hold_out
from ..tables import Row, Table
from .data import NodeData

_ID = ("id", "nodeid", "node", "name", "编号", "节点")
_LABEL = ("label", "labels", "class", "category", "标签", "类别")
_SOURCE = ("source", "src", "from", "sourceid", "node1", "起点")
_TARGET = ("target", "dst", "to", "targetid", "destination", "node2", "终点")
_WEIGHT = ("weight", "weights", "edgeweight", "w", "权重")
_SPLITS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "test": 2, "": -1}
_NO_LABEL = ("", "?", "n/a", "#n/a", "nan", "null")
_TOTAL = ("total", "totals", "grandtotal", "合计", "总计")
_MOST_ONE_HOT_NODES, _RANDOM_CHANNELS = 4096, 256


def read_node_tables(folder: Path, directed: bool, needs_labels: bool = True) -> NodeData:
    nodes = _open(folder, "nodes", _ID, *([_LABEL] if needs_labels else []))
    id_column, label_column, split_column = map(nodes.column, (_ID, _LABEL, ["split"]))
    assert id_column is not None
    others = {id_column, label_column, split_column, nodes.column(["name"])}
    columns = [place for place, name in enumerate(nodes.header) if name and place not in others]

    places: dict[str, int] = {}
    spellings: dict[str, str] = {}
    texts, features, splits = [], [], []
    for row in nodes.rows():
        line, node = row[0], row[1][id_column]
        if not node or node in places:
            raise nodes.error(line, f"the id {node!r} is empty or repeated; give each node its own")
        places[node] = len(places)
        texts.append("" if label_column is None else _label(nodes, row, label_column, spellings))
        features.append(nodes.numbers(row, columns))
        split = "" if split_column is None else row[1][split_column].lower()
        if split not in _SPLITS:
            raise nodes.error(line, f"split is {split!r}; write train, validation, test or nothing")
        splits.append(_SPLITS[split])

    if texts and not texts[-1] and plain_name(node) in _TOTAL:
        raise nodes.error(line, f"{node!r} looks like a row of sums; remove it, or move it up")
    class_names = class_names_of(nodes.path, filter(None, texts))
    labels = numbered(texts, class_names)
    if needs_labels and len(class_names) < 2:
        raise ValueError(f"{nodes.path} labels fewer than two classes; label more nodes")
    graph = _read_edges(_open(folder, "edges", _SOURCE, _TARGET), places)
    return NodeData(
        folder.resolve().name,
        graph if directed else graph.symmetrized(),
        np.array(features) if columns else _identity_features(len(places)),
        labels,
        class_names,
        *_split(labels, np.array(splits)),
        node_ids=list(places),
        source=str(folder.resolve()),
        feature_names=[nodes.header[column] for column in columns],
        read_with={"directed": directed},
    )


def _open(folder: Path, name: str, *required: tuple[str, ...]) -> Table:
    def is_header(cells: list[str]) -> bool:
        return all(set(names) & set(map(plain_name, cells)) for names in required)

    for path in visible(folder):
        if path.name.lower() in (f"{name}.csv", f"{name}.tsv", f"{name}.csv.csv"):
            columns = " and ".join(names[0] for names in required)
            return Table.read(path, is_header, f"header with the columns {columns}")
    raise ValueError(f"{folder} has no {name}.csv; add it")


def _label(nodes: Table, row: Row, column: int, spellings: dict[str, str]) -> str:
    label = label_text(row[1][column])
    if label.lower() in _NO_LABEL:
        return ""
    if label == "NA":
        raise nodes.error(row[0], "the label NA is ambiguous; leave it empty, or rename the class")
    if spellings.setdefault(label.casefold(), label) != label:
        earlier = spellings[label.casefold()]
        raise nodes.error(row[0], f"{label!r} and {earlier!r} differ only in case; use one of them")
    return label


def _read_edges(edges: Table, places: dict[str, int]) -> Graph:
    source, target, weight = map(edges.column, (_SOURCE, _TARGET, _WEIGHT))
    assert source is not None and target is not None
    ends, weights = [], []
    for row in edges.rows():
        line, cells = row
        for node in (cells[source], cells[target]):
            if node not in places:
                raise edges.error(line, f"node {node!r} is not in nodes.csv{_near(node, places)}")
            ends.append(places[node])
        is_weighted = weight is not None and cells[weight]
        weights.append(float(edges.numbers(row, [weight or 0])[0]) if is_weighted else 1.0)
        if weights[-1] < 0:
            raise edges.error(line, f"the weight {weights[-1]:g} is negative; use 0 or more")
    return Graph.from_edges(np.array(ends, np.int64).reshape(-1, 2).T, len(places), weights)


def _near(node: str, places: dict[str, int]) -> str:
    key = label_text(node).lstrip("0").casefold()
    near = next((known for known in places if known.lstrip("0").casefold() == key), None)
    return "; add it there" if near is None else f", which has {near!r}; write them alike"


def _identity_features(num_nodes: int) -> np.ndarray:
    """Without features, each node needs a vector of its own."""
    if num_nodes <= _MOST_ONE_HOT_NODES:
        return np.eye(num_nodes, dtype=np.float32)
    return np.random.RandomState(0).standard_normal((num_nodes, _RANDOM_CHANNELS)).astype("f4")


def _split(labels: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The split column's parts, or else 60, 20 and 20% of each class's labelled nodes."""
    train, validation, test = (np.flatnonzero((given == k) & (labels >= 0)) for k in range(3))
    if not len(train):
        train = np.flatnonzero((given < 0) & (labels >= 0))
    if (given < 0).all() and np.bincount(labels[train]).max(initial=0) > 2:
        train, test = (train[part] for part in hold_out(labels[train], 0.2))
    if len(train) and not len(validation):
        train, validation = (train[part] for part in hold_out(labels[train], 0.25))
    return train, validation, test
