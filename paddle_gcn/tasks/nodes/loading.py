"""Load a graph with labelled nodes, by name or from two tables."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...checks import PathLike
from ...data.reading import Reading, column_names, one_or_more
from ...data.sources import visible
from ...notices import collected, note, some_of
from ...objectives import DEFAULT, objective_named
from . import planetoid
from .data import NodeData
from .node_table import Trained, read_graph

_NAMES = {"nodes": r"node|vert|节点", "edges": r"edge|link|relation|边"}
_ENDINGS = {"nodes": "csv|tsv|txt", "edges": "csv|tsv|txt|mtx"}


def load_nodes(
    dataset: PathLike | None = None,
    *,
    data_dir: PathLike | None = None,
    offline: bool = False,
    directed: bool = False,
    nodes: PathLike | None = None,
    edges: PathLike | None = None,
    id_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    ignore_columns: Sequence[str] = (),
    encoding: str | None = None,
    objective: str = DEFAULT,
) -> NodeData:
    """Load one graph with labelled nodes. Each guess is printed, and kept in the data's `notes`.

    Args:
        dataset: "cora", "citeseer", "pubmed", or a folder with `nodes.csv` and `edges.csv`.
        data_dir: where a named data set lies.
        offline: download nothing.
        directed: only an edge's target gathers. Otherwise an edge joins its nodes both ways.
        nodes, edges: the two tables, if they have other names. With both, `dataset` is not needed.
            The edges may also be a Matrix Market file.
        id_column, label_column: columns of the nodes, by name or by number from 1. Regression
            and "multilabel" take a list of label columns too.
        ignore_columns: columns of the nodes that are no features.
        encoding: of tables that are not UTF-8, such as "gbk".
        objective: as in `NodeData`.

    >>> load_nodes("my_graph").graph
    Graph(num_nodes=34, num_edges=156)
    """
    key, label = None if id_column is None else str(id_column), one_or_more(label_column)
    reading = Reading(data_dir, offline, encoding, key, label, column_names(ignore_columns))
    return read_nodes(
        dataset, directed, reading._replace(nodes=nodes, edges=edges, objective=objective)
    )


def read_nodes(
    dataset: PathLike | None, directed: bool, reading: Reading, run: Trained | None = None
) -> NodeData:
    if dataset is None and not (reading.nodes and reading.edges):
        raise ValueError("give dataset= or both nodes= and edges=")
    folder = Path(Path(str(reading.nodes)).parent if dataset is None else dataset).expanduser()
    is_named = isinstance(dataset, str) and dataset.lower() in planetoid.NAMES
    if not is_named and not folder.is_dir():
        what = f"a folder with nodes.csv and edges.csv nor one of {', '.join(planetoid.NAMES)}"
        raise ValueError(f"{dataset or folder} is neither {what}")
    names = planetoid.names_in(folder)
    if reading.nodes or not (is_named or names):
        return _read_tables(folder, directed, reading, run)
    if not reading.classes and (options := reading.stored()):
        raise ValueError(f"{next(iter(options))}= is for your own tables, and not for {dataset}")
    if reading.needs_labels and not objective_named(reading.objective).has_classes:
        raise ValueError(f"{dataset} has one class for each node; drop objective=")
    if is_named:
        beside = "." if reading.data_dir is None and names else reading.data_dir
        return planetoid.load_named(str(dataset).lower(), beside, reading.offline)
    if len(names) > 1:
        raise ValueError(f"{folder} holds {', '.join(names)}; name one, and pass it as data_dir=")
    return replace(planetoid.read_planetoid(folder, names[0]), source=str(folder.resolve()))


def _read_tables(folder: Path, directed: bool, reading: Reading, run: Trained | None) -> NodeData:
    with collected() as notes:
        nodes, edges = (_find(folder, kind, reading) for kind in ("nodes", "edges"))
        data = read_graph(folder.resolve().name, nodes, edges, directed, reading, run)
    paths = {"nodes": nodes.resolve(), "edges": edges.resolve()}
    files = {kind: p.name if p.parent == folder.resolve() else str(p) for kind, p in paths.items()}
    read_with = data.read_with | files | {"directed": directed}
    return replace(data, source=str(folder.resolve()), read_with=read_with, notes=notes)


def _find(folder: Path, kind: str, reading: Reading) -> Path:
    if given := getattr(reading, kind):
        here, inside = Path(given).expanduser(), folder / Path(given).expanduser()
        for path in [inside] if reading.classes else [inside, here]:
            if path.is_file():
                return path
        if not reading.classes:  # A run's new data may have the usual names instead.
            raise ValueError(f"{given} is no file; check {kind}=")
    ending = re.compile(rf"(\.({_ENDINGS[kind]}))+(\.gz)?$")
    stems = {p: ending.sub("", p.name.lower()) for p in visible(folder) if p.is_file()}
    files = [path for path in stems if stems[path] != path.name.lower()]
    usual = [path for path in files if stems[path] == kind]
    found = usual or [path for path in files if re.search(_NAMES[kind], stems[path])]
    found = found or [path for path in files if ".mtx" in path.name.lower()]
    found.sort(key=lambda path: path.suffix.lower() not in (".csv", ".tsv"))
    if len(found) != 1 and not usual:
        others = f", and any of {some_of([path.name for path in found])} may be it" * bool(found)
        remedy = "add it" if reading.classes else f"add it, or name the file with {kind}="
        raise ValueError(f"{folder} has no {kind}.csv{others}; {remedy}")
    if given or len(found) > 1 or not usual:
        note(f"the {kind} are from {found[0].name}")
    return found[0]
