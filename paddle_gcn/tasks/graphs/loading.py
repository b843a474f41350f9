"""Load a set of labelled graphs, by name or from its files."""

from dataclasses import replace

import msgspec

from ...checks import PathLike, require_choice
from ...data.cells import Decimal
from ...data.reading import Reading
from ...notices import collected
from ...objectives import DEFAULT
from .data import GraphData
from .io.source import opened
from .io.tu import adapt_schema, infer_schema, read
from .schema import GraphSchema


def load_graphs(
    dataset: PathLike,
    *,
    data_dir: PathLike | None = None,
    offline: bool = False,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    objective: str = DEFAULT,
) -> GraphData:
    """Load a TU data set by its name, such as "MUTAG", or from its folder or zip file.

    A node's features are its labels, one-hot, and its attributes; without either, its degree.
    An edge's labels and attributes become the graph's `edge_features` in the same way.

    Args:
        dataset: the name or the path.
        data_dir, offline, encoding, decimal: as in `load_nodes`.
        objective: as in `GraphData`. Regression reads NAME_graph_attributes.txt, and "multilabel"
            the columns of NAME_graph_labels.txt.

    >>> len(load_graphs("my_molecules").graphs)
    40
    """
    options = _with_options(GraphSchema(objective=objective), encoding, decimal)
    with collected() as notes, opened(dataset, data_dir, offline) as source:
        return replace(read(source, infer_schema(source, options)), notes=notes)


def load_for_run(
    dataset: PathLike, stored: GraphSchema, given: Reading, is_own_data: bool, needs_labels: bool
) -> GraphData:
    """Read data with a run's stored schema. Options that are `given` now override it."""
    if not is_own_data:  # Other files may have another encoding and decimal mark.
        stored = msgspec.structs.replace(stored, encoding=None, decimal=None)
    schema = _with_options(stored, given.encoding, given.decimal)
    with collected() as notes, opened(dataset, given.data_dir, given.offline) as source:
        return replace(read(source, adapt_schema(source, schema), needs_labels), notes=notes)


def _with_options(
    schema: GraphSchema, encoding: str | None, decimal: Decimal | None
) -> GraphSchema:
    if decimal is not None:
        require_choice("decimal", decimal, ("point", "comma"))
    return msgspec.structs.replace(
        schema, encoding=encoding or schema.encoding, decimal=decimal or schema.decimal
    )
