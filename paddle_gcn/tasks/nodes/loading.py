"""Load a graph with labelled nodes, by name or from two tables."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from ...checks import PathLike, require_choice
from ...data.cells import Decimal
from ...data.features import paired
from ...data.reading import Reading, column_names, one_or_more
from ...data.tables import Table
from ...notices import collected, note
from ...objectives import DEFAULT, objective_named
from .data import NodeData
from .io import planetoid
from .io.edge_table import open_edges
from .io.inference import adapt_schema, infer_schema
from .io.node_table import open_nodes
from .io.reader import read
from .io.source import Source, given_file, usual_file
from .schema import NodeSchema

_TABLE_OPTIONS = ("encoding", "decimal", "id_column", "label_column", "ignore_columns", "edges")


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
    decimal: Decimal | None = None,
    objective: str = DEFAULT,
) -> NodeData:
    """Load one graph with labelled nodes. Each assumption is printed, and kept in `notes`.

    Args:
        dataset: "cora", "citeseer", "pubmed", or a folder with `nodes.csv` and `edges.csv`.
        data_dir: the folder that holds a named data set.
        offline: whether to forbid downloads.
        directed: whether messages pass only from source to target. Otherwise they pass both ways.
        nodes, edges: the two tables, if they have other names. With both, `dataset` is not needed.
            The edges may also be a Matrix Market file.
        id_column, label_column: columns of the node table, by name or by number from 1. Regression
            and multi-label classification also take a list of label columns.
        ignore_columns: columns of the node table that are not features.
        encoding: the encoding of tables that are not UTF-8, such as "gbk".
        decimal: the decimal mark, "point" or "comma", for a table in which 1.234 is ambiguous.
        objective: as in `NodeData`.

    >>> load_nodes("my_graph").graph
    Graph(num_nodes=34, num_edges=156)
    """
    if dataset is None and not (nodes and edges):
        raise ValueError("give dataset= or both nodes= and edges=")
    if id_column is not None:
        id_column = str(id_column)  # It may be a number.
    given = Reading(
        data_dir=data_dir,
        offline=offline,
        encoding=encoding,
        decimal=decimal,
        id_column=id_column,
        label_column=one_or_more(label_column),
        ignore_columns=column_names(ignore_columns),
        nodes=nodes,
        edges=edges,
    )
    if dataset is None:
        dataset = Path(str(nodes)).parent
    folder = _folder(dataset)
    if not nodes and _is_planetoid(dataset, folder):
        for option in _TABLE_OPTIONS:
            if getattr(given, option):
                raise ValueError(f"{option}= is for your own tables, and not for {dataset}")
        if not objective_named(objective).has_classes:
            raise ValueError(f"{dataset} has one class for each node; drop objective=")
        return _load_planetoid(dataset, folder, given)

    options = _with_options(NodeSchema(directed=directed, objective=objective), given)
    with collected() as notes:
        node_file = _file(folder, "nodes", nodes)
        edge_file = _file(folder, "edges", edges)
        source = Source(folder, open_nodes(node_file, options), open_edges(edge_file, options))
        return replace(read(source, infer_schema(source, options)), notes=notes)


def load_for_run(
    dataset: PathLike, stored: NodeSchema, given: Reading, is_own_data: bool, needs_labels: bool
) -> NodeData:
    """Read data with a run's stored schema. Options that are `given` now override it."""
    folder = _folder(dataset)
    has_tables = given.nodes or (is_own_data and stored.nodes)
    if not has_tables and _is_planetoid(dataset, folder):
        if needs_labels and not objective_named(stored.objective).has_classes:
            raise ValueError(f"{dataset} has one class for each node, and this run has no classes")
        return _load_planetoid(dataset, folder, given)

    if not is_own_data:
        stored = _for_other_files(stored)
    schema = _with_options(stored, given)
    with collected() as notes:
        node_file = _file_of_run(folder, "nodes", schema.nodes, given.nodes)
        edge_file = _file_of_run(folder, "edges", schema.edges, given.edges)
        source = Source(folder, open_nodes(node_file, schema), open_edges(edge_file, schema))
        _require_given_columns(source.nodes.table, given, schema)
        schema = adapt_schema(source, schema, is_own_data, needs_labels)
        return replace(read(source, schema, needs_labels), notes=notes)


def _with_options(schema: NodeSchema, given: Reading) -> NodeSchema:
    if given.decimal is not None:
        require_choice("decimal", given.decimal, ("point", "comma"))
    return msgspec.structs.replace(
        schema,
        encoding=given.encoding or schema.encoding,
        edge_encoding=given.encoding or schema.edge_encoding,
        decimal=given.decimal or schema.decimal,
        edge_decimal=given.decimal or schema.edge_decimal,
        id_column=given.id_column or schema.id_column,
        label_column=given.label_column or schema.label_column,
        ignore_columns=list(given.ignore_columns or schema.ignore_columns),
    )


def _require_given_columns(table: Table, given: Reading, schema: NodeSchema) -> None:
    """Check that each column that the user names now exists, and is not one of the run's features.

    Only a column that comes from the stored schema may be absent.
    """
    feature_titles = paired(table.header, schema.columns or {})
    for option in ("id_column", "label_column", "ignore_columns"):
        for name in column_names(getattr(given, option) or ()):
            column = table.chosen(name, option)  # Raises if there is no such column.
            if table.header[column] in feature_titles:
                raise ValueError(f"the run began with {name} as a feature; drop {option}=")


def _for_other_files(stored: NodeSchema) -> NodeSchema:
    """The schema for new data, whose files may have another encoding and decimal mark."""
    node_file = Path(stored.nodes).name
    edge_file = Path(stored.edges).name
    if node_file == edge_file:  # One folder cannot hold both, so the usual names apply.
        node_file = ""
        edge_file = ""
    return msgspec.structs.replace(
        stored,
        nodes=node_file,
        edges=edge_file,
        encoding=None,
        edge_encoding=None,
        decimal=None,
        edge_decimal=None,
    )


def _file(folder: Path, kind: str, given: PathLike | None) -> Path:
    if given:
        return given_file(folder, kind, given)
    return usual_file(folder, kind, f"add it, or name the file with {kind}=")


def _file_of_run(folder: Path, kind: str, stored: str, given: PathLike | None) -> Path:
    if given:
        path = Path(given).expanduser()
        if path.is_file():
            return path
        return given_file(folder, kind, given)
    if (folder / stored).is_file():
        return folder / stored
    path = usual_file(folder, kind, "add it")
    if stored:
        note(f"the {kind} are read from {path.name}")
    return path


def _is_named(dataset: PathLike) -> bool:
    return isinstance(dataset, str) and dataset.lower() in planetoid.NAMES


def _is_planetoid(dataset: PathLike, folder: Path) -> bool:
    return _is_named(dataset) or bool(planetoid.names_in(folder))


def _folder(dataset: PathLike) -> Path:
    folder = Path(dataset).expanduser()
    if not (_is_named(dataset) or folder.is_dir()):
        what = f"a folder with nodes.csv and edges.csv nor one of {', '.join(planetoid.NAMES)}"
        raise ValueError(f"{dataset} is neither {what}")
    return folder


def _load_planetoid(dataset: PathLike, folder: Path, given: Reading) -> NodeData:
    """The Planetoid format is fixed, so it needs no schema."""
    names = planetoid.names_in(folder)
    if _is_named(dataset):
        data_dir = given.data_dir
        if data_dir is None and names:  # The working directory has a folder of that name.
            data_dir = "."
        return planetoid.load_named(str(dataset).lower(), data_dir, given.offline)
    if len(names) > 1:
        raise ValueError(f"{folder} holds {', '.join(names)}; name one, and pass it as data_dir=")
    return replace(planetoid.read_planetoid(folder, names[0]), source=str(folder.resolve()))
