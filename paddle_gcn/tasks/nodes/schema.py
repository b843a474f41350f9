"""The schema of a graph: everything that was inferred about its node table and its edge table."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from ...data.cells import Decimal
from ...data.features import Kind
from ...objectives import DEFAULT

Index = Annotated[int, Meta(ge=0)]


class EdgeSchema(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The layout of one file of edges. Its columns are numbered from 0."""

    is_matrix_market: bool = False
    header: list[str] = []  # Empty if the first row is an edge.
    source: Index = 0
    target: Index = 1
    weight: Index | None = None


class NodeSchema(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A node column is identified by its name or, if that is not unique, by its number from 1."""

    nodes: str = ""
    encoding: str | None = None
    decimal: Decimal | None = None
    id_column: str = ""  # Empty for a first column without a name.
    label_column: str | list[str] = ""
    ignore_columns: list[str] = []
    split_columns: list[str] = []
    fill_values: dict[str, float] = {}  # For missing values. The default is the column's median.

    edges: str = ""
    edge_encoding: str | None = None
    edge_decimal: Decimal | None = None
    edge_layout: EdgeSchema | None = None

    # These are filled in from the run's config.
    directed: bool = False
    objective: str = DEFAULT
    class_names: list[str] = []  # Empty if the labels decide them.
    columns: dict[str, Kind] | None = None  # The features. None for a run that has no names.
    node_ids: list[str] | None = None  # The order in which a random split is drawn.

    def stored(self) -> dict[str, Any]:
        """The part of the schema that a run stores as `read_with`."""
        stored = msgspec.structs.replace(
            self, objective=DEFAULT, class_names=[], columns=None, node_ids=None
        )
        return dict(msgspec.to_builtins(stored))
